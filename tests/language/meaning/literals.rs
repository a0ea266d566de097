//! Literals whose type comes from afar.

/// A cast's type reaches a literal through a `const` block. Rust makes this one a `u64`.
mod const_block_literal_cast {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u64) -> u64 {
            value + const { 10_000_000_000 } as u64
        }
    }
}

/// A closure's literal gets its type only from an `impl Iterator` inside a `Result`. Rust makes it
/// a `u64`.
mod literal_in_closure_behind_result {
    use warpsmith::prelude::*;

    #[device]
    fn masks(count: u32) -> Result<impl Iterator<Item = u64>, u32> {
        if count > 8 {
            Err(count)
        } else {
            Ok((0..count).map(|byte| 1 << (8 * byte)))
        }
    }

    agree! {
        fn agrees(count: u8) -> u64 {
            let count = u32::from(count);
            masks(count).unwrap().sum()
        }
    }
}

/// A macro uses one literal in `{ $n } as u64` and again as a `u32`. Rust accepts it.
mod steered_block {
    use warpsmith::prelude::*;
    macro_rules! make {
        ($n:literal) => {
            #[device]
            fn case(value: u32) -> u32 {
                let wide = { $n } as u64;
                value + $n + wide as u32
            }
        };
    }
    make!(3);

    agrees!(case);
}
