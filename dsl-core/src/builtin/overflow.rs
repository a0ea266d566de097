//! The methods of integers that say what happens on overflow, such as `checked_add`, and those that
//! carry.

use super::{Found, operator_named};
use crate::eval::{Evaluator, Value};
use crate::ir::Num;
use crate::types::Scalar;
use warpsmith_tree::Operator;

/// What `core`'s panics call an operation.
fn verb(operation: &str) -> &'static str {
    match operation.split('_').next() {
        Some("add") => "add",
        Some("sub") => "subtract",
        Some("div") => "divide",
        Some("rem") => "calculate the remainder",
        Some("neg" | "abs") => "negate",
        Some("shl") => "shift left",
        Some("shr") => "shift right",
        _ => "multiply",
    }
}

impl Evaluator<'_> {
    pub(super) fn with_policy(
        &mut self,
        policy: &str,
        operation: &str,
        x: Num,
        y: Option<Num>,
    ) -> Found {
        let ty = x.ty;
        let zero = x.like(0);
        let lowest = Num::new(ty, ty.min());
        let highest = Num::new(ty, ty.max());
        // The wrapped result, whether it overflowed, and whether the true result is negative.
        let (wrapped, overflowed, negative) = match (
            operation,
            operator_named(operation.trim_end_matches("_euclid")),
            y,
        ) {
            ("pow", _, Some(y)) => {
                let (wrapped, overflowed) = self.power(x, y)?;
                let low = self.ir.and(y, y.like(1));
                let odd = self.ir.differ(low, y.like(0));
                let negative = self.ir.less(x, zero);
                (wrapped, overflowed, self.ir.and(odd, negative))
            }
            ("add_signed" | "add_unsigned" | "sub_signed" | "sub_unsigned", _, Some(y)) => {
                let adds = operation.starts_with("add");
                let operator = if adds { Operator::Add } else { Operator::Sub };
                let (wrapped, carried) = self.ir.overflowing(operator, x, y.retyped(ty));
                let signed = if ty.is_signed() { y.retyped(ty) } else { y };
                let top_bit = self.ir.less(signed, signed.like(0));
                let is_negative = if ty.is_signed() { Num::FALSE } else { top_bit };
                (
                    wrapped,
                    self.ir.differ(carried, top_bit),
                    self.ir.equal(is_negative, Num::bool(adds)),
                )
            }
            ("signed_diff", _, Some(y)) => {
                let difference = self.ir.sub(x, y).retyped(ty.signed());
                let is_negative = self.ir.less(difference, difference.like(0));
                let should_be = self.ir.less(x, y);
                (
                    difference,
                    self.ir.differ(is_negative, should_be),
                    Num::FALSE,
                )
            }
            ("ilog" | "ilog10", ..) => {
                let base = y.unwrap_or(x.like(10));
                let is_improper = self.ir.at_most(base, x.like(1));
                let is_small = self.ir.at_most(x, zero);
                let base = self.ir.select(is_improper, x.like(2), base);
                let x = self.ir.select(is_small, x.like(1), x);
                (
                    self.logarithm_to(base, x)?,
                    self.ir.or(is_improper, is_small),
                    Num::FALSE,
                )
            }
            ("isqrt", _, None) => {
                let square = self.ir.max(x, zero);
                (self.square_root(square)?, self.ir.less(x, zero), Num::FALSE)
            }
            ("next_multiple_of", _, Some(y)) => {
                let by_zero = self.ir.equal(y, zero);
                let step = self.ir.select(by_zero, x.like(1), y);
                let excess = self.ir.binary(Operator::Rem, x, step);
                let is_multiple = self.ir.equal(excess, zero);
                let lack = self.ir.sub(step, excess);
                let lack = self.ir.select(is_multiple, zero, lack);
                let (wrapped, overflowed) = self.ir.overflowing(Operator::Add, x, lack);
                (wrapped, self.ir.or(overflowed, by_zero), Num::FALSE)
            }
            ("ilog2", _, None) => (self.logarithm(x), self.ir.at_most(x, zero), Num::FALSE),
            ("next_power_of_two", _, None) => {
                let Some(wrapped) = self.bit_method(operation, x, &[])? else {
                    return Ok(None);
                };
                (wrapped, self.ir.equal(wrapped, zero), Num::FALSE)
            }
            ("abs", _, None) => (self.absolute(x), self.ir.equal(x, lowest), Num::FALSE),
            ("neg", _, None) => {
                let (wrapped, overflowed) = self.ir.overflowing(Operator::Sub, zero, x);
                (wrapped, overflowed, Num::FALSE)
            }
            (_, Some(operator @ (Operator::Shl | Operator::Shr)), Some(y)) => (
                self.ir.binary(operator, x, y),
                self.ir.at_most(y.like(ty.bits() as i32), y),
                Num::FALSE,
            ),
            (_, Some(operator @ (Operator::Div | Operator::Rem)), Some(y)) => {
                if policy != "checked" {
                    self.check_divisor(operator, y)?;
                }
                let by_zero = self.ir.equal(y, zero);
                let overflows = self.division_overflows(x, y);
                let undefined = self.ir.or(by_zero, overflows);
                let divisor = self.ir.select(undefined, x.like(1), y);
                let result = match operation.ends_with("_euclid") {
                    true => self.euclid(operator == Operator::Div, x, divisor)?,
                    false => self.ir.binary(operator, x, divisor),
                };
                (result, undefined, Num::FALSE)
            }
            (_, Some(operator), Some(y)) => {
                let (wrapped, overflowed) = self.ir.overflowing(operator, x, y);
                let sign = if operator == Operator::Mul {
                    self.ir.binary(Operator::BitXor, x, y)
                } else {
                    x
                };
                (
                    wrapped,
                    overflowed,
                    if ty.is_signed() {
                        self.ir.less(sign, zero)
                    } else {
                        Num::bool(operator == Operator::Sub)
                    },
                )
            }
            _ => return Ok(None),
        };
        Ok(Some(match policy {
            "wrapping" | "unchecked" => wrapped.into(),
            "strict" => {
                let fits = self.ir.not(overflowed);
                self.ensure(
                    fits,
                    &format!("attempt to {} with overflow", verb(operation)),
                )?;
                wrapped.into()
            }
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

    /// `carrying_add` and `borrowing_sub`, of unsigned integers.
    pub(super) fn with_carry(&mut self, operator: Operator, x: Num, y: Num, carry: Num) -> Value {
        let (partial, first) = self.ir.overflowing(operator, x, y);
        let carry = self.ir.cast(carry, x.ty);
        let (result, second) = self.ir.overflowing(operator, partial, carry);
        Value::tuple([result, self.ir.or(first, second)].map(Value::Num))
    }

    /// The low and high halves of `x * y` plus the addends, for unsigned integers.
    pub(super) fn wide_product(&mut self, x: Num, y: Num, addends: &[Num]) -> Value {
        let mut low = self.ir.mul(x, y);
        let mut high = self.high_product(x, y);
        for addend in addends {
            let (sum, carry) = self.ir.overflowing(Operator::Add, low, *addend);
            let carry = self.ir.cast(carry, x.ty);
            low = sum;
            high = self.ir.add(high, carry);
        }
        Value::tuple([low, high].map(Value::Num))
    }

    fn high_product(&mut self, x: Num, y: Num) -> Num {
        let bits = x.ty.bits() as i32;
        if bits <= 64 {
            let [wide_x, wide_y] = [x, y].map(|factor| {
                self.ir.cast(
                    factor,
                    if bits == 64 {
                        Scalar::U128
                    } else {
                        Scalar::U64
                    },
                )
            });
            let product = self.ir.mul(wide_x, wide_y);
            let high = self.ir.binary(Operator::Shr, product, product.like(bits));
            return self.ir.cast(high, x.ty);
        }
        // Long multiplication, with digits of 64 bits.
        let mut digits = |number: Num| {
            [
                self.ir.and(number, Num::new(x.ty, u64::MAX.into())),
                self.ir.binary(Operator::Shr, number, x.like(64)),
            ]
        };
        let [x_low, x_high] = digits(x);
        let [y_low, y_high] = digits(y);
        let mut column = |a, b, carried: &[Num]| {
            let product = self.ir.mul(a, b);
            let sum = carried
                .iter()
                .fold(product, |sum, carry| self.ir.add(sum, *carry));
            (
                sum,
                self.ir.and(sum, Num::new(x.ty, u64::MAX.into())),
                self.ir.binary(Operator::Shr, sum, x.like(64)),
            )
        };
        let (_, _, carry) = column(x_low, y_low, &[]);
        let (_, middle, first_carry) = column(x_high, y_low, &[carry]);
        let (_, _, second_carry) = column(x_low, y_high, &[middle]);
        column(x_high, y_high, &[first_carry, second_carry]).0
    }
}
