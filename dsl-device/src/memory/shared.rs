//! Single instructions on shared memory. The rules are those of [`global`](crate::global).

use super::access::{shape, split, split_mut};
use super::words;
use warpsmith_core::Pod;
use warpsmith_macros::{device, ptx};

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
