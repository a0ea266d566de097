//! Which job a process belongs to, and as which rank.

use crate::MAX_JOB_RANKS;
use std::fmt;
use std::str::FromStr;
use warpsmith_runtime::{Device, Error, ErrorKind, Result};

const MAX_TEXT_BYTES: usize = 400;

/// What the ranks of a job find each other by. Pass it between them as text, by any means.
///
/// The text is a name that no other running job has, such as `train-42`. If the job has several
/// hosts, that is followed by where rank 0 is to listen, as in `train-42@node0:29400`.
#[doc(alias("ncclUniqueId"))]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct JobId {
    pub(super) name: String,
    pub(super) address: Option<String>,
}

pub fn random() -> [u8; 16] {
    let mut bytes = [0; 16];
    let read = rustix::io::retry_on_intr(|| {
        rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())
    });
    assert_eq!(read, Ok(bytes.len()), "Linux gives random bytes");
    bytes
}

impl JobId {
    /// A new one, for a job on one host, that nobody can guess.
    pub fn random() -> Self {
        Self {
            name: format!("{:032x}", u128::from_le_bytes(random())),
            address: None,
        }
    }

    /// The same job, on several hosts. `address` is that of rank 0's host, with a free port:
    /// `node0:29400` or `[::1]:29400`.
    pub fn at(self, address: &str) -> Result<Self> {
        format!("{}@{address}", self.name).parse()
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let (name, address) = text
            .split_once('@')
            .map_or((text, None), |(name, address)| (name, Some(address)));
        let is_address = |address: &str| {
            let (host, port) = address.rsplit_once(':').unwrap_or_default();
            let is_host =
                !host.contains([':', '@']) || host.starts_with('[') && host.ends_with(']');
            is_host && !host.is_empty() && port.parse::<u16>().is_ok_and(|port| port > 0)
        };
        let problem = if text.len() > MAX_TEXT_BYTES {
            format!("it has {} bytes, and can have {MAX_TEXT_BYTES}", text.len())
        } else if name.is_empty() {
            format!("{text:?} has no name")
        } else if text.contains(|letter: char| letter.is_control() || letter.is_whitespace()) {
            format!("{text:?} holds a space or a control character")
        } else if !address.is_none_or(is_address) {
            format!("{text:?} does not end in a host and a port")
        } else {
            return Ok(Self {
                name: name.to_owned(),
                address: address.map(str::to_owned),
            });
        };
        Err(Error::new(
            ErrorKind::InvalidArgument,
            format!("this is no job's identifier: {problem}"),
        )
        .help("write `name` for one host, or `name@host:port` for several"))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.address
            .iter()
            .try_for_each(|address| write!(f, "@{address}"))
    }
}

/// One rank of a job, before it has [joined](crate::Communicator::join) the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    job: JobId,
    rank: usize,
    rank_count: usize,
    local_rank: usize,
}

impl Member {
    /// Rank `rank` of `rank_count`, which is at most 1,024.
    pub fn new(job: JobId, rank: usize, rank_count: usize) -> Result<Self> {
        let message = if !(1..=MAX_JOB_RANKS).contains(&rank_count) {
            format!("a job has 1 to {MAX_JOB_RANKS} ranks, and this one would have {rank_count}")
        } else if rank >= rank_count {
            format!(
                "this would be rank {rank}, but the job's ranks are 0 to {}",
                rank_count - 1
            )
        } else {
            return Ok(Self {
                job,
                rank,
                rank_count,
                local_rank: rank,
            });
        };
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    /// The same member, with this number on its host, by which [`Self::open_device`] picks a GPU.
    pub fn with_local_rank(self, local_rank: usize) -> Self {
        Self { local_rank, ..self }
    }

    /// Its job.
    pub fn job(&self) -> &JobId {
        &self.job
    }

    /// Its number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many ranks the job has.
    pub fn rank_count(&self) -> usize {
        self.rank_count
    }

    /// Its number on its host if it has been given one, and otherwise its rank.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// The GPU that is its turn, by its local rank. As with [`Device::open`], it is the simulator
    /// where there is none.
    pub fn open_device(&self) -> Result<Device> {
        Device::open_nth(self.local_rank)
    }
}
