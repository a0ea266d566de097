//! Closures: records of what they capture.
//!
//! Rust captures each place that a closure uses: by value if the closure moves it or is `move`, and otherwise by
//! reference. A `move` closure stops at the first dereference. The macro lists the uses, and rustc says which are of a
//! `Copy` type.

use super::{Evaluator, Flow, Place, Value};
use crate::ir::Num;
use crate::name;
use crate::probe::Fact;
use crate::types::{Capture, CaptureMode, ClosureType, Kind, PointerKind, Projection, Scalar, Type};
use std::rc::Rc;
use std::sync::Arc;
use warpsmith_tree::{Access, Closure, FactIndex, Local, Member, Usage};

/// What a closure does with a place. With none of these it only needs the value, which cannot change while it lives.
#[derive(Clone, Copy, Default)]
struct Needs {
    borrows: bool,
    mutates: bool,
    moves: bool,
    /// rustc has not said whether it is moved.
    may_move: bool,
}

const VALUE: Needs = Needs { borrows: false, mutates: false, moves: false, may_move: false };
const BORROW: Needs = Needs { borrows: true, ..VALUE };
const MUTATE: Needs = Needs { mutates: true, ..BORROW };
const MOVE: Needs = Needs { moves: true, ..VALUE };
const MAY_MOVE: Needs = Needs { may_move: true, ..VALUE };

impl Needs {
    fn and(self, other: Self) -> Self {
        Self {
            borrows: self.borrows || other.borrows,
            mutates: self.mutates || other.mutates,
            moves: self.moves || other.moves,
            may_move: self.may_move || other.may_move,
        }
    }
}

#[derive(Clone)]
struct Use {
    variable: Local,
    path: Vec<Projection>,
    place: Place,
    needs: Needs,
    /// Whether a pattern has looked through a reference, so that its variables borrow.
    binds_by_reference: bool,
}

impl Use {
    fn step(&mut self, projection: Projection, place: Place) {
        self.path.push(projection);
        self.place = place;
    }

    /// Whether its path has a dereference after so many steps.
    fn is_behind_reference_from(&self, steps: usize) -> bool {
        self.path[steps..].iter().any(|step| matches!(step, Projection::Deref(_)))
    }
}

/// Whether an aggregate with so many fields is an array or has several variants. Rust captures those whole.
fn has_choice((kind, count): &(Kind, usize)) -> bool {
    *kind == Kind::Array || (kind.is_enum() && *count != 2)
}

/// A value that has only the captured parts of a variable, each as an alias of its place.
fn skeleton(parts: &[(&[Projection], Place)]) -> Value {
    let inside = |index| {
        let inside = parts.iter().filter(|(path, _)| path[0].index() == index);
        skeleton(&inside.map(|(path, place)| (&path[1..], place.clone())).collect::<Vec<_>>())
    };
    match parts.first().map(|(path, place)| (path.first(), place)) {
        None => Value::UNSET,
        Some((None, place)) => Value::Alias(Rc::new(place.clone())),
        Some((Some(Projection::Field { kind, .. }), _)) if kind.is_enum() => {
            Value::variants(kind.clone(), Num::tag(0), [inside(1)])
        }
        Some((Some(Projection::Field { kind, count, .. }), _)) => {
            Value::record(kind.clone(), (0..*count).map(inside).collect())
        }
        Some((Some(Projection::Deref(kind)), _)) => Value::pointer(Place::constant(inside(0)), *kind),
    }
}

impl Evaluator<'_> {
    pub(super) fn capture(&mut self, code: &'static Closure) -> Flow<Value> {
        let instance = self.instance();
        let is_precise = code.is_precise.is_some_and(|edition| instance.holds(edition));
        let mut uses = Vec::new();
        for access in code.accesses.iter().filter(|access| !code.locals.contains(&instance.local(access.variable))) {
            uses.extend(self.uses(access, is_precise, is_precise && !code.moves && !access.is_taken)?);
        }
        // Variables are in the order of their first use. A place is captured with the shortest of its ancestors that is used.
        let variables: Vec<_> = uses.iter().map(|used| used.variable).collect();
        let rank = |variable| variables.iter().position(|other| *other == variable);
        uses.sort_by_cached_key(|used| {
            (rank(used.variable), used.path.iter().map(Projection::index).collect::<Vec<_>>())
        });
        uses.dedup_by(|inner, outer| {
            let is_inside = inner.variable == outer.variable && inner.path.starts_with(&outer.path);
            // What is done behind a reference needs only the value of that.
            if is_inside && !inner.is_behind_reference_from(outer.path.len()) {
                outer.needs = outer.needs.and(inner.needs);
            }
            is_inside
        });

        let mut ty =
            ClosureType { instance, code, captures: Vec::new(), consumes: false, may_consume: false, mutates: false };
        let mut fields = Vec::new();
        for Use { variable, path, place, needs, .. } in uses {
            let mode = self.mode(code, variable, &place, needs)?;
            ty.consumes |= needs.moves;
            ty.may_consume |= needs.may_move && !self.type_at(&place).is_copy();
            ty.mutates |= needs.mutates && mode != CaptureMode::Borrowed;
            ty.captures.push(Capture { variable, path, mode });
            fields.push(match mode {
                CaptureMode::Borrowed => Value::pointer(place, PointerKind::reference(needs.mutates)),
                _ => self.read(&place)?,
            });
        }
        Ok(Value::record(Kind::Closure(Arc::new(ty)), fields))
    }

    fn mode(&self, code: &Closure, variable: Local, place: &Place, needs: Needs) -> Flow<CaptureMode> {
        let ty = || self.type_at(place);
        // In generic code, and behind `impl Trait`, a type may be `Copy` without rustc knowing.
        let is_copied =
            || ty().is_surely_copy() && name::is_plain(self.instance().item.name) && !self.holds_closure(place);
        let is_assigned = || self.is_assigned_outside(code, variable);
        let may_be_returned = || name::has_closure(self.instance().result().name);
        Ok(match needs {
            // A known array stays in its table.
            _ if matches!(place, Place::Constant(..))
                && matches!(ty().innermost(), Type::Scalar(_))
                && ty().lane().is_some() =>
            {
                CaptureMode::Borrowed
            }
            _ if code.moves => CaptureMode::Moved,
            _ if self.in_library() => CaptureMode::Borrowed,
            Needs { moves: true, .. } => CaptureMode::Moved,
            // A variable that has been moved shows it by being assigned again, or by outliving its function.
            Needs { may_move: true, mutates: true, .. } if is_copied() || !(is_assigned() || may_be_returned()) => {
                CaptureMode::Borrowed
            }
            Needs { may_move: true, borrows: true, .. } if is_copied() && !is_assigned() => CaptureMode::Borrowed,
            Needs { may_move: true, mutates: true, .. } => {
                return self.refuse(format!(
                    "cannot tell whether this closure moves `{}` or borrows it\n  \
                     help: make it a `move` closure, and give it a `&mut` to anything that it is to change outside",
                    self.instance().tree.names[variable as usize]
                ));
            }
            Needs { may_move: true, .. } if !ty().is_copy() => CaptureMode::Moved,
            Needs { may_move: false, borrows: true, .. } => CaptureMode::Borrowed,
            _ => CaptureMode::Copied,
        })
    }

    fn is_assigned_outside(&self, code: &Closure, variable: Local) -> bool {
        let instance = self.instance();
        let mut assignments = instance.tree.assigned.iter().filter(|mention| instance.local(**mention) == variable);
        assignments.any(|mention| code.accesses.iter().all(|access| access.variable != *mention))
    }

    /// The places that an access uses. With `dereferences` they may be behind references.
    fn uses(&mut self, access: &Access, is_precise: bool, dereferences: bool) -> Flow<Vec<Use>> {
        let variable = self.instance().local(access.variable);
        let Some(whole) = self.call_frame().locals[variable as usize].clone() else { return Ok(Vec::new()) };
        let whole =
            Use { variable, path: Vec::new(), place: self.resolve(whole), needs: VALUE, binds_by_reference: false };
        let mut used = whole.clone();
        let mut rest = &access.path[..];
        while let [member, later @ ..] = rest
            && self.advance_use(&mut used, member, dereferences)?
        {
            rest = later;
        }

        let mut uses = Vec::new();
        if let ([Member::Others(given)], Some((kind, _))) = (rest, self.shape_at(&used.place)) {
            let names = kind.definition().map_or(&[][..], |definition| definition.variants[0].fields);
            for name in names.iter().filter(|name| !given.iter().any(|given| given == *name)) {
                let mut field = used.clone();
                self.advance_use(&mut field, &Member::Named(name.to_string()), false)?;
                uses.extend(self.with_needs(field, access, true, false)?);
            }
        } else {
            uses.extend(self.with_needs(used, access, rest.is_empty(), dereferences)?);
        }
        let widened = |used: Use| Use { needs: used.needs.and(BORROW), ..whole.clone() };
        Ok(uses.into_iter().map(|used| if is_precise || used.path.is_empty() { used } else { widened(used) }).collect())
    }

    /// Takes a use to a part of its place, unless that is not captured apart.
    fn advance_use(&mut self, used: &mut Use, member: &Member, dereferences: bool) -> Flow<bool> {
        while dereferences && !matches!(member, Member::Others(_)) && self.dereference_use(used)? {
            match member {
                Member::Deref => return Ok(true),
                Member::Named(_) | Member::FromEnd(_) => used.binds_by_reference = true,
                Member::Field(_) | Member::Others(_) => {}
            }
        }
        let Some((mut kind, mut count)) = self.shape_at(&used.place).filter(|shape| !has_choice(shape)) else {
            return Ok(false);
        };
        let named = kind.clone();
        if kind.is_enum() && matches!(member, Member::Named(_) | Member::FromEnd(_)) {
            let payload = self.field(&used.place, 1)?;
            used.step(Projection::Field { kind, count, index: 1 }, payload);
            kind = Kind::Tuple;
            count = self.shape_at(&used.place).map_or(0, |(_, count)| count);
        }
        let index = match member {
            Member::Field(name) | Member::Named(name) => named.field_index(name),
            Member::FromEnd(back) => count.checked_sub(*back),
            Member::Deref | Member::Others(_) => None,
        };
        let Some(index) = index else { return Ok(false) };
        let field = self.field(&used.place, index)?;
        used.step(Projection::Field { kind, count, index }, field);
        Ok(true)
    }

    /// Takes a use through the reference in its place, if that leads to something with parts.
    fn dereference_use(&mut self, used: &mut Use) -> Flow<bool> {
        let Some(pointer) = self.reference_at(&used.place)? else { return Ok(false) };
        let has_parts = self.holds_reference(&pointer.place)
            || self.shape_at(&pointer.place).is_some_and(|shape| !has_choice(&shape));
        if has_parts {
            used.step(Projection::Deref(pointer.kind), pointer.place);
        }
        Ok(has_parts)
    }

    /// Adds what an access needs of its place. Unless `is_exact`, the access is to something inside or behind that.
    fn with_needs(&mut self, mut used: Use, access: &Access, is_exact: bool, dereferences: bool) -> Flow<Option<Use>> {
        if is_exact && dereferences && matches!(access.usage, Usage::Inspect) {
            while self.dereference_use(&mut used)? {}
        }
        let is_string = self.holds_number(&used.place) && self.type_at(&used.place) == Type::Scalar(Scalar::Str);
        let is_reference = is_string || self.holds_reference(&used.place);
        if is_reference && is_exact && dereferences && self.skip_references(&mut used, access.usage)? {
            return Ok(Some(used));
        }
        let is_bound =
            is_exact && used.binds_by_reference && matches!(access.usage, Usage::Value { .. } | Usage::Taken);
        used.needs = match self.needs(access.usage, &used.place, is_reference) {
            _ if !is_exact && (is_reference || self.holds_raw_pointer(&used.place)) => VALUE,
            None if is_exact => return Ok(None),
            _ if is_bound => BORROW,
            // The closure holds a pointer to such a place, or the reference that is there.
            Some(needs) if used.is_behind_reference_from(0) => match needs {
                Needs { mutates: true, .. } => MUTATE,
                Needs { borrows: false, .. } if is_reference => VALUE,
                _ => BORROW,
            },
            _ if access.is_taken => match access.copy.map(|copy| self.by_value(copy, &used.place)) {
                Some(Needs { moves: true, .. }) if !used.path.is_empty() => MAY_MOVE,
                needs => needs.unwrap_or(MAY_MOVE),
            },
            Some(Needs { moves: true, .. }) if is_reference && self.is_surely_reborrowed(access.usage) => VALUE,
            // A `&mut` may be reborrowed, and a pattern may look through one.
            Some(Needs { moves: true, .. }) if is_reference || (!is_exact && self.may_lend_parts(&used.place)) => {
                MAY_MOVE
            }
            needs => needs.unwrap_or(BORROW),
        };
        Ok(Some(used))
    }

    /// Takes a use through the outer references that rustc follows unasked. Says whether there were any.
    fn skip_references(&mut self, used: &mut Use, usage: Usage) -> Flow<bool> {
        let kept = match usage {
            Usage::Index { .. } | Usage::Callee { .. } | Usage::Read => 1,
            Usage::Coerced { ty, .. } if let count @ 1.. = self.instance().ty(ty).term().references().0 => count,
            Usage::Receiver { call, .. } if let Fact::Method(method) = self.instance().fact(call) => {
                method.call.parameters[0]().term().references().0.max(1)
            }
            _ => return Ok(false),
        };
        let outer = self.depth(&used.place).saturating_sub(kept);
        (0..outer).try_for_each(|_| self.dereference_use(used).map(drop))?;
        Ok(outer > 0)
    }

    /// Whether a `&mut` is coerced to something else than a `&mut`.
    fn is_surely_reborrowed(&self, usage: Usage) -> bool {
        matches!(usage, Usage::Coerced { ty, .. } if !self.instance().ty(ty).term().is_mutable_reference())
    }

    fn may_lend_parts(&self, place: &Place) -> bool {
        self.type_at(place).any(&|part| matches!(part, Type::Pointer(pointer) if pointer.kind == PointerKind::Mutable))
    }

    /// `None` if a use captures nothing.
    fn needs(&self, usage: Usage, place: &Place, is_reference: bool) -> Option<Needs> {
        let instance = self.instance();
        let by_value = |copy| self.by_value(copy, place);
        Some(match usage {
            Usage::Borrow => BORROW,
            Usage::Mutate => MUTATE,
            Usage::Taken => MAY_MOVE,
            Usage::Deref => VALUE,
            Usage::Value { copy } | Usage::Coerced { copy, .. } => by_value(copy),
            Usage::Receiver { call, copy } => {
                let Fact::Method(method) = instance.fact(call) else { return Some(MAY_MOVE) };
                let written = (method.receiver)().term().references().0.saturating_sub(1);
                let wanted = method.call.parameters[0]().term();
                match wanted.references().0 > written {
                    true if wanted.is_mutable_reference() => MUTATE,
                    true => BORROW,
                    false if is_reference && written > 0 && name::is_plain(instance.item.name) => VALUE,
                    false => by_value(copy),
                }
            }
            Usage::Callee { lends, copy } if !instance.holds(lends) && !is_reference => by_value(copy),
            _ if is_reference => VALUE,
            Usage::Callee { .. } => match self.kind_at(place) {
                Some(Kind::Closure(callee)) => Needs {
                    borrows: true,
                    mutates: callee.mutates,
                    moves: callee.consumes,
                    may_move: callee.may_consume,
                },
                _ => BORROW,
            },
            Usage::Index { mutates: true } => MUTATE,
            Usage::Index { mutates: false } | Usage::Read => BORROW,
            // Rust does not read the tag of an only variant.
            Usage::Inspect => {
                self.shape_at(place).filter(|shape| has_choice(shape) && shape.0.is_enum()).map(|_| BORROW)?
            }
        })
    }

    /// What it takes to use a place as a value, given the fact of whether it is `Copy`.
    fn by_value(&self, copy: FactIndex, place: &Place) -> Needs {
        let instance = self.instance();
        let is_sure = || self.type_at(place).is_copy() && name::is_plain(instance.item.name);
        match instance.holds(copy) {
            // A probe's closures are all `Copy`.
            true if self.holds_closure(place) && !is_sure() => MAY_MOVE,
            true => VALUE,
            false => MOVE,
        }
    }

    fn holds_closure(&self, place: &Place) -> bool {
        self.type_at(place).any(&|part| matches!(part, Type::Record(record) if matches!(record.kind, Kind::Closure(_))))
    }

    /// The locals that a call of the closure in `record` starts with.
    pub(super) fn captured(&mut self, ty: &ClosureType, record: &Place) -> Flow<Vec<Option<Place>>> {
        let mut locals = vec![None; ty.instance.tree.mutable.len()];
        let mut index = 0;
        for captures in ty.captures.chunk_by(|a, b| a.variable == b.variable) {
            let mut parts = Vec::new();
            for Capture { path, mode, .. } in captures {
                let field = self.field(record, index)?;
                parts.push((&path[..], self.dereferenced(field, usize::from(*mode == CaptureMode::Borrowed))?));
                index += 1;
            }
            locals[captures[0].variable as usize] = Some(match &parts[..] {
                [([], whole)] => whole.clone(),
                _ => Place::constant(skeleton(&parts)),
            });
        }
        Ok(locals)
    }
}
