//! Allocating, loading and storing memory, and copying it asynchronously with `cp.async` and TMA.

pub(crate) mod access;
pub(crate) mod allocate;
pub mod async_copy;
pub mod cache;
pub mod global;
pub(crate) mod pipeline;
pub mod shared;
pub mod tma;
pub(crate) mod vector;
pub mod words;
