//! Streams and events.

use crate::backend::{Node, RawEvent};
use crate::device::Core;
use crate::failure::{Effect, Touch};
use crate::memory::Span;
use crate::queue::Queue;
use crate::{Buffer, Device, DeviceMemory, DeviceMemoryMut, DeviceSlice, Error, ErrorKind, Result};
use bytemuck::Pod;
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// A queue of work that runs in order. A clone is the same stream.
///
/// Work on different streams can overlap, except where it uses the same memory and one of the two writes: then it
/// runs in the order in which it was queued. So events are only needed for an order that memory does not imply,
/// or for a finer one: work that must follow a kernel on another stream follows all that is queued there by then.
#[derive(Clone)]
pub struct Stream(Arc<Lease>);

struct Lease {
    queue: Arc<Queue>,
    /// The device's own stream, unless this is it.
    home: Option<Stream>,
    core: Arc<Core>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.queue.leases.fetch_sub(1, SeqCst) == 1 && self.home.is_some() && !self.queue.is_foreign {
            self.core.released.lock().push_back(self.queue.clone());
        }
    }
}

/// Where work can be queued: a [`Stream`], or a [`Device`], which has a stream of its own.
pub trait AsStream {
    /// The stream.
    fn as_stream(&self) -> &Stream;
}

impl AsStream for Stream {
    fn as_stream(&self) -> &Stream {
        self
    }
}

impl AsStream for Device {
    fn as_stream(&self) -> &Stream {
        &self.stream
    }
}

macro_rules! forward {
    ($($handle:ty),*) => {$(
        impl<S: AsStream + ?Sized> AsStream for $handle {
            fn as_stream(&self) -> &Stream {
                (**self).as_stream()
            }
        }
    )*};
}

forward!(&S, &mut S, Box<S>, std::rc::Rc<S>, Arc<S>);

impl Stream {
    pub(crate) fn of(core: Arc<Core>, queue: Arc<Queue>) -> Self {
        queue.leases.fetch_add(1, SeqCst);
        Self(Arc::new(Lease { queue, home: None, core }))
    }

    pub(crate) fn sibling(&self, queue: Arc<Queue>) -> Self {
        queue.leases.fetch_add(1, SeqCst);
        Self(Arc::new(Lease { queue, home: Some(self.device().stream), core: self.0.core.clone() }))
    }

    pub(crate) fn core(&self) -> &Core {
        &self.0.core
    }

    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.0.queue
    }

    /// `what` is only called on failure.
    pub(crate) fn check_device(&self, other: &Stream, what: impl FnOnce() -> String) -> Result<()> {
        if Arc::ptr_eq(&self.0.core, &other.0.core) {
            return Ok(());
        }
        let (own, other) = (&self.core().backend.properties().name, &other.core().backend.properties().name);
        let error = Error::new(
            ErrorKind::WrongDevice,
            format!("{} belongs to another `Device` ({other}) than this one ({own})", what()),
        );
        Err(error
            .help("each `open` makes a new device: clone one to share it, or move the data with `to_vec` and `upload`"))
    }

    /// The device that it belongs to.
    pub fn device(&self) -> Device {
        Device { stream: self.0.home.as_ref().unwrap_or(self).clone() }
    }

    /// A buffer that holds a copy of `values`. This waits for the stream.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::new(self, values.len(), false)?;
        buffer.copy_from_slice(values).map(|()| buffer)
    }

    /// A buffer of `length` zeros.
    pub fn zeros<T: Pod>(&self, length: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::new(self, length, true)?;
        if self.is_capturing() {
            self.fill_zero(&mut buffer)?;
        }
        Ok(buffer)
    }

    /// Queues a copy, between any two of device and pinned memory. The lengths must be equal.
    pub fn copy<T: Pod>(
        &self,
        to: &mut impl DeviceMemoryMut<Element = T>,
        from: &impl DeviceMemory<Element = T>,
    ) -> Result<()> {
        let (to, from) = (to.as_device_slice_mut().span, from.as_device_slice().span);
        crate::memory::check_lengths(to.length, from.length)?;
        if !(to.is_pinned() && from.is_pinned()) {
            return self.copy_span(to, from);
        }
        // The driver would do this one on the host, and wait for the stream first.
        let staged = Buffer::<T>::new(self, to.length, false)?;
        self.copy_span(staged.span(), from).and_then(|()| self.copy_span(to, staged.span()))
    }

    fn copy_span(&self, to: Span, from: Span) -> Result<()> {
        let mut submission = self.queue().begin_work();
        from.access(self, &mut submission, false, || "the source of this copy".into())?;
        to.access(self, &mut submission, true, || "the target of this copy".into())?;
        if to.bytes().is_empty() {
            return Ok(());
        }
        let copy = Node::Copy { to: to.address(), from: from.address(), bytes: to.bytes().len() };
        // SAFETY: both spans are that long, and the borrows keep them apart.
        unsafe { submission.transfer(copy, &[to.uses(), from.uses()]) }
    }

    /// Queues setting every byte to zero.
    pub fn fill_zero(&self, memory: &mut impl DeviceMemoryMut) -> Result<()> {
        let (span, mut submission) = (memory.as_device_slice_mut().span, self.queue().begin_work());
        span.access(self, &mut submission, true, || "this memory".into())?;
        if span.bytes().is_empty() {
            return Ok(());
        }
        // SAFETY: it is the span that was accessed.
        unsafe {
            submission.transfer(Node::Zero { address: span.address(), bytes: span.bytes().len() }, &[span.uses()])
        }
    }

    /// Zeroes memory that is not from the pool, and waits. The simulator's is zero already, and takes no room until it
    /// is touched.
    pub(crate) fn zero_new(&self, address: u64, bytes: usize) -> Result<()> {
        if self.core().backend.properties().is_simulator || bytes == 0 {
            return Ok(());
        }
        self.queue().raw.zero(address, bytes).and_then(|()| self.queue().raw.synchronize())
    }

    /// The driver's `CUstream`, for another library to queue work on. It is in the GPU's primary context.
    ///
    /// # Errors
    /// `ErrorKind::Unsupported` on the simulator.
    pub fn cuda_stream(&self) -> Result<*mut c_void> {
        self.in_context(Ok)
    }

    /// Calls `work` with the `CUstream`, whose context is current on this thread meanwhile.
    #[doc(hidden)]
    pub fn in_context<T>(&self, work: impl FnOnce(*mut c_void) -> Result<T>) -> Result<T> {
        let mut work = Some(work);
        let mut result = None;
        self.queue().raw.in_context(&mut |handle| {
            result = work.take().map(|work| work(handle)).transpose()?;
            Ok(())
        })?;
        Ok(result.expect("it has been called"))
    }

    /// Notes that the work which follows makes `targets` from `sources` alone, by a way that its launches do not show.
    #[doc(hidden)]
    pub fn note_flow(&self, sources: &[DeviceSlice<u8>], targets: &[DeviceSlice<u8>]) -> Result<()> {
        let touch = |memory: &DeviceSlice<u8>, effect| Touch { addresses: memory.span.addresses(), effect };
        let read = sources.iter().map(|source| touch(source, Effect::Read));
        let touches = read.chain(targets.iter().map(|target| touch(target, Effect::Overwrite))).collect();
        let mut submission = self.queue().begin_work();
        for (memories, writes) in [(sources, false), (targets, true)] {
            memories
                .iter()
                .try_for_each(|memory| memory.span.access(self, &mut submission, writes, || "this memory".into()))?;
        }
        // SAFETY: it queues nothing.
        unsafe { submission.transfer(Node::Flow(touches), &[]) }
    }

    /// Has another library queue work that reads and writes `memory`. `work` gets a `CUstream`: now, or in a capture when
    /// the graph is built.
    ///
    /// # Safety
    /// What it queues uses no other memory of this device's.
    #[doc(hidden)]
    pub unsafe fn external(
        &self,
        memory: &mut impl DeviceMemoryMut,
        work: impl Fn(*mut c_void) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let (span, mut submission) = (memory.as_device_slice_mut().span, self.queue().begin_work());
        span.access(self, &mut submission, true, || "this memory".into())?;
        // SAFETY: the caller vouches that it is the span that was accessed.
        unsafe { submission.transfer(Node::External(Box::new(work), span.addresses()), &[span.uses()]) }
    }

    /// Marks the point that the stream has been filled to.
    pub fn record(&self) -> Result<Event> {
        self.refuse_in_capture("record an event")?;
        let reached = self.queue().submitted();
        Ok(Event { raw: self.queue().raw.record(true)?, reached, stream: self.clone() })
    }

    /// Makes the work queued from now on wait for `event`. The host does not wait.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.check_device(&event.stream, || "this event".into())?;
        self.refuse_in_capture("wait for an event")?;
        self.queue().begin().wait(event.stream.queue(), &*event.raw, event.reached)
    }

    /// Waits for its work.
    ///
    /// # Errors
    /// If any of that has failed, or depends on a failure. A thread that has been given that error does not get it again here.
    pub fn synchronize(&self) -> Result<()> {
        let number = self.finish()?;
        self.queue().ledger.lock().tell([(self.queue().id, number)])
    }

    /// Waits for its work, and leaves the failures to a later call. Gives the number of the last.
    #[doc(hidden)]
    pub fn finish(&self) -> Result<u64> {
        self.refuse_in_capture("wait for a stream")?;
        self.core().finish(self.queue())
    }
}

/// Two are equal if they are the same stream.
impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.queue(), other.queue())
    }
}

impl Eq for Stream {}

/// A point in a [`Stream`].
pub struct Event {
    raw: Box<dyn RawEvent>,
    /// The number of the last work before it.
    reached: u64,
    stream: Stream,
}

impl Event {
    /// Whether the stream has got this far.
    pub fn is_complete(&self) -> Result<bool> {
        self.raw.is_complete()
    }

    /// Waits until it has, and fails as [`Stream::synchronize`] does, for the work before it.
    pub fn synchronize(&self) -> Result<()> {
        let queue = self.stream.queue();
        self.raw.synchronize()?;
        queue.note_completed(self.reached);
        self.stream.core().show_prints()?;
        queue.ledger.lock().tell([(queue.id, self.reached)])
    }

    /// Waits for both events, and gives the device's time between them: zero if `earlier` is later.
    pub fn duration_since(&self, earlier: &Event) -> Result<Duration> {
        self.stream.check_device(&earlier.stream, || "the earlier event".into())?;
        earlier.synchronize().and_then(|()| self.synchronize())?;
        self.raw.since(&*earlier.raw)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.device()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("stream", &self.stream).finish_non_exhaustive()
    }
}
