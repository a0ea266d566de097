//! Operators, casts and methods, on every integer type.

use warpsmith::prelude::*;

macro_rules! every_type {
    ($($module:ident: $ty:ident, $unsigned:ident, $sign:ident;)*) => {$(
        mod $module {
            use warpsmith::prelude::*;

            agree! {
                fn operators_wrap(a: $ty, b: $ty, by: u32) {
                    let mut c = a;
                    c += b;
                    c *= a;
                    c -= 3;
                    c ^= b;
                    c <<= b;
                    c |= a & 9;
                    c >>= by;
                    c &= !b;
                    (
                        [a + b, a - b, a * b, a & b, a | b, a ^ b, !a, a << b, a >> b, a << by, a >> by as i8, c],
                        [a == b, a != b, a < b, a <= b, a > b, a >= b],
                        a.cmp(&b),
                        [a as u8 as u64, a as i8 as u64, a as i16 as u32 as u64, a as i32 as u64, a as usize as u64],
                        (a as i128, a as f32, a as f64),
                    )
                }

                fn division_panics_on_zero_and_overflow(a: $ty, b: $ty) {
                    [
                        a.wrapping_div(b),
                        a.wrapping_rem(b),
                        a / b,
                        a % b,
                        a.div_euclid(b),
                        a.rem_euclid(b),
                        a / 7,
                        a % 10,
                    ]
                }

                fn methods_match_core(a: $ty, b: $ty, by: u32) {
                    (
                        [
                            a.wrapping_add(b),
                            a.wrapping_sub(b),
                            a.wrapping_mul(b),
                            a.wrapping_neg(),
                            a.wrapping_shl(by),
                            a.wrapping_shr(by),
                        ],
                        [
                            a.saturating_add(b),
                            a.saturating_sub(b),
                            a.saturating_mul(b),
                            a.min(b),
                            a.max(b),
                            a.clamp(2, 100),
                        ],
                        [
                            a.rotate_left(by),
                            a.rotate_right(by),
                            a.swap_bytes(),
                            a.reverse_bits(),
                            a.wrapping_pow(by),
                            a.midpoint(b),
                        ],
                        [
                            a.checked_add(b),
                            a.checked_sub(b),
                            a.checked_mul(b),
                            a.checked_div(b),
                            a.checked_rem(b),
                            a.checked_neg(),
                            a.checked_shl(by),
                            a.checked_shr(by),
                        ],
                        [a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b), a.overflowing_neg()],
                        [
                            a.count_ones(),
                            a.count_zeros(),
                            a.leading_zeros(),
                            a.leading_ones(),
                            a.trailing_zeros(),
                            a.trailing_ones(),
                            a.max(1).ilog2(),
                        ],
                        (
                            a.abs_diff(b),
                            $ty::from_le_bytes(a.to_be_bytes()),
                            u8::try_from(a).ok(),
                            i32::try_from(a).ok(),
                            u64::try_from(a).ok(),
                        ),
                        $sign(a, b),
                    )
                }
            }

            every_type!(@$sign $sign $ty $unsigned);
        }
    )*};
    (@signed $name:ident $ty:ident $unsigned:ident) => {
        #[device]
        fn $name(a: $ty, _: $ty) -> impl crate::harness::Bits {
            (
                [-a, a.wrapping_abs(), (a | 1).abs(), a.signum(), a.saturating_abs(), a.saturating_neg()],
                (a.checked_abs(), a.unsigned_abs(), a.cast_unsigned(), a.is_negative(), a.is_positive()),
            )
        }
    };
    (@unsigned $name:ident $ty:ident $unsigned:ident) => {
        #[device]
        fn $name(a: $ty, b: $ty) -> impl crate::harness::Bits {
            (
                [a.div_ceil(b.max(1)), (a / 2).next_multiple_of(b / 2 + 1), (a / 2).next_power_of_two()],
                (a.wrapping_add_signed(b.cast_signed()), a.is_power_of_two(), a.is_multiple_of(b)),
            )
        }
    };
}

every_type! {
    of_u8: u8, u8, unsigned;
    of_u16: u16, u16, unsigned;
    of_u32: u32, u32, unsigned;
    of_u64: u64, u64, unsigned;
    of_u128: u128, u128, unsigned;
    of_usize: usize, usize, unsigned;
    of_i8: i8, u8, signed;
    of_i16: i16, u16, signed;
    of_i32: i32, u32, signed;
    of_i64: i64, u64, signed;
    of_i128: i128, u128, signed;
    of_isize: isize, usize, signed;
}

agree! {
    fn a_chain_of_casts_keeps_each_truncation(x: u32, y: i64) {
        (
            x as u8 as u32,
            x as i8 as u32,
            y as u16 as i8 as u64,
            y as f32 as i64,
            (x > 3) as u8 as f32,
            x as u8 as char as u32,
        )
    }

    fn a_product_widens_through_u128(a: u64, b: u64) {
        (((a as u128 * b as u128) >> 64) as u64, ((a as i64 as i128 * b as i64 as i128) >> 64) as i64)
    }

    fn bools_have_their_operators_and_methods(a: bool, b: bool, x: u8) {
        let mut c = a;
        c ^= b;
        c |= x > 9;
        (
            [a & b, a | b, !a, a == b, a < b, a >= b, c, a.max(b)],
            a as i8,
            u32::from(b),
            a.then_some(x),
            b.then(|| x + 1),
            a.cmp(&b),
        )
    }

    fn numbers_convert_with_from_and_into(a: u8, b: i16, c: u32) {
        let (wide, float): (i64, f64) = (b.into(), c.into());
        let narrow: Result<u16, _> = c.try_into();
        (u32::from(a), i32::from(b), f32::from(b), usize::from(a), char::from(a), wide, float, narrow.ok())
    }

    fn literals_take_the_type_that_rustc_infers(a: u8, b: u64) {
        let (small, large) = (200, 1 << 40);
        let alone = 1 << 31;
        (a + small, b + large, alone, -128i8, 0xffff_ffff_ffff_ffff_ffff_u128, b'a' + a, 1 << a, i64::MIN + 1_000)
    }

    fn a_cast_steers_the_type_of_its_literal(a: bool) {
        (
            -0.1 as f32,
            0.1 as f32 as f64,
            (65) as char,
            { 3_000_000_000 } as u64,
            !0 as u64,
            (if a { 1 << 31 } else { 2 }) as i64,
            (1 << 31) as u64,
            16_777_217.000_000_001 as f32,
        )
    }

    fn operators_look_through_references(a: i32, b: i32) {
        let (x, y, mut z) = (&a, &b, 1);
        z += x;
        (x + y, x * b, a - y, -x, !y, x < y, &&a == &y, (z, x.pow(2), *x.max(y), (&y).count_ones()))
    }

    fn methods_are_called_by_their_paths(a: u32, b: u32) {
        use std::ops::{Add, Not};
        (
            u32::max(a, b),
            Ord::min(a, b),
            std::cmp::max(a, b),
            u32::wrapping_mul(a, b),
            Add::add(a, b),
            Not::not(a),
            <u64 as From<u32>>::from(a),
            size_of::<(u8, u32)>(),
        )
    }

    fn rarer_integer_methods_match_core(a: u32, b: i32, by: u32) {
        let by = by % 40;
        (
            (a.checked_pow(by), b.checked_pow(by), a.saturating_pow(by), b.saturating_pow(by), b.overflowing_pow(by)),
            (
                a.overflowing_shl(by),
                b.overflowing_shr(by),
                a.checked_ilog2(),
                b.checked_ilog2(),
                a.checked_next_power_of_two(),
            ),
            (
                a.checked_add_signed(b),
                a.saturating_add_signed(b),
                b.saturating_div(b | 1),
                i32::MIN.saturating_div(b | 1),
                a.isqrt(),
            ),
        )
    }

    fn clamp_and_ilog2_panic_as_on_the_host(a: i32, low: i32, high: i32) {
        (a.clamp(low, high), a.ilog2())
    }

    fn chars_compare_and_match(a: u8) {
        let c = a as char;
        (c < 'a', c == '\u{7}', matches!(c, 'a'..='z' | '\0'), u32::from(c), 'é' as u8)
    }
}
