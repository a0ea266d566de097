//! What tells one of the program's types from every other.

use crate::name::{Name, Term, Ty};
use std::any::TypeId;

/// What can be learnt of any type, with no bound on it.
#[derive(Clone, Copy, Debug)]
pub struct TypeRef {
    pub(crate) id: TypeId,
    pub(crate) name: Name,
    pub(crate) size: u64,
    pub(crate) align: u64,
    pub(crate) needs_drop: bool,
}

impl TypeRef {
    /// Identifies `T`, apart from its lifetimes.
    pub fn of<T>() -> Self {
        let size = size_of::<T>() as u64;
        let align = align_of::<T>() as u64;
        Self {
            id: typeid::of::<T>(),
            name: std::any::type_name::<T>(),
            size,
            align,
            needs_drop: std::mem::needs_drop::<T>(),
        }
    }

    /// The identity alone.
    pub fn id(&self) -> TypeId {
        self.id
    }

    pub(crate) fn term(&self) -> Ty {
        Term::of(self.name)
    }
}

impl PartialEq for TypeRef {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for TypeRef {}
