//! A failure is an error on every rank, which names the cause.

use super::{connect, options, tiny};
use crate::{device, fails, waiting};
use std::time::{Duration, Instant};
use warpsmith::Result;
use warpsmith::collective::{
    Algorithm, Communicator, Protocol,
    ReduceOp::{Max, Sum},
};
use warpsmith::prelude::*;

const BRIEFLY: Duration = Duration::from_millis(300);

/// Checks that these ranks fail so, that the next call does too, and that a new communicator works.
#[track_caller]
fn all_fail(
    device: &Device,
    ranks: &[&Communicator],
    kind: ErrorKind,
    parts: &[&str],
) -> Result<()> {
    for rank in ranks {
        fails(rank.stream().synchronize(), kind, parts);
        fails(rank.synchronize(), kind, parts);
        fails(rank.barrier(), kind, parts);
    }
    let mut buffers = [device.upload(&[1u32])?, device.upload(&[2])?];
    connect(device, 2, tiny())?
        .iter()
        .zip(&mut buffers)
        .try_for_each(|(rank, x)| rank.all_reduce_in_place(x, Sum))?;
    assert_eq!(buffers[1].to_vec()?, [3]);
    Ok(())
}

#[test]
fn ranks_that_disagree_get_an_error_that_names_both_sides() -> Result<()> {
    type Call = fn(&mut Communicator, &mut Buffer<u32>) -> Result<()>;
    let _lock = waiting();
    let device = device();
    let sum: Call = |rank, x| rank.all_reduce_in_place(x, Sum);
    let cases: [(Call, Call, &[&str]); 7] = [
        (
            sum,
            |rank, x| rank.all_reduce_in_place(&mut x.slice_mut(..5)?, Sum),
            &[
                "`all_reduce` of 3000 `u32` with sum",
                "rank 2 called `all_reduce` of 5 `u32`",
            ],
        ),
        (
            sum,
            |rank, x| rank.all_reduce_in_place(x, Max),
            &["with sum, but rank 2", "with max"],
        ),
        (
            sum,
            |rank, _| rank.all_reduce_in_place(&mut rank.stream().zeros::<f32>(3000)?, Sum),
            &["`u32`", "3000 `f32`"],
        ),
        (
            sum,
            |rank, x| rank.all_gather_in_place(x),
            &["rank 2 called `all_gather` of 1000 `u32`"],
        ),
        (
            sum,
            |rank, x| rank.send(x, 0),
            &[
                "rank 0 called `all_reduce`",
                "rank 2 called `send` of 3000 `u32` to rank 0",
            ],
        ),
        (
            |rank, x| rank.broadcast_in_place(&mut x.slice_mut(..1)?, 0),
            |rank, x| rank.broadcast_in_place(&mut x.slice_mut(..1)?, 2),
            &["root 0", "root 2"],
        ),
        (
            |rank, x| rank.all_reduce_in_place(&mut x.slice_mut(..5)?, Sum),
            |rank, x| {
                rank.set_algorithm(Algorithm::Ring);
                rank.all_reduce_in_place(&mut x.slice_mut(..5)?, Sum)
            },
            &["by one shot", "by the LL ring"],
        ),
    ];
    for (usual, odd, parts) in cases {
        let mut ranks = connect(&device, 3, tiny())?;
        let mut buffers = [
            device.zeros(3000)?,
            device.zeros(3000)?,
            device.zeros(3000)?,
        ];
        for ((rank, buffer), call) in ranks.iter_mut().zip(&mut buffers).zip([usual, usual, odd]) {
            call(rank, buffer)?;
        }
        all_fail(
            &device,
            &Vec::from_iter(&ranks),
            ErrorKind::RankMismatch,
            parts,
        )?;
    }
    Ok(())
}

#[test]
fn each_ranks_thread_gets_its_own_outcome_from_its_buffer() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let run = |lengths: [usize; 2]| {
        let ranks = connect(&device, 2, tiny())?;
        let work = |rank: &Communicator| {
            std::thread::sleep(Duration::from_millis(50 * rank.rank() as u64));
            let mut x = device.upload(&vec![1u32; lengths[rank.rank()]])?;
            rank.all_reduce_in_place(&mut x, Sum)
                .and_then(|()| x.to_vec())
        };
        Ok(std::thread::scope(|scope| {
            [0, 1]
                .map(|rank| &ranks[rank])
                .map(|rank| scope.spawn(move || work(rank)))
                .map(|one| one.join().unwrap())
        }))
    };
    assert_eq!(run([2, 2])?.map(Result::unwrap), [[2, 2], [2, 2]]);
    run([4, 3]).map(|outcomes| {
        _ = outcomes.map(|outcome| fails(outcome, ErrorKind::RankMismatch, &["of 3 `u32`"]))
    })
}

#[test]
fn new_ranks_work_on_streams_whose_failure_nothing_has_waited_for() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let streams = [device.stream()?, device.stream()?];
    let mut x = device.zeros::<u32>(4)?;
    let ranks = tiny().connect(&streams)?;
    ranks[0]
        .barrier()
        .and_then(|()| ranks[1].all_reduce_in_place(&mut x, Sum))?;
    drop(ranks);
    tiny()
        .connect(&streams)?
        .iter()
        .try_for_each(Communicator::barrier)
        .and_then(|()| device.synchronize())
}

#[test]
fn a_call_that_cannot_be_compiled_is_named_by_the_others() -> Result<()> {
    fn unmarked(a: u32, b: u32) -> u32 {
        a ^ b
    }
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 2, tiny())?;
    let mut x = device.zeros::<u32>(4)?;
    fails(
        ranks[1].all_reduce_in_place(&mut x, unmarked),
        ErrorKind::Compile,
        &["unmarked"],
    );
    fails(
        ranks[0].barrier(),
        ErrorKind::PeerFailed,
        &["rank 1 could not compile or launch a call"],
    );
    Ok(())
}

#[test]
fn a_receive_of_another_length_fails_on_both_sides() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 2, tiny())?;
    let x = device.zeros::<u8>(10)?;
    let mut y = device.zeros::<u8>(12)?;
    ranks[1]
        .send(&x, 0)
        .and_then(|()| ranks[0].recv(&mut y, 1))?;
    let parts = [
        "rank 0 called `recv` of 12 `u8` from rank 1, but rank 1 called `send` of 10 `u8` to rank 0",
    ];
    all_fail(
        &device,
        &[&ranks[0], &ranks[1]],
        ErrorKind::RankMismatch,
        &parts,
    )
}

#[test]
fn a_rank_that_never_arrives_is_named_by_all() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for count in [4, 4000] {
        let ranks = connect(&device, 4, tiny().timeout(BRIEFLY))?;
        let start = Instant::now();
        let mut buffers = (0..3)
            .map(|_| device.zeros::<u32>(count))
            .collect::<Result<Vec<_>>>()?;
        [0, 2, 3]
            .into_iter()
            .zip(&mut buffers)
            .try_for_each(|(rank, x)| ranks[rank].all_reduce_in_place(x, Sum))?;
        all_fail(
            &device,
            &[&ranks[0], &ranks[2], &ranks[3]],
            ErrorKind::Timeout,
            &["rank 1 did not arrive within 300ms"],
        )?;
        assert!(start.elapsed() >= BRIEFLY);
        fails(
            ranks[1].barrier().and_then(|()| device.synchronize()),
            ErrorKind::Timeout,
            &["rank 1 did not arrive"],
        );
    }
    Ok(())
}

#[test]
fn ranks_that_both_send_first_are_told_that_they_wait_for_each_other() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 2, tiny())?;
    let x = device.zeros::<u8>(10)?;
    ranks[0].send(&x, 1).and_then(|()| ranks[1].send(&x, 0))?;
    all_fail(
        &device,
        &[&ranks[0], &ranks[1]],
        ErrorKind::Deadlock,
        &["wait for each other", "rank 0", "rank 1", "`send_recv`"],
    )
}

/// Rank 1 panics in so many of its threads, between two reductions.
#[kernel]
fn stumble(ranks: &Communicator, data: &mut [u32], threads: usize) {
    ranks.with_channel(Protocol::Fifo, 0, |channel| {
        channel.all_reduce(data, &Sum)?;
        assert!(
            ranks.rank() != 1 || block::thread_rank() >= threads,
            "stumbled"
        );
        channel.all_reduce(data, &Sum)
    });
}

#[test]
fn a_rank_that_panics_is_named_by_the_others() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for threads in [1, 64] {
        let ranks = connect(&device, 4, tiny())?;
        let mut buffers = (0..4)
            .map(|_| device.zeros(500))
            .collect::<Result<Vec<_>>>()?;
        ranks.iter().zip(&mut buffers).try_for_each(|(rank, x)| {
            stumble::launch(rank.stream(), Grid::new(1, 64), rank, x, threads)
        })?;
        fails(
            ranks[1].stream().synchronize(),
            ErrorKind::Panic,
            &["stumbled"],
        );
        all_fail(
            &device,
            &[&ranks[0], &ranks[2], &ranks[3]],
            ErrorKind::PeerFailed,
            &["a kernel of rank 1 panicked", "stumbled"],
        )?;
    }
    Ok(())
}

#[kernel]
fn produce(x: &mut [u32]) {
    x[100] = 1;
}

#[test]
fn what_a_failed_kernel_left_is_not_sent() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 2, tiny())?;
    let mut x = device.zeros::<u32>(4)?;
    let mut y = device.zeros::<u32>(4)?;
    produce::launch(ranks[0].stream(), Grid::new(1, 1), &mut x)?;
    ranks[0]
        .broadcast_in_place(&mut x, 0)
        .and_then(|()| ranks[1].broadcast_in_place(&mut y, 0))?;
    fails(
        ranks[0].stream().synchronize(),
        ErrorKind::Panic,
        &["index out of bounds"],
    );
    all_fail(
        &device,
        &[&ranks[1]],
        ErrorKind::PeerFailed,
        &["a kernel of rank 0 panicked"],
    )
}

#[test]
fn what_a_kernel_with_a_stray_access_left_is_not_sent() -> Result<()> {
    #[kernel]
    fn overrun(x: &mut [u32]) {
        x[0] = 1;
        // SAFETY: there is none, and the simulator stops it.
        unsafe { x.as_mut_ptr().add(1 << 20).write(1) };
    }
    let device = Device::simulator()?;
    let ranks = connect(&device, 2, tiny())?;
    let mut x = device.zeros::<u32>(4)?;
    let mut y = device.zeros::<u32>(4)?;
    let mut broadcast = |x: &mut Buffer<u32>| {
        ranks[0].broadcast_in_place(x, 0)?;
        ranks[1].broadcast_in_place(&mut y, 0)
    };
    // So that the next is queued before the host knows of the fault.
    broadcast(&mut x)?;
    overrun::launch(ranks[0].stream(), Grid::new(1, 1), &mut x)?;
    broadcast(&mut x)?;
    fails(y.to_vec(), ErrorKind::PeerFailed, &["rank 0"]);
    fails(x.to_vec(), ErrorKind::Fault, &["`overrun`"]);
    Ok(())
}

#[test]
fn a_rank_whose_thread_panics_or_that_is_dropped_is_named_at_once() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for (panics, part) in [
        (true, "the host thread of rank 1 panicked"),
        (
            false,
            "rank 1 dropped its communicator while rank 0 waits in `barrier`",
        ),
    ] {
        let mut ranks = connect(&device, 2, tiny())?;
        let other = ranks.pop();
        ranks[0].barrier()?;
        let thread = std::thread::spawn(move || assert!(other.is_some() && !panics, "on purpose"));
        assert_eq!(thread.join().is_err(), panics);
        all_fail(&device, &[&ranks[0]], ErrorKind::PeerFailed, &[part])?;
    }
    Ok(())
}

#[test]
fn an_abort_ends_every_wait() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 2, tiny())?;
    let mut x = device.zeros::<u32>(4000)?;
    (0..50).try_for_each(|_| ranks[0].all_reduce_in_place(&mut x, Sum))?;
    let handle = ranks[1].abort_handle();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(30));
        handle.abort();
    });
    all_fail(
        &device,
        &[&ranks[0]],
        ErrorKind::Aborted,
        &["rank 1 aborted"],
    )
}

#[test]
fn ranks_that_could_not_all_run_are_refused() -> Result<()> {
    let _lock = waiting();
    let device = device();
    fails(
        connect(&device, 0, options()),
        ErrorKind::InvalidArgument,
        &["1 to 16 ranks", "have 0"],
    );
    fails(
        connect(&device, 17, options()),
        ErrorKind::InvalidArgument,
        &["have 17"],
    );
    fails(
        connect(&device, 2, options().channels(65)),
        ErrorKind::InvalidArgument,
        &["2 to 64 channels"],
    );
    fails(
        connect(&device, 8, options().channels(64)),
        ErrorKind::CooperativeGridTooLarge,
        &["8 ranks of 64 channels"],
    );
    fails(
        Communicator::connect(&[&device, &device]),
        ErrorKind::InvalidArgument,
        &["ranks 0 and 1 have the same stream"],
    );
    fails(
        Communicator::connect(&[device, Device::simulator()?]),
        ErrorKind::Unsupported,
        &["no access to the memory"],
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn more_ranks_than_hardware_queues_are_refused() {
    crate::environment::in_child(&[("CUDA_DEVICE_MAX_CONNECTIONS", "2")], || {
        let parts = [
            "3 ranks share",
            "2 hardware queues",
            "CUDA_DEVICE_MAX_CONNECTIONS",
        ];
        fails(
            connect(&Device::gpu(0).unwrap(), 3, options()),
            ErrorKind::Unsupported,
            &parts,
        );
    });
}

#[test]
fn arguments_that_do_not_fit_are_refused_and_nothing_is_queued() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 2, tiny())?;
    let x = device.zeros::<u32>(5)?;
    let mut y = device.zeros::<u32>(3)?;
    let refused =
        |result: Result<()>, part| drop(fails(result, ErrorKind::InvalidArgument, &[part]));
    refused(
        ranks[0].all_reduce(&x, &mut y, Sum),
        "of one length, but they have 5 and 3",
    );
    refused(
        ranks[0].reduce_scatter(&x, &mut y.slice_mut(..2)?, Sum),
        "an input 2 times as long",
    );
    refused(ranks[0].all_gather(&x, &mut y), "an output 2 times as long");
    refused(
        ranks[0].all_to_all_in_place(&mut y),
        "a part for each of 2 ranks, but has 3",
    );
    refused(ranks[0].broadcast_in_place(&mut y, 2), "the root is rank 2");
    refused(ranks[0].send(&x, 0), "would wait for itself");
    refused(ranks[0].recv(&mut y, 9), "the sender is rank 9");
    refused(
        stumble::launch(&device, Grid::new(1, 32), &ranks[0], &mut y, 0),
        "not launched on its stream",
    );
    refused(
        stumble::launch(ranks[0].stream(), Grid::new(3, 32), &ranks[0], &mut y, 0),
        "at most 2 of at least 32",
    );
    ranks
        .iter()
        .try_for_each(Communicator::barrier)
        .and_then(|()| device.synchronize())
}
