//! Floating-point formats, and correct rounding into them.
//!
//! An `f64` holds any value of any format exactly. It also has more than twice the precision of the
//! others, so a sum, product, quotient or root computed in `f64` and rounded again is still
//! correctly rounded to nearest.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F16,
    Bf16,
    /// An `f32` whose 13 lowest bits are zero.
    Tf32,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub const MODIFIERS: [(&str, Self); 4] = [
        ("rn", Self::NearestEven),
        ("rz", Self::Zero),
        ("rm", Self::Down),
        ("rp", Self::Up),
    ];
    pub const INTEGRAL_MODIFIERS: [(&str, Self); 4] = [
        ("rni", Self::NearestEven),
        ("rzi", Self::Zero),
        ("rmi", Self::Down),
        ("rpi", Self::Up),
    ];

    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Whether a magnitude of this sign is cut short, however close it is to the next.
    fn truncates(self, negative: bool) -> bool {
        self == Self::Zero || self == if negative { Self::Up } else { Self::Down }
    }
}

impl Format {
    /// The widths of the exponent, the fraction and the padding below it.
    #[inline]
    const fn fields(self) -> (u32, u32, u32) {
        match self {
            Self::F16 => (5, 10, 0),
            Self::Bf16 => (8, 7, 0),
            Self::Tf32 => (8, 10, 13),
            Self::F32 => (8, 23, 0),
            Self::F64 => (11, 52, 0),
        }
    }

    #[inline]
    pub fn sign_bit(self) -> u64 {
        let (exponent, fraction, padding) = self.fields();
        1 << (exponent + fraction + padding)
    }

    fn infinity(self) -> u64 {
        let (exponent, fraction, padding) = self.fields();
        ((1 << exponent) - 1) << (fraction + padding)
    }

    pub fn largest(self) -> f64 {
        self.decode(self.infinity() - (1 << self.fields().2))
    }

    /// Replaces a subnormal number by a zero of the same sign.
    pub fn flush(self, word: u64) -> u64 {
        if word & self.infinity() == 0 {
            word & self.sign_bit()
        } else {
            word
        }
    }

    /// Whether `value` would round to less than the least normal number if the exponent had no
    /// lower limit.
    pub fn is_tiny(self, value: f64, rounding: Rounding) -> bool {
        let (_, fraction, padding) = self.fields();
        (self.encode(2.0 * value, rounding) & self.infinity()) >> (fraction + padding) < 2
    }

    /// The quiet NaN with the sign of `nan`, and as much of its payload as fits.
    pub fn quieten(self, nan: f64) -> u64 {
        let (_, fraction, padding) = self.fields();
        let payload = (nan.to_bits() | 1 << 51) << 12 >> (64 - fraction);
        self.signed(nan.is_sign_negative(), self.infinity() | payload << padding)
    }

    #[inline(always)]
    pub fn decode(self, word: u64) -> f64 {
        match self {
            Self::F32 | Self::Tf32 => f32::from_bits(word as u32).into(),
            Self::F64 => f64::from_bits(word),
            Self::F16 => half::f16::from_bits(word as u16).to_f64_const(),
            Self::Bf16 => f32::from_bits((word as u32) << 16).into(),
        }
    }

    /// Rounds `value` into this format. As on the hardware, only an `f64` keeps a NaN's payload.
    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            (Self::F64, _) => value.to_bits(),
            (Self::F32, Rounding::NearestEven) if !value.is_nan() => {
                (value as f32).to_bits().into()
            }
            _ => self.narrow(value, rounding),
        }
    }

    pub fn encode_integer(self, value: i128, rounding: Rounding) -> u64 {
        self.round(value < 0, value.unsigned_abs() as u64, 0, rounding)
    }

    fn narrow(self, value: f64, rounding: Rounding) -> u64 {
        let negative = value.is_sign_negative();
        let fraction = value.to_bits() & ((1 << 52) - 1);
        match (value.to_bits() >> 52 & 0x7ff) as i32 {
            0x7ff if fraction != 0 => self.sign_bit() - (1 << self.fields().2),
            0x7ff => self.signed(negative, self.infinity()),
            0 => self.round(negative, fraction, -1074, rounding),
            biased => self.round(negative, fraction | 1 << 52, biased - 1075, rounding),
        }
    }

    /// Rounds ±`magnitude` × 2^`scale`.
    fn round(self, negative: bool, magnitude: u64, scale: i32, rounding: Rounding) -> u64 {
        let Some(top) = magnitude.checked_ilog2() else {
            return self.signed(negative, 0);
        };
        let (exponent_bits, fraction_bits, padding) = self.fields();
        let least_exponent = 2 - (1 << (exponent_bits - 1));
        let exponent = (scale + top as i32).max(least_exponent);

        // In 64.64 fixed point, with the result's last place as the unit. Further down, only being
        // non-zero counts.
        let dropped = exponent - fraction_bits as i32 - scale;
        let fixed = if dropped > 64 {
            1
        } else {
            u128::from(magnitude) << (64 - dropped)
        };
        let kept = (fixed >> 64) as u64;
        let rest = fixed as u64;
        const HALF: u64 = 1 << 63;
        let up = match rounding {
            Rounding::NearestEven => rest > HALF || (rest == HALF && kept & 1 == 1),
            Rounding::NearestAway => rest >= HALF,
            directed => rest != 0 && !directed.truncates(negative),
        };

        // The hidden bit, and a carry out of the fraction, each add one to the exponent field.
        let word = ((((exponent - least_exponent) as u64) << fraction_bits) + kept + u64::from(up))
            << padding;
        let limit = self.infinity() - (u64::from(rounding.truncates(negative)) << padding);
        self.signed(negative, word.min(limit))
    }

    fn signed(self, negative: bool, magnitude: u64) -> u64 {
        if negative {
            magnitude | self.sign_bit()
        } else {
            magnitude
        }
    }
}

/// `a + b`, with the last bit set if it is inexact, so that rounding it into a narrower format
/// rounds only once.
#[inline]
pub fn sum_for_narrowing(a: f64, b: f64, rounding: Rounding) -> f64 {
    // Terms that cancel give -0 when rounding down.
    let sum = if rounding == Rounding::Down {
        -(-a - b)
    } else {
        a + b
    };
    let b_share = sum - a;
    let error = (a - (sum - b_share)) + (b - b_share);
    match sum.to_bits() & 1 {
        0 if error > 0.0 => sum.next_up(),
        0 if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words() -> impl Iterator<Item = u64> {
        (1..200_000u64).map(|i| {
            i.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(i as u32) >> (i % 3 * (i % 31))
        })
    }

    #[test]
    fn rounding_to_nearest_agrees_with_the_host() {
        for word in words() {
            let nearest = Rounding::NearestEven;
            assert_eq!(
                Format::F32.encode_integer(word.into(), nearest),
                (word as f32).to_bits().into()
            );
            assert_eq!(
                Format::F64.encode_integer((word as i64).into(), nearest),
                (word as i64 as f64).to_bits()
            );
            let double = f64::from_bits(word);
            let single = f32::from_bits(word as u32);
            if !double.is_nan() && !single.is_nan() {
                assert_eq!(
                    Format::F32.narrow(double, nearest),
                    (double as f32).to_bits().into()
                );
                assert_eq!(
                    Format::F16.encode(single.into(), nearest),
                    half::f16::from_f32(single).to_bits().into()
                );
                assert_eq!(
                    Format::Bf16.encode(single.into(), nearest),
                    half::bf16::from_f32(single).to_bits().into()
                );
            }
        }
    }

    #[test]
    fn directed_rounding_gives_the_two_neighbours() {
        for value in words()
            .map(f64::from_bits)
            .filter(|value| value.is_finite())
        {
            let [down, up, zero] = [Rounding::Down, Rounding::Up, Rounding::Zero]
                .map(|rounding| f32::from_bits(Format::F32.encode(value, rounding) as u32));
            assert!(f64::from(down) <= value && value <= f64::from(up));
            assert!(down == up || down.next_up() == up);
            assert_eq!(zero, if value < 0.0 { up } else { down });
        }
    }

    #[test]
    fn a_fused_multiply_add_rounds_once() {
        for word in words() {
            let a = f32::from_bits(word as u32);
            let b = f32::from_bits((word >> 32) as u32);
            for c in [-(a * b), a, f32::MIN_POSITIVE] {
                let sum =
                    sum_for_narrowing(f64::from(a) * f64::from(b), c.into(), Rounding::NearestEven);
                assert!(sum.is_nan() || (sum as f32).to_bits() == a.mul_add(b, c).to_bits());
            }
        }
    }
}
