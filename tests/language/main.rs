//! A kernel means what the Rust means, or is refused. rustc is the oracle: see `harness`.
#![forbid(unsafe_op_in_unsafe_fn)]
#![allow(
    clippy::all,
    unused_assignments,
    reason = "these tests are odd code on purpose"
)]

#[macro_use]
mod harness;
#[macro_use]
mod refused;

mod adapters;
mod closures;
mod control;
mod data;
mod derefs;
mod drops;
mod expansion;
mod floats;
mod integers;
mod iterators;
mod kernels;
mod macros;
mod meaning;
mod names;
mod patterns;
mod pointers;
mod printing;
mod programs;
mod recursion;
mod references;
mod refusals;
mod standard;
mod syntax;
mod traits;
