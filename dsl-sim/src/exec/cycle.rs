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

pub fn fingerprint(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(1, |hash, word| mix(hash ^ word))
}

/// A bijection in which every bit of the input affects every bit of the output: SplitMix64's finaliser.
fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}
