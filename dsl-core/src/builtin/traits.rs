//! `Clone`, `Default`, `From` and the like: built in, derived, or implemented by the user.

use super::Found;
use crate::eval::{Evaluator, Flow, Place, Value, flatten};
use crate::ir::Num;
use crate::name::{self, Name, Outline};
use crate::types::{Core, HostType, Kind, Scalar, Type};

impl Evaluator<'_> {
    /// The methods that any type can have.
    pub(super) fn trait_method(&mut self, name: &str, arguments: &[Value], result: Name) -> Found {
        Ok(Some(match (name, arguments) {
            ("clone", [Value::Pointer(pointer)]) => {
                self.read(&pointer.place).and_then(|value| self.clone_value(value))?
            }
            ("into", [value]) => self.convert(value.clone(), result)?,
            ("try_into", [_]) if let Some(instance) = self.implementation("try_from", arguments, Some(result))? => {
                self.invoke(instance, arguments.to_vec())?
            }
            ("try_into", [value]) => {
                self.try_convert(value.clone(), name::arguments(result).1.first().unwrap_or(&""))?
            }
            ("into_iter", [items]) => self.start_iterator(items.clone())?,
            (_, [a, b]) => return self.comparison_method(name, a, b),
            _ => return Ok(None),
        }))
    }

    pub(super) fn clone_value(&mut self, value: Value) -> Flow<Value> {
        let Value::Record(record) = &value else { return Ok(value) };
        if let Kind::User(_) = record.kind {
            let reference = self.borrowed(&value)?;
            if let Some(instance) = self.implementation("clone", std::slice::from_ref(&reference), None)? {
                return self.invoke(instance, vec![reference]);
            } else if !record.kind.derives("Clone") {
                return self.missing_trait("Clone", &[value]);
            } else if record.kind.derives("Copy") && !record.kind.describe().contains('<') {
                // What the derive does for such a type.
                return Ok(value);
            }
        }
        let mut fields = record.fields.clone();
        for (index, field) in fields.iter_mut().enumerate().filter(|(_, field)| matches!(field, Value::Record(_))) {
            let present = match record.kind.is_enum() {
                true => self.num(&record.fields[0]).map(|tag| self.ir.equal(tag, Num::tag(index - 1)))?,
                false => Num::TRUE,
            };
            let original = field.clone();
            *field = self.branch(present, |this| this.clone_value(original.clone()), |_| Ok(original.clone()))?;
        }
        Ok(Value::record(record.kind.clone(), fields))
    }

    pub(super) fn default_of(&mut self, name: Name, described: Option<&HostType>) -> Flow<Value> {
        let types = &self.lessons.types;
        self.default(&described.map_or_else(|| Type::named(name, types), |host| Type::of(host, types)))
    }

    pub(super) fn default(&mut self, ty: &Type) -> Flow<Value> {
        Ok(match ty {
            Type::Scalar(Scalar::Str) => self.string("").into(),
            Type::Scalar(scalar) => Num::new(*scalar, 0).into(),
            Type::Array(element, length) => {
                Value::record(Kind::Array, (0..*length).map(|_| self.default(element)).collect::<Flow<_>>()?)
            }
            Type::Record(record) => {
                if let Kind::User(user) = &record.kind {
                    self.check_type(&record.kind)?;
                    if let Some(instance) = self.implementation("default", &[], Some(user.host.name))? {
                        return self.invoke(instance, Vec::new());
                    } else if !record.kind.derives("Default") {
                        return self.missing_trait("Default", &[Value::record(record.kind.clone(), Vec::new())]);
                    }
                }
                let Some(definition) = record.kind.definition().filter(|definition| definition.is_enum) else {
                    return Ok(Value::record(
                        record.kind.clone(),
                        record.fields.iter().map(|(_, field)| self.default(field)).collect::<Flow<_>>()?,
                    ));
                };
                let payloads = definition.variants.iter().zip(&record.fields[1..]);
                let payloads =
                    payloads.map(
                        |(variant, (_, ty))| {
                            if variant.fields.is_empty() { Value::unit() } else { Value::Absent(ty.clone()) }
                        },
                    );
                Value::variants(record.kind.clone(), Num::tag(definition.default), payloads)
            }
            Type::Pointer(pointer) if pointer.is_slice => {
                let nothing = Place::constant(Value::record(Kind::Array, Vec::new()));
                Value::pointer(Place::slice(nothing, Num::usize(0), Num::usize(0)), pointer.kind).completed(ty)
            }
            _ => return self.undescribed("the type of this `default`"),
        })
    }

    /// `From`.
    pub fn convert(&mut self, value: Value, to: Name) -> Flow<Value> {
        let arguments = [value.clone()];
        if let Some(instance) = self
            .implementation("from", &arguments, Some(to))?
            .map_or_else(|| self.implementation("into", &arguments, Some(to)), |found| Ok(Some(found)))?
        {
            return self.invoke(instance, arguments.into());
        }
        Ok(match (&value, name::outline(to)) {
            (Value::Num(num), Outline::Scalar(to)) => self.ir.cast(*num, to).into(),
            _ if self.type_of(&value).answers_to(to) => value,
            (Value::Record(tuple), Outline::Array(..)) if tuple.kind == Kind::Tuple => {
                Value::record(Kind::Array, tuple.fields.clone())
            }
            (Value::Record(array), Outline::Tuple(_)) if array.kind == Kind::Array => {
                Value::tuple(array.fields.clone())
            }
            _ if name::arguments(to).0 == "core::option::Option" => Value::some(value),
            _ => {
                let help = "help: if the `impl From` is yours, mark it `#[device]`";
                return self.refuse(format!(
                    "the conversion from {} to `{}` is not device code\n  {help}",
                    value.describe(),
                    name::short(to)
                ));
            }
        })
    }

    /// `TryFrom`, between integers and from a slice to an array.
    pub(super) fn try_convert(&mut self, value: Value, to: Name) -> Flow<Value> {
        let error = Value::record(Kind::Core(Core::TryFromIntError), vec![Value::unit()]);
        match (&value, name::outline(to)) {
            (Value::Num(num), Outline::Scalar(to)) if num.ty.is_integer() && to.is_integer() => {
                let converted = self.ir.cast(*num, to);
                let (back, signs) =
                    (self.ir.cast(converted, num.ty), [*num, converted].map(|num| self.ir.less(num, num.like(0))));
                let (same, same_sign) = (self.ir.equal(back, *num), self.ir.equal(signs[0], signs[1]));
                let fits = self.ir.and(same, same_sign);
                let (tag, variants) = (self.ir.select(fits, Num::tag(0), Num::tag(1)), [converted.into(), error]);
                Ok(Value::variants(Kind::Core(Core::Result), tag, variants.map(|payload| Value::tuple([payload]))))
            }
            (Value::Pointer(pointer), outline) if self.is_sequence(&pointer.place) => {
                let (array, by_value) =
                    if let Outline::Reference { pointee, .. } = outline { (pointee, false) } else { (to, true) };
                let Outline::Array(_, length) = name::outline(array) else { return self.unsupported("try_from") };
                let (slice, length) = (self.as_slice(&pointer.place)?, Num::usize(length));
                let fits = self.ir.equal(slice.length, length);
                let converted = |this: &mut Self| {
                    let whole = this.subslice(&slice, Num::usize(0), length);
                    let array = this.as_array(&whole, by_value)?;
                    Ok(Value::ok(if by_value { this.read(&array)? } else { Value::pointer(array, pointer.kind) }))
                };
                self.branch(fits, converted, |_| {
                    Ok(Value::err(Value::record(Kind::Core(Core::TryFromSliceError), vec![Value::unit()])))
                })
            }
            _ => self.refuse(
                "this conversion is not device code\n  \
                 help: mark its `impl` `#[device]`, and call it as `Type::try_from(value)`",
            ),
        }
    }

    /// Between types that are nothing but numbers, laid out in order.
    pub(super) fn transmute(&mut self, value: &Value, to: Option<&HostType>) -> Flow<Value> {
        let (from, ty) = (self.type_of(value), to.map_or(Type::Unknown, |host| Type::of(host, &self.lessons.types)));
        let mut lanes = Vec::new();
        let ordered = |ty: &Type| ty.lane().is_some() && ty.lies_as_on_host();
        let Some(lane) = ty.lane().filter(|_| ordered(&from) && ordered(&ty) && flatten(value, &mut lanes)) else {
            return self.refuse("device code can only `transmute` numbers, and arrays and structs of one number type");
        };
        let bytes: Vec<_> = lanes.into_iter().flat_map(|lane| self.split(lane)).collect();
        let lanes: Vec<_> = bytes.chunks(lane.size() as usize).map(|bytes| self.fuse(lane, bytes)).collect();
        Ok(crate::eval::assemble(&ty, &mut lanes.into_iter()))
    }
}
