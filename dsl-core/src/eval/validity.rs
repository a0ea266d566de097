//! Keeps bits that are no value of their type from a kernel.
//!
//! A race, a cast or an unwritten buffer can leave anything in memory that other threads share. So
//! a tag or a `char` that is loaded from there is first made valid, and code that trusts its range
//! stays inside its memory. An enum's variants lie side by side, so whichever one a tag names has
//! fields of its own types.

use super::{Address, Evaluator, Flow};
use crate::ir::Num;
use crate::types::{Scalar, Space, Type};

impl Evaluator<'_> {
    /// The address of a field of a record, if it has that one.
    pub fn field_address(&mut self, address: &Address, index: usize) -> Option<Address> {
        let Type::Record(record) = &address.ty else {
            return None;
        };
        let (offset, ty) = record.fields.get(index)?;
        let is_tag = index == 0 && record.kind.is_enum();
        Some(Address {
            last_variant: is_tag.then(|| record.fields.len().saturating_sub(2)),
            ..self.offset(address, *offset, ty.clone())
        })
    }

    /// A number that has been loaded from `address`, or if it is out of range then the enum's last
    /// variant, or U+FFFD.
    pub(super) fn made_valid(&mut self, loaded: Num, address: &Address) -> Num {
        if address.space == Space::Local {
            loaded
        } else if let Some(last) = address.last_variant {
            self.ir.min(loaded, Num::tag(last))
        } else if loaded.ty == Scalar::Char {
            let is_valid = self.is_character(loaded.retyped(Scalar::U32));
            let replacement = Num::new(Scalar::Char, char::REPLACEMENT_CHARACTER.into());
            self.ir.select(is_valid, loaded, replacement)
        } else {
            loaded
        }
    }

    /// Notes a cast through which any bits could be written to a value of this type.
    pub(super) fn note_cast_of(&mut self, ty: &Type) -> Flow<()> {
        self.memory.may_have_invalid_bits |= ty.has_invalid_bits();
        self.check_uninit()
    }

    /// Notes a load of a `MaybeUninit` of this type.
    pub(super) fn note_uninit_load(&mut self, ty: &Type) -> Flow<()> {
        self.memory.must_keep_invalid_bits |= ty.has_invalid_bits();
        self.check_uninit()
    }

    /// A `MaybeUninit` may hold any bits, but a `bool` or a `char` in registers cannot.
    fn check_uninit(&self) -> Flow<()> {
        if self.memory.may_have_invalid_bits && self.memory.must_keep_invalid_bits {
            return self.refuse(
                "a kernel cannot both cast a pointer to a `bool` or a `char` and move a `MaybeUninit` of one\n  \
                 help: keep a `u8` or a `u32` in the `MaybeUninit`, or use `ptr::copy`",
            );
        }
        Ok(())
    }
}
