//! A scalar that is either known or in a register.

use crate::types::Scalar;
use std::fmt::{self, Display};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    /// The bits, with those above the type's width clear.
    Known(u128),
    Register(u32),
    /// While paths are being merged: it differs among them, and will be a φ.
    Hole,
}

impl Operand {
    pub fn register(self) -> Option<u32> {
        match self {
            Self::Register(number) => Some(number),
            _ => None,
        }
    }
}

/// As a pointer, where the only known value is null.
impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(number) => write!(f, "%v{number}"),
            Self::Known(_) => f.write_str("null"),
            Self::Hole => f.write_str("undef"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Num {
    pub ty: Scalar,
    pub operand: Operand,
}

impl Num {
    pub const FALSE: Self = Self {
        ty: Scalar::Bool,
        operand: Operand::Known(0),
    };
    pub const TRUE: Self = Self {
        ty: Scalar::Bool,
        operand: Operand::Known(1),
    };

    pub fn new(ty: Scalar, bits: u128) -> Self {
        Self {
            ty,
            operand: Operand::Known(ty.wrap(bits)),
        }
    }

    pub fn bool(value: bool) -> Self {
        Self::new(Scalar::Bool, value.into())
    }

    pub fn usize(value: u64) -> Self {
        Self::new(Scalar::Usize, value.into())
    }

    /// The index of an enum's variant.
    pub fn tag(variant: usize) -> Self {
        Self::new(Scalar::U32, variant as u128)
    }

    pub fn float(ty: Scalar, value: f64) -> Self {
        Self::new(ty, ty.round(value))
    }

    /// A constant of the same type.
    pub fn like(self, value: i32) -> Self {
        if self.ty.is_float() {
            Self::float(self.ty, value.into())
        } else {
            Self::new(self.ty, value as u128)
        }
    }

    pub fn known(self) -> Option<u128> {
        if let Operand::Known(bits) = self.operand {
            Some(bits)
        } else {
            None
        }
    }

    pub fn known_float(self) -> Option<f64> {
        self.known().map(|bits| self.ty.to_float(bits))
    }

    /// The same bits as another integer type of the same width.
    pub const fn retyped(self, ty: Scalar) -> Self {
        Self { ty, ..self }
    }

    /// In IR, without its type.
    pub fn bare(self) -> impl Display {
        fmt::from_fn(move |f| match self.operand {
            Operand::Known(bits) if self.ty == Scalar::Bool => write!(f, "{}", bits != 0),
            // This form keeps a NaN's payload, and does not depend on LLVM's syntax for floats.
            Operand::Known(_) if self.ty.is_float() => {
                write!(
                    f,
                    "bitcast ({} to {})",
                    self.retyped(self.ty.unsigned()),
                    self.ty.llvm()
                )
            }
            Operand::Known(bits) => write!(f, "{}", self.ty.sign_extend(bits)),
            other => other.fmt(f),
        })
    }
}

impl Display for Num {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty.llvm(), self.bare())
    }
}
