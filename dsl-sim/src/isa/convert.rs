//! `cvt`. An integer result is extended to fill its register, which may be wider than its type.

use super::float::{Clamp, Mode};
use crate::decode::{Decoder, Result};
use crate::format::{Format, Rounding};
use crate::tensor_core::Element;
use crate::types::{Type, pair};

pub fn cvt(d: &mut Decoder) -> Result {
    if let Some(element) = d.option(&[("e4m3x2", Element::E4M3), ("e5m2x2", Element::E5M2)]) {
        return fp8_pair(d, element);
    }
    let to = d.type_where(|ty| ty.format().is_some() || (ty.is_integer() && !ty.packed))?;
    let from = d.type_where(|ty| !ty.packed && (ty.is_integer() || ty.format().is_some()))?;
    // Only `f32` inputs and results are flushed, and whatever the ISA says, not on their way to
    // `f16`.
    let flush = [to, from].iter().any(|ty| ty.format() == Some(Format::F32)) && d.flag("ftz");
    let flush = flush && to.format() != Some(Format::F16);
    let mode = |format| Mode {
        flush: flush && format == Format::F32,
        ..Mode::plain(format)
    };
    match (to.format().map(mode), from.format().map(mode)) {
        (None, None) if d.flag("sat") => {
            d.function(to, [from], move |[a]| to.saturate(from.value(a)))
        }
        (None, None) => d.function(to, [from], move |[a]| to.extend(from.extend(a))),
        (None, Some(input)) => float_to_integer(d, to, from, input),
        (Some(_), None) if to.packed => Err("unsupported type".to_owned()),
        (Some(output), None) => integer_to_float(d, to, from, output),
        (Some(output), Some(input)) => float_to_float(d, to, from, output, input),
    }
}

/// Two floats of 8 bits, from two `f32`s or to an `f16x2`.
fn fp8_pair(d: &mut Decoder, element: Element) -> Result {
    let bytes = Type::U32.with_bits(16);
    let decode = move |bits: u64| {
        element
            .unpack(bits)
            .next()
            .map_or(0.0, |number| number.value)
    };
    d.require("rn")?;
    let satfinite = d.flag("satfinite");
    let format = if satfinite { Format::F32 } else { Format::F16 };
    let other = d.type_where(|ty| ty.format() == Some(format) && ty.packed != satfinite)?;
    if !satfinite {
        let widen = move |bits| Format::F16.encode(decode(bits), Rounding::NearestEven);
        return d.function(other, [bytes], move |[both]| {
            pair(widen(both), widen(both >> 8))
        });
    }
    let finite = Vec::from_iter((0..0x7f).map(decode).take_while(|value| value.is_finite()));
    let narrow = move |word| {
        let value = Format::F32.decode(word);
        let above = finite
            .partition_point(|code| *code < value.abs())
            .clamp(1, finite.len() - 1);
        let middle = (finite[above - 1] + finite[above]) / 2.0;
        let rounds_down = value.abs() < middle || value.abs() == middle && above % 2 == 1;
        let bits = (above - usize::from(rounds_down)) as u64 | word >> 24 & 0x80;
        if value.is_nan() { 0x7f } else { bits }
    };
    d.function(bytes, [other; 2], move |[high, low]| {
        narrow(high) << 8 | narrow(low)
    })
}

fn float_to_integer(d: &mut Decoder, to: Type, from: Type, input: Mode) -> Result {
    let rounding = d.choice(&Rounding::INTEGRAL_MODIFIERS)?;
    // The conversion saturates with or without it.
    d.flag("sat");
    let nan = if from.bits == 64 || to.bits == 64 {
        to.extend(1 << (to.bits - 1))
    } else {
        0
    };
    d.function(to, [from], move |[a]| match input.read(a) {
        value if value.is_nan() => nan,
        value => to.saturate(rounding.to_integral(value) as i128),
    })
}

fn integer_to_float(d: &mut Decoder, to: Type, from: Type, output: Mode) -> Result {
    let rounding = d.choice(&Rounding::MODIFIERS)?;
    let (least, greatest) = if d.flag("sat") {
        (0, 1)
    } else {
        (i128::MIN, i128::MAX)
    };
    d.function(to, [from], move |[a]| {
        output
            .format
            .encode_integer(from.value(a).clamp(least, greatest), rounding)
    })
}

fn float_to_float(d: &mut Decoder, to: Type, from: Type, output: Mode, input: Mode) -> Result {
    let integral = if to == from {
        d.option(&Rounding::INTEGRAL_MODIFIERS)
    } else {
        None
    };
    let rounding = if output.format == Format::Tf32 && d.flag("rna") {
        Rounding::NearestAway
    } else if to.bits < from.bits {
        d.choice(&Rounding::MODIFIERS)?
    } else {
        d.option(&Rounding::MODIFIERS)
            .unwrap_or(Rounding::NearestEven)
    };
    let output = Mode {
        rounding,
        clamp: d.option(&Clamp::MODIFIERS),
        ..output
    };
    let finite = d.flag("satfinite");
    let limit = if finite {
        output.format.largest()
    } else {
        f64::INFINITY
    };
    let plain = integral.is_none() && !input.flush && !output.flush && !finite;
    let nan = move |word: u64| match (output.format, input.format) {
        _ if output.clamp.is_some() => output.write(f64::NAN),
        // These are moves and shifts.
        (Format::F32, Format::F32 | Format::Bf16) | (Format::F64, Format::F64) if plain => {
            word << (to.bits - from.bits)
        }
        // This is integer arithmetic, which takes a NaN for an infinity.
        (Format::Tf32, _) if rounding == Rounding::NearestAway => {
            (word >> 13).wrapping_sub(finite.into()) << 13
        }
        // Flushing is arithmetic on the `f32`, which loses the payload first.
        (Format::F64, _) if input.flush => Format::F64.quieten(input.read(input.write(f64::NAN))),
        (Format::F64, _) | (_, Format::F64) => output.format.quieten(input.read(word)),
        _ => output.write(f64::NAN),
    };
    let convert = move |word| match input.read(word).clamp(-limit, limit) {
        value if value.is_nan() => nan(word),
        value => output.write(integral.map_or(value, |rounding| rounding.to_integral(value))),
    };
    if to.packed {
        d.function(to, [from; 2], move |[high, low]| {
            pair(convert(low), convert(high))
        })
    } else {
        d.function(to, [from], move |[a]| convert(a))
    }
}
