//! The `char`s of a string.

use super::*;

/// `chars` and `char_indices`.
#[library]
pub struct Characters {
    /// UTF-8.
    bytes: &'static [u8],
    front: usize,
    back: usize,
    gives_indices: bool,
}

#[library]
pub fn characters(bytes: &[u8], gives_indices: bool) -> Characters {
    Characters {
        bytes: retype(bytes),
        front: 0,
        back: bytes.len(),
        gives_indices,
    }
}

/// Whether a byte of UTF-8 is not the first of its character.
#[library]
pub fn continues(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The character that starts at an index. Its first byte has as many leading ones as it has bytes,
/// unless it is the only one.
#[library]
fn decoded(bytes: &[u8], start: usize) -> char {
    let ones = bytes[start].leading_ones();
    let mut code = (bytes[start] & (0x7f >> ones)) as u32;
    for index in 1..4 {
        if index < ones as usize {
            code = code << 6 | (bytes[start + index] & 0x3f) as u32;
        }
    }
    // SAFETY: the bytes are those of a `str`.
    unsafe { char::from_u32_unchecked(code) }
}

#[library]
impl Steps for Characters {
    fn step(&mut self, end: End) -> Option<Any> {
        if self.front >= self.back {
            return None;
        }
        let mut start = self.front;
        if end == BACK {
            start = self.back - 1;
            for _ in 0..3usize {
                start -= continues(self.bytes[start]) as usize;
            }
            self.back = start;
        }
        let character = decoded(self.bytes, start);
        if end == FRONT {
            self.front += character.len_utf8();
        }
        Some(if self.gives_indices {
            retype((start, character))
        } else {
            retype(character)
        })
    }

    fn traits(&self) -> Traits {
        COUNTED.uncounted()
    }

    fn hint(&self, _asks: Asks) -> Hint {
        let bytes = self.back - self.front;
        (bytes.div_ceil(4), Some(bytes))
    }
}
