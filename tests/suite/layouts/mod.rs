//! The layout algebra.

mod kernels;
mod laws;
mod text;

use crate::random::Rng;
use warpsmith::prelude::*;

fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

fn offsets(layout: &Layout) -> Vec<usize> {
    (0..layout.size())
        .map(|index| layout.offset(index))
        .collect()
}

/// So many extents and strides, which mostly leave no gaps, in some order.
fn numbers(rng: &mut Rng, leaves: usize) -> Vec<(usize, usize)> {
    let mut numbers = Vec::new();
    let mut covered = 1;
    for _ in 0..leaves {
        let extent = rng.pick(&[1, 2, 2, 2, 3, 4, 4, 6]);
        let stride = covered * rng.pick(&[1, 1, 1, 1, 1, 2, 3]);
        covered = extent * stride;
        numbers.insert(
            rng.below(numbers.len() + 1),
            (
                extent,
                if rng.below(10) == 0 {
                    rng.below(6)
                } else {
                    stride
                },
            ),
        );
    }
    numbers
}

/// One of up to so many leaves, nested at random.
fn random(rng: &mut Rng, most: usize) -> Layout {
    let leaves = 1 + rng.below(most);
    let mut modes: Vec<_> = numbers(rng, leaves)
        .into_iter()
        .map(|(extent, stride)| Layout::new(extent, stride))
        .collect();
    while modes.len() > 1 {
        let start = rng.below(modes.len() - 1);
        let inner: Vec<_> = modes
            .drain(start..start + 2 + rng.below(modes.len() - start - 1))
            .collect();
        modes.insert(start, Layout::from_modes(&inner));
    }
    modes[0]
}
