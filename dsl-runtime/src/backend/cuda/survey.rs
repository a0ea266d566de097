//! What the driver says of its GPUs, without opening them.

use super::sys::{self, *};
use super::{ask, check, count};
use crate::Result;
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

const ACTION: &str = "ask about a GPU";

pub fn device(ordinal: usize) -> Result<CUdevice> {
    // SAFETY: the driver checks the number.
    ask(ACTION, |device| unsafe {
        sys::cuDeviceGet(device, ordinal as i32)
    })
}

pub fn attribute(device: CUdevice, attribute: u32) -> Result<u32> {
    // SAFETY: the driver checks both.
    ask(ACTION, |value| unsafe {
        sys::cuDeviceGetAttribute(value, attribute, device)
    })
    .map(|value| value as u32)
}

/// Each instance of a partitioned GPU has its own.
pub fn uuid(device: CUdevice) -> Result<[u8; 16]> {
    // SAFETY: the driver checks the device.
    ask(ACTION, |uuid| unsafe {
        sys::cuDeviceGetUuid_v2(uuid, device)
    })
}

pub fn memory_bytes(device: CUdevice) -> Result<usize> {
    // SAFETY: the driver checks the device.
    ask(ACTION, |bytes| unsafe {
        sys::cuDeviceTotalMem_v2(bytes, device)
    })
}

fn text(device: CUdevice, call: unsafe fn(*mut u8, i32, CUdevice) -> CUresult) -> Result<String> {
    let mut text = [0u8; 256];
    // SAFETY: it has that much room.
    check(ACTION, unsafe {
        call(text.as_mut_ptr(), text.len() as i32 - 1, device)
    })?;
    Ok(CStr::from_bytes_until_nul(&text)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned())
}

pub fn name(device: CUdevice) -> Result<String> {
    text(device, sys::cuDeviceGetName)
}

pub fn can_access(device: CUdevice, owner: CUdevice) -> Result<bool> {
    // SAFETY: the driver checks both.
    Ok(device == owner
        || ask(ACTION, |can| unsafe {
            sys::cuDeviceCanAccessPeer(can, device, owner)
        })? != 0)
}

/// Every GPU that the driver finds, in its order.
pub fn survey() -> Result<Vec<GpuFacts>> {
    let devices = (0..count()?).map(device).collect::<Result<Vec<_>>>()?;
    let facts = |&device: &CUdevice| {
        let number = |which| attribute(device, which).ok();
        let has = |which| number(which).map(|has| has != 0);
        let major = number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
        Ok(GpuFacts {
            name: name(device)?,
            capability: major
                .zip(number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR))
                .map(|(a, b)| 10 * a + b),
            multiprocessors: number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            memory_bytes: memory_bytes(device)?,
            cooperative_launch: has(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH),
            cluster_launch: has(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH),
            host_native_atomics: has(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED),
            gpu_direct_rdma: has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED),
            dma_buf: has(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED),
            pci_address: text(device, sys::cuDeviceGetPCIBusId)
                .ok()
                .map(|address| address.to_lowercase()),
            peer_access: devices
                .iter()
                .map(|&owner| can_access(device, owner).ok())
                .collect(),
        })
    };
    devices.iter().map(facts).collect()
}
