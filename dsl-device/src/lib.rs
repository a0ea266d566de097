//! What Warpsmith kernels call, written in the DSL. Use it through the `warpsmith` crate.
#![allow(
    clippy::needless_range_loop,
    reason = "unrolling a range costs the compiler a third of what an enumerated slice does"
)]

extern crate self as warpsmith;

pub mod comptime;
mod core_methods;
mod host;
mod memory;
mod numbers;
mod sync;
mod threads;
mod tiles;

mod sealed {
    /// Keeps other crates from implementing the traits whose constants become PTX.
    pub trait Sealed {}
    pub trait Number {
        const IS_INTEGER: bool;
    }

    impl<T> Sealed for [T] {}
}

pub use host::failure::{Reporter, has_failed};
pub use host::function::DeviceFn;
#[doc(hidden)]
pub use host::launch;
pub use host::{failure, resource};
pub use memory::allocate::{
    dynamic_shared, register_slice, shared_array, shared_slice, state_space,
};
pub use memory::pipeline::{Pipeline, Stage};
pub use memory::vector::Vectors;
pub use memory::{async_copy, cache, global, shared, tma, words};
pub use numbers::fp8::{F8E4M3, F8E5M2};
pub use numbers::math::approx;
pub use numbers::packed;
pub use numbers::scalar::{Extremes, Float, Scalar};
pub use sync::mbarrier::Mbarrier;
pub use sync::wait::{
    Spin, exit_if_failed, exit_thread, spin_until, sync_threads, sync_threads_any,
    sync_threads_count, wait_for_previous_kernel,
};
pub use sync::{atomic, dependent};
pub use threads::index::{
    Dim3, GridStride, block_dim, block_idx, global_thread_count, global_thread_index, grid_dim,
    grid_stride, thread_idx,
};
pub use threads::scheduler::TileScheduler;
pub use threads::{block, clock, cluster, split, warp, warpgroup};
pub use tiles::{disjoint, layout, mma, tensor};

/// The functions that compiled code calls by itself.
#[doc(hidden)]
pub static LIBRARY: warpsmith_core::Library = warpsmith_core::Library {
    function: |name| launch::function(name).or_else(|| numbers::math::function(name)),
    printer: layout::printer,
    launch_context: warpsmith_core::Encoding::of::<launch::Context>,
};

#[doc(hidden)]
pub mod __private {
    pub use crate::core_methods::scope::{
        core_macros, core_traits, methods, questions, standard_derives, standard_macros,
    };
    pub use crate::core_methods::{Unclaimed, number, unclaimed};
    pub use bytemuck;
    pub use std::{format, vec};
    pub use warpsmith_core::intrinsics::call_linked;
    pub use warpsmith_core::linked::{Bitcode, Export, Handle, Linked};
    pub use warpsmith_core::probe::*;
    pub use warpsmith_macros::{Describe, device, kernel, resume};
}
