//! Programmatic dependent launch in its parts, for a kernel that counts every cycle of its start.
//!
//! [`wait_for_previous_kernel`](crate::wait_for_previous_kernel) releases the next kernel, waits,
//! and ends if the launch is spoiled. That suits most kernels. Its documentation says where kernels
//! start early.
//!
//! ```
//! use warpsmith::{dependent, prelude::*};
//!
//! #[kernel]
//! fn look_up(table: &[f32], index: &u32, result: &mut f32) {
//!     // SAFETY: every thread comes here first.
//!     unsafe { dependent::wait() };
//!     dependent::release_next();
//!     let index = *index as usize;
//!     if !dependent::is_spoiled() {
//!         *result = table[index];
//!     }
//! }
//! ```

pub use crate::host::failure::is_spoiled;
use warpsmith_core::intrinsics;
use warpsmith_macros::{device, ptx};

/// Lets this kernel start while the one before it on its stream is finishing, and waits here until
/// that has ended: `griddepcontrol.wait`, from `sm_90` on.
///
/// The kernel then goes on even if it was given spoiled memory. If what it reads there could make
/// it panic, ask [`is_spoiled`] first, since in some kernels a panic costs the CUDA context.
///
/// # Safety
/// Each thread calls it before it touches global memory or prints, and some thread does in any
/// case.
#[doc(alias("griddepcontrol.wait"))]
#[device]
pub unsafe fn wait() {
    intrinsics::start_early();
    // SAFETY: it only waits.
    unsafe { ptx!("griddepcontrol.wait;", options(divergent, arch = "sm_90")) };
}

/// Lets the next kernel on the stream start, once every block of this one has called this or
/// ended: `griddepcontrol.launch_dependents`, from `sm_90` on.
///
/// Called after [`wait`], it keeps the SMs to two kernels at a time: one that runs, and one that
/// waits for it.
#[doc(alias(
    "griddepcontrol.launch_dependents",
    "cudaTriggerProgrammaticLaunchCompletion"
))]
#[device]
pub fn release_next() {
    // SAFETY: a kernel that starts early waits for this one's end before it uses any memory.
    unsafe {
        ptx!(
            "griddepcontrol.launch_dependents;",
            options(divergent, arch = "sm_90")
        )
    };
}
