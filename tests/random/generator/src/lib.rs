//! Turns a seed into the source of a program.
//!
//! A program depends on nothing but its seed. It is valid Rust, ends soon, never panics, and gives
//! the same bits wherever it runs. What it calls is in the `support` module of `edition-2021`.

mod batch;
mod expr;
mod iterator;
mod pattern;
mod program;
mod reference;
mod rng;
mod scalar;
mod scene;
mod scope;
mod statement;
mod types;

pub use batch::{seeds, write_batch};
pub use program::{Edition, Program, generate};
pub use rng::Rng;
