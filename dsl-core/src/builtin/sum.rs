//! `core`'s `Sum` and `Product`: of numbers, and of `Option`s and `Result`s of those.

use super::Builtin;
use super::wrapper::Operand;
use crate::eval::{Evaluator, Flow, Value};
use crate::ir::Num;
use crate::name::{self, Ty};
use crate::types::{Core, Scalar, Type};

/// What is added up into what.
struct Accumulation {
    number: Scalar,
    /// `Wrapping` or `Saturating`.
    wrapper: Option<Core>,
    /// `Option` or `Result`, of which the first failure ends it.
    fallible: Option<Core>,
}

impl Accumulation {
    /// `None` unless the `impl` is one that only `core` can have.
    fn of(mut total: Ty, mut item: Ty) -> Option<Self> {
        let mut fallible = None;
        for core in [Core::Option, Core::Result] {
            if let (None, Some(totals), Some(items)) =
                (fallible, core.parts(total), core.parts(item))
            {
                fallible = Some(core);
                total = totals[0];
                item = items[0];
            }
        }
        let wrapped = [Core::Wrapping, Core::Saturating]
            .into_iter()
            .find_map(|core| Some((core, core.parts(total)?[0])));
        let number = wrapped.map_or(total, |(_, inside)| inside).scalar()?;
        (item.references().1.text == total.text).then_some(Self {
            number,
            wrapper: wrapped.map(|(core, _)| core),
            fallible,
        })
    }
}

impl Evaluator<'_> {
    pub(super) fn accumulate(&mut self, call: &Builtin, items: Value) -> Flow<Value> {
        let (subject, item) = call.operand_types();
        let Some(Accumulation {
            number: ty,
            wrapper,
            fallible,
        }) = subject
            .zip(item)
            .and_then(|(total, item)| Accumulation::of(total, item))
        else {
            let [item, subject] =
                [item, subject].map(|ty| name::short(ty.map_or("_", |ty| ty.text)));
            return self.refuse(format!(
                "the `{}` of `{item}` into `{subject}` is not device code\n  help: mark its `impl` `#[device]`, or use `fold`",
                call.name
            ));
        };
        let multiplies = call.name == "product";
        let mut number =
            Num::new(if ty.is_half() { Scalar::F32 } else { ty }, 0).like(multiplies.into());
        // As in `core`, the sum of no floats is -0.
        if ty.is_float() && !multiplies {
            number = self.ir.negate(number);
        }
        let first = Operand { number, wrapper }.value();
        let arguments = vec![items, first, Num::bool(multiplies).into()];
        let narrowed = |this: &mut Self, total| match total {
            Value::Num(total) => this.ir.cast(total, ty).into(),
            wrapped => wrapped,
        };
        let Some(core) = fallible else {
            let total = self.library("iter", "total", arguments, None)?;
            return Ok(narrowed(self, total));
        };
        let outcome = self.library("iter", "fallible_total", arguments, None)?;
        let is_option = core == Core::Option;
        self.either(
            &outcome,
            |this, total| {
                Ok(Value::wrapped(
                    core,
                    is_option.into(),
                    narrowed(this, total),
                ))
            },
            |this, failure| {
                Ok(match is_option {
                    true => Value::none(Type::Unknown),
                    false => Value::err(this.open(&failure)?.2.unwrap_or(Value::UNSET)),
                })
            },
        )
    }
}
