//! Names that are spelled like something else.

/// `array::repeat` has the name of `iter::repeat`. Rust gives an array, which ends.
mod array_repeat {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let row: [u32; 3] = std::array::repeat(value); // refused: case
        row.into_iter().take(5).sum()
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "this `repeat` is not supported" at ["case"];
    }
}

/// A pattern names another type's constant, which is spelled like a variant. Rust compares with the constant's value.
mod constant_named_like_variant {
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq)]
    enum Level {
        Low,
        High,
    }

    struct Inverted;

    #[allow(non_upper_case_globals)]
    impl Inverted {
        const Low: Level = Level::High;
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            let level = if value > 5 { Level::High } else { Level::Low };
            match level {
                Inverted::Low => 1,
                _ => 2,
            }
        }
    }
}

/// A variant is made the default by `cfg_attr`. Rust's derived `Default` gives that variant.
mod default_variant_by_cfg_attr {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy, Default)]
    enum Rounding {
        Down,
        #[cfg_attr(all(), default)]
        Nearest,
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            value + Rounding::default() as u32
        }
    }
}

/// Another derive is imported as `Default`, and the real `impl` is unmarked. Rust calls that `impl`.
mod derive_named_like_standard {
    use warpsmith::prelude::*;

    mod derives {
        pub use std::prelude::v1::Debug as Default;
    }

    #[device]
    #[derive(derives::Default)]
    struct Gain(u32);

    impl Default for Gain {
        fn default() -> Self {
            Self(1)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        value * Gain::default().0 // refused: case
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "the `Default` of `Gain` is not device code" at ["case"];
    }
}

/// Two statics have equal values. Rust gives each an address of its own.
mod equal_statics_have_own_addresses {
    use warpsmith::prelude::*;

    static LEFT: [u32; 2] = [1, 2];
    static RIGHT: [u32; 2] = [1, 2];

    #[device]
    fn case(side: u32) -> u32 {
        let chosen = if side == 0 { &LEFT } else { &RIGHT };
        std::ptr::eq(chosen, &LEFT) as u32 // refused: case
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "two of those here are equal" at ["case"];
    }
}

/// An import gives a variant the name of another. Rust matches the imported one, so the number is never an address.
mod renamed_variant_with_braces {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    enum Operand<'a> {
        Address { value: &'a u64 },
        Immediate { value: u64 },
    }

    use Operand::Immediate as Address;

    agree! {
        fn agrees(number: u8) -> u64 {
            let number = u64::from(number);
            let operands = [Operand::Immediate { value: number }, Operand::Address { value: &number }];
            match operands[number as usize / 100] {
                Operand::Address { value } => *value,
                Address { value } => value + 100,
            }
        }
    }
}

/// An associated constant in camel case looks like a variant.
mod associated_constant_in_pattern {
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq)]
    struct Rank(u8);

    impl Rank {
        #[allow(non_upper_case_globals)]
        const First: Self = Self(1);
    }

    agree! {
        fn agrees(rank: u8) {
            matches!(Rank(rank), Rank::First)
        }
    }
}
