//! The library's memory-bound kernels, each on 2²⁸ elements. Their results are checked against the
//! same in `f64`.

use crate::memory::LENGTH;
use crate::{Times, device_seconds, noise};
use warpsmith::prelude::*;
use warpsmith::{Result, ops};

#[device]
fn value<T: Scalar>(index: usize) -> T {
    T::from_f32(8.0 * noise(4, index) - 4.0)
}

#[kernel]
fn fill<T: Scalar>(values: &mut [T]) {
    grid_stride(values.len()).for_each(|i| values[i] = value(i));
}

fn buffers<T: Scalar>(device: &Device) -> Result<(Buffer<T>, Buffer<T>)> {
    let mut x = device.zeros(LENGTH)?;
    let y = device.zeros(LENGTH)?;
    fill::launch(device, Grid::cover(LENGTH / 16), &mut x).map(|()| (x, y))
}

fn exact<T: Scalar>(index: usize) -> f64 {
    value::<T>(index).cast()
}

/// `expected` gives a row's output from its input.
fn check_rows(y: &Buffer<bf16>, len: usize, expected: impl Fn(Vec<f64>) -> Vec<f64>) -> Result<()> {
    for start in [0, LENGTH / 2, LENGTH - len] {
        let found = y.slice(start..start + len)?.to_vec()?;
        let expected = expected((start..start + len).map(exact::<bf16>).collect());
        let agrees = |(found, expected): (&bf16, f64)| {
            (found.to_f64() - expected).abs() <= 4e-3 * expected.abs()
        };
        assert!(
            found.iter().zip(expected).all(agrees),
            "the row from {start} is wrong"
        );
    }
    Ok(())
}

pub fn softmax(device: &Device, len: usize) -> Times {
    let (x, mut y) = buffers(device)?;
    let layout = Layout::row_major((LENGTH / len, len));
    let times = device_seconds(device, || {
        ops::softmax(device, &x.view(layout)?, &mut y.view_mut(layout)?)
    })?;
    check_rows(&y, len, |row| {
        let sum: f64 = row.iter().map(|x| x.exp()).sum();
        row.iter().map(|x| x.exp() / sum).collect()
    })?;
    Ok(times)
}

pub fn rms_norm(device: &Device, len: usize) -> Times {
    let (x, mut y) = buffers(device)?;
    let layout = Layout::row_major((LENGTH / len, len));
    let weights = device.upload(&Vec::from_iter((0..len).map(value)))?;
    let weights = weights.view(Layout::new(len, 1))?;
    let times = device_seconds(device, || {
        ops::rms_norm(
            device,
            &x.view(layout)?,
            &weights,
            &mut y.view_mut(layout)?,
            1e-5,
        )
    })?;
    check_rows(&y, len, |row| {
        let root = (row.iter().map(|x| x * x).sum::<f64>() / len as f64 + 1e-5).sqrt();
        row.iter()
            .enumerate()
            .map(|(column, x)| x / root * exact::<bf16>(column))
            .collect()
    })?;
    Ok(times)
}

pub fn transpose<T: Scalar>(device: &Device) -> Times {
    const SIDE: usize = LENGTH.isqrt();
    let (x, mut y) = buffers::<T>(device)?;
    let layout = Layout::row_major((SIDE, SIDE));
    let times = device_seconds(device, || {
        ops::transpose(device, &x.view(layout)?, &mut y.view_mut(layout)?)
    })?;
    for row in [0, SIDE / 2 + 1, SIDE - 1] {
        let expected = (0..SIDE).map(|column| value(column * SIDE + row));
        assert!(
            y.slice(row * SIDE..(row + 1) * SIDE)?
                .to_vec()?
                .into_iter()
                .eq(expected),
            "row {row} is wrong"
        );
    }
    Ok(times)
}

pub fn scan(device: &Device) -> Times {
    let (x, mut y) = buffers::<f32>(device)?;
    let layout = Layout::new(LENGTH, 1);
    let times = device_seconds(device, || {
        ops::scan(device, &x.view(layout)?, &mut y.view_mut(layout)?)
    })?;
    let mut sum = 0.0;
    let wrong = y
        .to_vec()?
        .into_iter()
        .enumerate()
        .position(|(index, found)| {
            sum += exact::<f32>(index);
            (f64::from(found) - sum).abs() > 1.0
        });
    assert_eq!(wrong, None, "the scan is wrong at this index");
    Ok(times)
}
