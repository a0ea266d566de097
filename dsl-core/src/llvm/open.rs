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

/// Opens LLVM, once, and gives its path and major version.
///
/// It is `WARPSMITH_LLVM` if that is set; else the library of the toolchain that built the program; else the system's.
pub fn locate_llvm() -> Result<&'static (PathBuf, u32), CompileError> {
    static OPENED: OnceLock<Result<(PathBuf, u32), String>> = OnceLock::new();
    OPENED.get_or_init(search).as_ref().map_err(|message| CompileError::NoLlvm(message.clone()))
}

fn search() -> Result<(PathBuf, u32), String> {
    let help = format!(
        "help: set WARPSMITH_LLVM to a libLLVM.so, version {OLDEST} or later; every rustup toolchain has one in its `lib` folder"
    );
    if let Some(path) = env::var_os("WARPSMITH_LLVM").filter(|path| !path.is_empty()).map(PathBuf::from) {
        return open(&path).map_err(|cause| {
            format!("WARPSMITH_LLVM is `{}`, which cannot be used: {cause}\n  {help}", path.display())
        });
    }
    let toolchain = Path::new(env!("WARPSMITH_SYSROOT")).join("lib");
    let shipped = fs::read_dir(&toolchain).into_iter().flatten().flatten().map(|entry| entry.path());
    let shipped =
        shipped.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libLLVM.so.")));
    let system =
        (OLDEST..=NEWEST_TRIED).flat_map(|major| [format!("libLLVM.so.{major}.1"), format!("libLLVM-{major}.so")]);
    let mut candidates = shipped.chain(system.chain(["libLLVM.so".to_owned()]).map(PathBuf::from));
    let found = candidates.find_map(|path| open(&path).ok());
    found.ok_or_else(|| {
        format!("found no usable libLLVM in `{}` or among the system's libraries\n  {help}", toolchain.display())
    })
}

fn open(path: &Path) -> Result<(PathBuf, u32), String> {
    let explain =
        |error: libloading::Error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
    // SAFETY: the user or the toolchain vouches that this is LLVM, whose initialisers are sound.
    let library = unsafe { libloading::Library::new(path) }.map_err(explain)?;
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: this is the function's signature in `llvm-c/Core.h`.
    unsafe {
        let version =
            library.get::<unsafe extern "C" fn(*mut u32, *mut u32, *mut u32)>("LLVMGetVersion").map_err(explain)?;
        version(&raw mut major, &raw mut minor, &raw mut patch);
    }
    if major < OLDEST {
        return Err(format!("it is LLVM {major}"));
    }
    symbols::bind(library).map_err(|symbol| format!("it lacks `{symbol}`"))?;
    Target::initialize_nvptx(&InitializationConfig::default());
    Ok((path.to_owned(), major))
}
