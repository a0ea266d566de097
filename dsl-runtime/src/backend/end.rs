//! Where a launch ends in its stream, for kernels that may wait for something outside them.

use super::RawEvent;
use crate::thread::Thread;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// How long one kernel holds a call back before that fails, or stderr says why it waits.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// Where a launch ends in its stream.
pub(crate) struct End {
    pub kernel: &'static str,
    /// Set once the launch is queued, or to `None` once it is clear that it never will be.
    pub(crate) event: OnceLock<Option<Arc<dyn RawEvent>>>,
    pub(crate) has_failed: AtomicBool,
    pub(crate) awaited: Awaited,
    /// The one that queued it.
    pub(crate) thread: Thread,
}

/// Who may have to act before a kernel can end. A kernel's first load does not wait long for one
/// that it could itself hold up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Awaited {
    /// Only other processes.
    OtherProcess,
    /// Any thread but the one that launches it.
    OtherThread,
    /// Any thread.
    Anyone,
}

impl End {
    pub fn may_need_this_thread(&self) -> bool {
        self.awaited == Awaited::Anyone
            || self.awaited == Awaited::OtherThread && self.thread != Thread::current()
    }

    pub fn is_past(&self) -> bool {
        self.event.get().is_some_and(|event| {
            event
                .as_ref()
                .is_none_or(|event| event.is_complete().unwrap_or(true))
        })
    }

    /// Waits for it, and tells whether it has ended. It gives up on one that may be waiting for this
    /// thread.
    pub fn wait(&self) -> bool {
        if !self.may_need_this_thread() {
            // This fails only if the context is lost, which every later call reports.
            _ = self.event.wait().as_ref().map(|event| event.synchronize());
            return true;
        }
        let deadline = Instant::now() + PATIENCE;
        while !self.is_past() {
            if Instant::now() >= deadline {
                return false;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        true
    }
}
