//! The product of matrices, on the tensor cores.

mod config;
mod epilogue;
mod estimate;
mod hopper;
mod launch;
mod padding;
mod parameters;
mod portable;
mod problem;
mod reduce;

use super::Element;
use crate::Autotuner;
pub use config::GemmConfig;
use epilogue::Scaling;
pub use epilogue::{Epilogue, NoEpilogue, gelu_tanh};
use estimate::Shape;
use half::{bf16, f16};
use launch::{Plan, suits_hopper, suits_tma_stores};
use problem::Problem;
use std::any::type_name;
use warpsmith_device::layout::Layout;
use warpsmith_device::mma::Operand;
use warpsmith_runtime::{AsStream, AsView, AsViewMut, Result, Stream, TensorView, TensorViewMut};

/// How many of the likeliest configurations are timed. Each takes most of a second to compile.
const TUNED: usize = 8;

/// `f16` or `bf16`.
pub trait GemmElement: Element + Operand {}

impl GemmElement for f16 {}
impl GemmElement for bf16 {}

/// `c = a b`, with accumulators in `f32` that are rounded once. [`Gemm`] has the details, and more
/// options.
#[doc(alias("cublasGemmEx", "matmul"))]
pub fn gemm<T: GemmElement, O: Element>(
    on: &impl AsStream,
    a: &impl AsView<Element = T>,
    b: &impl AsView<Element = T>,
    c: &mut impl AsViewMut<Element = O>,
) -> Result<()> {
    Gemm::new(a.as_view(), b.as_view()).launch(on, c)
}

/// `c = epilogue(alpha · a b + beta · c)`, for `f16` or `bf16` factors and an output of `f32`,
/// `f16` or `bf16`.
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
/// The shapes are (M, K), (K, N) and (M, N), with any extents and strides, so a view's `transposed`
/// transposes an operand. For a batch, each has one more mode in front. A factor without it, or
/// with one matrix, serves the whole batch.
///
/// On Hopper it is fastest if each matrix is contiguous along one mode, with its start and its
/// other strides multiples of 16 bytes. Another factor may first be copied to the stream's
/// workspace, which also holds the partial results when K is split among blocks. On one model of
/// card, the same views give the same bits in every run, unless [`Self::tuned`] chooses anew.
#[doc(alias("cublasLtMatmul"))]
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Gemm<'a, T, E = NoEpilogue, I = T, const N: usize = 0> {
    factors: [TensorView<'a, T>; 2],
    scales: [f32; 2],
    epilogue: E,
    /// Those past the first `N` are empty.
    inputs: [TensorView<'a, I>; 2],
    choice: Choice,
}

#[derive(Clone, Copy, Debug)]
enum Choice {
    Estimated,
    Tuned,
    Given(GemmConfig),
}

fn emptied<'a, T>(view: &TensorView<'a, T>) -> TensorView<'a, T> {
    view.with_layout(Layout::new(0, 0))
        .expect("it needs no memory")
}

impl<'a, T: GemmElement> Gemm<'a, T> {
    /// The plain product of two views, or of references to two `DeviceTensor`s.
    pub fn new(a: impl Into<TensorView<'a, T>>, b: impl Into<TensorView<'a, T>>) -> Self {
        let factors = [a.into(), b.into()];
        Self {
            factors,
            scales: [1.0, 0.0],
            epilogue: NoEpilogue,
            inputs: [emptied(&factors[0]); 2],
            choice: Choice::Estimated,
        }
    }

    /// Applies `epilogue` to each sum, before it is rounded.
    pub fn epilogue<E: Epilogue<0>>(self, epilogue: E) -> Gemm<'a, T, E> {
        Gemm {
            factors: self.factors,
            scales: self.scales,
            epilogue,
            inputs: self.inputs,
            choice: self.choice,
        }
    }

    /// Applies an epilogue that also takes the elements of one or two `inputs` at the same place.
    ///
    /// They broadcast to the output's shape: a bias is (N), and a scale for each row is (M, 1).
    pub fn epilogue_with<E: Epilogue<N>, I: Element, const N: usize>(
        self,
        epilogue: E,
        inputs: [TensorView<'a, I>; N],
    ) -> Gemm<'a, T, E, I, N> {
        const { assert!(N == 1 || N == 2, "an epilogue can have one or two inputs") };
        let inputs = [
            inputs[0],
            inputs
                .get(1)
                .copied()
                .unwrap_or_else(|| emptied(&inputs[0])),
        ];
        Gemm {
            factors: self.factors,
            scales: self.scales,
            epilogue,
            inputs,
            choice: self.choice,
        }
    }
}

impl<T: GemmElement, E: Epilogue<N>, I: Element, const N: usize> Gemm<'_, T, E, I, N> {
    /// Multiplies the product by `alpha`, and adds `beta` times the old output. As in BLAS, that is
    /// not read if `beta` is 0, nor are the factors if `alpha` is.
    pub fn scaled(self, alpha: f32, beta: f32) -> Self {
        Self {
            scales: [alpha, beta],
            ..self
        }
    }

    /// Uses this configuration, in place of the one that an estimate favours.
    pub fn config(self, config: GemmConfig) -> Self {
        Self {
            choice: Choice::Given(config),
            ..self
        }
    }

    /// Uses the fastest of the eight likeliest configurations. The first launch with each set of
    /// types and layouts compiles them in parallel and times them, which takes a second or so and
    /// waits for the stream. The disk cache keeps the result for later processes.
    pub fn tuned(self) -> Self {
        Self {
            choice: Choice::Tuned,
            ..self
        }
    }

    /// The configuration that [`Self::launch`] would use, which can be passed to [`Self::config`].
    pub fn choose<O: Element>(
        &self,
        on: &impl AsStream,
        c: &mut impl AsViewMut<Element = O>,
    ) -> Result<GemmConfig> {
        Ok(self.plan(on.as_stream(), &c.as_view_mut())?.config)
    }

    /// Queues it.
    ///
    /// # Errors
    /// An `ErrorKind::InvalidArgument` if the shapes do not fit, or a given configuration does not
    /// suit them.
    pub fn launch<O: Element>(
        &self,
        on: &impl AsStream,
        c: &mut impl AsViewMut<Element = O>,
    ) -> Result<()> {
        let c = &mut c.as_view_mut();
        self.plan(on.as_stream(), c)?
            .launch(c, self.epilogue, self.scales)
    }

    /// With an alpha of 0 the factors are not read, so a given configuration is only checked.
    fn plan<'a, O: Element>(
        &'a self,
        on: &'a Stream,
        c: &TensorViewMut<O>,
    ) -> Result<Plan<'a, T, I>> {
        let mut problem = Problem::new(self.factors, c.layout(), self.inputs, N)?;
        let mut choice = self.choice;
        let plan = |problem, config| Plan::new::<O>(on, problem, config, Scaling::of(self.scales));
        if self.scales[0] == 0.0 {
            if let Choice::Given(config) = choice {
                plan(problem, config)?;
            }
            problem.drop_factors()?;
            choice = Choice::Estimated;
        }
        plan(problem, self.choose_for(on, problem, c.as_view(), choice)?)
    }

    fn choose_for<O: Element>(
        &self,
        on: &Stream,
        problem: Problem<T, I>,
        c: TensorView<O>,
        choice: Choice,
    ) -> Result<GemmConfig> {
        let c = c.with_layout(problem.output)?;
        let factors = [0, 1].map(|index| problem.factor(index));
        let swells = |index: usize| {
            !factors[index].is_aligned && padding::would_swell(problem.factors[index].layout())
        };
        let shape = Shape {
            sizes: problem.sizes,
            factors,
            is_output_aligned: suits_tma_stores(&c, 1),
            epilogue_loads: N + usize::from(Scaling::of(self.scales).has_beta),
            suits_hopper: suits_hopper(on, problem.sizes) && !swells(0) && !swells(1),
        };
        match choice {
            Choice::Given(config) => Ok(config),
            Choice::Tuned if problem.output.size() > 0 => self.tune(on, problem, shape, c),
            _ => Ok(estimate::best(shape, on.device().properties())),
        }
    }

    fn tune<O: Element>(
        &self,
        on: &Stream,
        problem: Problem<T, I>,
        shape: Shape,
        c: TensorView<O>,
    ) -> Result<GemmConfig> {
        #[derive(Clone, PartialEq, Eq, Hash)]
        struct Key {
            types: &'static str,
            layouts: [Layout; 5],
            scaling: Scaling,
            shape: Shape,
        }
        static TUNER: Autotuner<Key, GemmConfig> = Autotuner::new();
        let scaling = Scaling::of(self.scales);
        let key = Key {
            types: type_name::<(T, O, I, E)>(),
            layouts: problem.layouts(),
            scaling,
            shape,
        };
        if let Some(config) = TUNER.remembered(on, key.clone()) {
            return Ok(config);
        }
        let mut candidates = estimate::ranked(shape, on.device().properties());
        candidates.truncate(TUNED);
        let plan = |config| Plan::new::<O>(on, problem, config, scaling);
        // The real output may be an input too. This one is aligned alike, so that it gets the same
        // kernel.
        let offset = c.as_device_ptr().addr() % 16 / size_of::<O>();
        let mut scratch = None;
        let launch = |config| {
            let scratch = match &mut scratch {
                Some(scratch) => scratch,
                None => scratch.insert(on.zeros::<O>(offset + problem.output.cosize())?),
            };
            plan(config)?.launch(
                &mut scratch.slice_mut(offset..)?.view_mut(problem.output)?,
                self.epilogue,
                self.scales,
            )
        };
        TUNER.choose_and_store(
            on,
            key,
            &candidates,
            |config| plan(config)?.prepare::<O, E, N>(c),
            launch,
        )
    }
}
