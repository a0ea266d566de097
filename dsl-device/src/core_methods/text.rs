//! The methods of `char` and `str`. A string in device code is always a whole literal or constant,
//! so none of these gives a part of one.

use super::*;
use std::str::{Bytes, CharIndices, Chars};

#[core_methods(char)]
pub trait CharMethods: Sized {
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
    fn to_ascii_uppercase(&self) -> char;
    fn to_ascii_lowercase(&self) -> char;
    fn make_ascii_uppercase(&mut self);
    fn make_ascii_lowercase(&mut self);
    fn eq_ignore_ascii_case(&self, other: &char) -> bool;
    fn is_alphabetic(self) -> bool;
    fn is_lowercase(self) -> bool;
    fn is_uppercase(self) -> bool;
    fn is_whitespace(self) -> bool;
    fn is_alphanumeric(self) -> bool;
    fn is_control(self) -> bool;
    fn is_numeric(self) -> bool;
    fn is_digit(self, radix: u32) -> bool;
    fn to_digit(self, radix: u32) -> Option<u32>;
    fn len_utf8(self) -> usize;
    fn len_utf16(self) -> usize;
}
impl CharMethods for char {}

#[core_methods(str)]
pub trait StrMethods {
    fn as_bytes(&self) -> &[u8];

    fn len(&self) -> usize {
        <[u8]>::len(self.as_bytes())
    }

    fn is_empty(&self) -> bool {
        self.as_bytes().is_empty()
    }

    fn is_ascii(&self) -> bool {
        self.as_bytes().is_ascii()
    }

    fn eq_ignore_ascii_case(&self, other: &str) -> bool {
        self.as_bytes().eq_ignore_ascii_case(other.as_bytes())
    }

    fn is_char_boundary(&self, index: usize) -> bool {
        let bytes = self.as_bytes();
        if let Some(byte) = bytes.get(index) {
            !iter::continues(*byte)
        } else {
            index == bytes.len()
        }
    }

    fn bytes(&self) -> Bytes<'_> {
        retype(self.as_bytes().iter().copied())
    }

    fn chars(&self) -> Chars<'_> {
        retype(iter::characters(self.as_bytes(), false))
    }

    fn char_indices(&self) -> CharIndices<'_> {
        retype(iter::characters(self.as_bytes(), true))
    }
}
impl StrMethods for str {}
