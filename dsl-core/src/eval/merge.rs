//! Where paths meet.
//!
//! The values that meet are *widened* into a template: what they have in common, with holes where
//! they differ. Each hole becomes a φ. A loop is evaluated on the hope that nothing changes in it,
//! and again for as long as its template grows.

use super::cell::{Origin, State};
use super::control::{Edge, JoinId};
use super::{Address, CellId, Evaluator, Flow, Place, Record, Slice, Stop, Value};
use crate::ir::{BlockId, Num, Operand, SiteId};
use crate::types::{Kind, PointerKind, Space};
use rustc_hash::FxHashMap;
use std::rc::Rc;

#[derive(Default)]
pub struct Loops {
    /// What changed in each loop the last time. Starting from that keeps nested loops from costing
    /// exponential time.
    hints: FxHashMap<(SiteId, usize, usize), Hints>,
    /// How many copies the enclosing loops that were unrolled unasked make of the code being
    /// evaluated.
    pub copies: u128,
}

type Hints = Vec<Hint>;

/// What a variable was found to vary as, when its loop was last evaluated.
struct Hint {
    /// Its place in the state.
    at: usize,
    origin: Origin,
    value: Value,
}

/// After this many passes over a loop, an array in which anything changes is taken to change
/// throughout.
const PATIENT_PASSES: usize = 3;

/// Applies `change` to every operand of a value, with its LLVM type, in a fixed order.
pub(super) fn map_operands(
    value: &Value,
    change: &mut impl FnMut(Operand, &'static str) -> Operand,
) -> Value {
    fn num(num: Num, change: &mut impl FnMut(Operand, &'static str) -> Operand) -> Num {
        Num {
            operand: change(num.operand, num.ty.llvm()),
            ..num
        }
    }
    fn place(old: &Place, change: &mut impl FnMut(Operand, &'static str) -> Operand) -> Place {
        match old {
            Place::Memory(address) => Place::Memory(Address {
                pointer: change(address.pointer, address.space.llvm()),
                ..address.clone()
            }),
            Place::Slice(slice) => Place::slice(
                place(&slice.base, change),
                num(slice.start, change),
                num(slice.length, change),
            ),
            _ => old.clone(),
        }
    }
    match value {
        Value::Num(old) => num(*old, change).into(),
        Value::Record(record) => Value::record(
            record.kind.clone(),
            record
                .fields
                .iter()
                .map(|field| map_operands(field, change))
                .collect(),
        ),
        Value::Pointer(pointer) => Value::pointer(place(&pointer.place, change), pointer.kind),
        _ => value.clone(),
    }
}

/// A value that only some of the paths have. Its registers are not defined on the others.
fn partial(value: &Value) -> Value {
    map_operands(value, &mut |operand, _| {
        if let Operand::Register(_) = operand {
            Operand::Hole
        } else {
            operand
        }
    })
}

fn widen_num(a: Num, b: Num) -> Num {
    if a == b {
        a
    } else {
        Num {
            operand: Operand::Hole,
            ..a
        }
    }
}

/// Makes holes in `value` where an earlier template had them.
fn with_holes_of(value: &Value, hint: &Value) -> Value {
    let holed = |num: Num, hint: Num| {
        if hint.operand == Operand::Hole {
            Num {
                operand: Operand::Hole,
                ..num
            }
        } else {
            num
        }
    };
    match (value, hint) {
        (Value::Num(num), Value::Num(hint)) => holed(*num, *hint).into(),
        (Value::Record(record), Value::Record(hint))
            if record.fields.len() == hint.fields.len() =>
        {
            Value::record(
                record.kind.clone(),
                record
                    .fields
                    .iter()
                    .zip(&hint.fields)
                    .map(|(field, hint)| with_holes_of(field, hint))
                    .collect(),
            )
        }
        (Value::Pointer(pointer), Value::Pointer(hint)) => match (&pointer.place, &hint.place) {
            (Place::Slice(slice), Place::Slice(hint)) => Value::pointer(
                Place::slice(
                    slice.base.clone(),
                    holed(slice.start, hint.start),
                    holed(slice.length, hint.length),
                ),
                pointer.kind,
            ),
            _ => value.clone(),
        },
        _ => value.clone(),
    }
}

fn find(state: &State, cell: CellId) -> &Value {
    const UNSET: &Value = &Value::UNSET;
    state
        .binary_search_by_key(&cell, |(id, _)| *id)
        .map_or(UNSET, |at| &state[at].1)
}

impl Evaluator<'_> {
    pub(super) fn widen(&mut self, template: &Value, value: &Value) -> Flow<Value> {
        Ok(match (template, value) {
            _ if template == value => template.clone(),
            (Value::Absent(a), Value::Absent(b)) => Value::Absent(a.or(b)),
            (Value::Absent(_), present) | (present, Value::Absent(_)) => partial(present),
            (Value::Num(a), Value::Num(b)) if a.ty == b.ty => widen_num(*a, *b).into(),
            (Value::Record(a), Value::Record(b))
                if a.kind == b.kind && a.fields.len() == b.fields.len() =>
            {
                self.spend(a.fields.len() as u64 / 8)?;
                let fields = a
                    .fields
                    .iter()
                    .zip(&b.fields)
                    .map(|(a, b)| self.widen(a, b))
                    .collect::<Flow<_>>()?;
                Value::Record(Rc::new(Record {
                    kind: a.kind.clone(),
                    fields,
                }))
            }
            (Value::Pointer(a), Value::Pointer(b)) => {
                let kind = a.kind.min(b.kind);
                Value::pointer(self.widen_place(&a.place, &b.place, kind)?, kind)
            }
            (Value::Function(_) | Value::Record(_), Value::Function(_) | Value::Record(_)) => {
                return self.function_pointer();
            }
            _ => {
                return self.bug(&format!(
                    "{} meets {}",
                    template.describe(),
                    value.describe()
                ));
            }
        })
    }

    pub(super) fn function_pointer<T>(&self) -> Flow<T> {
        self.refuse(
            "which function or closure this is depends on a dynamic condition, and device code has no function pointers",
        )
    }

    fn widen_place(&mut self, a: &Place, b: &Place, kind: PointerKind) -> Flow<Place> {
        match (a, b) {
            _ if a == b => Ok(a.clone()),
            (Place::Slice(a), Place::Slice(b)) => Ok(Place::slice(
                self.widen_place(&a.base, &b.base, kind)?,
                widen_num(a.start, b.start),
                widen_num(a.length, b.length),
            )),
            (Place::Slice(_), _) | (_, Place::Slice(_)) => self.bug("a slice meets something else"),
            _ => {
                let a = self.base_address(a)?;
                let b = self.base_address(b)?;
                self.check_seen_as(&a.ty, &b.ty, kind)?;
                self.check_seen_as(&b.ty, &a.ty, kind)?;
                let space = if a.space == b.space {
                    a.space
                } else {
                    Space::Generic
                };
                let pointer = if a.pointer == b.pointer && a.space == b.space {
                    a.pointer
                } else {
                    Operand::Hole
                };
                let readonly = a.readonly && b.readonly;
                let align = a.align.min(b.align);
                let provenance = a.provenance.or(b.provenance);
                let ty = if a.ty.is_described() {
                    a.ty
                } else {
                    a.ty.or(&b.ty)
                };
                Ok(Place::Memory(Address {
                    pointer,
                    space,
                    readonly,
                    align,
                    ty,
                    provenance,
                    last_variant: None,
                }))
            }
        }
    }

    /// Like `address`, where the current state is not the place's own. A cell in memory is never
    /// named as a cell.
    fn base_address(&mut self, place: &Place) -> Flow<Address> {
        let state = std::mem::take(&mut self.state);
        let address = self.address(place);
        self.state = state;
        address
    }

    /// Lists what `value` has where `template` has holes, in the order of [`map_operands`].
    fn fill(&mut self, template: &Value, value: &Value, out: &mut Vec<String>) -> Flow<()> {
        match (template, value) {
            (
                Value::Num(Num {
                    operand: Operand::Hole,
                    ..
                }),
                Value::Num(num),
            ) => out.push(num.bare().to_string()),
            (Value::Record(template), Value::Record(record)) => {
                template
                    .fields
                    .iter()
                    .zip(&record.fields)
                    .try_for_each(|(template, field)| self.fill(template, field, out))?;
            }
            (Value::Pointer(template), Value::Pointer(pointer)) => {
                self.fill_place(&template.place, &pointer.place, out)?
            }
            _ => drop(map_operands(template, &mut |operand, _| {
                out.extend((operand == Operand::Hole).then(|| "undef".to_owned()));
                operand
            })),
        }
        Ok(())
    }

    fn fill_place(&mut self, template: &Place, place: &Place, out: &mut Vec<String>) -> Flow<()> {
        match template {
            Place::Memory(Address {
                pointer: Operand::Hole,
                space,
                ..
            }) => {
                let address = self.address(place)?;
                out.push(self.pointer_in(&address, *space).to_string());
            }
            Place::Slice(template) => {
                let Slice {
                    base,
                    start,
                    length,
                } = &*self.as_slice(place)?;
                self.fill_place(&template.base, base, out)?;
                self.fill(&template.start.into(), &(*start).into(), out)?;
                self.fill(&template.length.into(), &(*length).into(), out)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn instantiate(&mut self, template: &Value, block: BlockId) -> Value {
        map_operands(template, &mut |operand, ty| {
            if operand == Operand::Hole {
                self.ir.phi(block, ty)
            } else {
                operand
            }
        })
    }

    /// Ends an edge with a jump to `block`, whose φs are the holes of `cells` and then of `result`.
    pub(super) fn connect(
        &mut self,
        edge: Edge,
        block: BlockId,
        cells: &State,
        result: &Value,
    ) -> Flow<()> {
        let state = edge.state.clone();
        let mut values = Vec::new();
        let value = self.resume(edge);
        cells.iter().try_for_each(|(cell, template)| {
            self.fill(template, find(&state, *cell), &mut values)
        })?;
        self.fill(result, &value, &mut values)?;
        self.ir.enter(block, values);
        Ok(())
    }

    /// Goes on where `edges` meet.
    pub(super) fn merge(&mut self, mut edges: Vec<Edge>) -> Flow<Value> {
        if edges.len() < 2 {
            return edges
                .pop()
                .map(|edge| self.resume(edge))
                .ok_or(Stop::Diverged);
        }
        let mut cells: Vec<CellId> = edges
            .iter()
            .flat_map(|edge| &edge.state)
            .map(|(cell, _)| *cell)
            .collect();
        cells.sort_unstable();
        cells.dedup();

        self.state = edges[0].state.clone();
        let mut state = State::new();
        let mut varying = State::new();
        for cell in cells {
            let mut values = edges.iter().map(|edge| find(&edge.state, cell));
            let first = values.next().unwrap_or(&Value::UNSET);
            if values.clone().all(|value| value == first) {
                state.push((cell, first.clone()));
            } else {
                varying.push((
                    cell,
                    values.try_fold(first.clone(), |template, value| {
                        self.widen(&template, value)
                    })?,
                ));
            }
        }
        let result = edges[1..]
            .iter()
            .try_fold(edges[0].value.clone(), |template, edge| {
                self.widen(&template, &edge.value)
            })?;

        let block = self.ir.block();
        state.extend(
            varying
                .iter()
                .map(|(cell, template)| (*cell, self.instantiate(template, block))),
        );
        state.sort_by_key(|(cell, _)| *cell);
        let value = self.instantiate(&result, block);
        edges
            .into_iter()
            .try_for_each(|edge| self.connect(edge, block, &varying, &result))?;
        Ok(self.resume(Edge {
            block,
            state,
            value,
        }))
    }

    /// An endless loop. `body` is given the join that starts the next round, and leaves through an
    /// outer one.
    pub fn repeat<T>(&mut self, mut body: impl FnMut(&mut Self, JoinId) -> Flow<()>) -> Flow<T> {
        let key = (
            self.ir.sites.intern(self.ir.here),
            self.context(),
            self.node,
        );
        let leases = self.memory.leases;
        let entry = self.suspend(Value::unit());
        let mut template = entry.state.clone();
        for Hint {
            at,
            origin,
            value: hint,
        } in self.loops.hints.get(&key).into_iter().flatten()
        {
            if let Some((_, value)) = template
                .get_mut(*at)
                .filter(|(cell, _)| self.origin(*cell) == *origin)
            {
                *value = with_holes_of(value, hint);
            }
        }
        for pass in 1.. {
            self.resume(entry.clone());
            let checkpoint = self.checkpoint();
            let reach = self.reach();
            let changed = |at: &usize| template[*at].1 != entry.state[*at].1;
            let positions: Vec<usize> = (0..template.len()).filter(changed).collect();
            let varying: State = positions.iter().map(|at| template[*at].clone()).collect();

            let header = self.ir.block();
            let mut state = entry.state.clone();
            positions
                .iter()
                .for_each(|at| state[*at].1 = self.instantiate(&template[*at].1, header));
            self.connect(entry.clone(), header, &varying, &Value::unit())?;
            self.resume(Edge {
                block: header,
                state: state.clone(),
                value: Value::unit(),
            });
            let edges = self.edges(|this, again| body(this, again).map(|()| Value::unit()))?;

            let mut wider = template.clone();
            for edge in &edges {
                self.state = edge.state.clone();
                self.check_leases(leases)?;
                for ((cell, template), (_, before)) in wider.iter_mut().zip(&state) {
                    let after = find(&edge.state, *cell);
                    if after != before {
                        let widened = self.widen(template, after)?;
                        *template = if pass > PATIENT_PASSES {
                            impatient(template, &widened)
                        } else {
                            widened
                        };
                    }
                }
            }
            if wider == template && self.reach() == reach {
                edges
                    .into_iter()
                    .try_for_each(|edge| self.connect(edge, header, &varying, &Value::unit()))?;
                let hints = positions
                    .into_iter()
                    .zip(varying)
                    .map(|(at, (cell, value))| Hint {
                        at,
                        origin: self.origin(cell),
                        value,
                    })
                    .collect();
                self.loops.hints.insert(key, hints);
                break;
            }
            self.restore(&checkpoint);
            template = wider;
        }
        Err(Stop::Diverged)
    }
}

/// `after`, with holes throughout each array of numbers that differs from `before`.
fn impatient(before: &Value, after: &Value) -> Value {
    match (before, after) {
        _ if before == after => after.clone(),
        (_, Value::Record(array)) if array.kind == Kind::Array && !after.holds_pointer() => {
            map_operands(after, &mut |_, _| Operand::Hole)
        }
        (Value::Record(before), Value::Record(record)) => Value::record(
            record.kind.clone(),
            before
                .fields
                .iter()
                .zip(&record.fields)
                .map(|(before, after)| impatient(before, after))
                .collect(),
        ),
        _ => after.clone(),
    }
}
