//! Refuses a platform that Warpsmith does not run on. Records where the toolchain is, since its
//! libLLVM is the one that the compiler opens by default, and what the back end's source is, for
//! the disk cache.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::{env, fs, io, process::Command};

fn main() -> io::Result<()> {
    let [os, library, arch, width] = ["OS", "ENV", "ARCH", "POINTER_WIDTH"]
        .map(|part| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default());
    if !matches!(
        (&*os, &*library, &*arch, &*width),
        ("linux", "gnu", "x86_64" | "aarch64", "64")
    ) {
        println!(
            "cargo::error=Warpsmith does not run on {}. It needs Linux with glibc, on x86-64 or aarch64; on Windows, use WSL 2.",
            env::var("TARGET").unwrap_or_default()
        );
    }

    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let output = Command::new(rustc).args(["--print", "sysroot"]).output();
    let sysroot = output
        .ok()
        .and_then(|output| String::from_utf8(output.stdout).ok())
        .unwrap_or_default();
    println!("cargo::rustc-env=WARPSMITH_SYSROOT={}", sysroot.trim());

    let mut sources = fs::read_dir("src/llvm")?
        .chain(fs::read_dir("src/llvm/linked")?)
        .filter(|file| !file.as_ref().is_ok_and(|file| file.path().is_dir()))
        .map(|file| fs::read(file?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    sources.sort();
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(sources);
    println!("cargo::rustc-env=WARPSMITH_BACK_END={hash:x}");
    println!("cargo::rerun-if-changed=src/llvm");
    Ok(())
}
