//! Conversions between scalars.

use super::{Builder, Num};
use crate::types::Scalar;
use std::cmp::Ordering;
use warpsmith_tree::Operator;

impl Builder {
    /// Rust's `as`. A half converts through `f32`.
    pub fn cast(&mut self, value: Num, to: Scalar) -> Num {
        let from = value.ty;
        if from == to {
            return value;
        } else if (from.is_half() || to.is_half()) && from != Scalar::F32 && to != Scalar::F32 {
            let single = self.cast(value, Scalar::F32);
            return self.cast(single, to);
        } else if let Some(bits) = value.known() {
            return Num::new(to, fold(from, to, bits));
        }
        let opcode = match (from.is_float(), to.is_float(), from.bits().cmp(&to.bits())) {
            (true, false, _) => return self.saturate(value, to),
            (true, true, Ordering::Less) => "fpext",
            (true, true, _) => "fptrunc",
            (false, true, _) if from.bits() == 128 => return self.wide_to_float(value, to),
            (false, true, _) => {
                if from.is_signed() {
                    "sitofp"
                } else {
                    "uitofp"
                }
            }
            (false, false, Ordering::Equal) => return value.retyped(to),
            (false, false, Ordering::Greater) => "trunc",
            (false, false, Ordering::Less) => {
                if from.is_signed() {
                    "sext"
                } else {
                    "zext"
                }
            }
        };
        let result = self.num(to, format_args!("{opcode} {value} to {}", to.llvm()));
        self.with_zeros(
            result,
            if from.is_integer() && to.is_integer() {
                self.zeros(value)
            } else {
                0
            },
        )
    }

    fn saturate(&mut self, value: Num, to: Scalar) -> Num {
        if to.bits() < 128 {
            let opcode = if to.is_signed() { "fptosi" } else { "fptoui" };
            let function = format!("llvm.{opcode}.sat.{}.{}", to.llvm(), value.ty.suffix());
            return Num {
                ty: to,
                operand: self.call(to.llvm(), &function, &[value]),
            };
        }
        // For this width LLVM would call a library that the GPU does not have.
        let limit = |bits| Num::new(value.ty, fold(to, value.ty, bits));
        let negative = self.less(value, value.like(0));
        let size = self.intrinsic("fabs", &[value]);
        let scaled = self.mul(size, Num::float(value.ty, 0.5f64.powi(64)));
        let high = self.intrinsic("trunc", &[scaled]);
        let whole = self.mul(high, Num::float(value.ty, 2f64.powi(64)));
        let low = self.sub(size, whole);
        let [high, low] = [high, low].map(|half| {
            let half = self.saturate(half, Scalar::U64);
            self.cast(half, to)
        });
        let high = self.binary(Operator::Shl, high, high.like(64));
        let size = self.or(high, low);
        let negated = self.negate(size);
        let mut result = self.select(negative, negated, size);
        let low = self.at_most(value, limit(to.min()));
        let high = self.at_most(limit(to.max()), value);
        let nan = self.differ(value, value);
        for (condition, bits) in [(low, to.min()), (high, to.max()), (nan, 0)] {
            result = self.select(condition, Num::new(to, bits), result);
        }
        result
    }

    /// LLVM aborts on this. The top 64 bits round as the whole does, if a lost bit is kept in the
    /// lowest.
    fn wide_to_float(&mut self, value: Num, to: Scalar) -> Num {
        let negative = self.less(value, value.like(0));
        let negated = self.negate(value);
        let magnitude = self.select(negative, negated, value).retyped(Scalar::U128);
        let high = self.binary(Operator::Shr, magnitude, magnitude.like(64));
        let high = self.cast(high, Scalar::U64);
        let unused = self.intrinsic("ctlz", &[high, Num::FALSE]);
        let shift = self.sub(unused.like(64), unused);
        let top = self.binary(Operator::Shr, magnitude, shift);
        let kept = self.binary(Operator::Shl, top, shift);
        let top = self.cast(top, Scalar::U64);
        let lost = self.differ(kept, magnitude);
        let lost = self.cast(lost, Scalar::U64);
        let top = self.or(top, lost);

        let mantissa = if to == Scalar::F32 { 23 } else { 52 };
        let one = Num::float(to, 1.0).retyped(to.unsigned());
        let exponent = self.cast(shift, one.ty);
        let exponent = self.binary(Operator::Shl, exponent, exponent.like(mantissa));
        let scale = self.add(one, exponent);
        let top = self.cast(top, to);
        let scale = self.bitcast(scale, to);
        let result = self.mul(top, scale);
        let negated = self.negate(result);
        self.select(negative, negated, result)
    }

    /// The same bits as another type of the same width.
    pub fn bitcast(&mut self, value: Num, to: Scalar) -> Num {
        if value.known().is_some() || value.ty.llvm() == to.llvm() {
            return value.retyped(to);
        }
        self.num(to, format_args!("bitcast {value} to {}", to.llvm()))
    }
}

fn fold(from: Scalar, to: Scalar, bits: u128) -> u128 {
    let signed = from.sign_extend(bits);
    match (from.is_float(), to.is_float()) {
        (true, true) => to.round(from.to_float(bits)),
        (true, false) if to.is_signed() => {
            (from.to_float(bits) as i128).clamp(to.sign_extend(to.min()), to.max() as i128) as u128
        }
        (true, false) => (from.to_float(bits) as u128).min(to.max()),
        // Straight to `f32`: going through `f64` would round twice.
        (false, true) if to == Scalar::F32 => (if from.is_signed() {
            signed as f32
        } else {
            bits as f32
        })
        .to_bits()
        .into(),
        (false, true) => to.round(if from.is_signed() {
            signed as f64
        } else {
            bits as f64
        }),
        (false, false) => {
            if from.is_signed() {
                signed as u128
            } else {
                bits
            }
        }
    }
}
