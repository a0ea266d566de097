//! The methods of `core`, `std` and `half` that device code can call, and the library that stands
//! in for them.
//!
//! A probe calls the sibling of each method, so a method that is not declared here fails
//! `cargo check`. Each has the original's signature, so that rustc resolves, coerces and infers as
//! it does for the original. A method with a body is device code, and the compiler's `builtin`
//! module has the others.
//!
//! This code is type-checked over one placeholder type, `Any`, and then run on values of whatever
//! types a kernel has. The compiler applies no coercions to it, and its `for` loops are over a
//! range of `usize` or over `rounds`.
#![allow(
    missing_docs,
    clippy::wrong_self_convention,
    clippy::type_complexity,
    clippy::missing_safety_doc,
    clippy::manual_map,
    clippy::manual_unwrap_or,
    clippy::manual_ok_err,
    clippy::manual_filter,
    clippy::match_as_ref,
    clippy::mem_replace_option_with_none,
    clippy::mem_replace_option_with_some,
    clippy::needless_match,
    clippy::needless_as_bytes,
    clippy::question_mark,
    clippy::double_ended_iterator_last,
    reason = "these are the methods that clippy would have us call"
)]
#![allow(
    clippy::explicit_auto_deref,
    clippy::borrow_deref_ref,
    clippy::redundant_closure,
    clippy::extra_unused_lifetimes,
    reason = "what is coerced or named here must be spelled out for the compiler"
)]

mod ascii;
mod atomic;
mod cell;
mod heap;
mod iter;
mod numbers;
mod option;
mod pointer;
mod range;
mod receiver;
mod result;
pub mod scope;
mod slice;
mod sort;
mod split;
mod text;
mod traits;
mod wrappers;

pub use numbers::number;
pub use receiver::{Unclaimed, unclaimed};
use warpsmith_core::untyped::*;
use warpsmith_macros::{core_methods, library};
