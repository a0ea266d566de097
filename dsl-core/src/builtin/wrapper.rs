//! `Wrapping`, `Saturating` and `NonZero`: integers in a record of one field, which says how they
//! compute. And the operators that `core` has, which are theirs and those of plain numbers.

use super::{Builtin, Found, operator_named};
use crate::eval::{Evaluator, Flow, Value};
use crate::ir::Num;
use crate::name::Name;
use crate::types::{Core, Kind, Type};
use warpsmith_tree::Operator;

/// The methods of these types whose result is not wrapped again.
const PLAIN_RESULTS: [&str; 8] = [
    "count_zeros",
    "ilog10",
    "ilog2",
    "is_negative",
    "is_positive",
    "is_power_of_two",
    "leading_zeros",
    "trailing_zeros",
];

/// A number, with the type that it is wrapped in.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub number: Num,
    pub wrapper: Option<Core>,
}

pub(super) fn wrap(wrapper: Core, value: impl Into<Value>) -> Value {
    Value::record(Kind::Core(wrapper), vec![value.into()])
}

/// Wraps the number that a method gives: alone, in an `Option`, or first in a tuple.
fn wrap_result(wrapper: Core, result: Value) -> Value {
    let Value::Record(record) = &result else {
        return wrap(wrapper, result);
    };
    let mut fields = record.fields.clone();
    let at = if record.kind == Kind::Tuple { 0 } else { 2 };
    fields[at] = wrap_result(wrapper, fields[at].clone());
    Value::record(record.kind.clone(), fields)
}

impl Operand {
    pub fn value(self) -> Value {
        match self.wrapper {
            Some(wrapper) => wrap(wrapper, self.number),
            None => self.number.into(),
        }
    }
}

impl Evaluator<'_> {
    /// The number in a value, behind any references, if it is one of `core`'s kinds of number.
    pub(super) fn number_in(&mut self, value: &Value) -> Flow<Option<Operand>> {
        if let Value::Num(number) = *value {
            let wrapper = None;
            return Ok(Some(Operand { number, wrapper }));
        }
        let place = self.lend(value.clone())?;
        let mut place = self.behind_references(place)?;
        let mut wrapper = None;
        if let Some(Kind::Core(core @ (Core::Wrapping | Core::Saturating | Core::NonZero))) =
            self.kind_at(&place)
        {
            wrapper = Some(core);
            place = self.field(&place, 0)?;
        }
        if !self.holds_number(&place) {
            return Ok(None);
        }
        let number = self.read(&place).and_then(|value| self.num(&value))?;
        Ok(Some(Operand { number, wrapper }))
    }

    fn operands(&mut self, arguments: &[Value]) -> Flow<Option<Vec<Operand>>> {
        arguments
            .iter()
            .map(|value| self.number_in(value))
            .collect()
    }

    /// No other crate can have an operator between these types.
    pub(super) fn operator_function(
        &mut self,
        owner: Name,
        name: Name,
        arguments: &[Value],
    ) -> Flow<Value> {
        let Some(operands) = self.operands(arguments)? else {
            return self.missing_trait(owner, arguments);
        };
        let assigned = name.strip_suffix("_assign");
        let result = match (name, &operands[..]) {
            ("neg", &[x]) if x.wrapper == Some(Core::Saturating) => {
                let number = self.by_policy("saturating", "neg", x.number, None)?;
                Operand { number, ..x }
            }
            ("neg", &[x]) => Operand {
                number: self.ir.negate(x.number),
                ..x
            },
            ("not", &[x]) => Operand {
                number: self.ir.not(x.number),
                ..x
            },
            (_, &[a, b]) => self.operate(assigned.unwrap_or(name), a, b)?,
            _ => return self.unsupported(name),
        };
        if assigned.is_none() {
            return Ok(result.value());
        }
        self.write(&self.referent_place(&arguments[0])?, result.value())?;
        Ok(Value::unit())
    }

    /// `name` is that of a binary operator's method.
    fn operate(&mut self, name: &str, a: Operand, b: Operand) -> Flow<Operand> {
        use Operator::{Add, BitOr, Div, Mul, Rem, Sub};
        let Some(operator) = operator_named(name) else {
            return self.unsupported(name);
        };
        let number = match (a.wrapper, operator) {
            (Some(Core::Wrapping), Div | Rem) => {
                self.by_policy("wrapping", name, a.number, Some(b.number))?
            }
            (Some(Core::Saturating), Add | Sub | Mul | Div) => {
                self.by_policy("saturating", name, a.number, Some(b.number))?
            }
            // Only unsigned integers are divided by one, so nothing is left to check.
            (None, Div | Rem) if b.wrapper == Some(Core::NonZero) => {
                self.ir.binary(operator, a.number, b.number)
            }
            _ => self.arithmetic(operator, a.number, b.number)?,
        };
        let wrapper = a.wrapper.or(b.wrapper.filter(|_| operator == BitOr));
        Ok(Operand { number, wrapper })
    }

    fn by_policy(&mut self, policy: &str, name: &str, x: Num, y: Option<Num>) -> Flow<Num> {
        match self.with_policy(policy, name, x, y)? {
            Some(result) => self.num(&result),
            None => self.unsupported(name),
        }
    }

    /// The inherent functions of the three types. Each is that of the integer inside.
    pub(super) fn wrapper_function(
        &mut self,
        wrapper: Core,
        call: &Builtin,
        arguments: &[Value],
    ) -> Found {
        let operands = self.operands(arguments)?.unwrap_or_default();
        let numbers = Vec::from_iter(operands.iter().map(|operand| operand.number.into()));
        let [Value::Num(x), ref rest @ ..] = numbers[..] else {
            return Ok(None);
        };
        let name = match (wrapper, call.name) {
            (_, "get") => return Ok(Some(x.into())),
            (_, "new_unchecked") => return Ok(Some(wrap(wrapper, x))),
            (_, "new") => {
                let is_nonzero = self.ir.differ(x, x.like(0));
                return Ok(Some(self.some_if(is_nonzero, wrap(wrapper, x))));
            }
            (_, "from_be") => "to_be",
            (_, "from_le") => "to_le",
            (Core::Saturating, "pow") => "saturating_pow",
            (Core::Saturating, "abs") => "saturating_abs",
            (_, name) => name,
        };
        let is_plain =
            PLAIN_RESULTS.contains(&name) || name == "count_ones" && wrapper != Core::NonZero;
        let result = self.integer_method(name, x, rest)?;
        Ok(result.map(|result| match is_plain {
            true => result,
            false => wrap_result(wrapper, result),
        }))
    }

    /// What a pointer points at, which is to be made from any bits.
    pub(super) fn plain_data(&mut self, like: &Value) -> Flow<Type> {
        let ty = self.pointed_at(like)?.ty;
        self.check_no_niche(&ty, true).map(|()| ty)
    }

    /// Refuses a kernel's parameter that leads to an `Option<NonZero<_>>` which the host laid out.
    /// `bytemuck` takes that for plain data, and on the device it is larger.
    pub fn check_no_niche(&self, ty: &Type, is_lent: bool) -> Flow<()> {
        fn leads_to_niche(ty: &Type, is_lent: bool) -> bool {
            let is_nonzero = |ty: &Type| matches!(ty, Type::Record(record) if record.kind == Kind::Core(Core::NonZero));
            ty.any(&|part| match part {
                Type::Pointer(pointer) => leads_to_niche(&pointer.pointee, true),
                Type::Record(record) if record.kind == Kind::Core(Core::Option) => {
                    is_lent && part.any(&is_nonzero)
                }
                _ => false,
            })
        }
        if !leads_to_niche(ty, is_lent) {
            return Ok(());
        }
        self.refuse(
            "a buffer or shared memory cannot hold an `Option` of a `NonZero`, which the device lays out otherwise than the host\n  \
             help: keep the integers there, and call `NonZero::new` on each",
        )
    }
}
