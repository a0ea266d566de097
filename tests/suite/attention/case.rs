//! A problem with seeded inputs, and its results in `f64`.

use crate::random::{Rng, mix};
use std::ops::Range;
use warpsmith::ops::{Attention, GemmElement};
use warpsmith::prelude::*;
use warpsmith::{Result, TensorView, TensorViewMut};

#[derive(Clone, Debug)]
pub struct Case {
    /// Each sequence's numbers of queries and keys. They are all the same unless `is_packed`.
    pub lengths: Vec<[usize; 2]>,
    pub is_packed: bool,
    /// Of the queries, and of the keys.
    pub heads: [usize; 2],
    pub size: usize,
    pub window: [usize; 2],
    pub scale: f32,
    /// How many elements of NaN follow each head.
    pub gap: usize,
    pub is_tokens_first: bool,
    pub is_portable: bool,
    pub is_ordered: bool,
}

/// Packed sequences have so many rows of NaN before the first and after the last.
const MARGIN: usize = 3;

impl Case {
    pub fn new(queries: usize, keys: usize, size: usize) -> Self {
        Self {
            lengths: vec![[queries, keys]],
            is_packed: false,
            heads: [1, 1],
            size,
            window: [usize::MAX; 2],
            scale: (size as f32).sqrt().recip(),
            gap: 8,
            is_tokens_first: false,
            is_portable: false,
            is_ordered: true,
        }
    }

    pub fn random(random: &mut Rng, longest: usize, sizes: &[usize]) -> Self {
        let mut length = || match random.below(6) {
            0 => random.below(3),
            _ => 1 + random.below(longest),
        };
        let mut lengths = Vec::from_iter((0..4).map(|_| [length(), length()]));
        lengths.truncate(1 + random.below(4));
        let is_packed = random.below(2) == 0;
        let is_square = random.below(2) == 0;
        for index in 0..lengths.len() {
            let [queries, keys] = lengths[if is_packed { index } else { 0 }];
            lengths[index] = [queries, if is_square { queries } else { keys }];
        }
        let key_heads = 1 + random.below(2);
        let [before, after] = [random.below(longest), random.below(longest / 4 + 1)];
        Self {
            lengths,
            is_packed,
            heads: [key_heads * random.pick(&[1, 1, 2, 3]), key_heads],
            window: random.pick(&[
                [usize::MAX; 2],
                [usize::MAX, 0],
                [before, 0],
                [before, after],
            ]),
            is_tokens_first: random.below(2) == 0,
            is_portable: random.below(3) == 0,
            is_ordered: random.below(3) > 0,
            ..Self::new(0, 0, random.pick(sizes))
        }
    }

    /// Where each packed sequence starts along an axis, and the last ends.
    pub fn starts(&self, axis: usize) -> Vec<u32> {
        let start = |sequence| {
            self.lengths[..sequence]
                .iter()
                .map(|lengths| lengths[axis])
                .sum::<usize>()
        };
        Vec::from_iter((0..=self.lengths.len()).map(|sequence| (MARGIN + start(sequence)) as u32))
    }

    /// The batch, the heads and the rows of a tensor along an axis.
    fn extents(&self, axis: usize) -> [usize; 3] {
        match self.is_packed {
            true => [
                1,
                self.heads[axis],
                self.starts(axis)[self.lengths.len()] as usize + MARGIN,
            ],
            false => [self.lengths.len(), self.heads[axis], self.lengths[0][axis]],
        }
    }

    fn layout(&self, axis: usize) -> Layout {
        let [batch, heads, rows] = self.extents(axis);
        let middle = if self.is_tokens_first {
            [rows, heads]
        } else {
            [heads, rows]
        };
        let pitch = self.size + self.gap;
        Layout::new(
            [batch, middle[0], middle[1], self.size],
            [heads * rows * pitch, middle[1] * pitch, pitch, 1],
        )
    }

    /// The batch and the row of a sequence's query or key.
    fn place(&self, axis: usize, sequence: usize, position: usize) -> (usize, usize) {
        if self.is_packed {
            (0, self.starts(axis)[sequence] as usize + position)
        } else {
            (sequence, position)
        }
    }

    /// The elements of one head of a query or a key.
    fn row(&self, axis: usize, sequence: usize, head: usize, position: usize) -> Range<usize> {
        let [_, heads, rows] = self.extents(axis);
        let (batch, row) = self.place(axis, sequence, position);
        let inside = if self.is_tokens_first {
            row * heads + head
        } else {
            head * rows + row
        };
        let start = (batch * heads * rows + inside) * (self.size + self.gap);
        start..start + self.size
    }

    /// A tensor along an axis with `value(sequence, index)` in every sequence, and NaN elsewhere.
    fn values(&self, axis: usize, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut values =
            vec![f64::NAN; self.extents(axis).iter().product::<usize>() * (self.size + self.gap)];
        for (sequence, lengths) in self.lengths.iter().enumerate() {
            for (head, position) in
                (0..self.heads[axis]).flat_map(|head| (0..lengths[axis]).map(move |at| (head, at)))
            {
                self.row(axis, sequence, head, position)
                    .for_each(|index| values[index] = value(sequence, index));
            }
        }
        values
    }

    /// A query's index among the log-sums.
    fn log_sum(&self, sequence: usize, head: usize, query: usize) -> usize {
        let [_, heads, rows] = self.extents(0);
        let (batch, row) = self.place(0, sequence, query);
        (batch * heads + head) * rows + row
    }
}

/// Where a score is: its sequence, head, query and key, and how far that is after the query's own.
pub type Place = ([usize; 4], isize);

/// The output, the log-sums, and the gradients of Q, K and V.
pub type Results = [Vec<f64>; 5];

pub struct Problem<T> {
    pub case: Case,
    pub device: Device,
    /// Q, K, V and the output's gradient.
    values: [Vec<f64>; 4],
    inputs: [Buffer<T>; 4],
    pub starts: [Buffer<u32>; 2],
}

/// What the two passes write.
pub struct Outputs<'a, T> {
    pub output: TensorViewMut<'a, T>,
    pub log_sums: &'a mut Buffer<f32>,
    pub d_output: TensorView<'a, T>,
    pub gradients: [TensorViewMut<'a, T>; 3],
}

/// Queues both passes of an `Attention`.
macro_rules! both_passes {
    ($attention:expr, $device:expr, $outputs:expr) => {{
        let (attention, mut to) = ($attention, $outputs);
        attention.launch_with_log_sums($device, &mut to.output, to.log_sums)?;
        attention.backward(
            $device,
            &to.output,
            to.log_sums,
            &to.d_output,
            to.gradients.each_mut(),
        )
    }};
}

pub(crate) use both_passes;

fn upload<T: GemmElement>(device: &Device, values: &[f64]) -> Result<Buffer<T>> {
    device.upload(&Vec::from_iter(
        values.iter().map(|value| T::from_f64(*value)),
    ))
}

fn download<T: Scalar>(buffer: &Buffer<T>) -> Result<Vec<f64>> {
    Ok(buffer.to_vec()?.into_iter().map(T::cast).collect())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_multiple(to: &mut [f64], factor: f64, from: &[f64]) {
    to.iter_mut()
        .zip(from)
        .for_each(|(to, from)| *to += factor * from);
}

impl<T: GemmElement> Problem<T> {
    /// What nothing should read is NaN: the keys of a sequence with no queries, and the other way
    /// round.
    pub fn new(device: Device, case: Case) -> Result<Self> {
        let values = [(0, 1), (1, 2), (1, 3), (0, 4)].map(|(axis, seed)| {
            case.values(axis, |sequence, index| {
                let uniform = (mix(seed << 40 | index as u64) >> 40) as f64 / f64::from(1 << 24);
                let is_read = case.lengths[sequence][1 - axis] > 0;
                if is_read {
                    T::from_f64(4.0 * uniform - 2.0).cast()
                } else {
                    f64::NAN
                }
            })
        });
        let [q, k, v, d_output] = values.each_ref().map(|values| upload(&device, values));
        let starts = [
            device.upload(&case.starts(0))?,
            device.upload(&case.starts(1))?,
        ];
        Ok(Self {
            inputs: [q?, k?, v?, d_output?],
            case,
            device,
            values,
            starts,
        })
    }

    /// It has all of the case's options.
    pub fn attention(&self) -> Result<Attention<'_, T>> {
        let Self {
            case,
            inputs: [q, k, v, _],
            starts,
            ..
        } = self;
        let mut attention = Attention::new(
            q.view(case.layout(0))?,
            k.view(case.layout(1))?,
            v.view(case.layout(1))?,
        )
        .window(case.window[0], case.window[1])
        .scale(case.scale);
        attention = if case.is_tokens_first {
            attention.tokens_first()
        } else {
            attention
        };
        attention = if case.is_portable {
            attention.portable()
        } else {
            attention
        };
        attention = if case.is_ordered {
            attention
        } else {
            attention.any_order()
        };
        Ok(if case.is_packed {
            attention.packed(&starts[0], &starts[1])
        } else {
            attention
        })
    }

    /// What `launch` writes into outputs of NaN.
    pub fn run(&self, launch: impl FnOnce(Outputs<T>) -> Result<()>) -> Result<Results> {
        let case = &self.case;
        let blank = |axis| upload::<T>(&self.device, &case.values(axis, |_, _| f64::NAN));
        let [mut output, mut d_q, mut d_k, mut d_v] = [blank(0)?, blank(0)?, blank(1)?, blank(1)?];
        let mut log_sums = self
            .device
            .upload(&vec![f32::NAN; case.extents(0).iter().product()])?;
        crate::poison_workspace(&self.device)?;
        launch(Outputs {
            output: output.view_mut(case.layout(0))?,
            log_sums: &mut log_sums,
            d_output: self.inputs[3].view(case.layout(0))?,
            gradients: [
                d_q.view_mut(case.layout(0))?,
                d_k.view_mut(case.layout(1))?,
                d_v.view_mut(case.layout(1))?,
            ],
        })?;
        Ok([
            download(&output)?,
            download(&log_sums)?,
            download(&d_q)?,
            download(&d_k)?,
            download(&d_v)?,
        ])
    }

    /// `function` gives a score's new value and its slope, or nothing if it is hidden.
    pub fn expected(&self, function: impl Fn(f64, Place) -> Option<(f64, f64)>) -> Results {
        let case = &self.case;
        let [q, k, v, d_output] = &self.values;
        let scale = f64::from(case.scale);
        let [mut output, mut d_q, mut d_k, mut d_v] =
            [0, 0, 1, 1].map(|axis| case.values(axis, |_, _| 0.0));
        let mut log_sums = vec![f64::NAN; case.extents(0).iter().product()];
        for (sequence, &[queries, keys]) in case.lengths.iter().enumerate() {
            for head in 0..case.heads[0] {
                let key_head = head / (case.heads[0] / case.heads[1]);
                let rows =
                    Vec::from_iter((0..keys).map(|key| case.row(1, sequence, key_head, key)));
                for query in 0..queries {
                    let own = || case.row(0, sequence, head, query);
                    let (q, d_output) = (&q[own()], &d_output[own()]);
                    let seen = Vec::from_iter(rows.iter().enumerate().filter_map(|(key, row)| {
                        let distance = (key + queries) as isize - (query + keys) as isize;
                        let is_seen =
                            distance.unsigned_abs() <= case.window[usize::from(distance > 0)];
                        let place = is_seen.then_some(([sequence, head, query, key], distance))?;
                        Some((row, function(scale * dot(q, &k[row.clone()]), place)?))
                    }));
                    let largest = seen
                        .iter()
                        .map(|(_, (score, _))| *score)
                        .fold(f64::NEG_INFINITY, f64::max);
                    let sum: f64 = seen
                        .iter()
                        .map(|(_, (score, _))| (score - largest).exp())
                        .sum();
                    let weight = |score: f64| (score - largest).exp() / sum;
                    log_sums[case.log_sum(sequence, head, query)] = largest + sum.ln();
                    let (output, d_q) = (&mut output[own()], &mut d_q[own()]);
                    for &(row, (score, _)) in &seen {
                        add_multiple(output, weight(score), &v[row.clone()]);
                    }
                    let mean = dot(output, d_output);
                    for &(row, (score, slope)) in &seen {
                        let d_dot =
                            scale * slope * weight(score) * (dot(d_output, &v[row.clone()]) - mean);
                        add_multiple(d_q, d_dot, &k[row.clone()]);
                        add_multiple(&mut d_k[row.clone()], d_dot, q);
                        add_multiple(&mut d_v[row.clone()], weight(score), d_output);
                    }
                }
            }
        }
        [output, log_sums, d_q, d_k, d_v]
    }

    /// Checks the first `count` results. Each has NaN just where it should, and otherwise is within
    /// a few roundings of its largest value.
    #[track_caller]
    pub fn compare(&self, count: usize, found: &Results, expected: &Results) {
        let epsilon = T::EPSILON.cast::<f64>();
        let names = [
            "the output",
            "the log-sums",
            "Q's gradient",
            "K's gradient",
            "V's gradient",
        ];
        let tolerances = [0.75 * epsilon, 2e-6, 1.5 * epsilon, 1.5 * epsilon, epsilon];
        for which in 0..count {
            let finite = expected[which].iter().filter(|value| value.is_finite());
            let allowed =
                tolerances[which] * finite.fold(2.0, |largest, value| value.abs().max(largest));
            for (index, (found, expected)) in found[which].iter().zip(&expected[which]).enumerate()
            {
                assert!(
                    found == expected
                        || (found - expected).abs() <= allowed
                        || found.is_nan() && expected.is_nan(),
                    "element {index} of {} is {found}, not {expected}, in {:?}",
                    names[which],
                    self.case
                );
            }
        }
    }

    /// Checks the forward pass, with no function.
    #[track_caller]
    pub fn check_forward(&self) -> Result<()> {
        let found = self.run(|mut to| {
            self.attention()?
                .launch_with_log_sums(&self.device, &mut to.output, to.log_sums)
        })?;
        self.compare(2, &found, &self.expected(|score, _| Some((score, 1.0))));
        Ok(())
    }

    /// Checks both passes, with no function.
    #[track_caller]
    pub fn check(&self) -> Result<()> {
        let found = self.run(|outputs| both_passes!(self.attention()?, &self.device, outputs))?;
        self.compare(5, &found, &self.expected(|score, _| Some((score, 1.0))));
        Ok(())
    }
}
