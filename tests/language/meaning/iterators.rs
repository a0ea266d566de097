//! What `core`'s iterators do, beyond the items that they give.

/// `flatten` is over an iterator that goes on after `None`. Rust fuses it, so `next` gives `None`
/// from then on.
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

/// An iterator overrides `nth` to jump without counting its steps. Rust's `skip` calls the
/// override.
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

/// A `map` with a side effect is zipped with a shorter `chain` and folded. Rust calls it once for
/// each pair.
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

/// `Take::try_fold` counts only the items that it gets, so two of the four are left. Rust gives 22.
mod take_walk_counts_none {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut items = (0..10).map_while(|x| (x != value).then_some(x)).take(4);
        let first = items.by_ref().count();
        (first * 10 + items.count()) as u32
    }

    agrees!(case);
}

/// Both sides are empty, so `Zip::next_back` trims nothing and the closure never runs. Rust gives
/// 0.
mod zip_back_trims_take {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut calls = 0;
        (0..5)
            .map(|_| calls += 1)
            .take(value as usize)
            .zip(0..value)
            .next_back();
        calls
    }

    agrees!(case);
}

/// A range's `min` is its first item, with no loop. Rust gives 3 at once.
mod range_min_hangs {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        (u64::from(value)..u64::MAX).min().unwrap() as u32
    }

    agrees!(case);
}

/// `fuse` trusts a `FusedIterator` and calls `next` each time, whatever else it overrides. Rust
/// gives 5.
mod fused_beside_overrides {
    use warpsmith::prelude::*;

    #[device]
    struct Polls(u32);

    #[device]
    impl Iterator for Polls {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            self.0 += 1;
            None
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (0, Some(0))
        }

        fn count(self) -> usize {
            0
        }

        fn nth(&mut self, _: usize) -> Option<u32> {
            None
        }

        fn last(self) -> Option<u32> {
            None
        }
    }

    impl std::iter::FusedIterator for Polls {}

    #[device]
    fn case(value: u32) -> u32 {
        let _ = (
            Polls(0).size_hint(),
            Polls(0).count(),
            Polls(0).nth(1),
            Polls(0).last(),
        );
        let mut polls = Polls(value);
        let mut fused = polls.by_ref().fuse();
        fused.next();
        fused.next();
        polls.0
    }

    agrees!(case);
}

/// `Zip::next_back` panics if one side ends before its `len` said. Rust panics.
mod zip_back_wrong_length {
    use warpsmith::prelude::*;

    #[device]
    struct Down(u32);

    #[device]
    impl Iterator for Down {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            None
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (5, Some(5))
        }
    }

    #[device]
    impl DoubleEndedIterator for Down {
        fn next_back(&mut self) -> Option<u32> {
            self.0 = self.0.checked_sub(1)?;
            Some(self.0)
        }
    }

    #[device]
    impl ExactSizeIterator for Down {}

    #[device]
    fn case(value: u32) -> u32 {
        Down(value).zip(0..5).rev().count() as u32
    }

    agree! {
        fn agrees(input: u8) {
            (input < 8).then(|| case(input.into()))
        }
    }
}

/// `Filter::count` calls its source's `size_hint`. Rust panics.
mod filter_count_asks_hint {
    use warpsmith::prelude::*;

    #[device]
    struct Down(u32);

    #[device]
    impl Iterator for Down {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            self.0 = self.0.checked_sub(1)?;
            Some(self.0)
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            todo!()
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Down(value).filter(|x| x % 2 == 0).count() as u32
    }

    agree! {
        fn agrees(input: u8) {
            (input < 8).then(|| case(input.into()))
        }
    }
}

/// Four requests of a reversed `flatten` over an own iterator. Rust gives a number.
mod llvm_segfault {
    use warpsmith::prelude::*;
    #[device]
    fn mix(log: *mut u32, k: u32) {
        unsafe { *log = *log * 31 + k + 1 }
    }
    #[device]
    struct Ticks(u32, *mut u32);
    #[device]
    impl Iterator for Ticks {
        type Item = u32;
        fn next(&mut self) -> Option<u32> {
            mix(self.1, 60);
            self.0 += 1;
            (self.0 % 4 != 0).then_some(self.0 % 9)
        }
    }
    #[device]
    impl DoubleEndedIterator for Ticks {
        fn next_back(&mut self) -> Option<u32> {
            mix(self.1, 61);
            self.0 += 1;
            (self.0 % 3 != 0).then_some(self.0 % 7)
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        let mut log = 0u32;
        let p = &raw mut log;
        Ticks(0, p).next();
        Ticks(0, p).next_back();
        let mut it = [Ticks(1, p), Ticks(3, p)].into_iter().flatten().rev();
        let r = it.by_ref().skip(2).next();
        mix(p, r.unwrap_or(99) % 1000);
        let r = it.next_back();
        mix(p, r.unwrap_or(99) % 1000);
        let r = it.try_fold(0u32, |a, x| (x != 5).then_some(a + x));
        mix(p, r.unwrap_or(99) % 1000);
        let r = Some(it.fold(0u32, |a, x| a * 3 + x));
        mix(p, r.unwrap_or(99) % 1000);
        log
    }

    agrees!(case);
}

/// An own `fold` takes the address of its closure. Rust's `product` then still multiplies.
mod product_becomes_sum {
    use warpsmith::prelude::*;
    #[device]
    struct Pair(u32, u32);
    #[device]
    impl Iterator for Pair {
        type Item = u32;
        fn next(&mut self) -> Option<u32> {
            None
        }
        fn fold<B, F: FnMut(B, u32) -> B>(self, first: B, mut step: F) -> B {
            let step = core::slice::from_mut(&mut step);
            let total = step[0](first, self.0);
            step[0](total, self.1)
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        Pair(value, 3).product()
    }

    agrees!(case);
}

/// An array iterator is cloned after `skip(2)`, and its items count their clones. Rust has not
/// skipped yet, so it clones all three.
mod clone_after_skip {
    use warpsmith::prelude::*;
    #[device]
    struct W(*mut u32);
    #[device]
    impl Clone for W {
        fn clone(&self) -> W {
            unsafe { *self.0 += 1 };
            W(self.0)
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        let mut n = value;
        let p = &raw mut n;
        let items = [W(p), W(p), W(p)].into_iter().skip(2);
        let _twin = items.clone();
        n
    }

    agrees!(case);
}

/// An own `fold` uses a constant array made from its accumulator type, and `sum` reaches it for two
/// types. Rust runs each instance.
mod fold_instance {
    use warpsmith::prelude::*;
    #[device]
    struct Sizes;
    #[device]
    impl Iterator for Sizes {
        type Item = u32;
        fn next(&mut self) -> Option<u32> {
            None
        }
        fn fold<B, F: FnMut(B, u32) -> B>(self, first: B, mut step: F) -> B {
            let [size] = const { [size_of::<B>() as u32] };
            step(first, size)
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        let narrow = Sizes.map(|size| size as u8).sum::<u8>(); // refused: here
        let wide = Sizes.map(|size| size as u64).sum::<u64>();
        value * 100 + narrow as u32 * 10 + wide as u32
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "cannot tell which closure" at ["here"];
    }
}
