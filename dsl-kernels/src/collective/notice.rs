//! How a process tells its kernels, and the other processes, that a communicator is broken.

use super::failure::{Cause, Failure};
use super::job::{Kind, Socket};
use std::fmt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use warpsmith_macros::device;
use warpsmith_runtime::{PinnedBuffer, Result, Stream};

/// One rank's pinned memory. Each failure is written once, before its flag is released.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mailbox {
    /// Set by a host. Kernels read it while they wait.
    pub has_notice: u32,
    /// Set by a kernel.
    pub has_failed: u32,
    pub notice: Failure,
    pub failure: Failure,
    /// A copy of `Header::crossings`.
    pub crossings: u64,
}

pub struct Notices {
    /// Of the ranks in this process.
    pub mailboxes: Vec<PinnedBuffer<Mailbox>>,
    /// The first cause stands.
    first: OnceLock<Failure>,
    pub processes: OnceLock<Vec<Arc<Socket>>>,
}

impl Notices {
    pub fn new(streams: &[Stream]) -> Result<Arc<Self>> {
        let mailboxes = streams.iter().map(|stream| stream.device().pinned(1)).collect::<Result<_>>()?;
        Ok(Arc::new(Self { mailboxes, first: OnceLock::new(), processes: OnceLock::new() }))
    }

    /// Tells everyone, unless they have been told of another failure.
    pub fn post(&self, failure: Failure) {
        let mut is_first = false;
        self.first.get_or_init(|| {
            for mailbox in self.mailboxes.iter().map(PinnedBuffer::as_host_ptr) {
                // SAFETY: kernels read the notice only after its flag, and that with atomics.
                unsafe {
                    (*mailbox).notice = failure;
                    AtomicU32::from_ptr(&raw mut (*mailbox).has_notice).store(1, SeqCst);
                }
            }
            is_first = true;
            failure
        });
        if is_first {
            self.send(Kind::Notice, bytemuck::bytes_of(&failure));
        }
    }

    /// To the processes that are still there.
    pub fn send(&self, kind: Kind, body: &[u8]) {
        self.processes.get().into_iter().flatten().for_each(|process| _ = process.send(kind, body));
    }

    /// What the kernels with this mailbox have met, or else what has been posted.
    pub fn failure(&self, mailbox: usize) -> Option<Failure> {
        let mailbox = self.mailboxes[mailbox].as_host_ptr();
        // SAFETY: a kernel writes the failure once, and then releases the flag.
        let met = unsafe {
            (AtomicU32::from_ptr(&raw mut (*mailbox).has_failed).load(SeqCst) != 0).then(|| (*mailbox).failure)
        };
        met.or_else(|| self.first.get().copied())
    }

    /// Of a process's only rank.
    pub fn crossings(&self) -> u64 {
        // SAFETY: kernels write it with atomics.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.mailboxes[0].as_host_ptr()).crossings) }.load(SeqCst)
    }
}

/// Aborts a [`Communicator`](super::Communicator) from any thread.
#[derive(Clone)]
pub struct AbortHandle {
    pub(super) rank: usize,
    pub(super) notices: Arc<Notices>,
}

impl AbortHandle {
    pub(super) fn tell_all(&self, cause: Cause) {
        self.notices.post(Failure::of(cause, self.rank));
    }

    /// [`Communicator::abort`](super::Communicator::abort).
    pub fn abort(&self) {
        self.tell_all(Cause::Aborted);
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle").field("rank", &self.rank).finish_non_exhaustive()
    }
}
