//! The second kernel of a split product: it adds up each shared tile's slots in order, and finishes
//! the tile.

use super::epilogue::Epilogue;
use super::parameters::{Parameters, Variant};
use super::tiling::Tiling;
use super::types::GemmOutput;
use warpsmith_device::layout::Layout;
use warpsmith_device::split::{KSplit, TileOrder};
use warpsmith_device::tensor::{Fragment, Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::{Scalar, block_idx, dependent, grid_dim, register_slice, thread_idx, warp};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::Grid;

const THREADS: usize = 128;
const BLOCKS_PER_SM: usize = 8;

/// How the kernel goes about it.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    variant: Variant,
    /// How many neighbours a thread has.
    values: usize,
    /// How many slots it has loads in flight for.
    batch: usize,
    /// Whether the card has dependent launch.
    starts_early: bool,
}

impl Reduction {
    /// The sums are of `W`.
    pub fn new<W>(variant: Variant, split: KSplit, starts_early: bool) -> Self {
        // Main kernels that differ only in how they load share one.
        let variant = Variant {
            majors: [0, 0, variant.majors[2]],
            are_streamed: [false; 2],
            grains: [None; 2],
            tiling: Tiling {
                stages: 0,
                store_stages: 0,
                is_lean: false,
                ..variant.tiling
            },
            ..variant
        };
        let (values, batch) = match split.slots() / split.shared_tiles().len() {
            ..=4 => (4, 4),
            5..=16 => (4, 16),
            _ => (2, 36),
        };
        Self {
            variant,
            values,
            batch: batch * 4 / size_of::<W>(),
            starts_early,
        }
    }

    /// A column of blocks for each tile, with enough of them to fill the card.
    pub fn grid(&self, split: KSplit, sms: usize) -> Grid {
        let tiles = split.shared_tiles().len() * self.variant.tiling.cluster_size();
        let pieces = self.variant.partial_layout().size() / (THREADS * self.values);
        let turns = (tiles * pieces).div_ceil(sms * BLOCKS_PER_SM).max(1);
        Grid::new((tiles, pieces.div_ceil(turns)), THREADS)
    }
}

#[device]
impl Reduction {
    /// The shape that a block takes at a time, and how its threads share that.
    fn piece(&self) -> ((usize, usize), TiledCopy) {
        let (rows, columns, partition) = if self.variant.majors[2] == 1 {
            let columns = self.variant.tiling.piece().1;
            let rows = THREADS * self.values / columns;
            (
                rows,
                columns,
                Partition::new(
                    Layout::row_major((rows, columns / self.values)),
                    Layout::row_major((1, self.values)),
                ),
            )
        } else {
            let rows = THREADS * self.values / 8;
            (
                rows,
                8,
                Partition::new(
                    Layout::column_major((rows / self.values, 8)),
                    Layout::column_major((self.values, 1)),
                ),
            )
        };
        (
            (rows, columns),
            TiledCopy::new(partition).for_thread(thread_idx().x as usize % THREADS),
        )
    }
}

#[kernel(max_threads = THREADS, min_blocks = 4, allow_spills)]
pub fn reduce_split<O: GemmOutput, I: GemmOutput, E: Epilogue<N, O::Wide>, const N: usize>(
    workspace: &[O::Wide],
    c: TensorMut<O>,
    x: Tensor<I>,
    y: Tensor<I>,
    parameters: Parameters<E, O::Wide>,
    #[comptime] reduction: Reduction,
) {
    let variant = reduction.variant;
    let tile = variant.tiling.tile;
    let order = TileOrder::new(
        variant.tiles(c.as_readable()),
        variant.tiling.cluster,
        parameters.band,
    );
    let number =
        parameters.split.shared_tiles().start + block_idx().x as usize / order.cluster_size();
    let rank = block_idx().x as usize % order.cluster_size();
    let (row, column, batch) = order.tile(number, rank);
    let slots = parameters.split.slots_of(number);
    let count = slots.end - slots.start;

    let one = variant.partial_layout();
    let layout = Layout::from_modes(&[
        one.mode(0),
        one.mode(1),
        Layout::new(count, variant.partial_offset(1, 0)),
    ]);
    let partials = Tensor::from_slice(
        &workspace[variant.partial_offset(slots.start, rank)..],
        layout,
    )
    .aligned(16);
    let finish = variant.finish(&parameters, c.as_readable(), [x, y]);
    let (piece, copy) = reduction.piece();
    let zero = <O::Wide>::ZERO;
    let pieces = (tile.0 / piece.0, tile.1 / piece.1);
    if reduction.starts_early {
        // SAFETY: every thread comes here first, and nothing above reads or writes global memory.
        unsafe { dependent::wait() };
        dependent::release_next();
    }

    for place in (block_idx().y as usize..pieces.0 * pieces.1).step_by(grid_dim().y as usize) {
        let down = place / pieces.1;
        let across = place % pieces.1;
        let load = |slot: usize| copy.load_or(partials.tile(piece, (down, across, slot)), zero);
        let mut sum = Fragment::filled(reduction.values, zero);
        for first in (0..count).step_by(reduction.batch) {
            let parts = register_slice(zero, reduction.batch * reduction.values);
            #[unroll]
            for (slot, part) in parts.chunks_mut(reduction.values).enumerate() {
                part.copy_from_slice(load(first + slot).values());
            }
            // This keeps the assembler from adding each part as soon as it can, with one load in
            // flight at a time.
            warp::sync();
            #[unroll]
            for (index, part) in parts.iter().enumerate() {
                sum.values_mut()[index % reduction.values] += *part;
            }
        }
        let index = (row * pieces.0 + down, column * pieces.1 + across, batch);
        copy.store(
            c.tile(piece, index),
            &finish.apply(sum, &copy, piece, index),
        );
    }
}
