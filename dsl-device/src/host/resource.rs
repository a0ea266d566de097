//! The device's side of a resource: a kernel's parameter that owns device memory, such as a barrier
//! or a mutex.

use std::fmt;
use warpsmith_macros::{device, ptx};

/// A device address in memory that the resource around it owns, and attaches to each launch.
#[device]
pub struct Owned<T>(*mut T);

// SAFETY: the host never follows it.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: the host never follows it.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// Wraps a device address, such as a buffer's `as_device_ptr`.
    ///
    /// # Safety
    /// Whenever a kernel has this, `address` leads to a valid `T` that lasts as long as the kernel.
    pub unsafe fn new<Plain>(address: *mut Plain) -> Self {
        Self(address.cast())
    }
}

#[device]
impl<T> Owned<T> {
    /// Gives the address, in a kernel. On the host it panics.
    pub fn as_ptr(&self) -> *mut T {
        // SAFETY: it is empty. On the host it panics, before anything can follow the address.
        unsafe { ptx!("", options(pure, nomem, divergent)) };
        self.0
    }

    /// Gives the value at the address, in a kernel. On the host it panics.
    pub fn get(&self) -> &T {
        // SAFETY: the caller of `new` vouched for it.
        unsafe { &*self.as_ptr() }
    }
}

impl<T> fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A word with a cache line to itself, so that polling it slows no other.
#[device]
#[derive(Debug)]
#[repr(C, align(128))]
pub struct Line<T>(pub T);

/// How many 8-byte words a [`Line`] takes.
pub const LINE_WORDS: usize = 16;
