//! Finds the driver and its GPUs.

use super::status::{ask, failure};
use super::sys::*;
use super::{Gpu, Handle, survey, sys};
use crate::cache::family::NEWEST_PTX_VERSION;
use crate::{Error, ErrorKind, Properties, Result, fork};
use parking_lot::Mutex;
use std::sync::OnceLock;
use warpsmith_core::Arch;

const OLDEST_DRIVER: i32 = 12_000;

/// Starts the driver, once, and gives its CUDA version. It is an `ErrorKind::NoDriver` only if
/// there is none at all.
pub fn driver() -> Result<i32> {
    static STARTED: OnceLock<(u32, Result<i32>)> = OnceLock::new();
    let (forks, version) = STARTED.get_or_init(|| (fork::count(), start()));
    version
        .clone()
        .and_then(|version| fork::check(*forks).map(|()| version))
}

fn start() -> Result<i32> {
    const INSTALL: &str = "install an NVIDIA driver for CUDA 12 or later, or use the simulator with WARPSMITH_DEVICE=sim";
    let absent = |cause| {
        Error::new(
            ErrorKind::NoDriver,
            format!("found no NVIDIA driver: {cause}"),
        )
        .help(INSTALL)
    };
    let unusable = |cause: String| Error::new(ErrorKind::Driver, cause).help(INSTALL);
    // SAFETY: loading the driver runs only its own initialisers.
    let library = ["libcuda.so.1", "libcuda.so"]
        .into_iter()
        .find_map(|name| unsafe { libloading::Library::new(name) }.ok());
    let library = library.ok_or_else(|| absent("`libcuda.so.1` cannot be loaded"))?;
    sys::bind(library)
        .map_err(|lacking| unusable(format!("the NVIDIA driver is too old to have `{lacking}`")))?;
    let mut version = 0;
    // SAFETY: neither call needs a context.
    let (started, _) = unsafe { (sys::cuInit(0), sys::cuDriverGetVersion(&raw mut version)) };
    match started {
        CUDA_ERROR_STUB_LIBRARY => Err(absent("`libcuda` is the toolkit's stub")),
        CUDA_ERROR_NO_DEVICE => Err(Error::new(ErrorKind::NoGpu, "the NVIDIA driver finds no GPU")
            .help("check `nvidia-smi` and CUDA_VISIBLE_DEVICES")),
        CUDA_SUCCESS if version >= OLDEST_DRIVER => Ok(version),
        CUDA_SUCCESS => {
            Err(unusable(format!("the NVIDIA driver is for CUDA {}.{}", version / 1000, version % 1000 / 10)))
        }
        code => Err(Error::new(ErrorKind::Driver, failure("start the NVIDIA driver", code).to_string()).help(
            "check `nvidia-smi`: after an upgrade the machine needs a reboot, and one with NVSwitches needs its fabric \
             manager; or use the simulator with WARPSMITH_DEVICE=sim",
        )),
    }
}

/// The newest PTX that a driver reads, times ten.
fn ptx_version(driver: i32) -> u32 {
    match (driver / 1000, driver as u32 % 1000 / 10) {
        (12, minor @ ..=5) => 80 + minor,
        (12, minor) => 79 + minor,
        (major, minor) => (90 + 10 * (major as u32 - 13) + minor.min(9)).min(NEWEST_PTX_VERSION),
    }
}

pub fn count() -> Result<usize> {
    driver()?;
    // SAFETY: the driver has started.
    ask("count the GPUs", |count| unsafe {
        sys::cuDeviceGetCount(count)
    })
    .map(|count| count as usize)
}

static OPENED: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());

pub fn opened() -> Vec<&'static Gpu> {
    OPENED.lock().clone()
}

/// The driver reads this when it starts, and has no way to ask.
fn hardware_queues() -> u32 {
    let setting = std::env::var("CUDA_DEVICE_MAX_CONNECTIONS")
        .ok()
        .and_then(|text| text.trim().parse::<u32>().ok());
    setting.map_or(8, |queues| queues.clamp(1, 32))
}

pub fn open(ordinal: usize) -> Result<&'static Gpu> {
    let count = count()?;
    let mut opened = OPENED.lock();
    if ordinal >= count {
        return Err(Error::new(
            ErrorKind::NoGpu,
            format!("there is no GPU {ordinal}: the driver finds {count}, numbered from 0"),
        ));
    } else if let Some(gpu) = opened.iter().find(|gpu| gpu.ordinal as usize == ordinal) {
        return Ok(gpu);
    }

    let device = survey::device(ordinal)?;
    let name = survey::name(device)?;
    let attribute = |attribute| survey::attribute(device, attribute);
    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let too_old = || {
        Error::new(
            ErrorKind::NoGpu,
            format!("{name} is sm_{major}{minor}, and Warpsmith needs sm_80 or later"),
        )
    };
    let properties = Properties {
        arch: Arch::for_capability(major, minor).ok_or_else(too_old)?,
        name,
        ordinal: Some(ordinal),
        uuid: survey::uuid(device)?,
        is_simulator: false,
        multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        threads_per_multiprocessor: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        memory_bytes: survey::memory_bytes(device)?,
        l2_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
        max_shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            as usize,
        double_slowdown: attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
        has_host_atomics: attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)? != 0,
        hardware_queues: hardware_queues(),
    };
    // SAFETY: `device` came from the driver.
    let context = ask("open the GPU", |context| unsafe {
        sys::cuDevicePrimaryCtxRetain(context, device)
    })?;
    let ordinal = ordinal as u32;
    let max_ptx_version = ptx_version(driver()?);
    let gpu = Box::leak(Box::new(Gpu {
        ordinal,
        device,
        context: Handle(context),
        capability: 10 * major + minor,
        properties,
        max_ptx_version,
        spare_pinned: Mutex::default(),
        unfreed: Mutex::default(),
        drafts: Mutex::default(),
        chores: Default::default(),
        gate: Default::default(),
        has_pool: attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
        forks: fork::count(),
    }));
    opened.push(gpu);
    Ok(gpu)
}
