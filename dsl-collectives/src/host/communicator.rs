//! One rank's handle.

use super::kernels::Signal;
use super::notice::{AbortHandle, Notices, Sentry};
use super::plan::Planner;
use super::rail::Hosts;
use super::watcher::Watcher;
use crate::device::call::Call;
use crate::device::endpoint::Endpoint;
use crate::device::failure::{Cause, Failure};
use crate::options::Algorithm;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use warpsmith_core::HostOnly;
use warpsmith_device::resource::Owned;
use warpsmith_device::warp;
use warpsmith_macros::device;
use warpsmith_runtime::{
    Device, Error, ErrorKind, KernelError, Launch, PeerMemory, Resource, Result, Stream,
};

/// One rank of a group that makes collective calls together. [`Self::connect`] makes all the ranks
/// in one process, and [`Self::from_env`] or [`Self::join`] makes one in each process of a job.
///
/// The operations mean what NCCL's do. Each queues a kernel on the rank's stream, and can be
/// captured in a graph. Every rank must make the same calls in the same order. Results have the
/// same bits on every rank, and in every run with as many ranks and channels and the same
/// algorithm.
///
/// A failure spoils the call's output on every rank, and comes back from each stream's
/// `synchronize`. The communicator is then broken: [`Self::status`] and every later call give that
/// error. The devices stay usable.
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
#[doc(alias("ncclComm_t"))]
#[device]
pub struct Communicator {
    pub(crate) endpoint: Endpoint,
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
    pub launched: Mutex<HashSet<KernelKey>>,
    /// Whether a graph may make its calls, even after it is dropped.
    is_captured: AtomicBool,
    /// Present if it has peers in other processes.
    pub watcher: Option<Watcher>,
    /// Present if it has peers on other hosts.
    pub hosts: Option<Box<Hosts>>,
}

/// The parts of a [`Call`] that choose its kernel.
#[derive(PartialEq, Eq, Hash)]
pub struct KernelKey {
    element: u32,
    operator: u32,
    collective: u8,
    method: u8,
}

/// Where a rank is among its peers.
pub struct Seat<'a> {
    pub rank: usize,
    pub rank_count: usize,
    /// The ranks that its kernels meet, with itself.
    pub peers: &'a [usize],
    /// The region of each of those.
    pub regions: Arc<[PeerMemory]>,
    pub notices: Arc<Notices>,
    /// Which of the mailboxes there is its own.
    pub mailbox: usize,
}

#[device]
impl Communicator {
    /// This rank's number, from 0. A kernel can ask too.
    pub fn rank(&self) -> usize {
        self.endpoint.rank as usize
    }

    /// How many ranks there are. A kernel can ask too.
    pub fn rank_count(&self) -> usize {
        self.endpoint.rank_count as usize
    }

    /// The most blocks that one of its kernels has on each rank.
    pub fn channel_count(&self) -> usize {
        self.endpoint.channel_count()
    }

    /// This rank's number among those of its host.
    pub(crate) fn place(&self) -> usize {
        self.endpoint.place()
    }

    /// How many ranks its host has.
    pub(crate) fn places(&self) -> usize {
        self.endpoint.places()
    }
}

impl Communicator {
    /// It has no timeout yet.
    pub(super) fn new(stream: Stream, seat: Seat, planner: Planner) -> Self {
        let Seat {
            rank,
            rank_count,
            peers,
            regions,
            notices,
            mailbox: index,
        } = seat;
        let place = peers
            .iter()
            .position(|&peer| peer == rank)
            .expect("a rank is among its peers");
        // SAFETY: zeros are a valid header, and `attach` keeps each region and the mailbox alive.
        let (region, mailbox) = unsafe {
            (
                |place: usize| Owned::new(regions[place % regions.len()].as_device_ptr()),
                Owned::new(notices.mailboxes[index].as_device_ptr()),
            )
        };
        let endpoint = Endpoint {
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
        };
        Self {
            endpoint,
            host: HostOnly(Host {
                stream,
                regions,
                sentry: Arc::new(Sentry {
                    rank,
                    mailbox: index,
                    notices: Arc::downgrade(&notices),
                }),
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
        self.endpoint.geometry.bytes() + self.hosts().map_or(0, Hosts::memory_bytes)
    }

    /// Sets how long this rank's later calls wait for a peer that makes no progress.
    pub fn set_timeout(&mut self, limit: Duration) {
        self.endpoint.timeout = u64::try_from(limit.as_nanos()).unwrap_or(u64::MAX);
        self.host
            .0
            .watcher
            .iter()
            .for_each(|watcher| watcher.set_timeout(self.endpoint.timeout));
    }

    /// Sets the algorithm of this rank's later calls.
    pub fn set_algorithm(&mut self, algorithm: Algorithm) {
        self.host.0.planner.algorithm = algorithm;
    }

    /// Breaks the communicator, and returns at once. Every rank's waiting kernels end within
    /// milliseconds, and they and its later calls give `ErrorKind::Aborted`. A call that is already
    /// queued or in a graph still runs if it need not wait.
    #[doc(alias("ncclCommAbort"))]
    pub fn abort(&self) {
        self.host.0.abort.abort();
    }

    /// A way to abort it from a thread that does not have it.
    pub fn abort_handle(&self) -> AbortHandle {
        self.host.0.abort.clone()
    }

    /// Why it is broken, if this rank knows it to be. It does not wait, and gives the same error
    /// however often it is asked.
    #[doc(alias("ncclCommGetAsyncError"))]
    pub fn status(&self) -> Result<()> {
        self.known_failure()
            .map_or(Ok(()), |failure| Err(failure.into_error()))
    }

    fn known_failure(&self) -> Option<Failure> {
        self.host.0.abort.notices.failure(self.host.0.mailbox)
    }

    /// Waits for this rank's stream. Unlike the stream's own wait, it also fails if another has
    /// been given the error.
    pub fn synchronize(&self) -> Result<()> {
        self.stream().synchronize().and_then(|()| self.status())
    }

    /// Breaks it, since the peers have been shown a call that will not come.
    pub(super) fn default_on_call(&self, cause: Cause) {
        let failure = self
            .known_failure()
            .unwrap_or(Failure::of(cause, self.rank()));
        self.host.0.abort.notices.post(failure);
    }

    /// Whether this is the first call of its kind, whose kernel may have yet to be loaded.
    pub(super) fn is_first(&self, call: &Call) -> bool {
        let Call {
            operator,
            collective,
            method,
            ..
        } = *call;
        let element = if operator == 0 { 0 } else { call.element };
        self.host.0.launched.lock().insert(KernelKey {
            element,
            operator,
            collective,
            method,
        })
    }
}

// SAFETY: its pointers are to the regions and the mailbox that it attaches.
unsafe impl Resource for Communicator {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        let Host {
            stream,
            regions,
            abort,
            sentry,
            mailbox,
            is_captured,
            ..
        } = &self.host.0;
        let channels = self.channel_count();
        let kernel = launch.kernel_name();
        let blocks = launch.block_count();
        let threads = launch.thread_count();
        if launch.stream() != stream {
            let message = format!(
                "`{kernel}` takes the communicator of rank {}, but is not launched on its stream",
                self.rank()
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message)
                .help("launch it on `communicator.stream()`"));
        } else if blocks > channels as u64 || (threads as usize) < warp::SIZE {
            let message = format!(
                "`{kernel}` has {blocks} blocks of {threads} threads, and its communicator takes at most {channels} of at least 32"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message)
                .help("size the grid with `channel_count`, and loop over the work"));
        }
        self.status()?;
        is_captured.fetch_or(launch.is_captured(), SeqCst);
        launch.may_wait_for(abort.notices.awaited(*mailbox));
        launch.observe(sentry.clone());
        launch.require_resident()?;
        regions.iter().try_for_each(|region| launch.reach(region))?;
        launch.share(&abort.notices.mailboxes[*mailbox])
    }
}

/// Its queued calls still run. After them a peer that waits for one more gets an error at once,
/// unless this rank has been in a graph, which could still make the call.
///
/// In a job of several processes this waits for those calls, and only then tells the others that it
/// may exit.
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
        write!(
            f,
            "rank {} of {} on {:?}",
            self.rank(),
            self.rank_count(),
            self.stream().device()
        )
    }
}
