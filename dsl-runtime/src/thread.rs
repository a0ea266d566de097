//! Host threads, as the owners of queued work.

use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// A host thread. Unlike a `ThreadId`, it costs nothing to get, and tells whether it has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Thread(u64);

static RUNNING: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.lock().remove(&self.0);
    }
}

impl Thread {
    /// It is never running.
    pub const NONE: Self = Self(0);

    pub fn current() -> Self {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        thread_local!(static OWN: Running = {
            let number = STARTED.fetch_add(1, SeqCst) + 1;
            RUNNING.lock().insert(number);
            Running(number)
        });
        OWN.try_with(|own| Self(own.0)).unwrap_or(Self::NONE)
    }

    pub fn is_running(self) -> bool {
        RUNNING.lock().contains(&self.0)
    }
}
