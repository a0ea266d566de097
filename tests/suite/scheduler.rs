//! The order of a persistent grid's tiles.

use crate::device;
use warpsmith::prelude::*;
use warpsmith::{Result, TileScheduler};

#[kernel]
fn number_tiles(order: TensorMut<u32>, band: usize, #[comptime] cluster: (usize, usize)) {
    let tiles = TileScheduler::new(
        (order.extent(0), order.extent(1), order.extent(2)),
        cluster,
        band,
    );
    for (round, tile) in tiles.enumerate() {
        order.set(
            tile,
            order.get(tile).unwrap_or(0)
                + (1 << 16 | (round * block::count() + block::index())) as u32,
        );
    }
}

/// Each tile's place in the order, by rows. Each must have been taken once.
fn order(
    [rows, columns, matrices]: [usize; 3],
    blocks: usize,
    band: usize,
    cluster: (usize, usize),
) -> Result<Vec<u32>> {
    let device = device();
    let size = cluster.0 * cluster.1;
    let mut order = device.zeros(rows * columns * matrices)?;
    let layout = Layout::new((rows, columns, matrices), (columns, 1, rows * columns));
    number_tiles::launch(
        &device,
        Grid::new(blocks * size, 1).cluster(size),
        &mut order.view_mut(layout)?,
        band,
        cluster,
    )?;
    let order = order.to_vec()?;
    assert!(order.iter().all(|number| number >> 16 == 1), "{order:?}");
    Ok(order.iter().map(|number| number & 0xffff).collect())
}

#[test]
fn tiles_go_there_and_back_across_bands() -> Result<()> {
    assert_eq!(order([3, 3, 1], 4, 2, (1, 1))?, [0, 2, 4, 1, 3, 5, 8, 7, 6]);
    assert_eq!(
        order([4, 3, 1], 1, 2, (2, 2))?,
        [0, 2, 4, 1, 3, 5, 12, 14, 8, 13, 15, 9]
    );
    Ok(())
}

#[test]
fn every_tile_is_taken_once_by_any_grid() -> Result<()> {
    for (tiles, blocks, band) in [
        ([7, 5, 3], 6, 3),
        ([1, 9, 2], 40, 0),
        ([9, 2, 1], 1, usize::MAX),
        ([0, 3, 2], 2, 1),
    ] {
        order(tiles, blocks, band, (1, 1))?;
        order(tiles, blocks, band, (2, 2))?;
    }
    Ok(())
}

#[test]
fn a_split_gives_each_step_to_one_block_and_each_part_a_slot_in_order() -> warpsmith::Result<()> {
    use warpsmith::split::KSplit;
    /// Counts the visits to each step, and notes each slot's tile and steps.
    #[kernel]
    fn take(
        visits: &[Atomic<u32>],
        slots: &mut [[u32; 3]],
        tiles: usize,
        steps: usize,
        split: KSplit,
    ) {
        for share in split.shares(TileScheduler::new((tiles, 1, 1), (1, 1), 1)) {
            let (tile, ..) = share.tile;
            if let Some(slot) = share.slot {
                slots[slot] =
                    [tile, share.steps.start, share.steps.end].map(|number| number as u32);
            }
            share
                .steps
                .for_each(|step| visits[tile * steps + step].red_add(1, Relaxed));
        }
    }
    let device = device();
    let mut random = crate::random::Rng(18);
    for _ in 0..200 {
        let [tiles, steps, wave, parts, blocks] =
            [30, 20, 12, 6, 15].map(|most| 1 + random.below(most));
        let split = random.pick(&[
            KSplit::stream_k(tiles, steps, wave),
            KSplit::split_k(tiles, steps, wave, parts),
        ]);
        let mut visits = device.zeros(tiles * steps)?;
        let mut slots = device.zeros(split.slots())?;
        take::launch(
            &device,
            Grid::new(blocks, 1),
            &mut visits,
            &mut slots,
            tiles,
            steps,
            split,
        )?;
        assert_eq!(visits.to_vec()?, vec![1; tiles * steps], "{split:?}");
        let slots = slots.to_vec()?;
        for tile in split.shared_tiles() {
            let end = slots[split.slots_of(tile)]
                .iter()
                .fold(0, |next, &[owner, start, end]| {
                    assert!(
                        owner as usize == tile && start == next && end > start,
                        "{split:?}"
                    );
                    end
                });
            assert_eq!(end as usize, steps, "{split:?}");
        }
    }
    Ok(())
}
