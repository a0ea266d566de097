//! What takes ranges apart: `RangeBounds`, pairs of `Bound`s, and `get_disjoint_mut`.

use super::{Builtin, Found};
use crate::eval::{Evaluator, Flow, Slice, Value};
use crate::ir::Num;
use crate::types::{Core, Kind, PointerKind, Type};

const INCLUDED: usize = 0;
const EXCLUDED: usize = 1;
const UNBOUNDED: usize = 2;

impl Evaluator<'_> {
    /// `start_bound` and `end_bound`.
    pub(super) fn bound_method(&mut self, call: &Builtin, range: &Value) -> Found {
        let is_end = call.name == "end_bound";
        let place = self.referent_place(range)?;
        let subject = call.operand_types();
        // `core` also has these for ranges of references, and then looks through those.
        let is_indirect = matches!(subject, (Some(range), Some(end))
            if range.path().and_then(|path| path.arguments.first()).is_some_and(|own| own.text != end.text));
        let core = match self.kind_at(&place) {
            Some(Kind::Core(core)) if core.name().starts_with("Range") => core,
            Some(Kind::Tuple) => {
                let bound = self.field(&place, is_end.into())?;
                let is_own = subject.1.is_some_and(|end| {
                    let wanted = format!("Bound<{}>)", end.text);
                    subject.0.is_some_and(|pair| pair.text.ends_with(&wanted))
                });
                if !is_own {
                    return self.read(&bound).map(Some);
                }
                let bound = Value::pointer(bound, PointerKind::Shared);
                return self.library("Bound", "as_ref", vec![bound], None).map(Some);
            }
            _ => return self.missing_trait(call.owner, std::slice::from_ref(range)),
        };
        let kind = Kind::Core(core);
        let Some(index) = kind.field_index(if is_end { "end" } else { "start" }) else {
            let absent = Value::Absent(Type::tuple([Type::Unknown]));
            let payloads = [absent.clone(), absent, Value::unit()];
            let unbounded = Value::variants(Kind::Core(Core::Bound), Num::tag(UNBOUNDED), payloads);
            return Ok(Some(unbounded));
        };
        let end = self.field(&place, index)?;
        let end = self.dereferenced(end, is_indirect.into())?;
        let is_excluded = match (is_end, core) {
            (true, Core::RangeInclusive) if !is_indirect => {
                let exhausted = self.read_field(&place, 2)?;
                self.num(&exhausted)?
            }
            _ => Num::bool(is_end && !core.name().ends_with("Inclusive")),
        };
        let tag = self
            .ir
            .select(is_excluded, Num::tag(EXCLUDED), Num::tag(INCLUDED));
        let payload = Value::tuple([Value::pointer(end, PointerKind::Shared)]);
        let payloads = [payload.clone(), payload, Value::unit()];
        Ok(Some(Value::variants(
            Kind::Core(Core::Bound),
            tag,
            payloads,
        )))
    }

    /// [`Self::bounds`], for a pair of `Bound`s.
    pub fn between_bounds(
        &mut self,
        slice: &Slice,
        start: &Value,
        end: &Value,
    ) -> Flow<(Num, Num, Num)> {
        let (start, has_start) = self.position(slice, start, EXCLUDED, Num::usize(0))?;
        let (end, has_end) = self.position(slice, end, INCLUDED, slice.length)?;
        let is_ordered = self.ir.at_most(start, end);
        let has_both = self.ir.and(has_start, has_end);
        Ok((start, end, self.ir.and(has_both, is_ordered)))
    }

    /// Where a `Bound` cuts a slice, and whether that is inside it. The variant `after` cuts behind
    /// its element.
    fn position(
        &mut self,
        slice: &Slice,
        bound: &Value,
        after: usize,
        unbounded: Num,
    ) -> Flow<(Num, Num)> {
        let bound = self.fields(bound)?;
        let tag = self.num(&bound.fields[0])?;
        let mut found = (unbounded, Num::TRUE);
        for variant in [INCLUDED, EXCLUDED] {
            let Value::Record(payload) = &bound.fields[variant + 1] else {
                continue;
            };
            let index = self.num(&payload.fields[0])?;
            let position = self.ir.add(index, index.like((variant == after).into()));
            let is_inside = match variant == after {
                true => self.ir.less(index, slice.length),
                false => self.ir.at_most(index, slice.length),
            };
            let is_this = self.ir.equal(tag, Num::tag(variant));
            found.0 = self.ir.select(is_this, position, found.0);
            found.1 = self.ir.select(is_this, is_inside, found.1);
        }
        Ok(found)
    }

    /// The first position of an index or a range, the one after its last, and whether a slice has
    /// them.
    fn span(&mut self, slice: &Slice, index: &Value) -> Flow<(Num, Num, Num)> {
        let Value::Num(index) = *index else {
            // Whether an inclusive range is exhausted does not count here.
            let range = self.fields(index)?;
            let mut fields = range.fields.clone();
            fields[2..].fill(Num::FALSE.into());
            let (start, end, is_inside) =
                self.bounds(slice, &Value::record(range.kind.clone(), fields))?;
            let [first, last] = [self.num(&range.fields[0])?, self.num(&range.fields[1])?];
            let is_ordered = self.ir.at_most(first, last);
            return Ok((start, end, self.ir.and(is_inside, is_ordered)));
        };
        let end = self.ir.add(index, index.like(1));
        Ok((index, end, self.ir.less(index, slice.length)))
    }

    /// `get_disjoint_mut`, or with no checks `get_disjoint_unchecked_mut`.
    pub(super) fn disjoint_parts(
        &mut self,
        slice: &Slice,
        indices: &[Value],
        is_checked: bool,
    ) -> Flow<Value> {
        let parts = |this: &mut Self| {
            let parts = indices.iter().map(|index| {
                let part = this.select_unchecked(slice, index)?;
                Ok(Value::pointer(part, PointerKind::Mutable))
            });
            Ok(Value::record(Kind::Array, parts.collect::<Flow<_>>()?))
        };
        if !is_checked {
            return parts(self);
        }
        let fail = |this: &mut Self, done, variant| {
            let kind = Kind::Core(Core::GetDisjointMutError);
            let error = Value::variants(kind, Num::tag(variant), [Value::unit(), Value::unit()]);
            this.jump(done, Value::err(error))
        };
        self.joined(|this, done| {
            let mut earlier = Vec::new();
            for index in indices {
                let (start, end, is_inside) = this.span(slice, index)?;
                let is_outside = this.ir.not(is_inside);
                this.when(is_outside, |this| fail(this, done, 0))?;
                for &(other_start, other_end) in &earlier {
                    let starts_before = this.ir.less(start, other_end);
                    let ends_after = this.ir.less(other_start, end);
                    let overlaps = this.ir.and(starts_before, ends_after);
                    this.when(overlaps, |this| fail(this, done, 1))?;
                }
                earlier.push((start, end));
            }
            parts(this).map(Value::ok)
        })
    }
}
