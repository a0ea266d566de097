//! What a probe reports.

use super::{Pack, Shown, registry};
use crate::types::{HostType, TypeRef};
use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use warpsmith_tree::{Function, Local, TypeIndex};

#[derive(Clone, Copy)]
pub enum Fact {
    /// A function item: a marked function, a constructor or a function of `core`.
    Function(fn() -> TypeRef),
    Builtin {
        receiver: fn() -> TypeRef,
        result: fn() -> HostType,
        /// For `sum` and `product`.
        accumulator: Option<fn() -> Accumulator>,
    },
    Type(fn() -> HostType),
    /// Its type, and a function that lends out its address.
    Constant(fn() -> HostType, Lender),
    Primitive(bool),
    Format(fn(&[Shown]) -> String),
}

/// The function of `Sum` or `Product` that an iterator is handed to.
pub struct Accumulator {
    pub function: TypeRef,
    pub item: TypeRef,
}

pub type Lender = fn(&mut dyn FnMut(*const ()));

/// The tables of one monomorphisation.
pub struct Facts {
    tree: &'static [u8],
    /// For each use of a local, which it is.
    pub(crate) locals: &'static [Local],
    types: Vec<Pack>,
    pub(crate) facts: Vec<Fact>,
    /// In a trait's `impl`, the implementing type without its references.
    pub(crate) implementor: TypeId,
}

impl Facts {
    #[inline(always)]
    pub fn new<Implementor: ?Sized>(
        tree: &'static [u8],
        locals: &'static [Local],
        types: &[Pack],
        facts: &[Fact],
    ) -> Self {
        Self::gather(tree, locals, types, facts, typeid::of::<Implementor>())
    }

    fn gather(
        tree: &'static [u8],
        locals: &'static [Local],
        types: &[Pack],
        facts: &[Fact],
        implementor: TypeId,
    ) -> Self {
        Self { tree, locals, types: types.to_vec(), facts: facts.to_vec(), implementor }
    }
}

/// Fills in `Facts::locals` at compile time.
pub struct Uses<const N: usize> {
    pub locals: [Local; N],
    seen: usize,
}

impl<const N: usize> Uses<N> {
    pub const NONE: Self = Self { locals: [0; N], seen: 0 };

    pub const fn see(&mut self, mut locals: &[i128]) {
        while let [local, rest @ ..] = locals {
            self.locals[self.seen] = *local as Local;
            self.seen += 1;
            locals = rest;
        }
    }
}

/// A monomorphised device function. Each is made once and kept, as its machine code is.
pub struct Instance {
    pub(crate) item: TypeRef,
    pub(crate) tree: Function,
    pub(crate) facts: Facts,
    pub(super) types: Vec<TypeRef>,
}

impl Instance {
    /// The function with this item type, if it is marked.
    pub(crate) fn of(item: TypeRef) -> Option<&'static Self> {
        static INSTANCES: LazyLock<Mutex<HashMap<TypeId, &'static Instance>>> = LazyLock::new(Mutex::default);
        let mut instances = INSTANCES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(instance) = instances.get(&item.id) {
            return Some(instance);
        }
        let facts = registry().function(item.id)?();
        let types = facts.types.iter().flat_map(|pack| pack.map(|ty| ty())).collect();
        let instance = Box::leak(Box::new(Self { item, tree: Function::decode(facts.tree)?, facts, types }));
        instances.insert(item.id, instance);
        Some(instance)
    }

    pub(crate) fn ty(&self, index: TypeIndex) -> &TypeRef {
        &self.types[index as usize]
    }

    pub(crate) fn parameters(&self) -> impl Iterator<Item = &TypeRef> {
        self.tree.body.parameters.iter().map(|(_, ty)| self.ty(*ty))
    }
}
