//! Which method is called, where several have one name.

/// `bf16::from_f64` is `half`'s own function, which rounds once. Rust calls it, and not `Scalar::from_f64`.
mod bf16_from_f64 {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: f64) {
            // Rounding to an `f32` first would lose what puts this past a tie.
            (bf16::from_f64(value), bf16::from_f64(1.00390625 + value.abs().min(1e-9)))
        }
    }
}

/// A marked trait for every type has a method that is named like a number's. Rust calls it with the receiver's type.
mod blanket_trait_named_like_number_method {
    use warpsmith::prelude::*;

    #[device]
    trait Record {
        fn log(&self, used: usize) -> usize;
    }

    #[device]
    impl<T> Record for T {
        fn log(&self, used: usize) -> usize {
            used + size_of::<T>()
        }
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            [value; 3].log(100) as u32
        }
    }
}

/// An unmarked inherent method has the name of a marked trait's method. Rust calls the inherent one.
mod inherent_beside_trait {
    use warpsmith::prelude::*;

    #[device]
    trait Area {
        fn area(&self) -> u32;
    }

    #[device]
    #[derive(Clone, Copy)]
    struct Square(u32);

    #[device]
    impl Area for Square {
        fn area(&self) -> u32 {
            0
        }
    }

    impl Square {
        fn area(&self) -> u32 {
            self.0 * self.0
        }
    }

    #[device]
    fn case(side: u32) -> u32 {
        Square(side).area() // refused: case
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "Rust calls an inherent method of that name" at ["case"];
    }
}

/// `Iterator::eq` is called by its path. Rust compares the items that are left, and not the iterators' fields.
mod iterator_eq_by_path {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u32) -> u32 {
            let (padded, plain) = ([0, value, 2], [value, 2]);
            Iterator::eq(padded.iter().skip(1), plain.iter()) as u32
        }
    }
}

/// An iterator has a marked inherent `is_sorted(&self)`. Rust tries `self` before `&self`, and calls `Iterator`'s.
mod iterator_method_before_inherent {
    use warpsmith::prelude::*;

    #[device]
    struct Countdown(u32);

    #[device]
    impl Iterator for Countdown {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            self.0 = self.0.checked_sub(1)?;
            Some(self.0)
        }
    }

    #[device]
    impl Countdown {
        fn is_sorted(&self) -> bool {
            true
        }
    }

    agree! {
        fn agrees(start: u8) -> u32 {
            let start = u32::from(start);
            Countdown(start).is_sorted() as u32
        }
    }
}

/// A marked trait has a `carrying_mul` for `u32`, with the high half first. Rust calls the inherent one.
mod trait_beside_carrying_mul {
    use warpsmith::prelude::*;

    #[device]
    trait Wide: Sized {
        fn carrying_mul(self, factor: Self, carry: Self) -> (Self, Self);
    }

    #[device]
    impl Wide for u32 {
        fn carrying_mul(self, factor: u32, carry: u32) -> (u32, u32) {
            let product = self as u64 * factor as u64 + carry as u64;
            ((product >> 32) as u32, product as u32)
        }
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            value.carrying_mul(3, 1).0
        }
    }
}

/// A marked trait has a `midpoint` for `f32`. Rust calls the inherent one, which does not overflow.
mod trait_beside_float_midpoint {
    use warpsmith::prelude::*;

    #[device]
    trait Between {
        fn midpoint(self, other: Self) -> Self;
    }

    #[device]
    impl Between for f32 {
        fn midpoint(self, other: f32) -> f32 {
            (self + other) / 2.0
        }
    }

    agree! {
        fn agrees(value: f32) -> f32 {
            value.midpoint(value)
        }
    }
}

/// A marked trait has a `sort` for slices, with the largest first. Rust calls the inherent one.
mod trait_beside_slice_sort {
    use warpsmith::prelude::*;

    #[device]
    trait Descending {
        fn sort(&mut self);
    }

    #[device]
    impl Descending for [u32] {
        fn sort(&mut self) {
            if self[0] < self[1] {
                self.swap(0, 1);
            }
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut pair = [value, 2];
        pair.sort(); // refused: case
        pair[0]
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "`[u32]` has its own `sort`" at ["case"];
    }
}

/// The trait's method is compiled for the call by its path, so only the list of `core`'s methods shows the other.
mod trait_beside_a_method_that_device_code_lacks {
    use warpsmith::prelude::*;

    #[device]
    trait Hexadecimal {
        fn is_ascii_digit(&self) -> bool;
    }

    #[device]
    impl Hexadecimal for u8 {
        fn is_ascii_digit(&self) -> bool {
            matches!(*self, b'0'..=b'9' | b'a'..=b'f')
        }
    }

    #[device]
    fn case(byte: u8) -> bool {
        Hexadecimal::is_ascii_digit(&byte) && byte.is_ascii_digit() // refused: case
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0] as u8) as u32;
        } => "`u8` has its own `is_ascii_digit`" at ["case"];
    }
}

/// An unmarked inherent function has the name of a marked trait's. Rust's `Type::name(…)` calls the inherent one.
mod unmarked_function_beside_trait {
    use warpsmith::prelude::*;

    #[device]
    trait Build {
        fn new(size: u32) -> Self;
    }

    #[device]
    struct Tile(u32);

    #[device]
    impl Build for Tile {
        fn new(size: u32) -> Self {
            Tile(size)
        }
    }

    impl Tile {
        fn new(size: u32) -> Self {
            Tile(size.next_power_of_two())
        }
    }

    #[device]
    fn case(size: u32) -> u32 {
        Tile::new(size).0 // refused: case
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "`Tile::new` is not device code" at ["case"];
    }
}

/// A marked trait has an `into_slice` for `IterMut`. Rust calls the inherent one.
mod namesake_on_core_iterator {
    use warpsmith::prelude::*;

    #[device]
    trait T<'a> {
        fn into_slice(self) -> &'a mut [u32];
    }
    #[device]
    impl<'a> T<'a> for std::slice::IterMut<'a, u32> {
        fn into_slice(self) -> &'a mut [u32] {
            &mut []
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        let mut a = [x, 1];
        (a.iter_mut().into_slice().len() * 10 + T::into_slice(a.iter_mut()).len()) as i64
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]) as u32;
        } => "has its own `into_slice`" at [];
    }
}
