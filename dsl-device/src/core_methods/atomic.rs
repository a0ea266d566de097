//! The methods of `core`'s atomics, and the instructions that the compiler uses for those which
//! threads may share.

use super::*;
use std::sync::atomic::{self, AtomicBool, AtomicU64, Ordering};
use warpsmith_core::intrinsics::state_space;
use warpsmith_macros::ptx;

#[core_methods(Atomic<T>)]
pub trait AtomicMethods<T>: Sized {
    fn load(&self, order: Ordering) -> T;
    fn fetch_not(&self, order: Ordering) -> T;
    fn store(&self, value: T, order: Ordering);
    fn swap(&self, value: T, order: Ordering) -> T;
    fn fetch_add(&self, value: T, order: Ordering) -> T;
    fn fetch_sub(&self, value: T, order: Ordering) -> T;
    fn fetch_and(&self, value: T, order: Ordering) -> T;
    fn fetch_nand(&self, value: T, order: Ordering) -> T;
    fn fetch_or(&self, value: T, order: Ordering) -> T;
    fn fetch_xor(&self, value: T, order: Ordering) -> T;
    fn fetch_max(&self, value: T, order: Ordering) -> T;
    fn fetch_min(&self, value: T, order: Ordering) -> T;
    fn compare_exchange(
        &self,
        current: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T>;
    fn compare_exchange_weak(
        &self,
        current: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T>;
    fn fetch_update<F: FnMut(T) -> Option<T>>(
        &self,
        set: Ordering,
        fetch: Ordering,
        function: F,
    ) -> Result<T, T>;
    fn try_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        function: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T>;
    fn update(&self, set: Ordering, fetch: Ordering, function: impl FnMut(T) -> T) -> T;
    fn get_mut(&mut self) -> &mut T;
    fn as_ptr(&self) -> *mut T;
    fn into_inner(self) -> T;
}

macro_rules! atomics {
    ($($atomic:ident $number:ty),*) => { $(impl AtomicMethods<$number> for atomic::$atomic {})* };
}

atomics! {
    AtomicBool bool, AtomicU8 u8, AtomicU16 u16, AtomicU32 u32, AtomicU64 u64, AtomicUsize usize,
    AtomicI8 i8, AtomicI16 i16, AtomicI32 i32, AtomicI64 i64, AtomicIsize isize
}

// In these, `AtomicU64` and `u64` stand for any atomic and its number.

#[library(Atomic)]
fn try_update(
    this: &AtomicU64,
    set: Ordering,
    fetch: Ordering,
    function: fn(u64) -> Option<u64>,
) -> Result<u64, u64> {
    let mut seen = this.load(fetch);
    while let Some(new) = function(seen) {
        match this.compare_exchange(seen, new, set, fetch) {
            Ok(old) => return Ok(old),
            Err(changed) => seen = changed,
        }
    }
    Err(seen)
}

#[library(Atomic)]
fn fetch_update(
    this: &AtomicU64,
    set: Ordering,
    fetch: Ordering,
    function: Any,
) -> Result<u64, u64> {
    try_update(this, set, fetch, retype(function))
}

#[library(Atomic)]
fn update(this: &AtomicU64, set: Ordering, fetch: Ordering, function: fn(u64) -> u64) -> u64 {
    let (Ok(old) | Err(old)) = try_update(this, set, fetch, retype(|old: u64| Some(function(old))));
    old
}

#[library(Atomic)]
fn fetch_nand(this: &AtomicU64, value: u64, order: Ordering) -> u64 {
    let function = retype(|old: u64| !(old & value));
    update(this, order, Ordering::Relaxed, function)
}

#[library(Atomic)]
fn fetch_not(this: &AtomicBool, order: Ordering) -> bool {
    this.fetch_xor(true, order)
}

#[library(atomic)]
fn fence(is_sequential: bool) {
    // SAFETY: a fence only orders accesses.
    unsafe {
        ptx!("fence{}.sys;", const if is_sequential { ".sc" } else { ".acq_rel" }, options(divergent))
    };
}

/// Whether a generic address is in the thread's own memory.
#[library(atomic)]
fn is_local(address: *mut u8) -> bool {
    let is_local: bool;
    // SAFETY: this only tests an address.
    unsafe {
        ptx!("isspacep.local {}, {};", out(reg) is_local, in(reg) address, options(pure, nomem, divergent))
    };
    is_local
}

/// The instructions for one width. Each `address` is that of an atomic, so it is live and aligned,
/// and only atomics access it.
macro_rules! instructions {
    ($($name:ident: $word:ty, $bits:literal;)*) => {$(
        struct $name;

        #[library]
        impl $name {
            fn load(address: *mut $word, semantics: &'static str) -> $word {
                let value: $word;
                // SAFETY: as above.
                unsafe {
                    ptx!(
                        "ld{}.sys{}{} {}, [{}];", const semantics, const state_space(address), const $bits,
                        out(reg) value, in(address) address, options(divergent),
                    )
                };
                value
            }

            fn store(address: *mut $word, semantics: &'static str, value: $word) {
                // SAFETY: as above.
                unsafe {
                    ptx!(
                        "st{}.sys{}{} [{}], {};", const semantics, const state_space(address), const $bits,
                        in(address) address, in(reg) value, options(divergent),
                    )
                };
            }

            fn modify(address: *mut $word, semantics: &'static str, value: $word, operation: &'static str) -> $word {
                let old: $word;
                // SAFETY: as above.
                unsafe {
                    ptx!(
                        "atom{}.sys{}{} {}, [{}], {};", const semantics, const state_space(address), const operation,
                        out(reg) old, in(address) address, in(reg) value, options(divergent),
                    )
                };
                old
            }

            fn cas(address: *mut $word, semantics: &'static str, current: $word, new: $word) -> $word {
                let old: $word;
                // SAFETY: as above.
                unsafe {
                    ptx!(
                        "atom{}.sys{}.cas{} {}, [{}], {}, {};", const semantics, const state_space(address), const $bits,
                        out(reg) old, in(address) address, in(reg) current, in(reg) new, options(divergent),
                    )
                };
                old
            }
        }
    )*};
}

instructions! {
    Word32: u32, ".b32";
    Word64: u64, ".b64";
}
