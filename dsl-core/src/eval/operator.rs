//! Arithmetic operators and casts.

use super::{Address, Evaluator, Flow, Place, Value};
use crate::ir::Num;
use crate::name::{self, Outline};
use crate::types::{PointerKind, Scalar, Space, Type};
use warpsmith_tree::{FactIndex, Operator, TypeIndex};

/// The name of the operator's trait, such as `BitAnd`, and of its method.
fn names(operator: Operator) -> (String, String) {
    let name = format!("{operator:?}");
    (name.clone(), name.to_lowercase())
}

impl Evaluator<'_> {
    /// The number that an operand is, or is a reference to.
    fn primitive(&mut self, value: &Value) -> Flow<Option<Num>> {
        let place = value.referent().map(|pointer| pointer.place.clone());
        Ok(match (value, place.map(|place| self.behind_references(place)).transpose()?) {
            (Value::Num(num), _) => Some(*num),
            (_, Some(place)) if self.holds_number(&place) => Some(self.num(value)?),
            _ => None,
        })
    }

    fn holds_number(&self, place: &Place) -> bool {
        match place {
            Place::Memory(address) => matches!(address.ty, Type::Scalar(_)),
            _ => matches!(self.peek(place), Some(Value::Num(_))),
        }
    }

    pub fn operate(&mut self, operator: Operator, a: Value, b: Value) -> Flow<Value> {
        if let (Some(a), Some(b)) = (self.primitive(&a)?, self.primitive(&b)?) {
            return self.arithmetic(operator, a, b).map(Value::Num);
        }
        let (name, method) = names(operator);
        self.call_trait(&name, &method, vec![a, b])
    }

    pub fn update(&mut self, operator: Operator, place: Place, value: Value) -> Flow<()> {
        if let (true, Some(b)) = (self.holds_number(&place), self.primitive(&value)?) {
            let a = self.read(&place).and_then(|old| self.num(&old))?;
            let result = self.arithmetic(operator, a, b)?;
            return self.write(&place, result.into());
        }
        let (name, method) = names(operator);
        self.call_trait(
            &format!("{name}Assign"),
            &format!("{method}_assign"),
            vec![Value::pointer(place, PointerKind::Mutable), value],
        )
        .map(drop)
    }

    pub fn negate(&mut self, value: Value) -> Flow<Value> {
        match self.primitive(&value)? {
            Some(num) => Ok(self.ir.negate(num).into()),
            None => self.call_trait("Neg", "neg", vec![value]),
        }
    }

    pub fn not(&mut self, value: Value) -> Flow<Value> {
        match self.primitive(&value)? {
            Some(num) => Ok(self.ir.not(num).into()),
            None => self.call_trait("Not", "not", vec![value]),
        }
    }

    /// As in a release build: integers wrap, and only division panics.
    pub fn arithmetic(&mut self, operator: Operator, a: Num, b: Num) -> Flow<Num> {
        match operator {
            Operator::Rem if a.ty.is_float() && (a.known().is_none() || b.known().is_none()) => {
                return self.float_function("rem", &[a, b]);
            }
            Operator::Div | Operator::Rem if a.ty.is_integer() => {
                self.check_divisor(operator, b)?;
                let overflows = self.division_overflows(a, b);
                let fits = self.ir.not(overflows);
                let verb = if operator == Operator::Div { "divide" } else { "calculate the remainder" };
                self.ensure(fits, &format!("attempt to {verb} with overflow"))?;
            }
            _ => {}
        }
        Ok(self.ir.binary(operator, a, b))
    }

    pub fn check_divisor(&mut self, operator: Operator, divisor: Num) -> Flow<()> {
        let nonzero = self.ir.differ(divisor, divisor.like(0));
        let action =
            if operator == Operator::Div { "divide by zero" } else { "calculate the remainder with a divisor of zero" };
        self.ensure(nonzero, &format!("attempt to {action}"))
    }

    /// Whether it is `MIN / -1`.
    pub fn division_overflows(&mut self, a: Num, b: Num) -> Num {
        if !a.ty.is_signed() {
            return Num::FALSE;
        }
        let (lowest, minus_one) = (self.ir.equal(a, Num::new(a.ty, a.ty.min())), self.ir.equal(b, b.like(-1)));
        self.ir.and(lowest, minus_one)
    }

    pub(super) fn cast(&mut self, value: Value, to: TypeIndex, described: Option<FactIndex>) -> Flow<Value> {
        let name = self.instance().ty(to).name;
        match (&value, name::outline(name), described) {
            (Value::Num(num), Outline::Scalar(to), _) => Ok(self.ir.cast(*num, to).into()),
            (Value::Record(record), Outline::Scalar(to), _) if record.kind.is_enum() => {
                Ok(self.discriminant(&value, to)?.into())
            }
            (Value::Pointer(pointer), Outline::Scalar(to), _) if to.is_integer() => {
                let address = self.address(&pointer.place)?;
                let number = self.exposed(&address)?;
                Ok(self.ir.cast(number, to).into())
            }
            (Value::Pointer(_) | Value::Num(_), Outline::Pointer(_), Some(described)) => {
                let host = self.described(described)?;
                let ty = self.pointee(&host)?;
                let address = match &value {
                    Value::Pointer(pointer) => self.address(&pointer.place)?,
                    _ => {
                        self.check_layout(&ty)?;
                        let number = self.num(&value).map(|number| self.ir.cast(number, Scalar::Usize))?;
                        let pointer = self.ir.define(format_args!("inttoptr {number} to ptr"));
                        Address { pointer, space: Space::Generic, readonly: false, align: 1, ty: ty.clone() }
                    }
                };
                self.reinterpreted(address, ty)
            }
            (Value::Function(_), ..) => self.refuse("device code has no function pointers"),
            _ => self.coerce(value, name),
        }
    }

    /// A raw pointer to the same address as another type. To use it, the address must be aligned for that type.
    pub fn reinterpreted(&self, address: Address, ty: Type) -> Flow<Value> {
        let (from, to) = (address.ty.innermost(), ty.innermost());
        if from.or(to) != to.or(from) {
            self.check_layout(from).and(self.check_layout(to))?;
        }
        // The old type's own alignment was only a condition of using the pointer.
        let known = if address.align > address.ty.align() { address.align } else { 1 };
        let address = Address { align: known.max(ty.align()), ty, ..address };
        Ok(Value::pointer(Place::Memory(address), PointerKind::Raw))
    }

    /// An address as a number that the program sees.
    pub fn exposed(&mut self, address: &Address) -> Flow<Num> {
        self.check_layout(&address.ty).map(|()| self.address_number(address))
    }

    fn check_layout(&self, ty: &Type) -> Flow<()> {
        let what = match ty.innermost() {
            _ if ty.lies_as_on_host() => return Ok(()),
            Type::Record(record) => record.kind.describe(),
            _ => "a wide reference".into(),
        };
        self.refuse(format!(
            "this cast would show the layout of {what}, which is not the same on the device as on the host\n  \
             help: cast pointers to numbers, arrays and `#[repr(C)]` structs of those"
        ))
    }

    /// The declared number of an enum's variant.
    pub fn discriminant(&mut self, value: &Value, ty: Scalar) -> Flow<Num> {
        let record = self.fields(value)?;
        let (tag, variants) =
            (self.num(&record.fields[0])?, record.kind.definition().map_or(&[][..], |definition| definition.variants));
        let first = variants.first().map_or(0, |variant| variant.discriminant);
        let index = self.ir.cast(tag, ty);
        let mut result = self.ir.add(index, Num::new(ty, first as u128));
        for (index, variant) in variants
            .iter()
            .enumerate()
            .filter(|(index, variant)| variant.discriminant != first.wrapping_add(*index as i128))
        {
            let chosen = self.ir.equal(tag, Num::tag(index));
            result = self.ir.select(chosen, Num::new(ty, variant.discriminant as u128), result);
        }
        Ok(result)
    }
}
