//! Warnings and progress. They are `tracing` events if a subscriber takes them, and otherwise go to
//! stderr.

use std::fmt::Arguments;
use std::time::{Duration, Instant};
use tracing::Level;

/// Work that is done sooner shows nothing. Each later line comes after twice as long as the last,
/// up to the second.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(16)];

fn print(text: Arguments) {
    if !warpsmith_sim::is_quiet() {
        eprintln!("warpsmith: {text}");
    }
}

pub fn warn(text: Arguments) {
    if tracing::enabled!(target: "warpsmith", Level::WARN) {
        tracing::warn!(target: "warpsmith", "{text}");
    } else {
        print(text);
    }
}

/// Shows how far some long work has got.
pub struct Meter {
    done: u64,
    total: u64,
    steps: &'static str,
    shown: Instant,
    pause: Duration,
}

impl Meter {
    /// For so many `steps`, such as "seeds".
    pub fn new(total: u64, steps: &'static str) -> Self {
        Self {
            done: 0,
            total,
            steps,
            shown: Instant::now(),
            pause: PAUSES[0],
        }
    }

    /// Notes that a step starts.
    pub fn step(&mut self) {
        let Self {
            done, total, steps, ..
        } = *self;
        self.done += 1;
        if tracing::enabled!(target: "warpsmith", Level::INFO) {
            tracing::info!(target: "warpsmith", done, total, steps, "progress");
        } else if self.shown.elapsed() >= self.pause {
            print(format_args!("{done} of {total} {steps} done"));
            (self.shown, self.pause) = (Instant::now(), PAUSES[1].min(2 * self.pause));
        }
    }
}

/// The last event has `done` equal to `total`, however the work ends.
impl Drop for Meter {
    fn drop(&mut self) {
        if self.done > 0 {
            tracing::info!(target: "warpsmith", done = self.total, total = self.total, steps = self.steps, "progress");
        }
    }
}
