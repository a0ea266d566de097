//! Literals, casts, and the operators and methods of numbers and `bool`.

use crate::scope::{Access, Generator};
use crate::types::{Int, Ty, U32};

pub fn cast(value: &str, from: &Ty, to: &Ty) -> String {
    match (from, to) {
        _ if from == to => value.to_owned(),
        (_, Ty::Bool) => format!("({value} as u8 & 1 == 0)"),
        (Ty::Bool, Ty::Float(_)) => format!("({value} as u8 as {to})"),
        _ => format!("({value} as {to})"),
    }
}

impl Generator {
    pub fn literal(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Int(int) => match self.rng.below(8) {
                0 => format!("{ty}::{}", self.rng.among("MIN MAX")),
                1 => format!("{:#x}{ty}", 1u128 << self.rng.below(int.bits() - 1)),
                2 | 3 => {
                    let bits = u128::from(self.rng.word()) << 64 | u128::from(self.rng.word());
                    format!(
                        "{:#x}{ty}",
                        bits >> (128 - int.bits() + usize::from(int.is_signed()))
                    )
                }
                4 | 5 if int.is_signed() => format!("(-{}{ty})", 1 + self.rng.below(9)),
                _ => format!("{}{ty}", self.rng.below(10)),
            },
            Ty::Float(_) if self.rng.one_in(6) => {
                format!(
                    "{ty}::{}",
                    self.rng
                        .among("NAN INFINITY NEG_INFINITY MAX MIN MIN_POSITIVE EPSILON")
                )
            }
            Ty::Float(_) => format!(
                "({}{ty})",
                self.rng
                    .among("0.0 -0.0 1.0 -1.0 0.1 0.5 -2.5 3.0 255.5 1e-40 1e30")
            ),
            _ => self.rng.among("true false").to_owned(),
        }
    }

    /// An expression whose type the context fixes, so that a literal needs no suffix.
    pub fn operand(&mut self, ty: &Ty, depth: usize) -> String {
        match ty {
            Ty::Int(_) if self.rng.one_in(5) => self.rng.below(128).to_string(),
            Ty::Float(_) if self.rng.one_in(5) => self.rng.among("0.1 2.0 7.25").to_owned(),
            _ => self.expr(ty, depth),
        }
    }

    /// An operator that also has an assigning form, and a right operand with which it cannot panic.
    pub fn operation(&mut self, ty: &Ty, depth: usize) -> (&'static str, String) {
        let operator = self.rng.among(match ty {
            Ty::Int(_) => "+ + - - * * ^ ^ & | << >> / %",
            Ty::Float(_) => "+ + - - * * / / %",
            _ => "& | ^",
        });
        let right = match (operator, ty) {
            ("<<" | ">>", _) => {
                let amount = Ty::Int(self.int_type());
                self.operand(&amount, depth)
            }
            ("/" | "%", Ty::Int(_)) => self.divisor(ty, depth),
            _ => self.operand(ty, depth),
        };
        (operator, right)
    }

    fn divisor(&mut self, ty: &Ty, depth: usize) -> String {
        if self.rng.one_in(3) {
            self.rng.among("1 2 3 7 8 10 127").to_owned()
        } else {
            format!("{}.divisor()", self.expr(ty, depth))
        }
    }

    /// A number or `bool` computed from operands of at most `depth`.
    pub fn scalar(&mut self, ty: &Ty, depth: usize) -> String {
        match (ty, self.rng.below(10)) {
            (Ty::Bool, _) => self.test(depth),
            (_, 0..4) => {
                let left = self.expr(ty, depth);
                let (operator, right) = self.operation(ty, depth);
                format!("({left} {operator} {right})")
            }
            (_, 4 | 5) => {
                let from = self.scalar_type();
                cast(&self.expr(&from, depth), &from, ty)
            }
            (Ty::Int(int), _) => self.integer_method(*int, depth),
            _ => self.float_method(ty, depth),
        }
    }

    fn integer_method(&mut self, int: Int, depth: usize) -> String {
        let ty = &Ty::Int(int);
        let value = self.expr(ty, depth);
        match self.rng.below(16) {
            0 => format!("(!{value})"),
            1 | 2 if int.is_signed() => {
                match self
                    .rng
                    .among("- - abs signum wrapping_abs saturating_neg saturating_abs")
                {
                    "-" => format!("(-{value})"),
                    method => format!("{value}.{method}()"),
                }
            }
            1 => format!(
                "{value}.{}({})",
                self.rng.among("div_ceil next_multiple_of"),
                self.divisor(ty, depth)
            ),
            2 => format!("({value} >> 1).next_power_of_two()"),
            3 => format!(
                "{value}.{}()",
                self.rng.among("wrapping_neg swap_bytes reverse_bits")
            ),
            4 | 5 => {
                let counts = "count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones max(1).ilog2";
                cast(&format!("{value}.{}()", self.rng.among(counts)), &U32, ty)
            }
            6 | 7 => {
                let method = self
                    .rng
                    .among("wrapping_shl wrapping_shr rotate_left rotate_right");
                format!("{value}.{method}({})", self.operand(&U32, depth))
            }
            8 => format!(
                "{value}.{}({} % 7)",
                self.rng.among("pow wrapping_pow"),
                self.expr(&U32, depth)
            ),
            9 => {
                let method = self
                    .rng
                    .among("div_euclid rem_euclid wrapping_div wrapping_rem");
                format!("{value}.{method}({})", self.divisor(ty, depth))
            }
            10 => format!("({value}.abs_diff({}) as {ty})", self.operand(ty, depth)),
            11 => match self.rng.below(3) {
                0 => format!(
                    "{value}.clamp({}, {})",
                    self.rng.below(9),
                    9 + self.rng.below(99)
                ),
                1 => format!("{ty}::from_le_bytes({value}.to_be_bytes())"),
                _ => {
                    let method = self
                        .rng
                        .among("overflowing_add overflowing_sub overflowing_mul");
                    format!(
                        "({value}.{method}({}).{} as {ty})",
                        self.operand(ty, depth),
                        self.rng.below(2)
                    )
                }
            },
            _ => {
                let method = self.rng.among(
                    "wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub saturating_mul midpoint min max",
                );
                format!("{value}.{method}({})", self.operand(ty, depth))
            }
        }
    }

    /// Only what is exact. The sign of a NaN is not, nor that of a zero from `min` or `max`, so
    /// neither is left to show.
    fn float_method(&mut self, ty: &Ty, depth: usize) -> String {
        let value = self.expr(ty, depth);
        match self.rng.below(10) {
            0 => format!("(-{value})"),
            1 | 2 => format!(
                "({value}.{}({}) + 0.0)",
                self.rng.among("min max"),
                self.operand(ty, depth)
            ),
            3 => format!("{value}.copysign({}.without_nan())", self.expr(ty, depth)),
            4 => format!(
                "{value}.mul_add({}, {})",
                self.operand(ty, depth),
                self.operand(ty, depth)
            ),
            5 => format!(
                "{value}.{}({})",
                self.rng.among("div_euclid rem_euclid"),
                self.operand(ty, depth)
            ),
            6 => format!("{value}.clamp(-1.5, 1e9)"),
            _ => {
                let method = self
                    .rng
                    .among("abs signum sqrt floor ceil round round_ties_even trunc fract recip");
                format!("{value}.{method}()")
            }
        }
    }

    /// An `Option` of an integer, from an operation that can fail.
    pub fn checked(&mut self, ty: &Ty, depth: usize) -> String {
        match self.rng.below(6) {
            0 => {
                let from = Ty::Int(self.int_type());
                format!("{ty}::try_from({}).ok()", self.expr(&from, depth))
            }
            1 => format!("{}.checked_neg()", self.expr(ty, depth)),
            2 => {
                format!(
                    "{}.checked_{}({})",
                    self.expr(ty, depth),
                    self.rng.among("shl shr"),
                    self.operand(&U32, depth)
                )
            }
            _ => {
                let operation = self.rng.among("add sub mul div rem");
                format!(
                    "{}.checked_{operation}({})",
                    self.expr(ty, depth),
                    self.operand(ty, depth)
                )
            }
        }
    }

    /// A `bool` that usually depends on the input.
    pub fn test(&mut self, depth: usize) -> String {
        let comparison = self.rng.among("< <= > >= < > == !=");
        match self.rng.below(12) {
            0..3 if depth > 0 => {
                let operator = self.rng.among("&& && || || & | ^");
                format!(
                    "({}{} {operator} {})",
                    self.rng.pick(&["", "!"]).unwrap(),
                    self.test(depth - 1),
                    self.test(depth - 1)
                )
            }
            3 if let Some((place, ty)) = self.place(Access::Read, |ty| !ty.is_scalar()) => {
                format!(
                    "({place} {comparison} {})",
                    self.pure(|this| this.expr(&ty, depth))
                )
            }
            4 => {
                let ty = self.any_type();
                let value = self.expr(&ty, depth);
                format!(
                    "matches!({value}, {})",
                    self.scoped(|this| this.pattern(&ty, false))
                )
            }
            5 if let Some((place, _)) =
                self.place(Access::Read, |ty| matches!(ty, Ty::Float(_))) =>
            {
                format!(
                    "{place}.{}()",
                    self.rng
                        .among("is_nan is_finite is_normal without_nan().is_sign_negative")
                )
            }
            6 | 7 => {
                let ty = Ty::Int(self.int_type());
                format!(
                    "({} & {} == 0)",
                    self.expr(&ty, depth),
                    1 << self.rng.below(4)
                )
            }
            _ => {
                let ty = self.scalar_type();
                format!(
                    "({} {comparison} {})",
                    self.expr(&ty, depth),
                    self.operand(&ty, depth)
                )
            }
        }
    }
}
