//! Rust's implicit coercions: `&&T` to `&T`, `&[T; N]` to `&[T]`, and a reference to a raw pointer.
//!
//! They leave no mark in the syntax. Where the type is declared, its name gives the form that the value must have.
//! Where values meet (the arms of an `if`, an assignment), they take the form that all of them can.

use super::{CellId, Evaluator, Flow, Place, Pointer, Value};
use crate::name::{self, Name, Outline};
use crate::types::{Kind, PointerKind, Type};

#[derive(Clone, PartialEq)]
pub enum Form {
    Any,
    /// `depth` counts references. `length` is that of an array, or `None` for a slice, behind them.
    Pointer {
        kind: PointerKind,
        depth: usize,
        sequence: Option<Option<u64>>,
    },
    Fields(Vec<Form>),
    Elements(Box<Form>),
}

/// How many references a type starts with, and what they lead to.
pub fn references(mut name: Name) -> (usize, Name) {
    let mut depth = 0;
    while let Outline::Reference { pointee, .. } = name::outline(name) {
        (depth, name) = (depth + 1, pointee);
    }
    (depth, name)
}

impl Form {
    fn named(name: Name) -> Self {
        match name::outline(name) {
            Outline::Reference { mutable, .. } => {
                let (depth, base) = references(name);
                let sequence = matches!(name::outline(base), Outline::Slice(_)).then_some(None);
                Self::Pointer { kind: PointerKind::reference(mutable), depth, sequence }
            }
            Outline::Pointer(_) => Self::Pointer { kind: PointerKind::Raw, depth: 0, sequence: None },
            Outline::Tuple(items) => Self::Fields(items.into_iter().map(Self::named).collect()),
            Outline::Array(element, _) => Self::Elements(Box::new(Self::named(element))),
            _ => Self::Any,
        }
    }

    fn of(ty: &Type) -> Self {
        match ty {
            Type::Pointer(pointer) if pointer.kind == PointerKind::Raw => {
                Self::Pointer { kind: pointer.kind, depth: 0, sequence: None }
            }
            Type::Pointer(pointer) => match Self::of(&pointer.pointee) {
                Self::Pointer { depth, sequence, .. } if !pointer.is_slice => {
                    Self::Pointer { kind: pointer.kind, depth: depth + 1, sequence }
                }
                _ => Self::Pointer { kind: pointer.kind, depth: 1, sequence: pointer.is_slice.then_some(None) },
            },
            Type::Record(record) if record.kind == Kind::Tuple => {
                Self::Fields(record.fields.iter().map(|(_, field)| Self::of(field)).collect())
            }
            Type::Array(element, _) => Self::Elements(Box::new(Self::of(element))),
            _ => Self::Any,
        }
    }

    pub fn meet(self, other: Self) -> Self {
        match (self, other) {
            (
                Self::Pointer { kind, depth, sequence },
                Self::Pointer { kind: other_kind, depth: other_depth, sequence: other },
            ) => {
                let sequence = if sequence == other { sequence } else { sequence.and(other).map(|_| None) };
                Self::Pointer { kind: kind.min(other_kind), depth: depth.min(other_depth), sequence }
            }
            (Self::Fields(first), Self::Fields(second)) => {
                Self::Fields(first.into_iter().zip(second).map(|(a, b)| a.meet(b)).collect())
            }
            (Self::Elements(first), Self::Elements(second)) => Self::Elements(Box::new(first.meet(*second))),
            (Self::Any, form) | (form, _) => form,
        }
    }
}

impl Evaluator<'_> {
    /// How many references are in the way of what a place holds, and the place that they lead to.
    pub(super) fn depth(&mut self, place: &Place) -> Flow<(usize, Place)> {
        let (mut depth, mut place) = (0, self.resolve(place.clone()));
        while let Some(pointer) = self.reference_at(&place)? {
            (depth, place) = (depth + 1, pointer.place);
        }
        Ok((depth, place))
    }

    pub(super) fn form(&mut self, value: &Value) -> Flow<Form> {
        Ok(match value {
            Value::Pointer(pointer) if pointer.kind == PointerKind::Raw => {
                Form::Pointer { kind: pointer.kind, depth: 0, sequence: None }
            }
            Value::Pointer(pointer) => {
                let (depth, base) = self.depth(&pointer.place)?;
                let sequence = match (&base, self.shape_at(&base)) {
                    (Place::Slice(_), _) => Some(None),
                    (_, Some((Kind::Array, length))) => Some(Some(length as u64)),
                    _ => None,
                };
                Form::Pointer { kind: pointer.kind, depth: depth + 1, sequence }
            }
            Value::Record(record) if value.holds_pointer() => match record.kind {
                Kind::Array => Form::Elements(Box::new(self.common_form(&record.fields)?)),
                Kind::Tuple => Form::Fields(record.fields.iter().map(|field| self.form(field)).collect::<Flow<_>>()?),
                _ => Form::Any,
            },
            _ => Form::Any,
        })
    }

    pub(super) fn common_form(&mut self, values: &[Value]) -> Flow<Form> {
        values.iter().try_fold(Form::Any, |form, value| Ok(form.meet(self.form(value)?)))
    }

    pub(super) fn conform(&mut self, value: Value, form: &Form) -> Flow<Value> {
        Ok(match (&value, form) {
            (Value::Pointer(pointer), Form::Pointer { kind: PointerKind::Raw, .. }) => {
                Value::pointer(Place::Memory(self.address(&pointer.place)?), PointerKind::Raw)
            }
            (Value::Pointer(pointer), Form::Pointer { kind, depth, sequence }) => {
                let mut place = self.resolve(pointer.place.clone());
                for _ in *depth..=self.depth(&place)?.0 {
                    place = self.reference_at(&place)?.map_or(place, |inner| inner.place);
                }
                if *sequence == Some(None) && self.is_sequence(&place) {
                    place = Place::Slice(self.as_slice(&place)?);
                }
                Value::pointer(place, *kind)
            }
            (Value::Record(record), Form::Fields(forms))
                if record.kind == Kind::Tuple && forms.len() == record.fields.len() =>
            {
                Value::tuple(
                    record
                        .fields
                        .iter()
                        .zip(forms)
                        .map(|(field, form)| self.conform(field.clone(), form))
                        .collect::<Flow<Vec<_>>>()?,
                )
            }
            (Value::Record(record), Form::Elements(form)) if record.kind == Kind::Array => Value::record(
                Kind::Array,
                record.fields.iter().map(|element| self.conform(element.clone(), form)).collect::<Flow<_>>()?,
            ),
            _ => value,
        })
    }

    /// Gives a value the declared type `name`.
    pub fn coerce(&mut self, value: Value, name: Name) -> Flow<Value> {
        match value.referent() {
            Some(_) if name == "&str" => self.peel(value),
            _ if value.holds_pointer() => {
                let value = self.conform(value, &Form::named(name))?;
                Ok(if self.type_of(&value).is_described() {
                    value
                } else {
                    value.completed(&Type::named(name, &self.lessons.types))
                })
            }
            _ => Ok(value),
        }
    }

    pub(super) fn assign(&mut self, place: &Place, mut value: Value) -> Flow<()> {
        let holds_pointer = match place {
            Place::Memory(address) => address.ty.any(&|ty| matches!(ty, Type::Pointer(_))),
            _ => self.peek(place).is_some_and(Value::holds_pointer),
        };
        if holds_pointer {
            // What the old value points at may be gone, so only its own form counts.
            let old = self.read(place)?;
            let dead = old
                .referent()
                .is_some_and(|old| matches!(old.place, Place::Cell(..)) && self.peek(&old.place).is_none());
            if !dead {
                let form = self.form(&old)?.meet(self.form(&value)?);
                value = self.conform(value, &form)?;
            }
        } else if let Some(Value::Absent(declared)) = self.peek(place)
            && value.holds_pointer()
        {
            value = self.conform(value, &Form::of(declared))?;
        }
        self.write(place, value)
    }

    /// Gives each enum in a value the types of the variants that it cannot be, which memory would need room for.
    pub(super) fn typed(&self, value: Value, name: Name) -> Value {
        if value.kind().is_some_and(|kind| !matches!(kind, Kind::Iterator(_) | Kind::Closure(..)))
            && !self.type_of(&value).is_complete()
        {
            value.completed(&Type::named(name, &self.lessons.types))
        } else {
            value
        }
    }

    /// A reference cannot outlive the variable that it points at, so if that dies here, it has been coerced away.
    pub(super) fn outliving(&mut self, floor: CellId, mut value: Value) -> Flow<Value> {
        while let Some(Pointer { place: place @ Place::Cell(cell, _), kind }) = value.referent()
            && *cell >= floor
            && !self.is_temporary(*cell)
            && let Some(inner) = self.reference_at(place)?
        {
            value = Value::pointer(inner.place, inner.kind.min(*kind));
        }
        Ok(value)
    }

    /// Borrows or dereferences a method's receiver until it has the type `name`.
    pub(super) fn adjust(&mut self, mut place: Place, name: Name) -> Flow<Value> {
        let wanted = references(name).0;
        let depth = self.depth(&place)?.0;
        let value = if wanted > depth {
            Value::pointer(place, PointerKind::Mutable)
        } else {
            for _ in wanted..depth {
                place = self.reference_at(&place)?.map_or(place, |inner| inner.place);
            }
            self.read(&place)?
        };
        self.coerce(value, name)
    }
}
