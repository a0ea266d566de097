//! The collectives need all their ordering: the simulator catches the loss of any.

use super::model::{Case, Kind, run};
use super::results::numbers;
use super::{Rng, connect, tiny};
use crate::weakening::survivors_are;
use std::time::Duration;
use warpsmith::collective::{Algorithm, ReduceOp};
use warpsmith::prelude::*;
use warpsmith::{Frame, Result, Weakening};

/// Weakens what two calls on four ranks do inside a function, but for giving up.
fn weakenings(function: &str, kind: Kind, count: usize) -> Result<Vec<Weakening>> {
    let is_inside =
        |trace: &[Frame], function| trace.iter().any(|frame| frame.function == function);
    let filter = |trace: &[Frame]| is_inside(trace, function) && !is_inside(trace, "is_hopeless");
    Simulator::new().weaken_where(0..8, filter, |device| {
        let mut rng = Rng(0);
        let options = tiny()
            .algorithm(Algorithm::Ring)
            .timeout(Duration::from_millis(500));
        let ranks = connect(device, 4, options)?;
        let model = numbers::<u32>(ReduceOp::Sum);
        let trials = (0..2).map(|root| {
            Case {
                kind,
                count,
                root,
                in_place: true,
            }
            .prepare((device, 4), &model, &mut rng)
        });
        run(&ranks, trials.collect::<Result<_>>()?, &mut rng)
    })
}

#[test]
fn the_fifos_need_all_their_ordering() {
    // Each of the five steps asks for a release fence, for which libcu++'s mapping gives one that
    // also acquires.
    let survivors = ["through_fifos: fence.acq_rel.sys as fence.release.sys"; 5];
    survivors_are(
        weakenings("through_fifos", Kind::AllReduce, 9000),
        30,
        &survivors,
    );
}
