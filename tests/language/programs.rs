//! Programs in which several features meet.

use std::ops::{Index, Range};
use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy)]
enum Token<'a> {
    Number(u32),
    Word(&'a [u8]),
    Other,
}

#[device]
struct Lexer<'a> {
    rest: &'a [u8],
}

#[device]
impl<'a> Lexer<'a> {
    fn run(&mut self, keep: impl Fn(u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.rest.split_at(
            self.rest
                .iter()
                .position(|&byte| !keep(byte))
                .unwrap_or(self.rest.len()),
        );
        self.rest = rest;
        run
    }
}

#[device]
impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        Some(match self.rest.first()? {
            b'0'..=b'9' => Token::Number(
                self.run(|byte| matches!(byte, b'0'..=b'9'))
                    .iter()
                    .fold(0, |n, digit| n * 10 + u32::from(digit - b'0')),
            ),
            b'a'..=b'z' => Token::Word(self.run(|byte| (b'a'..=b'z').contains(&byte))),
            _ => {
                self.rest = &self.rest[1..];
                Token::Other
            }
        })
    }
}

#[device]
fn sort_by_key<T: Copy, K: PartialOrd>(items: &mut [T], key: impl Fn(&T) -> K) {
    for i in 1..items.len() {
        let mut j = i;
        while j > 0 && key(&items[j - 1]) > key(&items[j]) {
            items.swap(j - 1, j);
            j -= 1;
        }
    }
}

#[device]
#[derive(Clone, Copy, Default)]
struct Builder {
    width: Option<u32>,
    steps: [u8; 2],
}

#[device]
impl Builder {
    const WIDE: Self = Self {
        width: Some(64),
        steps: [1, 1],
    };

    fn width(mut self, width: impl Into<u32>) -> Self {
        self.width = Some(width.into());
        self
    }

    fn step(&mut self, at: usize) -> &mut Self {
        self.steps[at] += 1;
        self
    }
}

#[device]
struct View<'a, T> {
    items: &'a mut [T],
    rows: Range<usize>,
}

#[device]
impl<T> Index<usize> for View<'_, T> {
    type Output = T;

    fn index(&self, row: usize) -> &T {
        &self.items[self.rows.clone()][row]
    }
}

#[device]
impl<T> View<'_, T> {
    fn rows_mut(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        self.items
            .iter_mut()
            .enumerate()
            .filter(|(row, _)| self.rows.contains(row))
    }

    fn shifted(&self, by: usize) -> impl Fn(usize) -> Option<usize> {
        move |row| self.rows.contains(&(row + by)).then_some(row + by)
    }
}

#[device]
trait Visit<T> {
    fn visit<F: FnMut(T)>(&self, function: &mut F);
}

#[device]
impl Visit<u8> for u16 {
    fn visit<F: FnMut(u8)>(&self, function: &mut F) {
        self.to_le_bytes().into_iter().for_each(function);
    }
}

#[device]
impl<T, A: Visit<T>, B: Visit<T>> Visit<T> for (A, B) {
    fn visit<F: FnMut(T)>(&self, function: &mut F) {
        self.0.visit(function);
        B::visit(&self.1, &mut |item| function(item));
    }
}

#[device]
fn first_or_default<T: Default + Clone>(items: &[T], at: usize) -> T {
    let mut found = [None, None];
    found[at % 2] = items.get(at).cloned();
    found[0].take().unwrap_or_default()
}

/// # Safety
/// `index` is in bounds.
#[device]
unsafe fn unchecked(items: &[u32], index: impl Into<usize>) -> u32 {
    // SAFETY: the caller says so.
    unsafe { *items.get_unchecked(index.into()) }
}

type Alias = Builder;

agree! {
    fn a_lexer_yields_enums_that_borrow(from: usize, byte: u8) {
        let mut text = *b"ab 12+x907 zz";
        text[from % 13] = byte;
        let (mut total, mut longest, mut last) = (0, &text[..0], [Token::Other; 2]);
        for (index, token) in (Lexer { rest: &text[from % 5..] }).enumerate() {
            match token {
                Token::Number(n) => total += n,
                Token::Word(word) if word.len() >= longest.len() => longest = word,
                _ => continue,
            }
            last[index % 2] = token;
        }
        (total, longest == b"zz", last.map(|token| if let Token::Word([first, ..]) = token { *first } else { 0 }))
    }

    fn a_generic_sort_moves_tuples_and_references(a: f32, b: u8) {
        let mut items = [(a, b), (1.0, 2), (-3.0, b / 2), (0.5, 0)];
        sort_by_key(&mut items, |item| (item.1 % 3, item.0));
        let mut references = [&items[0].1, &b, &7];
        sort_by_key(&mut references, |item| **item);
        (items, references.map(|item| *item))
    }

    fn builders_chain_on_temporaries(a: u8, i: usize) {
        let built = *Alias::default().width(a).step(i % 2).step(0);
        let Alias { width, .. } = if a > 3 { Builder::WIDE } else { Alias { steps: [a; 2], ..built }.width(a > 1) };
        (built.width, built.steps, width)
    }

    fn iterators_and_closures_borrow_from_self(a: u32, from: usize, to: usize) {
        let mut items = [a, 1, 2, 3, 4];
        let mut view = View { items: &mut items, rows: from % 4..to % 6 };
        for (row, item) in view.rows_mut() {
            *item += row as u32 * 10;
        }
        let shifted = view.shifted(1)(1);
        (shifted, view[0], items)
    }

    fn a_generic_trait_passes_a_closure_down(a: u16, b: u16) {
        let mut total = 0u64;
        ((a, b), (7u16, a)).visit(&mut |byte| total = total * 251 + u64::from(byte));
        total
    }

    fn unbounded_generic_code_keeps_values_in_memory(a: u8, i: usize) {
        (
            first_or_default(&[a, 2, 3], i),
            first_or_default(&[(a, 1.5f32), (2, 2.5)], i),
            first_or_default(&[Builder::WIDE.width(a)], i).width,
            first_or_default(&[Some([a; 2]), None], i),
            // SAFETY: the index is below 2.
            unsafe { unchecked(&[1, 2], a % 2) },
        )
    }

    fn iterators_live_in_arrays_and_options(a: u8, i: usize) {
        let items = [a, 1, 2, 3];
        let mut cursors = [items.iter(), items[2..].iter()];
        let mut optional = (a > 2).then(|| (0..a).map(|x| x * 2));
        let mut total = 0u32;
        for round in 0..i % 6 {
            total = total * 7 + cursors[(round + i) % 2].next().map_or(9, |&item| item.into());
            total += optional.as_mut().and_then(|inner| inner.next()).unwrap_or(0) as u32;
        }
        total
    }

    fn loops_nest_deeply_and_all_change_state(a: u8, b: u8) {
        let (mut grid, mut state) = ([[0u8; 2]; 2], (0u32, None));
        for i in 0..a % 3 {
            for j in 0..b % 3 {
                for k in i..2 {
                    for l in j..2 {
                        for m in 0..2 {
                            for n in m..2 {
                                grid[usize::from(k)][n] += l + 1;
                                state = match state {
                                    (count, Some(last)) if last == l => (count + 1, None),
                                    (count, _) => (count * 3, Some(k)),
                                };
                            }
                        }
                    }
                }
            }
        }
        (grid, state)
    }

    fn an_or_pattern_borrows_from_either_side(a: u8, b: u8) {
        let mut value = if a > 3 { Ok((a, b)) } else { Err([b, a]) };
        let (Ok((first, _)) | Err([_, first])) = &mut value;
        *first += 1;
        let mut slot = b.checked_sub(2);
        match slot {
            Some(ref mut inner @ 1..) => *inner -= 1,
            ref mut other => *other = Some(9),
        }
        (value, slot)
    }

    fn a_value_is_read_before_its_place_changes(a: u32, i: usize) {
        let mut items = [a, 1, 2, 3];
        items[i % 4] += 1;
        let before = items;
        let pair = (items, {
            items[0] = 9;
            items
        });
        items = [items[3], items[2], items[1], items[0]];
        for item in items {
            items[3] += item;
        }
        let index = items[{
            items[1] = 2;
            items[1] as usize
        }];
        (before, pair, items, index)
    }
}
