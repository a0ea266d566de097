//! Binary search. It probes the elements that `core` does, so it finds the same one of several that
//! are equal.

use crate::eval::{Evaluator, Flow, Slice, Value};
use crate::ir::Num;
use crate::types::{Core, Kind, PointerKind, Scalar};
use std::cmp::Ordering;
use warpsmith_tree::Operator;

fn tag(order: Ordering) -> Num {
    Num::tag((order as i8 + 1) as usize)
}

impl Evaluator<'_> {
    /// `binary_search`, `binary_search_by` and `partition_point`.
    pub(super) fn search_method(
        &mut self,
        name: &str,
        slice: &Slice,
        argument: &Value,
    ) -> Flow<Value> {
        let function = self.temporary(argument.clone())?;
        let (found, index) = self.bisect(slice, |this, element| {
            let verdict = match name {
                "binary_search" => super::compare::ordering(this.order(&element, argument, true)?),
                _ => this.apply(&function, vec![element])?,
            };
            match verdict {
                Value::Num(before) => {
                    Ok(this
                        .ir
                        .select(before, tag(Ordering::Less), tag(Ordering::Greater)))
                }
                order => this
                    .fields(&order)
                    .and_then(|order| this.num(&order.fields[0])),
            }
        })?;
        if name == "partition_point" {
            return Ok(index.into());
        }
        let variant = self.ir.select(found, Num::tag(0), Num::tag(1));
        let payload = Value::tuple([index.into()]);
        Ok(Value::variants(
            Kind::Core(Core::Result),
            variant,
            [payload.clone(), payload],
        ))
    }

    /// How many elements `is_before` holds for, if they come first.
    pub(super) fn partition_point(
        &mut self,
        slice: &Slice,
        is_before: impl Fn(&mut Self, Value) -> Flow<Num>,
    ) -> Flow<Num> {
        let order = |this: &mut Self, element| {
            let before = is_before(this, element)?;
            Ok(this
                .ir
                .select(before, tag(Ordering::Less), tag(Ordering::Greater)))
        };
        self.bisect(slice, order).map(|(_, index)| index)
    }

    /// Whether `order` finds an element equal, and where that is or would be.
    fn bisect(
        &mut self,
        slice: &Slice,
        order: impl Fn(&mut Self, Value) -> Flow<Num>,
    ) -> Flow<(Num, Num)> {
        let zero = Num::usize(0);
        let one = Num::usize(1);
        let order_at = |this: &mut Self, index| {
            this.element(slice, index)
                .and_then(|element| order(this, Value::pointer(element, PointerKind::Shared)))
        };
        let search = |this: &mut Self| {
            let window = this.temporary(Value::tuple([zero, slice.length].map(Value::Num)))?;
            this.rounds(slice.length.known().is_some(), |this, done| {
                let [base, size] = this.numbers(&window)?;
                let wide = this.ir.less(one, size);
                let half = this.ir.binary(Operator::Shr, size, one);
                this.require(wide, done)?;
                let middle = this.ir.add(base, half);
                let beyond = order_at(this, middle)
                    .map(|order| this.ir.equal(order, tag(Ordering::Greater)))?;
                let narrowed = [
                    this.ir.select(beyond, base, middle),
                    this.ir.sub(size, half),
                ];
                this.write(&window, Value::tuple(narrowed.map(Value::Num)))
            })?;
            let [base] = this.numbers(&window)?;
            let last = order_at(this, base)?;
            let found = this.ir.equal(last, tag(Ordering::Equal));
            let before = this.ir.equal(last, tag(Ordering::Less));
            let step = this.ir.cast(before, Scalar::Usize);
            Ok(Value::tuple(
                [found, this.ir.add(base, step)].map(Value::Num),
            ))
        };
        let filled = self.ir.differ(slice.length, zero);
        let result = self.branch(filled, search, |_| {
            Ok(Value::tuple([Num::FALSE, zero].map(Value::Num)))
        })?;
        self.lend(result)
            .and_then(|result| self.numbers(&result))
            .map(|[found, index]| (found, index))
    }
}
