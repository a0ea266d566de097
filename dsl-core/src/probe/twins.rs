//! Instances of one function that differ only in their closures.
//!
//! A probe has its own copy of each closure, and `core` has closures of its own. Names cannot tell
//! the closures of one function apart, but a closure is a value that carries its code. So any
//! instance will do, provided that rustc inferred the same in all of them.

use super::{Fact, Instance, registry};
use crate::name::agree;
use crate::types::TypeRef;
use std::any::TypeId;
use std::collections::HashSet;
use warpsmith_tree::FactIndex;

impl Instance {
    /// The instances whose names are this one's, closures and all.
    pub(crate) fn twins(&self) -> impl Iterator<Item = &'static Self> {
        registry()
            .twins(self.item.name)
            .iter()
            .filter_map(|item| Self::of(*item))
    }

    /// Whether two instances of one method would be evaluated alike. If the method has generics,
    /// they may differ, since the library passes values for them that no type is asked of.
    pub(crate) fn is_interchangeable_with(
        &self,
        other: &Self,
        is_same_constant: &mut SameConstant,
    ) -> bool {
        let is_generic = self
            .item
            .term()
            .path()
            .is_some_and(|path| !path.arguments.is_empty());
        Comparison {
            compares_types: !is_generic,
            met: HashSet::new(),
            is_same_constant,
        }
        .functions(self.item, other.item)
    }
}

type SameConstant<'a> = dyn FnMut([&Instance; 2], FactIndex) -> bool + 'a;

struct Comparison<'a, 'b> {
    is_same_constant: &'a mut SameConstant<'b>,
    compares_types: bool,
    met: HashSet<(TypeId, TypeId)>,
}

impl Comparison<'_, '_> {
    fn types(&self, a: TypeRef, b: TypeRef) -> bool {
        !self.compares_types || agree(a.name, b.name)
    }

    fn functions(&mut self, a: TypeRef, b: TypeRef) -> bool {
        if a == b || !self.met.insert((a.id, b.id)) {
            return true;
        }
        let instances = Instance::of(a).zip(Instance::of(b));
        self.types(a, b) && instances.is_none_or(|(a, b)| self.instances(a, b))
    }

    fn instances(&mut self, a: &Instance, b: &Instance) -> bool {
        (0..)
            .zip(a.facts.iter().zip(&b.facts))
            .all(|(index, (x, y))| {
                let are_constants = matches!((x, y), (Fact::Constant(..), Fact::Constant(..)));
                self.facts(*x, *y) && (!are_constants || (self.is_same_constant)([a, b], index))
            })
    }

    fn facts(&mut self, a: Fact, b: Fact) -> bool {
        match (a, b) {
            (Fact::Type(a), Fact::Type(b)) => self.types(a.get(), b.get()),
            (Fact::Described(a), Fact::Described(b)) => self.types(a().ty, b().ty),
            (Fact::Constant(x, _), Fact::Constant(y, _)) => self.types(x().ty, y().ty),
            (Fact::Measure(x, _), Fact::Measure(y, _)) => agree(x.item().name, y.item().name),
            (Fact::Call(a), Fact::Call(b)) | (Fact::Protocol(a, _), Fact::Protocol(b, _)) => {
                self.functions(a.item(), b.item())
            }
            (Fact::Method(a), Fact::Method(b)) => {
                self.functions(a.call.item(), b.call.item()) && self.facts(a.revealed, b.revealed)
            }
            _ => true,
        }
    }
}
