//! Functions that rustc has compiled for the device, as `warpsmith-link` describes them, and what a
//! kernel shares with them.

use crate::Frame;
pub use crate::llvm::linked::Notes;
use crate::probe::address;
use crate::types::{Deep, Depth, HostType, Kind, Reflect, To};
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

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

/// A panic in linked code, as the host gets it.
pub(crate) struct Panic {
    pub at: Frame,
    pub text: String,
}

impl Panic {
    /// Stands for a text that has arguments, which only a checked kernel formats.
    pub const UNFORMATTED: &str =
        "(the simulator, with its checks on, also formats a linked function's message)";

    /// The first word has the line in its low half, and then the lengths of the file's name and of
    /// the text in 16 bits each. The bytes of those follow.
    pub fn read(function: &'static str, words: &[u64]) -> Option<Self> {
        let (&head, rest) = words.split_first()?;
        let bytes: &[u8] = bytemuck::cast_slice(rest);
        let (file, rest) = bytes.split_at_checked(usize::from((head >> 32) as u16))?;
        let text = rest.get(..(head >> 48) as usize)?;
        Some(Self {
            at: Frame {
                function,
                file: kept(&String::from_utf8_lossy(file)),
                line: head as u32,
            },
            text: String::from_utf8_lossy(text).into_owned(),
        })
    }
}

/// A copy of a name that lasts as long as the process, for a [`Frame`]. There is one of each.
pub(crate) fn kept(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let name: &str = name.to_owned().leak();
        names.insert(name);
        name
    })
}
