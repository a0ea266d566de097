//! Pinned host memory.

use super::{Gpu, Handle, Unfreed, succeeded, sys};
use crate::Result;
use crate::backend::RawPinned;
use std::ptr::NonNull;

/// Freeing pinned memory waits for every running kernel, so small blocks are kept for reuse
/// instead.
const MAX_KEPT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Block {
    host: Handle<*mut u8>,
    bytes: usize,
}

pub struct Pinned {
    gpu: &'static Gpu,
    block: Block,
}

impl Pinned {
    pub fn new(gpu: &'static Gpu, bytes: usize) -> Result<Option<Self>> {
        let bytes = if bytes <= MAX_KEPT_BYTES {
            bytes.max(4096).next_power_of_two()
        } else {
            bytes
        };
        let spare = {
            let mut spare = gpu.spare_pinned.lock();
            spare
                .iter()
                .position(|block| block.bytes == bytes)
                .map(|at| spare.swap_remove(at))
        };
        let mut host = spare.map_or(std::ptr::null_mut(), |block| block.host.0);
        if spare.is_none() {
            gpu.free(None);
            let _entered = gpu.enter()?;
            // SAFETY: the context is current.
            let code = unsafe {
                sys::cuMemHostAlloc(
                    &raw mut host,
                    bytes,
                    sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP,
                )
            };
            if !succeeded(
                "allocate pinned memory",
                code,
                sys::CUDA_ERROR_OUT_OF_MEMORY,
            )? {
                return Ok(None);
            }
        }
        // SAFETY: the block has that many bytes, and nothing else uses it.
        unsafe { host.write_bytes(0, bytes) };
        Ok(Some(Self {
            gpu,
            block: Block {
                host: Handle(host),
                bytes,
            },
        }))
    }
}

impl RawPinned for Pinned {
    /// With unified addressing, which every supported platform has, the two sides use one address.
    fn address(&self) -> u64 {
        self.block.host.0.addr() as u64
    }

    fn host(&self) -> NonNull<u8> {
        NonNull::new(self.block.host.0).expect("the driver allocated it")
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if self.block.bytes <= MAX_KEPT_BYTES {
            self.gpu.spare_pinned.lock().push(self.block);
        } else {
            self.gpu.free(Some(Unfreed::Pinned(self.block.host)));
        }
    }
}
