//! How a host thread and the kernels that it talks to learn that the other has gone.

use parking_lot::Mutex;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use warpsmith_macros::device;
use warpsmith_runtime::{Error, ErrorKind, Launch, Progress, Result, Watch};

/// Why a kernel's end of a ring or a one-shot is of no more use.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disconnected {
    /// One side closed it, or the host dropped its end.
    Closed,
    /// The host thread that owned the other end panicked.
    HostFailed,
    /// The host found that a kernel on another stream, which had this end too, failed.
    KernelFailed,
}

impl fmt::Display for Disconnected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => "it is closed",
            Self::HostFailed => "the host thread at the other end panicked",
            Self::KernelFailed => "another kernel that uses it failed",
        })
    }
}

impl std::error::Error for Disconnected {}

/// The states that an end publishes.
pub const OPEN: u32 = 0;
pub const CLOSED: u32 = 1;
const FAILED: u32 = 2;
pub const BROKEN: u32 = 3;

/// Asking the driver how a launch is going takes as long as a hundred entries do, so it is done
/// only this often.
const ASKING_INTERVAL: Duration = Duration::from_micros(100);

/// The state of a host's end that is being dropped.
pub fn parting_state() -> u32 {
    if std::thread::panicking() {
        FAILED
    } else {
        CLOSED
    }
}

#[device]
pub fn check_open(state: u32) -> std::result::Result<(), Disconnected> {
    match state {
        OPEN => Ok(()),
        FAILED => Err(Disconnected::HostFailed),
        BROKEN => Err(Disconnected::KernelFailed),
        _ => Err(Disconnected::Closed),
    }
}

/// The launches that have been given a resource.
#[derive(Debug, Default)]
pub struct Launches {
    /// For each stream, oldest first. None is empty.
    pending: Vec<VecDeque<Watch>>,
    /// The first kernel that failed.
    pub failed: Option<&'static str>,
}

impl Launches {
    pub fn add(&mut self, launch: &mut Launch) {
        self.any_pending(Watch::progress);
        let watch = launch.watch();
        match self
            .pending
            .iter_mut()
            .find(|stream| stream[0].shares_stream_with(&watch))
        {
            Some(stream) => stream.push_back(watch),
            None => self.pending.push([watch].into()),
        }
    }

    /// Forgets those that have ended, and tells whether any is left. The oldest on a stream speaks
    /// for the rest.
    pub fn any_pending(&mut self, ask: fn(&Watch) -> Progress) -> bool {
        let mut has_ended = |watch: &mut Watch| {
            let progress = ask(watch);
            if progress == Progress::Failed {
                self.failed.get_or_insert(watch.kernel_name());
            }
            progress != Progress::Pending
        };
        self.pending.retain_mut(|stream| {
            while stream.pop_front_if(&mut has_ended).is_some() {}
            !stream.is_empty()
        });
        !self.pending.is_empty()
    }
}

/// Paces a host thread that polls memory.
#[derive(Default)]
pub struct HostSpin(u32);

impl HostSpin {
    /// Call it after each poll that fails. It is `true` now and then, when it is time for the slow
    /// checks.
    pub fn is_check_due(&mut self) -> bool {
        const POLLS_PER_CHECK: u32 = 1024;
        self.0 = (self.0 + 1) % POLLS_PER_CHECK;
        if self.0 == 0 {
            std::thread::yield_now()
        } else {
            std::hint::spin_loop()
        }
        self.0 == 0
    }
}

#[derive(Debug, Default)]
struct Shared {
    launches: Launches,
    /// Whether the kernels' end was dropped, so that no launch can follow these.
    dropped: bool,
    asked: Option<Instant>,
}

/// What the host's end knows of the kernels' end.
#[derive(Clone, Debug)]
pub struct Link {
    /// As in "ring".
    noun: &'static str,
    shared: Arc<Mutex<Shared>>,
}

/// What the kernels' end holds.
#[derive(Debug)]
pub struct KernelLink(Link);

impl Link {
    pub fn new(noun: &'static str) -> (KernelLink, Self) {
        let link = Self {
            noun,
            shared: Arc::default(),
        };
        (KernelLink(link.clone()), link)
    }

    pub fn closed(&self) -> Error {
        Error::new(ErrorKind::Closed, format!("the {} is closed", self.noun))
    }

    /// The error for a kernel's `close`. If another had failed by then, the entries are not all
    /// there.
    pub fn closed_by_kernel(&self) -> Error {
        let launches = &mut self.shared.lock().launches;
        launches.any_pending(Watch::progress);
        launches
            .failed
            .map_or_else(|| self.closed(), |kernel| self.broken(kernel))
    }

    fn broken(&self, kernel: &str) -> Error {
        let noun = self.noun;
        Error::new(
            ErrorKind::PeerFailed,
            format!("the {noun} is broken, because `{kernel}` failed, or depends on a failure"),
        )
        .help(format_args!(
            "`synchronize` gives that failure; then make a new {noun}"
        ))
    }

    /// Fails if no kernel will use the other end again.
    pub fn check(&self) -> Result<()> {
        let mut shared = self.shared.lock();
        let now = Instant::now();
        let is_due = shared
            .asked
            .is_none_or(|asked| now - asked >= ASKING_INTERVAL);
        shared.asked = if is_due { Some(now) } else { shared.asked };
        let ask = if is_due {
            Watch::progress
        } else {
            Watch::known_progress
        };
        match (shared.launches.any_pending(ask), shared.launches.failed) {
            (_, Some(kernel)) => Err(self.broken(kernel)),
            (false, None) if shared.dropped => Err(self.closed()),
            _ => Ok(()),
        }
    }

    /// What `poll` gives, or an error if it gives nothing and never will.
    pub fn poll<T>(&self, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
        if let Some(found) = poll()? {
            return Ok(Some(found));
        }
        // What a kernel did just before it ended still counts.
        self.check()
            .map_or_else(|gone| poll()?.ok_or(gone).map(Some), |()| Ok(None))
    }

    /// Calls `poll` until it gives something, or never will.
    pub fn wait<T>(
        &self,
        timeout: Option<Duration>,
        mut poll: impl FnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        let mut spin = HostSpin::default();
        let start = timeout.map(|limit| (Instant::now(), limit));
        loop {
            let slow = match poll()? {
                Some(found) => return Ok(found),
                None => spin.is_check_due(),
            };
            if slow && let Some(found) = self.poll(&mut poll)? {
                return Ok(found);
            } else if slow
                && let Some((start, limit)) = start
                && start.elapsed() >= limit
            {
                return Err(Error::new(
                    ErrorKind::Timeout,
                    format!("waited {limit:?} for the {}", self.noun),
                ));
            }
        }
    }
}

impl KernelLink {
    /// Refuses the launch if an earlier one failed, and so may have left the protocol halfway.
    pub fn attach(&self, launch: &mut Launch) -> Result<()> {
        let launches = &mut self.0.shared.lock().launches;
        launches.add(launch);
        launches
            .failed
            .map_or(Ok(()), |kernel| Err(self.0.broken(kernel)))
    }
}

impl Drop for KernelLink {
    fn drop(&mut self) {
        self.0.shared.lock().dropped = true;
    }
}
