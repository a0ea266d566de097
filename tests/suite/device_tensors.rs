//! Tensors that own their memory.

use crate::{device, fails};
use warpsmith::prelude::*;
use warpsmith::{Result, ops};

#[test]
fn kernels_and_ops_take_one_as_a_tensor_or_as_a_slice() -> Result<()> {
    #[kernel]
    fn add_corner(x: Tensor<f16>, y: &mut [f32]) {
        y[0] += x.get((x.extent(0) - 1, x.extent(1) - 1)).unwrap().to_f32();
    }
    let device = device();
    let a = DeviceTensor::upload(
        &device,
        (2, 3),
        &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(f16::from_f32),
    )?;
    let mut c = DeviceTensor::uninit(&device, (2, 2))?;
    ops::Gemm::new(&a, a.view().transposed()).launch(&device, &mut c)?;
    add_corner::launch(&device, Grid::new(1, 1), &a, &mut c)?;
    assert_eq!(
        (c.shape(), c.to_vec()?),
        (vec![2, 2], vec![20.0, 32.0, 32.0, 77.0])
    );
    Ok(())
}

#[test]
fn a_shape_must_fit_its_values() {
    let device = device();
    let invalid = ErrorKind::InvalidArgument;
    fails(
        DeviceTensor::upload(&device, (2, 3), &[0; 5]),
        invalid,
        &["(2,3) has 6 elements, and 5"],
    );
    fails(
        DeviceTensor::<u8>::zeros(&device, [1; 9]),
        invalid,
        &["8 extents"],
    );
    fails(
        DeviceTensor::<u8>::uninit(&device, [1 << 40; 2]),
        invalid,
        &[],
    );
}

#[test]
fn it_prints_its_values_or_their_ends() -> Result<()> {
    let device = device();
    let cube = DeviceTensor::upload(&device, (2, 1, 2), &[0.5, -1.0, 20.125, f32::NAN])?;
    assert_eq!(format!("{cube:.1}"), "[[[ 0.5, -1.0]],\n\n [[20.1,  NaN]]]");
    assert!(format!("{cube:?}").starts_with("(2,1,2):(2,2,1) of f32"));
    let long = DeviceTensor::upload(&device, 1001, &Vec::from_iter(0..1001))?;
    assert_eq!(long.to_string(), "[   0,    1,    2, …,  998,  999, 1000]");
    assert_eq!(
        DeviceTensor::<u8>::zeros(&device, (3, 0))?.to_string(),
        "[]"
    );
    Ok(())
}
