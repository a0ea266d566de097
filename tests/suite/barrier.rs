use crate::{device, fails, opcodes, waiting};
use std::time::Duration;
use warpsmith::prelude::*;

/// In each round every thread checks what a thread of another block wrote.
#[kernel]
fn pass_round(barrier: &GlobalBarrier, values: &mut [usize], rounds: usize, failing_thread: usize) {
    let me = global_thread_index();
    let count = global_thread_count();
    for round in 0..rounds {
        values[me] = round * count + me;
        assert!(me != failing_thread || round != 1, "on purpose");
        barrier.arrive_and_wait();
        let other = (me + count / 2 + round) % count;
        assert_eq!(values[other], round * count + other);
        let arrival = barrier.arrive();
        barrier.wait(arrival);
    }
}

const NOBODY: usize = usize::MAX;

pub fn passes(
    on: &impl AsStream,
    barrier: &GlobalBarrier,
    grid: Grid,
    threads: usize,
    rounds: usize,
) {
    let mut values = on.as_stream().zeros(threads).unwrap();
    pass_round::launch(on, grid.cooperative(), barrier, &mut values, rounds, NOBODY).unwrap();
    assert!(
        values
            .to_vec()
            .unwrap()
            .into_iter()
            .eq((0..threads).map(|me| (rounds - 1) * threads + me))
    );
}

#[test]
fn one_barrier_orders_memory_for_every_shape() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    passes(&device, &barrier, Grid::new(1, 1), 1, 5);
    passes(&device, &barrier, Grid::new(7, 33), 231, 5);
    passes(&device, &barrier, Grid::new((2, 3, 2), (5, 3, 2)), 360, 5);
    passes(&device, &barrier, Grid::new((1, 1, 9), (1, 1, 64)), 576, 5);
    passes(&device, &barrier, Grid::new(3, 1024), 3072, 3);
}

#[test]
fn grouped_and_ungrouped_grids_share_one_barrier() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    for blocks in [1025, 1024, 1201, 3, 1040] {
        passes(&device, &barrier, Grid::new(blocks, 2), 2 * blocks, 2);
    }
}

#[test]
fn the_barrier_releases_and_acquires_at_gpu_scope() {
    let found = opcodes(count_phases::compile(Arch::SM_80));
    let expected = [
        "atom.acq_rel.gpu.global.add.u32",
        "atom.release.gpu.global.add.u32",
        "fence.acq_rel.gpu",
        "red.relaxed.gpu.global.add.u32",
        "ld.acquire.gpu.global.b32",
        "bar.sync",
        "bar.red.or.pred",
    ];
    assert!(
        expected
            .iter()
            .all(|opcode| found.iter().any(|found| found == opcode)),
        "{found:?}"
    );
}

#[test]
fn the_largest_cooperative_grid_runs_and_one_block_more_is_refused() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    let blocks = pass_round::max_resident_blocks(&device, 2).unwrap();
    assert!(blocks >= device.properties().multiprocessors);
    passes(
        &device,
        &barrier,
        Grid::new(blocks, 2),
        2 * blocks as usize,
        2,
    );

    let result = pass_round::launch(
        &device,
        Grid::new(blocks + 1, 2).cooperative(),
        &barrier,
        &mut device.zeros(0).unwrap(),
        0,
        0,
    );
    fails(
        result,
        ErrorKind::CooperativeGridTooLarge,
        &[
            &format!("at most {blocks} fit"),
            "pass_round::max_resident_blocks",
        ],
    );
}

#[kernel]
fn count_phases(barrier: &GlobalBarrier, counter: &mut u32, phases: u32) {
    for phase in 0..phases {
        if global_thread_index() == (phase as usize * 37) % global_thread_count() {
            *counter += 1;
        }
        barrier.arrive_and_wait();
    }
}

#[test]
fn barrier_survives_reuse_after_an_odd_phase() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    let mut counter = device.zeros(1).unwrap();
    for phases in [1, 3, 2, 7, 0, 101] {
        count_phases::launch(
            &device,
            Grid::new(5, 32).cooperative(),
            &barrier,
            &mut counter,
            phases,
        )
        .unwrap();
    }
    assert_eq!(counter.to_vec().unwrap(), [114]);
}

#[test]
fn threads_can_share_a_barrier_on_their_own_streams() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    std::thread::scope(|scope| {
        for blocks in 2..6 {
            let stream = device.stream().unwrap();
            let barrier = &barrier;
            scope.spawn(move || {
                (0..5).for_each(|_| passes(&stream, barrier, Grid::new(blocks, 8), blocks * 8, 3))
            });
        }
    });
}

#[test]
fn a_barrier_needs_a_cooperative_launch_on_its_own_device() {
    let device = device();
    let other = Device::simulator().unwrap();
    let barrier = GlobalBarrier::new(&device).unwrap();
    let mut counter = other.zeros(1).unwrap();
    let plain = count_phases::launch(
        &device,
        Grid::new(2, 1),
        &barrier,
        &mut device.zeros(1).unwrap(),
        1,
    );
    fails(
        plain,
        ErrorKind::NotCooperative,
        &["`count_phases` takes a `GlobalBarrier`", ".cooperative()"],
    );
    let foreign = count_phases::launch(
        &other,
        Grid::new(2, 1).cooperative(),
        &barrier,
        &mut counter,
        1,
    );
    fails(
        foreign,
        ErrorKind::WrongDevice,
        &["argument `barrier` of `count_phases`"],
    );
}

#[test]
fn a_panic_ends_the_blocks_that_wait_and_the_barrier_works_again() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    let mut values = device.zeros(6 * 64).unwrap();
    // A leader, another lane of its warp, and a thread of another warp.
    for failing in [128, 129, 191] {
        device.fill_zero(&mut values).unwrap();
        pass_round::launch(
            &device,
            Grid::new(6, 64).cooperative(),
            &barrier,
            &mut values,
            1000,
            failing,
        )
        .unwrap();
        let error = fails(
            device.synchronize(),
            ErrorKind::Panic,
            &["on purpose", file!()],
        );
        assert_eq!(
            (error.block().unwrap().x, error.thread().unwrap().x),
            (2, failing as u32 - 128)
        );
        passes(&device, &barrier, Grid::new(6, 64), 6 * 64, 3);
    }
}

#[test]
fn a_barrier_that_failed_on_one_stream_works_on_another_before_anyone_has_looked() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    let stream = device.stream().unwrap();
    let mut values = device.zeros(4).unwrap();
    let mut counter = device.zeros(1).unwrap();
    pass_round::launch(
        &device,
        Grid::new(4, 1).cooperative(),
        &barrier,
        &mut values,
        9,
        2,
    )
    .unwrap();
    count_phases::launch(
        &stream,
        Grid::new(4, 1).cooperative(),
        &barrier,
        &mut counter,
        9,
    )
    .unwrap();
    stream.synchronize().unwrap();
    assert_eq!(counter.to_vec().unwrap(), [9]);
    fails(device.synchronize(), ErrorKind::Panic, &["on purpose"]);
}

#[kernel]
pub fn one_block_leaves(barrier: &GlobalBarrier) {
    if block_idx().x != 1 {
        barrier.arrive_and_wait();
    }
}

#[test]
fn a_timeout_turns_a_missing_block_into_an_error() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    one_block_leaves::launch(
        &device,
        Grid::new(3, 40)
            .cooperative()
            .timeout(Duration::from_millis(20)),
        &barrier,
    )
    .unwrap();
    fails(
        device.synchronize(),
        ErrorKind::Timeout,
        &["timeout", "in `one_block_leaves`"],
    );
    passes(&device, &barrier, Grid::new(3, 40), 120, 2);
}

#[kernel]
fn until_done(barrier: &GlobalBarrier, empty: &[u32], done: &mut u32, leader_leaves: bool) {
    while *done == 0 {
        if leader_leaves && thread_idx().x == 0 {
            return;
        }
        barrier.arrive_and_wait();
        if thread_idx().x == 1 {
            *done = empty[0];
        }
        barrier.arrive_and_wait();
    }
}

#[test]
fn a_loop_of_barriers_fails_when_a_thread_panics_or_the_leader_leaves() {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device).unwrap();
    let empty = device.zeros(0).unwrap();
    for (leader_leaves, cause) in [
        (false, "index out of bounds"),
        (true, "ended before the barrier"),
    ] {
        let mut done = device.zeros(1).unwrap();
        until_done::launch(
            &device,
            Grid::new(1, 32).cooperative(),
            &barrier,
            &empty,
            &mut done,
            leader_leaves,
        )
        .unwrap();
        fails(device.synchronize(), ErrorKind::Panic, &[cause]);
    }
}
