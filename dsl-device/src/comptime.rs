//! Questions and demands about what is known when a kernel is compiled.
//!
//! A value is *known* if it comes only from literals, constants, `#[comptime]` parameters and
//! types. A branch on a known condition costs nothing, as with C++'s `if constexpr`. A library uses
//! this module to choose a fast path, or to refuse a call with a message of its own.
//!
//! ```
//! use warpsmith::{comptime, prelude::*};
//!
//! #[device]
//! fn first_of_tile(x: &[f32], tile: usize, width: usize) -> f32 {
//!     comptime::require(comptime::is_known(width), "a tile's width must be known");
//!     x[tile * width]
//! }
//!
//! #[kernel]
//! fn with_any_width(x: &[f32], width: usize, out: &mut f32) {
//!     *out = first_of_tile(x, 1, width);
//! }
//!
//! let error = with_any_width::compile(Arch::SM_90).unwrap_err();
//! assert!(error.to_string().contains("a tile's width must be known"));
//! ```

use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// Refuses to compile the kernel, with `message`, unless `condition` is known and true.
///
/// On the host it is an `assert!`.
#[doc(alias = "static_assert")]
#[device]
pub fn require(condition: bool, message: &'static str) {
    intrinsics::require(condition, message);
}

/// Tells whether a value is known when the kernel is compiled. On the host every value is.
#[doc(alias("is_static", "__builtin_constant_p"))]
#[device]
pub fn is_known<T>(value: T) -> bool {
    intrinsics::is_known(value)
}

/// Gives the largest power of two that a number is known to be a multiple of.
#[doc(alias = "divisibility")]
#[device]
pub fn known_factor(number: usize) -> usize {
    intrinsics::known_factor(number)
}

/// Tells whether a pointer is known to lead to one of the thread's own variables. On the host it
/// panics.
#[doc(alias = "is_rmem")]
#[device]
pub fn is_local<T>(pointer: *const T) -> bool {
    intrinsics::is_local(pointer)
}
