//! Splits input into lines, and takes their comments out.

use std::io::{self, BufRead};

/// The longest line, in bytes.
pub const MAX_LINE: usize = 1 << 20;

/// Lines that end in a line feed, a carriage return or both. One that is too long is cut just past
/// [`MAX_LINE`].
pub fn lines(input: impl BufRead) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut bytes = input.bytes();
    let mut previous = 0;
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        for byte in &mut bytes {
            let byte = match byte {
                Ok(byte) => byte,
                Err(error) => return Some(Err(error)),
            };
            match (std::mem::replace(&mut previous, byte), byte) {
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => return Some(Ok(line)),
                _ if line.len() > MAX_LINE => {}
                _ => line.push(byte),
            }
        }
        (!line.is_empty()).then_some(Ok(line))
    })
}

/// Blanks Python's and C++'s comments, in one line after another.
#[derive(Default)]
pub struct Comments {
    /// Whether a `/*` has yet to be closed.
    pub is_open: bool,
}

impl Comments {
    /// What is left keeps its columns.
    pub fn blank(&mut self, line: &str) -> String {
        let mut code = String::new();
        let mut rest = line;
        while let Some(next) = rest.chars().next() {
            if !self.is_open && (next == '#' || rest.starts_with("//")) {
                break;
            } else if let Some(after) = rest.strip_prefix(if self.is_open { "*/" } else { "/*" }) {
                self.is_open = !self.is_open;
                code += "  ";
                rest = after;
            } else {
                code.push(if self.is_open { ' ' } else { next });
                rest = &rest[next.len_utf8()..];
            }
        }
        code.trim_end().to_owned()
    }
}
