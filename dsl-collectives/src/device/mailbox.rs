//! The pinned memory through which a rank's kernels and its host tell each other of a failure.

use super::failure::Failure;
use warpsmith_macros::device;

/// One rank's pinned memory. Each failure is written once, before its flag is released.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mailbox {
    /// Set by a host. Kernels read it while they wait.
    pub has_notice: u32,
    /// Set by a kernel.
    pub has_failed: u32,
    pub notice: Failure,
    pub failure: Failure,
    /// A copy of `Header::crossings`.
    pub crossings: u64,
}
