//! Items and names in a body that would mean something else in its probe.
#![allow(warnings)]

/// Two blocks each declare an `S`, and one `PartialEq` is unmarked. Rust calls each for its own type.
mod block_types_of_one_name {
    use warpsmith::prelude::*;

    #[device]
    fn case(x: u32) -> i64 {
        let a = {
            #[device]
            struct S(u32);
            #[device]
            impl PartialEq for S {
                fn eq(&self, o: &S) -> bool {
                    true
                }
            }
            Some(S(x)) == Some(S(1))
        };
        let b = {
            #[device]
            struct S(u32);
            impl PartialEq for S {
                fn eq(&self, o: &S) -> bool {
                    false
                }
            }
            Some(S(x)) == Some(S(1))
        };
        a as i64 * 10 + b as i64
    }
}

/// A body declares a type named like its result's. Rust reads the signature outside the body, so this is an `f64`.
mod body_item_hides_signature {
    use warpsmith::prelude::*;

    type Real = f64;
    #[device]
    fn tenth() -> Real {
        type Real = f32;
        0.1
    }
    #[device]
    fn case(x: u32) -> i64 {
        (tenth() as f64).to_bits() as i64
    }
}

/// An `extern` block hides a variable. Rust calls the foreign function.
mod extern_block_hides_variable {
    use warpsmith::prelude::*;

    #[device]
    fn case(x: u32) -> i64 {
        let abs = |v: i32| v + 1;
        {
            unsafe extern "C" {
                safe fn abs(v: i32) -> i32;
            }
            abs(-5) as i64
        }
    }
}

/// A macro that is defined after a statement hides an outer one. Rust uses the inner one.
mod macro_defined_after_statement {
    use warpsmith::prelude::*;

    macro_rules! n {
        () => {
            1
        };
    }
    #[device]
    fn case(x: u32) -> i64 {
        let a = x;
        macro_rules! n {
            () => {
                3
            };
        }
        [a; n!()].len() as i64
    }
}

/// A `let` has alternatives with lower-case variants that its block imports. Rust tests the variants.
mod or_pattern_in_let {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    enum E {
        a,
        b,
    }
    #[device]
    fn case(x: u32) -> i64 {
        let e = if x > 3 { E::a } else { E::b };
        {
            use E::*;
            let ((a, v, _) | (b, _, v)) = (e, 1, 2);
            v
        }
    }
}

/// `'r#a` and `'a` are one label. Rust leaves the inner loop.
mod raw_label {
    use warpsmith::prelude::*;

    #[device]
    fn case(x: u32) -> i64 {
        let mut n = 0;
        'r#a: for _ in 0..3 {
            'a: for _ in 0..3 {
                n += 1;
                break 'r#a;
            }
        }
        n
    }
}

/// An import of `f` hides the variable `r#f`. Rust calls the import.
mod raw_name_hidden_by_import {
    use warpsmith::prelude::*;

    mod k {
        use warpsmith::prelude::*;
        #[device]
        pub fn f(v: u32) -> u32 {
            2
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        let r#f = |v: u32| 1u32;
        {
            use k::f;
            f(x) as i64
        }
    }
}

/// Only `W<u8>` is `Copy`, and a closure moves a `W`. Rust makes the field an `i32`.
mod copy_forces_type {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone)]
    struct W<T>(T);
    impl Copy for W<u8> {}
    #[device]
    fn case(x: u32) -> i64 {
        let w = W(200);
        let f = move || {
            let v = w;
            v.0 + 100
        };
        f() as i64
    }
}

/// Only `V<u8>` has `IndexMut`, and the value is only read. Rust makes the element an `i32`.
mod index_mut_forces_type {
    use warpsmith::prelude::*;

    #[device]
    struct V<T>([T; 1]);
    #[device]
    impl<T> std::ops::Index<usize> for V<T> {
        type Output = T;
        fn index(&self, i: usize) -> &T {
            &self.0[i]
        }
    }
    #[device]
    impl std::ops::IndexMut<usize> for V<u8> {
        fn index_mut(&mut self, i: usize) -> &mut u8 {
            &mut self.0[i]
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        let v = V([200]);
        (v[0] + 100) as i64
    }
}

/// A cast's type reaches a labelled block's tail through `!`. Rust makes the `break`'s value a `u64` too.
mod cast_through_label {
    use warpsmith::prelude::*;

    #[device]
    fn case(x: u32) -> i64 {
        ('a: {
            if true {
                break 'a 1 << 31;
            }
            !0
        }) as u64 as i64
    }
}

/// An item in the body has a name from the bounds of the `impl Trait` result. Rust's closure returns the outer
/// type.
mod body_item_hides_bound {
    use warpsmith::prelude::*;

    type Word = u32;

    #[device]
    fn mask() -> impl Fn() -> Word {
        type Word = u8;
        || !0 / 3
    }

    #[device]
    fn case(value: u32) -> u32 {
        (mask()() as u64 + value as u64) as u32
    }
}

/// A macro's variable has the name of a block's function, which hides an outer closure. Rust calls the function.
mod macro_variable_hides_inner_function {
    use warpsmith::prelude::*;

    macro_rules! define {
        ($step:ident) => {
            #[device]
            fn case(value: u32) -> u32 {
                let $step = |item: u32| item + 1;
                let first = $step(value);
                {
                    #[device]
                    fn $step(item: u32) -> u32 {
                        item * 100
                    }
                    let step = 2;
                    $step(first) + step
                }
            }
        };
    }

    define!(step);
}

/// An `impl` returns `impl Trait` with one more bound than its trait's. Rust sees that bound, and calls its method.
mod refined_with_another_bound {
    use warpsmith::prelude::*;

    #[device]
    trait Rough {
        fn size(&self) -> u32;
    }

    #[device]
    trait Exact {
        fn size(self) -> u32;
    }

    #[device]
    impl Rough for u32 {
        fn size(&self) -> u32 {
            1
        }
    }

    #[device]
    impl Exact for u32 {
        fn size(self) -> u32 {
            self
        }
    }

    #[device]
    trait Source {
        fn part(&self) -> impl Rough;
    }

    #[device]
    struct Whole(u32);

    #[device]
    impl Source for Whole {
        fn part(&self) -> impl Rough + Exact {
            self.0
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Whole(value).part().size()
    }
}

/// A float with no suffix is cast to an alias of `_` that turns out to be `f32`. Rust reads it as an `f64` and
/// rounds twice.
mod alias_infer {
    use warpsmith::prelude::*;
    type Id<T> = T;
    #[device]
    fn case(value: u32) -> u32 { let x: f32 = 1.00000005960464477539062500001 as Id<_>; x.to_bits() + value }
}

/// A guard picks among two or-patterns, of which the first is inside `Some`. Rust varies that nested one fastest,
/// not the rightmost.
mod guard_order_nested {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        match (Some((1, 2)), (1, 2)) {
            (Some((x, _) | (_, x)), (y, _) | (_, y)) if x != y => x * 10 + y + value * 100,
            _ => 0,
        }
    }
}

/// A guard picks among two or-patterns after the `..` of a slice pattern. Rust varies the left one fastest there.
mod guard_order_suffix {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        let a = [(0, 0), (1, 2), (1, 2)];
        match a[..] {
            [.., (x, _) | (_, x), (y, _) | (_, y)] if x != y => x * 10 + y + value * 100,
            _ => 0,
        }
    }
}

mod nested_macro_hides_function {
    use warpsmith::prelude::*;

    #[device]
    fn thousand() -> u32 {
        1000
    }

    #[device]
    macro_rules! bind {
        ($name:ident) => {
            let $name = || 7u32;
        };
    }

    #[device]
    macro_rules! add_and_hide {
        ($total:ident) => {
            $total += thousand();
            bind!(thousand);
        };
    }

    /// The second call is not of the first expansion's closure.
    #[device]
    fn hidden_by_a_nested_macro(mut total: u32) -> u32 {
        add_and_hide!(total);
        add_and_hide!(total);
        total
    }
}

/// The second expansion means the function, and not the variable of the first.
mod pattern_of_a_macro {
    use warpsmith::prelude::*;

    #[device]
    macro_rules! name {
        () => {
            forty
        };
    }

    #[device]
    fn forty() -> u32 {
        40
    }

    #[device]
    fn case() -> u32 {
        let name!() = || 7u32;
        name!()()
    }
}

fn main() {}
