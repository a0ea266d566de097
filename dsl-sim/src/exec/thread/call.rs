//! Entering and leaving functions.

use super::Step;
use crate::fault::Faulty;
use crate::memory::View;
use crate::program::{Argument, Call, Function, Op, Program, Registers};
use crate::{Fault, FaultKind};

fn have_same_sizes(given: &[Argument], declared: &[Argument]) -> bool {
    let size = |argument: &Argument| argument.bytes;
    given.iter().map(size).eq(declared.iter().map(size))
}

/// Makes the call at the op `at`.
#[inline(never)]
pub fn enter(
    program: &Program,
    at: usize,
    call: &Call,
    r: &mut Registers,
    view: &mut View,
) -> Faulty<Step> {
    let address = r[call.callee];
    let index = Function::index(address);
    let Some(Some(function)) = program.functions.get(index) else {
        let message = format!("a call of {address:#x}, which is not the address of a function");
        return Err(Fault::new(FaultKind::Trap, message));
    };
    if !have_same_sizes(&call.arguments, &function.parameters)
        || !have_same_sizes(&call.results, &function.results)
    {
        let name = &function.name;
        let message = format!("a call of `{name}` with other arguments or results than it has");
        return Err(Fault::new(FaultKind::Trap, message));
    }
    let start = view.stack.push(index, at, &view.variables.frames[index])?;
    let own = function.registers.clone();
    view.stack.saved.extend_from_slice(&r.0[own]);
    for (argument, parameter) in call.arguments.iter().zip(&function.parameters) {
        r.0.copy_within(argument.words(), parameter.words().start);
    }
    for &(reg, offset) in &function.locals {
        r[reg] = (start + offset) as u64;
    }
    Ok(Step::Enter(function.start))
}

/// Returns from the innermost call.
#[inline(never)]
pub fn leave(program: &Program, r: &mut Registers, view: &mut View) -> Step {
    let frame = view.stack.pop().expect("only a call leads into a function");
    let (Some(function), Op::Call(call)) =
        (&program.functions[frame.function], &program.ops[frame.call])
    else {
        unreachable!("`enter` made the frame");
    };
    // A function that has called itself takes the results in the registers that are restored.
    let saved = &mut view.stack.saved;
    let start = saved.len() - function.registers.len();
    for result in &function.results {
        saved.extend_from_slice(&r.0[result.words()]);
    }
    let (registers, mut results) = saved[start..].split_at(function.registers.len());
    r.0[function.registers.clone()].copy_from_slice(registers);
    for result in &call.results {
        let words;
        (words, results) = results.split_at(result.words().len());
        r.0[result.words()].copy_from_slice(words);
    }
    saved.truncate(start);
    Step::Jump(frame.call + 1)
}
