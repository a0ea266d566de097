//! What is chosen for a whole machine, and how its streams are named.

/// Names a queue of work on one [`Machine`](crate::Machine).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(pub u32);

/// How a [`Machine`](crate::Machine) runs kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Decides every choice in a launch's schedule. With 0, the default, blocks start nearly in
    /// order.
    pub seed: u64,
    /// Whether to look for races, uninitialised reads and divergence, and to vary schedules and the
    /// values that atomic loads see. It is on by default. Illegal accesses and deadlocks are always
    /// reported.
    pub checks: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            checks: true,
        }
    }
}

/// Whether `WARPSMITH_QUIET` asks for no hints or warnings.
pub fn is_quiet() -> bool {
    std::env::var_os("WARPSMITH_QUIET").is_some_and(|setting| !setting.is_empty() && setting != "0")
}
