//! A fragment's rows and columns: coordinates, masks, reductions, lines and operators.

use crate::{device, fails};
use warpsmith::Result;
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;

const TILE: (usize, usize) = (48, 80);

/// Ways to share a [`TILE`] among a whole block, with their numbers of threads.
const THREADS: [usize; 5] = [96, 192, 64, 60, 48];

#[device]
fn copy(way: usize) -> TiledCopy {
    let by = |threads, values| TiledCopy::new(Partition::new(threads, values));
    match way {
        0 => TiledMma::new(MmaAtom::WARP, (3, 1), TILE).tiled_copy(),
        1 => TiledMma::new(MmaAtom::WARP, (3, 2), TILE).tiled_copy(),
        2 => by(Layout::row_major((16, 4)), Layout::row_major((1, 4))),
        3 => by(Layout::column_major((6, 10)), Layout::row_major((2, 2))),
        _ => by(Layout::column_major((48, 1)), Layout::row_major((1, 1))),
    }
}

/// A matrix that sticks out of a [`TILE`] nowhere, and fills it on neither side.
fn matrix(device: &Device) -> Result<DeviceTensor<i32>> {
    DeviceTensor::upload(
        device,
        (45, 77),
        &Vec::from_iter((0..45 * 77).map(|at| element(at / 77, at % 77))),
    )
}

fn element(row: usize, column: usize) -> i32 {
    (row * 31 + column * column) as i32 % 101 - 50
}

fn each_place(value: impl Fn(usize, usize) -> i32) -> Vec<i32> {
    Vec::from_iter((0..45 * 77).map(|at| value(at / 77, at % 77)))
}

#[test]
fn each_value_knows_its_place_and_can_be_masked_by_it() -> Result<()> {
    #[kernel]
    fn mask(x: Tensor<i32>, y: TensorMut<i32>, shift: usize, #[comptime] way: usize) {
        let values = copy(way).load(x.tile(TILE, 0));
        let places = values.map_indexed(|(row, column), _| (1000 * row + column) as i32);
        let (row, column) = values.coordinate(3);
        assert!(
            places
                .get(3)
                .is_none_or(|place| place as usize == 1000 * row + column)
        );
        let banded = values.keep_columns(7, |row| row.saturating_sub(shift)..2 * row + shift);
        copy(way).store(
            y.tile(TILE, 0),
            &(places * 100 + banded.mask(9, |(row, column)| (row + column) % 5 != 0)),
        );
    }
    let device = device();
    let (x, mut y) = (matrix(&device)?, matrix(&device)?);
    for (way, threads) in THREADS.into_iter().enumerate() {
        for shift in [0, 3, 100] {
            mask::launch(&device, Grid::new(1, threads), &x, &mut y, shift, way)?;
            let expected = each_place(|row, column| {
                let is_in_band = (row.saturating_sub(shift)..2 * row + shift).contains(&column);
                let banded = if is_in_band { element(row, column) } else { 7 };
                (1000 * row + column) as i32 * 100
                    + if (row + column) % 5 == 0 { 9 } else { banded }
            });
            assert_eq!(y.to_vec()?, expected, "in way {way}, with {shift}");
        }
    }
    Ok(())
}

#[test]
fn rows_and_columns_reduce_and_broadcast_within_warps_and_across_them() -> Result<()> {
    #[kernel]
    fn centre(
        x: Tensor<i32>,
        bias: Tensor<i32>,
        y: TensorMut<i32>,
        sums: TensorMut<i32>,
        #[comptime] way: usize,
    ) {
        let values = copy(way).load(x.tile(TILE, 0));
        let largest = values.reduce_rows(i32::MIN, i32::max);
        let mut totals = values.fold_columns(0, |a, _| a);
        for _ in 0..x.extent(0) / 20 {
            totals += values.fold_columns(0, |a, b| a + b);
        }
        let totals = totals.reduce_columns(0, |a, b| a + b);
        totals.store_line(sums);
        let lines = values.load_per_column(bias, 5) * 2 + values.per_column(1);
        let result = -(largest - values) * totals + lines - values.load_per_row(bias, 0);
        copy(way).store(y.tile(TILE, 0), &result);
    }
    let device = device();
    let (x, mut y) = (matrix(&device)?, matrix(&device)?);
    let bias = DeviceTensor::upload(&device, 60, &Vec::from_iter(0..60))?;
    let mut sums = DeviceTensor::zeros(&device, 77)?;
    let total = |column| 2 * (0..45).map(|row| element(row, column)).sum::<i32>();
    for (way, threads) in THREADS.into_iter().enumerate() {
        centre::launch(
            &device,
            Grid::new(1, threads),
            &x,
            &bias,
            &mut y,
            &mut sums,
            way,
        )?;
        assert_eq!(
            sums.to_vec()?,
            Vec::from_iter((0..77).map(total)),
            "in way {way}"
        );
        let expected = each_place(|row, column| {
            let largest = (0..77).map(|column| element(row, column)).max().unwrap();
            let bias = if column < 60 { column as i32 } else { 5 };
            (element(row, column) - largest) * total(column) + 2 * bias + 1 - row as i32
        });
        assert_eq!(y.to_vec()?, expected, "in way {way}");
    }
    Ok(())
}

#[test]
fn fragments_whose_places_are_unknown_or_differ_are_refused() {
    #[kernel]
    fn misuse(x: &[f32], y: &mut [f32], #[comptime] how: usize) {
        let load = |way| copy(way).load(Tensor::from_slice(x, Layout::row_major(TILE)));
        let sum = |a, b| a + b;
        let result = match how {
            0 => Fragment::filled(4, 0.0).reduce_rows(0.0, sum),
            1 => load(0) + load(2),
            2 => load(0) + load(2).reduce_rows(0.0, sum),
            3 => load(0).per_row(0.0) + load(0).per_column(0.0),
            4 => load(0).per_row(0.0).reduce_columns(0.0, sum),
            _ => {
                let mut total = load(0).per_row(0.0);
                total.accumulate(&load(0).fold_rows(0.0, sum), sum);
                total
            }
        };
        y[0] = result[0];
    }
    let parts = [
        "does not know its rows",
        "in different ways",
        "the same rows",
        "the same rows",
        "and no columns",
        "only a line can be combined into it",
    ];
    for (how, part) in parts.into_iter().enumerate() {
        fails(
            misuse::compile(Arch::SM_80, how),
            ErrorKind::Compile,
            &[part],
        );
    }
}

#[test]
fn a_total_keeps_what_a_ragged_tile_lacks_and_a_line_ends_with_its_tile() -> Result<()> {
    #[kernel]
    fn row_sums(x: Tensor<i32>, y: TensorMut<i32>) {
        let tile = |index: usize| copy(2).load(x.tile((6, 32), (0, index)));
        let mut total = tile(0);
        for index in 1..x.extent(1).div_ceil(32) {
            total += tile(index);
        }
        total.reduce_rows(0, |a, b| a + b).store_line(y);
    }
    let device = device();
    let mut y = DeviceTensor::upload(&device, 9, &[-1; 9])?;
    row_sums::launch(&device, Grid::new(1, 64), &matrix(&device)?, &mut y)?;
    let sum = |row| (0..77).map(|column| element(row, column)).sum();
    assert_eq!(y.to_vec()?, Vec::from_iter((0..6).map(sum).chain([-1; 3])));
    Ok(())
}

#[test]
fn the_tensor_cores_take_absent_values_as_zeros_after_an_operator() -> Result<()> {
    #[kernel]
    fn multiply(x: Tensor<f16>, y: TensorMut<f32>) {
        let mma = TiledMma::new(MmaAtom::WARP, (1, 1), (16, 8));
        let b = TensorMut::shared(warpsmith::layout::Swizzled::tile::<f16>((8, 16), 1));
        for index in (block::thread_rank()..8 * 16).step_by(32) {
            b.set(index, f16::ONE);
        }
        sync_threads();
        let a = TiledCopy::new(mma.partition_a::<f16>(16)).load(x.tile((16, 16), 0));
        let mut sums = mma.zeros();
        mma.multiply_fragment(&mut sums, &(a + f16::ONE), b);
        mma.tiled_copy().store(y.tile((16, 8), 0), &sums);
    }
    let device = device();
    let x = DeviceTensor::upload(&device, (16, 10), &[f16::ONE; 160])?;
    let mut y = DeviceTensor::zeros(&device, (16, 8))?;
    multiply::launch(&device, Grid::new(1, 32), &x, &mut y)?;
    assert_eq!(y.to_vec()?, [20.0; 128]);
    Ok(())
}
