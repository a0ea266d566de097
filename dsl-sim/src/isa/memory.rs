//! Loads, stores and fences.

use crate::decode::{Decoder, Result};
use crate::format::Format;
use crate::memory::Space;
use crate::program::{Access, Fence, GARBAGE, Op, Order, Scope};
use crate::types::{Class, Type};

pub const SCOPES: [(&str, Scope); 4] = [
    ("cta", Scope::Block),
    ("cluster", Scope::Cluster),
    ("gpu", Scope::Device),
    ("sys", Scope::System),
];

pub const PREFETCH_SIZES: [&str; 3] = ["L2::64B", "L2::128B", "L2::256B"];

const EVICTION: [&str; 7] = [
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::evict_first",
    "L2::evict_last",
];

pub fn load(d: &mut Decoder) -> Result {
    let space = d.space();
    let strength = strength(d, ("acquire", Order::Acquire))?;
    if space == Space::Global && strength.is_none() {
        d.flag("nc");
    }
    hint(d, &["ca", "cg", "cs", "lu", "cv"]);
    hint(d, &PREFETCH_SIZES);
    hint(d, &EVICTION);
    let (ty, length) = shape(d)?;
    let to = d.output_vector(ty, length)?;
    let access = Access {
        address: d.address(space)?,
        space,
        element: element(ty),
        strength,
    };
    cache_policy(d)?;
    d.emit(Op::Load { access, to });
    Ok(())
}

pub fn store(d: &mut Decoder) -> Result {
    let space = d.space();
    if matches!(space, Space::Parameter | Space::Constant) {
        return Err(format!("{space} memory is read-only"));
    }
    let strength = strength(d, ("release", Order::Release))?;
    hint(d, &["wb", "cg", "cs", "wt"]);
    hint(d, &EVICTION);
    let (ty, length) = shape(d)?;
    let access = Access {
        address: d.address(space)?,
        space,
        element: element(ty),
        strength,
    };
    let from = d.input_vector(ty, length)?;
    cache_policy(d)?;
    d.emit(Op::Store { access, from });
    Ok(())
}

/// There are no caches to fill, and a prefetch never faults.
pub fn prefetch(d: &mut Decoder) -> Result {
    let space = d.space();
    d.choice(
        &[
            "L1",
            "L2",
            "L2::evict_last",
            "L2::evict_normal",
            "tensormap",
        ]
        .map(|level| (level, ())),
    )?;
    d.address(space).map(drop)
}

/// A policy is opaque, and changes no result.
pub fn createpolicy(d: &mut Decoder) -> Result {
    d.require("fractional")?;
    d.choice(
        &[
            "L2::evict_last",
            "L2::evict_normal",
            "L2::evict_first",
            "L2::evict_unchanged",
        ]
        .map(|name| (name, ())),
    )?;
    hint(d, &["L2::evict_first", "L2::evict_unchanged"]);
    let ty = d.type_where(|ty| ty == Type::B64)?;
    d.function(ty, [], |[]| GARBAGE)?;
    if d.operands_left() > 0 {
        d.input(Type::scalar(Class::Float(Format::F32), 32))?;
    }
    Ok(())
}

pub fn fence(d: &mut Decoder) -> Result {
    // It is taken to release all the thread's writes, and not only those that start barriers.
    d.flag("mbarrier_init");
    let sequential = d.flag("sc");
    let orders = [
        ("acq_rel", Order::AcquireRelease),
        ("acquire", Order::Acquire),
        ("release", Order::Release),
    ];
    let order = (!sequential)
        .then(|| d.option(&orders))
        .flatten()
        .unwrap_or(Order::AcquireRelease);
    let scope = d.choice(&SCOPES)?;
    d.emit(Op::Fence(Fence {
        order,
        sequential,
        scope,
    }));
    Ok(())
}

pub fn membar(d: &mut Decoder) -> Result {
    let scope = d.choice(&[
        ("cta", Scope::Block),
        ("gl", Scope::Device),
        ("sys", Scope::System),
    ])?;
    d.emit(Op::Fence(Fence {
        order: Order::AcquireRelease,
        sequential: true,
        scope,
    }));
    Ok(())
}

/// The type of an access, and the length of its vector.
pub fn shape(d: &mut Decoder) -> Result<(Type, usize)> {
    let length = d.option(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    Ok((
        d.type_where(|ty| ty != Type::PREDICATE && ty.bytes() * length <= 16)?,
        length,
    ))
}

/// What moves between memory and one word of the register file.
pub fn element(ty: Type) -> Type {
    match ty.width() {
        128 => Type::B64,
        width if ty.packed => Type::scalar(Class::Bits, width),
        _ => ty,
    }
}

/// Takes `.L2::cache_hint` and its operand.
pub fn cache_policy(d: &mut Decoder) -> Result {
    if d.flag("L2::cache_hint") {
        d.input(Type::B64)?;
    }
    Ok(())
}

/// Takes one of some modifiers that only advise the caches.
pub fn hint(d: &mut Decoder, hints: &[&str]) {
    d.take(|name| hints.contains(&name).then_some(()));
}

fn strength(d: &mut Decoder, ordered: (&str, Order)) -> Result<Option<(Order, Scope)>> {
    if d.flag("weak") {
        return Ok(None);
    }
    if d.flag("volatile") {
        return Ok(Some((Order::Relaxed, Scope::System)));
    }
    let Some(order) = d.option(&[("relaxed", Order::Relaxed), ordered]) else {
        return Ok(None);
    };
    d.flag("mmio");
    Ok(Some((order, d.choice(&SCOPES)?)))
}
