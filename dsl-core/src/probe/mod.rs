//! What the code that `#[device]` generates calls. `warpsmith-macros` explains the scheme.
//!
//! Much of this is instantiated for each type and call of each device function, and a debug build
//! inlines nothing. So it uses a constant where a generic function is not needed, and a named
//! function in place of a closure, which would need a shim too.
#![doc(hidden)]
#![allow(missing_docs, reason = "only generated code names these")]

mod calls;
mod deferred;
mod facts;
pub mod imported;
mod instance;
pub mod op;
mod operators;
pub mod questions;
mod registry;
mod slot;
mod twins;

pub use crate::message::Shown;
pub use crate::types::{
    AsElement, AsElements, AsResource, Deep, Definition, Depth, HostType, Pointee, Reflect, Supply,
    To, TypeRef, Variant,
};
pub use crate::untyped::Any;
pub use calls::*;
pub use facts::{CallFacts, Fact, Facts, Membership, MethodFacts, Uses, is_fused};
pub(crate) use instance::Flaw;
pub use instance::Instance;
pub use operators::*;
pub(crate) use registry::registry;
pub use registry::{Destructor, Registration, marker, register, type_marker};
pub use slot::*;

/// The body of anything that only a GPU can do. The host's optimiser must not see that it never
/// returns, or it would drop the rest of the caller, and with it the registration of what that
/// calls.
#[inline(never)]
#[track_caller]
pub fn only_on_device<T>() -> T {
    panic!("this function uses the GPU, so only a kernel can call it")
}

/// # Safety
/// It stands for the contract of the PTX in a `ptx!`.
#[inline(never)]
#[track_caller]
pub unsafe fn inline_ptx() {
    only_on_device()
}

pub const fn operand<T: ?Sized>(_: &T) {}

pub fn address<T>(value: &T) -> *const () {
    std::ptr::from_ref(value).cast()
}

/// Makes a closure or a function item out of nothing.
pub(crate) trait ZeroSized: Sized {
    const CONJURED: Self = {
        assert!(size_of::<Self>() == 0, "a probe captured a variable");
        // SAFETY: it has no bytes to get wrong, and is only named for the types of closures and
        // functions.
        unsafe { std::mem::zeroed() }
    };
}

impl<T> ZeroSized for T {}

/// What a `#[device(pod)]` struct asks of its fields. It has no supertrait, so that a wrong type is
/// one error.
#[diagnostic::on_unimplemented(
    message = "a `pod` struct cannot hold `{Self}`",
    label = "this is not plain data, for which any bits are a valid value",
    note = "use numbers, arrays and other `#[device(pod)]` structs; a buffer can also hold a struct that is `Copy` and marked plain `#[device]`"
)]
pub trait PodField {}

#[diagnostic::do_not_recommend]
impl<T: bytemuck::Pod> PodField for T {}
