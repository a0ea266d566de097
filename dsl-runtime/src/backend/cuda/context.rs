//! Using a GPU from a thread that other libraries use too.

use super::{Gpu, ask, check, sys};
use crate::Result;
use std::ops::Deref;

/// While it lives the GPU's context is current, and calls do not disturb another thread's stream
/// capture. It derefs to the handle that was asked for.
#[must_use]
pub struct Entered {
    handle: sys::Handle,
    /// Null if there is none to go back to.
    previous: sys::Handle,
    capture_mode: u32,
}

impl Gpu {
    /// Makes the context current, and gives the other one that was, or null.
    fn make_current(&self) -> Result<sys::Handle> {
        crate::fork::check(self.forks)?;
        // SAFETY: this only reads the thread's state, which costs less than setting it.
        let current = ask("use the GPU", |current| unsafe {
            sys::cuCtxGetCurrent(current)
        })?;
        if current == self.context.0 {
            return Ok(std::ptr::null_mut());
        }
        // SAFETY: the context is never released.
        check("use the GPU", unsafe {
            sys::cuCtxSetCurrent(self.context.0)
        })
        .map(|()| current)
    }

    pub(super) fn enter(&self) -> Result<Entered> {
        self.enter_for(self.context.0)
    }

    pub(super) fn enter_for(&self, handle: sys::Handle) -> Result<Entered> {
        let previous = self.make_current()?;
        let mut capture_mode = sys::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it only swaps the thread's mode with this one.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&raw mut capture_mode) };
        Ok(Entered {
            handle,
            previous,
            capture_mode,
        })
    }
}

impl Deref for Entered {
    type Target = sys::Handle;

    fn deref(&self) -> &sys::Handle {
        &self.handle
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: both put back what this thread had.
        unsafe {
            sys::cuThreadExchangeStreamCaptureMode(&raw mut self.capture_mode);
            if !self.previous.is_null() {
                sys::cuCtxSetCurrent(self.previous);
            }
        }
    }
}
