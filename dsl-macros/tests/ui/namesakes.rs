#![allow(warnings)]

/// A `use` in an inner block has the name of a local outside it. Rust calls the imported function.
mod inner_use_hides_local {
    use warpsmith::prelude::*;

    mod steps {
        #[warpsmith::device]
        pub fn scale(value: u32) -> u32 {
            value * 100
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let scale = |value: u32| value * 2;
        let doubled = scale(value);
        {
            use steps::scale;
            scale(doubled)
        }
    }
}

/// A macro of the user's is named `ptx`. Rust expands that one.
mod own_macro_named_ptx {
    use warpsmith::prelude::*;

    mod emulated {
        macro_rules! ptx {
            ($text:literal, out(reg) $result:ident) => {
                $result = 32
            };
        }
        pub(crate) use ptx;
    }

    #[device]
    fn case(value: u32) -> u32 {
        let lanes: u32;
        unsafe { emulated::ptx!("mov.u32 {}, 1;", out(reg) lanes) };
        value + lanes
    }
}

/// An unmarked trait gives arrays a `last`. Rust finds it before the slice's method of that name.
mod unmarked_trait_beside_slice_method {
    use warpsmith::prelude::*;

    trait LastUsed {
        fn last(&self) -> Option<&u32>;
    }

    impl LastUsed for [u32; 3] {
        fn last(&self) -> Option<&u32> {
            self.iter().rfind(|item| **item != 0)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        *[1, value, 0].last().unwrap()
    }
}

/// A marked trait's method takes a number by reference. Rust finds it before the number's own, which takes a value.
mod trait_method_on_reference_to_number {
    use warpsmith::prelude::*;

    #[device]
    trait Swap {
        fn swap_bytes(&self) -> u32;
    }

    #[device]
    impl Swap for u16 {
        fn swap_bytes(&self) -> u32 {
            7
        }
    }

    #[device]
    fn case(value: &u16) -> u32 {
        value.swap_bytes()
    }
}

fn main() {}
