//! Functions that rustc has compiled for the device, as `warpsmith-link` describes them, and what a
//! kernel shares with them.

mod panic;

pub use crate::llvm::linked::Notes;
use crate::probe::address;
use crate::types::{Deep, Depth, HostType, Kind, Reflect, To};
pub(crate) use panic::{Panic, kept};

/// A crate with all that it depends on, as one LLVM module.
pub struct Bitcode {
    /// The module.
    pub bytes: &'static [u8],
    /// A hash of it.
    pub digest: u128,
    /// The major version of the LLVM that wrote it.
    pub llvm: u32,
}

/// A function that has `#[export]`.
pub struct Export {
    /// Its module and name.
    pub path: &'static str,
    /// A hash of its types, as the host lays them out.
    pub signature: u64,
    /// How much stack its recursion may use.
    pub stack_bytes: usize,
    /// Its crate.
    pub bitcode: Bitcode,
}

impl Export {
    pub(crate) fn name(&self) -> &'static str {
        self.path.rsplit("::").next().unwrap_or(self.path)
    }
}

/// A constant that leads the evaluator to an [`Export`], without its reading all the bitcode.
/// The evaluator compares a value with its type, but not a field, so this is a tuple.
pub type Linked = (Handle,);

/// To the evaluator it is a record of one number, which is the address.
#[derive(Clone, Copy)]
pub struct Handle(pub &'static Export);

// SAFETY: it claims one `usize`, and lends one.
unsafe impl<D: Depth> Reflect<To<D>> for Handle {
    fn reflect() -> HostType {
        let field = <usize as Reflect<To<Deep>>>::reflect;
        HostType::record(Kind::Tuple, &[&[field]], |handle: &Self, visit| {
            let number = std::ptr::from_ref(handle.0).expose_provenance();
            visit(0, &[address(&number)]);
        })
    }
}

/// How much of a linked panic's text reaches the host.
pub const MAX_TEXT_BYTES: usize = 320;
/// How much of the end of its file's name does. With the line and the text, that fills a message.
pub const MAX_FILE_BYTES: usize = 8 * (crate::MAX_MESSAGE_WORDS - 1) - MAX_TEXT_BYTES;
