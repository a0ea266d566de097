//! The settings of a communicator.

use crate::MAX_CHANNELS;
use std::time::Duration;
use warpsmith_runtime::{Error, ErrorKind, Result};

/// How many blocks the ranks on one GPU have between them by default.
const BLOCKS_IF_SHARED: usize = 128;
const BLOCKS_IF_ALONE: usize = 32;

/// How to make a [`Communicator`](crate::Communicator).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Options {
    pub(super) channels: Option<usize>,
    pub(super) timeout: Duration,
    pub(crate) algorithm: Algorithm,
    pub(super) tuning: Tuning,
}

/// Sizes that tests make small, so that a little data goes round every buffer.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub slot_bytes: usize,
    /// Of each half of the LL buffer.
    pub ll_bytes: usize,
    pub wipe_period: u32,
    /// The most that a block has.
    pub threads: usize,
    /// A step gets another block for each so many units.
    pub units_per_block: usize,
    /// The most that a rank reduces or broadcasts in one shot, times the number of ranks.
    pub one_shot_bytes: usize,
    /// Of the buffer in which data is arranged for other hosts.
    pub staging_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            slot_bytes: 32 << 10,
            ll_bytes: 4 << 20,
            wipe_period: 1 << 30,
            threads: MAX_THREADS,
            units_per_block: 128,
            one_shot_bytes: 512 << 10,
            staging_bytes: 32 << 20,
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            channels: None,
            timeout: Duration::from_secs(600),
            algorithm: Algorithm::Automatic,
            tuning: Tuning::default(),
        }
    }
}

pub fn invalid(message: String, help: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, message).help(help)
}

/// How a communicator moves data. All its ranks must use the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Straight from each rank to each for small messages, and round the ring for the rest.
    #[default]
    Automatic,
    /// Round the ring at every size. `all_to_all` and `send` have no ring, and go through a FIFO
    /// for each pair.
    Ring,
}

/// One more warp would cost each thread a quarter of its registers.
pub const MAX_THREADS: usize = 512;

impl Options {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most blocks that a call has on each rank, from 2 to 64. By default a rank with a GPU to
    /// itself has 32, and ranks that share one have 128 between them.
    pub fn channels(self, channels: usize) -> Self {
        Self {
            channels: Some(channels),
            ..self
        }
    }

    /// How long a call waits for a peer that makes no progress, and [`Self::join`] for one to
    /// arrive. It is 10 minutes by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Which algorithm the calls use.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// # Safety
    /// The slot and LL sizes are multiples of 2 KiB, of at most the defaults times 16.
    #[doc(hidden)]
    pub unsafe fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning, ..self }
    }

    /// How many channels each of so many ranks can have, on a GPU with room for so many blocks.
    pub(super) fn channels_on(&self, gpu: &str, room: usize, sharing: usize) -> Result<usize> {
        let usual = if sharing > 1 {
            BLOCKS_IF_SHARED
        } else {
            BLOCKS_IF_ALONE
        };
        let channels = self.channels.unwrap_or((usual.min(room) / sharing).max(2));
        if !(2..=MAX_CHANNELS).contains(&channels) {
            let message =
                format!("a communicator has 2 to {MAX_CHANNELS} channels, and not {channels}");
            return Err(invalid(message, "leave it to choose"));
        } else if sharing * channels > room {
            let message = format!(
                "{sharing} ranks of {channels} channels share {gpu}, where only {room} blocks are sure to run at once"
            );
            return Err(
                Error::new(ErrorKind::CooperativeGridTooLarge, message).help("use fewer channels")
            );
        }
        Ok(channels)
    }
}
