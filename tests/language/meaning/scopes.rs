//! Which place a name or an operand stands for, and when a scope ends.

use std::cell::Cell;
use std::ops::{Index, IndexMut};
use warpsmith::prelude::*;

/// Digits, in the order in which they were noted.
#[device]
#[derive(Default)]
struct Log(Cell<u64>);

#[device]
impl Log {
    fn note(&self, digit: u32) -> u32 {
        self.0.set(self.0.get() * 10 + u64::from(digit));
        digit
    }

    fn guard(&self, digit: u32) -> Guard<'_> {
        Guard(self, digit)
    }
}

/// Notes its digit when it is dropped.
#[device]
struct Guard<'a>(&'a Log, u32);

#[device]
impl Guard<'_> {
    fn digit(&self) -> u32 {
        self.1
    }
}

#[device]
impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.note(self.1);
    }
}

#[device]
fn logged(work: impl FnOnce(&Log) -> Option<()>) -> u64 {
    let log = Log::default();
    work(&log);
    log.0.get()
}

#[device]
fn if_odd(number: u8) -> Option<u32> {
    (number % 2 == 1).then_some(0)
}

#[device]
struct Slot<'a>(Cell<Option<Guard<'a>>>);

#[device]
impl<'a> Slot<'a> {
    fn put(&self, guard: Guard<'a>) {
        self.0.replace(Some(guard));
    }
}

/// Each clone has twice the number of clones that its original has had.
#[device]
struct Counted(Cell<u32>);

#[device]
impl Clone for Counted {
    fn clone(&self) -> Self {
        self.0.set(self.0.get() + 1);
        Self(Cell::new(2 * self.0.get()))
    }
}

/// Notes 1 when it is indexed, and 2 when that is for writing.
#[device]
struct Watched<'a, T>(T, &'a Log);

#[device]
impl<T> Index<&mut u32> for Watched<'_, T> {
    type Output = T;

    fn index(&self, _: &mut u32) -> &T {
        self.1.note(1);
        &self.0
    }
}

#[device]
impl<T> IndexMut<&mut u32> for Watched<'_, T> {
    fn index_mut(&mut self, _: &mut u32) -> &mut T {
        self.1.note(2);
        &mut self.0
    }
}

#[device]
macro_rules! rest {
    () => {
        ..
    };
}

agree! {
    fn a_guard_sees_the_matched_place_itself(x: u8) {
        let counted = match Some(Cell::new(x)) {
            Some(first) if { first.set(first.get() / 2); x < 100 } => first.get() + 1,
            Some(second) => second.get(),
            None => 0,
        };
        let pair = (x, 1u8);
        (counted, matches!(pair, (first, _) if std::ptr::eq(&first, &pair.0)))
    }

    fn a_macro_can_stand_for_the_rest_of_a_slice(x: u8) {
        let pairs = [(x, 1u8), (2, 3), (4, 5)];
        let found = match &pairs[..x as usize % 4] {
            [rest!(), last] => last.1,
            _ => 77,
        };
        assert_eq!(found, [77, 1, 3, 5][x as usize % 4]);
    }

    fn a_jump_drops_operands_then_temporaries_then_what_a_let_extends(x: u8) {
        logged(|log| {
            let _all = (
                &log.guard(1),
                log.guard(2),
                log.guard(3).digit(),
                &log.guard(4),
                { let _inner = log.guard(5); (log.guard(6), log.guard(7).digit() + if_odd(x)?) },
                if_odd(x / 2)?,
            );
            None
        })
    }

    fn a_guards_let_lasts_through_the_arm_of_each_alternative(x: u8) {
        logged(|log| match x % 4 {
            1 | 2 if let Some(held) = Some(log.guard(1)) => if_odd(log.note(held.digit() + 1) as u8).map(drop),
            _ => None,
        })
    }

    fn a_range_with_only_an_end_extends_its_temporary(x: u8) {
        logged(|log| {
            let _range = ..=&log.guard(x as u32 % 9).1;
            log.note(9);
            None
        })
    }

    fn a_temporary_drops_what_it_gains_through_a_cell(x: u8) {
        logged(|log| {
            Slot(Cell::new(None)).put(log.guard(x as u32 % 9));
            log.note(9);
            None
        })
    }

    fn each_part_of_a_destructuring_assignment_is_a_statement(x: u8) {
        logged(|log| {
            let mut slots = [log.guard(5)];
            (slots[log.guard(6).digit() as usize - 6], slots[if_odd(x)? as usize]) = (log.guard(1), log.guard(2));
            None
        })
    }

    fn a_clone_can_change_its_original(x: u8) {
        let counted = || Counted(Cell::new(x.into()));
        let repeated: [Counted; 3] = std::array::repeat(counted());
        let mut filled = [counted(), counted(), counted()];
        filled.fill(counted());
        let left = [counted(), counted()].into_iter();
        let twin = left.clone();
        let both = left.chain(twin).fold(0, |digest, each| 3 * digest + each.0.get());
        ([repeated, filled].map(|all| all.map(|each| each.0.get())), both)
    }

    fn an_operand_that_is_a_mutable_reference_is_borrowed_as_rust_does(x: u8) {
        logged(|log| {
            let mut number = u32::from(x);
            let mut watched = Watched(&mut number, log);
            let _ = watched[&mut 0] == watched[&mut 0];
            let _ = Watched(0, log)[watched[&mut 0]];
            None
        })
    }
}

/// It holds a guard only once it has started.
#[device]
struct Late<'a>(Option<Guard<'a>>, &'a Log);

#[device]
impl Iterator for Late<'_> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.0.replace(self.1.guard(1)).map_or(Some(0), |_| None)
    }
}

refused! {
    fn an_iterator_of_cores_cannot_own_what_may_gain_a_drop(out) {
        let log = Log::default();
        out[0] = Late(None, &log).chain(0..2).sum();
    } => "cannot follow a value with a `Drop`" at [];

    fn the_end_of_an_array_has_no_order(out) {
        let log = Log::default();
        let [.., _first, _second] = [log.guard(out[0]), log.guard(2)];
    } => "from after a `..`" at [];
}
