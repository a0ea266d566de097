//! How `core`'s wrappers, errors and small enums describe themselves.
//!
//! Each relies on the same fact as the entries of [`super::reflect`]: its shape lists the type's
//! own parts, and its visitor gives their addresses.

use super::reflect::{Borrowed, Depth, reflect};
use super::{Core, Deep, HostType, Reflect, To};
use crate::probe::address;
use std::hash::BuildHasherDefault;
use std::num::{FpCategory, NonZero, Saturating, Wrapping};
use std::ops::{self, Bound};
use std::slice::GetDisjointMutError;
use std::sync::atomic;

/// Describes a type that has the layout of its one field.
fn wrapper<W>(core: Core, field: fn() -> HostType) -> HostType {
    HostType::core(core, &[&[field]], |wrapper: &W, visit| {
        visit(0, &[address(wrapper)]);
    })
}

fn plain<T: Reflect<To<Deep>>>() -> HostType {
    T::reflect()
}

reflect! {
    impl<Depth, T> Wrapping<T> => wrapper::<Self>(Core::Wrapping, T::reflect)
        .with_variants(|_, fields| Some::<Self>(Wrapping(fields.take()?)));
    impl<Depth, T> Saturating<T> => wrapper::<Self>(Core::Saturating, T::reflect)
        .with_variants(|_, fields| Some::<Self>(Saturating(fields.take()?)));
    impl<Depth, T> std::cmp::Reverse<T> => wrapper::<Self>(Core::Reverse, T::reflect)
        .with_variants(|_, fields| Some::<Self>(std::cmp::Reverse(fields.take()?)));
    impl<Borrowed, T> std::cell::Cell<T> => wrapper::<Self>(Core::Cell, T::reflect);
    impl<Borrowed, T> std::mem::MaybeUninit<T> => wrapper::<Self>(Core::MaybeUninit, T::reflect);

    impl<Depth> std::array::TryFromSliceError => wrapper::<Self>(Core::TryFromSliceError, plain::<()>);
    impl<Depth> std::char::CharTryFromError => wrapper::<Self>(Core::CharTryFromError, plain::<()>);
    impl<Depth> std::char::TryFromCharError => wrapper::<Self>(Core::TryFromCharError, plain::<()>);

    impl<Depth> ops::RangeFull => HostType::core(Core::RangeFull, &[&[]], |_: &Self, visit| visit(0, &[]));
    impl<Depth, T> ops::RangeToInclusive<T> => HostType::core(Core::RangeToInclusive, &[&[T::reflect]], |range: &Self, visit| {
        visit(0, &[address(&range.end)]);
    });
    impl<Depth, T> Bound<T> => HostType::core(Core::Bound, &[&[T::reflect], &[T::reflect], &[]], |bound: &Self, visit| match bound {
        Self::Included(end) => visit(0, &[address(end)]),
        Self::Excluded(end) => visit(1, &[address(end)]),
        Self::Unbounded => visit(2, &[]),
    });
}

macro_rules! numbers {
    ($depth:ident $core:ident: $($wrapper:ty => $number:ty),*) => {
        reflect! { $(impl<$depth> $wrapper => wrapper::<Self>(Core::$core, plain::<$number>);)* }
    };
    (NonZero: $($number:ty)*) => { numbers!(Depth NonZero: $(NonZero<$number> => $number),*); };
}

numbers!(NonZero: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
numbers! { Borrowed Atomic:
    atomic::AtomicBool => bool, atomic::AtomicU8 => u8, atomic::AtomicU16 => u16, atomic::AtomicU32 => u32,
    atomic::AtomicU64 => u64, atomic::AtomicUsize => usize, atomic::AtomicI8 => i8, atomic::AtomicI16 => i16,
    atomic::AtomicI32 => i32, atomic::AtomicI64 => i64, atomic::AtomicIsize => isize
}

/// Enums without fields, with their variants in the order of their definitions.
macro_rules! enums {
    ($($ty:ty => $core:ident: $($variant:ident)*;)*) => {
        reflect! {$(
            impl<Depth> $ty => {
                const VARIANTS: &[$ty] = &[$(<$ty>::$variant),*];
                HostType::core(Core::$core, &[&[][..]; VARIANTS.len()], |value: &Self, visit| {
                    if let Some(index) = VARIANTS.iter().position(|variant| variant == value) {
                        visit(index, &[]);
                    }
                })
            };
        )*}
    };
}

enums! {
    FpCategory => FpCategory: Nan Infinite Zero Subnormal Normal;
    GetDisjointMutError => GetDisjointMutError: IndexOutOfBounds OverlappingIndices;
    atomic::Ordering => MemoryOrdering: Relaxed Release Acquire AcqRel SeqCst;
}

// SAFETY: it claims no fields.
unsafe impl<D: Depth, H> Reflect<To<D>> for BuildHasherDefault<H> {
    fn reflect() -> HostType {
        HostType::core(Core::BuildHasherDefault, &[&[]], |_: &Self, visit| {
            visit(0, &[]);
        })
    }
}
