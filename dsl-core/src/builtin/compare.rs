//! `PartialEq`, `PartialOrd` and `Ord`. Nothing is taken to be structural unless it is built in or seen to be derived.

use super::Found;
use crate::eval::{Evaluator, Flow, JoinId, Place, Value};
use crate::ir::Num;
use crate::types::{Core, Kind, PointerKind, Scalar};
use warpsmith_tree::Comparison;

/// An order is the index of a variant of `Ordering`, or this for values that have none.
const UNORDERED: usize = 3;
const EQUAL: usize = 1;

fn ordering(order: Num) -> Value {
    Value::variants(Kind::Core(Core::Ordering), order, [Value::unit(), Value::unit(), Value::unit()])
}

/// Two operands, behind their references.
enum Pair {
    Numbers(Num, Num),
    Sequences(Place, Place),
    /// With a reference to each.
    Others(Kind, Value, Value),
}

impl Evaluator<'_> {
    fn pair(&mut self, a: Value, b: Value) -> Flow<Pair> {
        if let (Value::Num(a), Value::Num(b)) = (&a, &b) {
            return Ok(Pair::Numbers(*a, *b));
        }
        let (a, b) = (self.subject(&a)?, self.subject(&b)?);
        if self.is_sequence(&a) && self.is_sequence(&b) {
            return Ok(Pair::Sequences(a, b));
        }
        let kinds = [self.kind_at(&a), self.kind_at(&b)];
        if let Some(kind) = kinds.iter().flatten().find(|kind| matches!(kind, Kind::User(_))).or(kinds[0].as_ref()) {
            let derived = if kinds[0] == kinds[1] { kind.clone() } else { Kind::Array };
            return Ok(Pair::Others(
                derived,
                Value::pointer(a, PointerKind::Shared),
                Value::pointer(b, PointerKind::Shared),
            ));
        }
        let mut number = |place| match self.read(place)? {
            Value::Pointer(raw) => self.address(&raw.place).map(|address| self.address_number(&address)),
            value => self.num(&value),
        };
        Ok(Pair::Numbers(number(&a)?, number(&b)?))
    }

    pub fn equal(&mut self, a: Value, b: Value) -> Flow<Num> {
        self.compare(Comparison::Eq, a, b)
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Flow<Num> {
        let pair = self.pair(a, b)?;
        match &pair {
            Pair::Numbers(a, _) if a.ty == Scalar::Str && !matches!(comparison, Comparison::Eq | Comparison::Ne) => {
                return self.unsupported("order of strings");
            }
            Pair::Numbers(a, b) => return Ok(self.ir.compare(comparison, *a, *b)),
            Pair::Others(_, a, b) => {
                let (method, arguments) = (format!("{comparison:?}").to_lowercase(), vec![a.clone(), b.clone()]);
                if let Some(instance) = self.implementation(&method, &arguments, None)? {
                    return self.invoke(instance, arguments).and_then(|result| self.num(&result));
                }
            }
            Pair::Sequences(..) => {}
        }
        if !matches!(comparison, Comparison::Eq | Comparison::Ne) {
            let order = self.order(pair, false)?;
            return Ok(self.satisfies(order, comparison));
        }
        let equal = self.passes(|this, differ| this.require_equal(pair, comparison, differ))?;
        Ok(if comparison == Comparison::Eq { equal } else { self.ir.not(equal) })
    }

    fn satisfies(&mut self, order: Num, comparison: Comparison) -> Num {
        let (ordered, holds) =
            (self.ir.differ(order, Num::tag(UNORDERED)), self.ir.compare(comparison, order, Num::tag(EQUAL)));
        self.ir.and(ordered, holds)
    }

    /// As in `core`, the elements of a sequence and the fields in a tuple's `!=` are compared with their own `!=`.
    fn require_equal(&mut self, pair: Pair, comparison: Comparison, differ: JoinId) -> Flow<()> {
        let same = |this: &mut Self, a, b| this.equal(a, b).and_then(|equal| this.require(equal, differ));
        let not_different = |this: &mut Self, a, b| {
            let equal = this.compare(Comparison::Ne, a, b).map(|different| this.ir.not(different))?;
            this.require(equal, differ)
        };
        match pair {
            Pair::Numbers(a, b) => same(self, a.into(), b.into()),
            Pair::Sequences(a, b) => {
                let (a, b) = (self.as_slice(&a)?, self.as_slice(&b)?);
                same(self, a.length.into(), b.length.into())?;
                self.each_pair(&a, &b, a.length, |this, a, b| {
                    not_different(this, Value::pointer(a, PointerKind::Shared), Value::pointer(b, PointerKind::Shared))
                })
            }
            Pair::Others(kind, a, b) => match self.implementation("eq", &[a.clone(), b.clone()], None)? {
                Some(instance) => {
                    self.invoke(instance, vec![a, b]).and_then(|equal| same(self, equal, Num::TRUE.into()))
                }
                None if kind == Kind::Tuple && comparison == Comparison::Ne => self.each_field(a, b, not_different),
                None if kind != Kind::Array && kind.derives("PartialEq") => self.each_field(a, b, same),
                None => self.missing_trait("PartialEq", &[a, b]),
            },
        }
    }

    /// Visits the fields of two aggregates in step. Of enums it visits the discriminants, and then, since `visit` has
    /// left if they differ, the fields of the variant.
    fn each_field(
        &mut self,
        a: Value,
        b: Value,
        visit: impl Fn(&mut Self, Value, Value) -> Flow<()> + Copy,
    ) -> Flow<()> {
        let (a, b) = (self.peel(a)?, self.peel(b)?);
        let (first, second) = (self.fields(&a)?, self.fields(&b)?);
        let mut pairs = first.fields.iter().cloned().zip(second.fields.iter().cloned());
        if !first.kind.is_enum() {
            return pairs.try_for_each(|(a, b)| visit(self, a, b));
        }
        let (x, y) = (self.discriminant(&a, Scalar::I128)?, self.discriminant(&b, Scalar::I128)?);
        let small = first.kind.definition().is_some_and(|definition| {
            definition.variants.iter().all(|variant| i32::try_from(variant.discriminant).is_ok())
        });
        let (x, y) = if small { (self.ir.cast(x, Scalar::I32), self.ir.cast(y, Scalar::I32)) } else { (x, y) };
        visit(self, x.into(), y.into())?;
        let tag = self.num(&first.fields[0])?;
        for (index, (a, b)) in pairs.skip(1).enumerate() {
            if matches!((&a, &b), (Value::Record(fields), Value::Record(_)) if !fields.fields.is_empty()) {
                let chosen = self.ir.equal(tag, Num::tag(index));
                self.when(chosen, |this| this.each_field(a, b, visit))?;
            }
        }
        Ok(())
    }

    /// By `cmp` if `total`, and by `partial_cmp` if not.
    fn order(&mut self, pair: Pair, total: bool) -> Flow<Num> {
        let order = self.joined(|this, decided| {
            let decide = |this: &mut Self, a, b| {
                let order = this.pair(a, b).and_then(|pair| this.order(pair, total))?;
                let differs = this.ir.differ(order, Num::tag(EQUAL));
                this.when(differs, |this| this.jump(decided, order.into()))
            };
            match pair {
                Pair::Numbers(a, _) if a.ty == Scalar::Str => return this.unsupported("order of strings"),
                Pair::Numbers(a, b) => {
                    let mut order = Num::tag(if a.ty.is_float() { UNORDERED } else { EQUAL });
                    for (index, comparison) in [Comparison::Lt, Comparison::Eq, Comparison::Gt].into_iter().enumerate()
                    {
                        let holds = this.ir.compare(comparison, a, b);
                        order = this.ir.select(holds, Num::tag(index), order);
                    }
                    return Ok(order.into());
                }
                Pair::Sequences(a, b) => {
                    let (a, b) = (this.as_slice(&a)?, this.as_slice(&b)?);
                    let common = this.ir.min(a.length, b.length);
                    this.each_pair(&a, &b, common, |this, a, b| {
                        decide(this, Value::pointer(a, PointerKind::Shared), Value::pointer(b, PointerKind::Shared))
                    })?;
                    decide(this, a.length.into(), b.length.into())?;
                }
                Pair::Others(kind, a, b) => {
                    let (name, method) = if total { ("Ord", "cmp") } else { ("PartialOrd", "partial_cmp") };
                    let tag = |this: &mut Self, ordering: Value| Ok(this.fields(&ordering)?.fields[0].clone());
                    match this.implementation(method, &[a.clone(), b.clone()], None)? {
                        Some(instance) if total => {
                            return this.invoke(instance, vec![a, b]).and_then(|result| tag(this, result));
                        }
                        Some(instance) => {
                            let result = this.invoke(instance, vec![a, b])?;
                            return this.either(&result, tag, |_, _| Ok(Num::tag(UNORDERED).into()));
                        }
                        None if kind != Kind::Array && kind.derives(name) => this.each_field(a, b, decide)?,
                        None => return this.missing_trait(name, &[a, b]),
                    }
                }
            }
            Ok(Num::tag(EQUAL).into())
        })?;
        self.num(&order)
    }

    pub(super) fn comparison_method(&mut self, name: &str, a: &Value, b: &Value) -> Found {
        use Comparison::*;
        if let Some(comparison) =
            [Eq, Ne, Lt, Le, Gt, Ge].into_iter().find(|comparison| format!("{comparison:?}").eq_ignore_ascii_case(name))
        {
            return Ok(Some(self.compare(comparison, a.clone(), b.clone())?.into()));
        } else if !matches!(name, "cmp" | "partial_cmp") {
            return Ok(None);
        }
        let order = self.pair(a.clone(), b.clone()).and_then(|pair| self.order(pair, name == "cmp"))?;
        let ordered = self.ir.differ(order, Num::tag(UNORDERED));
        Ok(Some(if name == "cmp" { ordering(order) } else { self.some_if(ordered, ordering(order)) }))
    }

    /// `yes` where `condition` holds and `no` elsewhere.
    pub(super) fn choose(&mut self, condition: Num, yes: Value, no: Value) -> Flow<Value> {
        match (&yes, &no) {
            (Value::Num(yes), Value::Num(no)) => Ok(self.ir.select(condition, *yes, *no).into()),
            _ => self.branch(condition, |_| Ok(yes), |_| Ok(no)),
        }
    }

    /// `Ord`'s `min`, `max` and `clamp`.
    pub(super) fn ordered_method(&mut self, name: &str, arguments: &[Value]) -> Flow<Value> {
        let less = |this: &mut Self, a: &Value, b: &Value| this.compare(Comparison::Lt, a.clone(), b.clone());
        match (name, arguments) {
            ("min", [a, b]) => less(self, b, a).and_then(|second| self.choose(second, b.clone(), a.clone())),
            ("max", [a, b]) => less(self, b, a).and_then(|first| self.choose(first, a.clone(), b.clone())),
            ("clamp", [x, low, high]) => {
                let ordered = self.compare(Comparison::Le, low.clone(), high.clone())?;
                self.ensure(ordered, "assertion failed: min <= max")?;
                let raised = self.ordered_method("max", &[low.clone(), x.clone()])?;
                self.ordered_method("min", &[raised, high.clone()])
            }
            _ => self.unsupported(name),
        }
    }

    pub(super) fn ordering_method(&mut self, name: &str, arguments: &[Value]) -> Found {
        let this = self.peel(arguments[0].clone())?;
        let order = self.fields(&this).and_then(|record| self.num(&record.fields[0]))?;
        let tied = self.ir.equal(order, Num::tag(EQUAL));
        Ok(Some(match (name, &arguments[1..]) {
            ("reverse", []) => ordering(self.ir.sub(Num::tag(2), order)),
            ("then", [next]) => self.choose(tied, next.clone(), this)?,
            ("then_with", [next]) => self.branch(tied, |inner| inner.call_once(next, vec![]), |_| Ok(this))?,
            _ => {
                return name
                    .strip_prefix("is_")
                    .map_or(Ok(None), |name| self.comparison_method(name, &order.into(), &Num::tag(EQUAL).into()));
            }
        }))
    }
}
