//! Raw pointers.

use super::Found;
use crate::eval::{Address, Evaluator, Flow, Place, Value};
use crate::ir::Num;
use crate::types::{HostType, PointerKind};

impl Evaluator<'_> {
    pub(super) fn pointed_at(&mut self, pointer: &Value) -> Flow<Address> {
        let Value::Pointer(pointer) = pointer else { return self.bug("expected a pointer") };
        self.address(&pointer.place)
    }

    pub(super) fn pointer_method(&mut self, name: &str, arguments: &[Value], result: Option<&HostType>) -> Found {
        let address = self.pointed_at(&arguments[0])?;
        Ok(Some(match (name.trim_start_matches("wrapping_"), &arguments[1..], result) {
            (direction @ ("add" | "offset" | "sub"), &[Value::Num(count)], _) => {
                let count = if direction == "sub" { self.ir.negate(count) } else { count };
                Value::pointer(
                    Place::Memory(self.advance(&address, count, name.starts_with("wrapping_"))),
                    PointerKind::Raw,
                )
            }
            ("cast", [], Some(result)) => Self::reinterpreted(address, self.pointee(result)?),
            ("cast_mut" | "cast_const", [], _) => arguments[0].clone(),
            ("addr", [], _) => self.address_number(&address).into(),
            ("is_null", [], _) => {
                let number = self.address_number(&address);
                self.ir.equal(number, number.like(0)).into()
            }
            ("read", [], _) => self.load(&address)?,
            ("write", [value], _) => self.store(&address, value).map(|()| Value::unit())?,
            _ => return Ok(None),
        }))
    }

    /// The free functions of `ptr` and `slice`.
    pub(super) fn pointer_function(
        &mut self,
        module: &str,
        name: &str,
        arguments: &[Value],
        result: Option<&HostType>,
    ) -> Flow<Value> {
        let kind = PointerKind::reference(name.ends_with("_mut"));
        match (name, arguments, result) {
            ("null" | "null_mut", [], Some(result)) => self.null(result),
            ("from_raw_parts" | "from_raw_parts_mut", [start, Value::Num(length)], _) => {
                Ok(Value::pointer(Place::slice_at(self.pointed_at(start)?, *length), kind))
            }
            ("from_ref" | "from_mut", [value], _) if module == "core::ptr" => {
                Ok(Value::pointer(Place::Memory(self.pointed_at(value)?), PointerKind::Raw))
            }
            ("from_ref" | "from_mut", [value], _) => {
                Ok(Value::pointer(Place::slice_at(self.pointed_at(value)?, Num::usize(1)), kind))
            }
            _ => self.pointer_method(name, arguments, result)?.map_or_else(|| self.unsupported(name), Ok),
        }
    }
}
