//! What a stream can be asked to do.

use super::Signal;
use crate::Launch;
use crate::fault::Faulty;
use crate::memory::{Heap, Intent, Verb};

/// One item in a stream.
#[derive(Debug)]
pub enum Work {
    /// Runs a kernel.
    Launch(Launch),
    /// Copies bytes. The two ranges may overlap.
    Copy {
        /// The start of the destination.
        to: Location,
        /// The start of the source.
        from: Location,
        /// The length of both.
        bytes: usize,
    },
    /// Sets every byte of a range of device memory.
    Fill {
        /// The start of the range.
        address: u64,
        /// The value of each byte.
        byte: u8,
        /// The length of the range.
        bytes: usize,
    },
    /// Frees the global or pinned allocation that starts at this address.
    Free(u64),
    /// Fires a signal.
    Record(Signal),
    /// Holds the stream until a signal has fired.
    Wait(Signal),
}

/// One end of a copy.
#[derive(Debug)]
pub enum Location {
    /// An address in a global or pinned allocation.
    Device(u64),
    /// The host's own memory.
    Host(HostPointer),
}

/// Host memory lent to one copy.
#[derive(Debug)]
pub struct HostPointer(*mut u8);

// SAFETY: the contract of `new` lends the memory to whichever thread runs the copy.
unsafe impl Send for HostPointer {}

impl HostPointer {
    /// Wraps a pointer.
    ///
    /// # Safety
    ///
    /// Until the copy has run or the machine has been dropped:
    ///
    /// 1. The pointer is valid for the copy's length: for reads if it is the source, for writes if
    ///    the destination.
    /// 2. Nothing else writes those bytes, nor reads them if they are the destination.
    pub unsafe fn new(pointer: *mut u8) -> Self {
        Self(pointer)
    }
}

impl Location {
    fn resolve(&self, heap: &mut Heap, verb: Verb, bytes: usize) -> Faulty<*mut u8> {
        match *self {
            Self::Device(address) => Ok(heap.span(address, Intent { verb, bytes })?.0.as_ptr()),
            Self::Host(HostPointer(pointer)) => Ok(pointer),
        }
    }
}

pub(super) fn copy(heap: &mut Heap, to: &Location, from: &Location, bytes: usize) -> Faulty<()> {
    if bytes != 0 {
        let from = from.resolve(heap, Verb::Read, bytes)?;
        let to = to.resolve(heap, Verb::Write, bytes)?;
        // SAFETY: the heap checked each device range, which no kernel uses while this thread is
        // here, and the contract of `HostPointer::new` covers each host range.
        unsafe { std::ptr::copy(from, to, bytes) }
    }
    Ok(())
}

pub(super) fn fill(heap: &mut Heap, address: u64, byte: u8, bytes: usize) -> Faulty<()> {
    if bytes != 0 {
        let to = Location::Device(address).resolve(heap, Verb::Write, bytes)?;
        // SAFETY: the heap checked the range, which no kernel uses while this thread is here.
        unsafe { to.write_bytes(byte, bytes) }
    }
    Ok(())
}

pub(super) fn increment(heap: &mut Heap, address: u64) -> Faulty<()> {
    let word = Location::Device(address).resolve(heap, Verb::Write, size_of::<u32>())?;
    let word = word.cast::<u32>();
    // SAFETY: the heap checked the range, which no kernel uses while this thread is here.
    unsafe { word.write_unaligned(word.read_unaligned().wrapping_add(1)) };
    Ok(())
}
