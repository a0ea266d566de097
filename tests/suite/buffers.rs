use crate::{device, fails};
use warpsmith::prelude::*;

#[kernel]
pub fn add_one(from: &[u32], to: &mut [u32]) {
    for i in grid_stride(to.len()) {
        to[i] = from[i] + 1;
    }
}

#[test]
fn data_moves_in_every_direction() -> warpsmith::Result<()> {
    let device = device();
    let stream = device.as_stream();
    let first = device.upload(&[1u32, 2, 3, 4])?;
    let mut second = device.zeros::<u32>(4)?;
    let mut pinned = device.pinned::<u32>(4)?;
    let mut other = device.pinned::<u32>(4)?;
    assert_eq!(
        (second.to_vec()?, pinned.as_slice()?),
        (vec![0; 4], &[0; 4][..])
    );

    stream.copy(&mut second, &first)?;
    stream.copy(&mut pinned, &second)?;
    pinned.as_mut_slice()?[0] += 10;
    stream.copy(&mut other, &pinned)?;
    stream.copy(&mut second, &other)?;
    let mut host = [0; 4];
    second.copy_to_slice(&mut host)?;
    assert_eq!(host, [11, 2, 3, 4]);

    second.slice_mut(1..3)?.copy_from_slice(&[7, 8])?;
    stream.fill_zero(&mut second.slice_mut(3..)?)?;
    assert_eq!(second.to_vec()?, [11, 7, 8, 0]);
    Ok(())
}

#[test]
fn kernels_take_parts_of_buffers_and_pinned_memory() -> warpsmith::Result<()> {
    let device = device();
    let mut values = device.upload(&[1u32, 2, 3, 4, 5, 6])?;
    let mut pinned = device.pinned::<u32>(2)?;
    let (low, mut high) = values.split_at_mut(3)?;
    add_one::launch(
        &device,
        Grid::cover(2),
        &low.slice(1..)?,
        &mut high.slice_mut(..=1)?,
    )?;
    add_one::launch(&device, Grid::cover(2), &high, &mut pinned)?;
    assert_eq!(
        (pinned.as_slice()?, values.to_vec()?),
        (&[4, 5][..], vec![1, 2, 3, 3, 4, 6])
    );
    Ok(())
}

#[test]
fn empty_buffers_and_grids_just_work() -> warpsmith::Result<()> {
    let device = device();
    let from = device.upload::<u32>(&[])?;
    let mut to = device.zeros::<u32>(0)?;
    let mut pinned = device.pinned::<u32>(0)?;
    add_one::launch(&device, Grid::cover(0), &from, &mut to)?;
    add_one::launch(&device, Grid::cover(0).cooperative(), &from, &mut to)?;
    add_one::launch(&device, Grid::cover(5), &from, &mut pinned)?;
    device.as_stream().copy(&mut to, &from)?;
    device.as_stream().fill_zero(&mut to)?;
    assert!(to.to_vec()?.is_empty() && pinned.as_slice()?.is_empty() && from.slice(..)?.is_empty());
    assert_eq!(device.zeros::<[u32; 0]>(3)?.to_vec()?.len(), 3);
    Ok(())
}

#[test]
#[allow(clippy::reversed_empty_ranges)]
fn bad_ranges_and_lengths_are_errors() {
    let device = device();
    let mut values = device.zeros::<u32>(4).unwrap();
    fails(
        values.slice(2..5),
        ErrorKind::InvalidArgument,
        &["2..5", "4 elements"],
    );
    fails(values.slice(3..2), ErrorKind::InvalidArgument, &["3..2"]);
    fails(
        values.slice(..=usize::MAX),
        ErrorKind::InvalidArgument,
        &["out of bounds"],
    );
    fails(
        values.split_at_mut(5),
        ErrorKind::InvalidArgument,
        &["0..5"],
    );
    fails(
        values.copy_from_slice(&[1]),
        ErrorKind::InvalidArgument,
        &["copy 1 elements into 4"],
    );
    fails(
        device
            .as_stream()
            .copy(&mut values, &device.zeros(9).unwrap()),
        ErrorKind::InvalidArgument,
        &["copy 9 elements into 4"],
    );
}

#[test]
fn running_out_of_memory_leaves_the_device_usable() {
    let device = device();
    let all = device.properties().memory_bytes;
    let _some = device.zeros::<u8>(1 << 20).unwrap();
    for length in [all / 4, all, usize::MAX] {
        fails(
            device.zeros::<f32>(length),
            ErrorKind::OutOfMemory,
            &[
                &format!("{length} `f32`"),
                &format!("of {all} bytes free"),
                "help:",
            ],
        );
    }
    fails(
        device.pinned::<u64>(usize::MAX / 2),
        ErrorKind::OutOfMemory,
        &["pinned"],
    );
    assert_eq!(device.upload(&[7u8]).unwrap().to_vec().unwrap(), [7]);
}

#[test]
fn dropped_memory_comes_back() {
    let device = Device::simulator().unwrap();
    for _ in 0..5 {
        device
            .zeros::<u8>(device.properties().memory_bytes / 3 * 2)
            .unwrap();
    }
    device.synchronize().unwrap();
    assert!(device.free_bytes().unwrap() > device.properties().memory_bytes / 10 * 9);
}

#[test]
fn another_devices_buffer_is_refused_and_a_clones_is_not() {
    let device = device();
    let other = Device::simulator().unwrap();
    let foreign = other.upload(&[1u32]).unwrap();
    let mut own = device.zeros::<u32>(1).unwrap();
    fails(
        add_one::launch(&device, Grid::cover(1), &foreign, &mut own),
        ErrorKind::WrongDevice,
        &["argument `from` of `add_one`", "help:"],
    );
    fails(
        device.as_stream().copy(&mut own, &foreign),
        ErrorKind::WrongDevice,
        &["the source of this copy"],
    );
    fails(
        device
            .as_stream()
            .wait(&other.as_stream().record().unwrap()),
        ErrorKind::WrongDevice,
        &["this event"],
    );

    add_one::launch(
        &device,
        Grid::cover(1),
        &device.clone().upload(&[4]).unwrap(),
        &mut own,
    )
    .unwrap();
    drop(device);
    assert_eq!(own.to_vec().unwrap(), [5]);
}

#[test]
fn a_cast_is_the_same_bytes_as_another_type() {
    let mut words = device().upload(&[0x0403_0201u32, 0x0807_0605, 0]).unwrap();
    assert_eq!(
        words
            .cast::<u8>()
            .unwrap()
            .slice(3..6)
            .unwrap()
            .to_vec()
            .unwrap(),
        [4, 5, 6]
    );
    words
        .slice_mut(1..)
        .unwrap()
        .cast_mut::<u16>()
        .unwrap()
        .slice_mut(1..3)
        .unwrap()
        .copy_from_slice(&[9, 10])
        .unwrap();
    assert_eq!(words.to_vec().unwrap(), [0x0403_0201, 0x0009_0605, 10]);
    fails(
        words.cast::<u64>(),
        ErrorKind::InvalidArgument,
        &["12 bytes to `u64`: it takes 8"],
    );
    fails(
        words.slice(1..).unwrap().cast::<u64>(),
        ErrorKind::InvalidArgument,
        &["byte 4", "aligned to 8"],
    );
    fails(
        words.slice(1..).unwrap().cast::<[u32; 2]>(),
        ErrorKind::InvalidArgument,
        &["byte 4", "aligned to 8"],
    );
    fails(
        words.cast::<()>(),
        ErrorKind::InvalidArgument,
        &["it takes 0"],
    );
}

#[test]
fn a_buffer_that_cannot_be_exported_says_why() {
    let device = device();
    let mut buffer = device.rdma_buffer::<u32>(1000).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [0; 1000]);
    device
        .copy(&mut buffer, &device.upload(&[7; 1000]).unwrap())
        .unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [7; 1000]);

    fails(
        device.zeros::<u8>(1).unwrap().export_dma_buf(),
        ErrorKind::Unsupported,
        &["pool", "`device.rdma_buffer"],
    );
    fails(
        device.rdma_buffer::<u8>(0).unwrap().export_dma_buf(),
        ErrorKind::InvalidArgument,
        &["empty"],
    );
    fails(
        device.rdma_buffer::<u64>(usize::MAX / 2),
        ErrorKind::OutOfMemory,
        &["cannot allocate"],
    );
    let simulated = Device::simulator().unwrap().rdma_buffer::<u8>(1).unwrap();
    fails(
        simulated.export_dma_buf(),
        ErrorKind::Unsupported,
        &["the simulator"],
    );
}

#[test]
#[ignore = "needs a GPU with DMA-BUF"]
fn an_exported_buffer_is_a_dma_buf_that_outlives_it() {
    use std::io::{Seek, SeekFrom};
    let device = Device::gpu(0).unwrap();
    let exported = device
        .rdma_buffer::<u32>(750_001)
        .unwrap()
        .export_dma_buf()
        .unwrap();
    device.synchronize().unwrap();
    let bytes = exported.bytes();
    let mut file = std::fs::File::from(std::os::fd::OwnedFd::from(exported));
    assert_eq!(
        bytes,
        3_000_004usize.next_multiple_of(rustix::param::page_size())
    );
    assert_eq!(file.seek(SeekFrom::End(0)).unwrap(), bytes as u64);
    // `DMA_BUF_MAGIC`.
    assert_eq!(rustix::fs::fstatfs(&file).unwrap().f_type, 0x444d_4142);
}

#[test]
fn a_stream_lends_its_workspace_again_but_not_twice_at_once_or_to_a_graph() -> warpsmith::Result<()>
{
    let stream = device().stream()?;
    let address = |length| {
        stream
            .workspace::<f32>(length)
            .map(|lent| lent.as_slice().as_device_ptr())
    };
    let first = address(100)?;
    assert_eq!(address(50)?, first);
    let held = stream.workspace::<f32>(100)?;
    assert_ne!(address(100)?, first);
    drop(held);
    stream.capture(|| {
        assert_ne!(address(100)?, first);
        assert_eq!(address(100)?, address(10)?);
        Ok(())
    })?;
    fails(
        stream.workspace::<f32>(usize::MAX),
        ErrorKind::OutOfMemory,
        &[],
    );
    Ok(())
}

#[test]
fn a_workspace_that_a_graph_has_used_is_not_lent_again() -> warpsmith::Result<()> {
    #[kernel]
    fn write(words: &mut [u32], value: u32) {
        words[0] = value;
    }
    let stream = device().stream()?;
    let grid = Grid::new(1, 1);
    let mut first = stream.workspace::<u32>(1)?;
    let graph = stream.capture(|| write::launch(&stream, grid, &mut first.overwritten(), 7))?;
    drop(first);
    let mut second = stream.workspace::<u32>(1)?;
    write::launch(&stream, grid, &mut second.overwritten(), 1)?;
    graph.launch()?;
    assert_eq!(second.as_slice().to_vec()?, [1]);
    let address = second.as_slice().as_device_ptr();
    drop(second);
    assert_eq!(
        stream.workspace::<u32>(1)?.as_slice().as_device_ptr(),
        address
    );
    Ok(())
}
