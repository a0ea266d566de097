//! NCCL, which is opened at run time and carries the stages between hosts.

pub mod library;
pub mod rank;
