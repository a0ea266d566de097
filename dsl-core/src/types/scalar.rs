//! The types that fit in a register.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Char,
    /// A `&str`, as an index into the kernel's table of strings.
    Str,
    I8,
    I16,
    I32,
    I64,
    I128,
    Isize,
    U8,
    U16,
    U32,
    U64,
    U128,
    Usize,
    F16,
    Bf16,
    F32,
    F64,
}

use Scalar::*;

impl Scalar {
    const ALL: [Self; 19] = [
        Bool, Char, Str, I8, I16, I32, I64, I128, Isize, U8, U16, U32, U64, U128, Usize, F16, Bf16,
        F32, F64,
    ];

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 19] = [
            "bool", "char", "&str", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32",
            "u64", "u128", "usize", "f16", "bf16", "f32", "f64",
        ];
        NAMES[self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scalar| match scalar {
            F16 => name == std::any::type_name::<f16>(),
            Bf16 => name == std::any::type_name::<bf16>(),
            _ => name == scalar.name(),
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Bool => 1,
            I8 | U8 => 8,
            I16 | U16 | F16 | Bf16 => 16,
            Char | Str | I32 | U32 | F32 => 32,
            I64 | Isize | U64 | Usize | F64 => 64,
            I128 | U128 => 128,
        }
    }

    pub fn size(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    pub fn is_float(self) -> bool {
        matches!(self, F16 | Bf16 | F32 | F64)
    }

    /// `f16` and `bf16` compute in `f32`, as they do in `half`.
    pub fn is_half(self) -> bool {
        matches!(self, F16 | Bf16)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | I128 | Isize)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Bool | Char | Str)
    }

    /// The unsigned integer of the same width.
    pub fn unsigned(self) -> Self {
        match (self, self.bits()) {
            (Isize | Usize, _) => Usize,
            (_, 0..=8) => U8,
            (_, 16) => U16,
            (_, 32) => U32,
            (_, 64) => U64,
            _ => U128,
        }
    }

    /// The signed integer of the same width, if it is an integer.
    pub fn signed(self) -> Self {
        Self::named(&self.name().replace('u', "i")).unwrap_or(self)
    }

    pub fn llvm(self) -> &'static str {
        match (self, self.bits()) {
            (F16, _) => "half",
            (Bf16, _) => "bfloat",
            (F32, _) => "float",
            (F64, _) => "double",
            (_, 1) => "i1",
            (_, 8) => "i8",
            (_, 16) => "i16",
            (_, 32) => "i32",
            (_, 64) => "i64",
            _ => "i128",
        }
    }

    /// Its suffix in the names of LLVM's intrinsics.
    pub fn suffix(self) -> &'static str {
        if self.is_float() {
            self.name()
        } else {
            self.llvm()
        }
    }

    /// Keeps the bits that this type has.
    pub fn wrap(self, bits: u128) -> u128 {
        bits & (u128::MAX >> (128 - self.bits()))
    }

    pub fn sign_extend(self, bits: u128) -> i128 {
        let unused = 128 - self.bits();
        (bits << unused) as i128 >> unused
    }

    /// The bits of an integer's `MIN`.
    pub fn min(self) -> u128 {
        if self.is_signed() {
            1 << (self.bits() - 1)
        } else {
            0
        }
    }

    /// The bits of an integer's `MAX`.
    pub fn max(self) -> u128 {
        self.wrap(!self.min())
    }

    /// The value of a float with these bits, which `f64` holds exactly.
    pub fn to_float(self, bits: u128) -> f64 {
        match self {
            F16 => f16::from_bits(bits as u16).to_f64(),
            Bf16 => bf16::from_bits(bits as u16).to_f64(),
            F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits as u64),
        }
    }

    /// The bits of the float nearest to `value`. A half is rounded from `f32`.
    pub fn round(self, value: f64) -> u128 {
        match self {
            F16 => f16::from_f32(value as f32).to_bits().into(),
            Bf16 => bf16::from_f32(value as f32).to_bits().into(),
            F32 => (value as f32).to_bits().into(),
            _ => value.to_bits().into(),
        }
    }
}
