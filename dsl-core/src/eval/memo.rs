//! Remembers the results of calls that had no effect.
//!
//! The layout algebra is such calls, and a kernel makes the same ones again and again: for each use
//! of a tile, and in each pass over a loop. A call that writes no IR and is lent nothing to change
//! gives the same result for the same arguments. That holds for dynamic ones too, since no
//! register's number is used twice.

use super::{Evaluator, Flow, Place, Value};
use crate::ir::Operand;
use crate::probe::Instance;
use crate::types::PointerKind;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use std::hash::Hasher;

/// A function is looked up only once a call of it has taken this many steps, since the lookup reads
/// all its arguments.
const WORTHWHILE_STEPS: u64 = 60;

#[derive(Default)]
pub struct Memo {
    /// By address.
    costly: FxHashSet<usize>,
    /// By the function and a hash of its arguments, which are kept too.
    results: FxHashMap<(usize, u64), (Vec<Value>, Value)>,
}

/// Adds a value to the hash, unless it leads to a variable or to anything else that could change
/// unseen.
fn absorb(value: &Value, hasher: &mut FxHasher) -> Option<()> {
    match value {
        Value::Num(num) => hasher.write_u64(match num.operand {
            Operand::Known(bits) => bits as u64,
            Operand::Register(number) => !u64::from(number),
            Operand::Hole => return None,
        }),
        Value::Record(record) if record.kind.is_mutable_inside() => return None,
        Value::Record(record) => {
            return record
                .fields
                .iter()
                .try_for_each(|field| absorb(field, hasher));
        }
        Value::Pointer(pointer) => {
            return (matches!(pointer.place, Place::Memory(_)) || value.is_known()).then_some(());
        }
        Value::Stored(_) | Value::Alias(_) => return None,
        Value::Absent(_) | Value::Function(_) => {}
    }
    Some(())
}

impl Evaluator<'_> {
    /// The arguments, with each shared reference to a variable replaced by one to its value, and
    /// their hash.
    fn snapshot(&self, arguments: &[Value]) -> Option<(Vec<Value>, u64)> {
        let mut hasher = FxHasher::default();
        let values = arguments.iter().map(|argument| {
            let shared = argument
                .referent()
                .filter(|pointer| pointer.kind == PointerKind::Shared);
            let referent = shared.and_then(|pointer| self.peek(&pointer.place));
            absorb(referent.unwrap_or(argument), &mut hasher)?;
            let constant =
                |value: &Value| Value::pointer(Place::constant(value.clone()), PointerKind::Shared);
            Some(referent.map_or_else(|| argument.clone(), constant))
        });
        Some((values.collect::<Option<_>>()?, hasher.finish()))
    }

    /// `call`, unless its result is remembered.
    pub(super) fn remembering(
        &mut self,
        instance: &'static Instance,
        arguments: Vec<Value>,
        call: impl FnOnce(&mut Self, Vec<Value>) -> Flow<Value>,
    ) -> Flow<Value> {
        let function = std::ptr::from_ref(instance).addr();
        let snapshot = self
            .memo
            .costly
            .contains(&function)
            .then(|| self.snapshot(&arguments))
            .flatten();
        if let Some((values, hash)) = &snapshot
            && let Some((_, result)) = self
                .memo
                .results
                .get(&(function, *hash))
                .filter(|(known, _)| known == values)
        {
            return Ok(result.clone());
        }
        let steps = self.steps;
        let written = self.ir.written();
        let result = call(self, arguments)?;
        if self.steps - steps >= WORTHWHILE_STEPS && self.ir.written() == written {
            self.memo.costly.insert(function);
            // The key does not say where a referent is.
            let shows_place = self.lessons.shows_addresses && result.holds_pointer();
            let is_kept = !shows_place && absorb(&result, &mut FxHasher::default()).is_some();
            if let Some((values, hash)) = snapshot.filter(|_| is_kept) {
                self.memo
                    .results
                    .insert((function, hash), (values, result.clone()));
            }
        }
        Ok(result)
    }
}
