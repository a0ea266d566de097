//! Devices.

use crate::backend::{Backend, Owner, RawEvent, RawStream, cuda};
use crate::failure::{Ledger, StreamId, monitor};
use crate::queue::{Queue, Use};
use crate::{
    Buffer, DeviceMemory, DeviceMemoryMut, Error, ErrorKind, Event, Graph, PinnedBuffer, Result, Simulator, Stream,
};
use bytemuck::Pod;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};
use warpsmith_core::Arch;
use warpsmith_device::launch::Status;

/// How long an allocation that does not fit waits for frees, while a kernel may be waiting for the host.
const PATIENCE_FOR_FREES: Duration = Duration::from_secs(2);
/// How many streams that were dropped a new one looks among, for one that it can reuse.
const MAX_RELEASED_TRIED: usize = 8;
/// With no more retired memory than this, each allocation looks at all of it.
const MIN_RETIRED_SWEPT: usize = 64;

/// A GPU, or the simulator, with a stream for work that names no other.
///
/// A clone is the same device. Each `open` makes a new one, with streams and buffers of its own, though compiled
/// kernels are shared by the whole process. When the last clone, stream and buffer are dropped, it waits for its work.
///
/// A kernel's failure spoils what it could write, and whatever is computed or copied from that. Reading spoiled memory gives
/// the failure, and so does the next `synchronize` that waits for the kernel. Other work goes on.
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

/// Which retired memory to free, if no work uses it any more.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sweep {
    /// Not that whose free can wait for running kernels.
    Pooled,
    Owned,
    /// [`Self::Owned`], however long it takes to find.
    Everything,
}

/// What a device's handles, streams and buffers share.
pub(crate) struct Core {
    /// The first is the device's own. One outlives its `Stream`, so that its failures are still reported.
    pub queues: Mutex<Vec<Arc<Queue>>>,
    /// Those that no `Stream` stands for any more.
    pub released: Mutex<VecDeque<Arc<Queue>>>,
    /// Those whose kernels may have printed.
    printing: Mutex<Vec<Arc<Queue>>>,
    /// With how many were left when all were last looked at.
    retired: Mutex<(VecDeque<(Retired, Vec<Use>)>, usize)>,
    pub ledger: Arc<Ledger>,
    /// The address of its count of failures, which is there from the event on.
    pub failures: u64,
    opened: Box<dyn RawEvent>,
    /// Held while a launch uses something that two threads could both be launching with.
    pub exclusive: Mutex<()>,
    pub backend: Box<dyn Backend>,
}

impl Device {
    /// The first GPU, or the simulator where there is none, which it says on stderr. A driver that is too old or broken is an error.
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
        let ledger = Ledger::new(&*backend)?;
        let queue = Queue::new(&*backend, &ledger, backend.stream()?, false)?;
        let core = Arc::new(Core {
            queues: Mutex::new(vec![queue.clone()]),
            released: Mutex::default(),
            printing: Mutex::default(),
            retired: Mutex::default(),
            ledger,
            failures: queue.status + std::mem::offset_of!(Status, failures) as u64,
            opened: queue.raw.record(false)?,
            exclusive: Mutex::default(),
            backend,
        });
        monitor::start(&core)?;
        Ok(Self { stream: Stream::of(core, queue) })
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
        let tries = core.released.lock().len().min(MAX_RELEASED_TRIED);
        for _ in 0..tries {
            let Some(queue) = core.released.lock().pop_front() else { break };
            if queue.is_spare() {
                return Ok(self.stream.sibling(queue));
            }
            core.released.lock().push_back(queue);
        }
        let queue = core.new_queue(core.backend.stream()?, false)?;
        core.queues.lock().push(queue.clone());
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

    /// [`Stream::synchronize`], on all its streams. The error is the first failure, and mentions the others.
    pub fn synchronize(&self) -> Result<()> {
        self.stream.refuse_in_capture("wait for a device")?;
        let core = self.stream.core();
        let finished = core.finish_all()?;
        core.ledger.lock().tell(finished)
    }
}

impl Core {
    pub fn new_queue(&self, raw: Box<dyn RawStream>, is_foreign: bool) -> Result<Arc<Queue>> {
        raw.wait(&*self.opened)?;
        Queue::new(&*self.backend, &self.ledger, raw, is_foreign)
    }

    /// Waits for a stream's work, shows what has been printed, and gives the number of the last.
    pub fn finish(&self, queue: &Queue) -> Result<u64> {
        let number = queue.finish()?;
        self.show_prints()?;
        queue.show_prints().map(|()| number)
    }

    fn finish_all(&self) -> Result<Vec<(StreamId, u64)>> {
        let queues = self.queues.lock().clone();
        let finished = queues.iter().map(|queue| Ok((queue.id, queue.finish()?))).collect::<Result<_>>()?;
        self.show_prints()?;
        queues.iter().try_for_each(|queue| queue.show_prints())?;
        self.free_retired(Sweep::Everything);
        self.backend.free_deferred();
        Ok(finished)
    }

    /// Notes that a kernel which prints is about to be queued.
    pub fn expect_prints(&self, queue: &Arc<Queue>) {
        if queue.prints.expect() {
            let mut printing = self.printing.lock();
            printing.retain(|other| other.id != queue.id);
            printing.push(queue.clone());
        }
    }

    /// Shows what the streams that are idle have printed.
    pub fn show_prints(&self) -> Result<()> {
        let mut printing = self.printing.lock();
        printing.retain(|queue| queue.prints.is_due());
        let queues = printing.clone();
        drop(printing);
        queues.iter().try_for_each(|queue| if queue.raw.is_idle()? { queue.show_prints() } else { Ok(()) })
    }

    /// Waits until its streams are idle, or until `is_late`.
    pub fn wait_unless(&self, is_late: impl Fn() -> bool) {
        let queues = self.queues.lock().clone();
        for queue in queues {
            while queue.raw.is_idle().is_ok_and(|is_idle| !is_idle) && !is_late() {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
    }

    /// Waits until no queued work can still free memory, unless that work may be waiting for the caller.
    pub fn drain(&self) {
        let deadline = Instant::now() + PATIENCE_FOR_FREES;
        let is_late = || Instant::now() >= deadline && self.backend.has_waiting();
        self.wait_unless(is_late);
        self.free_retired(Sweep::Everything);
        self.wait_unless(is_late);
        self.backend.free_deferred();
    }

    pub fn retire(&self, memory: Retired, mut uses: Vec<Use>) {
        uses.retain(|work| !work.is_over());
        uses.iter_mut().for_each(Use::mark_end);
        self.retired.lock().0.push_back((memory, uses));
    }

    pub fn free_retired(&self, sweep: Sweep) {
        // Later work on a stream that is still busy has not run either, so each is asked about only until one says no.
        let mut busy = Vec::new();
        let mut has_run = |work: &Use| {
            let queue = Arc::as_ptr(&work.queue);
            let has_run = work.is_over() || !busy.contains(&queue) && work.has_run();
            busy.extend((!has_run && !busy.contains(&queue)).then_some(queue));
            has_run
        };
        let mut is_free = |(memory, uses): &mut (Retired, Vec<Use>)| {
            (sweep != Sweep::Pooled || !matches!(memory, Retired::Owned(_))) && uses.iter().all(&mut has_run)
        };
        let mut guard = self.retired.lock();
        let (retired, left) = &mut *guard;
        let mut unused: Vec<_> = std::iter::from_fn(|| retired.pop_front_if(&mut is_free)).collect();
        // A long list is looked through only once it has doubled, so that each allocation takes constant time.
        if sweep == Sweep::Everything || retired.len() <= MIN_RETIRED_SWEPT || retired.len() >= 2 * *left {
            let mut all = Vec::from(std::mem::take(retired));
            unused.extend(all.extract_if(.., &mut is_free));
            *left = all.len();
            *retired = all.into();
        }
        drop(guard);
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
        // This fails only if the context is lost, or in a child of `fork`.
        _ = self.finish_all();
        if let Err(error) = self.ledger.current().untold() {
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
