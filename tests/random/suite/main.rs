//! Runs random programs on the host and on whichever device `WARPSMITH_DEVICE` chooses, and
//! compares their hashes.
//!
//! The programs are chosen when this is built: `WARPSMITH_RANDOM_PROGRAMS` of them, from
//! `WARPSMITH_RANDOM_SEED` on.
//!
//! ```text
//! WARPSMITH_RANDOM_SEED=1000 WARPSMITH_RANDOM_PROGRAMS=200 cargo test -p warpsmith-random
//! ```
//!
//! That leaves out the few programs that rustc may refuse. `soak.py` runs those too, and any number
//! in batches.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use warpsmith::prelude::*;
use warpsmith_random_2021::Built;
use warpsmith_random_2021::support::Input;
use warpsmith_random_generator::{Rng, generate, seeds};

const INPUTS: usize = 64;

#[allow(warnings, clippy::all, arithmetic_overflow)]
mod programs {
    use warpsmith_random_2021::Built;
    use warpsmith_random_2021::support::*;

    include!(concat!(env!("OUT_DIR"), "/programs.rs"));
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Agrees,
    Refused,
    Fails,
}

/// A word that is often at an edge of some integer or float type.
fn word(rng: &mut Rng) -> u64 {
    const FLOATS: [f64; 12] = [
        -0.0,
        0.5,
        -1.0,
        2.5,
        255.5,
        2147483648.0,
        -1e19,
        3e38,
        1e-40,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    match rng.below(8) {
        0 | 1 => (rng.below(17) as u64).wrapping_sub(4),
        2 | 3 => (1u64 << rng.pick(&[7, 8, 15, 16, 31, 32, 63]).unwrap()) - rng.below(2) as u64,
        4 if rng.one_in(2) => rng.pick(&FLOATS).unwrap().to_bits(),
        4 => (rng.pick(&FLOATS).unwrap() as f32).to_bits().into(),
        5 => rng.word() >> rng.below(64),
        _ => rng.word(),
    }
}

fn inputs(seed: u64) -> Vec<Input> {
    let mut rng = Rng(!seed);
    let mut inputs = vec![[0; 4], [1; 4], [u64::MAX; 4], [1 << 63; 4]];
    inputs.resize_with(INPUTS, || [(); 4].map(|()| word(&mut rng)));
    inputs
}

fn compare(program: &Built, stream: &Stream) -> Result<(), Box<dyn std::error::Error>> {
    let inputs = inputs(program.seed);
    let mut hashes = stream.zeros(INPUTS)?;
    (program.on_device)(
        stream,
        Grid::new(1, INPUTS),
        &stream.upload(&inputs)?,
        &mut hashes,
    )?;

    let mut differences = Vec::new();
    for (input, on_device) in inputs.into_iter().zip(hashes.to_vec()?) {
        let mut on_host = 0;
        (program.on_host)(input, &mut on_host);
        if on_host != on_device {
            differences.push(format!(
                "input {input:x?}: {on_host:x} on the host, {on_device:x} on the device"
            ));
        }
    }
    match differences.len() {
        0 => Ok(()),
        count => Err(format!(
            "{count} of {INPUTS} inputs differ\n{}",
            differences[..count.min(4)].join("\n")
        )
        .into()),
    }
}

fn judge(program: &Built, stream: &Stream) -> Outcome {
    let result = panic::catch_unwind(AssertUnwindSafe(|| compare(program, stream)));
    let Err(error) = result.unwrap_or_else(|_| Err("panicked on the host".into())) else {
        return Outcome::Agrees;
    };
    let is_refusal = error
        .downcast_ref::<warpsmith::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::Compile);
    if is_refusal {
        println!(
            "seed {} is refused: {}",
            program.seed,
            error.to_string().lines().next().unwrap_or_default()
        );
        return Outcome::Refused;
    }
    println!(
        "seed {} fails: {error}\n{}",
        program.seed,
        generate(program.seed).source
    );
    Outcome::Fails
}

#[test]
fn a_temporary_that_outlasts_an_else_is_refused() {
    use warpsmith_random_2021::temporary_of_a_failed_if_let as kernel;
    let error = kernel::compile(warpsmith::Arch::SM_80)
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("as long as Rust does"), "{error}");
}

#[test]
fn an_if_let_has_the_edition_of_its_if() {
    use warpsmith_random_2021::{if_of_2021, support::note};
    #[kernel]
    fn mixed(hashes: &mut [u64]) {
        let hash = hashes.as_mut_ptr();
        if_of_2021!(let Some(_note) = (note(hash, 1), note(hash, 2)).0.unless(true) {
            hashes[0] = 0;
        } else {
            note(hash, 3);
        });
    }
    let error = mixed::compile(warpsmith::Arch::SM_80).err().unwrap();
    assert!(
        error.to_string().contains("as long as Rust does"),
        "{error}"
    );
}

#[test]
fn an_item_or_an_empty_macro_keeps_a_statement_from_being_a_tail() -> warpsmith::Result<()> {
    use warpsmith_random_2021::{
        run_statements_before_nothing, statements_before_nothing, support::note,
    };
    let [mut expected, mut on_host] = [0; 2];
    for number in [2, 1, 4, 3, 6, 5] {
        drop(note(&raw mut expected, number));
    }
    statements_before_nothing(&raw mut on_host);
    let device = Device::open()?;
    let mut hash = device.zeros(1)?;
    run_statements_before_nothing::launch(&device, Grid::new(1, 1), &mut hash)?;
    assert_eq!([on_host, hash.to_vec()?[0]], [expected; 2]);
    Ok(())
}

#[test]
fn random_programs_mean_the_same_on_the_host_and_the_device() {
    let built = Vec::from_iter(
        programs::PROGRAMS
            .iter()
            .chain(warpsmith_random_2021::programs::PROGRAMS),
    );
    let next = AtomicUsize::new(0);
    let work = || {
        // A device for each worker, so that one program's panic is not reported against another.
        let stream = Device::open().unwrap().stream().unwrap();
        let taken = std::iter::from_fn(|| built.get(next.fetch_add(1, Relaxed)));
        Vec::from_iter(taken.map(|program| (program.seed, judge(program, &stream))))
    };
    let outcomes: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism().map_or(1, usize::from))
            .map(|_| scope.spawn(work))
            .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    });
    let those = |wanted| {
        Vec::from_iter(
            outcomes
                .iter()
                .filter(|(_, outcome)| *outcome == wanted)
                .map(|(seed, _)| seed),
        )
    };
    let [agreed, refused, failed] = [Outcome::Agrees, Outcome::Refused, Outcome::Fails].map(those);

    let seeds = seeds(
        option_env!("WARPSMITH_RANDOM_SEED"),
        option_env!("WARPSMITH_RANDOM_PROGRAMS"),
    );
    let count = seeds.clone().count();
    let left_out = seeds.filter(|seed| built.iter().all(|program| program.seed != *seed));
    let invalid = Vec::from_iter(left_out.filter(|seed| !generate(*seed).may_fail_check));
    println!(
        "of {count} programs on {}: {} agree, {} are refused, {} fail, {} were not built",
        Device::open().unwrap().properties().name,
        agreed.len(),
        refused.len(),
        failed.len(),
        count - built.len()
    );
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    assert!(
        invalid.is_empty(),
        "rustc refuses these seeds, which have no cause for it: {invalid:?}"
    );
    assert!(
        count < 40 || 5 * refused.len() < count,
        "a fifth or more are refused: {refused:?}"
    );
}
