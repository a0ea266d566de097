//! Closures: records of what they capture.

use super::{Evaluator, Flow, Place, Value};
use crate::probe::Instance;
use crate::types::{Kind, PointerKind, Type};
use warpsmith_tree::{Closure, Local};

/// The variables that a closure captures, in a fixed order, each with whether it assigns to the whole of it.
fn captures(instance: &Instance, closure: &Closure) -> Vec<(Local, bool)> {
    let local = |mention: u32| instance.facts.locals[mention as usize];
    let mut locals: Vec<_> = closure.uses.clone().map(local).filter(|local| !closure.locals.contains(local)).collect();
    locals.sort_unstable();
    locals.dedup();
    locals
        .into_iter()
        .map(|captured| (captured, closure.writes.iter().any(|mention| local(*mention) == captured)))
        .collect()
}

impl Evaluator<'_> {
    /// Each field is a copy of a variable in a tuple of one, or a pointer to it.
    ///
    /// Rust captures `*r` where a closure only uses what the reference `r` points at, so `r` itself may change or die.
    /// A copy of anything that the closure cannot change has the same effect.
    pub(super) fn capture(&mut self, closure: &'static Closure) -> Flow<Value> {
        let instance = self.instance();
        let fields = captures(instance, closure).into_iter().map(|(local, written)| {
            let Some(place) = self.call_frame().locals[local as usize].clone() else {
                return self.bug("a closure captures nothing");
            };
            let place = self.resolve(place);
            let ty = self.type_at(&place);
            let copied = match place {
                Place::Constant(_) => false,
                _ if closure.moves => true,
                _ if matches!(ty, Type::Pointer(_)) => !written,
                _ => !instance.tree.mutable[local as usize] && !ty.any(&|part| matches!(part, Type::Array(..))),
            };
            Ok(if copied { Value::tuple([self.read(&place)?]) } else { Value::pointer(place, PointerKind::Mutable) })
        });
        Ok(Value::record(Kind::Closure(instance, closure), fields.collect::<Flow<_>>()?))
    }

    /// The locals that a call of the closure in `record` starts with.
    pub(super) fn captured(
        &mut self,
        instance: &Instance,
        closure: &Closure,
        record: &Place,
    ) -> Flow<Vec<Option<Place>>> {
        let mut locals = vec![None; instance.tree.mutable.len()];
        for (index, (local, _)) in captures(instance, closure).into_iter().enumerate() {
            let field = self.field(record, index)?;
            locals[local as usize] = Some(match self.reference_at(&field)? {
                Some(pointer) => pointer.place,
                None => self.field(&field, 0)?,
            });
        }
        Ok(locals)
    }
}
