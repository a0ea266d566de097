//! Closures, and functions as values.

use warpsmith::prelude::*;

#[device]
fn twice<T>(mut function: impl FnMut(T) -> T, value: T) -> T {
    let once = function(value);
    function(once)
}

#[device]
fn compose<A, B, C>(first: impl Fn(A) -> B, second: impl Fn(B) -> C) -> impl Fn(A) -> C {
    move |value| second(first(value))
}

#[device]
fn counter(mut count: u32) -> impl FnMut() -> u32 {
    move || {
        count += 1;
        count
    }
}

#[device]
fn reader(pair: &(u32, u32)) -> impl Fn(bool) -> u32 {
    |first| if first { pair.0 } else { pair.1 }
}

#[device]
fn bumper(items: &mut [u32]) -> impl FnMut(usize) {
    |index| items[index] += 1
}

#[device]
fn double<T: Scalar>(value: T) -> T {
    value + value
}

#[device]
fn evens(end: usize) -> impl Iterator<Item = usize> {
    (0..end).filter(|n| n % 2 == 0)
}

#[device]
fn first_four() -> impl Iterator<Item = u64> {
    0..4
}

#[device]
struct Scaled<F> {
    function: F,
    factor: u32,
}

#[device]
impl<F: Fn(u32) -> u32> Scaled<F> {
    fn at(&self, x: u32) -> u32 {
        (self.function)(x) * self.factor
    }
}

#[device]
#[derive(Clone, Copy)]
struct Metres(u32);

#[device]
struct Tagged<T>(T);

#[device]
impl Metres {
    fn feet(self) -> u32 {
        self.0 * 3
    }
}

agree! {
    fn a_closure_mutates_what_it_captures(a: u32, n: u8) {
        let (mut total, mut items, mut pair) = (0, [0; 3], (1, 2));
        let mut note = |x: u32| {
            total += x;
            items[x as usize % 3] += 1;
            pair.0 *= 2;
        };
        for i in 0..u32::from(n % 5) {
            if (a + i) % 3 != 0 {
                note(a ^ i);
            }
            pair.1 += 1;
        }
        let last = twice(
            |x| {
                total += 1;
                x * total
            },
            a,
        );
        (total, items, pair, last)
    }

    fn a_move_closure_has_its_own_copy(a: u32) {
        let (mut x, mut items) = (a, [1, 2]);
        let mut own = move || {
            x += 1;
            items[x as usize % 2] += 1;
            x + items[0]
        };
        x += 100;
        items[0] = 50;
        let first = own();
        let mut copy = own;
        (first, own(), own(), copy(), x, items)
    }

    fn closures_escape_the_function_that_made_them(a: u32, i: usize) {
        let (mut next, pair, mut items) = (counter(a), (a, 9), [0; 3]);
        for _ in 0..i % 4 {
            next();
        }
        let mut bump = bumper(&mut items);
        bump(i % 3);
        bump(1);
        drop(bump);
        let adder = |x: u32| move |y: u32| x + y;
        (next(), reader(&pair)(i > 2), items, compose(adder(a), |x| x as u8)(3), adder(1)(2))
    }

    fn a_closure_borrows_through_a_reference_that_then_changes(a: u32) {
        let (x, y) = (a, 2);
        let mut current = &x;
        let read = || *current;
        current = &y;
        let mut held = (&x, 1);
        let read_field = || *held.0;
        held.0 = &y;
        let items = [a, 1, 2];
        let mut rest = &items[..];
        let mut pop = || {
            let (first, others) = rest.split_first()?;
            rest = others;
            Some(*first)
        };
        let mut through_pattern = &items[..];
        let mut shorten = || {
            let ref mut slice = through_pattern;
            *slice = &slice[1..];
        };
        shorten();
        (read(), read_field(), *current + held.0, pop(), pop(), rest.len(), through_pattern.len())
    }

    fn a_closure_calls_a_method_that_changes_a_captured_slice(a: u32) {
        #[device]
        trait Pop {
            fn pop(&mut self) -> u32;
        }
        #[device]
        impl Pop for &[u32] {
            fn pop(&mut self) -> u32 {
                let first = self[0];
                *self = &self[1..];
                first
            }
        }
        let mut rest = &[a, 1, 2][..];
        let mut pop = || rest.pop();
        (pop(), pop(), rest.len())
    }

    fn closures_nest_and_call_each_other(a: u32, b: u32) {
        let mut calls = 0;
        let add = |x: u32| x + a;
        let mut both = |(x, y): (u32, u32), &z: &u32| -> u32 {
            let mut inner = || {
                calls += 1;
                add(x)
            };
            if y > 3 { inner() + inner() } else { z }
        };
        (both((1, b), &a), both((b, a), &7), calls, twice(&add, 1), (|| a)(), Scaled { function: add, factor: b }.at(2))
    }

    fn functions_and_constructors_are_values(a: u32, b: f32) {
        let (named, wrap) = (double::<u32>, Metres);
        (
            twice(double, b),
            named(a),
            Some(a).map(Metres).map(Metres::feet),
            wrap(a).0,
            [a, 1].map(Some),
            twice(f32::abs, b),
            [a, 2].map(u64::from).into_iter().reduce(Ord::max),
            Some(b).map(|b| Tagged(b)).map(|Tagged(value)| value),
        )
    }

    fn an_impl_trait_result_keeps_its_type(n: u8) {
        (evens(usize::from(n % 16)).sum::<usize>(), first_four().map(|x| x << 40).sum::<u64>())
    }

    fn a_closure_is_chosen_with_its_captures(a: u32, b: u32) {
        let mut chosen = if a > b { counter(a) } else { counter(b * 2) };
        let mut all = [counter(1), counter(a)];
        all[b as usize % 2]();
        (chosen(), all[0](), all[1]())
    }
}
