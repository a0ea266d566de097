//! Buffers that a network card can read and write in place.

use super::Allocation;
use crate::{Buffer, Error, ErrorKind, Result, Stream};
use bytemuck::Pod;
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

/// A buffer's memory as a DMA-BUF, which is what `ibv_reg_dmabuf_mr` takes.
/// [`Buffer::export_dma_buf`] gives it.
///
/// The buffer starts at offset 0. Its memory lasts until both it and every copy of the descriptor
/// are gone.
#[derive(Debug)]
pub struct DmaBuf {
    descriptor: OwnedFd,
    bytes: usize,
}

impl DmaBuf {
    /// Its size, which is the buffer's rounded up to whole pages of the host.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl AsFd for DmaBuf {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl AsRawFd for DmaBuf {
    fn as_raw_fd(&self) -> RawFd {
        self.descriptor.as_raw_fd()
    }
}

impl From<DmaBuf> for OwnedFd {
    fn from(buffer: DmaBuf) -> Self {
        buffer.descriptor
    }
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn exportable(stream: &Stream, length: usize) -> Result<Self> {
        stream.finish()?;
        let buffer = Self(
            Allocation::exportable::<T>(stream, length)?.into(),
            PhantomData,
        );
        stream
            .zero_new(buffer.span().address(), buffer.exported_bytes())
            .map(|()| buffer)
    }

    fn exported_bytes(&self) -> usize {
        self.span()
            .bytes()
            .len()
            .next_multiple_of(rustix::param::page_size())
    }

    /// Waits for the work that uses it, and exports it for RDMA. It must be from
    /// [`Device::rdma_buffer`](crate::Device::rdma_buffer).
    ///
    /// Nothing orders another device's accesses with later kernels, so wait for each side before
    /// starting the other.
    ///
    /// # Errors
    /// `ErrorKind::Unsupported` on the simulator, for any other buffer, or if the GPU, its driver
    /// or Linux cannot do it.
    pub fn export_dma_buf(&self) -> Result<DmaBuf> {
        let span = self.span();
        if self.0.exportable.is_none() {
            let message = "cannot export this buffer as a DMA-BUF: it shares its pages with others, in the device's pool";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("make it with `device.rdma_buffer(length)`"));
        } else if span.bytes().is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "cannot export an empty buffer as a DMA-BUF",
            ));
        }
        self.synchronize()?;
        let bytes = self.exported_bytes();
        Ok(DmaBuf {
            descriptor: span
                .stream()
                .core()
                .backend
                .dma_buf(span.address(), bytes)?,
            bytes,
        })
    }
}
