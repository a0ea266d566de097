//! Softmax along rows.

use super::Element;
use super::normalise::{Normaliser, Plan, normalise};
use super::rows::Rows;
use super::team::Team;
use std::f32::consts::LOG2_E;
use warpsmith_device::approx;
use warpsmith_device::tensor::{Fragment, Tensor, TensorMut};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::{AsStream, AsView, AsViewMut, Result};

#[device]
fn exp(x: f32) -> f32 {
    approx::exp2(x * LOG2_E)
}

/// It is finite, so that values which are all -∞ give zeros and not NaNs.
#[device]
fn largest(values: &Fragment<f32>) -> f32 {
    values.fold(f32::MIN, f32::max)
}

#[device]
struct Softmax;

#[device]
impl<T: Element> Normaliser<T> for Softmax {
    /// The largest value, and the sum of the exponentials relative to it.
    type Summary = [f32; 2];
    type Factors = [f32; 2];

    fn padding(&self) -> Option<T> {
        Some(T::NEG_INFINITY)
    }

    fn summarise(&self, values: &Fragment<f32>) -> [f32; 2] {
        let top = largest(values);
        [top, values.fold(0.0, |sum, value| sum + exp(value - top))]
    }

    fn combine(&self, [a, a_sum]: [f32; 2], [b, b_sum]: [f32; 2]) -> [f32; 2] {
        let factor = exp(-(a - b).abs());
        if a > b {
            [a, b_sum.mul_add(factor, a_sum)]
        } else {
            [b, a_sum.mul_add(factor, b_sum)]
        }
    }

    fn factors(&self, [top, sum]: [f32; 2], _: Tensor<T>, _: Team) -> [f32; 2] {
        [top, approx::recip(sum)]
    }

    /// Values that have stayed in registers still have their exponentials, which are relative to
    /// their own largest.
    fn scale(&self, values: &Fragment<f32>, [overall, inverse]: [f32; 2]) -> Fragment<f32> {
        let top = largest(values);
        let factor = exp(top - overall) * inverse;
        values.map(|value| exp(value - top) * factor)
    }
}

#[kernel(max_threads = 1024, allow_spills)]
fn softmax_rows<T: Element>(x: Tensor<T>, y: TensorMut<T>, #[comptime] plan: Plan) {
    normalise(Softmax, x, y, [], plan);
}

/// Each row's `exp(x) / sum(exp(x))`, which no finite value overflows.
///
/// -∞ gives 0. As in PyTorch, a row with a NaN or +∞, or with only -∞, gives NaNs.
pub fn softmax<T: Element>(
    on: &impl AsStream,
    x: &impl AsView<Element = T>,
    y: &mut impl AsViewMut<Element = T>,
) -> Result<()> {
    let x = &x.as_view();
    let y = &mut y.as_view_mut();
    let mut rows = Rows::new("softmax", x, y)?;
    let plan = Plan::new(on, &rows, 2, |plan| {
        softmax_rows::prepare::<T>(on, rows.x.form(), rows.y.form(), plan)
    })?;
    softmax_rows::launch(
        on,
        plan.grid::<T>(rows.count),
        &rows.x,
        &mut rows.y.overwritten(),
        plan,
    )
}
