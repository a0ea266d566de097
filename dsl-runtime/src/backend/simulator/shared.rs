//! Memory that the simulators of several processes share: a file with no name, which goes with its
//! last user.

use crate::{Error, ErrorKind, Result};
use rustix::fs::{self, MemfdFlags};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, ProtFlags};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};
use warpsmith_sim::Machine;

struct Mapping(NonNull<u8>, usize);

// SAFETY: it only owns memory, which belongs to no thread.
unsafe impl Send for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it is a whole mapping, which the machine has finished with.
        _ = unsafe { mm::munmap(self.0.as_ptr().cast(), self.1) };
    }
}

fn failed(error: Errno) -> Error {
    let kind = if error == Errno::NOMEM {
        ErrorKind::OutOfMemory
    } else {
        ErrorKind::Driver
    };
    Error::new(
        kind,
        format!("the simulator could not share memory with another process: {error}"),
    )
}

pub fn create(bytes: usize) -> Result<OwnedFd> {
    let file = fs::memfd_create("warpsmith", MemfdFlags::CLOEXEC).map_err(failed)?;
    fs::ftruncate(&file, bytes as u64)
        .map(|()| file)
        .map_err(failed)
}

pub fn map(machine: &Machine, file: BorrowedFd, bytes: usize) -> Result<u64> {
    if fs::fstat(file).map_err(failed)?.st_size as u64 != bytes as u64 {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            format!("this is no handle to a simulator's {bytes} bytes"),
        ));
    }
    // SAFETY: a new mapping overlaps nothing, is aligned to a page, and lasts until the `Mapping`
    // is dropped.
    unsafe {
        let start = mm::mmap(
            ptr::null_mut(),
            bytes,
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::SHARED,
            file,
            0,
        );
        let start = NonNull::new_unchecked(start.map_err(failed)?.cast());
        machine
            .map(start, bytes, Box::new(Mapping(start, bytes)))
            .ok_or_else(|| failed(Errno::NOMEM))
    }
}
