//! One type from another: `transmute`, a number's bytes, and its `from_` functions.

use crate::eval::{Evaluator, Flow, Place, Value, assemble, flatten};
use crate::ir::Num;
use crate::types::{HostType, Kind, Scalar, Type};
use warpsmith_tree::Operator;

/// Lists the numbers of a type that holds nothing else.
fn list_scalars(ty: &Type, scalars: &mut Vec<Scalar>) {
    match ty {
        Type::Scalar(scalar) => scalars.push(*scalar),
        Type::Array(element, length) => (0..*length).for_each(|_| list_scalars(element, scalars)),
        Type::Record(record) => {
            for (_, field) in record.fields.iter() {
                list_scalars(field, scalars);
            }
        }
        _ => {}
    }
}

impl Evaluator<'_> {
    /// Between types that are nothing but numbers, laid out in order.
    pub(super) fn transmute(&mut self, value: &Value, to: Option<&HostType>) -> Flow<Value> {
        let from = self.type_of(value);
        let ty = to.map_or(Type::Unknown, |host| Type::of(host, &self.lessons.types));
        self.check_types(&ty)?;
        let mut numbers = Vec::new();
        let ordered = |ty: &Type| ty.lane().is_some() && ty.lies_as_on_host();
        if !(ordered(&from) && ordered(&ty) && flatten(value, &mut numbers)) {
            return self.refuse(
                "device code can only `transmute` numbers, and arrays and structs of one number type\n  \
                 help: a struct whose fields differ needs `#[repr(C)]`",
            );
        }
        Ok(self.made_of(&ty, &numbers))
    }

    /// [`crate::intrinsics::recast`].
    pub(super) fn recast(&mut self, values: &Place, ty: &Type) -> Flow<Value> {
        let values = self.as_array(values, true)?;
        let mut numbers = Vec::new();
        if !flatten(&self.read(&values)?, &mut numbers) {
            return self.bug("only numbers can be recast");
        }
        self.spend(ty.leaves())?;
        Ok(self.made_of(ty, &numbers))
    }

    /// The value of a type without padding that has the bytes of `numbers`, and then zeros.
    fn made_of(&mut self, ty: &Type, numbers: &[Num]) -> Value {
        let mut scalars = Vec::new();
        list_scalars(ty, &mut scalars);
        assemble(ty, &mut self.regroup(numbers, &scalars).into_iter())
    }

    /// Numbers of the types `to` that have the bytes of `from`, and then zeros.
    fn regroup(&mut self, mut from: &[Num], to: &[Scalar]) -> Vec<Num> {
        // How many bytes of the first in `from` are used up.
        let mut used = 0;
        let mut numbers = Vec::with_capacity(to.len());
        for &ty in to {
            let mut bits = Num::new(ty.unsigned(), 0);
            let mut filled = 0;
            while let Some(&source) = from.first().filter(|_| filled < ty.size()) {
                let part = self.ir.bitcast(source, source.ty.unsigned());
                let part = self.ir.binary(Operator::Shr, part, Num::usize(8 * used));
                let part = self.ir.cast(part, bits.ty);
                let part = self.ir.binary(Operator::Shl, part, Num::usize(8 * filled));
                bits = self.ir.or(bits, part);

                let count = (source.ty.size() - used).min(ty.size() - filled);
                filled += count;
                used += count;
                if used == source.ty.size() {
                    from = &from[1..];
                    used = 0;
                }
            }
            numbers.push(self.ir.bitcast(bits, ty));
        }
        numbers
    }

    pub(super) fn bytes_of(&mut self, x: Num, big_endian: bool) -> Value {
        let mut bytes = match x.ty {
            Scalar::Bool => vec![self.ir.cast(x, Scalar::U8)],
            ty => self.regroup(&[x], &vec![Scalar::U8; ty.size() as usize]),
        };
        if big_endian {
            bytes.reverse();
        }
        Value::record(Kind::Array, bytes.into_iter().map(Value::Num).collect())
    }

    /// The functions of a number type whose names start with `from_`.
    pub(super) fn number_from(
        &mut self,
        name: &str,
        ty: Scalar,
        arguments: &[Value],
    ) -> Option<Num> {
        let mut parts = Vec::new();
        let [value] = arguments else { return None };
        flatten(value, &mut parts);
        Some(match (name, &parts[..]) {
            ("from_bits", &[bits]) => self.ir.bitcast(bits, ty),
            ("from_f32", &[single]) => self.ir.cast(single, ty),
            ("from_f64", &[double]) => self.half_from_f64(double, ty),
            ("from_le", &[x]) => x,
            ("from_be", &[x]) => self.swap_bytes(x),
            ("from_le_bytes" | "from_ne_bytes", _) => self.regroup(&parts, &[ty])[0],
            ("from_be_bytes", _) => {
                parts.reverse();
                self.regroup(&parts, &[ty])[0]
            }
            _ => return None,
        })
    }
}
