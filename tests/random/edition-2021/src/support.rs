//! The types and generic helpers that all programs share.

pub use std::cmp::Ordering;
pub use std::ops::{Add, Index, Range};
use warpsmith::prelude::*;

pub type Input = [u64; 4];

pub static TABLE: [i64; 5] = [3, -1, i64::MIN, 0x1234_5678_9abc_def0, 128];

#[device]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Record<T> {
    pub tag: u8,
    pub value: T,
    pub count: i64,
}

#[device]
impl<T> Add<i64> for Record<T> {
    type Output = Self;

    fn add(mut self, count: i64) -> Self {
        self.count += count;
        self
    }
}

#[device]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Shape<T> {
    Empty,
    One(T),
    Two(i16, f32),
    Named { flag: bool, value: T },
}

#[device]
impl<T> Shape<T> {
    pub fn select(key: u8, value: T) -> Self {
        match key % 4 {
            0 => Self::One(value),
            1 => Self::Named {
                flag: key > 99,
                value,
            },
            2 => Self::Two(key as i16 - 9, key as f32),
            _ => Self::Empty,
        }
    }

    pub fn value_mut(&mut self) -> Option<&mut T> {
        match self {
            Self::One(value) | Self::Named { value, .. } => Some(value),
            _ => None,
        }
    }
}

/// The digits of a number in base 200, lowest first.
#[device]
pub struct Digits(pub u32);

#[device]
impl Iterator for Digits {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        let rest = self.0;
        self.0 /= 200;
        (rest > 0).then_some((rest % 200) as u8)
    }
}

/// A number that is not `Copy`, and whose clones differ from it.
#[device]
pub struct Token(pub u32);

#[device]
impl Clone for Token {
    fn clone(&self) -> Self {
        Self(self.0 + 1000)
    }
}

#[device]
impl Token {
    pub fn peek(&self) -> u32 {
        self.0
    }

    pub fn bump(&mut self, amount: u32) -> u32 {
        self.0 += amount;
        self.0
    }

    pub fn spend(self) -> u32 {
        self.0
    }
}

#[device]
#[derive(Clone, Copy)]
pub struct Both<L, R> {
    pub left: L,
    pub right: R,
}

/// Has a closure capture all of a variable.
#[device]
pub fn touch<T>(_: &T) {}

/// Has rustc make a closure `FnOnce`, whatever it does.
#[device]
pub fn as_once<F: FnOnce() -> u32>(function: F) -> F {
    function
}

#[device]
pub fn call_once<F: FnOnce() -> u32>(function: F) -> u32 {
    function()
}

#[device]
pub fn call_mut(function: &mut impl FnMut() -> u32) -> u32 {
    function()
}

#[device]
pub fn call_twice(function: impl FnOnce() -> u32 + Copy) -> u32 {
    function() * 31 + function()
}

#[device]
pub fn choose<T>(first: bool, a: T, b: T) -> T {
    if first {
        a
    } else {
        b
    }
}

#[device]
pub fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b {
        return a;
    }
    b
}

#[device]
pub fn twice<T>(value: T, mut step: impl FnMut(T) -> T) -> T {
    let once = step(value);
    step(once)
}

/// `low` with its sign extended, unless `high` is odd: so 128-bit inputs are small as often as they
/// are large.
#[device]
pub fn wide(high: u64, low: u64) -> u128 {
    if high & 1 == 0 {
        low as i64 as u128
    } else {
        (high as u128) << 64 | low as u128
    }
}

#[device]
pub fn digest<T: Feed>(value: T) -> i64 {
    let mut hash = 0;
    value.feed(&mut hash);
    hash as i64
}

#[device]
pub trait Feed: Copy {
    /// Mixes every bit of the value into `hash`.
    fn feed(self, hash: &mut u64);
}

#[device]
pub trait Divisor {
    /// Itself, unless dividing by it could panic.
    fn divisor(self) -> Self;
}

#[device]
pub trait Nan {
    /// Itself, but a signalling NaN, on which hosts' `min` and `max` disagree, becomes a quiet one.
    fn quiet(self) -> Self;
    /// Itself, but a NaN becomes an unlikely number. Another NaN would not do, as LLVM takes one
    /// NaN for any other.
    fn without_nan(self) -> Self;
}

#[device]
fn mix(hash: &mut u64, word: u64) {
    let product = (*hash ^ word)
        .wrapping_add(1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    *hash = product ^ (product >> 29);
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        #[device]
        impl Feed for $ty {
            fn feed(self, hash: &mut u64) {
                mix(hash, self as u64);
                if $ty::BITS > 64 {
                    mix(hash, (self as u128 >> 64) as u64);
                }
            }
        }

        #[device]
        impl Divisor for $ty {
            fn divisor(self) -> Self {
                if self == 0 || ($ty::MIN != 0 && self == !0) { 3 } else { self }
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

macro_rules! floats {
    ($($ty:ident)*) => {$(
        #[device]
        impl Feed for $ty {
            fn feed(self, hash: &mut u64) {
                self.without_nan().to_bits().feed(hash);
            }
        }

        #[device]
        impl Nan for $ty {
            fn quiet(self) -> Self {
                if self.is_nan() { $ty::NAN } else { self }
            }

            fn without_nan(self) -> Self {
                if self.is_nan() { 1234.567 } else { self }
            }
        }
    )*};
}

floats!(f32 f64);

#[device]
impl Feed for bool {
    fn feed(self, hash: &mut u64) {
        mix(hash, self as u64);
    }
}

#[device]
impl<A: Feed, B: Feed> Feed for (A, B) {
    fn feed(self, hash: &mut u64) {
        self.0.feed(hash);
        self.1.feed(hash);
    }
}

#[device]
impl<T: Feed, const N: usize> Feed for [T; N] {
    fn feed(self, hash: &mut u64) {
        let mut index = 0;
        while index < N {
            self[index].feed(hash);
            index += 1;
        }
    }
}

#[device]
impl<T: Feed> Feed for Option<T> {
    fn feed(self, hash: &mut u64) {
        match self {
            Some(value) => value.feed(hash),
            None => mix(hash, 0xdead),
        }
    }
}

#[device]
impl<T: Feed> Feed for Result<T, u8> {
    fn feed(self, hash: &mut u64) {
        match self {
            Ok(value) => value.feed(hash),
            Err(code) => mix(hash, 0xbad00 | code as u64),
        }
    }
}

#[device]
impl<T: Feed> Feed for Record<T> {
    fn feed(self, hash: &mut u64) {
        self.tag.feed(hash);
        self.value.feed(hash);
        self.count.feed(hash);
    }
}

#[device]
impl<T: Feed> Feed for Shape<T> {
    fn feed(self, hash: &mut u64) {
        match self {
            Self::Empty => mix(hash, 0xdead),
            Self::One(value) => value.feed(hash),
            Self::Two(whole, real) => (whole, real).feed(hash),
            Self::Named { flag, value } => {
                flag.feed(hash);
                value.feed(hash);
            }
        }
    }
}

/// Adds its number to a hash when it is looked at, and when it is dropped.
#[device]
pub struct Note(*mut u64, u32);

#[device]
pub fn note(hash: *mut u64, number: u32) -> Note {
    Note(hash, number)
}

#[device]
pub fn second(_: Note, second: Note) -> Note {
    second
}

#[device]
impl Note {
    pub fn look(&self) -> u32 {
        // SAFETY: a program's hash outlives its notes.
        (self.1 + 100).feed(unsafe { &mut *self.0 });
        self.1
    }

    pub fn unless(self, is_refused: bool) -> Option<Self> {
        if is_refused {
            None
        } else {
            Some(self)
        }
    }
}

#[device]
impl Drop for Note {
    fn drop(&mut self) {
        // SAFETY: as above.
        self.1.feed(unsafe { &mut *self.0 });
    }
}

/// Counts the calls of its `deref_mut`.
#[device]
pub struct Counted<T>(pub T, pub u32);

#[device]
impl<T> std::ops::Deref for Counted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[device]
impl<T> std::ops::DerefMut for Counted<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.1 += 1;
        &mut self.0
    }
}
