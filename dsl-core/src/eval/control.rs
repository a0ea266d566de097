//! Branches, loops and jumps.
//!
//! A *join* is a point that control can jump forward to. It gathers edges until it is closed, and then they are merged.

use super::cell::State;
use super::{CellId, Evaluator, Flow, Place, Stop, Value};
use crate::builtin::End;
use crate::ir::{self, BlockId, Num};
use crate::name;
use crate::types::{Core, Kind, Type};
use warpsmith_tree::{Expr, ExprKind, Label, Pattern, Statement};

#[derive(Clone, Copy)]
pub struct JoinId(usize);

pub struct Join {
    floor: CellId,
    edges: Vec<Edge>,
}

/// A path that has been left unfinished: its block has no terminator yet.
#[derive(Clone)]
pub struct Edge {
    pub block: BlockId,
    pub state: State,
    pub value: Value,
}

pub struct Checkpoint {
    ir: ir::Checkpoint,
    edges: Vec<usize>,
    panics: usize,
    messages: usize,
    shared: usize,
}

/// Lets evaluation go on after a path that does not.
fn ended<T>(result: Flow<T>) -> Flow<()> {
    match result {
        Ok(_) | Err(Stop::Diverged) => Ok(()),
        Err(stop) => Err(stop),
    }
}

impl Evaluator<'_> {
    pub(super) fn suspend(&mut self, value: Value) -> Edge {
        Edge { block: self.ir.current, state: std::mem::take(&mut self.state), value }
    }

    pub(super) fn resume(&mut self, edge: Edge) -> Value {
        (self.ir.current, self.state) = (edge.block, edge.state);
        edge.value
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        let edges = self.joins.iter().map(|join| join.edges.len()).collect();
        let (panics, messages) = (self.reports.panics.len(), self.reports.messages.len());
        Checkpoint { ir: self.ir.checkpoint(), edges, panics, messages, shared: self.memory.shared.len() }
    }

    /// Takes back everything since the checkpoint.
    pub(super) fn restore(&mut self, checkpoint: &Checkpoint) {
        self.ir.restore(&checkpoint.ir);
        self.joins.iter_mut().zip(&checkpoint.edges).for_each(|(join, edges)| join.edges.truncate(*edges));
        self.reports.panics.truncate(checkpoint.panics);
        self.reports.messages.truncate(checkpoint.messages);
        self.memory.shared.truncate(checkpoint.shared);
    }

    pub fn jump<T>(&mut self, join: JoinId, value: Value) -> Flow<T> {
        let value = self.outliving(self.joins[join.0].floor, value)?;
        self.leave(self.joins[join.0].floor, &value);
        let edge = self.suspend(value);
        self.joins[join.0].edges.push(edge);
        Err(Stop::Diverged)
    }

    pub fn unreachable<T>(&mut self) -> Flow<T> {
        self.ir.emit(format_args!("unreachable"));
        Err(Stop::Diverged)
    }

    /// Goes on where `condition` holds, and jumps to `otherwise` where it does not.
    pub fn require(&mut self, condition: Num, otherwise: JoinId) -> Flow<()> {
        match condition.known() {
            Some(0) => self.jump(otherwise, Value::unit()),
            Some(_) => Ok(()),
            None => {
                let (block, join) = (self.ir.fork(condition, false), &mut self.joins[otherwise.0]);
                let outer = self.state.partition_point(|(cell, _)| *cell < join.floor);
                join.edges.push(Edge { block, state: self.state[..outer].to_vec(), value: Value::unit() });
                Ok(())
            }
        }
    }

    /// Runs `body` with a new join, and gives every path that jumps there or falls off the end.
    pub(super) fn edges(&mut self, body: impl FnOnce(&mut Self, JoinId) -> Flow<Value>) -> Flow<Vec<Edge>> {
        let join = JoinId(self.joins.len());
        self.joins.push(Join { floor: self.floor(), edges: Vec::new() });
        let result = body(self, join).and_then(|value| self.jump::<()>(join, value));
        let edges = self.joins.pop().map(|join| join.edges).unwrap_or_default();
        ended(result).map(|()| edges)
    }

    /// Like a labelled block: `body` can jump to its end with a value.
    pub fn joined(&mut self, body: impl FnOnce(&mut Self, JoinId) -> Flow<Value>) -> Flow<Value> {
        let edges = self.edges(body)?;
        self.merge(edges)
    }

    /// Gives the value of `first`, or of `second` on the paths where `first` jumps to the join that it is given.
    pub fn attempt(
        &mut self,
        first: impl FnOnce(&mut Self, JoinId) -> Flow<Value>,
        second: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        self.joined(|this, done| {
            this.joined(|this, failed| first(this, failed).and_then(|value| this.jump(done, value)))?;
            second(this)
        })
    }

    pub fn branch(
        &mut self,
        condition: Num,
        yes: impl FnOnce(&mut Self) -> Flow<Value>,
        no: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        self.attempt(|this, otherwise| this.require(condition, otherwise).and_then(|()| yes(this)), no)
    }

    pub fn when(&mut self, condition: Num, body: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        self.branch(condition, |this| body(this).map(|()| Value::unit()), |_| Ok(Value::unit())).map(drop)
    }

    /// Whether `test` gets through without jumping to the join that it is given.
    pub fn passes(&mut self, test: impl FnOnce(&mut Self, JoinId) -> Flow<()>) -> Flow<Num> {
        let passed =
            self.attempt(|this, failed| test(this, failed).map(|()| Num::TRUE.into()), |_| Ok(Num::FALSE.into()))?;
        self.num(&passed)
    }

    /// The condition of an `if`, a `while` or a guard, whose `let`s stay bound after it.
    pub(super) fn condition(&mut self, expr: &'static Expr, failed: JoinId) -> Flow<()> {
        self.visit(expr, |this| match &expr.kind {
            ExprKind::And(first, second) => this.condition(first, failed).and_then(|()| this.condition(second, failed)),
            ExprKind::Let(pattern, value) => {
                let place = this.place(value, pattern.borrows_mutably)?;
                this.match_pattern(pattern, place, Some(failed))
            }
            _ => {
                let value = this.eval(expr)?;
                let holds = this.num(&value)?;
                this.require(holds, failed)
            }
        })
    }

    fn labelled<T>(
        &mut self,
        label: Label,
        exit: JoinId,
        again: Option<JoinId>,
        body: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<T> {
        self.call_frame().labels.push((label, exit, again));
        let result = body(self);
        self.call_frame().labels.pop();
        result
    }

    fn optional(&mut self, expr: Option<&'static Expr>) -> Flow<Value> {
        expr.map_or_else(|| Ok(Value::unit()), |expr| self.eval(expr))
    }

    pub(super) fn control(&mut self, expr: &'static Expr) -> Flow<Value> {
        match &expr.kind {
            ExprKind::Block { label: None, statements, tail } => self.block(statements, tail.as_deref()),
            ExprKind::Block { label: Some(label), statements, tail } => self
                .joined(|this, exit| this.labelled(*label, exit, None, |this| this.block(statements, tail.as_deref()))),
            ExprKind::If { condition, then, otherwise } => self.attempt(
                |this, failed| this.condition(condition, failed).and_then(|()| this.eval(then)),
                |this| this.optional(otherwise.as_deref()),
            ),
            ExprKind::And(first, second) | ExprKind::Or(first, second) => {
                let first = self.eval(first)?;
                let first = self.num(&first)?;
                match expr.kind {
                    ExprKind::And(..) => self.branch(first, |this| this.eval(second), |_| Ok(Num::FALSE.into())),
                    _ => self.branch(first, |_| Ok(Num::TRUE.into()), |this| this.eval(second)),
                }
            }
            ExprKind::Match(value, arms) => self.match_arms(value, arms),
            ExprKind::Loop { label, condition, body } => self.joined(|this, exit| {
                this.repeat(|this, again| {
                    this.labelled(*label, exit, Some(again), |this| {
                        condition.iter().try_for_each(|condition| this.condition(condition, exit))?;
                        this.eval(body).map(drop)
                    })
                })
            }),
            ExprKind::For { label, pattern, items, body, unroll } => {
                self.for_loop(*label, pattern, items, body, *unroll)
            }
            ExprKind::Break(label, _) | ExprKind::Continue(label) => {
                let target = self.call_frame().labels.iter().rfind(|(known, ..)| known == label).copied();
                match (&expr.kind, target) {
                    (ExprKind::Break(_, value), Some((_, exit, _))) => {
                        self.optional(value.as_deref()).and_then(|value| self.jump(exit, value))
                    }
                    (_, Some((_, _, Some(again)))) => self.jump(again, Value::unit()),
                    _ => self.bug("a jump has no target"),
                }
            }
            ExprKind::Return(value) => {
                let value = self.optional(value.as_deref())?;
                if self.calls.len() == 1 && self.instance().item == self.request.signature.function {
                    self.mark_early_end();
                }
                self.return_value(value)
            }
            ExprKind::Try(value) => self.eval(value).and_then(|value| self.question_mark(&value)),
            _ => self.bug("a `let` is outside a condition"),
        }
    }

    fn block(&mut self, statements: &'static [Statement], tail: Option<&'static Expr>) -> Flow<Value> {
        let floor = self.floor();
        for statement in statements {
            match statement {
                Statement::Expr(expr) => {
                    let floor = self.floor();
                    self.eval(expr)?;
                    self.leave(floor, &Value::UNSET);
                }
                Statement::Let { pattern, ty, value, otherwise } => {
                    self.declare(pattern, *ty, value.as_ref(), otherwise.as_ref())?
                }
            }
        }
        let value = self.optional(tail).and_then(|value| self.outliving(floor, value))?;
        self.leave(floor, &value);
        Ok(value)
    }

    fn for_loop(
        &mut self,
        label: Label,
        pattern: &'static Pattern,
        items: &'static Expr,
        body: &'static Expr,
        unroll: bool,
    ) -> Flow<Value> {
        let items = self.eval(items)?;
        let iterator = self.start_iterator(items)?;
        self.joined(|this, exit| {
            let iterator = if unroll { this.with_known_counts(iterator, exit)? } else { iterator };
            let iterator = this.temporary(iterator)?;
            this.endless(unroll, |this, again| {
                let item =
                    if unroll { this.next_known(&iterator, exit)? } else { this.next(&iterator, End::Front, exit)? };
                this.bind(pattern, item)?;
                this.labelled(label, exit, Some(again), |this| this.eval(body)).map(drop)
            })
        })
    }

    /// The next item, if it is known whether there is one.
    fn next_known(&mut self, iterator: &Place, done: JoinId) -> Flow<Value> {
        let (exits, outer) = (self.joins[done.0].edges.len(), std::mem::replace(&mut self.unrolling, true));
        let item = self.next(iterator, End::Front, done);
        self.unrolling = outer;
        if item.is_ok() && self.joins[done.0].edges.len() > exits { self.unknown_rounds() } else { item }
    }

    pub fn unknown_rounds<T>(&self) -> Flow<T> {
        let help = "help: compute its bounds from constants and `#[comptime]` parameters, or remove `#[unroll]`";
        self.refuse(format!("`#[unroll]` needs the number of rounds to be known when the kernel is compiled\n  {help}"))
    }

    pub(super) fn return_value<T>(&mut self, value: Value) -> Flow<T> {
        let (exit, result) = (self.call_frame().exit, self.call_frame().body.result);
        let name = self.instance().ty(result).name;
        let value = self.coerce(value, name)?;
        self.jump(exit, self.typed(value, name))
    }

    fn question_mark(&mut self, value: &Value) -> Flow<Value> {
        let result = self.call_frame().body.result;
        let returned = name::arguments(self.instance().ty(result).name).1;
        let first = returned.first().map_or(Type::Unknown, |name| Type::named(name, &self.lessons.types));
        self.either(
            value,
            |_, value| Ok(value),
            |this, error| {
                let early = match (value.kind(), returned.last()) {
                    (Some(Kind::Core(Core::Result)), Some(wanted)) => Value::err(this.convert(error, wanted)?),
                    _ => Value::none(first),
                };
                this.return_value(early)
            },
        )
    }
}
