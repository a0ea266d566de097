//! A product's views, in the form that the kernels take, and their launch.

use super::super::rows::{check_output, invalid, plain};
use super::config::{DEPTH, GemmConfig, Tiling};
use super::epilogue::{Epilogue, Scaling};
use super::hopper::{hopper_gemm, hopper_gemm_unaligned};
use super::portable::{THREADS, portable_gemm};
use super::{Element, GemmElement};
use warpsmith_core::Arch;
use warpsmith_device::layout::{Layout, Swizzled};
use warpsmith_runtime::{
    Error, ErrorKind, Grid, Kernel, Result, Stream, TensorMapView, TensorView, TensorViewMut,
};

/// A factor with more elements than this would not still be in L2 for the next kernel anyway.
const STREAMED: usize = 16 << 20;

/// The (extent, stride) of a batch of matrices' rows, columns and batch.
#[derive(Clone, Copy)]
struct Matrices([(usize, usize); 3]);

impl Matrices {
    fn of(name: &str, layout: &Layout) -> Result<Self> {
        if layout.depth() > 1 {
            let modes: Result<Vec<_>> = layout.modes().map(|mode| plain("gemm", mode)).collect();
            return Self::of(name, &Layout::from_modes(&modes?));
        }
        let numbers = layout.extents_and_strides();
        let mut modes = [(1, 0); 3];
        let rank @ 2..=3 = numbers.len() else {
            let shape = layout.shape();
            return Err(invalid(format!(
                "`gemm` needs {name} to be (rows,columns) or (batch,rows,columns), and it is {shape}"
            )));
        };
        numbers
            .enumerate()
            .for_each(|(index, mode)| modes[(index + 5 - rank) % 3] = mode);
        Ok(Self(modes))
    }

    /// With the shape `wanted`. A mode that `repeats` may have only one coordinate, which then
    /// stands for all.
    fn broadcast(mut self, wanted: [usize; 3], repeats: [bool; 3]) -> Option<Self> {
        for ((mode, wanted), repeats) in self.0.iter_mut().zip(wanted).zip(repeats) {
            *mode = if repeats && mode.0 == 1 {
                (wanted, 0)
            } else {
                Some(*mode).filter(|mode| mode.0 == wanted)?
            };
        }
        Some(self)
    }

    fn transposed(self) -> Self {
        Self([self.0[1], self.0[0], self.0[2]])
    }

    /// The mode along which it is nearest to contiguous.
    fn major(&self) -> usize {
        let [down, across] =
            [self.0[0], self.0[1]].map(|(extent, stride)| (extent == 1 || stride == 0, stride));
        usize::from(across <= down)
    }

    fn layout(&self) -> Result<Layout> {
        let layout = Layout::try_new(self.0.map(|mode| mode.0), self.0.map(|mode| mode.1));
        layout.map_err(|error| invalid(error.to_string()))
    }
}

/// A is (M, K, batch), B is (N, K, batch), and the others are (M, N, batch), with C's rows as
/// contiguous as they can be.
pub struct Problem<'a, T, O, I> {
    a: TensorView<'a, T>,
    b: TensorView<'a, T>,
    pub c: TensorViewMut<'a, O>,
    inputs: [TensorView<'a, I>; 2],
    majors: [usize; 2],
    /// M, N, K and the batch.
    pub sizes: [usize; 4],
}

impl<'a, T: GemmElement, O: Element, I: Element> Problem<'a, T, O, I> {
    pub fn new(
        [a, b]: [TensorView<'a, T>; 2],
        c: &'a mut TensorViewMut<O>,
        (mut inputs, count): ([TensorView<'a, I>; 2], usize),
    ) -> Result<Self> {
        check_output("gemm", c.layout())?;
        let left = Matrices::of("A", &a.layout())?;
        let right = Matrices::of("B", &b.layout())?;
        let output = Matrices::of("C", &c.layout())?;
        let [m, n, batch] = output.0.map(|mode| mode.0);
        let k = left.0[1].0;
        let by_batch = [false, false, true];
        let (Some(left), Some(right)) = (
            left.broadcast([m, k, batch], by_batch),
            right.broadcast([k, n, batch], by_batch),
        ) else {
            let [a, b, c] = [a.layout(), b.layout(), c.layout()].map(|layout| layout.shape());
            return Err(invalid(format!(
                "`gemm` needs shapes (m,k), (k,n) and (m,n), in one batch, but they are {a}, {b} and {c}"
            )));
        };
        // Otherwise it computes Cᵀ = Bᵀ Aᵀ.
        let is_upright = output.major() == 1;
        let upright = |matrices: Matrices| {
            if is_upright {
                matrices
            } else {
                matrices.transposed()
            }
        };
        for input in &mut inputs[..count] {
            let layout = input.layout();
            let layout = if layout.rank() == 1 {
                Layout::from_modes(&[Layout::new(1, 0), layout.mode(0)])
            } else {
                layout
            };
            let Some(matrices) =
                Matrices::of("an input", &layout)?.broadcast([m, n, batch], [true; 3])
            else {
                let input = input.layout().shape();
                let c = c.layout().shape();
                return Err(invalid(format!(
                    "`gemm` cannot broadcast an epilogue's input of shape {input} to C's {c}"
                )));
            };
            *input = input.with_layout(upright(matrices).layout()?)?;
        }
        let first = (a, left);
        let second = (b, right.transposed());
        let ((a, left), (b, right)) = if is_upright {
            (first, second)
        } else {
            (second, first)
        };
        Ok(Self {
            a: a.with_layout(left.layout()?)?,
            b: b.with_layout(right.layout()?)?,
            c: c.with_layout(upright(output).layout()?)?,
            inputs,
            majors: [left.major(), right.major()],
            sizes: [left.0[0].0, right.0[0].0, k, batch],
        })
    }

    /// Makes K 0.
    pub fn drop_factors(&mut self) -> Result<()> {
        let [m, n, _, batch] = self.sizes;
        self.a = self
            .a
            .with_layout(Matrices([(m, 0), (0, 0), (batch, 0)]).layout()?)?;
        self.b = self
            .b
            .with_layout(Matrices([(n, 0), (0, 0), (batch, 0)]).layout()?)?;
        self.sizes[2] = 0;
        Ok(())
    }

    /// The same problem with another output of the same layout.
    pub fn with_output<'b>(&'b self, c: TensorViewMut<'b, O>) -> Problem<'b, T, O, I> {
        Problem {
            a: self.a,
            b: self.b,
            c,
            inputs: self.inputs,
            majors: self.majors,
            sizes: self.sizes,
        }
    }

    pub fn layouts(&self) -> [Layout; 5] {
        [
            self.a.layout(),
            self.b.layout(),
            self.c.layout(),
            self.inputs[0].layout(),
            self.inputs[1].layout(),
        ]
    }

    /// Whether the Hopper kernel can do it.
    pub fn suits_hopper(&self, on: &Stream) -> bool {
        on.device().properties().arch == Arch::SM_90
            && self.a.suits_tensor_map(self.majors[0])
            && self.b.suits_tensor_map(self.majors[1])
    }

    /// Refuses a configuration that cannot do it.
    pub fn tiling(&self, on: &Stream, config: &GemmConfig) -> Result<Tiling> {
        let tiling = config.tiling(size_of::<O>())?;
        let arch = on.device().properties().arch;
        let error = if !config.is_hopper || self.c.layout().size() == 0 || self.suits_hopper(on) {
            return Ok(tiling);
        } else if arch != Arch::SM_90 {
            Error::new(
                ErrorKind::Unsupported,
                format!("`GemmConfig::hopper` needs sm_90, and this is {arch}"),
            )
        } else {
            invalid(
                "`GemmConfig::hopper` needs A and B each to have elements, to be contiguous along a mode, and to have its start \
                 and its other strides at multiples of 16 bytes"
                    .into(),
            )
        };
        Err(error.help("use `GemmConfig::portable`, or leave the choice to `Gemm`"))
    }

    fn maps(&self, config: &GemmConfig) -> Result<[TensorMapView<'a, T>; 2]> {
        let map = |view: TensorView<'a, T>, rows, major, blocks| {
            view.tensor_map(Swizzled::tile::<T>((rows, DEPTH), major))?
                .multicast(blocks)
        };
        let GemmConfig { tile, cluster, .. } = *config;
        Ok([
            map(self.a, tile.0, self.majors[0], cluster.1)?,
            map(self.b, tile.1, self.majors[1], cluster.0)?,
        ])
    }

    pub fn launch<E: Epilogue<N>, const N: usize>(
        &mut self,
        on: &Stream,
        config: GemmConfig,
        epilogue: E,
        scales: [f32; 2],
    ) -> Result<()> {
        let tiling = self.tiling(on, &config)?;
        let [m, n, k, batch] = self.sizes;
        let scaling = Scaling::of(scales);
        let rest = (epilogue, scales, config.band);
        let tile = tiling.tile;
        let (down, across) = tiling.cluster;
        let size = down * across;
        let clusters = m.div_ceil(tile.0 * down) * n.div_ceil(tile.1 * across) * batch;
        if clusters == 0 {
            return Ok(());
        }
        let [x, y] = self.inputs;
        let maps = config.is_hopper.then(|| self.maps(&config)).transpose()?;
        let mut c = if scaling.has_beta {
            self.c.reborrow()
        } else {
            self.c.overwritten()
        };
        let Some([a, b]) = maps else {
            let grid = Grid::new(clusters, THREADS);
            let known = (tiling, scaling, self.majors);
            return portable_gemm::launch::<T, O, I, E, N>(
                on, grid, &self.a, &self.b, &mut c, &x, &y, rest, known,
            );
        };
        let is_streamed = |rows: usize, others: usize, shared: usize| {
            others <= shared && rows * k > STREAMED && batch == 1
        };
        let tiling = Tiling {
            are_streamed: [
                is_streamed(m, n, tile.1 * across),
                is_streamed(n, m, tile.0 * down),
            ],
            ..tiling
        };
        let known = (tiling, scaling);
        let threads = 128 * (tiling.warpgroups() + 1);
        let grid = |kernel: Kernel| {
            let resident = kernel.max_resident_clusters(size, threads, 0)?.max(1) as usize;
            // No more than it takes for as few rounds, which keeps them in step and their tiles in
            // L2.
            Ok::<_, Error>(
                Grid::new(
                    clusters.div_ceil(clusters.div_ceil(resident)) * size,
                    threads,
                )
                .cluster(size),
            )
        };
        if c.suits_tensor_map(1) {
            let mut c = c.tensor_map(Swizzled::tile::<O>(tiling.piece(), 1))?;
            let kernel = hopper_gemm::prepare::<T, O, I, E, N>(
                on,
                a.form(),
                b.form(),
                c.form(),
                x.form(),
                y.form(),
                known,
            )?;
            return hopper_gemm::launch::<T, O, I, E, N>(
                on,
                grid(kernel)?,
                &a,
                &b,
                &mut c,
                &x,
                &y,
                rest,
                known,
            );
        }
        let c = &mut c;
        let kernel = hopper_gemm_unaligned::prepare::<T, O, I, E, N>(
            on,
            a.form(),
            b.form(),
            c.form(),
            x.form(),
            y.form(),
            known,
        )?;
        hopper_gemm_unaligned::launch::<T, O, I, E, N>(
            on,
            grid(kernel)?,
            &a,
            &b,
            c,
            &x,
            &y,
            rest,
            known,
        )
    }
}
