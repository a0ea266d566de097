//! `From`, `Into`, `TryFrom` and `TryInto`. The two types say which conversion it is, and the value
//! does not.

use super::Builtin;
use super::wrapper::{Operand, wrap};
use crate::eval::{Evaluator, Flow, Value};
use crate::ir::Num;
use crate::name::{self, Name, Outline, Ty};
use crate::probe::{CallFacts, Instance, registry};
use crate::types::{Core, Kind, Scalar};

/// The marked `from` or `try_from` between two types.
fn marked(
    owner: Name,
    method: Name,
    [from, to]: [Ty; 2],
    facts: Option<&CallFacts>,
) -> Vec<&'static Instance> {
    let is_for = |item: &&crate::TypeRef| {
        item.term()
            .path()
            .is_some_and(|path| name::agree(path.parent().0.text, to.text))
    };
    let instances = registry()
        .methods(owner, method)
        .iter()
        .filter(is_for)
        .filter_map(|item| Instance::of(*item));
    let takes = |instance: &&Instance| {
        instance.parameters().all(|parameter| match facts {
            // Two types can have one name.
            Some(facts) => {
                parameter == facts.parameters[0].get() && instance.result() == facts.result.get()
            }
            None => parameter.name == from.text,
        })
    };
    instances.filter(takes).collect()
}

/// The integer, `char` or `bool` that a type is, or holds as a `NonZero`.
fn number_type(ty: Ty) -> Option<(Scalar, Option<Core>)> {
    match Core::NonZero.parts(ty) {
        Some(inside) => Some((inside[0].scalar()?, Some(Core::NonZero))),
        None => ty
            .scalar()
            .filter(|ty| !ty.is_float() && *ty != Scalar::Str)
            .map(|ty| (ty, None)),
    }
}

impl Evaluator<'_> {
    /// `None` if the conversion is not device code.
    fn call_from(
        &mut self,
        value: Value,
        types: [Ty; 2],
        facts: Option<&CallFacts>,
    ) -> Flow<Option<Value>> {
        let are_namesakes = types[0].text == types[1].text
            && facts.is_some_and(|facts| facts.parameters[0].get() != facts.result.get());
        match marked("From", "from", types, facts)[..] {
            [own] => self.invoke(own, vec![value], None).map(Some),
            [] if !are_namesakes => self.convert(value, types),
            _ => Ok(None),
        }
    }

    fn call_try_from(
        &mut self,
        value: Value,
        types: [Ty; 2],
        call: &Builtin,
    ) -> Flow<Option<Value>> {
        let outcomes = call
            .site
            .result()
            .and_then(|result| Core::Result.parts(result.term()));
        // `core` has a `TryFrom` for each `From`.
        let cannot_fail =
            outcomes.is_some_and(|outcomes| outcomes[1].of_core("convert", "Infallible").is_some());
        match marked("TryFrom", "try_from", types, call.site.facts)[..] {
            [own] => self.invoke(own, vec![value], None).map(Some),
            [] if cannot_fail => Ok(self.call_from(value, types, None)?.map(Value::ok)),
            [] => self.try_convert(value, types),
            _ => Ok(None),
        }
    }

    pub(super) fn conversion(&mut self, call: &Builtin, value: Value) -> Flow<Value> {
        let (Some(subject), Some(argument)) = call.operand_types() else {
            return self.bug("a conversion has no types");
        };
        let types = if call.owner.ends_with("From") {
            [argument, subject]
        } else {
            [subject, argument]
        };
        let is_fallible = call.owner.starts_with("Try");
        let owner = if is_fallible { "TryFrom" } else { "From" };
        let converted = match is_fallible {
            true => self.call_try_from(value, types, call)?,
            false => self.call_from(value, types, call.site.facts)?,
        };
        converted.map_or_else(
            || {
                let [from, to] = types.map(|ty| name::short(ty.text));
                self.refuse(format!(
                    "the conversion from `{from}` to `{to}` is not device code\n  \
                     help: if the `impl {owner}` is yours, mark it `#[device]`"
                ))
            },
            Ok,
        )
    }

    /// The conversions that `core` has. No other crate can have one between these types.
    fn convert(&mut self, value: Value, [from, to]: [Ty; 2]) -> Flow<Option<Value>> {
        let optional = |ty: Ty| Core::Option.parts(ty).map(|parts| parts[0]);
        Ok(Some(match (&value, &from.outline, &to.outline) {
            _ if from.text == to.text => value,
            (Value::Num(num), _, Outline::Scalar(to)) => self.ir.cast(*num, *to).into(),
            (Value::Record(nonzero), ..)
                if Core::NonZero.parts(from).is_some()
                    && let Some((ty, wrapper)) = number_type(to) =>
            {
                let number = self.num(&nonzero.fields[0])?;
                let number = self.ir.cast(number, ty);
                Operand { number, wrapper }.value()
            }
            _ if let Some(cell) = [Core::Cell, Core::Atomic].into_iter().find(|cell| {
                cell.parts(to)
                    .is_some_and(|inside| inside[0].text == from.text)
            }) =>
            {
                wrap(cell, value)
            }
            (Value::Record(tuple), Outline::Tuple(_), Outline::Array(..)) => {
                Value::record(Kind::Array, tuple.fields.clone())
            }
            (Value::Record(array), Outline::Array(..), Outline::Tuple(_)) => {
                Value::tuple(array.fields.clone())
            }
            _ if optional(to).is_some_and(|payload| payload.text == from.text) => {
                Value::some(value)
            }
            (_, Outline::Reference { mutable, pointee }, _)
                if optional(pointee).and(optional(to)).is_some() =>
            {
                self.library(
                    "Option",
                    if *mutable { "as_mut" } else { "as_ref" },
                    vec![value],
                    None,
                )?
            }
            _ => return Ok(None),
        }))
    }

    /// Whether a cast has kept a number, and made a valid value of it.
    fn is_preserved(&mut self, number: Num, converted: Num, is_nonzero: bool) -> Num {
        if converted.ty == Scalar::Char {
            return self.is_character(number);
        }
        let back = self.ir.cast(converted, number.ty);
        let signs = [number, converted].map(|num| self.ir.less(num, num.like(0)));
        let same = self.ir.equal(back, number);
        let same_sign = self.ir.equal(signs[0], signs[1]);
        let is_kept = self.ir.and(same, same_sign);
        if !is_nonzero {
            return is_kept;
        }
        let is_valid = self.ir.differ(number, number.like(0));
        self.ir.and(is_kept, is_valid)
    }

    /// Between integers, `NonZero`s, `char` and `bool`, and from a slice to an array.
    fn try_convert(&mut self, value: Value, [from, to]: [Ty; 2]) -> Flow<Option<Value>> {
        let error = |core| Value::record(Kind::Core(core), vec![Value::unit()]);
        Ok(Some(match (&value, from.references(), to.references()) {
            _ if number_type(from).is_some()
                && let Some((ty, wrapper)) = number_type(to)
                && let Some(Operand { number, .. }) = self.number_in(&value)? =>
            {
                let converted = self.ir.cast(number, ty);
                let fits = self.is_preserved(number, converted, wrapper.is_some());
                let tag = self.ir.select(fits, Num::tag(0), Num::tag(1));
                let failure = match (number.ty, ty) {
                    (_, Scalar::Char) => Core::CharTryFromError,
                    (Scalar::Char, _) => Core::TryFromCharError,
                    _ => Core::TryFromIntError,
                };
                let success = Operand {
                    number: converted,
                    wrapper,
                };
                let payloads =
                    [success.value(), error(failure)].map(|payload| Value::tuple([payload]));
                Value::variants(Kind::Core(Core::Result), tag, payloads)
            }
            (Value::Pointer(pointer), (1, slice), (references @ (0 | 1), array))
                if let (Outline::Slice(_), Outline::Array(_, length)) =
                    (&slice.outline, &array.outline) =>
            {
                let slice = self.as_slice(&pointer.place)?;
                let length = Num::usize(*length);
                let fits = self.ir.equal(slice.length, length);
                let converted = |this: &mut Self| {
                    let whole = this.subslice(&slice, Num::usize(0), length);
                    let array = this.as_array(&whole, references == 0)?;
                    Ok(Value::ok(if references == 0 {
                        this.read(&array)?
                    } else {
                        Value::pointer(array, pointer.kind)
                    }))
                };
                self.branch(fits, converted, |_| {
                    Ok(Value::err(error(Core::TryFromSliceError)))
                })?
            }
            _ if from.text == to.text => Value::ok(value),
            _ => return Ok(None),
        }))
    }
}
