//! Addresses, casts and the functions of `ptr`.

use std::ptr;
use warpsmith::prelude::*;

static TABLE: [[u32; 3]; 2] = [[10, 20, 30], [40, 50, 60]];

#[device]
#[repr(C)]
struct Header {
    tag: u8,
    size: u32,
}

agree! {
    fn the_elements_of_a_table_lie_in_it(a: usize) {
        let (local, raw) = ([1u32, 2, 3], &raw const TABLE[1][0]);
        // SAFETY: each offset stays inside its array.
        let (second, chosen) = unsafe { (*local.as_ptr().add(1), *raw.add(a % 3)) };
        (
            &TABLE[1][2] as *const u32 as usize - TABLE.as_ptr() as usize,
            &local[0] as *const u32 == local.as_ptr(),
            TABLE[1].iter().position(|item| ptr::eq(item, &TABLE[1][1])),
            ptr::eq(&local[..a % 3], &local[..2]),
            second,
            chosen,
        )
    }

    fn a_repr_c_struct_lies_as_on_the_host(a: u32) {
        let header = Header { tag: a as u8, size: a + 1 };
        // SAFETY: `size` is the second word.
        (header.tag, unsafe { *(&raw const header).cast::<u32>().add(1) })
    }

    fn unaligned_and_volatile_accesses_work(a: u32, n: usize) {
        let (mut bytes, mut word) = ([1u8, 2, 3, 4, 5, 6, 7, 8], 0);
        // SAFETY: each access is inside its variable.
        unsafe {
            let start = bytes.as_mut_ptr().add(n % 4).cast::<u32>();
            start.write_unaligned(ptr::read_unaligned(start) + a);
            (&raw mut word).write_volatile(a);
            std::hint::assert_unchecked(n % 4 < 4);
            let (run, offset) = (start.cast::<[u8; 4]>().read(), start.cast::<u8>().offset_from(bytes.as_ptr()));
            (ptr::read_volatile(&raw const word), run, offset, bytes)
        }
    }

    fn elements_are_copied_through_pointers(a: u16, n: usize) {
        let mut items = [a, 1, 2, 3, 4, 5];
        let start = items.as_mut_ptr();
        // SAFETY: each run is inside the array, and the last two are apart.
        unsafe {
            ptr::copy(start.add(1), start.add(n % 3), 4);
            ptr::copy_nonoverlapping(start, start.add(4), n % 2 + 1);
            (start.offset_from(start.add(n % 5)), items)
        }
    }
}
