//! Ordinary `no_std` code, with no mark but on what kernels call.
#![no_std]

use core::hint::black_box;
use warpsmith_link::export;

pub mod faulty;

#[export(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Particle {
    pub position: [f32; 3],
    pub charge: i32,
}

#[export]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Padded {
    pub flag: bool,
    pub wide: u128,
    pub letter: char,
    pub particle: Particle,
}

#[export]
pub fn step(value: u32) -> u32 {
    value + 1
}

#[export]
pub fn factor() -> u32 {
    1 + u32::from(cfg!(feature = "doubled")) + 2 * u32::from(cfg!(feature = "tripled"))
}

#[export]
pub fn shuffled(mut padded: Padded, [low, high]: [u8; 2], small: i16) -> Padded {
    padded.flag ^= low < high;
    padded.wide = padded.wide.rotate_left(high.into()) / (u128::from(low) << 60 | 1);
    padded.letter = padded.letter.to_ascii_uppercase();
    padded.particle.charge += i32::from(small);
    padded
}

#[export]
pub fn pushed(particle: &mut Particle, by: &Particle) {
    for (own, other) in particle.position.iter_mut().zip(by.position) {
        *own += other * by.charge as f32;
    }
}

/// Sorts them, and gives how many there are of the first.
#[export]
pub fn sort(numbers: &mut [u32]) -> usize {
    numbers.sort_unstable();
    numbers.chunk_by(|a, b| a == b).next().map_or(0, <[_]>::len)
}

#[export]
pub fn order(a: &[u8], b: &[u8]) -> i8 {
    a.cmp(b) as i8 * 2 + i8::from(a == b)
}

#[export]
pub fn floats(x: f64, y: f64) -> [f64; 6] {
    let [a, b] = [x as f32, y as f32];
    [
        x % y,
        (a % b).into(),
        libm::sqrt(x) + f64::from(libm::sqrtf(b)),
        libm::fma(x, y, 0.1) + f64::from(libm::fmaf(a, b, 0.1)),
        libm::floor(x) + libm::ceil(y) + f64::from(libm::truncf(a) + libm::rintf(b)),
        libm::expf(b).into(),
    ]
}

#[export]
pub fn to_wide(x: f64) -> [u128; 4] {
    [
        x as u128,
        x as i128 as u128,
        x as f32 as u128,
        x as f32 as i128 as u128,
    ]
}

#[export]
pub fn from_wide(x: u128) -> [f64; 4] {
    [
        x as f64,
        x as i128 as f64,
        (x as f32).into(),
        (x as i128 as f32).into(),
    ]
}

#[export]
pub fn root(x: f32) -> f32 {
    libm::sqrtf(x)
}

#[export]
pub fn fibonacci(n: u32) -> u32 {
    if n < 2 {
        n
    } else {
        fibonacci(n - 1) + fibonacci(n - 2)
    }
}

trait Shape {
    fn area(&self, scale: u32) -> u32;
}

struct Square(u32);
struct Pair<'a>(&'a dyn Shape, &'a dyn Shape);

impl Shape for Square {
    fn area(&self, scale: u32) -> u32 {
        assert!(scale != 0, "a shape cannot vanish");
        self.0 * self.0 * scale
    }
}

impl Shape for Pair<'_> {
    fn area(&self, scale: u32) -> u32 {
        self.0.area(scale) + self.1.area(scale - 1)
    }
}

/// It panics if `scale` is under 3 and `side` is odd.
#[export]
pub fn area(side: u32, scale: u32) -> u32 {
    let square = Square(side);
    let pair = Pair(&Square(2), &square);
    let shapes: [&dyn Shape; 2] = [&square, &Pair(&square, &pair)];
    let adjust: fn(u32) -> u32 = if side < 8 { step } else { |area| area * 2 };
    black_box(adjust)(black_box(shapes)[side as usize % 2].area(scale))
}

/// Each call keeps 64 bytes of the stack.
fn descend(depth: u32) -> u32 {
    let frame = [depth; 16];
    let below = if depth == 0 { 0 } else { descend(depth - 1) };
    below + black_box(&frame)[3]
}

#[export]
pub fn shallow(depth: u32) -> u32 {
    descend(depth)
}

#[export(stack = 16 << 10)]
pub fn deep(depth: u32) -> u32 {
    descend(depth)
}

/// # Safety
/// The index is in bounds.
#[export]
pub unsafe fn unchecked(numbers: &[u32], index: usize) -> u32 {
    // SAFETY: the caller vouches for it.
    unsafe { *numbers.get_unchecked(index) }
}
