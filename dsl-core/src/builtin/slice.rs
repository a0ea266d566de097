//! The methods of slices and arrays that need their addresses, their lengths as constants, or their
//! ranges taken apart.

use super::chunk::array_length;
use super::{Builtin, Found};
use crate::eval::{Address, Evaluator, Flow, Place, Slice, Value};
use crate::ir::Num;
use crate::types::{Kind, PointerKind, Type};
use std::sync::Arc;
use warpsmith_tree::Operator;

const ZERO: Num = Num::FALSE.retyped(crate::types::Scalar::Usize);

impl Evaluator<'_> {
    /// The functions of slices and arrays, and of their modules.
    pub(super) fn slice_function(&mut self, call: &Builtin, arguments: &[Value]) -> Found {
        let size = call
            .site
            .result()
            .and_then(|result| array_length(call.name, result.term()));
        let kind = PointerKind::reference(call.name.contains("_mut"));
        Ok(Some(match (call.owner, call.name, arguments, size) {
            ("array", "from_fn", [make], Some(length)) => {
                self.array_from_fn(make.clone(), length)?
            }
            ("array", "repeat", [value], Some(length)) => self.repeated(value, length)?,
            ("array", "from_ref" | "from_mut", [only], _) => {
                let first = self.pointed_at(only)?;
                let ty = Type::Array(Arc::new(first.ty.clone()), 1);
                Value::pointer(Place::Memory(Address { ty, ..first }), kind)
            }
            ("array", "map", [Value::Record(array), function], _) => {
                let function = self.temporary(function.clone())?;
                let mapped = array
                    .fields
                    .iter()
                    .map(|element| self.apply(&function, vec![element.clone()]));
                Value::record(Kind::Array, mapped.collect::<Flow<_>>()?)
            }
            ("slice", "from_raw_parts" | "from_raw_parts_mut", [start, Value::Num(length)], _) => {
                Value::pointer(Place::slice_at(self.pointed_at(start)?, *length), kind)
            }
            ("slice", "from_ref" | "from_mut", [only], _) => {
                Value::pointer(Place::slice_at(self.pointed_at(only)?, Num::usize(1)), kind)
            }
            (_, name, [Value::Pointer(pointer), rest @ ..], _)
                if self.is_sequence(&self.resolve(pointer.place.clone())) =>
            {
                return self.slice_method(name, self.as_slice(&pointer.place)?, rest, size);
            }
            _ => return Ok(None),
        }))
    }

    /// `size` is the method's const argument.
    fn slice_method(
        &mut self,
        name: &str,
        slice: std::rc::Rc<Slice>,
        arguments: &[Value],
        size: Option<u64>,
    ) -> Found {
        let length = slice.length;
        let none = Value::none(Type::Unknown);
        let kind = PointerKind::reference(name.contains("_mut"));
        let reference = |place| Value::pointer(place, kind);
        let whole = reference(Place::Slice(slice.clone()));
        Ok(Some(match (name.replace("_mut", "").as_str(), arguments) {
            ("len", []) => length.into(),
            ("is_empty", []) => self.ir.equal(length, ZERO).into(),
            ("as_slice", []) => whole,
            ("as_ptr", []) => Value::pointer(
                Place::Memory(self.address(&Place::Slice(slice))?),
                PointerKind::Raw,
            ),
            ("get_unchecked", [index]) => reference(self.select_unchecked(&slice, index)?),
            ("get", [index]) => {
                let inside = if let Value::Num(index) = index {
                    self.ir.less(*index, length)
                } else {
                    self.bounds(&slice, index)?.2
                };
                self.branch(
                    inside,
                    |this| {
                        this.select_unchecked(&slice, index)
                            .map(reference)
                            .map(Value::some)
                    },
                    |_| Ok(none),
                )?
            }
            ("each_ref" | "each", []) => {
                let count = self.known(&length.into(), "the length of an array")?;
                let elements =
                    (0..count).map(|index| self.element(&slice, Num::usize(index)).map(reference));
                Value::record(Kind::Array, elements.collect::<Flow<_>>()?)
            }
            ("split_at", &[Value::Num(middle)]) => {
                let inside = self.ir.at_most(middle, length);
                let rest = self.ir.sub(length, middle);
                self.check(
                    inside,
                    |v| format!("cannot split a slice of length {} at {}", v[0], v[1]),
                    &[length, middle],
                )?;
                Value::tuple(
                    [
                        self.subslice(&slice, ZERO, middle),
                        self.subslice(&slice, middle, rest),
                    ]
                    .map(reference),
                )
            }
            ("binary_search" | "binary_search_by" | "partition_point", [argument]) => {
                self.search_method(name, &slice, argument)?
            }
            (name @ ("get_disjoint" | "get_disjoint_unchecked"), [Value::Record(indices)]) => {
                self.disjoint_parts(&slice, &indices.fields, name == "get_disjoint")?
            }
            ("as_flattened", []) => {
                let first = self.address(&Place::Slice(slice))?;
                let Type::Array(element, inner) = first.ty.clone() else {
                    return self.bug("expected a slice of arrays");
                };
                reference(Place::slice_at(
                    Address {
                        ty: (*element).clone(),
                        ..first
                    },
                    self.ir.mul(length, Num::usize(inner)),
                ))
            }
            (name, [])
                if let Some(size) = size
                    && let Some(result) = self.chunk_method(name, &slice, size, kind)? =>
            {
                result
            }
            (name, rest) => return self.changing_method(name, &slice, rest),
        }))
    }

    fn changing_method(&mut self, name: &str, slice: &Slice, arguments: &[Value]) -> Found {
        let length = slice.length;
        match (name, arguments) {
            ("swap", &[Value::Num(a), Value::Num(b)]) => {
                let a = self.checked_element(slice, a)?;
                let b = self.checked_element(slice, b)?;
                self.swap(&a, &b)?;
            }
            ("fill", [value]) => self.fill_with_clones(slice, value)?,
            ("copy_from_slice" | "clone_from_slice", [source]) => {
                let source = self
                    .referent_place(source)
                    .and_then(|place| self.as_slice(&place))?;
                let same = self.ir.equal(source.length, length);
                let differs = |v: &[_]| {
                    format!(
                        "copy_from_slice: source slice length ({}) does not match destination slice length ({})",
                        v[0], v[1]
                    )
                };
                self.check(same, differs, &[source.length, length])?;
                let count = if length.known().is_some() {
                    length
                } else {
                    source.length
                };
                self.each_pair(slice, &source, count, |this, to, from| match name {
                    "clone_from_slice" => this.clone_from(&to, &from),
                    _ => this.read(&from).and_then(|value| this.write(&to, value)),
                })?;
            }
            ("copy_within", [range, Value::Num(to)]) => {
                let source = self
                    .checked_range(slice, range)
                    .and_then(|source| self.as_slice(&source))?;
                let fits = self.ir.sub(length, source.length);
                let fits = self.ir.at_most(*to, fits);
                self.ensure(fits, "dest is out of bounds")?;
                let target = Slice {
                    start: self.ir.add(slice.start, *to),
                    ..(*source).clone()
                };
                let backwards = self.ir.less(source.start, target.start);
                self.copy_elements(&source, &target, backwards)?;
            }
            ("reverse", []) => self.reverse(slice, ZERO, length)?,
            ("rotate_left" | "rotate_right", &[Value::Num(by)]) => {
                let inside = self.ir.at_most(by, length);
                let rest = self.ir.sub(length, by);
                self.check(
                    inside,
                    |v| format!("cannot rotate a slice of length {} by {}", v[0], v[1]),
                    &[length, by],
                )?;
                let middle = if name == "rotate_left" { by } else { rest };
                [(ZERO, middle), (middle, length), (ZERO, length)]
                    .into_iter()
                    .try_for_each(|(start, end)| self.reverse(slice, start, end))?;
            }
            _ => return Ok(None),
        }
        Ok(Some(Value::unit()))
    }

    pub(super) fn copy_elements(
        &mut self,
        source: &Slice,
        target: &Slice,
        backwards: Num,
    ) -> Flow<()> {
        let last = self.ir.sub(source.length, Num::usize(1));
        self.count_to(source.length, |this, index| {
            let mirrored = this.ir.sub(last, index);
            let index = this.ir.select(backwards, mirrored, index);
            let value = this
                .element(source, index)
                .and_then(|element| this.read(&element))?;
            this.element(target, index)
                .and_then(|element| this.write(&element, value))
        })
    }

    fn reverse(&mut self, slice: &Slice, start: Num, end: Num) -> Flow<()> {
        let length = self.ir.sub(end, start);
        let last = self.ir.sub(end, Num::usize(1));
        let half = self.ir.binary(Operator::Shr, length, Num::usize(1));
        self.count_to(half, |this, index| {
            let near = this.ir.add(start, index);
            let far = this.ir.sub(last, index);
            let a = this.element(slice, near)?;
            let b = this.element(slice, far)?;
            this.swap(&a, &b).map(drop)
        })
    }

    /// As in `core`, the last element gets the original, as its clones have left it.
    fn fill_with_clones(&mut self, slice: &Slice, value: &Value) -> Flow<()> {
        if let Value::Num(_) | Value::Pointer(_) = value {
            return self.count_to(slice.length, |this, index| {
                (this.element(slice, index)).and_then(|element| this.write(&element, value.clone()))
            });
        }
        let original = self.lend(value.clone())?;
        self.count_to(slice.length, |this, index| {
            let next = this.ir.add(index, index.like(1));
            let is_last = this.ir.equal(next, slice.length);
            let element = this.element(slice, index)?;
            let moved = |this: &mut Self| {
                let value = this.read(&original)?;
                this.write(&element, value).map(|()| Value::unit())
            };
            let cloned =
                |this: &mut Self| this.clone_from(&element, &original).map(|()| Value::unit());
            this.branch(is_last, moved, cloned).map(drop)
        })
    }

    /// As in `core`, the last element is the original, and the others are its clones.
    fn repeated(&mut self, value: &Value, length: u64) -> Flow<Value> {
        let filled = self.filled_array(value.clone(), length)?;
        let mut elements = self.fields(&filled)?.fields.clone();
        let original = self.lend(value.clone())?;
        if let Some((last, clones)) = elements.split_last_mut() {
            for element in clones {
                *element = self.cloned(&original)?;
            }
            *last = self.read(&original)?;
        }
        Ok(Value::record(Kind::Array, elements))
    }

    fn array_from_fn(&mut self, make: Value, length: u64) -> Flow<Value> {
        if length > crate::eval::MAX_ARRAY {
            return self.array_too_long(length);
        }
        let make = self.temporary(make)?;
        let elements = (0..length).map(|index| self.apply(&make, vec![Num::usize(index).into()]));
        Ok(Value::record(Kind::Array, elements.collect::<Flow<_>>()?))
    }

    /// Visits the first `count` elements of two slices in step.
    pub(super) fn each_pair(
        &mut self,
        a: &Slice,
        b: &Slice,
        count: Num,
        mut visit: impl FnMut(&mut Self, Place, Place) -> Flow<()>,
    ) -> Flow<()> {
        self.count_to(count, |this, index| {
            let a = this.element(a, index)?;
            let b = this.element(b, index)?;
            visit(this, a, b)
        })
    }
}
