//! Collectives across hosts: our kernels within each host, and NCCL between them.
//!
//! The ranks that have the same place on their hosts make a *rail*, which is one NCCL communicator.
//! Each rail carries its share of the data, so every GPU's network card is used. The stage on a
//! rail is a *crossing*.

pub mod kernels;
pub mod stages;
mod steps;

pub use stages::{barrier, copy, reduce};
