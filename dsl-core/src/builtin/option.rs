//! The methods of `Option` and `Result`.

use super::Found;
use crate::eval::{Evaluator, Flow, JoinId, Place, Value};
use crate::ir::Num;
use crate::name::{self, Name};
use crate::types::{Core, Kind, PointerKind, Type};

impl Evaluator<'_> {
    /// Whether it is `Some` or `Ok`, what that holds, and what `Err` holds.
    pub fn open(&mut self, value: &Value) -> Flow<(Num, Option<Value>, Option<Value>)> {
        let record = self.fields(value)?;
        let good = usize::from(record.kind == Kind::Core(Core::Option));
        let payload = |variant: usize| match record.fields.get(variant + 1) {
            Some(Value::Record(tuple)) => Some(tuple.fields.first().cloned().unwrap_or_else(Value::unit)),
            _ => None,
        };
        let (tag, success, failure) = (self.num(&record.fields[0])?, payload(good), payload(1 - good));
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
    pub(super) fn require_some(&mut self, option: &Value, otherwise: JoinId) -> Flow<Value> {
        let (present, value, _) = self.open(option)?;
        self.require(present, otherwise).map(|()| value.unwrap_or(Value::UNSET))
    }

    /// The `None` of the type called `option`.
    pub(super) fn none_of(&self, option: Name) -> Value {
        Value::none(
            name::arguments(option)
                .1
                .first()
                .map_or(Type::Unknown, |payload| Type::named(payload, &self.lessons.types)),
        )
    }

    pub(super) fn option_method(&mut self, name: &str, arguments: &[Value], result: Name) -> Found {
        let (receiver, rest) = (&arguments[0], &arguments[1..]);
        let value = self.peel(receiver.clone())?;
        let (is_option, none) = (value.kind() == Some(&Kind::Core(Core::Option)), self.none_of(result));
        let wrap = |inner| if is_option { Value::some(inner) } else { Value::ok(inner) };
        let keep = |_: &mut Self, inner| Ok(inner);
        let pass_on = |_: &mut Self, error| Ok(if is_option { none.clone() } else { Value::err(error) });
        let recover =
            |this: &mut Self, function, error| this.call_once(function, if is_option { vec![] } else { vec![error] });
        Ok(Some(match (name, rest) {
            ("is_some" | "is_ok", []) => self.open(&value)?.0.into(),
            ("is_none" | "is_err", []) => self.open(&value).map(|(succeeded, ..)| self.ir.not(succeeded))?.into(),
            ("is_some_and" | "is_ok_and" | "is_none_or", [test]) => self.either(
                &value,
                |this, inner| this.call_once(test, vec![inner]),
                |_, _| Ok(Num::bool(name == "is_none_or").into()),
            )?,
            ("unwrap" | "expect", _) => {
                self.either(&value, keep, |this, error| this.unwrap_failed(is_option, rest.first(), error))?
            }
            ("unwrap_or", [other]) => self.either(&value, keep, |_, _| Ok(other.clone()))?,
            ("unwrap_or_else", [make]) => self.either(&value, keep, |this, error| recover(this, make, error))?,
            ("unwrap_or_default", []) => self.either(&value, keep, |this, _| this.default_of(result, None))?,
            ("map", [function]) => {
                self.either(&value, |this, inner| this.call_once(function, vec![inner]).map(wrap), pass_on)?
            }
            ("map_err", [function]) => self.either(
                &value,
                |_, inner| Ok(wrap(inner)),
                |this, error| recover(this, function, error).map(Value::err),
            )?,
            ("map_or", [other, function]) => {
                self.either(&value, |this, inner| this.call_once(function, vec![inner]), |_, _| Ok(other.clone()))?
            }
            ("map_or_else", [make, function]) => self.either(
                &value,
                |this, inner| this.call_once(function, vec![inner]),
                |this, error| recover(this, make, error),
            )?,
            ("and", [other]) => self.either(&value, |_, _| Ok(other.clone()), pass_on)?,
            ("and_then", [function]) => {
                self.either(&value, |this, inner| this.call_once(function, vec![inner]), pass_on)?
            }
            ("flatten", []) => self.either(&value, keep, pass_on)?,
            ("or", [other]) => self.either(&value, |_, inner| Ok(wrap(inner)), |_, _| Ok(other.clone()))?,
            ("or_else", [make]) => {
                self.either(&value, |_, inner| Ok(wrap(inner)), |this, error| recover(this, make, error))?
            }
            ("ok", []) => self.either(&value, |_, inner| Ok(Value::some(inner)), |_, _| Ok(none.clone()))?,
            ("err", []) => self.either(&value, |_, _| Ok(none.clone()), |_, error| Ok(Value::some(error)))?,
            ("ok_or", [error]) => {
                self.either(&value, |_, inner| Ok(Value::ok(inner)), |_, _| Ok(Value::err(error.clone())))?
            }
            ("ok_or_else", [make]) => self.either(
                &value,
                |_, inner| Ok(Value::ok(inner)),
                |this, _| this.call_once(make, vec![]).map(Value::err),
            )?,
            ("copied" | "cloned", []) => {
                self.either(&value, |this, inner| this.copy_item(&inner, name == "cloned").map(wrap), pass_on)?
            }
            ("filter" | "zip", [other]) => {
                let found = |this: &mut Self, failed| {
                    let inner = this.require_some(&value, failed)?;
                    if name == "zip" {
                        return Ok(Value::some(Value::tuple([inner, this.require_some(other, failed)?])));
                    }
                    let test = this.temporary(other.clone())?;
                    this.accepts(&test, &inner).and_then(|kept| this.require(kept, failed)).map(|()| Value::some(inner))
                };
                self.attempt(found, |_| Ok(none.clone()))?
            }
            ("take" | "replace", _) => {
                let place = self.subject(receiver)?;
                self.write(&place, rest.first().cloned().map_or(none, Value::some)).map(|()| value)?
            }
            ("as_ref" | "as_mut", []) => {
                let (place, kind) = (self.subject(receiver)?, PointerKind::reference(name == "as_mut"));
                self.either(
                    &value,
                    |this, _| this.borrow_payload(&place, usize::from(is_option), kind).map(wrap),
                    |this, _| {
                        if is_option { Ok(none.clone()) } else { this.borrow_payload(&place, 1, kind).map(Value::err) }
                    },
                )?
            }
            ("iter" | "iter_mut", []) => self.start_iterator(receiver.clone())?,
            ("insert" | "get_or_insert" | "get_or_insert_with", [given]) => {
                let place = self.subject(receiver)?;
                let vacant = if name == "insert" {
                    Num::TRUE
                } else {
                    self.open(&value).map(|(present, ..)| self.ir.not(present))?
                };
                self.when(vacant, |this| {
                    let inner = if name.ends_with("with") { this.call_once(given, vec![])? } else { given.clone() };
                    this.write(&place, Value::some(inner))
                })?;
                self.borrow_payload(&place, 1, PointerKind::Mutable)?
            }
            ("xor", [other]) => {
                let (first, second) = (self.open(&value)?.0, self.open(other)?.0);
                let alone = self.ir.differ(first, second);
                self.branch(alone, |this| this.choose(first, value, other.clone()), |_| Ok(none.clone()))?
            }
            ("is_err_and", [test]) => {
                self.either(&value, |_, _| Ok(Num::FALSE.into()), |this, error| recover(this, test, error))?
            }
            ("unwrap_err", []) => {
                self.either(&value, |this, _| this.panic("called `Result::unwrap_err()` on an `Ok` value"), keep)?
            }
            _ => return Ok(None),
        }))
    }

    fn borrow_payload(&mut self, place: &Place, variant: usize, kind: PointerKind) -> Flow<Value> {
        let payload = self.field(place, variant + 1)?;
        Ok(Value::pointer(self.field(&payload, 0)?, kind))
    }

    fn unwrap_failed(&mut self, is_option: bool, message: Option<&Value>, error: Value) -> Flow<Value> {
        let printable = !self.type_of(&error).any(&|ty| {
            matches!(ty, Type::Record(record) if !record.kind.derives("Debug")) || matches!(ty, Type::Pointer(_))
        });
        match message {
            None if is_option => self.panic("called `Option::unwrap()` on a `None` value"),
            None if printable => {
                self.panic_with(|v| format!("called `Result::unwrap()` on an `Err` value: {:?}", v[0]), &[error])
            }
            None => self.panic("called `Result::unwrap()` on an `Err` value"),
            Some(message) if printable && !is_option => {
                self.panic_with(|v| format!("{}: {:?}", v[0], v[1]), &[message.clone(), error])
            }
            Some(message) => self.panic_with(|v| v[0].to_string(), std::slice::from_ref(message)),
        }
    }

    /// What a reference points at, copied or cloned.
    pub(super) fn copy_item(&mut self, reference: &Value, clone: bool) -> Flow<Value> {
        let Some(pointer) = reference.referent() else { return self.bug("expected a reference") };
        let value = self.read(&self.resolve(pointer.place.clone()))?;
        if clone { self.clone_value(value) } else { Ok(value) }
    }
}
