//! From a [`Gemm`] and its output to a plan: the checks, and the choice of a configuration.

use super::super::rows::invalid;
use super::config::GemmConfig;
use super::epilogue::{Epilogue, Scaling};
use super::estimate::{self, Shape};
use super::launch::suits_tma_stores;
use super::padding::would_swell;
use super::plan::{Plan, suits_hopper};
use super::problem::Problem;
use super::types::{GemmOutput, SecondFactor, is};
use super::{Choice, Gemm};
use crate::Autotuner;
use std::any::type_name;
use warpsmith_core::Arch;
use warpsmith_device::Scalar;
use warpsmith_device::layout::Layout;
use warpsmith_device::mma::Operand;
use warpsmith_runtime::{Error, ErrorKind, Result, Stream, TensorView, TensorViewMut};

/// How many of the likeliest configurations are timed. Each takes most of a second to compile.
const TUNED: usize = 8;

/// What a tuned configuration is remembered by.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    types: &'static str,
    layouts: [Layout; 5],
    scaling: Scaling,
    shape: Shape,
}

impl<T: Operand, E, I: GemmOutput, const N: usize, U: SecondFactor<T>> Gemm<'_, T, E, I, N, U> {
    /// Alpha and beta, in the type that the epilogue has.
    pub(super) fn coefficients<O: GemmOutput>(&self) -> [O::Wide; 2] {
        self.coefficients.map(Scalar::cast)
    }

    /// With an alpha of 0 the factors are not read, so a given configuration is only checked.
    pub(super) fn plan<'a, O: GemmOutput>(
        &'a self,
        on: &'a Stream,
        c: &TensorViewMut<O>,
    ) -> Result<Plan<'a, T, U, I>>
    where
        E: Epilogue<N, O::Wide>,
    {
        let device = on.device();
        let card = device.properties();
        self.check_types::<O>(card.arch)?;
        let mut problem = Problem::new(card, &self.operands, c.layout(), self.inputs)?;
        let mut choice = self.choice;
        let [alpha, beta] = self.coefficients::<O>().map(Scalar::cast);
        let scaling = Scaling::of([alpha, beta]);
        let plan = |problem, config| Plan::new::<O>(on, problem, config, scaling);
        if alpha == 0.0 {
            if let Choice::Given(config) = choice {
                plan(problem, config)?;
            }
            problem.drop_factors()?;
            choice = Choice::Estimated;
        }
        let c = c.as_view().with_layout(problem.output)?;
        let shape = shape_of(on, &problem, &c, N + usize::from(scaling.has_beta));
        let config = match choice {
            Choice::Given(config) => config,
            Choice::Tuned if problem.output.size() > 0 => {
                self.tune(on, problem, shape, scaling, c)?
            }
            _ => estimate::best(shape, card),
        };
        plan(problem, config)
    }

    /// Refuses types that do not go together, or that the card cannot multiply.
    fn check_types<O: GemmOutput>(&self, arch: Arch) -> Result<()> {
        let is_integer = is::<T::Sum, i32>();
        if size_of::<T>() == 1 && !is_integer && arch < Arch::SM_89 {
            let message =
                format!("`gemm` needs sm_89 or later for floats of 8 bits, and this is {arch}");
            return Err(Error::new(ErrorKind::Unsupported, message).help(
                "this card multiplies `f16`, `bf16`, `f32`, `f64`, `i8` and weights of 4 bits",
            ));
        } else if is::<T, f64>() && !is::<O, f64>() {
            return Err(invalid(
                "`gemm` needs an output of `f64` for factors of `f64`".into(),
            ));
        } else if !is::<O, i32>() {
            return Ok(());
        }
        let [alpha, beta] = self.coefficients;
        if !is_integer || self.operands.scales.is_some() {
            Err(
                invalid("`gemm` gives `i32` only for factors of `i8` with no scales".into())
                    .help("use an output of floats"),
            )
        } else if self.coefficients::<O>().map(Scalar::cast::<f64>) != [alpha, beta] {
            Err(invalid(format!(
                "for an output of `i32`, alpha and beta are of that type too, and these are {alpha} and {beta}"
            )))
        } else {
            Ok(())
        }
    }

    fn tune<O: GemmOutput>(
        &self,
        on: &Stream,
        problem: Problem<T, U, I>,
        shape: Shape,
        scaling: Scaling,
        c: TensorView<O>,
    ) -> Result<GemmConfig>
    where
        E: Epilogue<N, O::Wide>,
    {
        static TUNER: Autotuner<Key, GemmConfig> = Autotuner::new();
        let key = Key {
            types: type_name::<(T, U, O, I, E)>(),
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
                self.coefficients::<O>(),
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

/// What the estimate needs to know of a product whose epilogue reads so many matrices.
fn shape_of<T: Operand, U: SecondFactor<T>, I: GemmOutput, O>(
    on: &Stream,
    problem: &Problem<T, U, I>,
    c: &TensorView<O>,
    epilogue_loads: usize,
) -> Shape {
    let factors = [0, 1].map(|index| problem.factor_as(index, 0, true));
    let swells = |index: usize| {
        !problem.factor_as(index, 1, true).is_aligned && would_swell(problem.sides[index].layout)
    };
    Shape {
        sizes: problem.sizes,
        method: problem.method,
        factors,
        grains: problem.grains(),
        grouped_axis: problem.grouped_axis(),
        output_bytes: size_of::<O>(),
        is_output_aligned: suits_tma_stores(c, 1),
        epilogue_loads,
        suits_hopper: suits_hopper(on, problem.sizes) && !swells(0) && !swells(1),
    }
}
