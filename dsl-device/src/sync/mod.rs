//! Synchronisation: barriers, waits and atomics.

pub mod atomic;
pub mod dependent;
pub(crate) mod mbarrier;
pub(crate) mod wait;
