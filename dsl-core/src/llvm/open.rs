//! Finds and opens libLLVM.

use super::symbols;
use crate::CompileError;
use inkwell::targets::{InitializationConfig, Target};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

const OLDEST: u32 = 21;
/// The newest version whose name is tried among the system's libraries.
const NEWEST_TRIED: u32 = 30;
const TOOLCHAIN: &str = concat!(env!("WARPSMITH_SYSROOT"), "/lib");

/// Opens LLVM, once, and gives its path and major version.
///
/// It is `WARPSMITH_LLVM` if that is set; else the library of the toolchain that built the program;
/// else the system's.
pub fn locate_llvm() -> Result<&'static (PathBuf, u32), CompileError> {
    static OPENED: OnceLock<Result<(PathBuf, u32), String>> = OnceLock::new();
    OPENED
        .get_or_init(search)
        .as_ref()
        .map_err(|message| CompileError::NoLlvm(message.clone()))
}

fn chosen() -> Option<PathBuf> {
    env::var_os("WARPSMITH_LLVM")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
}

fn libraries_in(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn shipped() -> Vec<PathBuf> {
    libraries_in(TOOLCHAIN.as_ref(), "libLLVM.so.")
}

/// Files, of which one changes whenever another LLVM would be opened. This opens none.
///
/// Where it is left to the system to find one, they are the places in which that looks.
pub fn llvm_files() -> Vec<PathBuf> {
    let chosen = chosen();
    let mut files = shipped();
    if let Some(path) = chosen.clone().filter(|path| path.components().count() > 1) {
        return vec![path];
    } else if chosen.is_some() || files.is_empty() {
        let folders = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        files
            .extend(env::split_paths(&folders).flat_map(|folder| libraries_in(&folder, "libLLVM")));
        files.extend(chosen.into_iter().chain(["/etc/ld.so.cache".into()]));
    }
    files
}

fn search() -> Result<(PathBuf, u32), String> {
    let help = format!(
        "help: set WARPSMITH_LLVM to a libLLVM.so, version {OLDEST} or later; every rustup toolchain has one in its `lib` folder"
    );
    if let Some(path) = chosen() {
        return open(&path).map_err(|cause| {
            format!(
                "WARPSMITH_LLVM is `{}`, which cannot be used: {cause}\n  {help}",
                path.display()
            )
        });
    }
    let system = (OLDEST..=NEWEST_TRIED).flat_map(|major| {
        [
            format!("libLLVM.so.{major}.1"),
            format!("libLLVM-{major}.so"),
        ]
    });
    let mut candidates = shipped()
        .into_iter()
        .chain(system.chain(["libLLVM.so".to_owned()]).map(PathBuf::from));
    let found = candidates.find_map(|path| open(&path).ok());
    found.ok_or_else(|| {
        format!(
            "found no usable libLLVM in `{TOOLCHAIN}` or among the system's libraries\n  {help}"
        )
    })
}

fn open(path: &Path) -> Result<(PathBuf, u32), String> {
    let explain = |error: libloading::Error| {
        std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
    };
    // SAFETY: the user or the toolchain vouches that this is LLVM, whose initialisers are sound.
    let library = unsafe { libloading::Library::new(path) }.map_err(explain)?;
    let mut major = 0;
    let mut minor = 0;
    let mut patch = 0;
    // SAFETY: this is the function's signature in `llvm-c/Core.h`.
    unsafe {
        let version = library
            .get::<unsafe extern "C" fn(*mut u32, *mut u32, *mut u32)>("LLVMGetVersion")
            .map_err(explain)?;
        version(&raw mut major, &raw mut minor, &raw mut patch);
    }
    if major < OLDEST {
        return Err(format!("it is LLVM {major}"));
    }
    symbols::bind(library).map_err(|symbol| format!("it lacks `{symbol}`"))?;
    Target::initialize_nvptx(&InitializationConfig::default());
    Ok((path.to_owned(), major))
}
