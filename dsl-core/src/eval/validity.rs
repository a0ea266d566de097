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

    /// A `MaybeUninit` may hold any bits, but a `bool` or a `char` in registers cannot. So the
    /// kernel fails rather than change them.
    pub(super) fn ensure_loads_unchanged(&mut self, address: &Address) -> Flow<()> {
        let bits = |this: &mut Self, ty| {
            let loaded = this.load(&Address {
                ty: Type::Scalar(ty),
                ..address.clone()
            })?;
            this.num(&loaded)
        };
        let is_valid = match &address.ty {
            ty if !ty.has_invalid_bits() => return Ok(()),
            Type::Scalar(Scalar::Bool) => {
                let byte = bits(self, Scalar::U8)?;
                self.ir.at_most(byte, byte.like(1))
            }
            Type::Scalar(Scalar::Char) if address.space != Space::Local => {
                let code = bits(self, Scalar::U32)?;
                self.is_character(code)
            }
            Type::Array(element, length) => {
                return (0..*length).try_for_each(|index| {
                    let part = self.offset(address, index * element.size(), (**element).clone());
                    self.ensure_loads_unchanged(&part)
                });
            }
            // No cast can see into an enum.
            Type::Record(record) if !record.kind.is_enum() => {
                return record.fields.iter().try_for_each(|(offset, field)| {
                    let part = self.offset(address, *offset, field.clone());
                    self.ensure_loads_unchanged(&part)
                });
            }
            _ => return Ok(()),
        };
        self.ensure(
            is_valid,
            "device code cannot move a `MaybeUninit` whose bits are no `bool` or `char`: use `ptr::copy`",
        )
    }
}
