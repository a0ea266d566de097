//! `cp.async.bulk`, with or without a tensor map, and the fence before it.

use super::memory::cache_policy;
use crate::decode::{Decoder, Result};
use crate::memory::Space;
use crate::program::{Bulk, BulkCopy, Delivery, Global, Op};
use crate::types::Type;

pub fn cp(d: &mut Decoder) -> Result {
    d.require("async")?;
    let bulk = if d.flag("commit_group") {
        Bulk::Commit
    } else if d.flag("wait_group") {
        Bulk::Wait {
            only_reads: d.flag("read"),
            pending: d.immediate()?,
        }
    } else {
        Bulk::Copy(Box::new(copy(d)?))
    };
    d.emit(Op::Bulk(bulk));
    Ok(())
}

fn copy(d: &mut Decoder) -> Result<BulkCopy> {
    let ranks = [("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];
    let rank = d.flag("tensor").then(|| d.choice(&ranks)).transpose()?;
    let is_load = match (d.space(), d.space()) {
        (Space::Shared, Space::Global) => true,
        (Space::Global, Space::Shared) => false,
        _ => return Err("only copies between global and shared memory are supported".to_owned()),
    };
    d.require(if is_load {
        "mbarrier::complete_tx::bytes"
    } else {
        "bulk_group"
    })?;
    let adds = d.flag("reduce");
    if adds && (is_load || rank.is_none() || !d.flag("add")) {
        return Err("the only bulk reduction that is supported adds to a tensor map".to_owned());
    }
    let target = is_load.then(|| d.address(Space::Shared)).transpose()?;
    let tile = rank.map(|rank| d.tile(rank)).transpose()?;
    let address = tile
        .is_none()
        .then(|| d.address(Space::Global))
        .transpose()?;
    let shared = target.map_or_else(|| d.address(Space::Shared), Ok)?;
    let global = match (tile, address) {
        (_, Some(address)) => Global::Run {
            address,
            bytes: d.input(Type::U32)?,
        },
        (tile, None) => {
            d.flag("tile");
            tile.map(|(map, coordinates)| Global::Tile { map, coordinates })
                .ok_or("expected a tensor map")?
        }
    };
    let load = is_load.then(|| delivery(d)).transpose()?;
    cache_policy(d).map(|()| BulkCopy {
        shared,
        global,
        load,
        adds,
    })
}

fn delivery(d: &mut Decoder) -> Result<Delivery> {
    let barrier = d.address(Space::Shared)?;
    let blocks = d
        .flag("multicast::cluster")
        .then(|| d.input(Type::U32.with_bits(16)))
        .transpose()?;
    Ok(Delivery { barrier, blocks })
}

pub fn proxy_fence(d: &mut Decoder) -> Result {
    let space = d.space();
    d.emit(Op::ProxyFence(space));
    d.require("async")
}
