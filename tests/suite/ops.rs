//! The library's memory-bound kernels, against the same in `f64`.

use crate::random::mix;
use crate::{device, fails};
use warpsmith::ops::{self, Element};
use warpsmith::prelude::*;
use warpsmith::{Result, TensorView, TensorViewMut};

/// What an output holds where nothing should be written.
const UNTOUCHED: f32 = -77.0;

/// Seeded values in `-4.0..4.0`.
fn noise(index: usize) -> f32 {
    (mix(index as u64) >> 52) as f32 / 512.0 - 4.0
}

/// A layout, and how far into its buffer it starts.
type Placed = (Layout, usize);

fn placed(text: &str) -> Placed {
    let (layout, start) = text.split_once('+').unwrap_or((text, "0"));
    (layout.parse().unwrap(), start.parse().unwrap())
}

/// The offsets of each row.
fn rows((layout, start): Placed) -> Vec<Vec<usize>> {
    let len = layout.mode(layout.rank() - 1).size();
    let count = layout.size().checked_div(len).unwrap_or(0);
    (0..count)
        .map(|row| {
            (0..len)
                .map(|column| start + layout.offset(row + column * count))
                .collect()
        })
        .collect()
}

/// Checks each row of the output, and that nothing else is written. The reference also gives the
/// scale of each error.
#[track_caller]
fn check<T: Element>(
    (input, output): (&str, &str),
    value: impl Fn(usize) -> f32,
    run: impl Fn(&Device, &TensorView<T>, &mut TensorViewMut<T>) -> Result<()>,
    reference: impl Fn(&[f64]) -> Vec<(f64, f64)>,
) -> Result<()> {
    let device = device();
    let from = placed(input);
    let to = placed(output);
    let values: Vec<T> = (0..from.1 + from.0.cosize())
        .map(|index| T::from_f32(value(index)))
        .collect();
    let x = device.upload(&values)?;
    let mut y = device.upload(&vec![T::from_f32(UNTOUCHED); to.1 + to.0.cosize() + 9])?;
    run(
        &device,
        &x.slice(from.1..)?.view(from.0)?,
        &mut y.slice_mut(to.1..)?.view_mut(to.0)?,
    )?;
    let mut found: Vec<f64> = y.to_vec()?.into_iter().map(Scalar::cast).collect();
    for (from, to) in rows(from).iter().zip(rows(to)) {
        let row: Vec<f64> = from.iter().map(|&at| values[at].cast()).collect();
        for (at, (expected, scale)) in to.into_iter().zip(reference(&row)) {
            let found = std::mem::replace(&mut found[at], UNTOUCHED.into());
            // The second term is half the gap between the smallest `f16`s.
            let floor = if T::MAX.cast::<f64>() < 1e5 {
                3e-8
            } else {
                1e-37
            };
            let allowed = expected.abs() * T::EPSILON.cast::<f64>() * 0.5 + floor + scale * 4e-6;
            let agrees =
                (found - expected).abs() <= allowed || (found.is_nan() && expected.is_nan());
            assert!(
                agrees,
                "{input} to {output}: {found} at {at} is not {expected}"
            );
        }
    }
    assert!(
        found.iter().all(|&rest| rest == f64::from(UNTOUCHED)),
        "{input} to {output} wrote between the rows"
    );
    Ok(())
}

/// Empty, tiny, ragged, padded, misaligned, strided, transposed, batched and broadcast.
const AWKWARD: [(&str, &str); 12] = [
    ("(0,5):(5,1)", "(0,5):(5,1)"),
    ("(3,0):(1,1)", "(3,0):(1,1)"),
    ("1:1", "1:1"),
    ("(131,3):(3,1)", "(131,3):(3,1)"),
    ("(5,64):(64,1)", "(5,64):(72,1)"),
    ("(7,333):(336,1)", "(7,333):(344,1)"),
    ("(3,1030):(1031,1)+1", "(3,1030):(1032,1)"),
    ("(2,4096):(4096,1)", "(2,4096):(4096,1)"),
    ("(6,50):(1,6)", "(6,50):(150,3)+2"),
    ("(2,3,40):(200,48,1)", "(2,3,40):(120,40,1)"),
    ("(3,40):(0,1)", "(3,40):(40,1)"),
    ("(2,40001):(40008,1)", "(2,40001):(40008,1)"),
];

fn softmax(row: &[f64]) -> Vec<(f64, f64)> {
    let top = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let sum: f64 = row.iter().map(|x| (x - top).exp()).sum();
    row.iter()
        .map(|x| (x - top).exp() / sum)
        .map(|y| (y, y))
        .collect()
}

fn check_softmax<T: Element>(layouts: (&str, &str), value: impl Fn(usize) -> f32) -> Result<()> {
    check::<T>(
        layouts,
        value,
        |device, x, y| ops::softmax(device, x, y),
        softmax,
    )
}

fn check_rms_norm<T: Element>(layouts: (&str, &str)) -> Result<()> {
    let weight = |index| T::from_f32(noise(index + 7));
    let run = |device: &Device, x: &TensorView<T>, y: &mut TensorViewMut<T>| {
        let len = x.layout().mode(x.layout().rank() - 1).size();
        let weights = device.upload(&(0..len).map(weight).collect::<Vec<_>>())?;
        ops::rms_norm(device, x, &weights.view(Layout::new(len, 1))?, y, 0.25)
    };
    check(layouts, noise, run, |row| {
        let root = (row.iter().map(|x| x * x).sum::<f64>() / row.len() as f64 + 0.25).sqrt();
        row.iter()
            .enumerate()
            .map(|(index, x)| x / root * weight(index).cast::<f64>())
            .map(|y| (y, y.abs()))
            .collect()
    })
}

fn check_layer_norm<T: Element>(
    layouts: (&str, &str),
    value: impl Fn(usize) -> f32,
    epsilon: f32,
) -> Result<()> {
    let term = |seed: usize, index| T::from_f32(noise(index + seed));
    let run = |device: &Device, x: &TensorView<T>, y: &mut TensorViewMut<T>| {
        let len = x.layout().mode(x.layout().rank() - 1).size();
        let [weight, bias] = [7, 9]
            .map(|seed| device.upload(&Vec::from_iter((0..len).map(|index| term(seed, index)))));
        let vector = Layout::new(len, 1);
        ops::layer_norm(
            device,
            x,
            &weight?.view(vector)?,
            &bias?.view(vector)?,
            y,
            epsilon,
        )
    };
    check(layouts, value, run, |row| {
        let mean = row.iter().sum::<f64>() / row.len() as f64;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64;
        let root = (variance + f64::from(epsilon)).sqrt();
        let expected = |(index, x): (usize, &f64)| {
            let [weight, bias] = [7, 9].map(|seed| term(seed, index).cast::<f64>());
            (
                (x - mean) / root * weight + bias,
                (x.abs() + mean.abs() + root) / root * weight.abs() + bias.abs(),
            )
        };
        row.iter().enumerate().map(expected).collect()
    })
}

fn check_scan<T: Element>(layouts: (&str, &str)) -> Result<()> {
    let running = |row: &[f64]| {
        let step = |(sum, most): &mut (f64, f64), x: &f64| {
            *sum += x;
            *most = most.max(sum.abs());
            Some((*sum, *most))
        };
        row.iter().scan((0.0, 4.0), step).collect()
    };
    check::<T>(
        layouts,
        noise,
        |device, x, y| ops::scan(device, x, y),
        running,
    )
}

type Check = fn((&str, &str)) -> Result<()>;

/// Every layout in one type, and each third in each of the others.
fn in_each_type(checks: [Check; 3]) -> Result<()> {
    AWKWARD.into_iter().try_for_each(checks[0])?;
    AWKWARD
        .into_iter()
        .skip(5)
        .step_by(3)
        .try_for_each(checks[1])?;
    AWKWARD
        .into_iter()
        .skip(3)
        .step_by(3)
        .try_for_each(checks[2])
}

#[test]
fn softmax_is_right_for_awkward_shapes() -> Result<()> {
    in_each_type([
        |layouts| check_softmax::<bf16>(layouts, noise),
        |layouts| check_softmax::<f32>(layouts, noise),
        |layouts| check_softmax::<f16>(layouts, noise),
    ])
}

#[test]
fn softmax_is_stable_for_huge_values_and_minus_infinity() -> Result<()> {
    let layouts = ("(6,2048):(2048,1)", "(6,2048):(2048,1)");
    let value = |index: usize| match (index / 2048, index % 2048) {
        (0, column) => [3e38, -3e38, 2.9e38][column % 3],
        (1, _) => 1e7 + noise(index).round(),
        (2, 2040) => -3e38,
        (3, ..1500) | (2 | 4, _) => f32::NEG_INFINITY,
        (5, 77) => f32::NAN,
        _ => noise(index),
    };
    check_softmax::<f32>(layouts, value).and_then(|()| check_softmax::<bf16>(layouts, value))
}

#[test]
fn rms_norm_is_right_for_awkward_shapes() -> Result<()> {
    in_each_type([
        check_rms_norm::<f16>,
        check_rms_norm::<bf16>,
        check_rms_norm::<f32>,
    ])
}

#[test]
fn layer_norm_is_right_for_awkward_shapes() -> Result<()> {
    in_each_type([
        |layouts| check_layer_norm::<bf16>(layouts, noise, 0.25),
        |layouts| check_layer_norm::<f32>(layouts, noise, 0.25),
        |layouts| check_layer_norm::<f16>(layouts, noise, 0.25),
    ])
}

#[test]
fn layer_norm_takes_large_means_and_extreme_values() -> Result<()> {
    let layouts = ("(3,300):(300,1)", "(3,300):(300,1)");
    check_layer_norm::<f32>(layouts, |index| 1e4 + noise(index), 1e-5)?;
    check_layer_norm::<f32>(layouts, |index| 1e-30 * noise(index), 0.0)?;
    check_layer_norm::<f32>(
        layouts,
        |index| if index % 7 == 0 { -3e38 } else { 3e38 },
        1e-5,
    )
}

#[test]
fn rows_that_start_anywhere_are_right() -> Result<()> {
    let both = |layout| (layout, layout);
    check_softmax::<bf16>(both("(17,257):(257,1)+3"), noise)?;
    check_rms_norm::<f32>(both("(9,130):(131,1)+1"))?;
    check_layer_norm::<bf16>(both("(17,263):(263,1)+3"), noise, 0.25)?;
    check_layer_norm::<bf16>(both("(17,319):(319,1)"), noise, 0.25)?;
    check_layer_norm::<f16>(both("(5,1025):(1025,1)"), noise, 0.25)?;
    check_layer_norm::<bf16>(both("(2,50257):(50257,1)"), noise, 0.25)
}

/// So many elements get shifted copies of the weight and the bias.
#[test]
#[ignore = "it needs a GPU, or a simulator with its checks off"]
fn many_rows_that_start_anywhere_are_right() -> Result<()> {
    let both = |layout| (layout, layout);
    check_layer_norm::<bf16>(both("(3745,1121):(1121,1)+5"), noise, 0.25)?;
    check_rms_norm::<f32>(both("(129,33001):(33003,1)+1"))?;
    check_rms_norm::<f16>(both("(128,50257):(50257,1)"))
}

#[test]
fn scan_is_right_for_awkward_shapes() -> Result<()> {
    in_each_type([check_scan::<f32>, check_scan::<f16>, check_scan::<bf16>])
}

#[test]
fn rows_of_many_chunks_are_right() -> Result<()> {
    let both = |layout| (layout, layout);
    check_softmax::<bf16>(both("131072:1"), noise)?;
    check_softmax::<f16>(("65539:1+1", "65539:1"), noise)?;
    check_softmax::<f32>(both("270001:1"), noise)?;
    check_rms_norm::<bf16>(both("270001:1"))?;
    check_scan::<f32>(both("1100001:1"))
}

#[test]
fn sum_is_right_for_awkward_shapes() -> Result<()> {
    fn check_sum<T: Element>((layout, _): (&str, &str)) -> Result<()> {
        let device = device();
        let (layout, start) = placed(layout);
        let values: Vec<T> = (0..start + layout.cosize())
            .map(|index| T::from_f32(noise(index) + 1.0))
            .collect();
        let x = device.upload(&values)?;
        let mut total = device.upload(&[UNTOUCHED])?;
        ops::sum(&device, &x.slice(start..)?.view(layout)?, &mut total)?;
        let expected: f64 = rows((layout, start))
            .concat()
            .into_iter()
            .map(|at| values[at].cast::<f64>())
            .sum();
        let found = f64::from(total.to_vec()?[0]);
        assert!(
            (found - expected).abs() <= 1e-6 * layout.size() as f64,
            "{layout}: {found} is not {expected}"
        );
        Ok(())
    }
    in_each_type([check_sum::<f32>, check_sum::<bf16>, check_sum::<f16>])
}

#[test]
fn transpose_moves_every_element_and_no_other() -> Result<()> {
    fn check_transpose<T: Scalar>(input: &str, output: &str) -> Result<()> {
        let device = device();
        let (from, skipped) = placed(input);
        let (to, start) = placed(output);
        let values: Vec<T> = (0..skipped + from.cosize())
            .map(|index| T::from_f32(noise(index) * 30.0))
            .collect();
        let mut expected = vec![T::ONE; start + to.cosize() + 9];
        let x = device.upload(&values)?;
        let mut y = device.upload(&expected)?;
        ops::transpose(
            &device,
            &x.slice(skipped..)?.view(from)?,
            &mut y.slice_mut(start..)?.view_mut(to)?,
        )?;
        (0..from.size()).for_each(|i| {
            expected[start + to.transposed().offset(i)] = values[skipped + from.offset(i)]
        });
        assert!(y.to_vec()? == expected, "{input} to {output}");
        Ok(())
    }
    check_transpose::<f32>("(0,3):(3,1)", "(3,0):(1,1)")?;
    check_transpose::<f32>("(130,68):(68,1)", "(68,130):(132,1)")?;
    check_transpose::<f32>("(1,70):(70,1)+1", "(70,1):(1,1)")?;
    check_transpose::<bf16>("(72,200):(200,1)", "(200,72):(72,1)")?;
    check_transpose::<f16>("(67,129):(131,1)", "(129,67):(136,2)+3")?;
    check_transpose::<f64>("(65,70):(1,66)", "(70,65):(66,1)")?;
    check_transpose::<i8>("(130,144):(144,1)", "(144,130):(144,1)")
}

#[test]
fn shapes_that_do_not_fit_are_refused() -> Result<()> {
    let device = device();
    let x = device.zeros::<f32>(24)?;
    let mut y = device.zeros::<f32>(24)?;
    let wide = Layout::row_major((4, 6));
    let tall = Layout::row_major((6, 4));
    let kind = ErrorKind::InvalidArgument;
    let view = x.view(wide)?;
    fails(
        ops::softmax(&device, &view, &mut y.view_mut(tall)?),
        kind,
        &["`softmax`", "(4,6) and (6,4)"],
    );
    fails(
        ops::transpose(&device, &view, &mut y.view_mut(wide)?),
        kind,
        &["(4,6) and (4,6)"],
    );
    fails(
        ops::rms_norm(&device, &view, &view, &mut y.view_mut(wide)?, 0.0),
        kind,
        &["a row's 6 elements"],
    );
    fails(
        ops::scan(
            &device,
            &view,
            &mut y.view_mut(Layout::row_major((4, (2, 3))))?,
        ),
        kind,
        &["one stride"],
    );
    fails(
        ops::scan(
            &device,
            &view,
            &mut y.view_mut(Layout::new((4, 6), (0, 1)))?,
        ),
        kind,
        &["a stride of 0"],
    );
    fails(ops::sum(&device, &view, &mut y), kind, &["has 24 elements"]);
    Ok(())
}

#[kernel]
fn fill(x: &mut [bf16], len: usize) {
    grid_stride(x.len()).for_each(|i| x[i] = bf16::from_f32(((i / len + i % len) % 8) as f32));
}

#[test]
#[ignore = "needs a GPU"]
fn tensors_of_over_two_to_the_thirty_two_elements_are_right() -> Result<()> {
    let device = Device::gpu(0)?;
    let count = (1 << 16) + 8;
    let len = 1 << 16;
    let mut x = device.zeros(count * len)?;
    let mut y = device.zeros(count * len)?;
    let mut total = device.zeros(1)?;
    fill::launch(&device, Grid::new(4096, 256), &mut x, len)?;
    let x = x.view(Layout::row_major((count, len)))?;
    let last = count * len - 2..;
    let end = |y: &Buffer<bf16>| {
        Ok(y.slice(last.clone())?
            .to_vec()?
            .into_iter()
            .map(f32::from)
            .collect::<Vec<_>>())
    };
    ops::transpose(
        &device,
        &x,
        &mut y.view_mut(Layout::row_major((len, count)))?,
    )?;
    assert_eq!(end(&y)?, [5.0, 6.0]);
    ops::softmax(&device, &x, &mut y.view_mut(x.layout())?)?;
    let expected = softmax(
        &(0..len)
            .map(|i| ((count - 1 + i) % 8) as f64)
            .collect::<Vec<_>>(),
    )[len - 1]
        .0;
    assert!((f64::from(end(&y)?[1]) / expected - 1.0).abs() < 4e-3);
    ops::scan(&device, &x, &mut y.view_mut(x.layout())?)?;
    assert_eq!(end(&y)?[1], 3.5 * len as f32);
    ops::sum(&device, &x, &mut total)?;
    total
        .to_vec()
        .map(|total| assert!((total[0] / (count * len) as f32 - 3.5).abs() < 1e-4))
}

#[test]
fn rms_norm_takes_values_whose_squares_overflow_or_underflow() -> warpsmith::Result<()> {
    let device = device();
    for (len, value, epsilon) in [
        (8, 1e20, 1e-6),
        (8, 1e-25, 0.0),
        (5000, f32::MAX, 1e-6),
        (5000, -1e-30, 0.0),
    ] {
        let row = Layout::new(len, 1);
        let x = device.upload(&vec![value; len])?;
        let weight = device.upload(&vec![2.0f32; len])?;
        let mut y = device.zeros(len)?;
        ops::rms_norm(
            &device,
            &x.view(row)?,
            &weight.view(row)?,
            &mut y.view_mut(row)?,
            epsilon,
        )?;
        assert!(
            y.to_vec()?
                .iter()
                .all(|y| (y - 2f32.copysign(value)).abs() < 1e-4),
            "{len} times {value}"
        );
    }
    Ok(())
}

#[test]
fn a_long_scan_gives_the_same_bits_under_every_schedule() -> warpsmith::Result<()> {
    let mut rng = crate::random::Rng(1);
    let values = Vec::from_iter(
        (0..300_000).map(|index| rng.below(1 << 24) as f32 * 1.37f32.powi(index / 32_768 * 5 % 7)),
    );
    let row = Layout::new(values.len(), 1);
    let scan = |seed| {
        let device = Simulator::new().checks(false).seed(seed).open()?;
        let mut y = device.zeros::<f32>(values.len())?;
        ops::scan(
            &device,
            &device.upload(&values)?.view(row)?,
            &mut y.view_mut(row)?,
        )
        .and_then(|()| y.to_vec())
    };
    let first = scan(0)?;
    (1..6).try_for_each(|seed| scan(seed).map(|sums| assert!(sums == first)))
}

#[test]
fn a_gemm_with_an_alpha_of_zero_does_not_read_its_factors() -> warpsmith::Result<()> {
    let device = device();
    let square = Layout::row_major((16, 16));
    let a = device.upload(&[bf16::NAN; 256])?;
    let mut c = device.upload(&[3.0f32; 256])?;
    ops::Gemm::new(a.view(square)?, a.view(square)?)
        .scaled(0.0, 2.0)
        .launch(&device, &mut c.view_mut(square)?)?;
    assert_eq!(c.to_vec()?, [6.0; 256]);
    Ok(())
}
