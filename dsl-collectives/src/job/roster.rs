//! What each rank says of itself, and the hosts that this makes.

use crate::device::failure::hash;
use crate::options::Options;
use crate::{MAX_CHANNELS, MAX_RANKS};
use bytemuck::{Pod, Zeroable};
use std::os::unix::ffi::OsStringExt;
use warpsmith_runtime::{Error, ErrorKind, Properties, Result};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Card {
    host: u64,
    /// Stands for the options that all must have alike.
    options: u64,
    gpu: [u8; 16],
    multiprocessors: u32,
    is_simulator: u32,
}

// SAFETY: it is integers, with no padding.
unsafe impl Zeroable for Card {}
// SAFETY: as above.
unsafe impl Pod for Card {}

/// Processes are on one host if they can share a Unix socket, unless NCCL has been told otherwise.
fn host() -> u64 {
    let named = std::env::var_os("NCCL_HOSTID")
        .unwrap_or_default()
        .into_vec();
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let name = std::fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
    let network = std::fs::read_link("/proc/self/ns/net")
        .unwrap_or_default()
        .into_os_string()
        .into_vec();
    hash(&[named, boot, name, network].join(&0))
}

impl Card {
    pub fn new(options: &Options, device: &Properties) -> Self {
        Self {
            host: host(),
            options: hash(format!("{:?} {:?}", options.channels, options.tuning).as_bytes()),
            gpu: device.uuid,
            multiprocessors: device.multiprocessors,
            is_simulator: device.is_simulator.into(),
        }
    }
}

pub struct Roster {
    /// The ranks of each host. Both are in the order of the ranks.
    pub hosts: Vec<Vec<usize>>,
    /// The same on every host.
    pub channels: usize,
}

impl Roster {
    /// Every rank comes to the same result.
    pub fn new(cards: &[Card], options: &Options) -> Result<Self> {
        let differs =
            |part: fn(&Card) -> u64| cards.iter().position(|card| part(card) != part(&cards[0]));
        if let Some(rank) = differs(|card| card.is_simulator.into()) {
            let [simulated, real] = if cards[0].is_simulator != 0 {
                [0, rank]
            } else {
                [rank, 0]
            };
            let message = format!("rank {simulated} is on the simulator, and rank {real} on a GPU");
            return Err(Error::new(ErrorKind::RankMismatch, message)
                .help("set WARPSMITH_DEVICE alike on every rank"));
        } else if let Some(rank) = differs(|card| card.options) {
            let message = format!("rank {rank} and rank 0 ask for different numbers of channels");
            return Err(Error::new(ErrorKind::RankMismatch, message)
                .help("give every rank the same options"));
        }
        let mut hosts: Vec<Vec<usize>> = Vec::new();
        for (rank, card) in cards.iter().enumerate() {
            match hosts
                .iter_mut()
                .find(|ranks| cards[ranks[0]].host == card.host)
            {
                Some(ranks) => ranks.push(rank),
                None => hosts.push(vec![rank]),
            }
        }
        let unsupported = |message: String| Err(Error::new(ErrorKind::Unsupported, message));
        if let Some(ranks) = hosts.iter().find(|ranks| ranks.len() > MAX_RANKS) {
            return unsupported(format!(
                "the host of rank {} has {} ranks, and can have {MAX_RANKS}",
                ranks[0],
                ranks.len()
            ));
        } else if let Some(ranks) = hosts.iter().find(|ranks| ranks.len() != hosts[0].len()) {
            let first = ranks[0];
            let [count, other] = [&hosts[0], ranks].map(Vec::len);
            return unsupported(format!(
                "every host needs as many ranks, but that of rank 0 has {count} and that of rank {first} has {other}"
            ));
        } else if cards[0].is_simulator != 0 && hosts.len() > MAX_RANKS {
            return unsupported(format!(
                "this job has {} hosts, and on the simulator can have {MAX_RANKS}",
                hosts.len()
            ));
        }
        let mut channels = MAX_CHANNELS;
        for (rank, card) in cards.iter().enumerate() {
            let sharing = cards.iter().filter(|other| other.gpu == card.gpu).count();
            let gpu = format!("the GPU of rank {rank}");
            channels =
                channels.min(options.channels_on(&gpu, card.multiprocessors as usize, sharing)?);
        }
        Ok(Self { hosts, channels })
    }

    /// A rank's host, and its place there.
    pub fn find(&self, rank: usize) -> (usize, usize) {
        let find = |(host, ranks): (usize, &Vec<usize>)| {
            Some((host, ranks.iter().position(|&other| other == rank)?))
        };
        self.hosts
            .iter()
            .enumerate()
            .find_map(find)
            .expect("every rank is on a host")
    }

    /// The rank at this place of each host.
    pub fn rail(&self, place: usize) -> Vec<usize> {
        self.hosts.iter().map(|ranks| ranks[place]).collect()
    }
}
