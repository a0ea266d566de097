//! The parts of `core`, `std` and `half` that device code can call. `warpsmith-device` declares them to the probe.

mod compare;
mod consume;
mod float;
mod integer;
mod intrinsic;
mod iterator;
mod offsets;
mod option;
mod pointer;
mod search;
mod slice;
mod traits;
mod zip;

use crate::eval::{Evaluator, Flow, Place, Value};
use crate::name::{self, FunctionName, Name};
use crate::types::{Adapter, Core, HostType, Kind, PointerKind, Scalar, Type};
pub use iterator::End;
use warpsmith_tree::Operator;

/// `None` if the receiver has no such method.
type Found = Flow<Option<Value>>;

const OPERATORS: [Operator; 10] = {
    use Operator::*;
    [Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr]
};

fn operator_named(name: &str) -> Option<Operator> {
    OPERATORS.into_iter().find(|operator| format!("{operator:?}").eq_ignore_ascii_case(name))
}

impl Evaluator<'_> {
    /// `result` names the type that the call gives, where the probe says; `described` is that type.
    pub fn builtin_method(
        &mut self,
        name: &str,
        arguments: Vec<Value>,
        result: Name,
        described: Option<&HostType>,
    ) -> Flow<Value> {
        let Some(receiver) = arguments.first() else { return self.unsupported(name) };
        if let Some(found) = self.trait_method(name, &arguments, result)? {
            return Ok(found);
        }
        let base = receiver.referent().map(|pointer| pointer.place.clone());
        let base = base.map(|place| self.behind_references(self.resolve(place))).transpose()?;
        let found = match (receiver, self.base_kind(receiver)?, &base) {
            (Value::Pointer(pointer), ..) if pointer.kind == PointerKind::Raw => {
                self.pointer_method(name, &arguments, described)?
            }
            (_, Some(Kind::Array), _) | (_, _, Some(Place::Slice(_))) => self.slice_method(name, &arguments, result)?,
            (_, Some(Kind::Core(Core::Option | Core::Result)), _) => self.option_method(name, &arguments, result)?,
            (_, Some(Kind::Core(Core::Ordering)), _) => self.ordering_method(name, &arguments)?,
            (_, Some(Kind::Core(_) | Kind::Iterator(_)), _) => self.iterator_method(name, &arguments, result)?,
            (_, Some(Kind::User(_)), _) => self.user_iterator_method(name, &arguments, result)?,
            (_, Some(_), _) => None,
            (_, None, _) => match self.num(receiver)? {
                num if num.ty.is_float() => self.float_method(name, num, &arguments[1..])?,
                num if num.ty == Scalar::Bool => self.bool_method(name, num, &arguments[1..])?,
                num => self.integer_method(name, num, &arguments[1..])?,
            },
        };
        found.map_or_else(|| self.ordered_method(name, &arguments), Ok)
    }

    /// A function that is named by its path.
    pub fn builtin_function(
        &mut self,
        full: Name,
        function: FunctionName,
        mut arguments: Vec<Value>,
        result: Option<&HostType>,
    ) -> Flow<Value> {
        let FunctionName { owner, name, declared_in, .. } = function;
        let is_operator = declared_in.is_some_and(|path| path.starts_with("core::ops"));
        let place = |this: &Self, value: &Value| match value {
            Value::Pointer(pointer) => Ok(this.resolve(pointer.place.clone())),
            _ => this.bug("expected a reference"),
        };
        match (name, &mut arguments[..]) {
            (_, [a, b]) if is_operator && let Some(operator) = operator_named(name) => {
                self.operate(operator, a.clone(), b.clone())
            }
            (_, [a, b])
                if is_operator && let Some(operator) = name.strip_suffix("_assign").and_then(operator_named) =>
            {
                self.update(operator, place(self, a)?, b.clone()).map(|()| Value::unit())
            }
            ("neg", [value]) => self.negate(value.clone()),
            ("not", [value]) => self.not(value.clone()),
            ("from", [value]) => self.convert(value.clone(), owner),
            ("try_from", [value]) => self.try_convert(value.clone(), owner),
            ("into" | "try_into", [value]) => {
                let target = full
                    .rsplit_once("Into<")
                    .and_then(|(_, rest)| rest.rsplit_once(">>::"))
                    .map_or("", |(target, _)| target);
                if name == "into" {
                    self.convert(value.clone(), target)
                } else {
                    self.try_convert(value.clone(), target)
                }
            }
            ("default", []) => self.default_of(owner, result),
            ("drop" | "spin_loop", _) => Ok(Value::unit()),
            ("assert_unchecked", &mut [Value::Num(holds)]) => {
                self.branch(holds, |_| Ok(Value::unit()), |this| this.unreachable())
            }
            ("unreachable_unchecked", []) => self.unreachable(),
            ("swap", [a, b]) if matches!(owner, "core::mem" | "core::ptr") => {
                self.swap(&place(self, a)?, &place(self, b)?)
            }
            ("replace" | "take", [target, rest @ ..]) if owner == "core::mem" => {
                let target = place(self, target)?;
                let old = self.read(&target)?;
                let new = rest.first().cloned().map_or_else(|| self.default(&self.type_of(&old)), Ok)?;
                self.write(&target, new).map(|()| old)
            }
            ("from_fn", [make]) if owner == "core::array" => {
                let length = name::arguments(full).1.get(1).and_then(|length| length.parse().ok()).unwrap_or(0);
                self.array_from_fn(make.clone(), length)
            }
            ("transmute", [value]) => self.transmute(value, result),
            (_, [value]) if let Some(ty) = Scalar::named(owner).filter(|_| name.starts_with("from_")) => {
                self.number_from(name, ty, value)
            }
            ("once", [item]) => Ok(iterator::adapter(Adapter::Option, [Value::some(item.clone())])),
            ("empty", []) => Ok(iterator::adapter(Adapter::Option, [Value::none(Type::Unknown)])),
            ("from_fn", [next]) => Ok(iterator::adapter(Adapter::FromFn, [next.clone()])),
            ("successors", [first, next]) => Ok(iterator::adapter(Adapter::Successors, [first.clone(), next.clone()])),
            ("repeat", [item]) => Ok(iterator::adapter(Adapter::Repeat, [item.clone()])),
            ("zip", [first, _]) => {
                *first = self.start_iterator(first.clone())?;
                self.builtin_method(name, arguments, "", None)
            }
            _ if matches!(owner, "core::ptr" | "core::slice::raw") => {
                self.pointer_function(owner, name, &arguments, result)
            }
            _ => self.builtin_method(name, arguments, "", None),
        }
    }

    pub fn swap(&mut self, a: &Place, b: &Place) -> Flow<Value> {
        let (first, second) = (self.read(a)?, self.read(b)?);
        self.write(a, second)?;
        self.write(b, first).map(|()| Value::unit())
    }

    fn unsupported<T>(&self, name: &str) -> Flow<T> {
        self.refuse(format!("this `{name}` is not supported in device code"))
    }

    /// Calls a closure or function that was passed by value.
    fn call_once(&mut self, function: &Value, arguments: Vec<Value>) -> Flow<Value> {
        let function = self.temporary(function.clone())?;
        self.apply(&function, arguments)
    }

    /// The place that a `&self` or `&mut self` stands for, or a temporary for a `self`.
    fn subject(&mut self, receiver: &Value) -> Flow<Place> {
        match receiver.referent() {
            Some(pointer) => self.behind_references(self.resolve(pointer.place.clone())),
            None => self.temporary(receiver.clone()),
        }
    }

    /// A shared reference to a value.
    fn borrowed(&mut self, value: &Value) -> Flow<Value> {
        Ok(Value::pointer(self.lend(value.clone())?, PointerKind::Shared))
    }
}
