//! The float functions, against the host's in `f64`. `--nocapture` shows the worst error of each.

use std::f32::consts::{FRAC_PI_2, PI};
use warpsmith::approx;
use warpsmith::prelude::*;

const SAMPLES: usize = 8192;

/// Launches a kernel that applies a closure to slices, and gives a `Result` of its outputs.
macro_rules! try_map {
    ($($option:ident,)? |$x:ident: $float:ty, $y:tt: $second:ty| $body:expr, $xs:expr, $ys:expr) => {{
        #[kernel($($option)?)]
        fn apply(xs: &[$float], ys: &[$second], out: &mut [$float]) {
            let i = global_thread_index();
            if i < out.len() {
                let $x = xs[i];
                let $y = ys[i];
                out[i] = $body;
            }
        }
        let device = crate::device();
        let (xs, ys) = (device.upload::<$float>($xs).unwrap(), device.upload::<$second>($ys).unwrap());
        let mut out = device.zeros::<$float>(xs.len()).unwrap();
        apply::launch(&device, Grid::cover(xs.len()), &xs, &ys, &mut out).and_then(|()| out.to_vec())
    }};
}

/// The outputs of a closure of one `f32`, or of two values.
macro_rules! map {
    ($($option:ident,)? |$x:ident| $body:expr, $xs:expr) => {
        try_map!($($option,)? |$x: f32, _: f32| $body, $xs, $xs).unwrap()
    };
    ($($arguments:tt)*) => {
        try_map!($($arguments)*).unwrap()
    };
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    fn any(&mut self) -> f32 {
        f32::from_bits(self.bits() as u32)
    }

    fn between(&mut self, low: f32, high: f32) -> f32 {
        (f64::from(low) + f64::from(high - low) * (self.bits() as f64 / u64::MAX as f64)) as f32
    }
}

fn special() -> Vec<f32> {
    let small = [
        0.0,
        f32::from_bits(1),
        1e-40,
        f32::MIN_POSITIVE,
        1e-20,
        0.5,
        1f32.next_down(),
        1.0,
        1f32.next_up(),
    ];
    let large = [
        2.0,
        2.5,
        3.0,
        6.0,
        8_388_607.5,
        16_777_215.0,
        16_777_216.0,
        1e30,
        f32::MAX,
        f32::INFINITY,
        f32::NAN,
    ];
    small
        .into_iter()
        .chain(large)
        .flat_map(|x| [x, -x])
        .collect()
}

fn special_pairs() -> (Vec<f32>, Vec<f32>) {
    special()
        .into_iter()
        .flat_map(|x| special().into_iter().map(move |y| (x, y)))
        .unzip()
}

fn uniform(low: f32, high: f32) -> Vec<f32> {
    let mut random = Random(high.to_bits().into());
    (0..SAMPLES).map(|_| random.between(low, high)).collect()
}

/// The special values, a sweep of all floats, random ones in a range, and the neighbours of some of
/// both signs.
fn inputs(low: f32, high: f32, edges: &[f32]) -> Vec<f32> {
    let sweep = (0..=u32::MAX)
        .step_by(u32::MAX as usize / SAMPLES)
        .map(f32::from_bits);
    let near = edges
        .iter()
        .flat_map(|edge| edge.to_bits() - 16..=edge.to_bits() + 16)
        .map(f32::from_bits);
    special()
        .into_iter()
        .chain(sweep)
        .chain(uniform(low, high))
        .chain(near.flat_map(|x| [x, -x]))
        .collect()
}

/// The error in units of the last place. A wrong sign or a wrong NaN is infinitely far, and
/// infinity stands for 2^128.
fn ulps(got: f32, exact: f64) -> f64 {
    if got.is_nan() && exact.is_nan() {
        return 0.0;
    }
    let special = exact == 0.0 || !exact.is_finite();
    if got.is_nan()
        || got.is_sign_negative() != exact.is_sign_negative()
        || (special && f64::from(got) != exact)
    {
        return f64::INFINITY;
    }
    let [got, exact] = [f64::from(got), exact].map(|x| x.abs().min(2f64.powi(128)));
    let binade = exact
        .clamp(f32::MIN_POSITIVE.into(), f32::MAX.into())
        .to_bits()
        & f64::INFINITY.to_bits();
    (got - exact).abs() / (f64::from_bits(binade) * f64::from(f32::EPSILON))
}

fn absolute(got: f32, exact: f64) -> f64 {
    (f64::from(got) - exact).abs()
}

fn relative(got: f32, exact: f64) -> f64 {
    absolute(got, exact) / exact.abs()
}

/// Absolute where the result is within ±1, and relative elsewhere.
fn mixed(got: f32, exact: f64) -> f64 {
    absolute(got, exact) / exact.abs().max(1.0)
}

#[track_caller]
fn assert_worst<T: std::fmt::Debug>(
    name: &str,
    errors: impl Iterator<Item = (f64, T)>,
    bound: f64,
) {
    let (worst, input) = errors
        .max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()))
        .unwrap();
    println!("{name}: worst error {worst:.3e} at {input:?}, bound {bound:.3e}");
    assert!(
        worst <= bound,
        "{name} is off by {worst} at {input:?}, but the bound is {bound}"
    );
}

/// Asserts a bound on the error of a closure on the device, against the host's method or a given
/// function.
macro_rules! assert_error {
    ($($option:ident,)? .$method:ident(), $($rest:tt)*) => {
        assert_error!($($option,)? |x| x.$method(), f64::$method, $($rest)*)
    };
    ($($option:ident,)? |$x:ident| $body:expr, $exact:expr, $xs:expr, $measure:ident <= $bound:expr) => {{
        let xs: &[f32] = &$xs;
        let got = map!($($option,)? |$x| $body, xs);
        let errors = xs.iter().zip(got).map(|(&x, got)| ($measure(got, $exact(f64::from(x))), x));
        let name = concat!($(stringify!($option), " ",)? stringify!($body), ", ", stringify!($measure));
        assert_worst(&name.replace(" ()", "()"), errors, $bound);
    }};
}

/// Asserts that a closure gives the host's bits, or NaN where the host does.
macro_rules! assert_exact {
    ($($option:ident,)? |$x:ident: $float:ty, $y:tt: $second:ty| $body:expr, $xs:expr, $ys:expr) => {{
        let got = map!($($option,)? |$x: $float, $y: $second| $body, $xs, $ys);
        for ((&$x, &second), got) in $xs.iter().zip($ys).zip(got) {
            let $y = second;
            let host: $float = $body;
            let same = got.to_bits() == host.to_bits() || (got.is_nan() && host.is_nan());
            assert!(same, "`{}` of {:?} and {second:?} is {got:?}, not {host:?}", stringify!($body), $x);
        }
    }};
}

#[test]
fn exponentials_are_within_their_bounds() {
    assert_error!(.exp(), inputs(-105.0, 90.0, &[87.336_55, 88.029_69, 88.722_84, 103.972_08]), ulps <= 3.5);
    assert_error!(.exp2(), inputs(-152.0, 130.0, &[126.0, 128.0, 149.0, 150.0]), ulps <= 2.5);
    assert_error!(.tanh(), inputs(-2.0, 2.0, &[0.7, 9.01, 44.0]), ulps <= 2.5);
}

#[test]
fn logarithms_are_within_one_ulp() {
    let xs = inputs(
        0.25,
        4.0,
        &[
            f32::MIN_POSITIVE,
            2.0 / 3.0,
            0.5f32.sqrt(),
            1.0,
            4.0 / 3.0,
            2f32.sqrt(),
        ],
    );
    assert_error!(.ln(), xs, ulps <= 1.0);
    assert_error!(.log2(), xs, ulps <= 1.0);
}

#[test]
fn sine_and_cosine_are_within_two_ulps_at_any_size() {
    // The last three lie unusually close to a multiple of π/2.
    let edges = [
        FRAC_PI_2,
        PI,
        131_072.0,
        252.898_21,
        2.199_938_5e10,
        7.729_179e28,
    ];
    let mut xs = inputs(-10.0, 10.0, &edges);
    xs.extend(uniform(-200_000.0, 200_000.0));
    xs.extend(
        (1..100_000)
            .step_by(23)
            .map(|n| (f64::from(n) * std::f64::consts::FRAC_PI_2) as f32),
    );
    assert_error!(.sin(), xs, ulps <= 2.0);
    assert_error!(.cos(), xs, ulps <= 2.0);
}

#[test]
fn sine_and_cosine_never_pass_one() {
    let peak: Vec<_> = (FRAC_PI_2.to_bits() - 4096..FRAC_PI_2.to_bits() + 4096)
        .map(f32::from_bits)
        .collect();
    for values in [
        map!(|x| x.sin(), &peak),
        map!(|x| x.cos(), &uniform(0.0, 1e-3)),
    ] {
        assert_eq!(values.into_iter().fold(0.0, f32::max), 1.0);
    }
}

#[test]
fn powf_is_within_two_ulps_with_every_special_case() {
    let (mut xs, mut ys) = special_pairs();
    let mut random = Random(1);
    for _ in 0..SAMPLES {
        // The error is greatest for a base near √2 and a result near the ends of the range.
        for x in [
            random.any(),
            random.between(0.5, 2.0),
            random.between(1.38, 1.44),
        ] {
            let y = random.between(-155.0, 135.0) / x.abs().log2();
            xs.push(x);
            ys.push(if x < 0.0 { y.round() } else { y });
        }
    }
    let got = map!(|x: f32, y: f32| x.powf(y), &xs, &ys);
    let errors = xs
        .iter()
        .zip(ys)
        .zip(got)
        .map(|((&x, y), got)| (ulps(got, f64::from(x).powf(y.into())), (x, y)));
    assert_worst("x.powf(y), ulps", errors, 2.0);
}

#[test]
fn familiar_values_are_exact() {
    assert_eq!(
        map!(|x| x.exp(), &[0.0, -0.0, -200.0, 89.0]),
        [1.0, 1.0, 0.0, f32::INFINITY]
    );
    assert_eq!(map!(|x| x.cos(), &[0.0, PI]), [1.0, -1.0]);
    assert_eq!(map!(|x| x.tanh(), &[20.0, f32::NEG_INFINITY]), [1.0, -1.0]);

    let exponents: Vec<_> = (-149..128).map(|n| n as f32).collect();
    let powers: Vec<_> = (-149..128).map(|n| 2f64.powi(n) as f32).collect();
    // The hardware squares its way to the 23 subnormal powers, which may round.
    assert_eq!(map!(|x| x.exp2(), &exponents[23..]), powers[23..]);
    assert_eq!(map!(|x| 2f32.powf(x), &exponents), powers);
    assert_eq!(map!(|x| x.log2(), &powers), exponents);
    assert_eq!(
        map!(|x| x.powf(3.0), &[-3.0, 5.0, 10.0]),
        [-27.0, 125.0, 1000.0]
    );

    let xs = [f32::NAN, 1.0, -1.0];
    let ys = [0.0, f32::NAN, f32::INFINITY];
    assert_eq!(map!(|x: f32, y: f32| x.powf(y), &xs, &ys), [1.0; 3]);
}

#[test]
fn powi_has_the_bits_of_the_host() {
    let exponents = [
        i32::MIN,
        -1000,
        -7,
        -2,
        -1,
        0,
        1,
        2,
        3,
        10,
        77,
        1 << 20,
        i32::MAX,
    ];
    let bases = special()
        .into_iter()
        .chain(uniform(-3.0, 3.0).into_iter().take(100));
    let (xs, ns): (Vec<_>, Vec<_>) = bases.flat_map(|x| exponents.map(|n| (x, n))).unzip();
    assert_exact!(|x: f32, n: i32| x.powi(n), &xs, &ns);
    assert_exact!(|x: f32, _: i32| x.powi(-5), &xs, &ns);
    let xs: Vec<_> = xs.into_iter().map(f64::from).collect();
    assert_exact!(|x: f64, n: i32| x.powi(n), &xs, &ns);
}

#[test]
fn remainder_of_f32_is_exact() {
    let (mut xs, mut ys) = special_pairs();
    let mut random = Random(2);
    for _ in 0..SAMPLES / 4 {
        let y = random.between(-10.0, 10.0);
        let multiple = y * (random.bits() >> (36 + random.bits() % 28)) as f32;
        xs.extend([
            random.any(),
            random.between(-100.0, 100.0),
            multiple,
            multiple.next_down(),
        ]);
        ys.extend([random.any(), y, y, y]);
    }
    assert_exact!(|x: f32, y: f32| x % y, &xs, &ys);
    assert_exact!(|x: f32, _: f32| x % 3.0, &xs, &ys);
    assert_exact!(fast_math, |x: f32, y: f32| x % y, &xs, &ys);
}

#[test]
fn remainder_of_f64_is_exact() {
    let extremes = [
        f64::from_bits(1),
        f64::from_bits(3),
        f64::MIN_POSITIVE,
        f64::MAX,
    ];
    let special: Vec<_> = special()
        .into_iter()
        .map(f64::from)
        .chain(extremes)
        .collect();
    let (mut xs, mut ys): (Vec<_>, Vec<_>) = special
        .iter()
        .flat_map(|&x| special.iter().map(move |&y| (x, y)))
        .unzip();
    let mut random = Random(3);
    for _ in 0..SAMPLES / 8 {
        let [x, y, subnormal] =
            [0, 0, 12 + random.bits() % 52].map(|shift| f64::from_bits(random.bits() >> shift));
        let multiple = y * (random.bits() >> (random.bits() % 64)) as f64;
        xs.extend([x, x, multiple, multiple.next_down()]);
        ys.extend([y, subnormal, y, y]);
    }
    assert_exact!(|x: f64, y: f64| x % y, &xs, &ys);
    assert_exact!(fast_math, |x: f64, y: f64| x % y, &xs, &ys);
}

#[test]
fn approximations_are_within_the_errors_of_the_hardware() {
    let positive = [uniform(0.01, 4.0), uniform(1.0, 1e30)].concat();
    let turn = uniform(-2.0 * PI, 2.0 * PI);
    assert_error!(
        |x| approx::exp2(x),
        f64::exp2,
        uniform(-125.0, 127.0),
        ulps <= 2.5
    );
    assert_error!(
        |x| approx::log2(x),
        f64::log2,
        positive,
        mixed <= 2f64.powi(-22)
    );
    assert_error!(
        |x| approx::sin(x),
        f64::sin,
        turn,
        absolute <= 2f64.powi(-20)
    );
    assert_error!(
        |x| approx::cos(x),
        f64::cos,
        turn,
        absolute <= 2f64.powi(-20)
    );
    assert_error!(
        |x| approx::tanh(x),
        f64::tanh,
        turn,
        relative <= 2f64.powi(-11)
    );
    assert_error!(|x| approx::recip(x), f64::recip, positive, ulps <= 1.5);
    assert_error!(
        |x| approx::sqrt(x),
        f64::sqrt,
        positive,
        relative <= 2f64.powi(-23)
    );
    assert_error!(
        |x| approx::rsqrt(x),
        |x: f64| x.sqrt().recip(),
        positive,
        relative <= 2f64.powf(-22.9)
    );
    assert_error!(
        |x| approx::div(7.0, x),
        |x: f64| 7.0 / x,
        positive,
        ulps <= 2.5
    );
}

#[test]
fn approximations_flush_subnormal_numbers() {
    assert_eq!(map!(|x| approx::exp2(x), &[-130.0]), [0.0]);
    assert_eq!(
        map!(|x| approx::recip(x), &[-1e-38, f32::MAX]),
        [f32::NEG_INFINITY, 0.0]
    );
}

#[test]
fn fast_math_is_as_accurate_as_the_approximations() {
    let positive = uniform(0.1, 10.0);
    let turn = uniform(-2.0 * PI, 2.0 * PI);
    assert_error!(fast_math, .exp(), uniform(-10.0, 10.0), ulps <= 2.5 + 1.2 * 10.0);
    assert_error!(fast_math, .exp2(), uniform(-125.0, 127.0), ulps <= 2.5);
    assert_error!(fast_math, .ln(), positive, mixed <= 2f64.powi(-21));
    assert_error!(fast_math, .log2(), positive, mixed <= 2f64.powi(-22));
    assert_error!(fast_math, .sin(), turn, absolute <= 2f64.powi(-20));
    assert_error!(fast_math, .cos(), turn, absolute <= 2f64.powi(-20));
    assert_error!(fast_math, .tanh(), turn, relative <= 2f64.powi(-11));
    assert_error!(
        fast_math,
        |x| x.powf(2.5),
        |x: f64| x.powf(2.5),
        positive,
        relative <= 2f64.powi(-18)
    );
    assert_error!(
        fast_math,
        |x| (-x).powf(3.0),
        |x: f64| -x.powi(3),
        positive,
        relative <= 2f64.powi(-18)
    );
}

#[test]
fn fast_math_uses_the_approximations() {
    #[kernel(fast_math)]
    fn all(x: &mut [f32; 8]) {
        *x = [
            x[0].exp(),
            x[1].exp2(),
            x[2].ln(),
            x[3].log2(),
            x[4].sin(),
            x[5].cos(),
            x[6].tanh(),
            x[7].powf(2.0),
        ];
    }
    let ptx = all::compile(warpsmith::Arch::SM_80)
        .unwrap()
        .ptx()
        .to_owned();
    let count = |opcode| ptx.matches(opcode).count();
    assert_eq!(
        [
            "ex2.approx",
            "lg2.approx",
            "sin.approx",
            "cos.approx",
            "tanh.approx"
        ]
        .map(count),
        [3, 3, 1, 1, 1]
    );
    assert_eq!(count("fma."), 0, "{ptx}");
}

#[test]
fn functions_need_no_local_memory_and_cannot_panic() {
    #[kernel]
    fn all(x: &mut [f32; 2], wide: &mut [f64; 2], n: i32) {
        x[0] = x[0]
            .exp()
            .exp2()
            .ln()
            .log2()
            .tanh()
            .sin()
            .cos()
            .powf(x[1])
            .powi(n)
            % x[1];
        wide[0] = wide[0].powi(n) % wide[1];
    }
    let ptx = all::compile(warpsmith::Arch::SM_80)
        .unwrap()
        .ptx()
        .to_owned();
    assert!(
        [".local", "call", "exit;", "trap;"]
            .iter()
            .all(|text| !ptx.contains(text)),
        "{ptx}"
    );
}
