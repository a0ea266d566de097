//! Patterns.

use crate::{Expr, FactIndex, Literal, Local, UseIndex};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A whole pattern, with the locals that it declares.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pattern {
    pub locals: Range<Local>,
    /// Whether it holds a `ref mut`.
    pub borrows_mutably: bool,
    pub root: Pat,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Pat {
    Wild,
    Bind {
        variable: Variable,
        mode: BindingMode,
        /// The type that rustc gives the variable.
        ty: Option<FactIndex>,
        inner: Option<Box<Pat>>,
    },
    /// A place on the left of a destructuring assignment, with its type.
    Assign(Expr, Option<FactIndex>),
    Equal(Bound),
    /// A unit variant in the library.
    Variant(String),
    Range {
        start: Option<Bound>,
        end: Option<Bound>,
        inclusive: bool,
    },
    Reference(Box<Pat>),
    /// A tuple, a tuple struct or a variant. `rest` is where `..` stands.
    Tuple {
        variant: Option<VariantName>,
        items: Vec<Pat>,
        rest: Option<usize>,
    },
    Struct {
        variant: VariantName,
        fields: Vec<(String, Pat)>,
    },
    /// `rest` is the item that takes the elements which the others leave.
    Slice {
        items: Vec<Pat>,
        rest: Option<usize>,
    },
    Or(Vec<Pat>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Variable {
    Declared(Local),
    /// In a later alternative of an or-pattern.
    Repeated(UseIndex),
}

/// A value in a pattern. A literal takes the type of what it is matched against.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Bound {
    Literal(Literal),
    Constant(FactIndex),
}

/// What a variable in a pattern is written with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BindingMode {
    /// Nothing, so it borrows if the pattern has looked through a reference.
    Inherited,
    Mut,
    Ref,
    RefMut,
}

/// The path before the fields of a pattern or a struct literal. An import may have renamed a
/// variant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VariantName {
    pub spelling: String,
    /// Its constructor, or a test for it. Without that, its fields must show which variant it is.
    pub resolved: Option<FactIndex>,
}
