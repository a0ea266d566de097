//! Warpsmith's devices, streams, buffers and launches. Use it through the `warpsmith` crate.

mod argument;
mod backend;
mod cache;
mod device;
mod error;
mod failure;
mod fork;
mod graph;
mod grid;
pub mod interop;
mod kernel;
mod kernel_error;
mod launch;
mod memory;
mod notice;
mod properties;
mod queue;
mod record;
mod simulator;
mod stream;
mod thread;
mod timer;
mod touch;
mod watch;
mod weaken;

pub use argument::{Arg, ArgMut, Referent, Resource};
pub use cache::bundle::Bundle;
pub use cache::compiled::Compiled;
pub use device::Device;
pub use error::{Error, ErrorKind, Party, Result};
pub use graph::Graph;
pub use grid::{Extent, Grid};
pub use kernel::Kernel;
pub use kernel_error::KernelError;
pub use launch::Launch;
pub use memory::{
    AsView, AsViewMut, Buffer, DeviceMemory, DeviceMemoryMut, DeviceSlice, DeviceSliceMut,
    DeviceTensor, DmaBuf, PeerMemory, PinnedBuffer, Scratch, TensorMapView, TensorMapViewMut,
    TensorView, TensorViewMut,
};
#[doc(hidden)]
pub use notice::Meter;
pub use properties::Properties;
pub use simulator::Simulator;
pub use stream::{AsStream, Event, Stream};
pub use timer::{Timer, Timing};
pub use watch::{Progress, Watch};
pub use weaken::Weakening;

/// What `warpsmith doctor` asks.
#[doc(hidden)]
pub mod __survey {
    pub use crate::backend::cuda::{GpuFacts, driver, survey};
    pub use crate::cache::Disk;
}

#[doc(hidden)]
pub mod __private {
    pub use crate::argument::{Atomics, ByValue};
    pub use crate::cache::Entry;
    pub use crate::kernel::{compile, prepare};
    pub use crate::memory::{SliceParameter, TensorParameter, labelled};
    pub use crate::{
        Arg, ArgMut, AsStream, AsView, AsViewMut, Compiled, Extent, Grid, Kernel, Launch, Referent,
        Result,
    };
    pub use warpsmith_core::{Arch, Signature};
    pub use warpsmith_device::__private::*;
}

/// What a library needs to write a [`Resource`] or an operation.
pub mod resource {
    pub use crate::backend::end::Awaited;
    pub use crate::failure::Observer;
    pub use crate::memory::Workspace;
}
