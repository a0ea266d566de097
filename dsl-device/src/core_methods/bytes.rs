//! The ASCII methods of slices of bytes.

use super::*;

#[core_methods([u8])]
pub trait ByteSliceMethods {
    fn is_ascii(&self) -> bool {
        self.iter().all(|byte| *byte < 0x80)
    }

    fn eq_ignore_ascii_case(&self, other: &[u8]) -> bool {
        self.len() == other.len()
            && self
                .iter()
                .zip(other)
                .all(|(own, other)| own.eq_ignore_ascii_case(other))
    }

    fn make_ascii_uppercase(&mut self) {
        self.iter_mut().for_each(|byte| byte.make_ascii_uppercase());
    }

    fn make_ascii_lowercase(&mut self) {
        self.iter_mut().for_each(|byte| byte.make_ascii_lowercase());
    }

    fn trim_ascii_start(&self) -> &[u8] {
        let first = self.iter().position(|byte| !byte.is_ascii_whitespace());
        &self[first.unwrap_or(self.len())..]
    }

    fn trim_ascii_end(&self) -> &[u8] {
        let last = self.iter().rposition(|byte| !byte.is_ascii_whitespace());
        &self[..last.map_or(0, |last| last + 1)]
    }

    fn trim_ascii(&self) -> &[u8] {
        self.trim_ascii_start().trim_ascii_end()
    }
}
impl ByteSliceMethods for [u8] {}
