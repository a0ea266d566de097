//! The libraries that are opened at run time, and the cache.

use serde::Serialize;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs};
use warpsmith::__survey::{driver, locate_libdevice, locate_llvm, locate_nccl};

/// An error's message, with its remedy apart.
#[derive(Serialize)]
pub struct Problem {
    pub cause: String,
    pub remedy: Option<String>,
}

impl Problem {
    pub fn of(error: impl Display) -> Self {
        let text = error.to_string();
        let (cause, remedy) = text.split_once("\n  help: ").map_or((&*text, None), |(cause, help)| (cause, Some(help)));
        Self { cause: cause.to_owned(), remedy: remedy.map(str::to_owned) }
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
    pub libdevice: Component,
    pub nccl: Component,
}

/// The file behind a library that this process has loaded.
fn mapped(name: &str) -> Option<String> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let mut files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    files.find(|file| file.rsplit('/').next().is_some_and(|file| file.starts_with(name))).map(str::to_owned)
}

fn library(name: &str, needed_for: &'static str, version: Result<String, impl Display>) -> Component {
    let problem = version.as_ref().err().map(Problem::of);
    Component { needed_for, path: problem.is_none().then(|| mapped(name)).flatten(), version: version.ok(), problem }
}

impl Software {
    pub fn find() -> Self {
        let path = locate_libdevice().map(|path| path.display().to_string());
        let cause = match env::var_os("WARPSMITH_LIBDEVICE").filter(|path| !path.is_empty()) {
            Some(path) => format!("WARPSMITH_LIBDEVICE is `{}`, which is no file", path.display()),
            None => "found no CUDA toolkit".to_owned(),
        };
        let remedy = Some("install the CUDA toolkit, or set WARPSMITH_LIBDEVICE to a libdevice.10.bc".to_owned());
        let problem = path.is_none().then_some(Problem { cause, remedy });
        let cuda = |version: i32| format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        Self {
            llvm: library("libLLVM", "every kernel", locate_llvm().map(|(_, major)| major.to_string())),
            driver: library("libcuda.so", "GPUs", driver().map(cuda)),
            libdevice: Component { needed_for: "the rarer float functions", version: None, path, problem },
            nccl: library("libnccl.so", "jobs of several hosts", locate_nccl()),
        }
    }
}

/// Where the driver keeps the machine code that it makes from PTX.
#[derive(Serialize)]
pub struct Cache {
    pub enabled: bool,
    pub path: Option<String>,
    pub bytes: Option<u64>,
}

fn size(folder: &Path) -> std::io::Result<u64> {
    let entry = |entry: std::io::Result<fs::DirEntry>| {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        if metadata.is_dir() { size(&path) } else { Ok(metadata.len()) }
    };
    if folder.try_exists()? { fs::read_dir(folder)?.map(entry).sum() } else { Ok(0) }
}

impl Cache {
    pub fn find() -> Self {
        let folder = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = folder("CUDA_CACHE_PATH").or_else(|| Some(folder("HOME")?.join(".nv/ComputeCache")));
        Self {
            enabled: env::var_os("CUDA_CACHE_DISABLE").is_none_or(|setting| setting != "1"),
            bytes: path.as_deref().and_then(|path| size(path).ok()),
            path: path.map(|path| path.display().to_string()),
        }
    }
}

/// One of NCCL's variables: from the environment, or else from the user's or the system's file.
pub fn nccl_variable(name: &str) -> Option<String> {
    let users = env::var_os("NCCL_CONF_FILE").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".nccl.conf")));
    let in_file = |file: PathBuf| {
        let text = String::from_utf8_lossy(&fs::read(file).ok()?).into_owned();
        text.split('\n').find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    };
    let set = env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    set.or_else(|| users.into_iter().chain(["/etc/nccl.conf".into()]).find_map(in_file))
}
