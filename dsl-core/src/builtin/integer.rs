//! The methods of integers and `bool`.

use super::{Found, operator_named};
use crate::eval::{Evaluator, Flow, Value, flatten};
use crate::ir::Num;
use crate::types::{Kind, Scalar, Type};
use warpsmith_tree::Operator;

impl Evaluator<'_> {
    pub(super) fn bool_method(&mut self, name: &str, condition: Num, arguments: &[Value]) -> Found {
        Ok(match (name, arguments) {
            ("then_some", [value]) => Some(self.some_if(condition, value.clone())),
            ("then", [make]) => Some(self.branch(
                condition,
                |this| this.call_once(make, vec![]).map(Value::some),
                |_| Ok(Value::none(Type::Unknown)),
            )?),
            _ => None,
        })
    }

    pub(super) fn integer_method(&mut self, name: &str, x: Num, arguments: &[Value]) -> Found {
        let arguments = arguments.iter().map(|argument| self.num(argument)).collect::<Flow<Vec<_>>>()?;
        if let Some((policy @ ("wrapping" | "checked" | "overflowing" | "saturating"), operation)) =
            name.split_once('_')
        {
            return self.with_policy(policy, operation, x, arguments.first().copied());
        }
        let (ty, zero, one) = (x.ty, x.like(0), x.like(1));
        let result = match (name, &arguments[..]) {
            ("to_le_bytes" | "to_ne_bytes" | "to_be_bytes", []) => {
                return Ok(Some(self.bytes_of(x, name == "to_be_bytes")));
            }
            ("abs", []) => self.absolute(x),
            ("unsigned_abs", []) => self.absolute(x).retyped(ty.unsigned()),
            ("cast_unsigned", []) => x.retyped(ty.unsigned()),
            ("cast_signed", []) => x.retyped(Scalar::named(&ty.name().replace('u', "i")).unwrap_or(ty)),
            ("is_negative", []) => self.ir.less(x, zero),
            ("is_positive", []) => self.ir.less(zero, x),
            ("signum", []) => {
                let capped = self.ir.min(x, one);
                self.ir.max(capped, x.like(-1))
            }
            ("abs_diff", &[y]) => {
                let (larger, smaller) = (self.ir.max(x, y), self.ir.min(x, y));
                self.ir.sub(larger, smaller).retyped(ty.unsigned())
            }
            ("midpoint", &[y]) => self.midpoint(x, y),
            ("pow", &[exponent]) => self.power(x, exponent)?.0,
            ("ilog", &[base]) => self.logarithm_to(base, x)?,
            ("ilog10", []) => self.logarithm_to(x.like(10), x)?,
            ("isqrt", []) => self.square_root(x)?,
            ("div_euclid" | "rem_euclid", &[y]) => self.euclid(name == "div_euclid", x, y)?,
            ("div_ceil" | "next_multiple_of", &[y]) => {
                let (quotient, remainder) =
                    (self.arithmetic(Operator::Div, x, y)?, self.ir.binary(Operator::Rem, x, y));
                let inexact = self.ir.differ(remainder, zero);
                let inexact = self.ir.cast(inexact, ty);
                let count = self.ir.add(quotient, inexact);
                if name == "div_ceil" { count } else { self.ir.mul(count, y) }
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

    fn bit_method(&mut self, name: &str, x: Num, arguments: &[Num]) -> Flow<Option<Num>> {
        let (ty, bits) = (x.ty, x.ty.bits());
        Ok(Some(match (name, arguments) {
            ("count_ones", []) => self.count("ctpop", x, |x| x.count_ones()),
            ("leading_zeros", []) => self.count("ctlz", x, |x| x.leading_zeros() - (128 - bits)),
            ("trailing_zeros", []) => self.count("cttz", x, |x| x.trailing_zeros().min(bits)),
            ("count_zeros" | "leading_ones" | "trailing_ones", []) => {
                let opposite =
                    if name == "count_zeros" { "count_ones".to_owned() } else { name.replace("ones", "zeros") };
                let inverse = self.ir.not(x);
                return self.bit_method(&opposite, inverse, &[]);
            }
            ("swap_bytes", []) if bits == 8 => x,
            ("swap_bytes", []) => x
                .known()
                .map_or_else(|| self.ir.intrinsic("bswap", &[x]), |x| Num::new(ty, x.swap_bytes() >> (128 - bits))),
            ("reverse_bits", []) => x.known().map_or_else(
                || self.ir.intrinsic("bitreverse", &[x]),
                |x| Num::new(ty, x.reverse_bits() >> (128 - bits)),
            ),
            ("rotate_left" | "rotate_right", &[by]) => {
                // Shifts take their amount modulo the width, and LLVM knows the idiom.
                let (x, back) = (x.retyped(ty.unsigned()), self.ir.negate(by));
                let (left, right) = if name == "rotate_left" { (by, back) } else { (back, by) };
                let (left, right) = (self.ir.binary(Operator::Shl, x, left), self.ir.binary(Operator::Shr, x, right));
                self.ir.or(left, right).retyped(ty)
            }
            ("is_power_of_two", []) => {
                let ones = self.count("ctpop", x, |x| x.count_ones());
                self.ir.equal(ones, ones.like(1))
            }
            ("next_power_of_two", []) => {
                let (small, below) = (self.ir.at_most(x, x.like(1)), self.ir.sub(x, x.like(1)));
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

    fn count(&mut self, intrinsic: &str, x: Num, fold: impl Fn(u128) -> u32) -> Num {
        let count = match x.known() {
            Some(bits) => Num::new(Scalar::U32, fold(bits).into()),
            None if intrinsic == "ctpop" => self.ir.intrinsic(intrinsic, &[x]),
            None => self.ir.intrinsic(intrinsic, &[x, Num::FALSE]),
        };
        self.ir.cast(count.retyped(count.ty.unsigned()), Scalar::U32)
    }

    fn logarithm(&mut self, x: Num) -> Num {
        let bits = x.ty.bits();
        let zeros = self.count("ctlz", x, |x| x.leading_zeros() - (128 - bits));
        self.ir.sub(zeros.like(bits as i32 - 1), zeros)
    }

    fn logarithm_to(&mut self, base: Num, x: Num) -> Flow<Num> {
        let (proper, positive) = (self.ir.less(base.like(1), base), self.ir.less(x.like(0), x));
        self.ensure(proper, "base of integer logarithm must be at least 2")?;
        self.ensure(positive, "argument of integer logarithm must be positive")?;
        let state = self.temporary(Value::tuple([Num::new(Scalar::U32, 0), x].map(Value::Num)))?;
        self.rounds(x.known().and(base.known()).is_some(), |this, done| {
            let [count, x] = this.numbers(&state)?;
            let more = this.ir.at_most(base, x);
            this.require(more, done)?;
            let next = [this.ir.add(count, count.like(1)), this.ir.binary(Operator::Div, x, base)];
            this.write(&state, Value::tuple(next.map(Value::Num)))
        })?;
        self.number(&state, 0)
    }

    fn absolute(&mut self, x: Num) -> Num {
        let (negative, negated) = (self.ir.less(x, x.like(0)), self.ir.negate(x));
        self.ir.select(negative, negated, x)
    }

    /// Rounds towards zero.
    fn midpoint(&mut self, x: Num, y: Num) -> Num {
        let (differing, common) = (self.ir.binary(Operator::BitXor, x, y), self.ir.and(x, y));
        let half = self.ir.binary(Operator::Shr, differing, x.like(1));
        let floor = self.ir.add(half, common);
        let negative = self.ir.less(floor, x.like(0));
        let negative = self.ir.cast(negative, x.ty);
        let up = self.ir.and(negative, differing);
        self.ir.add(floor, up)
    }

    fn euclid(&mut self, divide: bool, x: Num, y: Num) -> Flow<Num> {
        let plain = self.arithmetic(if divide { Operator::Div } else { Operator::Rem }, x, y)?;
        let remainder = self.ir.binary(Operator::Rem, x, y);
        let (below, falling) = (self.ir.less(remainder, x.like(0)), self.ir.less(y, x.like(0)));
        let step = if divide { self.ir.select(falling, x.like(1), x.like(-1)) } else { self.absolute(y) };
        let corrected = self.ir.add(plain, step);
        Ok(self.ir.select(below, corrected, plain))
    }

    /// The wrapped power, and whether it overflowed.
    fn power(&mut self, base: Num, exponent: Num) -> Flow<(Num, Num)> {
        let state = self.temporary(Value::tuple([base.like(1), Num::FALSE, base, exponent].map(Value::Num)))?;
        let round = |this: &mut Self, done| {
            let [result, overflowed, base, exponent] = this.numbers(&state)?;
            let (more, low) = (this.ir.differ(exponent, exponent.like(0)), this.ir.and(exponent, exponent.like(1)));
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
            this.write(&state, Value::tuple([result, overflowed, base, exponent].map(Value::Num)))
        };
        self.rounds(exponent.known().is_some(), round)?;
        self.numbers(&state).map(|[result, overflowed]| (result, overflowed))
    }

    /// Finds one bit of the root at a time.
    fn square_root(&mut self, x: Num) -> Flow<Num> {
        let positive = self.ir.at_most(x.like(0), x);
        self.ensure(positive, "argument of integer square root cannot be negative")?;
        let square = x.retyped(x.ty.unsigned());
        let root = (0..x.ty.bits() / 2).rev().fold(square.like(0), |root, bit| {
            let trial = self.ir.or(root, Num::new(root.ty, 1 << bit));
            let product = self.ir.mul(trial, trial);
            let fits = self.ir.at_most(product, square);
            self.ir.select(fits, trial, root)
        });
        Ok(root.retyped(x.ty))
    }

    fn with_policy(&mut self, policy: &str, operation: &str, x: Num, y: Option<Num>) -> Found {
        let (ty, zero) = (x.ty, x.like(0));
        let (lowest, highest) = (Num::new(ty, ty.min()), Num::new(ty, ty.max()));
        // The wrapped result, whether it overflowed, and whether the true result is negative.
        let (wrapped, overflowed, negative) = match (operation, operator_named(operation), y) {
            ("pow", _, Some(y)) => {
                let ((wrapped, overflowed), low) = (self.power(x, y)?, self.ir.and(y, y.like(1)));
                let (odd, negative) = (self.ir.differ(low, y.like(0)), self.ir.less(x, zero));
                (wrapped, overflowed, self.ir.and(odd, negative))
            }
            ("add_signed", _, Some(y)) => {
                let ((wrapped, carried), negative) =
                    (self.ir.overflowing(Operator::Add, x, y.retyped(ty)), self.ir.less(y, y.like(0)));
                (wrapped, self.ir.differ(carried, negative), negative)
            }
            ("ilog2", _, None) => (self.logarithm(x), self.ir.at_most(x, zero), Num::FALSE),
            ("next_power_of_two", _, None) => {
                let Some(wrapped) = self.bit_method(operation, x, &[])? else { return Ok(None) };
                (wrapped, self.ir.equal(wrapped, zero), Num::FALSE)
            }
            ("abs", _, None) => (self.absolute(x), self.ir.equal(x, lowest), Num::FALSE),
            ("neg", _, None) => {
                let (wrapped, overflowed) = self.ir.overflowing(Operator::Sub, zero, x);
                (wrapped, overflowed, Num::FALSE)
            }
            (_, Some(operator @ (Operator::Shl | Operator::Shr)), Some(y)) => {
                (self.ir.binary(operator, x, y), self.ir.at_most(y.like(ty.bits() as i32), y), Num::FALSE)
            }
            (_, Some(operator @ (Operator::Div | Operator::Rem)), Some(y)) => {
                if policy != "checked" {
                    self.check_divisor(operator, y)?;
                }
                let (by_zero, overflows) = (self.ir.equal(y, zero), self.division_overflows(x, y));
                let undefined = self.ir.or(by_zero, overflows);
                let divisor = self.ir.select(undefined, x.like(1), y);
                (self.ir.binary(operator, x, divisor), undefined, Num::FALSE)
            }
            (_, Some(operator), Some(y)) => {
                let (wrapped, overflowed) = self.ir.overflowing(operator, x, y);
                let sign = if operator == Operator::Mul { self.ir.binary(Operator::BitXor, x, y) } else { x };
                (
                    wrapped,
                    overflowed,
                    if ty.is_signed() { self.ir.less(sign, zero) } else { Num::bool(operator == Operator::Sub) },
                )
            }
            _ => return Ok(None),
        };
        Ok(Some(match policy {
            "wrapping" => wrapped.into(),
            "overflowing" => Value::tuple([wrapped.into(), overflowed.into()]),
            "checked" => {
                let fits = self.ir.not(overflowed);
                self.some_if(fits, wrapped.into())
            }
            _ => {
                let limit = self.ir.select(negative, lowest, highest);
                self.ir.select(overflowed, limit, wrapped).into()
            }
        }))
    }

    pub(super) fn bytes_of(&mut self, x: Num, big_endian: bool) -> Value {
        let mut bytes = self.split(x);
        if big_endian {
            bytes.reverse();
        }
        Value::record(Kind::Array, bytes.into_iter().map(Value::Num).collect())
    }

    /// The bytes of a number, lowest first.
    pub(super) fn split(&mut self, x: Num) -> Vec<Num> {
        let x = if x.ty == Scalar::Bool { self.ir.cast(x, Scalar::U8) } else { self.ir.bitcast(x, x.ty.unsigned()) };
        let bytes = (0..x.ty.size() as i32).map(|index| {
            let shifted = self.ir.binary(Operator::Shr, x, x.like(8 * index));
            self.ir.cast(shifted, Scalar::U8)
        });
        bytes.collect()
    }

    /// The reverse of [`Self::split`].
    pub(super) fn fuse(&mut self, ty: Scalar, bytes: &[Num]) -> Num {
        let bits = bytes.iter().zip(0..).fold(Num::new(ty.unsigned(), 0), |bits, (byte, index)| {
            let byte = self.ir.cast(*byte, bits.ty);
            let shifted = self.ir.binary(Operator::Shl, byte, bits.like(8 * index));
            self.ir.or(bits, shifted)
        });
        if ty == Scalar::Bool { self.ir.differ(bits, bits.like(0)) } else { self.ir.bitcast(bits, ty) }
    }

    /// `from_bits`, `from_f32` and `from_…_bytes`.
    pub(super) fn number_from(&mut self, name: &str, ty: Scalar, value: &Value) -> Flow<Value> {
        let mut parts = Vec::new();
        flatten(value, &mut parts);
        Ok(Value::Num(match (name, &parts[..]) {
            ("from_bits", &[bits]) => self.ir.bitcast(bits, ty),
            ("from_f32", &[single]) => self.ir.cast(single, ty),
            ("from_le_bytes" | "from_ne_bytes", _) => self.fuse(ty, &parts),
            ("from_be_bytes", _) => self.fuse(ty, &parts.into_iter().rev().collect::<Vec<_>>()),
            _ => return self.unsupported(name),
        }))
    }
}
