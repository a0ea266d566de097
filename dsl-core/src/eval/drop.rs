//! Runs `Drop` when a value's owner goes. A panic ends its thread, and drops nothing.

use super::ownership::{Extent, Owner};
use super::{CellId, Evaluator, Flow, Path, Place, Step, Value};
use crate::ir::Num;
use crate::types::{Kind, PointerKind};
use std::cmp::Reverse;

impl Evaluator<'_> {
    /// Drops the owners from `floor` on, where control leaves their scopes.
    pub(super) fn drop_from(&mut self, floor: CellId) -> Flow<()> {
        self.drop_where(floor, |_| true)
    }

    /// The same for temporaries alone.
    pub(super) fn drop_temporaries(&mut self, floor: CellId) -> Flow<()> {
        self.drop_where(floor, |extent| extent == Extent::Temporary)
    }

    pub(super) fn drop_where(
        &mut self,
        floor: CellId,
        is_due: impl Fn(Extent) -> bool,
    ) -> Flow<()> {
        let mut owners = self.owners_from(floor);
        owners.retain(|owner| is_due(owner.extent));
        owners.sort_by_key(|owner| Reverse(owner.precedence()));
        for owner in owners {
            let before = self.owners.drops;
            self.drop_part(&owner.place, Some((&owner, &[])))?;
            self.dismiss(&owner);
            if self.owners.drops > before && owner.extent == Extent::Unclear {
                return self.refuse(
                    "a temporary here has a `Drop`, and device code cannot keep it for as long as Rust does\n  \
                     help: bind it to a variable first",
                );
            }
        }
        Ok(())
    }

    pub fn drop_value(&mut self, value: Value) -> Flow<()> {
        if !value.has_drop() {
            return Ok(());
        }
        let place = self.temporary(value)?;
        self.drop_part(&place, None)
    }

    /// `ptr::drop_in_place`, of a value or a slice.
    pub fn drop_in_place(&mut self, place: &Place) -> Flow<()> {
        let ty = self.type_at(place);
        if !ty.is_complete() {
            return self.undescribed("what this pointer points at");
        }
        match place {
            _ if !ty.has_drop() => Ok(()),
            Place::Slice(slice) => self.count_to(slice.length, |this, index| {
                let element = this.element(slice, index)?;
                this.drop_part(&element, None)
            }),
            _ => self.drop_part(place, None),
        }
    }

    /// Drops what is in a place. If that is part of an owner, the flags say how much is left of it.
    pub(super) fn drop_part(
        &mut self,
        place: &Place,
        owned: Option<(&Owner, &[Step])>,
    ) -> Flow<()> {
        let place = self.resolve(place.clone());
        let Some((kind, count)) = self.shape_at(&place).filter(|_| self.holds_drop(&place)) else {
            return Ok(());
        };
        let is_there = match owned.and_then(|(owner, path)| owner.flag(path)) {
            Some(flag) => self.read(&flag).and_then(|flag| self.num(&flag))?,
            None => Num::TRUE,
        };
        self.when(is_there, |this| {
            if let (Kind::Array, Some((owner, path))) = (&kind, owned) {
                this.check_array_order(owner, path, count)?;
            }
            if kind.implements_drop() {
                this.call_drop(&place)?;
            }
            (usize::from(kind.is_enum())..count)
                .try_for_each(|index| this.drop_field(&place, &kind, index, owned))
        })
    }

    /// rustc drops what may be left of an array in an order of its own, which is not the Reference's.
    fn check_array_order(&mut self, owner: &Owner, path: &[Step], length: usize) -> Flow<()> {
        let is_inside = |part: &Path| part.len() > path.len() && part.starts_with(path);
        if !owner.parts.iter().any(is_inside) {
            return Ok(());
        }
        let mut left = length;
        for index in 0..length {
            if let Some(flag) = owner.flag(&[path, &[Step::Element(index)]].concat()) {
                let is_there = self.read(&flag).and_then(|flag| self.num(&flag))?;
                left -= usize::from(is_there.known() == Some(0));
            }
        }
        if left > 1 {
            return self.refuse(
                "device code cannot drop several elements of an array that a pattern moves from\n  \
                 help: bind every element where the array is made, or use a tuple",
            );
        }
        Ok(())
    }

    fn call_drop(&mut self, place: &Place) -> Flow<()> {
        let arguments = vec![Value::pointer(place.clone(), PointerKind::Mutable)];
        let Some(own) = self.implementation("Drop", "drop", &arguments)? else {
            return self.missing_trait("Drop", &arguments);
        };
        self.owners.drops += 1;
        self.invoke(own, arguments, None).map(drop)
    }

    /// Drops one field, one element, or the fields of one variant if the enum is that.
    fn drop_field(
        &mut self,
        whole: &Place,
        kind: &Kind,
        index: usize,
        owned: Option<(&Owner, &[Step])>,
    ) -> Flow<()> {
        let (step, field) = if *kind == Kind::Array {
            let elements = self.as_slice(whole)?;
            let element = self.element(&elements, Num::usize(index as u64))?;
            (Step::Element(index), element)
        } else {
            (Step::Field(index), self.field(whole, index)?)
        };
        let is_there = if kind.is_enum() {
            let [tag] = self.numbers(whole)?;
            self.ir.equal(tag, Num::tag(index - 1))
        } else {
            Num::TRUE
        };
        let inner = owned.map(|(owner, path)| (owner, [path, &[step]].concat()));
        let inner = inner.as_ref().map(|(owner, path)| (*owner, &path[..]));
        self.when(is_there, |this| this.drop_part(&field, inner))
    }
}
