//! Stepping through iterators.
//!
//! | Iterator | Fields |
//! | --- | --- |
//! | `Slice`, `Array` | the slice or array, the front index, the back index |
//! | `Offsets` | the start of a range, and the same indices into it |
//! | `Chunks`, `Windows` | the same, counting chunks or windows; their size; whether all are whole |
//! | `Option`, `Repeat` | the option, or the item |
//! | `FromFn` | the function |
//! | `Successors` | an option of the next item, and the function |
//! | `Flatten` | an iterator, and an option of the inner one that it is in the middle of |
//! | `Chain` | two iterators, and whether each is spent |
//! | `Zip` | two iterators, and whether it goes by their lengths |
//! | `StepBy` | an iterator, the step, and whether the first item is still to come |
//! | `TakeWhile`, `SkipWhile` | an iterator, the test, and whether it has failed |
//! | the others | an iterator, and the function, count or flag that they were given |

use crate::eval::{Evaluator, Flow, JoinId, Place, Value};
use crate::ir::Num;
use crate::types::{Adapter, Core, Kind, PointerKind, Scalar};
use warpsmith_tree::Operator;

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Front,
    Back,
}

pub(super) fn adapter<const N: usize>(kind: Adapter, fields: [Value; N]) -> Value {
    Value::record(Kind::Iterator(kind), fields.into())
}

impl Evaluator<'_> {
    /// `into_iter`.
    pub fn start_iterator(&mut self, items: Value) -> Flow<Value> {
        let (kind, zero) = (self.base_kind(&items)?, Num::usize(0).into());
        if let (Some(Kind::User(_)), Some(instance)) =
            (&kind, self.implementation("into_iter", std::slice::from_ref(&items), None)?)
        {
            return self.invoke(instance, vec![items]);
        }
        let suffix =
            if items.referent().is_some_and(|pointer| pointer.kind == PointerKind::Mutable) { "_mut" } else { "" };
        match (&items, kind) {
            (Value::Record(array), Some(Kind::Array)) => {
                Ok(adapter(Adapter::Array, [items.clone(), zero, Num::usize(array.fields.len() as u64).into()]))
            }
            (Value::Pointer(_), Some(Kind::Array) | None) => {
                self.builtin_method(&format!("iter{suffix}"), vec![items], "", None)
            }
            (Value::Record(_), Some(Kind::Core(Core::Result))) => {
                Ok(adapter(Adapter::Option, [self.builtin_method("ok", vec![items], "", None)?]))
            }
            (Value::Record(_), Some(Kind::Core(Core::Option))) => Ok(adapter(Adapter::Option, [items])),
            (Value::Pointer(_), Some(Kind::Core(Core::Option))) => {
                let method = if suffix.is_empty() { "as_ref" } else { "as_mut" };
                Ok(adapter(Adapter::Option, [self.builtin_method(method, vec![items], "", None)?]))
            }
            _ => Ok(items),
        }
    }

    /// The first `N` fields of an aggregate, which are numbers.
    pub(super) fn numbers<const N: usize>(&mut self, record: &Place) -> Flow<[Num; N]> {
        let mut numbers = [Num::FALSE; N];
        for (index, number) in numbers.iter_mut().enumerate() {
            *number = self.number(record, index)?;
        }
        Ok(numbers)
    }

    pub(super) fn number(&mut self, record: &Place, index: usize) -> Flow<Num> {
        self.read_field(record, index).and_then(|value| self.num(&value))
    }

    /// Takes an item from one end. If there is none, it jumps to `done`.
    pub fn next(&mut self, iterator: &Place, end: End, done: JoinId) -> Flow<Value> {
        let iterator = &self.behind_references(self.resolve(iterator.clone()))?;
        match self.kind_at(iterator) {
            Some(Kind::Core(Core::Range)) => self.next_index(iterator, 0, end, done).map(Value::Num),
            Some(Kind::Core(Core::RangeFrom)) => {
                let [item] = self.numbers(iterator)?;
                let following = self.ir.add(item, item.like(1));
                self.write_field(iterator, 0, following).map(|()| item.into())
            }
            Some(Kind::Core(Core::RangeInclusive)) => {
                let [start, last, exhausted] = self.numbers(iterator)?;
                let (ordered, fresh, more) =
                    (self.ir.at_most(start, last), self.ir.not(exhausted), self.ir.less(start, last));
                let any = self.ir.and(ordered, fresh);
                self.require(any, done)?;
                let (step, spent) = (self.ir.cast(more, start.ty), self.ir.not(more));
                let (field, item, following) = if end == End::Front {
                    (0, start, self.ir.add(start, step))
                } else {
                    (1, last, self.ir.sub(last, step))
                };
                self.write_field(iterator, field, following)?;
                self.write_field(iterator, 2, spent).map(|()| item.into())
            }
            Some(Kind::Iterator(kind @ (Adapter::Slice | Adapter::Array | Adapter::Chunks | Adapter::Windows))) => {
                let index = self.next_index(iterator, 1, end, done)?;
                self.item_at(iterator, kind, index)
            }
            Some(Kind::Iterator(Adapter::Offsets)) => {
                let (index, start) = (self.next_index(iterator, 1, end, done)?, self.number(iterator, 0)?);
                let offset = self.ir.cast(index, start.ty);
                Ok(self.ir.add(start, offset).into())
            }
            Some(Kind::Iterator(kind)) => self.next_adapted(iterator, kind, end, done),
            _ => {
                let (name, method) =
                    if end == End::Front { ("Iterator", "next") } else { ("DoubleEndedIterator", "next_back") };
                let option =
                    self.call_trait(name, method, vec![Value::pointer(iterator.clone(), PointerKind::Mutable)])?;
                self.require_some(&option, done)
            }
        }
    }

    /// Steps the half-open range in the fields `first` and `first + 1`.
    fn next_index(&mut self, iterator: &Place, first: usize, end: End, done: JoinId) -> Flow<Num> {
        let (front, back) = (self.number(iterator, first)?, self.number(iterator, first + 1)?);
        if front.ty == Scalar::Char {
            return self.unsupported("range of `char`");
        }
        let any = self.ir.less(front, back);
        self.require(any, done)?;
        let moved = if end == End::Front { self.ir.add(front, front.like(1)) } else { self.ir.sub(back, back.like(1)) };
        self.write_field(iterator, first + usize::from(end == End::Back), moved)?;
        Ok(if end == End::Front { front } else { moved })
    }

    fn item_at(&mut self, iterator: &Place, kind: Adapter, index: Num) -> Flow<Value> {
        let source = self.field(iterator, 0)?;
        let Some(pointer) = self.reference_at(&source)? else {
            let element = self.as_slice(&source).and_then(|array| self.element(&array, index))?;
            return self.read(&element);
        };
        let slice = self.as_slice(&pointer.place)?;
        let place = if kind == Adapter::Slice {
            self.element(&slice, index)?
        } else {
            let (size, whole) = (self.number(iterator, 3)?, self.number(iterator, 4)?);
            let start = if kind == Adapter::Chunks { self.ir.mul(index, size) } else { index };
            let left = self.ir.sub(slice.length, start);
            let length = if kind == Adapter::Windows || whole == Num::TRUE { size } else { self.ir.min(size, left) };
            self.subslice(&slice, start, length)
        };
        Ok(Value::pointer(place, pointer.kind))
    }

    fn next_adapted(&mut self, iterator: &Place, kind: Adapter, end: End, done: JoinId) -> Flow<Value> {
        let inner = self.field(iterator, 0)?;
        let (zero, one, front) = (Num::usize(0), Num::usize(1), end == End::Front);
        match kind {
            Adapter::Option => self
                .builtin_method("take", vec![Value::pointer(inner, PointerKind::Mutable)], "", None)
                .and_then(|option| self.require_some(&option, done)),
            Adapter::Repeat => self.read(&inner).and_then(|item| self.clone_value(item)),
            Adapter::FromFn => self.apply(&inner, Vec::new()).and_then(|option| self.require_some(&option, done)),
            Adapter::Successors => {
                let item = self.read(&inner).and_then(|option| self.require_some(&option, done))?;
                let (function, reference) = (self.field(iterator, 1)?, self.borrowed(&item)?);
                let following = self.apply(&function, vec![reference])?;
                self.write(&inner, following).map(|()| item)
            }
            Adapter::Flatten if front => self.next_flattened(iterator, done),
            Adapter::Flatten => self.unsupported("`flatten` or `flat_map` in reverse"),
            Adapter::Rev => self.next(&inner, if front { End::Back } else { End::Front }, done),
            Adapter::Cloned => {
                let (item, clones) = (self.next(&inner, end, done)?, self.number(iterator, 1)?);
                self.copy_item(&item, clones == Num::TRUE)
            }
            Adapter::Map => {
                let (item, function) = (self.next(&inner, end, done)?, self.field(iterator, 1)?);
                self.apply(&function, vec![item])
            }
            Adapter::Filter | Adapter::FilterMap | Adapter::SkipWhile => self.next_filtered(iterator, kind, end, done),
            Adapter::TakeWhile => {
                let going = self.number(iterator, 2).map(|failed| self.ir.not(failed))?;
                self.require(going, done)?;
                let (item, test) = (self.next(&inner, end, done)?, self.field(iterator, 1)?);
                let kept = self.accepts(&test, &item)?;
                let failed = self.ir.not(kept);
                self.when(failed, |this| {
                    this.write_field(iterator, 2, Num::TRUE).and_then(|()| this.jump(done, Value::unit()))
                })?;
                Ok(item)
            }
            Adapter::Enumerate => {
                let (item, count) = (self.next(&inner, end, done)?, self.number(iterator, 1)?);
                let step = if front { one } else { self.exact_length(&inner)? };
                let moved = self.ir.add(count, step);
                if front {
                    self.write_field(iterator, 1, moved)?;
                }
                Ok(Value::tuple([if front { count } else { moved }.into(), item]))
            }
            Adapter::Zip => {
                let other = self.field(iterator, 1)?;
                if !front {
                    let (a, b) = (self.exact_length(&inner)?, self.exact_length(&other)?);
                    let (first, second) = (self.ir.saturating_sub(a, b), self.ir.saturating_sub(b, a));
                    self.skip(&inner, End::Back, first)?;
                    self.skip(&other, End::Back, second)?;
                }
                self.check_zip(iterator, done)?;
                Ok(Value::tuple([self.next(&inner, end, done)?, self.next(&other, end, done)?]))
            }
            Adapter::Chain => {
                let (near, far) = if front { (0, 1) } else { (1, 0) };
                let side = |this: &mut Self, side: usize, empty| {
                    let (source, live) =
                        (this.field(iterator, side)?, this.number(iterator, side + 2).map(|spent| this.ir.not(spent))?);
                    this.require(live, empty).and_then(|()| this.next(&source, end, empty))
                };
                self.attempt(
                    |this, empty| side(this, near, empty),
                    |this| this.write_field(iterator, near + 2, Num::TRUE).and_then(|()| side(this, far, done)),
                )
            }
            Adapter::Take => {
                let count = self.number(iterator, 1)?;
                let (any, fewer) = (self.ir.differ(count, zero), self.ir.sub(count, one));
                self.require(any, done)?;
                self.write_field(iterator, 1, fewer)?;
                if !front {
                    let beyond = self.exact_length(&inner).map(|length| self.ir.saturating_sub(length, count))?;
                    self.skip(&inner, End::Back, beyond)?;
                }
                self.next(&inner, end, done)
            }
            Adapter::Skip if front => {
                let count = self.number(iterator, 1)?;
                self.write_field(iterator, 1, zero)?;
                self.skip_or(&inner, end, count, done).and_then(|()| self.next(&inner, end, done))
            }
            Adapter::Skip => {
                let any = self.exact_length(iterator).map(|length| self.ir.differ(length, zero))?;
                self.require(any, done).and_then(|()| self.next(&inner, end, done))
            }
            _ => self.next_stepped(iterator, end, done),
        }
    }

    fn next_stepped(&mut self, iterator: &Place, end: End, done: JoinId) -> Flow<Value> {
        let (inner, step, first) = (self.field(iterator, 0)?, self.number(iterator, 1)?, self.number(iterator, 2)?);
        let gap = self.ir.sub(step, step.like(1));
        if end == End::Back {
            // The items after the last one that a step lands on.
            let length = self.exact_length(&inner)?;
            let before = self.ir.select(first, step.like(1), step);
            let reach = self.ir.saturating_sub(length, before);
            let (any, excess) = (self.ir.at_most(before, length), self.ir.binary(Operator::Rem, reach, step));
            self.require(any, done)?;
            return self.skip_or(&inner, end, excess, done).and_then(|()| self.next(&inner, end, done));
        }
        if let Some(at) = self.index_fields(&inner) {
            // Nothing can tell if it moves on at once, so the first item needs no special case.
            let start = self.read_field(&inner, at)?;
            let item = self.next(&inner, end, done)?;
            self.write_field(&inner, at, start)?;
            return self.skip(&inner, end, step).map(|()| item);
        }
        let count = self.ir.select(first, step.like(0), gap);
        self.write_field(iterator, 2, Num::FALSE)?;
        self.skip_or(&inner, end, count, done).and_then(|()| self.next(&inner, end, done))
    }

    fn next_filtered(&mut self, iterator: &Place, kind: Adapter, end: End, done: JoinId) -> Flow<Value> {
        let (inner, function, unrolling) = (self.field(iterator, 0)?, self.field(iterator, 1)?, self.unrolling);
        self.joined(|this, found| {
            let round = |this: &mut Self, again| {
                let item = this.next(&inner, end, done)?;
                let option = match kind {
                    Adapter::Filter => this.accepts(&function, &item).map(|kept| this.some_if(kept, item))?,
                    Adapter::SkipWhile => {
                        let skipping = this.number(iterator, 2).map(|failed| this.ir.not(failed))?;
                        let kept = this.branch(
                            skipping,
                            |this| this.accepts(&function, &item).map(|skipped| this.ir.not(skipped).into()),
                            |_| Ok(Num::TRUE.into()),
                        )?;
                        this.write_field(iterator, 2, kept.clone())?;
                        this.num(&kept).map(|kept| this.some_if(kept, item))?
                    }
                    _ => this.apply(&function, vec![item])?,
                };
                if unrolling && !this.fields(&option)?.fields[0].is_known() {
                    return this.unknown_rounds();
                }
                this.require_some(&option, again).and_then(|item| this.jump(found, item))
            };
            this.endless(unrolling, round)
        })
    }

    fn next_flattened(&mut self, iterator: &Place, done: JoinId) -> Flow<Value> {
        let (outer, current, unrolling) = (self.field(iterator, 0)?, self.field(iterator, 1)?, self.unrolling);
        self.joined(|this, found| {
            this.endless(unrolling, |this, _| {
                this.joined(|this, spent| {
                    this.read(&current).and_then(|option| this.require_some(&option, spent))?;
                    let inner = this.field(&current, 2).and_then(|payload| this.field(&payload, 0))?;
                    this.next(&inner, End::Front, spent).and_then(|item| this.jump(found, item))
                })?;

                let inner = this.next(&outer, End::Front, done).and_then(|items| this.start_iterator(items))?;
                this.write(&current, Value::some(inner))
            })
        })
    }

    /// Calls a predicate that borrows its item.
    pub(super) fn accepts(&mut self, test: &Place, item: &Value) -> Flow<Num> {
        let reference = self.borrowed(item)?;
        self.apply(test, vec![reference]).and_then(|verdict| self.num(&verdict))
    }

    /// Where the front and back are, in an iterator that is nothing but a range of indices.
    pub(super) fn index_fields(&self, iterator: &Place) -> Option<usize> {
        match self.kind_at(iterator)? {
            Kind::Core(Core::Range) => Some(0),
            Kind::Iterator(Adapter::Slice | Adapter::Array | Adapter::Chunks | Adapter::Windows | Adapter::Offsets) => {
                Some(1)
            }
            _ => None,
        }
    }

    /// Drops up to `count` items from one end.
    pub(super) fn skip(&mut self, iterator: &Place, end: End, count: Num) -> Flow<()> {
        self.joined(|this, done| this.skip_or(iterator, end, count, done).map(|()| Value::unit())).map(drop)
    }

    /// The same, but it may jump to `done` if they run out.
    pub(super) fn skip_or(&mut self, iterator: &Place, end: End, count: Num, done: JoinId) -> Flow<()> {
        let iterator = &self.behind_references(self.resolve(iterator.clone()))?;
        let front = end == End::Front;
        match self.kind_at(iterator) {
            _ if count.known() == Some(0) => Ok(()),
            _ if let Some(at) = self.index_fields(iterator) => self.skip_indices(iterator, at, end, count).map(drop),
            Some(Kind::Core(Core::RangeInclusive)) => {
                let (past, spent) = (self.skip_indices(iterator, 0, end, count)?, self.number(iterator, 2)?);
                let spent = self.ir.or(spent, past);
                self.write_field(iterator, 2, spent)
            }
            Some(Kind::Core(Core::RangeFrom)) => {
                let [start] = self.numbers(iterator)?;
                let count = self.ir.cast(count, start.ty);
                let moved = self.ir.add(start, count);
                self.write_field(iterator, 0, moved)
            }
            Some(Kind::Iterator(kind @ (Adapter::Rev | Adapter::Enumerate | Adapter::Cloned | Adapter::Skip))) => {
                let inner = self.field(iterator, 0)?;
                match kind {
                    Adapter::Rev => {
                        return self.skip_or(&inner, if front { End::Back } else { End::Front }, count, done);
                    }
                    Adapter::Enumerate if front => {
                        let counted = self.number(iterator, 1).map(|counted| self.ir.add(counted, count))?;
                        self.write_field(iterator, 1, counted)?;
                    }
                    Adapter::Skip if front => {
                        let pending = self.number(iterator, 1)?;
                        self.write_field(iterator, 1, pending.like(0))?;
                        self.skip_or(&inner, end, pending, done)?;
                    }
                    Adapter::Enumerate => {}
                    Adapter::Cloned if self.number(iterator, 1)? == Num::FALSE => {}
                    _ => return self.skip_singly(iterator, end, count, done),
                }
                self.skip_or(&inner, end, count, done)
            }
            _ => self.skip_singly(iterator, end, count, done),
        }
    }

    fn skip_singly(&mut self, iterator: &Place, end: End, count: Num, done: JoinId) -> Flow<()> {
        self.count_to(count, |this, _| this.next(iterator, end, done).map(drop))
    }

    /// Moves one of the fields `at` and `at + 1` towards the other. Gives whether it would have gone past.
    fn skip_indices(&mut self, iterator: &Place, at: usize, end: End, count: Num) -> Flow<Num> {
        let (front, back) = (self.number(iterator, at)?, self.number(iterator, at + 1)?);
        let (left, wide) =
            (self.distance(front, back), if front.ty.bits() > 64 { Scalar::U128 } else { Scalar::Usize });
        let (left, count) = (self.ir.cast(left, wide), self.ir.cast(count, wide));
        let step = self.ir.min(left, count);
        let step = self.ir.cast(step, front.ty);
        let moved = if end == End::Front { self.ir.add(front, step) } else { self.ir.sub(back, step) };
        self.write_field(iterator, at + usize::from(end == End::Back), moved)?;
        Ok(self.ir.less(left, count))
    }

    /// How far `back` is past `front`, unsigned.
    fn distance(&mut self, front: Num, back: Num) -> Num {
        let back = self.ir.max(front, back);
        self.ir.sub(back, front).retyped(front.ty.unsigned())
    }

    /// An unsigned number as a `usize` of at most `limit`.
    fn capped(&mut self, count: Num, limit: u64) -> Num {
        let fits = count.ty.max() <= limit.into();
        let count = if fits { count } else { self.ir.min(count, Num::new(count.ty, limit.into())) };
        self.ir.cast(count, Scalar::Usize)
    }

    pub(super) fn exact_length(&mut self, iterator: &Place) -> Flow<Num> {
        match self.length(iterator, true)? {
            Some(length) => Ok(length),
            None => self.refuse(
                "this needs the exact length of an iterator\n  help: give it a `size_hint` in a `#[device]` `impl`",
            ),
        }
    }

    /// How many items are left, up to `usize::MAX`, if the iterator can tell. A user's is only asked if rustc has seen
    /// that it is `exact`.
    pub(super) fn length(&mut self, iterator: &Place, exact: bool) -> Flow<Option<Num>> {
        let iterator = &self.behind_references(self.resolve(iterator.clone()))?;
        if let Some(at) = self.index_fields(iterator) {
            let (front, back) = (self.number(iterator, at)?, self.number(iterator, at + 1)?);
            let distance = self.distance(front, back);
            return Ok(Some(self.capped(distance, u64::MAX)));
        }
        let kind = match self.kind_at(iterator) {
            Some(Kind::Iterator(Adapter::Option)) => {
                return self
                    .field(iterator, 0)
                    .and_then(|option| self.number(&option, 0))
                    .map(|tag| Some(self.ir.cast(tag, Scalar::Usize)));
            }
            Some(Kind::Iterator(
                Adapter::Filter
                | Adapter::FilterMap
                | Adapter::TakeWhile
                | Adapter::SkipWhile
                | Adapter::Chain
                | Adapter::Flatten
                | Adapter::FromFn
                | Adapter::Successors
                | Adapter::Repeat,
            )) => {
                return Ok(None);
            }
            Some(Kind::User(_)) if exact => {
                let receiver = vec![Value::pointer(iterator.clone(), PointerKind::Shared)];
                if let Some(len) = self.implementation("len", &receiver, None)? {
                    return self.invoke(len, receiver).and_then(|length| self.num(&length)).map(Some);
                }
                let Some(size_hint) = self.implementation("size_hint", &receiver, None)? else { return Ok(None) };
                let hint = self.invoke(size_hint, receiver).and_then(|hint| self.lend(hint))?;
                return self.number(&hint, 0).map(Some);
            }
            Some(Kind::Iterator(kind)) => kind,
            Some(Kind::Core(Core::RangeInclusive)) => {
                let [start, last, exhausted] = self.numbers(iterator)?;
                let (backwards, distance) = (self.ir.less(last, start), self.distance(start, last));
                let (empty, distance) = (self.ir.or(backwards, exhausted), self.capped(distance, u64::MAX - 1));
                let count = self.ir.add(distance, distance.like(1));
                return Ok(Some(self.ir.select(empty, count.like(0), count)));
            }
            _ => return Ok(None),
        };
        let Some(inner) = self.field(iterator, 0).and_then(|inner| self.length(&inner, exact))? else {
            return Ok(None);
        };
        Ok(match kind {
            Adapter::Zip => self
                .field(iterator, 1)
                .and_then(|other| self.length(&other, exact))?
                .map(|other| self.ir.min(inner, other)),
            Adapter::Take => Some(self.number(iterator, 1).map(|count| self.ir.min(inner, count))?),
            Adapter::Skip => Some(self.number(iterator, 1).map(|count| self.ir.saturating_sub(inner, count))?),
            Adapter::StepBy => {
                let (step, first) = (self.number(iterator, 1)?, self.number(iterator, 2)?);
                let up = self
                    .builtin_method("div_ceil", vec![inner.into(), step.into()], "", None)
                    .and_then(|count| self.num(&count))?;
                let down = self.ir.binary(Operator::Div, inner, step);
                Some(self.ir.select(first, up, down))
            }
            _ => Some(inner),
        })
    }
}
