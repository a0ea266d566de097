//! Streams and events.
//!
//! Each `unsafe` block here relies on the same two facts: `enter` has made the context current, and the handle
//! that `self` owns is alive.
#![allow(clippy::undocumented_unsafe_blocks, reason = "see above")]

use super::kernel::Kernel;
use super::{Gpu, Handle, check, failure, succeeded};
use crate::backend::{Location, RawEvent, RawKernel, RawLaunch, RawStream, own};
use crate::{Error, Result};
use cudarc::driver::sys::CUresult::{CUDA_ERROR_NOT_READY, CUDA_ERROR_OUT_OF_MEMORY};
use cudarc::driver::{result, sys};
use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

pub struct Stream {
    gpu: &'static Gpu,
    handle: Handle<sys::CUstream>,
}

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let mut handle = ptr::null_mut();
        gpu.enter()?;
        check("create a stream", unsafe {
            sys::cuStreamCreate(&raw mut handle, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)
        })?;
        Ok(Self { gpu, handle: Handle(handle) })
    }

    pub fn enter(&self) -> Result<sys::CUstream> {
        self.gpu.enter().map(|()| self.handle.0)
    }
}

impl RawStream for Stream {
    /// From the stream-ordered pool, since an ordinary free waits for every running kernel.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Option<u64>> {
        let mut address = 0;
        if !succeeded(
            "allocate memory",
            unsafe { sys::cuMemAllocAsync(&raw mut address, bytes, self.enter()?) },
            CUDA_ERROR_OUT_OF_MEMORY,
        )? {
            return Ok(None);
        } else if zeroed {
            self.zero(address, bytes)?;
        }
        Ok(Some(address))
    }

    fn free(&self, address: u64) -> Result<()> {
        check("free memory", unsafe { sys::cuMemFreeAsync(address, self.enter()?) })
    }

    fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        check("clear memory", unsafe { sys::cuMemsetD8Async(address, 0, bytes, self.enter()?) })
    }

    /// With unified addressing the driver tells the direction from the addresses.
    unsafe fn copy(&self, to: Location, from: Location, bytes: usize) -> Result<()> {
        let [to, from] = [to, from].map(|location| match location {
            Location::Device(address) => address,
            Location::Host(pointer) => pointer.expose_provenance() as u64,
        });
        check("copy memory", unsafe { sys::cuMemcpyAsync(to, from, bytes, self.enter()?) })
    }

    unsafe fn launch(&self, kernel: &dyn RawKernel, launch: &RawLaunch) -> Result<()> {
        const BUFFER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let ([x, y, z], [w, h, d], shared) = (launch.blocks, launch.threads, launch.shared_bytes as u32);
        let function = own::<Kernel>(kernel).function();
        if launch.cluster != [1; 3] || launch.starts_early {
            use sys::CUlaunchAttributeID::*;
            let mut attributes: [sys::CUlaunchAttribute; 3] = unsafe { std::mem::zeroed() };
            let ([early, together, size], [across, down, deep]) = (&mut attributes, launch.cluster);
            (size.id, together.id) = (CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
            (size.value.clusterDim.x, size.value.clusterDim.y, size.value.clusterDim.z) = (across, down, deep);
            early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            early.value.programmaticStreamSerializationAllowed = launch.starts_early.into();
            together.value.cooperative = launch.cooperative.into();
            let configuration = sys::CUlaunchConfig {
                gridDimX: x,
                gridDimY: y,
                gridDimZ: z,
                blockDimX: w,
                blockDimY: h,
                blockDimZ: d,
                sharedMemBytes: shared,
                hStream: self.enter()?,
                attrs: attributes.as_mut_ptr(),
                numAttrs: if launch.cluster == [1; 3] { 2 } else { 3 },
            };
            let addresses = launch.addresses.as_ptr().cast_mut().cast();
            let code = unsafe { sys::cuLaunchKernelEx(&raw const configuration, function, addresses, ptr::null_mut()) };
            return check(
                if launch.cluster == [1; 3] { "launch a kernel" } else { "launch a kernel in clusters" },
                code,
            );
        } else if launch.cooperative {
            let (stream, addresses) = (self.enter()?, launch.addresses.as_ptr().cast_mut().cast());
            let code = unsafe { sys::cuLaunchCooperativeKernel(function, x, y, z, w, h, d, shared, stream, addresses) };
            return check("launch a kernel", code);
        }
        // The driver copies one buffer faster than it gathers the parameters.
        let (start, size) = (launch.parameters.as_ptr().expose_provenance(), launch.parameters.len());
        let mut packed = [BUFFER, start, BUFFER_SIZE, (&raw const size).expose_provenance(), 0];
        let (addresses, packed) = match launch.addresses {
            [] => (ptr::null_mut(), packed.as_mut_ptr().cast()),
            addresses => (addresses.as_ptr().cast_mut().cast(), ptr::null_mut()),
        };
        let attempt =
            |stream| unsafe { sys::cuLaunchKernel(function, x, y, z, w, h, d, shared, stream, addresses, packed) };
        // The context is nearly always current already, and a launch in the wrong one fails without effect.
        match attempt(self.handle.0) {
            sys::CUresult::CUDA_SUCCESS => Ok(()),
            _ => check("launch a kernel", attempt(self.enter()?)),
        }
    }

    fn record(&self, timed: bool) -> Result<Box<dyn RawEvent>> {
        let flags =
            if timed { sys::CUevent_flags::CU_EVENT_DEFAULT } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING };
        let (stream, mut handle) = (self.enter()?, ptr::null_mut());
        check("create an event", unsafe { sys::cuEventCreate(&raw mut handle, flags as u32) })?;
        let event = Event { gpu: self.gpu, handle: Handle(handle) };
        check("record an event", unsafe { sys::cuEventRecord(handle, stream) })?;
        Ok(Box::new(event))
    }

    fn wait(&self, event: &dyn RawEvent) -> Result<()> {
        check("wait for an event", unsafe { sys::cuStreamWaitEvent(self.enter()?, own::<Event>(event).handle.0, 0) })
    }

    fn synchronize(&self) -> Result<()> {
        check("finish a stream's work", unsafe { sys::cuStreamSynchronize(self.enter()?) })
    }

    fn is_idle(&self) -> Result<bool> {
        succeeded("query a stream", unsafe { sys::cuStreamQuery(self.enter()?) }, CUDA_ERROR_NOT_READY)
    }

    fn take_fault(&self) -> Option<Error> {
        None
    }

    fn handle(&self) -> Result<*mut c_void> {
        self.enter().map(|stream| stream.cast())
    }
}

/// The driver finishes the queued work first. This fails only if the context is lost, which every later call reports.
impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.enter().map(|stream| unsafe { sys::cuStreamDestroy_v2(stream) });
    }
}

struct Event {
    gpu: &'static Gpu,
    handle: Handle<sys::CUevent>,
}

impl Event {
    fn enter(&self) -> Result<sys::CUevent> {
        self.gpu.enter().map(|()| self.handle.0)
    }
}

impl RawEvent for Event {
    fn synchronize(&self) -> Result<()> {
        check("reach an event", unsafe { sys::cuEventSynchronize(self.enter()?) })
    }

    fn is_complete(&self) -> Result<bool> {
        succeeded("query an event", unsafe { sys::cuEventQuery(self.enter()?) }, CUDA_ERROR_NOT_READY)
    }

    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration> {
        let milliseconds = unsafe { result::event::elapsed(own::<Self>(earlier).handle.0, self.enter()?) };
        let milliseconds = milliseconds.map_err(|error| failure("time an event", error.0))?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = self.enter().map(|event| unsafe { sys::cuEventDestroy_v2(event) });
    }
}
