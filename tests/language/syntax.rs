//! The less usual ways to write things, which the macros must copy faithfully.

use std::marker::PhantomData;
use std::ops::Range;
use warpsmith::prelude::*;

#[device]
trait Source: Sized {
    type Item<'a>
    where
        Self: 'a;

    fn create(seed: u8) -> Self;
    fn item(&self) -> Self::Item<'_>;
    fn values(&self) -> impl Iterator<Item = u8>;
    fn len(&self) -> usize;

    fn total(self: &Self, scale: impl Fn(u8) -> u32) -> u32 {
        self.values().map(scale).sum()
    }
}

#[device]
trait Twice: Source {
    fn twice(seed: u8) -> u32 {
        2 * Self::create(seed).total(u32::from)
    }
}

#[device]
impl<T: Source> Twice for T {}

#[device]
struct Bytes<const REVERSED: bool, Unit = ()>([u8; 3], PhantomData<Unit>);

#[device]
impl<const REVERSED: bool, Unit> Source for Bytes<REVERSED, Unit> {
    type Item<'a>
        = &'a u8
    where
        Self: 'a;

    fn create(seed: u8) -> Self {
        Bytes {
            0: [seed, 1, 2],
            1: PhantomData,
        }
    }

    fn item(&self) -> &u8 {
        &self.0[if REVERSED { 2 } else { 0 }]
    }

    fn values(&self) -> impl Iterator<Item = u8> {
        self.0.iter().copied()
    }

    fn len(&self) -> usize {
        9
    }
}

#[device]
fn for_any_borrow<F>(function: F, x: u32) -> u32
where
    F: for<'a> Fn(&'a u32) -> &'a u32,
{
    *function(&x)
}

#[device]
fn both(x: u32) -> (impl Fn() -> u32, impl Iterator<Item = u32>) {
    (move || x, 0..x % 3)
}

#[device]
fn maybe(x: u32) -> Option<impl Fn(u32) -> u32> {
    (x > 1).then_some(move |y| x + y)
}

#[device]
#[derive(Clone, Copy)]
enum Slot<T> {
    Empty,
    Full(T),
}

#[device]
fn concatenated<T: Copy + Default, const A: usize, const B: usize>(
    a: [T; A],
    b: [T; B],
) -> ([T; A], usize) {
    let mut out = [T::default(); A];
    for (slot, item) in out.iter_mut().zip(b.into_iter().chain(a)) {
        *slot = item;
    }
    (out, const { A + B } * size_of::<T>())
}

#[device]
fn total(total: u32) -> u32 {
    total + 1
}

agree! {
    fn traits_have_supertraits_blankets_and_opaque_results(a: u8) {
        let bytes = Bytes::<true>::create(a);
        (
            <Bytes<false, f32>>::twice(a),
            *bytes.item(),
            Source::len(&bytes),
            bytes.len(),
            Source::total(&bytes, |x| x as _),
        )
    }

    fn opaque_types_nest_in_results(a: u32) {
        let (get, items) = both(a);
        (get(), items.sum::<u32>(), maybe(a).map(|add| add(1)), for_any_borrow(|x| x, a))
    }

    fn types_are_left_to_inference(a: u8) {
        let items: [_; _] = [a, 2];
        let wide: [u64; 3] = core::array::from_fn(|i| i as _);
        let (mut late, mut slots) = (Default::default(), [const { Slot::Empty }; 2]);
        late = (a, 1.5f32);
        slots[usize::from(a % 2)] = Slot::Full(late);
        (concatenated(items, [7]), wide, matches!(slots[0], Slot::Full((1.., _))), total(a.into()))
    }

    fn methods_of_core_are_called_by_path(a: u8) {
        let items = [a, 2, 3];
        let mut cursor = IntoIterator::into_iter(&items);
        (
            <[u8]>::len(&items),
            Iterator::next(&mut cursor).copied(),
            cursor.map(Clone::clone).map(Into::<u32>::into).fold(0, u32::wrapping_add),
            items.iter().map(|x| x.checked_sub(2)).filter(Option::is_some).map(Option::unwrap).max_by(u8::cmp),
            Option::unwrap_or(a.checked_add(9), 1),
            <[u8]>::first(&items).copied(),
        )
    }

    fn expressions_keep_their_precedence(a: i32, b: u8) {
        let mut x = a;
        let nested = ((a, b), 1);
        match b {
            0 => x += 1,
            _ => {}
        }
        *&mut x -= 1;
        #[allow(unused_parens)]
        let y = -x.wrapping_abs() as u8 as i32 + (if b > 1 { 2 } else { 3 }) * -(-x) - nested.0.0;
        let Range { start, end } = Range { start: b, end: 9 };
        (
            y,
            (b as usize) < 3,
            !b == 0,
            -2i32.pow(2),
            1 + 2 << b % 4,
            (start..end).len(),
            u32::MAX.count_ones(),
            { x }.signum(),
        )
    }

    fn items_may_stand_anywhere_in_a_body(a: u32) {
        let early = LATE + helper(a);
        const LATE: u32 = 5;
        #[device]
        fn helper(x: u32) -> u32 {
            x ^ LATE
        }
        let inner = {
            const LATE: u32 = 6;
            #[device]
            struct Local(u32);
            #[device]
            fn unwrapped(x: Local) -> u32 {
                x.0 + LATE
            }
            match a {
                LATE => 0,
                _ => unwrapped(Local(a)),
            }
        };
        (early, inner)
    }

    fn an_annotated_place_is_borrowed_in_place(a: u32) {
        let mut pair = (a, [1, 2]);
        let (ref mut first, _): (u32, [u32; 2]) = pair;
        *first += 1;
        let [ref last @ ..]: [u32; 2] = pair.1;
        let whole: &mut (u32, [u32; 2]) = &mut { pair };
        whole.0 = 0;
        (pair, *last)
    }

    #[allow(redundant_semicolons)]
    fn a_statement_may_be_empty(a: u32) {
        let b = a + 1;;
        { b };;
        b
    }
}
