//! The ranks that this process runs, which under a launcher are only some.

use super::Arguments;
use std::thread;
use warpsmith::Result;
use warpsmith::collective::{Communicator, Member};
use warpsmith::prelude::*;

/// Where a rank runs.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Site {
    pub process: u32,
    pub ordinal: u32,
    pub uuid: [u8; 16],
    host: [u8; 64],
    name: [u8; 64],
}

fn padded(text: &str) -> [u8; 64] {
    std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0))
}

impl Site {
    /// Of its host and of its device.
    pub fn names(&self) -> [String; 2] {
        [self.host, self.name].map(|text| {
            String::from_utf8_lossy(&text)
                .trim_end_matches('\0')
                .to_owned()
        })
    }
}

/// Gives this process's ranks, and where all the ranks are.
pub fn connect(arguments: &Arguments, member: &Member) -> Result<(Vec<Communicator>, Vec<Site>)> {
    let count = arguments.ngpus as usize;
    let options = arguments.options();
    let first = Device::open_nth(member.local_rank() * count)?;
    let gpus = if first.properties().is_simulator {
        1
    } else {
        Device::gpu_count()
    };
    let ordinal = |index: usize| (member.local_rank() * count + index) % gpus;
    let others = (1..gpus.min(count)).map(|index| Device::gpu(ordinal(index)));
    let devices = [Ok(first)]
        .into_iter()
        .chain(others)
        .collect::<Result<Vec<_>>>()?;
    let streams = devices
        .iter()
        .cycle()
        .take(count)
        .map(Device::stream)
        .collect::<Result<Vec<_>>>()?;

    let join = |index: usize| {
        let member = Member::new(
            member.job().clone(),
            member.rank() * count + index,
            member.rank_count() * count,
        )?;
        options.join(&streams[index], &member)
    };
    let ranks = match member.rank_count() {
        1 => options.connect(&streams),
        _ => thread::scope(|scope| {
            let threads: Vec<_> = (0..count)
                .map(|index| scope.spawn(move || join(index)))
                .collect();
            threads
                .into_iter()
                .map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        }),
    }?;

    let host = std::env::var("NCCL_HOSTID")
        .or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
    let host = padded(host.as_deref().unwrap_or("unknown").trim());
    let site = |(index, device): (usize, &Device)| {
        let process = std::process::id();
        let ordinal = ordinal(index) as u32;
        let properties = device.properties();
        Site {
            process,
            ordinal,
            uuid: properties.uuid,
            host,
            name: padded(&properties.name),
        }
    };
    let sites = gather(
        &ranks,
        devices
            .iter()
            .cycle()
            .take(count)
            .enumerate()
            .map(site)
            .collect(),
    )?;
    Ok((ranks, sites))
}

/// Waits for every stream, and gives the first failure.
pub fn synchronize(ranks: &[Communicator]) -> Result<()> {
    let outcomes: Vec<_> = ranks
        .iter()
        .map(|rank| rank.stream().synchronize())
        .collect();
    outcomes.into_iter().collect()
}

/// Waits until the other processes have got here too.
pub fn keep_pace(ranks: &[Communicator]) -> Result<()> {
    if ranks.len() == ranks[0].rank_count() {
        return Ok(());
    }
    ranks
        .iter()
        .try_for_each(Communicator::barrier)
        .and_then(|()| synchronize(ranks))
}

/// From a value for each of this process's ranks, those of all the ranks.
pub fn gather<T: Pod>(ranks: &[Communicator], own: Vec<T>) -> Result<Vec<T>> {
    let count = ranks[0].rank_count();
    if ranks.len() == count {
        return Ok(own);
    }
    let mut buffers = Vec::new();
    for (rank, value) in ranks.iter().zip(own) {
        let mut buffer = rank.stream().upload(&vec![value; count])?;
        rank.stream()
            .rehearse(|| rank.all_gather_in_place(&mut buffer))?;
        buffers.push(buffer);
    }
    ranks
        .iter()
        .zip(&mut buffers)
        .try_for_each(|(rank, buffer)| rank.all_gather_in_place(buffer))?;
    synchronize(ranks).and_then(|()| buffers[0].to_vec())
}
