//! What tells one of the program's types from every other.

use crate::name::{Name, Term, Ty};
use std::any::TypeId;
use std::marker::PhantomData;

/// What can be learnt of any type, with no bound on it.
#[derive(Clone, Copy, Debug)]
pub struct TypeRef {
    pub(crate) id: TypeId,
    pub(crate) name: Name,
    pub(crate) size: u64,
    pub(crate) align: u64,
    pub(crate) needs_drop: bool,
}

/// A `TypeId` can only be had of a `'static` type. A trait object lets any other claim to be one,
/// since no code depends on a lifetime.
trait Identified {
    fn identity(&self) -> TypeRef
    where
        Self: 'static;
}

/// rustc compiles this for each type in a program's device code. One constant costs it less than a
/// call for each field, which is why `typeid::of` is not used here.
impl<T> Identified for PhantomData<T> {
    fn identity(&self) -> TypeRef
    where
        Self: 'static,
    {
        TypeRef {
            name: std::any::type_name::<T>(),
            ..const {
                TypeRef {
                    id: TypeId::of::<T>(),
                    name: "",
                    size: size_of::<T>() as u64,
                    align: align_of::<T>() as u64,
                    needs_drop: std::mem::needs_drop::<T>(),
                }
            }
        }
    }
}

impl TypeRef {
    /// Identifies `T`, apart from its lifetimes.
    pub fn of<T>() -> Self {
        let marker: &dyn Identified = &PhantomData::<T>;
        // SAFETY: there is no value of `T` to outlive its lifetimes.
        unsafe { std::mem::transmute::<&dyn Identified, &(dyn Identified + 'static)>(marker) }
            .identity()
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
