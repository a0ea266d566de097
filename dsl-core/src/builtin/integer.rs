//! The methods of integers.

use super::Found;
use crate::eval::{Evaluator, Flow, Value};
use crate::ir::Num;
use crate::types::Scalar;
use warpsmith_tree::Operator;

impl Evaluator<'_> {
    pub(super) fn integer_method(&mut self, name: &str, x: Num, arguments: &[Value]) -> Found {
        let arguments = arguments
            .iter()
            .map(|argument| self.num(argument))
            .collect::<Flow<Vec<_>>>()?;
        if let ("saturating_sub", false, &[y]) = (name, x.ty.is_signed(), &arguments[..]) {
            return Ok(Some(self.ir.saturating_sub(x, y).into()));
        } else if let Some((
            policy @ ("wrapping" | "checked" | "overflowing" | "saturating" | "strict"
            | "unchecked"),
            operation,
        )) = name.split_once('_')
        {
            return self.with_policy(policy, operation, x, arguments.first().copied());
        }
        let ty = x.ty;
        let zero = x.like(0);
        let one = x.like(1);
        let result = match (name, &arguments[..]) {
            ("to_le_bytes" | "to_ne_bytes" | "to_be_bytes", []) => {
                return Ok(Some(self.bytes_of(x, name == "to_be_bytes")));
            }
            ("carrying_add", &[y, carry]) => {
                return Ok(Some(self.with_carry(Operator::Add, x, y, carry)));
            }
            ("borrowing_sub", &[y, borrow]) => {
                return Ok(Some(self.with_carry(Operator::Sub, x, y, borrow)));
            }
            ("carrying_mul" | "carrying_mul_add", [y, addends @ ..]) => {
                return Ok(Some(self.wide_product(x, *y, addends)));
            }
            ("abs", []) => self.absolute(x),
            ("unsigned_abs", []) => self.absolute(x).retyped(ty.unsigned()),
            ("cast_unsigned", []) => x.retyped(ty.unsigned()),
            ("cast_signed", []) => x.retyped(ty.signed()),
            ("is_negative", []) => self.ir.less(x, zero),
            ("is_positive", []) => self.ir.less(zero, x),
            ("signum", []) => {
                let capped = self.ir.min(x, one);
                self.ir.max(capped, x.like(-1))
            }
            ("abs_diff", &[y]) => {
                let larger = self.ir.max(x, y);
                let smaller = self.ir.min(x, y);
                self.ir.sub(larger, smaller).retyped(ty.unsigned())
            }
            ("midpoint", &[y]) => self.midpoint(x, y),
            ("pow", &[exponent]) => self.power(x, exponent)?.0,
            ("ilog", &[base]) => self.logarithm_to(base, x)?,
            ("ilog10", []) => self.logarithm_to(x.like(10), x)?,
            ("isqrt", []) => self.square_root(x)?,
            ("div_euclid" | "rem_euclid", &[y]) => self.euclid(name == "div_euclid", x, y)?,
            ("div_ceil" | "next_multiple_of", &[y]) => {
                let quotient = self.arithmetic(Operator::Div, x, y)?;
                let remainder = self.ir.binary(Operator::Rem, x, y);
                let inexact = self.ir.differ(remainder, zero);
                let inexact = self.ir.cast(inexact, ty);
                let count = self.ir.add(quotient, inexact);
                if name == "div_ceil" {
                    count
                } else {
                    self.ir.mul(count, y)
                }
            }
            ("is_multiple_of", &[y]) => {
                let by_zero = self.ir.equal(y, zero);
                let divisor = self.ir.select(by_zero, one, y);
                let remainder = self.ir.binary(Operator::Rem, x, divisor);
                let remainder = self.ir.select(by_zero, x, remainder);
                self.ir.equal(remainder, zero)
            }
            _ => return Ok(self.bit_method(name, x, &arguments)?.map(Value::Num)),
        };
        Ok(Some(result.into()))
    }

    pub(super) fn bit_method(
        &mut self,
        name: &str,
        x: Num,
        arguments: &[Num],
    ) -> Flow<Option<Num>> {
        let ty = x.ty;
        let bits = x.ty.bits();
        Ok(Some(match (name, arguments) {
            ("count_ones", []) => self.count("ctpop", x, |x| x.count_ones()),
            ("leading_zeros", []) => self.count("ctlz", x, |x| x.leading_zeros() - (128 - bits)),
            ("trailing_zeros", []) => self.count("cttz", x, |x| x.trailing_zeros().min(bits)),
            ("count_zeros" | "leading_ones" | "trailing_ones", []) => {
                let opposite = if name == "count_zeros" {
                    "count_ones".to_owned()
                } else {
                    name.replace("ones", "zeros")
                };
                let inverse = self.ir.not(x);
                return self.bit_method(&opposite, inverse, &[]);
            }
            ("to_le", []) => x,
            ("swap_bytes" | "to_be", []) => self.swap_bytes(x),
            ("unbounded_shl" | "unbounded_shr", &[by]) => {
                let operator = if name == "unbounded_shl" {
                    Operator::Shl
                } else {
                    Operator::Shr
                };
                let is_inside = self.ir.less(by, by.like(bits as i32));
                let shifted = self.ir.binary(operator, x, by);
                let fills = if operator == Operator::Shr {
                    self.ir.less(x, x.like(0))
                } else {
                    Num::FALSE
                };
                let outside = self.ir.select(fills, x.like(-1), x.like(0));
                self.ir.select(is_inside, shifted, outside)
            }
            ("reverse_bits", []) => x.known().map_or_else(
                || self.ir.intrinsic("bitreverse", &[x]),
                |x| Num::new(ty, x.reverse_bits() >> (128 - bits)),
            ),
            ("rotate_left" | "rotate_right", &[by]) => {
                // Shifts take their amount modulo the width, and LLVM knows the idiom.
                let x = x.retyped(ty.unsigned());
                let back = self.ir.negate(by);
                let (left, right) = if name == "rotate_left" {
                    (by, back)
                } else {
                    (back, by)
                };
                let left = self.ir.binary(Operator::Shl, x, left);
                let right = self.ir.binary(Operator::Shr, x, right);
                self.ir.or(left, right).retyped(ty)
            }
            ("is_power_of_two", []) => {
                let ones = self.count("ctpop", x, |x| x.count_ones());
                self.ir.equal(ones, ones.like(1))
            }
            ("next_power_of_two", []) => {
                let small = self.ir.at_most(x, x.like(1));
                let below = self.ir.sub(x, x.like(1));
                let zeros = self.count("ctlz", below, |x| x.leading_zeros() - (128 - bits));
                let mask = self.ir.binary(Operator::Shr, x.like(-1), zeros);
                let mask = self.ir.select(small, x.like(0), mask);
                self.ir.add(mask, x.like(1))
            }
            ("ilog2", []) => {
                let positive = self.ir.less(x.like(0), x);
                self.ensure(positive, "argument of integer logarithm must be positive")?;
                self.logarithm(x)
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn swap_bytes(&mut self, x: Num) -> Num {
        match (x.ty.bits(), x.known()) {
            (8, _) => x,
            (bits, Some(known)) => Num::new(x.ty, known.swap_bytes() >> (128 - bits)),
            (_, None) => self.ir.intrinsic("bswap", &[x]),
        }
    }

    fn count(&mut self, intrinsic: &str, x: Num, fold: impl Fn(u128) -> u32) -> Num {
        let count = match x.known() {
            Some(bits) => Num::new(Scalar::U32, fold(bits).into()),
            None if intrinsic == "ctpop" => self.ir.intrinsic(intrinsic, &[x]),
            None => self.ir.intrinsic(intrinsic, &[x, Num::FALSE]),
        };
        self.ir
            .cast(count.retyped(count.ty.unsigned()), Scalar::U32)
    }

    pub(super) fn logarithm(&mut self, x: Num) -> Num {
        let bits = x.ty.bits();
        let zeros = self.count("ctlz", x, |x| x.leading_zeros() - (128 - bits));
        self.ir.sub(zeros.like(bits as i32 - 1), zeros)
    }

    pub(super) fn logarithm_to(&mut self, base: Num, x: Num) -> Flow<Num> {
        let proper = self.ir.less(base.like(1), base);
        let positive = self.ir.less(x.like(0), x);
        self.ensure(proper, "base of integer logarithm must be at least 2")?;
        self.ensure(positive, "argument of integer logarithm must be positive")?;
        let state = self.temporary(Value::tuple([Num::new(Scalar::U32, 0), x].map(Value::Num)))?;
        self.rounds(x.known().and(base.known()).is_some(), |this, done| {
            let [count, x] = this.numbers(&state)?;
            let more = this.ir.at_most(base, x);
            this.require(more, done)?;
            let next = [
                this.ir.add(count, count.like(1)),
                this.ir.binary(Operator::Div, x, base),
            ];
            this.write(&state, Value::tuple(next.map(Value::Num)))
        })?;
        self.numbers(&state).map(|[count]| count)
    }

    pub(super) fn absolute(&mut self, x: Num) -> Num {
        let negative = self.ir.less(x, x.like(0));
        let negated = self.ir.negate(x);
        self.ir.select(negative, negated, x)
    }

    /// Rounds towards zero.
    fn midpoint(&mut self, x: Num, y: Num) -> Num {
        let differing = self.ir.binary(Operator::BitXor, x, y);
        let common = self.ir.and(x, y);
        let half = self.ir.binary(Operator::Shr, differing, x.like(1));
        let floor = self.ir.add(half, common);
        let negative = self.ir.less(floor, x.like(0));
        let negative = self.ir.cast(negative, x.ty);
        let up = self.ir.and(negative, differing);
        self.ir.add(floor, up)
    }

    pub(super) fn euclid(&mut self, divide: bool, x: Num, y: Num) -> Flow<Num> {
        let plain = self.arithmetic(if divide { Operator::Div } else { Operator::Rem }, x, y)?;
        let remainder = self.ir.binary(Operator::Rem, x, y);
        let below = self.ir.less(remainder, x.like(0));
        let falling = self.ir.less(y, x.like(0));
        let step = if divide {
            self.ir.select(falling, x.like(1), x.like(-1))
        } else {
            self.absolute(y)
        };
        let corrected = self.ir.add(plain, step);
        Ok(self.ir.select(below, corrected, plain))
    }

    /// The wrapped power, and whether it overflowed.
    pub(super) fn power(&mut self, base: Num, exponent: Num) -> Flow<(Num, Num)> {
        let state = self.temporary(Value::tuple(
            [base.like(1), Num::FALSE, base, exponent].map(Value::Num),
        ))?;
        let round = |this: &mut Self, done| {
            let [result, overflowed, base, exponent] = this.numbers(&state)?;
            let more = this.ir.differ(exponent, exponent.like(0));
            let low = this.ir.and(exponent, exponent.like(1));
            this.require(more, done)?;
            let odd = this.ir.differ(low, low.like(0));
            let factor = this.ir.select(odd, base, base.like(1));
            let (result, result_overflows) = this.ir.overflowing(Operator::Mul, result, factor);
            let (base, base_overflows) = this.ir.overflowing(Operator::Mul, base, base);
            let exponent = this.ir.binary(Operator::Shr, exponent, exponent.like(1));
            let needed = this.ir.differ(exponent, exponent.like(0));
            let base_overflows = this.ir.and(base_overflows, needed);
            let overflows = this.ir.or(result_overflows, base_overflows);
            let overflowed = this.ir.or(overflowed, overflows);
            this.write(
                &state,
                Value::tuple([result, overflowed, base, exponent].map(Value::Num)),
            )
        };
        self.rounds(exponent.known().is_some(), round)?;
        self.numbers(&state)
            .map(|[result, overflowed]| (result, overflowed))
    }

    /// Finds one bit of the root at a time.
    pub(super) fn square_root(&mut self, x: Num) -> Flow<Num> {
        let positive = self.ir.at_most(x.like(0), x);
        self.ensure(
            positive,
            "argument of integer square root cannot be negative",
        )?;
        let square = x.retyped(x.ty.unsigned());
        let root = (0..x.ty.bits() / 2)
            .rev()
            .fold(square.like(0), |root, bit| {
                let trial = self.ir.or(root, Num::new(root.ty, 1 << bit));
                let product = self.ir.mul(trial, trial);
                let fits = self.ir.at_most(product, square);
                self.ir.select(fits, trial, root)
            });
        Ok(root.retyped(x.ty))
    }
}
