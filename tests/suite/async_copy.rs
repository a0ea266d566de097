//! `cp.async`, and the pipeline above it.

use crate::{device, fails, opcodes};
use warpsmith::Result;
use warpsmith::async_copy::{self, StageIndex};
use warpsmith::cache::*;
use warpsmith::prelude::*;

/// Each variant, into a tile of ones.
#[kernel]
fn variants<T: Pod>(from: &[T; 1], yes: bool, no: bool, ones: T, out: &mut [T; 9]) {
    let tile = shared_array::<T, 9>();
    let from = &from[0];
    *tile = [ones; 9];
    async_copy::copy(&mut tile[0], from, CacheAll);
    async_copy::copy_if(&mut tile[1], yes.then_some(from), CacheAll);
    async_copy::copy_if(&mut tile[2], no.then_some(from), CacheAll);
    async_copy::copy_or_zero(&mut tile[3], yes.then_some(from), CacheAll);
    async_copy::copy_or_zero(&mut tile[4], no.then_some(from), CacheAll);
    async_copy::copy_or_zero_if(yes.then_some(&mut tile[5]), yes.then_some(from), CacheAll);
    async_copy::copy_or_zero_if(yes.then_some(&mut tile[6]), no.then_some(from), CacheAll);
    async_copy::copy_or_zero_if(no.then_some(&mut tile[7]), yes.then_some(from), CacheAll);
    async_copy::copy_or_zero_if(no.then_some(&mut tile[8]), no.then_some(from), CacheAll);
    async_copy::wait_all();
    *out = *tile;
}

fn copies<T: Pod + PartialEq + std::fmt::Debug>(value: T, ones: T) -> Result<()> {
    let device = device();
    let zero = T::zeroed();
    let mut out = device.zeros(9)?;
    variants::launch(
        &device,
        Grid::new(1, 1),
        &device.upload(&[value])?,
        true,
        false,
        ones,
        &mut out,
    )?;
    assert_eq!(
        out.to_vec()?,
        [value, value, ones, value, zero, value, zero, ones, ones]
    );

    let kernel = variants::compile::<T>(Arch::SM_80)?;
    let lines: Vec<_> = kernel
        .ptx()
        .lines()
        .map(str::trim)
        .filter(|line| line.contains("cp.async.ca.shared.global ["))
        .collect();
    // The guard, and whether a source size follows the size.
    let forms: Vec<_> = lines
        .iter()
        .map(|line| {
            (
                line.starts_with('@'),
                !line.ends_with(&format!("], {};", size_of::<T>())),
            )
        })
        .collect();
    let [plain, skipped, filled, both] =
        [(false, false), (true, false), (false, true), (true, true)];
    assert_eq!(
        forms,
        [
            plain, skipped, skipped, filled, filled, both, both, both, both
        ]
    );
    Ok(())
}

#[test]
fn a_copy_can_be_skipped_or_zero_filled_and_skipping_wins() -> Result<()> {
    copies(1.5f32, 1.0)?;
    copies(u64::MAX / 3, 1)?;
    copies(u128::MAX / 7, 1)
}

/// Reads each element as soon as its wait allows.
#[kernel]
fn groups(from: &[u128; 3], pending: usize, out: &mut [u128; 3]) {
    let tile = shared_array::<u128, 3>();
    async_copy::copy(&mut tile[0], &from[0], CacheGlobal);
    async_copy::commit();
    async_copy::copy(
        &mut tile[1],
        &from[1],
        CacheGlobal.prefetch(Prefetch::Bytes128),
    );
    async_copy::commit();
    async_copy::copy(&mut tile[2], &from[2], CacheAll.evict(Eviction::First));
    async_copy::commit();
    async_copy::wait(2);
    out[0] = tile[0];
    async_copy::wait_tail(pending);
    out[1] = tile[1];
    async_copy::wait_all();
    out[2] = tile[2];
}

#[test]
fn a_wait_completes_all_but_the_newest_groups() -> Result<()> {
    let device = device();
    let from = device.upload(&[5, 6, 7])?;
    let mut out = device.zeros(3)?;
    for pending in [0, 1] {
        groups::launch(&device, Grid::new(1, 1), &from, pending, &mut out)?;
        assert_eq!(out.to_vec()?, [5, 6, 7]);
    }

    let kernel = groups::compile(Arch::SM_80);
    for pending in 0..=7 {
        assert!(
            kernel
                .as_ref()
                .unwrap()
                .ptx()
                .contains(&format!("cp.async.wait_group {pending};"))
        );
    }
    let mut found = opcodes(kernel);
    found.retain(|opcode| opcode != "cp.async.wait_group");
    let expected = [
        "cp.async.cg.shared.global",
        "cp.async.commit_group",
        "cp.async.cg.shared.global.L2::128B",
        "cp.async.commit_group",
        "createpolicy.fractional.L2::evict_first.b64",
        "cp.async.ca.shared.global.L2::cache_hint",
        "cp.async.commit_group",
        "cp.async.wait_all",
    ];
    assert_eq!(found, expected);
    Ok(())
}

#[test]
fn a_stage_index_goes_round() {
    let mut index = StageIndex::new(3);
    assert_eq!([(); 7].map(|()| index.advance()), [0, 1, 2, 0, 1, 2, 0]);
    assert_eq!(index.get(), 1);
}

const TILE: usize = 100;

/// Reverses each tile, so that every thread reads what others copied. It runs twice over the same
/// stages.
#[kernel]
pub fn reverse_tiles(
    x: &[u32],
    out: &mut [u32],
    #[comptime] stages: usize,
    #[comptime] dynamic: bool,
) {
    let mut pipeline = if dynamic {
        Pipeline::in_memory(dynamic_shared(), stages, TILE)
    } else {
        Pipeline::new(stages, TILE)
    };
    for _ in 0..2 {
        pipeline.run(
            x.len().div_ceil(TILE),
            |tile, stage| stage.copy_from_slice(&x[tile * TILE..x.len().min((tile + 1) * TILE)]),
            |tile, values| {
                for i in (block::thread_rank()..TILE).step_by(block::thread_count()) {
                    out[tile * TILE + i] += values[TILE - 1 - i];
                }
            },
        );
    }
}

#[test]
fn a_pipeline_delivers_any_number_of_tiles_through_any_number_of_stages() -> Result<()> {
    let device = device();
    for (stages, dynamic) in [(2, false), (4, true)] {
        for length in [0, 1, 100, 250, 1234] {
            let mut x: Vec<u32> = (1..=length).collect();
            let from = device.upload(&x)?;
            let mut out = device.zeros(x.len().next_multiple_of(TILE))?;
            let grid =
                Grid::new(1, (7, 10)).shared_bytes(if dynamic { stages * TILE * 4 } else { 0 });
            reverse_tiles::launch(&device, grid, &from, &mut out, stages, dynamic)?;
            x.resize(out.len(), 0);
            assert!(
                out.to_vec()?.into_iter().eq(x
                    .chunks(TILE)
                    .flat_map(|tile| tile.iter().rev().map(|x| 2 * x)))
            );
        }
    }
    Ok(())
}

#[kernel]
fn misuse(x: &[u32], #[comptime] case: u32) {
    let tile = shared_array::<u32, 8>();
    match case {
        0 => async_copy::copy(&mut tile[0], &x[0], CacheGlobal),
        1 => async_copy::copy(
            &mut tile.as_vectors_mut::<8>().0[0],
            &x.as_vectors::<8>().0[0],
            CacheAll,
        ),
        2 => async_copy::copy(
            &mut tile.as_vectors_mut::<4>().0[0],
            &x.as_chunks::<4>().0[0],
            CacheAll,
        ),
        3 => async_copy::copy(&mut tile[0], &shared_array::<u32, 1>()[0], CacheAll),
        4 => async_copy::wait(x.len()),
        _ => Pipeline::<u32>::new(1, 8).run(1, |_, _| {}, |_, _| {}),
    }
}

#[test]
fn a_copy_or_pipeline_that_cannot_work_is_refused() -> Result<()> {
    let causes = [
        "use `CacheAll`",
        "4, 8 or 16 bytes",
        "`as_vectors`",
        "in shared memory",
        "must be known",
        "2 stages",
    ];
    for (case, cause) in (0..).zip(causes) {
        fails(
            misuse::compile(Arch::SM_80, case),
            ErrorKind::Compile,
            &[cause, "in `misuse`"],
        );
    }
    let device = device();
    reverse_tiles::launch(
        &device,
        Grid::new(1, 1).shared_bytes(8),
        &device.zeros(0)?,
        &mut device.zeros(0)?,
        4,
        true,
    )?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["needs 400 elements of shared memory, and has 2"],
    );
    Ok(())
}

/// Its elements are aligned as a buffer's are, and it reads what it also writes.
#[kernel]
fn swap_halves_in_place(x: &mut [[f32; 4]]) {
    let tiles = x.len() / 8;
    let thread = block::thread_rank();
    Pipeline::new(2, 8).run_with(
        x,
        tiles,
        |x, tile, stage| stage.copy(thread, &x[8 * tile + thread]),
        |x, tile, values| x[8 * tile + thread] = values[thread ^ 4],
    );
}

#[test]
fn a_pipeline_can_write_its_tiles_back_in_place() -> Result<()> {
    let device = device();
    let mut x = device.upload(&std::array::from_fn::<_, 24, _>(|i| [i as f32; 4]))?;
    swap_halves_in_place::launch(&device, Grid::new(1, 8), &mut x)?;
    assert_eq!(
        x.to_vec()?,
        std::array::from_fn::<_, 24, _>(|i| [(i ^ 4) as f32; 4])
    );
    Ok(())
}
