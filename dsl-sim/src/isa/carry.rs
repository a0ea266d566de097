//! Extended-precision arithmetic through the carry flag.

use super::integer::Part;
use crate::decode::{Decoder, Result};
use crate::types::{Class, Type};

/// `add`, `sub` and `mad` with `.cc`, which set the flag; `addc`, `subc` and `madc`, which read it.
///
/// A subtraction adds the complement, so its flag is set when there is *no* borrow. That shows in a
/// chain that mixes additions with subtractions, where the hardware does not do what the ISA says.
pub fn chain(d: &mut Decoder, carry_out: bool) -> Result {
    let (operation, carry_in) = d
        .opcode
        .strip_suffix('c')
        .map_or((d.opcode, false), |operation| (operation, true));
    let part = if operation == "mad" {
        Some(d.choice(&Part::HALVES)?)
    } else {
        None
    };
    let subtract = operation == "sub";
    let ty = d.integer_type()?;
    let unsigned = Type::scalar(Class::Unsigned, ty.bits);

    let to = d.output(ty)?;
    let a = d.input(ty)?;
    let factor = part
        .map(|part| d.input(ty).map(|factor| (part, factor)))
        .transpose()?;
    let b = d.input(ty)?;
    let flag = d.carry_flag();
    d.compute(move |mut r| {
        let a = factor.map_or(r[a], |(part, factor)| part.of_product(ty, r[a], r[factor]));
        let carry = if carry_in { r[flag] == 1 } else { subtract };
        let exact = unsigned.value(a)
            + unsigned.value(if subtract { !r[b] } else { r[b] })
            + i128::from(carry);
        r[to] = exact as u64;
        if carry_out {
            r[flag] = (exact >> ty.bits != 0).into();
        }
    });
    Ok(())
}
