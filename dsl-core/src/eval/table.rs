//! Keeps a large parameter in constant memory when it is moved into a variable or a call.
//!
//! Moving it loads every element, and a dynamic index would then store them all to the stack. But
//! if neither the parameter nor the variable can change, the variable is just another name for it.
//! The loads are left unused, and LLVM drops them.

use super::{Address, Evaluator, Place, Value};
use crate::types::Space;
use std::rc::Rc;

/// A smaller value is better off in registers.
const MIN_TABLE_BYTES: u64 = 256;

fn is_large(address: &Address) -> bool {
    address.space == Space::Local && address.ty.size() > MIN_TABLE_BYTES
}

impl Evaluator<'_> {
    /// Notes where a value has been loaded from, if that is a large parameter or a part of one.
    pub(super) fn note_source(&mut self, value: &Value, address: &Address) {
        if let Value::Record(record) = value
            && address.readonly
            && is_large(address)
        {
            self.memory.sources.push((record.clone(), address.clone()));
        }
    }

    /// The place among the parameters of a variable that starts with this value and never changes.
    pub(super) fn place_among_parameters(&self, value: &Value) -> Option<Place> {
        let address = match value {
            // Only a kernel's parameter is bound while it is still in memory.
            Value::Stored(address) if is_large(address) && address.ty.is_copy() => address,
            Value::Record(record) => {
                let mut sources = self.memory.sources.iter();
                &sources.rfind(|(loaded, _)| Rc::ptr_eq(loaded, record))?.1
            }
            _ => return None,
        };
        let mut shared = Address {
            readonly: true,
            ..address.clone()
        };
        // It stands for two of Rust's objects.
        shared.provenance.is_table = true;
        Some(Place::Memory(shared))
    }
}
