//! Instances of one function that differ only in their closures.
//!
//! A probe has its own copy of each closure, and `core` has closures of its own. Names cannot tell the closures of one
//! function apart, but a closure is a value that carries its code. So any instance will do, provided that rustc inferred
//! the same in all of them.

use super::{Fact, Instance, registry};
use crate::name::agree;
use crate::types::{Shape, TypeRef, TypeTable};
use std::any::TypeId;
use std::collections::HashSet;

impl Instance {
    /// The instances whose names are this one's, closures and all.
    pub(crate) fn twins(&self) -> impl Iterator<Item = &'static Self> {
        registry().twins(self.item.name).iter().filter_map(|item| Self::of(*item))
    }

    /// Whether two instances of one method would be evaluated alike. If the method has generics, they may differ, since
    /// the library passes values for them that no type is asked of.
    pub(crate) fn is_interchangeable_with(&self, other: &Self) -> bool {
        let is_generic = self.item.term().path().is_some_and(|path| !path.arguments.is_empty());
        Comparison { compares_types: !is_generic, met: HashSet::new() }.functions(self.item, other.item)
    }
}

struct Comparison {
    compares_types: bool,
    met: HashSet<(TypeId, TypeId)>,
}

impl Comparison {
    fn types(&self, a: TypeRef, b: TypeRef) -> bool {
        !self.compares_types || agree(a.name, b.name)
    }

    fn functions(&mut self, a: TypeRef, b: TypeRef) -> bool {
        if a == b || !self.met.insert((a.id, b.id)) {
            return true;
        }
        let instances = Instance::of(a).zip(Instance::of(b));
        self.types(a, b) && instances.is_none_or(|(a, b)| a.facts.iter().zip(&b.facts).all(|(a, b)| self.facts(*a, *b)))
    }

    fn facts(&mut self, a: Fact, b: Fact) -> bool {
        match (a, b) {
            (Fact::Type(a), Fact::Type(b)) => self.types(a(), b()),
            (Fact::Described(a), Fact::Described(b)) => self.types(a().ty, b().ty),
            (Fact::Constant(x, _), Fact::Constant(y, _)) => {
                self.types(x().ty, y().ty) && number_bytes(a) == number_bytes(b)
            }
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

/// The value of a constant that is a number.
fn number_bytes(fact: Fact) -> Option<Vec<u8>> {
    let Fact::Constant(describe, lend) = fact else { return None };
    let host = TypeTable::default().resolve(&describe());
    let mut bytes = None;
    if let Shape::Scalar(_) = host.shape {
        // SAFETY: the probe lends the address of a value of the type that it describes, which has no padding.
        lend(&mut |at| bytes = Some(unsafe { std::slice::from_raw_parts(at.cast(), host.ty.size as usize) }.to_vec()));
    }
    bytes
}
