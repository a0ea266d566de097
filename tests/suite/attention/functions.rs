//! Attention with a user's score and mask functions.

use super::case::{Case, Place, Problem, both_passes};
use crate::random::Rng;
use crate::{device, fails};
use warpsmith::ops::Position;
use warpsmith::prelude::*;
use warpsmith::{DeviceFn, Result};

#[device]
fn alibi(score: f32, at: Position, slopes: &[f32]) -> f32 {
    score - slopes[at.head] * at.distance.abs() as f32
        + 0.01 * (at.sequence + at.query % 3 * (at.key % 5)) as f32
}

#[device]
fn one(_: f32, _: Position, _: &[f32]) -> f32 {
    1.0
}

/// A soft cap, which the host can work out exactly.
#[device]
fn cap(score: f32, _: Position) -> f32 {
    score / (1.0 + 0.25 * score.abs())
}

#[device]
fn cap_slope(score: f32, _: Position) -> f32 {
    (1.0 + 0.25 * score.abs()).powi(-2)
}

/// It has tiles of every kind, and a row that sees nothing.
#[device]
fn blocks(query: usize, key: usize) -> bool {
    query != 7 && (query / 150 + key / 260) % 3 != 1
}

#[device]
fn same_document(sequence: usize, query: usize, key: usize, documents: &[u16]) -> bool {
    documents[query + sequence] == documents[key + sequence]
}

fn check_alibi_in_documents(case: Case, document: usize) -> Result<()> {
    let problem = Problem::<bf16>::new(device(), case)?;
    let case = &problem.case;
    let slopes = Vec::from_iter((0..case.heads[0]).map(|head| 0.5f32.powi(head as i32 + 2)));
    // Neither buffer has an element to spare.
    let needed = case
        .lengths
        .iter()
        .enumerate()
        .map(|(sequence, lengths)| sequence + lengths[0].max(lengths[1]));
    let documents = Vec::from_iter((0..needed.max().unwrap()).map(|at| (at / document) as u16));
    let buffers = (
        problem.device.upload(&slopes)?,
        problem.device.upload(&documents)?,
    );
    let attention = problem
        .attention()?
        .score_with(DeviceFn::new(alibi), &buffers.0)
        .slope(DeviceFn::new(one))
        .mask_with(DeviceFn::new(same_document), &buffers.1);
    let found = problem.run(|outputs| both_passes!(attention, &problem.device, outputs))?;
    let expected = problem.expected(|score, ([sequence, head, query, key], distance): Place| {
        let bias = 0.01 * (sequence + query % 3 * (key % 5)) as f64
            - f64::from(slopes[head]) * distance.abs() as f64;
        same_document(sequence, query, key, &documents).then_some((score + bias, 1.0))
    });
    problem.compare(5, &found, &expected);
    Ok(())
}

fn check_cap_in_blocks(case: Case) -> Result<()> {
    let problem = Problem::<f16>::new(device(), case)?;
    let attention = problem
        .attention()?
        .mask(DeviceFn::new(blocks))
        .score(DeviceFn::new(cap))
        .slope(DeviceFn::new(cap_slope));
    let found = problem.run(|outputs| both_passes!(attention, &problem.device, outputs))?;
    let expected = problem.expected(|score, ([.., query, key], _)| {
        let divisor = 1.0 + 0.25 * score.abs();
        blocks(query, key).then_some((score / divisor, divisor.powi(-2)))
    });
    problem.compare(5, &found, &expected);
    Ok(())
}

#[test]
fn functions_read_their_own_buffers_and_only_where_there_are_scores() -> Result<()> {
    let lengths = vec![[5, 9], [3, 0], [20, 140]];
    check_alibi_in_documents(
        Case {
            lengths,
            is_packed: true,
            heads: [2, 1],
            ..Case::new(0, 0, 16)
        },
        12,
    )
}

#[test]
fn a_score_function_has_its_slope_and_a_mask_can_hide_a_row() -> Result<()> {
    check_cap_in_blocks(Case {
        is_portable: true,
        ..Case::new(20, 400, 16)
    })
}

#[test]
fn a_hidden_tile_is_not_read() -> Result<()> {
    #[device]
    fn first_keys(_: usize, key: usize) -> bool {
        key < 100
    }
    let device = device();
    let ones = DeviceTensor::upload(&device, (1, 1, 8), &[f16::ONE; 8])?;
    let values =
        Vec::from_iter((0..1000 * 8).map(|at| if at < 256 * 8 { f16::ONE } else { f16::NAN }));
    let values = DeviceTensor::upload(&device, (1, 1000, 8), &values)?;
    let mut output = DeviceTensor::uninit(&device, (1, 1, 8))?;
    warpsmith::ops::Attention::new(&ones, &values, &values)
        .mask(DeviceFn::new(first_keys))
        .launch(&device, &mut output)?;
    assert_eq!(output.to_vec()?, [f16::ONE; 8]);
    Ok(())
}

#[test]
fn a_huge_bias_and_a_hidden_scores_slope_leave_the_gradients_finite() -> Result<()> {
    /// It has a pole just past the diagonal, and pads the fourth query.
    #[device]
    fn score(score: f32, at: Position, bias: &[f32]) -> f32 {
        score * slope(score, at, bias) + if at.query == 3 { bias[0] } else { 0.0 }
    }
    #[device]
    fn slope(_: f32, at: Position, _: &[f32]) -> f32 {
        1.0 / (1 - at.distance) as f32
    }
    let problem = Problem::<bf16>::new(
        device(),
        Case {
            gap: 0,
            ..Case::new(4, 4, 8)
        },
    )?;
    let device = &problem.device;
    for bias in [-1e9, -1e10, -1e20, -1e38] {
        let buffer = device.upload(&[bias])?;
        let attention = problem
            .attention()?
            .causal()
            .score_with(DeviceFn::new(score), &buffer)
            .slope(DeviceFn::new(slope));
        let found = problem.run(|outputs| both_passes!(attention, device, outputs))?;
        assert!(
            found[2..].iter().flatten().all(|value| value.abs() < 100.0),
            "with a bias of {bias}"
        );
    }
    Ok(())
}

#[test]
fn a_mask_that_panics_is_an_error() -> Result<()> {
    let problem = Problem::<bf16>::new(device(), Case::new(9, 9, 16))?;
    let documents = problem.device.zeros::<u16>(8)?;
    let attention = problem
        .attention()?
        .mask_with(DeviceFn::new(same_document), &documents);
    let found = problem.run(|mut to| attention.launch(&problem.device, &mut to.output));
    fails(
        found,
        ErrorKind::Panic,
        &["the len is 8 but the index is 8"],
    );
    Ok(())
}

#[test]
#[ignore = "it needs a GPU: the simulator would take hours"]
fn functions_suit_problems_of_any_size() -> Result<()> {
    super::for_many_seeds(16, |seed| {
        let case = Case::random(&mut Rng(seed), 500, &[40, 64, 128, 256]);
        if seed.is_multiple_of(2) {
            check_cap_in_blocks(case)
        } else {
            check_alibi_in_documents(case, 290)
        }
    })?;
    // The survey's ring goes round.
    check_cap_in_blocks(Case {
        window: [300, 40],
        ..Case::new(13_000, 13_000, 8)
    })?;
    check_cap_in_blocks(Case::new(200, 5000, 8))?;
    check_cap_in_blocks(Case::new(5000, 200, 8))
}
