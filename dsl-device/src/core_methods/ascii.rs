//! The ASCII methods of `u8`, `char` and slices of bytes.

use super::*;

#[core_methods(Self)]
pub trait AsciiMethods: Sized {
    fn is_ascii(&self) -> bool;
    fn is_ascii_alphabetic(&self) -> bool;
    fn is_ascii_uppercase(&self) -> bool;
    fn is_ascii_lowercase(&self) -> bool;
    fn is_ascii_alphanumeric(&self) -> bool;
    fn is_ascii_digit(&self) -> bool;
    fn is_ascii_hexdigit(&self) -> bool;
    fn is_ascii_punctuation(&self) -> bool;
    fn is_ascii_graphic(&self) -> bool;
    fn is_ascii_whitespace(&self) -> bool;
    fn is_ascii_control(&self) -> bool;
    fn to_ascii_uppercase(&self) -> Self;
    fn to_ascii_lowercase(&self) -> Self;
    fn make_ascii_uppercase(&mut self);
    fn make_ascii_lowercase(&mut self);
    fn eq_ignore_ascii_case(&self, other: &Self) -> bool;
}
impl AsciiMethods for u8 {}
impl AsciiMethods for char {}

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
