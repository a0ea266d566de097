//! Driver calls that wait for every running kernel: loading a module, and freeing pinned or peer
//! memory.
//!
//! While one waits, the driver lets no thread queue any work. If a running kernel waits for the
//! host, and the host first has something to queue, that is a deadlock. So these calls are held
//! back until no such kernel is left. The simulator holds them back too, so that a program that
//! would hang on a GPU does not pass there.

use super::end::{End, PATIENCE};
use crate::{Error, ErrorKind, Result};
use parking_lot::{Mutex, RwLock};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long a launch stands back for a call that is held back, and how much longer for each kernel
/// that the call has seen end. It cannot wait for good, since those in the way may be waiting for
/// it.
const COURTESY: Duration = Duration::from_millis(1);
/// With fewer launches than this, only the oldest are looked at.
const MIN_SWEPT: usize = 1024;

#[derive(Default)]
pub struct Gate {
    /// Read during such a call, and written to add a launch.
    calls: RwLock<()>,
    /// Read while such a call is held back.
    held_back: RwLock<()>,
    /// How many kernels have been in its way.
    obstacles: AtomicU32,
    /// The launches that may wait for the host, oldest first.
    launches: Mutex<VecDeque<Arc<End>>>,
}

impl Gate {
    /// Notes a launch before it is queued.
    pub fn add(&self, launch: Arc<End>) {
        // A steady run of launches would otherwise never leave a gap.
        drop(
            self.held_back
                .try_write_for(COURTESY * self.obstacles.load(Relaxed)),
        );
        let _no_calls = self.calls.write();
        self.oldest();
        let mut launches = self.launches.lock();
        // Those behind one that runs for long would otherwise stay as long.
        if launches.len() >= MIN_SWEPT && launches.len() == launches.capacity() {
            launches.retain(|launch| !launch.is_past());
            let pending = launches.len();
            launches.reserve(pending);
        }
        launches.push_back(launch);
    }

    /// The first launch that has not ended.
    pub fn oldest(&self) -> Option<Arc<End>> {
        let mut launches = self.launches.lock();
        while launches.pop_front_if(|launch| launch.is_past()).is_some() {}
        launches.front().cloned()
    }

    /// Makes the call now, or gives a launch that is in the way.
    pub fn try_call<T>(&self, call: impl FnOnce() -> T) -> Result<T, Arc<End>> {
        let _no_launches = self.calls.read();
        self.oldest().map_or_else(|| Ok(call()), Err)
    }

    /// Fails if a kernel stays in the way that may be waiting for this thread. `action` completes
    /// "cannot …".
    pub fn call<T>(&self, action: &str, mut call: impl FnMut() -> T) -> Result<T> {
        const HELP: &str = "`prepare` or `rehearse` every kernel before launching one that waits";
        let _held_back = self.held_back.read_recursive();
        let mut obstacle: Option<Arc<End>> = None;
        let mut obstacles = 0;
        let start = Instant::now();
        let mut deadline = start;
        let mut has_complained = false;
        loop {
            let launch = match self.try_call(&mut call) {
                Ok(result) => return Ok(result),
                Err(launch) => launch,
            };
            if !obstacle
                .replace(launch.clone())
                .is_some_and(|last| Arc::ptr_eq(&last, &launch))
            {
                deadline = Instant::now() + PATIENCE;
                obstacles += 1;
                self.obstacles.store(obstacles, Relaxed);
            }
            let kernel = launch.kernel;
            if Instant::now() >= deadline && launch.may_need_this_thread() {
                let message = format!(
                    "cannot {action}: the driver would first wait for `{kernel}`, which has run for {PATIENCE:?} and may \
                     be waiting for this thread"
                );
                return Err(Error::new(ErrorKind::Timeout, message).help(HELP));
            } else if start.elapsed() >= PATIENCE && !std::mem::replace(&mut has_complained, true) {
                eprintln!(
                    "warpsmith: waiting to {action} until `{kernel}` ends, which waits for a peer\n  help: {HELP}"
                );
            }
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}
