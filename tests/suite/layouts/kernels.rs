//! The same algebra in kernels, with known and with dynamic numbers.

use super::numbers;
use crate::random::Rng;
use crate::{device, fails};
use warpsmith::Result;
use warpsmith::layout::Swizzle;
use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy, Debug)]
enum Law {
    Coalesce,
    Composition,
    Complement,
    RightInverse,
    LeftInverse,
    Divide,
    DivideByModes,
    Product,
    Interleaved,
    TileToShape,
    SliceAndSwizzle,
}

/// Whether `result` gives what `outer` does after `inner`, where that is defined.
#[device]
fn is_composition(result: Layout, outer: Layout, inner: Layout) -> bool {
    let agrees =
        |i| inner.offset(i) >= outer.size() || result.offset(i) == outer.offset(inner.offset(i));
    result.size() == inner.size() && (0..inner.size()).all(agrees)
}

/// `None` if the operation fails.
#[device]
fn verdict(law: Law, a: Layout, b: Layout) -> Option<bool> {
    let mut indices = 0..a.size();
    Some(match law {
        Law::Coalesce => is_composition(a.coalesce(), a, Layout::new(a.size(), 1)),
        Law::Composition => is_composition(a.try_compose(b).ok()?, a, b),
        Law::Complement => {
            let rest = b.try_complement(a.size()).ok()?;
            let covers = |offset| {
                (0..rest.size())
                    .filter(|&i| (0..b.size()).any(|j| rest.offset(i) + b.offset(j) == offset))
                    .count()
            };
            indices.all(|offset| covers(offset) == 1)
        }
        Law::RightInverse => {
            let inverse = a.right_inverse();
            (0..inverse.size()).all(|offset| a.offset(inverse.offset(offset)) == offset)
        }
        Law::LeftInverse => {
            let inverse = a.try_left_inverse().ok()?;
            indices.all(|index| inverse.offset(a.offset(index)) == index)
        }
        Law::Divide => {
            let tile = b.mode(0);
            let rest = b.mode(0).try_complement(a.size()).ok()?;
            is_composition(
                a.try_logical_divide(tile).ok()?,
                a,
                Layout::from_modes(&[tile, rest]),
            )
        }
        Law::DivideByModes => {
            let tiler = (b.mode(0).size(), b.mode(1).size());
            let rows = a.mode(0).size();
            let zipped = a.try_zipped_divide(tiler).ok()?;
            let tiled = a.tiled_divide(tiler);
            let flat = a.flat_divide(tiler);
            indices.all(|index| {
                let row = index % rows;
                let column = index / rows;
                let inner = (row % tiler.0, column % tiler.1);
                let i = row / tiler.0;
                let j = column / tiler.1;
                let found = [
                    zipped.offset((inner, (i, j))),
                    tiled.offset((inner, i, j)),
                    flat.offset((inner.0, inner.1, i, j)),
                ];
                found == [a.offset(index); 3]
            })
        }
        Law::Product => {
            let result = b.try_logical_product(a.mode(0)).ok()?;
            result.mode(0) == b
                && is_composition(
                    result.mode(1),
                    b.complement(b.size() * a.mode(0).cosize()),
                    a.mode(0),
                )
        }
        Law::Interleaved => {
            let copies = Layout::row_major((a.mode(0).size(), 2));
            let logical = b.try_logical_product(copies).ok()?;
            let blocked = b.blocked_product(copies);
            let raked = b.raked_product(copies);
            let i = b.mode(0).size() - 1;
            let j = b.mode(1).size() - 1;
            let k = a.mode(0).size() / 2;
            [
                blocked.offset(((i, k), (j, 1))),
                raked.offset(((k, i), (1, j))),
            ] == [logical.offset(((i, j), (k, 1))); 2]
        }
        Law::TileToShape => {
            let rows = b.mode(0).size();
            let columns = b.mode(1).size();
            let filled = b
                .try_tile_to_shape((rows * a.mode(0).size(), columns))
                .ok()?;
            filled.size() == b.size() * a.mode(0).size()
                && (0..b.size()).all(|i| filled.offset((i % rows, i / rows)) == b.offset(i))
        }
        Law::SliceAndSwizzle => indices.all(|index| {
            let swizzle = Swizzle::new(b.size() % 3, 1, 2);
            let rows = a.mode(0).size();
            let (row, start) = a.slice((index % rows, ..));
            swizzle.apply(a.swizzled(swizzle).offset(a.coordinate(index)))
                == start + row.offset(index / rows)
        }),
    })
}

#[kernel]
fn judge(cases: &[[[usize; 2]; 5]], verdicts: &mut [u8], #[comptime] law: Law) {
    for case in grid_stride(cases.len()) {
        let [a, b, c, d, e] = cases[case];
        let first = Layout::new((a[0], (b[0], c[0])), (a[1], (b[1], c[1])));
        let second = Layout::new((d[0], e[0]), (d[1], e[1]));
        verdicts[case] = verdict(law, first, second).map_or(2, u8::from);
    }
}

#[test]
fn every_law_holds_with_dynamic_extents_and_strides() -> Result<()> {
    use Law::*;
    let device = device();
    let mut rng = Rng(5);
    let case = |_| {
        let all = [numbers(&mut rng, 3), numbers(&mut rng, 2)].concat();
        std::array::from_fn(|leaf| all[leaf].into())
    };
    let cases = device.upload(&std::array::from_fn::<_, 128, _>(case))?;
    let mut verdicts = device.zeros(128)?;
    let laws = [
        Coalesce,
        Composition,
        Complement,
        RightInverse,
        LeftInverse,
        Divide,
        DivideByModes,
    ];
    for law in laws
        .into_iter()
        .chain([Product, Interleaved, TileToShape, SliceAndSwizzle])
    {
        judge::launch(&device, Grid::new(1, 128), &cases, &mut verdicts, law)?;
        let verdicts = verdicts.to_vec()?;
        let count = |verdict| verdicts.iter().filter(|&&found| found == verdict).count();
        assert!(count(0) == 0 && count(1) >= 32, "{law:?}: {verdicts:?}");
    }
    Ok(())
}

#[kernel]
fn pick(out: &mut [usize; 1], #[comptime] layout: Layout, #[comptime] tile: usize) {
    out[0] = layout.zipped_divide(tile).right_inverse().offset(5);
}

#[test]
fn what_is_known_costs_nothing() -> Result<()> {
    let layout = Layout::row_major((8, (4, 2)));
    let kernel = pick::compile(Arch::SM_90, layout, 16)?;
    let expected = layout.zipped_divide(16).right_inverse().offset(5);
    let body: Vec<_> = kernel
        .ir()
        .lines()
        .filter(|line| line.contains(", !dbg"))
        .collect();
    let is_free = |line: &&str| {
        ["getelementptr", "br label", "ret void", "store"]
            .iter()
            .any(|word| line.contains(word))
    };
    assert!(
        body.iter().all(is_free) && kernel.ir().contains(&format!("store i64 {expected},")),
        "{body:#?}"
    );
    Ok(())
}

#[kernel]
fn locate(indices: &mut [usize], #[comptime] layout: Layout) {
    indices[0] = layout.offset(indices[0]);
}

#[test]
fn offsets_take_32_bits_where_that_is_enough_and_are_right_past_it() -> Result<()> {
    let device = device();
    for (side, is_narrow) in [(30_001, true), (300_001, false)] {
        let layout = Layout::row_major((side, side));
        let last = side * side - 1;
        let mut index = device.upload(&[last - 1])?;
        locate::launch(&device, Grid::new(1, 1), &mut index, layout)?;
        assert_eq!(index.to_vec()?, [last - side]);
        assert_eq!(
            locate::compile(Arch::SM_90, layout)?
                .ir()
                .contains("udiv i64"),
            !is_narrow
        );
    }
    Ok(())
}

#[kernel]
fn compose(rows: usize, #[comptime] known: Option<usize>) {
    Layout::new((known.unwrap_or(rows), 16), (1, 2 * rows + 60)).compose(Layout::new(3, 3));
}

#[kernel]
fn take(layout: Layout, out: &mut usize) {
    *out = layout.size();
}

#[test]
fn a_failure_prints_the_layouts_as_early_as_it_is_certain() -> Result<()> {
    let device = device();
    let error = fails(
        compose::compile(Arch::SM_90, Some(6)),
        ErrorKind::Compile,
        &["composition((6,16):(1,?), 3:3)"],
    );
    assert!(error.to_string().contains("kernels.rs"), "{error}");
    compose::launch(&device, Grid::new(1, 1), 9, None).and_then(|()| device.synchronize())?;
    compose::launch(&device, Grid::new(1, 1), 6, None)?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["composition((6,16):(1,72), 3:3)"],
    );
    locate::launch(
        &device,
        Grid::new(1, 1),
        &mut device.upload(&[24])?,
        Layout::row_major((4, 6)),
    )?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["the coordinate 24 is outside the shape (4,6)"],
    );
    fails(
        take::compile(Arch::SM_90),
        ErrorKind::Compile,
        &["nesting", "#[comptime]"],
    );
    Ok(())
}
