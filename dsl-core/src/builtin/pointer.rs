//! Raw pointers.

use super::{Builtin, Found};
use crate::eval::{Address, Evaluator, Flow, Place, Value};
use crate::ir::Num;
use crate::name::Outline;
use crate::probe::Fact;
use crate::types::{PointerKind, Scalar, Type};
use std::sync::Arc;
use warpsmith_tree::Operator;

impl Evaluator<'_> {
    pub(super) fn pointed_at(&mut self, pointer: &Value) -> Flow<Address> {
        let Value::Pointer(pointer) = pointer else {
            return self.bug("expected a pointer");
        };
        self.address(&pointer.place)
    }

    /// The two sides of a copy that keeps padding and invalid `bool`s. That can only be seen
    /// through a pointer which has been cast.
    fn untyped_pair(&mut self, a: &Value, b: &Value) -> Flow<[Address; 2]> {
        let pair = [self.pointed_at(a)?, self.pointed_at(b)?];
        let drops_bits =
            |ty: &Type| ty.has_padding() || ty.any(&|part| *part == Type::Scalar(Scalar::Bool));
        if !pair
            .iter()
            .any(|address| address.provenance.is_cast && drops_bits(&address.ty))
        {
            return Ok(pair);
        }
        let bytes = Type::Array(Arc::new(Type::Scalar(Scalar::U8)), pair[0].ty.size());
        Ok(pair.map(|address| Address {
            ty: bytes.clone(),
            ..address
        }))
    }

    fn number_of(&mut self, pointer: &Value) -> Flow<Num> {
        self.pointed_at(pointer)
            .and_then(|address| self.observed(&address))
    }

    /// What a pointer is compared by: its address, and for a slice its length.
    pub(super) fn pointer_key(&mut self, pointer: &Value) -> Flow<Value> {
        let length = match self.referent_place(pointer)? {
            Place::Slice(slice) => slice.length,
            _ => Num::usize(0),
        };
        Ok(Value::tuple(
            [self.number_of(pointer)?, length].map(Value::Num),
        ))
    }

    pub(super) fn pointer_method(&mut self, call: &Builtin, arguments: &[Value]) -> Found {
        let name = call.name;
        let Some(pointer @ Value::Pointer(_)) = arguments.first() else {
            return Ok(None);
        };
        let mut address = self.pointed_at(pointer)?;
        // An empty array does not show its element.
        if let (Type::Unknown, Some(facts)) = (&address.ty, call.site.facts)
            && let Outline::Pointer(pointee) = facts.parameters[0]().term().outline
        {
            address.ty = Type::named(pointee, &self.lessons.types);
        }
        if name.starts_with("read") {
            self.check_types(&address.ty)?;
        }
        Ok(Some(
            match (
                name.trim_start_matches("wrapping_"),
                &arguments[1..],
                call.site.revealed,
            ) {
                (direction @ ("add" | "offset" | "sub"), &[Value::Num(count)], _) => {
                    if address.ty == Type::Unknown {
                        return self.undescribed("what this pointer points at");
                    }
                    let count = if direction == "sub" {
                        self.ir.negate(count)
                    } else {
                        count
                    };
                    Value::pointer(
                        Place::Memory(self.advance(&address, count, name.starts_with("wrapping_"))),
                        PointerKind::Raw,
                    )
                }
                ("cast", [], Fact::Described(describe)) => {
                    let result = self.learn(&describe());
                    self.reinterpreted(address, self.pointee(&result)?)?
                }
                ("cast_mut" | "cast_const", [], _) => arguments[0].clone(),
                ("addr", [], _) => self.exposed(&address)?.into(),
                ("is_null", [], _) => {
                    let number = self.address_number(&address);
                    self.ir.equal(number, number.like(0)).into()
                }
                ("offset_from", [origin], _) => {
                    let end = self.observed(&address)?;
                    let start = self.number_of(origin)?;
                    self.ensure(
                        Num::bool(address.ty.size() > 0),
                        "`offset_from` needs a type that has bytes",
                    )?;
                    let bytes = self.ir.sub(end, start).retyped(Scalar::Isize);
                    self.ir
                        .binary(
                            Operator::Div,
                            bytes,
                            Num::new(Scalar::Isize, address.ty.size().into()),
                        )
                        .into()
                }
                ("read", [], _) => self.load(&address)?,
                ("read_unaligned", [], _) => self.load(&Address {
                    align: 1,
                    ..address
                })?,
                ("read_volatile", [], _) => self.volatile(|this| {
                    this.load(&Address {
                        readonly: false,
                        ..address
                    })
                })?,
                ("write", [value], _) => self.store(&address, value).map(|()| Value::unit())?,
                ("write_unaligned", [value], _) => self
                    .store(
                        &Address {
                            align: 1,
                            ..address
                        },
                        value,
                    )
                    .map(|()| Value::unit())?,
                ("write_volatile", [value], _) => self
                    .volatile(|this| this.store(&address, value))
                    .map(|()| Value::unit())?,
                _ => return Ok(None),
            },
        ))
    }

    /// The free functions of `ptr`.
    pub(super) fn pointer_function(&mut self, call: &Builtin, arguments: &[Value]) -> Found {
        Ok(Some(match (call.name, arguments, call.site.described) {
            ("null" | "null_mut", [], Some(result)) => self.null(result)?,
            ("from_ref" | "from_mut", [reference], _) => {
                let first = self.pointed_at(reference)?;
                let place = match self.referent_place(reference)? {
                    Place::Slice(slice) => Place::slice_at(first, slice.length),
                    _ => Place::Memory(first),
                };
                Value::pointer(place, PointerKind::Raw)
            }
            ("swap", [a, b], _) => self
                .untyped_pair(a, b)
                .and_then(|[a, b]| self.swap(&Place::Memory(a), &Place::Memory(b)))?,
            ("eq", [a, b], _) => {
                let [a, b] = [a, b]
                    .map(|pointer| self.pointer_key(pointer).and_then(|key| self.borrowed(key)));
                self.compare(warpsmith_tree::Comparison::Eq, &a?, &b?)?
                    .into()
            }
            ("copy" | "copy_nonoverlapping", [from, to, Value::Num(count)], _) => {
                let [from, to] = self.untyped_pair(from, to)?;
                let backwards = if call.name == "copy" {
                    let [from, to] = [&from, &to].map(|start| self.address_number(start));
                    self.ir.less(from, to)
                } else {
                    Num::FALSE
                };
                let [source, target] =
                    [from, to].map(|first| self.as_slice(&Place::slice_at(first, *count)));
                self.copy_elements(&*source?, &*target?, backwards)
                    .map(|()| Value::unit())?
            }
            _ => return self.pointer_method(call, arguments),
        }))
    }
}
