//! The methods of `core`, `std` and `half` that device code can call.
//!
//! A probe calls the sibling of each method, so a method that is not declared here fails `cargo check`. Each has the
//! original's signature, so that rustc resolves, coerces and infers as it does for the original. The compiler's
//! `builtin` module implements them.
#![allow(
    missing_docs,
    clippy::wrong_self_convention,
    clippy::type_complexity,
    clippy::missing_safety_doc,
    unused_variables
)]

mod heap;
mod iterator;
mod numbers;
mod option;
mod slice;
mod traits;

pub use numbers::number;
use warpsmith_core::probe::{Builtin, Call, Described, Multiplied, Summed, conjure};
use warpsmith_macros::builtins;

pub mod methods {
    pub use super::{heap::*, iterator::*, option::*, slice::*, traits::*};
}
