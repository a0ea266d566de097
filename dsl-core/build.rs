//! Records where the toolchain is, since its libLLVM is the one that the compiler opens by default.

use std::{env, process::Command};

fn main() {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let output = Command::new(rustc).args(["--print", "sysroot"]).output();
    let sysroot = output.ok().and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default();
    println!("cargo::rustc-env=WARPSMITH_SYSROOT={}", sysroot.trim());
    println!("cargo::rerun-if-changed=build.rs");
}
