//! Processes that pose as several hosts. On a GPU, NCCL runs between them.

use super::processes::{fail_in_each_way, until_it_fails};
use super::{Job, join, options, pass};
use crate::{fails, waiting};
use rustix::process::{Pid, Signal, kill_process};
use std::time::Duration;
use warpsmith::Result;
use warpsmith::collective::{Communicator, Member, Protocol, ReduceOp, Tuning};
use warpsmith::prelude::*;

const RANKS: usize = 4;
/// With a staging buffer of 256 bytes, the last takes several pieces.
const LENGTHS: [usize; 4] = [0, 1, 8, 71];

fn value(rank: usize, index: usize) -> i32 {
    (crate::random::mix((rank << 32 | index) as u64) % 2000) as i32 - 1000
}

fn values(rank: usize, len: usize) -> Vec<i32> {
    (0..len).map(|index| value(rank, index)).collect()
}

fn sums(indices: std::ops::Range<usize>) -> Vec<i32> {
    indices
        .map(|index| (0..RANKS).map(|rank| value(rank, index)).sum())
        .collect()
}

/// Each of the sums is far too large for an `i64`.
fn averages_long_integers(communicator: &Communicator) -> Result<()> {
    let own = |rank: usize, index: usize| {
        let step = (rank * 7 + index) as i64 * 0x1_7654_3211;
        [i64::MAX - step, i64::MIN + step][index % 2]
    };
    let mean = |index| {
        let sum: i128 = (0..RANKS).map(|rank| i128::from(own(rank, index))).sum();
        (sum / RANKS as i128) as i64
    };
    let rank = communicator.rank();
    let input = Vec::from_iter((0..3 * RANKS).map(|index| own(rank, index)));
    let mut data = communicator.device().upload(&input)?;
    let mut part = communicator.device().zeros(3)?;
    communicator.reduce_scatter(&data, &mut part, ReduceOp::Average)?;
    communicator.all_reduce_in_place(&mut data, ReduceOp::Average)?;
    let expected = Vec::from_iter((0..3 * RANKS).map(mean));
    assert_eq!(data.to_vec()?, expected);
    assert_eq!(part.to_vec()?, expected[3 * rank..][..3]);
    Ok(())
}

fn reduces(communicator: &Communicator, len: usize) -> Result<()> {
    let device = communicator.device();
    let rank = communicator.rank();
    let input = device.upload(&values(rank, RANKS * len))?;
    let poison = || device.upload(&vec![i32::MIN; len]);
    let mut output = poison()?;
    let mut data = device.upload(&values(rank, len))?;
    communicator.all_reduce(&input.slice(..len)?, &mut output, ReduceOp::Sum)?;
    assert_eq!(output.to_vec()?, sums(0..len));
    communicator.all_reduce_in_place(&mut data, ReduceOp::Average)?;
    assert_eq!(
        data.to_vec()?,
        Vec::from_iter(sums(0..len).iter().map(|sum| sum / RANKS as i32))
    );

    let mut output = poison()?;
    communicator.reduce(&input.slice(..len)?, &mut output, ReduceOp::Sum, 1)?;
    assert_eq!(
        output.to_vec()?,
        if rank == 1 {
            sums(0..len)
        } else {
            vec![i32::MIN; len]
        }
    );
    communicator.reduce_scatter(&input, &mut output, ReduceOp::Sum)?;
    let own = rank * len..(rank + 1) * len;
    let mut data = input;
    let mut expected = values(rank, RANKS * len);
    assert_eq!(output.to_vec()?, sums(own.clone()));
    communicator.reduce_scatter_in_place(&mut data, ReduceOp::Sum)?;
    expected[own.clone()].copy_from_slice(&sums(own));
    assert_eq!(data.to_vec()?, expected);
    Ok(())
}

fn copies<T: Scalar>(communicator: &Communicator, len: usize) -> Result<()> {
    let device = communicator.device();
    let rank = communicator.rank();
    let of = |rank| Vec::from_iter(values(rank, len).into_iter().map(Scalar::cast::<T>));
    let input = device.upload(&of(rank))?;
    let mut output = device.upload(&vec![T::MAX; RANKS * len])?;
    communicator.all_gather(&input, &mut output)?;
    assert_eq!(output.to_vec()?, Vec::from_iter((0..RANKS).flat_map(of)));
    let own_only = (0..RANKS).flat_map(|other| {
        if other == rank {
            of(rank)
        } else {
            vec![T::MAX; len]
        }
    });
    output.copy_from_slice(&Vec::from_iter(own_only))?;
    communicator.all_gather_in_place(&mut output)?;
    assert_eq!(output.to_vec()?, Vec::from_iter((0..RANKS).flat_map(of)));
    for root in [1, 2] {
        let mut data = device.upload(&vec![T::MAX; len])?;
        communicator.broadcast(&input, &mut data, root)?;
        assert_eq!(data.to_vec()?, of(root));
    }
    Ok(())
}

#[device]
fn either(a: u32, b: u32) -> u32 {
    a | b
}

#[kernel]
fn fused(communicator: &Communicator) {
    communicator.with_channel(Protocol::Fifo, 0, |_| Ok(()));
}

fn refuses(communicator: &Communicator) -> Result<()> {
    let device = communicator.device();
    let unsupported = ErrorKind::Unsupported;
    let mut data = device.zeros::<u32>(RANKS)?;
    fails(
        communicator.all_reduce_in_place(&mut data, either),
        unsupported,
        &["either", "across hosts", "NCCL"],
    );
    fails(
        communicator.all_reduce_in_place(&mut data.cast_mut::<i16>()?, ReduceOp::Max),
        unsupported,
        &["`i16`"],
    );
    fails(
        communicator.all_to_all_in_place(&mut data),
        unsupported,
        &["`all_to_all` does not work across hosts"],
    );
    fails(
        communicator.send(&data, 0),
        unsupported,
        &["`send` and `recv` do not work across hosts"],
    );
    fails(
        communicator.all_gather_in_place(&mut data.slice_mut(1..)?),
        ErrorKind::InvalidArgument,
        &["each of 4 ranks"],
    );
    fails(
        communicator.broadcast_in_place(&mut data, RANKS),
        ErrorKind::InvalidArgument,
        &["0 to 3"],
    );
    Ok(())
}

fn gives_what_one_host_does(member: &Member) -> Result<()> {
    // SAFETY: the slot and LL sizes are the defaults.
    let communicator = join(member, unsafe {
        options().tuning(Tuning {
            staging_bytes: 256,
            ..Tuning::default()
        })
    })?;
    let device = communicator.device();
    let rank = member.rank();
    assert_eq!(
        (
            communicator.rank(),
            communicator.rank_count(),
            communicator.host_count()
        ),
        (rank, RANKS, 2)
    );
    refuses(&communicator)?;
    averages_long_integers(&communicator)?;
    for len in LENGTHS {
        reduces(&communicator, len)?;
        copies::<u8>(&communicator, len)?;
        copies::<u64>(&communicator, len)?;
    }

    // Any two of these would round the ones away.
    let mut data = device.upload(
        &[bf16::from_f32(if rank == 0 {
            256.0
        } else {
            [0.75, 0.5, 0.75][rank - 1]
        }); 3],
    )?;
    communicator.all_reduce_in_place(&mut data, ReduceOp::Sum.in_f32())?;
    assert_eq!(data.to_vec()?, [bf16::from_f32(258.0); 3]);

    let mut data = device.upload(&[1; 5])?;
    let graph = device.capture(|| communicator.all_reduce_in_place(&mut data, ReduceOp::Sum))?;
    (0..3).try_for_each(|_| graph.launch())?;
    assert_eq!(data.to_vec()?, [64; 5]);
    communicator
        .barrier()
        .and_then(|()| communicator.synchronize())?;

    // A panic breaks the communicator, so no rank may still be using it.
    let last = join(member, options())?;
    let outcome = fused::launch(&last.device(), Grid::new(1, 32), &last)
        .and_then(|()| last.device().synchronize());
    assert!(
        outcome
            .unwrap_err()
            .to_string()
            .contains("needs all the ranks on one host")
    );
    Ok(())
}

#[test]
fn two_hosts_whose_ranks_alternate_give_what_one_host_does() {
    let _lock = waiting();
    let Some(job) = Job::new(gives_what_one_host_does) else {
        return;
    };
    pass(job.over_tcp().start_on("abba"));
}

#[test]
fn one_thread_can_make_the_calls_of_two_ranks_in_turn() {
    let _lock = waiting();
    let Some(job) = Job::new(|process| {
        let device = process.open_device()?;
        let join = |place: usize| {
            options().join(
                &device.stream()?,
                &Member::new(process.job().clone(), 2 * process.rank() + place, RANKS)?,
            )
        };
        let ranks = std::thread::scope(|scope| {
            [0, 1]
                .map(|place| scope.spawn(move || join(place)))
                .map(|thread| thread.join())
        });
        let ranks = ranks.map(|rank| rank.unwrap().unwrap());
        // NCCL has other algorithms for other sizes.
        let lengths = [8, 3000, 1 << 17, 1 << 22];
        for &len in &lengths[..if device.properties().is_simulator {
            1
        } else {
            4
        }] {
            let mut data = ranks
                .each_ref()
                .map(|rank| rank.stream().upload(&values(rank.rank(), len)).unwrap());
            for (rank, data) in ranks.iter().zip(&mut data) {
                rank.stream()
                    .rehearse(|| rank.all_reduce_in_place(data, ReduceOp::Sum))?;
            }
            ranks
                .iter()
                .zip(&mut data)
                .try_for_each(|(rank, data)| rank.all_reduce_in_place(data, ReduceOp::Sum))?;
            assert!([data[0].to_vec()?, data[1].to_vec()?] == [sums(0..len), sums(0..len)]);
        }
        Ok(())
    }) else {
        return;
    };
    pass(job.over_tcp().start_on("ab"));
}

#[test]
fn a_mismatch_an_abort_a_drop_and_a_timeout_reach_the_other_host() {
    let _lock = waiting();
    let Some(job) = Job::new(fail_in_each_way) else {
        return;
    };
    pass(job.start_on("ab"));
}

#[kernel]
fn spoil(_data: &mut [u32]) {
    panic!("bad data");
}

#[test]
fn a_panic_and_then_a_killed_rank_are_named_on_every_host() {
    let _lock = waiting();
    let Some(job) = Job::new(|member| {
        let device = member.open_device()?;
        let named = "a kernel of rank 1 panicked";
        let communicator = options().join(&device, member)?;
        let mut data = device.zeros(8)?;
        if member.rank() == 1 {
            spoil::launch(&device, Grid::new(1, 1), &mut data)?;
        }
        let outcome = communicator
            .all_reduce_in_place(&mut data, ReduceOp::Sum)
            .and_then(|()| data.to_vec());
        match member.rank() {
            1 => assert!(
                outcome.is_err()
                    && communicator
                        .status()
                        .unwrap_err()
                        .to_string()
                        .contains(named)
            ),
            _ => _ = fails(outcome, ErrorKind::PeerFailed, &[named, "bad data"]),
        }
        drop(communicator);
        _ = device.synchronize();

        let communicator = options().join(&device, member)?;
        fails(
            until_it_fails(&communicator, || communicator.barrier()),
            ErrorKind::PeerFailed,
            &["the process of rank 3 was killed"],
        );
        Ok(())
    }) else {
        return;
    };
    let mut ranks = job.over_tcp().start_on("aabb");
    ranks
        .iter_mut()
        .for_each(|rank| rank.wait_until_it_says("under way"));
    drop(ranks.pop());
    pass(ranks);
}

#[test]
fn a_stopped_rank_is_named_and_not_those_that_wait_for_it() {
    let _lock = waiting();
    let Some(job) = Job::new(|member| {
        let mut communicator = join(member, options())?;
        let mut data = communicator.device().zeros::<u32>(8)?;
        communicator
            .all_reduce_in_place(&mut data, ReduceOp::Sum)
            .and_then(|()| communicator.synchronize())?;
        communicator.set_timeout(Duration::from_secs(2));
        let outcome = until_it_fails(&communicator, || {
            communicator.all_reduce_in_place(&mut data, ReduceOp::Sum)
        });
        let error = fails(outcome, ErrorKind::Timeout, &["rank 3"]).to_string();
        assert!(!error.contains("rank 1 did not"), "{error}");
        Ok(())
    }) else {
        return;
    };
    let mut ranks = job.over_tcp().start_on("aabb");
    ranks
        .iter_mut()
        .for_each(|rank| rank.wait_until_it_says("under way"));
    let stopped = ranks.pop().unwrap();
    kill_process(Pid::from_child(&stopped.0), Signal::STOP).unwrap();
    pass(ranks);
}

#[test]
fn hosts_with_different_numbers_of_ranks_are_refused() {
    let Some(job) = Job::new(|member| {
        fails(
            join(member, options()),
            ErrorKind::Unsupported,
            &["that of rank 0 has 2 and that of rank 2 has 1"],
        );
        Ok(())
    }) else {
        return;
    };
    pass(job.start_on("aab"));
}

#[test]
#[ignore = "needs a GPU, since the simulator does without NCCL"]
fn a_missing_nccl_is_an_error_on_every_rank() {
    let Some(job) = Job::new(|member| {
        let kind = if member.rank() == 1 {
            ErrorKind::NoNccl
        } else {
            ErrorKind::PeerFailed
        };
        fails(
            options().join(&Device::gpu(0)?, member),
            kind,
            &["WARPSMITH_NCCL is `/none`", "install NCCL"],
        );
        Ok(())
    }) else {
        return;
    };
    let second = job.start_with(1, 2, &[("NCCL_HOSTID", "b"), ("WARPSMITH_NCCL", "/none")]);
    pass([job.start_with(0, 2, &[("NCCL_HOSTID", "a")]), second]);
}
