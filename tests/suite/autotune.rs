//! Choosing among configurations.

use crate::{device, fails, waiting};
use warpsmith::prelude::*;
use warpsmith::{Autotuner, Result};

#[kernel]
fn dawdle(x: &mut u32, #[comptime] rounds: u32) {
    assert!(rounds != 13, "unlucky");
    (0..rounds).for_each(|_| *x = x.wrapping_mul(*x) ^ 5);
}

fn launch(device: &Device, rounds: u32) -> Result<()> {
    // With 0 the block is too large, and with 1 the buffer.
    let threads = if rounds == 0 { 2000 } else { 1 };
    let len = 1 + usize::from(rounds == 1);
    dawdle::launch(
        device,
        Grid::new(1, threads),
        &mut device.zeros(len)?,
        rounds,
    )
}

#[test]
fn the_fastest_candidate_that_fits_is_chosen_once_for_each_problem() -> Result<()> {
    let device = device();
    let tuner = Autotuner::new();
    let _lock = waiting();
    assert_eq!(
        tuner.choose(&device, "a", &[400_000, 0, 20, 200_000], |rounds| launch(
            &device, rounds
        ))?,
        20
    );
    assert_eq!(
        tuner.choose(&device, "a", &[1, 20], |_| unreachable!())?,
        20
    );
    assert_eq!(tuner.remembered(&device, "b"), None);
    tuner.remember(&device, "b", 7);
    assert_eq!(tuner.choose(&device, "b", &[1, 7], |_| unreachable!())?, 7);
    assert_eq!(
        tuner.choose(&device, "b", &[1, 20], |rounds| launch(&device, rounds))?,
        20
    );

    let first = |candidates, launch: &dyn Fn(u32) -> Result<()>| {
        tuner
            .choose(&device, "c", candidates, launch)
            .map(|first| assert_eq!(first, 400_000))
    };
    device.capture(|| first(&[400_000, 20], &|_| unreachable!()))?;
    device.rehearse(|| first(&[0, 400_000, 20], &|rounds| launch(&device, rounds)))?;
    assert_eq!(tuner.remembered(&device, "c"), None);
    Ok(())
}

#[test]
fn a_failure_is_reported_and_not_remembered() {
    let device = device();
    let tuner = Autotuner::new();
    let choose = |candidates: &[u32]| {
        tuner.choose(&device, (), candidates, |rounds| launch(&device, rounds))
    };
    fails(
        choose(&[]),
        ErrorKind::InvalidArgument,
        &["at least one candidate"],
    );
    fails(choose(&[0]), ErrorKind::BlockTooLarge, &["2000 threads"]);
    fails(choose(&[20, 13]), ErrorKind::Panic, &["unlucky"]);
    assert_eq!(tuner.remembered(&device, ()), None);
}

#[test]
fn a_stored_choice_lasts_beyond_its_autotuner_for_the_same_kernels() {
    let folder = tempfile::tempdir().unwrap();
    crate::environment::in_child(
        &[("WARPSMITH_CACHE", folder.path().to_str().unwrap())],
        || {
            let device = device();
            let launches_to_choose = |scale: u32| {
                let mut launches = 0;
                let prepare = |rounds| dawdle::prepare(&device, scale * rounds);
                let count = |rounds| {
                    launches += 1;
                    launch(&device, scale * rounds)
                };
                let choice = Autotuner::new().choose_and_store(
                    &device,
                    "a problem",
                    &[4000, 2],
                    prepare,
                    count,
                );
                assert_eq!(choice.unwrap(), 2);
                launches
            };
            assert!(launches_to_choose(1) >= 2);
            assert_eq!(launches_to_choose(1), 0);
            assert!(launches_to_choose(2) >= 2);
        },
    );
}
