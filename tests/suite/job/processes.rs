//! Calls and failures among the processes of one host.

use super::{Job, join, options, pass};
use crate::{fails, waiting};
use std::time::Duration;
use warpsmith::collective::{Communicator, JobId, Member, ReduceOp};
use warpsmith::{ErrorKind, Result};

#[test]
fn two_jobs_at_once_each_get_their_own_results() {
    let _lock = waiting();
    let Some(job) = Job::new(|member| {
        let communicator = Communicator::from_env()?;
        let scale = std::env::var("SCALE").unwrap().parse::<u32>().unwrap();
        let device = communicator.device();
        let rank = member.rank() as u32;
        let input = device.upload(&Vec::from_iter(
            (0..300).map(|index| scale * (index + rank)),
        ))?;
        let mut output = device.zeros(300)?;
        communicator.all_reduce(&input, &mut output, ReduceOp::Sum)?;
        assert_eq!(
            output.to_vec()?,
            Vec::from_iter((0..300).map(|index| scale * (2 * index + 1)))
        );

        // A second communicator has the same identifier.
        let second = options().join(&device.stream()?, member)?;
        second.send_recv(&input, 1 - member.rank(), &mut output, 1 - member.rank())?;
        assert_eq!(
            output.to_vec()?,
            Vec::from_iter((0..300).map(|index| scale * (index + 1 - rank)))
        );
        Ok(())
    }) else {
        return;
    };
    let other = Job(JobId::random());
    pass(
        [
            (&job, 0, "1"),
            (&other, 0, "7"),
            (&other, 1, "7"),
            (&job, 1, "1"),
        ]
        .map(|(job, rank, scale)| job.start_with(rank, 2, &[("SCALE", scale)])),
    );
}

/// Says that it is under way, and then makes calls until one fails.
pub fn until_it_fails(
    communicator: &Communicator,
    mut call: impl FnMut() -> Result<()>,
) -> Result<()> {
    call().and_then(|()| communicator.synchronize())?;
    println!("under way");
    loop {
        call().and_then(|()| communicator.stream().synchronize())?;
    }
}

#[test]
fn a_killed_rank_is_named_even_after_rank_0_has_left() {
    let _lock = waiting();
    let Some(job) = Job::new(|member| {
        let communicator = join(member, options())?;
        let device = communicator.device();
        let other = 3 - member.rank();
        let input = device.upload(&[1u8; 100])?;
        let mut output = device.zeros(100)?;
        if member.rank() > 0 {
            let outcome = until_it_fails(&communicator, || {
                communicator.send_recv(&input, other, &mut output, other)
            });
            fails(
                outcome,
                ErrorKind::PeerFailed,
                &["the process of rank 2 was killed"],
            );
            fails(communicator.barrier(), ErrorKind::PeerFailed, &["rank 2"]);
            assert_eq!(input.to_vec()?, [1; 100]);
        }
        Ok(())
    }) else {
        return;
    };
    let mut ranks = job.start_on("aaa");
    pass([ranks.remove(0)]);
    ranks
        .iter_mut()
        .for_each(|rank| rank.wait_until_it_says("under way"));
    drop(ranks.pop());
    pass(ranks);
}

/// Each kind of failure in turn, where the last rank is at fault.
pub fn fail_in_each_way(member: &Member) -> Result<()> {
    let device = member.open_device()?;
    let last = member.rank_count() - 1;
    let is_last = member.rank() == last;
    let named = &*format!("rank {last}");
    let connect = || options().join(&device, member);
    let barrier = |communicator: &Communicator| {
        communicator
            .barrier()
            .and_then(|()| communicator.synchronize())
    };
    let until_broken = |communicator: &Communicator| loop {
        communicator.status()?;
        std::thread::sleep(Duration::from_millis(5));
    };

    let communicator = connect()?;
    let mut data = device.zeros::<u16>(member.rank_count() * if is_last { 3 } else { 2 })?;
    let outcome = communicator
        .all_gather_in_place(&mut data)
        .and_then(|()| communicator.synchronize());
    fails(
        outcome,
        ErrorKind::RankMismatch,
        &[
            "called `all_gather` of 2 `u16`, but",
            &format!("{named} called `all_gather` of 3 `u16`"),
        ],
    );
    drop(communicator);

    let communicator = connect()?;
    if is_last {
        communicator.abort();
    }
    fails(barrier(&communicator), ErrorKind::Aborted, &[named]);
    drop(communicator);

    let communicator = connect()?;
    if !is_last {
        fails(
            barrier(&communicator),
            ErrorKind::PeerFailed,
            &[&format!("{named} dropped its communicator")],
        );
    }
    drop(communicator);

    let mut communicator = connect()?;
    communicator.set_timeout(Duration::from_millis(500));
    let outcome = if is_last {
        until_broken(&communicator)
    } else {
        barrier(&communicator)
    };
    fails(outcome, ErrorKind::Timeout, &[named, "500ms"]);
    Ok(())
}

#[test]
fn a_mismatch_an_abort_a_drop_and_a_timeout_reach_every_process() {
    let _lock = waiting();
    let Some(job) = Job::new(fail_in_each_way) else {
        return;
    };
    pass(job.start_on("aa"));
}
