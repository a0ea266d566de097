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
        by_reference: bool,
        inner: Option<Box<Pat>>,
    },
    /// A place on the left of a destructuring assignment.
    Assign(Expr),
    Equal(Bound),
    /// A unit variant, by its name.
    Variant(String),
    Range {
        start: Option<Bound>,
        end: Option<Bound>,
        inclusive: bool,
    },
    Reference(Box<Pat>),
    /// A tuple, a tuple struct or a variant. `rest` is where `..` stands.
    Tuple {
        name: Option<Constructor>,
        items: Vec<Pat>,
        rest: Option<usize>,
    },
    Struct {
        name: String,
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

/// The tuple struct or variant in a pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Constructor {
    Spelled(String),
    /// Its function item, since an import may have renamed it.
    Resolved(FactIndex),
}
