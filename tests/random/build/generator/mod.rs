//! Turns a seed into the source of a program.
//!
//! A program depends on nothing but its seed. It type-checks, ends soon, never panics, and gives the same bits wherever
//! it runs. What it calls is in `suite/support.rs`.

mod expr;
mod iterator;
mod pattern;
mod program;
mod reference;
mod rng;
mod scalar;
mod scope;
mod statement;
mod types;

pub use program::generate;
pub use rng::Rng;
