//! Devices.

use crate::backend::{Backend, Owner, cuda};
use crate::queue::{Queue, Use};
use crate::report::first_error;
use crate::{
    Buffer, DeviceMemory, DeviceMemoryMut, Error, ErrorKind, Event, Graph, PinnedBuffer, Result, Simulator, Stream,
};
use bytemuck::Pod;
use parking_lot::Mutex;
use std::sync::{Arc, Once};
use warpsmith_core::Arch;

/// A GPU, or the simulator, with a stream for work that names no other.
///
/// A clone is the same device. Each `open` makes a new one, with streams and buffers of its own, though compiled
/// kernels are shared by the whole process. When the last clone, stream and buffer are dropped, it waits for its work.
///
/// A kernel's failure comes back once, from the first call that waits for it; `upload` and `to_vec` are such calls.
/// What the kernel was writing is then unspecified. So give each host thread a [`Stream`] of its own.
#[derive(Clone)]
pub struct Device {
    pub(crate) stream: Stream,
}

/// What a device is and has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Properties {
    /// Such as "NVIDIA H100 80GB HBM3".
    pub name: String,
    /// What tells it from every other GPU or simulator, in any process.
    pub uuid: [u8; 16],
    /// The GPU's number, as [`Device::gpu`] takes it. The simulator has none.
    pub ordinal: Option<usize>,
    /// Whether it is the simulator.
    pub is_simulator: bool,
    /// What kernels are compiled for.
    pub arch: Arch,
    /// How many streaming multiprocessors it has.
    pub multiprocessors: u32,
    /// How many threads each can hold at once.
    pub threads_per_multiprocessor: u32,
    /// How much global memory it has.
    pub memory_bytes: usize,
    /// The size of its L2 cache. The simulator has none.
    pub l2_bytes: usize,
    /// The most shared memory that one block can have.
    pub max_shared_bytes: usize,
    /// Whether its read-modify-write atomics on pinned memory are atomic with the host's. Over PCIe they are not.
    pub has_host_atomics: bool,
    /// How many streams can be sure not to hold each other up. `CUDA_DEVICE_MAX_CONNECTIONS` sets it, from 1 to 32.
    pub hardware_queues: u32,
}

/// Memory that was dropped, and that queued work may still use.
pub(crate) enum Retired {
    /// Dropping it frees it, which can wait for running kernels.
    Owned(Box<dyn Send>),
    Device(u64),
    /// Another library's.
    Foreign(Owner),
}

/// What a device's handles, streams and buffers share.
pub(crate) struct Core {
    /// The first is the device's own. One outlives its `Stream`, so that its failures are still reported.
    pub queues: Mutex<Vec<Arc<Queue>>>,
    retired: Mutex<Vec<(Retired, Vec<Use>)>>,
    /// Held while a launch uses something that two threads could both be launching with.
    pub exclusive: Mutex<()>,
    pub backend: Box<dyn Backend>,
}

impl Device {
    /// The first GPU, or the simulator where there is none, which it says on stderr.
    ///
    /// `WARPSMITH_DEVICE=gpu` makes the lack of a GPU an error, and `WARPSMITH_DEVICE=sim` chooses the simulator.
    pub fn open() -> Result<Self> {
        Self::open_nth(0)
    }

    /// [`Self::open`], for one of several users that take the GPUs in turn: it gives GPU `n`, modulo their number.
    pub fn open_nth(n: usize) -> Result<Self> {
        let gpu = || Self::gpu(n % Self::gpu_count().max(1));
        match std::env::var_os("WARPSMITH_DEVICE").unwrap_or_default().to_string_lossy().trim().to_lowercase().as_str()
        {
            "gpu" => gpu(),
            "sim" => Self::simulator(),
            "" => gpu().or_else(|error| {
                static NOTICE: Once = Once::new();
                if !matches!(error.kind(), ErrorKind::NoDriver | ErrorKind::NoGpu) {
                    return Err(error);
                }
                NOTICE.call_once(|| {
                    eprintln!(
                        "warpsmith: using the simulator ({})",
                        error.to_string().lines().next().unwrap_or_default()
                    )
                });
                Self::simulator()
            }),
            other => Err(Error::new(ErrorKind::InvalidArgument, format!("WARPSMITH_DEVICE is `{other}`"))
                .help("set it to `gpu` or `sim`, or leave it unset")),
        }
    }

    /// The GPU with this number, counting from 0 as the driver does.
    pub fn gpu(ordinal: usize) -> Result<Self> {
        Self::new(Box::new(cuda::open(ordinal)?))
    }

    /// How many GPUs the driver finds: 0 if there is no driver.
    pub fn gpu_count() -> usize {
        cuda::count().unwrap_or(0)
    }

    /// A simulator, which runs PTX on the CPU and has the limits of an H100 with 16 GiB.
    ///
    /// It reports data races and other faults, unless `WARPSMITH_CHECKS=off`, under the schedule of `WARPSMITH_SEED`.
    /// [`Simulator`] sets those in code.
    pub fn simulator() -> Result<Self> {
        Simulator::from_env()?.open()
    }

    pub(crate) fn new(backend: Box<dyn Backend>) -> Result<Self> {
        let queue = Queue::new(&*backend, backend.stream()?, false)?;
        let core = Core {
            queues: Mutex::new(vec![queue.clone()]),
            retired: Mutex::default(),
            exclusive: Mutex::default(),
            backend,
        };
        Ok(Self { stream: Stream::of(Arc::new(core), queue) })
    }

    /// What it is and has.
    pub fn properties(&self) -> &Properties {
        self.stream.core().backend.properties()
    }

    /// Whether the two are on one GPU, or are one simulator.
    pub fn shares_hardware_with(&self, other: &Self) -> bool {
        self.stream.core().backend.identity() == other.stream.core().backend.identity()
    }

    /// How many bytes of global memory are not in use.
    pub fn free_bytes(&self) -> Result<usize> {
        self.stream.core().backend.free_bytes()
    }

    /// On the simulator: how many PTX instructions its threads have executed so far, all together.
    pub fn simulated_instructions(&self) -> Option<u64> {
        self.stream.core().backend.simulated_instructions()
    }

    /// A new stream, whose work can overlap that of the others.
    pub fn stream(&self) -> Result<Stream> {
        let core = self.stream.core();
        let mut queues = core.queues.lock();
        if let Some(queue) = queues.iter().skip(1).find(|queue| !queue.is_foreign && queue.is_spare()) {
            return Ok(self.stream.sibling(queue.clone()));
        }
        let queue = Queue::new(&*core.backend, core.backend.stream()?, false)?;
        queues.push(queue.clone());
        Ok(self.stream.sibling(queue))
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        self.stream.upload(values)
    }

    /// A buffer of `length` zeros.
    pub fn zeros<T: Pod>(&self, length: usize) -> Result<Buffer<T>> {
        self.stream.zeros(length)
    }

    /// `length` zeros in pinned host memory.
    pub fn pinned<T: Pod>(&self, length: usize) -> Result<PinnedBuffer<T>> {
        PinnedBuffer::new(&self.stream, length)
    }

    /// A buffer of `length` zeros for [`Buffer::export_dma_buf`]. It takes whole pages of 2 MiB, and this waits for the
    /// device's own stream.
    pub fn rdma_buffer<T: Pod>(&self, length: usize) -> Result<Buffer<T>> {
        Buffer::exportable(&self.stream, length)
    }

    /// [`Stream::copy`], on the device's own stream.
    pub fn copy<T: Pod>(
        &self,
        to: &mut impl DeviceMemoryMut<Element = T>,
        from: &impl DeviceMemory<Element = T>,
    ) -> Result<()> {
        self.stream.copy(to, from)
    }

    /// [`Stream::fill_zero`], on the device's own stream.
    pub fn fill_zero(&self, memory: &mut impl DeviceMemoryMut) -> Result<()> {
        self.stream.fill_zero(memory)
    }

    /// [`Stream::record`], on the device's own stream.
    pub fn record(&self) -> Result<Event> {
        self.stream.record()
    }

    /// [`Stream::wait`], on the device's own stream.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.stream.wait(event)
    }

    /// [`Stream::capture`], on the device's own stream.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        self.stream.capture(work)
    }

    /// [`Stream::rehearse`], on the device's own stream.
    pub fn rehearse(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.stream.rehearse(work)
    }

    /// Waits for the work on all its streams, and gives the first failure that has not been reported.
    pub fn synchronize(&self) -> Result<()> {
        self.stream.refuse_in_capture("wait for a device")?;
        self.stream.core().synchronize()
    }
}

impl Core {
    fn synchronize(&self) -> Result<()> {
        let queues = self.queues.lock().clone();
        let result = first_error(queues.iter().map(Queue::synchronize));
        self.free_retired(true);
        self.backend.free_deferred();
        result
    }

    /// Waits until no queued work can still free memory.
    pub fn drain(&self) -> Result<()> {
        let queues = self.queues.lock().clone();
        queues.iter().try_for_each(|queue| queue.raw.synchronize())?;
        self.free_retired(true);
        self.backend.free_deferred();
        queues[0].raw.synchronize()
    }

    pub fn retire(&self, memory: Retired, mut uses: Vec<Use>) {
        uses.retain(|work| !work.is_over());
        uses.iter_mut().for_each(Use::mark_end);
        self.retired.lock().push((memory, uses));
    }

    /// Freeing pinned memory can wait for running kernels, so ask for that only where waiting is expected.
    pub fn free_retired(&self, owned_too: bool) {
        // Later work on a stream that is still busy has not run either, so each is asked about only until one says no.
        let mut busy = Vec::new();
        let mut has_run = |work: &Use| {
            let queue = Arc::as_ptr(&work.queue);
            let has_run = work.is_over() || !busy.contains(&queue) && work.has_run();
            busy.extend((!has_run && !busy.contains(&queue)).then_some(queue));
            has_run
        };
        let is_free = |(memory, uses): &mut (Retired, Vec<Use>)| {
            (owned_too || !matches!(memory, Retired::Owned(_))) && uses.iter().all(&mut has_run)
        };
        let unused: Vec<_> = self.retired.lock().extract_if(.., is_free).collect();
        for (memory, _) in unused {
            match memory {
                Retired::Owned(memory) => drop(memory),
                Retired::Foreign(owner) => drop(owner),
                // This fails only if the context is lost, which every later call reports.
                Retired::Device(address) => _ = self.queues.lock()[0].raw.free(address),
            }
        }
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        if let Err(error) = self.synchronize() {
            eprintln!("warpsmith: a device was dropped with a failure that nothing waited for: {error}");
        }
    }
}

/// Two are equal if one is a clone of the other.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.stream == other.stream
    }
}

impl Eq for Device {}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Device").field(&self.properties().name).finish()
    }
}
