//! Inputs whose reductions are known, and counting the outputs that differ.

use warpsmith::collective::ReduceOp;
use warpsmith::prelude::*;

/// Which inputs there are. They are small whole numbers, so that every type holds every partial
/// result.
#[device]
#[derive(Clone, Copy)]
pub struct Pattern {
    pub operator: ReduceOp,
    pub ranks: usize,
    pub seed: u64,
}

/// Part `p` of an output should be the reduction of `count` ranks from `first + p * step`, from
/// their element `offset` on.
#[device]
#[derive(Clone, Copy)]
pub struct Sources {
    pub first: usize,
    pub step: usize,
    pub count: usize,
    pub offset: usize,
}

#[device]
impl Pattern {
    fn value(self, rank: usize, index: usize) -> f64 {
        let hash = |key: usize| {
            ((key as u64 ^ self.seed << 56).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize
        };
        (match self.operator {
            ReduceOp::Product if (hash(index) + rank) % self.ranks < 2 => {
                2 + hash(index * 16 + rank) % 8
            }
            ReduceOp::Product => 1,
            ReduceOp::Sum | ReduceOp::Average if (hash(index) + rank) % self.ranks >= 16 => 0,
            ReduceOp::Sum | ReduceOp::Average => hash(index * 16 + rank) % 8,
            _ => hash(index * 16 + rank) % 120,
        }) as f64
    }

    fn reduced(self, ranks: std::ops::Range<usize>, index: usize) -> f64 {
        let count = ranks.len() as f64;
        let values = ranks.map(|rank| self.value(rank, index));
        match self.operator {
            ReduceOp::Sum => values.sum(),
            ReduceOp::Product => values.product(),
            ReduceOp::Min => values.fold(f64::INFINITY, f64::min),
            ReduceOp::Max => values.fold(0.0, f64::max),
            ReduceOp::Average => values.sum::<f64>() / count,
            _ => unreachable!("no flag gives another operator"),
        }
    }
}

#[kernel]
pub fn fill<T: Scalar>(input: &mut [T], pattern: Pattern, rank: usize) {
    grid_stride(input.len()).for_each(|i| input[i] = T::from_f64(pattern.value(rank, i)));
}

/// No result is this.
#[kernel]
pub fn poison<T: Scalar>(output: &mut [T]) {
    grid_stride(output.len()).for_each(|i| output[i] = T::from_f64(125.0));
}

#[kernel]
pub fn count_wrong<T: Scalar>(
    output: &[T],
    part: usize,
    pattern: Pattern,
    sources: Sources,
    wrong: &Atomic<u64>,
) {
    // An average of floats is rounded at each step.
    let is_inexact = pattern.operator == ReduceOp::Average && T::from_f64(0.5) != T::ZERO;
    let tolerance = if !is_inexact {
        0.0
    } else if size_of::<T>() == 2 {
        0.25
    } else {
        1e-5
    };
    for i in grid_stride(output.len()) {
        let first = sources.first + i / part * sources.step;
        let expected =
            T::from_f64(pattern.reduced(first..first + sources.count, sources.offset + i % part));
        let error = (output[i].cast::<f64>() - expected.cast::<f64>()).abs();
        if error.is_nan() || error > tolerance {
            wrong.red_add(1, Relaxed);
        }
    }
}
