//! Addresses, layouts, and how long memory lasts.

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

/// So it is where the two pointers were never cast, and for bits that are no `char`.
mod copy_of_uncast_pointers {
    use std::mem::MaybeUninit;
    use warpsmith::Result;
    use warpsmith::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Padded {
        a: u8,
        b: u32,
    }

    #[device]
    fn case(value: u32) -> u32 {
        let [mut from, mut to] = [MaybeUninit::<Padded>::uninit(); 2];
        unsafe {
            from.as_mut_ptr().write_bytes(value as u8, 1);
            std::ptr::copy_nonoverlapping(from.as_ptr(), to.as_mut_ptr(), 1);
            to.as_ptr().cast::<u32>().read()
        }
    }

    agrees!(case);

    #[kernel]
    fn copy_as_char(words: &mut [u32]) {
        let first = words.as_mut_ptr().cast::<char>();
        unsafe { first.copy_to(first.add(1), 1) };
    }

    #[test]
    fn a_surrogate_is_copied() -> Result<()> {
        let device = Device::open()?;
        let mut words = device.upload(&[0xd805, 0])?;
        copy_as_char::launch(&device, Grid::new(1, 1), &mut words)?;
        assert_eq!(words.to_vec()?, [0xd805; 2]);
        Ok(())
    }
}

/// A `MaybeUninit` lies as its content does, and may hold bits that are no value of it.
mod maybe_uninit_is_transparent {
    use std::mem::MaybeUninit;
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let mut slots = [MaybeUninit::<Option<u32>>::uninit(); 2];
        let first = slots.as_mut_ptr() as *mut Option<u32>;
        unsafe {
            first.add(1).write(value.checked_sub(3));
            slots[1].assume_init().unwrap_or(99)
        }
    }

    agrees!(case);

    agree! {
        fn an_absent_one_is_not_looked_at(a: u8) {
            let mut slots = [None::<MaybeUninit<bool>>; 8];
            slots[a as usize % 8] = Some(MaybeUninit::new(a > 100));
            let slot = slots[a as usize / 8 % 8];
            slot.map(|slot| unsafe { slot.assume_init() })
        }
    }

    refused! {
        fn bits_that_are_no_bool_cannot_move(out) {
            let first = out.as_mut_ptr().cast::<MaybeUninit<bool>>();
            unsafe { first.add(1).write(first.read()) }; // refused: read
        } => "move a `MaybeUninit` of one" at ["read"];
    }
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
