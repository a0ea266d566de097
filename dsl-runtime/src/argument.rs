//! What the host can pass for each kind of kernel parameter.

use crate::cache::family::Known;
use crate::{DeviceMemory, DeviceMemoryMut, Launch, Result};
use warpsmith_core::probe::{AsElement, AsElements, AsResource, Deep, Pointee, Reflect, To};
use warpsmith_core::{DeviceType, Element, Encoding, Parameter, Passing};
use warpsmith_device::atomic::{Atomic, AtomicNumber, Scope};

/// What a kernel's parameter can be a reference to: a slice, an array or one [`Element`] in device
/// memory, or a [`Resource`].
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a reference to `{Self}`",
    note = "a struct or an enum in device memory needs `#[device]` above `#[derive(Clone, Copy)]`; pass each ring, mutex or barrier as a parameter of its own",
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
/// owns that memory in a [`HostOnly`](warpsmith_core::HostOnly) field. A struct that derives `Copy`
/// and has no such field is data for a buffer, and cannot be one.
///
/// # Safety
/// `attach` must tell the launch of all the memory that the value's pointers lead to, and attach
/// any resource that it holds. Otherwise that memory could be freed under the kernel.
pub unsafe trait Resource: Reflect<To<Deep>> + Pointee<Form = AsResource> {
    /// Tells a launch which memory the kernel will use through it, and refuses a launch that does
    /// not suit it.
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()>;
}

/// How a kernel takes a reference to a type of the form `F`.
pub trait Described<F> {
    fn describe(mutable: bool) -> Parameter;
}

/// [`Arg`], for a `P` of the form `F`.
pub trait Lends<P, F> {
    fn lend<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()>;
}

/// [`ArgMut`], for a `P` of the form `F`.
pub trait LendsMut<P, F> {
    fn lend_mut<'a>(&'a mut self, launch: &mut Launch<'a>) -> Result<()>;
}

#[diagnostic::do_not_recommend]
impl<P: Pointee<Form = F> + Described<F>, F> Referent for P {
    fn describe(mutable: bool) -> Parameter {
        <P as Described<F>>::describe(mutable)
    }
}

#[diagnostic::do_not_recommend]
impl<M: Lends<P, F>, P: Pointee<Form = F>, F> Arg<P> for M {
    fn bind<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        self.lend(launch)
    }
}

#[diagnostic::do_not_recommend]
impl<M: LendsMut<P, F>, P: Pointee<Form = F>, F> ArgMut<P> for M {
    fn bind_mut<'a>(&'a mut self, launch: &mut Launch<'a>) -> Result<()> {
        self.lend_mut(launch)
    }
}

impl<R: Resource> Described<AsResource> for R {
    fn describe(_: bool) -> Parameter {
        Parameter::new(Encoding::of::<R>(), Passing::LentValue)
    }
}

impl<R: Resource> Lends<R, AsResource> for R {
    fn lend<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        self.attach(launch).and_then(|()| launch.value(self))
    }
}

/// `$length` is how many elements the memory must have.
macro_rules! in_memory {
    ($(impl[$($generics:tt)*] $ty:ty: $form:ty, $length:expr;)*) => {$(
        impl<$($generics)*> Described<$form> for $ty {
            fn describe(mutable: bool) -> Parameter {
                Parameter::new(Encoding::of::<Self>(), Passing::Reference { slice: false, mutable })
            }
        }

        impl<M: DeviceMemory<Element = T>, $($generics)*> Lends<$ty, $form> for M {
            fn lend<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
                launch.memory(self.as_device_slice().span, false, Some($length))
            }
        }

        impl<M: DeviceMemoryMut<Element = T>, $($generics)*> LendsMut<$ty, $form> for M {
            fn lend_mut<'a>(&'a mut self, launch: &mut Launch<'a>) -> Result<()> {
                launch.memory(self.as_device_slice_mut().span, true, Some($length))
            }
        }
    )*};
}

in_memory! {
    impl[T: Element] T: AsElement, 1;
    impl[T: Element, const N: usize] [T; N]: AsElements, N;
}

#[diagnostic::do_not_recommend]
impl<T: Element> Referent for [T] {
    fn describe(mutable: bool) -> Parameter {
        Parameter::new(
            Encoding::of::<T>(),
            Passing::Reference {
                slice: true,
                mutable,
            },
        )
    }
}

#[diagnostic::do_not_recommend]
impl<M: DeviceMemory<Element = T>, T: Element> Arg<[T]> for M {
    fn bind<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        launch.memory(self.as_device_slice().span, false, None)
    }
}

#[diagnostic::do_not_recommend]
impl<M: DeviceMemoryMut<Element = T>, T: Element> ArgMut<[T]> for M {
    fn bind_mut<'a>(&'a mut self, launch: &mut Launch<'a>) -> Result<()> {
        launch.memory(self.as_device_slice_mut().span, true, None)
    }
}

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
