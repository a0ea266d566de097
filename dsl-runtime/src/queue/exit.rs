//! Reports the failures that nothing has waited for, when the process exits.

use super::core::Core;
use crate::fork;
use parking_lot::Mutex;
use std::sync::{Arc, Once, Weak};
use std::thread;
use std::time::{Duration, Instant};

/// How long an exiting process waits for its devices, and for the list of them.
const PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE_FOR_LOCK: Duration = Duration::from_millis(4);

/// Each with the [`fork::count`] of the process that opened it.
static DEVICES: Mutex<Vec<(u32, Weak<Core>)>> = Mutex::new(Vec::new());

pub fn register(core: &Arc<Core>) {
    static HOOK: Once = Once::new();
    // SAFETY: the function can run at any time.
    HOOK.call_once(|| _ = unsafe { libc::atexit(report_at_exit) });
    let mut devices = DEVICES.lock();
    devices.retain(|(_, core)| core.strong_count() > 0);
    devices.push((fork::count(), Arc::downgrade(core)));
}

/// For the devices that are never dropped, as in a `static` or at `process::exit`.
extern "C" fn report_at_exit() {
    // After a `fork`, another thread of the parent's may hold the lock for ever.
    let Some(devices) = DEVICES.try_lock_for(PATIENCE_FOR_LOCK) else {
        return;
    };
    let own = devices.iter().filter(|(forks, _)| *forks == fork::count());
    let cores: Vec<_> = own.filter_map(|(_, core)| core.upgrade()).collect();
    drop(devices);
    if cores.is_empty() {
        return;
    }
    // This thread has lost its thread-locals, and the other may block on a lock that is never
    // released.
    let (done, waiting) = std::sync::mpsc::channel::<()>();
    let report = move || {
        let deadline = Instant::now() + PATIENCE;
        for core in &cores {
            core.wait_unless(|| Instant::now() >= deadline);
            if let Err(error) = core.ledger.current().untold() {
                eprintln!(
                    "warpsmith: the process is exiting with a failure that nothing waited for: {error}"
                );
            }
        }
        drop(done);
        std::mem::forget(cores);
    };
    if thread::Builder::new().spawn(report).is_ok() {
        _ = waiting.recv_timeout(2 * PATIENCE);
    }
}
