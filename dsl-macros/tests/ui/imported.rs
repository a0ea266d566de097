#![allow(warnings)]

/// Rust calls the unmarked inherent `add`, even inside the trait's `impl`.
mod unmarked_beside_operator {
    use std::ops::Add;
    use warpsmith::prelude::*;

    #[device]
    struct Level(u8);

    impl Level {
        fn add(self, other: Level) -> Level {
            Level(self.0.wrapping_add(other.0))
        }
    }

    #[device]
    impl Add for Level {
        type Output = Level;

        fn add(self, other: Level) -> Level {
            other.add(self)
        }
    }

    #[device]
    fn case(value: u8) -> u8 {
        Level(value).add(Level(250)).0
    }
}

/// `Mul` is not in scope, so Rust goes on to the inherent `mul`. In generic code a probe does not.
mod operator_out_of_scope {
    use warpsmith::prelude::*;

    #[device]
    struct Level(u8);

    #[device]
    impl std::ops::Mul<u8> for Level {
        type Output = u8;

        fn mul(self, factor: u8) -> u8 {
            self.0 * factor
        }
    }

    #[device]
    impl Level {
        fn mul(&self, factor: u8) -> u8 {
            self.0.saturating_mul(factor)
        }
    }

    #[device]
    fn case(value: impl Into<u8>) -> u8 {
        Level(value.into()).mul(3)
    }
}

/// `Sub` is not in scope, so Rust calls the method of an unmarked trait.
mod unmarked_trait_in_place_of_operator {
    use warpsmith::prelude::*;

    trait Ring {
        fn sub(self, other: Self) -> Self;
    }

    impl Ring for u32 {
        fn sub(self, other: Self) -> Self {
            self ^ other
        }
    }

    #[device]
    fn plain(value: u32) -> u32 {
        value.sub(1)
    }
}

/// A bound and a marked blanket trait both have `add`. Rust calls the bound's.
mod namesake_in_bound {
    use warpsmith::prelude::*;

    #[device]
    trait Plus: Sized {
        fn add(self, o: Self) -> Self;
    }
    #[device]
    impl<T> Plus for T {
        fn add(self, o: T) -> T {
            o
        }
    }
    #[device]
    fn g<T: std::ops::Add<Output = T>>(a: T, b: T) -> T {
        a.add(b)
    }
    #[device]
    fn case(x: u32) -> i64 {
        (g(x, 3) + Plus::add(x, 0)) as i64
    }
}

fn main() {}
