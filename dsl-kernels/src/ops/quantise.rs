//! Quantising to 8 bits, with the scales that a [`Gemm`](super::Gemm) takes.

use super::Element;
use super::gemm::scales::{BLOCK, Grain, Span};
use super::rows::{check_output, invalid, plain, sizes};
use warpsmith_device::layout::Layout;
use warpsmith_device::mma::Operand;
use warpsmith_device::tensor::{Fragment, Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::{F8E4M3, F8E5M2, block, thread_idx};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::{AsStream, AsView, AsViewMut, Grid, Result};

const THREADS: usize = 256;
/// How many neighbours in a row a thread has.
const VECTOR: usize = 8;
/// How many blocks to an SM share a tensor that has one scale.
const BLOCKS_PER_SM: usize = 8;

/// What [`quantise`] gives: [`F8E4M3`], [`F8E5M2`] or `i8`.
pub trait Quantised: Operand {
    /// What the largest magnitude among the elements that share a scale becomes.
    const LARGEST: f32;
}

impl Quantised for F8E4M3 {
    const LARGEST: f32 = 448.0;
}

impl Quantised for F8E5M2 {
    const LARGEST: f32 = 57344.0;
}

impl Quantised for i8 {
    const LARGEST: f32 = 127.0;
}

/// The copy of tiles of a known shape, along their rows.
#[device]
fn by_rows(tile: (usize, usize)) -> TiledCopy {
    let across = (tile.1 / VECTOR).min(THREADS);
    let partition = Partition::new(
        Layout::row_major((THREADS / across, across)),
        Layout::row_major((1, VECTOR)),
    );
    TiledCopy::new(partition).for_thread(thread_idx().x as usize % THREADS)
}

/// The bits of a magnitude, which are in its order. Unlike `f32::max`, theirs keeps a NaN.
#[device]
fn magnitude(value: f32) -> u32 {
    value.abs().to_bits()
}

/// It is large enough to have a reciprocal.
#[device]
fn scale_for<Q: Quantised>(magnitude: u32) -> f32 {
    let scale = f32::from_bits(magnitude) / Q::LARGEST;
    if scale < f32::MIN_POSITIVE {
        f32::MIN_POSITIVE
    } else {
        scale
    }
}

/// The tiles of one shape in a matrix, and in its quantised copy.
#[device]
struct Tiles<'a, T: Element, Q: Quantised> {
    x: Tensor<'a, T>,
    q: TensorMut<'a, Q>,
    shape: (usize, usize),
}

#[device]
impl<T: Element, Q: Quantised> Tiles<'_, T, Q> {
    fn across(&self) -> usize {
        self.x.extent(1).div_ceil(self.shape.1)
    }

    /// The (row, column) of a tile, if they are numbered along the rows.
    fn place(&self, number: usize) -> (usize, usize) {
        let across = self.across().max(1);
        (number / across, number % across)
    }

    fn load(&self, place: (usize, usize)) -> Fragment<f32> {
        by_rows(self.shape)
            .load_or(self.x.tile(self.shape, place), T::ZERO)
            .cast()
    }

    fn store(&self, place: (usize, usize), values: Fragment<f32>) {
        by_rows(self.shape).store(self.q.tile(self.shape, place), &values.round());
    }

    /// The largest [`magnitude`] in some tiles. Every thread of the block calls it.
    fn largest(&self, numbers: impl Iterator<Item = usize>) -> u32 {
        let own = numbers.fold(0, |largest, number| {
            largest_of(largest, &self.load(self.place(number)))
        });
        block::reduce(own, Ord::max)
    }

    /// Quantises some tiles with one scale.
    fn divide(&self, numbers: impl Iterator<Item = usize>, scale: f32) {
        let inverse = scale.recip();
        for place in numbers.map(|number| self.place(number)) {
            self.store(place, self.load(place) * inverse);
        }
    }
}

#[device]
fn largest_of(first: u32, values: &Fragment<f32>) -> u32 {
    values.fold(first, |largest, value| largest.max(magnitude(value)))
}

/// The tile of [`quantise_tiles`] for scales that span so many rows.
#[device]
fn stepped_tile(rows: Span) -> (usize, usize) {
    match rows {
        Span::One => (32, BLOCK),
        _ => (BLOCK, BLOCK),
    }
}

/// For scales that change along the rows. A block has one tile, which it reads once.
#[kernel(max_threads = THREADS)]
fn quantise_tiles<T: Element, Q: Quantised>(
    x: Tensor<T>,
    q: TensorMut<Q>,
    scales: TensorMut<f32>,
    #[comptime] rows: Span,
) {
    let tiles = Tiles {
        x,
        q,
        shape: stepped_tile(rows),
    };
    let place = tiles.place(block::index());
    let values = tiles.load(place);
    if rows == Span::One {
        let line = values
            .map(magnitude)
            .reduce_rows(0, Ord::max)
            .map(scale_for::<Q>);
        line.store_line(scales.slice((.., place.1)).tile(tiles.shape.0, place.0));
        tiles.store(place, values * line.map(f32::recip));
    } else {
        let scale = scale_for::<Q>(block::reduce(largest_of(0, &values), Ord::max));
        if block::thread_rank() == 0 {
            scales.set(place, scale);
        }
        tiles.store(place, values * scale.recip());
    }
}

/// For a scale to each row, or to each band of rows. A block has one, which it reads twice.
#[kernel(max_threads = THREADS)]
fn quantise_bands<T: Element, Q: Quantised>(
    x: Tensor<T>,
    q: TensorMut<Q>,
    scales: TensorMut<f32>,
    #[comptime] shape: (usize, usize),
) {
    let tiles = Tiles { x, q, shape };
    let own = block::index() * tiles.across()..(block::index() + 1) * tiles.across();
    let scale = scale_for::<Q>(tiles.largest(own.clone()));
    if block::thread_rank() == 0 {
        scales.set((block::index(), 0), scale);
    }
    tiles.divide(own, scale);
}

const WHOLE_TILE: (usize, usize) = (32, 256);

/// For one scale. A first launch finds each block's largest magnitude, and a second that
/// `divides` takes the largest of those.
#[kernel(max_threads = THREADS)]
fn quantise_whole<T: Element, Q: Quantised>(
    x: Tensor<T>,
    q: TensorMut<Q>,
    scales: TensorMut<f32>,
    partials: &mut [u32],
    #[comptime] divides: bool,
) {
    let tiles = Tiles {
        x,
        q,
        shape: WHOLE_TILE,
    };
    let own = (block::index()..x.tile_count(WHOLE_TILE)).step_by(block::count());
    let is_first = block::thread_rank() == 0;
    if !divides {
        let largest = tiles.largest(own);
        if is_first {
            partials[block::index()] = largest;
        }
        return;
    }
    let some = partials.iter().skip(block::thread_rank()).step_by(THREADS);
    let scale = scale_for::<Q>(block::reduce(some.fold(0, |a, b| a.max(*b)), Ord::max));
    if is_first && block::index() == 0 {
        scales.set((0, 0), scale);
    }
    tiles.divide(own, scale);
}

/// Quantises a matrix of (M, K) to 8 bits, so that each element of `x` is about its own in `q` times
/// its scale.
///
/// The shape of `scales` tells which elements share one, as for
/// [`Gemm::dequantised`](super::Gemm::dequantised): (1, 1), (M, 1), (M, ⌈K / 128⌉) or
/// (⌈M / 128⌉, ⌈K / 128⌉). For a B, quantise its transpose of (N, K), and transpose both results.
///
/// A scale takes the largest magnitude among its elements to [`Quantised::LARGEST`], and is at
/// least `f32::MIN_POSITIVE`. An infinity or a NaN among them becomes their scale.
///
/// ```
/// use warpsmith::{F8E4M3, ops, prelude::*};
///
/// # fn main() -> warpsmith::Result<()> {
/// # let device = Device::open()?;
/// let x = DeviceTensor::upload(&device, (2, 2), &[448.0f32, 1.0, -7.0, 3.5])?;
/// let mut q = DeviceTensor::<F8E4M3>::uninit(&device, (2, 2))?;
/// let mut scales = DeviceTensor::uninit(&device, (2, 1))?;
/// ops::quantise(&device, &x, &mut q, &mut scales)?;
/// assert_eq!(scales.to_vec()?, [1.0, 1.0 / 64.0]);
/// assert_eq!(q.to_vec()?[3].to_f32(), 224.0);
/// # Ok(())
/// # }
/// ```
#[doc(alias("quantize", "per_token_cast_to_fp8"))]
pub fn quantise<T: Element, Q: Quantised>(
    on: &impl AsStream,
    x: &impl AsView<Element = T>,
    q: &mut impl AsViewMut<Element = Q>,
    scales: &mut impl AsViewMut<Element = f32>,
) -> Result<()> {
    let on = on.as_stream();
    let (x, mut q, mut scales) = (x.as_view(), q.as_view_mut(), scales.as_view_mut());
    if x.layout().rank() != 2
        || sizes(x.layout()) != sizes(q.layout())
        || scales.layout().rank() > 2
    {
        let [x, q, scales] = [x.layout(), q.layout(), scales.layout()].map(|layout| layout.shape());
        return Err(invalid(format!(
            "`quantise` needs two matrices of one shape and a matrix or a vector of scales, but they have {x}, {q} and {scales}"
        )));
    }
    check_output("quantise", q.layout()).and(check_output("quantise", scales.layout()))?;
    let [from, to, by] = [x.layout(), q.layout(), scales.layout()].map(matrix);
    let (x, mut q, mut scales) = (
        &x.with_layout(from?)?,
        q.with_layout(to?)?,
        scales.with_layout(by?)?,
    );
    let extents = |layout: Layout| (layout.mode(0).size(), layout.mode(1).size());
    let (m, k) = extents(x.layout());
    let grain = Grain::required("quantise", extents(scales.layout()), (m, k), false)?;
    let (q, scales) = (&mut q.overwritten(), &mut scales.overwritten());
    let tiles = |(rows, columns): (usize, usize)| m.div_ceil(rows) * k.div_ceil(columns);
    let grid = |blocks: usize| Grid::new(blocks, THREADS);
    match (grain.rows, grain.is_stepped) {
        (Span::All, true) if m > BLOCK => Err(invalid(format!(
            "`quantise` takes a scale for each row or each {BLOCK} of them if the scales change along K, and has one for {m}"
        ))),
        (rows, true) => {
            let rows = if m == 1 { Span::One } else { rows };
            quantise_tiles::launch(on, grid(tiles(stepped_tile(rows))), x, q, scales, rows)
        }
        (Span::One, false) => {
            quantise_bands::launch(on, grid(m), x, q, scales, (1, THREADS * VECTOR))
        }
        (Span::Block, false) => {
            quantise_bands::launch(on, grid(m.div_ceil(BLOCK)), x, q, scales, (BLOCK, BLOCK))
        }
        (Span::All, false) => {
            let most = on.device().properties().multiprocessors as usize * BLOCKS_PER_SM;
            let blocks = tiles(WHOLE_TILE).clamp(1, most);
            let mut partials = on.workspace(blocks)?;
            quantise_whole::launch(
                on,
                grid(blocks),
                x,
                q,
                scales,
                &mut partials.overwritten(),
                false,
            )?;
            quantise_whole::launch(
                on,
                grid(blocks),
                x,
                q,
                scales,
                &mut partials.as_slice_mut(),
                true,
            )
        }
    }
}

/// With one stride for each mode. A vector becomes one column.
fn matrix(layout: Layout) -> Result<Layout> {
    let columns = if layout.rank() == 2 {
        layout.mode(1)
    } else {
        Layout::new(1, 0)
    };
    Ok(Layout::from_modes(&[
        plain("quantise", layout.mode(0))?,
        plain("quantise", columns)?,
    ]))
}
