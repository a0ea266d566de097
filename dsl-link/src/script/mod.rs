//! What a build script runs: a second build of its crate, to one module of LLVM bitcode.

mod inputs;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "nvptx64-nvidia-cuda";
/// Cargo's own variable for the flags of that target.
const FLAGS_VARIABLE: &str = "CARGO_TARGET_NVPTX64_NVIDIA_CUDA_RUSTFLAGS";
/// These are imposed on the release profile. Integers wrap, as in the rest of a kernel.
const PROFILE: [&str; 9] = [
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "panic='abort'",
    "incremental=false",
    "overflow-checks=false",
    "debug-assertions=false",
    "debug='line-directives-only'",
    "strip=false",
];

/// The error is a message for the user.
type Result<T> = std::result::Result<T, String>;

/// Compiles this crate for the GPU, so that kernels can call what it [`export`](crate::export)s.
///
/// Call it from the `main` of that crate's `build.rs`. The GPU's build has the features and the
/// `--cfg` flags of the host's, and the versions in the workspace's `Cargo.lock`. It is always
/// optimised. If it cannot be made, cargo's build fails with the cause and the remedy.
pub fn build() {
    // The second build runs the same script.
    if env::var("TARGET").is_ok_and(|target| target == TARGET) {
        return;
    }
    if let Err(message) = try_build() {
        eprintln!("error: {message}");
        std::process::exit(1);
    }
}

fn try_build() -> Result<()> {
    println!("cargo::rerun-if-env-changed={FLAGS_VARIABLE}");
    let flags = flags();
    require_target(&flags)?;
    let folder = PathBuf::from(variable("OUT_DIR")?).join("warpsmith-link");
    let bitcode = folder.join("linked.bc");
    let library = compile(&flags, &folder)?;
    merge(&flags, &folder, &library, &bitcode)?;
    let workspace =
        output(cargo("locate-project")?.args(["--workspace", "--message-format=plain"]))?;
    for input in inputs::of(&library, workspace.trim().as_ref(), &folder)? {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    for name in inputs::variables(&library)? {
        println!("cargo::rerun-if-env-changed={name}");
    }

    let digest = digest(&fs::read(&bitcode).map_err(failed("read", &bitcode))?);
    let llvm = llvm_version()?;
    let description = folder.join("linked.rs");
    let expression = format!(
        "::warpsmith::__private::Bitcode {{ bytes: ::core::include_bytes!({bitcode:?}), digest: {digest}, llvm: {llvm} }}"
    );
    fs::write(&description, expression).map_err(failed("write", &description))?;
    println!(
        "cargo::rustc-env=WARPSMITH_LINKED={}",
        description.display()
    );
    Ok(())
}

fn variable(name: &str) -> Result<String> {
    env::var(name).map_err(|error| {
        format!("cannot read {name}: {error}\nhelp: call `warpsmith_link::build` from a build.rs")
    })
}

fn failed(action: &str, path: &Path) -> impl FnOnce(std::io::Error) -> String {
    move |error| format!("cannot {action} {}: {error}", path.display())
}

/// What a command prints, or else its errors.
fn output(command: &mut Command) -> Result<String> {
    let output = command.output();
    let output = output.map_err(failed("run", command.get_program().as_ref()))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

/// The host's `--cfg` flags, and the target's own. The host's others are for its processor and its
/// linker.
fn flags() -> Vec<String> {
    let host = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut host = host.split('\x1f');
    let mut flags = Vec::new();
    while let Some(flag) = host.next() {
        let condition = match flag {
            "--cfg" => host.next(),
            _ => flag.strip_prefix("--cfg="),
        };
        flags.extend(condition.map(|condition| format!("--cfg={condition}")));
    }
    let own = env::var(FLAGS_VARIABLE).unwrap_or_default();
    flags.extend(own.split_whitespace().map(str::to_owned));
    flags
}

fn require_target(flags: &[String]) -> Result<()> {
    let mut rustc = Command::new(variable("RUSTC")?);
    rustc.args(["--print=target-libdir", "--target", TARGET]);
    let folder = output(rustc.args(flags))?;
    let mut files = fs::read_dir(folder.trim()).into_iter().flatten().flatten();
    if files.any(|file| file.file_name().to_string_lossy().starts_with("libcore-")) {
        return Ok(());
    }
    Err(format!(
        "`#[export]` needs Rust's {TARGET} target, which is not installed\n\
         help: run `rustup target add {TARGET}`"
    ))
}

fn llvm_version() -> Result<u32> {
    let about = output(Command::new(variable("RUSTC")?).arg("-vV"))?;
    let version = about
        .lines()
        .find_map(|line| line.strip_prefix("LLVM version: "));
    version
        .and_then(|version| version.split('.').next()?.parse().ok())
        .ok_or_else(|| format!("`#[export]` needs a rustc that uses LLVM, and this is {about}"))
}

/// A command of cargo's on this crate, without what describes the host's build.
fn cargo(verb: &str) -> Result<Command> {
    let mut cargo = Command::new(variable("CARGO")?);
    cargo.args([verb, "--manifest-path", &variable("CARGO_MANIFEST_PATH")?]);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_CFG_") || text.starts_with("CARGO_FEATURE_") {
            cargo.env_remove(&name);
        }
    }
    // Clippy and rust-analyzer put themselves here.
    cargo.env("RUSTC_WRAPPER", "");
    cargo.env("RUSTC_WORKSPACE_WRAPPER", "");
    Ok(cargo)
}

/// Compiles this crate and its dependencies, and gives the crate's library.
fn compile(flags: &[String], folder: &Path) -> Result<PathBuf> {
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    let mut cargo = cargo("rustc")?;
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        // The host's build holds the locks on its own folders.
        .env("CARGO_TARGET_DIR", folder)
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .args(["--quiet", "--color=never", "--locked", "--release", "--lib"])
        .args(["--target", TARGET, "--crate-type=rlib"])
        .args(["--no-default-features", "--features", &features])
        .args(PROFILE.map(|setting| format!("--config=profile.release.{setting}")));
    output(&mut cargo).map_err(|errors| {
        let help = if errors.contains("can't find crate for `std`") {
            "help: mark the crate `#![no_std]`, and turn off the `std` feature of each dependency"
        } else if errors.contains("--locked") {
            "help: make the crate a member of the workspace that uses it, or give it a Cargo.lock"
        } else {
            ""
        };
        format!("cannot compile this crate for {TARGET}:\n{errors}{help}")
    })?;
    let built = folder.join(TARGET).join("release");
    let files = fs::read_dir(&built).map_err(failed("list", &built))?;
    // One of another name is left if the crate has been renamed.
    files
        .filter_map(|file| Some(file.ok()?.path()))
        .filter(|file| file.extension().is_some_and(|it| it == "rlib"))
        .max_by_key(|file| file.metadata().and_then(|it| it.modified()).ok())
        .ok_or_else(|| format!("cargo has left no library in {}", built.display()))
}

/// Has rustc put the library and all that it uses in one module.
///
/// At this level it drops what is unused, but inlines nothing more. That is left until the code is
/// in a kernel, where a function such as `libm::sqrtf` can first be replaced by its instruction.
fn merge(flags: &[String], folder: &Path, library: &Path, bitcode: &Path) -> Result<()> {
    let root = folder.join("merged.rs");
    fs::write(&root, "#![no_std] extern crate exports;").map_err(failed("write", &root))?;
    let mut rustc = Command::new(variable("RUSTC")?);
    rustc
        .current_dir(folder)
        .args(["merged.rs", "--crate-type=staticlib", "--target", TARGET])
        .args([
            "-Clto=fat",
            "-Cpanic=abort",
            "-Ccodegen-units=1",
            "-Copt-level=1",
        ])
        .args(["-Ldependency=release/deps", "-L"])
        .arg(format!("dependency={TARGET}/release/deps"))
        .arg(format!("--extern=exports={}", library.display()))
        .arg(format!("--emit=link,llvm-bc={}", bitcode.display()));
    output(rustc.args(flags))
        .map(drop)
        .map_err(|errors| format!("cannot link this crate for {TARGET}:\n{errors}"))
}

/// Stands for the bitcode in the keys of the disk cache and of bundles.
fn digest(bitcode: &[u8]) -> u128 {
    let [low, high] = [0u8, 1].map(|half| {
        let mut hasher = DefaultHasher::new();
        (half, bitcode).hash(&mut hasher);
        u128::from(hasher.finish())
    });
    high << 64 | low
}
