//! What becomes of the accumulators before they are stored.

use crate::ops::Element;
use warpsmith_core::DeviceType;
use warpsmith_device::DeviceFn;
use warpsmith_device::approx;
use warpsmith_device::mma::TiledMma;
use warpsmith_device::tensor::{Fragment, Tensor, TiledCopy};
use warpsmith_macros::device;

/// A function that a [`Gemm`](super::Gemm) applies to each sum, with the elements of `N` other
/// matrices at the same place.
///
/// A `#[device] fn(sum: f32, x: f32, …) -> f32` is one, as `DeviceFn::new(name)`. For one with
/// parameters, implement this for a `#[device]` struct. Near an edge it is also called with zeros,
/// and those results are dropped.
#[device(__unconfirmed)]
pub trait Epilogue<const N: usize>: DeviceType + Copy {
    /// The value to store.
    fn apply(&self, sum: f32, inputs: [f32; N]) -> f32;
}

macro_rules! functions {
    ($($count:literal: $($input:ident $ty:ty),*;)*) => {$(
        #[device]
        impl<F: Fn(f32 $(, $ty)*) -> f32 + Copy + 'static> Epilogue<$count> for DeviceFn<F> {
            fn apply(&self, sum: f32, [$($input),*]: [f32; $count]) -> f32 {
                self.get()(sum $(, $input)*)
            }
        }
    )*};
}

functions! {
    0: ;
    1: x f32;
    2: x f32, y f32;
}

/// The [`Epilogue`] that changes nothing.
#[device]
#[derive(Clone, Copy, Debug, Default)]
pub struct NoEpilogue;

#[device]
impl Epilogue<0> for NoEpilogue {
    fn apply(&self, sum: f32, _: [f32; 0]) -> f32 {
        sum
    }
}

/// GELU in its `tanh` form, for an epilogue. It uses the hardware's `tanh`, so its error is up to
/// |x| × 2⁻¹², and only a kernel can call it.
#[device]
pub fn gelu_tanh(x: f32) -> f32 {
    const SCALE: f32 = 0.797_884_6;
    let half = 0.5 * x;
    half.mul_add(
        approx::tanh(x * (x * x).mul_add(0.044_715 * SCALE, SCALE)),
        half,
    )
}

/// Which of the two factors of `alpha · sum + beta · old` a kernel is compiled with.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scaling {
    pub has_alpha: bool,
    pub has_beta: bool,
}

impl Scaling {
    pub fn of([alpha, beta]: [f32; 2]) -> Self {
        Self {
            has_alpha: alpha != 1.0,
            has_beta: beta != 0.0,
        }
    }
}

/// Everything between a piece of the accumulators and its values in the output.
#[device]
pub struct Finish<'a, O: Element, I: Element, E> {
    pub epilogue: E,
    pub scales: [f32; 2],
    pub scaling: Scaling,
    pub old: Tensor<'a, O>,
    /// Only as many as the epilogue takes are used.
    pub inputs: [Tensor<'a, I>; 2],
}

#[device]
impl<O: Element, I: Element, E> Finish<'_, O, I, E> {
    /// Finishes this warp's accumulators of a tile, in pieces of this shape. `store` gets each,
    /// with its index in the output and the copy that moves it.
    pub fn for_each_piece<const N: usize>(
        &self,
        mma: &TiledMma,
        accumulators: &Fragment<f32>,
        piece: (usize, usize),
        (row, column, batch): (usize, usize, usize),
        mut store: impl FnMut(&Fragment<O>, (usize, usize, usize), &TiledCopy),
    ) where
        E: Epilogue<N>,
    {
        let tile = mma.tile_shape();
        let copy = mma.piece_copy(piece.1);
        mma.for_each_piece(accumulators, piece.1, |(down, across), accumulators| {
            let index = (
                row * (tile.0 / piece.0) + down,
                column * (tile.1 / piece.1) + across,
                batch,
            );
            store(&self.apply(accumulators, &copy, piece, index), index, &copy);
        });
    }

    /// Finishes the piece of this shape and index, which `copy` moves.
    pub fn apply<const N: usize>(
        &self,
        mut accumulators: Fragment<f32>,
        copy: &TiledCopy,
        shape: (usize, usize),
        index: (usize, usize, usize),
    ) -> Fragment<O>
    where
        E: Epilogue<N>,
    {
        let [alpha, beta] = self.scales;
        if self.scaling.has_alpha {
            accumulators = accumulators.map(|sum| alpha * sum);
        }
        if self.scaling.has_beta {
            accumulators = accumulators.zip_with(
                &copy
                    .load_or(self.old.tile(shape, index), O::ZERO)
                    .cast::<f32>(),
                |sum, old| beta.mul_add(old, sum),
            );
        }
        let inputs: [Fragment<f32>; N] = std::array::from_fn(|input| {
            copy.load_or(self.inputs[input].tile(shape, index), I::ZERO)
                .cast()
        });
        #[unroll]
        for (at, sum) in accumulators.values_mut().iter_mut().enumerate() {
            *sum = self
                .epilogue
                .apply(*sum, std::array::from_fn(|input| inputs[input][at]));
        }
        accumulators.cast()
    }
}
