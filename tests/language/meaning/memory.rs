//! Addresses, layouts and values of no size.

/// `ptr::copy_nonoverlapping` (and `ptr::swap`) is untyped in Rust: it copies the bytes in padding
/// too.
mod copy_skips_padding {
    use warpsmith::prelude::*;

    #[device]
    #[repr(C)]
    struct Padded {
        a: u8,
        b: u32,
    }

    #[device]
    fn case(value: u32) -> u32 {
        let (from, mut to) = ([0x0403_0201, value], [0u32; 2]);
        unsafe {
            std::ptr::copy_nonoverlapping(
                from.as_ptr().cast::<Padded>(),
                to.as_mut_ptr().cast::<Padded>(),
                1,
            )
        };
        to[0]
    }

    agrees!(case);
}

/// The pointer of an empty slice is never null in Rust.
mod empty_slice_is_null {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let empty: &[u32] = &[];
        empty.as_ptr().is_null() as u32 + value
    }

    agrees!(case);
}

/// `&raw const (*p).a` needs no alignment of `p`. Rust reads two words, which are aligned as words.
mod field_of_misaligned_pointer {
    use warpsmith::prelude::*;

    #[device]
    #[repr(C)]
    struct Header {
        a: [u32; 2],
        b: u64,
    }

    static WORDS: [u32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

    #[device]
    fn case(value: u32) -> u32 {
        let header = unsafe { WORDS.as_ptr().add(value as usize % 2) }.cast::<Header>();
        let [x, y] = unsafe { (&raw const (*header).a).read() };
        x * 10 + y
    }

    agrees!(case);
}

/// A field at offset 0 of an `align(4)` struct is aligned to 4 in Rust, so it can be read as words.
mod field_slot_loses_alignment {
    use warpsmith::prelude::*;

    #[device]
    #[repr(C, align(4))]
    struct Bytes([u8; 12]);

    #[device]
    fn case(value: u32) -> u32 {
        let mut odd = [value as u8; 3];
        odd[value as usize % 3] = 1;
        let mut bytes = Bytes([value as u8; 12]);
        bytes.0[value as usize] = 9;
        let word = unsafe { *bytes.0.as_ptr().cast::<u32>().add(value as usize % 3) };
        word + odd[2] as u32
    }

    agrees!(case);
}

/// Two fields of a `repr(C)` local are 36 bytes apart in Rust.
mod fields_in_separate_slots {
    use warpsmith::prelude::*;

    #[device]
    #[repr(C)]
    struct Record {
        a: u32,
        b: [u32; 8],
        c: u32,
    }

    #[device]
    fn case(value: u32) -> u32 {
        let record = Record {
            a: value,
            b: [value; 8],
            c: 2,
        };
        (&raw const record.c as usize).wrapping_sub(&raw const record.a as usize) as u32
    }

    agrees!(case);
}

/// Rust copies the left raw pointer before it evaluates the right one.
mod pointer_compared_late {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let items = [value, 1];
        let mut pointer = items.as_ptr();
        (pointer == {
            pointer = pointer.wrapping_add(1);
            pointer
        }) as u32
    }

    agrees!(case);
}

/// A variant holds an array of length 0. Rust matches that variant.
mod variant_with_empty_array {
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    enum Message {
        Empty([u8; 0]),
        Number(u32),
    }

    #[device]
    fn case(value: u32) -> u32 {
        let messages = [Message::Empty([]); 2];
        match messages[value as usize % 2] {
            Message::Empty(_) => 1,
            Message::Number(number) => number + 100,
        }
    }

    agrees!(case);
}

/// rustc puts an aligned zero-sized field first, so the two numbers are adjacent.
mod aligned_marker_moves_fields {
    use warpsmith::prelude::*;

    #[device]
    #[repr(align(8))]
    struct Marker;

    #[device]
    fn case(value: u32) -> u32 {
        let tuple = (1u32, Marker, value);
        unsafe { *(&raw const tuple).cast::<u32>().add(1) } // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "would show the layout of a tuple" at ["here"];
    }
}

/// A cast between pointers to pointers shows a tuple's layout. Rust has the `u32` first.
mod layout_shown_through_pointer_to_pointer {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let tuple = (1u8, value, 2u8);
        let pointer = &raw const tuple;
        unsafe { **(&raw const pointer).cast::<*const u8>() as u32 } // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "would show the layout of a tuple" at ["here"];
    }
}

/// Two statics refer to each other. Rust walks the ring.
mod cyclic_statics {
    use warpsmith::prelude::*;

    #[device]
    struct State {
        number: u32,
        next: &'static State,
    }

    static A: State = State {
        number: 1,
        next: &B,
    };
    static B: State = State {
        number: 2,
        next: &A,
    };
    const START: &State = &A;

    #[device]
    fn case(value: u32) -> u32 {
        let mut state = START; // refused: here
        for _ in 0..value {
            state = state.next;
        }
        state.number
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "refers to itself" at ["here"];
    }
}

/// Rust runs the `Drop` of a value that `transmute` (or `ptr::read`) made, so this panics.
mod drop_after_transmute {
    use warpsmith::prelude::*;

    #[device]
    struct Guard(u32);

    impl Drop for Guard {
        fn drop(&mut self) {
            panic!("dropped")
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let guard: Guard = unsafe { std::mem::transmute(value) }; // refused: here
        guard.0
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "has a `Drop`" at ["here"];
    }
}

/// Rust gives the length.
mod huge_constant_of_units {
    use warpsmith::prelude::*;

    const UNITS: [(); usize::MAX] = [(); usize::MAX];

    #[device]
    fn case(value: u32) -> u32 {
        UNITS.len() as u32 - value // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "expressions" at ["here"];
    }
}

/// Rust gives the length at once.
mod nested_arrays_of_units_hang {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let units = [[[(); 65536]; 65536]; 65536]; // refused: here
        units.len() as u32 + value
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "own array can have" at ["here"];
    }
}

/// Rust follows `rows[0]` only once it has the index, which has pointed it elsewhere.
mod index_changes_its_base {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let (mut a, mut b) = ([0, 1], [9, 8]);
        let mut rows = [&mut a];
        rows[0][{
            rows[0] = &mut b;
            0
        }] = value;
        a[0] * 100 + b[0]
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "changes the reference that it indexes" at ["rows[0][{"];
    }
}

/// An array of empty slices is given a full one. Rust's `get(1)` is its second element.
mod unknown_element_has_no_stride {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let (ranges, at) = ([0..1u32, 2..9], value as usize % 2);
        let mut lists: [&[std::ops::Range<u32>]; 2] = [&[]; 2];
        lists[at] = &ranges; // refused: here
        lists[at].get(1).unwrap_or(&ranges[0]).end
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "did not show what type" at ["here"];
    }
}

/// A slot of references to `None` is given a reference to `Some(closure)`. Rust matches `Some`.
mod unknown_payload_is_impossible {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let (none, some) = (None, Some(|x: u32| x));
        let mut options = [&none; 2];
        options[value as usize % 2] = &some; // refused: here
        match options[value as usize % 2] {
            Some(_) => 1,
            None => 2,
        }
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "did not show what type" at ["here"];
    }
}

/// An unmarked enum has no bytes, since one variant is uninhabited. Rust matches the other.
mod zero_sized_enum_matches_any_variant {
    use warpsmith::prelude::*;

    enum State {
        Idle,
        Failed(std::convert::Infallible),
    }

    #[device]
    fn case(value: u32) -> u32 {
        match State::Idle {
            State::Failed(_) => 1,
            _ => value,
        }
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "is matched against" at ["match State::Idle {"];
    }
}

/// An unmarked unit struct is coerced through its `Deref`. Rust runs `deref`, which panics.
mod zero_sized_deref {
    use warpsmith::prelude::*;

    struct U;
    #[device]
    struct V;
    impl std::ops::Deref for U {
        type Target = V;
        fn deref(&self) -> &V {
            panic!()
        }
    }
    #[device]
    fn g(v: &V) -> i64 {
        1
    }
    #[device]
    fn case(x: u32) -> i64 {
        g(&U) // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]) as u32;
        } => "is coerced to" at ["here"];
    }
}

/// A reference into a local array is not one into a static that has the same elements.
mod memo_returns_reference_to_static {
    use warpsmith::prelude::*;

    static TABLE: [u32; 4] = [1, 5, 2, 3];

    #[device]
    fn largest(items: &[u32; 4]) -> &u32 {
        let mut best = &items[0];
        #[unroll]
        for index in 1..8 {
            if items[index % 4] > *best {
                best = &items[index % 4];
            }
        }
        best
    }

    #[device]
    fn case(value: u32) -> u32 {
        let twice = *largest(&TABLE) + *largest(&TABLE);
        let local = [1, 5, 2, 3];
        value + twice + core::ptr::eq(largest(&local), &TABLE[1]) as u32
    }

    agrees!(case);
}

/// The index gets a copy of `rows`, and changes nothing.
mod index_stores_unrelated_reference {
    use warpsmith::prelude::*;

    #[device]
    fn last_index(rows: [&[u32]; 2], row: usize) -> usize {
        rows[row].len() - 1
    }

    #[device]
    fn case(value: u32) -> u32 {
        let (first, second) = ([1, 2, 3, value], [4, 5, 6, 7]);
        let rows: [&[u32]; 2] = [&first, &second];
        let row = value as usize % 2;
        rows[row][last_index(rows, row)]
    }

    agrees!(case);
}

/// `&9` is promoted, and lives for ever, also in a kernel that compares addresses.
mod promoted_constant_dies {
    use warpsmith::prelude::*;

    static TABLE: [u32; 4] = [1, 5, 2, 3];

    #[device]
    fn case(value: u32) -> u32 {
        let fallback;
        fallback = &9;
        *fallback + core::ptr::eq(&TABLE[value as usize % 4], &TABLE[3]) as u32
    }

    agrees!(case);
}

/// The option is `None` in every round. Its type is never complete.
mod loop_over_none_never_settles {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut pending = if false {
            Some((1u32, (0..3u32).map(|item| item + 1)))
        } else {
            None
        };
        let mut rounds = 0;
        for round in 0..value {
            if round == 2 {
                pending.take();
                continue;
            }
            pending = None;
            rounds += 1;
        }
        rounds + pending.is_some() as u32
    }

    agrees!(case);
}

/// Each `register_slice` is a new `&'static mut`, so `previous` has the last round's number and the
/// total is 15.
mod lease_lost_in_integer {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let (mut previous, mut total) = (register_slice(0u32, 1).as_ptr(), 0);
        for round in 0..value {
            let tile = register_slice(round, 8);
            // SAFETY: it points into a slice that is never freed.
            total += unsafe { *previous };
            previous = (tile.as_ptr() as usize).next_multiple_of(16) as *const u32;
        }
        total
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "from one round to the next" at ["for round in 0..value {"];
    }
}

/// A parameter keeps the last round's register slice.
mod lease_kept_in_parameter {
    use warpsmith::prelude::*;

    #[kernel]
    fn kernel(rounds: u32, mut previous: [*mut u32; 1], out: &mut [u32]) {
        previous[0] = register_slice(0u32, 1).as_mut_ptr();
        for round in 0..rounds {
            let tile = register_slice(round, 1);
            out[0] += unsafe { *previous[0] };
            previous[0] = tile.as_mut_ptr();
        }
    }

    #[test]
    fn is_refused() {
        crate::refused::assert_refused(
            kernel::compile(Arch::SM_80),
            "one round to the next",
            &["for round in 0..rounds {"],
        );
    }
}

/// A `Some(closure)` is written through a reference that is chosen at run time, to a variable that
/// started as `None`. Rust then finds `Some`.
mod absent_payload {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        let double = |x: u32| x * 2;
        let (mut first, mut second) = (None, Some(double));
        let chosen = if value > 3 { &mut first } else { &mut second }; // refused: here
        *chosen = Some(double);
        match first {
            Some(f) => f(value),
            None => 0,
        }
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "did not show what its other variants hold" at ["here"];
    }
}

/// A `Some(function)` is written through an array of references, to a variable that started as
/// `None`. Rust then finds `Some`.
mod enum_in_slice_merge {
    use warpsmith::prelude::*;
    #[device]
    fn inc(x: u32) -> u32 {
        x + 1
    }
    #[device]
    #[rustfmt::skip]
    fn case(value: u32) -> u32 { // refused: here
        let mut a = None;
        let mut b = Some(inc);
        let rs = [&mut a, &mut b];
        *rs[value as usize % 7] = Some(inc);
        a.is_some() as u32
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "did not show what its other variants hold" at ["here"];
    }
}

/// The index calls a function that advances the slice which it indexes. Rust reads the slice after
/// the index, so it uses the advanced one.
mod index_advances_slice {
    use warpsmith::prelude::*;
    #[device]
    fn take(items: &mut &[u32]) -> usize {
        let first = items[0];
        *items = &items[1..];
        first as usize
    }
    #[device]
    fn case(value: u32) -> u32 {
        let data = [1, value, 20, 30];
        let mut items: &[u32] = &data;
        items[take(&mut items)] // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "changes the reference that it indexes" at ["here"];
    }
}

/// An operator in the index reassigns the array reference which it indexes. Rust follows the new
/// reference.
mod index_operator_reassigns {
    use warpsmith::prelude::*;
    #[device]
    struct Switch<'a, 'b>(&'a mut &'b [u32; 2], &'b [u32; 2]);
    #[device]
    impl core::ops::Add<usize> for Switch<'_, '_> {
        type Output = usize;
        fn add(self, index: usize) -> usize {
            *self.0 = self.1;
            index
        }
    }
    #[device]
    fn case(value: u32) -> u32 {
        let (a, b) = ([value, 2], [30, 40]);
        let mut items = &a;
        let switch = Switch(&mut items, &b);
        items[switch + 0] // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "changes the reference that it indexes" at ["here"];
    }
}

/// The index overwrites, with `ptr::write`, the array reference which it indexes. Rust follows the
/// new reference.
mod index_ptr_write {
    use warpsmith::prelude::*;
    #[device]
    #[rustfmt::skip]
    fn case(value: u32) -> u32 {
        let (a, b) = ([value, 2], [30, 40]);
        let mut items = &a;
        let holder = &raw mut items;
        items[{ // refused: here
            unsafe { holder.write(&b) };
            0
        }]
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "changes the reference that it indexes" at ["here"];
    }
}

/// A `#[repr(C)]` struct aligns a field with a `[u16; 0]` before it. Rust puts that field at offset
/// 2.
mod empty_field_offset {
    use warpsmith::prelude::*;
    #[device]
    #[repr(C)]
    struct Header {
        kind: u8,
        align: [u16; 0],
        flags: u8,
        length: u32,
    }
    #[device]
    fn case(value: u32) -> u32 {
        let header = Header {
            kind: 1,
            align: [],
            flags: 2,
            length: value,
        };
        (&raw const header.flags as usize - &raw const header as usize) as u32
    }

    agrees!(case);
}

/// A pointer to an empty `[u32; 0]` is advanced by one element. Rust moves it by 4 bytes.
mod empty_stride {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        let mut none = [value; 0];
        let start = none.as_mut_ptr();
        (start.wrapping_add(1) == start) as u32
    }

    agrees!(case);
}

/// A loop whose state is all in memory compares two references, and only later stores there the
/// addresses of two equal arrays. In Rust those differ.
mod table_stored_in_loop {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        let a = [1, 2];
        let b = [1, 2];
        let (c, d) = ([value, 0], [value, 1]);
        let odd = value as usize % 2;
        let mut rows = [&c, &d];
        let mut counts = [0, 0];
        while counts[odd] < 3 {
            counts[0] += core::ptr::eq(rows[odd], rows[0]) as u32;
            counts[1] += 1;
            rows = [&a, &b];
        }
        counts[0]
    }

    agrees!(case);
}

/// A guard writes the matched variable through a raw pointer. Rust copies it into the binding after
/// the guard.
mod guard_binds_late {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        let mut number = value;
        let pointer = &raw mut number;
        match number {
            bound
                if {
                    unsafe { *pointer = 50 };
                    true
                } =>
            {
                bound
            }
            _ => 0,
        }
    }

    agrees!(case);
}

/// A byte is copied by `ptr::copy` through pointers to `bool`. The copy is untyped, so Rust keeps
/// the byte.
mod untyped_copy_of_bool {
    use warpsmith::prelude::*;
    #[device]
    fn case(value: u32) -> u32 {
        let (from, mut to) = ([value as u8], [0u8]);
        unsafe {
            core::ptr::copy(
                from.as_ptr().cast::<bool>(),
                to.as_mut_ptr().cast::<bool>(),
                1,
            )
        };
        to[0] as u32
    }

    agrees!(case);
}

/// A write goes through a raw pointer that is an element of the user's type. Rust reaches the
/// pointer by `index_mut`.
mod raw_pointer_behind_index_mut {
    use std::ops::{Index, IndexMut};
    use warpsmith::prelude::*;

    #[device]
    struct Pointers([*mut u32; 2]);

    #[device]
    impl Index<()> for Pointers {
        type Output = *mut u32;

        fn index(&self, (): ()) -> &*mut u32 {
            &self.0[0]
        }
    }

    #[device]
    impl IndexMut<()> for Pointers {
        fn index_mut(&mut self, (): ()) -> &mut *mut u32 {
            &mut self.0[1]
        }
    }

    #[device]
    fn case(x: u32) -> [u32; 2] {
        let mut values = [1, 2];
        let mut pointers = Pointers([&raw mut values[0], &raw mut values[1]]);
        unsafe { *pointers[()] = x + *pointers[()] };
        values
    }

    agrees!(case);
}
