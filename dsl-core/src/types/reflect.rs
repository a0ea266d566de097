//! The traits through which a type describes itself.

use super::pointee::elements;
use super::{AsElement, Core, HostType, Kind, Pointee, Scalar, Shape};
use crate::probe::address;
use std::marker::PhantomData;
use std::num::TryFromIntError;
use std::ops::{self, RangeBounds};

/// Describes a type, to the depth `D`.
///
/// # Safety
/// The description must be true: it is used to read values through raw pointers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used here in device code",
    note = "mark your structs and enums `#[device]`; a kernel's parameter cannot hold a reference or own heap memory"
)]
pub unsafe trait Reflect<D> {
    fn reflect() -> HostType;
}

/// Describe this layer, and its fields as `D` says.
pub struct To<D>(PhantomData<D>);
/// Describe nothing.
pub struct Stop;

pub trait Depth {
    type Fields;
}

/// Every layer.
pub struct Deep;
/// Every layer, and only if a copy of the value would mean the same on the device.
pub struct Owned;
/// One layer, which needs no bounds on the type's parameters.
pub struct Shallow;

impl Depth for Deep {
    type Fields = To<Deep>;
}
impl Depth for Owned {
    type Fields = To<Owned>;
}
impl Depth for Shallow {
    type Fields = Stop;
}

/// The depths that allow references to host memory.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take this by value, since it holds a reference or belongs to the host",
    note = "take a `GlobalBarrier` by `&`, and each slice as a parameter of its own"
)]
pub trait Borrowed: Depth {}
impl Borrowed for Deep {}
impl Borrowed for Shallow {}

/// A type that can be passed to a kernel by value: a number, `bool`, `char` or raw pointer, or a
/// tuple, array, `Option`, `Result`, range or `#[device]` struct or enum of these.
///
/// It is implemented for all of them; there is nothing to write.
pub trait DeviceType:
    Reflect<To<Owned>> + Reflect<To<Deep>> + Reflect<To<Shallow>> + Sized
{
}
impl<T: Reflect<To<Owned>> + Reflect<To<Deep>> + Reflect<To<Shallow>>> DeviceType for T {}

/// What a buffer can hold: a number, `bool` or `char`, or a tuple, array, `Option`, `Result` or
/// `#[device]` struct or enum of these that is `Copy`.
///
/// It is implemented for all of them; there is nothing to write. One that is [`Pod`] is copied as it
/// is. Any other is converted on its way to the device, and checked on its way back.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold `{Self}`",
    note = "mark your structs and enums `#[device]`, above `#[derive(Clone, Copy)]`; none may hold a reference",
    note = "in generic code, use the bound `warpsmith::Element` or `warpsmith::Pod`"
)]
pub trait Element: DeviceType + Copy + 'static {}
#[diagnostic::do_not_recommend]
impl<T: DeviceType + Copy + 'static> Element for T {}

/// Plain data, which tensors and shared memory can hold: a number, a `#[device(pod)]` struct, or an
/// array of these.
///
/// It is implemented for every [`DeviceType`] that is [`bytemuck::Pod`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data",
    note = "tensors and shared memory hold numbers, arrays and `#[device(pod)]` structs"
)]
pub trait Pod: DeviceType + bytemuck::Pod {}
#[diagnostic::do_not_recommend]
impl<T: DeviceType + bytemuck::Pod> Pod for T {}

/// A field of a `#[device]` struct that only the host can see. To a kernel it is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostOnly<T>(pub T);

/// Each entry relies on the same fact: its shape lists the type's own parts, and its visitor gives
/// their addresses.
macro_rules! reflect {
    ($(impl<$depth:ident $(, $part:ident)*> $ty:ty => $describe:expr;)*) => {$(
        // SAFETY: as above.
        unsafe impl<D: $depth, $($part: Reflect<D::Fields>,)*> Reflect<To<D>> for $ty {
            fn reflect() -> HostType {
                $describe
            }
        }
    )*};
}
pub(super) use reflect;

macro_rules! scalars {
    ($($ty:ty: $scalar:ident),*) => {
        reflect! { $(impl<Depth> $ty => HostType::new::<Self>(Shape::Scalar(Scalar::$scalar));)* }
        elements!($($ty),*);
    };
}

scalars! {
    bool: Bool, char: Char, i8: I8, i16: I16, i32: I32, i64: I64, i128: I128, isize: Isize, u8: U8, u16: U16, u32: U32,
    u64: U64, u128: U128, usize: Usize, half::f16: F16, half::bf16: Bf16, f32: F32, f64: F64
}

macro_rules! tuples {
    ($(($($part:ident $index:tt)*))*) => {
        reflect! {$(
            impl<Depth $(, $part)*> ($($part,)*) => HostType::record(Kind::Tuple, &[&[$($part::reflect),*]], |_tuple: &Self, visit| {
                visit(0, &[$(address(&_tuple.$index)),*]);
            })
            .with_variants(|_, _fields| Some::<Self>(($(_fields.take::<$part>()?,)*)));
        )*}
        elements!($(<$($part),*> ($($part,)*);)*);
    };
}

tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 E 3) (A 0 B 1 C 2 E 3 F 4) (A 0 B 1 C 2 E 3 F 4 G 5)
    (A 0 B 1 C 2 E 3 F 4 G 5 H 6) (A 0 B 1 C 2 E 3 F 4 G 5 H 6 I 7) (A 0 B 1 C 2 E 3 F 4 G 5 H 6 I 7 J 8)
    (A 0 B 1 C 2 E 3 F 4 G 5 H 6 I 7 J 8 K 9) (A 0 B 1 C 2 E 3 F 4 G 5 H 6 I 7 J 8 K 9 L 10)
    (A 0 B 1 C 2 E 3 F 4 G 5 H 6 I 7 J 8 K 9 L 10 M 11)
}

reflect! {
    impl<Borrowed> &str => HostType::new::<Self>(Shape::Scalar(Scalar::Str));
    impl<Borrowed, T> &T => HostType::new::<Self>(Shape::Reference(HostType::part::<T, _>()));
    impl<Borrowed, T> &mut T => HostType::new::<Self>(Shape::Reference(HostType::part::<T, _>()));
    impl<Borrowed, T> &[T] => HostType::new::<Self>(Shape::Slice(HostType::part::<T, _>(), slice_parts::<T>));
    impl<Borrowed, T> &mut [T] => HostType::new::<Self>(Shape::Slice(HostType::part::<T, _>(), slice_parts::<T>));
    impl<Depth, T> *const T => HostType::new::<Self>(Shape::Pointer(HostType::part::<T, _>()));
    impl<Depth, T> *mut T => HostType::new::<Self>(Shape::Pointer(HostType::part::<T, _>()));

    impl<Depth, T> Option<T> => HostType::core(Core::Option, &[&[], &[T::reflect]], |option: &Self, visit| match option {
        None => visit(0, &[]),
        Some(value) => visit(1, &[address(value)]),
    })
    .with_variants(|variant, fields| Some::<Self>(if variant == 0 { None } else { Some(fields.take()?) }));
    impl<Depth, T, E> Result<T, E> => HostType::core(Core::Result, &[&[T::reflect], &[E::reflect]], |result: &Self, visit| match result {
        Ok(value) => visit(0, &[address(value)]),
        Err(error) => visit(1, &[address(error)]),
    })
    .with_variants(|variant, fields| Some::<Self>(if variant == 0 { Ok(fields.take()?) } else { Err(fields.take()?) }));
    impl<Depth, B, C> ops::ControlFlow<B, C> => HostType::core(Core::ControlFlow, &[&[C::reflect], &[B::reflect]], |flow: &Self, visit| match flow {
        Self::Continue(value) => visit(0, &[address(value)]),
        Self::Break(value) => visit(1, &[address(value)]),
    })
    .with_variants(|variant, fields| Some(if variant == 0 { Self::Continue(fields.take()?) } else { Self::Break(fields.take()?) }));
    impl<Depth> std::cmp::Ordering => HostType::core(Core::Ordering, &[&[], &[], &[]], |order: &Self, visit| {
        visit((*order as i8 + 1) as usize, &[]);
    })
    .with_variants(|variant, _| Some(variant.cmp(&1)));
    impl<Depth, T> ops::Range<T> => HostType::core(Core::Range, &[&[T::reflect, T::reflect]], |range: &Self, visit| {
        visit(0, &[address(&range.start), address(&range.end)]);
    });
    impl<Depth, T> ops::RangeFrom<T> => HostType::core(Core::RangeFrom, &[&[T::reflect]], |range: &Self, visit| {
        visit(0, &[address(&range.start)]);
    });
    impl<Depth, T> ops::RangeTo<T> => HostType::core(Core::RangeTo, &[&[T::reflect]], |range: &Self, visit| {
        visit(0, &[address(&range.end)]);
    });
    impl<Depth> TryFromIntError => HostType::core(Core::TryFromIntError, &[&[<() as Reflect<To<Deep>>>::reflect]], |_: &Self, visit| {
        visit(0, &[address(&())]);
    });
    impl<Depth, T> ops::RangeInclusive<T> => {
        let fields: &[fn() -> HostType] = &[T::reflect, T::reflect, <bool as Reflect<To<Deep>>>::reflect];
        HostType::core(Core::RangeInclusive, &[fields], |range: &Self, visit| {
            let exhausted = matches!(range.end_bound(), ops::Bound::Excluded(_));
            visit(0, &[address(range.start()), address(range.end()), address(&exhausted)]);
        })
    };
}

unsafe fn slice_parts<T>(reference: *const ()) -> (*const (), usize) {
    // SAFETY: the caller passes the address of a reference to a slice of `T`.
    let slice = unsafe { *reference.cast::<*const [T]>() };
    (slice.cast(), slice.len())
}

// SAFETY: an array is its elements.
unsafe impl<D: Depth, T: Reflect<D::Fields>, const N: usize> Reflect<To<D>> for [T; N] {
    fn reflect() -> HostType {
        HostType::new::<Self>(Shape::Array(HostType::part::<T, _>(), N as u64))
    }
}

// SAFETY: it claims no fields.
unsafe impl<D: Depth, T: ?Sized> Reflect<To<D>> for PhantomData<T> {
    fn reflect() -> HostType {
        HostType::core(Core::PhantomData, &[&[]], |_: &Self, visit| visit(0, &[]))
            .with_variants(|_, _| Some::<Self>(PhantomData))
    }
}

// SAFETY: it claims no fields.
unsafe impl<D: Borrowed, T> Reflect<To<D>> for HostOnly<T> {
    fn reflect() -> HostType {
        HostType::record(Kind::Tuple, &[&[]], |_: &Self, visit| visit(0, &[]))
    }
}

// SAFETY: it claims nothing.
unsafe impl<T> Reflect<Stop> for T {
    fn reflect() -> HostType {
        HostType::new::<T>(Shape::Opaque)
    }
}
