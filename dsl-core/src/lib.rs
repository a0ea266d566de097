//! Warpsmith's compiler. Use it through the `warpsmith` crate.
//!
//! [`probe`] is how rustc tells us what it inferred about each device function. The evaluator walks
//! a kernel's tree with those facts, inlines every call, folds what is known and writes LLVM IR for
//! the rest. LLVM, opened at run time, turns that into PTX.

mod arch;
mod builtin;
mod compile;
mod error;
mod eval;
pub mod intrinsics;
mod ir;
pub mod linked;
mod llvm;
mod message;
mod name;
pub mod probe;
mod types;
pub mod untyped;

pub use arch::{Arch, Features};
pub use compile::{
    Evaluation, Library, Parameter, Passing, Request, SharedArray, Signature, evaluate,
};
pub use error::{CompileError, Frame};
pub use eval::slice_alignment;
pub use llvm::{BACK_END, Target, llvm_files, locate_llvm};
pub use message::{MAX_MESSAGE_WORDS, Message, Printer};
pub use types::{Codec, DeviceType, Element, Encoding, HostOnly, HostType, Invalid, Pod, TypeRef};
pub use warpsmith_tree::Output;
