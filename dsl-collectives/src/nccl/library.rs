//! NCCL's library, which is opened when a job first has several hosts.
//!
//! cudarc has bindings for it, but does not look for `libnccl.so.2`, the only name that NCCL's
//! runtime packages install. They would also make NCCL a link-time dependency of any program in
//! which another crate links cudarc directly.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs};
use warpsmith_runtime::{Error, ErrorKind, Result};

/// The first with the [`Config`] below.
pub const OLDEST: c_int = 21_800;
pub const SUCCESS: c_int = 0;
pub const IN_PROGRESS: c_int = 7;

pub type Pointer = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct UniqueId(pub [u8; 128]);

/// `ncclConfig_t`. Later versions read its size, and use their defaults for the rest.
#[repr(C)]
pub struct Config {
    size: usize,
    magic: c_uint,
    version: c_uint,
    blocking: c_int,
    block_counts: [c_int; 3],
    net_name: *const c_char,
    split_share: c_int,
    /// Later versions have a field in what would be padding, and copy it.
    next: c_int,
}

impl Config {
    /// No call then waits, so another thread can abort it at any time.
    pub const NON_BLOCKING: Self = Self {
        size: size_of::<Self>(),
        magic: 0xcafe_beef,
        version: OLDEST as c_uint,
        blocking: 0,
        block_counts: [c_int::MIN; 3],
        net_name: std::ptr::null(),
        split_share: c_int::MIN,
        next: c_int::MIN,
    };
}

macro_rules! functions {
    ($($field:ident = $symbol:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Library {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn bind(loaded: libloading::Library) -> Result<Self, String> {
                let missing = |symbol| format!("it lacks `{symbol}`");
                // SAFETY: these are the signatures in `nccl.h`, and the library is kept beside
                // them.
                $(let $field = *unsafe { loaded.get(stringify!($symbol)) }.map_err(|_| missing(stringify!($symbol)))?;)*
                Ok(Self { $($field,)* _loaded: loaded })
            }
        }
    };
}

functions! {
    get_version = ncclGetVersion(*mut c_int) -> c_int;
    error_string = ncclGetErrorString(c_int) -> *const c_char;
    last_error = ncclGetLastError(Pointer) -> *const c_char;
    unique_id = ncclGetUniqueId(*mut UniqueId) -> c_int;
    init_rank = ncclCommInitRankConfig(*mut Pointer, c_int, UniqueId, c_int, *const Config) -> c_int;
    state = ncclCommGetAsyncError(Pointer, *mut c_int) -> c_int;
    finalize = ncclCommFinalize(Pointer) -> c_int;
    destroy = ncclCommDestroy(Pointer) -> c_int;
    abort = ncclCommAbort(Pointer) -> c_int;
    all_reduce = ncclAllReduce(Pointer, Pointer, usize, c_int, c_int, Pointer, Pointer) -> c_int;
    reduce_scatter = ncclReduceScatter(Pointer, Pointer, usize, c_int, c_int, Pointer, Pointer) -> c_int;
    all_gather = ncclAllGather(Pointer, Pointer, usize, c_int, Pointer, Pointer) -> c_int;
    broadcast = ncclBroadcast(Pointer, Pointer, usize, c_int, c_int, Pointer, Pointer) -> c_int;
}

/// Where `pip` puts it, for each Python on the `PATH`.
fn beside_pythons() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let libraries = env::split_paths(&path)
        .filter(|bin| bin.is_absolute())
        .filter_map(|bin| fs::read_dir(bin.parent()?.join("lib")).ok());
    let pythons = libraries
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("python3"));
    let files = pythons.flat_map(|python| {
        ["site", "dist"].map(|kind| {
            python
                .path()
                .join(format!("{kind}-packages/nvidia/nccl/lib/libnccl.so.2"))
        })
    });
    files.filter(|file| file.is_file()).collect()
}

impl Library {
    /// `WARPSMITH_NCCL` if that is set; else the system's, or one that the process has loaded; else
    /// a Python package's.
    pub fn get() -> Result<&'static Self> {
        static OPENED: OnceLock<Result<Library, String>> = OnceLock::new();
        let search = || match env::var_os("WARPSMITH_NCCL")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
        {
            Some(path) => Self::open(&path).map_err(|cause| {
                format!(
                    "WARPSMITH_NCCL is `{}`, which cannot be used: {cause}",
                    path.display()
                )
            }),
            None => Self::open("libnccl.so.2".as_ref())
                .or_else(|cause| {
                    beside_pythons()
                        .iter()
                        .find_map(|path| Self::open(path).ok())
                        .ok_or(cause)
                })
                .map_err(|cause| {
                    format!("found no usable NCCL, which a job of several hosts needs: {cause}")
                }),
        };
        OPENED.get_or_init(search).as_ref().map_err(|message| {
            Error::new(ErrorKind::NoNccl, message)
                .help("install NCCL 2.18 or later (`libnccl2`, or pip's `nvidia-nccl-cu12`), or set WARPSMITH_NCCL to its libnccl.so.2")
        })
    }

    fn open(path: &std::path::Path) -> Result<Self, String> {
        let explain = |error: libloading::Error| {
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
        };
        // SAFETY: the user or the system vouches that this is NCCL, whose initialisers are sound.
        let library = Self::bind(unsafe { libloading::Library::new(path) }.map_err(explain)?)?;
        if library.number() < OLDEST {
            Err(format!("it is NCCL {}", library.version()))
        } else {
            Ok(library)
        }
    }

    fn number(&self) -> c_int {
        let mut number = 0;
        // SAFETY: it only writes the number.
        unsafe { (self.get_version)(&raw mut number) };
        number
    }

    fn version(&self) -> String {
        format!(
            "{}.{}.{}",
            self.number() / 10_000,
            self.number() / 100 % 100,
            self.number() % 100
        )
    }

    /// `action` completes "NCCL could not …".
    pub fn check(&self, action: &str, code: c_int) -> Result<()> {
        if code == SUCCESS {
            return Ok(());
        }
        // SAFETY: both give static text, and the second does not use its communicator.
        let [kind, detail] = unsafe {
            [
                (self.error_string)(code),
                (self.last_error)(std::ptr::null_mut()),
            ]
            .map(|text| CStr::from_ptr(text).to_string_lossy())
        };
        let message = format!("NCCL could not {action}: {kind}. {detail}");
        Err(Error::new(ErrorKind::Network, message.trim_end())
            .help("NCCL_DEBUG=INFO has it say more"))
    }
}

/// Opens NCCL, once, and gives its version.
pub fn locate_nccl() -> Result<String> {
    Library::get().map(Library::version)
}
