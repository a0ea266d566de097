//! The way in: a kernel and its specialisation, to PTX.

use crate::ir::Sites;
use crate::llvm::Target;
use crate::types::{Encoding, TypeRef};
use crate::{Arch, CompileError, Frame, Message, Printer, eval, llvm};
use std::any::TypeId;

/// The evaluator recurses over the program, and LLVM has its depths too. Only the pages in use are
/// ever mapped.
const STACK_BYTES: usize = 512 << 20;

/// A monomorphised kernel.
#[derive(Clone)]
pub struct Signature {
    /// Its function item.
    pub function: TypeRef,
    /// Its parameters, with their names.
    pub parameters: Vec<(&'static str, Parameter)>,
    /// The most threads that a block may have.
    pub max_threads: Option<u64>,
    /// How many blocks should fit on an SM.
    pub min_blocks: Option<u64>,
    /// How many bytes a thread has for recursion, if not the default.
    pub stack: Option<u64>,
    /// Whether floats may be fused, reordered and approximated.
    pub fast_math: bool,
    /// Whether its spills go without a warning. This has no effect on its code.
    pub allow_spills: bool,
}

impl Signature {
    /// The kernel's name in Rust.
    pub fn name(&self) -> &'static str {
        self.function
            .term()
            .path()
            .map_or(self.function.name, |path| path.name)
    }

    /// Its path, without its type arguments.
    pub fn path(&self) -> &'static str {
        let whole = self.function.name;
        let generic = format!("::{}<", self.name());
        whole
            .find(&generic)
            .map_or(whole, |start| &whole[..start + generic.len() - 1])
    }
}

/// How one parameter reaches a kernel.
#[derive(Clone)]
pub struct Parameter {
    /// The value, or what the reference points at, or the slice's element.
    pub encoding: Encoding,
    /// What is passed.
    pub passing: Passing,
    /// A device function that makes the kernel's argument from so many parameters, of which this is
    /// the last.
    pub assembly: Option<(TypeRef, usize)>,
}

impl Parameter {
    /// One that is an argument by itself.
    pub fn new(encoding: Encoding, passing: Passing) -> Self {
        Self {
            encoding,
            passing,
            assembly: None,
        }
    }
}

/// What is passed for a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    /// Nothing: the value is compiled in.
    Known,
    /// The value, unless it has no bytes.
    Value,
    /// The value, which the kernel sees through a shared reference.
    LentValue,
    /// The value, which stays among the parameters. The kernel sees its generic address, as with
    /// `__grid_constant__`.
    InPlace,
    /// An address in global memory, and for a slice its length.
    Reference {
        /// Whether it is a slice.
        slice: bool,
        /// Whether it is `&mut`.
        mutable: bool,
    },
}

/// The device functions that compiled code calls by itself. They are written in the DSL, which the
/// compiler lies below.
pub struct Library {
    /// Finds `report_panic`, `print`, or a function on floats such as `rem_f32`.
    pub function: fn(&str) -> Option<TypeRef>,
    /// How to show one of its types that has a `Display` of its own.
    pub printer: fn(TypeId) -> Option<Printer>,
    /// The type of the last, hidden parameter of every kernel.
    pub launch_context: fn() -> Encoding,
}

/// Everything that decides a kernel's code.
pub struct Request<'a> {
    /// The kernel.
    pub signature: &'a Signature,
    /// The encoded values of its known parameters, end to end.
    pub known: &'a [u8],
    /// What to compile for.
    pub arch: Arch,
    /// The newest PTX version that may be used, times ten.
    pub max_ptx_version: u32,
    /// Whether it is for the simulator's checks, so that no access or barrier may be deleted,
    /// merged or speculated.
    pub checked: bool,
    /// The device library.
    pub library: &'a Library,
}

/// A kernel as LLVM IR, with all that its reports need. Making one takes no LLVM.
pub struct Evaluation {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its name in the PTX.
    pub symbol: String,
    /// The LLVM IR, before optimisation.
    pub ir: String,
    /// What LLVM is to make of it.
    pub target: Target,
    /// The size of its shared arrays, with their padding.
    pub shared_bytes: u64,
    /// How much dynamic shared memory each launch must add for them. It is 0 unless they are too
    /// large to declare.
    pub pooled_bytes: u64,
    /// What its shared arrays are called.
    pub shared_arrays: Vec<SharedArray>,
    /// Whether it waits by itself for the kernel in front of it.
    pub starts_early: bool,
    /// Its panics and prints, by number.
    pub messages: Vec<Message>,
    /// The host's addresses of the constants and statics that went into it.
    pub constants: Vec<usize>,
    pub(crate) sites: Sites,
}

/// An array in shared memory, as reports name it.
#[derive(Clone)]
pub struct SharedArray {
    /// Its name in the PTX.
    pub symbol: String,
    /// The first variable that held it.
    pub name: Option<&'static str>,
    /// Where it was asked for.
    pub at: Frame,
    /// The size of an element.
    pub element_bytes: u64,
}

impl Evaluation {
    /// The call chain, innermost first, behind a `.loc` of the PTX with this column.
    pub fn trace(&self, column: u32) -> Vec<Frame> {
        let location = column.checked_sub(1).and_then(|site| self.sites.get(site));
        location
            .map(|location| self.sites.trace(location))
            .unwrap_or_default()
    }

    /// The IR without its files and lines.
    pub fn code(&self) -> &str {
        self.ir
            .rsplit_once("\n!llvm.dbg.cu")
            .map_or(&self.ir, |(code, _)| code)
    }

    /// Has LLVM write the PTX.
    pub fn to_ptx(&self) -> Result<String, CompileError> {
        with_deep_stack(|| llvm::to_ptx(&self.ir, &self.target))
    }
}

/// Evaluates a kernel. In one program the result depends on the request alone.
pub fn evaluate(request: &Request) -> Result<Evaluation, CompileError> {
    with_deep_stack(|| eval::kernel(request))
}

fn with_deep_stack<T: Send>(
    work: impl FnOnce() -> Result<T, CompileError> + Send,
) -> Result<T, CompileError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .name("warpsmith-compile".into())
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work);
        let thread = thread.map_err(|error| {
            let megabytes = STACK_BYTES >> 20;
            let help = "raise the limit on threads, or on address space (`ulimit -v`)";
            CompileError::Internal(format!(
                "could not start the compiler's thread, with {megabytes} MiB reserved for its stack: {error}\n  help: {help}"
            ))
        })?;
        thread
            .join()
            .unwrap_or_else(|_| Err(CompileError::Internal("the compiler panicked".into())))
    })
}
