//! Keeps bits that are no value of their type from a kernel.
//!
//! A race, a cast or an unwritten buffer can leave anything in memory that other threads share. So
//! a tag or a `char` that is loaded from there is first made valid, and code that trusts its range
//! stays inside its memory. An enum's variants lie side by side, so whichever one a tag names has
//! fields of its own types.

use super::{Address, Evaluator};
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
}
