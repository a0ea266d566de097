//! `cp.async`, and the instructions that group and wait for it.

use super::memory::{PREFETCH_SIZES, cache_policy, hint};
use crate::decode::{Decoder, Result};
use crate::memory::Space;
use crate::program::{AsyncCopy, Op};
use crate::types::{Type, holds};

pub fn cp(d: &mut Decoder) -> Result {
    d.require("async")?;
    if d.flag("commit_group") {
        d.emit(Op::CommitCopies);
    } else if d.flag("wait_group") {
        let pending = d.immediate()? as usize;
        d.emit(Op::WaitForCopies { pending });
    } else if d.flag("wait_all") {
        d.emit(Op::CommitCopies);
        d.emit(Op::WaitForCopies { pending: 0 });
    } else {
        copy(d)?;
    }
    Ok(())
}

fn copy(d: &mut Decoder) -> Result {
    let sizes = d.choice::<&[u64]>(&[("ca", &[4, 8, 16]), ("cg", &[16])])?;
    if (d.space(), d.space()) != (Space::Shared, Space::Global) {
        return Err("expected the state spaces `.shared.global`".to_owned());
    }
    hint(d, &PREFETCH_SIZES);
    let to = d.address(Space::Shared)?;
    let from = d.address(Space::Global)?;
    let bytes = d.immediate()?;
    if !sizes.contains(&bytes) {
        return Err(format!("it cannot copy {bytes} bytes"));
    }
    let source_bytes = if d.operands_left() == usize::from(d.has_flag("L2::cache_hint")) {
        d.constant(bytes)
    } else if d.next_is_predicate() {
        let ignore = d.input(Type::PREDICATE)?;
        let count = d.temporary();
        d.compute(move |mut r| r[count] = if holds(r[ignore]) { 0 } else { bytes });
        count
    } else {
        d.input(Type::U32)?
    };
    cache_policy(d)?;
    d.emit(Op::AsyncCopy(Box::new(AsyncCopy {
        to,
        from,
        bytes: bytes as usize,
        source_bytes,
    })));
    Ok(())
}
