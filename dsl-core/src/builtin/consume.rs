//! The methods of iterators, and the loops behind them.

use super::Found;
use super::iterator::{End, adapter};
use crate::eval::{Evaluator, Flow, JoinId, MAX_UNROLL, Place, Value};
use crate::ir::Num;
use crate::name::Name;
use crate::types::{Adapter, Core, Kind, PointerKind, Scalar, Type};
use warpsmith_tree::{Comparison, Operator};

/// A loop of the library's with a known number of rounds up to this is unrolled, so that what is known stays known.
const SHORT: u128 = 16;
/// Such loops are not unrolled inside each other to more copies than this.
const MAX_COPIES: u128 = 256;

impl Evaluator<'_> {
    /// Like [`Self::repeat`], or with `unroll` one copy of `round` after another until one leaves.
    pub fn endless<T>(&mut self, unroll: bool, mut round: impl FnMut(&mut Self, JoinId) -> Flow<()>) -> Flow<T> {
        if !unroll {
            return self.repeat(round);
        }
        for _ in 0..=MAX_UNROLL {
            self.joined(|this, again| round(this, again).map(|()| Value::unit()))?;
        }
        self.refuse(format!("`#[unroll]` can unroll {MAX_UNROLL} rounds, and this loop has more"))
    }

    /// Repeats `round` until it jumps to the join that it is given.
    pub(super) fn rounds(&mut self, unroll: bool, mut round: impl FnMut(&mut Self, JoinId) -> Flow<()>) -> Flow<()> {
        self.joined(|this, done| this.endless(unroll, |this, _| round(this, done))).map(drop)
    }

    /// Like [`Self::rounds`], unrolled if there are few.
    fn counted_rounds(&mut self, count: Option<Num>, round: impl FnMut(&mut Self, JoinId) -> Flow<()>) -> Flow<()> {
        let outer = self.loops.copies;
        let copies = count.and_then(Num::known).filter(|count| *count <= SHORT).map(|count| count * outer.max(1));
        let copies = copies.filter(|copies| *copies <= MAX_COPIES);
        self.loops.copies = copies.unwrap_or(outer);
        let result = self.rounds(copies.is_some(), round);
        self.loops.copies = outer;
        result
    }

    pub(super) fn count_to(&mut self, count: Num, mut visit: impl FnMut(&mut Self, Num) -> Flow<()>) -> Flow<()> {
        let range = self.temporary(Value::record(Kind::Core(Core::Range), vec![count.like(0).into(), count.into()]))?;
        let round = |this: &mut Self, done| {
            let index = this.next(&range, End::Front, done)?;
            this.num(&index).and_then(|index| visit(this, index))
        };
        if self.unrolling && count.known().is_some() {
            self.rounds(true, round)
        } else {
            self.counted_rounds(Some(count), round)
        }
    }

    fn each(&mut self, iterator: &Place, mut visit: impl FnMut(&mut Self, Value) -> Flow<()>) -> Flow<()> {
        self.push_each(iterator, &mut visit)
    }

    /// A filter becomes a test inside its source's loop, which can then be unrolled, and not a second loop around it.
    fn push_each(&mut self, iterator: &Place, visit: &mut dyn FnMut(&mut Self, Value) -> Flow<()>) -> Flow<()> {
        let Some(Kind::Iterator(kind @ (Adapter::Map | Adapter::Filter | Adapter::FilterMap))) = self.kind_at(iterator)
        else {
            let count = self.length(iterator, false)?;
            return self.counted_rounds(count, |this, done| {
                this.next(iterator, End::Front, done).and_then(|item| visit(this, item))
            });
        };
        let (source, function) = (self.field(iterator, 0)?, self.field(iterator, 1)?);
        self.push_each(&source, &mut |this, item| {
            let option = match kind {
                Adapter::Map => Value::some(this.apply(&function, vec![item])?),
                Adapter::Filter => this.accepts(&function, &item).map(|kept| this.some_if(kept, item))?,
                _ => this.apply(&function, vec![item])?,
            };
            let round = |this: &mut Self, rejected| {
                this.require_some(&option, rejected).and_then(|item| visit(this, item)).map(|()| Value::unit())
            };
            this.joined(round).map(drop)
        })
    }

    fn fold(
        &mut self,
        iterator: &Place,
        first: Value,
        mut step: impl FnMut(&mut Self, Value, Value) -> Flow<Value>,
    ) -> Flow<Value> {
        let total = self.temporary(first)?;
        self.each(iterator, |this, item| {
            let next = this.read(&total).and_then(|old| step(this, old, item))?;
            this.write(&total, next)
        })?;
        self.read(&total)
    }

    /// What `take` gives, in `Some`; or `none` if it jumps to the join that it is given.
    fn optional_item(&mut self, none: Value, take: impl FnOnce(&mut Self, JoinId) -> Flow<Value>) -> Flow<Value> {
        self.attempt(|this, done| take(this, done).map(Value::some), |_| Ok(none))
    }

    fn reduce(
        &mut self,
        iterator: &Place,
        none: Value,
        step: impl FnMut(&mut Self, Value, Value) -> Flow<Value>,
    ) -> Flow<Value> {
        self.optional_item(none, |this, empty| {
            this.next(iterator, End::Front, empty).and_then(|first| this.fold(iterator, first, step))
        })
    }

    /// Gives `found` of the first item for which it is `Some`, and `otherwise` if there is none.
    fn search(
        &mut self,
        iterator: &Place,
        otherwise: Value,
        mut found: impl FnMut(&mut Self, Value) -> Flow<(Num, Value)>,
    ) -> Flow<Value> {
        self.joined(|this, decided| {
            this.each(iterator, |this, item| {
                found(this, item).and_then(|(stop, result)| this.when(stop, |this| this.jump(decided, result)))
            })?;
            Ok(otherwise)
        })
    }

    /// A user's type has `core`'s methods only as an iterator, and may have replaced any of them.
    pub(super) fn user_iterator_method(&mut self, name: &str, arguments: &[Value], result: Name) -> Found {
        if let Some(instance) = self.implementation(name, arguments, None)? {
            return self.invoke(instance, arguments.to_vec()).map(Some);
        }
        match self.iterator_method(name, arguments, result)? {
            // rustc may have meant an unmarked method of the type's own.
            None if matches!(name, "min" | "max" | "clamp") && !result.is_empty() => self.refuse(format!(
                "cannot tell whether `{name}` is `Ord`'s or an unmarked method of the type's own\n  \
                     help: mark its `impl` `#[device]`, or write `Ord::{name}(…)`"
            )),
            found => Ok(found),
        }
    }

    pub(super) fn iterator_method(&mut self, name: &str, arguments: &[Value], result: Name) -> Found {
        let (this, zero) = (arguments[0].clone(), Value::from(Num::usize(0)));
        let (no, yes) = (Value::from(Num::FALSE), Value::from(Num::TRUE));
        Ok(Some(match (name, &arguments[1..]) {
            ("by_ref", []) => this,
            ("rev", []) => adapter(Adapter::Rev, [this]),
            ("copied" | "cloned", []) => adapter(Adapter::Cloned, [this, Num::bool(name == "cloned").into()]),
            ("enumerate", []) => adapter(Adapter::Enumerate, [this, zero]),
            ("map", [function]) => adapter(Adapter::Map, [this, function.clone()]),
            ("filter", [test]) => adapter(Adapter::Filter, [this, test.clone()]),
            ("filter_map", [function]) => adapter(Adapter::FilterMap, [this, function.clone()]),
            ("take_while", [test]) => adapter(Adapter::TakeWhile, [this, test.clone(), no]),
            ("skip_while", [test]) => adapter(Adapter::SkipWhile, [this, test.clone(), no]),
            ("flatten", []) => adapter(Adapter::Flatten, [this, Value::none(Type::Unknown)]),
            ("flat_map", [function]) => {
                adapter(Adapter::Flatten, [adapter(Adapter::Map, [this, function.clone()]), Value::none(Type::Unknown)])
            }
            ("take", [count]) => adapter(Adapter::Take, [this, count.clone()]),
            ("zip", [other]) => self.start_iterator(other.clone()).and_then(|other| self.zip(this, other))?,
            ("chain", [other]) => adapter(Adapter::Chain, [this, self.start_iterator(other.clone())?, no.clone(), no]),
            ("skip", &[Value::Num(count)]) => {
                let inner = self.temporary(this)?;
                // Where nothing can tell, skip now, outside the loop.
                if self.index_fields(&inner).is_some() {
                    self.skip(&inner, End::Front, count).and_then(|()| self.read(&inner))?
                } else {
                    adapter(Adapter::Skip, [self.read(&inner)?, count.into()])
                }
            }
            ("step_by", &[Value::Num(step)]) => {
                let positive = self.ir.differ(step, step.like(0));
                self.ensure(positive, "assertion failed: step != 0")?;
                adapter(Adapter::StepBy, [this, step.into(), yes])
            }
            (_, rest) => {
                let iterator = self.subject(&this)?;
                if this.referent().is_none() {
                    self.prepare_to_fold(&iterator)?;
                }
                return self.consuming_method(name, &iterator, rest, result);
            }
        }))
    }

    fn consuming_method(&mut self, name: &str, iterator: &Place, arguments: &[Value], result: Name) -> Found {
        let (none, zero) = (self.none_of(result), Num::usize(0));
        let function = match arguments.last() {
            Some(function) => self.temporary(function.clone())?,
            None => Place::constant(Value::unit()),
        };
        let test = |this: &mut Self, item| this.apply(&function, vec![item]).and_then(|verdict| this.num(&verdict));
        Ok(Some(match (name, arguments) {
            ("next", []) => self.optional_item(none, |this, done| this.next(iterator, End::Front, done))?,
            ("next_back", []) => self.optional_item(none, |this, done| this.next(iterator, End::Back, done))?,
            ("nth", &[Value::Num(count)]) => self.optional_item(none, |this, done| {
                this.skip_or(iterator, End::Front, count, done).and_then(|()| this.next(iterator, End::Front, done))
            })?,
            ("len", []) => self.exact_length(iterator)?.into(),
            ("count", []) => self.fold(iterator, zero.into(), |this, count, _| {
                this.operate(Operator::Add, count, Num::usize(1).into())
            })?,
            ("for_each", [_]) => {
                self.each(iterator, |this, item| this.apply(&function, vec![item]).map(drop)).map(|()| Value::unit())?
            }
            ("fold", [first, _]) => {
                self.fold(iterator, first.clone(), |this, total, item| this.apply(&function, vec![total, item]))?
            }
            ("reduce", [_]) => {
                self.reduce(iterator, none, |this, total, item| this.apply(&function, vec![total, item]))?
            }
            ("last", []) => self.reduce(iterator, none, |_, _, item| Ok(item))?,
            ("min" | "max", []) => {
                self.reduce(iterator, none, |this, best, item| this.ordered_method(name, &[best, item]))?
            }
            ("min_by" | "max_by", [_]) => self.reduce(iterator, none, |this, best, item| {
                let pair = vec![this.borrowed(&best)?, this.borrowed(&item)?];
                let order = this.apply(&function, pair)?;
                let replace = this
                    .ordering_method(if name == "min_by" { "is_gt" } else { "is_le" }, &[order])?
                    .unwrap_or(Value::UNSET);
                this.num(&replace).and_then(|replace| this.choose(replace, item, best))
            })?,
            ("min_by_key" | "max_by_key", [_]) => {
                let keyed = |this: &mut Self, item: Value| {
                    let key = this.borrowed(&item).and_then(|item| this.apply(&function, vec![item]))?;
                    Ok(Value::tuple([key, item]))
                };
                self.optional_item(none, |this, empty| {
                    let first = this.next(iterator, End::Front, empty).and_then(|item| keyed(this, item))?;
                    let best = this.fold(iterator, first, |this, best, item| {
                        let next = keyed(this, item)?;
                        let keys = (this.fields(&next)?.fields[0].clone(), this.fields(&best)?.fields[0].clone());
                        let replace = this.compare(
                            if name == "min_by_key" { Comparison::Lt } else { Comparison::Ge },
                            keys.0,
                            keys.1,
                        )?;
                        this.choose(replace, next, best)
                    })?;
                    Ok(this.fields(&best)?.fields[1].clone())
                })?
            }
            ("find_map", [_]) => self.search(iterator, none, |this, item| {
                let found = this.apply(&function, vec![item])?;
                Ok((this.open(&found)?.0, found))
            })?,
            ("sum" | "product", []) => {
                let Some(ty) = Scalar::named(result) else { return self.unsupported(name) };
                let (operator, first) = if name == "sum" {
                    (Operator::Add, Num::new(ty, 0))
                } else {
                    (Operator::Mul, Num::new(ty, 0).like(1))
                };
                // As in `core`, the sum of no floats is -0.
                let first = if name == "sum" && ty.is_float() { self.ir.negate(first) } else { first };
                let wide = self.ir.cast(first, if ty.is_half() { Scalar::F32 } else { ty });
                let total = self.fold(iterator, wide.into(), |this, total, item| {
                    let item = this.num(&item).map(|item| this.ir.cast(item, wide.ty))?;
                    this.operate(operator, total, item.into())
                })?;
                self.num(&total).map(|total| self.ir.cast(total, ty))?.into()
            }
            ("any", [_]) => {
                self.search(iterator, Num::FALSE.into(), |this, item| Ok((test(this, item)?, Num::TRUE.into())))?
            }
            ("all", [_]) => self.search(iterator, Num::TRUE.into(), |this, item| {
                Ok((test(this, item).map(|holds| this.ir.not(holds))?, Num::FALSE.into()))
            })?,
            ("find", [_]) => {
                self.search(iterator, none, |this, item| Ok((this.accepts(&function, &item)?, Value::some(item))))?
            }
            ("position" | "rposition", [_]) => {
                let counted =
                    adapter(Adapter::Enumerate, [Value::pointer(iterator.clone(), PointerKind::Mutable), zero.into()]);
                let counted =
                    self.temporary(if name == "position" { counted } else { adapter(Adapter::Rev, [counted]) })?;
                self.search(&counted, none, |this, pair| {
                    let pair = this.fields(&pair)?;
                    Ok((test(this, pair.fields[1].clone())?, Value::some(pair.fields[0].clone())))
                })?
            }
            ("remainder", []) => {
                let (whole, size) = (self.read_field(iterator, 0)?, self.number(iterator, 3)?);
                let slice = self.subject(&whole).and_then(|place| self.as_slice(&place))?;
                let left = self.ir.binary(Operator::Rem, slice.length, size);
                let start = self.ir.sub(slice.length, left);
                Value::pointer(self.subslice(&slice, start, left), PointerKind::Shared)
            }
            _ => return self.range_method(name, iterator, arguments),
        }))
    }

    fn range_method(&mut self, name: &str, range: &Place, arguments: &[Value]) -> Found {
        let Some(Kind::Core(core @ (Core::Range | Core::RangeInclusive))) = self.kind_at(range) else {
            return Ok(None);
        };
        let (start, end) = (self.read_field(range, 0)?, self.read_field(range, 1)?);
        let spent = if core == Core::Range { Num::FALSE } else { self.number(range, 2)? };
        let within = |this: &mut Self, value: Value| {
            let (below, reaches) = (
                this.compare(Comparison::Lt, value.clone(), end.clone())?,
                this.compare(Comparison::Le, value, end.clone())?,
            );
            Ok(if core == Core::Range { below } else { this.ir.select(spent, below, reaches) })
        };
        Ok(Some(match (name, arguments) {
            ("contains", [value]) => {
                let (above, below) =
                    (self.compare(Comparison::Le, start, value.clone())?, within(self, value.clone())?);
                self.ir.and(above, below).into()
            }
            ("is_empty", []) => {
                let hollow = within(self, start).map(|filled| self.ir.not(filled))?;
                self.ir.or(hollow, spent).into()
            }
            ("start" | "end", []) => {
                Value::pointer(self.field(range, usize::from(name == "end"))?, PointerKind::Shared)
            }
            _ => return Ok(None),
        }))
    }
}
