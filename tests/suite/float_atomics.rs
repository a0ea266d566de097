//! The atomics of floats that are more than one instruction, or are of 16 bits.

use crate::{device, opcodes};
use warpsmith::atomic::AtomicNumber;
use warpsmith::prelude::*;
use warpsmith::{PinnedAtomics, Result};

/// Each thread has a word of each kind to itself.
#[kernel]
fn extremes<T: AtomicNumber>(values: &[T], words: &[Atomic<T>], olds: &mut [[T; 2]]) {
    let i = global_thread_index();
    olds[i] = [
        words[4 * i].fetch_min(values[i], Relaxed),
        words[4 * i + 1].fetch_max(values[i], AcqRel),
    ];
    words[4 * i + 2].red_min(values[i], Release);
    words[4 * i + 3].red_max(values[i], Relaxed);
}

fn orders_every_pair<T: AtomicNumber + Float>() -> Result<()> {
    let sizes = [0.0, 1e-40, 1e-7, 1.0, 2.5, f64::INFINITY, f64::NAN];
    let special = sizes.map(T::from_f64).map(|x| [x, -x]).concat();
    let pairs = special
        .iter()
        .flat_map(|&old| special.iter().map(move |&new| (old, new)));
    let (starts, values): (Vec<_>, Vec<_>) = pairs.unzip();

    let device = device();
    let mut words = device.upload(&Vec::from_iter(starts.iter().flat_map(|&old| [old; 4])))?;
    let mut olds = device.zeros(values.len())?;
    let grid = Grid::new(1, values.len());
    extremes::launch(
        &device,
        grid,
        &device.upload(&values)?,
        &mut words,
        &mut olds,
    )?;
    let words = words.to_vec()?;

    // It tells the zeros apart, and not the NaNs.
    let shown = |x: T| format!("{x:?}");
    for (i, olds) in olds.to_vec()?.into_iter().enumerate() {
        let mut numbers =
            Vec::from_iter([starts[i], values[i]].into_iter().filter(|x| !x.is_nan()));
        numbers.sort_by(|a, b| a.cast::<f64>().total_cmp(&b.cast()));
        let ends = [numbers.first(), numbers.last()].map(|end| shown(*end.unwrap_or(&T::NAN)));
        for (kind, &word) in words[4 * i..][..4].iter().enumerate() {
            assert_eq!(
                shown(word),
                ends[kind % 2],
                "{} and {}",
                starts[i],
                values[i]
            );
        }
        assert_eq!(olds.map(shown), [starts[i]; 2].map(shown));
    }
    Ok(())
}

#[test]
fn negative_zero_is_the_lesser_and_nan_loses() -> Result<()> {
    orders_every_pair::<f16>()?;
    orders_every_pair::<bf16>()?;
    orders_every_pair::<f32>()?;
    orders_every_pair::<f64>()
}

/// Neighbours share 4 bytes, and the last has none.
#[kernel]
fn contend<T: AtomicNumber + Float>(totals: &[Atomic<T>; 5], seen: &mut [[T; 2]]) {
    let i = global_thread_index();
    let own = T::from_u64(i as u64);
    let in_block = Atomic::from_mut_slice(shared_array::<T, 1>());
    if block::thread_rank() == 0 {
        in_block[0].store(T::ZERO, Relaxed);
    }
    sync_threads();
    in_block[0].red_sub(T::ONE, Relaxed);
    seen[i] = [
        totals[0].fetch_add(T::ONE, Relaxed),
        totals[1].swap(own + T::ONE, Relaxed),
    ];
    totals[2].fetch_max(own - T::from_u64(100), Relaxed);
    totals[3].red_min(own - T::ONE, Relaxed);
    sync_threads();
    if block::thread_rank() == 0 {
        totals[4].fetch_sub(in_block[0].load(Relaxed), Relaxed);
    }
}

fn loses_nothing<T: AtomicNumber + Float>(device: &Device) -> Result<()> {
    let mut totals = device.upload(&[T::ZERO, T::ZERO, T::NAN, T::NAN, T::ZERO])?;
    let mut seen = device.zeros(72)?;
    contend::launch(device, Grid::new(2, 36), &mut totals, &mut seen)?;
    let totals = Vec::from_iter(totals.to_vec()?.into_iter().map(T::cast::<i32>));
    assert_eq!(totals, [72, totals[1], -29, -1, 72]);
    for (kind, &last) in totals[..2].iter().enumerate() {
        let mut all = Vec::from_iter(seen.to_vec()?.iter().map(|seen| seen[kind].cast::<i32>()));
        all.push(last);
        all.sort();
        assert!(all.into_iter().eq(0..=72));
    }
    Ok(())
}

#[test]
fn contended_halves_lose_nothing() -> Result<()> {
    let ampere = Simulator::new().arch(Arch::SM_80).open()?;
    loses_nothing::<bf16>(&ampere)?;
    loses_nothing::<bf16>(&device())?;
    loses_nothing::<f16>(&device())?;
    loses_nothing::<f32>(&device())
}

#[test]
fn halves_add_in_one_instruction_where_there_is_one() {
    #[kernel]
    fn add(half: &Atomic<f16>, brain: &Atomic<bf16>) {
        half.red_add(f16::ONE, Relaxed);
        brain.red_add(bf16::ONE, Relaxed);
    }
    let half = "red.relaxed.gpu.global.add.noftz.f16";
    let brain = "red.relaxed.gpu.global.add.noftz.bf16";
    assert_eq!(opcodes(add::compile(Arch::SM_90)), [half, brain]);
    let older = opcodes(add::compile(Arch::SM_80));
    let has = |opcode| older.iter().any(|found| found == opcode);
    assert!(
        has(half) && has("atom.relaxed.gpu.global.cas.b16") && !has(brain),
        "{older:?}"
    );
}

#[test]
fn the_host_shares_halves_in_pinned_memory() -> Result<()> {
    #[kernel]
    fn double(halves: &PinnedAtomics<f16>) {
        halves[1].fetch_add(halves[1].load(Relaxed), Relaxed);
    }
    let device = device();
    let halves = PinnedAtomics::new(&device, 2)?;
    // A subnormal number is not flushed.
    halves.store(1, f16::from_bits(3));
    double::launch(&device, Grid::new(1, 1), &halves)?;
    assert_eq!(halves.to_vec()?, [0, 6].map(f16::from_bits));
    Ok(())
}
