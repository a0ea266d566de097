//! The float functions that are written once for `f32` and `f64`, against the host's own.

use crate::device;
use crate::random::Rng;
use std::f64::consts::{FRAC_PI_2, SQRT_2};
use warpsmith::Result;
use warpsmith::prelude::*;

const ROUNDS: usize = 160;

/// Pairs for a float whose powers of two end at `range`.
fn inputs(range: f64, special: &[f64]) -> Vec<[f64; 2]> {
    let small = [0.0, 1e-20, 0.5, 1.0, 2.0, 2.5, 3.0, f64::INFINITY, f64::NAN];
    let special = small.iter().chain(special).flat_map(|&x| [x, -x]);
    let pairs = special
        .clone()
        .flat_map(|x| special.clone().map(move |y| [x, y]));
    let mut inputs = Vec::from_iter(pairs);
    let mut random = Rng(range as u64);
    let mut unit = || random.below(1 << 53) as f64 / 2f64.powi(52) - 1.0;
    for _ in 0..ROUNDS {
        let anywhere = unit() * (unit() * range * 1.05).exp2();
        let near_one = 1.0 + unit() * (-50.0 * unit().abs()).exp2();
        let near_an_axis = (unit().abs() * 40.0).exp2().round() * FRAC_PI_2;
        let xs = [anywhere, near_one, -near_one, near_an_axis, unit()];
        for x in xs.into_iter().chain([4.0 * unit(), range * 1.1 * unit()]) {
            inputs.push([x, x * 4.0 * unit()]);
        }
        // A power's error is greatest for a base near √2 and a result near the ends of the range.
        for x in [anywhere.abs(), near_one, SQRT_2 + 0.02 * unit()] {
            inputs.push([x, range * 1.05 * unit() / x.log2()]);
        }
    }
    inputs
}

macro_rules! functions {
    ($module:ident, $float:ident: $($name:ident($($y:ident)?))*) => {
        mod $module {
            use super::*;

            const NAMES: &[&str] = &[$(stringify!($name)),*];
            type Results = [$float; NAMES.len()];

            #[device]
            fn all(x: $float, y: $float) -> Results {
                [$(x.$name($({ let $y = y; $y })?)),*]
            }

            #[kernel]
            fn apply(inputs: &[[$float; 2]], results: &mut [Results]) {
                for i in grid_stride(inputs.len()) {
                    results[i] = all(inputs[i][0], inputs[i][1]);
                }
            }

            #[test]
            fn are_within_two_ulps_of_the_host() -> Result<()> {
                let least = $float::from_bits(1);
                let special = [least, 3.0 * least, $float::MIN_POSITIVE, $float::MAX];
                let inputs = inputs($float::MAX_EXP.into(), &special.map(f64::from));
                let inputs = Vec::from_iter(inputs.iter().map(|pair| pair.map(|x| x as $float)));
                let device = device();
                let mut results = device.zeros(inputs.len())?;
                apply::launch(&device, Grid::new(2, 64), &device.upload(&inputs)?, &mut results)?;
                for ([x, y], results) in inputs.into_iter().zip(results.to_vec()?) {
                    for ((name, got), host) in NAMES.iter().zip(results).zip(all(x, y)) {
                        let ulps = if host.is_finite() { 2 } else { 0 };
                        let is_close = got.to_bits().abs_diff(host.to_bits()) <= ulps;
                        assert!(
                            is_close || (got.is_nan() && host.is_nan()),
                            "`{name}` at {x:e}, {y:e} is {got:e}, and the host has {host:e}"
                        );
                    }
                }
                Ok(())
            }
        }
    };
}

functions! { doubles, f64:
    exp() exp2() exp_m1() powf(exponent) sinh() cosh() tanh() ln() log2() log10() ln_1p() asinh()
    acosh() atanh() sin() cos() tan() asin() acos() atan() atan2(other) cbrt() hypot(other)
}

functions! { singles, f32:
    exp_m1() sinh() cosh() log10() ln_1p() asinh() acosh() atanh() tan() asin() acos() atan()
    atan2(other) cbrt() hypot(other)
}

#[kernel(fast_math)]
fn familiar(x: &mut [f64; 8]) {
    *x = [
        x[0].powf(x[1]),
        x[1].exp2(),
        x[2].log10(),
        x[2].cbrt(),
        x[3].log2(),
        x[1].hypot(x[4]),
        x[5].sin(),
        x[6].cos(),
    ];
}

#[test]
fn familiar_and_hardest_values_are_exact_even_under_fast_math() -> Result<()> {
    // No `f64` is closer to a multiple of π/2. Its cosine is from arithmetic of 1,500 bits.
    let hardest = 6_381_956_970_095_103.0 * 2f64.powi(797);
    let device = device();
    let mut x = device.upload(&[10.0, 3.0, 1e15, 5e-324, 4.0, 1e22, hardest, 0.0])?;
    familiar::launch(&device, Grid::new(1, 1), &mut x)?;
    let x = x.to_vec()?;
    assert_eq!(x[..6], [1000.0, 8.0, 15.0, 1e5, -1074.0, 5.0]);
    assert_eq!(
        x[6..],
        [-0.852_200_849_767_188_8, -4.687_165_924_254_628e-19]
    );

    let compiled = familiar::compile(Arch::SM_80)?;
    for unwanted in [".local", "call", "exit;"] {
        assert!(!compiled.ptx().contains(unwanted), "{unwanted}");
    }
    Ok(())
}
