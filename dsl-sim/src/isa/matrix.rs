//! The tensor cores' instructions, and `setmaxnreg`, which a warpgroup also executes as one.

use crate::decode::{Decoder, Result};
use crate::format::Format;
use crate::program::{Factor, Op, Products, Team, Wgmma, Work};
use crate::tensor_core::Element;
use crate::types::{Class, Type};

const F32: Type = Type::scalar(Class::Float(Format::F32), 32);
const F64: Type = Type::scalar(Class::Float(Format::F64), 64);
const SUMS: [(&str, Type); 3] = [("f32", F32), ("s32", Type::S32), ("f64", F64)];

fn emit(d: &mut Decoder, name: &'static str, warps: usize, work: Work) -> Result {
    d.emit(Op::Team(Box::new(Team { name, warps, work })));
    aligned(d)
}

fn aligned(d: &mut Decoder) -> Result {
    d.require("sync").and_then(|()| d.require("aligned"))
}

pub fn load_or_store(d: &mut Decoder) -> Result {
    ["m8n8", "b16"]
        .into_iter()
        .try_for_each(|flag| d.require(flag))?;
    let count = d.choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
    let space = d.space();
    let is_transposed = d.flag("trans");
    let is_store = d.opcode == "stmatrix";
    let (name, words, row) = if is_store {
        let row = d.address(space)?;
        ("stmatrix", d.input_vector(Type::U32, count)?, row)
    } else {
        (
            "ldmatrix",
            d.output_vector(Type::U32, count)?,
            d.address(space)?,
        )
    };
    emit(
        d,
        name,
        1,
        Work::Move {
            row,
            space,
            words,
            is_transposed,
            is_store,
        },
    )
}

/// The types of the accumulators and of both factors.
fn types(d: &mut Decoder) -> Result<(Type, [Element; 2])> {
    let sum = d.choice(&SUMS)?;
    let elements = match sum {
        F32 => Element::FOR_F32,
        F64 => Element::FOR_F64,
        _ => Element::FOR_S32,
    };
    let a = d.choice(elements)?;
    let b = d.choice(elements)?;
    if a == b || a.bytes() * b.bytes() == 1 {
        Ok((sum, [a, b]))
    } else {
        Err("its factors have different types".to_owned())
    }
}

pub fn mma(d: &mut Decoder) -> Result {
    let (sum, elements) = types(d)?;
    if d.choice(&SUMS)? != sum {
        return Err("its result and its accumulators have different types".to_owned());
    }
    // How many times 8 rows A has, and how many registers a lane has of each 8.
    let (halves, per_half) = if sum == F64 {
        d.choice(&[("m8n8k4", (1, 1)), ("m16n8k4", (2, 1)), ("m16n8k8", (2, 2))])?
    } else {
        d.require(&format!("m16n8k{}", elements[0].depth()))?;
        (2, 2)
    };
    d.require("row").and_then(|()| d.require("col"))?;
    let register = if sum == F64 { F64 } else { Type::U32 };
    let work = Work::Multiply {
        elements,
        to: d.output_vector(sum, 2 * halves)?,
        a: d.input_vector(register, per_half * halves)?,
        b: d.input_vector(register, per_half)?,
        accumulators: d.input_vector(sum, 2 * halves)?,
    };
    emit(d, "mma.sync", 1, work)
}

pub fn wgmma(d: &mut Decoder) -> Result {
    let step = match d
        .choice(&["mma_async", "fence", "commit_group", "wait_group"].map(|name| (name, name)))?
    {
        "fence" => Products::Fence,
        "commit_group" => Products::Commit,
        "wait_group" => Products::Wait {
            pending: d.immediate()?,
        },
        _ => return product(d).and_then(|product| emit(d, "wgmma", 4, Work::Wgmma(product))),
    };
    d.emit(Op::Products(step));
    aligned(d)
}

fn product(d: &mut Decoder) -> Result<Wgmma> {
    let (sum, [a, b]) = types(d)?;
    if sum == F64 {
        return Err("only `mma.sync` multiplies `.f64`".to_owned());
    }
    let depth = format!("k{}", a.depth());
    let columns = d.take(|name| {
        name.strip_prefix("m64n")?
            .strip_suffix(&depth)?
            .parse::<usize>()
            .ok()
    });
    let columns = columns.filter(|&columns| {
        let unit = if a.is_integer() && columns > 32 {
            16
        } else {
            8
        };
        columns.is_multiple_of(unit) && (8..=256).contains(&columns)
    });
    let accumulators = d.output_vector(
        sum,
        columns.ok_or(format!(
            "expected a shape from `.m64n8{depth}` to `.m64n256{depth}`"
        ))? / 2,
    )?;
    let factor = |element, regs| Factor {
        element,
        regs,
        is_negated: false,
        is_transposed: false,
    };
    let a = factor(
        a,
        if d.vector_length(0).is_some() {
            d.input_vector(Type::U32, 4)?
        } else {
            [d.input(Type::U64)?].into()
        },
    );
    let b = factor(b, [d.input(Type::U64)?].into());
    let accumulates = d.input(Type::PREDICATE)?;
    let mut factors = [a, b];
    for factor in factors.iter_mut().filter(|_| sum == F32) {
        factor.is_negated = match d.immediate()? as i64 {
            scale @ (1 | -1) => scale < 0,
            _ => return Err("a scale is 1 or -1".to_owned()),
        };
    }
    for factor in factors
        .iter_mut()
        .filter(|factor| factor.element.bytes() == 2 && factor.regs.len() == 1)
    {
        factor.is_transposed = d.immediate()? != 0;
    }
    let [a, b] = factors;
    Ok(Wgmma {
        accumulators,
        a,
        b,
        accumulates,
    })
}

/// `//sums {a, b};`, which to the assembler is a comment.
pub fn accumulators(d: &mut Decoder) -> Result {
    let regs = d.output_vector(F32, d.vector_length(0).unwrap_or(1))?;
    d.emit(Op::Products(Products::Holds(regs)));
    Ok(())
}

pub fn setmaxnreg(d: &mut Decoder) -> Result {
    let (grows, _, count) = (
        d.choice(&[("inc", true), ("dec", false)])?,
        d.word_type()?,
        d.immediate()?,
    );
    if !count.is_multiple_of(8) || !(24..=256).contains(&count) {
        return Err("the count is a multiple of 8 from 24 to 256".to_owned());
    }
    emit(
        d,
        "setmaxnreg",
        4,
        Work::SetRegisters {
            count: count as u32,
            grows,
        },
    )
}
