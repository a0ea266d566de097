//! How a closure captures, and when a callee is moved or copied.

/// A closure is called by value, and its argument assigns to its variable. Rust has moved the
/// closure by then.
mod callee_moved_before_arguments {
    use warpsmith::prelude::*;

    #[device]
    fn adder(amount: u32) -> impl FnOnce(u32) -> u32 {
        move |value| value + amount
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            let mut add = adder(1);
            let first = add({
                add = adder(100);
                value
            });
            add(first)
        }
    }
}

/// An iterator is cloned whose closure borrows a value with a `Clone` of its own. Rust copies only
/// the reference.
mod cloned_closure_clones_borrowed_capture {
    use warpsmith::prelude::*;

    #[device]
    struct Generator {
        stream: u32,
    }

    #[device]
    impl Clone for Generator {
        fn clone(&self) -> Self {
            Self {
                stream: self.stream + 1,
            }
        }
    }

    agree! {
        fn agrees(stream: u32) -> u32 {
            let generator = Generator { stream }.clone();
            let samples = (0..3).map(|index| generator.stream * 10 + index);
            samples.clone().sum()
        }
    }
}

/// A closure returns a reference to a variable that it borrows. Rust gives the variable's own
/// address.
mod closure_borrow_address {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u32) -> u32 {
            let fallback = value + 1;
            let get = || &fallback;
            std::ptr::eq(get(), &fallback) as u32
        }
    }
}

/// A `Copy` closure is called twice as `FnOnce`. Rust calls a fresh copy each time, so both start
/// from one state.
mod closure_copied_for_each_call {
    use warpsmith::prelude::*;

    #[device]
    fn twice(step: impl FnOnce() -> u32 + Copy) -> u32 {
        step() * 100 + step()
    }

    agree! {
        fn agrees(count: u32) -> u32 {
            let mut count = count;
            twice(move || {
                count += 1;
                count
            })
        }
    }
}

/// A closure consumes a loop's local and is kept for later. Rust gives it the value of the round
/// that made it.
mod closure_kept_from_earlier_round {
    use warpsmith::prelude::*;

    #[device]
    struct Row([u32; 2]);

    #[device]
    fn pick(row: Row, index: u32) -> u32 {
        row.0[index as usize % 2]
    }

    agree! {
        fn agrees(rounds: u8) -> u32 {
            let rounds = u32::from(rounds);
            let mut kept = None;
            for round in 0..rounds {
                let row = Row([round, round + 10]);
                let read = || pick(row, rounds);
                if round == 2 {
                    kept = Some(read);
                }
            }
            kept.map_or(0, |read| read())
        }
    }
}

/// A closure without `move` consumes its capture. Rust moves the value in, so a later assignment
/// does not reach it.
mod closure_moves_its_capture {
    use warpsmith::prelude::*;

    #[device]
    struct Ticket(u32);

    #[device]
    fn redeem(ticket: Ticket) -> u32 {
        ticket.0
    }

    agree! {
        fn agrees(number: u32) -> u32 {
            let mut ticket = Ticket(number);
            let first = || redeem(ticket);
            ticket = Ticket(100);
            first() * 1000 + redeem(ticket)
        }
    }
}

/// A closure counts in one field and reads a slice in another, which is then replaced. Rust reads
/// the first slice.
mod closure_reads_repointed_slice {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u32) -> u32 {
            let (old, new) = ([value, 2], [30, 40]);
            let mut cursor = (&old[..], 0);
            let mut next = || {
                cursor.1 += 1;
                cursor.0[cursor.1 - 1]
            };
            cursor.0 = &new;
            next() + next()
        }
    }
}

/// A closure writes through a slice in a field, which is then pointed elsewhere. Rust writes to the
/// first slice.
mod closure_writes_to_repointed_slice {
    use warpsmith::prelude::*;

    #[device]
    struct Writer<'a> {
        target: &'a mut [u32],
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            let (mut first, mut second) = ([0; 2], [0; 2]);
            let mut writer = Writer { target: &mut first };
            let mut write = || writer.target[0] = value;
            writer.target = &mut second;
            write();
            first[0] * 100 + second[0]
        }
    }
}

/// Two closures of one function have the same `type_name`, and an `impl` for each has another `T`.
mod closures_with_one_name {
    use std::ops::Neg;
    use warpsmith::prelude::*;

    #[device]
    struct Lazy<F>(F);

    #[device]
    impl<T, F: Fn() -> T> Neg for Lazy<F> {
        type Output = usize;

        fn neg(self) -> usize {
            size_of::<T>()
        }
    }

    agree! {
        fn agrees(value: u8) {
            (-Lazy(|| value), -Lazy(|| u16::from(value)))
        }
    }
}

/// A typed `let` reborrows a captured `&mut`. Rust's closure is `FnMut`, and keeps its count
/// between calls.
mod reborrow_taken_for_move {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut items = [0; 3];
        let (target, mut count) = (&mut items, 0);
        (0..3).for_each(move |item| {
            let slots: &mut [u32] = target;
            slots[count] = item + value;
            count += 1;
        });
        items[0] * 100 + items[1] * 10 + items[2]
    }

    agrees!(case);
}

/// A closure borrows a field and also uses `..pair`. Rust gives the field's own address.
mod struct_update_copies_borrowed_field {
    use warpsmith::prelude::*;

    #[device]
    struct Pair {
        a: u32,
        b: u32,
    }

    #[device]
    fn case(value: u32) -> u32 {
        let pair = Pair { a: value, b: 1 };
        let get = || (Pair { a: 1, ..pair }.a, &raw const pair.b);
        (get().1 == &raw const pair.b) as u32
    }

    agrees!(case);
}

/// A constant refers to a closure's size. Rust counts what the closure captures.
mod closure_size_behind_reference {
    use warpsmith::prelude::*;

    #[device]
    trait Z: Sized {
        const S: &'static usize = &size_of::<Self>();
    }
    impl<T> Z for T {}
    #[device]
    fn sz<T: Z>(_: &T) -> usize {
        *T::S // refused: here
    }
    #[device]
    fn case(x: u32) -> i64 {
        let a = [x; 8];
        let f = move || a[0];
        sz(&f) as i64
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]) as u32;
        } => "the size of a closure" at ["here"];
    }
}

/// A `move` closure owns its array, and its clone runs the `Clone` of each element.
mod known_array_is_not_cloned {
    use warpsmith::prelude::*;

    #[device]
    struct Generation(u32);

    #[device]
    impl Clone for Generation {
        fn clone(&self) -> Self {
            Self(self.0 + 1)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let generations = [Generation(1), Generation(2)];
        let first = move || generations[0].0;
        first.clone()() + value
    }

    agrees!(case);
}

/// A `FnMut` closure is called in place, and keeps its count, whatever loop its argument has.
mod loop_in_argument_copies_callee {
    use warpsmith::prelude::*;

    #[device]
    fn counter(mut count: u32) -> impl FnMut(u32) -> u32 {
        move |step| {
            count += step;
            count
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let (mut first, mut second) = (counter(1), counter(2));
        #[unroll]
        for round in 0..2 {
            let (outer, inner) = if round == 0 {
                (&mut first, &mut second)
            } else {
                (&mut second, &mut first)
            };
            outer((0..value).map(inner).sum());
        }
        first(0) + second(0) * 1000
    }

    agrees!(case);
}

/// An `impl Fn` is not `Copy`, whatever it hides, so the outer closure moves `getter`.
mod opaque_type_taken_for_copy {
    use warpsmith::prelude::*;

    #[device]
    fn constant(number: u32) -> impl Fn() -> u32 {
        move || number
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut getter = constant(value);
        let twice = || {
            let first = getter();
            let again = move || getter();
            first + again()
        };
        getter = constant(100);
        twice() + getter() * 1000
    }

    agrees!(case);
}

/// `inner` holds a `T` that need not be `Copy`, so the returned closure moves it.
mod closure_of_generic_is_borrowed {
    use warpsmith::prelude::*;

    #[device]
    fn call(function: impl FnOnce() -> u32) -> u32 {
        function()
    }

    #[device]
    fn twice<T: Fn() -> u32>(function: T) -> impl FnOnce() -> u32 {
        let inner = move || function();
        || inner() + call(inner)
    }

    #[device]
    fn case(value: u32) -> u32 {
        twice(move || value)()
    }

    agrees!(case);
}

/// `state` is a tuple of numbers, so the closure copies it out and borrows it to change it.
mod copy_state_in_generic_function {
    use warpsmith::prelude::*;

    #[device]
    fn fibonacci(items: impl Iterator<Item = u32>) -> u32 {
        let (mut state, mut older, mut newer) = ((0u32, 1u32), 0, 0);
        items.for_each(|item| {
            (older, newer) = state;
            state = (newer, older + newer + item);
        });
        state.0 + older
    }

    #[device]
    fn case(value: u32) -> u32 {
        fibonacci(0..value)
    }

    agrees!(case);
}

/// Both closures only read `weights`, which is `Copy`.
mod method_of_element_taken_for_change {
    use warpsmith::prelude::*;

    #[device]
    fn score<const N: usize>(weights: [u32; N]) -> u32 {
        (0..N)
            .map(|row| {
                weights[row].pow(2)
                    + (0..N)
                        .map(move |column| weights[column] * row as u32)
                        .sum::<u32>()
            })
            .sum()
    }

    #[device]
    fn case(value: u32) -> u32 {
        score([value, 2, 3])
    }

    agrees!(case);
}

/// `Tagged<Unique>` is not `Copy` in spite of the derive. Rust moves it into the closure, so the
/// assignment does not reach it.
mod copy_guessed_from_derive {
    use warpsmith::prelude::*;

    use std::marker::PhantomData;

    #[device]
    #[derive(Clone, Copy)]
    struct Tagged<T>(u32, PhantomData<T>);

    #[device]
    struct Unique;

    #[device]
    fn case(value: u32) -> u32 {
        let mut tagged = Tagged::<Unique>(value, PhantomData);
        let outer = || {
            tagged.0 += 1;
            (move || {
                let whole = tagged;
                whole.0
            })()
        };
        tagged = Tagged(50, PhantomData);
        outer() * 100 + tagged.0
    }

    agrees!(case);
}

/// The closure moves `counter`, so its clone has a counter of its own. Rust gives 808.
mod cloned_closure_shares_moved_state {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone)]
    struct Counter {
        count: u32,
    }

    #[device]
    impl Counter {
        fn finish(self) -> u32 {
            self.count
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut counter = Counter { count: value };
        let step = || {
            counter.count += 1;
            let last = move || counter.finish();
            last()
        };
        let twin = step.clone();
        step() * 100 + twin()
    }

    agrees!(case);
}

/// Each closure moves its own `bins` out of `make`. Rust gives 815.
mod returned_closures_share_a_slot {
    use warpsmith::prelude::*;

    #[device]
    struct Bin(u32);

    #[device]
    fn make(value: u32, index: usize) -> impl FnOnce() -> u32 {
        let mut bins = [Bin(value), Bin(value + 1)];
        bins[index].0 += 1;
        || {
            bins[0].0 += 1;
            let last = move || bins[0].0;
            last()
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let index = value as usize % 2;
        let (first, second) = (make(value, index), make(value * 2, index));
        first() * 100 + second()
    }

    agrees!(case);
}

/// An `impl Iterator` is not `Copy`, though the struct behind it is. Rust's closure moves `items`,
/// and gives 9101.
mod opaque_struct_taken_for_copy {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    struct Counter(u32);

    #[device]
    impl Iterator for Counter {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            self.0 += 1;
            Some(self.0)
        }
    }

    #[device]
    fn count_from(start: u32) -> impl Iterator<Item = u32> {
        Counter(start)
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut items = count_from(value);
        let second = || {
            items.next();
            let mut take = move || items.next().unwrap();
            take()
        };
        items = count_from(100);
        second() * 1000 + items.next().unwrap()
    }

    agrees!(case);
}

/// `T: Copy`, so Rust's closure borrows `items`, and the reference that it returns outlives it.
mod generic_closure_returns_reference {
    use warpsmith::prelude::*;

    #[device]
    fn pick<T: Copy>(items: [T; 2], index: usize) -> T {
        let picked = {
            let lend = |index: usize| {
                let first = move || items[0];
                first();
                &items[index]
            };
            lend(index)
        };
        *picked
    }

    #[device]
    fn case(value: u32) -> u32 {
        pick([1, value], 1)
    }

    agrees!(case);
}

/// A `&mut` to a counting closure is passed as `impl FnOnce`. Rust consumes only the reference, so
/// the call changes the closure itself.
mod once_mut {
    use warpsmith::prelude::*;
    #[device]
    fn once(f: impl FnOnce() -> u32) -> u32 {
        f()
    }
    #[device]
    fn case(value: u32) -> u32 {
        let mut n = value;
        let mut g = move || {
            n += 1;
            n
        };
        once(&mut g) * 100 + g()
    }

    agrees!(case);
}

/// A closure returns a `Copy` closure that a bound makes `FnOnce`. Rust calls a fresh copy each
/// time.
mod closure_kind_nested {
    use warpsmith::prelude::*;
    #[device]
    fn made<G: FnOnce() -> u32>(make: impl FnOnce(u32) -> G, start: u32) -> G {
        make(start)
    }
    #[device]
    fn case(value: u32) -> u32 {
        let next = made(
            |mut count| {
                move || {
                    count += 1;
                    count
                }
            },
            value,
        );
        next() * 100 + next()
    }

    agrees!(case);
}

/// A `Copy` closure gets the kind `FnOnce` from a bound, at the end of a block with an import. Rust
/// calls a fresh copy each time.
mod closure_kind_after_import {
    use warpsmith::prelude::*;
    #[device]
    fn once<F: FnOnce() -> u32>(f: F) -> F {
        f
    }
    #[device]
    fn case(value: u32) -> u32 {
        let next = once({
            use core::cmp::max;
            let mut count = max(value, 2);
            move || {
                count += 1;
                count
            }
        });
        next() * 100 + next()
    }

    agrees!(case);
}

/// An associated constant holds the size of a type that is inferred to be a closure of the same
/// function. Rust gives 4.
mod closure_size_constant {
    use core::marker::PhantomData;
    use warpsmith::prelude::*;
    #[device]
    struct Size<T>(usize, PhantomData<T>);
    impl<T> Size<T> {
        const OF: Self = Size(size_of::<T>(), PhantomData);
    }
    #[device]
    fn bytes<T>(size: Size<T>, _: &T) -> u32 {
        size.0 as u32
    }
    #[device]
    fn case(value: u32) -> u32 {
        bytes(Size::OF, &move || value) // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "size of a closure" at ["here"];
    }
}
