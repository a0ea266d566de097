//! The methods of raw pointers.

use super::*;
use warpsmith_core::probe::{Deep, Described, Reflect, Settled, To};

macro_rules! pointer_methods {
    ($name:ident for *$mutability:tt T { $($own:tt)* }) => {
        #[core_methods(*$mutability T)]
        pub trait $name<T>: Sized {
            fn add(self, count: usize) -> Self;
            fn sub(self, count: usize) -> Self;
            fn offset(self, count: isize) -> Self;
            fn wrapping_add(self, count: usize) -> Self;
            fn wrapping_sub(self, count: usize) -> Self;
            fn wrapping_offset(self, count: isize) -> Self;
            fn byte_offset(self, count: isize) -> Self;
            fn wrapping_byte_offset(self, count: isize) -> Self;
            fn byte_add(self, count: usize) -> Self;
            fn byte_sub(self, count: usize) -> Self;
            fn wrapping_byte_add(self, count: usize) -> Self;
            fn wrapping_byte_sub(self, count: usize) -> Self;
            #[reveals(Settled<Described<*$mutability U>, To<Deep>>)]
            fn cast<U>(self) -> *$mutability U
            where
                *$mutability U: Reflect<To<Deep>>;
            fn addr(self) -> usize;
            fn is_null(self) -> bool;
            fn offset_from(self, origin: *const T) -> isize;
            fn offset_from_unsigned(self, origin: *const T) -> usize;
            fn is_aligned(self) -> bool;
            fn as_ref<'a>(self) -> Option<&'a T>;
            fn as_ref_unchecked<'a>(self) -> &'a T;
            fn copy_to(self, target: *mut T, count: usize);
            fn copy_to_nonoverlapping(self, target: *mut T, count: usize);
            fn read(self) -> T;
            fn read_unaligned(self) -> T;
            fn read_volatile(self) -> T;
            $($own)*
        }
        impl<T> $name<T> for *$mutability T {}
    };
}

pointer_methods!(ConstPointerMethods for *const T { fn cast_mut(self) -> *mut T; });
pointer_methods!(MutPointerMethods for *mut T {
    fn cast_const(self) -> *const T;
    fn as_mut<'a>(self) -> Option<&'a mut T>;
    fn as_mut_unchecked<'a>(self) -> &'a mut T;
    fn copy_from(self, source: *const T, count: usize);
    fn copy_from_nonoverlapping(self, source: *const T, count: usize);
    fn drop_in_place(self);
    fn replace(self, value: T) -> T;
    fn swap(self, other: *mut T);
    fn write_bytes(self, byte: u8, count: usize);
    fn write(self, value: T);
    fn write_unaligned(self, value: T);
    fn write_volatile(self, value: T);
});
