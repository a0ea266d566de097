//! How a process tells its kernels, and the other processes, that a communicator is broken.

use crate::device::failure::{Cause, Failure, is_of_a_communicator};
use crate::device::mailbox::Mailbox;
use crate::job::connection::{Kind, Socket};
use parking_lot::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};
use std::{fmt, thread};
use warpsmith_runtime::resource::{Awaited, Observer};
use warpsmith_runtime::{Error, PinnedBuffer, Result, Stream};

pub struct Notices {
    /// Of the ranks in this process.
    pub mailboxes: Vec<PinnedBuffer<Mailbox>>,
    /// The first cause stands.
    first: OnceLock<Failure>,
    pub processes: OnceLock<Vec<Arc<Socket>>>,
    /// For each mailbox, a token of the thread that has made its rank's last call, which lives as
    /// long as that thread.
    callers: Mutex<Vec<Weak<()>>>,
}

impl Notices {
    pub fn new(streams: &[Stream]) -> Result<Arc<Self>> {
        let mailboxes = streams
            .iter()
            .map(|stream| stream.device().pinned(1))
            .collect::<Result<_>>()?;
        Ok(Arc::new(Self {
            mailboxes,
            first: OnceLock::new(),
            processes: OnceLock::new(),
            callers: Mutex::new(streams.iter().map(|_| Weak::new()).collect()),
        }))
    }

    /// Who may have to make the other ranks' calls, for one that this thread makes now for the rank
    /// with this mailbox.
    pub fn awaited(&self, mailbox: usize) -> Awaited {
        thread_local!(static TOKEN: Arc<()> = Arc::default());
        if self.processes.get().is_some() {
            return Awaited::OtherProcess;
        }
        let own = TOKEN.try_with(Arc::downgrade).unwrap_or_default();
        let mut callers = self.callers.lock();
        callers[mailbox] = Weak::new();
        let is_left_to_others = !callers.iter().any(|caller| caller.ptr_eq(&own))
            && callers.iter().any(|caller| caller.strong_count() > 0);
        callers[mailbox] = own;
        if is_left_to_others {
            Awaited::OtherThread
        } else {
            Awaited::Anyone
        }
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
            let explanation = failure.explanation().unwrap_or_default();
            self.send(
                Kind::Notice,
                &[bytemuck::bytes_of(&failure), explanation.as_bytes()].concat(),
            );
        }
    }

    /// Posts what another process has sent.
    pub fn relay(&self, message: &[u8]) -> Option<()> {
        let (failure, explanation) = message.split_at_checked(size_of::<Failure>())?;
        let failure: Failure = bytemuck::pod_read_unaligned(failure);
        self.post(match explanation {
            [] => failure,
            text => Failure::of_kernel(failure.culprit().into(), &String::from_utf8_lossy(text)),
        });
        Some(())
    }

    /// To the processes that are still there.
    pub fn send(&self, kind: Kind, body: &[u8]) {
        self.processes
            .get()
            .into_iter()
            .flatten()
            .for_each(|process| _ = process.send(kind, body));
    }

    /// What the kernels with this mailbox have met, or else what has been posted.
    pub fn failure(&self, mailbox: usize) -> Option<Failure> {
        let mailbox = self.mailboxes[mailbox].as_host_ptr();
        // SAFETY: a kernel writes the failure once, and then releases the flag.
        let met = unsafe {
            (AtomicU32::from_ptr(&raw mut (*mailbox).has_failed).load(SeqCst) != 0)
                .then(|| (*mailbox).failure)
        };
        met.or_else(|| self.first.get().copied())
    }

    /// Of a process's only rank.
    pub fn crossings(&self) -> u64 {
        // SAFETY: kernels write it with atomics.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.mailboxes[0].as_host_ptr()).crossings) }
            .load(SeqCst)
    }
}

/// Aborts a [`Communicator`](crate::Communicator) from any thread.
#[derive(Clone)]
pub struct AbortHandle {
    pub(super) rank: usize,
    pub(super) notices: Arc<Notices>,
}

impl AbortHandle {
    pub(super) fn tell_all(&self, cause: Cause) {
        self.notices.post(Failure::of(cause, self.rank));
    }

    /// [`Communicator::abort`](crate::Communicator::abort).
    pub fn abort(&self) {
        self.tell_all(Cause::Aborted);
    }
}

/// Breaks the communicator if a kernel that has it fails. It does not keep the mailboxes, whose
/// device keeps this.
pub struct Sentry {
    pub rank: usize,
    pub mailbox: usize,
    pub notices: Weak<Notices>,
}

impl Observer for Sentry {
    fn stopping(&self, cause: &Error) {
        let Some(notices) = self.notices.upgrade() else {
            return;
        };
        // The kernels tell each other of this communicator's own failures.
        if !is_of_a_communicator(cause) || notices.failure(self.mailbox).is_none() {
            notices.post(Failure::of_kernel(self.rank, &cause.to_string()));
        }
        // The mailboxes cannot be dropped here, where their device's failures are locked.
        if let Some(last) = Arc::into_inner(notices) {
            thread::spawn(move || drop(last));
        }
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle")
            .field("rank", &self.rank)
            .finish_non_exhaustive()
    }
}
