//! Memory with an owner.

use super::Span;
use super::allocation::Allocation;
use crate::{Error, ErrorKind, Result, Stream};
use bytemuck::Pod;
use std::any::type_name;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;
use warpsmith_core::{Codec, Element};

/// How memory holds a `T`, unless it holds the host's bytes.
fn codec_of<T: Element>() -> Result<Option<&'static Codec>> {
    Codec::of::<T>().map_err(|obstacle| {
        let name = type_name::<T>();
        let message = format!("cannot allocate `{name}`: a buffer cannot hold {obstacle}");
        Error::new(ErrorKind::InvalidArgument, message)
            .help("keep numbers or indices in the buffer, or pass the value as a parameter")
    })
}

/// An array in a device's global memory. One that Warpsmith has allocated is aligned to 256 bytes.
///
/// It can be dropped or read at any time: the free or the read comes after the queued work that
/// uses it. [`Element`] says what it can hold.
pub struct Buffer<T>(pub(crate) Arc<Allocation>, pub(crate) PhantomData<T>);

impl<T> Buffer<T> {
    pub(crate) fn new(stream: &Stream, length: usize, zeroed: bool) -> Result<Self>
    where
        T: Element,
    {
        let allocation = Allocation::on_device::<T>(stream, length, codec_of::<T>()?, zeroed)?;
        Ok(Self(allocation.into(), PhantomData))
    }

    /// Waits for all the work that uses it, on any stream, and fails if it is spoiled.
    pub fn synchronize(&self) -> Result<()> {
        self.0.wait(true)
    }

    pub(crate) fn span(&self) -> Span<'_> {
        self.0.span()
    }
}

super::memory_methods!(mut Buffer<T>);

/// An array in page-locked host memory. Copies with it overlap other work, and kernels can use it
/// in place. The host can too, if it holds plain data.
pub struct PinnedBuffer<T>(Arc<Allocation>, PhantomData<T>);

impl<T> PinnedBuffer<T> {
    pub(crate) fn new(stream: &Stream, length: usize) -> Result<Self>
    where
        T: Element,
    {
        let allocation = Allocation::pinned::<T>(stream, length, codec_of::<T>()?)?;
        Ok(Self(allocation.into(), PhantomData))
    }

    /// Waits for all the work that uses it, on any stream, and fails if it is spoiled.
    pub fn synchronize(&self) -> Result<()> {
        self.0.wait(true)
    }

    /// The failure that is known to have spoiled this buffer. This does not wait, and does not
    /// count as a report.
    pub fn peek_failure(&self) -> Option<Error> {
        self.span()
            .ledger()
            .current()
            .failure(self.span().addresses())
    }

    /// Fails with what is known to have spoiled this buffer, unless this thread has been told of
    /// it. This does not wait.
    pub fn report_failure(&self) -> Result<()> {
        self.span()
            .ledger()
            .current()
            .report(self.span().addresses())
    }

    fn span(&self) -> Span<'_> {
        self.0.span()
    }

    fn elements(&self) -> NonNull<[T]> {
        NonNull::slice_from_raw_parts(
            self.0
                .pinned
                .as_ref()
                .map_or(NonNull::dangling(), |memory| memory.host().cast()),
            self.span().length,
        )
    }
}

impl<T: Pod> PinnedBuffer<T> {
    /// Its address on the host, without waiting. While kernels use the memory, so that it can
    /// change at any time, follow this only with atomics, or under a protocol that they order.
    pub fn as_host_ptr(&self) -> *mut T {
        self.elements().as_ptr().cast()
    }

    /// Waits for the work that writes it, and gives the host its elements.
    pub fn as_slice(&self) -> Result<&[T]> {
        // SAFETY: nothing queued writes it, and nothing that does can be queued during this borrow.
        self.0
            .wait(false)
            .map(|()| unsafe { self.elements().as_ref() })
    }

    /// Waits for the work that uses it, and gives the host its elements to write.
    ///
    /// # Errors
    /// While a graph has it, since that could be launched during the borrow.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        if Arc::strong_count(&self.0) > 1 {
            let error = Error::new(
                ErrorKind::Unsupported,
                "cannot lend pinned memory for writing while a graph reads it",
            );
            return Err(error.help("use `copy_from_slice`, or drop the graph first"));
        }
        // SAFETY: nothing queued uses it, and nothing can be queued with it during this borrow.
        self.0
            .wait(true)
            .map(|()| unsafe { self.elements().as_mut() })
    }
}

super::memory_methods!(mut PinnedBuffer<T>);
