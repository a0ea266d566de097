//! Instances of one function that differ only in their closures.
//!
//! A probe has its own copy of each closure, so the `Iterator` of a struct that holds one is only registered for the
//! original. Names cannot tell the closures of one function apart, but a closure is a value that carries its code: any
//! instance will do, provided that rustc inferred the same in all of them.

use super::{Fact, Instance};
use crate::name::agree;
use crate::types::{HostType, Shape, TypeRef};
use std::any::TypeId;
use std::collections::HashSet;

impl Instance {
    /// Whether the two would be evaluated alike.
    pub(crate) fn is_twin_of(&self, other: &Self) -> bool {
        Comparison::default().functions(self.item, other.item)
    }
}

/// Holds the pairs of functions that it has met.
#[derive(Default)]
struct Comparison(HashSet<(TypeId, TypeId)>);

impl Comparison {
    fn functions(&mut self, a: TypeRef, b: TypeRef) -> bool {
        if a == b || !self.0.insert((a.id, b.id)) {
            return true;
        }
        agree(a.name, b.name)
            && Instance::of(a).zip(Instance::of(b)).is_none_or(|(a, b)| {
                a.types.iter().zip(&b.types).all(|(a, b)| agree(a.name, b.name))
                    && a.facts.facts.iter().zip(&b.facts.facts).all(|(a, b)| self.facts(*a, *b))
            })
    }

    fn facts(&mut self, a: Fact, b: Fact) -> bool {
        let types = |a: fn() -> HostType, b: fn() -> HostType| agree(a().ty.name, b().ty.name);
        match (a, b) {
            (Fact::Function(a), Fact::Function(b)) => self.functions(a(), b()),
            (Fact::Builtin { result: a, accumulator: x, .. }, Fact::Builtin { result: b, accumulator: y, .. }) => {
                types(a, b) && x.zip(y).is_none_or(|(x, y)| self.functions(x().function, y().function))
            }
            (Fact::Type(a), Fact::Type(b)) => types(a, b),
            (Fact::Constant(x, _), Fact::Constant(y, _)) => types(x, y) && number_bytes(a) == number_bytes(b),
            (Fact::Primitive(a), Fact::Primitive(b)) => a == b,
            _ => true,
        }
    }
}

/// The value of a constant that is a number.
fn number_bytes(fact: Fact) -> Option<Vec<u8>> {
    let Fact::Constant(describe, lend) = fact else { return None };
    let (host, mut bytes) = (crate::types::TypeTable::default().resolve(&describe()), None);
    if let Shape::Scalar(_) = host.shape {
        // SAFETY: the probe lends the address of a value of the type that it describes, which has no padding.
        lend(&mut |at| bytes = Some(unsafe { std::slice::from_raw_parts(at.cast(), host.ty.size as usize) }.to_vec()));
    }
    bytes
}
