//! Nothing that comes of a failed kernel's output passes for good data.

use super::{add_up, fill, one};
use crate::{device, fails, waiting};
use warpsmith::collective::{Communicator, ReduceOp};
use warpsmith::interop::DlPack;
use warpsmith::prelude::*;
use warpsmith::{DeviceFn, Result, oneshot, ops};

#[test]
fn it_lasts_until_all_is_overwritten() -> Result<()> {
    let device = device();
    let mut values = device.zeros(4)?;
    fill::launch(&device, one(), &mut values, 1)?;
    fails(device.synchronize(), ErrorKind::Panic, &["failure 1."]);
    values.slice_mut(..3)?.copy_from_slice(&[7; 3])?;
    fails(
        values.to_vec(),
        ErrorKind::Panic,
        &["failure 1.", "`accept_spoiled`"],
    );
    assert_eq!(values.slice(..3)?.to_vec()?, [7; 3]);
    fill::launch(&device, one(), &mut values.overwritten(), 0)?;
    assert_eq!(values.to_vec()?, [1; 4]);
    Ok(())
}

#[test]
fn an_op_passes_it_on_and_overwrites_it() -> Result<()> {
    let device = device();
    let row = Layout::new(4, 1);
    let mut x = device.zeros::<f32>(4)?;
    let mut y = device.zeros::<f32>(4)?;
    fill::launch(&device, one(), &mut x.cast_mut()?, 1)?;
    ops::softmax(&device, &x.view(row)?, &mut y.view_mut(row)?)?;
    fails(y.to_vec(), ErrorKind::Panic, &["failure 1."]);
    device.fill_zero(&mut x)?;
    ops::softmax(&device, &x.view(row)?, &mut y.view_mut(row)?)?;
    assert_eq!(y.to_vec()?, [0.25; 4]);
    Ok(())
}

#[test]
fn it_crosses_streams_and_reaches_pinned_memory() -> Result<()> {
    let device = device();
    let [producer, consumer] = [device.stream()?, device.stream()?];
    let mut values = producer.zeros(4)?;
    let mut total = device.pinned(1)?;
    fill::launch(&producer, one(), &mut values, 1)?;
    add_up::launch(&consumer, one(), &values, &mut total)?;
    fails(producer.synchronize(), ErrorKind::Panic, &["failure 1."]);
    fails(total.as_slice(), ErrorKind::Panic, &["failure 1."]);
    Ok(())
}

#[test]
fn a_kernel_does_not_publish_what_it_made_of_it() -> Result<()> {
    #[kernel]
    fn publish(values: &[u32], total: &oneshot::DevicePublisher<u32>) {
        total.publish(values.iter().sum());
    }
    let _lock = waiting();
    let device = device();
    let [producer, consumer] = [device.stream()?, device.stream()?];
    let mut values = producer.zeros(4)?;
    let (publisher, total) = oneshot::to_host(&consumer)?;
    publish::prepare(&device)?;
    fill::launch(&producer, one(), &mut values, 1)?;
    publish::launch(&consumer, one(), &values, &publisher)?;
    assert!(total.consume().is_err());
    fails(device.synchronize(), ErrorKind::Panic, &["failure 1."]);
    Ok(())
}

#[test]
fn it_reaches_a_peer_in_a_collective() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = Communicator::connect(&[device.stream()?, device.stream()?])?;
    let side = device.stream()?;
    let mut spoiled = side.zeros(4)?;
    let mut sound = ranks[1].stream().upload(&[10u32; 4])?;
    fill::launch(&side, one(), &mut spoiled, 1)?;
    ranks[0].all_reduce_in_place(&mut spoiled, ReduceOp::Sum)?;
    let sums = ranks[1]
        .all_reduce_in_place(&mut sound, ReduceOp::Sum)
        .and_then(|()| sound.to_vec());
    fails(sums, ErrorKind::PeerFailed, &["rank 0", "failure 1."]);
    fails(device.synchronize(), ErrorKind::Panic, &["failure 1."]);
    Ok(())
}

#[test]
fn a_collective_on_sound_data_works_behind_a_failure() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = Communicator::connect(&[device.stream()?, device.stream()?])?;
    let mut buffers = [device.upload(&[1u32; 4])?, device.upload(&[2; 4])?];
    fill::launch(ranks[0].stream(), one(), &mut device.zeros(1)?, 1)?;
    ranks
        .iter()
        .zip(&mut buffers)
        .try_for_each(|(rank, x)| rank.all_reduce_in_place(x, ReduceOp::Sum))?;
    assert_eq!([buffers[0].to_vec()?, buffers[1].to_vec()?], [[3; 4]; 2]);
    fails(device.synchronize(), ErrorKind::Panic, &["failure 1."]);
    Ok(())
}

#[test]
fn a_sound_kernel_that_waits_does_all_its_work_behind_a_failure() -> Result<()> {
    #[kernel]
    fn count(total: &DeviceMutex<u32>) {
        total.with(|total| *total += 1);
    }
    let _lock = waiting();
    let device = device();
    let total = DeviceMutex::new(&device, 0)?;
    fill::launch(&device, one(), &mut device.zeros(1)?, 1)?;
    count::launch(&device, Grid::new(2, 32), &total)?;
    assert_eq!(total.get()?, 64);
    fails(device.synchronize(), ErrorKind::Panic, &["failure 1."]);
    Ok(())
}

#[test]
fn a_refused_export_gives_its_buffer_back() -> Result<()> {
    let device = device();
    let buffer = device.upload(&[1.0f32; 4])?;
    let error = DlPack::export(&device, buffer, 0, Layout::row_major((4, 4)))
        .err()
        .unwrap();
    assert_eq!(
        error.take_back::<Buffer<f32>>().unwrap().to_vec()?,
        [1.0; 4]
    );
    Ok(())
}

#[test]
fn it_does_not_reach_an_epilogue_that_would_panic_in_a_cluster() -> Result<()> {
    #[device]
    fn only_zeros(sum: f32) -> f32 {
        assert!(sum == 0.0, "the epilogue got spoiled sums");
        sum
    }
    let device = device();
    let square = Layout::row_major((128, 128));
    let mut x = device.upload(&[bf16::ONE; 128 * 128])?;
    let mut y = device.zeros::<bf16>(128 * 128)?;
    let product = |x: &Buffer<bf16>, y: &mut Buffer<bf16>| {
        ops::Gemm::new(x.view(square)?, x.view(square)?)
            .epilogue(DeviceFn::new(only_zeros))
            .config(ops::GemmConfig::hopper((64, 128)).cluster((2, 1)))
            .launch(&device, &mut y.view_mut(square)?)
    };
    device.as_stream().rehearse(|| product(&x, &mut y))?;
    fill::launch(&device, one(), &mut x.cast_mut()?, 1)?;
    product(&x, &mut y)?;
    let error = y.to_vec().unwrap_err().to_string();
    assert!(
        error.contains("failure 1.") && !error.contains("epilogue"),
        "{error}"
    );
    device.fill_zero(&mut x)?;
    product(&x, &mut y)?;
    assert_eq!(y.to_vec()?, [bf16::ZERO; 128 * 128]);
    Ok(())
}
