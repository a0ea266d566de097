//! The ring's steps in a user's kernel.

use super::{connect, tiny};
use crate::{device, fails, waiting};
use std::time::Duration;
use warpsmith::Result;
use warpsmith::collective::{Communicator, Protocol, ReduceOp};
use warpsmith::prelude::*;

/// Each block makes a tile in shared memory, reduces it with a closure, and writes it back to
/// front.
#[kernel]
fn widest(ranks: &Communicator, output: &mut [[i32; 100]], #[comptime] protocol: Protocol) {
    let tile = shared_array::<i32, 100>();
    let me = block::thread_rank();
    ranks.with_channel(protocol, 100, |channel| {
        for i in (me..100).step_by(block::thread_count()) {
            tile[i] = ((i + block::index()) * (ranks.rank() + 1)) as i32
                * if ranks.rank() == 2 { -1 } else { 1 };
        }
        channel.all_reduce(tile, &|a: i32, b: i32| {
            if a.abs() > b.abs() { a } else { b }
        })?;
        (me..100)
            .step_by(block::thread_count())
            .for_each(|i| output[block::index()][i] = tile[99 - i]);
        Ok(())
    });
}

#[test]
fn a_kernel_reduces_shared_memory_with_any_size_of_block() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 3, tiny())?;
    for (protocol, threads) in [
        (Protocol::Fifo, 33),
        (Protocol::Fifo, 130),
        (Protocol::Flagged, 64),
    ] {
        let mut outputs = [device.zeros(2)?, device.zeros(2)?, device.zeros(2)?];
        for (rank, output) in ranks.iter().zip(&mut outputs) {
            widest::launch(rank.stream(), Grid::new(2, threads), rank, output, protocol)?;
        }
        let expected = [0, 1].map(|block| std::array::from_fn(|i| -3 * (99 - i as i32 + block)));
        outputs
            .iter()
            .try_for_each(|output| output.to_vec().map(|found| assert_eq!(found, expected)))?;
    }
    Ok(())
}

/// All pass `data` to the next rank. Then a chain from rank 0 to the last sums it, and the sum goes
/// on round to every rank.
#[kernel]
fn by_steps(ranks: &Communicator, data: &mut [u32], shifted: &mut [u32], tag: u64) {
    let rank = ranks.rank();
    let last = ranks.rank_count() - 1;
    ranks.with_channel(Protocol::Fifo, tag, |channel| {
        channel.send(data)?;
        channel.recv(shifted)?;
        match rank {
            0 => channel.reduce_send(data, &ReduceOp::Sum)?,
            _ if rank == last => return channel.recv_reduce_copy_send(data, &ReduceOp::Sum),
            _ => channel.recv_reduce_send(data, &ReduceOp::Sum)?,
        }
        if rank == last - 1 {
            channel.recv(data)
        } else {
            channel.recv_copy_send(data)
        }
    });
}

#[test]
fn a_kernel_can_take_the_steps_one_by_one() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let run = |length: usize, tags: [u64; 3]| {
        let ranks = connect(&device, 3, tiny())?;
        let pair = |value| Ok((device.upload(&vec![value; length])?, device.zeros(length)?));
        let mut buffers = [1, 10, 100]
            .into_iter()
            .map(pair)
            .collect::<Result<Vec<_>>>()?;
        for ((rank, (data, shifted)), tag) in ranks.iter().zip(&mut buffers).zip(tags) {
            by_steps::launch(rank.stream(), Grid::new(1, 64), rank, data, shifted, tag)?;
        }
        device.synchronize()?;
        buffers
            .iter()
            .map(|(data, shifted)| Ok((data.to_vec()?[length - 1], shifted.to_vec()?[0])))
            .collect::<Result<Vec<_>>>()
    };
    assert_eq!(run(1000, [0; 3])?, [(111, 100), (111, 1), (111, 10)]);
    fails(
        run(10, [5, 5, 6]),
        ErrorKind::RankMismatch,
        &["rank 2 called `with_channel` with the tag 6"],
    );
    assert!(
        run(2000, [0; 3])
            .unwrap_err()
            .to_string()
            .contains("a step of 2000 elements is longer than `step_len`")
    );
    Ok(())
}

#[device]
#[derive(Clone, Copy, PartialEq)]
enum Slip {
    None,
    SkipsBlock,
    SendsMore,
    ReceivesLess,
    IgnoresFailure,
    UsesLocal,
}

#[kernel]
fn slipping(ranks: &Communicator, data: &mut [[u32; 8]], #[comptime] slip: Slip) {
    if slip == Slip::SkipsBlock && block::index() == 1 {
        return;
    }
    let data = &mut data[block::index()];
    let mut local = [0u32];
    let room = ranks.with_channel(Protocol::Flagged, 0, |channel| {
        match slip {
            Slip::SendsMore => channel.send(data)?,
            Slip::ReceivesLess => channel
                .send(&data[..4])
                .and_then(|()| channel.recv(&mut data[..3]))?,
            Slip::IgnoresFailure => _ = channel.recv(data),
            Slip::UsesLocal => channel.all_reduce(&mut local, &ReduceOp::Sum)?,
            _ => {}
        }
        Ok(channel.step_len::<u32, _>(&ReduceOp::Sum))
    });
    // Half of 8 KiB is flags, two blocks share the rest, and the last step takes 16 bytes.
    assert_eq!(room, 512 - 4);
}

#[test]
fn a_slip_in_the_steps_is_an_error() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let run = |slip| {
        let ranks = connect(&device, 2, tiny().timeout(Duration::from_millis(300)))?;
        let mut buffers = [device.zeros(2)?, device.zeros(2)?];
        for (rank, data) in ranks.iter().zip(&mut buffers) {
            slipping::launch(rank.stream(), Grid::new(2, 32), rank, data, slip)?;
        }
        device.synchronize()
    };
    fails(
        run(Slip::SkipsBlock),
        ErrorKind::Timeout,
        &["every block of a kernel must call `with_channel`"],
    );
    for slip in [Slip::SendsMore, Slip::ReceivesLess] {
        assert!(
            run(slip)
                .unwrap_err()
                .to_string()
                .contains("did not receive the steps that rank")
        );
    }
    fails(
        run(Slip::IgnoresFailure),
        ErrorKind::Timeout,
        &["waited for each other"],
    );
    fails(
        run(Slip::UsesLocal),
        ErrorKind::Compile,
        &["a thread's own"],
    );
    run(Slip::None)
}
