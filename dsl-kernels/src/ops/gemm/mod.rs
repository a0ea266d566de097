//! The product of matrices, on the tensor cores.

mod choice;
mod config;
mod epilogue;
mod estimate;
mod groups;
mod hopper;
mod int4;
mod launch;
mod matrices;
mod padding;
mod parameters;
mod plan;
mod portable;
mod problem;
mod reduce;
pub(super) mod scales;
mod tiling;
mod types;

pub use config::GemmConfig;
pub use epilogue::{Epilogue, NoEpilogue, gelu_tanh};
pub use int4::{Int4, Int4Checkpoint, Int4Weights};
use problem::{Operands, Packed};
pub use types::{Float8, GemmElement, GemmOutput, SecondFactor};
use warpsmith_device::mma::Operand;
use warpsmith_runtime::{AsStream, AsView, AsViewMut, Result, TensorView};

/// `c = a b`, with sums that are rounded to the output's type once. [`Gemm`] has the details, and
/// more options.
#[doc(alias("cublasGemmEx", "matmul"))]
pub fn gemm<T: Operand, O: GemmOutput>(
    on: &impl AsStream,
    a: &impl AsView<Element = T>,
    b: &impl AsView<Element = T>,
    c: &mut impl AsViewMut<Element = O>,
) -> Result<()> {
    Gemm::new(a.as_view(), b.as_view()).launch(on, c)
}

/// `c = epilogue(alpha · a b + beta · c)`, the general matrix product.
///
/// ```
/// use warpsmith::{DeviceFn, ops::{Gemm, gelu_tanh}, prelude::*};
///
/// #[device]
/// fn activation(sum: f32, bias: f32) -> f32 {
///     gelu_tanh(sum + bias)
/// }
///
/// # fn main() -> warpsmith::Result<()> {
/// # let device = Device::open()?;
/// let x = device.upload(&[bf16::ONE; 3 * 16])?;
/// let weights = device.upload(&[bf16::ONE; 8 * 16])?;
/// let bias = device.upload(&[4.0f32; 8])?;
/// let mut y = device.zeros::<f32>(3 * 8)?;
/// Gemm::new(&x.view(Layout::row_major((3, 16)))?, &weights.view(Layout::row_major((8, 16)))?.transposed())
///     .epilogue_with(DeviceFn::new(activation), [bias.view(Layout::new(8, 1))?])
///     .launch(&device, &mut y.view_mut(Layout::row_major((3, 8)))?)?;
/// assert_eq!(y.to_vec()?, [20.0; 24]);
/// # Ok(())
/// # }
/// ```
///
/// | Factors | Summed in | Output |
/// | --- | --- | --- |
/// | `f16`, `bf16`, a [`Float8`], or [weights of 4 bits](Self::int4) | `f32` | Any float |
/// | `f32` | `f64` on Hopper's tensor cores, and otherwise `f32` | Any float |
/// | `f64` | `f64` | `f64` |
/// | `i8` | `i32`, which wraps | `i32`, or any float |
///
/// Alpha, beta, the epilogue and the sums of a split of K have the output's
/// [`Wide`](GemmOutput::Wide) type.
///
/// The shapes are (M, K), (K, N) and (M, N), with any extents and strides, so a view's `transposed`
/// transposes an operand. For a batch, each has one more mode in front. A factor without it, or
/// with one matrix, serves the whole batch.
///
/// On Hopper it is fastest if each matrix is contiguous along one mode, with its start and its
/// other strides multiples of 16 bytes. For elements of 8 bits and TF32, that mode is K. Another factor may first be copied to the stream's
/// workspace, which also holds the partial results when K is split among blocks. On one model of
/// card, the same views give the same bits in every run, unless [`Self::tuned`] chooses anew.
#[doc(alias("cublasLtMatmul"))]
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Gemm<'a, T, E = NoEpilogue, I = f32, const N: usize = 0, U = T> {
    operands: Operands<'a, T, U>,
    /// Alpha and beta.
    coefficients: [f64; 2],
    epilogue: E,
    /// It has the first `N`.
    inputs: [Option<TensorView<'a, I>>; 2],
    choice: Choice,
}

#[derive(Clone, Copy, Debug)]
enum Choice {
    Estimated,
    Tuned,
    Given(GemmConfig),
}

impl<'a, T: Operand> Gemm<'a, T> {
    /// The plain product of two views, or of references to two `DeviceTensor`s.
    pub fn new(a: impl Into<TensorView<'a, T>>, b: impl Into<TensorView<'a, T>>) -> Self {
        Self::of(a.into(), b.into(), None)
    }
}

impl<'a, T: Float8, U: Float8> Gemm<'a, T, NoEpilogue, f32, 0, U> {
    /// Like [`Self::new`], for factors in the two floats of 8 bits, as a gradient and a weight are.
    pub fn mixed(a: impl Into<TensorView<'a, T>>, b: impl Into<TensorView<'a, U>>) -> Self {
        Self::of(a.into(), b.into(), None)
    }
}

impl<'a, T: GemmElement> Gemm<'a, T, NoEpilogue, f32, 0, Int4> {
    /// The product of activations and weights of 4 bits. In a tile of over 16 rows, each weight
    /// is rounded to `T` once it is dequantised.
    pub fn int4(a: impl Into<TensorView<'a, T>>, weights: &'a Int4Weights<T>) -> Self {
        let packed = Packed {
            packing: weights.packing,
            shape: weights.shape(),
            order: weights.order(),
        };
        Self::of(a.into(), weights.records(), Some(packed))
    }
}

impl<'a, T, U> Gemm<'a, T, NoEpilogue, f32, 0, U> {
    fn of(a: TensorView<'a, T>, b: TensorView<'a, U>, packed: Option<Packed<'a>>) -> Self {
        Self {
            operands: Operands {
                a,
                b,
                packed,
                scales: None,
                group_sizes: None,
                is_fast: false,
            },
            coefficients: [1.0, 0.0],
            epilogue: NoEpilogue,
            inputs: [None; 2],
            choice: Choice::Estimated,
        }
    }

    /// Applies `epilogue` to each sum, before it is rounded.
    pub fn epilogue<E>(self, epilogue: E) -> Gemm<'a, T, E, f32, 0, U> {
        self.finished_by(epilogue, [None; 2])
    }

    /// Applies an epilogue that also takes the elements of one or two `inputs` at the same place.
    ///
    /// They broadcast to the output's shape: a bias is (N), and a scale for each row is (M, 1).
    pub fn epilogue_with<E, I: GemmOutput, const N: usize>(
        self,
        epilogue: E,
        inputs: [TensorView<'a, I>; N],
    ) -> Gemm<'a, T, E, I, N, U> {
        const { assert!(N == 1 || N == 2, "an epilogue can have one or two inputs") };
        self.finished_by(epilogue, [0, 1].map(|index| inputs.get(index).copied()))
    }

    fn finished_by<E, I, const N: usize>(
        self,
        epilogue: E,
        inputs: [Option<TensorView<'a, I>>; 2],
    ) -> Gemm<'a, T, E, I, N, U> {
        Gemm {
            operands: self.operands,
            coefficients: self.coefficients,
            epilogue,
            inputs,
            choice: self.choice,
        }
    }
}

impl<E, I, const N: usize> Gemm<'_, f32, E, I, N> {
    /// Multiplies on the tensor cores, which ignore the lowest 13 bits of each factor's fraction.
    /// Without this, each product is exact, and each sum is rounded to nearest, in `f32` or in
    /// `f64`.
    #[doc(alias("allow_tf32", "CUBLAS_COMPUTE_32F_FAST_TF32"))]
    pub fn tf32(mut self) -> Self {
        self.operands.is_fast = true;
        self
    }
}

impl<T: Float8, E, I, const N: usize, U> Gemm<'_, T, E, I, N, U> {
    /// Leaves the sums in the tensor cores, which keep only 13 bits of their fraction. Without
    /// this, they are added in `f32` after each 128 of K. So they still are if the scales change
    /// along K.
    #[doc(alias("use_fast_accum"))]
    pub fn fast_accumulation(mut self) -> Self {
        self.operands.is_fast = true;
        self
    }
}

impl<'a, T: Operand, E, I: GemmOutput, const N: usize, U: SecondFactor<T>> Gemm<'a, T, E, I, N, U> {
    /// Multiplies the product by `alpha`, and adds `beta` times the old output. As in BLAS, that is
    /// not read if `beta` is 0, nor are the factors if `alpha` is. For an output of `i32`, both are
    /// whole numbers.
    pub fn scaled(mut self, alpha: impl Into<f64>, beta: impl Into<f64>) -> Self {
        self.coefficients = [alpha.into(), beta.into()];
        self
    }

    /// Takes each element of A and of B to stand for itself times a scale, as
    /// [`quantise`](super::quantise) gives them. The shapes tell which share one:
    ///
    /// | A scale for each | `a_scales` | `b_scales` |
    /// | --- | --- | --- |
    /// | Tensor | (1) or (1, 1) | The same |
    /// | Row of A, or column of B | (M) or (M, 1) | (N) or (1, N) |
    /// | 128 of K in each of those | (M, ⌈K / 128⌉) | (⌈K / 128⌉, N) |
    /// | Block of 128 × 128 | (⌈M / 128⌉, ⌈K / 128⌉) | (⌈K / 128⌉, ⌈N / 128⌉) |
    ///
    /// They can have any strides, and a mode in front for a batch or for groups. The last two kinds
    /// are for floats of 8 bits.
    #[doc(alias("_scaled_mm", "scale_a", "scale_b"))]
    pub fn dequantised(
        mut self,
        a_scales: impl Into<TensorView<'a, f32>>,
        b_scales: impl Into<TensorView<'a, f32>>,
    ) -> Self {
        self.operands.scales = Some([a_scales.into(), b_scales.into()]);
        self
    }

    /// Gives each of the G matrices of a B of (G, K, N) its own rows of A and of the output, as a
    /// mixture of experts does. The groups follow each other, and have these `sizes`, which can be
    /// 0. The rows after the last stay as they are.
    ///
    /// Only the device reads the sizes, so a graph can be replayed with others. If they come to over
    /// M, a launch with any output fails as a kernel that panics does. An epilogue's input can have
    /// a mode in front for the groups, so a bias for each is (G, 1, N). Weights of 4 bits cannot be
    /// grouped.
    #[doc(alias("_grouped_mm", "MoE"))]
    pub fn grouped(mut self, sizes: impl Into<TensorView<'a, u32>>) -> Self {
        self.operands.group_sizes = Some(sizes.into());
        self
    }

    /// Uses this configuration, in place of the one that an estimate favours.
    pub fn config(mut self, config: GemmConfig) -> Self {
        self.choice = Choice::Given(config);
        self
    }

    /// Uses the fastest of the eight likeliest configurations. The first launch with each set of
    /// types and layouts compiles them in parallel and times them, which takes a second or so and
    /// waits for the stream. The disk cache keeps the result for later processes.
    pub fn tuned(mut self) -> Self {
        self.choice = Choice::Tuned;
        self
    }

    /// The configuration that [`Self::launch`] would use, which can be passed to [`Self::config`].
    pub fn choose<O: GemmOutput>(
        &self,
        on: &impl AsStream,
        c: &mut impl AsViewMut<Element = O>,
    ) -> Result<GemmConfig>
    where
        E: Epilogue<N, O::Wide>,
    {
        Ok(self.plan(on.as_stream(), &c.as_view_mut())?.config)
    }

    /// Queues it.
    ///
    /// # Errors
    /// An `ErrorKind::InvalidArgument` if the shapes do not fit, or a given configuration does not
    /// suit them. An `ErrorKind::Unsupported` if the card cannot multiply these types.
    pub fn launch<O: GemmOutput>(
        &self,
        on: &impl AsStream,
        c: &mut impl AsViewMut<Element = O>,
    ) -> Result<()>
    where
        E: Epilogue<N, O::Wide>,
    {
        let c = &mut c.as_view_mut();
        self.plan(on.as_stream(), c)?
            .launch(c, self.epilogue, self.coefficients::<O>())
    }
}
