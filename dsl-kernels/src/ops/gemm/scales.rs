//! The scales of quantised factors.

use super::super::rows::invalid;
use super::groups::Job;
use super::tiling::Tiling;
use warpsmith_device::mma::{Accumulator, TiledMma};
use warpsmith_device::tensor::{Fragment, Tensor};
use warpsmith_macros::device;
use warpsmith_runtime::Result;

/// The side of a block that shares a scale.
pub const BLOCK: usize = 128;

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
        let block = step / (BLOCK / self.tiling.depth);
        Lines([0, 1].map(|axis| match self.grains[axis] {
            Some(grain) if grain.is_stepped => self.line(axis, grain.rows, block),
            _ => self.ones(axis),
        }))
    }

    /// Multiplies the sums that `work` gives by the scales that do not change along K. Those that
    /// take few registers are on their way meanwhile.
    pub fn applied_to<W: Accumulator>(&self, work: impl FnOnce() -> Fragment<W>) -> Fragment<W> {
        let spans = self.grains.map(|grain| {
            grain
                .filter(|grain| !grain.is_stepped)
                .map(|grain| grain.rows)
        });
        let load = |axis: usize| spans[axis].map(|span| self.line(axis, span, 0));
        let are_many = spans[1] == Some(Span::One) && !self.tiling.has_spare_registers();
        let rows = load(0);
        let columns = if are_many { None } else { load(1) };
        let mut sums = work();
        #[unroll]
        for line in [rows, if are_many { load(1) } else { columns }]
            .into_iter()
            .flatten()
        {
            sums *= line.cast::<W>();
        }
        sums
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
                // So many of a thread's rows or columns in a row are sure to be in one block.
                let run = [
                    2,
                    (1 << (self.tiling.team_columns() | BLOCK).trailing_zeros()) / 4,
                ][axis];
                let places = line.map_indexed(|(row, column), _| [row, column][axis] as u32);
                #[unroll]
                for (number, run_of) in line.values_mut().chunks_mut(run).enumerate() {
                    run_of.fill(at((index * side + places[number * run] as usize) / BLOCK));
                }
                line
            }
        }
    }
}
