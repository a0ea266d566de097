//! Number types, and the functions of floats.

pub(crate) mod fp8;
pub mod math;
pub mod packed;
pub(crate) mod scalar;
