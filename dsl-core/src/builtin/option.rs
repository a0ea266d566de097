//! Takes apart an `Option`, a `Result` or a `ControlFlow`.

use super::{Builtin, Found};
use crate::eval::{Evaluator, Flow, JoinId, Place, Value};
use crate::ir::Num;
use crate::types::{Core, Kind, PointerKind, Type};

impl Evaluator<'_> {
    /// The methods of `Option` that need the type of a value which it may lack.
    pub(super) fn option_method(&mut self, call: &Builtin, option: &Value) -> Found {
        let (Some(result), "as_slice" | "as_mut_slice" | "get_or_insert_default") =
            (call.site.result(), call.name)
        else {
            return Ok(None);
        };
        let ref result @ Type::Pointer(ref pointer) =
            Type::named(result.term(), &self.lessons.types)
        else {
            return Ok(None);
        };
        let place = self.referent_place(option)?;
        let value = self.read(&place)?;
        let payload = |this: &mut Self| {
            let variant = this.field(&place, 2)?;
            this.field(&variant, 0)
        };
        if pointer.is_slice {
            let one = |this: &mut Self, _| {
                let only = payload(this).and_then(|only| this.address(&only))?;
                let slice = Place::slice_at(only, Num::usize(1));
                Ok(Value::pointer(slice, pointer.kind))
            };
            return self
                .either(&value, one, |this, _| this.default(result))
                .map(Some);
        }
        let fill = |this: &mut Self, _| {
            let made = this.default(&pointer.pointee)?;
            this.write(&place, Value::some(made))
                .map(|()| Value::unit())
        };
        self.either(&value, |_, _| Ok(Value::unit()), fill)?;
        Ok(Some(Value::pointer(payload(self)?, PointerKind::Mutable)))
    }

    /// Whether it is `Some` or `Ok`, what that holds, and what `Err` holds.
    pub fn open(&mut self, value: &Value) -> Flow<(Num, Option<Value>, Option<Value>)> {
        let record = self.fields(value)?;
        let good = usize::from(record.kind == Kind::Core(Core::Option));
        let payload = |variant: usize| match record.fields.get(variant + 1) {
            Some(Value::Record(tuple)) => {
                Some(tuple.fields.first().cloned().unwrap_or_else(Value::unit))
            }
            _ => None,
        };
        let tag = self.num(&record.fields[0])?;
        let success = payload(good);
        let failure = payload(1 - good);
        let succeeded = if success.is_some() && failure.is_some() {
            self.ir.equal(tag, Num::tag(good))
        } else {
            Num::bool(success.is_some())
        };
        Ok((succeeded, success, failure))
    }

    /// Branches on an `Option` or a `Result`. For `None`, `failure` is given `()`.
    pub fn either(
        &mut self,
        value: &Value,
        success: impl FnOnce(&mut Self, Value) -> Flow<Value>,
        failure: impl FnOnce(&mut Self, Value) -> Flow<Value>,
    ) -> Flow<Value> {
        let (succeeded, good, bad) = self.open(value)?;
        self.branch(
            succeeded,
            |this| success(this, good.unwrap_or(Value::UNSET)),
            |this| failure(this, bad.unwrap_or(Value::UNSET)),
        )
    }

    /// What is in `Some`. On `None` it jumps to `otherwise`.
    pub fn require_some(&mut self, option: &Value, otherwise: JoinId) -> Flow<Value> {
        let (present, value, _) = self.open(option)?;
        self.require(present, otherwise)
            .map(|()| value.unwrap_or(Value::UNSET))
    }
}
