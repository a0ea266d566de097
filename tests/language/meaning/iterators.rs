//! What `core`'s iterators do, beyond the items that they give.

/// `flatten` is over an iterator that goes on after `None`. Rust fuses it, so `next` gives `None` from then on.
mod flatten_is_fused {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u32) -> u32 {
            let mut round = 0;
            let batches = std::iter::from_fn(|| {
                round += 1;
                (round != 2).then_some([value])
            });
            let mut items = batches.flatten();
            let first = items.by_ref().count() as u32;
            first * 100 + items.next().unwrap_or(0)
        }
    }
}

/// `nth` is called on a range whose start is past its end. Rust moves the start to the end.
mod nth_past_inverted_range {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(start: u32) -> u32 {
            let mut range = start..3;
            range.nth(1);
            range.start
        }
    }
}

/// An iterator overrides `nth` to jump without counting its steps. Rust's `skip` calls the override.
mod skip_calls_overridden_nth {
    use warpsmith::prelude::*;

    #[device]
    struct Walk {
        position: usize,
        steps: usize,
    }

    #[device]
    impl Iterator for Walk {
        type Item = usize;

        fn next(&mut self) -> Option<usize> {
            self.steps += 1;
            self.position += 1;
            Some(self.position)
        }

        fn nth(&mut self, count: usize) -> Option<usize> {
            self.position += count;
            self.next()
        }
    }

    agree! {
        fn agrees(count: u32) -> u32 {
            let mut walk = Walk { position: 0, steps: 0 };
            let reached = walk.by_ref().skip(count as usize).next().unwrap();
            (reached * 100 + walk.steps) as u32
        }
    }
}

/// A `map` with a side effect is zipped with a shorter `chain` and folded. Rust calls it once for each pair.
mod zip_with_chain_takes_extra_item {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(len: u8) -> u32 {
            let len = u32::from(len);
            let mut calls = 0;
            let counted = (0..len).map(|item| {
                calls += 1;
                item
            });
            let total = counted.zip((0..1).chain(5..7)).fold(0, |total, (a, b)| total + a * b);
            total * 100 + calls
        }
    }
}

/// rustc compiles only the methods that are called, which need not include `next`.
mod next_is_never_called {
    use warpsmith::prelude::*;

    #[device]
    struct Counter(usize);

    #[device]
    impl Iterator for Counter {
        type Item = usize;

        fn next(&mut self) -> Option<usize> {
            self.nth(0)
        }

        fn nth(&mut self, skipped: usize) -> Option<usize> {
            self.0 += skipped + 1;
            Some(self.0)
        }
    }

    agree! {
        fn agrees(skipped: usize) {
            Counter(0).skip(20).nth(skipped)
        }
    }
}
