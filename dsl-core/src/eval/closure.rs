//! Closures: records of what they capture.
//!
//! Rust captures each place that a closure uses, as far as its first dereference: by value if the closure moves it or is
//! `move`, and otherwise by reference. The macro lists the uses, and rustc says which are of a `Copy` type.

use super::{Evaluator, Flow, Place, Value};
use crate::name;
use crate::probe::Fact;
use crate::types::{Capture, CaptureMode, ClosureType, Kind, PointerKind, Projection, Type};
use std::rc::Rc;
use std::sync::Arc;
use warpsmith_tree::{Access, Closure, Local, Member, Usage};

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

struct Use {
    variable: Local,
    path: Vec<Projection>,
    place: Place,
    needs: Needs,
}

/// A value that has only the captured parts of a variable, each as an alias of its place.
fn skeleton(parts: &[(&[Projection], Place)]) -> Value {
    let Some(Projection { kind, count, .. }) = parts.first().and_then(|(path, _)| path.first()) else {
        return parts.first().map_or(Value::UNSET, |(_, place)| Value::Alias(Rc::new(place.clone())));
    };
    let field = |index| {
        let inside = parts.iter().filter(|(path, _)| path[0].index == index);
        skeleton(&inside.map(|(path, place)| (&path[1..], place.clone())).collect::<Vec<_>>())
    };
    Value::record(kind.clone(), (0..*count).map(field).collect())
}

impl Evaluator<'_> {
    pub(super) fn capture(&mut self, code: &'static Closure) -> Flow<Value> {
        let instance = self.instance();
        let is_precise = code.is_precise.is_some_and(|edition| instance.holds(edition));
        let mut uses = Vec::new();
        for access in code.accesses.iter().filter(|access| !code.locals.contains(&instance.local(access.variable))) {
            uses.extend(self.usage(access, is_precise)?);
        }
        // A place is captured with the shortest of its ancestors that is used.
        uses.sort_by_cached_key(|used| (used.variable, used.path.iter().map(|step| step.index).collect::<Vec<_>>()));
        uses.dedup_by(|inner, outer| {
            let is_inside = inner.variable == outer.variable && inner.path.starts_with(&outer.path);
            outer.needs = if is_inside { outer.needs.and(inner.needs) } else { outer.needs };
            is_inside
        });

        let mut ty =
            ClosureType { instance, code, captures: Vec::new(), consumes: false, may_consume: false, mutates: false };
        let mut fields = Vec::new();
        for Use { variable, path, place, needs } in uses {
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
        let is_copy = || self.type_at(place).is_copy();
        Ok(match needs {
            // A known array stays in its table.
            _ if matches!(place, Place::Constant(..)) && self.type_at(place).lane().is_some() => CaptureMode::Borrowed,
            _ if code.moves => CaptureMode::Moved,
            _ if self.in_library() => CaptureMode::Borrowed,
            Needs { moves: true, .. } => CaptureMode::Moved,
            // In generic code a type may be `Copy` without rustc knowing.
            Needs { may_move: true, mutates: true, .. } if is_copy() && name::is_plain(self.instance().item.name) => {
                CaptureMode::Borrowed
            }
            Needs { may_move: true, mutates: true, .. } => {
                return self.refuse(format!(
                    "cannot tell whether this closure moves `{}` or borrows it\n  \
                     help: make it a `move` closure, and give it a `&mut` to anything that it is to change outside",
                    self.instance().tree.names[variable as usize]
                ));
            }
            Needs { may_move: true, .. } if !is_copy() => CaptureMode::Moved,
            Needs { may_move: false, borrows: true, .. } => CaptureMode::Borrowed,
            _ => CaptureMode::Copied,
        })
    }

    /// Follows the path of a use through the fields of its variable, as far as any reference.
    fn usage(&mut self, access: &Access, is_precise: bool) -> Flow<Option<Use>> {
        let variable = self.instance().local(access.variable);
        let Some(whole) = self.call_frame().locals[variable as usize].clone() else { return Ok(None) };
        let whole = self.resolve(whole);
        let mut place = whole.clone();
        let mut path = Vec::new();
        let mut is_exact = true;
        let mut members = access.path.iter();
        for member in members.by_ref() {
            let step = self.shape_at(&place).filter(|(kind, _)| !kind.is_enum() && *kind != Kind::Array);
            let step = step.and_then(|(kind, count)| {
                let index = match member {
                    Member::Named(name) => kind.field_index(name)?,
                    Member::FromEnd(back) => count.checked_sub(*back)?,
                };
                Some(Projection { kind, count, index })
            });
            let Some(step) = step else {
                is_exact = false;
                break;
            };
            place = self.field(&place, step.index)?;
            path.push(step);
        }
        let is_reference = self.holds_reference(&place);
        let needs = match self.needs(access.usage, &place, is_reference) {
            _ if is_reference && !is_exact => VALUE,
            None if is_exact => return Ok(None),
            _ if access.is_taken => MAY_MOVE,
            needs => needs.unwrap_or(BORROW),
        };
        Ok(Some(match is_precise || path.is_empty() {
            true => Use { variable, path, place, needs },
            false => Use { variable, path: Vec::new(), place: whole, needs: needs.and(BORROW) },
        }))
    }

    /// `None` if a use captures nothing.
    fn needs(&self, usage: Usage, place: &Place, is_reference: bool) -> Option<Needs> {
        let instance = self.instance();
        let by_value = |copy| match instance.holds(copy) {
            // A probe's closures are all `Copy`.
            true if self.holds_closure(place) && !self.type_at(place).is_copy() => MAY_MOVE,
            true => VALUE,
            false => MOVE,
        };
        Some(match usage {
            Usage::Borrow => BORROW,
            Usage::Mutate => MUTATE,
            Usage::Rest => MAY_MOVE,
            Usage::Deref => VALUE,
            Usage::Value { copy } => by_value(copy),
            // A `&mut` is reborrowed if rustc knows by then that one is expected, and otherwise moved.
            Usage::Coerced { copy } if is_reference && !instance.holds(copy) => MAY_MOVE,
            Usage::Coerced { copy } => by_value(copy),
            Usage::Receiver { call, copy } => {
                let Fact::Method(method) = instance.fact(call) else { return Some(MAY_MOVE) };
                let written = (method.receiver)().term().references().0.saturating_sub(1);
                let wanted = method.call.parameters[0]().term();
                match wanted.references().0 > written {
                    true if wanted.is_mutable_reference() => MUTATE,
                    true => BORROW,
                    false if is_reference && written > 0 && name::is_plain(instance.item.name) => VALUE,
                    false if is_reference && !instance.holds(copy) => MAY_MOVE,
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
            Usage::Inspect => self.kind_at(place).filter(Kind::is_enum).map(|_| BORROW)?,
        })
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
