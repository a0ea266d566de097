//! Softmax and RMSNorm: each sums up a row, and then scales it.
//!
//! A row is read once, and kept between the two: in a block's registers, or if it is long in the
//! shared memory of a cluster. Only one that is longer still is read twice.

use super::Element;
use super::rows::{Rows, invalid, plain, sizes};
use super::team::{Limits, Team, butterfly};
use std::f32::consts::LOG2_E;
use warpsmith_core::{Arch, Pod};
use warpsmith_device::approx;
use warpsmith_device::layout::Layout;
use warpsmith_device::tensor::{Fragment, Tensor, TensorMut, TiledCopy};
use warpsmith_device::{async_copy, dynamic_shared, warp};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::{AsStream, Grid, Kernel, Result, TensorView, TensorViewMut};

/// A block's share of a long row. Three fit on an SM, and take turns at computing and at waiting
/// for memory.
const STAGE_BYTES: usize = 64 << 10;

#[device]
#[derive(Clone, Copy)]
struct Plan {
    team: Team,
    /// How many chunks each block keeps in shared memory, or 0.
    staged: usize,
}

impl Plan {
    /// `prepare` gives the kernel for a plan.
    fn new<T>(
        on: &impl AsStream,
        rows: &Rows<T>,
        prepare: impl FnOnce(Self) -> Result<Kernel>,
    ) -> Result<Self> {
        let team =
            |len, values, threads| Team::new(len, rows.vector_len(), Limits { values, threads });
        let in_registers = team(rows.len, 32, 1024);
        let staging = team(rows.len, 16, 512);
        let blocks = (rows.len * size_of::<T>())
            .div_ceil(STAGE_BYTES)
            .next_power_of_two();
        let unstaged = Self {
            team: in_registers,
            staged: 0,
        };
        if !in_registers.is_outgrown
            || blocks > 8
            || on.as_stream().device().properties().arch < Arch::SM_90
        {
            return Ok(unstaged);
        }
        let plan = Self {
            team: Team { blocks, ..staging },
            staged: rows.len.div_ceil(blocks * staging.chunk_len()),
        };
        // A small card, or a slice of a large one, may have no room for such a cluster.
        let clusters = prepare(plan)?.max_resident_clusters(
            blocks,
            plan.team.block_threads(),
            plan.shared_bytes::<T>(),
        );
        Ok(if clusters.is_ok_and(|clusters| clusters > 0) {
            plan
        } else {
            unstaged
        })
    }

    fn shared_bytes<T>(&self) -> usize {
        self.staged * self.team.chunk_len() * size_of::<T>()
    }

    fn grid<T>(&self, rows: usize) -> Grid {
        self.team.grid(rows).shared_bytes(self.shared_bytes::<T>())
    }
}

/// `summarise`, `combine` and `finish` make something of a row, with which `scale` makes the output
/// of a thread's part of a chunk.
#[device]
fn normalise<T: Element, S: Pod, R: Copy>(
    (x, y, Plan { team, staged }): (Tensor<T>, TensorMut<T>, Plan),
    padding: T,
    summarise: impl Fn(&Fragment<f32>) -> S,
    combine: impl Fn(S, S) -> S,
    finish: impl Fn(S) -> R,
    scale: impl Fn(&Fragment<f32>, usize, R) -> Fragment<f32>,
) {
    let x = x.slice((team.row(), ..));
    let y = y.slice((team.row(), ..));
    let len = team.chunk_len();
    let partition = team.partition();
    let thread = team.thread();
    let own_x = x.partition(&partition, thread);
    let own_y = y.partition(&partition, thread);
    let load = |from: Tensor<T>, chunk: usize| from.slice((.., chunk)).load_or(padding).cast();
    let store = |values: &Fragment<f32>, chunk, all| {
        own_y
            .slice((.., chunk))
            .store(&scale(values, chunk, all).cast())
    };
    // SAFETY: each path ends it, and nothing else has a cluster barrier.
    let meeting = unsafe { team.meet() };
    if staged > 0 {
        let first = team.rank() * staged;
        let share = x.size().saturating_sub(first * len).min(staged * len);
        let stage = TensorMut::from_mut_slice(dynamic_shared(), Layout::new(share, 1));
        let copy = TiledCopy::new(partition).for_thread(thread);
        let own_stage = stage.as_readable().partition(&partition, thread);
        #[unroll]
        for chunk in 0..staged {
            copy.copy_async(stage.tile(len, chunk), x.tile(len, first + chunk));
            async_copy::commit();
        }
        // A thread reads only what it has copied itself, so no barrier is needed.
        let summary = |chunk| {
            async_copy::wait(staged - 1 - chunk);
            summarise(&load(own_stage, chunk))
        };
        let mut own = summary(0);
        #[unroll]
        for chunk in 1..staged {
            own = combine(own, summary(chunk));
        }
        let all = finish(meeting.reduce(own, &combine));
        (0..staged).for_each(|chunk| store(&load(own_stage, chunk), first + chunk, all));
    } else if team.is_outgrown {
        let chunks = own_x.extent(1);
        let own = (1..chunks).fold(summarise(&load(own_x, 0)), |own, chunk| {
            combine(own, summarise(&load(own_x, chunk)))
        });
        let all = finish(meeting.reduce(own, &combine));
        (0..chunks).for_each(|chunk| store(&load(own_x, chunk), chunk, all));
    } else {
        let values = load(own_x, 0);
        store(
            &values,
            0,
            finish(meeting.reduce(summarise(&values), &combine)),
        );
    }
}

#[device]
fn exp(x: f32) -> f32 {
    approx::exp2(x * LOG2_E)
}

/// Some values are summed up as their largest, and the sum of their exponentials relative to it.
#[kernel(max_threads = 1024, allow_spills)]
fn softmax_rows<T: Element>(x: Tensor<T>, y: TensorMut<T>, #[comptime] plan: Plan) {
    // It is finite, so that values which are all -∞ give zeros and not NaNs.
    let largest = |values: &Fragment<f32>| values.fold(f32::MIN, f32::max);
    normalise(
        (x, y, plan),
        T::NEG_INFINITY,
        |values| {
            let top = largest(values);
            [top, values.fold(0.0, |sum, value| sum + exp(value - top))]
        },
        |[a, a_sum], [b, b_sum]| {
            let factor = exp(-(a - b).abs());
            if a > b {
                [a, b_sum.mul_add(factor, a_sum)]
            } else {
                [b, a_sum.mul_add(factor, b_sum)]
            }
        },
        |summary| summary,
        |values, _, [overall, sum]| {
            let top = largest(values);
            let factor = exp(top - overall) * approx::recip(sum);
            values.map(|value| exp(value - top) * factor)
        },
    );
}

const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((127 + exponent) as u32) << 23)
}

/// Between these, a sum of squares in `f32` has lost nothing that matters to overflow or underflow.
const LEAST_SAFE: f32 = power_of_two(-80);
const MOST_SAFE: f32 = power_of_two(100);
/// What brings a value whose square is below or above those into range.
const SCALE_UP: f32 = power_of_two(100);
const SCALE_DOWN: f32 = power_of_two(-70);

/// The mean of a row's squares, which each warp of its team works out for itself.
#[device]
fn mean_square_in_f64<T: Element>(row: Tensor<T>, team: Team) -> f64 {
    let own = (team.thread() % team.lanes()..row.size()).step_by(team.lanes());
    let values = own.map(|index| f64::from(row.get(index).unwrap_or(T::ZERO).cast::<f32>()));
    let sum = values.fold(0.0, |sum, value| value.mul_add(value, sum));
    butterfly(sum, team.lanes(), &|a: f64, b: f64| a + b)
        * f64::from(approx::recip(row.size() as f32))
}

/// `1 / sqrt(mean)`, which may be beyond `f32`, as two factors to apply in turn.
#[device]
fn reciprocal_root(mean: f64) -> [f32; 2] {
    let scaled = |scale: f32| approx::rsqrt((mean * (f64::from(scale) * f64::from(scale))) as f32);
    match mean as f32 {
        ..LEAST_SAFE => [SCALE_UP, scaled(SCALE_UP)],
        MOST_SAFE.. => [scaled(SCALE_DOWN), SCALE_DOWN],
        mean => [approx::rsqrt(mean), 1.0],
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
    let weights = weight.partition(&plan.team.partition(), plan.team.thread());
    normalise(
        (x, y, plan),
        T::ZERO,
        |values| values.fold(0.0, |sum, value| value.mul_add(value, sum)),
        |a, b| a + b,
        |squares| {
            let mean = approx::div(squares, weight.size() as f32) + epsilon;
            let is_unsafe = !(LEAST_SAFE..=MOST_SAFE).contains(&mean) && !mean.is_nan();
            if warp::any(is_unsafe) {
                let exact = mean_square_in_f64(x.slice((plan.team.row(), ..)), plan.team)
                    + f64::from(epsilon);
                if is_unsafe {
                    return reciprocal_root(exact);
                }
            }
            [approx::rsqrt(mean), 1.0]
        },
        |values, chunk, [first, second]| {
            values.zip_with(
                &weights.slice((.., chunk)).load_or(T::ZERO).cast::<f32>(),
                |value, weight| value * first * second * weight,
            )
        },
    );
}

/// Each row's `exp(x) / sum(exp(x))`, which no finite value overflows.
///
/// -∞ gives 0. As in PyTorch, a row with a NaN or +∞, or with only -∞, gives NaNs.
pub fn softmax<T: Element>(
    on: &impl AsStream,
    x: &TensorView<T>,
    y: &mut TensorViewMut<T>,
) -> Result<()> {
    let mut rows = Rows::new("softmax", x, y)?;
    let plan = Plan::new(on, &rows, |plan| {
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

/// Each row's `x / sqrt(mean(x²) + epsilon) * weight`. `weight` has one mode, as long as a row.
///
/// The mean is right even where the squares overflow or underflow `f32`. Such a row is read again,
/// which is slower.
pub fn rms_norm<T: Element>(
    on: &impl AsStream,
    x: &TensorView<T>,
    weight: &TensorView<T>,
    y: &mut TensorViewMut<T>,
    epsilon: f32,
) -> Result<()> {
    let mut rows = Rows::new("rms_norm", x, y)?;
    if sizes(weight.layout()) != [rows.len] {
        let len = rows.len;
        let shape = weight.layout().shape();
        return Err(invalid(format!(
            "`rms_norm` needs a weight for each of a row's {len} elements, but they have the shape {shape}"
        )));
    }
    let weight = weight.with_layout(plain("rms_norm", weight.layout().mode(0))?)?;
    let plan = Plan::new(on, &rows, |plan| {
        rms_norm_rows::prepare::<T>(on, rows.x.form(), weight.form(), rows.y.form(), plan)
    })?;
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
