//! Noticing that a state has come round again.

/// Brent's algorithm: each state is compared with a landmark, which moves up at doubling intervals.
#[derive(Default)]
pub struct Cycle {
    landmark: Option<u64>,
    steps: u64,
    found: bool,
}

impl Cycle {
    /// Takes the next state, and returns whether the sequence is known to be periodic.
    pub fn repeats(&mut self, state: u64) -> bool {
        self.found |= self.landmark == Some(state);
        self.steps += 1;
        if self.steps.is_power_of_two() {
            self.landmark = Some(state);
        }
        self.found
    }
}

/// What a block does during a stall, from the most hopeful to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Working,
    /// It polls, but something such as a counter keeps its state from repeating.
    Polling,
    Cycling,
}
