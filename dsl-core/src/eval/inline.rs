//! Runs the body of a function or a closure, in a frame of its own.

use super::{Evaluator, Flow, Goal, JoinId, MAX_CALL_DEPTH, Place, Value};
use crate::Frame;
use crate::ir::Location;
use crate::name;
use crate::probe::{Flaw, Instance};
use std::hash::BuildHasher;
use warpsmith_tree::{Body, Expr, HiddenResult, Label};

/// One inlined call.
pub struct Call {
    pub instance: &'static Instance,
    pub body: &'static Body,
    pub locals: Vec<Option<Place>>,
    /// The enclosing loops and labelled blocks.
    pub labels: Vec<Target>,
    pub exit: JoinId,
    /// That of its result.
    pub goal: Goal,
    /// Tells its variables and loops from those of other calls, the same way in each evaluation of
    /// a kernel. A function of the library is used for many types, so each chain of calls that
    /// leads to it has its own.
    pub context: usize,
    /// How many calls of the program's own functions it is inside, or is.
    pub depth: usize,
    /// The node that called it, by address.
    pub node: usize,
    /// The expression whose value it is about to return.
    pub returned: Option<&'static Expr>,
}

/// Where a `break` and a `continue` go.
#[derive(Clone, Copy)]
pub struct Target {
    pub label: Label,
    pub exit: JoinId,
    pub again: Option<JoinId>,
    pub goal: Goal,
}

impl Evaluator<'_> {
    pub fn invoke(
        &mut self,
        instance: &'static Instance,
        arguments: Vec<Value>,
        none: Option<JoinId>,
    ) -> Flow<Value> {
        self.remembering(instance, arguments, |this, arguments| {
            if this.needs_stack(instance)? {
                this.call_recursive(instance, arguments)
            } else {
                this.inline_function(instance, arguments, none)
            }
        })
    }

    pub(super) fn inline_function(
        &mut self,
        instance: &'static Instance,
        arguments: Vec<Value>,
        none: Option<JoinId>,
    ) -> Flow<Value> {
        let locals = vec![None; instance.tree.mutable.len()];
        self.inline(instance, &instance.tree.body, locals, arguments, none)
    }

    pub(super) fn inline(
        &mut self,
        instance: &'static Instance,
        body: &'static Body,
        locals: Vec<Option<Place>>,
        arguments: Vec<Value>,
        none: Option<JoinId>,
    ) -> Flow<Value> {
        let (outer_context, outer_depth) = self
            .calls
            .last()
            .map_or((0, 0), |call| (call.context, call.depth));
        // A jump from inside the callee would drop the caller's values out of turn.
        let none = none.filter(|_| !self.lessons.has_drops);
        let caller = self.ir.here;
        let unrolling = self.unrolling;
        let is_unaware = std::mem::take(&mut self.owners.is_unaware);
        let (context, depth, goal) = if instance.tree.is_library {
            // Its frames stay out of reports, which so point at the user's line.
            let context = rustc_hash::FxBuildHasher.hash_one((
                outer_context,
                self.node,
                std::ptr::from_ref(body),
            ));
            (context as usize, outer_depth, Goal { none, ..Goal::FREE })
        } else {
            if outer_depth >= MAX_CALL_DEPTH {
                return self.refuse(format!(
                    "calls can be nested {MAX_CALL_DEPTH} deep in device code, and this one is deeper"
                ));
            }
            let is_kernel =
                self.calls.is_empty() && instance.item == self.request.signature.function;
            let site = (!is_kernel).then(|| self.ir.sites.intern(caller));
            self.ir.here = Location {
                frame: Frame {
                    function: &instance.tree.name,
                    ..caller.frame
                },
                caller: site,
            };
            self.unrolling = false;
            (
                std::ptr::from_ref(instance).addr(),
                outer_depth + 1,
                Goal {
                    none,
                    ..Goal::of(instance.ty(body.result).term())
                },
            )
        };
        let result = self.joined(|this, exit| {
            this.calls.push(Call {
                instance,
                body,
                locals,
                labels: Vec::new(),
                exit,
                goal,
                context,
                depth,
                node: this.node,
                returned: Some(&body.value),
            });
            this.locate(if std::ptr::eq(body, &instance.tree.body) {
                instance.tree.at
            } else {
                body.value.at
            });
            let result = this.run(body, arguments, goal);
            this.calls.pop();
            this.ir.here = caller;
            result
        });
        self.unrolling = unrolling;
        self.owners.is_unaware = is_unaware;
        self.owners.has_received |= is_unaware && result.as_ref().is_ok_and(Value::has_drop);
        result
    }

    fn run(&mut self, body: &'static Body, arguments: Vec<Value>, goal: Goal) -> Flow<Value> {
        let instance = self.instance();
        if let Some(flaw) = instance.flaw {
            return self.refuse_flaw(flaw);
        }
        if let Some(hidden) = instance
            .tree
            .hidden_result
            .filter(|_| std::ptr::eq(body, &instance.tree.body))
        {
            self.check_hidden_result(hidden)?;
        }
        for ((pattern, ty), argument) in body.parameters.iter().zip(arguments) {
            let argument = self.deliver(argument, self.expecting(|| instance.ty(*ty)))?;
            self.bind(pattern, argument)?;
        }
        let value = self.eval_to(&body.value, goal)?;
        self.return_value(value)
    }

    fn refuse_flaw<T>(&mut self, flaw: Flaw) -> Flow<T> {
        match flaw {
            Flaw::CrateName(root) => self.refuse(format!(
                "this crate is called `{root}`, and device code would mistake it for the real one\n  help: rename it"
            )),
            Flaw::Inference { at, original } => {
                self.locate(at);
                self.refuse(format!(
                    "Rust infers `{}` here, from something that device code cannot follow\n  \
                     help: write the type out, or give the number a suffix",
                    name::short(original.name.strip_prefix('&').unwrap_or(original.name))
                ))
            }
        }
    }

    /// The probe must have inferred the type that the original returns as `impl Trait`.
    fn check_hidden_result(&self, HiddenResult { ty, is_bounded }: HiddenResult) -> Flow<()> {
        let original = self.instance().ty(ty).name;
        let inferred = self.instance().result().name;
        // A name does not show the types inside a closure, which only the bounds could have
        // steered.
        if name::agree(original, inferred) && (is_bounded || !name::has_closure(inferred)) {
            return Ok(());
        }
        self.refuse(
            "cannot tell which type this function's `impl Trait` stands for\n  \
             help: give the numbers that it returns a suffix, as in `0usize`, or return a struct of your own",
        )
    }

    /// `value` has met the goal of the result already.
    pub(super) fn return_value<T>(&mut self, value: Value) -> Flow<T> {
        let Call { exit, goal, .. } = *self.call_frame();
        let value = match goal.ty {
            Some(ty) => self.typed(value, ty),
            None => value,
        };
        self.jump(exit, value)
    }
}
