//! The methods of `char` and `str`. A string in device code is a whole literal or constant, so
//! none of these gives a part of one.

use super::*;
use std::str::{Bytes, CharIndices, Chars};

#[core_methods(char)]
pub trait CharMethods: Sized {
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

    fn encode_utf8(self, buffer: &mut [u8]) -> &mut str {
        let length = self.len_utf8();
        assert!(
            length <= buffer.len(),
            "encode_utf8: the buffer is too small"
        );
        let mut rest = self as u32;
        for later in 1..4 {
            if later < length {
                buffer[length - later] = 0x80 | rest as u8 & 0x3f;
                rest >>= 6;
            }
        }
        let ones = if length == 1 { 0 } else { !(0xff >> length) };
        buffer[0] = ones | rest as u8;
        retype(Encoded(retype(&buffer[..length])))
    }

    fn encode_utf16(self, buffer: &mut [u16]) -> &mut [u16] {
        let length = self.len_utf16();
        assert!(
            length <= buffer.len(),
            "encode_utf16: the buffer is too small"
        );
        if let Some(offset) = (self as u32).checked_sub(0x1_0000) {
            buffer[0] = 0xd800 | (offset >> 10) as u16;
            buffer[1] = 0xdc00 | offset as u16 & 0x3ff;
        } else {
            buffer[0] = self as u16;
        }
        &mut buffer[..length]
    }
}
impl CharMethods for char {}

/// Stands for the string that `encode_utf8` gives. It has the methods below, and nothing else.
#[library]
struct Encoded(&'static [u8]);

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
