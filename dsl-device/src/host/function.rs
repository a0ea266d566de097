//! Functions as kernel parameters.

use std::fmt;
use std::marker::PhantomData;
use warpsmith_macros::device;

/// A `#[device]` function that the host passes to a kernel. The kernel is compiled for each, with
/// its calls inlined.
///
/// ```
/// # use warpsmith::{DeviceFn, prelude::*};
/// #[kernel]
/// fn map<F: Fn(f32) -> f32 + Copy>(x: &mut [f32], f: DeviceFn<F>) {
///     grid_stride(x.len()).for_each(|i| x[i] = f.get()(x[i]));
/// }
///
/// #[device]
/// fn square(x: f32) -> f32 {
///     x * x
/// }
///
/// # fn main() -> warpsmith::Result<()> {
/// # let device = Device::open()?;
/// let mut x = device.upload(&[2.0, 3.0])?;
/// map::launch(&device, Grid::cover(2), &mut x, DeviceFn::new(square))?;
/// assert_eq!(x.to_vec()?, [4.0, 9.0]);
/// # Ok(())
/// # }
/// ```
#[device]
#[derive(Clone, Copy)]
pub struct DeviceFn<F>(PhantomData<F>);

impl<F: Copy> DeviceFn<F> {
    // SAFETY: it has no bytes, and only `get` reads this, on the strength of the copy that `new`
    // was given.
    const FUNCTION: F = unsafe { std::mem::zeroed() };

    /// Wraps a `#[device]` function, by its name. A function pointer, or a closure of the host's,
    /// is refused.
    pub const fn new(_function: F) -> Self {
        const {
            assert!(
                size_of::<F>() == 0,
                "a kernel takes a `#[device]` function by its name"
            )
        };
        Self(PhantomData)
    }
}

#[device]
impl<F: Copy> DeviceFn<F> {
    /// Gives the wrapped function, to call it.
    pub fn get(self) -> F {
        Self::FUNCTION
    }
}

impl<F> fmt::Debug for DeviceFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceFn")
            .field(&std::any::type_name::<F>())
            .finish()
    }
}
