//! What becomes of the accumulators before they are stored.

use super::groups::Job;
use super::types::GemmOutput;
use warpsmith_core::DeviceType;
use warpsmith_device::DeviceFn;
use warpsmith_device::approx;
use warpsmith_device::mma::{Accumulator, TiledMma};
use warpsmith_device::tensor::{Fragment, Tensor, TiledCopy};
use warpsmith_macros::device;

/// A function that a [`Gemm`](super::Gemm) applies to each sum, with the elements of `N` other
/// matrices at the same place.
///
/// A `#[device] fn(sum: f32, x: f32, …) -> f32` is one, as `DeviceFn::new(name)`. For one with
/// parameters, implement this for a `#[device]` struct. Near an edge it is also called with zeros,
/// and those results are dropped.
///
/// For an output of `f64` or `i32`, `W` is that type.
#[device(__unconfirmed)]
pub trait Epilogue<const N: usize, W: Accumulator = f32>: DeviceType + Copy {
    /// The value to store.
    fn apply(&self, sum: W, inputs: [W; N]) -> W;
}

macro_rules! functions {
    ($($count:literal: $($input:ident $ty:ty),*;)*) => {$(
        #[device]
        impl<W: Accumulator, F: Fn(W $(, $ty)*) -> W + Copy + 'static> Epilogue<$count, W> for DeviceFn<F> {
            fn apply(&self, sum: W, [$($input),*]: [W; $count]) -> W {
                self.get()(sum $(, $input)*)
            }
        }
    )*};
}

functions! {
    0: ;
    1: x W;
    2: x W, y W;
}

/// The [`Epilogue`] that changes nothing.
#[device]
#[derive(Clone, Copy, Debug, Default)]
pub struct NoEpilogue;

#[device]
impl<W: Accumulator> Epilogue<0, W> for NoEpilogue {
    fn apply(&self, sum: W, _: [W; 0]) -> W {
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
    pub fn of([alpha, beta]: [f64; 2]) -> Self {
        Self {
            has_alpha: alpha != 1.0,
            has_beta: beta != 0.0,
        }
    }
}

/// Everything between a piece of the accumulators and its values in the output.
#[device]
pub struct Finish<'a, O: GemmOutput, I: GemmOutput, E> {
    pub epilogue: E,
    /// Alpha and beta.
    pub coefficients: [O::Wide; 2],
    pub scaling: Scaling,
    pub old: Tensor<'a, O>,
    /// Only as many as the epilogue takes are used.
    pub inputs: [Tensor<'a, I>; 2],
}

#[device]
impl<O: GemmOutput, I: GemmOutput, E: Copy> Finish<'_, O, I, E> {
    /// The same for the part of the output in which a job's tiles count.
    pub fn of_job<const N: usize>(&self, job: &Job) -> Self {
        let mut inputs = self.inputs;
        #[unroll]
        for input in &mut inputs[..N] {
            *input = job.output(*input);
        }
        Self {
            epilogue: self.epilogue,
            coefficients: self.coefficients,
            scaling: self.scaling,
            old: job.output(self.old),
            inputs,
        }
    }

    /// Finishes one of this warp's pieces of a tile, which have this shape. Gives its index in the
    /// output, and its values.
    pub fn piece<const N: usize>(
        &self,
        mma: &TiledMma,
        accumulators: &Fragment<O::Wide>,
        shape: (usize, usize),
        (row, column, batch): (usize, usize, usize),
        number: usize,
    ) -> ((usize, usize, usize), Fragment<O>)
    where
        E: Epilogue<N, O::Wide>,
    {
        let tile = mma.tile_shape();
        let ((down, across), own) = mma.piece(accumulators, shape.1, number);
        let index = (
            row * (tile.0 / shape.0) + down,
            column * (tile.1 / shape.1) + across,
            batch,
        );
        let values = self.apply(own, &mma.piece_copy(shape.1), shape, index);
        (index, values)
    }

    /// Finishes the piece of this shape and index, which `copy` moves.
    pub fn apply<const N: usize>(
        &self,
        mut accumulators: Fragment<O::Wide>,
        copy: &TiledCopy,
        shape: (usize, usize),
        index: (usize, usize, usize),
    ) -> Fragment<O>
    where
        E: Epilogue<N, O::Wide>,
    {
        let [alpha, beta] = self.coefficients;
        if self.scaling.has_alpha {
            accumulators = accumulators.map(|sum| alpha * sum);
        }
        if self.scaling.has_beta {
            accumulators = accumulators.zip_with(
                &copy
                    .load_or(self.old.tile(shape, index), O::ZERO)
                    .cast::<O::Wide>(),
                |sum, old| sum.add_product(beta, old),
            );
        }
        let inputs: [Fragment<O::Wide>; N] = std::array::from_fn(|input| {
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
