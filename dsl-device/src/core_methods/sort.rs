//! Sorting, in place.
//!
//! A short slice is sorted by insertion, as in `core`. If its length is known the loops unroll, and
//! its elements stay in registers. A longer one gets a heapsort, which needs no stack.

use super::*;
use std::cmp::Ordering;

/// The most elements that are sorted by insertion.
const SHORT: usize = 20;

type IsLess<'a> = &'a mut dyn FnMut(&Any, &Any) -> bool;

#[core_methods([T])]
pub trait SortMethods<T> {
    fn sort_unstable(&mut self)
    where
        T: Ord,
    {
        sort(self, &mut |a, b| *a < *b);
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        sort(self, &mut |a, b| compare(a, b).is_lt());
    }

    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        sort(self, &mut |a, b| key(a) < key(b));
    }

    fn select_nth_unstable(&mut self, index: usize) -> (&mut [T], &mut T, &mut [T])
    where
        T: Ord,
    {
        select(self, index, &mut |a, b| *a < *b)
    }

    fn select_nth_unstable_by<F: FnMut(&T, &T) -> Ordering>(
        &mut self,
        index: usize,
        compare: F,
    ) -> (&mut [T], &mut T, &mut [T]) {
        select(self, index, &mut |a, b| compare(a, b).is_lt())
    }

    fn select_nth_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(
        &mut self,
        index: usize,
        key: F,
    ) -> (&mut [T], &mut T, &mut [T]) {
        select(self, index, &mut |a, b| key(a) < key(b))
    }
}
impl<T> SortMethods<T> for [T] {}

#[library]
fn sort(items: &mut [Any], is_less: IsLess) {
    if items.len() > SHORT {
        return heapsort(items, is_less);
    }
    for next in 1..items.len() {
        for moves in 0..next {
            let at = next - moves;
            if !is_less(&items[at], &items[at - 1]) {
                break;
            }
            items.swap(at, at - 1);
        }
    }
}

/// One loop both builds the heap and empties it, so that the comparison is inlined only twice.
#[library]
fn heapsort(items: &mut [Any], is_less: IsLess) {
    let mut unordered = items.len() / 2;
    let mut size = items.len();
    while size > 1 {
        if unordered > 0 {
            unordered -= 1;
        } else {
            size -= 1;
            items.swap(0, size);
        }
        let mut parent = unordered;
        while 2 * parent + 1 < size {
            let mut child = 2 * parent + 1;
            if child + 1 < size && is_less(&items[child], &items[child + 1]) {
                child += 1;
            }
            if !is_less(&items[parent], &items[child]) {
                break;
            }
            items.swap(parent, child);
            parent = child;
        }
    }
}

/// The least and the greatest element are found in one pass, and any other by sorting.
#[library]
fn select<'a>(
    items: &'a mut [Any],
    index: usize,
    is_less: IsLess,
) -> (&'a mut [Any], &'a mut Any, &'a mut [Any]) {
    let length = items.len();
    assert!(
        index < length,
        "partition_at_index index {index} greater than length of slice {length}"
    );
    let is_last = index == length - 1;
    if index == 0 || is_last {
        let mut best = 0;
        for other in 1..length {
            let lower = if is_last { best } else { other };
            let upper = if is_last { other } else { best };
            if is_less(&items[lower], &items[upper]) {
                best = other;
            }
        }
        items.swap(best, index);
    } else {
        sort(items, is_less);
    }
    let (before, rest) = items.split_at_mut(index);
    let (chosen, after) = rest.split_at_mut(1);
    (before, &mut chosen[0], after)
}
