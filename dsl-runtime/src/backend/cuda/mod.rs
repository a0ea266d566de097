//! The CUDA driver, as a backend. Every call to the driver is in this folder.

mod graph;
mod kernel;
mod mapped;
mod open;
mod peer;
mod pinned;
mod stream;
mod survey;
mod tensor_map;

use super::{Backend, Node, RawGraph, RawKernel, RawPeer, RawPinned, RawStream, RawTensorMap};
use crate::watch::End;
use crate::{Error, ErrorKind, Properties, Result};
use cudarc::driver::{DriverError, result, sys};
pub use open::{count, driver, open};
use parking_lot::Mutex;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
pub use survey::{GpuFacts, survey};
use sys::CUresult;
use warpsmith_core::Artifact;
use warpsmith_device::tma::Encoded;

/// A GPU's primary context, which other libraries in the process share. It is opened once and never released.
pub struct Gpu {
    ordinal: u32,
    device: sys::CUdevice,
    context: Handle<sys::CUcontext>,
    properties: Properties,
    max_ptx_version: u32,
    spare_pinned: Mutex<Vec<pinned::Block>>,
    /// Memory that could not be freed when it was dropped.
    unfreed: Mutex<Vec<Unfreed>>,
    /// The stream on which graphs are built.
    drafts: Mutex<Option<stream::Stream>>,
    gate: super::gate::Gate,
}

enum Unfreed {
    Pinned(Handle<*mut u8>),
    Peer(u64),
    Mapped(u64, usize),
}

/// One of the driver's opaque pointers.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: the driver locks what it must.
unsafe impl<T> Sync for Handle<*mut T> {}

fn failure(action: &str, code: CUresult) -> Error {
    use CUresult::*;
    let text = DriverError(code)
        .error_string()
        .map_or_else(|_| "unknown error".into(), |text| text.to_string_lossy().into_owned());
    let message = format!("could not {action}: {text} ({code:?})");
    match code {
        CUDA_ERROR_OUT_OF_MEMORY => Error::new(ErrorKind::OutOfMemory, message),
        CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE => Error::new(ErrorKind::CooperativeGridTooLarge, message),
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_HARDWARE_STACK_ERROR => Error::new(ErrorKind::Fault, message)
            .line("the CUDA context is lost, so this process can no longer use the GPU")
            .help("run with WARPSMITH_DEVICE=sim to find the line"),
        _ => Error::new(ErrorKind::Driver, message),
    }
}

/// `action` completes "could not …".
fn check(action: &str, code: CUresult) -> Result<()> {
    if code == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(action, code)) }
}

/// Like [`check`], where `expected` is not an error but `false`.
fn succeeded(action: &str, code: CUresult, expected: CUresult) -> Result<bool> {
    if code == expected { Ok(false) } else { check(action, code).map(|()| true) }
}

impl Gpu {
    /// Makes the context current. Another library may have changed it since the last call.
    fn enter(&self) -> Result<()> {
        let mut current = std::ptr::null_mut();
        // SAFETY: this only reads the thread's state, which costs less than setting it.
        if unsafe { sys::cuCtxGetCurrent(&raw mut current) } == CUresult::CUDA_SUCCESS && current == self.context.0 {
            return Ok(());
        }
        // SAFETY: the context is never released.
        check("use the GPU", unsafe { sys::cuCtxSetCurrent(self.context.0) })
    }

    /// Frees this and what was dropped before, unless a kernel that waits for the host is in the way.
    fn free(&self, memory: Option<Unfreed>) {
        self.unfreed.lock().extend(memory);
        // The memory may be mapped on the other GPUs too.
        let is_held = || open::opened().iter().any(|gpu| gpu.gate.try_call(|| ()).is_err());
        if self.unfreed.lock().is_empty() || is_held() || self.enter().is_err() {
            return;
        }
        let _ = self.gate.try_call(|| {
            let unfreed = std::mem::take(&mut *self.unfreed.lock());
            for memory in unfreed {
                // SAFETY: the driver allocated it, and nothing uses it. This fails only if the context is lost, which
                // every later call reports.
                unsafe {
                    match memory {
                        Unfreed::Pinned(host) => sys::cuMemFreeHost(host.0.cast()),
                        Unfreed::Peer(address) => sys::cuMemFree_v2(address),
                        Unfreed::Mapped(address, bytes) => {
                            sys::cuMemUnmap(address, bytes);
                            sys::cuMemAddressFree(address, bytes)
                        }
                    }
                };
            }
        });
    }
}

impl Backend for &'static Gpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn family(&self) -> u32 {
        self.ordinal
    }

    fn max_ptx_version(&self) -> u32 {
        self.max_ptx_version
    }

    fn free_memory(&self) -> Result<usize> {
        self.enter()?;
        result::mem_get_info().map(|(free, _)| free).map_err(|error| failure("measure free memory", error.0))
    }

    fn stream(&self) -> Result<Box<dyn RawStream>> {
        Ok(Box::new(stream::Stream::new(self)?))
    }

    fn pinned(&self, bytes: usize) -> Result<Option<Box<dyn RawPinned>>> {
        Ok(pinned::Pinned::new(self, bytes)?.map(|pinned| Box::new(pinned) as _))
    }

    fn identity(&self) -> usize {
        std::ptr::from_ref(*self).addr()
    }

    fn peer_memory(&self, bytes: usize) -> Result<Option<Box<dyn RawPeer>>> {
        Ok(peer::Memory::new(self, bytes)?.map(|memory| Box::new(memory) as _))
    }

    fn shareable_memory(&self, bytes: usize) -> Result<Option<(Box<dyn RawPeer>, OwnedFd)>> {
        Ok(mapped::shareable(self, bytes)?.map(|(memory, handle)| (Box::new(memory) as _, handle)))
    }

    fn import_memory(&self, handle: BorrowedFd, bytes: usize) -> Result<Box<dyn RawPeer>> {
        Ok(Box::new(mapped::import(self, handle, bytes)?))
    }

    fn exportable_memory(&self, bytes: usize) -> Result<Option<Box<dyn RawPeer>>> {
        Ok(mapped::exportable(self, bytes)?.map(|memory| Box::new(memory) as _))
    }

    fn dma_buf(&self, address: u64, bytes: usize) -> Result<OwnedFd> {
        mapped::dma_buf(self, address, bytes)
    }

    fn enable_peer(&self, identity: usize) -> Result<bool> {
        open::opened()
            .into_iter()
            .find(|gpu| gpu.identity() == identity)
            .map_or(Ok(false), |gpu| peer::enable(self, gpu))
    }

    unsafe fn graph(&self, nodes: &[Node]) -> Result<Option<Box<dyn RawGraph>>> {
        // SAFETY: the caller vouches for each launch.
        Ok(Some(Box::new(unsafe { graph::Graph::new(self, nodes) }?)))
    }

    fn load(&self, artifact: &'static Artifact) -> Result<Box<dyn RawKernel>> {
        let action = format!("load `{}`", artifact.name);
        Ok(Box::new(self.gate.call(&action, || kernel::Kernel::load(self, artifact, &action))?))
    }

    fn encode_tensor_map(&self, map: &RawTensorMap) -> Result<Encoded> {
        self.enter().and_then(|()| tensor_map::encode(map))
    }

    fn note_waiting(&self, launch: &Arc<End>) {
        self.gate.add(launch.clone());
    }
}
