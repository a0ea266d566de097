//! Atomics in global, shared and pinned memory, in the manner of `core::sync::atomic`, with a
//! scope.
//!
//! ```
//! # use warpsmith::prelude::*;
//! #[device]
//! fn histogram(bytes: &[u8], counts: &[Atomic<u32>; 256]) {
//!     for i in grid_stride(bytes.len()) {
//!         counts[bytes[i] as usize].red_add(1, Relaxed);
//!     }
//! }
//! ```
//!
//! The PTX is what libcu++ emits:
//!
//! | Operation | `Relaxed`, `Acquire`, `Release`, `AcqRel` | `SeqCst` |
//! | --- | --- | --- |
//! | `load` | `ld` with that ordering | `fence.sc; ld.acquire` |
//! | `store` | `st` with that ordering | `fence.sc; st.relaxed` |
//! | `swap`, `compare_exchange`, `fetch_…` | `atom` with that ordering | `fence.sc; atom.acquire` |
//! | `red_…` | `red` with that ordering | |
//! | [`fence`] | `fence.acq_rel` | `fence.sc` |

mod arithmetic;
mod number;
mod order;

use crate::state_space;
pub use number::{AtomicInteger, AtomicNumber};
pub use order::{
    AcqRel, Acquire, Block, Cluster, FenceOrdering, Gpu, LoadOrdering, Ordering, RedOrdering,
    Relaxed, Release, Scope, SeqCst, StoreOrdering, System, fence,
};
use order::{emit_fence, scope, semantics};
use std::marker::PhantomData;
use std::{ptr, slice};
use warpsmith_core::intrinsics;
use warpsmith_macros::{device, ptx};

/// A number that the threads of the scope `S` can use at once.
///
/// A kernel can take `&Atomic<T>`, `&[Atomic<T>]` or `&[Atomic<T>; N]`, for which the host passes
/// `&mut` of an ordinary buffer of `T`. In a kernel, [`Atomic::from_mut`] and
/// [`Atomic::from_mut_slice`] give a view of any global or shared memory.
#[doc(alias(
    "atomic_ref",
    "atomicAdd",
    "atomicMax",
    "atomicMin",
    "atomicOr",
    "atom",
    "red"
))]
#[device]
#[repr(transparent)]
pub struct Atomic<T, S = Gpu>(T, PhantomData<S>);

#[device]
impl<T: AtomicNumber> Atomic<T> {
    /// A view of a number, at GPU scope. [`Self::scoped`] gives another.
    pub fn from_mut(value: &mut T) -> &Self {
        // SAFETY: it has the same layout, and is borrowed exclusively.
        unsafe { &*ptr::from_mut(value).cast::<Self>() }
    }

    /// A view of numbers, at GPU scope.
    pub fn from_mut_slice(values: &mut [T]) -> &[Self] {
        // SAFETY: they have the same layout, and are borrowed exclusively.
        unsafe { slice::from_raw_parts(values.as_mut_ptr().cast::<Self>(), values.len()) }
    }
}

#[device]
impl<T: AtomicNumber, S: Scope> Atomic<T, S> {
    /// The same number at another scope: `count.scoped(Block)`. Two operations are atomic together
    /// only if the scope of each includes the other's thread.
    pub fn scoped<Other: Scope>(&self, _scope: Other) -> &Atomic<T, Other> {
        // SAFETY: it has the same layout.
        unsafe { &*ptr::from_ref(self).cast::<Atomic<T, Other>>() }
    }

    /// Its address, for `ptx!`.
    pub fn as_ptr(&self) -> *mut T {
        ptr::from_ref(&self.0).cast_mut()
    }

    /// What every operation starts with. Gives the qualifier of its state space.
    fn begin(&self, fences: bool) -> &'static str {
        let space = state_space(self.as_ptr());
        intrinsics::require(
            !intrinsics::is_local(self.as_ptr()),
            "an atomic must be in global or shared memory, and this one is a thread's own variable",
        );
        if matches!(space, "") {
            let local: bool;
            // SAFETY: this only tests an address.
            unsafe {
                ptx!("isspacep.local {}, {};", out(reg) local, in(reg) self, options(pure, nomem, divergent))
            };
            assert!(
                !local,
                "an atomic must be in global or shared memory, and this one is a thread's own variable"
            );
        }
        if fences {
            emit_fence::<S>(true);
        }
        space
    }

    /// Reads the number atomically.
    #[doc(alias("ld.acquire", "ld.relaxed"))]
    pub fn load<O: LoadOrdering>(&self, _order: O) -> T {
        let space = self.begin(O::FENCES);
        let value: T;
        // SAFETY: it is a live, aligned number, which only atomics access.
        unsafe {
            ptx!(
                "ld{}{}{}{} {}, [{}];",
                const semantics(O::ACQUIRES, false), const scope::<S>(), const space, const T::BITS,
                out(reg) value, in(address) self,
                options(divergent),
            )
        };
        value
    }

    /// Writes the number atomically.
    #[doc(alias("st.release", "st.relaxed"))]
    pub fn store<O: StoreOrdering>(&self, value: T, _order: O) {
        let space = self.begin(O::FENCES);
        // SAFETY: as for `load`.
        unsafe {
            ptx!(
                "st{}{}{}{} [{}], {};",
                const semantics(false, O::RELEASES), const scope::<S>(), const space, const T::BITS,
                in(address) self, in(reg) value,
                options(divergent),
            )
        };
    }

    /// An `atom`, whose operand has the size of the number.
    fn atom<O: Ordering, V: AtomicNumber>(
        &self,
        operation: &'static str,
        ty: &'static str,
        value: V,
    ) -> V {
        let space = self.begin(O::FENCES);
        let old: V;
        // SAFETY: as for `load`.
        unsafe {
            ptx!(
                "atom{}{}{}{}{} {}, [{}], {};",
                const semantics(O::ACQUIRES, O::RELEASES), const scope::<S>(), const space, const operation, const ty,
                out(reg) old, in(address) self, in(reg) value,
                options(divergent),
            )
        };
        old
    }

    fn red<O: RedOrdering>(&self, operation: &'static str, ty: &'static str, value: T) {
        let space = self.begin(false);
        // SAFETY: as for `load`.
        unsafe {
            ptx!(
                "red{}{}{}{}{} [{}], {};",
                const semantics(false, O::RELEASES), const scope::<S>(), const space, const operation, const ty,
                in(address) self, in(reg) value,
                options(divergent),
            )
        };
    }

    /// Writes the number, and gives its old value. One of 16 bits takes a loop of `atom.cas`.
    #[doc(alias("atomicExch", "atom.exch"))]
    pub fn swap<O: Ordering>(&self, value: T, order: O) -> T {
        if size_of::<T>() == 2 {
            self.update(order, Relaxed, |_| value)
        } else {
            self.atom::<O, T>(".exch", T::BITS, value)
        }
    }

    /// Writes `new` if it has the bits of `current`. Gives the old value, in `Ok` if it did. It
    /// never fails spuriously.
    ///
    /// The instruction has one ordering, which is as strong as both of these.
    #[doc(alias("atomicCAS", "atom.cas"))]
    pub fn compare_exchange<O: Ordering, F: LoadOrdering>(
        &self,
        current: T,
        new: T,
        _success: O,
        _failure: F,
    ) -> Result<T, T> {
        let space = self.begin(O::FENCES || F::FENCES);
        let old: T;
        // SAFETY: as for `load`.
        unsafe {
            ptx!(
                "atom{}{}{}.cas{} {}, [{}], {}, {};",
                const semantics(O::ACQUIRES || F::ACQUIRES, O::RELEASES && !F::FENCES),
                const scope::<S>(), const space, const T::BITS,
                out(reg) old, in(address) self, in(reg) current, in(reg) new,
                options(divergent),
            )
        };
        if old.signed_bits() == current.signed_bits() {
            Ok(old)
        } else {
            Err(old)
        }
    }

    /// Replaces it by what `update` makes of it, trying again whenever another thread got in
    /// between. Gives the old value, in `Err` if `update` gave `None`.
    pub fn try_update<O: Ordering, F: LoadOrdering>(
        &self,
        set_order: O,
        fetch_order: F,
        mut update: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut seen = self.load(fetch_order);
        while let Some(new) = update(seen) {
            match self.compare_exchange(seen, new, set_order, fetch_order) {
                Ok(old) => return Ok(old),
                Err(changed) => seen = changed,
            }
        }
        Err(seen)
    }

    /// Like [`Self::try_update`], for an update that always applies.
    pub fn update<O: Ordering, F: LoadOrdering>(
        &self,
        set_order: O,
        fetch_order: F,
        mut update: impl FnMut(T) -> T,
    ) -> T {
        let mut seen = self.load(fetch_order);
        loop {
            match self.compare_exchange(seen, update(seen), set_order, fetch_order) {
                Ok(old) => return old,
                Err(changed) => seen = changed,
            }
        }
    }
}

/// Each operation has a `fetch_` form, which is an `atom`, and a `red_` form.
macro_rules! bitwise {
    ($($fetch:ident $red:ident = $operation:literal, $doc:literal;)*) => {
        #[device]
        impl<T: AtomicInteger, S: Scope> Atomic<T, S> {$(
            #[doc = concat!($doc, " Gives the old value.")]
            pub fn $fetch<O: Ordering>(&self, value: T, _order: O) -> T {
                self.atom::<O, T>($operation, T::BITS, value)
            }

            #[doc = concat!("[`Self::", stringify!($fetch), "`] as a `red`, which gives nothing, and so need not wait.")]
            /// It is not a read: an acquire fence after it acquires nothing.
            pub fn $red<O: RedOrdering>(&self, value: T, _order: O) {
                self.red::<O>($operation, T::BITS, value);
            }
        )*}
    };
}

bitwise! {
    fetch_and red_and = ".and", "Keeps only the bits that a value has.";
    fetch_or red_or = ".or", "Sets the bits that a value has.";
    fetch_xor red_xor = ".xor", "Flips the bits that a value has.";
}
