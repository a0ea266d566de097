use crate::{device, fails};
use warpsmith::prelude::*;

const READ_LINE: u32 = line!() + 3;
#[device]
fn read(values: &[u32], index: usize) -> u32 {
    values[index]
}

const CALL_LINE: u32 = line!() + 4;
#[kernel]
fn gather(values: &[u32], indices: &[usize], out: &mut [u32]) {
    let i = global_thread_index();
    let value = read(values, indices[i]);
    sync_threads();
    out[i] = value;
}

#[test]
fn an_index_out_of_bounds_names_its_line_block_and_thread() {
    let device = device();
    let values = device.upload(&[7u32; 3]).unwrap();
    let mut out = device.zeros::<u32>(4 * 40).unwrap();
    let mut indices = vec![2; out.len()];
    indices[3 * 40 + 21] = 1 << 40;
    gather::launch(
        &device,
        Grid::new((2, 2), (20, 2)),
        &values,
        &device.upload(&indices).unwrap(),
        &mut out,
    )
    .unwrap();
    let message = "kernel `gather` panicked in block (1, 1, 0), thread (1, 1, 0): index out of bounds: the len is 3 but the index is 1099511627776";
    let error = fails(
        out.to_vec(),
        ErrorKind::Panic,
        &[message, &format!("at {}:{READ_LINE} in `read`", file!())],
    );
    let trace: Vec<_> = error
        .trace()
        .iter()
        .map(|frame| (frame.function, frame.file, frame.line))
        .collect();
    assert_eq!(
        trace,
        [("read", file!(), READ_LINE), ("gather", file!(), CALL_LINE)]
    );
    assert_eq!(
        [error.block(), error.thread()],
        [Some(Dim3 { x: 1, y: 1, z: 0 }); 2]
    );

    // The other threads got past their barrier.
    assert!(out.accept_spoiled().unwrap().is_some());
    assert_eq!(
        out.to_vec()
            .unwrap()
            .iter()
            .filter(|value| **value == 7)
            .count(),
        out.len() - 1
    );
}

#[kernel]
fn insist(limit: f32) {
    let value = global_thread_index() as f32;
    assert!(value < limit, "{value:.1} is over \"%s\" {{the limit}}");
}

#[test]
fn the_first_failure_comes_back_and_the_next_launch_works() {
    let device = device();
    for _ in 0..50 {
        insist::launch(&device, Grid::new(1, 4), 3.0).unwrap();
        insist::launch(&device, Grid::new(8, 256), 0.0).unwrap();
        fails(
            device.synchronize(),
            ErrorKind::Panic,
            &["thread (3, 0, 0): 3.0 is over \"%s\" {the limit}\n"],
        );
        insist::launch(&device, Grid::new(1, 4), 4.0).unwrap();
        device.synchronize().unwrap();
    }
}

#[test]
fn an_event_and_pinned_memory_report_a_failure_too() {
    let device = device();
    insist::launch(&device, Grid::new(1, 1), 0.0).unwrap();
    fails(
        device.as_stream().record().unwrap().synchronize(),
        ErrorKind::Panic,
        &["insist"],
    );
    let mut pinned = device.pinned::<u32>(1).unwrap();
    gather::launch(
        &device,
        Grid::new(1, 1),
        &device.zeros(0).unwrap(),
        &device.zeros(1).unwrap(),
        &mut pinned,
    )
    .unwrap();
    fails(pinned.as_slice(), ErrorKind::Panic, &["the len is 0"]);
}

#[test]
#[should_panic(expected = "only a kernel can call it")]
fn the_host_cannot_ask_for_its_thread() {
    thread_idx();
}
