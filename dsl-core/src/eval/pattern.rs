//! Patterns, `let` and `match`.

use super::{Evaluator, Flow, JoinId, Place, Slice, Value};
use crate::ir::Num;
use crate::name::FunctionName;
use crate::probe::Fact;
use crate::types::{Kind, PointerKind, Type, Variant};
use warpsmith_tree::{Arm, Bound, Comparison, Constructor, Expr, Local, Pat, Pattern, TypeIndex, Variable};

/// How a pattern is being matched.
#[derive(Clone, Copy)]
struct Mode {
    /// Where to go if it does not match. `None` if it must.
    failed: Option<JoinId>,
    /// Set once a reference has been looked through, after which variables borrow.
    borrow: Option<PointerKind>,
}

fn simple(pattern: &Pattern) -> Option<Local> {
    match pattern.root {
        Pat::Bind { variable: Variable::Declared(local), by_reference: false, inner: None } => Some(local),
        _ => None,
    }
}

/// The index of the field that each item stands for, given that `rest` takes those left over.
fn positions(items: &[Pat], rest: Option<usize>, fields: usize) -> impl Iterator<Item = (usize, &Pat)> {
    let after = move |index: usize| rest.is_some_and(|rest| index > rest);
    let items = items
        .iter()
        .enumerate()
        .filter(move |(index, _)| Some(*index) != rest)
        .map(move |(index, item)| (index, item, items.len()));
    items.map(move |(index, item, count)| (if after(index) { fields + index - count } else { index }, item))
}

impl Evaluator<'_> {
    pub(super) fn declare(
        &mut self,
        pattern: &'static Pattern,
        ty: Option<TypeIndex>,
        value: Option<&'static Expr>,
        otherwise: Option<&'static Expr>,
    ) -> Flow<()> {
        let Some(value) = value else {
            let Some(ty) = ty.filter(|_| simple(pattern).is_some()) else { return self.declare_locals(pattern) };
            return self.bind(pattern, Value::Absent(Type::named(self.instance().ty(ty).name, &self.lessons.types)));
        };
        let place = match ty.filter(|_| !pattern.borrows_mutably) {
            None if simple(pattern).is_none() || otherwise.is_some() => self.place(value, pattern.borrows_mutably)?,
            _ => {
                let mut value = self.eval(value)?;
                if let Some(ty) = ty {
                    value = self.coerce(value, self.instance().ty(ty).name)?;
                }
                if otherwise.is_none() {
                    return self.bind(pattern, value);
                }
                self.temporary(value)?
            }
        };
        let Some(otherwise) = otherwise else { return self.match_pattern(pattern, place, None) };
        self.declare_locals(pattern)?;
        let matched = |this: &mut Self, failed| {
            this.test(&pattern.root, place, Mode { failed: Some(failed), borrow: None }).map(|()| Value::unit())
        };
        self.attempt(matched, |this| this.eval(otherwise).and_then(|_| this.unreachable())).map(drop)
    }

    /// Matches a value against a pattern that cannot fail.
    pub(super) fn bind(&mut self, pattern: &'static Pattern, value: Value) -> Flow<()> {
        let Some(local) = simple(pattern) else {
            let place = self.temporary(value)?;
            return self.match_pattern(pattern, place, None);
        };
        // A known array that stays so is indexed in a table, and not on the stack.
        let table =
            !self.instance().tree.mutable[local as usize] && value.kind() == Some(&Kind::Array) && value.is_known();
        let place = if table { Place::constant(value) } else { self.variable(local, value)? };
        self.call_frame().locals[local as usize] = Some(place);
        Ok(())
    }

    fn declare_locals(&mut self, pattern: &Pattern) -> Flow<()> {
        for local in pattern.locals.clone() {
            self.call_frame().locals[local as usize] = Some(self.variable(local, Value::UNSET)?);
        }
        Ok(())
    }

    pub(super) fn match_pattern(
        &mut self,
        pattern: &'static Pattern,
        place: Place,
        failed: Option<JoinId>,
    ) -> Flow<()> {
        self.declare_locals(pattern)?;
        self.test(&pattern.root, place, Mode { failed, borrow: None })
    }

    pub(super) fn match_arms(&mut self, value: &'static Expr, arms: &'static [Arm]) -> Flow<Value> {
        let place =
            self.place(value, arms.iter().flat_map(|arm| &arm.patterns).any(|pattern| pattern.borrows_mutably))?;
        self.joined(|this, done| {
            for (index, Arm { patterns, guard, value }) in arms.iter().enumerate() {
                this.joined(|this, next| {
                    patterns.iter().take(1).try_for_each(|pattern| this.declare_locals(pattern))?;
                    // rustc has checked that the arms cover every value, so the last needs no test.
                    let failed = (index + 1 < arms.len() || guard.is_some()).then_some(next);
                    this.first_of(patterns, failed, |this, pattern, failed| {
                        this.test(&pattern.root, place.clone(), Mode { failed, borrow: None })?;
                        guard.iter().zip(failed).try_for_each(|(guard, failed)| this.condition(guard, failed))
                    })?;
                    let result = this.eval(value)?;
                    this.jump(done, result)
                })?;
            }
            this.unreachable()
        })
    }

    /// Goes on after the first of `cases` that passes `test`.
    fn first_of<C>(
        &mut self,
        cases: &'static [C],
        failed: Option<JoinId>,
        mut test: impl FnMut(&mut Self, &'static C, Option<JoinId>) -> Flow<()>,
    ) -> Flow<()> {
        match cases {
            [] => self.unreachable(),
            // With no join, what a guard's `let` binds stays alive.
            [only] => test(self, only, failed),
            [others @ .., last] => {
                let matched = self.joined(|this, matched| {
                    for case in others {
                        this.joined(|this, next| {
                            test(this, case, Some(next)).and_then(|()| this.jump(matched, Value::unit()))
                        })?;
                    }
                    test(this, last, failed).map(|()| Value::unit())
                });
                matched.map(drop)
            }
        }
    }

    fn expect(&mut self, condition: Num, mode: Mode) -> Flow<()> {
        match mode.failed {
            Some(failed) => self.require(condition, failed),
            None if condition == Num::FALSE => self.unreachable(),
            None => Ok(()),
        }
    }

    fn test(&mut self, pat: &'static Pat, mut place: Place, mut mode: Mode) -> Flow<()> {
        match pat {
            Pat::Wild => return Ok(()),
            Pat::Bind { variable, by_reference, inner } => {
                inner.iter().try_for_each(|inner| self.test(inner, place.clone(), mode))?;
                let value = match mode.borrow.or(by_reference.then_some(PointerKind::Mutable)) {
                    Some(kind) => Value::pointer(place, kind),
                    None => self.read(&place)?,
                };
                let local = match variable {
                    Variable::Declared(local) => *local,
                    Variable::Repeated(mention) => self.instance().facts.locals[*mention as usize],
                };
                let Some(variable) = self.call_frame().locals[local as usize].clone() else {
                    return self.bug("a variable is not declared");
                };
                self.name_shared(local, &value);
                return self.write(&variable, value);
            }
            Pat::Assign(target) => {
                let (value, target) = (self.read(&place)?, self.place(target, true)?);
                return self.assign(&target, value);
            }
            Pat::Reference(inner) => {
                let Some(pointer) = self.reference_at(&place)? else {
                    return self.bug("`&` matches something other than a reference");
                };
                return self.test(inner, pointer.place, Mode { borrow: None, ..mode });
            }
            Pat::Or(cases) => {
                return self.first_of(cases, mode.failed, |this, case, failed| {
                    this.test(case, place.clone(), Mode { failed, ..mode })
                });
            }
            _ => {}
        }

        while let Some(pointer) = self.reference_at(&place)? {
            (place, mode.borrow) =
                (pointer.place, Some(mode.borrow.map_or(pointer.kind, |kind| kind.min(pointer.kind))));
        }
        match pat {
            Pat::Equal(bound) => {
                let wanted = self.bound(bound, &place)?;
                // A unit variant or struct looks like a constant, but its type need not have a structural `==`.
                let equal = match wanted.unit_variant() {
                    Some(tag) => self.read_field(&place, 0).and_then(|found| self.equal(found, tag.into()))?,
                    None if self.type_of(&wanted).is_unit() => Num::TRUE,
                    None => self.equal(Value::pointer(place, PointerKind::Shared), wanted)?,
                };
                self.expect(equal, mode)
            }
            Pat::Variant(name) => match self.shape_at(&place) {
                Some((kind, 1..)) if !kind.is_enum() => self.not_a_variant(name),
                _ => self.select_variant(place, Some(name), mode).map(drop),
            },
            Pat::Range { start, end, inclusive } => {
                let upper = if *inclusive { Comparison::Le } else { Comparison::Lt };
                for (bound, comparison) in [(start, Comparison::Ge), (end, upper)] {
                    let Some(bound) = bound else { continue };
                    let (value, bound) = (self.read(&place)?, self.bound(bound, &place)?);
                    let inside = self.compare(comparison, value, bound)?;
                    self.expect(inside, mode)?;
                }
                Ok(())
            }
            Pat::Tuple { name, items, rest } => {
                let name = name.as_ref().map(|name| self.constructor_name(name)).transpose()?;
                let (payload, _) = self.select_variant(place, name, mode)?;
                let count = self.shape_at(&payload).map_or(0, |(_, count)| count);
                positions(items, *rest, count).try_for_each(|(index, item)| {
                    self.field(&payload, index).and_then(|field| self.test(item, field, mode))
                })
            }
            Pat::Struct { name, fields } => {
                let (payload, variant) = self.select_variant(place, Some(name), mode)?;
                fields.iter().try_for_each(|(name, pat)| {
                    match variant.and_then(|variant| variant.fields.iter().position(|field| field == name)) {
                        Some(index) => self.field(&payload, index).and_then(|field| self.test(pat, field, mode)),
                        None => self.undescribed(&format!("the value with the field `{name}`")),
                    }
                })
            }
            Pat::Slice { items, rest } => {
                self.as_slice(&place).and_then(|slice| self.test_slice(&slice, items, *rest, &place, mode))
            }
            _ => Ok(()),
        }
    }

    fn constructor_name(&self, constructor: &'static Constructor) -> Flow<&'static str> {
        match constructor {
            Constructor::Spelled(name) => Ok(name),
            Constructor::Resolved(fact) => match self.fact(*fact) {
                Fact::Function(item) => Ok(FunctionName::of(item().name).name),
                _ => self.bug("a fact is not a constructor"),
            },
        }
    }

    fn bound(&mut self, bound: &Bound, place: &Place) -> Flow<Value> {
        match (bound, self.type_at(place)) {
            (Bound::Constant(fact), _) => self.constant(*fact),
            (Bound::Literal(literal), Type::Scalar(ty)) => self.literal_of(literal, Some(ty)),
            (Bound::Literal(literal), _) => self.literal_of(literal, None),
        }
    }

    /// Checks that an enum is the named variant, and gives the place of its fields. Anything else is its own fields.
    fn select_variant(
        &mut self,
        place: Place,
        name: Option<&str>,
        mode: Mode,
    ) -> Flow<(Place, Option<&'static Variant>)> {
        let kind = self.kind_at(&place);
        let found = match (kind.as_ref().and_then(Kind::definition), name) {
            (Some(definition), _) if !definition.is_enum => return Ok((place, definition.variants.first())),
            (Some(definition), Some(name)) => {
                definition.variants.iter().enumerate().find(|(_, variant)| variant.name == name)
            }
            (None, None) => return Ok((place, None)),
            (None, _) if matches!(self.peek(&place), Some(Value::Function(_))) => return Ok((place, None)),
            _ => None,
        };
        let Some((index, variant)) = found else { return self.not_a_variant(name.unwrap_or_default()) };
        let payload = self.field(&place, index + 1)?;
        let tag = self.read_field(&place, 0).and_then(|tag| self.num(&tag))?;
        let possible = match &payload {
            Place::Memory(address) => address.ty.is_complete() || address.ty.size() > 0,
            _ => !matches!(self.peek(&payload), Some(Value::Absent(_))),
        };
        let matches = if possible { self.ir.equal(tag, Num::tag(index)) } else { Num::FALSE };
        self.expect(matches, mode).map(|()| (payload, Some(variant)))
    }

    fn not_a_variant<T>(&self, name: &str) -> Flow<T> {
        self.refuse(format!(
            "`{name}` is not a variant of the value that it is matched against\n  \
             help: use a variant's own name, and name an associated constant in capitals"
        ))
    }

    fn test_slice(
        &mut self,
        slice: &Slice,
        items: &'static [Pat],
        rest: Option<usize>,
        whole: &Place,
        mode: Mode,
    ) -> Flow<()> {
        let fixed = Num::usize((items.len() - usize::from(rest.is_some())) as u64);
        let fits = self.ir.compare(if rest.is_some() { Comparison::Ge } else { Comparison::Eq }, slice.length, fixed);
        self.expect(fits, mode)?;
        for (index, item) in items.iter().enumerate().filter(|(_, item)| !matches!(item, Pat::Wild)) {
            let place = match rest {
                Some(rest) if index == rest => {
                    let length = self.ir.sub(slice.length, fixed);
                    let middle = self.subslice(slice, Num::usize(index as u64), length);
                    let by_value = mode.borrow.is_none() && matches!(item, Pat::Bind { by_reference: false, .. });
                    if matches!(whole, Place::Slice(_)) { middle } else { self.as_array(&middle, by_value)? }
                }
                Some(rest) if index > rest => {
                    let index = self.ir.sub(slice.length, Num::usize((items.len() - index) as u64));
                    self.element(slice, index)?
                }
                _ => self.element(slice, Num::usize(index as u64))?,
            };
            self.test(item, place, mode)?;
        }
        Ok(())
    }
}
