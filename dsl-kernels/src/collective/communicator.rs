//! One rank's handle.

use super::MAX_RANKS;
use super::call::Call;
use super::failure::{Cause, Failure, Mailbox, notice, notice_error};
use super::kernels::{Signal, signalling};
use super::plan::{Algorithm, Planner};
use super::region::{Geometry, Header};
use crate::owned::Owned;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use warpsmith_core::HostOnly;
use warpsmith_device::atomic::{Atomic, Relaxed, Release, System};
use warpsmith_device::{Reporter, warp};
use warpsmith_macros::device;
use warpsmith_runtime::{
    Error, ErrorKind, Grid, KernelError, Launch, PeerMemory, PinnedBuffer, Resource, Result, Stream,
};

/// One rank of a group that makes collective calls together. [`Self::connect`] makes all the ranks.
///
/// The operations mean what NCCL's do. Each queues a kernel on the rank's stream, and can be captured in a graph. Every
/// rank must make the same calls in the same order. Results have the same bits on every rank, and in every run with as
/// many ranks and channels and the same algorithm.
///
/// A failure comes back on every rank from the next call that waits for its stream. The communicator is then broken:
/// [`Self::status`] and every later call give that error. The devices stay usable.
///
/// | `ErrorKind` | Cause |
/// | --- | --- |
/// | `RankMismatch` | Two ranks differ in operation, count, type, operator, root or algorithm. |
/// | `Timeout` | A rank did not arrive or answer in time. |
/// | `PeerFailed` | A kernel on a rank's stream or the thread that owns it panicked, or it was dropped without making the call. |
/// | `Aborted` | A rank called [`Self::abort`]. |
///
/// A kernel can take it by `&`, and use [`Self::with_channel`].
#[device]
pub struct Communicator {
    rank: u32,
    pub(super) geometry: Geometry,
    /// In nanoseconds.
    pub(super) timeout: u64,
    own: Owned<Header>,
    regions: [Owned<Header>; MAX_RANKS],
    mailbox: Owned<Mailbox>,
    pub(super) reporter: Reporter<Failure>,
    pub(super) host: HostOnly<Host>,
}

pub struct Host {
    stream: Stream,
    regions: Arc<[PeerMemory]>,
    abort: AbortHandle,
    pub planner: Planner,
    /// Stands for each kernel that this rank has launched.
    pub launched: Mutex<HashSet<(u32, u32, u8, u8)>>,
    /// Whether a graph may make its calls, even after it is dropped.
    is_captured: AtomicBool,
}

/// Aborts a [`Communicator`] from any thread.
#[derive(Clone)]
pub struct AbortHandle {
    rank: usize,
    mailboxes: Arc<[PinnedBuffer<Mailbox>]>,
}

impl AbortHandle {
    fn notice(&self, rank: usize) -> &AtomicU32 {
        // SAFETY: it is a live, aligned word, which kernels only read, and with atomics.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.mailboxes[rank].as_host_ptr()).notice) }
    }

    /// The failure that this rank's kernels have met.
    fn failure(&self) -> Option<Failure> {
        let mailbox = self.mailboxes[self.rank].as_host_ptr();
        // SAFETY: a kernel writes the failure once, and then releases the flag.
        unsafe { (AtomicU32::from_ptr(&raw mut (*mailbox).has_failed).load(SeqCst) != 0).then(|| (*mailbox).failure) }
    }

    fn tell_all(&self, cause: Cause) {
        for rank in 0..self.mailboxes.len() {
            // The first cause stands.
            _ = self.notice(rank).compare_exchange(0, notice(cause, self.rank), SeqCst, SeqCst);
        }
    }

    /// [`Communicator::abort`].
    pub fn abort(&self) {
        self.tell_all(Cause::Aborted);
    }
}

#[device]
impl Communicator {
    /// This rank's number, from 0. A kernel can ask too.
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    /// How many ranks there are. A kernel can ask too.
    pub fn rank_count(&self) -> usize {
        self.geometry.ranks as usize
    }

    /// The most blocks that one of its kernels has on each rank.
    pub fn channels(&self) -> usize {
        self.geometry.channels as usize
    }

    /// The rank so many places before this one, for at most a whole turn.
    pub(super) fn behind(&self, hops: u32) -> u32 {
        if hops <= self.rank { self.rank - hops } else { self.rank + self.geometry.ranks - hops }
    }

    pub(super) fn region(&self) -> *mut Header {
        self.own.as_ptr()
    }

    pub(super) fn header(&self) -> &Header {
        self.own.get()
    }

    pub(super) fn peer(&self, rank: u32) -> *mut Header {
        self.regions[rank as usize % MAX_RANKS].as_ptr()
    }

    /// What a host has told the kernels, or 0.
    pub(super) fn notice(&self) -> u32 {
        // SAFETY: the host only touches it atomically.
        Atomic::from_mut(unsafe { &mut (*self.mailbox.as_ptr()).notice }).scoped(System).load(Relaxed)
    }

    /// # Safety
    /// It is called once for this rank.
    pub(super) unsafe fn tell_host(&self, failure: Failure) {
        // SAFETY: the host reads the failure only after the flag.
        unsafe {
            (*self.mailbox.as_ptr()).failure = failure;
            Atomic::from_mut(&mut (*self.mailbox.as_ptr()).has_failed).scoped(System).store(1, Release);
        }
    }
}

impl Communicator {
    pub(super) fn new(
        (rank, stream): (usize, Stream),
        regions: Arc<[PeerMemory]>,
        mailboxes: Arc<[PinnedBuffer<Mailbox>]>,
        planner: Planner,
    ) -> Self {
        // SAFETY: zeros are a valid header, and `attach` keeps each region and the mailbox alive.
        let (region, mailbox) = unsafe {
            (
                |rank: usize| Owned::new(regions[rank % regions.len()].as_device_ptr()),
                Owned::new(mailboxes[rank].as_device_ptr()),
            )
        };
        let (own, addresses, (launched, is_captured)) = (region(rank), std::array::from_fn(region), Default::default());
        let host = Host { stream, regions, abort: AbortHandle { rank, mailboxes }, planner, launched, is_captured };
        let (rank, geometry, reporter) = (rank as u32, planner.geometry, Failure::reporter());
        Self { rank, geometry, timeout: 0, own, regions: addresses, mailbox, reporter, host: HostOnly(host) }
    }

    /// The stream on which its calls are queued.
    pub fn stream(&self) -> &Stream {
        &self.host.0.stream
    }

    /// How much device memory this rank takes, from its creation on.
    pub fn memory_bytes(&self) -> usize {
        self.geometry.bytes()
    }

    /// Sets how long this rank's later calls wait for a peer that makes no progress.
    pub fn set_timeout(&mut self, limit: Duration) {
        self.timeout = u64::try_from(limit.as_nanos()).unwrap_or(u64::MAX);
    }

    /// Sets the algorithm of this rank's later calls.
    pub fn set_algorithm(&mut self, algorithm: Algorithm) {
        self.host.0.planner.algorithm = algorithm;
    }

    /// Breaks the communicator, and returns at once. Every rank's waiting kernels end within milliseconds, and they and
    /// its later calls give `ErrorKind::Aborted`. A call that is already queued or in a graph still runs if it need not wait.
    pub fn abort(&self) {
        self.host.0.abort.abort();
    }

    /// A way to abort it from a thread that does not have it.
    pub fn abort_handle(&self) -> AbortHandle {
        self.host.0.abort.clone()
    }

    /// Why it is broken, if this rank knows it to be. It does not wait, and gives the same error however often it is asked.
    pub fn status(&self) -> Result<()> {
        let abort = &self.host.0.abort;
        match (abort.failure(), abort.notice(self.rank()).load(SeqCst)) {
            (Some(failure), _) => Err(failure.into_error()),
            (None, 0) => Ok(()),
            (None, notice) => Err(notice_error(notice)),
        }
    }

    /// Waits for this rank's stream. Unlike the stream's own wait, it also fails if another has been given the error.
    pub fn synchronize(&self) -> Result<()> {
        self.stream().synchronize().and_then(|()| self.status())
    }

    /// Breaks it, since the peers have been shown a call that will not come.
    pub(super) fn default_on_call(&self) {
        self.host.0.abort.tell_all(Cause::NotQueued);
    }

    pub(super) fn signal(&self, signal: Signal) -> Result<()> {
        signalling::launch(self.stream(), Grid::new(1, warp::SIZE), self, signal)
    }

    /// Whether this is the first call of its kind, whose kernel may have yet to be loaded.
    pub(super) fn is_first(&self, call: &Call) -> bool {
        let element = if call.operator == 0 { 0 } else { call.element };
        self.host.0.launched.lock().insert((element, call.operator, call.collective, call.method))
    }
}

// SAFETY: its pointers are to the regions and the mailbox that it attaches.
unsafe impl Resource for Communicator {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        let (Host { stream, regions, abort, is_captured, .. }, channels) = (&self.host.0, self.channels());
        let (kernel, blocks, threads) = (launch.kernel(), launch.block_count(), launch.thread_count());
        if launch.stream() != stream {
            let message =
                format!("`{kernel}` takes the communicator of rank {}, but is not launched on its stream", self.rank);
            return Err(Error::new(ErrorKind::InvalidArgument, message).help("launch it on `communicator.stream()`"));
        } else if blocks > channels as u64 || (threads as usize) < warp::SIZE {
            let message = format!(
                "`{kernel}` has {blocks} blocks of {threads} threads, and its communicator takes at most {channels} of at least 32"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message)
                .help("size the grid with `channels`, and loop over the work"));
        }
        self.status()?;
        is_captured.fetch_or(launch.is_captured(), SeqCst);
        launch.may_wait();
        launch.require_resident()?;
        regions.iter().try_for_each(|region| launch.reach(region))?;
        launch.share(&abort.mailboxes[self.rank()])
    }
}

/// Its queued calls still run. After them a peer that waits for one more gets an error at once, unless this rank has been
/// in a graph, which could still make the call.
impl Drop for Communicator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.host.0.abort.tell_all(Cause::HostFailed);
        } else if !self.host.0.is_captured.load(SeqCst) && !self.stream().is_capturing() {
            // If this fails, the peers have an error of their own coming.
            _ = self.signal(Signal::Leave);
        }
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {} on {:?}", self.rank, self.rank_count(), self.stream().device())
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle").field("rank", &self.rank).finish_non_exhaustive()
    }
}
