//! RMSNorm and LayerNorm along rows.
//!
//! Both sum up a row in `f32`. The rare row for which that overflows or underflows is read again,
//! in `f64`.

use super::Element;
use super::normalise::{Normaliser, Plan, normalise};
use super::rows::Rows;
use super::team::{Team, butterfly};
use super::terms::Term;
use warpsmith_device::tensor::{Fragment, Tensor, TensorMut};
use warpsmith_device::{approx, warp};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::{AsStream, AsView, AsViewMut, Result};

const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((127 + exponent) as u32) << 23)
}

/// Between these, a mean of squares in `f32` has lost nothing that matters to overflow or
/// underflow.
const LEAST_SAFE: f32 = power_of_two(-80);
const MOST_SAFE: f32 = power_of_two(100);
/// What brings a value whose square is below or above those into range.
const SCALE_UP: f32 = power_of_two(100);
const SCALE_DOWN: f32 = power_of_two(-70);

#[device]
fn is_safe(mean_square: f32) -> bool {
    (LEAST_SAFE..=MOST_SAFE).contains(&mean_square)
}

/// The sum of a function of a row's values, which each warp of its team works out for itself.
#[device]
fn sum_in_f64<T: Element>(row: Tensor<T>, team: Team, function: impl Fn(f64) -> f64) -> f64 {
    let own = (team.thread() % team.lanes()..row.size()).step_by(team.lanes());
    let sum = own.fold(0.0, |sum, index| {
        sum + function(row.get(index).unwrap_or(T::ZERO).cast::<f32>().into())
    });
    butterfly(sum, team.lanes(), &|a: f64, b: f64| a + b)
}

/// `1 / sqrt(squares / len + epsilon)`, which may be beyond `f32`, as two factors to apply in turn.
#[device]
fn reciprocal_root(squares: f64, len: usize, epsilon: f32) -> [f32; 2] {
    let mean = squares * f64::from(approx::recip(len as f32)) + f64::from(epsilon);
    let scaled = |scale: f32| approx::rsqrt((mean * (f64::from(scale) * f64::from(scale))) as f32);
    match mean as f32 {
        ..LEAST_SAFE => [SCALE_UP, scaled(SCALE_UP)],
        MOST_SAFE.. => [scaled(SCALE_DOWN), SCALE_DOWN],
        mean => [approx::rsqrt(mean), 1.0],
    }
}

#[device]
struct RmsNorm {
    epsilon: f32,
}

#[device]
impl<T: Element> Normaliser<T> for RmsNorm {
    /// The sum of the squares.
    type Summary = f32;
    type Factors = [f32; 2];

    fn padding(&self) -> Option<T> {
        Some(T::ZERO)
    }

    fn summarise(&self, values: &Fragment<f32>) -> f32 {
        values.fold(0.0, |sum, value| value.mul_add(value, sum))
    }

    fn combine(&self, a: f32, b: f32) -> f32 {
        a + b
    }

    fn factors(&self, squares: f32, row: Tensor<T>, team: Team) -> [f32; 2] {
        let mean = approx::div(squares, row.size() as f32) + self.epsilon;
        let is_unsafe = !is_safe(mean) && !mean.is_nan();
        if warp::any(is_unsafe) {
            let squares = sum_in_f64(row, team, |value| value * value);
            if is_unsafe {
                return reciprocal_root(squares, row.size(), self.epsilon);
            }
        }
        [approx::rsqrt(mean), 1.0]
    }

    fn scale(&self, values: &Fragment<f32>, [first, second]: [f32; 2]) -> Fragment<f32> {
        values.map(|value| value * first * second)
    }
}

#[device]
struct LayerNorm {
    epsilon: f32,
}

/// Some values' count and mean, and the sum of their squared distances from that.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
struct Moments {
    count: f32,
    mean: f32,
    squares: f32,
}

/// What LayerNorm makes of a value is `(value * shrink - mean) * factors[0] * factors[1]`.
#[device]
#[derive(Clone, Copy)]
struct Standardiser {
    /// 1, or a half where the difference could overflow.
    shrink: f32,
    mean: f32,
    factors: [f32; 2],
}

#[device]
impl<T: Element> Normaliser<T> for LayerNorm {
    type Summary = Moments;
    type Factors = Standardiser;

    fn padding(&self) -> Option<T> {
        None
    }

    /// The sums are relative to the first value, so that a large mean does not swamp them.
    fn summarise(&self, values: &Fragment<f32>) -> Moments {
        let pivot = values.get(0).unwrap_or(0.0);
        let count = values.fold(0u32, |count, _| count + 1) as f32;
        let distances = values.or(pivot).map(|value| value - pivot);
        let sum = distances.fold(0.0, |sum, distance| sum + distance);
        let squares = distances.fold(0.0, |sum, distance| distance.mul_add(distance, sum));
        let offset = sum * approx::recip(count.max(1.0));
        Moments {
            count,
            mean: pivot + offset,
            squares: offset.mul_add(-sum, squares),
        }
    }

    fn combine(&self, a: Moments, b: Moments) -> Moments {
        let count = a.count + b.count;
        let share = if a.count == 0.0 {
            1.0
        } else {
            b.count * approx::recip(count)
        };
        let gap = b.mean - a.mean;
        Moments {
            count,
            mean: gap.mul_add(share, a.mean),
            squares: (gap * share).mul_add(gap * a.count, a.squares + b.squares),
        }
    }

    fn factors(&self, moments: Moments, row: Tensor<T>, team: Team) -> Standardiser {
        let variance = approx::div(moments.squares, row.size() as f32) + self.epsilon;
        if warp::any(!is_safe(variance)) {
            let mean = sum_in_f64(row, team, |value| value) / row.size() as f64;
            let squares = sum_in_f64(row, team, |value| (value - mean) * (value - mean));
            if !is_safe(variance) {
                let [first, second] = reciprocal_root(squares, row.size(), self.epsilon);
                let shrink = if second == SCALE_DOWN { 0.5 } else { 1.0 };
                let first = if second == SCALE_DOWN {
                    2.0 * first
                } else {
                    first
                };
                return Standardiser {
                    shrink,
                    mean: mean as f32 * shrink,
                    factors: [first, second],
                };
            }
        }
        Standardiser {
            shrink: 1.0,
            mean: moments.mean,
            factors: [approx::rsqrt(variance), 1.0],
        }
    }

    fn scale(&self, values: &Fragment<f32>, standardiser: Standardiser) -> Fragment<f32> {
        let Standardiser {
            shrink,
            mean,
            factors: [first, second],
        } = standardiser;
        // What is absent is not stored, so it can be anything.
        let mut scaled = Fragment::filled(values.shape(), 0.0);
        #[unroll]
        for (scaled, value) in scaled.values_mut().iter_mut().zip(values.values()) {
            *scaled = value.mul_add(shrink, -mean) * first * second;
        }
        scaled
    }
}

#[kernel(max_threads = 1024, allow_spills)]
fn rms_norm_rows<T: Element>(
    x: Tensor<T>,
    weight: Tensor<T>,
    y: TensorMut<T>,
    epsilon: f32,
    #[comptime] plan: Plan,
) {
    normalise(RmsNorm { epsilon }, x, y, [weight], plan);
}

#[kernel(max_threads = 1024, allow_spills)]
fn layer_norm_rows<T: Element>(
    x: Tensor<T>,
    weight: Tensor<T>,
    bias: Tensor<T>,
    y: TensorMut<T>,
    epsilon: f32,
    #[comptime] plan: Plan,
) {
    normalise(LayerNorm { epsilon }, x, y, [weight, bias], plan);
}

/// Each row's `x / sqrt(mean(x²) + epsilon) * weight`. `weight` has one mode, as long as a row.
///
/// The mean is right even where the squares overflow or underflow `f32`. Such a row is read again,
/// which is slower.
pub fn rms_norm<T: Element>(
    on: &impl AsStream,
    x: &impl AsView<Element = T>,
    weight: &impl AsView<Element = T>,
    y: &mut impl AsViewMut<Element = T>,
    epsilon: f32,
) -> Result<()> {
    let x = &x.as_view();
    let weight = &weight.as_view();
    let y = &mut y.as_view_mut();
    let mut rows = Rows::new("rms_norm", x, y)?;
    let mut weight = Term::new("rms_norm", "weight", weight, rows.len)?;
    let plan = Plan::new(on, &rows, 2, |plan| {
        rms_norm_rows::prepare::<T>(on, rows.x.form(), weight.form(plan), rows.y.form(), plan)
    })?;
    let weight = weight.view(on.as_stream(), plan)?;
    rms_norm_rows::launch(
        on,
        plan.grid::<T>(rows.count),
        &rows.x,
        &weight,
        &mut rows.y.overwritten(),
        epsilon,
        plan,
    )
}

/// Each row's `(x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias`. `weight` and `bias`
/// have one mode, as long as a row.
///
/// The variance divides by the row's length, as PyTorch's does. It comes from the distances to the
/// mean, so a large mean costs only its own rounding to `f32`. It is right where the squares
/// overflow or underflow `f32` too. Such a row, or one with a NaN, is read again, which is slower.
pub fn layer_norm<T: Element>(
    on: &impl AsStream,
    x: &impl AsView<Element = T>,
    weight: &impl AsView<Element = T>,
    bias: &impl AsView<Element = T>,
    y: &mut impl AsViewMut<Element = T>,
    epsilon: f32,
) -> Result<()> {
    let x = &x.as_view();
    let weight = &weight.as_view();
    let bias = &bias.as_view();
    let y = &mut y.as_view_mut();
    let mut rows = Rows::new("layer_norm", x, y)?;
    let mut weight = Term::new("layer_norm", "weight", weight, rows.len)?;
    let mut bias = Term::new("layer_norm", "bias", bias, rows.len)?;
    // Combining two lanes' moments takes many instructions, so a row gets as few lanes as can be.
    let plan = Plan::new(on, &rows, 1, |plan| {
        layer_norm_rows::prepare::<T>(
            on,
            rows.x.form(),
            weight.form(plan),
            bias.form(plan),
            rows.y.form(),
            plan,
        )
    })?;
    let weight = weight.view(on.as_stream(), plan)?;
    let bias = bias.view(on.as_stream(), plan)?;
    let grid = plan.grid::<T>(rows.count);
    layer_norm_rows::launch(
        on,
        grid,
        &rows.x,
        &weight,
        &bias,
        &mut rows.y.overwritten(),
        epsilon,
        plan,
    )
}
