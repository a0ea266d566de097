//! What is to become of an expression's value.
//!
//! rustc coerces each arm of an `if` or a `match` before the arms meet, and so must we. So the type
//! that is expected is passed down to each expression that gives a value, and applied there.

use super::{Evaluator, Flow, JoinId, Value};
use crate::name::Ty;
use crate::types::{Core, Kind, TypeRef};

#[derive(Clone, Copy, Default)]
pub struct Goal {
    /// The type that rustc coerces it to.
    pub ty: Option<Ty>,
    /// Where to jump if it is `None`. So the paths that give `Some` never meet those that do not.
    pub none: Option<JoinId>,
    pub is_discarded: bool,
}

impl Goal {
    pub const FREE: Self = Self {
        ty: None,
        none: None,
        is_discarded: false,
    };
    pub const DISCARD: Self = Self {
        is_discarded: true,
        ..Self::FREE
    };

    pub fn of(ty: Ty) -> Self {
        Self {
            ty: Some(ty),
            ..Self::FREE
        }
    }

    /// For a part of the value, whose type `select` finds in that of the whole.
    pub fn part(self, select: impl FnOnce(Ty) -> Option<Ty>) -> Self {
        Self {
            ty: self.ty.and_then(select),
            none: None,
            ..self
        }
    }
}

impl Evaluator<'_> {
    /// The goal of coercing to a type that a fact gives. The library's types are placeholders, so
    /// it has none.
    pub(super) fn expecting(&self, ty: impl FnOnce() -> TypeRef) -> Goal {
        if self.in_library() {
            Goal::FREE
        } else {
            Goal::of(ty().term())
        }
    }

    pub(super) fn deliver(&mut self, mut value: Value, goal: Goal) -> Flow<Value> {
        if goal.is_discarded {
            return Ok(Value::unit());
        }
        if let Some(ty) = goal.ty {
            value = self.coerce(value, ty)?;
        }
        match goal.none {
            Some(none) if matches!(value.kind(), Some(Kind::Core(Core::Option))) => {
                self.require_some(&value, none).map(Value::some)
            }
            _ => Ok(value),
        }
    }
}
