//! Weights of 4 bits.
//!
//! They are repacked once into *records*, each of 16 columns of B and 128 of K, with their scales
//! and zero points. A kernel computes the transpose, so that a warp unpacks a record straight into
//! the registers of its A operand.

mod checkpoint;
mod record;
mod repack;
mod unpack;

pub use checkpoint::{Int4Checkpoint, Int4Weights};
pub use record::{DEPTH, Int4, Packing, STRIP};
