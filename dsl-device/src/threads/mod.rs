//! The hierarchy of threads: a thread's indices, and its warp, warpgroup, block (CTA) and cluster.

pub mod block;
pub mod clock;
pub mod cluster;
pub(crate) mod index;
pub(crate) mod scheduler;
pub mod split;
pub mod warp;
pub mod warpgroup;
