//! Closures: records of what they capture.

use super::coerce::references;
use super::{Evaluator, Flow, Place, Value};
use crate::probe::{Fact, Instance};
use crate::types::{Kind, PointerKind, Type};
use warpsmith_tree::{Closure, Local};

/// The variables that a closure captures, in a fixed order.
fn captures(instance: &Instance, closure: &Closure) -> Vec<Local> {
    let local = |mention: u32| instance.facts.locals[mention as usize];
    let mut locals: Vec<_> = closure.uses.clone().map(local).filter(|local| !closure.locals.contains(local)).collect();
    locals.sort_unstable();
    locals.dedup();
    locals
}

/// How much of a variable a closure may change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Nothing,
    /// A field, an element or a referent.
    Part,
    Whole,
}

/// `depth` is the number of references that the variable's type starts with.
fn change(instance: &Instance, closure: &Closure, local: Local, depth: usize) -> Change {
    let writes = closure.writes.iter().filter(|write| instance.facts.locals[write.variable as usize] == local);
    let changes = writes.map(|write| {
        let receiver = write.method.and_then(|method| match instance.facts.facts[method as usize] {
            Fact::Builtin { receiver, .. } => Some(receiver().name),
            Fact::Function(item) => Some(Instance::of(item())?.parameters().next()?.name),
            _ => None,
        });
        match receiver {
            Some(receiver) if !receiver.starts_with("&mut ") => Change::Nothing,
            Some(receiver) if references(receiver).0 <= depth => Change::Part,
            _ if write.whole => Change::Whole,
            _ => Change::Part,
        }
    });
    changes.max().unwrap_or(Change::Nothing)
}

impl Evaluator<'_> {
    /// Each field is a copy of a variable in a tuple of one, or a pointer to it.
    ///
    /// Rust captures `*r` where a closure only uses what the reference `r` points at, so `r` itself may change or die.
    /// A copy of anything that the closure cannot change has the same effect.
    pub(super) fn capture(&mut self, closure: &'static Closure) -> Flow<Value> {
        let instance = self.instance();
        let fields = captures(instance, closure).into_iter().map(|local| {
            let Some(place) = self.call_frame().locals[local as usize].clone() else {
                return self.bug("a closure captures nothing");
            };
            let place = self.resolve(place);
            let (ty, depth) = (self.type_at(&place), self.depth(&place)?.0);
            let change = change(instance, closure, local, depth);
            let holds = |test: fn(&Type) -> bool| ty.any(&test);
            // Calling a closure may change it, and leaves no mark.
            let unchanged = change == Change::Nothing
                && !holds(|part| matches!(part, Type::Record(record) if matches!(record.kind, Kind::Closure(..))));
            let copied = match place {
                Place::Constant(..) => false,
                _ if closure.moves => true,
                _ if matches!(ty, Type::Pointer(_)) => change != Change::Whole,
                _ if holds(|part| matches!(part, Type::Pointer(_))) => {
                    unchanged || !instance.tree.mutable[local as usize]
                }
                _ => !instance.tree.mutable[local as usize] && !holds(|part| matches!(part, Type::Array(..))),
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
        for (index, local) in captures(instance, closure).into_iter().enumerate() {
            let field = self.field(record, index)?;
            locals[local as usize] = Some(match self.reference_at(&field)? {
                Some(pointer) => pointer.place,
                None => self.field(&field, 0)?,
            });
        }
        Ok(locals)
    }
}
