//! Each operation keeps to its definition, or fails.

use super::{layout, offsets, random};
use crate::random::Rng;
use std::collections::BTreeSet;
use warpsmith::layout::{LayoutError, Swizzle};
use warpsmith::prelude::*;

/// Checks a law on seeded pairs, of which at least a third must have a result.
#[track_caller]
fn holds(law: impl Fn(Layout, Layout) -> Option<bool>) {
    let mut rng = Rng(1);
    let mut results = 0;
    for _ in 0..600 {
        let a = random(&mut rng, 4);
        let b = random(&mut rng, 2);
        let verdict = law(a, b);
        assert_ne!(verdict, Some(false), "for {a} and {b}");
        results += usize::from(verdict.is_some());
    }
    assert!(results >= 200, "only {results} results");
}

fn is_injective(layout: &Layout) -> bool {
    BTreeSet::from_iter(offsets(layout)).len() == layout.size()
}

fn is_composition(result: &Layout, outer: &Layout, inner: &Layout) -> bool {
    let agrees = |(found, index)| index >= outer.size() || found == outer.offset(index);
    result.size() == inner.size() && offsets(result).into_iter().zip(offsets(inner)).all(agrees)
}

#[test]
fn sizes_coordinates_and_slices_agree_with_the_offsets() {
    holds(|a, b| {
        let all = offsets(&a);
        let pair = Layout::from_modes(&[a, b]);
        let (row, start) = pair.slice((.., b.size() - 1));
        Some(
            a.cosize() == all.iter().max()? + 1
                && (0..a.size()).all(|index| a.offset(a.coordinate(index)) == all[index])
                && (0..a.size())
                    .all(|index| start + row.offset(index) == pair.offset((index, b.size() - 1)))
                && (pair.mode(0), pair.rank(), pair.depth())
                    == (a, 2, 1 + a.depth().max(b.depth()))
                && Layout::new(a.shape(), a.stride()) == a
                && a.to_string().parse() == Ok(a),
        )
    });
}

#[test]
fn coalescing_keeps_the_offsets_and_leaves_nothing_to_merge() {
    holds(|a, _| {
        let flat = a.coalesce();
        let number = |mode: Layout| (mode.size(), mode.stride().size());
        let numbers: Vec<_> = (0..flat.rank())
            .map(|mode| number(flat.mode(mode)))
            .collect();
        let is_least = numbers
            .windows(2)
            .all(|two| two[0].0 * two[0].1 != two[1].1 && two[0].0.min(two[1].0) > 1);
        Some(offsets(&flat) == offsets(&a) && flat.depth() <= 1 && is_least)
    });
}

#[test]
fn a_composition_applies_one_after_the_other() {
    holds(|a, b| {
        a.try_compose(b)
            .ok()
            .map(|result| is_composition(&result, &a, &b))
    });
    holds(|a, b| {
        let result = Layout::from_modes(&[a, b]).try_compose((b,)).ok()?;
        Some(is_composition(&result.mode(0), &a, &b) && result.mode(1) == b)
    });
}

#[test]
fn a_complement_is_ordered_and_fills_the_gaps_once() {
    holds(|a, b| {
        let size = a.cosize() + b.cosize();
        let own = BTreeSet::from_iter(offsets(&a));
        let starts = offsets(&a.try_complement(size).ok()?);
        let mut all: Vec<_> = starts
            .iter()
            .flat_map(|start| own.iter().map(move |offset| start + offset))
            .collect();
        all.sort_unstable();
        Some(starts.is_sorted() && all.len() >= size && all.iter().copied().eq(0..all.len()))
    });
}

#[test]
fn the_inverses_undo_a_layout() {
    holds(|a, _| {
        let inverse = a.right_inverse();
        let all = BTreeSet::from_iter(offsets(&a));
        let is_longest = a.try_complement(1).is_err() || !all.contains(&inverse.size());
        Some(
            is_longest
                && (0..inverse.size()).all(|offset| a.offset(inverse.offset(offset)) == offset),
        )
    });
    holds(|a, _| {
        let inverse = a.try_left_inverse().ok()?;
        Some((0..a.size()).all(|index| inverse.offset(a.offset(index)) == index))
    });
}

#[test]
fn a_division_is_a_tile_and_its_complement() {
    holds(|a, tile| {
        let result = a.try_logical_divide(tile).ok()?;
        let rest = tile.complement(a.size());
        Some(
            is_composition(&result, &a, &Layout::from_modes(&[tile, rest]))
                && a.zipped_divide(tile) == result,
        )
    });
    holds(|a, tile| {
        let whole = Layout::from_modes(&[a, layout("6:1000"), layout("5:7")]);
        let tiler = (tile, 2);
        let logical = whole.try_logical_divide(tiler).ok()?;
        let [[t0, r0], [t1, r1]] =
            [0, 1].map(|mode| [0, 1].map(|half| logical.mode(mode).mode(half)));
        let of = Layout::from_modes;
        let last = whole.mode(2);
        Some(
            logical == of(&[a.logical_divide(tile), layout("(2,3):(1000,2000)"), last])
                && whole.zipped_divide(tiler) == of(&[of(&[t0, t1]), of(&[r0, r1, last])])
                && whole.tiled_divide(tiler) == of(&[of(&[t0, t1]), r0, r1, last])
                && whole.flat_divide(tiler) == of(&[t0, t1, r0, r1, last]),
        )
    });
}

#[test]
fn a_product_puts_copies_in_the_gaps() {
    holds(|a, copies| {
        let result = a.try_logical_product(copies).ok()?;
        let gaps = a.complement(a.size() * copies.cosize());
        let is_apart = !is_injective(&a) || !is_injective(&copies) || is_injective(&result);
        Some(result.mode(0) == a && is_composition(&result.mode(1), &gaps, &copies) && is_apart)
    });
    holds(|a, b| {
        let block = Layout::from_modes(&[
            a,
            Layout::new(2, a.try_complement(1).ok()?.cosize() * a.cosize()),
        ]);
        let copies = Layout::from_modes(&[b, layout("1:0")]);
        let repeats = block.try_logical_product(copies).ok()?.mode(1);
        let both = |mode| [block.mode(mode), repeats.mode(mode)];
        let blocked = block.blocked_product(copies);
        let raked = block.raked_product(copies);
        Some((0..2).all(|mode| {
            blocked.mode(mode) == Layout::from_modes(&both(mode))
                && raked.mode(mode) == blocked.mode(mode).transposed()
        }))
    });
}

#[test]
fn a_block_fills_a_shape_with_whole_copies() {
    holds(|a, b| {
        let rows = a.mode(0).size();
        let columns = a.size() / a.mode(0).size();
        let filled = a
            .try_tile_to_shape((rows * b.size(), columns * 2))
            .ok()
            .filter(|_| a.rank() <= 2)?;
        let keeps = (0..a.size())
            .all(|index| filled.offset((index % rows, index / rows)) == a.offset(index));
        Some(
            keeps
                && filled.mode(1).size() == 2 * columns
                && is_injective(&filled) == is_injective(&a),
        )
    });
    let filled = Layout::row_major((8, 64)).tile_to_shape((128, 64, 3));
    assert_eq!(
        filled.to_string(),
        "((8,16),(64,1),(1,3)):((64,512),(1,8192),(0,8192))"
    );
}

#[test]
fn a_swizzle_permutes_its_cosize_and_is_its_own_inverse() {
    holds(|a, b| {
        let distance = (b.size() % 3 + a.size() % 3) as isize;
        let swizzle = Swizzle::new(
            a.size() % 3,
            b.rank(),
            if a.rank() == 2 { -distance } else { distance },
        );
        let swizzled = a.swizzled(swizzle);
        let all = offsets(&a);
        let is_kept = |index: usize| {
            swizzled.offset(index) < swizzled.cosize()
                && swizzle.apply(swizzled.offset(index)) == all[index]
        };
        Some((0..a.size()).all(is_kept))
    });
    assert_eq!(
        [64, 72, 200].map(|offset| Swizzle::new(3, 3, 3).apply(offset)),
        [72, 64, 208]
    );
    assert_eq!(Swizzle::try_new(3, 0, 2), None);
}

#[test]
fn an_operation_whose_conditions_fail_prints_its_layouts() {
    let refused = |result: Result<Layout, LayoutError>, parts: &[&str]| {
        let message = result.unwrap_err().to_string();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    };
    let uneven = layout("(6,16,6,2):(1,72,6,36)");
    let matrix = layout("(4,6):(6,1)");
    refused(
        uneven.try_compose(layout("3:3")),
        &[
            "composition((6,16,6,2):(1,72,6,36), 3:3)",
            "neither divides",
        ],
    );
    refused(
        matrix.try_compose(layout("(3,3):(1,1)")),
        &["overlap inside one mode"],
    );
    refused(
        matrix.try_zipped_divide((2, 2, 2)),
        &["zipped_divide((4,6):(6,1), [2:1, 2:1, 2:1])", "longer"],
    );
    refused(
        layout("(2,2):(1,3)").try_complement(12),
        &["complement((2,2):(1,3), 12)", "not a multiple"],
    );
    refused(
        layout("(4,2):(1,0)").try_left_inverse(),
        &["left_inverse((4,2):(1,0))"],
    );
    refused(
        matrix.try_tile_to_shape((8, 9)),
        &["tile_to_shape((4,6):(6,1), (8,9))"],
    );
    refused(
        Layout::try_new((2, (3, 4)), ((1, 2), 6)),
        &["(2,(3,4)), ((1,2),6)", "nested alike"],
    );
    refused(
        Layout::try_new((1 << 40, 1 << 40), (0, 0)),
        &["at most 9223372036854775807"],
    );
    refused(
        Layout::new(2, 1 << 40).try_compose(Layout::new(2, 1 << 40)),
        &["at most 9223372036854775807"],
    );
    refused(
        Layout::column_major([2; 9]).try_logical_product(Layout::row_major([2; 8])),
        &["at most 16 extents"],
    );
}
