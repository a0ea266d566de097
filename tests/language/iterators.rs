//! Iterators, `Option` and `Result`.

use warpsmith::prelude::*;

/// Depends on every item and on their order.
#[device]
fn digest<T: Scalar>(items: impl IntoIterator<Item = T>) -> u64 {
    let mut digest = 1;
    for item in items {
        digest = digest * 1009 + item.cast::<u64>();
    }
    digest
}

#[device]
#[derive(Clone)]
struct Collatz(u32);

#[device]
impl Iterator for Collatz {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let current = self.0;
        self.0 = if current % 2 == 0 {
            current / 2
        } else {
            3 * current + 1
        };
        (current > 1).then_some(current)
    }
}

/// Counts down, and replaces one of `Iterator`'s own methods.
#[device]
struct Span(u8, u8);

#[device]
impl Iterator for Span {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        (self.0 < self.1).then(|| {
            self.0 += 1;
            self.0 - 1
        })
    }

    fn count(self) -> usize {
        1000
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let length = self.1.saturating_sub(self.0).into();
        (length, Some(length))
    }
}

#[device]
impl DoubleEndedIterator for Span {
    fn next_back(&mut self) -> Option<u8> {
        (self.0 < self.1).then(|| {
            self.1 -= 1;
            self.1
        })
    }
}

#[device]
impl ExactSizeIterator for Span {}

#[device]
struct Bag([u32; 3]);

#[device]
impl<'a> IntoIterator for &'a Bag {
    type Item = &'a u32;
    type IntoIter = std::iter::Rev<std::slice::Iter<'a, u32>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().rev()
    }
}

/// A user's adapter, around any iterator.
#[device]
struct Pairs<I>(I);

#[device]
impl<I: Iterator> Iterator for Pairs<I> {
    type Item = (I::Item, I::Item);

    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.0.next()?))
    }
}

agree! {
    fn ranges_reach_the_ends_of_their_type(a: i8, b: i8, step: u8) {
        let step = usize::from(step).max(1);
        [
            digest(a..b),
            digest(a..=b),
            digest((a..b).rev()),
            digest((a..=b).rev()),
            digest((a..b).step_by(step)),
            digest((a..=b).step_by(step)),
            digest((a..b).step_by(step).rev()),
            digest((a..=b).step_by(step).rev()),
            digest((a..b).rev().step_by(step)),
            digest((i32::from(a)..).step_by(step).take(3)),
            (a..=b).count() as u64,
        ]
    }

    fn a_long_step_costs_one_round(a: u64, step: usize) {
        let step = step.max(1);
        [
            digest((a..u64::MAX).step_by(step).take(3)),
            digest((a..=u64::MAX).step_by(step).take(3)),
            digest((0..a).rev().step_by(step).take(3)),
            digest((0..=a).rev().skip(step).take(2)),
            digest((0..a).enumerate().skip(step).step_by(step).take(2).map(|(i, x)| i as u64 + x)),
            digest((1u64..).skip(step / 4).take(1)),
        ]
    }

    fn a_zero_step_or_size_panics(step: usize, which: u8) {
        match which % 3 {
            0 => (0..9).step_by(step).count(),
            1 => [1, 2].chunks_exact(step).count(),
            _ => [1, 2].windows(step).count(),
        }
    }

    fn ranges_are_values(a: u8, b: u8, x: u8) {
        let (mut open, mut closed) = (a..b, a..=b);
        let taken = (open.next(), open.next_back(), closed.nth(x.into()), closed.next_back());
        (
            taken,
            open.start,
            open.end,
            open.len(),
            closed.is_empty(),
            (a..b).contains(&x),
            (a..=b).contains(&x),
            (0.0..2.5).contains(&f32::from(x)),
        )
    }

    fn adapters_chain(n: usize, k: usize, a: u32) {
        let (items, k) = (&[a, 1, 4, 1, 5, 9, 2][..n % 8], k % 9);
        [
            digest(items.iter().copied().skip(k).take(3)),
            digest(items.iter().rev().enumerate().map(|(i, x)| i as u32 * x)),
            digest(items.iter().enumerate().rev().map(|(i, x)| i as u32 * x)),
            digest(items.iter().zip(1..).filter(|&(x, i)| x % 2 != i % 3).map(|(x, i)| x * i)),
            digest(items.iter().zip(0..k).rev().map(|(&x, i)| x + i as u32)),
            digest(items.iter().cloned().take(k).rev()),
            digest(items.iter().cloned().skip(k).rev()),
            digest(items.iter().map(|x| x + 1).skip(k).step_by(2).rev()),
            digest(items.iter().chain(&[7, 8]).chain(Some(&a)).rev().skip(k).copied()),
            digest(items.iter().filter_map(|x| x.checked_sub(2)).take_while(|&x| x != 7)),
            digest(std::iter::zip(items, [3, 4]).map(|(x, y)| x * y)),
        ]
    }

    fn more_adapters_chain(n: usize, a: u32) {
        let items = &[a, 1, 4, 1, 5, 9, 2][..n % 8];
        (
            digest(items.iter().copied().skip_while(|&x| x < 4)),
            digest(items.iter().flat_map(|&x| 0..x % 3)),
            digest([Some(a), None, items.first().copied()].into_iter().flatten()),
            digest([[a, 1], [2, 3]].iter().flatten().copied()),
            items.iter().find_map(|x| x.checked_sub(4)),
            items.iter().copied().enumerate().min_by_key(|&(_, x)| x),
            items.iter().copied().enumerate().max_by_key(|&(_, x)| x % 4),
            digest(std::iter::once(a).chain(std::iter::repeat(3).take(n % 3))),
        )
    }

    fn consumers_give_what_core_gives(n: usize, a: u32, x: f32) {
        let items = &[a, 1, 4, 1, 5, 9, 2][..n % 8];
        let floats = [x, 1e8, -0.0, 1.5];
        let mut rest = items.iter();
        (
            (
                items.iter().sum::<u32>(),
                items.iter().product::<u32>(),
                floats[..n % 5].iter().sum::<f32>(),
                items.iter().fold(0u8, |s, &x| s * 3 ^ x as u8),
            ),
            (
                items.iter().any(|&x| x == 5),
                items.iter().all(|&x| x < 9),
                items.iter().position(|&x| x == 1),
                items.iter().find(|x| **x > 3).copied(),
            ),
            (
                items.iter().min().copied(),
                items.iter().copied().max(),
                items.iter().last().copied(),
                items.iter().copied().reduce(|a, b| a - b),
            ),
            (
                items.iter().enumerate().min_by(|a, b| a.1.cmp(b.1)).map(|p| p.0),
                items.iter().enumerate().max_by(|a, b| (a.1 % 4).cmp(&(b.1 % 4))).map(|p| p.0),
            ),
            (
                rest.any(|&x| x == 4),
                rest.by_ref().take(1).count(),
                rest.len(),
                rest.clone().next().copied(),
                rest.next().copied(),
            ),
        )
    }

    fn closures_in_adapters_run_lazily_and_in_order(n: u8, k: u8) {
        let (mut mapped, mut tested, mut seen) = (0, 0, 0u32);
        let found = (0..n % 9)
            .map(|x| {
                mapped += 1;
                x * 2
            })
            .skip(1)
            .filter(|x| {
                tested += 1;
                x % 3 != 0
            })
            .take(usize::from(k % 4))
            .last();
        let _ = (0..n).map(|_| mapped += 100);
        (0..n % 4).rev().for_each(|x| seen = seen * 10 + u32::from(x));
        (found, mapped, tested, seen)
    }

    fn slices_are_changed_through_iterators(n: usize, size: usize, a: u32) {
        let (mut items, size) = ([a, 1, 2, 3, 4, 5, 6], size % 4 + 1);
        for (i, item) in items.iter_mut().enumerate().skip(n % 8) {
            *item += i as u32;
        }
        for chunk in items[..n % 8].chunks_exact_mut(size) {
            chunk[0] += chunk[size - 1];
        }
        for (chunk, factor) in items.chunks_mut(size).rev().zip([2, 3]) {
            chunk.iter_mut().for_each(|item| *item *= factor);
        }
        for item in &mut items {
            *item ^= 1;
        }
        let mut chunks = items.chunks_exact(size);
        (
            items,
            digest(items[n % 8..].windows(size).map(|w| w[0] * w[size - 1])),
            chunks.next_back().map(|c| c[0]),
            chunks.remainder().len(),
            chunks.len(),
        )
    }

    fn long_arrays_are_iterated_by_value(a: u32, n: usize) {
        let items: [(u32, bool); 40] = std::array::from_fn(|i| (a * i as u32, i % 3 == 0));
        let mut total = 0;
        for (value, keep) in items.into_iter().skip(n % 50) {
            total += if keep { value } else { 1 };
        }
        (total, items.iter().filter(|item| item.1).count(), items.map(|item| item.0).iter().sum::<u32>())
    }

    fn a_users_iterator_has_the_adapters(a: u8, b: u8) {
        let (mut steps, bag) = (Collatz(u32::from(a % 20)), Bag([1, 2, b.into()]));
        let mut total = 0;
        for step in &mut steps {
            total += step;
            if step == 8 {
                break;
            }
        }
        for item in &bag {
            total = total * 10 + item;
        }
        (
            (
                total,
                steps.clone().next(),
                steps.count(),
                Collatz(7).max(),
                Collatz(6).skip(usize::from(b % 12)).sum::<u32>(),
            ),
            digest(Pairs(Collatz(9).zip(Span(a, b))).map(|((x, _), (_, y))| x + u32::from(y))),
            (digest(Span(a, b).rev().step_by(9)), Span(a, b).count()),
            digest(Pairs(bag.0.iter().map(|x| x + 1)).map(|(x, y)| x * y)),
        )
    }

    fn a_users_iterator_tells_its_length(a: u8, b: u8) {
        (Span(a, b).len(), digest(Span(a, b).enumerate().rev().map(|(i, x)| i * usize::from(x))))
    }

    fn option_methods_match_core(a: u8, b: u8) {
        let (x, y) = (a.checked_sub(2), b.checked_mul(2));
        let (mut taken, mut replaced) = (x, y);
        if let Some(inner) = replaced.as_mut() {
            *inner += 1;
        }
        (
            [x.is_some(), x.is_none(), x.is_some_and(|x| x > 3), x.is_none_or(|x| x > 3), x == y, x == Some(0)],
            [
                x.unwrap_or(b),
                x.unwrap_or_else(|| b + 1),
                x.unwrap_or_default(),
                x.map_or(9, |x| x + 1),
                x.map_or_else(|| b, |x| x + 1),
            ],
            [
                x.map(|x| x / 2),
                x.and(y),
                x.and_then(|x| x.checked_add(b)),
                x.filter(|x| x % 2 == 1),
                x.or(y),
                x.or_else(|| y),
                x.as_ref().copied(),
                x.map(|_| y).flatten(),
            ],
            (x.zip(y), x.ok_or(b), x.ok_or_else(|| -1), taken.take(), taken, replaced.replace(a), replaced),
        )
    }

    fn more_option_and_result_methods_match_core(a: u8, b: u8) {
        let (x, y) = (a.checked_sub(2), b.checked_mul(2));
        let (mut first, mut second, mut result) = (x, y, x.ok_or(b));
        *first.get_or_insert(7) += 1;
        *second.get_or_insert_with(|| a) += 1;
        if let Err(error) = result.as_mut() {
            *error += 1;
        }
        (
            x.xor(y),
            first,
            second,
            result.as_ref().map(|x| x + 1).map_err(|e| *e),
            result.is_err_and(|e| e > 2),
            digest(x.iter().copied()),
            *first.insert(b),
            result.unwrap_err(),
        )
    }

    fn result_methods_match_core(a: u8, b: u8) {
        let (x, y) = (a.checked_sub(2).ok_or(-1i16), if b > 3 { Ok(b) } else { Err(i16::from(b)) });
        (
            [x.is_ok(), x.is_err(), x.is_ok_and(|x| x > 3), x == y, x < y],
            [
                x.unwrap_or(b),
                y.unwrap_or_else(|e| e as u8),
                x.unwrap_or_default(),
                x.map_or(9, |x| x + 1),
                y.map_or_else(|e| e as u8, |x| x + 1),
            ],
            [
                x.map(|x| x / 2),
                y.map_err(|e| e * 2),
                x.and(y),
                x.and_then(|_| y),
                x.or(y),
                x.or_else(|e| y.map_err(|f| e + f)),
            ],
            (y.ok(), y.err()),
        )
    }
}
