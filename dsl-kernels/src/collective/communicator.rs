//! One rank's handle.

use super::MAX_RANKS;
use super::call::Call;
use super::failure::{Cause, Failure};
use super::hosts::Hosts;
use super::job::Watcher;
use super::kernels::{Signal, signalling};
use super::notice::{AbortHandle, Mailbox, Notices, Sentry};
use super::plan::{Algorithm, Planner};
use super::region::{Geometry, Header};
use crate::owned::Owned;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use warpsmith_core::HostOnly;
use warpsmith_device::atomic::{Acquire, Atomic, Relaxed, Release, System};
use warpsmith_device::{Reporter, warp};
use warpsmith_macros::device;
use warpsmith_runtime::{Device, Error, ErrorKind, Grid, KernelError, Launch, PeerMemory, Resource, Result, Stream};

/// One rank of a group that makes collective calls together. [`Self::connect`] makes all the ranks in one process,
/// and [`Self::from_env`] or [`Self::join`] makes one in each process of a job.
///
/// The operations mean what NCCL's do. Each queues a kernel on the rank's stream, and can be captured in a graph. Every
/// rank must make the same calls in the same order. Results have the same bits on every rank, and in every run with as
/// many ranks and channels and the same algorithm.
///
/// A failure spoils the call's output on every rank, and comes back from each stream's `synchronize`. The communicator is then broken:
/// [`Self::status`] and every later call give that error. The devices stay usable.
///
/// | `ErrorKind` | Cause |
/// | --- | --- |
/// | `RankMismatch` | Two ranks differ in operation, count, type, operator, root or algorithm. |
/// | `Timeout` | A rank did not arrive or answer in time. |
/// | `Deadlock` | Ranks wait for each other in `send` or `recv`. |
/// | `PeerFailed` | A rank's data is spoiled, a kernel that has it or the thread that owns it panicked, it was dropped without making the call, or its process was killed. |
/// | `Aborted` | A rank called [`Self::abort`]. |
/// | `Network` | NCCL failed between hosts. |
///
/// A kernel can take it by `&`, and use [`Self::with_channel`].
#[device]
pub struct Communicator {
    /// Among the ranks of its host, which are all that its kernels know. They call this its rank.
    place: u32,
    rank: u32,
    rank_count: u32,
    /// The rank at each place.
    names: [u16; MAX_RANKS],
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
    sentry: Arc<Sentry>,
    /// Which of its process's mailboxes is its own.
    mailbox: usize,
    pub planner: Planner,
    /// Stands for each kernel that this rank has launched.
    pub launched: Mutex<HashSet<(u32, u32, u8, u8)>>,
    /// Whether a graph may make its calls, even after it is dropped.
    is_captured: AtomicBool,
    /// Present if it has peers in other processes.
    pub watcher: Option<Watcher>,
    /// Present if it has peers on other hosts.
    pub hosts: Option<Box<Hosts>>,
}

/// Where a rank is among its peers.
pub struct Seat<'a> {
    pub rank: usize,
    pub rank_count: usize,
    /// The ranks that its kernels meet, with itself, and the region of each.
    pub peers: (&'a [usize], Arc<[PeerMemory]>),
    pub mailbox: (Arc<Notices>, usize),
}

#[device]
impl Communicator {
    /// This rank's number, from 0. A kernel can ask too.
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    /// How many ranks there are. A kernel can ask too.
    pub fn rank_count(&self) -> usize {
        self.rank_count as usize
    }

    pub(super) fn place(&self) -> usize {
        self.place as usize
    }

    pub(super) fn places(&self) -> usize {
        self.geometry.ranks as usize
    }

    /// The most blocks that one of its kernels has on each rank.
    pub fn channel_count(&self) -> usize {
        self.geometry.channels as usize
    }

    /// The rank so many places before this one, for at most a whole turn.
    pub(super) fn behind(&self, hops: u32) -> u32 {
        if hops <= self.place { self.place - hops } else { self.place + self.geometry.ranks - hops }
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

    /// A failure of this rank's, with no cause yet.
    pub(super) fn failure(&self, call: Call) -> Failure {
        Failure::new(self.place(), self.names, call, self.timeout)
    }

    pub(super) fn has_notice(&self) -> bool {
        // SAFETY: the host only touches it atomically.
        Atomic::from_mut(unsafe { &mut (*self.mailbox.as_ptr()).has_notice }).scoped(System).load(Acquire) != 0
    }

    fn has_told_host(&self) -> bool {
        // SAFETY: the host only touches it atomically.
        Atomic::from_mut(unsafe { &mut (*self.mailbox.as_ptr()).has_failed }).scoped(System).load(Acquire) != 0
    }

    /// Why it is broken, if an earlier kernel has found that or a host has said it.
    pub(super) fn told(&self) -> Option<Failure> {
        let (mailbox, is_own) = (self.mailbox.as_ptr(), self.has_told_host());
        // SAFETY: neither changes once its flag is set.
        (is_own || self.has_notice())
            .then(|| unsafe { *if is_own { &raw const (*mailbox).failure } else { &raw const (*mailbox).notice } })
    }

    /// # Safety
    /// One thread of a kernel calls it.
    pub(super) unsafe fn tell_host(&self, failure: Failure) {
        if !self.has_told_host() {
            // SAFETY: the host reads the failure only after the flag.
            unsafe {
                (*self.mailbox.as_ptr()).failure = failure;
                Atomic::from_mut(&mut (*self.mailbox.as_ptr()).has_failed).scoped(System).store(1, Release);
            }
        }
    }

    /// Shows the host that it has entered or left a stage between hosts.
    ///
    /// # Safety
    /// One thread of a kernel calls it.
    pub(super) unsafe fn count_crossing(&self) {
        // SAFETY: no other kernel uses the count, and the host only reads its copy atomically.
        unsafe {
            let count = self.header().crossings.fetch_add(1, Relaxed) + 1;
            Atomic::from_mut(&mut (*self.mailbox.as_ptr()).crossings).scoped(System).store(count, Relaxed);
        }
    }
}

impl Communicator {
    /// It has no timeout yet.
    pub(super) fn new(stream: Stream, seat: Seat, planner: Planner) -> Self {
        let Seat { rank, rank_count, peers: (peers, regions), mailbox: (notices, index) } = seat;
        let place = peers.iter().position(|&peer| peer == rank).expect("a rank is among its peers");
        // SAFETY: zeros are a valid header, and `attach` keeps each region and the mailbox alive.
        let (region, mailbox) = unsafe {
            (
                |place: usize| Owned::new(regions[place % regions.len()].as_device_ptr()),
                Owned::new(notices.mailboxes[index].as_device_ptr()),
            )
        };
        Self {
            place: place as u32,
            rank: rank as u32,
            rank_count: rank_count as u32,
            names: std::array::from_fn(|place| peers[place % peers.len()] as u16),
            geometry: planner.geometry,
            timeout: u64::MAX,
            own: region(place),
            regions: std::array::from_fn(region),
            mailbox,
            reporter: Failure::reporter(),
            host: HostOnly(Host {
                stream,
                regions,
                sentry: Arc::new(Sentry { rank, notices: Arc::downgrade(&notices) }),
                abort: AbortHandle { rank, notices },
                mailbox: index,
                planner,
                launched: Mutex::default(),
                is_captured: AtomicBool::new(false),
                watcher: None,
                hosts: None,
            }),
        }
    }

    /// The device that it is on.
    pub fn device(&self) -> Device {
        self.stream().device()
    }

    /// How many hosts its ranks are on.
    pub fn host_count(&self) -> usize {
        self.rank_count() / self.places()
    }

    pub(super) fn hosts(&self) -> Option<&Hosts> {
        self.host.0.hosts.as_deref()
    }

    /// The stream on which its calls are queued.
    pub fn stream(&self) -> &Stream {
        &self.host.0.stream
    }

    /// How much device memory this rank takes, from its creation on, besides what NCCL does.
    pub fn memory_bytes(&self) -> usize {
        self.geometry.bytes() + self.hosts().map_or(0, Hosts::memory_bytes)
    }

    /// Sets how long this rank's later calls wait for a peer that makes no progress.
    pub fn set_timeout(&mut self, limit: Duration) {
        self.timeout = u64::try_from(limit.as_nanos()).unwrap_or(u64::MAX);
        self.host.0.watcher.iter().for_each(|watcher| watcher.set_timeout(self.timeout));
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
        self.known_failure().map_or(Ok(()), |failure| Err(failure.into_error()))
    }

    fn known_failure(&self) -> Option<Failure> {
        self.host.0.abort.notices.failure(self.host.0.mailbox)
    }

    /// Waits for this rank's stream. Unlike the stream's own wait, it also fails if another has been given the error.
    pub fn synchronize(&self) -> Result<()> {
        self.stream().synchronize().and_then(|()| self.status())
    }

    /// Breaks it, since the peers have been shown a call that will not come.
    pub(super) fn default_on_call(&self, cause: Cause) {
        let failure = self.known_failure().unwrap_or(Failure::of(cause, self.rank()));
        self.host.0.abort.notices.post(failure);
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
        let (Host { stream, regions, abort, sentry, mailbox, is_captured, .. }, channels) =
            (&self.host.0, self.channel_count());
        let (kernel, blocks, threads) = (launch.kernel_name(), launch.block_count(), launch.thread_count());
        if launch.stream() != stream {
            let message =
                format!("`{kernel}` takes the communicator of rank {}, but is not launched on its stream", self.rank);
            return Err(Error::new(ErrorKind::InvalidArgument, message).help("launch it on `communicator.stream()`"));
        } else if blocks > channels as u64 || (threads as usize) < warp::SIZE {
            let message = format!(
                "`{kernel}` has {blocks} blocks of {threads} threads, and its communicator takes at most {channels} of at least 32"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message)
                .help("size the grid with `channel_count`, and loop over the work"));
        }
        self.status()?;
        is_captured.fetch_or(launch.is_captured(), SeqCst);
        launch.may_wait_for(abort.notices.awaited());
        launch.observe(sentry.clone());
        launch.require_resident()?;
        regions.iter().try_for_each(|region| launch.reach(region))?;
        launch.share(&abort.notices.mailboxes[*mailbox])
    }
}

/// Its queued calls still run. After them a peer that waits for one more gets an error at once, unless this rank has been
/// in a graph, which could still make the call.
///
/// In a job of several processes this waits for those calls, and only then tells the others that it may exit.
impl Drop for Communicator {
    fn drop(&mut self) {
        let is_captured = self.host.0.is_captured.load(SeqCst);
        if std::thread::panicking() {
            self.host.0.abort.tell_all(Cause::HostFailed);
        } else if !is_captured && !self.stream().is_capturing() {
            // If this fails, the peers have an error of their own coming.
            _ = self.signal(Signal::Leave);
        }
        if let Some(watcher) = self.host.0.watcher.take() {
            watcher.leave(self.stream(), is_captured);
        }
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {} on {:?}", self.rank, self.rank_count(), self.stream().device())
    }
}
