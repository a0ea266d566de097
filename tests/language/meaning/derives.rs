//! What derives do, and clones that can be told from copies.

/// A derive's bounds exclude `Key<Desc>`, which has a marked `impl`. Rust calls that `impl`.
mod derive_does_not_apply {
    use warpsmith::prelude::*;

    use std::marker::PhantomData;
    #[device]
    #[derive(PartialEq)]
    struct Desc;
    #[device]
    #[derive(PartialEq, PartialOrd)]
    struct Key<O>(u32, PhantomData<O>);
    #[device]
    impl PartialOrd for Key<Desc> {
        fn partial_cmp(&self, o: &Self) -> Option<std::cmp::Ordering> {
            o.0.partial_cmp(&self.0)
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        (Key::<Desc>(x, PhantomData) < Key(3, PhantomData)) as i64
    }

    agrees!(case);
}

/// A derive's bounds exclude `W<Special>`, which has a marked `Default`. Rust's `mem::take` calls
/// that.
mod derive_does_not_apply_default {
    use warpsmith::prelude::*;

    use std::marker::PhantomData;
    #[device]
    struct Special;
    #[device]
    #[derive(Default)]
    struct W<T>(u32, PhantomData<T>);
    #[device]
    impl Default for W<Special> {
        fn default() -> Self {
            W(9, PhantomData)
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        let mut w = W::<Special>(x, PhantomData);
        std::mem::take(&mut w);
        w.0 as i64
    }

    agrees!(case);
}

/// A derived `==` puts first only the fields that are written as primitives. Rust compares `C`
/// first, and panics.
mod derived_eq_order {
    use warpsmith::prelude::*;

    type Id = u32;
    #[device]
    struct C(u32);
    #[device]
    impl PartialEq for C {
        fn eq(&self, o: &Self) -> bool {
            100 / self.0 == 100 / o.0
        }
    }
    #[device]
    #[derive(PartialEq)]
    struct W(C, Id);
    #[device]
    fn case(x: u32) -> i64 {
        (W(C(x), 1u32) == W(C(1), 2u32)) as i64
    }

    agrees!(case);
}

/// Rust's `assert_ne!` calls `eq`, not `ne`, and panics here.
mod assert_ne_calls_eq {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Debug)]
    struct B(u32);
    #[device]
    impl PartialEq for B {
        fn eq(&self, o: &B) -> bool {
            self.0 == o.0
        }
        fn ne(&self, o: &B) -> bool {
            true
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        assert_ne!(B(x), B(1));
        1
    }

    agrees!(case);
}

/// A closure's captures are cloned in the order of their first use. Rust gives 23.
mod clone_of_closure_order {
    use warpsmith::prelude::*;

    #[device]
    struct Logged(u32, *mut u32);

    #[device]
    impl Clone for Logged {
        fn clone(&self) -> Self {
            unsafe { *self.1 = *self.1 * 10 + self.0 };
            Logged(self.0, self.1)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut log = 0;
        let at = &raw mut log;
        let (first, second) = (Logged(value, at), Logged(2, at));
        let closure = move || {
            let _second = &second;
            let _first = &first;
        };
        let _ = closure.clone();
        log
    }

    agrees!(case);
}

/// Each element's `clone` gets a reference to that element, four bytes apart. Rust gives 4.
mod clone_of_field_address {
    use warpsmith::prelude::*;

    #[device]
    struct Here(u32);

    #[device]
    impl Clone for Here {
        fn clone(&self) -> Self {
            Here(self as *const Self as usize as u32)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let row = [Here(value), Here(2)];
        let copy = row.clone();
        copy[1].0.wrapping_sub(copy[0].0)
    }

    agrees!(case);
}

/// A clone of an array's iterator clones only the items that are left. Rust gives 2.
mod clone_of_spent_items {
    use warpsmith::prelude::*;

    #[device]
    struct Logged(u32, *mut u32);

    #[device]
    impl Clone for Logged {
        fn clone(&self) -> Self {
            unsafe { *self.1 = *self.1 * 10 + self.0 };
            Logged(self.0, self.1)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut log = 0;
        let at = &raw mut log;
        let mut items = [Logged(value, at), Logged(2, at)].into_iter();
        items.next();
        let _ = items.clone();
        log
    }

    agrees!(case);
}

/// `fill` clones its value, and this unmarked `Clone` panics. Rust panics.
mod fill_unmarked_unit {
    use warpsmith::prelude::*;

    struct Token;

    impl Clone for Token {
        fn clone(&self) -> Self {
            panic!("there is one token")
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        [Token, Token].fill(Token); // refused: here
        value
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "is not device code" at ["here"];
    }
}

/// `#[r#default]` is `#[default]`. Rust's derived `Default` gives that variant.
mod raw_default {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Default)]
    enum Mode {
        Fast,
        #[r#default]
        Exact,
    }

    #[device]
    fn case(value: u32) -> u32 {
        Mode::default() as u32 + value
    }

    agrees!(case);
}

/// A variant called `Copy` is imported beside `#[derive(Copy)]`. Rust keeps macros and types apart.
mod variant_named_like_derive {
    use warpsmith::prelude::*;

    use Operation::*;

    #[device]
    #[derive(Clone, Copy)]
    enum Operation {
        Copy,
        Double,
    }

    #[device]
    fn case(value: u32) -> u32 {
        let operation = if value > 3 { Double } else { Copy };
        match operation {
            Copy => value,
            Double => value * 2,
        }
    }

    agrees!(case);
}
