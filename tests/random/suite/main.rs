//! Runs random programs on the host and on whichever device `WARPSMITH_DEVICE` chooses, and compares their hashes.
//!
//! The programs are chosen when this is built: `WARPSMITH_RANDOM_PROGRAMS` of them, from `WARPSMITH_RANDOM_SEED` on.
//!
//! ```text
//! WARPSMITH_RANDOM_SEED=1000 WARPSMITH_RANDOM_PROGRAMS=200 cargo test -p warpsmith-random
//! ```

// The binary writes a failing program's source again from its seed, instead of carrying the source of them all.
#[path = "../build/generator/mod.rs"]
mod generator;
#[allow(dead_code, reason = "a small batch does not use everything")]
mod support;

use generator::Rng;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use support::Input;
use warpsmith::prelude::*;

const INPUTS: usize = 64;

struct Program {
    seed: u64,
    on_host: fn(Input, &mut u64) -> Option<u8>,
    on_device: fn(&Stream, Grid, &Buffer<Input>, &mut Buffer<u64>) -> warpsmith::Result<()>,
}

macro_rules! program {
    ($seed:literal, $module:ident) => {
        Program {
            seed: $seed,
            on_host: $module::program,
            on_device: |stream, grid, inputs, hashes| $module::on_device::launch(stream, grid, inputs, hashes),
        }
    };
}

#[allow(warnings, clippy::all, arithmetic_overflow)]
mod programs {
    use crate::Program;
    use crate::support::*;
    use warpsmith::prelude::*;

    include!(concat!(env!("OUT_DIR"), "/programs.rs"));
}

/// A word that is often at an edge of some integer or float type.
fn word(rng: &mut Rng) -> u64 {
    const FLOATS: [f64; 12] =
        [-0.0, 0.5, -1.0, 2.5, 255.5, 2147483648.0, -1e19, 3e38, 1e-40, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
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

fn compare(program: &Program, stream: &Stream) -> Result<(), Box<dyn std::error::Error>> {
    let inputs = inputs(program.seed);
    let mut hashes = stream.zeros(INPUTS)?;
    (program.on_device)(stream, Grid::new(1, INPUTS), &stream.upload(&inputs)?, &mut hashes)?;

    let mut differences = Vec::new();
    for (input, on_device) in inputs.into_iter().zip(hashes.to_vec()?) {
        let mut on_host = 0;
        (program.on_host)(input, &mut on_host);
        if on_host != on_device {
            differences.push(format!("input {input:x?}: {on_host:x} on the host, {on_device:x} on the device"));
        }
    }
    match differences.len() {
        0 => Ok(()),
        count => Err(format!("{count} of {INPUTS} inputs differ\n{}", differences[..count.min(4)].join("\n")).into()),
    }
}

#[test]
fn random_programs_mean_the_same_on_the_host_and_the_device() {
    let next = AtomicUsize::new(0);
    let work = || {
        // A device for each worker, so that one program's panic is not reported against another.
        let stream = Device::open().unwrap().stream().unwrap();
        let mut failed = Vec::new();
        while let Some(program) = programs::PROGRAMS.get(next.fetch_add(1, Relaxed)) {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| compare(program, &stream)));
            if let Err(error) = outcome.unwrap_or_else(|_| Err("panicked on the host".into())) {
                println!("seed {}: {error}\n{}", program.seed, generator::generate(program.seed));
                failed.push(program.seed);
            }
        }
        failed
    };
    let mut failed: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().map_or(1, usize::from)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    failed.sort_unstable();

    let (count, device) = (programs::PROGRAMS.len(), Device::open().unwrap());
    println!("{} of {count} programs agree on {}", count - failed.len(), device.properties().name);
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
