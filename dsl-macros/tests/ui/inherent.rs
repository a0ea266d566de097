#![allow(warnings)]

/// An iterator has an unmarked inherent `count`, of the items that it has given. Rust calls it, and not `Iterator`'s.
mod inherent_count_beside_iterator {
    use warpsmith::prelude::*;

    #[device]
    struct Steps {
        taken: usize,
        limit: usize,
    }

    #[device]
    impl Iterator for Steps {
        type Item = usize;

        fn next(&mut self) -> Option<usize> {
            self.taken += 1;
            (self.taken <= self.limit).then_some(self.taken)
        }
    }

    impl Steps {
        fn count(self) -> usize {
            self.taken
        }
    }

    #[device]
    fn case(limit: u32) -> u32 {
        let mut steps = Steps { taken: 0, limit: limit as usize };
        steps.next();
        steps.count() as u32
    }
}

/// A type derives `Clone` and has an unmarked inherent `clone`. Rust calls the inherent one.
mod unmarked_clone_beside_derived {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone)]
    struct Stream {
        seed: u32,
    }

    impl Stream {
        fn clone(&self) -> Self {
            Self { seed: self.seed + 1 }
        }
    }

    #[device]
    fn case(seed: u32) -> u32 {
        Stream { seed }.clone().seed
    }
}

/// A type has `Ord` and an unmarked inherent `min`. Rust calls the inherent one.
mod unmarked_min_beside_ord {
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Rank(u32);

    impl Rank {
        fn min(self, _: Self) -> Self {
            Self(7)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Rank(value).min(Rank(2)).0
    }
}

/// A marked trait has a `sort` for slices, with the largest first. Rust calls the inherent one.
mod trait_beside_slice_sort {
    use warpsmith::prelude::*;

    #[device]
    trait Descending {
        fn sort(&mut self);
    }

    #[device]
    impl Descending for [u32] {
        fn sort(&mut self) {
            if self[0] < self[1] {
                self.swap(0, 1);
            }
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut pair = [value, 2];
        pair.sort();
        pair[0]
    }
}

/// A bound and a marked blanket trait both have `plus`. Rust calls the bound's.
mod namesake_in_bound {
    use warpsmith::prelude::*;

    trait Unmarked: Sized {
        fn plus(self, _: Self) -> Self {
            self
        }
    }
    impl Unmarked for u32 {}
    #[device]
    trait Plus: Sized {
        fn plus(self, o: Self) -> Self;
    }
    #[device]
    impl<T> Plus for T {
        fn plus(self, o: T) -> T {
            o
        }
    }
    #[device]
    fn g<T: Unmarked>(a: T, b: T) -> T {
        a.plus(b)
    }
    #[device]
    fn case(x: u32) -> i64 {
        (g(x, 3) + Plus::plus(x, 0)) as i64
    }
}

/// An unmarked inherent method has the name of a trait's provided method. Rust calls the inherent one.
mod namesake_of_provided_method {
    use warpsmith::prelude::*;

    #[device]
    trait S {
        fn size(&self) -> i64 {
            1
        }
    }
    #[device]
    struct A;
    #[device]
    impl S for A {}
    impl A {
        fn size(&self) -> i64 {
            2
        }
    }
    #[device]
    fn g(s: &impl S) -> i64 {
        s.size()
    }
    #[device]
    fn case(x: u32) -> i64 {
        A.size() * 10 + g(&A)
    }
}

/// A generic type's unmarked inherent method has the name of a trait's. Rust calls the inherent one.
mod namesake_on_generic_type {
    use warpsmith::prelude::*;

    #[device]
    trait S {
        fn size(&self) -> i64;
    }
    #[device]
    struct A<T>(T);
    #[device]
    impl<T> S for A<T> {
        fn size(&self) -> i64 {
            1
        }
    }
    impl<T> A<T> {
        fn size(&self) -> i64 {
            2
        }
    }
    #[device]
    fn g(s: &impl S) -> i64 {
        s.size()
    }
    #[device]
    fn case(x: u32) -> i64 {
        A(x).size() * 10 + g(&A(x))
    }
}

/// A private inherent method has the name of a required method in a plain `impl` elsewhere. Rust calls the inherent
/// one.
mod private_namesake {
    use warpsmith::prelude::*;

    use shapes::Square;

    mod shapes {
        use warpsmith::prelude::*;

        #[device]
        pub struct Square(pub u32);

        impl Square {
            fn area(&self) -> u32 {
                self.0 * self.0
            }
        }

        #[device]
        pub fn own_area(square: &Square) -> u32 {
            #[allow(unused_imports)]
            use super::Shape;
            square.area()
        }
    }

    #[device]
    trait Shape {
        fn area(&self) -> u32;
    }

    #[device]
    impl Shape for Square {
        fn area(&self) -> u32 {
            1
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let square = Square(value);
        shapes::own_area(&square) * 100 + square.area()
    }
}

fn main() {}
