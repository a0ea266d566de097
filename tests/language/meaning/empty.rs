//! Values of no size, and parts of a value that are not there to show their type.

/// The pointer of an empty slice is never null in Rust.
mod empty_slice_is_null {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let empty: &[u32] = &[];
        empty.as_ptr().is_null() as u32 + value
    }

    agrees!(case);
}

/// A variant holds an array of length 0. Rust matches that variant.
mod variant_with_empty_array {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    enum Message {
        Empty([u8; 0]),
        Number(u32),
    }

    #[device]
    fn case(value: u32) -> u32 {
        let messages = [Message::Empty([]); 2];
        match messages[value as usize % 2] {
            Message::Empty(_) => 1,
            Message::Number(number) => number + 100,
        }
    }

    agrees!(case);
}

/// Rust gives the length.
mod huge_constant_of_units {
    use warpsmith::prelude::*;

    const UNITS: [(); usize::MAX] = [(); usize::MAX];

    #[device]
    fn case(value: u32) -> u32 {
        UNITS.len() as u32 - value // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "expressions" at ["here"];
    }
}

/// Rust gives the length at once.
mod nested_arrays_of_units_hang {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let units = [[[(); 65536]; 65536]; 65536]; // refused: here
        units.len() as u32 + value
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "own array can have" at ["here"];
    }
}

/// An array of empty slices is given a full one. Rust's `get(1)` is its second element.
mod unknown_element_has_no_stride {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let (ranges, at) = ([0..1u32, 2..9], value as usize % 2);
        let mut lists: [&[std::ops::Range<u32>]; 2] = [&[]; 2];
        lists[at] = &ranges; // refused: here
        lists[at].get(1).unwrap_or(&ranges[0]).end
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "did not show what type" at ["here"];
    }
}

/// A slot of references to `None` is given a reference to `Some(closure)`. Rust matches `Some`.
mod unknown_payload_is_impossible {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let (none, some) = (None, Some(|x: u32| x));
        let mut options = [&none; 2];
        options[value as usize % 2] = &some; // refused: here
        match options[value as usize % 2] {
            Some(_) => 1,
            None => 2,
        }
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "did not show what type" at ["here"];
    }
}

/// An unmarked enum has no bytes, since one variant is uninhabited. Rust matches the other.
mod zero_sized_enum_matches_any_variant {
    use warpsmith::prelude::*;

    enum State {
        Idle,
        Failed(std::convert::Infallible),
    }

    #[device]
    fn case(value: u32) -> u32 {
        match State::Idle {
            State::Failed(_) => 1,
            _ => value,
        }
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "is matched against" at ["match State::Idle {"];
    }
}

/// An unmarked unit struct is coerced through its `Deref`. Rust runs `deref`, which panics.
mod zero_sized_deref {
    use warpsmith::prelude::*;

    struct U;
    #[device]
    struct V;
    impl std::ops::Deref for U {
        type Target = V;
        fn deref(&self) -> &V {
            panic!()
        }
    }
    #[device]
    fn g(v: &V) -> i64 {
        1
    }
    #[device]
    fn case(x: u32) -> i64 {
        g(&U) // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]) as u32;
        } => "is coerced to" at ["here"];
    }
}

/// The option is `None` in every round. Its type is never complete.
mod loop_over_none_never_settles {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut pending = if false {
            Some((1u32, (0..3u32).map(|item| item + 1)))
        } else {
            None
        };
        let mut rounds = 0;
        for round in 0..value {
            if round == 2 {
                pending.take();
                continue;
            }
            pending = None;
            rounds += 1;
        }
        rounds + pending.is_some() as u32
    }

    agrees!(case);
}

/// A `Some(closure)` is written through a reference that is chosen at run time, to a variable that
/// started as `None`. Rust then finds `Some`.
mod absent_payload {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        let double = |x: u32| x * 2;
        let (mut first, mut second) = (None, Some(double));
        let chosen = if value > 3 { &mut first } else { &mut second }; // refused: here
        *chosen = Some(double);
        match first {
            Some(f) => f(value),
            None => 0,
        }
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "did not show what its other variants hold" at ["here"];
    }
}

/// A `Some(function)` is written through an array of references, to a variable that started as
/// `None`. Rust then finds `Some`.
mod enum_in_slice_merge {
    use warpsmith::prelude::*;
    #[device]
    fn inc(x: u32) -> u32 {
        x + 1
    }
    #[device]
    #[rustfmt::skip]
    fn case(value: u32) -> u32 { // refused: here
        let mut a = None;
        let mut b = Some(inc);
        let rs = [&mut a, &mut b];
        *rs[value as usize % 7] = Some(inc);
        a.is_some() as u32
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "did not show what its other variants hold" at ["here"];
    }
}

/// A `#[repr(C)]` struct aligns a field with a `[u16; 0]` before it. Rust puts that field at offset
/// 2.
mod empty_field_offset {
    use warpsmith::prelude::*;
    #[device]
    #[repr(C)]
    struct Header {
        kind: u8,
        align: [u16; 0],
        flags: u8,
        length: u32,
    }
    #[device]
    fn case(value: u32) -> u32 {
        let header = Header {
            kind: 1,
            align: [],
            flags: 2,
            length: value,
        };
        (&raw const header.flags as usize - &raw const header as usize) as u32
    }

    agrees!(case);
}

/// A pointer to an empty `[u32; 0]` is advanced by one element. Rust moves it by 4 bytes.
mod empty_stride {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        let mut none = [value; 0];
        let start = none.as_mut_ptr();
        (start.wrapping_add(1) == start) as u32
    }

    agrees!(case);
}
