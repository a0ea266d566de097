//! Floats: everything that is exact. The suite's `math` tests bound the error of the rest.

use warpsmith::prelude::*;

/// Each way to write a minimum or a maximum with an `if`.
#[device]
fn choices<T: Copy + PartialOrd>(a: T, b: T) -> [[T; 2]; 4] {
    [a < b, a <= b, a > b, a >= b].map(|holds| if holds { [a, b] } else { [b, a] })
}

macro_rules! single_and_double {
    ($($module:ident: $ty:ident;)*) => {$(
        mod $module {
            use warpsmith::prelude::*;

            agree! {
                fn operators_round_once_and_do_not_fuse(a: $ty, b: $ty, c: $ty) {
                    let mut d = a;
                    d *= b;
                    d -= c;
                    d /= 3.0;
                    (
                        [a + b, a - b, a * b, a / b, a % b, -a, a * b + c, a + b + c, d, a + 0.0, a * 0.0],
                        [a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b)],
                        a.partial_cmp(&b),
                    )
                }

                fn a_choice_between_zeros_keeps_its_sign(a: $ty, b: i8) {
                    [0.0, -0.0, b as $ty].map(|b| super::choices(a, b))
                }

                fn casts_saturate_and_take_nan_to_zero(a: $ty) {
                    (
                        (a as u8, a as u16, a as u32, a as u64, a as u128, a as usize),
                        (a as i8, a as i16, a as i32, a as i64, a as i128),
                        a as f32,
                        a as f64,
                    )
                }

                fn methods_match_std(a: $ty, b: $ty, c: $ty) {
                    (
                        [
                            a.abs(),
                            a.floor(),
                            a.ceil(),
                            a.round(),
                            a.round_ties_even(),
                            a.trunc(),
                            a.fract(),
                            a.sqrt(),
                            a.recip(),
                            a.signum(),
                        ],
                        // Adding zero hides the sign of a zero, which `min` and `max` leave open.
                        [
                            a.min(b) + 0.0,
                            $ty::max(a, b) + 0.0,
                            a.clamp(-1.0, 2.5),
                            a.copysign(b),
                            a.mul_add(b, c),
                            a.to_degrees(),
                            a.to_radians(),
                        ],
                        [
                            a.rem_euclid(b),
                            a.div_euclid(b),
                            $ty::from_bits(a.to_bits() ^ 1),
                            $ty::from_be_bytes(a.to_le_bytes()),
                        ],
                        [
                            a.is_nan(),
                            a.is_finite(),
                            a.is_infinite(),
                            a.is_normal(),
                            a.is_sign_negative(),
                            a.is_sign_positive(),
                        ],
                        a.total_cmp(&b),
                    )
                }
            }
        }
    )*};
}

single_and_double!(of_f32: f32; of_f64: f64;);

macro_rules! halves {
    ($($module:ident: $ty:ident;)*) => {$(
        mod $module {
            use warpsmith::prelude::*;

            agree! {
                fn operators_and_methods_match_half(a: $ty, b: $ty, c: f32) {
                    let mut d = a;
                    d += b;
                    d *= $ty::PI;
                    (
                        [a + b, a - b, a * b, a / b, a % b, -a, a * b + a, d],
                        [a == b, a != b, a < b, a <= b, a > b, a >= b],
                        [
                            a.min(b) + $ty::ZERO,
                            a.max(b) + $ty::ZERO,
                            a.copysign(b),
                            a.signum(),
                            a.clamp($ty::NEG_ONE, $ty::ONE),
                        ],
                        [a.is_nan(), a.is_finite(), a.is_infinite(), a.is_normal(), a.is_sign_negative()],
                        [$ty::from_f32(c), $ty::from(c as u8), [a, b, d].iter().sum()],
                        (f32::from(a), a.to_f64(), a.to_bits(), a.partial_cmp(&b), a.total_cmp(&b)),
                    )
                }

                fn a_choice_between_zeros_keeps_its_sign(a: $ty) {
                    [$ty::ZERO, $ty::NEG_ZERO].map(|b| super::choices(a, b))
                }

                fn the_float_trait_computes_in_f32(a: $ty, b: $ty) {
                    super::generic(a, b)
                }
            }
        }
    )*};
}

halves!(of_f16: f16; of_bf16: bf16;);

#[device]
fn generic<T: Float>(a: T, b: T) -> ([T; 5], i32, f64, bool) {
    let mut total = T::ZERO;
    total += a * b - T::ONE;
    (
        [
            total,
            a.abs().sqrt(),
            a.mul_add(b, T::EPSILON),
            -a.floor(),
            T::from_f32(0.1) / b,
        ],
        a.cast(),
        b.cast(),
        a < b,
    )
}

#[device]
fn dot<T: Scalar>(a: &[T], b: &[T]) -> T {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

agree! {
    fn code_is_generic_over_its_number_type(a: f32, b: f64, c: i16) {
        (generic(a, 2.0), generic(b, b), dot(&[c, 3], &[c, c]), dot(&[a, 1.5], &[a, a]), dot::<f64>(&[], &[]))
    }

    fn a_remainder_is_exact_as_a_constant_and_at_run_time(zero: bool) {
        let hidden = zero as u8 as f32 * 0.0;
        (
            -5.0f32 % 3.0,
            (hidden - 5.0) % 3.0,
            1e30f32 % 3.0,
            (1e30 + hidden) % 3.0,
            1e300 % (3.0 + hidden as f64),
            f32::NAN as i32,
            (f32::NAN + hidden) as i32,
        )
    }

    fn float_clamp_panics_on_a_bad_range(a: f32, low: f32, high: f32) {
        a.clamp(low, high)
    }

    fn float_literals_default_to_f64_and_round_once(a: f32) {
        let (alone, tied) = (0.1, 0.1);
        (alone, a * tied, 1e-45f32, 1.000_000_059_604_644_775_390_626f32, 1f32, std::f32::consts::PI * a)
    }
}
