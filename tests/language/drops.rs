//! `Drop`: each value is dropped once, and in Rust's order.

use std::mem;
use warpsmith::prelude::*;

/// Adds its number to a history when it is looked at, and when it is dropped.
#[device]
#[derive(Clone)]
struct Note {
    history: *mut u64,
    number: u64,
}

#[device]
impl Note {
    fn record(&self, event: u64) {
        // SAFETY: each history outlives its notes.
        unsafe { *self.history = (*self.history).wrapping_mul(131) + event };
    }

    fn look(&self) -> u64 {
        self.record(100 + self.number);
        self.number
    }

    fn unless(self, refused: bool) -> Option<Self> {
        if refused { None } else { Some(self) }
    }
}

#[device]
impl Drop for Note {
    fn drop(&mut self) {
        self.record(self.number);
    }
}

#[device]
#[derive(Clone, Copy)]
struct Notes(*mut u64);

#[device]
impl Notes {
    fn new(self, number: u64) -> Note {
        Note {
            history: self.0,
            number,
        }
    }
}

#[device]
fn history(work: impl FnOnce(Notes) -> Option<u64>) -> (Option<u64>, u64) {
    let mut history = 0;
    (work(Notes(&raw mut history)), history)
}

#[device]
struct Both<T>(T, T);

#[device]
impl<T> Drop for Both<T> {
    fn drop(&mut self) {
        mem::swap(&mut self.0, &mut self.1);
    }
}

#[device]
enum Holder {
    Empty,
    One(Note),
    Two { first: Note, second: Note },
}

#[device]
fn second((_, kept): (Note, Note), _: Note, last: Note) -> Note {
    last.look();
    kept
}

#[device]
struct Countdown(Note, u8);

#[device]
impl Iterator for Countdown {
    type Item = Note;

    fn next(&mut self) -> Option<Note> {
        self.1 = self.1.checked_sub(1)?;
        Some(Notes(self.0.history).new(20 + self.1 as u64))
    }
}

#[device]
struct Nest(Note);

#[device]
impl Drop for Nest {
    fn drop(&mut self) {
        if let Some(number) = self.0.number.checked_sub(1) {
            Nest(Notes(self.0.history).new(number));
        }
    }
}

#[device]
fn descend(notes: Notes, depth: u8) -> Option<u64> {
    let note = notes.new(depth as u64);
    descend(notes, depth.checked_sub(1)?).or(Some(note.look()))
}

agree! {
    fn a_failed_let_drops_what_it_borrows_before_its_else(path: u8) {
        history(|notes| {
            let (Some(kept), true) = &(notes.new(1).unless(path & 1 == 0), notes.new(2).look() > u64::from(path & 6)) else {
                return Some(notes.new(3).look());
            };
            Some(kept.look())
        })
    }

    fn a_print_and_an_inclusive_range_keep_no_temporary(path: u8) {
        history(|notes| {
            let _pair = (print!("{}", ["", ""][notes.new(1).look() as usize]), notes.new(2));
            let _inclusive = &notes.new(3)..=&notes.new(4);
            let _exclusive = &notes.new(5)..&notes.new(6);
            Some(notes.new(path.into()).look())
        })
    }

    fn scopes_jumps_and_moves(path: u8) {
        history(|notes| {
            let mut first = notes.new(1);
            let late;
            let pair = (notes.new(2), notes.new(3));
            for round in 0..3 {
                let inner = notes.new(10 + round as u64);
                match (path >> round) % 4 {
                    0 => continue,
                    1 => break,
                    2 => first = inner,
                    _ => { inner.look(); }
                }
            }
            if path & 16 != 0 {
                late = pair.1;
                late.look();
            }
            if path & 32 != 0 {
                drop(first);
                return None;
            }
            let _ = notes.new(4);
            notes.new(5);
            Some(first.look())
        })
    }

    fn temporaries_and_operands(path: u8) {
        history(|notes| {
            let sum = notes.new(1).look() + notes.new(2).look();
            if notes.new(3).look() > sum || notes.new(4).look() > (path % 8) as u64 {
                notes.new(5).look();
            }
            let pair = (notes.new(6), notes.new(7).unless(path & 8 != 0)?);
            let kept = second(pair, notes.new(8), notes.new(9).unless(path & 16 != 0)?);
            let Some(other) = notes.new(10).unless(notes.new(11).look() > (path % 16) as u64) else {
                return Some(kept.look());
            };
            let (taken, _) = (other, notes.new(12));
            Some(taken.look() + notes.new(13).look())
        })
    }

    fn patterns_move_only_when_they_match(path: u8) {
        history(|notes| {
            let holder = match path % 3 {
                0 => Holder::Empty,
                1 => Holder::One(notes.new(1)),
                _ => Holder::Two { second: notes.new(2), first: notes.new(3) },
            };
            match (holder, notes.new(4).unless(path & 4 != 0)) {
                (Holder::One(note), Some(_)) if path & 8 != 0 => note.look(),
                (Holder::Two { second, .. }, None) => second.look(),
                (_, Some(note)) => note.look(),
                _ => 0,
            };
            if let Some(note) = notes.new(5).unless(notes.new(6).look() > (path >> 4) as u64) {
                note.look();
            } else {
                notes.new(7).look();
            }
            None
        })
    }

    fn a_let_extends_some_temporaries_and_moves_only_what_it_binds(path: u8) {
        history(|notes| {
            let number = &notes.new(1).number;
            let _ = Some((0, &notes.new(2)));
            let Note { number: ref other, .. } = notes.new(notes.new(3).look() + 1);
            let pair = (notes.new(5), notes.new(6));
            let (mut first, _): (Note, Note) = pair;
            (first, _) = (notes.new(7), notes.new(8));
            let _ = (for _ in 0..notes.new(path as u64 % 2).number {}, first.look());
            Some(notes.new(9)).xor((path > 1).then(|| notes.new(10)));
            let mut forgotten = mem::MaybeUninit::new(None);
            // SAFETY: it has a value.
            unsafe { *forgotten.assume_init_mut() = Some(notes.new(11)) };
            Some(number + other)
        })
    }

    fn a_drop_can_recur(depth: u8) {
        history(|notes| {
            drop(Nest(notes.new(depth as u64 % 5)));
            None
        })
    }

    fn a_pointer_drops_in_place(path: u8) {
        history(|notes| {
            let mut row = [notes.new(1), notes.new(2), notes.new(3)];
            let mut pair = (Both(notes.new(4), notes.new(5)), notes.new(6).unless(path & 4 != 0));
            let mut numbers = [path; 4];
            // SAFETY: what is dropped is then forgotten.
            unsafe {
                std::ptr::drop_in_place(&mut row[path as usize % 4..]);
                (&raw mut pair).drop_in_place();
                std::ptr::drop_in_place(&mut numbers[path as usize % 4..]);
            }
            mem::forget((row, pair));
            let needs = [mem::needs_drop::<Holder>(), mem::needs_drop::<[u8]>(), mem::needs_drop::<[Note; 0]>()];
            Some(needs.iter().fold(numbers[3] as u64, |bits, needs| 2 * bits + *needs as u64))
        })
    }

    fn containers_and_what_core_does_with_them(path: u8) {
        history(|notes| {
            let both = Both(notes.new(1), notes.new(2));
            let mut slots = [None, Some(both.0.clone()), None];
            slots[path as usize % 3] = Some(notes.new(3));
            let taken = slots[(path >> 2) as usize % 3].take().unwrap_or(notes.new(4));
            let mut kept = notes.new(5);
            mem::forget(mem::replace(&mut kept, taken));
            for note in Countdown(notes.new(6), path >> 6) {
                if note.look() == 21 {
                    break;
                }
            }
            let look = || kept.look();
            Some(look()).filter(|_| path & 16 != 0).or(descend(notes, path % 8))
        })
    }
}

#[device]
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u64);

#[device]
impl Drop for Rank {
    fn drop(&mut self) {}
}

#[device]
struct Unmarked(u32);

impl Drop for Unmarked {
    fn drop(&mut self) {}
}

refused! {
    fn an_unmarked_drop_is_refused(out) {
        let guard = Unmarked(1);
        out[0] = guard.0;
    } => "the `Drop` of `Unmarked` is not device code" at [];

    fn a_closure_cannot_own_one(out) {
        let note = Notes(out.as_mut_ptr().cast()).new(1);
        let _look = move || note.look(); // refused: closure
    } => "into a closure that moves it" at ["closure"];

    fn an_iterator_of_cores_cannot_own_one(out) {
        let note = Notes(out.as_mut_ptr().cast()).new(1);
        [note].into_iter().count(); // refused: iterator
    } => "cannot follow a value with a `Drop`" at ["iterator"];

    fn a_temporary_cannot_outlast_its_branch(out) {
        let notes = Notes(out.as_mut_ptr().cast());
        let note = if out.len() > 1 { &notes.new(1) } else { &notes.new(2) };
        note.look();
    } => "cannot keep it for as long as Rust does" at [];

    fn a_temporary_is_not_extended_through_a_path(out) {
        let _note = <Option<&Note>>::Some(&Notes(out.as_mut_ptr().cast()).new(1));
    } => "cannot keep it for as long as Rust does" at [];

    fn the_rest_of_an_array_has_no_order(out) {
        let notes = Notes(out.as_mut_ptr().cast());
        let [_, _middle, _] = [notes.new(1), notes.new(2), notes.new(3)];
    } => "several elements of an array" at [];

    fn core_cannot_discard_one(out) {
        let notes = Notes(out.as_mut_ptr().cast());
        let _ = [Rank(0)].binary_search_by_key(&Rank(1), |_| Rank(notes.new(1).number));
    } => "cannot follow a value with a `Drop`" at [];

    fn core_cannot_overwrite_one(out) {
        let mut note = Some(Notes(out.as_mut_ptr().cast()).new(1));
        std::cell::Cell::from_mut(&mut note).set(None); // refused: set
    } => "that overwrites it" at ["set"];
}
