//! Users' types among `core`'s iterators and traits.

use std::iter::{self, Product, Rev, Sum};
use std::ops::{Add, Index, IndexMut};
use std::slice::Iter;
use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy)]
struct Mass(u32);

#[device]
impl Sum for Mass {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self(1), |total, item| Self(total.0 + item.0))
    }
}

#[device]
impl<'a> Sum<&'a Self> for Mass {
    fn sum<I: Iterator<Item = &'a Self>>(items: I) -> Self {
        Self(items.copied().sum::<Self>().0 * 2)
    }
}

#[device]
impl Product<Mass> for u32 {
    fn product<I: Iterator<Item = Mass>>(items: I) -> Self {
        items.map(|item| item.0 + 1).product()
    }
}

/// Its `!=` is not the opposite of its `==`.
#[device]
#[allow(clippy::partialeq_ne_impl)]
impl PartialEq for Mass {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn ne(&self, other: &Self) -> bool {
        self.0 < other.0
    }
}

#[device]
impl Index<Mass> for [u32] {
    type Output = u32;

    fn index(&self, index: Mass) -> &u32 {
        &self[index.0 as usize % self.len()]
    }
}

#[device]
impl IndexMut<Mass> for [u32] {
    fn index_mut(&mut self, _: Mass) -> &mut u32 {
        &mut self[0]
    }
}

#[device]
impl Add<Iter<'_, u32>> for Mass {
    type Output = u32;

    fn add(self, items: Iter<'_, u32>) -> u32 {
        self.0 + items.sum::<u32>()
    }
}

#[device]
impl Add<Rev<Iter<'_, u32>>> for Mass {
    type Output = u32;

    fn add(self, items: Rev<Iter<'_, u32>>) -> u32 {
        self.0 * items.product::<u32>()
    }
}

#[device]
struct Pairs<I>(I);

#[device]
impl<I: Iterator<Item: Add<Output = I::Item>>> Iterator for Pairs<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        Some(self.0.next()? + self.0.next()?)
    }
}

#[device]
struct Layout<F>(F, u32);

#[device]
impl<F> Add<u32> for Layout<F> {
    type Output = Self;

    fn add(self, offset: u32) -> Self {
        Self(self.0, self.1 + offset)
    }
}

#[device]
impl<F: Fn(u32) -> usize> Index<u32> for Layout<F> {
    type Output = u32;

    fn index(&self, index: u32) -> &u32 {
        &[3, 5, 7][(self.0)(index + self.1) % 3]
    }
}

#[device]
fn scaled(by: u32) -> Layout<impl Fn(u32) -> usize> {
    Layout(move |index: u32| (index * by) as usize, 0)
}

#[device]
fn spread<T: Scalar>(items: &[T]) -> (T, T, T) {
    let (low, high) = (
        items.iter().copied().fold(T::MAX, T::min),
        items[0].max(items[1]),
    );
    (low.abs(), high, items.iter().sum())
}

#[device]
fn saturate<T: Float>(value: T) -> T {
    value.clamp(T::ZERO, T::ONE)
}

agree! {
    fn sum_and_product_go_to_the_impl_for_the_item(a: u32, n: u32) {
        let masses = [Mass(a), Mass(2)];
        let nested: Mass = (0..n % 4).map(|i| (0..i).map(|j| Mass(i + j)).sum::<Mass>()).sum();
        let (borrowed, owned): (Mass, Mass) = (masses.iter().sum(), masses.into_iter().sum());
        (borrowed.0, owned.0, nested.0, masses.into_iter().product::<u32>())
    }

    fn an_overridden_ne_is_used_where_core_uses_it(a: u32, b: u32) {
        let (a, b) = (Mass(a), Mass(b));
        ([a] != [b], [a] == [b], [a][..] == [b][..], (a, 1) != (b, 1), (a, 1) == (b, 1), Some(a) != Some(b))
    }

    fn an_index_of_slices_applies_to_arrays(a: u32) {
        let mut items = [4, 5, 6];
        items[Mass(1)] += a;
        (items[Mass(a)], items[1..][Mass(a)])
    }

    fn a_struct_that_holds_a_closure_has_its_traits(a: u32, n: u32) {
        let mut total = 0;
        for item in Pairs((0..n % 8).map(|i| i + a)) {
            total = total * 3 + item;
        }
        let nested: u32 = Pairs((0..n % 7).map(|i| Pairs((0..i).map(|j| j * a)).count() as u32)).sum();
        let mut layout = Layout(|index: u32| index as usize / 2, 0);
        for step in 0..n % 3 {
            layout = layout + step;
        }
        (total, nested, layout[a], (scaled(n) + 1)[a])
    }

    fn a_struct_can_hold_an_arrays_iterator(a: u32, b: u32) {
        let mut pending = None;
        if a > 1 {
            pending = Some(Pairs([a, b, 1, 2].into_iter()));
        }
        pending.and_then(|pairs| pairs.last())
    }

    fn zip_takes_no_item_that_core_leaves(a: u32, n: usize) {
        let (items, mut calls, mut total) = ([a, 1, 2], [0; 3], 0);
        let short = &items[..n % 4];
        for (x, y) in (0..5usize).map(|i| short[i]).zip(short) {
            total += x * y;
        }
        for _ in (0..5).filter(|_| { calls[0] += 1; true }).zip(short) {}
        for _ in (0..).map(|_| calls[1] += 1).zip(short) {}
        (0..).map(|_| calls[2] += 1).zip(short).for_each(drop);
        let (mut folded, mut stepped) = (items.iter(), items.iter());
        let count = folded.by_ref().zip(short).map(|_| ()).count();
        for _ in stepped.by_ref().zip(short) {}
        (total, calls, count, folded.len(), stepped.len())
    }

    fn zip_goes_on_beside_a_range_too_long_to_count(a: u32) {
        let doubled = || (0..a % 4).map(|i| i * 2);
        (doubled().zip(0..=u64::MAX).count(), doubled().zip(0..1u128 << 64).count())
    }

    fn an_impl_for_one_of_cores_iterators_is_not_taken_for_anothers(a: u32) {
        let items = [a, 2];
        (Mass(1) + items.iter(), Mass(1) + items.iter().rev())
    }

    fn nested_short_chains_are_not_all_unrolled(a: u32) {
        let innermost = |base: u32| (0..4).map(|m| base + m).sum::<u32>();
        let inner = |i: u32, j: u32| -> u32 {
            (0..16).map(|k| (0..16).map(|l| innermost((i ^ a) * j + k * l)).sum::<u32>()).sum()
        };
        if a == 7 { (0..16).map(|i| (0..16).map(|j| inner(i, j)).sum::<u32>()).sum() } else { 0u32 }
    }

    fn a_tile_at_a_dynamic_offset_is_unrolled(a: u8, b: i8) {
        let (mut total, mut items, at) = (0u32, [1u32; 8], usize::from(a % 8));
        #[unroll]
        for i in a..a + 4 {
            total = total * 3 + u32::from(i);
        }
        #[unroll]
        for (n, i) in (b - 1..=b + 1).rev().zip(0..).map(|(i, n)| (n, i)) {
            items[n] += i as u32;
        }
        #[unroll]
        for i in (a * 4..(a + 1) * 4).step_by(2) {
            total = total * 5 + u32::from(i);
        }
        #[unroll]
        for item in &mut items[at..at + 4] {
            *item += total;
        }
        items
    }

    fn iterators_come_from_functions(a: u32) {
        let mut left = a % 5;
        let countdown = iter::from_fn(|| { left = left.checked_sub(1)?; Some(left) });
        let halves = iter::successors(Some(a), |&n| (n > 1).then_some(n / 2));
        (countdown.chain(iter::empty()).sum::<u32>(), halves.count(), [1, a, 3, 2].iter().rposition(|&n| n == a))
    }

    fn sorted_slices_are_searched(a: u8, n: usize) {
        let table = [1u8, 2, 2, 2, 3, 7, 7, 128];
        let items = &table[..n % 9];
        (items.binary_search(&a), table.binary_search_by(|item| item.cmp(&a)), items.partition_point(|&item| item < a))
    }

    fn chunks_and_runs_are_taken_from_slices(a: usize, b: usize) {
        let mut items = [1u8, 2, 3, 4, 5, 6];
        items.copy_within(a % 4..4, b % 5);
        if let Some([first, _]) = items[a % 7..].last_chunk_mut() {
            *first = 9;
        }
        (items, items[b % 7..].first_chunk::<3>().copied())
    }

    fn a_slice_defaults_to_an_empty_one(a: u32, n: usize) {
        let mut items = [a, 1, 2];
        let mut rest = &mut items[..];
        let taken = std::mem::take(&mut rest);
        taken[n % 3] += rest.len() as u32 + 1;
        items.get(n % 6..).unwrap_or_default().iter().sum::<u32>()
    }

    fn a_search_that_finds_no_item_takes_none(items: u8, count: usize) {
        let mut calls = 0u32;
        let evens = (0u32..7).filter(|number| {
            calls += 1;
            number % 2 == 0
        });
        let mut pairs = evens.zip(0..items % 3).take(count % 4);
        let found = pairs.position(|(number, _)| number == 9);
        let next = pairs.next();
        (found, next, calls)
    }

    fn logarithms_take_any_base(a: i32, b: i32) {
        (a.ilog(b), a.ilog10())
    }

    fn generic_numbers_have_extremes_and_sums(a: i16, b: u8, x: f32) {
        (spread(&[a, -3]), spread(&[b, 3]), spread(&[x, 1.5]), spread(&[f16::from_f32(x), f16::ONE]), saturate(x))
    }
}
