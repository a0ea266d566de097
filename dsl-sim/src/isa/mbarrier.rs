//! `mbarrier`.

use crate::decode::{Decoder, Result};
use crate::memory::Space;
use crate::program::{Action, Mbarrier, Op};
use crate::types::Type;

pub fn mbarrier(d: &mut Decoder) -> Result {
    let names = [
        "init",
        "inval",
        "arrive",
        "expect_tx",
        "complete_tx",
        "test_wait",
        "try_wait",
    ];
    let name = d.choice(&names.map(|name| (name, name)))?;
    let space = d.space();
    if !matches!(space, Space::Shared | Space::Generic) {
        return Err("an mbarrier is in shared memory".to_owned());
    }
    d.type_where(|ty| ty == Type::B64)?;
    let orders = d
        .option(&[("relaxed", false), ("release", true), ("acquire", true)])
        .unwrap_or(true);
    d.option(&[("cta", ()), ("cluster", ())]);

    let to = match name {
        "arrive" => Some(d.output(Type::B64)?),
        "test_wait" | "try_wait" => Some(d.output(Type::PREDICATE)?),
        _ => None,
    };
    let address = d.address(space)?;
    let [zero, one] = [0, 1].map(|value| d.constant(value));
    let count = |expected, completed, arrivals| Action::Count {
        expected,
        completed,
        arrivals,
        state: to,
    };
    let action = match (name, to) {
        ("init", _) => Action::Init {
            arrivals: d.input(Type::U32)?,
        },
        ("expect_tx", _) => count(d.input(Type::U32)?, zero, None),
        ("complete_tx", _) => count(zero, d.input(Type::U32)?, None),
        ("arrive", _) if d.flag("expect_tx") => count(d.input(Type::U32)?, zero, Some(one)),
        ("arrive", _) if d.operands_left() > 0 => count(zero, zero, Some(d.input(Type::U32)?)),
        ("arrive", _) => count(zero, zero, Some(one)),
        (_, Some(to)) => {
            let ty = if d.flag("parity") {
                Type::U32
            } else {
                Type::B64
            };
            let phase = d.input(ty)?;
            // A limit on the time that it waits may as well be 0.
            if name == "try_wait" && d.operands_left() > 0 {
                d.input(Type::U32)?;
            }
            Action::Test { to, phase }
        }
        (_, None) => Action::Invalidate,
    };
    d.emit(Op::Mbarrier(Box::new(Mbarrier {
        address,
        space,
        orders,
        action,
    })));
    Ok(())
}
