//! Raw pointers.

use super::Found;
use crate::eval::{Address, Evaluator, Flow, Place, Value};
use crate::ir::Num;
use crate::types::{HostType, PointerKind, Scalar};
use warpsmith_tree::Operator;

impl Evaluator<'_> {
    pub(super) fn pointed_at(&mut self, pointer: &Value) -> Flow<Address> {
        let Value::Pointer(pointer) = pointer else { return self.bug("expected a pointer") };
        self.address(&pointer.place)
    }

    fn number_of(&mut self, pointer: &Value) -> Flow<Num> {
        self.pointed_at(pointer).map(|address| self.address_number(&address))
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
            ("cast", [], Some(result)) => self.reinterpreted(address, self.pointee(result)?)?,
            ("cast_mut" | "cast_const", [], _) => arguments[0].clone(),
            ("addr", [], _) => self.exposed(&address)?.into(),
            ("is_null", [], _) => {
                let number = self.address_number(&address);
                self.ir.equal(number, number.like(0)).into()
            }
            ("offset_from", [origin], _) => {
                let (end, start) = (self.address_number(&address), self.number_of(origin)?);
                self.ensure(Num::bool(address.ty.size() > 0), "`offset_from` needs a type that has bytes")?;
                let bytes = self.ir.sub(end, start).retyped(Scalar::Isize);
                self.ir.binary(Operator::Div, bytes, Num::new(Scalar::Isize, address.ty.size().into())).into()
            }
            ("read", [], _) => self.load(&address)?,
            ("read_unaligned", [], _) => self.load(&Address { align: 1, ..address })?,
            ("read_volatile", [], _) => self.volatile(|this| this.load(&Address { readonly: false, ..address }))?,
            ("write", [value], _) => self.store(&address, value).map(|()| Value::unit())?,
            ("write_unaligned", [value], _) => {
                self.store(&Address { align: 1, ..address }, value).map(|()| Value::unit())?
            }
            ("write_volatile", [value], _) => {
                self.volatile(|this| this.store(&address, value)).map(|()| Value::unit())?
            }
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
            ("eq", [a @ Value::Pointer(first), b @ Value::Pointer(second)], _) => {
                let (a, b) = (self.number_of(a)?, self.number_of(b)?);
                let same_length = match (&first.place, &second.place) {
                    (Place::Slice(_), _) | (_, Place::Slice(_)) => {
                        self.ir.equal(self.as_slice(&first.place)?.length, self.as_slice(&second.place)?.length)
                    }
                    _ => Num::TRUE,
                };
                let same_start = self.ir.equal(a, b);
                Ok(self.ir.and(same_start, same_length).into())
            }
            ("copy" | "copy_nonoverlapping", [from, to, Value::Num(count)], _) => {
                let backwards = if name == "copy" {
                    let (from, to) = (self.number_of(from)?, self.number_of(to)?);
                    self.ir.less(from, to)
                } else {
                    Num::FALSE
                };
                let mut elements =
                    |start| self.pointed_at(start).and_then(|first| self.as_slice(&Place::slice_at(first, *count)));
                let (source, target) = (elements(from)?, elements(to)?);
                self.copy_elements(&source, &target, backwards).map(|()| Value::unit())
            }
            _ => self.pointer_method(name, arguments, result)?.map_or_else(|| self.unsupported(name), Ok),
        }
    }
}
