//! `bar` and `barrier`.

use crate::decode::{Decoder, Result};
use crate::program::{Barrier, Op, Role};
use crate::types::Type;

type Tally = fn(u32, u32) -> u64;

pub fn barrier(d: &mut Decoder) -> Result {
    d.flag("cta");
    let aligned = d.flag("aligned") || d.opcode == "bar";
    let barrier = match d.choice(&[
        ("sync", Some(Role::Sync)),
        ("arrive", Some(Role::Arrive)),
        ("red", None),
    ])? {
        Some(role) => {
            let id = d.input(Type::U32)?;
            let counted = matches!(role, Role::Arrive) || d.operands_left() > 0;
            Barrier {
                id,
                count: counted.then(|| d.input(Type::U32)).transpose()?,
                role,
                aligned,
            }
        }
        None => reduction(d, aligned)?,
    };
    d.emit(Op::Barrier(barrier));
    Ok(())
}

fn reduction(d: &mut Decoder, aligned: bool) -> Result<Barrier> {
    let (result, tally) = d.choice::<(Type, Tally)>(&[
        ("popc", (Type::U32, |ayes, _| ayes.into())),
        (
            "and",
            (Type::PREDICATE, |ayes, voters| (ayes == voters).into()),
        ),
        ("or", (Type::PREDICATE, |ayes, _| (ayes > 0).into())),
    ])?;
    d.type_where(|ty| ty == result)?;
    let to = d.output(result)?;
    let id = d.input(Type::U32)?;
    let count = (d.operands_left() > 1)
        .then(|| d.input(Type::U32))
        .transpose()?;
    Ok(Barrier {
        id,
        count,
        role: Role::Reduce {
            to,
            vote: d.input(Type::PREDICATE)?,
            tally,
        },
        aligned,
    })
}
