//! Finds the registers that can hold the accumulators of a `wgmma`, so that only their uses need a
//! check.
//!
//! A compiler copies such registers freely, and the assembler takes the copies out again. So a
//! `mov` is not a use.

use std::collections::{HashMap, HashSet};

use crate::syntax::{Instruction, Operand, Statement};

pub fn holders<'a>(body: &'a [Statement<'a>]) -> HashSet<&'a str> {
    let mut unvisited = Vec::new();
    let mut copies = HashMap::<_, Vec<_>>::new();
    let mut holders = HashSet::new();
    each_instruction(body, &mut |instruction| {
        if let (true, Some(Operand::Vector(accumulators))) = (
            instruction.mnemonic.starts_with("wgmma.mma_async"),
            instruction.operands.first(),
        ) {
            unvisited.extend(accumulators.iter().filter_map(|sum| {
                if let Operand::Name(name) = sum {
                    Some(*name)
                } else {
                    None
                }
            }));
        }
    });
    if !unvisited.is_empty() {
        each_instruction(body, &mut |instruction| {
            copy(instruction)
                .into_iter()
                .for_each(|(to, from)| copies.entry(from).or_default().push(to));
        });
    }
    while let Some(name) = unvisited.pop() {
        holders.insert(name);
        unvisited.extend(copies.remove(name).into_iter().flatten());
    }
    holders
}

/// The target and source of an instruction that only copies a register.
pub fn copy<'a>(instruction: &Instruction<'a>) -> Option<(&'a str, &'a str)> {
    match instruction.operands[..] {
        [Operand::Name(to), Operand::Name(from)] if instruction.mnemonic.starts_with("mov.") => {
            Some((to, from))
        }
        _ => None,
    }
}

fn each_instruction<'a>(body: &'a [Statement<'a>], visit: &mut impl FnMut(&'a Instruction<'a>)) {
    for statement in body {
        match statement {
            Statement::Scope(inner) => each_instruction(inner, visit),
            Statement::Instruction(instruction) => visit(instruction),
            _ => {}
        }
    }
}
