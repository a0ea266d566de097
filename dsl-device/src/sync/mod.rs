//! Synchronisation: barriers, waits and atomics.

pub mod atomic;
pub(crate) mod mbarrier;
pub(crate) mod wait;
