//! The methods of floats.

use super::Found;
use crate::eval::{Evaluator, Flow, Site, Value};
use crate::ir::Num;
use crate::types::Scalar;
use std::f64::consts::PI;
use warpsmith_tree::Operator;

/// The methods that are not single instructions, but functions of the device library.
const LIBRARY: [&str; 25] = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "exp",
    "exp2", "exp_m1", "hypot", "ln", "ln_1p", "log10", "log2", "powf", "powi", "rem", "sin",
    "sinh", "tan", "tanh",
];

impl Evaluator<'_> {
    pub(super) fn float_method(&mut self, name: &str, x: Num, arguments: &[Value]) -> Found {
        let arguments = arguments
            .iter()
            .map(|argument| self.num(argument))
            .collect::<Flow<Vec<_>>>()?;
        let ty = x.ty;
        let result = match (name, &arguments[..]) {
            ("to_le_bytes" | "to_ne_bytes" | "to_be_bytes", []) => {
                return Ok(Some(self.bytes_of(x, name == "to_be_bytes")));
            }
            ("sin_cos", []) => {
                return Ok(Some(Value::tuple([
                    self.float_function("sin", &[x])?.into(),
                    self.float_function("cos", &[x])?.into(),
                ])));
            }
            ("total_cmp", &[y]) => {
                let [x, y] = [x, y].map(|float| self.total_order(float));
                return Ok(Some(super::compare::ordering(self.order_of_numbers(x, y)?)));
            }
            ("to_bits", []) => self.ir.bitcast(x, ty.unsigned()),
            ("to_f32", []) => self.ir.cast(x, Scalar::F32),
            ("to_f64", []) => self.ir.cast(x, Scalar::F64),
            ("abs", []) => self.magnitude(x),
            ("copysign", &[sign]) => self.copysign(x, sign),
            ("sqrt", []) => self.exact("sqrt", &[x], |x| x[0].sqrt()),
            ("floor", []) => self.exact("floor", &[x], |x| x[0].floor()),
            ("ceil", []) => self.exact("ceil", &[x], |x| x[0].ceil()),
            ("trunc", []) => self.truncate(x),
            ("round_ties_even", []) => self.exact("roundeven", &[x], |x| x[0].round_ties_even()),
            ("round", []) => {
                // Adding the float just below a half never carries a smaller fraction over.
                let half = Num::float(ty, 0.5).known().unwrap_or(0);
                let nudge = self.copysign(Num::new(ty, half - 1), x);
                let nudged = self.ir.add(x, nudge);
                self.truncate(nudged)
            }
            ("fract", []) => {
                let whole = self.truncate(x);
                self.ir.sub(x, whole)
            }
            ("mul_add", &[y, z]) if ty == Scalar::F32 => self.exact("fma", &[x, y, z], |x| {
                (x[0] as f32).mul_add(x[1] as f32, x[2] as f32).into()
            }),
            ("mul_add", &[y, z]) => self.exact("fma", &[x, y, z], |x| x[0].mul_add(x[1], x[2])),
            ("min", &[y]) => self.exact("minimumnum", &[x, y], |x| x[0].min(x[1])),
            ("max", &[y]) => self.exact("maximumnum", &[x, y], |x| x[0].max(x[1])),
            ("clamp", &[low, high]) => {
                let ordered = self.ir.at_most(low, high);
                self.check(
                    ordered,
                    |v| {
                        format!(
                            "min > max, or either was NaN. min = {:?}, max = {:?}",
                            v[0], v[1]
                        )
                    },
                    &[low, high],
                )?;
                let below = self.ir.less(x, low);
                let above = self.ir.less(high, x);
                let raised = self.ir.select(below, low, x);
                self.ir.select(above, high, raised)
            }
            ("signum", []) => {
                let nan = self.ir.differ(x, x);
                let unit = self.copysign(x.like(1), x);
                self.ir.select(nan, x, unit)
            }
            ("midpoint", &[y]) => self.float_midpoint(x, y),
            ("recip", []) => self.ir.binary(Operator::Div, x.like(1), x),
            ("to_degrees", []) => self.ir.mul(x, Num::float(ty, 180.0 / PI)),
            ("to_radians", []) => {
                let factor = self
                    .ir
                    .binary(Operator::Div, Num::float(ty, PI), x.like(180));
                self.ir.mul(x, factor)
            }
            ("rem_euclid" | "div_euclid", &[y]) => self.float_euclid(name == "div_euclid", x, y)?,
            ("log", &[base]) => {
                let x = self.float_function("ln", &[x])?;
                let base = self.float_function("ln", &[base])?;
                self.ir.binary(Operator::Div, x, base)
            }
            _ if LIBRARY.contains(&name) => {
                self.float_function(name, &[&[x], &arguments[..]].concat())?
            }
            _ => return Ok(self.classify(name, x).map(Value::Num)),
        };
        Ok(Some(result.into()))
    }

    fn classify(&mut self, name: &str, x: Num) -> Option<Num> {
        let size = self.magnitude(x);
        let infinity = Num::float(x.ty, f64::INFINITY);
        Some(match name {
            "is_nan" => self.ir.differ(x, x),
            "is_infinite" => self.ir.equal(size, infinity),
            "is_finite" => self.ir.less(size, infinity),
            "is_normal" => {
                let smallest = infinity
                    .known()
                    .map_or(0, |exponent| 1 << exponent.trailing_zeros());
                let large = self.ir.at_most(Num::new(x.ty, smallest), size);
                let finite = self.ir.less(size, infinity);
                self.ir.and(large, finite)
            }
            "is_sign_negative" | "is_sign_positive" => {
                let bits = self.ir.bitcast(x, x.ty.unsigned());
                let sign = Num::new(x.ty.unsigned(), 1 << (x.ty.bits() - 1));
                if name == "is_sign_positive" {
                    self.ir.less(bits, sign)
                } else {
                    self.ir.at_most(sign, bits)
                }
            }
            _ => return None,
        })
    }

    /// An intrinsic whose result is correctly rounded, so that the host can fold it.
    fn exact(&mut self, intrinsic: &str, arguments: &[Num], fold: fn(&[f64]) -> f64) -> Num {
        match arguments
            .iter()
            .map(|argument| argument.known_float())
            .collect::<Option<Vec<_>>>()
        {
            Some(known) => Num::float(arguments[0].ty, fold(&known)),
            None => self.ir.intrinsic(intrinsic, arguments),
        }
    }

    fn truncate(&mut self, x: Num) -> Num {
        self.exact("trunc", &[x], |x| x[0].trunc())
    }

    fn magnitude(&mut self, x: Num) -> Num {
        x.known().map_or_else(
            || self.ir.intrinsic("fabs", &[x]),
            |bits| Num::new(x.ty, bits & !(1 << (x.ty.bits() - 1))),
        )
    }

    fn copysign(&mut self, x: Num, sign: Num) -> Num {
        let bit = 1 << (x.ty.bits() - 1);
        match (x.known(), sign.known()) {
            (Some(bits), Some(sign)) => Num::new(x.ty, bits & !bit | sign & bit),
            _ => self.ir.intrinsic("copysign", &[x, sign]),
        }
    }

    /// An unsigned integer that sorts as `total_cmp` does.
    fn total_order(&mut self, x: Num) -> Num {
        let bits = self.ir.bitcast(x, x.ty.unsigned());
        let sign = Num::new(bits.ty, 1 << (x.ty.bits() - 1));
        let positive = self.ir.less(bits, sign);
        let flip = self.ir.select(positive, sign, bits.like(-1));
        self.ir.binary(Operator::BitXor, bits, flip)
    }

    /// Halves the sum, or where that could overflow sums the halves.
    fn float_midpoint(&mut self, x: Num, y: Num) -> Num {
        let half = Num::float(x.ty, 0.5);
        let limit = Num::float(
            x.ty,
            if x.ty == Scalar::F32 {
                f32::MAX.into()
            } else {
                f64::MAX
            } / 2.0,
        );
        let [x_is_small, y_is_small] = [x, y].map(|end| {
            let size = self.magnitude(end);
            self.ir.at_most(size, limit)
        });
        let sum = self.ir.add(x, y);
        let halved = self.ir.mul(sum, half);
        let [x_half, y_half] = [x, y].map(|end| self.ir.mul(end, half));
        let summed = self.ir.add(x_half, y_half);
        let are_small = self.ir.and(x_is_small, y_is_small);
        self.ir.select(are_small, halved, summed)
    }

    /// As in `half`. Its `f16` goes by way of `f32`. Its `bf16` drops the low 32 bits, and then
    /// rounds once.
    pub(super) fn half_from_f64(&mut self, x: Num, ty: Scalar) -> Num {
        if ty == Scalar::F16 {
            return self.ir.cast(x, ty);
        }
        let bits = self.ir.bitcast(x, Scalar::U64);
        let high = self
            .ir
            .and(bits, Num::new(Scalar::U64, u128::from(u32::MAX) << 32));
        let short = self.ir.bitcast(high, Scalar::F64);
        // That is an `f32` exactly, unless it is subnormal. Then it is rounded here, to a multiple
        // of the least `bf16`.
        let least = f64::from(half::bf16::MIN_POSITIVE_SUBNORMAL);
        let units = self.ir.mul(short, Num::float(x.ty, least.recip()));
        let units = self.exact("roundeven", &[units], |x| x[0].round_ties_even());
        let rounded = self.ir.mul(units, Num::float(x.ty, least));
        let size = self.magnitude(x);
        let is_tiny = self
            .ir
            .less(size, Num::float(x.ty, f32::MIN_POSITIVE.into()));
        let is_nan = self.ir.differ(x, x);
        let exact = self.ir.select(is_tiny, rounded, short);
        let exact = self.ir.select(is_nan, x, exact);
        self.ir.cast(exact, ty)
    }

    fn float_euclid(&mut self, divide: bool, x: Num, y: Num) -> Flow<Num> {
        let remainder = self.arithmetic(Operator::Rem, x, y)?;
        let (plain, step) = if divide {
            let quotient = self.ir.binary(Operator::Div, x, y);
            let rising = self.ir.less(y.like(0), y);
            (
                self.truncate(quotient),
                self.ir.select(rising, x.like(-1), x.like(1)),
            )
        } else {
            (remainder, self.magnitude(y))
        };
        let below = self.ir.less(remainder, x.like(0));
        let corrected = self.ir.add(plain, step);
        Ok(self.ir.select(below, corrected, plain))
    }

    /// A function of the device library.
    pub fn float_function(&mut self, name: &str, arguments: &[Num]) -> Flow<Num> {
        let ty = arguments[0].ty;
        if ty.is_half() {
            let singles: Vec<_> = arguments
                .iter()
                .map(|argument| self.ir.cast(*argument, Scalar::F32))
                .collect();
            return self
                .float_function(name, &singles)
                .map(|result| self.ir.cast(result, ty));
        }
        let find =
            |prefix| (self.request.library.function)(&format!("{prefix}{name}_{}", ty.name()));
        let fast = self.ir.fast_math.then(|| find("fast_")).flatten();
        let Some(item) = fast.or_else(|| find("")) else {
            return self.bug(name);
        };
        // An accurate function counts on each of its roundings.
        let fast_math = std::mem::replace(&mut self.ir.fast_math, fast.is_some());
        let arguments = arguments.iter().copied().map(Value::Num).collect();
        let result = self.call_item(item, arguments, Site::UNKNOWN);
        self.ir.fast_math = fast_math;
        self.num(&result?)
    }
}
