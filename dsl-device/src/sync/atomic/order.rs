//! Orderings and scopes. They are types, so that one which an instruction lacks fails
//! `cargo check`.

use crate::sealed::Sealed;
use warpsmith_core::DeviceType;
use warpsmith_macros::{device, ptx};

/// How an atomic operation orders other accesses. Each means what it does in
/// `core::sync::atomic::Ordering`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an ordering for device code",
    note = "use `Relaxed`, `Acquire`, `Release`, `AcqRel` or `SeqCst` from `warpsmith::atomic`"
)]
pub trait Ordering: Sealed + Copy {
    #[doc(hidden)]
    const ACQUIRES: bool;
    #[doc(hidden)]
    const RELEASES: bool;
    /// Whether a `fence.sc` goes first. That also releases.
    #[doc(hidden)]
    const FENCES: bool;
}

macro_rules! subsets {
    ($($(#[$doc:meta])* $subset:ident, $message:literal, $note:literal: $($name:ident)*;)*) => {$(
        $(#[$doc])*
        #[diagnostic::on_unimplemented(message = $message, note = $note)]
        pub trait $subset: Ordering {}
        $(impl $subset for $name {})*
    )*};
}

subsets! {
    /// An ordering that a load can have.
    LoadOrdering, "an atomic load cannot be `{Self}`", "use `Relaxed`, `Acquire` or `SeqCst` from `warpsmith::atomic`":
        Relaxed Acquire SeqCst;
    /// An ordering that a store can have.
    StoreOrdering, "an atomic store cannot be `{Self}`", "use `Relaxed`, `Release` or `SeqCst` from `warpsmith::atomic`":
        Relaxed Release SeqCst;
    /// An ordering that a `red` can have.
    RedOrdering, "a `red` cannot be `{Self}`, since it reads nothing", "use `Relaxed` or `Release`, or a `fetch_` method":
        Relaxed Release;
    /// An ordering that a fence can have.
    FenceOrdering, "a fence cannot be `{Self}`", "use `Acquire`, `Release`, `AcqRel` or `SeqCst` from `warpsmith::atomic`":
        Acquire Release AcqRel SeqCst;
}

/// The threads among which an operation is atomic and ordered. A narrower scope is faster.
#[doc(alias("thread_scope"))]
pub trait Scope: Sealed + DeviceType + Copy + 'static {
    #[doc(hidden)]
    const QUALIFIER: &'static str;
}

macro_rules! markers {
    ($role:ident: $($(#[$doc:meta])* $name:ident { $($constant:ident: $ty:ty = $value:expr),* })*) => {$(
        $(#[$doc])*
        #[device]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl Sealed for $name {}
        impl $role for $name {
            $(const $constant: $ty = $value;)*
        }
    )*};
}

markers! { Ordering:
    /// An ordering that orders no other access.
    Relaxed { ACQUIRES: bool = false, RELEASES: bool = false, FENCES: bool = false }
    /// An ordering under which later accesses see what came before the release that this reads
    /// from.
    Acquire { ACQUIRES: bool = true, RELEASES: bool = false, FENCES: bool = false }
    /// An ordering under which earlier accesses are seen by whoever acquires what this writes.
    Release { ACQUIRES: bool = false, RELEASES: bool = true, FENCES: bool = false }
    /// Both [`Acquire`] and [`Release`].
    AcqRel { ACQUIRES: bool = true, RELEASES: bool = true, FENCES: bool = false }
    /// [`AcqRel`], and all threads of the scope agree on one order of such operations.
    SeqCst { ACQUIRES: bool = true, RELEASES: bool = false, FENCES: bool = true }
}

markers! { Scope:
    /// The threads of one block: `.cta`.
    Block { QUALIFIER: &'static str = ".cta" }
    /// The threads of one cluster: `.cluster`, from `sm_90` on.
    Cluster { QUALIFIER: &'static str = ".cluster" }
    /// The threads of one GPU, in any kernel: `.gpu`.
    Gpu { QUALIFIER: &'static str = ".gpu" }
    /// The threads of every GPU and of the host: `.sys`.
    System { QUALIFIER: &'static str = ".sys" }
}

/// The scope's qualifier, if the architecture has it.
#[device]
pub(super) fn scope<S: Scope>() -> &'static str {
    if S::QUALIFIER == ".cluster" {
        // SAFETY: it is empty.
        unsafe {
            ptx!(
                "",
                options(pure, nomem, divergent, arch = "sm_90", ptx = "7.8")
            )
        };
    }
    S::QUALIFIER
}

#[device]
pub(super) fn semantics(acquires: bool, releases: bool) -> &'static str {
    match (acquires, releases) {
        (false, false) => ".relaxed",
        (true, false) => ".acquire",
        (false, true) => ".release",
        (true, true) => ".acq_rel",
    }
}

/// Orders this thread's accesses for the threads of a scope, as `core::sync::atomic::fence` does.
///
/// It is `fence.sc` for [`SeqCst`], and otherwise `fence.acq_rel`.
#[doc(alias(
    "__threadfence",
    "__threadfence_block",
    "__threadfence_system",
    "membar"
))]
#[device]
pub fn fence<O: FenceOrdering, S: Scope>(_order: O, _scope: S) {
    emit_fence::<S>(O::FENCES);
}

#[device]
pub(super) fn emit_fence<S: Scope>(sequential: bool) {
    // SAFETY: a fence only orders accesses.
    unsafe {
        ptx!("fence{}{};", const if sequential { ".sc" } else { ".acq_rel" }, const scope::<S>(), options(divergent))
    };
}
