//! Which method is called, where several have one name.

/// `bf16::from_f64` is `half`'s own function, which rounds once. Rust calls it, and not
/// `Scalar::from_f64`.
mod bf16_from_f64 {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: f64) {
            // Rounding to an `f32` first would lose what puts this past a tie.
            (bf16::from_f64(value), bf16::from_f64(1.00390625 + value.abs().min(1e-9)))
        }
    }
}

/// A marked trait for every type has a method that is named like a number's. Rust calls it with the
/// receiver's type.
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

/// `Iterator::eq` is called by its path. Rust compares the items that are left, and not the
/// iterators' fields.
mod iterator_eq_by_path {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u32) -> u32 {
            let (padded, plain) = ([0, value, 2], [value, 2]);
            Iterator::eq(padded.iter().skip(1), plain.iter()) as u32
        }
    }
}

/// An iterator has a marked inherent `is_sorted(&self)`. Rust tries `self` before `&self`, and
/// calls `Iterator`'s.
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

/// A marked trait has a `carrying_mul` for `u32`, with the high half first. Rust calls the inherent
/// one.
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

/// An unmarked inherent function has the name of a marked trait's. Rust's `Type::name(…)` calls the
/// inherent one.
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

/// A marked trait takes a `u8` by value, and `core`'s namesake takes a reference. Rust calls the
/// trait's.
mod byte_trait_by_value {
    use warpsmith::prelude::*;

    #[device]
    trait Digit {
        fn is_ascii_digit(self) -> bool;
    }

    #[device]
    impl Digit for u8 {
        fn is_ascii_digit(self) -> bool {
            self >= b'0' && self <= b'9'
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        (value as u8).is_ascii_digit() as u32
    }

    agrees!(case);
}

/// A type has a generic method for the host, named like its marked trait's. Device code only calls
/// through the bound.
mod generic_host_namesake {
    use warpsmith::prelude::*;

    #[device]
    struct Gain(u32);

    impl Gain {
        pub fn scale(&self, by: impl Into<f64>) -> f64 {
            f64::from(self.0) * by.into()
        }
    }

    #[device]
    trait Scale {
        fn scale(&self, by: u32) -> u32;
    }

    #[device]
    impl Scale for Gain {
        fn scale(&self, by: u32) -> u32 {
            self.0 * by
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Scale::scale(&Gain(value), 3)
    }

    agrees!(case);
}

/// An unmarked inherent method takes `&mut self`, and the trait's takes `&self`. Rust calls the
/// trait's.
mod namesake_with_later_receiver {
    use warpsmith::prelude::*;

    #[device]
    struct Counter(u32);

    impl Counter {
        pub fn get(&mut self) -> &mut u32 {
            &mut self.0
        }
    }

    #[device]
    trait Get {
        fn get(&self) -> u32;
    }

    #[device]
    impl Get for Counter {
        fn get(&self) -> u32 {
            self.0
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Counter(value).get()
    }

    agrees!(case);
}

/// An unmarked inherent function with no `self` has the name of a trait's method. Rust calls the
/// trait's.
mod namesake_without_receiver {
    use warpsmith::prelude::*;

    #[device]
    struct Tile(u32);

    impl Tile {
        pub fn size() -> usize {
            size_of::<Self>()
        }
    }

    #[device]
    trait Shape {
        fn size(&self) -> u32;
    }

    #[device]
    impl Shape for Tile {
        fn size(&self) -> u32 {
            self.0
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Tile(value).size()
    }

    agrees!(case);
}

/// A marked trait gives `[u32]` an `is_ascii`, which only `[u8]` has. Rust calls the trait's.
mod list_ignores_element_type {
    use warpsmith::prelude::*;

    #[device]
    trait Text {
        fn is_ascii(&self) -> bool;
    }

    #[device]
    impl Text for [u32] {
        fn is_ascii(&self) -> bool {
            self.iter().all(|code| *code < 128)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        [value, 2].is_ascii() as u32
    }

    agrees!(case);
}

/// A marked helper inside `next` uses an iterator. Rust accepts it.
mod helper_inside_iterator {
    use warpsmith::prelude::*;

    #[device]
    struct Triangles(u32);

    #[device]
    impl Iterator for Triangles {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            #[device]
            fn triangle(side: u32) -> u32 {
                (0..=side).sum()
            }
            self.0 += 1;
            Some(triangle(self.0))
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Triangles(value).next().unwrap()
    }

    agrees!(case);
}

/// An `impl PartialEq` has a const parameter that only its trait's argument names. Rust accepts it.
mod const_only_in_trait_argument {
    use warpsmith::prelude::*;

    #[device]
    struct Digits([u32; 2]);

    #[device]
    impl<const N: usize> PartialEq<[u32; N]> for Digits {
        fn eq(&self, other: &[u32; N]) -> bool {
            self.0.iter().zip(other).all(|(left, right)| left == right)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        (Digits([value, 1]) == [7, 1]) as u32
    }

    agrees!(case);
}

/// Rust lets a trait's default method call the same method on another type.
mod default_method_calls_its_namesake {
    use warpsmith::prelude::*;

    #[device]
    trait Shape {
        fn bounds(&self) -> Square;

        fn area(&self) -> u32 {
            self.bounds().area()
        }
    }

    #[device]
    struct Square(u32);

    #[device]
    impl Shape for Square {
        fn bounds(&self) -> Square {
            Square(self.0)
        }

        fn area(&self) -> u32 {
            self.0 * self.0
        }
    }

    #[device]
    struct Circle(u32);

    #[device]
    impl Shape for Circle {
        fn bounds(&self) -> Square {
            Square(self.0 * 2)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Circle(value).area()
    }

    agrees!(case);
}
