//! Where a launch ends in its stream, for kernels that may wait for something outside them.

use super::RawEvent;
use crate::thread::Thread;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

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

    pub fn wait(&self) {
        if let Some(event) = self.event.wait() {
            // This fails only if the context is lost, which every later call reports.
            let _ = event.synchronize();
        }
    }
}
