//! Loads and stores with a cache policy.

use crate::{device, fails, opcodes};
use std::fmt::Debug;
use warpsmith::cache::*;
use warpsmith::prelude::*;
use warpsmith::{Result, global, shared};

/// Goes through every kind of access. `to` is longer than `from`, and the grid than both.
#[kernel]
fn relay<T: Pod, const N: usize>(from: &[T], to: &mut [T]) {
    let from = from.as_vectors::<N>().0;
    let to = to.as_vectors_mut::<N>().0;
    let i = global_thread_index();
    let tile = shared_array::<T, 512>().as_vectors_mut::<N>().0;
    let last = from.len() - 1;
    shared::store(&mut tile[i], global::load(&from[last], CacheAll));
    shared::store_if(
        tile.get_mut(i).filter(|_| i != 1),
        global::load_or_zero(from.get(i), ReadOnly),
    );
    let value = if i == 1 {
        shared::load(&tile[i])
    } else {
        shared::load_or_zero((i != 2).then(|| &tile[i]))
    };
    match i {
        0 => global::store(&mut to[0], value, WriteBack),
        _ => global::store_if(to.get_mut(i).filter(|_| i != 3), value, Streaming),
    }
}

fn relays<T: Pod + PartialEq + Debug, const N: usize>(make: impl Fn(u8) -> T) -> Result<()> {
    let device = device();
    let from: Vec<T> = (1..=6 * N as u8).map(&make).collect();
    let mut to = device.upload(&vec![make(200); 8 * N])?;
    relay::launch::<T, N>(&device, Grid::new(1, 10), &device.upload(&from)?, &mut to)?;
    let part = |index: usize| &from[index * N..][..N];
    let zeros = &[T::zeroed(); N][..];
    assert_eq!(
        to.to_vec()?,
        [
            part(0),
            part(5),
            zeros,
            &[make(200); N],
            part(4),
            part(5),
            zeros,
            zeros
        ]
        .concat()
    );
    Ok(())
}

#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Mixed {
    weight: f32,
    half: f16,
    flags: [u8; 2],
    id: u64,
}

#[test]
fn every_width_moves_any_plain_data_and_a_false_predicate_touches_nothing() -> Result<()> {
    relays::<u8, 2>(|i| i)?;
    relays::<bf16, 1>(bf16::from)?;
    relays::<f32, 1>(f32::from)?;
    relays::<i16, 4>(|i| -i16::from(i))?;
    relays::<f64, 1>(f64::from)?;
    relays::<u8, 16>(|i| i)?;
    relays::<u128, 1>(|i| u128::from(i) << 100 | 7)?;
    relays::<Mixed, 1>(|i| Mixed {
        weight: i.into(),
        half: i.into(),
        flags: [i, !i],
        id: u64::from(i) << 40,
    })
}

#[kernel]
fn policies(from: &u32, to: &mut [u32; 10]) {
    global::prefetch(from);
    global::store(&mut to[0], global::load(from, CacheAll), WriteBack);
    global::store(&mut to[1], global::load(from, CacheGlobal), CacheGlobal);
    global::store(&mut to[2], global::load(from, Streaming), Streaming);
    to[3] = global::load(from, ReadOnly);
    to[4] = global::load(from, ReadOnce.prefetch(Prefetch::Bytes256));
    to[5] = global::load(from, CacheAll.prefetch(Prefetch::Bytes64));
    to[6] = global::load(
        from,
        ReadOnly.evict(Eviction::First).prefetch(Prefetch::Bytes128),
    );
    to[7] = global::load(from, CacheGlobal.evict(Eviction::Normal));
    global::store(&mut to[8], 7, WriteBack.evict(Eviction::Last));
    global::store(&mut to[9], 7, CacheGlobal.evict(Eviction::Unchanged));
}

#[test]
fn each_policy_gives_its_qualifiers_and_the_same_value() -> Result<()> {
    let expected = [
        "prefetch.global.L2",
        "ld.global.ca.b32",
        "st.global.wb.b32",
        "ld.global.cg.b32",
        "st.global.cg.b32",
        "ld.global.cs.b32",
        "st.global.cs.b32",
        "ld.global.nc.b32",
        "ld.global.nc.L1::no_allocate.L2::256B.b32",
        "ld.global.ca.L2::64B.b32",
        "createpolicy.fractional.L2::evict_first.b64",
        "ld.global.nc.L2::cache_hint.L2::128B.b32",
        "createpolicy.fractional.L2::evict_normal.b64",
        "ld.global.cg.L2::cache_hint.b32",
        "createpolicy.fractional.L2::evict_last.b64",
        "st.global.wb.L2::cache_hint.b32",
        "createpolicy.fractional.L2::evict_unchanged.b64",
        "st.global.cg.L2::cache_hint.b32",
    ];
    assert_eq!(opcodes(policies::compile(Arch::SM_80)), expected);
    let device = device();
    let mut to = device.zeros(10)?;
    policies::launch(&device, Grid::new(1, 1), &device.upload(&[7])?, &mut to)?;
    assert_eq!(to.to_vec()?, [7; 10]);
    Ok(())
}

#[kernel]
fn shapes<T: Pod>(from: &[T], to: &mut [T; 1]) {
    let slot = &mut shared_array::<T, 1>()[0];
    let odd = thread_idx().x % 2 == 1;
    shared::store(slot, global::load_or_zero(from.first(), CacheAll));
    let value = shared::load(slot);
    shared::store_if(odd.then_some(&mut *slot), value);
    global::store_if(
        odd.then_some(&mut to[0]),
        shared::load_or_zero(odd.then_some(&*slot)),
        WriteBack,
    );
}

#[test]
fn each_width_is_one_instruction_and_a_predicate_is_no_branch() {
    let kernels = [
        (shapes::compile::<u16>(Arch::SM_80), "b16"),
        (shapes::compile::<f32>(Arch::SM_80), "b32"),
        (shapes::compile::<f64>(Arch::SM_80), "v2.b32"),
        (shapes::compile::<u128>(Arch::SM_80), "v4.b32"),
    ];
    for (kernel, shape) in kernels {
        assert!(!kernel.as_ref().unwrap().ptx().contains("bra"));
        let expected = [
            "@ld.global.ca",
            "st.shared",
            "ld.shared",
            "@st.shared",
            "@ld.shared",
            "@st.global.wb",
        ];
        assert_eq!(
            opcodes(kernel),
            expected.map(|opcode| format!("{opcode}.{shape}"))
        );
    }
}

#[kernel]
fn misuse(x: &[u32], y: &mut [u32], #[comptime] case: u32) {
    y[0] = match case {
        0 => global::load(&x.as_chunks::<3>().0[0], CacheAll)[0],
        1 => global::load(&x.as_chunks::<4>().0[0], CacheAll)[0],
        2 => global::load(&y[1], ReadOnly),
        3 => global::load(&shared_array::<u32, 1>()[0], CacheAll),
        4 => shared::load(&x[0]),
        _ => global::load_or_zero(None, ReadOnly),
    };
}

#[test]
fn an_access_that_the_instruction_lacks_is_refused_at_the_callers_line() {
    let causes = [
        "2, 4, 8 or 16 bytes",
        "`as_vectors`",
        "nothing writes",
        "is in shared memory",
        "is in global memory",
    ];
    for (case, cause) in (0..).zip(causes) {
        fails(
            misuse::compile(Arch::SM_80, case),
            ErrorKind::Compile,
            &[cause, file!(), "in `misuse`"],
        );
    }
    assert!(misuse::compile(Arch::SM_80, 5).is_ok());
}
