//! Remembers which integers are multiples of a power of two. That is how a tensor knows its
//! alignment.

use super::{Builder, Num, Operand};
use warpsmith_tree::Operator;

impl Builder {
    /// How many of an integer's low bits are known to be 0.
    pub fn zeros(&self, num: Num) -> u32 {
        match num.operand {
            Operand::Known(bits) => bits.trailing_zeros(),
            Operand::Register(register) => self.zeros.get(&register).copied().unwrap_or(0),
            Operand::Hole => 0,
        }
    }

    pub(super) fn with_zeros(&mut self, num: Num, zeros: u32) -> Num {
        if let (Operand::Register(register), 1..) = (num.operand, zeros) {
            self.zeros.insert(register, zeros.min(num.ty.bits()));
        }
        num
    }

    /// A copy, since the original may be in use where this does not hold.
    pub fn assume_zeros(&mut self, num: Num, zeros: u32) -> Num {
        if num.known().is_some() || self.zeros(num) >= zeros {
            return num;
        }
        let copy = self.num(num.ty, format_args!("add {num}, 0"));
        self.with_zeros(copy, zeros)
    }

    /// Those of `a operator b`.
    pub(super) fn zeros_of(&self, operator: Operator, a: Num, b: Num) -> u32 {
        let left = self.zeros(a);
        let right = self.zeros(b);
        let known = b.known();
        match operator {
            Operator::Add | Operator::Sub | Operator::BitOr | Operator::BitXor | Operator::Rem => {
                left.min(right)
            }
            Operator::Mul => left + right,
            Operator::BitAnd => left.max(right),
            Operator::Shl => left + known.unwrap_or(0) as u32,
            Operator::Shr => known.map_or(0, |shift| left.saturating_sub(shift as u32)),
            Operator::Div if known.is_some_and(u128::is_power_of_two) => left.saturating_sub(right),
            Operator::Div => 0,
        }
    }
}
