//! `char`, ASCII and the bytes of strings.

use super::{digest, digest_of};
use warpsmith::prelude::*;

const WORDS: [&str; 4] = ["", "Warp", "wARP", "é€😀!"];

agree! {
    fn characters(a: u8, shift: u8, noise: u8) {
        let code = (u32::from(a) << (shift % 14)) ^ u32::from(noise % 4);
        let byte = code as u8;
        let mut upper = byte;
        upper.make_ascii_uppercase();
        let character = char::from_u32(code).map(|c| {
            (
                [c.is_alphabetic(), c.is_whitespace(), c.is_control(), c.is_ascii_punctuation(), c.is_digit(8)],
                (c.to_digit(36), c.len_utf8(), c.len_utf16(), c.to_ascii_lowercase()),
                (c.eq_ignore_ascii_case(&'a'), u8::try_from(c).ok()),
                digest_of(c.encode_utf8(&mut [0; 4]).as_bytes()),
                c.encode_utf16(&mut [0; 2]).last().copied(),
            )
        });
        (
            character,
            (char::from_digit(code, 16), char::try_from(code + 0xd7c0).ok()),
            (upper, byte.is_ascii(), byte.is_ascii_hexdigit(), byte.is_ascii_control()),
        )
    }

    fn strings(a: u8) {
        let word = WORDS[usize::from(a % 4)];
        let mut padded = [b' ', a, b'x', a / 8];
        padded.make_ascii_uppercase();
        (
            (word.len(), word.is_ascii(), word.is_char_boundary(usize::from(a % 11)), str::len("tile")),
            (word.eq_ignore_ascii_case("warp"), word.bytes().last()),
            digest(word.chars().map(u64::from)),
            word.char_indices().nth_back(1),
            digest_of(padded.trim_ascii()),
        )
    }
}

agree! {
    verbatim:

    fn a_radix_is_checked(radix: u8) {
        (char::from_digit(11, radix.into()), 'b'.to_digit(radix.into()))
    }
}
