//! The program's own macros and `#[cfg]` inside device code, and marks on modules.

use warpsmith::prelude::*;

#[device]
macro_rules! twice {
    ($value:expr) => {
        $value * 2
    };
}

#[device]
macro_rules! greatest {
    ($only:expr) => { $only };
    ($first:expr, $($rest:expr),+) => {{
        let first = $first;
        let rest = greatest!($($rest),+);
        if first > rest { first } else { rest }
    }};
}

/// Tells a whole `$value` from its tokens.
#[device]
macro_rules! trees {
    (of $value:expr) => { trees!($value) };
    ($($tree:tt)*) => { 0 $(+ { stringify!($tree); 1 })* };
}

#[device]
macro_rules! declare {
    ($($name:ident = $value:expr),*) => {
        let first = 100;
        $(let mut $name = $value + first;)*
    };
}

#[device]
macro_rules! leave_unless {
    ($condition:expr, $otherwise:expr) => {
        if !$condition {
            return $otherwise;
        }
    };
}

/// Each arm is a statement with no semicolon, and only one is left.
#[device]
macro_rules! choose {
    () => {};
    (@value $value:expr) => { $value };
    ($condition:meta => $value:expr; $($rest:tt)*) => {
        #[cfg($condition)]
        choose! { @value $value }
        choose! { $($rest)* }
    };
}

/// Writes more invocations than rustc's recursion limit.
#[device]
macro_rules! many {
    ($sum:ident, $($row:tt)*) => { $(row!($sum, $row, 1 2 3 4 5 6 7 8 9 10 11 12);)* };
}

#[device]
macro_rules! row {
    ($sum:ident, $row:tt, $($column:tt)*) => { $($sum = twice!($sum) ^ $row + $column;)* };
}

#[device]
macro_rules! small {
    () => {
        0..=3 | 7
    };
}

#[device]
macro_rules! at {
    ($items:expr, $index:expr) => {
        $items[$index % $items.len()]
    };
}

#[device]
macro_rules! bytes {
    ($($name:ident at $shift:literal),+) => {$(
        fn $name(&self) -> u32 {
            twice!(self.word() >> $shift & 0xff)
        }
    )+};
}

#[device]
trait Word {
    fn word(&self) -> u32;

    bytes!(low at 0);
}

#[device]
struct Pixel(u32);

#[device]
impl Word for Pixel {
    fn word(&self) -> u32 {
        self.0
    }
}

#[device]
impl Pixel {
    bytes!(green at 8, blue at 16);

    #[cfg(any())]
    absent!();

    fn stirred(mut self, salt: u32) -> u32 {
        let mut turn = 3;
        macro_rules! stir {
            () => {
                stir!(salt)
            };
            ($with:expr) => {
                let old = self.0;
                self.0 = old.rotate_left(turn) ^ $with;
                turn += 1;
            };
        }
        let old = 5;
        stir!();
        stir!(old + turn);
        self.0
    }

    #[device(skip)]
    fn name(&self) -> String {
        format!("#{:06x}", self.0)
    }
}

#[device]
struct Settings {
    kept: u32,
    #[cfg(any())]
    absent: Absent,
}

#[device]
mod whole {
    use std::fmt;

    #[derive(Clone, Copy, PartialEq)]
    pub struct Even(pub u32);

    pub trait Halve {
        fn halve(self) -> u32;
    }

    macro_rules! halves {
        () => {};
        ($first:ty $(, $rest:ty)*) => {
            impl Halve for $first {
                fn halve(self) -> u32 {
                    twice!(self as u32) / 4
                }
            }
            halves!($($rest),*);
        };
    }

    halves!(u8, u16);

    impl fmt::Display for Even {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "{}", self.0)
        }
    }

    #[device(skip)]
    pub fn process() -> u32 {
        std::process::id()
    }

    pub mod round {
        pub fn round(n: u32) -> super::Even {
            fn lowest(n: u32) -> u32 {
                n & 1
            }
            super::Even(n - lowest(n))
        }
    }

    pub use round::round;
}

agree! {
    fn fragments_stay_whole_and_names_stay_apart(first: u32, b: u32) -> [u32; 6] {
        leave_unless!(first > 1 || b > 1, [0; 6]);
        declare!(rest = first, other = twice!(b + 1));
        let mut items = [rest, other, 3];
        at!(items, b as usize / 2) += 1;
        rest ^= other;
        other += 1;
        assert!(twice!(b + 1) != 3, "{}", twice!(other));
        let is_small = matches!(twice!(b - 1), small!()) || matches!(Some(b), Some(n @ small!()) if n > 0);
        [greatest!(rest, first, twice!(b | 1)), items[1], other, trees!(of 1 + 2), trees!(1 + 2), is_small as u32]
    }

    fn one_step_expands_many(a: u32) {
        let mut sum = a;
        many!(sum, 1 2 3 4 5 6 7 8 9 10 11);
        sum
    }

    fn macros_write_methods_and_live_in_functions(word: u32, salt: u32) {
        let pixel = Pixel(word);
        (pixel.low(), pixel.green(), pixel.blue(), pixel.stirred(salt))
    }

    fn conditions_apply_wherever_rust_allows_them(a: u32) {
        #[cfg(any())]
        let a = absent::function(a);
        #[cfg(not(any()))]
        let a = a + 1;
        let settings = Settings { kept: a, #[cfg(any())] absent: absent!() };
        let Settings { #[cfg(any())] absent, kept } = settings;
        let mut sum = { choose! { any() => absent; not(any()) => a + 1; any() => absent; } };
        #[cfg_attr(not(any()), unroll)]
        for item in [#[cfg(any())] 1, 2, #[cfg(not(any()))] 3] {
            sum += item;
        }
        #[r#cfg(any())]
        {
            sum += 100;
        }
        assert!(matches!([kept % 9, #[cfg(any())] 100].iter().max(), Some(0..10)));
        let chosen = match kept % 3 {
            #[cfg(target_endian = "big")]
            0 => 10,
            #[cfg(target_endian = "little")]
            0 => 20,
            _ => 30,
        };
        #[cfg(not(any()))]
        { (sum, chosen) }
        #[cfg(any())]
        { absent!() }
    }

    fn one_mark_does_for_a_module(a: u32) {
        use whole::Halve;
        (whole::round(a) == whole::Even(4), whole::round::round(a).0, (a as u8).halve(), (a as u16).halve())
    }
}

#[device]
macro_rules! kind {
    ($value:literal) => {
        1u32
    };
    ($value:expr) => {
        2u32
    };
}

#[device]
macro_rules! kind_in_range {
    ($value:expr, $range:pat, $forwarded:expr) => {
        match $value {
            _inside @ $range => kind!($forwarded),
            _ => 0,
        }
    };
}

#[device]
macro_rules! doubled_text {
    ($value:expr) => {
        stringify!($value * 2).len()
    };
}

#[device]
macro_rules! rotated {
    ($value:expr, $bits:literal) => {
        $value.rotate_right($bits)
    };
}

#[device]
macro_rules! sigma {
    ($value:expr) => {
        rotated!($value, 2) ^ rotated!($value, 13)
    };
}

#[device]
macro_rules! mix {
    ($value:ident) => {
        $value = $value.wrapping_add(sigma!($value))
    };
}

agree! {
    /// Its 160 invocations would pass rustc's recursion limit if each were expanded alone.
    fn macros_as_operands_are_expanded_together(a: u32) {
        let mut a = a;
        mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a);
        mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a);
        mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a);
        mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a); mix!(a);
        a
    }
}

/// It is not the standard macro with a prefix.
#[device]
macro_rules! debug_println {
    ($value:expr) => {
        $value + 1
    };
}

/// The mark expands these for the host too, so the values are written out.
#[test]
fn a_mark_changes_nothing_that_a_macro_can_tell() {
    #[device]
    fn values(a: u32) -> (u32, usize, u32) {
        (
            kind_in_range!(a, 0..=99, -1),
            doubled_text!(a + 1),
            debug_println!(a),
        )
    }
    assert_eq!(values(1), (1, "a + 1 * 2".len(), 2));
}

agree! {
    verbatim:

    fn a_format_string_can_be_joined(a: u8) {
        assert!(a < 7, concat!("`", stringify!(a), "` is {}, and not under ", 7), a);
    }
}

#[test]
fn what_is_skipped_is_left_to_the_host() {
    assert_eq!(Pixel(0xff).name(), "#0000ff");
    assert_eq!(whole::Even(2).to_string(), "2");
    assert_eq!(whole::process(), std::process::id());
}

refused! {
    fn a_skipped_function_is_not_device_code(out) {
        out[0] = whole::process(); // refused: call
    } => "`process` is not device code" at ["call"];
}
