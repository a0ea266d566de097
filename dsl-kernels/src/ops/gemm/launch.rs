//! The kernels that one configuration takes for one product, and their launches.

use super::super::rows::invalid;
use super::config::GemmConfig;
use super::epilogue::{Epilogue, Scaling};
use super::estimate::Card;
use super::hopper::{hopper_gemm, hopper_gemm_direct};
use super::padding::Padded;
use super::parameters::{Parameters, Variant};
use super::portable::{self, portable_gemm};
use super::problem::Problem;
use super::reduce::{Reduction, reduce_split};
use super::{Element, GemmElement};
use warpsmith_core::Arch;
use warpsmith_device::layout::Swizzled;
use warpsmith_runtime::{
    Error, ErrorKind, Grid, Kernel, Result, Stream, TensorMapView, TensorView, TensorViewMut,
};

/// A factor with more elements than this would not still be in L2 for the next kernel anyway.
const STREAMED: usize = 16 << 20;
/// The longest mode of a tensor map.
const MAX_EXTENT: usize = 1 << 30;

/// Whether the Hopper kernel can do a product of this M, N, K and batch.
pub fn suits_hopper(on: &Stream, sizes: [usize; 4]) -> bool {
    on.device().properties().arch == Arch::SM_90
        && sizes.iter().all(|size| (1..=MAX_EXTENT).contains(size))
}

/// Whether TMA can store to an output that is contiguous along this mode.
pub fn suits_tma_stores<O>(c: &TensorView<O>, major: usize) -> bool {
    c.suits_tensor_map(major) && (c.layout().mode(major).size() * size_of::<O>()).is_multiple_of(16)
}

/// A product and a configuration that suits it.
pub struct Plan<'a, T, I> {
    on: &'a Stream,
    /// Turned round if the configuration is.
    problem: Problem<'a, T, I>,
    pub config: GemmConfig,
    variant: Variant,
}

impl<'a, T: GemmElement, I: Element> Plan<'a, T, I> {
    /// Refuses a configuration that cannot do it.
    pub fn new<O>(
        on: &'a Stream,
        problem: Problem<'a, T, I>,
        config: GemmConfig,
        scaling: Scaling,
    ) -> Result<Self> {
        let tiling = config.tiling(size_of::<O>())?;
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
        let problem = if config.is_turned() {
            problem.turned()?
        } else {
            problem
        };
        let [m, n, k, batch] = problem.sizes;
        let is_streamed = |rows: usize, others: usize, shared: usize| {
            config.is_hopper && others <= shared && rows.saturating_mul(k) > STREAMED && batch == 1
        };
        let are_streamed = [
            is_streamed(m, n, tiling.tile.1 * tiling.cluster.1),
            is_streamed(n, m, tiling.tile.0 * tiling.cluster.0),
        ];
        let variant = Variant {
            tiling,
            scaling,
            majors: problem.majors,
            are_streamed,
        };
        Ok(Self {
            on,
            problem,
            config,
            variant,
        })
    }

    /// Compiles and loads its main kernel.
    pub fn prepare<O: Element, E: Epilogue<N>, const N: usize>(
        &self,
        c: TensorView<O>,
    ) -> Result<Kernel> {
        let padded = self.padding()?;
        self.kernel::<O, E, N>(self.factors(&padded)?, c.with_layout(self.problem.output)?)
    }

    /// Room for a copy of each factor that needs one.
    fn padding(&self) -> Result<[Option<Padded<'a, T>>; 2]> {
        let [a, b] = [0, 1].map(|index| {
            let pad = || {
                Padded::new(
                    self.on,
                    self.problem.factors[index],
                    self.problem.majors[index],
                )
            };
            (self.config.is_hopper && !self.problem.factor(index).is_aligned)
                .then(pad)
                .transpose()
        });
        Ok([a?, b?])
    }

    fn factors<'b>(&'b self, padded: &'b [Option<Padded<T>>; 2]) -> Result<[TensorView<'b, T>; 2]> {
        let [a, b] = [0, 1].map(|index| {
            padded[index]
                .as_ref()
                .map_or(Ok(self.problem.factors[index]), Padded::view)
        });
        Ok([a?, b?])
    }

    fn maps<'b>(&self, [a, b]: [TensorView<'b, T>; 2]) -> Result<[TensorMapView<'b, T>; 2]> {
        let Variant { tiling, majors, .. } = self.variant;
        let map = |view: TensorView<'b, T>, rows, major, blocks| {
            view.tensor_map(Swizzled::tile::<T>((rows, tiling.depth), major))?
                .multicast(blocks)
        };
        Ok([
            map(a, tiling.tile.0, majors[0], tiling.cluster.1)?,
            map(b, tiling.tile.1, majors[1], tiling.cluster.0)?,
        ])
    }

    /// The tiles in which TMA stores the output, unless the threads do.
    fn stored_tile<O>(&self, c: &TensorView<O>) -> Option<Swizzled> {
        let tiling = self.variant.tiling;
        let major = self.variant.majors[2];
        (tiling.has_wide_pieces() && suits_tma_stores(c, major))
            .then(|| Swizzled::tile::<O>(tiling.piece(), major))
    }

    fn kernel<O: Element, E: Epilogue<N>, const N: usize>(
        &self,
        factors: [TensorView<T>; 2],
        c: TensorView<O>,
    ) -> Result<Kernel> {
        let Self { on, variant, .. } = *self;
        let [x, y] = self.problem.inputs.map(|input| input.form());
        if !self.config.is_hopper {
            let [a, b] = factors.map(|factor| factor.form());
            return portable_gemm::prepare::<T, O, I, E, N>(on, a, b, c.form(), x, y, variant);
        }
        let [a, b] = self.maps(factors)?.map(|map| map.form());
        match self.stored_tile(&c) {
            Some(tile) => hopper_gemm::prepare::<T, O, I, E, N>(
                on,
                a,
                b,
                c.tensor_map(tile)?.form(),
                x,
                y,
                variant,
            ),
            None => hopper_gemm_direct::prepare::<T, O, I, E, N>(on, a, b, c.form(), x, y, variant),
        }
    }

    /// Queues the copies of the factors, the product and the reduction, as far as each is needed.
    pub fn launch<O: Element, E: Epilogue<N>, const N: usize>(
        &self,
        c: &mut TensorViewMut<O>,
        epilogue: E,
        scales: [f32; 2],
    ) -> Result<()> {
        let Self {
            on,
            config,
            variant,
            ..
        } = *self;
        let tiling = variant.tiling;
        let tiles = tiling.tile_count(self.problem.sizes);
        let steps = self.problem.sizes[2].div_ceil(tiling.depth);
        if tiles == 0 {
            return Ok(());
        } else if tiles.saturating_mul(tiling.cluster_size()).max(steps) >= 1 << 31 {
            return Err(invalid(format!(
                "`gemm` cannot use `{config}`: that takes 2³¹ tiles or steps, or more"
            )));
        }
        let mut padded = self.padding()?;
        padded
            .iter_mut()
            .flatten()
            .try_for_each(|padded| padded.fill(on))?;
        let factors = self.factors(&padded)?;
        let mut c = c.with_layout(self.problem.output)?;

        let size = tiling.cluster_size();
        let threads = if config.is_hopper {
            tiling.threads()
        } else {
            portable::THREADS
        };
        let kernel = self.kernel::<O, E, N>(factors, c.as_view())?;
        let card = Card::of(on.device().properties());
        let mut wave = kernel.max_resident_clusters(size, threads, 0)? as usize;
        if config.is_hopper {
            // Room for a second block on an SM is for the next kernel's.
            wave = wave.min(card.sms / size);
        }
        let wave = wave.max(1);
        let split = config.split.of(tiles, steps, wave);
        let clusters = match split.jobs() {
            jobs if !config.is_hopper => jobs,
            jobs if split.slots() > 0 => jobs.min(wave),
            // No more than it takes for as few rounds, which keeps them in step and their tiles in
            // L2.
            jobs => jobs.div_ceil(jobs.div_ceil(wave)),
        };
        let grid = Grid::new(clusters * size, threads).cluster(size);
        let parameters = Parameters {
            epilogue,
            scales,
            band: config.band,
            split,
            releases_early: card.favours_early_start(self.problem.sizes, tiling, clusters * size),
        };
        let mut workspace = on.workspace(variant.partial_offset(split.slots(), 0))?;
        let slots = &mut workspace.overwritten();
        let [x, y] = &self.problem.inputs;
        let stored_tile = self.stored_tile(&c.as_view());
        let mut output = if variant.scaling.has_beta {
            c.reborrow()
        } else {
            c.overwritten()
        };
        if config.is_hopper {
            let [a, b] = &self.maps(factors)?;
            match stored_tile {
                Some(tile) => {
                    let output = &mut output.tensor_map(tile)?;
                    hopper_gemm::launch::<T, O, I, E, N>(
                        on, grid, a, b, output, x, y, slots, parameters, variant,
                    )?
                }
                None => hopper_gemm_direct::launch::<T, O, I, E, N>(
                    on,
                    grid,
                    a,
                    b,
                    &mut output,
                    x,
                    y,
                    slots,
                    parameters,
                    variant,
                )?,
            }
        } else {
            let [a, b] = &factors;
            portable_gemm::launch::<T, O, I, E, N>(
                on,
                grid,
                a,
                b,
                &mut output,
                x,
                y,
                slots,
                parameters,
                variant,
            )?;
        }
        if split.slots() == 0 {
            return Ok(());
        }
        let reduction = Reduction::new(variant, split, config.is_hopper);
        let grid = reduction.grid(split, card.sms);
        reduce_split::launch::<O, I, E, N>(
            on,
            grid,
            &workspace.as_slice(),
            &mut c,
            x,
            y,
            parameters,
            reduction,
        )
    }
}
