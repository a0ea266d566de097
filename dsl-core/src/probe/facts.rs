//! What a probe reports.

use super::Shown;
use crate::types::{HostType, LazyType, TypeRef};
use std::any::TypeId;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use warpsmith_tree::Local;

/// One of rustc's answers.
#[derive(Clone, Copy)]
pub enum Fact {
    Type(LazyType),
    /// A type with its structure, as far as the bounds in scope show it.
    Described(fn() -> HostType),
    /// Its type, and a function that lends out its address.
    Constant(fn() -> HostType, Lender),
    /// The answer to a question of yes or no.
    Holds(bool),
    Format(fn(&[Shown]) -> String),
    /// A type, and whether the value at an address is the variant that a path names.
    Test(fn() -> HostType, unsafe fn(*const ()) -> bool),
    /// A call by path, or an operator.
    Call(&'static CallFacts),
    /// A call of a function that takes nothing, and a way to run it if it is `size_of` or the like.
    Measure(&'static CallFacts, fn() -> usize),
    Method(&'static MethodFacts),
    /// `into_iter` and `next` for a loop, or `index` and any `index_mut` for an index.
    Protocol(&'static CallFacts, Option<&'static CallFacts>),
    /// A function that is there to be compiled, with all that it calls, and not to be called.
    Compiled(unsafe fn()),
    /// There is nothing to tell, or rustc could not.
    Nothing,
}

pub type Lender = fn(&mut dyn FnMut(*const ()));

/// The function that rustc chose for a call.
pub struct CallFacts {
    pub(crate) item: LazyType,
    /// The types that its arguments are coerced to.
    pub(crate) parameters: &'static [LazyType],
    pub(crate) result: LazyType,
}

impl CallFacts {
    pub(crate) fn item(&self) -> TypeRef {
        self.item.get()
    }
}

pub struct MethodFacts {
    pub(crate) call: CallFacts,
    /// A reference to the receiver as it is written, before rustc borrows or dereferences it.
    pub(crate) receiver: LazyType,
    /// Whether rustc has confirmed that no method comes first by an earlier type for `self`.
    pub(crate) is_first: bool,
    /// Whether the receiver is one of the program's or `core`'s named types, and no type parameter.
    pub(crate) is_nominal: bool,
    /// Whether it is a number of a type that rustc did not know yet, and the method has the name of
    /// a number's own.
    pub(crate) is_pending: bool,
    /// Whether it is declared to return an `impl Trait`.
    pub(crate) is_opaque: bool,
    /// What else the compiler needs for this method of `core`.
    pub(crate) revealed: Fact,
}

/// The tables of one monomorphisation.
pub struct Facts {
    pub(super) tree: &'static [u8],
    pub(super) module: &'static str,
    pub(super) locals: &'static [Local],
    pub(super) list: Vec<Fact>,
    /// The types in the plain copy of the body.
    pub(super) plain: Vec<Fact>,
    pub(super) membership: Membership,
}

impl Facts {
    pub fn new(
        tree: &'static [u8],
        module: &'static str,
        locals: &'static [Local],
        packs: &[&[Fact]],
        membership: Membership,
    ) -> Self {
        Self {
            tree,
            module,
            locals,
            list: packs.concat(),
            plain: Vec::new(),
            membership,
        }
    }

    pub fn with_plain(self, packs: &[&[Fact]]) -> Self {
        Self {
            plain: packs.concat(),
            ..self
        }
    }
}

/// What a method tells of the trait's `impl` that it is in.
#[derive(Clone, Copy)]
pub struct Membership {
    /// The implementing type, without its references.
    pub(crate) implementor: Option<TypeId>,
    /// The names of all the methods there.
    pub(crate) methods: &'static [&'static str],
    /// For an iterator: whether the type implements `FusedIterator`.
    pub(crate) is_fused: bool,
}

impl Membership {
    pub const NONE: Self = Self {
        implementor: None,
        methods: &[],
        is_fused: false,
    };

    pub fn of<T: ?Sized>(methods: &'static [&'static str], is_fused: bool) -> Self {
        Self {
            implementor: Some(typeid::of::<T>()),
            methods,
            is_fused,
        }
    }
}

/// Whether `T` implements `FusedIterator`. No bound can ask that of a type parameter, but `fuse`
/// behaves differently.
pub fn is_fused<T: ?Sized>() -> bool {
    struct Relapsing<T: ?Sized>(bool, PhantomData<T>);
    impl<T: ?Sized> Iterator for Relapsing<T> {
        type Item = ();

        fn next(&mut self) -> Option<()> {
            std::mem::replace(&mut self.0, true).then_some(())
        }
    }
    impl<T: FusedIterator + ?Sized> FusedIterator for Relapsing<T> {}

    let mut fused = Relapsing::<T>(false, PhantomData).fuse();
    fused.next().or(fused.next()).is_some()
}

/// Lists, at compile time, which local each use means.
pub struct Uses<const N: usize> {
    pub locals: [Local; N],
    seen: usize,
}

impl<const N: usize> Uses<N> {
    pub const NONE: Self = Self {
        locals: [0; N],
        seen: 0,
    };

    pub const fn see(&mut self, mut locals: &[i128]) {
        while let [local, rest @ ..] = locals {
            self.locals[self.seen] = *local as Local;
            self.seen += 1;
            locals = rest;
        }
    }
}
