//! Finds the user's `impl` of one of `core`'s traits, from the values that it is called with.

use super::coerce::references;
use super::{Evaluator, Flow, Value};
use crate::name::{self, FunctionName, Name};
use crate::probe::{Instance, registry};
use crate::types::{Kind, PointerKind, TypeRef};

impl Evaluator<'_> {
    /// The marked method of one of `core`'s traits that takes these arguments, and returns `result` if that is given.
    pub fn implementation(
        &mut self,
        method: &str,
        arguments: &[Value],
        result: Option<Name>,
    ) -> Flow<Option<&'static Instance>> {
        let candidates = registry().methods(method);
        if candidates.is_empty() {
            return Ok(None);
        }
        let types: Vec<_> = arguments.iter().map(|argument| self.type_of(argument)).collect();
        let mut users = Vec::new();
        for argument in arguments {
            users.extend(
                self.base_kind(argument)?
                    .and_then(|kind| if let Kind::User(user) = kind { Some(user.host) } else { None }),
            );
        }
        let mut found: Vec<_> = candidates.iter().filter_map(|item| Instance::of(*item)).collect();
        found.retain(|instance| {
            // Two types can have one name.
            let implementor = references(FunctionName::of(instance.item.name).owner).1;
            let namesake = !name::has_closure(implementor)
                && users.iter().any(|user| user.name == implementor && user.id != instance.facts.implementor);
            let takes = instance.parameters().count() == types.len()
                && instance.parameters().zip(&types).all(|(ty, given)| given.answers_to(ty.name));
            takes
                && !namesake
                && result.is_none_or(|result| name::agree(instance.ty(instance.tree.body.result).name, result))
        });
        if found.len() > 1 && found.iter().any(|instance| name::has_closure(instance.item.name)) {
            found = self.without_twins(found, &users)?;
        }
        // A value does not say which of `core`'s iterator types it has, and to one `impl` they are all the same.
        if arguments.iter().any(|argument| matches!(argument.kind(), Some(Kind::Iterator(_)))) {
            found.sort_by_key(|instance| instance.item.name);
            found.dedup_by_key(|instance| name::arguments(instance.item.name).0);
        }
        if found.len() > 1 {
            let exclusive =
                |argument: &Value| argument.referent().is_some_and(|pointer| pointer.kind == PointerKind::Mutable);
            found.retain(|instance| {
                instance
                    .parameters()
                    .zip(arguments)
                    .all(|(ty, argument)| ty.name.starts_with("&mut ") == exclusive(argument))
            });
            if found.len() != 1 {
                return self.refuse(format!(
                    "cannot tell which `{method}` is meant here\n  \
                     help: call it through its trait, as in `Trait::{method}(…)`"
                ));
            }
        }
        Ok(found.pop())
    }

    /// Keeps one of each set of instances that differ only in their closures.
    fn without_twins(&self, mut found: Vec<&'static Instance>, users: &[TypeRef]) -> Flow<Vec<&'static Instance>> {
        let exact = |instance: &&Instance| users.first().is_some_and(|user| user.id == instance.facts.implementor);
        let running = |instance: &&Instance| self.calls.iter().any(|call| std::ptr::eq(call.body, &instance.tree.body));
        if found.iter().any(|instance| exact(instance) && !running(instance)) {
            found.retain(exact);
        }
        // One that is being inlined would look recursive.
        found.sort_by_key(running);
        let mut kept: Vec<&Instance> = Vec::new();
        for instance in found {
            match kept.iter().find(|other| name::are_twins(other.item.name, instance.item.name)) {
                None => kept.push(instance),
                Some(other) if other.is_twin_of(instance) => {}
                Some(_) => {
                    return self.refuse(format!(
                        "cannot tell which closure `{}` is for, since they have different signatures\n  \
                         help: write each of them in a function of its own",
                        name::short(instance.item.name)
                    ));
                }
            }
        }
        Ok(kept)
    }

    pub fn call_trait(&mut self, name: &str, method: &str, arguments: Vec<Value>) -> Flow<Value> {
        match self.implementation(method, &arguments, None)? {
            Some(instance) => self.invoke(instance, arguments),
            None => self.missing_trait(name, &arguments),
        }
    }

    pub fn missing_trait<T>(&mut self, name: &str, arguments: &[Value]) -> Flow<T> {
        let mut subject = arguments.first().map(Value::describe).unwrap_or_default();
        for argument in arguments.iter().rev() {
            if let Some(kind @ Kind::User(_)) = self.base_kind(argument)? {
                subject = kind.describe();
            }
        }
        self.refuse(format!(
            "the `{name}` of {subject} is not device code\n  help: mark its `impl` \
             `#[device]`; if it is derived, put `#[device]` above the `#[derive]`"
        ))
    }
}
