//! Events.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Fires once, when a stream reaches a [`Work::Record`](super::Work::Record) of it or of a clone.
#[derive(Clone, Debug, Default)]
pub struct Signal(Arc<OnceLock<Instant>>);

impl Signal {
    /// A signal that has not fired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Blocks until the signal fires, and returns when it did.
    pub fn wait(&self) -> Instant {
        *self.0.wait()
    }

    /// When the signal fired, if it has.
    pub fn reached(&self) -> Option<Instant> {
        self.0.get().copied()
    }

    pub(super) fn fire(&self) {
        self.0.get_or_init(Instant::now);
    }
}
