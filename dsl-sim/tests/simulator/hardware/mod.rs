//! The simulator against a real GPU.
//!
//! The ignored tests run both, and show where they differ. The others need no GPU: they check the
//! simulator against the digests in `*.digests`. To record those again, on a GPU of compute
//! capability 9.0 with a CUDA 13 driver:
//!
//! ```text
//! WARPSMITH_RECORD=$PWD/dsl-sim/tests/simulator/hardware cargo test -p warpsmith-sim -- --ignored hardware
//! ```

mod batch;
mod device;
mod digests;
mod form;
mod instructions;
mod kernels;
mod latitude;
mod operand;

pub const NVCC_PTX: &str = include_str!("kernels.ptx");

/// The modules that the instructions are compared in, each with the name of its entry.
pub fn modules() -> impl Iterator<Item = (String, String)> {
    batch::Batch::all().map(|batch| (batch.job().ptx.to_owned(), batch.job().entry.to_owned()))
}
