//! The program's own `Deref` and `DerefMut`, wherever rustc calls them.

use std::ops::{Deref, DerefMut};
use warpsmith::prelude::*;

mod wrappers {
    use super::*;

    /// Counts the calls of `deref_mut`.
    #[device]
    pub struct Counted<T> {
        inner: T,
        /// Private, so that `.x` means that of the target.
        x: u32,
    }

    #[device]
    impl<T> Counted<T> {
        pub fn new(inner: T) -> Self {
            Self { inner, x: 0 }
        }

        pub fn count(&self) -> u32 {
            self.x
        }
    }

    #[device]
    impl<T> Deref for Counted<T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.inner
        }
    }

    #[device]
    impl<T> DerefMut for Counted<T> {
        fn deref_mut(&mut self) -> &mut T {
            self.x += 1;
            &mut self.inner
        }
    }
}

use wrappers::Counted;

#[device]
#[derive(Clone, Copy)]
struct Point {
    x: u32,
    y: u32,
}

#[device]
impl Point {
    fn sum(self) -> u32 {
        self.x + self.y
    }

    fn shift(&mut self) {
        self.x += self.y;
    }
}

#[device]
struct Prefix([u32; 4], usize);

#[device]
impl Deref for Prefix {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0[..self.1]
    }
}

#[device]
impl DerefMut for Prefix {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.0[..self.1]
    }
}

#[device]
impl Prefix {
    fn turn(&mut self) -> usize {
        self.reverse();
        self.len()
    }
}

#[device]
struct Name(bool);

#[device]
impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        if self.0 { "yes" } else { "no" }
    }
}

#[device]
fn weigh(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, value| sum * 3 + value)
}

#[device]
fn last(values: impl Deref<Target = [u32]>) -> Option<u32> {
    values.last().copied()
}

/// Counts the calls of `deref`.
#[device]
struct Watched<'a>(&'a std::cell::Cell<u32>, Point);

#[device]
impl Deref for Watched<'_> {
    type Target = Point;

    fn deref(&self) -> &Point {
        self.0.set(self.0.get() + 1);
        &self.1
    }
}

agree! {
    fn a_closure_derefs_what_it_only_matches(a: u32) {
        let calls = std::cell::Cell::new(a);
        let watched = Watched(&calls, Point { x: 1, y: 2 });
        let reference = &watched;
        (|| { let _ = watched.x; })();
        (|| { let Point { .. } = *watched; })();
        (move || match reference.y { _ => {} })();
        calls.get()
    }

    fn fields_and_methods(a: u32, b: u32) {
        let mut point = Counted::new(Point { x: a, y: b });
        point.x ^= point.y;
        point.shift();
        let before = point.sum();
        point.deref_mut().y ^= Deref::deref(&&b) + point.deref().x;
        let mut bump = || point.y += 1;
        bump();
        let read = || point.x + point.sum();
        let Point { x, .. } = *point;
        let mut number = Counted::new(a);
        *number += (*number).count_ones();
        (before, read(), x, point.count(), *number, number.count())
    }

    fn indices_and_coercions(a: u32, length: u8) {
        let mut prefix = Counted::new(Prefix([a, 1, 2, 3], length as usize % 5));
        let turned = prefix.turn();
        prefix[0] += 7;
        prefix.swap(0, turned - 1);
        let slice: &mut [u32] = &mut prefix;
        slice[turned / 2] *= 2;
        let array = Counted::new([a, 5]);
        let name: &str = &Name(a > 9);
        let sums = (weigh(&prefix), weigh(&prefix[1..]), weigh(&**prefix), array.iter().sum::<u32>());
        (sums, prefix.count(), name == "yes", last(Prefix([a; 4], turned)), last(&prefix[..1]))
    }

    fn pointers_behind_it(a: u32) {
        let mut values = [a, a];
        let [first, second] = &mut values;
        let mut parts = Counted::new((first, &raw mut *second));
        let copy: *mut u32 = parts.1;
        let after_copy = parts.count();
        // SAFETY: both point at `values`.
        unsafe { *parts.1 += *copy };
        *parts.0 += 2;
        let _ = std::mem::replace(parts.0, 3);
        (after_copy, parts.count(), values)
    }
}

#[device]
struct HalfMarked(u32);

#[device]
impl Deref for HalfMarked {
    type Target = u32;

    fn deref(&self) -> &u32 {
        &self.0
    }
}

impl DerefMut for HalfMarked {
    fn deref_mut(&mut self) -> &mut u32 {
        &mut self.0
    }
}

refused! {
    fn deref_does_not_stand_in_for_an_unmarked_deref_mut(out) {
        let mut value = HalfMarked(1);
        out[0] = *value;
        *value = 2; // refused: write
    } => "the `DerefMut` of `HalfMarked` is not device code" at ["write"];

    fn a_method_too_far_behind_is_refused(out) {
        let point = Counted::new(Counted::new(Counted::new(Point { x: 1, y: 2 })));
        out[0] = point.sum(); // refused: call
    } => "than device code can follow" at ["call"];
}
