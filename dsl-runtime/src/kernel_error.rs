//! Errors of a library's own, from its kernels.

use crate::Error;
use parking_lot::RwLock;
use std::any::TypeId;
use warpsmith_core::Pod;
use warpsmith_device::Reporter;

/// Plain data of up to 512 bytes that a kernel can fail with, in place of a panic's message.
pub trait KernelError: Pod {
    /// What the call that waits for the kernel gives.
    fn into_error(self) -> Error;

    /// What to pass the kernel, by itself or in a struct.
    fn reporter() -> Reporter<Self> {
        let mut readers = READERS.write();
        let id = TypeId::of::<Self>();
        Reporter::numbered(
            readers
                .iter()
                .position(|(known, _)| *known == id)
                .unwrap_or_else(|| {
                    readers.push((id, |bytes| {
                        bytemuck::pod_read_unaligned::<Self>(&bytes[..size_of::<Self>()])
                            .into_error()
                    }));
                    readers.len() - 1
                }),
        )
    }
}

type Reader = fn(&[u8]) -> Error;

static READERS: RwLock<Vec<(TypeId, Reader)>> = RwLock::new(Vec::new());

/// The error that the reporter with this number was given.
pub fn read(number: u64, words: &[u64]) -> Option<Error> {
    let reader = READERS.read().get(number as usize)?.1;
    Some(reader(bytemuck::cast_slice(words)))
}
