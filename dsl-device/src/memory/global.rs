//! Single instructions on global memory, with a [cache policy](crate::cache).
//!
//! Each moves one value of 2, 4, 8 or 16 bytes, whose address must be known to be a multiple of its
//! size, as those from [`Vectors`](crate::Vectors) are. Anything else, and a reference into another
//! space, is refused when the kernel is compiled. They run on any architecture.
//!
//! The predicated forms take an `Option`, which is what `get` gives at the edge of a slice and
//! `then` under any other condition. It becomes the instruction's guard, not a branch.

use super::access::{shape, split, split_mut};
use super::cache::{LoadPolicy, StorePolicy};
use super::words;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// Reads a value with one `ld.global`.
#[doc(alias("ld.global", "__ldg", "__ldcs", "__ldcg"))]
#[device]
pub fn load<T: Pod, P: LoadPolicy>(source: &T, policy: P) -> T {
    load_or_zero(Some(source), policy)
}

/// Like [`load`], except that `None` reads nothing and gives zero bits.
#[device]
pub fn load_or_zero<T: Pod, P: LoadPolicy>(source: Option<&T>, policy: P) -> T {
    let (wanted, source) = split(source);
    let hints = policy.hints();
    let value = words::zeroed::<T>();
    intrinsics::require(
        !P::IS_READ_ONLY || intrinsics::is_read_only(source),
        "a read-only load needs memory that nothing writes during the launch\n  \
         help: read it from a `&[T]` parameter of the kernel, or use `CacheAll`",
    );
    // SAFETY: it reads only what a reference leads to, and `shape` checks the size and alignment.
    unsafe {
        ptx!(
            "{guard} ld.global{policy}{eviction}{prefetch}{shape} {value}, [{source}]{hint};",
            guard = in(guard) wanted,
            policy = const P::QUALIFIER,
            eviction = const hints.eviction_qualifier(),
            prefetch = const hints.prefetch_qualifier(),
            shape = const shape(source),
            value = inout(reg) *value,
            source = in(global) source,
            hint = in(optional) hints.operand(),
            options(readonly, divergent, ptx = "7.4"),
        )
    };
    words::read(value)
}

/// Writes a value with one `st.global`.
#[doc(alias("st.global", "__stcs", "__stwt"))]
#[device]
pub fn store<T: Pod, P: StorePolicy>(target: &mut T, value: T, policy: P) {
    store_if(Some(target), value, policy);
}

/// Like [`store`], except that `None` writes nothing.
#[device]
pub fn store_if<T: Pod, P: StorePolicy>(target: Option<&mut T>, value: T, policy: P) {
    let (wanted, target) = split_mut(target);
    let hints = policy.hints();
    // SAFETY: it writes only what a mutable reference leads to, and `shape` checks the size and
    // alignment.
    unsafe {
        ptx!(
            "{guard} st.global{policy}{eviction}{shape} [{target}], {value}{hint};",
            guard = in(guard) wanted,
            policy = const P::QUALIFIER,
            eviction = const hints.eviction_qualifier(),
            shape = const shape(target),
            target = in(global) target,
            value = in(reg) *words::of(value),
            hint = in(optional) hints.operand(),
            options(divergent, ptx = "7.4"),
        )
    };
}

/// Starts to bring the line that holds the start of `value` into L2, with `prefetch.global.L2`. It
/// takes any type.
#[doc(alias("prefetch.global.L2"))]
#[device]
pub fn prefetch<T>(value: &T) {
    // SAFETY: a prefetch changes nothing that a program can see.
    unsafe { ptx!("prefetch.global.L2 [{}];", in(global) value, options(nomem, divergent)) };
}
