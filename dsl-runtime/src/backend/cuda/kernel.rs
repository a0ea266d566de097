//! Loaded kernels. They are never unloaded.

use super::{Gpu, Handle, check};
use crate::backend::{RawKernel, Usage};
use crate::{Error, ErrorKind, Result};
use cudarc::driver::sys::{self, CUfunction_attribute::*, CUjit_option::*};
use parking_lot::Mutex;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use warpsmith_core::{Arch, Artifact};

pub struct Kernel {
    gpu: &'static Gpu,
    function: Handle<sys::CUfunction>,
    usage: Usage,
    /// The last answer of `max_resident_clusters`, which takes the driver as long as a launch, and its question.
    clusters: Mutex<((u32, u32, usize), u32)>,
}

impl Kernel {
    pub fn load(gpu: &'static Gpu, artifact: &Artifact, action: &str) -> Result<Self> {
        let text = |text: &str| CString::new(text).map_err(|_| Error::new(ErrorKind::Internal, "the PTX holds a NUL"));
        let (ptx, symbol, mut log) = (text(&artifact.ptx)?, text(&artifact.symbol)?, [0u8; 4096]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        gpu.enter()?;
        // SAFETY: the PTX ends in NUL, and each option has its value.
        let code = unsafe {
            sys::cuModuleLoadDataEx(&raw mut module, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        };
        if code == sys::CUresult::CUDA_ERROR_INVALID_PTX {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let error = Error::new(ErrorKind::Compile, format!("the driver rejects the PTX of `{}`", artifact.name));
            return Err(log
                .lines()
                .fold(error, Error::line)
                .help("check its `ptx!`; set WARPSMITH_DUMP to a folder to see the PTX"));
        }
        check(action, code)?;
        // SAFETY: the module is loaded, and the name ends in NUL.
        check(action, unsafe { sys::cuModuleGetFunction(&raw mut function, module, symbol.as_ptr()) })?;

        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the function is loaded.
            check(action, unsafe { sys::cuFuncGetAttribute(&raw mut value, attribute, function) })
                .map(|()| value as u32)
        };
        let usage = Usage {
            max_threads: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            shared_bytes: attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            local_bytes: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize,
            registers: Some(attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?),
        };
        // Without this a block can only have 48 KiB. It also makes a driver that loads lazily load the code now.
        let dynamic = gpu.properties.max_shared_bytes.saturating_sub(usage.shared_bytes) as i32;
        // SAFETY: the function is loaded.
        check(action, unsafe {
            sys::cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic)
        })?;
        if gpu.properties.arch >= Arch::SM_90 {
            // SAFETY: the function is loaded.
            check(action, unsafe {
                sys::cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
            })?;
        }
        reserve_stack(usage.local_bytes);
        Ok(Self { gpu, function: Handle(function), usage, clusters: Mutex::default() })
    }

    pub fn function(&self) -> sys::CUfunction {
        self.function.0
    }
}

/// The first launch to need more local memory would wait for every running kernel, as loading does anyway.
fn reserve_stack(bytes: usize) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let (_lock, mut reserved) = (ONE_AT_A_TIME.lock(), 0);
    // SAFETY: the context is current. If there is not enough memory, the launch will say so.
    unsafe {
        sys::cuCtxGetLimit(&raw mut reserved, sys::CUlimit::CU_LIMIT_STACK_SIZE);
        if bytes > reserved {
            sys::cuCtxSetLimit(sys::CUlimit::CU_LIMIT_STACK_SIZE, bytes);
        }
    }
}

impl RawKernel for Kernel {
    fn usage(&self) -> Usage {
        self.usage
    }

    fn max_resident_blocks(&self, threads: u32, shared_bytes: usize) -> Result<u32> {
        let mut blocks = 0;
        self.gpu.enter()?;
        // SAFETY: the function is loaded.
        let code = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &raw mut blocks,
                self.function.0,
                threads as i32,
                shared_bytes,
            )
        };
        check("measure a kernel's occupancy", code).map(|()| blocks as u32 * self.gpu.properties.multiprocessors)
    }

    fn max_resident_clusters(&self, blocks: u32, threads: u32, shared_bytes: usize) -> Result<u32> {
        let (mut last, mut clusters) = (self.clusters.lock(), 0);
        if last.0 != (blocks, threads, shared_bytes) {
            self.gpu.enter()?;
            // SAFETY: both are plain data, the function is loaded, and the configuration has the one attribute.
            let code = unsafe {
                let (mut size, mut launch): (sys::CUlaunchAttribute, sys::CUlaunchConfig) = std::mem::zeroed();
                size.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
                (size.value.clusterDim.x, size.value.clusterDim.y, size.value.clusterDim.z) = (blocks, 1, 1);
                (launch.gridDimX, launch.gridDimY, launch.gridDimZ) = (blocks, 1, 1);
                (launch.blockDimX, launch.blockDimY, launch.blockDimZ) = (threads, 1, 1);
                (launch.sharedMemBytes, launch.attrs, launch.numAttrs) = (shared_bytes as u32, &raw mut size, 1);
                sys::cuOccupancyMaxActiveClusters(&raw mut clusters, self.function.0, &raw const launch)
            };
            check("measure a kernel's occupancy", code)?;
            *last = ((blocks, threads, shared_bytes), clusters as u32);
        }
        Ok(last.1)
    }
}
