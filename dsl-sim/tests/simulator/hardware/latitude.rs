//! Where PTX lets the devices differ. Everywhere else they must agree to the bit.

use super::batch::Column;
use super::form::Form;
use super::operand::{Element, Float};

#[derive(Clone, Copy)]
pub enum Latitude {
    None,
    /// Dividing an integer by zero gives an unspecified value.
    ZeroDivisor,
    /// Which of several NaNs an `f64` result inherits depends on the order that the assembler gives
    /// the operands.
    SeveralNans,
    /// `.approx` and `.full` have a documented error.
    Approximate(Float),
}

impl Latitude {
    pub fn of(form: &Form) -> Self {
        match form.outputs[0].element {
            Element::Float(float) if form.has("approx") || form.has("full") => {
                Self::Approximate(float)
            }
            Element::Integer(_) if matches!(form.opcode(), "div" | "rem") => Self::ZeroDivisor,
            Element::Float(Float::F64)
                if !matches!(form.opcode(), "selp" | "slct" | "copysign") =>
            {
                Self::SeveralNans
            }
            _ => Self::None,
        }
    }

    /// A result, less whatever is unspecified about it.
    pub fn specified(self, column: &Column, case: usize, result: u64) -> u64 {
        let is_nan = |word| f64::from_bits(word).is_nan();
        let nans = || {
            (0..column.form.inputs.len())
                .filter(|&operand| is_nan(column.input(operand, case)))
                .count()
        };
        match self {
            Self::SeveralNans if is_nan(result) && nans() > 1 => u64::MAX,
            Self::ZeroDivisor if column.input(1, case) == 0 => 0,
            _ => result,
        }
    }

    pub fn allows(self, column: &Column, case: usize, simulated: u64, real: u64) -> bool {
        let Self::Approximate(float) = self else {
            return self.specified(column, case, simulated) == self.specified(column, case, real);
        };
        let shifts = if column.form.outputs[0].packed {
            &[0, 16][..]
        } else {
            &[0]
        };
        shifts.iter().all(|shift| {
            let [input, simulated, real] =
                [column.input(0, case), simulated, real].map(|it| float.value(it >> shift));
            (simulated.is_nan() && real.is_nan())
                || simulated.to_bits() == real.to_bits()
                || (simulated != real
                    && (simulated - real).abs() <= error(column.form, float, input, simulated))
        })
    }
}

/// The error that the PTX ISA allows in `result`, plus the half unit by which the simulator rounds
/// it.
fn error(form: &Form, float: Float, input: f64, result: f64) -> f64 {
    use std::f64::consts::PI;

    if !result.is_finite() || !input.is_finite() {
        return 0.0;
    }
    let unit = (result.abs().log2().floor().max((1 - float.bias()).into())
        - f64::from(float.fraction))
    .exp2();
    let absolute = f64::exp2;
    let relative = |power: f64| result.abs() * power.exp2();
    unit / 2.0
        + match (form.opcode(), float) {
            ("div" | "ex2", Float::F32) => 2.0 * unit,
            ("rcp", Float::F32) => unit,
            ("sqrt", _) => relative(-23.0),
            ("rsqrt", Float::F32) => relative(-22.9),
            ("lg2", _) if 0.5 < input && input < 2.0 => absolute(-22.0),
            ("lg2", _) => relative(-22.0),
            ("sin" | "cos", _) if input.abs() <= 2.0 * PI => absolute(-20.5),
            ("sin" | "cos", _) if input.abs() <= 100.0 * PI => absolute(-14.7),
            // Further out there is no bound.
            ("sin" | "cos", _) => 2.0,
            // A subnormal result is too coarse for the relative bound, and may be rounded the other
            // way.
            ("ex2", Float::F16) => relative(-9.9).max(unit / 2.0),
            ("ex2", Float::BF16) => relative(-7.0),
            ("tanh", Float::F32) => relative(-11.0),
            ("tanh", Float::F16) => absolute(-10.987),
            ("tanh", Float::BF16) => absolute(-8.0),
            // The ISA gives no bound for `f64`. With `.ftz` only the upper word is computed: allow
            // its last place.
            ("rcp" | "rsqrt", Float::F64) if form.has("ftz") => unit * absolute(32.0),
            ("rsqrt", Float::F64) => unit,
            _ => panic!("`{}` has no documented error", form.mnemonic),
        }
}
