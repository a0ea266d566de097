//! Why a kernel could not be compiled.

use std::fmt;

/// One line of a call chain in device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// The function that the line is in.
    pub function: &'static str,
    /// Its source file, as `file!()` gives it.
    pub file: &'static str,
    /// Its number, from 1.
    pub line: u32,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} in `{}`", self.file, self.line, self.function)
    }
}

/// Why a kernel could not be compiled.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    /// The kernel, as specialised, does something that device code cannot.
    #[error("{message}")]
    Refused {
        /// What it does, with the remedy on a `help:` line.
        message: String,
        /// Where, innermost first.
        trace: Vec<Frame>,
    },
    /// No usable libLLVM was found.
    #[error("{0}")]
    NoLlvm(String),
    /// A fault of ours.
    #[error("{0}")]
    Internal(String),
}
