//! The simulator, as a backend.

use super::{Backend, Location, RawEvent, RawKernel, RawLaunch, RawPinned, RawStream, Usage, own};
use crate::cache::NEWEST_PTX_VERSION;
use crate::{Error, ErrorKind, Properties, Result};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;
use warpsmith_core::{Arch, Artifact};
use warpsmith_device::Dim3;
use warpsmith_sim::{self as sim, Fault, FaultKind, Machine, Signal, StreamId, Work};

pub struct Simulator {
    machine: Arc<Machine>,
    properties: Properties,
}

impl Simulator {
    pub fn new() -> Self {
        let properties = Properties {
            name: "the Warpsmith simulator".into(),
            is_simulator: true,
            arch: Arch::SM_90,
            multiprocessors: sim::MULTIPROCESSORS,
            memory_bytes: sim::MEMORY_BYTES,
            max_shared_bytes: sim::MAX_SHARED_BYTES,
            has_host_atomics: false,
        };
        Self { machine: Arc::new(Machine::new()), properties }
    }
}

impl Backend for Simulator {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn family(&self) -> u32 {
        u32::MAX
    }

    fn max_ptx_version(&self) -> u32 {
        NEWEST_PTX_VERSION
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(self.machine.free_bytes())
    }

    fn stream(&self) -> Result<Box<dyn RawStream>> {
        Ok(Box::new(Stream {
            machine: self.machine.clone(),
            id: self.machine.stream(),
            last: Mutex::default(),
            launched: Mutex::default(),
        }))
    }

    fn pinned(&self, bytes: usize) -> Result<Option<Box<dyn RawPinned>>> {
        let allocation = self.machine.allocate_pinned(bytes);
        Ok(allocation.map(|(address, host)| Box::new(Pinned { machine: self.machine.clone(), address, host }) as _))
    }

    fn load(&self, artifact: &'static Artifact) -> Result<Box<dyn RawKernel>> {
        let kernel = sim::Kernel::parse(&artifact.ptx, &artifact.symbol).map_err(|error| {
            let error =
                Error::new(ErrorKind::Compile, format!("the simulator cannot run `{}`: {error}", artifact.name));
            error.help("set WARPSMITH_DUMP to a folder to see the PTX")
        })?;
        Ok(Box::new(Kernel { kernel: Arc::new(kernel), artifact }))
    }
}

struct Stream {
    machine: Arc<Machine>,
    id: StreamId,
    /// What `is_idle` last recorded, unless work has been queued since.
    last: Mutex<Option<Signal>>,
    /// By symbol, to lead a fault back to its Rust.
    launched: Mutex<HashMap<&'static str, &'static Artifact>>,
}

impl Stream {
    fn submit(&self, work: Work) -> Result<()> {
        let mut last = self.last.lock();
        *last = None;
        self.machine.submit(self.id, work);
        Ok(())
    }

    /// Fires once the work queued so far is done.
    fn end(&self) -> Signal {
        let mut last = self.last.lock();
        let signal = last.get_or_insert_with(|| {
            let signal = Signal::new();
            self.machine.submit(self.id, Work::Record(signal.clone()));
            signal
        });
        signal.clone()
    }

    fn explain(&self, fault: &Fault) -> Error {
        let kind = match fault.kind {
            FaultKind::Deadlock => ErrorKind::Deadlock,
            FaultKind::Internal => ErrorKind::Internal,
            FaultKind::OutOfBounds | FaultKind::Misaligned | FaultKind::Trap => ErrorKind::Fault,
        };
        let Some(artifact) = self.launched.lock().get(fault.kernel.as_str()).copied() else {
            return Error::new(kind, &fault.message);
        };
        fault.parties.iter().fold(
            Error::new(kind, format!("kernel `{}` failed: {}", artifact.name, fault.message)),
            |error, party| {
                let [block, thread] = [party.block, party.thread].map(|[x, y, z]| Dim3 { x, y, z });
                let others =
                    if party.threads > 1 { format!(", like {} more,", party.threads - 1) } else { String::new() };
                let trace = party.source.as_ref().map(|source| artifact.trace(source.column)).unwrap_or_default();
                error
                    .line(format_args!("block {block}, thread {thread}{others} {}", party.doing))
                    .at(&trace)
                    .in_thread(block, thread)
            },
        )
    }
}

impl RawStream for Stream {
    fn allocate(&self, bytes: usize, _zeroed: bool) -> Result<Option<u64>> {
        Ok(self.machine.allocate(bytes))
    }

    fn free(&self, address: u64) -> Result<()> {
        self.submit(Work::Free(address))
    }

    fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        self.submit(Work::Fill { address, byte: 0, bytes })
    }

    unsafe fn copy(&self, to: Location, from: Location, bytes: usize) -> Result<()> {
        let [to, from] = [to, from].map(|location| match location {
            Location::Device(address) => sim::Location::Device(address),
            // SAFETY: the caller keeps it valid until the copy has run.
            Location::Host(pointer) => sim::Location::Host(unsafe { sim::HostPointer::new(pointer) }),
        });
        self.submit(Work::Copy { to, from, bytes })
    }

    unsafe fn launch(&self, kernel: &dyn RawKernel, launch: &RawLaunch) -> Result<()> {
        let (Kernel { kernel, artifact }, &RawLaunch { blocks, threads, cooperative, .. }) = (own(kernel), launch);
        self.launched.lock().insert(&artifact.symbol, artifact);
        let (kernel, dynamic_shared_bytes, parameters) =
            (kernel.clone(), launch.shared_bytes, launch.parameters.to_vec());
        self.submit(Work::Launch(sim::Launch {
            kernel,
            blocks,
            threads,
            dynamic_shared_bytes,
            cooperative,
            parameters,
        }))
    }

    fn record(&self, _timed: bool) -> Result<Box<dyn RawEvent>> {
        let signal = Signal::new();
        self.machine.submit(self.id, Work::Record(signal.clone()));
        Ok(Box::new(signal))
    }

    fn wait(&self, event: &dyn RawEvent) -> Result<()> {
        self.submit(Work::Wait(own::<Signal>(event).clone()))
    }

    fn synchronize(&self) -> Result<()> {
        self.end().synchronize()
    }

    fn is_idle(&self) -> Result<bool> {
        self.end().is_complete()
    }

    fn take_fault(&self) -> Option<Error> {
        self.machine.take_fault(self.id).map(|fault| self.explain(&fault))
    }
}

impl RawEvent for Signal {
    fn synchronize(&self) -> Result<()> {
        self.wait();
        Ok(())
    }

    fn is_complete(&self) -> Result<bool> {
        Ok(self.reached().is_some())
    }

    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration> {
        Ok(self.wait().saturating_duration_since(own::<Signal>(earlier).wait()))
    }
}

struct Pinned {
    machine: Arc<Machine>,
    address: u64,
    host: NonNull<u8>,
}

// SAFETY: it only owns memory, which belongs to no thread.
unsafe impl Send for Pinned {}
// SAFETY: it gives out nothing but the address.
unsafe impl Sync for Pinned {}

impl RawPinned for Pinned {
    fn address(&self) -> u64 {
        self.address
    }

    fn host(&self) -> NonNull<u8> {
        self.host
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.machine.submit(StreamId(0), Work::Free(self.address));
    }
}

struct Kernel {
    kernel: Arc<sim::Kernel>,
    artifact: &'static Artifact,
}

impl RawKernel for Kernel {
    fn usage(&self) -> Usage {
        let kernel = &self.kernel;
        Usage {
            max_threads: kernel.max_threads(),
            shared_bytes: kernel.static_shared_bytes(),
            local_bytes: kernel.local_bytes(),
            registers: None,
        }
    }

    fn max_resident_blocks(&self, threads: u32, shared_bytes: usize) -> Result<u32> {
        Ok(self.kernel.max_resident_blocks(threads, shared_bytes))
    }
}
