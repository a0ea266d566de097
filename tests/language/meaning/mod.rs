//! Programs that a compiler gets wrong if it decides for itself what rustc decides. Each is right, or is refused.
//!
//! Those that fail `cargo check` are in `dsl-macros/tests/ui`, in `namesakes.rs` and `inherent.rs`.
#![allow(dead_code, reason = "many have an item that must not be used")]

mod closures;
mod coercions;
mod impls;
mod iterators;
mod kernels;
mod literals;
mod methods;
mod names;
