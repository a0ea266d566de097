//! The scales of quantised factors.

use super::super::rows::invalid;
use super::groups::Job;
use super::tiling::Tiling;
use warpsmith_device::mma::{Accumulator, TiledMma};
use warpsmith_device::tensor::{Fragment, Tensor};
use warpsmith_device::warp;
use warpsmith_macros::device;
use warpsmith_runtime::Result;

/// The side of a block that shares a scale.
pub const BLOCK: usize = 128;
/// So many lanes have the same rows, and at least as many the same columns. They share the reading
/// of the scales of as many steps, which are then in time even from main memory.
pub const STEPS_AHEAD: usize = 4;
/// How far apart those lanes are, for the rows and for the columns, in the accumulators of any atom.
const SHARERS_APART: [usize; 2] = [1, 4];

/// How many rows or columns of a matrix share a scale.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    One,
    Block,
    All,
}

/// Which elements of a factor of (rows, K) share a scale.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grain {
    pub rows: Span,
    /// Whether each block along K has its own.
    pub is_stepped: bool,
}

impl Grain {
    /// That of so many scales, for a matrix of so many (rows, K), if they fit it.
    pub fn of(scales: (usize, usize), (rows, k): (usize, usize)) -> Option<Self> {
        let rows = match scales.0 {
            1 => Span::All,
            count if count == rows => Span::One,
            count if count == rows.div_ceil(BLOCK) => Span::Block,
            _ => return None,
        };
        let is_stepped = scales.1 != 1;
        (!is_stepped || scales.1 == k.div_ceil(BLOCK)).then_some(Self { rows, is_stepped })
    }

    /// Like [`Self::of`], with an error for `function`. It shows the shapes the other way round if
    /// the user's matrix `is_transposed`.
    pub fn required(
        function: &str,
        scales: (usize, usize),
        matrix: (usize, usize),
        is_transposed: bool,
    ) -> Result<Self> {
        let pair = |(rows, k): (usize, usize)| match is_transposed {
            true => format!("({k},{rows})"),
            false => format!("({rows},{k})"),
        };
        Self::of(scales, matrix).ok_or_else(|| {
            let (rows, k) = matrix;
            let [down, along] = [rows, k].map(|extent| extent.div_ceil(BLOCK));
            let [whole, lines, runs, blocks] =
                [(1, 1), (rows, 1), (rows, along), (down, along)].map(pair);
            let message = format!(
                "`{function}` cannot scale a matrix of shape {} by scales of shape {}",
                pair(matrix),
                pair(scales)
            );
            invalid(message).help(format!(
                "use {whole} for one scale, {lines} for one along all of K, {runs} for one to each {BLOCK} of K, \
                 or {blocks} for blocks of {BLOCK} × {BLOCK}"
            ))
        })
    }
}

/// The scales of one tile's A and B, each as (rows, K, batch).
#[device]
pub struct Scales<'a> {
    pub values: [Tensor<'a, f32>; 2],
    pub grains: [Option<Grain>; 2],
    pub tiling: Tiling,
    pub mma: TiledMma,
    pub job: Job,
}

/// A thread's scales for its rows, and for its columns.
#[device]
#[derive(Clone, Copy)]
pub struct Lines([Fragment<f32>; 2]);

#[device]
impl Lines {
    /// The scale of each of the thread's accumulators.
    pub fn factors(&self, mma: &TiledMma) -> Fragment<f32> {
        mma.zeros().map(|_| 1.0) * self.0[0] * self.0[1]
    }
}

#[device]
impl Scales<'_> {
    /// The scales that change along K, at one step. The others count as 1.
    pub fn at_step(&self, step: usize) -> Lines {
        Lines([0, 1].map(|axis| self.stepped_line(axis, step)))
    }

    /// This lane's part of the scales of [`STEPS_AHEAD`] steps. Those past the end of K are absent, and
    /// are not read.
    pub fn read_ahead(&self, first_step: usize) -> Lines {
        Lines([0, 1].map(|axis| {
            let turn = warp::lane() / SHARERS_APART[axis] % STEPS_AHEAD;
            self.stepped_line(axis, first_step + turn)
        }))
    }

    /// The scales of one of those steps, from the lanes that have read them.
    pub fn passed_round(&self, mut lines: Lines, turn: usize) -> Lines {
        #[unroll]
        for (axis, line) in lines.0.iter_mut().enumerate() {
            if let Some(span) = self.span(axis, true) {
                let apart = SHARERS_APART[axis];
                let reader = warp::lane() & !((STEPS_AHEAD - 1) * apart) | (turn * apart);
                #[unroll]
                for run in line.values_mut().chunks_mut(self.run(axis, span)) {
                    let scale = warp::shuffle(run[0], reader);
                    fill(run, scale);
                }
            }
        }
        lines
    }

    /// Those of the scales that do not change along K which take few registers, and so can be on
    /// their way during the product.
    pub fn read_early(&self) -> [Option<Fragment<f32>>; 2] {
        [0, 1].map(|axis| {
            let span = self.span(axis, false)?;
            let are_few = axis == 0 || span != Span::One || self.tiling.has_spare_registers();
            are_few.then(|| self.line(axis, span, 0))
        })
    }

    /// Multiplies the sums by the scales that do not change along K, some of which have been read.
    pub fn applied<W: Accumulator>(
        &self,
        mut sums: Fragment<W>,
        read: [Option<Fragment<f32>>; 2],
    ) -> Fragment<W> {
        #[unroll]
        for (axis, line) in read.into_iter().enumerate() {
            if let Some(span) = self.span(axis, false) {
                sums *= line.unwrap_or_else(|| self.line(axis, span, 0)).cast::<W>();
            }
        }
        sums
    }

    /// The rows of A that share a scale, or for 1 those of B, if it has scales that change along K,
    /// or that do not.
    fn span(&self, axis: usize, is_stepped: bool) -> Option<Span> {
        let grain = self.grains[axis]?;
        (grain.is_stepped == is_stepped).then_some(grain.rows)
    }

    /// How many of a thread's rows or columns in a row are sure to have one scale.
    fn run(&self, axis: usize, span: Span) -> usize {
        match (span, axis) {
            (Span::One, _) => 1,
            (Span::Block, 0) => 2,
            (Span::Block, _) => (1 << (self.tiling.team_columns() | BLOCK).trailing_zeros()) / 4,
            (Span::All, _) => self.ones(axis).values().len(),
        }
    }

    fn stepped_line(&self, axis: usize, step: usize) -> Fragment<f32> {
        match self.span(axis, true) {
            Some(span) => self.line(axis, span, step / (BLOCK / self.tiling.depth)),
            None => self.ones(axis),
        }
    }

    fn ones(&self, axis: usize) -> Fragment<f32> {
        let like = self.mma.zeros();
        match axis {
            0 => like.per_row(1.0),
            _ => like.per_column(1.0),
        }
    }

    /// The scales of the thread's rows, or for the axis 1 its columns, in one block along K.
    fn line(&self, axis: usize, span: Span, block: usize) -> Fragment<f32> {
        let (row, column, batch) = self.job.tile;
        let (index, side) = [(row, self.tiling.tile.0), (column, self.tiling.tile.1)][axis];
        let vector = self.values[axis].slice((.., block, batch));
        let at = |place: usize| vector.tile(1, place).load_or(0.0)[0];
        let mut line = self.ones(axis);
        match span {
            Span::All => line * at(0),
            Span::One => {
                let own = self.job.factor(axis, vector).tile(side, index);
                match axis {
                    0 => self.mma.zeros().load_per_row(own, 0.0),
                    _ => self.mma.zeros().load_per_column(own, 0.0),
                }
            }
            Span::Block => {
                let run = self.run(axis, span);
                let places = line.map_indexed(|(row, column), _| [row, column][axis] as u32);
                #[unroll]
                for (number, run_of) in line.values_mut().chunks_mut(run).enumerate() {
                    fill(
                        run_of,
                        at((index * side + places[number * run] as usize) / BLOCK),
                    );
                }
                line
            }
        }
    }
}

/// A long `slice::fill` is a loop, which would keep the values out of registers.
#[device]
fn fill(values: &mut [f32], scale: f32) {
    #[unroll]
    for value in values {
        *value = scale;
    }
}
