//! The libraries that are opened at run time, and the cache.

use serde::Serialize;
use std::fmt::Display;
use std::path::PathBuf;
use std::{env, fs};
use warpsmith::__survey::{Disk, driver, locate_llvm, locate_nccl};

/// An error's message, with its remedy apart.
#[derive(Clone, Serialize)]
pub struct Problem {
    pub cause: String,
    pub remedy: Option<String>,
}

impl Problem {
    pub fn of(error: impl Display) -> Self {
        let text = error.to_string();
        let (cause, remedy) = text
            .split_once("\n  help: ")
            .map_or((&*text, None), |(cause, help)| (cause, Some(help)));
        Self {
            cause: cause.to_owned(),
            remedy: remedy.map(str::to_owned),
        }
    }
}

#[derive(Serialize)]
pub struct Component {
    pub needed_for: &'static str,
    pub version: Option<String>,
    pub path: Option<String>,
    pub problem: Option<Problem>,
}

#[derive(Serialize)]
pub struct Software {
    pub llvm: Component,
    pub driver: Component,
    /// Nothing uses it, but format 1 of the JSON has the field.
    libdevice: Component,
    pub nccl: Component,
}

/// The file behind a library that this process has loaded.
fn mapped(name: &str) -> Option<String> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let mut files = maps
        .lines()
        .filter_map(|line| Some(&line[line.find('/')?..]));
    files
        .find(|file| {
            file.rsplit('/')
                .next()
                .is_some_and(|file| file.starts_with(name))
        })
        .map(str::to_owned)
}

fn library(
    name: &str,
    needed_for: &'static str,
    version: Result<String, impl Display>,
) -> Component {
    let problem = version.as_ref().err().map(Problem::of);
    Component {
        needed_for,
        path: problem.is_none().then(|| mapped(name)).flatten(),
        version: version.ok(),
        problem,
    }
}

impl Software {
    pub fn find() -> Self {
        let cuda = |version: i32| format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        Self {
            llvm: library(
                "libLLVM",
                "every kernel",
                locate_llvm().map(|(_, major)| major.to_string()),
            ),
            driver: library("libcuda.so", "GPUs", driver().map(cuda)),
            libdevice: Component {
                needed_for: "nothing",
                version: None,
                path: None,
                problem: None,
            },
            nccl: library("libnccl.so", "jobs of several hosts", locate_nccl()),
        }
    }
}

/// The disk cache of compiled kernels.
#[derive(Serialize)]
pub struct Cache {
    /// `None` if it is off.
    pub path: Option<String>,
    pub bytes: Option<u64>,
    pub max_bytes: Option<u64>,
    pub problem: Option<Problem>,
}

impl Cache {
    pub fn find() -> Self {
        let disk = match Disk::get() {
            Ok(Some(disk)) => disk,
            off => {
                return Self {
                    path: None,
                    bytes: None,
                    max_bytes: None,
                    problem: off.err().map(Problem::of),
                };
            }
        };
        let unusable = |error| Problem {
            cause: format!("it cannot be written to: {error}"),
            remedy: Some(
                "set WARPSMITH_CACHE to another folder, or every run compiles its kernels again"
                    .to_owned(),
            ),
        };
        let bytes = disk.examine();
        let path = Some(disk.folder.display().to_string());
        Self {
            path,
            bytes: bytes.as_ref().ok().copied(),
            max_bytes: Some(disk.limit),
            problem: bytes.err().map(unusable),
        }
    }
}

/// One of NCCL's variables: from the environment, or else from the user's or the system's file.
pub fn nccl_variable(name: &str) -> Option<String> {
    let users = env::var_os("NCCL_CONF_FILE")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".nccl.conf")));
    let in_file = |file: PathBuf| {
        let text = String::from_utf8_lossy(&fs::read(file).ok()?).into_owned();
        text.split('\n')
            .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    };
    let set = env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    set.or_else(|| {
        users
            .into_iter()
            .chain(["/etc/nccl.conf".into()])
            .find_map(in_file)
    })
}
