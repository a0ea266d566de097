//! `Cell`, `MaybeUninit`, and the rarer functions of `mem`, `ptr`, `array` and `hint`.

use std::cell::Cell;
use std::mem::{self, MaybeUninit};
use std::{array, hint, ptr};
use warpsmith::prelude::*;

/// It writes no code and takes many steps, so that its result would be remembered.
#[device]
fn tick(counter: &Cell<u32>) -> u32 {
    counter.update(|count| (0..16).fold(count, |count, step| count * 3 + step));
    counter.get()
}

agree! {
    fn cells_change_behind_shared_references(a: u32) {
        let counter = Cell::new(1);
        let cells = [Cell::new(2), Cell::new(3)];
        let ticks = [tick(&counter), tick(&counter), { counter.set(1); tick(&counter) }, tick(&Cell::new(5))];
        let add = |amount| counter.set(counter.get() + amount);
        (0..a % 3).for_each(add);
        cells[a as usize % 2].swap(&counter);
        let mut plain = [a, 8, 9];
        Cell::from_mut(&mut plain[1]).set(cells[0].take());
        for pair in Cell::from_mut(&mut plain[..]).as_slice_of_cells().windows(2) {
            pair[1].set(pair[0].get() + pair[1].get());
        }
        (ticks, counter.replace(4), counter.into_inner(), cells.map(Cell::into_inner), plain)
    }

    fn raw_memory(a: u32, b: u32) {
        let mut words = [a, b, 3, 4];
        let mut late = MaybeUninit::<[u32; 2]>::uninit();
        let mut slot = MaybeUninit::uninit();
        *slot.write(a) += 1;
        let start = words.as_mut_ptr();
        let maybe = if a % 2 == 0 { ptr::null() } else { start.cast_const() };
        let found = unsafe {
            late.as_mut_ptr().cast::<u32>().copy_from(start, 2);
            start.byte_add(8).write_bytes(b as u8, 1);
            ptr::swap_nonoverlapping(start, start.add(2), 2);
            (late.assume_init(), slot.assume_init(), start.replace(9), maybe.as_ref().copied(), mem::zeroed::<(u8, f32)>())
        };
        let mut option = a.checked_sub(b);
        let length = option.as_slice().len();
        *option.get_or_insert_default() += 2;
        (
            found,
            words,
            (length, option, array::from_ref(&a)[0], array::repeat::<_, 2>(b)),
            (mem::size_of_val(&words[..a as usize % 5]), mem::align_of_val(&a)),
            hint::select_unpredictable(a < b, hint::black_box(a), 7),
        )
    }
}
