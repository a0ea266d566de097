//! What a kernel gets from the host and gives back: its hidden parameter, function arguments,
//! panics and printing.

pub mod failure;
pub(crate) mod function;
#[doc(hidden)]
pub mod launch;
mod linked;
pub mod resource;
