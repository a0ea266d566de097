//! What `core`'s functions may be given of a value that has a `Drop`.
//!
//! Most of them are written here as if no value had one, and would lose it or drop it out of turn.

use super::{Builtin, Found, library_function};
use crate::eval::{Evaluator, Value};
use crate::types::{Kind, PointerKind};

impl Evaluator<'_> {
    /// Runs `drop` and `forget` on such a value, and refuses a call that could get it wrong.
    pub(super) fn handed_to_core(&mut self, call: &Builtin, arguments: &[Value]) -> Found {
        if !self.lessons.has_drops {
            return Ok(None);
        }
        let &Builtin { owner, name, .. } = call;
        let overwrites = ["clone_from", "fill", "write"]
            .iter()
            .any(|word| name.starts_with(word));
        let is_at_stake = |argument: &Value| match argument {
            Value::Pointer(pointer) => {
                overwrites
                    && pointer.kind != PointerKind::Shared
                    && self.type_at(&pointer.place).has_drop()
            }
            value => value.has_drop(),
        };
        if !arguments.iter().any(is_at_stake) {
            return Ok(None);
        }
        match (owner, name, arguments) {
            ("mem", "drop", [value]) => self.drop_value(value.clone())?,
            ("mem", "forget", _) => {}
            ("mem", "replace", _) => return Ok(None),
            ("IntoIterator", _, [own]) if own.kind().and_then(Kind::user).is_some() => {
                return Ok(None);
            }
            ("Option" | "Result", ..) if library_function(owner, name).is_some() => {
                return Ok(None);
            }
            _ => return self.cannot_follow_drop(&format!("`{name}`")),
        }
        Ok(Some(Value::unit()))
    }
}
