//! A product's views, in the form that the kernels take.

use super::super::rows::{check_output, invalid, plain, stride};
use super::estimate::Factor;
use super::{Element, GemmElement};
use warpsmith_device::layout::Layout;
use warpsmith_runtime::{Result, TensorView};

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

/// A is (M, K, batch), B is (N, K, batch), and the others are (M, N, batch).
#[derive(Clone, Copy)]
pub struct Problem<'a, T, I> {
    pub factors: [TensorView<'a, T>; 2],
    pub inputs: [TensorView<'a, I>; 2],
    /// The layout of C.
    pub output: Layout,
    /// The modes along which A, B and C are nearest to contiguous.
    pub majors: [usize; 3],
    /// M, N, K and the batch.
    pub sizes: [usize; 4],
}

impl<'a, T: GemmElement, I: Element> Problem<'a, T, I> {
    /// Arranges it so that C's rows are as contiguous as they can be. Only the first `count` inputs
    /// are used.
    pub fn new(
        [a, b]: [TensorView<'a, T>; 2],
        c: Layout,
        mut inputs: [TensorView<'a, I>; 2],
        count: usize,
    ) -> Result<Self> {
        check_output("gemm", c)?;
        let left = Matrices::of("A", &a.layout())?;
        let right = Matrices::of("B", &b.layout())?;
        let output = Matrices::of("C", &c)?;
        let [m, n, batch] = output.0.map(|mode| mode.0);
        let k = left.0[1].0;
        let by_batch = [false, false, true];
        let (Some(left), Some(right)) = (
            left.broadcast([m, k, batch], by_batch),
            right.broadcast([k, n, batch], by_batch),
        ) else {
            let [a, b, c] = [a.layout(), b.layout(), c].map(|layout| layout.shape());
            return Err(invalid(format!(
                "`gemm` needs shapes (m,k), (k,n) and (m,n), in one batch, but they are {a}, {b} and {c}"
            )));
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
                let c = c.shape();
                return Err(invalid(format!(
                    "`gemm` cannot broadcast an epilogue's input of shape {input} to C's {c}"
                )));
            };
            *input = input.with_layout(matrices.layout()?)?;
        }
        let right = right.transposed();
        let problem = Self {
            factors: [
                a.with_layout(left.layout()?)?,
                b.with_layout(right.layout()?)?,
            ],
            inputs,
            output: output.layout()?,
            majors: [left.major(), right.major(), output.major()],
            sizes: [m, n, k, batch],
        };
        if problem.majors[2] == 1 {
            Ok(problem)
        } else {
            problem.turned()
        }
    }

    /// The same product as Cᵀ = Bᵀ Aᵀ.
    pub fn turned(mut self) -> Result<Self> {
        let turn =
            |layout: Layout| Layout::from_modes(&[layout.mode(1), layout.mode(0), layout.mode(2)]);
        // An input that is not used has one mode.
        for input in self
            .inputs
            .iter_mut()
            .filter(|input| input.layout().rank() == 3)
        {
            *input = input.with_layout(turn(input.layout()))?;
        }
        self.factors.swap(0, 1);
        self.sizes.swap(0, 1);
        let [a, b, c] = self.majors;
        Ok(Self {
            output: turn(self.output),
            majors: [b, a, 1 - c],
            ..self
        })
    }

    /// Makes K 0.
    pub fn drop_factors(&mut self) -> Result<()> {
        let batch = self.sizes[3];
        for (factor, rows) in self.factors.iter_mut().zip(self.sizes) {
            *factor = factor.with_layout(Matrices([(rows, 0), (0, 0), (batch, 0)]).layout()?)?;
        }
        self.sizes[2] = 0;
        Ok(())
    }

    pub fn layouts(&self) -> [Layout; 5] {
        let [a, b] = self.factors.map(|factor| factor.layout());
        let [x, y] = self.inputs.map(|input| input.layout());
        [a, b, self.output, x, y]
    }

    /// How A lies in memory, or for 1 how B does.
    pub fn factor(&self, index: usize) -> Factor {
        let view = &self.factors[index];
        let major = self.majors[index];
        let is_aligned = view.suits_tensor_map(major);
        let pitch = stride(view.layout().mode(1 - major)) * size_of::<T>();
        Factor {
            major,
            is_aligned,
            straddles: is_aligned && !pitch.is_multiple_of(128),
        }
    }
}
