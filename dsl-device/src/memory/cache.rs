//! What an access to global memory asks of the caches. None of these changes a result.
//!
//! | Policy | PTX | Loads | Stores | Asynchronous copies |
//! | --- | --- | --- | --- | --- |
//! | [`CacheAll`] | `.ca` | yes | | yes |
//! | [`CacheGlobal`] | `.cg` | yes | yes | of 16 bytes |
//! | [`Streaming`] | `.cs` | yes | yes | |
//! | [`ReadOnly`] | `.nc` | yes | | |
//! | [`ReadOnce`] | `.nc.L1::no_allocate` | yes | | |
//! | [`WriteBack`] | `.wb` | | yes | |
//!
//! Hints for L2 are added to a policy:
//! `ReadOnly.evict(Eviction::First).prefetch(Prefetch::Bytes256)`.

use crate::sealed::Sealed;
use warpsmith_macros::{device, ptx};

/// A way to cache an access.
#[device(__unconfirmed)]
pub trait Policy: Sealed + Copy {
    #[doc(hidden)]
    const QUALIFIER: &'static str;
    #[doc(hidden)]
    const IS_READ_ONLY: bool = false;

    #[doc(hidden)]
    fn hints(self) -> Hints {
        Hints {
            eviction: None,
            prefetch: None,
        }
    }

    /// Also tells L2 when to evict the line: `.L2::cache_hint`, with a `createpolicy`.
    fn evict(self, eviction: Eviction) -> Evicting<Self> {
        Evicting(self, eviction)
    }
}

/// A policy that loads have.
#[device(__unconfirmed)]
#[diagnostic::on_unimplemented(message = "a load has no cache policy `{Self}`")]
pub trait LoadPolicy: Policy {
    /// Also has L2 fetch the bytes around the access: `.L2::128B` and the like.
    fn prefetch(self, size: Prefetch) -> Prefetching<Self> {
        Prefetching(self, size)
    }
}

/// A policy that stores have.
#[diagnostic::on_unimplemented(
    message = "a store has no cache policy `{Self}`",
    note = "use `WriteBack`, `CacheGlobal` or `Streaming`, with no prefetch"
)]
pub trait StorePolicy: Policy {}

/// A policy that asynchronous copies have.
#[diagnostic::on_unimplemented(
    message = "an asynchronous copy has no cache policy `{Self}`",
    note = "use `CacheAll` or `CacheGlobal`"
)]
pub trait CopyPolicy: Policy {}

macro_rules! policies {
    ($($(#[$doc:meta])* $name:ident = $qualifier:literal, read_only: $read_only:literal, $($role:ident)*;)*) => {$(
        $(#[$doc])*
        #[device]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl Sealed for $name {}
        impl Policy for $name {
            const QUALIFIER: &'static str = $qualifier;
            const IS_READ_ONLY: bool = $read_only;
        }
        $(impl $role for $name {})*
    )*};
}

policies! {
    /// In L1 and L2, as an ordinary load is.
    CacheAll = ".ca", read_only: false, LoadPolicy CopyPolicy;
    /// In L2 only.
    CacheGlobal = ".cg", read_only: false, LoadPolicy StorePolicy CopyPolicy;
    /// Evicted first, for data that is used once.
    Streaming = ".cs", read_only: false, LoadPolicy StorePolicy;
    /// Through the cache that is not kept coherent. Only a kernel's own `&[T]` parameters can be
    /// read so.
    ReadOnly = ".nc", read_only: true, LoadPolicy;
    /// Like [`ReadOnly`], taking no room in L1.
    ReadOnce = ".nc.L1::no_allocate", read_only: true, LoadPolicy;
    /// Written to memory when the line is evicted, as an ordinary store is.
    WriteBack = ".wb", read_only: false, StorePolicy;
}

/// When L2 should evict a line. It must be known when the kernel is compiled.
#[doc(alias("createpolicy", "evict_first", "evict_last"))]
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Eviction {
    /// Before others, for data that is used once.
    First,
    /// As usual.
    Normal,
    /// After others, for data that should stay.
    Last,
    /// As it would have before this access.
    Unchanged,
}

/// How much L2 should fetch at once. It must be known when the kernel is compiled.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Prefetch {
    Bytes64,
    Bytes128,
    Bytes256,
}

/// What [`Policy::evict`] gives.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Evicting<P>(P, Eviction);

/// What [`LoadPolicy::prefetch`] gives.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Prefetching<P>(P, Prefetch);

#[device]
impl<P: Policy> Policy for Evicting<P> {
    const QUALIFIER: &'static str = P::QUALIFIER;
    const IS_READ_ONLY: bool = P::IS_READ_ONLY;

    fn hints(self) -> Hints {
        Hints {
            eviction: Some(self.1),
            ..self.0.hints()
        }
    }
}

#[device]
impl<P: Policy> Policy for Prefetching<P> {
    const QUALIFIER: &'static str = P::QUALIFIER;
    const IS_READ_ONLY: bool = P::IS_READ_ONLY;

    fn hints(self) -> Hints {
        Hints {
            prefetch: Some(self.1),
            ..self.0.hints()
        }
    }
}

impl<P> Sealed for Evicting<P> {}
impl<P: LoadPolicy> LoadPolicy for Evicting<P> {}
impl<P: StorePolicy> StorePolicy for Evicting<P> {}
impl<P: CopyPolicy> CopyPolicy for Evicting<P> {}
impl<P> Sealed for Prefetching<P> {}
impl<P: LoadPolicy> LoadPolicy for Prefetching<P> {}
impl<P: CopyPolicy> CopyPolicy for Prefetching<P> {}

/// The hints for L2, as the parts of an instruction.
#[device]
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Hints {
    eviction: Option<Eviction>,
    prefetch: Option<Prefetch>,
}

#[device]
impl Hints {
    pub(crate) fn eviction_qualifier(self) -> &'static str {
        if self.eviction.is_some() {
            ".L2::cache_hint"
        } else {
            ""
        }
    }

    pub(crate) fn prefetch_qualifier(self) -> &'static str {
        match self.prefetch {
            None => "",
            Some(Prefetch::Bytes64) => ".L2::64B",
            Some(Prefetch::Bytes128) => ".L2::128B",
            Some(Prefetch::Bytes256) => ".L2::256B",
        }
    }

    /// The instruction's last operand.
    pub(crate) fn operand(self) -> Option<u64> {
        let priority = match self.eviction? {
            Eviction::First => "evict_first",
            Eviction::Normal => "evict_normal",
            Eviction::Last => "evict_last",
            Eviction::Unchanged => "evict_unchanged",
        };
        let policy: u64;
        // SAFETY: this only computes a value.
        unsafe {
            ptx!(
                "createpolicy.fractional.L2::{priority}.b64 {policy}, 1.0;",
                priority = const priority,
                policy = out(reg) policy,
                options(pure, nomem, divergent, ptx = "7.4"),
            )
        };
        Some(policy)
    }
}
