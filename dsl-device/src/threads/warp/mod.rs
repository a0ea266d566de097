//! What the 32 threads of a warp, its *lanes*, do together. All but [`elect`] runs on any architecture.
//!
//! Every lane that has not ended must make the same call. For only some of the lanes, use a [`Lanes`].

mod lanes;

use super::block;
pub use lanes::Lanes;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// How many lanes a warp has. The last warp of a block may have fewer threads.
pub const SIZE: usize = 32;

/// This thread's place in its warp, below 32: `%laneid`.
#[device]
pub fn lane() -> usize {
    intrinsics::special_register("laneid") as usize
}

/// This warp's place in its block, below 32.
#[device]
pub fn index() -> usize {
    block::thread_rank() / SIZE % SIZE
}

/// True in one lane, and the same one each time. Every lane calls it: `elect.sync`, from `sm_90` on.
///
/// Unlike a test of [`lane`], it tells the assembler that only one lane takes the branch, which saves instructions there.
#[device]
pub fn elect() -> bool {
    let is_leader: bool;
    // SAFETY: it only computes a predicate.
    unsafe { ptx!("elect.sync _|{}, -1;", out(reg) is_leader, options(nomem, arch = "sm_90", ptx = "8.0")) };
    is_leader
}

macro_rules! for_the_whole_warp {
    ($($name:ident $(<$generic:ident>)? ($($parameter:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        #[doc = concat!("[`Lanes::", stringify!($name), "`], for the whole warp.")]
        #[device]
        pub fn $name $(<$generic: Pod>)? ($($parameter: $ty),*) $(-> $result)? {
            Lanes::WARP.$name($($parameter),*)
        }
    )*};
}

for_the_whole_warp! {
    sync();
    shuffle<T>(value: T, lane: usize) -> T;
    shuffle_up<T>(value: T, distance: usize) -> T;
    shuffle_down<T>(value: T, distance: usize) -> T;
    shuffle_xor<T>(value: T, bits: usize) -> T;
    all(condition: bool) -> bool;
    any(condition: bool) -> bool;
    ballot(condition: bool) -> u32;
    partition(condition: bool) -> Lanes;
    match_any<T>(value: T) -> Lanes;
    match_all<T>(value: T) -> bool;
    reduce<T>(value: T, combine: impl Fn(T, T) -> T) -> T;
    inclusive_scan<T>(value: T, combine: impl Fn(T, T) -> T) -> T;
    exclusive_scan<T>(value: T, first: T, combine: impl Fn(T, T) -> T) -> T;
}
