//! Writes one random program for each seed, and the table of them that the test runs.

mod generator;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is `{text}`, not a number")))
}

fn main() {
    println!("cargo::rerun-if-changed=build");
    let first = setting("WARPSMITH_RANDOM_SEED", 0);
    let seeds = first..first + setting("WARPSMITH_RANDOM_PROGRAMS", 40);

    let mut text = String::new();
    for seed in seeds.clone() {
        writeln!(text, "mod seed_{seed} {{\nuse super::*;\n{}{KERNEL}}}\n", generator::generate(seed)).unwrap();
    }
    text += "pub static PROGRAMS: &[Program] = &[\n";
    for seed in seeds {
        writeln!(text, "    program!({seed}, seed_{seed}),").unwrap();
    }
    text += "];\n";
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap()).join("programs.rs"), text).unwrap();
}

const KERNEL: &str = "#[kernel]
pub fn on_device(inputs: &[Input], hashes: &mut [u64]) {
    let i = global_thread_index();
    program(inputs[i], &mut hashes[i]);
}
";
