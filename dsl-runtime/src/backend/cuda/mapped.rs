//! Memory from the driver's virtual memory calls, which other processes and devices can be given.
//!
//! Its IPC handle is a file descriptor. Unlike a `CUipcMemHandle`, that can only be had from its
//! owner, and the memory lasts until the last process has unmapped it, so a peer that is killed
//! leaves no dangling address.

use super::survey::attribute;
use super::sys::{self, *};
use super::{Gpu, Unfreed, ask, check, succeeded};
use crate::backend::RawPeer;
use crate::{Error, ErrorKind, Result};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

const DESCRIPTOR: u32 = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

pub struct Mapped {
    gpu: &'static Gpu,
    address: u64,
    bytes: usize,
}

/// A reference to physical memory. Each mapping and each descriptor is one too.
struct Physical(u64);

fn location(gpu: &Gpu) -> CUmemLocation {
    CUmemLocation {
        kind: CU_MEM_LOCATION_TYPE_DEVICE,
        device: gpu.device,
    }
}

/// What to ask for, and `bytes` rounded up to its granularity.
fn describe(
    gpu: &Gpu,
    bytes: usize,
    handle_types: u32,
    is_for_rdma: bool,
) -> Result<(CUmemAllocationProp, usize)> {
    let kind = CUmemAllocationProp {
        kind: CU_MEM_ALLOCATION_TYPE_PINNED,
        handle_types,
        location: location(gpu),
        windows_only: 0,
        compression: 0,
        is_for_rdma: is_for_rdma.into(),
        rest: [0; 6],
    };
    // SAFETY: both pointers are to locals.
    let granule = ask("allocate memory", |granule| unsafe {
        sys::cuMemGetAllocationGranularity(
            granule,
            &raw const kind,
            CU_MEM_ALLOC_GRANULARITY_MINIMUM,
        )
    })?;
    Ok((kind, bytes.next_multiple_of(granule)))
}

impl Physical {
    fn new(gpu: &Gpu, kind: &sys::CUmemAllocationProp, bytes: usize) -> Result<Option<Self>> {
        let mut handle = 0;
        gpu.free(None);
        // SAFETY: the size is a multiple of the granularity.
        let code = unsafe { sys::cuMemCreate(&raw mut handle, bytes, kind, 0) };
        Ok(succeeded("allocate memory", code, CUDA_ERROR_OUT_OF_MEMORY)?.then(|| Self(handle)))
    }

    fn map(&self, gpu: &'static Gpu, bytes: usize, action: &str) -> Result<Mapped> {
        let flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc {
            location: location(gpu),
            flags,
        };
        let mut address = 0;
        // SAFETY: the range is reserved for this alone, and the driver checks its size against the
        // memory's.
        unsafe {
            check(
                action,
                sys::cuMemAddressReserve(&raw mut address, bytes, 0, 0, 0),
            )?;
            let mapped = Mapped {
                gpu,
                address,
                bytes,
            };
            check(action, sys::cuMemMap(address, bytes, 0, self.0, 0))?;
            check(
                action,
                sys::cuMemSetAccess(address, bytes, &raw const access, 1),
            )
            .map(|()| mapped)
        }
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. This fails only if the context is lost, which every later
        // call reports.
        unsafe { sys::cuMemRelease(self.0) };
    }
}

impl RawPeer for Mapped {
    fn address(&self) -> u64 {
        self.address
    }

    fn is_mapped_once(&self) -> bool {
        true
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.gpu
            .free(Some(Unfreed::Mapped(self.address, self.bytes)));
    }
}

/// # Safety
/// The driver has just opened it for us.
unsafe fn own(descriptor: i32) -> OwnedFd {
    // SAFETY: the caller vouches for it.
    let descriptor = unsafe { OwnedFd::from_raw_fd(descriptor) };
    // It can only fail for a descriptor that is not open.
    _ = rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::CLOEXEC);
    descriptor
}

pub fn shareable(gpu: &'static Gpu, bytes: usize) -> Result<Option<(Mapped, OwnedFd)>> {
    const ACTION: &str = "share memory with other processes";
    if attribute(
        gpu.device,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
    )
    .ok()
        != Some(1)
    {
        let message = format!(
            "{} cannot {ACTION}: its device attribute 103 is 0",
            gpu.properties.name
        );
        return Err(Error::new(ErrorKind::Unsupported, message)
            .help("put the ranks in one process, with `connect`"));
    }
    let _entered = gpu.enter()?;
    let (kind, bytes) = describe(gpu, bytes, DESCRIPTOR, false)?;
    let Some(memory) = Physical::new(gpu, &kind, bytes)? else {
        return Ok(None);
    };
    let mapped = memory.map(gpu, bytes, ACTION)?;
    let mut descriptor = -1i32;
    // SAFETY: a handle of this type is an `int`, which is then ours.
    unsafe {
        check(
            ACTION,
            sys::cuMemExportToShareableHandle(&raw mut descriptor, memory.0, DESCRIPTOR, 0),
        )?;
        Ok(Some((mapped, own(descriptor))))
    }
}

pub fn import(gpu: &'static Gpu, descriptor: BorrowedFd, bytes: usize) -> Result<Mapped> {
    const ACTION: &str = "map another process's memory";
    let _entered = gpu.enter()?;
    let (_, bytes) = describe(gpu, bytes, DESCRIPTOR, false)?;
    let mut handle = 0;
    let descriptor = descriptor.as_raw_fd() as usize;
    // SAFETY: the descriptor is open, and the driver checks what it is.
    let code =
        unsafe { sys::cuMemImportFromShareableHandle(&raw mut handle, descriptor, DESCRIPTOR) };
    check(ACTION, code).and_then(|()| Physical(handle).map(gpu, bytes, ACTION)).map_err(|error| {
        error.help(
            "each process must be able to open the other's GPU, and the two need peer access, which `warpsmith doctor` \
             shows; under Slurm, use `--gpus-per-node` in place of `--gpus-per-task`",
        )
    })
}

pub fn exportable(gpu: &'static Gpu, bytes: usize) -> Result<Option<Mapped>> {
    let is_for_rdma = attribute(
        gpu.device,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
    )
    .ok()
        == Some(1);
    let _entered = gpu.enter()?;
    let (kind, bytes) = describe(gpu, bytes, CU_MEM_HANDLE_TYPE_NONE, is_for_rdma)?;
    Physical::new(gpu, &kind, bytes)?
        .map(|memory| memory.map(gpu, bytes, "allocate memory"))
        .transpose()
}

pub fn dma_buf(gpu: &Gpu, address: u64, bytes: usize) -> Result<OwnedFd> {
    if attribute(gpu.device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED).ok() != Some(1) {
        let message = format!(
            "{} cannot export a DMA-BUF here: its device attribute 124 is 0",
            gpu.properties.name
        );
        return Err(Error::new(ErrorKind::Unsupported, message).help(
            "that takes a data-centre or workstation GPU, NVIDIA's open kernel modules, and Linux 5.12 or later",
        ));
    }
    let kind = CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD;
    let mut descriptor = -1i32;
    let _entered = gpu.enter()?;
    // SAFETY: a handle of this type is an `int`, which is then ours.
    unsafe {
        let code = sys::cuMemGetHandleForAddressRange(&raw mut descriptor, address, bytes, kind, 0);
        check("export a DMA-BUF", code)
            .map(|()| own(descriptor))
            .map_err(|error| {
                error.help("a sandbox can forbid that, and it takes a free file descriptor")
            })
    }
}
