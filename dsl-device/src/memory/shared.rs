//! Shared memory: using it again in [`phase`]s, and single instructions on it, whose rules are
//! those of [`global`](crate::global).

use super::access::{shape, split, split_mut};
use super::words;
use crate::sync_threads;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// Runs one phase of a kernel. The shared arrays that `work` makes last until it returns, and those
/// of later phases take their place.
///
/// ```
/// # use warpsmith::{prelude::*, shared};
/// /// It takes 160 KB, and not 320.
/// #[kernel]
/// fn two_phases(x: &mut [f32]) {
///     let own = block::thread_rank();
///     #[unroll]
///     for _ in 0..2 {
///         shared::phase(|| {
///             let staged = shared_array::<f32, 40_000>();
///             staged[own] = x[own];
///             sync_threads();
///             x[own] = staged[own ^ 1];
///         });
///     }
/// }
/// ```
///
/// Every thread of the block calls it, since it ends with a [`sync_threads`]. Wait inside it for
/// the copies and products that use its arrays, and make [`Mbarrier`](crate::Mbarrier)s outside it.
/// A kernel that keeps one of its arrays for later is refused.
#[doc(alias("union", "SharedStorage"))]
#[device]
pub fn phase<R>(work: impl FnOnce() -> R) -> R {
    let result = intrinsics::shared_phase(work);
    if intrinsics::architecture() >= 90 {
        super::tma::fence();
    }
    sync_threads();
    result
}

/// Reads a value with one `ld.shared`.
#[doc(alias("ld.shared"))]
#[device]
pub fn load<T: Pod>(source: &T) -> T {
    load_or_zero(Some(source))
}

/// Like [`load`], except that `None` reads nothing and gives zero bits.
#[device]
pub fn load_or_zero<T: Pod>(source: Option<&T>) -> T {
    let (wanted, source) = split(source);
    let value = words::zeroed::<T>();
    // SAFETY: it reads only what a reference leads to, and `shape` checks the size and alignment.
    unsafe {
        ptx!(
            "{} ld.shared{} {}, [{}];",
            in(guard) wanted, const shape(source), inout(reg) *value, in(shared) source,
            options(readonly, divergent),
        )
    };
    words::read(value)
}

/// Writes a value with one `st.shared`.
#[doc(alias("st.shared"))]
#[device]
pub fn store<T: Pod>(target: &mut T, value: T) {
    store_if(Some(target), value);
}

/// Like [`store`], except that `None` writes nothing.
#[device]
pub fn store_if<T: Pod>(target: Option<&mut T>, value: T) {
    let (wanted, target) = split_mut(target);
    // SAFETY: it writes only what a mutable reference leads to, and `shape` checks the size and
    // alignment.
    unsafe {
        ptx!(
            "{} st.shared{} [{}], {};",
            in(guard) wanted, const shape(target), in(shared) target, in(reg) *words::of(value),
            options(divergent),
        )
    };
}
