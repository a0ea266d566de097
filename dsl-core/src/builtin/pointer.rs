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

    /// The two sides of a copy that keeps padding, and bits that are no value of the type.
    fn untyped_pair(&mut self, a: &Value, b: &Value) -> Flow<[Address; 2]> {
        let pair = [self.pointed_at(a)?, self.pointed_at(b)?];
        let ty = &pair[0].ty;
        let drops_bits = ty.has_invalid_bits() || ty.has_padding();
        if !(drops_bits && ty.is_complete() && ty.lies_as_on_host()) {
            return Ok(pair);
        }
        if ty.any(&|part| matches!(part, Type::Pointer(_))) {
            self.note_pointer_store(true)?;
        }
        let bytes = Type::Array(Arc::new(Type::Scalar(Scalar::U8)), ty.size());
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
        if name == "drop_in_place" {
            self.drop_in_place(&self.referent_place(pointer)?)?;
            return Ok(Some(Value::unit()));
        }
        // Any other method would lose the length.
        let suits_slices = matches!(
            name,
            "cast" | "cast_mut" | "cast_const" | "addr" | "is_null"
        );
        if !suits_slices && matches!(self.referent_place(pointer)?, Place::Slice(_)) {
            return Ok(None);
        }
        let mut address = self.pointed_at(pointer)?;
        // An empty array does not show its element.
        if let (Type::Unknown, Some(facts)) = (&address.ty, call.site.facts)
            && let Outline::Pointer(pointee) = facts.parameters[0].term().outline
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
                ("byte_add" | "byte_offset" | "byte_sub", [count], _) => {
                    let bytes = self.reinterpreted(address.clone(), Type::Scalar(Scalar::U8))?;
                    let bytes = self.pointed_at(&bytes)?;
                    let mut count = self.num(count)?;
                    if name.ends_with("sub") {
                        count = self.ir.negate(count);
                    }
                    let moved = self.advance(&bytes, count, name.starts_with("wrapping_"));
                    self.reinterpreted(moved, address.ty)?
                }
                ("as_ref" | "as_mut", [], _) => {
                    let number = self.address_number(&address);
                    let exists = self.ir.differ(number, number.like(0));
                    let kind = PointerKind::reference(name == "as_mut");
                    self.some_if(exists, Value::pointer(Place::Memory(address), kind))
                }
                ("as_ref_unchecked" | "as_mut_unchecked", [], _) => {
                    let kind = PointerKind::reference(name == "as_mut_unchecked");
                    Value::pointer(Place::Memory(address), kind)
                }
                ("is_aligned", [], _) => {
                    let number = self.exposed(&address)?;
                    let excess = self.ir.and(number, Num::usize(address.ty.align() - 1));
                    self.ir.equal(excess, excess.like(0)).into()
                }
                ("replace", [value], _) => self.replace(&Place::Memory(address), Some(value))?,
                ("swap", [other], _) => self
                    .untyped_pair(pointer, other)
                    .and_then(|[a, b]| self.swap(&Place::Memory(a), &Place::Memory(b)))?,
                ("copy_to" | "copy_to_nonoverlapping", [to, Value::Num(count)], _) => {
                    self.copy(pointer, to, *count, name == "copy_to")?
                }
                ("copy_from" | "copy_from_nonoverlapping", [from, Value::Num(count)], _) => {
                    self.copy(from, pointer, *count, name == "copy_from")?
                }
                ("write_bytes", [byte, Value::Num(count)], _) => {
                    let length = self.ir.mul(*count, Num::usize(address.ty.size()));
                    let bytes = self.reinterpreted(address, Type::Scalar(Scalar::U8))?;
                    let bytes = self.pointed_at(&bytes)?;
                    self.count_to(length, |this, index| {
                        let target = this.advance(&bytes, index, false);
                        this.store(&target, byte)
                    })?;
                    Value::unit()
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
                ("offset_from" | "offset_from_unsigned", [origin], _) => {
                    let end = self.observed(&address)?;
                    let start = self.number_of(origin)?;
                    self.ensure(
                        Num::bool(address.ty.size() > 0),
                        "`offset_from` needs a type that has bytes",
                    )?;
                    let bytes = self.ir.sub(end, start).retyped(Scalar::Isize);
                    let size = Num::new(Scalar::Isize, address.ty.size().into());
                    let count = self.ir.binary(Operator::Div, bytes, size);
                    match name {
                        "offset_from" => count.into(),
                        _ => count.retyped(Scalar::Usize).into(),
                    }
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

    fn copy(&mut self, from: &Value, to: &Value, count: Num, may_overlap: bool) -> Flow<Value> {
        let [from, to] = self.untyped_pair(from, to)?;
        let backwards = if may_overlap {
            let [from, to] = [&from, &to].map(|start| self.address_number(start));
            self.ir.less(from, to)
        } else {
            Num::FALSE
        };
        let [source, target] =
            [from, to].map(|first| self.as_slice(&Place::slice_at(first, count)));
        self.copy_elements(&*source?, &*target?, backwards)
            .map(|()| Value::unit())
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
            (
                "slice_from_raw_parts" | "slice_from_raw_parts_mut",
                [first, Value::Num(length)],
                _,
            ) => {
                let slice = Place::slice_at(self.pointed_at(first)?, *length);
                Value::pointer(slice, PointerKind::Raw)
            }
            ("swap_nonoverlapping", [a, b, Value::Num(count)], _) => {
                let [a, b] = self
                    .untyped_pair(a, b)?
                    .map(|first| self.as_slice(&Place::slice_at(first, *count)));
                self.each_pair(&*a?, &*b?, *count, |this, a, b| this.swap(&a, &b).map(drop))?;
                Value::unit()
            }
            ("addr_eq", [a, b], _) => {
                let [a, b] = [self.number_of(a)?, self.number_of(b)?];
                self.ir.equal(a, b).into()
            }
            ("eq", [a, b], _) => {
                let [a, b] = [a, b]
                    .map(|pointer| self.pointer_key(pointer).and_then(|key| self.borrowed(key)));
                self.compare(warpsmith_tree::Comparison::Eq, &a?, &b?)?
                    .into()
            }
            ("copy" | "copy_nonoverlapping", [from, to, Value::Num(count)], _) => {
                self.copy(from, to, *count, call.name == "copy")?
            }
            _ => return self.pointer_method(call, arguments),
        }))
    }
}
