//! How a closure captures, and when a callee is moved or copied.

/// A closure is called by value, and its argument assigns to its variable. Rust has moved the closure by then.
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

/// An iterator is cloned whose closure borrows a value with a `Clone` of its own. Rust copies only the reference.
mod cloned_closure_clones_borrowed_capture {
    use warpsmith::prelude::*;

    #[device]
    struct Generator {
        stream: u32,
    }

    #[device]
    impl Clone for Generator {
        fn clone(&self) -> Self {
            Self { stream: self.stream + 1 }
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

/// A closure returns a reference to a variable that it borrows. Rust gives the variable's own address.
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

/// A `Copy` closure is called twice as `FnOnce`. Rust calls a fresh copy each time, so both start from one state.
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

/// A closure consumes a loop's local and is kept for later. Rust gives it the value of the round that made it.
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

/// A closure without `move` consumes its capture. Rust moves the value in, so a later assignment does not reach it.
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

/// A closure counts in one field and reads a slice in another, which is then replaced. Rust reads the first slice.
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

/// A closure writes through a slice in a field, which is then pointed elsewhere. Rust writes to the first slice.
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

/// A closure borrows `*self.data`, and `self.data` is then pointed elsewhere. Rust reads the first slice.
mod closure_captures_behind_reference {
    use warpsmith::prelude::*;

    #[device]
    struct Cursor<'a> {
        data: &'a [u32],
    }

    #[device]
    impl Cursor<'_> {
        fn pair(&mut self) -> u32 {
            let items = (0..2).map(|index| self.data[index]);
            self.data = &self.data[2..];
            items.sum()
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Cursor { data: &[value, 1, 50, 60] }.pair()
    }

    agree! {
        fn agrees(input: u8) {
            case(u32::from(input % 8))
        }
    }
}

/// A typed `let` reborrows a captured `&mut`. Rust's closure is `FnMut`, and keeps its count between calls.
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

    agree! {
        fn agrees(input: u8) {
            case(u32::from(input % 8))
        }
    }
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

    agree! {
        fn agrees(input: u8) {
            case(u32::from(input % 8))
        }
    }
}

/// Rust captures the fields of a one-variant enum apart: it borrows the first and moves the second.
mod closure_captures_fields_of_only_variant {
    use warpsmith::prelude::*;

    #[device]
    struct Ticket(u32);

    #[device]
    enum Only {
        Pair(u32, Ticket),
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut only = Only::Pair(value, Ticket(2));
        let redeem = || {
            let Only::Pair(ref mut total, ticket) = only;
            *total += ticket.0;
        };
        redeem();
        let Only::Pair(total, _) = only;
        total
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "moves `only` or borrows it" at [];
    }
}

/// `Tagged<Unique>` is not `Copy` in spite of the derive. Rust moves it into the closure, so the assignment does
/// not reach it.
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

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "moves `tagged` or borrows it" at [];
    }
}

/// A pattern borrows through the `&mut` in a captured `Option`. Rust borrows the option, so the assignment reaches
/// it.
mod pattern_through_reference_taken_for_move {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut pair = (value, 1);
        let mut slot = Some(&mut pair);
        let mut once = || {
            if let Some((first, _)) = slot {
                *first += 10;
            }
            slot = None;
        };
        once();
        once();
        pair.0
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "moves `slot` or borrows it" at [];
    }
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
        *T::S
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
        } => "the size of a closure" at [];
    }
}
