//! The `warpsmith` command.

mod layout;
mod perf;

use clap::Parser;
use std::error::Error;
use std::io::{self, ErrorKind::BrokenPipe};
use std::process::ExitCode;

/// Tools for Warpsmith, which writes NVIDIA GPU kernels in Rust.
#[derive(Parser)]
#[command(name = "warpsmith", version)]
enum Command {
    /// Work out, draw and analyse CuTe's layouts
    Layout(Box<layout::Arguments>),
    /// Check and time a collective, with the flags and columns of nccl-tests
    Perf(Box<perf::Arguments>),
}

type Outcome<T = ExitCode> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    if std::env::var_os("CUDA_DEVICE_MAX_CONNECTIONS").is_none() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("CUDA_DEVICE_MAX_CONNECTIONS", "32") };
    }
    let outcome = match Command::parse() {
        Command::Layout(arguments) => layout::run(&arguments),
        Command::Perf(arguments) => perf::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != BrokenPipe) {
            eprintln!("error: {error}");
        }
        ExitCode::FAILURE
    })
}
