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

fn main() {}
