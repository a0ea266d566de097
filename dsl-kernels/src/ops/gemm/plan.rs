//! A product with a configuration that suits it.

use super::super::rows::invalid;
use super::config::GemmConfig;
use super::epilogue::{Epilogue, Scaling};
use super::launch::Kernels;
use super::parameters::Variant;
use super::problem::Problem;
use super::types::{GemmOutput, SecondFactor};
use warpsmith_core::Arch;
use warpsmith_device::mma::Operand;
use warpsmith_runtime::{Error, ErrorKind, Kernel, Result, Stream, TensorView, TensorViewMut};

/// A factor with more bytes than this would not still be in L2 for the next kernel anyway.
const STREAMED_BYTES: f64 = (32 << 20) as f64;
/// The longest mode of a tensor map.
const MAX_EXTENT: usize = 1 << 30;

/// Whether the Hopper kernel can do a product of this M, N, K and batch.
pub fn suits_hopper(on: &Stream, sizes: [usize; 4]) -> bool {
    on.device().properties().arch == Arch::SM_90
        && sizes.iter().all(|size| (1..=MAX_EXTENT).contains(size))
}

pub struct Plan<'a, T, U, I> {
    on: &'a Stream,
    /// Turned round if the configuration is.
    problem: Problem<'a, T, U, I>,
    pub config: GemmConfig,
    variant: Variant,
}

impl<'a, T: Operand, U: SecondFactor<T>, I: GemmOutput> Plan<'a, T, U, I> {
    /// Refuses a configuration that cannot do it.
    pub fn new<O>(
        on: &'a Stream,
        problem: Problem<'a, T, U, I>,
        config: GemmConfig,
        scaling: Scaling,
    ) -> Result<Self> {
        let mut tiling = config.tiling(problem.method, size_of::<O>())?;
        if config.is_hopper && problem.output.size() > 0 && !suits_hopper(on, problem.sizes) {
            let error = match on.device().properties().arch {
                Arch::SM_90 => invalid(format!(
                    "`GemmConfig::hopper` needs each extent to be from 1 to {MAX_EXTENT}"
                )),
                arch => Error::new(
                    ErrorKind::Unsupported,
                    format!("`GemmConfig::hopper` needs sm_90, and this is {arch}"),
                ),
            };
            return Err(error.help("use `GemmConfig::portable`, or leave the choice to `Gemm`"));
        }
        if tiling.is_split && problem.grouped_axis().is_some() {
            return Err(invalid(format!(
                "`gemm` cannot use `{config}`: a grouped product does not split K"
            )));
        }
        let problem = if config.is_turned(problem.method) {
            problem.turned()?
        } else {
            problem
        };
        let [_, _, k, batch] = problem.sizes;
        let are_streamed = [0, 1].map(|index| {
            let bytes = problem.sizes[index] as f64 * k as f64 * problem.method.stored_bytes(index);
            let is_read_once = problem.sizes[1 - index] <= tiling.span()[1 - index];
            config.is_hopper && is_read_once && bytes > STREAMED_BYTES && batch == 1
        });
        let [a, b] = [0, 1].map(|index| problem.factor(index, config.is_hopper).major);
        tiling.method.loads_a = tiling.method.is_tf32_by_warpgroups() && a == 0;
        let variant = Variant {
            tiling,
            scaling,
            majors: [a, b, problem.output_major],
            are_streamed,
            grains: problem.grains(),
            grouped_axis: problem.grouped_axis(),
        };
        Ok(Self {
            on,
            problem,
            config,
            variant,
        })
    }

    /// Its kernels, which take these as their A and B.
    fn kernels<'b, A, B>(
        &'b self,
        (a, b): (TensorView<'b, A>, TensorView<'b, B>),
    ) -> Kernels<'b, A, B, I> {
        let Problem {
            sides,
            inputs,
            output,
            sizes,
            ..
        } = &self.problem;
        let is_hopper = self.config.is_hopper;
        Kernels {
            on: self.on,
            a,
            b,
            sides,
            are_copied: [0, 1].map(|index| !self.problem.factor(index, is_hopper).is_aligned),
            inputs,
            output: *output,
            sizes: *sizes,
            config: self.config,
            variant: self.variant,
        }
    }

    /// Compiles and loads its main kernel.
    pub fn prepare<O: GemmOutput, E: Epilogue<N, O::Wide>, const N: usize>(
        &self,
        c: TensorView<O>,
    ) -> Result<Kernel> {
        let Problem {
            first,
            second,
            is_swapped,
            ..
        } = self.problem;
        match is_swapped {
            true => self.kernels((second, first)).prepare::<O, E, N>(c),
            false => self
                .kernels(U::in_order(first, second))
                .prepare::<O, E, N>(c),
        }
    }

    /// Queues it, with this alpha and beta.
    pub fn launch<O: GemmOutput, E: Epilogue<N, O::Wide>, const N: usize>(
        &self,
        c: &mut TensorViewMut<O>,
        epilogue: E,
        coefficients: [O::Wide; 2],
    ) -> Result<()> {
        let Problem {
            first,
            second,
            is_swapped,
            ..
        } = self.problem;
        match is_swapped {
            true => self
                .kernels((second, first))
                .launch(c, epilogue, coefficients),
            false => self
                .kernels(U::in_order(first, second))
                .launch(c, epilogue, coefficients),
        }
    }
}
