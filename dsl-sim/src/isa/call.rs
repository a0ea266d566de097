//! Calls, and the `.param` variables that carry their arguments and results.

use super::memory::{element, shape};
use crate::decode::{Decoder, Result};
use crate::program::{Call, Op};
use crate::types::Type;

/// `call (results), callee, (arguments), prototype`, of which only the callee is needed.
pub fn call(d: &mut Decoder) -> Result {
    d.flag("uni");
    let results = d.arguments()?;
    let callee = d.input(Type::U64)?;
    let arguments = d.arguments()?;
    d.skip_name();
    d.emit(Op::Call(Box::new(Call {
        callee,
        arguments,
        results,
    })));
    Ok(())
}

pub fn stacksave(d: &mut Decoder) -> Result {
    let ty = d.type_where(|ty| ty == Type::U32 || ty == Type::U64)?;
    let to = d.output(ty)?;
    d.emit(Op::StackPointer(to));
    Ok(())
}

fn parameter_space(d: &mut Decoder) -> Result {
    d.choice(&[("param", ()), ("param::func", ())])
}

/// `ld.param` of an argument or a result.
pub fn load(d: &mut Decoder) -> Result {
    parameter_space(d)?;
    let (ty, length) = shape(d)?;
    let to = d.output_vector(ty, length)?;
    let element = element(ty);
    let from = d.argument_elements(element.bytes(), to.len())?;
    d.compute(move |mut r| {
        for (&to, &(word, shift)) in to.iter().zip(&from) {
            r[to] = element.extend(r[word] >> shift);
        }
    });
    Ok(())
}

/// `st.param` of an argument or a result.
pub fn store(d: &mut Decoder) -> Result {
    parameter_space(d)?;
    let (ty, length) = shape(d)?;
    let element = element(ty);
    let count = length * ty.bytes() / element.bytes();
    let to = d.argument_elements(element.bytes(), count)?;
    let from = d.input_vector(ty, length)?;
    let mask = u64::MAX >> (64 - element.bits);
    d.compute(move |mut r| {
        for (&(word, shift), &from) in to.iter().zip(&from) {
            r[word] = r[word] & !(mask << shift) | (r[from] & mask) << shift;
        }
    });
    Ok(())
}
