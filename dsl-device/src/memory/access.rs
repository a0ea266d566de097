//! What one load, store or copy of a whole value needs.

use std::ptr;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

/// Whether an option holds a reference, and if so its address.
#[device]
pub fn split<T: Pod>(reference: Option<&T>) -> (bool, *const T) {
    (
        reference.is_some(),
        intrinsics::address_if_some(reference, ptr::null::<T>()).cast_const(),
    )
}

#[device]
pub fn split_mut<T: Pod>(reference: Option<&mut T>) -> (bool, *mut T) {
    (
        reference.is_some(),
        intrinsics::address_if_some(reference, ptr::null::<T>()),
    )
}

/// Refuses an address that is not known to be a multiple of the value's size.
#[device]
pub fn require_aligned<T: Pod>(address: *const T) {
    intrinsics::require(
        intrinsics::known_alignment(address) >= size_of::<T>(),
        "one access needs an address that is a multiple of its size, and this is not known to be one\n  \
         help: take the reference from `as_vectors`, or give the type a `#[repr(align(…))]` of its size",
    );
}

/// The end of the opcode that moves a `T` at this address to or from its words.
#[device]
pub fn shape<T: Pod>(address: *const T) -> &'static str {
    intrinsics::require(
        matches!(size_of::<T>(), 2 | 4 | 8 | 16),
        "one load or store moves 2, 4, 8 or 16 bytes, and this type has another size\n  \
         help: group or split the values with `as_vectors`",
    );
    require_aligned(address);
    shape_of(size_of::<T>()).unwrap_or("")
}

/// The end of the opcode that moves so many bytes to or from 32-bit words, if there is one.
#[device]
pub fn shape_of(bytes: usize) -> Option<&'static str> {
    match bytes {
        1 => Some(".b8"),
        2 => Some(".b16"),
        4 => Some(".b32"),
        8 => Some(".v2.b32"),
        16 => Some(".v4.b32"),
        _ => None,
    }
}
