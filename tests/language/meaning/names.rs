//! Names that are spelled like something else.

/// `array::repeat` has the name of `iter::repeat`. Rust gives an array, which ends.
mod array_repeat {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let row: [u32; 3] = std::array::repeat(value);
        row.into_iter().take(5).sum()
    }

    agrees!(case);
}

/// A pattern names another type's constant, which is spelled like a variant. Rust compares with the
/// constant's value.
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

/// Another derive is imported as `Default`, and the real `impl` is unmarked. Rust calls that
/// `impl`.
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

/// An import gives a variant the name of another. Rust matches the imported one, so the number is
/// never an address.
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

/// A body imports a function of its own name. Rust leaves that function as it is.
mod import_has_own_name {
    use warpsmith::prelude::*;

    mod inner {
        use warpsmith::prelude::*;
        #[device]
        pub fn scale(x: u32) -> u32 {
            x * 2
        }
    }
    #[device]
    fn scale(x: u32) -> u32 {
        use inner::*;
        x + 100
    }
    #[used]
    static K: fn(u32) -> u32 = scale;
    #[device]
    fn case(x: u32) -> i64 {
        inner::scale(x) as i64
    }

    agrees!(case);
}

/// A marked trait is called `Steps`, and its function is passed to `core`. Rust calls it.
mod user_trait_named_steps {
    use warpsmith::prelude::*;

    #[device]
    trait Steps {
        fn start() -> Self;
    }
    #[device]
    impl Steps for u32 {
        fn start() -> u32 {
            3
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        None::<u32>.unwrap_or_else(Steps::start) as i64
    }

    agrees!(case);
}

/// A variable is called `__item`. Rust takes the type of `k` from it, which is `u64`.
mod variable_named_item {
    use warpsmith::prelude::*;

    #[device]
    fn case(x: u32) -> i64 {
        let __item = 1u64;
        let mut r = 0;
        for i in 0..1u8 {
            let mut k = 1;
            if false {
                k = __item;
            }
            k <<= 20;
            r = k as i64;
        }
        r
    }

    agrees!(case);
}

/// A variable is called `__self`. Rust keeps it apart from `self`.
mod variable_named_self {
    use warpsmith::prelude::*;

    #[device]
    struct A(i64);
    #[device]
    impl A {
        fn g(&self) -> i64 {
            let __self = &A(9);
            self.0
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        A(x as i64).g()
    }

    agrees!(case);
}

/// A destructuring assignment names the variant `A()` with `..`. Rust matches it and goes on.
mod empty_tuple_variant {
    use warpsmith::prelude::*;

    #[device]
    enum N {}
    #[device]
    enum E {
        A(),
        B(N),
    }
    #[device]
    fn case(x: u32) -> i64 {
        let a;
        (E::A(..), a) = (E::A(), x + 1);
        a as i64
    }

    agrees!(case);
}

/// A macro passes a label and an expression. Rust keeps `$e` whole inside `matches!`, so `$e * 2`
/// is 6.
mod fragment_in_macro_with_label {
    use warpsmith::prelude::*;

    macro_rules! m { ($l:lifetime, $e:expr) => { #[device] pub fn case(x: u32) -> i64 { $l: loop { break $l matches!(x + 5, n if n == $e * 2) as i64 } } } }
    m!('a, 1 + 2);

    agrees!(case);
}

/// A marked struct is called `NotNumber`. Rust gives its size.
mod type_named_not_number {
    use warpsmith::prelude::*;

    #[device]
    struct NotNumber(u64);

    #[device]
    fn case(value: u32) -> u32 {
        size_of::<NotNumber>() as u32 + value
    }

    agrees!(case);
}

/// A marked method is called `earlier`. Rust calls it.
mod method_named_earlier {
    use warpsmith::prelude::*;

    #[device]
    struct Time(u32);

    #[device]
    impl Time {
        fn earlier(&self, by: u32) -> Time {
            Time(self.0 - by)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Time(value).earlier(2).0
    }

    agrees!(case);
}

/// A marked trait for every type has a method called `settle`. Rust accepts it.
mod blanket_trait_named_like_question {
    use warpsmith::prelude::*;

    #[device]
    trait Settle: Copy {
        fn settle(&self) -> Self {
            *self
        }
    }

    #[device]
    impl<T: Copy> Settle for T {}

    const STEP: u32 = 3;

    #[device]
    fn case(value: u32) -> u32 {
        value.settle() + STEP
    }

    agrees!(case);
}

/// An alias is called `Fallible`. Rust finds it.
mod type_named_fallible {
    use warpsmith::prelude::*;

    type Fallible<T> = Result<T, u32>;

    #[device]
    fn halved(value: u32) -> Fallible<u32> {
        if value % 2 == 0 {
            Ok(value / 2)
        } else {
            Err(value)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        halved(value).unwrap_or(1)
    }

    agrees!(case);
}

/// A pattern names a unit struct that the body declares. Rust matches it.
mod unit_struct_in_body {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        #[device]
        struct Empty;

        let found = if value > 3 { Ok(value) } else { Err(Empty) };
        match found {
            Ok(item) => item,
            Err(Empty) => 0,
        }
    }

    agrees!(case);
}

/// A method's turbofish names a constant of an inner block. Rust finds it there.
mod turbofish_names_inner_constant {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let items = [value, 2, 3];
        if value > 0 {
            const WIDTH: usize = 2;
            items.first_chunk::<WIDTH>().unwrap()[1]
        } else {
            0
        }
    }

    agrees!(case);
}

/// A method's turbofish names a type of an inner block. Rust finds it there.
mod turbofish_names_inner_type {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut total = 0;
        for round in 0..value {
            type Sum = u32;
            total += (0..round).sum::<Sum>();
        }
        total
    }

    agrees!(case);
}

/// A macro passes an assignment as a format argument, where it looks like a named one. Rust runs
/// it.
mod assignment_as_format_argument {
    use warpsmith::prelude::*;

    macro_rules! define_case {
        ($variable:ident, $argument:expr) => {
            #[device]
            fn case(value: u32) -> u32 {
                let mut $variable = 0;
                print!("{:.0?}", $argument);
                $variable + value
            }
        };
    }
    define_case!(total, total = 5);

    agrees!(case);
}

/// `format!` panics at a width over 65,535.
mod format_width_out_of_range {
    use warpsmith::prelude::*;

    agree! {
        verbatim:
        fn agrees(input: u8) {
            assert!(input < 200, "{input:width$}", width = 65_536);
            input
        }
    }
}

/// A macro passes `1 + 2` and a label into one `matches!`. Rust gives `(1 + 2) * 2`.
mod label_in_matches {
    use warpsmith::prelude::*;
    macro_rules! make {
        ($sum:expr, $label:lifetime) => {
            #[device]
            fn case(value: u32) -> u32 {
                $label: loop {
                    return matches!($sum * 2, x if { if value == 0 { break $label } x == 6 }) as u32;
                }
                0
            }
        };
    }
    make!(1u32 + 2, 'search);

    agrees!(case);
}

/// A method has the name of a tuple variant. Rust builds the variant for `Chain::Link(…)`.
mod variant_namesake {
    use warpsmith::prelude::*;
    #[device]
    enum Chain<'a> {
        End(u32),
        Link(&'a Chain<'a>),
    }
    #[device]
    impl<'a> Chain<'a> {
        #[allow(non_snake_case, reason = "it is the subject")]
        fn Link(&'a self) -> Self {
            Chain::End(99)
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        let end = Chain::End(value);
        let _other = end.Link(); // refused: here
        match Chain::Link(&end) {
            Chain::End(number) => number,
            Chain::Link(_) => 1,
        }
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "has the name of a variant" at ["here"];
    }
}

/// A macro writes `x as $t < 9`. Rust accepts it.
mod cast_lt {
    use warpsmith::prelude::*;
    macro_rules! make { ($t:ty) => { #[device] fn case(x: u32) -> u32 { (x as $t < 9) as u32 + (x as $t << 2) as u32 } } }
    make!(u64);

    agrees!(case);
}

/// A macro puts an or-pattern `$p:pat` after `x @`. Rust binds `x` to either.
mod or_fragment {
    use warpsmith::prelude::*;
    macro_rules! make {
        ($p:pat) => {
            #[device]
            fn case(value: u32) -> u32 {
                match value {
                    x @ $p => x,
                    _ => 0,
                }
            }
        };
    }
    make!(1 | 7);

    agrees!(case);
}

/// A macro puts a range `$p:pat` after `&`. Rust accepts it.
mod ref_range {
    use warpsmith::prelude::*;
    macro_rules! make {
        ($p:pat) => {
            #[device]
            fn case(x: u32) -> u32 {
                match &x {
                    &$p => 1,
                    _ => 0,
                }
            }
        };
    }
    make!(1..=9);

    agrees!(case);
}
