//! References, slices, coercions and raw pointers.

use warpsmith::prelude::*;

#[device]
struct Cursor<'a> {
    rest: &'a [u32],
    total: &'a mut u32,
}

#[device]
impl<'a> Cursor<'a> {
    fn advance(&mut self) -> Option<&'a u32> {
        let (first, rest) = self.rest.split_first()?;
        self.rest = rest;
        *self.total += first;
        Some(first)
    }
}

#[device]
fn larger<'a>(a: &'a mut u32, b: &'a mut u32) -> &'a mut u32 {
    if *a > *b { a } else { b }
}

#[device]
fn total(items: &[u32]) -> u32 {
    items.iter().fold(0, |total, item| total * 3 + item)
}

#[device]
fn skip<T>(items: &mut &[T], count: usize) {
    *items = &items[count.min(items.len())..];
}

#[device]
fn promoted(which: bool) -> &'static [u32] {
    if which { &[1, 2, 3] } else { &[1 + 3] }
}

#[device]
fn length<T: ?Sized + Measure>(value: &T) -> usize {
    value.measure()
}

#[device]
trait Measure {
    fn measure(&self) -> usize;
}

#[device]
impl<T> Measure for [T] {
    fn measure(&self) -> usize {
        self.len()
    }
}

agree! {
    fn a_write_through_a_reference_is_kept(a: u32, i: usize) {
        let (mut items, mut pair) = ([1, 2, 3, 4], (a, [a, 0]));
        let item = &mut items[i % 4];
        *item += a;
        let again = &mut *item;
        *again *= 2;
        *item += 1;
        let field = &mut pair.1;
        field[i % 2] ^= 5;
        let mut outer = &mut pair.0;
        **(&mut outer) += 7;
        (items, pair)
    }

    fn a_reference_is_to_one_of_several_places(a: u32, b: u32) {
        let (mut x, mut y, mut items, mut pair) = (a, b, [a, 5], (1, 2));
        *larger(&mut x, &mut y) += 100;
        let chosen = match a % 4 {
            0 => &mut x,
            1 => &mut items[b as usize % 2],
            2 => &mut pair.1,
            _ => &mut 0,
        };
        *chosen += 1000;
        let read = if b > 3 { &y } else { &77 };
        (x, y, items, pair, *read)
    }

    fn references_change_places_in_a_loop(a: u32, n: u8) {
        let (mut first, mut second) = ([a, 1, 2], [0; 3]);
        let (mut from, mut to) = (&mut first, &mut second);
        for _ in 0..n % 5 {
            for i in 0..3 {
                to[i] = from[i] + from[(i + 1) % 3];
            }
            std::mem::swap(&mut from, &mut to);
        }
        let (mut best, mut found) = (&0, None);
        for item in from.iter() {
            if item > best {
                (best, found) = (item, Some(item));
            }
        }
        (*best, found.copied(), first, second)
    }

    fn a_reference_to_a_loops_variable_is_fresh_each_round(a: u32, n: u8) {
        let (mut kept, mut total) = (a, 0);
        for i in 0..u32::from(n % 6) {
            let mut fresh = i;
            let target = if (a + i) % 2 == 0 { &mut fresh } else { &mut kept };
            *target += 10;
            total = total * 7 + fresh;
        }
        (kept, total)
    }

    fn references_are_kept_in_structs_and_arrays(a: u32, i: usize) {
        let (items, mut sum, mut x, mut y) = ([a, 2, 3, 4], 0, 1, 2);
        let mut cursor = Cursor { rest: &items, total: &mut sum };
        let mut last = None;
        while let Some(item) = cursor.advance()
            && *item as usize != i
        {
            last = Some(item);
        }
        let targets = [&mut x, &mut y];
        *targets[i % 2] += a;
        let slices: [&[u32]; 3] = [&items, &[], &items[1..3]];
        (last.copied(), cursor.rest.len(), sum, x, y, total(slices[i % 3]))
    }

    fn references_coerce_at_calls_lets_arms_and_assignments(a: u32, i: usize) {
        let (mut short, long) = ([a, 1], [2, a, 4]);
        let mut slice: &[u32] = &&short[..];
        let first = total(slice) + total(&&&long[..]);
        if i > 2 {
            slice = &long;
        }
        let arm: &[u32] = match i % 3 {
            0 => &short,
            1 => &long,
            _ => &long[1..],
        };
        let (pair, deep): ((&[u32], u8), &u32) = ((&long, 1), &&&a);
        let option: Option<&[u32]> = if i > 1 { Some(&long) } else { Some(&short) };
        let late: &[u32];
        late = &long;
        let results = [
            first,
            total(slice),
            total(arm),
            total(pair.0),
            *deep,
            option.map_or(0, total),
            total(late),
            total(promoted(i > 3)),
        ];
        (results, total(&mut short), length(&long[..i % 4]))
    }

    fn a_coerced_reference_is_copied_out_once(a: u32, pick: bool) {
        let (inner, other) = (&a, 5);
        let late: &u32;
        late = &inner;
        let block: &u32 = {
            let near = &other;
            &near
        };
        let both: &u32 = if pick { &inner } else { &&other };
        ([*late, *block, *both])[usize::from(pick)..].contains(&1)
    }

    fn empty_slices_are_replaced_by_full_ones(a: u32, i: usize) {
        let (items, mut last): (_, &[u32]) = ([a, 2, 3], &[]);
        let mut slices: [&[u32]; 3] = [&[]; 3];
        slices[i % 3] = &items[1..];
        for at in 0..i % 3 {
            slices[at] = last;
            last = &items[at..];
        }
        (slices.map(total), total(last), total(if a > 2 { &[] } else { &items }))
    }

    fn sub_slices_check_their_bounds(i: usize, j: usize) {
        let items = [1, 2, 3, 4, 5, 6, 7];
        (total(&items[i..j]), total(&items[i..=j]), total(&items[j..][..i]), total(&items[..=i][..]), items[1..][j])
    }

    fn get_refuses_what_indexing_would(i: usize, j: usize) {
        let mut items = [1, 2, 3, 4, 5];
        if let Some(part) = items.get_mut(i..j) {
            part.reverse();
        }
        let part = &items[..j % 6];
        (
            items.get(i..=j).map(total),
            items.get(j..).map(total),
            items.get(..=i).map(total),
            part.first().copied(),
            part.last().copied(),
            part.get(i).copied(),
            part.split_last().map(|(last, rest)| last + total(rest)),
            part.is_empty(),
        )
    }

    fn slices_swap_split_fill_and_copy(i: usize, j: usize, a: u32) {
        let mut items: [u32; 8] = std::array::from_fn(|index| a + index as u32);
        items.swap(i, j);
        let (front, back) = items.split_at_mut(i);
        front[..j.min(i)].fill(9);
        back[..2].copy_from_slice(&[1, 2, 3][..j % 4]);
        let mut rest = &items[..];
        skip(&mut rest, j);
        (items, items.contains(&7), total(rest), items.split_at(j).1.len(), items.map(|item| item as u8 > 3))
    }

    fn slices_become_arrays(a: u32, i: usize) {
        let mut items = [a, 1, 2, 3, 4];
        let copy: Option<[u32; 2]> = items[i % 6..].try_into().ok();
        if let Ok(view) = <&mut [u32; 3]>::try_from(&mut items[..i % 6]) {
            view[2] = 9;
        }
        let (pairs, rest) = items.as_chunks::<2>();
        (
            copy,
            pairs[i % 2],
            rest.len(),
            total(pairs.as_flattened()),
            u32::from_le_bytes(a.to_be_bytes()[..4].try_into().unwrap()),
        )
    }

    fn more_slice_methods_match_core(a: u32, i: usize) {
        let mut items = [a, 1, 2, 3, 4];
        let (starts, ends) = (items.starts_with(&[1, 1][..i % 3]), items[..i % 6].ends_with(&[2, 3]));
        items.rotate_left(i % 6);
        items[1..].rotate_right(i % 3);
        items[..2].clone_from_slice(&[a, 8]);
        (
            starts,
            ends,
            items,
            items.split_at_checked(i).map(|(front, _)| total(front)),
            items.each_ref().map(|item| item + 1),
        )
    }

    fn raw_pointers_read_and_write(a: u32, i: usize) {
        let (mut items, mut x) = ([a, 2, 3, 4], 5u32);
        let (start, single) = (items.as_mut_ptr(), &raw mut x);
        // SAFETY: each access is inside `items` or `x`.
        unsafe {
            *start.add(i % 4) += 1;
            single.write(start.cast::<u8>().add(1).read().into());
            let other: *const u32 = if i > 2 { single } else { start };
            (*other, other == start, other.is_null(), *items.get_unchecked(i % 4), x)
        }
    }
}

/// Long enough for the compiler to remember its results.
#[device]
fn weighted(values: &[u32; 12], last: Option<&u32>) -> u32 {
    let mut sum = 0;
    #[unroll]
    for (index, value) in values.iter().enumerate() {
        sum += index as u32 * value;
    }
    last.map_or(sum, |last| *last)
}

agree! {
    fn a_repeated_call_sees_what_has_changed(a: u32) {
        let (mut values, mut last, mut results) = ([1; 12], a, [0; 9]);
        #[unroll]
        for round in 0..3 {
            results[3 * round] = weighted(&values, None);
            results[3 * round + 1] = weighted(&[2; 12], Some(&last));
            results[3 * round + 2] = weighted(&[2; 12], None);
            (values[5], last) = (values[5] + 1, last ^ 9);
        }
        results
    }
}
