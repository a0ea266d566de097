//! A hasher gets the calls that `core` and the derive would make.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};
use std::num::Wrapping;
use warpsmith::prelude::*;

/// Shows where each call ends, and which method it was of.
#[device]
#[derive(Default)]
struct Recorder(u64);

#[device]
impl Hasher for Recorder {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = self.0.rotate_left(5) ^ super::digest_of(bytes);
    }

    fn write_u16(&mut self, value: u16) {
        self.0 = self.0 * 3 + u64::from(value);
    }

    fn write_isize(&mut self, value: isize) {
        self.0 = self.0 * 5 + value as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[device]
struct Seeded(u64);

#[device]
impl BuildHasher for Seeded {
    type Hasher = Recorder;

    fn build_hasher(&self) -> Recorder {
        Recorder(self.0)
    }
}

#[device]
#[derive(Hash)]
#[repr(i16)]
enum Shape {
    Point = -3,
    Line(u8) = 9,
    Area { sides: [u16; 2] },
}

#[device]
#[derive(Hash)]
enum Only {
    One(bool),
}

#[device]
struct Parity(u8);

#[device]
impl Hash for Parity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0 % 2).hash(state);
    }

    fn hash_slice<H: Hasher>(all: &[Self], state: &mut H) {
        state.write_i64(all.len() as i64);
    }
}

#[device]
#[derive(Hash)]
struct Key<'a, T> {
    name: &'a str,
    value: T,
}

#[device]
fn finished(mut hasher: impl Hasher, byte: u8) -> u64 {
    hasher.write_i8(byte as i8);
    hasher.write_i16(byte.into());
    hasher.finish()
}

agree! {
    fn hashes(a: u8, b: u16) {
        let shape = match a % 3 {
            0 => Shape::Point,
            1 => Shape::Line(a),
            _ => Shape::Area { sides: [b, 4] },
        };
        let mut hasher = Recorder(1);
        std::mem::discriminant(&shape).hash(&mut hasher);
        Key { name: "key", value: (shape, Parity(a), 'é') }.hash(&mut hasher);
        (
            finished(&mut hasher, a),
            Seeded(7).hash_one((a.checked_sub(3), a.cmp(&2), Only::One(b > 1), a..=9, Reverse(Wrapping(b)))),
            BuildHasherDefault::<Recorder>::default().hash_one(([Parity(a)], &[(a, b)][..])),
        )
    }
}

#[device]
struct Unmarked(u32);

impl Hash for Unmarked {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0 + 1);
    }
}

refused! {
    fn an_unmarked_hash_is_refused(out) {
        out[0] = Seeded(1).hash_one([Unmarked(2)]) as u32; // refused: unmarked
    } => "the `Hash` of `Unmarked` is not device code" at ["unmarked"];
}
