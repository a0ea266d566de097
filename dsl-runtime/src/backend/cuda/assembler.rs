//! The driver's assembler, through NVIDIA's PTX Compiler API, which its library exports.
//!
//! Loading PTX gives no machine code back to keep. The driver's linker does, but assembles for
//! separate compilation, which gives other code and ignores `setmaxnreg`.

use once_cell::sync::Lazy;
use serde::{Deserialize, Serialize};
use std::ffi::{CString, c_char, c_int, c_void};

const SUCCESS: c_int = 0;

type Compiler = *mut c_void;
/// A function that gives the size of a result, and one that copies it.
type Getter = (
    unsafe extern "C" fn(Compiler, *mut usize) -> c_int,
    unsafe extern "C" fn(Compiler, *mut u8) -> c_int,
);

struct Assembler {
    create: unsafe extern "C" fn(*mut Compiler, usize, *const c_char) -> c_int,
    compile: unsafe extern "C" fn(Compiler, c_int, *const *const c_char) -> c_int,
    destroy: unsafe extern "C" fn(*mut Compiler) -> c_int,
    cubin: Getter,
    log: Getter,
    _library: libloading::Library,
}

#[derive(Serialize, Deserialize)]
pub struct Assembled {
    /// What `ptxas --verbose` would print.
    pub log: String,
    /// The disk cache has it after the rest, as it is.
    #[serde(skip)]
    pub cubin: Vec<u8>,
}

impl Assembler {
    fn open() -> Result<Self, libloading::Error> {
        // SAFETY: it is part of the driver, and these are the signatures of `nvPTXCompiler.h`.
        unsafe {
            let library = libloading::Library::new("libnvidia-ptxjitcompiler.so.1")?;
            let getter =
                |name| Ok::<Getter, _>((*library.get(format!("{name}Size"))?, *library.get(name)?));
            Ok(Self {
                create: *library.get("nvPTXCompilerCreate")?,
                compile: *library.get("nvPTXCompilerCompile")?,
                destroy: *library.get("nvPTXCompilerDestroy")?,
                cubin: getter("nvPTXCompilerGetCompiledProgram")?,
                log: getter("nvPTXCompilerGetInfoLog")?,
                _library: library,
            })
        }
    }
}

/// # Safety
/// The compiler has compiled its program.
unsafe fn fetch(compiler: Compiler, (size, copy): Getter) -> Option<Vec<u8>> {
    let mut length = 0;
    // SAFETY: the caller vouches for it, and there is room for a NUL after a log.
    unsafe {
        (size(compiler, &raw mut length) == SUCCESS).then_some(())?;
        let mut bytes = vec![0; length + 1];
        (copy(compiler, bytes.as_mut_ptr()) == SUCCESS).then_some(())?;
        bytes.truncate(length);
        Some(bytes)
    }
}

/// For a target such as `sm_90a`, with the lines of the Rust. `None` if it fails, or this driver
/// does not have the API.
pub fn assemble(ptx: &str, target: &str) -> Option<Assembled> {
    static ASSEMBLER: Lazy<Option<Assembler>> = Lazy::new(|| Assembler::open().ok());
    let assembler = ASSEMBLER.as_ref()?;
    let ptx = CString::new(ptx).ok()?;
    let target = CString::new(format!("--gpu-name={target}")).ok()?;
    let options = [&*target, c"--generate-line-info", c"--verbose"].map(|text| text.as_ptr());
    let mut compiler = Compiler::default();
    // SAFETY: each text ends in NUL, and the compiler is used only between its making and its
    // destruction.
    unsafe {
        ((assembler.create)(&raw mut compiler, ptx.count_bytes(), ptx.as_ptr()) == SUCCESS)
            .then_some(())?;
        let has_compiled =
            (assembler.compile)(compiler, options.len() as c_int, options.as_ptr()) == SUCCESS;
        let results = has_compiled
            .then(|| fetch(compiler, assembler.cubin).zip(fetch(compiler, assembler.log)));
        (assembler.destroy)(&raw mut compiler);
        let (cubin, log) = results??;
        Some(Assembled {
            cubin,
            log: String::from_utf8_lossy(&log)
                .trim_end_matches('\0')
                .to_owned(),
        })
    }
}

#[test]
#[ignore = "needs the driver's assembler"]
fn threads_can_assemble_at_once_and_bad_ptx_is_no_cubin() {
    let ptx = |body| {
        format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() {{ {body} ret; }}\n"
        )
    };
    let work = || {
        let Assembled { cubin, log } = assemble(&ptx("bar.sync 0;"), "sm_90").unwrap();
        assert!(
            cubin.starts_with(b"\x7fELF") && log.contains(" 0 bytes spill stores"),
            "{log}"
        );
        assert!(assemble(&ptx("frobnicate;"), "sm_90").is_none());
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| (0..20).for_each(|_| work())))
    });
}
