//! The types that an exported function can take and return.

use crate::shape::Shape;
use core::slice;

/// A value that an exported function can take or return: a number, `bool`, `char`, `()`, an
/// [`export`](crate::export)ed struct, or an array of these.
///
/// # Safety
/// A kernel and rustc must lay it out alike, and it must hold no address. Leave the `impl` to
/// `#[export]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot pass between a kernel and an exported function",
    note = "use numbers, arrays, and structs with `#[export]` and `#[repr(C)]`; convert other types inside the function"
)]
pub unsafe trait Plain: Sized {
    #[doc(hidden)]
    const SHAPE: Shape;
}

/// What an exported function can take: a [`Plain`] value, or a reference to one or a slice of them.
///
/// # Safety
/// `SHAPE` must tell all that `receive` relies on. Leave the `impl` to `#[export]`.
#[diagnostic::on_unimplemented(
    message = "an exported function cannot take `{Self}`",
    note = "take numbers, arrays, and structs with `#[export]` and `#[repr(C)]`: by value, by reference or in a slice"
)]
pub unsafe trait Argument {
    #[doc(hidden)]
    const SHAPE: Shape;

    /// # Safety
    /// These are what a kernel passes for this type: the address of the value or of what it refers
    /// to, and a slice's length.
    #[doc(hidden)]
    unsafe fn receive(address: *mut (), length: usize) -> Self;
}

/// Implements `Argument` for a plain type. One `impl` for all would overlap those for references.
#[doc(hidden)]
#[macro_export]
macro_rules! __by_value {
    ([$($generics:tt)*] $ty:ty) => {
        // SAFETY: the shape is that of the value which is read.
        unsafe impl<$($generics)*> $crate::Argument for $ty {
            const SHAPE: $crate::__private::Shape = <Self as $crate::Plain>::SHAPE;

            #[inline]
            unsafe fn receive(address: *mut (), _: usize) -> Self {
                // SAFETY: the kernel has put the value there, and gives it up.
                unsafe { address.cast::<Self>().read() }
            }
        }
    };
}

macro_rules! primitives {
    ($($ty:ty),*) => {$(
        // SAFETY: it has no parts.
        unsafe impl Plain for $ty {
            const SHAPE: Shape = Shape::of::<Self>(stringify!($ty));
        }
        __by_value!([] $ty);
    )*};
}

primitives!(u8, u16, u32, u64, u128, usize, f32, bool, ());
primitives!(i8, i16, i32, i64, i128, isize, f64, char);

// SAFETY: an array is its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const SHAPE: Shape = Shape::of::<Self>("array").and(T::SHAPE);
}
__by_value!([T: Plain, const N: usize] [T; N]);

macro_rules! references {
    ($($ty:ty = |$address:ident, $length:pat_param| $receive:expr;)*) => {$(
        // SAFETY: the shape tells the kind of reference, and what it is to.
        unsafe impl<T: Plain> Argument for $ty {
            const SHAPE: Shape = Shape::of::<Self>(stringify!($ty)).and(T::SHAPE);

            #[inline]
            unsafe fn receive($address: *mut (), $length: usize) -> Self {
                // SAFETY: the kernel has such a reference, and lends it for the call.
                unsafe { $receive }
            }
        }
    )*};
}

references! {
    &T = |address, _| &*address.cast();
    &mut T = |address, _| &mut *address.cast();
    &[T] = |address, length| slice::from_raw_parts(address.cast(), length);
    &mut [T] = |address, length| slice::from_raw_parts_mut(address.cast(), length);
}
