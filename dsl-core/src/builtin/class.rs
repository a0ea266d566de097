//! The methods that go by where a float lies among all the others: its class and its neighbours.

use crate::eval::{Evaluator, Value};
use crate::ir::Num;
use crate::types::{Core, Kind};
use std::num::FpCategory;

fn tag(category: FpCategory) -> Num {
    Num::tag(category as usize)
}

impl Evaluator<'_> {
    pub(super) fn class_method(&mut self, name: &str, x: Num) -> Option<Value> {
        Some(match name {
            "classify" => {
                let category = self.category(x);
                let variants = Core::FpCategory.definition().variants;
                let payloads = variants.iter().map(|_| Value::unit());
                Value::variants(Kind::Core(Core::FpCategory), category, payloads)
            }
            "is_subnormal" => {
                let category = self.category(x);
                self.ir.equal(category, tag(FpCategory::Subnormal)).into()
            }
            "next_up" => self.neighbour(x, true).into(),
            "next_down" => self.neighbour(x, false).into(),
            _ => return None,
        })
    }

    /// A float's bits, the same without its sign, and those of infinity.
    fn float_bits(&mut self, x: Num) -> [Num; 3] {
        let bits = self.ir.bitcast(x, x.ty.unsigned());
        let size = self.ir.and(bits, Num::new(bits.ty, bits.ty.max() >> 1));
        [bits, size, Num::new(bits.ty, x.ty.round(f64::INFINITY))]
    }

    /// The index of its variant of `FpCategory`.
    fn category(&mut self, x: Num) -> Num {
        let [_, size, infinity] = self.float_bits(x);
        let least_normal = 1 << x.ty.round(f64::INFINITY).trailing_zeros();
        let starts = [
            (size.like(1), FpCategory::Subnormal),
            (Num::new(size.ty, least_normal), FpCategory::Normal),
            (infinity, FpCategory::Infinite),
            (self.ir.add(infinity, size.like(1)), FpCategory::Nan),
        ];
        starts
            .into_iter()
            .fold(tag(FpCategory::Zero), |below, (start, category)| {
                let is_reached = self.ir.at_most(start, size);
                self.ir.select(is_reached, tag(category), below)
            })
    }

    fn neighbour(&mut self, x: Num, is_up: bool) -> Num {
        let [bits, size, infinity] = self.float_bits(x);
        let heading = Num::new(bits.ty, u128::from(!is_up) << (x.ty.bits() - 1));
        // Either zero is taken as the one on the side that it moves to.
        let is_zero = self.ir.equal(size, size.like(0));
        let start = self.ir.select(is_zero, heading, bits);
        let on_that_side = self.ir.or(size, heading);
        let grows = self.ir.equal(start, on_that_side);
        let step = self.ir.select(grows, bits.like(1), bits.like(-1));
        let moved = self.ir.add(start, step);

        let is_nan = self.ir.less(infinity, size);
        let end = self.ir.or(infinity, heading);
        let is_at_end = self.ir.equal(bits, end);
        let stays = self.ir.or(is_nan, is_at_end);
        let result = self.ir.select(stays, bits, moved);
        self.ir.bitcast(result, x.ty)
    }
}
