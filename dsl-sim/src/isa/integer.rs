//! Integer arithmetic.

use crate::decode::{Decoder, Result};
use crate::types::Type;

/// Which part of a product an instruction keeps.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Low,
    High,
    Wide,
}

impl Part {
    pub const HALVES: [(&str, Self); 2] = [("lo", Self::Low), ("hi", Self::High)];

    /// Takes the part and the type of the factors, and gives the type of the result too.
    fn take(d: &mut Decoder) -> Result<(Self, Type, Type)> {
        let part = d.choice(&[("lo", Self::Low), ("hi", Self::High), ("wide", Self::Wide)])?;
        let ty = d.type_where(|ty| {
            ty.is_integer() && !ty.packed && (part != Self::Wide || ty.bits <= 32)
        })?;
        Ok((
            part,
            ty,
            if part == Self::Wide {
                ty.with_bits(2 * ty.bits)
            } else {
                ty
            },
        ))
    }

    #[inline]
    pub fn of_product(self, ty: Type, a: u64, b: u64) -> u64 {
        match self {
            Self::Low => a.wrapping_mul(b),
            Self::Wide => ty.extend(a).wrapping_mul(ty.extend(b)),
            Self::High => (ty.value(a).wrapping_mul(ty.value(b)) >> ty.bits) as u64,
        }
    }
}

/// `add` and `sub`.
pub fn add(d: &mut Decoder, f: impl Fn(i128, i128) -> i128 + Send + Sync + 'static) -> Result {
    let ty = d.type_where(Type::is_integer)?;
    if ty == Type::S32 && d.flag("sat") {
        d.elementwise(ty, move |[a, b]| ty.saturate(f(ty.value(a), ty.value(b))))
    } else {
        d.elementwise(ty, move |[a, b]| f(a.into(), b.into()) as u64)
    }
}

pub fn mul(d: &mut Decoder) -> Result {
    let (part, ty, result) = Part::take(d)?;
    d.function(result, [ty; 2], move |[a, b]| part.of_product(ty, a, b))
}

pub fn mad(d: &mut Decoder) -> Result {
    let (part, ty, result) = Part::take(d)?;
    if part == Part::High && ty == Type::S32 && d.flag("sat") {
        d.function(ty, [ty; 3], move |[a, b, c]| {
            ty.saturate(ty.value(part.of_product(ty, a, b)) + ty.value(c))
        })
    } else {
        d.function(result, [ty, ty, result], move |[a, b, c]| {
            part.of_product(ty, a, b).wrapping_add(c)
        })
    }
}

/// `mul24` and `mad24`.
pub fn mul24(d: &mut Decoder) -> Result {
    let shift = d.choice(&[("lo", 0), ("hi", 16)])?;
    let ty = d.word_type()?;
    let factor = ty.with_bits(24);
    let product = move |a, b| (factor.value(a) * factor.value(b)) >> shift;
    if d.opcode == "mul24" {
        d.function(ty, [ty; 2], move |[a, b]| product(a, b) as u64)
    } else if shift != 0 && ty.is_signed() && d.flag("sat") {
        d.function(ty, [ty; 3], move |[a, b, c]| {
            ty.saturate(product(a, b) + ty.value(c))
        })
    } else {
        d.function(ty, [ty; 3], move |[a, b, c]| {
            (product(a, b) as u64).wrapping_add(c)
        })
    }
}

/// `div` and `rem`. Dividing by zero gives an unspecified value, here all ones.
pub fn divide(d: &mut Decoder, f: fn(i128, i128) -> Option<i128>) -> Result {
    let ty = d.integer_type()?;
    d.elementwise(ty, move |[a, b]| {
        f(ty.value(a), ty.value(b)).unwrap_or(-1) as u64
    })
}

/// `abs` and `neg`.
pub fn unary(d: &mut Decoder, f: fn(i128) -> i128) -> Result {
    let ty = d.type_where(Type::is_signed)?;
    d.elementwise(ty, move |[a]| f(ty.value(a)) as u64)
}

/// `min` and `max`.
pub fn extremum(d: &mut Decoder, f: impl Fn(i128, i128) -> i128 + Send + Sync + 'static) -> Result {
    let ty = d.type_where(Type::is_integer)?;
    let floor = if ty.is_signed() && d.flag("relu") {
        0
    } else {
        i128::MIN
    };
    d.elementwise(ty, move |[a, b]| {
        f(ty.value(a), ty.value(b)).max(floor) as u64
    })
}

pub fn sad(d: &mut Decoder) -> Result {
    let ty = d.integer_type()?;
    d.elementwise(ty, move |[a, b, c]| {
        c.wrapping_add(ty.value(a).abs_diff(ty.value(b)) as u64)
    })
}

/// `dp4a` and `dp2a`.
pub fn dot(d: &mut Decoder) -> Result {
    let (terms, first) = if d.opcode == "dp4a" {
        (4, 0)
    } else {
        (2, d.choice(&[("lo", 0), ("hi", 2)])?)
    };
    let left = d.word_type()?.with_bits(32 / terms);
    let right = d.word_type()?.with_bits(8);
    d.elementwise(Type::U32, move |[a, b, c]| {
        let term = |i| left.value(a >> (left.bits * i)) * right.value(b >> (8 * (first + i)));
        c.wrapping_add((0..terms).map(term).sum::<i128>() as u64)
    })
}
