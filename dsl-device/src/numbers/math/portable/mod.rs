//! The functions that are written once for `f32` and `f64`, in ordinary arithmetic.
//!
//! Each reduces its argument to a short range, keeps the leading terms of a series in two floats,
//! and takes the rest from a polynomial. So the only error that matters is the last rounding. `f32`
//! uses them where the hardware has no approximation to build on.

mod constants;
pub mod exponential;
pub mod inverse;
pub mod logarithm;
mod real;
pub mod roots;
pub mod trigonometry;
mod wide;

pub use real::Real;
