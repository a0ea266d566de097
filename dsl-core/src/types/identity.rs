//! What tells one of the program's types from every other.

use crate::name::{Name, Term, Ty};
use crate::probe::ZeroSized;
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
trait Identified: Sync {
    fn identity(&self) -> TypeRef
    where
        Self: 'static;
}

/// rustc compiles this for each type in a program's device code. One constant costs it less than a
/// call for each field, which is why `typeid::of` is not used here.
impl<T> Identified for PhantomData<fn() -> T> {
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

struct Told<F>(PhantomData<fn() -> F>);

impl<F: Fn() -> TypeRef> Identified for Told<F> {
    fn identity(&self) -> TypeRef {
        F::CONJURED()
    }
}

/// Leads to a [`TypeRef`], which no constant can hold, since `type_name` is not `const`.
#[derive(Clone, Copy)]
pub struct LazyType(&'static dyn Identified);

impl LazyType {
    pub(crate) const fn of<T>() -> Self {
        Self::new(&PhantomData::<fn() -> T>)
    }

    /// The type that a closure gives. rustc so compiles that, and all that it uses.
    pub(crate) const fn from_fn<F: Fn() -> TypeRef>(_: &F) -> Self {
        Self::new(&Told::<F>(PhantomData))
    }

    const fn new(marker: &dyn Identified) -> Self {
        // SAFETY: each marker is a constant with no bytes, so nothing outlives its lifetimes.
        Self(unsafe { std::mem::transmute::<&dyn Identified, &'static dyn Identified>(marker) })
    }

    pub(crate) fn get(self) -> TypeRef {
        self.0.identity()
    }

    pub(crate) fn term(self) -> Ty {
        self.get().term()
    }
}

impl TypeRef {
    /// Identifies `T`, apart from its lifetimes.
    pub fn of<T>() -> Self {
        const { LazyType::of::<T>() }.get()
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
