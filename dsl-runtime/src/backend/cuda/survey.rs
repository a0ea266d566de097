//! What the driver says of its GPUs, without opening them.

use super::{check, count, failure};
use crate::Result;
use cudarc::driver::sys::{self, CUdevice_attribute::*, CUresult};
use cudarc::driver::{DriverError, result};
use std::ffi::CStr;

/// One GPU. `None` stands for what the driver does not say.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each is the driver's attribute of that name")]
pub struct GpuFacts {
    pub name: String,
    /// Such as 90.
    pub capability: Option<u32>,
    pub multiprocessors: Option<u32>,
    pub memory_bytes: usize,
    pub cooperative_launch: Option<bool>,
    pub cluster_launch: Option<bool>,
    pub host_native_atomics: Option<bool>,
    pub gpu_direct_rdma: Option<bool>,
    pub dma_buf: Option<bool>,
    /// As sysfs writes it.
    pub pci_address: Option<String>,
    /// Whether it can use the memory of each GPU.
    pub peer_access: Vec<Option<bool>>,
}

pub fn attribute(device: sys::CUdevice, attribute: sys::CUdevice_attribute) -> Option<u32> {
    // SAFETY: the driver checks both.
    unsafe { result::device::get_attribute(device, attribute) }.ok().map(|value| value as u32)
}

/// Each instance of a partitioned GPU has its own.
pub fn uuid(device: sys::CUdevice) -> Result<[u8; 16]> {
    let mut uuid = [0u8; 16];
    // SAFETY: a `CUuuid` is 16 bytes.
    check("identify a GPU", unsafe { sys::cuDeviceGetUuid_v2(uuid.as_mut_ptr().cast(), device) }).map(|()| uuid)
}

fn pci_address(device: sys::CUdevice) -> Option<String> {
    let mut text = [0u8; 32];
    // SAFETY: it has that much room.
    let code = unsafe { sys::cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), text.len() as i32, device) };
    let text = CStr::from_bytes_until_nul(&text).ok().filter(|_| code == CUresult::CUDA_SUCCESS)?;
    Some(text.to_string_lossy().to_lowercase())
}

fn can_access(device: sys::CUdevice, owner: sys::CUdevice) -> Option<bool> {
    let mut can = 0;
    // SAFETY: both came from the driver.
    let code = unsafe { sys::cuDeviceCanAccessPeer(&raw mut can, device, owner) };
    if device == owner { Some(true) } else { (code == CUresult::CUDA_SUCCESS).then_some(can != 0) }
}

/// Every GPU that the driver finds, in its order.
pub fn survey() -> Result<Vec<GpuFacts>> {
    let failed = |error: DriverError| failure("ask about a GPU", error.0);
    let devices = (0..count()? as i32).map(result::device::get).collect::<Result<Vec<_>, _>>().map_err(failed)?;
    let facts = |&device: &sys::CUdevice| {
        let (number, has) = (|which| attribute(device, which), |which| attribute(device, which).map(|has| has != 0));
        let major = number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
        Ok(GpuFacts {
            name: result::device::get_name(device)?,
            capability: major.zip(number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)).map(|(a, b)| 10 * a + b),
            multiprocessors: number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            // SAFETY: it came from the driver.
            memory_bytes: unsafe { result::device::total_mem(device) }?,
            cooperative_launch: has(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH),
            cluster_launch: has(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH),
            host_native_atomics: has(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED),
            gpu_direct_rdma: has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED),
            dma_buf: has(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED),
            pci_address: pci_address(device),
            peer_access: devices.iter().map(|&owner| can_access(device, owner)).collect(),
        })
    };
    devices.iter().map(facts).collect::<Result<_, _>>().map_err(failed)
}
