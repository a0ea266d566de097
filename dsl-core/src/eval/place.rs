//! Place expressions: fields, elements and dereferences.

use super::{Evaluator, Flow, Place, Pointer, Slice, Step, Value};
use crate::ir::Num;
use crate::types::{Core, Kind, PointerKind, Type};
use std::rc::Rc;
use warpsmith_tree::{Expr, ExprKind};

impl Evaluator<'_> {
    /// Evaluates `expr` as a place, making a temporary if it is not one. `mutable` says whether it may be written.
    pub fn place(&mut self, expr: &'static Expr, mutable: bool) -> Flow<Place> {
        self.visit(expr, |this| match &expr.kind {
            ExprKind::Local(mention) => {
                let local = this.instance().facts.locals[*mention as usize];
                match this.call_frame().locals[local as usize].clone() {
                    Some(place) => Ok(this.resolve(place)),
                    None => this.bug("a variable is used before it is declared"),
                }
            }
            ExprKind::Constant(fact) if !mutable => this.constant(*fact).map(Place::constant),
            ExprKind::Field(base, name) => {
                let base = this.place(base, mutable)?;
                let base = this.behind_references(base)?;
                this.named_field(&base, name)
            }
            ExprKind::Index(base, index) => {
                let base = this.place(base, mutable)?;
                let (base, index) = (this.behind_references(base)?, this.eval(index)?);
                this.index(base, index, mutable)
            }
            ExprKind::Deref(pointer) => match this.eval(pointer)? {
                Value::Pointer(pointer) => Ok(this.resolve(pointer.place.clone())),
                // A string stays a `&str`.
                text @ Value::Num(_) => this.lend(text),
                other => this
                    .refuse(format!("{} is dereferenced, and device code does not support `Deref`", other.describe())),
            },
            _ => {
                let value = this.eval(expr)?;
                if mutable { this.temporary(value) } else { this.lend(value) }
            }
        })
    }

    /// The reference in a place, if it holds one.
    pub fn reference_at(&mut self, place: &Place) -> Flow<Option<Pointer>> {
        let holds_pointer = match place {
            Place::Memory(address) => matches!(address.ty, Type::Pointer(_)),
            _ => matches!(self.peek(place), Some(Value::Pointer(_))),
        };
        let pointer = if holds_pointer { self.read(place)?.referent().cloned() } else { None };
        Ok(pointer.map(|pointer| Pointer { place: self.resolve(pointer.place), ..pointer }))
    }

    pub fn behind_references(&mut self, mut place: Place) -> Flow<Place> {
        while let Some(pointer) = self.reference_at(&place)? {
            place = pointer.place;
        }
        Ok(place)
    }

    /// The kind of the aggregate in a place, and how many fields it has.
    pub fn shape_at(&self, place: &Place) -> Option<(Kind, usize)> {
        match (place, self.peek(place)) {
            (_, Some(Value::Record(record))) => Some((record.kind.clone(), record.fields.len())),
            (Place::Memory(address), _) => match &address.ty {
                Type::Record(record) => Some((record.kind.clone(), record.fields.len())),
                Type::Array(_, length) => Some((Kind::Array, *length as usize)),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn kind_at(&self, place: &Place) -> Option<Kind> {
        self.shape_at(place).map(|(kind, _)| kind)
    }

    fn named_field(&mut self, base: &Place, name: &str) -> Flow<Place> {
        let kind = self.kind_at(base);
        let index = match kind.as_ref().and_then(Kind::definition) {
            Some(definition) => {
                definition.variants.first().and_then(|variant| variant.fields.iter().position(|field| *field == name))
            }
            None => name.parse().ok(),
        };
        match (index, kind) {
            (Some(index), Some(_)) => self.field(base, index),
            (_, Some(kind)) => self
                .refuse(format!("{} has no field `{name}`, and device code does not support `Deref`", kind.describe())),
            _ => self.undescribed(&format!("the value with the field `{name}`")),
        }
    }

    pub fn field(&mut self, base: &Place, index: usize) -> Flow<Place> {
        self.part(base, Step::Field(index))
    }

    fn part(&mut self, base: &Place, step: Step) -> Flow<Place> {
        let part = match &self.resolve(base.clone()) {
            Place::Cell(cell, path) => Some(self.resolve(Place::Cell(*cell, [path, &[step][..]].concat()))),
            Place::Constant(whole, path) => Some(Place::Constant(whole.clone(), [path, &[step][..]].concat())),
            Place::Memory(address) => match &address.ty {
                Type::Record(record) => record
                    .fields
                    .get(step.index())
                    .map(|(offset, ty)| Place::Memory(self.offset(address, *offset, ty.clone()))),
                _ => None,
            },
            _ => None,
        };
        part.map_or_else(|| self.bug("a field is missing"), Ok)
    }

    pub fn read_field(&mut self, base: &Place, index: usize) -> Flow<Value> {
        let field = self.field(base, index)?;
        self.read(&field)
    }

    pub fn write_field(&mut self, base: &Place, index: usize, value: impl Into<Value>) -> Flow<()> {
        let field = self.field(base, index)?;
        self.write(&field, value.into())
    }

    pub fn is_sequence(&self, place: &Place) -> bool {
        matches!(place, Place::Slice(_)) || self.kind_at(place) == Some(Kind::Array)
    }

    /// An array or a slice, as a slice.
    pub fn as_slice(&self, place: &Place) -> Flow<Rc<Slice>> {
        let place = self.resolve(place.clone());
        match (&place, self.shape_at(&place)) {
            (Place::Slice(slice), _) => Ok(slice.clone()),
            (_, Some((Kind::Array, length))) => {
                Ok(Rc::new(Slice { base: place, start: Num::usize(0), length: Num::usize(length as u64) }))
            }
            _ => self.bug("expected an array or a slice"),
        }
    }

    /// An element whose index has been checked.
    pub fn element(&mut self, slice: &Slice, index: Num) -> Flow<Place> {
        let (base, index) = (self.resolve(slice.base.clone()), self.ir.add(slice.start, index));
        if !matches!(base, Place::Memory(_)) {
            match (index.known(), self.shape_at(&base)) {
                (Some(index), Some((_, length))) if index < length as u128 => {
                    return self.part(&base, Step::Element(index as usize));
                }
                // Only a dynamic length hid that this is out of bounds.
                (Some(_), Some(_)) | (_, Some((_, 0))) => return self.unreachable(),
                _ => {}
            }
        }
        let array = self.address(&base)?;
        self.element_address(&array, index).map(Place::Memory)
    }

    /// A part whose bounds have been checked.
    pub fn subslice(&mut self, slice: &Slice, start: Num, length: Num) -> Place {
        Place::slice(slice.base.clone(), self.ir.add(slice.start, start), length)
    }

    pub fn checked_element(&mut self, slice: &Slice, index: Num) -> Flow<Place> {
        let inside = self.ir.less(index, slice.length);
        self.check(
            inside,
            |v| format!("index out of bounds: the len is {} but the index is {}", v[0], v[1]),
            &[slice.length, index],
        )?;
        self.element(slice, index)
    }

    /// Where a range starts and ends in a slice, and whether it lies inside it.
    pub fn bounds(&mut self, slice: &Slice, range: &Value) -> Flow<(Num, Num, Num)> {
        let record = self.fields(range)?;
        let ends = record.fields.iter().map(|field| self.num(field)).collect::<Flow<Vec<_>>>()?;
        let (zero, length) = (Num::usize(0), slice.length);
        let (start, end, inclusive) = match (&record.kind, &ends[..]) {
            (Kind::Core(Core::Range), &[start, end]) => (start, end, false),
            (Kind::Core(Core::RangeInclusive), &[start, end, exhausted]) => {
                let past = self.ir.add(end, end.like(1));
                (self.ir.select(exhausted, past, start), end, true)
            }
            (Kind::Core(Core::RangeFrom), &[start]) => (start, length, false),
            (Kind::Core(Core::RangeTo), &[end]) => (zero, end, false),
            (Kind::Core(Core::RangeToInclusive), &[end]) => (zero, end, true),
            (Kind::Core(Core::RangeFull), []) => (zero, length, false),
            _ => return self.refuse(format!("a slice cannot be indexed by {} in device code", range.describe())),
        };
        let fits = match inclusive {
            true => self.ir.less(end, length),
            false => {
                if end == length {
                    Num::TRUE
                } else {
                    self.ir.at_most(end, length)
                }
            }
        };
        let end = self.ir.add(end, end.like(inclusive.into()));
        let ordered = if start == zero { Num::TRUE } else { self.ir.at_most(start, end) };
        Ok((start, end, self.ir.and(fits, ordered)))
    }

    /// What an index or a range selects, once its bounds have been checked.
    pub fn select_unchecked(&mut self, slice: &Slice, index: &Value) -> Flow<Place> {
        if let Value::Num(index) = index {
            return self.element(slice, *index);
        }
        let (start, end, _) = self.bounds(slice, index)?;
        let length = self.ir.sub(end, start);
        Ok(self.subslice(slice, start, length))
    }

    fn index(&mut self, base: Place, index: Value, mutable: bool) -> Flow<Place> {
        if !self.is_sequence(&base) || matches!(index.kind(), Some(Kind::User(_))) {
            return self.overloaded_index(base, &index, mutable);
        }
        let slice = self.as_slice(&base)?;
        if let Value::Num(index) = index {
            return self.checked_element(&slice, index);
        }
        self.checked_range(&slice, &index)
    }

    pub fn checked_range(&mut self, slice: &Slice, range: &Value) -> Flow<Place> {
        let (start, end, inside) = self.bounds(slice, range)?;
        self.check(
            inside,
            |v| format!("range {}..{} is out of bounds for a slice of length {}", v[0], v[1], v[2]),
            &[start, end, slice.length],
        )?;
        self.select_unchecked(slice, range)
    }

    fn overloaded_index(&mut self, mut base: Place, index: &Value, mutable: bool) -> Flow<Place> {
        let arguments = |base: &Place, kind| vec![Value::pointer(base.clone(), kind), index.clone()];
        if self.is_sequence(&base)
            && self.implementation("index", &arguments(&base, PointerKind::Shared), None)?.is_none()
        {
            base = Place::Slice(self.as_slice(&base)?);
        }
        let exclusive = arguments(&base, PointerKind::Mutable);
        let method = if mutable { self.implementation("index_mut", &exclusive, None)? } else { None };
        let found = match method {
            Some(method) => self.invoke(method, exclusive.clone())?,
            None => self.call_trait(
                if mutable { "IndexMut" } else { "Index" },
                "index",
                arguments(&base, PointerKind::Shared),
            )?,
        };
        let Some(pointer) = found.referent() else { return self.bug("`index` gave no reference") };
        let place = self.resolve(pointer.place.clone());
        // What is called counts as written to, though a `Fn` needs no `IndexMut`.
        if mutable && method.is_none() && !self.type_at(&place).holds_function() {
            return self.missing_trait("IndexMut", &exclusive);
        }
        Ok(place)
    }
}
