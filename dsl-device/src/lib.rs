//! What Warpsmith kernels call, written in the DSL. Use it through the `warpsmith` crate.

extern crate self as warpsmith;

mod access;
pub mod async_copy;
pub mod atomic;
pub mod block;
pub mod cache;
pub mod clock;
pub mod cluster;
mod core_methods;
#[doc(hidden)]
pub mod failure;
mod fp8;
mod function;
pub mod global;
#[doc(hidden)]
pub mod launch;
pub mod layout;
pub mod math;
mod mbarrier;
mod memory;
pub mod mma;
mod number;
mod pipeline;
mod scheduler;
pub mod shared;
mod sync;
pub mod tensor;
mod thread;
pub mod tma;
mod vector;
pub mod warp;
pub mod warpgroup;
pub mod words;

mod sealed {
    /// Keeps other crates from implementing the traits whose constants become PTX.
    pub trait Sealed {}
    pub trait Number {
        const IS_INTEGER: bool;
    }

    impl<T> Sealed for [T] {}
}

pub use failure::{Reporter, has_failed};
pub use fp8::{F8E4M3, F8E5M2};
pub use function::DeviceFn;
pub use mbarrier::Mbarrier;
pub use memory::{dynamic_shared, register_slice, shared_array, shared_slice, state_space};
pub use number::{Extremes, Float, Scalar};
pub use pipeline::{Pipeline, Stage};
pub use scheduler::TileScheduler;
pub use sync::{
    Spin, exit_if_failed, exit_thread, spin_until, sync_threads, sync_threads_any, sync_threads_count,
    wait_for_previous_kernel,
};
pub use thread::{
    Dim3, GridStride, block_dim, block_idx, global_thread_count, global_thread_index, grid_dim, grid_stride, thread_idx,
};
pub use vector::Vectors;

/// The functions that compiled code calls by itself.
#[doc(hidden)]
pub static LIBRARY: warpsmith_core::Library = warpsmith_core::Library {
    function: |name| launch::function(name).or_else(|| math::function(name)),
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
    pub use std::format;
    pub use warpsmith_core::probe::*;
    pub use warpsmith_macros::Describe;
}
