//! Index expressions that change what they index, or lead to a raw pointer.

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
