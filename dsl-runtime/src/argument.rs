//! What the host can pass for each kind of kernel parameter.

use crate::cache::family::Known;
use crate::{DeviceMemory, DeviceMemoryMut, Launch, Result};
use half::{bf16, f16};
use warpsmith_core::probe::{Deep, Reflect, To};
use warpsmith_core::{DeviceType, Encoding, Parameter, Passing, Pod};
use warpsmith_device::atomic::{Atomic, AtomicNumber, Scope};

/// What a kernel's parameter can be a reference to: a slice, an array or a number in device memory,
/// or a [`Resource`].
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a reference to `{Self}`",
    note = "a slice's elements must be numbers, arrays or `#[device(pod)]` structs; pass a single struct by value, and each ring, mutex or barrier as a parameter of its own",
    note = "write atomics as `&[Atomic<T>]` or `&Atomic<T>`, not through an alias"
)]
pub trait Referent {
    #[doc(hidden)]
    fn describe(mutable: bool) -> Parameter;
}

/// What the host can lend for a kernel's `&P`.
#[diagnostic::on_unimplemented(
    message = "the kernel takes `&{P}` on the device, and `{Self}` is not device memory of that type",
    note = "pass a `Buffer`, `PinnedBuffer` or `DeviceSlice` of the same element type; `Device::upload` makes one"
)]
pub trait Arg<P: ?Sized> {
    #[doc(hidden)]
    fn bind<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()>;
}

/// What the host can lend for a kernel's `&mut P`.
#[diagnostic::on_unimplemented(
    message = "the kernel takes `&mut {P}` on the device, and `{Self}` is not writable device memory of that type",
    note = "pass a `Buffer`, `PinnedBuffer` or `DeviceSliceMut` of the same element type; `Device::upload` makes one"
)]
pub trait ArgMut<P: ?Sized> {
    #[doc(hidden)]
    fn bind_mut<'a>(&'a mut self, launch: &mut Launch<'a>) -> Result<()>;
}

/// A `#[device]` struct that owns device memory, and that kernels take by `&`.
///
/// The kernel sees a copy of its fields, in which raw pointers are into global memory. Keep what
/// owns that memory in a [`HostOnly`](warpsmith_core::HostOnly) field.
///
/// # Safety
/// `attach` must tell the launch of all the memory that the value's pointers lead to, and attach
/// any resource that it holds. Otherwise that memory could be freed under the kernel.
pub unsafe trait Resource: Reflect<To<Deep>> + Sized {
    /// Tells a launch which memory the kernel will use through it, and refuses a launch that does
    /// not suit it.
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()>;
}

impl<R: Resource> Referent for R {
    fn describe(_: bool) -> Parameter {
        Parameter::new(Encoding::of::<R>(), Passing::LentValue)
    }
}

#[diagnostic::do_not_recommend]
impl<R: Resource> Arg<R> for R {
    fn bind<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        self.attach(launch).and_then(|()| launch.value(self))
    }
}

/// `$length` is how many elements the memory must have, if it is not a slice.
macro_rules! in_memory {
    ($(impl[$($generics:tt)*] $ty:ty: $described:ty, $element:ty, $length:expr;)*) => {$(
        impl<$($generics)*> Referent for $ty {
            fn describe(mutable: bool) -> Parameter {
                let length: Option<usize> = $length;
                Parameter::new(Encoding::of::<$described>(), Passing::Reference { slice: length.is_none(), mutable })
            }
        }

        #[diagnostic::do_not_recommend]
        impl<M: DeviceMemory<Element = $element>, $($generics)*> Arg<$ty> for M {
            fn bind<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
                launch.memory(self.as_device_slice().span, false, $length)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<M: DeviceMemoryMut<Element = $element>, $($generics)*> ArgMut<$ty> for M {
            fn bind_mut<'a>(&'a mut self, launch: &mut Launch<'a>) -> Result<()> {
                launch.memory(self.as_device_slice_mut().span, true, $length)
            }
        }
    )*};
    ($($ty:ty),*) => {
        in_memory!($(impl[] $ty: $ty, $ty, Some(1);)*);
    };
}

in_memory! {
    impl[T: Pod] [T]: T, T, None;
    impl[T: Pod, const N: usize] [T; N]: [T; N], T, Some(N);
}
in_memory!(
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f16, bf16, f32, f64
);

/// Atomics that a kernel takes by `&`, and the plain numbers that the host lends for them.
pub trait Atomics {
    /// The same, with each `Atomic<T>` a `T`.
    type Plain: ?Sized;
    /// The kernel's view, which is never read-only.
    fn describe() -> Parameter;
}

macro_rules! atomics {
    ($($ty:ty => $plain:ty, $described:ty, $slice:literal $(, const $length:ident)?;)*) => {$(
        impl<T: AtomicNumber, S: Scope $(, const $length: usize)?> Atomics for $ty {
            type Plain = $plain;

            fn describe() -> Parameter {
                Parameter::new(Encoding::of::<$described>(), Passing::Reference { slice: $slice, mutable: true })
            }
        }
    )*};
}

atomics! {
    Atomic<T, S> => T, Self, false;
    [Atomic<T, S>] => [T], Atomic<T, S>, true;
    [Atomic<T, S>; N] => [T; N], Self, false, const N;
}

/// `core`'s atomics, for which the host lends plain numbers too.
macro_rules! core_atomics {
    ($($atomic:ident $plain:ident),*) => {$(
        core_atomics!(std::sync::atomic::$atomic => $plain, Self, false);
        core_atomics!([std::sync::atomic::$atomic] => [$plain], std::sync::atomic::$atomic, true);
        core_atomics!([std::sync::atomic::$atomic; N] => [$plain; N], Self, false, const N);
    )*};
    ($ty:ty => $plain:ty, $described:ty, $slice:literal $(, const $length:ident)?) => {
        impl<$(const $length: usize)?> Atomics for $ty {
            type Plain = $plain;

            fn describe() -> Parameter {
                Parameter::new(Encoding::of::<$described>(), Passing::Reference { slice: $slice, mutable: true })
            }
        }
    };
}

core_atomics!(AtomicU32 u32, AtomicI32 i32, AtomicU64 u64, AtomicI64 i64, AtomicUsize usize, AtomicIsize isize);

/// A parameter that is not a reference. It has no supertrait, so that a wrong type is one error.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}` by value",
    label = "this is not a `DeviceType`",
    note = "mark your structs and enums `#[device]`; none may hold a reference or own heap memory",
    note = "take device memory as `&[T]` or `&mut [T]`, and a `GlobalBarrier` or the like by `&`"
)]
pub trait ByValue {
    /// `known` says whether it is `#[comptime]`.
    fn describe(known: bool) -> Parameter;
    /// Passes it.
    fn bind(self, launch: &mut Launch) -> Result<()>;
    /// Lends it as part of a specialisation.
    fn known(&self) -> &dyn Known;
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> ByValue for T {
    fn describe(known: bool) -> Parameter {
        Parameter::new(
            Encoding::of::<T>(),
            if known {
                Passing::Known
            } else {
                Passing::Value
            },
        )
    }

    fn bind(self, launch: &mut Launch) -> Result<()> {
        launch.value(&self)
    }

    fn known(&self) -> &dyn Known {
        self
    }
}
