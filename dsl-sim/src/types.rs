//! PTX's fundamental types, and how they read a register.
//!
//! Every register is a 64-bit word. An instruction looks only at as many low bits as its type has,
//! and may leave anything above the bits of its result. So wrapping arithmetic is the same function
//! at every width.

use crate::format::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// The width of one element.
    pub bits: u32,
    /// Whether a register holds two elements side by side, as with `.f16x2`.
    pub packed: bool,
}

impl Type {
    pub const PREDICATE: Self = Self::scalar(Class::Predicate, 1);
    pub const U32: Self = Self::scalar(Class::Unsigned, 32);
    pub const S32: Self = Self::scalar(Class::Signed, 32);
    pub const U64: Self = Self::scalar(Class::Unsigned, 64);
    pub const B64: Self = Self::scalar(Class::Bits, 64);
    /// Only arithmetic takes it, so [`Self::named`] does not know it.
    pub const F32X2: Self = Self {
        class: Class::Float(Format::F32),
        bits: 32,
        packed: true,
    };

    pub const fn scalar(class: Class, bits: u32) -> Self {
        Self {
            class,
            bits,
            packed: false,
        }
    }

    /// The type that a modifier such as `s32` names.
    pub fn named(name: &str) -> Option<Self> {
        use Class::{Bits, Float, Signed, Unsigned};

        let (element, packed) = name
            .strip_suffix("x2")
            .map_or((name, false), |element| (element, true));
        let (class, bits) = match element {
            "pred" => (Class::Predicate, 1),
            "b128" => (Bits, 128),
            "f16" => (Float(Format::F16), 16),
            "bf16" => (Float(Format::Bf16), 16),
            "tf32" => (Float(Format::Tf32), 32),
            "f32" => (Float(Format::F32), 32),
            "f64" => (Float(Format::F64), 64),
            _ => match element.split_at_checked(1)? {
                ("b", bits @ ("8" | "16" | "32" | "64")) => (Bits, bits.parse().ok()?),
                ("u", bits @ ("8" | "16" | "32" | "64")) => (Unsigned, bits.parse().ok()?),
                ("s", bits @ ("8" | "16" | "32" | "64")) => (Signed, bits.parse().ok()?),
                _ => return None,
            },
        };
        (!packed || bits == 16).then_some(Self {
            class,
            bits,
            packed,
        })
    }

    pub fn with_bits(self, bits: u32) -> Self {
        Self::scalar(self.class, bits)
    }

    /// The width of the whole register, in bits.
    pub fn width(self) -> u32 {
        self.bits << u32::from(self.packed)
    }

    pub fn bytes(self) -> usize {
        self.width().div_ceil(8) as usize
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn is_integer(self) -> bool {
        matches!(self.class, Class::Bits | Class::Unsigned | Class::Signed) && self.bits <= 64
    }

    pub fn format(self) -> Option<Format> {
        match self.class {
            Class::Float(format) => Some(format),
            _ => None,
        }
    }

    /// The element in the low bits of `word`, extended to 64 bits by its sign or by zeros.
    #[inline]
    pub fn extend(self, word: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.is_signed() {
            ((word << spare) as i64 >> spare) as u64
        } else {
            word << spare >> spare
        }
    }

    /// The integer in the low bits of `word`.
    #[inline]
    pub fn value(self, word: u64) -> i128 {
        let word = self.extend(word);
        if self.is_signed() {
            (word as i64).into()
        } else {
            word.into()
        }
    }

    /// The integer of this type that is nearest to `value`, extended to 64 bits.
    pub fn saturate(self, value: i128) -> u64 {
        let least = if self.is_signed() {
            -1 << (self.bits - 1)
        } else {
            0
        };
        value.clamp(least, least + (1 << self.bits) - 1) as u64
    }

    /// Applies `f` to each element of `words`.
    #[inline]
    pub fn each<const N: usize>(self, words: [u64; N], f: impl Fn([u64; N]) -> u64) -> u64 {
        if !self.packed {
            return f(words);
        }
        f(words) & !(!0 << self.bits) | f(words.map(|word| word >> self.bits)) << self.bits
    }
}

/// Packs two 16-bit elements into a register.
pub fn pair(low: u64, high: u64) -> u64 {
    low & 0xffff | high << 16
}

/// The truth of a predicate register.
#[inline]
pub fn holds(word: u64) -> bool {
    word & 1 != 0
}
