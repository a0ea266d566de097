//! Four warps in a row, which multiply matrices together and can trade registers with the block's
//! other warpgroups.

use super::block::NamedBarrier;
use super::{block, warp};
use warpsmith_core::intrinsics;
use warpsmith_macros::{device, ptx};

/// How many threads a warpgroup has.
pub const SIZE: usize = 128;

/// How many registers an SM has.
const REGISTERS: usize = 1 << 16;

/// This warpgroup's place in its block. Every lane of the warp calls it, which lets the assembler
/// know that they agree.
#[device]
pub fn index() -> usize {
    warp::shuffle((block::thread_rank() / SIZE) as u32, 0) as usize % 8
}

/// Gives each thread of the warpgroup this many registers from here on: `setmaxnreg`, on `sm_90a`
/// only.
///
/// The count is known, and a multiple of 8 from 24 to 256. The kernel needs `max_threads` and
/// `min_blocks`, which decide how many each thread starts with: 168 for one block of 384. A
/// warpgroup that wants more waits until others have given them up, so the block's total must not
/// grow. All its threads call this, once, at the start of their branch.
#[doc(alias("setmaxnreg", "warpgroup_reg_alloc", "warpgroup_reg_dealloc"))]
#[device]
pub fn set_registers(count: usize) {
    intrinsics::require(
        intrinsics::resident_threads() > 0,
        "registers can only be traded in a kernel that says how many it starts with\n  \
         help: write `#[kernel(max_threads = 384, min_blocks = 1)]` or the like",
    );
    intrinsics::check_early(|| {
        assert!(
            count.is_multiple_of(8) && (24..=256).contains(&count),
            "a thread's registers are a multiple of 8 from 24 to 256, and this is {count}"
        );
    });
    let at_first =
        (REGISTERS / intrinsics::resident_threads().next_multiple_of(SIZE)).min(255) / 8 * 8;
    // SAFETY: the assembler keeps the code that follows within the count.
    unsafe {
        ptx!(
            "setmaxnreg{}.sync.aligned.u32 {};", const if count > at_first { ".inc" } else { ".dec" }, const count,
            options(counts_warps, arch = "sm_90a, sm_100f, sm_110f, sm_120f"),
        )
    };
}

/// Has a block's first few warpgroups take turns, as FlashAttention-3's do to start their products.
/// One's other work then runs while the tensor cores do another's.
///
/// Each calls [`Self::wait`] and then [`Self::pass`], as often as the others do.
#[doc(alias("ping-pong", "OrderedSequenceBarrier"))]
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Turns {
    own: NamedBarrier,
    next: NamedBarrier,
}

#[device]
impl Turns {
    /// Turns among the first `count` warpgroups, of which there are at least two, and all of which
    /// call this. They take as many named barriers, numbered from `first_barrier`. The first
    /// warpgroup goes first.
    pub fn new(count: usize, first_barrier: usize) -> Self {
        intrinsics::require(count > 1, "it takes two warpgroups to take turns");
        let own = index() % count;
        let barrier = |turn: usize| NamedBarrier::new(first_barrier + turn % count, 2 * SIZE);
        let turns = Self {
            own: barrier(own),
            next: barrier(own + 1),
        };
        if own == count - 1 {
            turns.pass();
        }
        turns
    }

    /// Waits for this warpgroup's turn.
    pub fn wait(&self) {
        self.own.arrive_and_wait();
    }

    /// Ends this warpgroup's turn, and starts the next one's.
    pub fn pass(&self) {
        self.next.arrive();
    }
}
