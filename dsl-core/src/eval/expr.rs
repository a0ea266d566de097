//! Expressions.

use super::{Evaluator, Flow, MAX_ARRAY, Place, Value};
use crate::ir::Num;
use crate::name::{self, Outline};
use crate::probe::Fact;
use crate::types::{Core, Kind, PointerKind, Shape};
use warpsmith_tree::{Expr, ExprKind, FactIndex, Operator};

impl Evaluator<'_> {
    /// Attributes whatever `body` does to `expr`.
    pub(super) fn visit<T>(&mut self, expr: &'static Expr, body: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let outer = (self.ir.here, std::mem::replace(&mut self.node, std::ptr::from_ref(expr).addr()));
        self.locate(expr.at);
        let result = self.spend(1).and_then(|()| body(self));
        (self.ir.here, self.node) = outer;
        result
    }

    pub fn eval(&mut self, expr: &'static Expr) -> Flow<Value> {
        self.visit(expr, |this| this.dispatch(expr))
    }

    pub(super) fn eval_all(&mut self, items: &'static [Expr]) -> Flow<Vec<Value>> {
        items.iter().map(|item| self.eval(item)).collect()
    }

    fn dispatch(&mut self, expr: &'static Expr) -> Flow<Value> {
        match &expr.kind {
            ExprKind::Literal(literal, ty) => self.literal(literal, ty),
            ExprKind::Constant(fact) => self.constant(*fact),
            ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(..) | ExprKind::Deref(_) => {
                self.place(expr, false).and_then(|place| self.read(&place))
            }
            ExprKind::Tuple(items) => self.eval_all(items).map(Value::tuple),
            ExprKind::Array(items) => {
                let array = Value::record(Kind::Array, self.eval_all(items)?);
                self.form(&array)
                    .and_then(|form| if array.holds_pointer() { self.conform(array, &form) } else { Ok(array) })
            }
            ExprKind::Repeat(value, units) => {
                let Outline::Array(_, length) = name::outline(self.instance().ty(*units).name) else {
                    return self.bug("an array has no length");
                };
                self.eval(value).and_then(|value| self.filled_array(value, length))
            }
            ExprKind::Struct { ty, name, fields, rest } => self.struct_literal(*ty, name, fields, rest.as_deref()),
            ExprKind::Range { start, end, inclusive } => {
                let mut fields = start.iter().chain(end).map(|bound| self.eval(bound)).collect::<Flow<Vec<_>>>()?;
                let core = match (start, end, inclusive) {
                    (Some(_), Some(_), false) => Core::Range,
                    (Some(_), Some(_), true) => Core::RangeInclusive,
                    (Some(_), None, _) => Core::RangeFrom,
                    (None, Some(_), false) => Core::RangeTo,
                    (None, Some(_), true) => Core::RangeToInclusive,
                    (None, None, _) => Core::RangeFull,
                };
                fields.extend((core == Core::RangeInclusive).then_some(Num::FALSE.into()));
                Ok(Value::record(Kind::Core(core), fields))
            }
            ExprKind::Borrow { place, mutable, raw: false } => {
                Ok(Value::pointer(self.place(place, *mutable)?, PointerKind::reference(*mutable)))
            }
            ExprKind::Borrow { place, mutable, raw: true } => {
                let place = self.place(place, *mutable)?;
                Ok(Value::pointer(Place::Memory(self.address(&place)?), PointerKind::Raw))
            }
            ExprKind::Negate(value) => self.eval(value).and_then(|value| self.negate(value)),
            ExprKind::Not(value) => self.eval(value).and_then(|value| self.not(value)),
            ExprKind::Binary(operator, a, b) => {
                let (a, b) = (self.eval(a)?, self.eval(b)?);
                self.operate(*operator, a, b)
            }
            ExprKind::Compare(comparison, a, b) => {
                let (a, b) = (self.comparand(a)?, self.comparand(b)?);
                self.compare(*comparison, a, b).map(Value::Num)
            }
            ExprKind::Cast { value, to, pointee } => self.eval(value).and_then(|value| self.cast(value, *to, *pointee)),
            ExprKind::Assign { place, value } => {
                let (value, place) = (self.eval(value)?, self.place(place, true)?);
                self.assign(&place, value).map(|()| Value::unit())
            }
            ExprKind::Destructure { pattern, value } => {
                let value = self.eval(value).and_then(|value| self.temporary(value))?;
                self.match_pattern(pattern, value, None).map(|()| Value::unit())
            }
            ExprKind::Update { operator, place, value, primitive } => {
                self.update_expr(*operator, place, value, *primitive)
            }
            ExprKind::Call { callee, name, arguments, result } => self.call(*callee, name, arguments, *result),
            ExprKind::MethodCall { callee, name, receiver, arguments } => {
                self.method_call(*callee, name, receiver, arguments)
            }
            ExprKind::CallValue { callee, arguments } => {
                let (callee, arguments) = (self.place(callee, true)?, self.eval_all(arguments)?);
                self.apply(&callee, arguments)
            }
            ExprKind::Closure(closure) => self.capture(closure),
            ExprKind::Panic(message) => self.report(message, None),
            ExprKind::Print(message, output) => self.report(message, Some(*output)),
            ExprKind::Ptx(ptx) => self.inline_ptx(ptx).map(|()| Value::unit()),
            _ => self.control(expr),
        }
    }

    pub fn filled_array(&mut self, value: Value, length: u64) -> Flow<Value> {
        let numbers = self.type_of(&value).size().max(1).saturating_mul(length);
        if length > MAX_ARRAY || numbers > MAX_ARRAY * 16 {
            return self.array_too_long(length.max(numbers / 16));
        }
        self.spend(length / 16)?;
        Ok(Value::record(Kind::Array, vec![value; length as usize]))
    }

    /// An operand of a comparison or a format string, which is borrowed and so may be a slice.
    pub(super) fn comparand(&mut self, expr: &'static Expr) -> Flow<Value> {
        if !matches!(expr.kind, ExprKind::Index(..) | ExprKind::Deref(_)) {
            return self.eval(expr);
        }
        match self.place(expr, false)? {
            slice @ Place::Slice(_) => Ok(Value::pointer(slice, PointerKind::Shared)),
            place => self.read(&place),
        }
    }

    fn update_expr(
        &mut self,
        operator: Operator,
        place: &'static Expr,
        value: &'static Expr,
        primitive: Option<FactIndex>,
    ) -> Flow<Value> {
        let (place, value) = if primitive.is_some_and(|fact| matches!(self.fact(fact), Fact::Primitive(false))) {
            (self.place(place, true)?, self.eval(value)?)
        } else {
            let value = self.eval(value)?;
            (self.place(place, true)?, value)
        };
        self.update(operator, place, value).map(|()| Value::unit())
    }

    fn struct_literal(
        &mut self,
        ty: FactIndex,
        name: &str,
        given: &'static [(String, Expr)],
        rest: Option<&'static Expr>,
    ) -> Flow<Value> {
        let host = self.described(ty)?;
        let definition = if let Shape::Record { kind, .. } = &host.shape { kind.definition() } else { None };
        let variants = definition
            .into_iter()
            .flat_map(|definition| definition.variants.iter().map(move |variant| (definition, variant)));
        let Some((index, (_, variant))) =
            variants.enumerate().find(|(_, (definition, variant))| !definition.is_enum || variant.name == name)
        else {
            return self.refuse(format!(
                "`{name}` is not a variant of `{}`\n  help: use the variant's own name",
                name::short(host.ty.name)
            ));
        };
        let mut fields = vec![None; variant.fields.len()];
        for (name, value) in given {
            let Some(at) = variant.fields.iter().position(|field| field == name) else {
                return self.bug("a field is unknown");
            };
            fields[at] = Some(self.eval(value)?);
        }
        let rest = rest.map(|rest| self.place(rest, false)).transpose()?;
        let fields = fields.into_iter().enumerate().map(|(at, value)| match (value, &rest) {
            (Some(value), _) => Ok(value),
            (None, Some(rest)) => self.read_field(rest, at),
            (None, None) => self.bug("a field is missing"),
        });
        let fields = fields.collect::<Flow<_>>()?;
        self.construct(&host, index, fields)
    }
}
