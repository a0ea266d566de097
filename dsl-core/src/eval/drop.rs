//! Runs `Drop` when a value's owner goes. A panic ends its thread, and drops nothing.

use super::ownership::{Extent, Owner};
use super::{CellId, Evaluator, Flow, Place, Step, Value};
use crate::ir::Num;
use crate::types::{Kind, PointerKind, Type};
use rustc_hash::FxHashSet;

impl Evaluator<'_> {
    /// Whether the edition drops a temporary at the end of the block whose value it is in, and
    /// before the `else` of its `if let`.
    pub(super) fn drops_temporaries_early(&self) -> bool {
        let instance = self.instance();
        (instance.tree.is_2024).is_none_or(|edition| instance.holds(edition))
    }

    pub(super) fn unclear_extent<T>(&self) -> Flow<T> {
        self.refuse(
            "cannot tell when Rust drops this temporary, which has a `Drop`\n  \
             help: bind it to a variable first",
        )
    }

    /// Drops the owners from `floor` on, where control leaves their scopes with `result`. Says
    /// whether that ran any `Drop`.
    pub(super) fn drop_from(&mut self, floor: CellId, result: &Value) -> Flow<bool> {
        self.drop_owners(self.owners_from(floor), result)
    }

    /// The same for temporaries alone. `result` is what has been made from them.
    pub(super) fn drop_temporaries(&mut self, floor: CellId, result: &Value) -> Flow<bool> {
        let mut owners = self.owners_from(floor);
        owners.retain(|owner| owner.extent == Extent::Temporary);
        self.drop_owners(owners, result)
    }

    fn drop_owners(&mut self, owners: Vec<Owner>, result: &Value) -> Flow<bool> {
        let at_first = self.owners.drops;
        for owner in owners {
            // A `let` that keeps a reference to a temporary may extend its life.
            let is_unclear = match owner.extent {
                Extent::Temporary => self.may_lead_to(result, owner.cell()),
                extent => extent == Extent::Scrutinee,
            };
            let before = self.owners.drops;
            self.drop_part(&owner.place, Some((&owner, &[])))?;
            self.dismiss(&owner);
            if self.owners.drops > before && is_unclear {
                return self.unclear_extent();
            }
        }
        Ok(self.owners.drops > at_first)
    }

    /// Whether a value may hold a reference into a cell, or one to something that does.
    fn may_lead_to(&self, value: &Value, cell: CellId) -> bool {
        let mut pending = vec![value.clone()];
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            let leads_to_memory = match &value {
                Value::Record(record) if value.may_hold_address() => {
                    pending.extend(record.fields.iter().cloned());
                    false
                }
                Value::Pointer(pointer) => match pointer.place.base() {
                    Place::Cell(target, _) if *target == cell => return true,
                    place @ Place::Cell(target, path) if seen.insert((*target, path.clone())) => {
                        pending.extend(self.peek(place).cloned());
                        false
                    }
                    place => matches!(place, Place::Memory(_)),
                },
                Value::Stored(address) => address.ty.any(&|part| matches!(part, Type::Pointer(_))),
                _ => false,
            };
            if leads_to_memory && self.is_in_memory(cell) {
                return true;
            }
        }
        false
    }

    pub fn drop_value(&mut self, value: Value) -> Flow<()> {
        if !value.has_drop() {
            return Ok(());
        }
        let place = self.temporary(value)?;
        self.drop_part(&place, None)
    }

    /// Drops what is in a place. If that is part of an owner, the flags say how much is left of it.
    pub(super) fn drop_part(
        &mut self,
        place: &Place,
        owned: Option<(&Owner, &[Step])>,
    ) -> Flow<()> {
        let place = self.resolve(place.clone());
        let has_drop = match &place {
            Place::Memory(address) => address.ty.has_drop(),
            _ => self.peek(&place).is_some_and(Value::has_drop),
        };
        let Some((kind, count)) = self.shape_at(&place).filter(|_| has_drop) else {
            return Ok(());
        };
        let is_there = match owned.and_then(|(owner, path)| owner.flag(path)) {
            Some(flag) => self.read(&flag).and_then(|flag| self.num(&flag))?,
            None => Num::TRUE,
        };
        self.when(is_there, |this| {
            if kind.implements_drop() {
                this.call_drop(&place)?;
            }
            (usize::from(kind.is_enum())..count)
                .try_for_each(|index| this.drop_field(&place, &kind, index, owned))
        })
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
