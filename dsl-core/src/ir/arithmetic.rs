//! Operators on scalars. Each folds when its operands are known. None checks for the cases in which
//! Rust panics.

use super::{Builder, Num};
use crate::types::Scalar;
use std::cmp::Ordering;
use warpsmith_tree::{Comparison, Operator};

impl Builder {
    pub fn num(&mut self, ty: Scalar, instruction: std::fmt::Arguments) -> Num {
        Num {
            ty,
            operand: self.define(instruction),
        }
    }

    /// Calls `llvm.<name>`, overloaded on the type of its first argument, which is also its
    /// result's.
    pub fn intrinsic(&mut self, name: &str, arguments: &[Num]) -> Num {
        let ty = arguments[0].ty;
        Num {
            ty,
            operand: self.call(
                ty.llvm(),
                &format!("llvm.{name}.{}", ty.suffix()),
                arguments,
            ),
        }
    }

    /// Integers wrap. A divisor must not be zero, nor overflow. Floats have no exact `%` here
    /// unless they are known.
    pub fn binary(&mut self, operator: Operator, a: Num, b: Num) -> Num {
        if a.ty.is_float() {
            self.float_binary(operator, a, b)
        } else {
            self.integer_binary(operator, a, b)
        }
    }

    pub fn add(&mut self, a: Num, b: Num) -> Num {
        self.binary(Operator::Add, a, b)
    }

    pub fn sub(&mut self, a: Num, b: Num) -> Num {
        self.binary(Operator::Sub, a, b)
    }

    pub fn mul(&mut self, a: Num, b: Num) -> Num {
        self.binary(Operator::Mul, a, b)
    }

    pub fn and(&mut self, a: Num, b: Num) -> Num {
        self.binary(Operator::BitAnd, a, b)
    }

    pub fn or(&mut self, a: Num, b: Num) -> Num {
        self.binary(Operator::BitOr, a, b)
    }

    pub fn not(&mut self, a: Num) -> Num {
        self.binary(Operator::BitXor, a, a.like(-1))
    }

    pub fn negate(&mut self, a: Num) -> Num {
        match a.known() {
            _ if !a.ty.is_float() => self.sub(a.like(0), a),
            Some(bits) => Num::new(a.ty, bits ^ 1 << (a.ty.bits() - 1)),
            None => self.num(a.ty, format_args!("fneg {a}")),
        }
    }

    fn integer_binary(&mut self, operator: Operator, a: Num, mut b: Num) -> Num {
        use Operator::*;
        let ty = a.ty;
        let signed = a.ty.is_signed();
        if matches!(operator, Shl | Shr) {
            b = self.cast(b, ty);
            b = self.and(b, Num::new(ty, (ty.bits() - 1).into()));
        }
        let ones = ty.wrap(u128::MAX);
        match (operator, a.known(), b.known()) {
            (_, Some(x), Some(y)) => return Num::new(ty, fold(operator, ty, x, y)),
            (Add | Sub | BitOr | BitXor | Shl | Shr, _, Some(0)) | (Mul | Div, _, Some(1)) => {
                return a;
            }
            (Add | BitOr | BitXor, Some(0), _) | (Mul, Some(1), _) => return b,
            (Mul | BitAnd, Some(0), _) | (Mul | BitAnd, _, Some(0)) => return a.like(0),
            (BitAnd, Some(x), _) if x == ones => return b,
            (BitAnd, _, Some(y)) if y == ones => return a,
            (BitOr, Some(x), _) | (BitOr, _, Some(x)) if x == ones => return a.like(-1),
            (Sub, ..) if let Some(difference) = self.difference(a, b) => {
                return Num::new(ty, difference);
            }
            _ => {}
        }
        let opcode = match (operator, signed) {
            (Add, _) => "add",
            (Sub, _) => "sub",
            (Mul, _) => "mul",
            (Div, true) => "sdiv",
            (Div, false) => "udiv",
            (Rem, true) => "srem",
            (Rem, false) => "urem",
            (BitAnd, _) => "and",
            (BitOr, _) => "or",
            (BitXor, _) => "xor",
            (Shl, _) => "shl",
            (Shr, true) => "ashr",
            (Shr, false) => "lshr",
        };
        let result = self.num(ty, format_args!("{opcode} {a}, {}", b.bare()));
        self.relate(result, operator, a, b);
        self.with_zeros(result, self.zeros_of(operator, a, b))
    }

    fn float_binary(&mut self, operator: Operator, a: Num, b: Num) -> Num {
        if a.ty.is_half() {
            let x = self.cast(a, Scalar::F32);
            let y = self.cast(b, Scalar::F32);
            let result = self.float_binary(operator, x, y);
            return self.cast(result, a.ty);
        }
        // `f64` has over twice the precision of `f32`, so rounding twice gives the same as rounding
        // once.
        let (opcode, fold): (_, fn(f64, f64) -> f64) = match operator {
            Operator::Add => ("fadd", |x, y| x + y),
            Operator::Sub => ("fsub", |x, y| x - y),
            Operator::Mul => ("fmul", |x, y| x * y),
            Operator::Div => ("fdiv", |x, y| x / y),
            _ => ("frem", |x, y| x % y),
        };
        if let (Some(x), Some(y)) = (a.known_float(), b.known_float()) {
            return Num::float(a.ty, fold(x, y));
        }
        let flags = self.float_flags();
        self.num(a.ty, format_args!("{opcode} {flags}{a}, {}", b.bare()))
    }

    pub fn compare(&mut self, comparison: Comparison, a: Num, b: Num) -> Num {
        use Comparison::*;
        let ty = a.ty;
        if let (Some(x), Some(y)) = (a.known(), b.known()) {
            let order = match () {
                () if ty.is_float() => ty.to_float(x).partial_cmp(&ty.to_float(y)),
                () if ty.is_signed() => Some(ty.sign_extend(x).cmp(&ty.sign_extend(y))),
                () => Some(x.cmp(&y)),
            };
            return Num::bool(order.map_or(comparison == Ne, |order| holds(comparison, order)));
        }
        if comparison == Lt && b.known() == Some(0) && ty.is_integer() && !ty.is_signed() {
            return Num::FALSE;
        }
        let relation = ["eq", "ne", "lt", "le", "gt", "ge"][comparison as usize];
        let (opcode, prefix) = match comparison {
            Ne if ty.is_float() => ("fcmp", "u"),
            _ if ty.is_float() => ("fcmp", "o"),
            Eq | Ne => ("icmp", ""),
            _ => ("icmp", if ty.is_signed() { "s" } else { "u" }),
        };
        self.num(
            Scalar::Bool,
            format_args!("{opcode} {prefix}{relation} {a}, {}", b.bare()),
        )
    }

    pub fn equal(&mut self, a: Num, b: Num) -> Num {
        self.compare(Comparison::Eq, a, b)
    }

    pub fn differ(&mut self, a: Num, b: Num) -> Num {
        self.compare(Comparison::Ne, a, b)
    }

    pub fn less(&mut self, a: Num, b: Num) -> Num {
        self.compare(Comparison::Lt, a, b)
    }

    pub fn at_most(&mut self, a: Num, b: Num) -> Num {
        self.compare(Comparison::Le, a, b)
    }

    pub fn select(&mut self, condition: Num, yes: Num, no: Num) -> Num {
        match condition.known() {
            Some(0) => no,
            _ if condition.known().is_some() || yes == no => yes,
            _ => {
                let chosen = self.num(yes.ty, format_args!("select {condition}, {yes}, {no}"));
                self.with_zeros(
                    chosen,
                    if yes.ty.is_integer() {
                        self.zeros(yes).min(self.zeros(no))
                    } else {
                        0
                    },
                )
            }
        }
    }

    /// Of two integers.
    pub fn min(&mut self, a: Num, b: Num) -> Num {
        let second = self.less(b, a);
        self.select(second, b, a)
    }

    /// Of two integers.
    pub fn max(&mut self, a: Num, b: Num) -> Num {
        let first = self.less(b, a);
        self.select(first, a, b)
    }

    /// Of two unsigned integers.
    pub fn saturating_sub(&mut self, a: Num, b: Num) -> Num {
        let larger = self.max(a, b);
        self.sub(larger, b)
    }

    /// The wrapped sum, difference or product, and whether it overflowed.
    pub fn overflowing(&mut self, operator: Operator, a: Num, b: Num) -> (Num, Num) {
        let ty = a.ty;
        let result = self.binary(operator, a, b);
        macro_rules! exact {
            ($x:expr, $y:expr) => {
                match operator {
                    Operator::Add => $x.checked_add($y),
                    Operator::Sub => $x.checked_sub($y),
                    _ => $x.checked_mul($y),
                }
            };
        }
        if let (Some(x), Some(y), Some(wrapped)) = (a.known(), b.known(), result.known()) {
            let fits = match ty.is_signed() {
                true => {
                    exact!(ty.sign_extend(x), ty.sign_extend(y)) == Some(ty.sign_extend(wrapped))
                }
                false => exact!(x, y) == Some(wrapped),
            };
            return (result, Num::bool(!fits));
        }
        let sign = if ty.is_signed() { 's' } else { 'u' };
        let name = format!("{operator:?}").to_lowercase();
        let pair = format!("{{{}, i1}}", ty.llvm());
        let both = self.call(
            &pair,
            &format!("llvm.{sign}{name}.with.overflow.{}", ty.llvm()),
            &[a, b],
        );
        (
            result,
            self.num(Scalar::Bool, format_args!("extractvalue {pair} {both}, 1")),
        )
    }
}

fn holds(comparison: Comparison, order: Ordering) -> bool {
    match comparison {
        Comparison::Eq => order.is_eq(),
        Comparison::Ne => order.is_ne(),
        Comparison::Lt => order.is_lt(),
        Comparison::Le => order.is_le(),
        Comparison::Gt => order.is_gt(),
        Comparison::Ge => order.is_ge(),
    }
}

fn fold(operator: Operator, ty: Scalar, x: u128, y: u128) -> u128 {
    let signed_x = ty.sign_extend(x);
    let signed_y = ty.sign_extend(y);
    match (operator, ty.is_signed()) {
        (Operator::Add, _) => x.wrapping_add(y),
        (Operator::Sub, _) => x.wrapping_sub(y),
        (Operator::Mul, _) => x.wrapping_mul(y),
        (Operator::Div, true) => signed_x.checked_div(signed_y).unwrap_or(0) as u128,
        (Operator::Div, false) => x.checked_div(y).unwrap_or(0),
        (Operator::Rem, true) => signed_x.checked_rem(signed_y).unwrap_or(0) as u128,
        (Operator::Rem, false) => x.checked_rem(y).unwrap_or(0),
        (Operator::BitAnd, _) => x & y,
        (Operator::BitOr, _) => x | y,
        (Operator::BitXor, _) => x ^ y,
        (Operator::Shl, _) => x << y,
        (Operator::Shr, true) => (signed_x >> y) as u128,
        (Operator::Shr, false) => x >> y,
    }
}
