//! `Wrapping`, `Saturating` and `NonZero`, and the rarer methods of plain numbers.

use crate::refused::assert_refused;
use std::cmp::Reverse;
use std::num::{FpCategory, NonZero, NonZeroU8, Saturating, Wrapping};
use warpsmith::prelude::*;

const STEP: Wrapping<i8> = Wrapping(-77);
const SEVEN: NonZeroU8 = NonZero::new(7).unwrap();

#[device]
fn category(class: FpCategory) -> u8 {
    match class {
        FpCategory::Nan => 1,
        FpCategory::Zero => 2,
        other => 3 + other as u8,
    }
}

agree! {
    fn wrapping_and_saturating(a: i8, b: i8) {
        let [x, y] = [a, b].map(Wrapping);
        let [s, t] = [Saturating(a), Saturating(b)];
        let mut total = x;
        total *= STEP;
        total -= b;
        total <<= b as usize;
        let mut capped = s;
        capped += b;
        (
            [x + y, &x - y, x / y, x % y, -x, !x ^ y, x >> 9, x.reverse_bits(), total, Wrapping::default()].map(|n| n.0),
            [s - t, s * t, s / t, -s, s & t, s.abs(), s.pow(3), s.rotate_left(3), capped].map(|n| n.0),
            (x < y, x.max(y).0, s.count_ones(), Reverse(a) < Reverse(b), Reverse((a, 1)).cmp(&Reverse((b, 0)))),
            [x, y, STEP].iter().product::<Wrapping<i8>>().0,
            [a, b].iter().map(|n| Saturating(*n as u8)).sum::<Saturating<u8>>().0,
        )
    }

    fn non_zero(a: u8, b: i16) {
        let unsigned = NonZero::new(a).map(|n| {
            let mut rest = 200;
            rest %= n;
            (
                (200 / n, rest, n.ilog2(), n.is_power_of_two(), n.count_ones().get(), n > SEVEN),
                [n | 8, 8 | n, n.saturating_add(a), n.saturating_mul(SEVEN), n.isqrt()].map(NonZero::get),
                [n.checked_add(9), n.checked_pow(2), n.checked_next_power_of_two()].map(|n| n.map(u8::from)),
                NonZero::<u32>::from(n).get(),
            )
        });
        let signed = NonZero::<i16>::try_from(b).ok().map(|n| {
            let (negated, overflowed) = n.overflowing_neg();
            (n.unsigned_abs().get(), negated.get(), overflowed, NonZeroU8::try_from(n).is_ok())
        });
        (unsigned, signed, matches!(NonZero::new(a), Some(SEVEN)))
    }

    fn floats_have_classes_and_neighbours(a: f32, b: f64) {
        (
            [a.classify(), b.classify(), f16::from_f32(a).classify()].map(category),
            (a.is_subnormal(), a.next_up(), a.next_down(), b.next_up(), b.next_down()),
            (a.abs() < 100.0).then(|| unsafe { a.to_int_unchecked::<i8>() }),
        )
    }

    fn sums_stop_at_a_failure(a: u8, b: u8) {
        let mut items = [a, b, 9].into_iter();
        let sum: Option<u32> = items.by_ref().map(|n| n.checked_sub(2).map(u32::from)).sum();
        let product: Result<f32, u8> = [a, b].iter().map(|&n| if n < 3 { Err(n) } else { Ok(&1.5) }).product();
        (sum, items.len(), product, a.checked_signed_diff(b), bool::try_from(a).ok(), i8::min_value())
    }
}

agree! {
    verbatim:

    fn strict_operations_panic(a: i8, b: i8) {
        (a.strict_neg(), a.strict_rem(b), a.strict_shl(b as u32 % 9), (a / 16).strict_mul(b / 16))
    }
}

#[test]
fn a_buffer_cannot_hold_a_niche() {
    #[kernel]
    fn kernel(divisors: &[Option<NonZeroU8>], out: &mut u8) {
        *out = divisors[0].map_or(0, NonZero::get);
    }

    assert_refused(
        kernel::compile(Arch::SM_80),
        "an `Option` of a `NonZero`",
        &[],
    );
}

refused! {
    fn shared_memory_cannot_hold_an_option_of_a_nonzero(_out) {
        dynamic_shared::<Option<NonZeroU8>>().fill(None);
    } => "an `Option` of a `NonZero`" at [];
}
