//! Looks for failures when no call does: for a kernel that asks, at the process's exit, and once a context is lost.

use super::Ledger;
use crate::device::Core;
use crate::{Error, ErrorKind, Result, fork};
use parking_lot::Mutex;
use std::sync::{Arc, Once, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

/// How long a device's thread sleeps between looks, and for how long after a question it looks much more often.
const PAUSE: Duration = Duration::from_millis(4);
const SHORT_PAUSE: Duration = Duration::from_micros(50);
/// How long an exiting process waits for its devices.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(2);

struct Monitored {
    ledger: Weak<Ledger>,
    core: Weak<Core>,
    is_gpu: bool,
    forks: u32,
}

static DEVICES: Mutex<Vec<Monitored>> = Mutex::new(Vec::new());

/// Gives a device its thread, which ends with it.
pub fn start(core: &Arc<Core>) -> Result<()> {
    static HOOK: Once = Once::new();
    // SAFETY: the function can run at any time.
    HOOK.call_once(|| _ = unsafe { libc::atexit(report_at_exit) });
    let ledger = Arc::downgrade(&core.ledger);
    let is_gpu = !core.backend.properties().is_simulator;
    let mut devices = DEVICES.lock();
    devices.retain(|device| device.ledger.strong_count() > 0);
    devices.push(Monitored { ledger: ledger.clone(), core: Arc::downgrade(core), is_gpu, forks: fork::count() });
    let started = thread::Builder::new().name("warpsmith-monitor".into()).spawn(move || answer_questions(&ledger));
    started
        .map(drop)
        .map_err(|error| Error::new(ErrorKind::Internal, format!("could not start a device's thread: {error}")))
}

fn answer_questions(ledger: &Weak<Ledger>) {
    let mut asked = None;
    while let Some(was_asked) = ledger.upgrade().map(|ledger| std::mem::take(&mut ledger.current().was_asked)) {
        asked = was_asked.then(Instant::now).or(asked).filter(|asked: &Instant| asked.elapsed() < PAUSE);
        thread::sleep(if asked.is_some() { SHORT_PAUSE } else { PAUSE });
    }
}

/// For the devices that are never dropped, as in a `static` or at `process::exit`.
extern "C" fn report_at_exit() {
    // After a `fork`, another thread of the parent's may hold the lock for ever.
    let Some(devices) = DEVICES.try_lock_for(PAUSE) else { return };
    let own = devices.iter().filter(|device| device.forks == fork::count());
    let cores: Vec<_> = own.filter_map(|device| device.core.upgrade()).collect();
    drop(devices);
    if cores.is_empty() {
        return;
    }
    // This thread has lost its thread-locals, and the other may block on a lock that is never released.
    let (done, waiting) = std::sync::mpsc::channel::<()>();
    let report = move || {
        let deadline = Instant::now() + PATIENCE_AT_EXIT;
        for core in &cores {
            core.wait_unless(|| Instant::now() >= deadline);
            if let Err(error) = core.ledger.current().untold() {
                eprintln!("warpsmith: the process is exiting with a failure that nothing waited for: {error}");
            }
        }
        drop(done);
        std::mem::forget(cores);
    };
    if thread::Builder::new().spawn(report).is_ok() {
        _ = waiting.recv_timeout(2 * PATIENCE_AT_EXIT);
    }
}

/// What every call gives once the driver has said with `error` that a context is lost: the panic that led to that, if any.
pub fn first_cause(error: Error) -> Error {
    static FIRST: OnceLock<Error> = OnceLock::new();
    let find = || {
        let devices = DEVICES
            .lock()
            .iter()
            .filter(|device| device.is_gpu)
            .map(|device| device.ledger.clone())
            .collect::<Vec<_>>();
        let cause = devices.iter().filter_map(Weak::upgrade).find_map(|ledger| {
            // This thread may have them locked itself.
            drop(ledger.books.try_lock_for(PATIENCE_AT_EXIT)?);
            let books = ledger.current();
            books.log.unsettled_cause(&books.streams)
        });
        let Some(cause) = cause else { return error };
        cause.is_told.store(true, std::sync::atomic::Ordering::SeqCst);
        cause.error.lock().clone().line(format_args!("then, {error}"))
    };
    FIRST.get_or_init(find).clone()
}
