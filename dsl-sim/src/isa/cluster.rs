//! `barrier.cluster` and `mapa`.

use crate::decode::{Decoder, Result};
use crate::memory::in_block;
use crate::program::Op;
use crate::types::Type;

pub fn barrier(d: &mut Decoder) -> Result {
    d.flag("aligned");
    let op = if d.choice(&[("arrive", true), ("wait", false)])? {
        Op::ArriveInCluster {
            releases: d
                .option(&[("release", true), ("relaxed", false)])
                .unwrap_or(true),
        }
    } else {
        d.flag("acquire");
        Op::WaitForCluster
    };
    d.emit(op);
    Ok(())
}

pub fn mapa(d: &mut Decoder) -> Result {
    let is_generic = !d.flag("shared::cluster");
    let ty = d.type_where(|ty| ty == Type::U64 || (ty == Type::U32 && !is_generic))?;
    d.function(ty, [ty, Type::U32], |[address, rank]| {
        in_block(address, rank as u32)
    })
}
