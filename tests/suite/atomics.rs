//! Atomics and fences.

use crate::{device, fails, opcodes, waiting};
use warpsmith::atomic::*;
use warpsmith::prelude::*;
use warpsmith::{DeviceAtomics, PinnedAtomics, Result};

/// Every operation once, on one word. Gives what each returned, and after each `red` the word.
#[device]
fn each_operation<T: AtomicInteger, S: Scope>(word: &Atomic<T, S>, [a, b]: [T; 2]) -> [T; 18] {
    word.store(a, Relaxed);
    [
        word.fetch_add(b, Relaxed),
        word.fetch_sub(a, Acquire),
        word.fetch_min(a, Release),
        word.fetch_max(b, AcqRel),
        word.fetch_and(a, SeqCst),
        word.fetch_or(b, Relaxed),
        word.fetch_xor(a, Relaxed),
        word.swap(a, Relaxed),
        word.compare_exchange(b, b, Relaxed, Relaxed).unwrap_err(),
        word.compare_exchange(a, b, AcqRel, Acquire).unwrap(),
        (word.red_add(a, Relaxed), word.load(Relaxed)).1,
        (word.red_sub(b, Release), word.load(Relaxed)).1,
        (word.red_min(b, Relaxed), word.load(Relaxed)).1,
        (word.red_max(a, Relaxed), word.load(Relaxed)).1,
        (word.red_and(b, Relaxed), word.load(Relaxed)).1,
        (word.red_or(a, Relaxed), word.load(Relaxed)).1,
        (word.red_xor(b, Relaxed), word.load(Relaxed)).1,
        word.try_update(Relaxed, Relaxed, |_| None).unwrap_err(),
    ]
}

#[kernel]
fn in_each_space<T: AtomicInteger>(
    global: &Atomic<T>,
    pinned: &[Atomic<T, System>],
    pair: [T; 2],
    out: &mut [[T; 18]],
) {
    let shared = Atomic::from_mut(&mut shared_array::<T, 1>()[0]);
    out[0] = each_operation(shared.scoped(Block), pair);
    out[1] = each_operation(&pinned[0], pair);
    // The compiler cannot tell which space these are in.
    for (index, results) in out[2..].iter_mut().enumerate() {
        *results = each_operation(if index == 0 { global } else { shared }, pair);
    }
}

macro_rules! agrees_with_the_host {
    ($($ty:ty),*) => {$({
        let (a, b) = ((0x35 as $ty).wrapping_neg(), <$ty>::MAX / 3);
        let low = a.min(b);
        let high = a.max(b);
        let device = device();
        let mixed = (low.max(b) & a | b) ^ a;
        let reduced = low.max(a) & b;
        let expected = [
            a, a.wrapping_add(b), b, low, low.max(b), low.max(b) & a, low.max(b) & a | b, mixed, a, a,
            b.wrapping_add(a), a, low, low.max(a), reduced, reduced | a, (reduced | a) ^ b, (reduced | a) ^ b,
        ];
        assert_ne!(low, high);
        let (mut global, mut pinned, mut out) = (device.zeros::<$ty>(1)?, device.pinned(1)?, device.zeros(4)?);
        in_each_space::launch(&device, Grid::new(1, 1), &mut global, &mut pinned, [a, b], &mut out)?;
        assert_eq!(out.to_vec()?, [expected; 4]);
        assert_eq!([global.to_vec()?[0], pinned.as_slice()?[0]], [expected[17]; 2]);
    })*};
}

#[test]
fn each_operation_is_right_for_each_type_in_each_space() -> Result<()> {
    agrees_with_the_host!(u32, i32, u64, i64);
    Ok(())
}

#[kernel]
fn contend<T: AtomicNumber + Scalar>(totals: &[Atomic<T>; 3], order: &mut [T]) {
    let in_block = Atomic::from_mut_slice(shared_array::<T, 1>());
    let one = T::ONE;
    if block::thread_rank() == 0 {
        in_block[0].store(T::ZERO, Relaxed);
    }
    sync_threads();
    order[global_thread_index()] = totals[0].fetch_add(one, Relaxed);
    in_block[0].scoped(Block).red_sub(one, Relaxed);
    totals[1].update(Relaxed, Relaxed, |old| old + one + one);
    sync_threads();
    if block::thread_rank() == 0 {
        totals[2].fetch_sub(in_block[0].load(Relaxed), Relaxed);
    }
}

fn loses_nothing<T: AtomicNumber + Scalar>() -> Result<()> {
    let device = device();
    let mut totals = device.zeros::<T>(3)?;
    let mut order = device.zeros(280)?;
    contend::launch(&device, Grid::new(4, 70), &mut totals, &mut order)?;
    assert_eq!(totals.to_vec()?, [280, 560, 280].map(T::from_u64));
    let mut order: Vec<u64> = order.to_vec()?.into_iter().map(Scalar::cast).collect();
    order.sort();
    assert!(order.into_iter().eq(0..280));
    Ok(())
}

#[test]
fn contended_integers_and_floats_lose_nothing() -> Result<()> {
    loses_nothing::<usize>()?;
    loses_nothing::<f32>()?;
    loses_nothing::<f64>()
}

#[kernel]
fn exchange_floats(word: &Atomic<f32>, succeeded: &mut [u32; 2]) {
    succeeded[0] = word
        .compare_exchange(-0.0, 1.0, Relaxed, Relaxed)
        .is_ok()
        .into();
    word.store(f32::NAN, Relaxed);
    succeeded[1] = word
        .compare_exchange(word.load(Relaxed), 2.0, Relaxed, Relaxed)
        .is_ok()
        .into();
}

#[test]
fn floats_are_exchanged_by_their_bits() -> Result<()> {
    let device = device();
    let mut word = device.zeros(1)?;
    let mut succeeded = device.zeros(2)?;
    exchange_floats::launch(&device, Grid::new(1, 1), &mut word, &mut succeeded)?;
    assert_eq!(
        (word.to_vec()?, succeeded.to_vec()?),
        (vec![2.0], vec![0, 1])
    );
    Ok(())
}

#[kernel]
fn orderings(word: &Atomic<u32>) {
    _ = (word.load(Relaxed), word.load(Acquire), word.load(SeqCst));
    _ = (
        word.store(1, Relaxed),
        word.store(1, Release),
        word.store(1, SeqCst),
    );
    _ = (
        word.swap(1, Relaxed),
        word.swap(1, Acquire),
        word.swap(1, Release),
        word.swap(1, AcqRel),
        word.swap(1, SeqCst),
    );
    _ = (
        word.compare_exchange(0, 1, Release, Acquire),
        word.compare_exchange(0, 1, Release, SeqCst),
    );
    _ = (word.red_add(1, Relaxed), word.red_add(1, Release));
    _ = (
        fence(Acquire, Block),
        fence(Release, Cluster),
        fence(AcqRel, Gpu),
        fence(SeqCst, System),
    );
}

#[test]
fn orderings_map_to_ptx_as_in_libcudacxx() -> Result<()> {
    let expected = "\
        ld.relaxed.gpu.global.b32 ld.acquire.gpu.global.b32 fence.sc.gpu ld.acquire.gpu.global.b32 \
        st.relaxed.gpu.global.b32 st.release.gpu.global.b32 fence.sc.gpu st.relaxed.gpu.global.b32 \
        atom.relaxed.gpu.global.exch.b32 atom.acquire.gpu.global.exch.b32 atom.release.gpu.global.exch.b32 \
        atom.acq_rel.gpu.global.exch.b32 fence.sc.gpu atom.acquire.gpu.global.exch.b32 \
        atom.acq_rel.gpu.global.cas.b32 fence.sc.gpu atom.acquire.gpu.global.cas.b32 \
        red.relaxed.gpu.global.add.u32 red.release.gpu.global.add.u32 \
        fence.acq_rel.cta fence.acq_rel.cluster fence.acq_rel.gpu fence.sc.sys";
    assert_eq!(opcodes(orderings::compile(Arch::SM_90)).join(" "), expected);
    fails(
        orderings::compile(Arch::SM_80),
        ErrorKind::Compile,
        &["needs sm_90", "in `orderings`"],
    );

    let device = device();
    let mut word = device.zeros(1)?;
    orderings::launch(&device, Grid::new(1, 1), &mut word)?;
    assert_eq!(word.to_vec()?, [3]);
    Ok(())
}

#[kernel]
fn operations(wide: &Atomic<i64, System>, narrow: &Atomic<u32, Cluster>, float: &Atomic<f64>) {
    let shared = Atomic::from_mut(&mut shared_array::<f32, 1>()[0]).scoped(Block);
    _ = (
        wide.fetch_add(1, Relaxed),
        wide.fetch_sub(1, Relaxed),
        wide.fetch_min(1, Relaxed),
        wide.fetch_max(1, Relaxed),
    );
    _ = (
        wide.fetch_and(1, Relaxed),
        wide.fetch_or(1, Relaxed),
        wide.fetch_xor(1, Relaxed),
    );
    _ = (
        narrow.red_sub(1, Relaxed),
        narrow.red_min(1, Relaxed),
        narrow.red_max(1, Relaxed),
    );
    _ = (
        narrow.red_and(1, Relaxed),
        narrow.red_or(1, Relaxed),
        narrow.red_xor(1, Relaxed),
    );
    // An unused result must not turn an `atom` into a `red`, which an acquire fence could not
    // follow.
    _ = (float.fetch_add(1.0, Relaxed), shared.red_add(1.0, Relaxed));
}

#[test]
fn each_operation_has_its_type_scope_and_space() {
    let wide = [
        "add.u64", "add.u64", "min.s64", "max.s64", "and.b64", "or.b64", "xor.b64",
    ];
    let narrow = [
        "add.u32", "min.u32", "max.u32", "and.b32", "or.b32", "xor.b32",
    ];
    let expected = [
        &wide.map(|end| format!("atom.relaxed.sys.global.{end}"))[..],
        &narrow.map(|end| format!("red.relaxed.cluster.global.{end}")),
        &[
            "atom.relaxed.gpu.global.add.f64".into(),
            "red.relaxed.cta.shared.add.f32".into(),
        ],
    ];
    assert_eq!(opcodes(operations::compile(Arch::SM_90)), expected.concat());
}

#[kernel]
fn on_a_local(word: &mut u32, own: bool, #[comptime] known: bool) {
    let mut local = 0;
    Atomic::from_mut(if known || own { &mut local } else { word }).red_add(1, Relaxed);
}

#[test]
fn a_threads_own_variable_cannot_be_atomic() -> Result<()> {
    let device = device();
    fails(
        on_a_local::compile(Arch::SM_80, true),
        ErrorKind::Compile,
        &["thread's own variable"],
    );
    let mut word = device.zeros(1)?;
    on_a_local::launch(&device, Grid::new(1, 1), &mut word, true, false)?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["thread's own variable"],
    );
    device.fill_zero(&mut word)?;
    on_a_local::launch(&device, Grid::new(1, 1), &mut word, false, false)?;
    assert_eq!(word.to_vec()?, [1]);
    Ok(())
}

#[kernel]
fn echo(words: &PinnedAtomics<u64>, rounds: u64) {
    let [ping, pong] = words.as_slice() else {
        panic!("there must be two words")
    };
    for round in 1..=rounds {
        spin_until(|| ping.load(Acquire) == round);
        pong.store(round << 32, Release);
    }
}

#[test]
fn the_host_shares_pinned_words_with_a_running_kernel_but_cannot_modify_them_over_pcie()
-> Result<()> {
    let _lock = waiting();
    let device = device();
    let words = PinnedAtomics::new(&device, 2)?;
    echo::launch(&device, Grid::new(1, 1), &words, 20)?;
    for round in 1..=20 {
        words.store(0, round);
        while words.load(1) != round << 32 {
            std::thread::yield_now();
        }
    }
    match words.update(0, |old| old + 1) {
        Ok(old) => assert_eq!(
            (device.properties().has_host_atomics, old, words.load(0)),
            (true, 20, 21)
        ),
        refused => drop(fails(
            refused,
            ErrorKind::Unsupported,
            &["not atomic", "SystemMutex"],
        )),
    }
    device.synchronize()
}

#[kernel]
fn take_turns(turn: &DeviceAtomics<u32>, side: u32) {
    let turn = &turn.as_slice()[0];
    for round in 0..5 {
        spin_until(|| turn.load(Acquire) == 2 * round + side);
        turn.red_add(1, Release);
    }
}

#[test]
fn kernels_on_two_streams_share_device_atomics_while_they_run() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let turn = DeviceAtomics::new(&device, 1)?;
    let streams = [device.stream()?, device.stream()?];
    (0..)
        .zip(&streams)
        .try_for_each(|(side, stream)| take_turns::launch(stream, Grid::new(1, 1), &turn, side))?;
    assert_eq!(turn.to_vec()?, [10]);
    Ok(())
}
