//! Compiled and loaded kernels.

use crate::cache::{self, Entry, Known, Loaded};
use crate::{Error, ErrorKind, Extent, Grid, Properties, Result, Stream};
use std::fmt;
use warpsmith_core::{Arch, Artifact};

/// A kernel's code for one architecture. A kernel's `compile` gives it.
#[derive(Clone, Copy)]
pub struct Compiled(&'static Artifact);

impl Compiled {
    /// The PTX.
    pub fn ptx(&self) -> &str {
        &self.0.ptx
    }

    /// The LLVM IR, before optimisation.
    pub fn ir(&self) -> &str {
        &self.0.ir
    }

    /// The name of its `.entry` in the PTX.
    pub fn symbol(&self) -> &str {
        &self.0.symbol
    }
}

/// A kernel that is loaded on a device. A kernel's `prepare` gives it.
#[derive(Clone)]
pub struct Kernel {
    loaded: &'static Loaded,
    stream: Stream,
}

impl Kernel {
    /// Its code.
    pub fn compiled(&self) -> Compiled {
        Compiled(self.loaded.artifact)
    }

    /// How many registers each thread has. The simulator does not say.
    pub fn registers(&self) -> Option<u32> {
        self.loaded.usage.registers
    }

    /// How much slow, local memory each thread has, for spills and for arrays that it indexes at run time.
    pub fn local_bytes(&self) -> usize {
        self.loaded.usage.local_bytes
    }

    /// How much shared memory its arrays take in each block.
    pub fn shared_bytes(&self) -> usize {
        self.loaded.usage.shared_bytes
    }

    /// The most threads that a block can have.
    pub fn max_threads(&self) -> u32 {
        self.loaded.usage.max_threads
    }

    /// How many blocks of this size, with this much dynamic shared memory, fit on the device at once. That is the
    /// largest cooperative grid.
    pub fn max_resident_blocks(&self, threads: impl Extent, shared_bytes: usize) -> Result<u32> {
        let threads = self
            .loaded
            .check_block(&Grid::new(1, threads).shared_bytes(shared_bytes), self.stream.core().backend.properties())?;
        self.loaded.raw.max_resident_blocks(threads.iter().product(), shared_bytes)
    }

    /// How many clusters of so many such blocks fit on the device at once, which is the size of a persistent grid. A
    /// cluster stays inside one group of multiprocessors, so large ones leave some idle.
    pub fn max_resident_clusters(&self, blocks: usize, threads: impl Extent, shared_bytes: usize) -> Result<u32> {
        if blocks == 1 {
            return self.max_resident_blocks(threads, shared_bytes);
        }
        let (grid, device) = (
            Grid::new(blocks, threads).cluster(blocks).shared_bytes(shared_bytes),
            self.stream.core().backend.properties(),
        );
        let (threads, [blocks, ..]) =
            (self.loaded.check_block(&grid, device)?, grid.cluster_blocks(self.loaded.artifact.name, device.arch)?);
        self.loaded.raw.max_resident_clusters(blocks, threads.iter().product(), shared_bytes)
    }
}

impl Loaded {
    /// Checks that one block of the grid fits on the device, and gives its size.
    pub(crate) fn check_block(&self, grid: &Grid, device: &Properties) -> Result<[u32; 3]> {
        let (name, arrays, dynamic) = (self.artifact.name, self.usage.shared_bytes, grid.shared_bytes);
        let threads = grid.threads(name, self.usage.max_threads)?;
        if arrays.saturating_add(dynamic) <= device.max_shared_bytes {
            return Ok(threads);
        }
        let beside = if arrays > 0 { format!(" beside the {arrays} of its arrays") } else { String::new() };
        let Properties { name: device, max_shared_bytes, .. } = device;
        let message = format!(
            "launch of `{name}` asks for {dynamic} bytes of shared memory{beside}, but a block can have at most {max_shared_bytes} on {device}"
        );
        Err(Error::new(ErrorKind::TooMuchSharedMemory, message).help("give each block a smaller piece of the work"))
    }
}

/// A kernel's `prepare`.
pub fn prepare(stream: &Stream, entry: Entry, known: &[&dyn Known]) -> Result<Kernel> {
    Ok(Kernel { loaded: cache::load(entry, known, &*stream.core().backend)?, stream: stream.clone() })
}

/// A kernel's `compile`.
pub fn compile(arch: Arch, entry: Entry, known: &[&dyn Known]) -> Result<Compiled> {
    cache::compile(entry, known, arch).map(Compiled)
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Compiled").field(&self.0.name).finish()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.loaded.artifact.name).finish()
    }
}
