//! What the build scripts do: write a file for each program, and the table of them that the test
//! runs.

use crate::{Edition, generate};
use std::fmt::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

const KERNEL: &str = "#[kernel]
pub fn on_device(inputs: &[Input], hashes: &mut [u64]) {
    let i = global_thread_index();
    program(inputs[i], &mut hashes[i]);
}
";

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok()
}

fn number(text: &str) -> u64 {
    text.parse()
        .unwrap_or_else(|_| panic!("`{text}` is not a seed or a number of programs"))
}

/// The seeds of a batch, from the text of `WARPSMITH_RANDOM_SEED` and `WARPSMITH_RANDOM_PROGRAMS`.
pub fn seeds(first: Option<&str>, count: Option<&str>) -> Range<u64> {
    let first = first.map_or(0, number);
    first..first + count.map_or(40, number)
}

/// Writes the batch's programs of one edition to `OUT_DIR`.
///
/// One program that rustc refuses would stop them all. So those that it may refuse are left out,
/// unless `WARPSMITH_RANDOM_REFUSED` lists the ones that it does. To find those quickly,
/// `WARPSMITH_RANDOM_DOUBTFUL` leaves out the rest.
pub fn write_batch(edition: Edition) {
    let seeds = seeds(
        setting("WARPSMITH_RANDOM_SEED").as_deref(),
        setting("WARPSMITH_RANDOM_PROGRAMS").as_deref(),
    );
    let refused = setting("WARPSMITH_RANDOM_REFUSED")
        .map(|list| Vec::from_iter(list.split_whitespace().map(number)));
    let only_doubtful = setting("WARPSMITH_RANDOM_DOUBTFUL").is_some();
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("a build script calls this"));

    let mut modules = String::new();
    let mut table = String::new();
    for seed in seeds.filter(|seed| Edition::of(*seed) == edition) {
        let program = generate(seed);
        let is_refused = refused
            .as_ref()
            .map_or(program.may_fail_check, |refused| refused.contains(&seed));
        if is_refused || (only_doubtful && !program.may_fail_check) {
            continue;
        }
        let source = format!(
            "use super::*;\nuse warpsmith::prelude::*;\n{}{KERNEL}",
            program.source
        );
        fs::write(folder.join(format!("seed_{seed}.rs")), source).unwrap();
        writeln!(modules, "mod seed_{seed};").unwrap();
        let launch = format!(
            "|stream, grid, inputs, hashes| seed_{seed}::on_device::launch(stream, grid, inputs, hashes)"
        );
        writeln!(
            table,
            "Built {{ seed: {seed}, on_host: seed_{seed}::program, on_device: {launch} }},"
        )
        .unwrap();
    }
    fs::write(
        folder.join("programs.rs"),
        format!("{modules}pub static PROGRAMS: &[Built] = &[\n{table}];\n"),
    )
    .unwrap();
}
