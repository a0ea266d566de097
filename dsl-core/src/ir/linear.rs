//! Remembers which integers are a known multiple of another plus a known offset, all with
//! wrap-around.

use super::{Builder, Num, Operand};
use warpsmith_tree::Operator;

/// `base * scale + offset`, where `base` is a register.
#[derive(Clone, Copy)]
pub struct Linear {
    base: u32,
    scale: u128,
    offset: u128,
}

impl Builder {
    fn linear(&self, num: Num) -> Option<Linear> {
        let Operand::Register(base) = num.operand else {
            return None;
        };
        Some(self.linear.get(&base).copied().unwrap_or(Linear {
            base,
            scale: 1,
            offset: 0,
        }))
    }

    /// Notes that `result` is `a operator b`.
    pub(super) fn relate(&mut self, result: Num, operator: Operator, a: Num, b: Num) {
        let (dynamic, known) = if a.known().is_some() && operator != Operator::Sub {
            (b, a)
        } else {
            (a, b)
        };
        let (Operand::Register(result), Some(old), Some(known)) =
            (result.operand, self.linear(dynamic), known.known())
        else {
            return;
        };
        let new = match operator {
            Operator::Add => Linear {
                offset: old.offset.wrapping_add(known),
                ..old
            },
            Operator::Sub => Linear {
                offset: old.offset.wrapping_sub(known),
                ..old
            },
            Operator::Mul => Linear {
                scale: old.scale.wrapping_mul(known),
                offset: old.offset.wrapping_mul(known),
                ..old
            },
            _ => return,
        };
        self.linear.insert(result, new);
    }

    /// The bits of `a - b`, if both are dynamic and that is known all the same.
    pub fn difference(&self, a: Num, b: Num) -> Option<u128> {
        let x = self.linear(a)?;
        let y = self.linear(b)?;
        (x.base == y.base && x.scale == y.scale).then(|| a.ty.wrap(x.offset.wrapping_sub(y.offset)))
    }
}
