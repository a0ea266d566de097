//! Running a launch.
//!
//! Time goes in rounds. In each, every thread that can run gets one turn, which lasts until it exits, waits for other
//! threads, polls memory, or has looped for a quantum. With the checks on, some warps and blocks sit a round out,
//! and the rest go in a new order each time.

mod access;
mod async_copy;
mod barrier;
mod block;
mod bulk;
mod cluster;
mod cycle;
mod grid;
mod livelock;
mod matrix;
mod mbarrier;
mod monitor;
mod products;
mod report;
mod schedule;
mod team;
mod thread;
mod warp;
mod watchdog;

pub use grid::{Grid, Plan, block_index, coordinates};
pub use monitor::Monitor;
pub use report::party;
pub use watchdog::{Verdict, Watchdog};

use crate::Options;
use crate::check::Checker;
use crate::memory::Heap;

/// What the work of all streams shares.
pub struct World {
    pub options: Options,
    pub heap: Heap,
    pub monitor: Monitor,
    /// `None` with the checks off.
    pub checker: Option<Checker>,
}
