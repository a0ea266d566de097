//! A mutex between CPU threads and GPU threads.

use super::dekker::{DEVICE, Dekker, HOST, POISONED, Word};
use super::ticket::TicketLock;
use crate::link::{HostSpin, Launches};
use parking_lot::Mutex;
use std::sync::atomic::AtomicU32;
use warpsmith_core::{HostOnly, Pod};
use warpsmith_device::Spin;
use warpsmith_device::atomic::{Atomic, System};
use warpsmith_device::exit_if_failed;
use warpsmith_device::resource::Owned;
use warpsmith_macros::device;
use warpsmith_runtime::{
    AsStream, Error, ErrorKind, Launch, PinnedBuffer, Resource, Result, Watch,
};

/// Data in pinned memory that one thread at a time can use, of the host or of a running kernel.
/// Kernels take it by `&`.
///
/// Over PCIe the two sides' read-modify-writes are not atomic together, so no swap can lock it.
/// Each side elects one contender with a lock of its own, and those two settle it with loads,
/// stores and sequentially consistent fences, by Dekker's algorithm. Under contention the sides
/// take turns. Launches that share a mutex run one after another.
///
/// A host thread that panics with the lock poisons it, and so does a launch that fails. Until
/// [`Self::reset`], the host then gets an error in place of the lock, and a kernel fails.
#[device]
#[derive(Debug)]
pub struct SystemMutex<T: Pod> {
    among_threads: TicketLock,
    between_sides: Owned<Dekker<Atomic<u32, System>>>,
    data: Owned<T>,
    host: HostOnly<Host<T>>,
}

#[derive(Debug)]
struct Host<T: Pod> {
    among_threads: Mutex<()>,
    between_sides: PinnedBuffer<u32>,
    data: PinnedBuffer<T>,
    launches: Mutex<Launches>,
}

// SAFETY: its pointers are into the memory that it attaches.
unsafe impl<T: Pod> Resource for SystemMutex<T> {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        let host = &self.host.0;
        self.among_threads.attach(launch)?;
        launch.read(&host.between_sides)?;
        launch.share(&host.data)?;
        host.launches.lock().add(launch);
        Ok(())
    }
}

#[device]
impl<T: Pod> SystemMutex<T> {
    /// In a kernel: waits for the lock as `spin_until` does, runs `work` on the data, and unlocks.
    ///
    /// `work` must not lock this mutex, wait at a barrier or call `exit_thread`.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        exit_if_failed();
        self.among_threads.with(|| self.settle(DEVICE, work))
    }

    /// Lets a GPU thread play the host's side, so that the simulator can check both.
    ///
    /// # Safety
    /// No other thread plays that side, of the host or of a kernel.
    #[doc(hidden)]
    pub unsafe fn with_as_host<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        self.settle(HOST, work)
    }

    /// For the one contender of a side.
    fn settle<R>(&self, side: usize, work: impl FnOnce(&mut T) -> R) -> R {
        let lock = self.between_sides.get();
        let mut spin = Spin::new();
        let is_locked = lock.lock(side, || {
            spin.again();
            true
        });
        assert!(
            is_locked,
            "this mutex is poisoned, because a host thread panicked while it had the lock"
        );
        // SAFETY: this thread holds the lock.
        let result = work(unsafe { &mut *self.data.as_ptr() });
        lock.unlock(side);
        result
    }
}

/// Unlocks, or poisons the mutex if the host's closure panics.
struct Held<'a> {
    lock: &'a Dekker<AtomicU32>,
    was_panicking: bool,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.was_panicking {
            self.lock.wants[HOST].release(POISONED)
        } else {
            self.lock.unlock(HOST)
        }
    }
}

/// On the host.
impl<T: Pod> SystemMutex<T> {
    /// An unlocked mutex that guards `value`.
    pub fn new(on: &impl AsStream, value: T) -> Result<Self> {
        let device = on.as_stream().device();
        let words = device.pinned(size_of::<Dekker<u32>>() / 4)?;
        let mut data = device.pinned(1)?;
        data.as_mut_slice()?[0] = value;
        // SAFETY: each buffer holds one of these, and `attach` keeps it alive.
        let (between_sides, address) = unsafe {
            (
                Owned::new(words.as_device_ptr()),
                Owned::new(data.as_device_ptr()),
            )
        };
        let host = Host {
            among_threads: Mutex::new(()),
            between_sides: words,
            data,
            launches: Mutex::default(),
        };
        Ok(Self {
            among_threads: TicketLock::new(on)?,
            between_sides,
            data: address,
            host: HostOnly(host),
        })
    }

    /// Waits for the lock, runs `work` on the data, and unlocks. The thread spins while a kernel
    /// has it.
    ///
    /// # Errors
    /// `ErrorKind::PeerFailed` if it is poisoned, or a GPU thread ended while it had the lock.
    pub fn with_on_host<R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        let host = &self.host.0;
        // SAFETY: the buffer holds one, whose words both sides only access atomically.
        let lock = unsafe { &*host.between_sides.as_host_ptr().cast::<Dekker<AtomicU32>>() };
        let _elected = host.among_threads.lock();
        let mut spin = HostSpin::default();
        let mut abandoned = false;
        let keep_waiting = || {
            if !abandoned && spin.is_check_due() {
                // Holding this keeps a new launch from setting the flag between the two questions.
                let mut launches = host.launches.lock();
                abandoned = !launches.any_pending(Watch::progress) && lock.wants[DEVICE].get() != 0;
            }
            !abandoned
        };
        let poisoned = |cause: String| {
            Error::new(
                ErrorKind::PeerFailed,
                format!("this mutex is poisoned: {cause}"),
            )
            .help("`reset` makes it usable again")
        };
        let failed_launch = || {
            host.data
                .peek_failure()
                .map(|failure| format!("\n  {failure}"))
        };
        if lock.wants[HOST].get() == POISONED {
            return Err(poisoned(
                "a host thread panicked while it had the lock".into(),
            ));
        } else if !lock.lock(HOST, keep_waiting) {
            return Err(poisoned(format!(
                "a GPU thread ended while it held this mutex{}",
                failed_launch().unwrap_or_default()
            )));
        }
        let _held = Held {
            lock,
            was_panicking: std::thread::panicking(),
        };
        if let Some(failure) = failed_launch() {
            return Err(poisoned(format!(
                "a launch that uses it has failed{failure}"
            )));
        }
        // SAFETY: this thread holds both locks.
        Ok(work(unsafe { &mut *host.data.as_host_ptr() }))
    }

    /// Waits for the launches that use it, unlocks it and clears its poison. Its data is as they
    /// left it.
    ///
    /// # Errors
    /// Their failure, if nothing has reported it yet. The mutex is reset all the same.
    pub fn reset(&mut self) -> Result<()> {
        let host = &mut self.host.0;
        host.between_sides.as_mut_slice()?.fill(0);
        let unreported = host.data.report_failure();
        host.data.accept_spoiled().and(unreported)
    }
}
