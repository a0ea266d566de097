//! A child of `fork` has none of its parent's threads, so neither the driver nor a simulator works
//! in it.

use crate::{Error, ErrorKind, Result};
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Differs between this process and each of its children, from now on.
pub fn count() -> u32 {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    static HOOK: Once = Once::new();
    // SAFETY: the function only changes an atomic, which is safe in a child.
    HOOK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    FORKS.load(Relaxed)
}

/// Fails unless this is the process in which [`count`] gave `forks`.
#[inline]
pub fn check(forks: u32) -> Result<()> {
    if FORKS.load(Relaxed) == forks {
        return Ok(());
    }
    let message = "this process is a `fork` of the one that opened the device, and cannot use it";
    Err(Error::new(ErrorKind::Unsupported, message).help(
        "fork before opening any device, or start the child afresh, as Python's `spawn` does",
    ))
}
