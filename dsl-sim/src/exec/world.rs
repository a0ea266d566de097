//! The state that running threads share: that of the machine, and that of their launch.

use super::monitor::Monitor;
use crate::Options;
use crate::check::{Checker, LaunchChecks};
use crate::memory::Heap;
use crate::plan::Plan;
use crate::random::Random;

/// What the work of all streams shares.
pub struct World {
    pub options: Options,
    pub heap: Heap,
    pub monitor: Monitor,
    /// `None` with the checks off.
    pub checker: Option<Checker>,
}

/// What the blocks of a launch share.
pub struct Run {
    pub plan: Plan,
    pub random: Random,
    /// `None` with the checks off.
    pub checks: Option<LaunchChecks>,
}
