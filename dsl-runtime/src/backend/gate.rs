//! Driver calls that wait for every running kernel: loading a module, and freeing pinned or peer memory.
//!
//! While one waits, the driver lets no thread queue any work. If a running kernel waits for the host, and the host
//! first has something to queue, that is a deadlock. So these calls are held back until no such kernel is left.
//! The simulator holds them back too, so that a program that would hang on a GPU does not pass there.

use crate::watch::End;
use parking_lot::{Mutex, RwLock};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a call is held back before stderr says why.
const PATIENCE: Duration = Duration::from_secs(5);
/// With fewer launches than this, only the oldest are looked at.
const MIN_SWEPT: usize = 1024;

#[derive(Default)]
pub struct Gate {
    /// Read during such a call, and written to add a launch.
    calls: RwLock<()>,
    /// The launches that may wait for the host, oldest first.
    launches: Mutex<VecDeque<Arc<End>>>,
}

impl Gate {
    /// Notes a launch before it is queued.
    pub fn add(&self, launch: Arc<End>) {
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

    /// The kernel of the first launch that has not ended.
    fn oldest(&self) -> Option<&'static str> {
        let mut launches = self.launches.lock();
        while launches.pop_front_if(|launch| launch.is_past()).is_some() {}
        launches.front().map(|launch| launch.kernel)
    }

    /// Makes the call now, or gives a kernel that is in the way.
    pub fn try_call<T>(&self, call: impl FnOnce() -> T) -> Result<T, &'static str> {
        let _no_launches = self.calls.read();
        self.oldest().map_or_else(|| Ok(call()), Err)
    }

    /// `action` completes "waiting to …".
    pub fn call<T>(&self, action: &str, mut call: impl FnMut() -> T) -> T {
        let mut complain_at = Some(Instant::now() + PATIENCE);
        loop {
            match self.try_call(&mut call) {
                Ok(result) => return result,
                Err(kernel) if complain_at.take_if(|at| Instant::now() >= *at).is_some() => eprintln!(
                    "warpsmith: waiting to {action} until `{kernel}` ends, which may be waiting for the host or a peer\n  \
                     help: `prepare` or `rehearse` every kernel before launching one that waits"
                ),
                Err(_) => std::thread::sleep(Duration::from_micros(100)),
            }
        }
    }
}
