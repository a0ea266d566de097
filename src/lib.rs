//! NVIDIA GPU kernels in ordinary, stable Rust.
//!
//! ```
//! use warpsmith::prelude::*;
//!
//! #[kernel]
//! fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
//!     let i = global_thread_index();
//!     if i < y.len() {
//!         y[i] += a * x[i];
//!     }
//! }
//!
//! fn main() -> warpsmith::Result<()> {
//!     let device = Device::open()?; // the GPU, or the simulator where there is none
//!     let x = device.upload(&[1.0f32, 2.0, 3.0])?;
//!     let mut y = device.zeros::<f32>(3)?;
//!     saxpy::launch(&device, Grid::cover(3), 2.0, &x, &mut y)?;
//!     assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
//!     Ok(())
//! }
//! ```
//!
//! # Where to find things
//!
//! `use warpsmith::prelude::*` brings in what most programs need. The search box also knows the
//! names of CUDA, PTX and CuTe: try `__syncthreads`, `cp.async.bulk` or `tiled_mma`.
//!
//! ## 1. Write a kernel
//!
//! | To | Use |
//! | --- | --- |
//! | Mark an entry point, and the functions and types that it uses | [`kernel`], [`device`] |
//! | Find this thread and its block (CTA) | [`thread_idx()`], [`block_idx()`], [`global_thread_index()`], [`grid_stride()`] |
//! | Share memory in a block | [`shared_array()`], [`dynamic_shared()`], [`sync_threads()`] |
//! | Be generic over numbers | [`Scalar`], [`Float`], [`struct@f16`], [`bf16`] |
//!
//! ## 2. Launch it
//!
//! | To | Use |
//! | --- | --- |
//! | Open a GPU, or the simulator | [`Device`] |
//! | Hold data | [`Buffer`], [`PinnedBuffer`], [`DeviceSlice`] |
//! | Choose blocks and threads | [`Grid`] |
//! | Overlap, order and replay work | [`Stream`], [`Event`], [`Graph`] |
//! | Handle a failure | [`Error`], [`ErrorKind`] |
//!
//! ## 3. Test it and time it
//!
//! | To | Use |
//! | --- | --- |
//! | Find races and deadlocks, with no GPU | [`Simulator`] |
//! | Read its PTX, registers and occupancy | [`Compiled`], [`Kernel`] |
//! | Time it, and choose among variants | [`Timer`], [`Autotuner`] |
//!
//! ## 4. Make it fast
//!
//! | To | Use |
//! | --- | --- |
//! | Load 16 bytes at a time, with a cache policy | [`Vectors`], [`global`], [`cache`] |
//! | Work as a warp, a block or a cluster | [`warp`], [`warpgroup`], [`block`], [`cluster`] |
//! | Cut data into tiles, as CuTe does | [`layout`], [`tensor`], and on the host [`TensorView`] |
//! | Copy with `cp.async` | [`Pipeline`], [`async_copy`] |
//! | Copy with TMA | [`tma`], [`Mbarrier`], and on the host [`TensorView::tensor_map`] |
//! | Multiply on the tensor cores | [`mma`] |
//! | Write PTX yourself | [`ptx!`] |
//! | Call a finished GEMM, softmax or scan | [`ops`] |
//!
//! ## 5. Reach beyond one block
//!
//! | To | Use |
//! | --- | --- |
//! | Synchronise a grid | [`atomic`], [`GlobalBarrier`], [`DeviceMutex`], [`spin_until()`] |
//! | Talk to the host while a kernel runs | [`host_ring`], [`oneshot`], [`PinnedAtomics`], [`SystemMutex`] |
//! | Reduce across GPUs, as NCCL does | [`collective`] |
//!
//! ## 6. Ship it, or build on it
//!
//! | To | Use |
//! | --- | --- |
//! | Share memory with cudarc or PyTorch | [`interop`] |
//! | Compile ahead of time | [`Bundle`] |
//! | Write a library of device code | [`comptime`], [`Resource`], [`resource`], [`failure`] |

pub use bytemuck;
pub use half::{self, bf16, f16};
#[doc(inline)]
pub use warpsmith_collectives as collective;
pub use warpsmith_core::{Arch, DeviceType, Frame, HostOnly, Pod};
pub use warpsmith_device::{
    DeviceFn, Dim3, Extremes, F8E4M3, F8E5M2, Float, GridStride, Mbarrier, Pipeline, Reporter,
    Scalar, Spin, Stage, TileScheduler, Vectors, approx, async_copy, atomic, block, block_dim,
    block_idx, cache, clock, cluster, comptime, dynamic_shared, exit_if_failed, exit_thread,
    global, global_thread_count, global_thread_index, grid_dim, grid_stride, has_failed, layout,
    mma, register_slice, shared, shared_array, shared_slice, spin_until, state_space, sync_threads,
    sync_threads_any, sync_threads_count, tensor, thread_idx, tma, wait_for_previous_kernel, warp,
    warpgroup, words,
};
pub use warpsmith_kernels::{
    Arrival, Autotuner, DeviceAtomics, DeviceMutex, Disconnected, GlobalBarrier, PinnedAtomics,
    SystemMutex, host_ring, oneshot, ops,
};
pub use warpsmith_macros::{device, kernel, ptx};
#[doc(hidden)]
pub use warpsmith_runtime::__private;
pub use warpsmith_runtime::{
    Arg, ArgMut, AsStream, Buffer, Bundle, Compiled, Device, DeviceMemory, DeviceMemoryMut,
    DeviceSlice, DeviceSliceMut, DmaBuf, Error, ErrorKind, Event, Extent, Graph, Grid, Kernel,
    KernelError, Launch, Party, PeerMemory, PinnedBuffer, Progress, Properties, Referent, Resource,
    Result, Scratch, Simulator, Stream, TensorMapView, TensorMapViewMut, TensorView, TensorViewMut,
    Timer, Timing, Watch, Weakening, interop,
};

/// The parts of a [`Resource`]: a kernel's parameter that owns device memory, as a barrier or a
/// ring does.
pub mod resource {
    pub use warpsmith_device::resource::{LINE_WORDS, Line, Owned};
    pub use warpsmith_runtime::{Awaited, Observer};
}

/// The cheapest checks for a failed launch, for a library's own waits. Most kernels need only
/// [`exit_if_failed()`].
pub mod failure {
    pub use warpsmith_device::failure::{give_up, has_aborted};
}

/// What `warpsmith doctor` reports.
#[doc(hidden)]
pub mod __survey {
    pub use warpsmith_collectives::locate_nccl;
    pub use warpsmith_core::{locate_libdevice, locate_llvm};
    pub use warpsmith_runtime::__survey::*;
}

/// What most programs use: `use warpsmith::prelude::*`.
pub mod prelude {
    pub use crate::atomic::{AcqRel, Acquire, Atomic, Relaxed, Release, SeqCst};
    pub use crate::cache::{LoadPolicy as _, Policy as _};
    pub use crate::layout::Layout;
    pub use crate::tensor::{Fragment, Partition, Tensor, TensorMut, TiledCopy};
    pub use crate::{
        Arch, AsStream, Buffer, Device, DeviceMutex, DeviceType, Dim3, ErrorKind, Float,
        GlobalBarrier, Grid, PinnedBuffer, Pipeline, Pod, Scalar, Simulator, Stream, SystemMutex,
        Vectors, bf16, block, block_dim, block_idx, cluster, device, dynamic_shared, f16,
        global_thread_count, global_thread_index, grid_dim, grid_stride, kernel, ptx,
        register_slice, shared_array, shared_slice, spin_until, sync_threads, sync_threads_any,
        thread_idx, warp,
    };
}

/// The manual's examples are tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../ARCHITECTURE.md")]
#[doc = include_str!("../CONTRIBUTING.md")]
#[doc = include_str!("../docs/collectives.md")]
#[doc = include_str!("../docs/deploying.md")]
#[doc = include_str!("../docs/interop.md")]
#[doc = include_str!("../docs/jobs.md")]
#[doc = include_str!("../docs/language.md")]
#[doc = include_str!("../docs/layouts.md")]
#[doc = include_str!("../docs/maths.md")]
#[doc = include_str!("../docs/primitives.md")]
#[doc = include_str!("../docs/profiling.md")]
#[doc = include_str!("../docs/runtime.md")]
#[doc = include_str!("../docs/tensor-cores.md")]
#[doc = include_str!("../docs/tensors.md")]
#[doc = include_str!("../docs/testing.md")]
#[doc = include_str!("../docs/tutorial.md")]
struct Manual;
