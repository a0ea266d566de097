//! Binding modes and coercions.

/// `Type::clone` is given a `&&Type`, which is coerced to `&Type`. Rust gives a copy, and the
/// original stays as it was.
mod clone_by_path_with_coerced_reference {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone)]
    struct Point {
        x: u32,
    }

    #[device]
    impl Point {
        fn shifted(&self) -> u32 {
            let mut copy = Point::clone(&self);
            copy.x += 1;
            copy.x
        }
    }

    agree! {
        fn agrees(x: u32) -> u32 {
            let point = Point { x };
            point.shifted() * 100 + point.x
        }
    }
}

/// A `&&u32` is coerced to the `&u32` that `Option::replace` takes. Rust keeps the target, not the
/// variable.
mod coerced_argument_of_core_method {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u32) -> u32 {
            let (mut current, mut previous): (&u32, Option<&u32>) = (&value, None);
            previous.replace(&current);
            current = &100;
            *previous.unwrap() + *current
        }
    }
}

/// The arm that a constant condition chooses is coerced to the other's type. Rust keeps the slice,
/// not the variable.
mod coercion_under_known_condition {
    use warpsmith::prelude::*;

    const WHOLE: bool = false;

    agree! {
        fn agrees(value: u32) -> u32 {
            let items = [value, 2, 3];
            let mut rest = &items[1..];
            let chosen = if WHOLE { &items[..] } else { &rest };
            rest = &rest[1..];
            chosen[0] * 10 + rest[0]
        }
    }
}

/// A wrapper has `Deref` only under a bound. Rust coerces `&Tagged<Pair>` to the `&Pair` inside it.
mod conditional_deref_coercion {
    use std::ops::Deref;
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    struct Pair(u32, u32);

    #[device]
    struct Tagged<T>(u32, T);

    impl<T: Copy> Deref for Tagged<T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.1
        }
    }

    #[device]
    fn first(pair: &Pair) -> u32 {
        pair.0
    }

    #[device]
    fn case(value: u32) -> u32 {
        let tagged = Tagged(99, Pair(value, 1));
        first(&tagged) // refused: case
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "the `Deref` of `Tagged<Pair>` is not device code" at ["case"];
    }
}

/// A `ref` binding is a shared reference. Rust's `for` over it calls the `IntoIterator` of `&T`,
/// not of `&mut T`.
mod ref_binding_is_shared {
    use std::ops::Range;
    use warpsmith::prelude::*;

    #[device]
    struct Queue(u32);

    #[device]
    impl IntoIterator for &Queue {
        type Item = u32;
        type IntoIter = Range<u32>;

        fn into_iter(self) -> Range<u32> {
            0..self.0
        }
    }

    #[device]
    impl IntoIterator for &mut Queue {
        type Item = u32;
        type IntoIter = Range<u32>;

        fn into_iter(self) -> Range<u32> {
            0..std::mem::take(&mut self.0)
        }
    }

    agree! {
        fn agrees(len: u8) -> u32 {
            let len = u32::from(len);
            let (mut queue, mut total) = (Queue(len), 0);
            let ref shared = queue;
            for item in shared {
                total += item;
            }
            for item in &mut queue {
                total += item;
            }
            total
        }
    }
}

/// `mem::swap` is given a `&mut &mut u32`, which is coerced to `&mut u32`. Rust exchanges the two
/// numbers.
mod swap_with_coerced_reference {
    use warpsmith::prelude::*;

    #[device]
    fn exchange(a: &mut u32, mut b: &mut u32) {
        std::mem::swap(a, &mut b);
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            let (mut a, mut b) = (value, 3);
            exchange(&mut a, &mut b);
            a * 100 + b
        }
    }
}

/// An assignment goes through a `&mut` that an overloaded index holds. Rust reaches it with
/// `index_mut`.
mod write_through_indexed_reference {
    use std::ops::{Index, IndexMut};
    use warpsmith::prelude::*;

    #[device]
    struct Tracked<T> {
        item: T,
        writes: u32,
    }

    #[device]
    impl<T> Index<usize> for Tracked<T> {
        type Output = T;

        fn index(&self, _: usize) -> &T {
            &self.item
        }
    }

    #[device]
    impl<T> IndexMut<usize> for Tracked<T> {
        fn index_mut(&mut self, _: usize) -> &mut T {
            self.writes += 1;
            &mut self.item
        }
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            let mut value = value;
            let mut tracked = Tracked { item: &mut value, writes: 0 };
            *tracked[0] = *tracked[0] + 1;
            tracked.writes * 100 + value
        }
    }
}
