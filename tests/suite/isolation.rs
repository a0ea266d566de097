//! Keeps the caller's settings from the processes that tests start.

use std::ffi::OsStr;
use std::process::Command;

/// Those that choose the device and the tools.
const KEPT: [&str; 4] = [
    "WARPSMITH_DEVICE",
    "WARPSMITH_ARCH",
    "WARPSMITH_LLVM",
    "WARPSMITH_NCCL",
];

pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"WARPSMITH_")
            && !KEPT.iter().any(|kept| name == *kept)
        {
            command.env_remove(name);
        }
    }
    // It stands in for the home, which may hold a secret or be read-only.
    command
        .env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR"))
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}
