//! Running a launch.
//!
//! Time goes in rounds. In each, every thread that can run gets one turn, which lasts until it exits, waits for other
//! threads, polls memory, or has looped for a quantum.

mod async_copy;
mod barrier;
mod block;
mod cycle;
mod grid;
mod monitor;
mod report;
mod schedule;
mod thread;
mod warp;
mod watchdog;

pub use grid::Grid;
pub use monitor::Monitor;
pub use watchdog::{Verdict, Watchdog};
