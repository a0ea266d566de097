//! Memory that other GPUs can use.

use super::{Gpu, Unfreed, succeeded, survey, sys};
use crate::Result;
use crate::backend::RawPeer;

/// It is not from the stream-ordered pool, which peer access does not cover.
pub struct Memory {
    gpu: &'static Gpu,
    address: u64,
}

impl Memory {
    pub fn new(gpu: &'static Gpu, bytes: usize) -> Result<Option<Self>> {
        let mut address = 0;
        gpu.free(None);
        let _entered = gpu.enter()?;
        // SAFETY: the context is current.
        let code = unsafe { sys::cuMemAlloc_v2(&raw mut address, bytes) };
        Ok(
            succeeded("allocate memory", code, sys::CUDA_ERROR_OUT_OF_MEMORY)?
                .then(|| Self { gpu, address }),
        )
    }
}

impl RawPeer for Memory {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.gpu.free(Some(Unfreed::Peer(self.address)));
    }
}

/// Lets the kernels of `gpu` use the memory of `owner`, and tells whether they can.
pub fn enable(gpu: &Gpu, owner: &Gpu) -> Result<bool> {
    const ACTION: &str = "give one GPU access to another";
    let can = survey::can_access(gpu.device, owner.device)?;
    if can {
        let _entered = gpu.enter()?;
        // SAFETY: one context is current, and the other is never released.
        let code = unsafe { sys::cuCtxEnablePeerAccess(owner.context.0, 0) };
        succeeded(ACTION, code, sys::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)?;
    }
    Ok(can)
}
