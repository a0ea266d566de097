//! Shared memory, and slices in registers.

use std::{ptr, slice};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// An array in shared memory, which all the threads of a block see.
///
/// It starts with unspecified values. Each call, once inlined and unrolled, gives an array of its
/// own. A call in an ordinary loop gives the same one each round, so a loop that keeps it for a
/// later round is refused.
///
/// It is aligned to 16 bytes if it has that many. A kernel's arrays can take all the shared memory
/// that a block can have: see `Arch::max_shared_array_bytes`.
#[device]
pub fn shared_array<T: Pod, const N: usize>() -> &'static mut [T; N] {
    // SAFETY: this is a new allocation of one array, for which any bits are valid.
    unsafe { &mut *intrinsics::shared(ptr::null::<[T; N]>(), 1, 1) }
}

/// A slice in shared memory, for a length that is known without being a constant, such as a
/// `#[comptime]` parameter.
#[device]
pub fn shared_slice<T: Pod>(length: usize) -> &'static mut [T] {
    aligned_shared_slice(length, 1)
}

#[device]
pub(crate) fn aligned_shared_slice<T: Pod>(length: usize, align: usize) -> &'static mut [T] {
    // SAFETY: this is a new allocation of `length` elements, for which any bits are valid.
    unsafe {
        slice::from_raw_parts_mut(intrinsics::shared(ptr::null::<T>(), length, align), length)
    }
}

/// The shared memory that the launch asked for with `Grid::shared_bytes`, as many whole elements as
/// fit.
///
/// It starts with unspecified values, and is aligned to 128 bytes. Every call gives the same
/// memory. For the tiles of TMA and `wgmma` use `TensorMut::shared`, which aligns them, and is not
/// limited to 48 KiB.
#[device]
pub fn dynamic_shared<T: Pod>() -> &'static mut [T] {
    intrinsics::require(
        size_of::<T>() > 0,
        "an element of dynamic shared memory cannot be empty",
    );
    let bytes: u32;
    // SAFETY: this reads a register, which holds the size of the allocation. Any bits are a valid
    // `T`.
    unsafe {
        ptx!("mov.u32 {}, %dynamic_smem_size;", out(reg) bytes, options(pure, nomem, divergent));
        slice::from_raw_parts_mut(
            intrinsics::dynamic_shared(ptr::null::<T>()),
            (bytes - intrinsics::pooled_bytes()) as usize / size_of::<T>(),
        )
    }
}

/// `[value; length]` for a length that is known without being a constant. It is this thread's own.
///
/// It stays in registers if every index into it is known, as under `#[unroll]`. A call in an
/// ordinary loop gives the same storage each round, filled afresh, so a loop that keeps it for a
/// later round is refused.
#[device]
pub fn register_slice<T: Pod>(value: T, length: usize) -> &'static mut [T] {
    intrinsics::registers(value, length)
}

/// The qualifier that goes with a `ptx!` operand `in(address)`: `".global"` or `".shared"` if the
/// compiler knows the pointer to be in that space, and otherwise `""`, for a generic address.
#[device]
pub fn state_space<T>(pointer: *const T) -> &'static str {
    intrinsics::state_space(pointer)
}
