//! A hash of a type as one build lays it out, which rustc computes for the host and for the device.

/// 64 bits of FNV-1a. They guard against accidents, and not against an attacker.
#[derive(Clone, Copy)]
pub struct Shape(u64);

impl Shape {
    /// That of a type with this name, before its parts are added.
    pub const fn of<T>(name: &str) -> Self {
        Self(0xcbf2_9ce4_8422_2325)
            .text(name)
            .number(size_of::<T>() as u64)
            .number(align_of::<T>() as u64)
    }

    /// Adds a struct's field.
    pub const fn field(self, name: &str, offset: usize, ty: Self) -> Self {
        self.text(name).number(offset as u64).and(ty)
    }

    /// Adds an element, a referent or a parameter.
    pub const fn and(self, part: Self) -> Self {
        self.number(part.0)
    }

    /// The bits.
    pub const fn hash(self) -> u64 {
        self.0
    }

    const fn text(self, text: &str) -> Self {
        self.number(text.len() as u64).bytes(text.as_bytes())
    }

    const fn number(self, number: u64) -> Self {
        self.bytes(&number.to_le_bytes())
    }

    const fn bytes(mut self, mut bytes: &[u8]) -> Self {
        while let [first, rest @ ..] = bytes {
            self.0 = (self.0 ^ *first as u64).wrapping_mul(0x100_0000_01b3);
            bytes = rest;
        }
        self
    }
}
