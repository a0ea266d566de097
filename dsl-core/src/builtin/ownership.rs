//! What `core`'s functions may do with a value that has a `Drop`.
//!
//! Most of them are written here as if no value had one, and would lose it or drop it out of turn.

use super::{Builtin, library_function};
use crate::eval::{Evaluator, Flow, Value};
use crate::types::Kind;

impl Evaluator<'_> {
    /// Calls a function of `core` in a kernel that has such values, unless it could get one wrong.
    pub(super) fn minding_drops(&mut self, call: &Builtin, arguments: Vec<Value>) -> Flow<Value> {
        let &Builtin { owner, name, .. } = call;
        if let Some(owned) = arguments
            .iter()
            .find(|argument| self.may_get_drop(argument))
        {
            let is_own = owned.kind().and_then(Kind::user).is_some();
            match (owner, name) {
                ("mem", "drop") => self.drop_value(owned.clone())?,
                ("mem", "forget")
                | ("mem" | "Cell", "replace")
                | ("Cell", "new" | "into_inner") => {}
                ("IntoIterator" | "From" | "Into", _) if is_own => {}
                ("Option" | "Result", _) if library_function(owner, name).is_some() => {}
                // These only store it, so it cannot gain one while they have it.
                ("MaybeUninit" | "Cell" | "ptr", _) | (_, "write") if !owned.has_drop() => {}
                _ => return self.cannot_follow_drop(&format!("`{name}`")),
            }
        }
        // These keep each value that they overwrite.
        let permutes = matches!(
            name,
            "replace"
                | "reverse"
                | "rotate_left"
                | "rotate_right"
                | "swap"
                | "swap_with_slice"
                | "take"
        );
        let outer = std::mem::replace(&mut self.owners.is_unaware, !permutes);
        let had_received = std::mem::take(&mut self.owners.has_received);
        let result = self.core_function(call, arguments);
        self.owners.is_unaware = outer;
        let has_received = std::mem::replace(&mut self.owners.has_received, had_received);
        match result? {
            value if has_received && !value.has_drop() => {
                self.cannot_follow_drop(&format!("`{name}`"))
            }
            value => Ok(value),
        }
    }
}
