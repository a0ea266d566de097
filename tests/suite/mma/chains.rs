//! One product's accumulators as the next one's operand, and products that overlap.

use crate::device;
use warpsmith::layout::Swizzled;
use warpsmith::mma::{MmaAtom, Operand, TiledMma};
use warpsmith::prelude::*;
use warpsmith::{F8E4M3, F8E5M2, Result, tma};

const TILE: (usize, usize) = (64, 32);

/// With `s = a bᵀ`, it gives `s bᵀ + 2 s`, and `s bᵀ` once more.
#[kernel]
fn chain<T: Operand>(
    a: Tensor<f32>,
    b: Tensor<f32>,
    results: TensorMut<f32>,
    #[comptime] is_warpgroup: bool,
) {
    let mma = match is_warpgroup {
        true => TiledMma::new(MmaAtom::warpgroup(32), (1, 1), TILE),
        false => TiledMma::new(MmaAtom::WARP, (2, 1), TILE),
    };
    let copy = TiledCopy::new(Partition::new(
        Layout::row_major((8, 8)),
        Layout::row_major((1, 4)),
    ));
    let [a, b] = [(a, TILE), (b, (32, 32))].map(|(factor, shape)| {
        let tile = TensorMut::shared(Swizzled::tile::<T>(shape, 1));
        copy.store(tile, &copy.load(factor.tile(shape, 0)).round::<T>());
        tile
    });
    tma::fence();
    sync_threads();

    let operand = mma.operand_a::<T>(&mma.product(a, b));
    let mut sums = mma.zeros();
    let again = mma.overlap(&mut sums, |products| {
        let first = products.start(&mma, a, b);
        products.add_fragment(&operand, b);
        let last = products.start_fragment(&mma, &operand, b);
        let doubled = products.wait_for(first) * 2.0;
        doubled.pin();
        *products.accumulators() += doubled;
        products.wait_for(last)
    });
    mma.tiled_copy().store(results.tile(TILE, 0), &sums);
    mma.tiled_copy().store(results.tile(TILE, 1), &again);
}

fn check<T: Operand>(is_warpgroup: bool) -> Result<()> {
    let device = device();
    // Each row of B has two ones, so that every type holds `s` exactly.
    let a = |row: usize, column: usize| ((row * 7 + column * column) % 5) as f32;
    let ones = |row: usize| [row * 5 % 32, (row * 5 + 11) % 32];
    let s = |row, column| ones(column).map(|at| a(row, at)).iter().sum::<f32>();
    let t = |row, column| ones(column).map(|at| s(row, at)).iter().sum::<f32>();
    let matrix = |rows: usize, value: &dyn Fn(usize, usize) -> f32| {
        Vec::from_iter((0..rows * 32).map(|at| value(at / 32, at % 32)))
    };
    let first = DeviceTensor::upload(&device, TILE, &matrix(64, &a))?;
    let second = DeviceTensor::upload(
        &device,
        (32, 32),
        &matrix(32, &|row, column| ones(row).contains(&column).into()),
    )?;
    let mut results = DeviceTensor::uninit(&device, (128, 32))?;
    let grid = Grid::new(1, if is_warpgroup { 128 } else { 64 });
    chain::launch::<T>(&device, grid, &first, &second, &mut results, is_warpgroup)?;
    assert_eq!(
        results.to_vec()?,
        [
            matrix(64, &|row, column| t(row, column) + 2.0 * s(row, column)),
            matrix(64, &t)
        ]
        .concat()
    );
    Ok(())
}

#[test]
fn accumulators_become_an_operand_of_any_type() -> Result<()> {
    for is_warpgroup in [false, true] {
        check::<f16>(is_warpgroup)?;
        check::<bf16>(is_warpgroup)?;
        check::<f32>(is_warpgroup)?;
    }
    check::<F8E4M3>(true)?;
    check::<F8E5M2>(true)
}
