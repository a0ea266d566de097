//! Races between blocks that a flag, a counter or a lock fails to order.

use super::thread;
use warpsmith::atomic::{Block, Gpu, fence};
use warpsmith::prelude::*;

findings! { "flags.rs"
    relaxed_flag: two_blocks() => DataRace "data race on element 0 of the buffer `x`" "relaxed flag";
    flag_not_acquired: two_blocks() => DataRace "without acquiring";
    flag_not_released: two_blocks() => DataRace;
    flag_released_to_the_block: two_blocks() => DataRace "element 0 of the buffer `words`" "block scope";
    fence_of_block_scope: two_blocks() => DataRace "element 0 of the buffer `x`";
    fence_after_the_flag: two_blocks() => DataRace;
    reader_without_a_fence: two_blocks() => DataRace "without acquiring";
    write_after_the_release: two_blocks() => DataRace "element 1 of the buffer `x`";
    volatile_flag: two_blocks() => DataRace "element 9 of the buffer `x`";
    release_of_one_thread_only: Grid::new(2, 32).cooperative() => DataRace;
    chain_broken_by_a_store: Grid::new(3, 1).cooperative() => DataRace;
    red_acquires_nothing: two_blocks() => DataRace;
    last_block_with_a_relaxed_count: Grid::new(5, 1) => DataRace;
    lock_released_relaxed: Grid::new(3, 4) => DataRace "element 0 of the buffer `x`";
    lock_taken_relaxed: Grid::new(3, 4) => DataRace "without acquiring";
    plain_read_after_reductions: Grid::new(2, 1).cooperative() => DataRace "element 0 of the buffer `x`";
    block_fences_across_a_foreign_update: Grid::new(2, 33).cooperative() => DataRace "element 0 of the buffer `x`";
}

fn two_blocks() -> Grid {
    Grid::new(2, 1).cooperative()
}

#[device]
fn is_writer() -> bool {
    block::index() == 0
}

#[kernel]
fn relaxed_flag(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[0] = 7; // fault
        if fixed {
            words[0].store(1, SeqCst)
        } else {
            words[0].store(1, Relaxed)
        }
    } else {
        spin_until(|| {
            1 == if fixed {
                words[0].load(SeqCst)
            } else {
                words[0].load(Relaxed)
            }
        });
        assert_eq!(x[0], 7); // fault
    }
}

#[kernel]
fn flag_not_acquired(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[0] = 7; // fault
        words[0].store(1, Release);
    } else {
        spin_until(|| {
            1 == if fixed {
                words[0].load(Acquire)
            } else {
                words[0].load(Relaxed)
            }
        });
        assert_eq!(x[0], 7); // fault
    }
}

#[kernel]
fn flag_not_released(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[0] = 7; // fault
        if fixed {
            words[0].red_add(1, Release)
        } else {
            words[0].red_add(1, Relaxed)
        }
    } else {
        spin_until(|| words[0].load(Acquire) == 1);
        assert_eq!(x[0], 7); // fault
    }
}

#[kernel]
fn flag_released_to_the_block(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if !is_writer() {
        spin_until(|| words[0].load(Acquire) == 1); // fault
    } else if fixed {
        words[0].store(1, Release);
    } else {
        words[0].scoped(Block).store(1, Release); // fault
    }
}

#[kernel]
fn fence_of_block_scope(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[0] = 7; // fault
        if fixed {
            fence(Release, Gpu)
        } else {
            fence(SeqCst, Block)
        }
        words[0].store(1, Relaxed);
    } else {
        spin_until(|| words[0].load(Acquire) == 1);
        assert_eq!(x[0], 7); // fault
    }
}

#[kernel]
fn fence_after_the_flag(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[0] = 7; // fault
        if fixed {
            fence(SeqCst, Gpu);
        }
        words[0].store(1, Relaxed);
        fence(SeqCst, Gpu);
    } else {
        spin_until(|| words[0].load(Relaxed) == 1);
        fence(SeqCst, Gpu);
        assert_eq!(x[0], 7); // fault
    }
}

#[kernel]
fn reader_without_a_fence(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[0] = 7; // fault
        fence(Release, Gpu);
        words[0].store(1, Relaxed);
    } else {
        spin_until(|| words[0].load(Relaxed) == 1);
        if fixed {
            fence(Acquire, Gpu);
        }
        assert_eq!(x[0], 7); // fault
    }
}

#[kernel]
fn write_after_the_release(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        words[0].store(1, Release);
        x[1] = 7; // fault
        words[0].store(2, Release);
    } else {
        spin_until(|| words[0].load(Acquire) > u32::from(fixed));
        x[2] = x[1]; // fault
    }
}

#[kernel]
fn volatile_flag(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let flag = &raw mut x[9];
    // SAFETY: it is an element of the buffer.
    unsafe {
        match (fixed, is_writer()) {
            (true, true) => Atomic::from_mut(&mut *flag).store(1, Relaxed),
            (true, false) => spin_until(|| Atomic::from_mut(&mut *flag).load(Relaxed) == 1),
            (false, true) => flag.write_volatile(1), // fault
            (false, false) => spin_until(|| flag.read_volatile() == 1), // fault
        }
    }
}

#[kernel]
fn release_of_one_thread_only(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[thread()] = 7; // fault
        if fixed {
            sync_threads();
        }
        if thread() == 0 {
            words[0].store(1, Release);
        }
    } else {
        spin_until(|| words[0].load(Acquire) == 1);
        assert_eq!(x[thread()], 7); // fault
    }
}

/// A read-modify-write carries a release on to the next reader. Another thread's store does not.
#[kernel]
fn chain_broken_by_a_store(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[0] = 7; // fault
        words[0].store(1, Release);
    } else if block::index() == 1 {
        spin_until(|| words[0].load(Relaxed) == 1);
        if fixed {
            words[0].red_add(1, Relaxed)
        } else {
            words[0].store(2, Relaxed)
        }
        words[1].store(1, Release);
    } else {
        spin_until(|| words[1].load(Acquire) == 1);
        assert_eq!(words[0].load(Acquire), 2);
        assert_eq!(x[0], 7); // fault
    }
}

#[kernel]
fn red_acquires_nothing(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if is_writer() {
        x[0] = 7; // fault
        words[0].store(1, Release);
        words[1].store(1, Relaxed);
    } else {
        spin_until(|| words[1].load(Relaxed) == 1);
        if fixed {
            spin_until(|| words[0].fetch_add(0, Relaxed) == 1)
        } else {
            words[0].red_add(0, Relaxed)
        }
        fence(Acquire, Gpu);
        assert_eq!(x[0], 7); // fault
    }
}

/// The last block also resets the count with a plain store, which is fine: it has seen every other
/// block's addition.
#[kernel]
fn last_block_with_a_relaxed_count(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    x[block::index()] = 1; // fault
    let count = Atomic::from_mut(&mut x[9]);
    let before = if fixed {
        count.fetch_add(1, AcqRel)
    } else {
        count.fetch_add(1, Relaxed)
    };
    if before == 4 {
        x[9] = 0;
        assert_eq!(x[..5].iter().sum::<u32>(), 5); // fault
    }
}

#[kernel]
fn lock_released_relaxed(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    spin_until(|| words[0].compare_exchange(0, 1, Acquire, Relaxed).is_ok());
    x[0] += 1; // fault
    if fixed {
        words[0].store(0, Release)
    } else {
        words[0].store(0, Relaxed)
    }
}

#[kernel]
fn lock_taken_relaxed(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    spin_until(|| {
        0 == if fixed {
            words[0].swap(1, Acquire)
        } else {
            words[0].swap(1, Relaxed)
        }
    });
    x[0] += 1; // fault
    words[0].store(0, Release);
}

#[kernel]
fn plain_read_after_reductions(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    Atomic::from_mut(&mut x[0]).red_add(1, Relaxed); // fault
    if block::index() == 1 {
        spin_until(|| !fixed || Atomic::from_mut(&mut x[0]).load(Relaxed) == 2);
        x[1] = x[0]; // fault
    }
}

#[kernel]
fn block_fences_across_a_foreign_update(
    x: &mut [u32],
    words: &[Atomic<u32>],
    #[comptime] fixed: bool,
) {
    match (block::index(), block::thread_rank()) {
        (0, 0) => {
            x[0] = 1; // fault
            fence(Release, Block);
            words[0].fetch_add(1, Relaxed);
        }
        (1, 0) => {
            spin_until(|| words[0].load(Relaxed) == 1);
            words[0].fetch_add(1, Relaxed);
        }
        (0, 32) => {
            spin_until(|| words[0].load(Relaxed) == 2);
            fixed.then(|| fence(Acquire, Block));
            x[1] = x[0]; // fault
        }
        _ => {}
    }
}
