//! Which `impl` applies.

use warpsmith::prelude::*;

/// A type has a bracket as a `char` argument. Rust's `array::from_fn` gives as many of it as the
/// array's type says.
mod char_as_const_argument {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    struct Token<const C: char>(u32);

    agree! {
        fn agrees(value: u32) -> u32 {
            let tokens: [Token<'('>; 3] = std::array::from_fn(|index| Token(value + index as u32));
            tokens.iter().map(|token| token.0).sum()
        }
    }
}

/// A marked `Clone` overrides `clone_from`. Rust's `clone_from_slice` calls the override.
mod clone_from_override {
    use warpsmith::prelude::*;

    #[device]
    struct Slot {
        id: u32,
        value: u32,
    }

    #[device]
    impl Clone for Slot {
        fn clone(&self) -> Self {
            Self {
                id: self.id,
                value: self.value,
            }
        }

        fn clone_from(&mut self, source: &Self) {
            self.value = source.value;
        }
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            let source = Slot { id: 1, value };
            let mut slots = [Slot { id: 2, value: 0 }];
            slots.clone_from_slice(&[source.clone()]);
            slots[0].id * 100 + slots[0].value
        }
    }
}

/// A type derives `PartialEq` and has another marked one for `&Self`. Rust calls that one for
/// `a == &b`.
mod equality_with_reference_operand {
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq)]
    struct Angle(u32);

    #[device]
    impl PartialEq<&Angle> for Angle {
        fn eq(&self, other: &&Angle) -> bool {
            self.0 % 360 == other.0 % 360
        }
    }

    agree! {
        fn agrees(degrees: u32) -> u32 {
            (Angle(degrees) == &Angle(degrees + 360)) as u32
        }
    }
}

/// Two `From`s differ only in a slice iterator's element, and one is unmarked. Rust calls each for
/// its own element.
mod impls_differ_inside_iterator {
    use std::slice::Iter;
    use warpsmith::prelude::*;

    #[device]
    struct Bytes(usize);

    #[device]
    impl From<Iter<'_, u8>> for Bytes {
        fn from(items: Iter<'_, u8>) -> Self {
            Self(items.len())
        }
    }

    impl From<Iter<'_, u16>> for Bytes {
        fn from(items: Iter<'_, u16>) -> Self {
            Self(items.len() * 2)
        }
    }

    #[device]
    fn case(value: u16) -> u32 {
        (Bytes::from([1u8; 2].iter()).0 + Bytes::from([value; 3].iter()).0) as u32 // refused: case
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0] as u16);
        } => "the conversion from `Iter<'_, u16>` to `Bytes` is not device code" at ["case"];
    }
}

/// An empty `Option<T>` is converted into `Option<Option<T>>`. Rust wraps it in `Some`.
mod incomplete_option_into_nested {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u32) -> u32 {
            let nested: Option<Option<u32>> = Option::from(Result::ok(Err::<u32, u32>(value)));
            nested.is_some() as u32
        }
    }
}

/// `Index` is marked both for `T` and for `&T`. Rust indexes a reference with the second.
mod index_impl_for_reference {
    use std::ops::Index;
    use warpsmith::prelude::*;

    #[device]
    struct Pair([u32; 2]);

    #[device]
    impl Index<usize> for Pair {
        type Output = u32;

        fn index(&self, index: usize) -> &u32 {
            &self.0[index]
        }
    }

    #[device]
    impl Index<usize> for &Pair {
        type Output = u32;

        fn index(&self, index: usize) -> &u32 {
            &self.0[1 - index]
        }
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            let pair = Pair([value, 2]);
            let borrowed = &pair;
            pair[0] * 100 + borrowed[0]
        }
    }
}

/// `&Option<T>` is converted into `Option<&T>`. Rust gives `as_ref()`, so `None` stays `None`.
mod option_reference_into {
    use warpsmith::prelude::*;

    agree! {
        fn agrees(value: u32) -> u32 {
            let large = (value > 100).then_some(value);
            let borrowed: Option<&u32> = (&large).into();
            borrowed.is_some() as u32
        }
    }
}

/// An enum of `repr(u128)` has a discriminant with the top bit set. Rust's derived order takes it
/// as unsigned.
mod order_of_wide_discriminants {
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq, PartialOrd)]
    #[repr(u128)]
    enum Bound {
        Lowest = 0,
        Highest = u128::MAX,
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            let bound = if value > 100 { Bound::Highest } else { Bound::Lowest };
            (bound < Bound::Highest) as u32
        }
    }
}

/// A float's wrapper gets its `Ord` from `total_cmp`. Rust's `Iterator::max` goes by that, so 0 is
/// above -0.
mod own_ord_in_iterator_max {
    use std::cmp::Ordering;
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq, PartialOrd)]
    struct Total(f32);

    impl Eq for Total {}

    #[device]
    impl Ord for Total {
        fn cmp(&self, other: &Self) -> Ordering {
            self.0.total_cmp(&other.0)
        }
    }

    agree! {
        fn agrees(value: i8) -> u32 {
            let value = f32::from(value);
            [Total(value), Total(-value)].into_iter().max().unwrap().0.to_bits()
        }
    }
}

/// A key's `Ord` is written by hand, and its `PartialOrd` is derived. Rust's `min_by_key` goes by
/// `cmp`.
mod own_ord_in_min_by_key {
    use std::cmp::Ordering;
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq, Eq, PartialOrd)]
    struct Priority(u32);

    #[device]
    impl Ord for Priority {
        fn cmp(&self, other: &Self) -> Ordering {
            other.0.cmp(&self.0)
        }
    }

    agree! {
        fn agrees(value: u32) -> u32 {
            [3, value, 5].into_iter().min_by_key(|item| Priority(*item)).unwrap()
        }
    }
}

/// An unmarked `impl From<X> for Option<Y>` decides which values are `None`. Rust calls it.
mod unmarked_from_for_option {
    use warpsmith::prelude::*;

    #[device]
    struct Handle(u32);

    impl From<Handle> for Option<u32> {
        fn from(handle: Handle) -> Self {
            handle.0.checked_sub(100)
        }
    }

    #[device]
    fn case(raw: u32) -> u32 {
        let index: Option<u32> = Handle(raw).into(); // refused: case
        index.is_some() as u32
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "the conversion from `Handle` to `Option<u32>` is not device code" at ["case"];
    }
}

/// `IntoIterator` is marked for `&T` and unmarked for `&mut T`. Rust's `for` over `&mut` calls the
/// second.
mod unmarked_impl_for_mutable_reference {
    use std::ops::Range;
    use warpsmith::prelude::*;

    #[device]
    struct Queue(u32);

    #[device]
    impl IntoIterator for &Queue {
        type Item = u32;
        type IntoIter = Range<u32>;

        fn into_iter(self) -> Range<u32> {
            0..self.0
        }
    }

    impl IntoIterator for &mut Queue {
        type Item = u32;
        type IntoIter = Range<u32>;

        fn into_iter(self) -> Range<u32> {
            0..std::mem::take(&mut self.0)
        }
    }

    #[rustfmt::skip]
    #[device]
    fn case(len: u32) -> u32 {
        let (mut queue, mut total) = (Queue(len), 0);
        for item in &mut queue { total += item } // refused: case
        for item in &queue {
            total += item;
        }
        total
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "the `IntoIterator` of `Queue` is not device code" at ["case"];
    }
}

/// Two `Mul`s differ only in a `PhantomData`'s type, and one is unmarked. Rust calls each for its
/// own type.
mod unmarked_impl_for_other_phantom {
    use std::marker::PhantomData;
    use std::ops::Mul;
    use warpsmith::prelude::*;

    #[device]
    struct Count(usize);

    #[device]
    impl Mul<PhantomData<u8>> for Count {
        type Output = usize;

        fn mul(self, _: PhantomData<u8>) -> usize {
            self.0
        }
    }

    impl Mul<PhantomData<u32>> for Count {
        type Output = usize;

        fn mul(self, _: PhantomData<u32>) -> usize {
            self.0 * 4
        }
    }

    #[device]
    fn case(len: u32) -> u32 {
        (Count(1) * PhantomData::<u8> + Count(len as usize) * PhantomData::<u32>) as u32 // refused: case
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "the `Mul` of `Count` is not device code" at ["case"];
    }
}

/// A marked `PartialOrd` is between `&L` and `&mut L`. Rust calls it for `<`, and not the derived
/// one of `L`.
mod impl_between_references {
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq, PartialOrd)]
    struct L(u32);
    #[device]
    impl PartialOrd<&mut L> for &L {
        fn partial_cmp(&self, o: &&mut L) -> Option<std::cmp::Ordering> {
            None
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        (&L(x) < &mut L(3)) as i64
    }

    agrees!(case);
}

/// `&Source` is an iterator of its own, with the default `size_hint`. Rust gives 3.
mod iterator_for_reference {
    use warpsmith::prelude::*;

    #[device]
    struct Source;

    #[device]
    impl Iterator for Source {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            None
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (0, Some(0))
        }
    }

    #[device]
    impl Iterator for &Source {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            Some(1)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        (Source.size_hint().0 + (&Source).take(value as usize).size_hint().1.unwrap()) as u32 // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "an iterator that is a shared reference" at ["here"];
    }
}

/// `cmp::min` calls the `min` of `impl Ord for &Key`. Rust gives 5.
mod ord_for_reference {
    use warpsmith::prelude::*;

    #[device]
    #[derive(PartialEq, Eq, PartialOrd)]
    struct Key(u32);

    #[device]
    impl Ord for &Key {
        fn cmp(&self, other: &Self) -> std::cmp::Ordering {
            other.0.cmp(&self.0)
        }

        fn min(self, other: Self) -> Self {
            if self.0 > other.0 { self } else { other }
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        std::cmp::min(&Key(value), &Key(5)).0 // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "has no `min` for references" at ["here"];
    }
}

/// A slice of 33 or more is compared a whole chunk at a time, so the NaN is reached. Rust panics.
mod is_sorted_in_chunks {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy, PartialEq)]
    struct Real(f32);

    #[device]
    impl PartialOrd for Real {
        fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
            Some(self.0.partial_cmp(&other.0).unwrap())
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let mut row = [Real(1.0); 40];
        row[0] = Real(value as f32);
        row[5] = Real(f32::NAN);
        row.is_sorted() as u32
    }

    agree! {
        fn agrees(input: u8) {
            (input < 8).then(|| case(input.into()))
        }
    }
}

/// `eq(queue)` and `eq(&queue)` call two different `IntoIterator`s in Rust.
mod memo_confuses_reference_and_value {
    use warpsmith::prelude::*;

    use std::ops::Range;

    #[device]
    #[derive(Clone, Copy)]
    struct Queue(u32);

    #[device]
    impl IntoIterator for Queue {
        type Item = u32;
        type IntoIter = Range<u32>;
        fn into_iter(self) -> Range<u32> {
            0..self.0
        }
    }

    #[device]
    impl IntoIterator for &Queue {
        type Item = u32;
        type IntoIter = Range<u32>;
        fn into_iter(self) -> Range<u32> {
            1..self.0
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let queue = Queue(4);
        let by_value = (0..4).eq(queue) as u32 + (0..4).eq(queue) as u32;
        by_value * 10 + (0..4).eq(&queue) as u32 + value * 100
    }

    agrees!(case);
}

agree! {
    fn a_widening_conversion_cannot_fail(narrow: u32) -> (u64, f64) {
        let wide = u64::try_from(narrow).unwrap_or_else(|error| match error {});
        (wide, f64::try_from(narrow).unwrap_or(0.0))
    }
}

/// A marked `PartialEq` is for the default argument of a generic struct that also derives it. Rust
/// calls that `impl` in `contains`.
mod default_argument_impl {
    use core::marker::PhantomData;
    use warpsmith::prelude::*;
    #[device]
    struct Cyclic;
    #[device]
    #[derive(PartialEq)]
    struct Hour<Kind = Cyclic>(u32, PhantomData<Kind>);
    #[device]
    impl PartialEq for Hour<Cyclic> {
        fn eq(&self, other: &Self) -> bool {
            self.0 % 12 == other.0 % 12
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        let hours: [Hour; 1] = [Hour(value, PhantomData)];
        hours.contains(&Hour(19, PhantomData)) as u32
    }

    agrees!(case);
}

/// An unmarked `impl PartialOrd<&mut Key> for &Key` stands beside a derive. Rust calls that `impl`.
mod unmarked_mixed_refs {
    use core::cmp::Ordering;
    use warpsmith::prelude::*;
    #[device]
    #[derive(PartialEq, PartialOrd)]
    struct Key(u32);
    impl PartialOrd<&mut Key> for &Key {
        fn partial_cmp(&self, other: &&mut Key) -> Option<Ordering> {
            other.0.partial_cmp(&self.0)
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        (&Key(value) < &mut Key(9)) as u32 // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "is not device code" at ["here"];
    }
}
