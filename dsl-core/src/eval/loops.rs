//! `for` loops, and the loops that are unrolled, whether asked for or not.

use super::inline::Target;
use super::{Evaluator, Flow, Goal, JoinId, MAX_UNROLL, Place, Value};
use crate::ir::Num;
use crate::probe::{CallFacts, Fact};
use crate::types::{Core, Kind, PointerKind, Scalar};
use warpsmith_tree::{Expr, FactIndex, Label, Pattern};

/// A loop of the library's with a known number of rounds up to this is unrolled, so that what is
/// known stays known.
const SHORT: u128 = 16;
/// Such loops are not unrolled inside each other to more copies than this.
const MAX_COPIES: u128 = 256;

/// The number of rounds of a loop of the library's, if it is known. It is over a range, or over the
/// `rounds` of a hint.
fn known_rounds(items: &Value) -> Option<u128> {
    let Value::Record(record) = items else {
        return None;
    };
    match (&record.kind, &record.fields[..]) {
        (Kind::Core(Core::Range), [Value::Num(start), Value::Num(end)]) => {
            Some(end.known()?.saturating_sub(start.known()?))
        }
        (Kind::Tuple, [Value::Num(least), most]) => least
            .known()
            .filter(|_| *most == Value::some((*least).into())),
        _ => None,
    }
}

impl Evaluator<'_> {
    /// Like [`Self::repeat`], or with `unroll` one copy of `round` after another until one leaves.
    fn endless<T>(
        &mut self,
        unroll: bool,
        mut round: impl FnMut(&mut Self, JoinId) -> Flow<()>,
    ) -> Flow<T> {
        if !unroll {
            return self.repeat(round);
        }
        for _ in 0..=MAX_UNROLL {
            self.joined(|this, again| round(this, again).map(|()| Value::unit()))?;
        }
        self.refuse(format!(
            "`#[unroll]` can unroll {MAX_UNROLL} rounds, and this loop has more"
        ))
    }

    /// Like [`Self::repeat`], but unrolled if it should end after a few rounds, or has to end after
    /// a known number.
    fn expecting_rounds<T>(
        &mut self,
        count: Option<u128>,
        mut round: impl FnMut(&mut Self, JoinId) -> Flow<()>,
    ) -> Flow<T> {
        let outer = self.loops.copies;
        let short = count.filter(|count| *count <= SHORT && count * outer.max(1) <= MAX_COPIES);
        let unrolled = if self.unrolling {
            MAX_UNROLL as u128
        } else {
            short.map_or(0, |count| count + 1)
        };
        self.loops.copies = short.map_or(outer, |count| count * outer.max(1));
        let mut run = || {
            for _ in 0..unrolled {
                let exits = self.exits();
                self.joined(|this, again| round(this, again).map(|()| Value::unit()))?;
                if count.is_none() && self.exits() > exits {
                    break;
                }
            }
            self.repeat(&mut round)
        };
        let result = run();
        self.loops.copies = outer;
        result
    }

    /// Repeats `round` until it jumps to the join that it is given.
    pub fn rounds(
        &mut self,
        unroll: bool,
        mut round: impl FnMut(&mut Self, JoinId) -> Flow<()>,
    ) -> Flow<()> {
        self.joined(|this, done| this.endless(unroll, |this, _| round(this, done)))
            .map(drop)
    }

    pub fn count_to(
        &mut self,
        count: Num,
        mut visit: impl FnMut(&mut Self, Num) -> Flow<()>,
    ) -> Flow<()> {
        let range = self.temporary(Value::record(
            Kind::Core(Core::Range),
            vec![count.like(0).into(), count.into()],
        ))?;
        let rounds = |this: &mut Self, done| {
            this.expecting_rounds(count.known(), |this, _| {
                this.next_index(&range, false, done)
                    .and_then(|index| visit(this, index))
            })
        };
        self.joined(rounds).map(drop)
    }

    /// Whether a place holds a half-open range of integers, which is stepped here since so many
    /// loops are over one.
    pub fn is_integer_range(&self, place: &Place) -> bool {
        matches!(self.peek(place), Some(Value::Record(range))
            if range.kind == Kind::Core(Core::Range) && matches!(range.fields[0], Value::Num(start) if start.ty != Scalar::Char))
    }

    /// Takes a number from one end of a half-open range. If there is none, it jumps to `done`.
    pub fn next_index(&mut self, range: &Place, from_back: bool, done: JoinId) -> Flow<Num> {
        let [start, end] = self.numbers(range)?;
        let any = self.ir.less(start, end);
        self.require(any, done)?;
        let moved = if from_back {
            self.ir.sub(end, end.like(1))
        } else {
            self.ir.add(start, start.like(1))
        };
        self.write_field(range, usize::from(from_back), moved)?;
        Ok(if from_back { moved } else { start })
    }

    fn next_item(
        &mut self,
        iterator: &Place,
        next: Option<&'static CallFacts>,
        done: JoinId,
    ) -> Flow<Value> {
        match next {
            _ if self.is_integer_range(iterator) => {
                self.next_index(iterator, false, done).map(Value::Num)
            }
            Some(next) => {
                let receiver = Value::pointer(iterator.clone(), PointerKind::Mutable);
                self.call_chosen(next, vec![receiver], Some(done))
                    .and_then(|item| self.require_some(&item, done))
            }
            None if self.kind_at(iterator) == Some(Kind::Tuple) => Ok(Value::unit()),
            None => self.next_index(iterator, false, done).map(Value::Num),
        }
    }

    pub(super) fn for_loop(
        &mut self,
        label: Label,
        protocol: Option<FactIndex>,
        pattern: &'static Pattern,
        items: &'static Expr,
        body: &'static Expr,
        unroll: bool,
    ) -> Flow<Value> {
        let mut iterator = self.eval(items)?;
        let mut next = None;
        if let Some(Fact::Protocol(into_iter, stepper)) =
            protocol.map(|protocol| self.fact(protocol))
        {
            iterator = self.call_chosen(into_iter, vec![iterator], None)?;
            next = stepper;
        }
        let count = known_rounds(&iterator);
        self.joined(|this, exit| {
            let iterator = if unroll {
                this.counted_from_zero(iterator, next, exit)?
            } else {
                iterator
            };
            let iterator = this.temporary(iterator)?;
            let iterator = this.own_until_end_of_scope(iterator)?;
            let round = |this: &mut Self, again| {
                let item = if unroll {
                    this.next_known(&iterator, next, exit)?
                } else {
                    this.next_item(&iterator, next, exit)?
                };
                this.bind(pattern, item)?;
                this.labelled(
                    Target {
                        label,
                        exit,
                        again: Some(again),
                        goal: Goal::FREE,
                    },
                    |this| this.eval(body),
                )
                .map(drop)
            };
            if this.in_library() {
                this.expecting_rounds(count, round)
            } else {
                this.endless(unroll, round)
            }
        })
    }

    /// The next item, if it is known whether there is one.
    fn next_known(
        &mut self,
        iterator: &Place,
        next: Option<&'static CallFacts>,
        done: JoinId,
    ) -> Flow<Value> {
        let exits = self.exits();
        let outer = std::mem::replace(&mut self.unrolling, true);
        let item = self.next_item(iterator, next, done);
        self.unrolling = outer;
        if item.is_err() || self.exits() == exits {
            return item;
        } else if self.instance().module.starts_with("warpsmith_device::") {
            return self.refuse(
                "this needs a shape that is known when the kernel is compiled: a tensor's modes, or a fragment's size\n  \
                 help: compute it from constants and `#[comptime]` parameters. If a branch chooses between values of \
                 different shapes, use each inside its own branch",
            );
        }
        self.refuse(
            "`#[unroll]` needs the number of rounds to be known when the kernel is compiled\n  \
             help: compute its bounds from constants and `#[comptime]` parameters, or remove `#[unroll]`",
        )
    }

    /// The same iterator, but counting from zero through each range like `start..start + 4`, whose
    /// ends are dynamic and whose length is known. If the end of one has wrapped around there are
    /// no items, and it jumps to `empty`.
    fn counted_from_zero(
        &mut self,
        iterator: Value,
        next: Option<&'static CallFacts>,
        empty: JoinId,
    ) -> Flow<Value> {
        let counted = |this: &mut Self, wrapped| this.with_offsets(iterator.clone(), wrapped);
        self.attempt(counted, |this| {
            // Finding that out may have effects.
            let original = this.temporary(iterator.clone())?;
            this.next_item(&original, next, empty)
                .and_then(|_| this.unreachable())
        })
    }

    fn with_offsets(&mut self, iterator: Value, wrapped: JoinId) -> Flow<Value> {
        let Value::Record(record) = &iterator else {
            return Ok(iterator);
        };
        let sources = match (&record.kind, record.kind.library(), &record.fields[..]) {
            (Kind::Core(Core::Range), _, &[Value::Num(start), Value::Num(end)])
            | (
                Kind::Core(Core::RangeInclusive),
                _,
                &[Value::Num(start), Value::Num(end), Value::Num(Num::FALSE)],
            ) => {
                let Some(gap) = self
                    .ir
                    .difference(end, start)
                    .filter(|gap| *gap <= MAX_UNROLL as u128)
                else {
                    return Ok(iterator);
                };
                let is_ordered = self.ir.at_most(start, end);
                self.require(is_ordered, wrapped)?;
                let count = Num::usize(
                    gap as u64 + u64::from(record.kind == Kind::Core(Core::RangeInclusive)),
                );
                return self.library("iter", "offsets", vec![start.into(), count.into()], None);
            }
            (
                _,
                Some("Enumerated" | "Mapped" | "Reversed" | "Skipped" | "Stepped" | "Taken"),
                _,
            ) => 1,
            (_, Some("Zipped"), _) => 2,
            _ => return Ok(iterator),
        };
        let mut fields = record.fields.clone();
        for source in &mut fields[..sources] {
            *source = self.with_offsets(source.clone(), wrapped)?;
        }
        Ok(Value::record(record.kind.clone(), fields))
    }
}
