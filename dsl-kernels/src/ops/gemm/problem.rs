//! A product's views, in the form that the kernels take.

use super::super::rows::{check_output, invalid, stride};
use super::estimate::Factor;
use super::int4::Packing;
use super::matrices::Matrices;
use super::scales::{Grain, Span};
use super::types::{Method, Unit};
use warpsmith_core::Pod;
use warpsmith_device::layout::Layout;
use warpsmith_device::mma::Operand;
use warpsmith_runtime::{Properties, Result, TensorView};

/// The most rows that groups can have together, and the most groups.
const MAX_GROUPED: usize = 1 << 30;
/// A factor of TF32 that is not contiguous along K, and meets no more rows than this, is left to
/// `mma.sync`. So are two such, for an output with no more elements than this.
const FEW_ROWS: usize = 128;
const SMALL_OUTPUT: usize = 512 * 512;

/// The factors as the user has given them.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a, T, U> {
    pub a: TensorView<'a, T>,
    pub b: TensorView<'a, U>,
    /// If B is records of weights of 4 bits.
    pub packed: Option<Packed<'a>>,
    pub scales: Option<[TensorView<'a, f32>; 2]>,
    pub group_sizes: Option<TensorView<'a, u32>>,
    /// Whether some accuracy is given up.
    pub is_fast: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Packed<'a> {
    pub packing: Packing,
    /// (K, N).
    pub shape: (usize, usize),
    /// For each place along K, the column of A, unless they are in order.
    pub order: Option<TensorView<'a, u32>>,
}

/// What a kernel needs to know of its A or its B, apart from the elements.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// Of (rows, K, batch).
    pub layout: Layout,
    pub storage: Factor,
    /// As (rows, K, batch).
    pub scales: Option<(TensorView<'a, f32>, Grain)>,
    /// As in [`Packed`].
    pub order: Option<TensorView<'a, u32>>,
    /// The sizes of the groups that its rows are in.
    pub group_sizes: Option<TensorView<'a, u32>>,
}

impl Side<'_> {
    fn new<T>(view: &TensorView<T>, matrices: Matrices) -> Result<Self> {
        let layout = matrices.layout()?;
        let major = matrices.major();
        let is_aligned = view.with_layout(layout)?.suits_tensor_map(major);
        let pitch = stride(layout.mode(1 - major)) * size_of::<T>();
        Ok(Self {
            layout,
            storage: Factor {
                major,
                is_aligned,
                straddles: is_aligned && !pitch.is_multiple_of(128),
            },
            scales: None,
            order: None,
            group_sizes: None,
        })
    }
}

/// The kernel's A is (M, K, batch), its B is (N, K, batch), and the others are (M, N, batch). Groups
/// count as a batch, all of which have the same A and the same output.
#[derive(Clone, Copy)]
pub struct Problem<'a, T, U, I> {
    /// The memory of the user's A and B.
    pub first: TensorView<'a, T>,
    pub second: TensorView<'a, U>,
    /// Whether those are the kernel's B and A.
    pub is_swapped: bool,
    pub sides: [Side<'a>; 2],
    pub method: Method,
    pub inputs: [TensorView<'a, I>; 2],
    /// The layout of C, and the mode along which that is nearest to contiguous.
    pub output: Layout,
    pub output_major: usize,
    /// M, N, K and the batch.
    pub sizes: [usize; 4],
}

impl<'a, T: Operand, U: Pod, I: Pod> Problem<'a, T, U, I> {
    /// Arranges it so that C's rows are as contiguous as they can be, unless B is packed.
    pub fn new(
        card: &Properties,
        operands: &Operands<'a, T, U>,
        c: Layout,
        inputs: [Option<TensorView<'a, I>>; 2],
    ) -> Result<Self> {
        let Operands { a, b, packed, .. } = operands;
        let [left, right, output] = operands.matrices(c)?;
        let [m, n, batch] = output.shape();
        let k = left.shape()[1];
        let right = match packed {
            Some(_) => Matrices::of("B", &b.layout())?
                .broadcast(
                    [b.layout().mode(0).size(), b.layout().mode(1).size(), batch],
                    BY_BATCH,
                )
                .expect("it is one matrix"),
            None => right.transposed(),
        };
        let mut sides = [Side::new(a, left)?, Side::new(b, right)?];
        sides[0].order = packed.and_then(|packed| packed.order);
        sides[0].group_sizes = operands.group_sizes;
        let mut method =
            Method::of::<T>(card, operands.is_fast, packed.map(|packed| packed.packing));
        for (index, scales) in operands.scales.iter().flatten().enumerate() {
            let (scales, grain) = fit_scales(scales, index, [[m, n][index], k, batch])?;
            if grain.is_stepped && (method.element_bytes > 1 || method.is_integer) {
                return Err(invalid(
                    "`gemm` takes scales that change along K only for floats of 8 bits".into(),
                ));
            } else if grain.rows == Span::Block && sides[index].group_sizes.is_some() {
                return Err(invalid(
                    "a grouped `gemm` takes no scales for blocks of the rows of A".into(),
                )
                .help("give each row its own"));
            }
            method.is_promoted |= grain.is_stepped;
            sides[index].scales = Some((scales, grain));
        }
        let suits_warps = match [0, 1].map(|index| sides[index].storage.major) {
            [0, 0] => m.min(n) <= FEW_ROWS || m.saturating_mul(n) <= SMALL_OUTPUT,
            [0, _] => n <= FEW_ROWS,
            [_, 0] => m <= FEW_ROWS,
            _ => false,
        };
        if method.is_tf32_by_warpgroups() && suits_warps {
            method.unit = Unit::Warp;
        }
        let [x, y] = inputs
            .map(|input| input.map_or(Ok(a.empty()), |input| fit_input(&input, c, [m, n, batch])));
        let problem = Self {
            first: *a,
            second: *b,
            is_swapped: false,
            sides,
            method,
            inputs: [x?, y?],
            output: output.layout()?,
            output_major: output.major(),
            sizes: [m, n, k, batch],
        };
        if problem.output_major == 1 || packed.is_some() {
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
        self.sides.swap(0, 1);
        self.sizes.swap(0, 1);
        self.is_swapped ^= true;
        self.output = turn(self.output);
        self.output_major ^= 1;
        Ok(self)
    }

    /// Makes K 0.
    pub fn drop_factors(&mut self) -> Result<()> {
        let batch = self.sizes[3];
        for (side, rows) in self.sides.iter_mut().zip(self.sizes) {
            *side = Side {
                group_sizes: side.group_sizes,
                ..Side::new(&self.first, Matrices([(rows, 0), (0, 0), (batch, 0)]))?
            };
        }
        self.sizes[2] = 0;
        Ok(())
    }

    pub fn layouts(&self) -> [Layout; 5] {
        let [a, b] = self.sides.map(|side| side.layout);
        let [x, y] = self.inputs.map(|input| input.layout());
        [a, b, self.output, x, y]
    }

    pub fn grains(&self) -> [Option<Grain>; 2] {
        [0, 1].map(|index| self.sides[index].scales.as_ref().map(|(_, grain)| *grain))
    }

    /// The axis of the output that groups divide, if there are any.
    pub fn grouped_axis(&self) -> Option<usize> {
        self.sides
            .iter()
            .position(|side| side.group_sizes.is_some())
    }

    /// How the Hopper kernel or the portable one finds its A, or for 1 its B. It takes a copy of
    /// one that is not aligned.
    pub fn factor(&self, index: usize, is_hopper: bool) -> Factor {
        self.factor_as(index, index, is_hopper)
    }

    /// Like [`Self::factor`], for a kernel that takes it as its A, or for the place 1 as its B.
    pub fn factor_as(&self, index: usize, place: usize, is_hopper: bool) -> Factor {
        let Side {
            storage,
            order,
            group_sizes,
            ..
        } = &self.sides[index];
        let needs_k_major = match is_hopper {
            true => self.method.needs_k_major(place) || group_sizes.is_some(),
            false => self.method.element_bytes == 1,
        };
        if order.is_some() || needs_k_major && storage.major == 0 {
            Factor {
                major: 1,
                is_aligned: self.sizes[2] == 0,
                straddles: false,
            }
        } else {
            Factor {
                is_aligned: storage.is_aligned || !is_hopper,
                ..*storage
            }
        }
    }
}

const BY_BATCH: [bool; 3] = [false, false, true];

impl<T, U> Operands<'_, T, U> {
    /// A, B and C, each with the whole batch, once their shapes fit.
    fn matrices(&self, c: Layout) -> Result<[Matrices; 3]> {
        check_output("gemm", c)?;
        let a = self.a.layout();
        let b = self
            .packed
            .map_or(self.b.layout(), |packed| Layout::row_major(packed.shape));
        let left = Matrices::of("A", &a)?;
        let right = Matrices::of("B", &b)?;
        let output = Matrices::of("C", &c)?;
        let [m, n, mut batch] = output.shape();
        let k = left.shape()[1];
        let mut needed = "shapes (m,k), (k,n) and (m,n), in one batch".to_owned();
        let mut fits = true;
        if let Some(sizes) = self.group_sizes.map(|sizes| sizes.layout()) {
            if self.packed.is_some() {
                return Err(invalid(
                    "`gemm` cannot group weights of 4 bits, which are one matrix".into(),
                ));
            } else if sizes.rank() != 1 || sizes.size().max(m) > MAX_GROUPED {
                return Err(invalid(format!(
                    "a grouped `gemm` takes a vector of up to {MAX_GROUPED} sizes and as many rows, and it has the shape {} and {m} rows",
                    sizes.shape()
                )));
            }
            fits = batch == 1 && left.shape()[2] == 1 && right.shape()[2] == sizes.size();
            batch = sizes.size();
            needed = format!("shapes (m,k), ({batch},k,n) and (m,n) for {batch} groups");
        }
        let all = [
            (left, [m, k, batch]),
            (right, [k, n, batch]),
            (output, [m, n, batch]),
        ];
        match all.map(|(matrices, shape)| matrices.broadcast(shape, BY_BATCH)) {
            [Some(left), Some(right), Some(output)] if fits => Ok([left, right, output]),
            _ => {
                let [a, b, c] = [a, b, c].map(|layout| layout.shape());
                Err(invalid(format!(
                    "`gemm` needs {needed}, but they are {a}, {b} and {c}"
                )))
            }
        }
    }
}

/// An epilogue's input, broadcast to the `shape` that the kernels take C in.
fn fit_input<'a, I>(
    input: &TensorView<'a, I>,
    c: Layout,
    shape: [usize; 3],
) -> Result<TensorView<'a, I>> {
    let Some(matrices) =
        Matrices::or_vector("an input", &input.layout(), false)?.broadcast(shape, [true; 3])
    else {
        let input = input.layout().shape();
        let c = c.shape();
        return Err(invalid(format!(
            "`gemm` cannot broadcast an epilogue's input of shape {input} to C's {c}"
        )));
    };
    input.with_layout(matrices.layout()?)
}

/// The scales of the user's A, or for 1 of B, for a factor of (rows, K, batch).
fn fit_scales<'a>(
    scales: &TensorView<'a, f32>,
    index: usize,
    [rows, k, batch]: [usize; 3],
) -> Result<(TensorView<'a, f32>, Grain)> {
    let is_b = index == 1;
    let given = Matrices::or_vector("the scales", &scales.layout(), !is_b)?;
    let matrices = if is_b { given.transposed() } else { given };
    let [down, along, count] = matrices.shape();
    let grain = Grain::required("gemm", (down, along), (rows, k), is_b)?;
    let Some(matrices) = matrices.broadcast([down, along, batch], BY_BATCH) else {
        return Err(invalid(format!(
            "`gemm` has {batch} matrices or groups, and scales for {count}"
        )));
    };
    Ok((scales.with_layout(matrices.layout()?)?, grain))
}
