//! Copies of the factors that TMA cannot address, with their rows padded so that it can.

use super::GemmElement;
use warpsmith_device::layout::Layout;
use warpsmith_device::tensor::{Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::{block, thread_idx, wait_for_previous_kernel};
use warpsmith_macros::kernel;
use warpsmith_runtime::resource::Workspace;
use warpsmith_runtime::{Grid, Result, Stream, TensorView};

const THREADS: usize = 256;
/// Of (place in a line, line).
const TILE: (usize, usize) = (256, 16);

/// Both are (place in a line, line, matrix).
#[kernel(max_threads = THREADS)]
fn pad_lines<T: GemmElement>(from: Tensor<T>, to: TensorMut<T>) {
    let along = to.extent(0).div_ceil(TILE.0).max(1) as u32;
    let across = to.extent(1).div_ceil(TILE.1).max(1) as u32;
    let number = block::index() as u32;
    let index = (
        (number % along) as usize,
        (number / along % across) as usize,
        (number / along / across) as usize,
    );
    let partition = Partition::new(
        Layout::column_major((32, THREADS / 32)),
        Layout::column_major((8, 1)),
    );
    let copy = TiledCopy::new(partition).for_thread(thread_idx().x as usize % THREADS);
    // SAFETY: every thread comes here first, and nothing above reads or writes global memory.
    unsafe { wait_for_previous_kernel() };
    copy.store(
        to.tile(TILE, index),
        &copy.load_or(from.tile(TILE, index), T::ZERO),
    );
}

/// The (extent, stride) of each mode of a factor of (rows, K, batch), with only one matrix if that
/// serves the whole batch.
fn distinct_modes(factor: Layout) -> [(usize, usize); 3] {
    let mut modes = factor.extents_and_strides();
    let [rows, k, batch] = std::array::from_fn(|_| modes.next().expect("a factor has three modes"));
    [rows, k, if batch.1 == 0 { (1, 0) } else { batch }]
}

/// Whether a factor overlaps itself so much that a copy would be far larger than the memory that it
/// spans.
pub fn would_swell(factor: Layout) -> bool {
    let extents = distinct_modes(factor).map(|(extent, _)| extent);
    extents.into_iter().fold(1, usize::saturating_mul) / 4 > factor.cosize()
}

/// Room for a copy of a factor of (rows, K, batch).
pub struct Padded<'a, T> {
    /// As (place in a line, line, matrix), with only one matrix if that serves the whole batch.
    lines: TensorView<'a, T>,
    pitch: usize,
    /// The factor's shape, with the copy's strides.
    layout: Layout,
    workspace: Workspace<T>,
}

impl<'a, T: GemmElement> Padded<'a, T> {
    /// The copy is contiguous along the mode `major`.
    pub fn new(on: &Stream, factor: TensorView<'a, T>, major: usize) -> Result<Self> {
        let modes = distinct_modes(factor.layout());
        let [along, across, (matrices, batch_stride)] = [modes[major], modes[1 - major], modes[2]];
        // Whole lines of the cache are faster for TMA, unless they would be mostly padding.
        let pitch = along.0.next_multiple_of(if along.0 > 256 { 64 } else { 8 });
        let workspace = on.workspace(pitch.saturating_mul(across.0).saturating_mul(matrices))?;
        let mut strides = [
            pitch,
            pitch,
            if matrices == 1 { 0 } else { pitch * across.0 },
        ];
        strides[major] = 1;
        Ok(Self {
            lines: factor.with_layout(Layout::new(
                [along.0, across.0, matrices],
                [along.1, across.1, batch_stride],
            ))?,
            pitch,
            layout: Layout::new(factor.layout().shape(), strides),
            workspace,
        })
    }

    /// Queues the copying.
    pub fn fill(&mut self, on: &Stream) -> Result<()> {
        let [lines, matrices] = [1, 2].map(|mode| self.lines.layout().mode(mode).size());
        let blocks = self.pitch.div_ceil(TILE.0) * lines.div_ceil(TILE.1) * matrices;
        let mut memory = self.workspace.overwritten();
        let mut padded = memory.view_mut(Layout::column_major((self.pitch, lines, matrices)))?;
        pad_lines::launch(
            on,
            Grid::new(blocks, THREADS),
            &self.lines,
            &mut padded.overwritten(),
        )
    }

    /// The copy.
    pub fn view(&self) -> Result<TensorView<'_, T>> {
        self.workspace.view(self.layout)
    }
}
