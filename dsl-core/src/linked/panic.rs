//! What the host makes of a panic in linked code.

use crate::Frame;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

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
