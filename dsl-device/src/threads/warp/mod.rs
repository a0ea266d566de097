//! What the 32 threads of a warp, its *lanes*, do together. All but [`elect`] runs on any
//! architecture.
//!
//! Every lane that has not ended must make the same call. For only some of the lanes, use a
//! [`Lanes`].

mod lanes;

use super::block;
pub use lanes::Lanes;
use warpsmith_core::{DeviceType, Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// How many lanes a warp has. The last warp of a block may have fewer threads.
#[doc(alias("warpSize"))]
pub const SIZE: usize = 32;

/// This thread's place in its warp, below 32: `%laneid`.
#[doc(alias("laneid", "lane_idx"))]
#[device]
pub fn lane() -> usize {
    intrinsics::special_register("laneid") as usize
}

/// This warp's place in its block, below 32.
#[doc(alias("warp_idx", "canonical_warp_idx_sync", "canonical_warp_idx"))]
#[device]
pub fn index() -> usize {
    block::thread_rank() / SIZE % SIZE
}

/// True in one lane, and the same one each time. Every lane calls it: `elect.sync`, from `sm_90`
/// on.
///
/// Unlike a test of [`lane`], it tells the assembler that only one lane takes the branch, which
/// saves instructions there.
#[doc(alias("elect.sync", "elect_sync", "elect_one_sync"))]
#[device]
pub fn elect() -> bool {
    let is_leader: bool;
    // SAFETY: it only computes a predicate.
    unsafe {
        ptx!("elect.sync _|{}, -1;", out(reg) is_leader, options(nomem, arch = "sm_90", ptx = "8.0"))
    };
    is_leader
}

/// Combines the values of all the lanes, and gives each the result.
///
/// It is [`Lanes::reduce`], for the whole warp.
#[doc(alias("WarpReduce", "__reduce_add_sync"))]
#[device]
pub fn reduce<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    Lanes::WARP.reduce(value, combine)
}

macro_rules! for_the_whole_warp {
    ($($(#[$attribute:meta])* $name:ident $(<$generic:ident: $bound:ident $(+ $more:ident)?>)? ($($parameter:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$attribute])*
        #[doc = concat!("\n\n It is [`Lanes::", stringify!($name), "`], for the whole warp.")]
        #[device]
        pub fn $name $(<$generic: $bound $(+ $more)?>)? ($($parameter: $ty),*) $(-> $result)? {
            Lanes::WARP.$name($($parameter),*)
        }
    )*};
}

for_the_whole_warp! {
    /// Waits for the warp's other lanes.
    #[doc(alias("__syncwarp", "bar.warp.sync"))]
    sync();
    /// Reads a value from another lane.
    #[doc(alias("__shfl_sync", "shfl.sync"))]
    shuffle<T: Pod>(value: T, lane: usize) -> T;
    /// Reads a value from the lane that is `distance` before this one.
    #[doc(alias("__shfl_up_sync"))]
    shuffle_up<T: Pod>(value: T, distance: usize) -> T;
    /// Reads a value from the lane that is `distance` after this one.
    #[doc(alias("__shfl_down_sync"))]
    shuffle_down<T: Pod>(value: T, distance: usize) -> T;
    /// Reads a value from the lane whose number differs from this one's in `bits`.
    #[doc(alias("__shfl_xor_sync", "shfl.sync.bfly"))]
    shuffle_xor<T: Pod>(value: T, bits: usize) -> T;
    /// Tells whether every lane passes `true`.
    #[doc(alias("__all_sync"))]
    all(condition: bool) -> bool;
    /// Tells whether any lane passes `true`.
    #[doc(alias("__any_sync"))]
    any(condition: bool) -> bool;
    /// Gives a bit for each lane that passes `true`.
    #[doc(alias("__ballot_sync", "vote.sync"))]
    ballot(condition: bool) -> u32;
    /// Gives the lanes that pass the same condition as this one.
    partition(condition: bool) -> Lanes;
    /// Gives the lanes that pass the same bits as this one.
    #[doc(alias("__match_any_sync"))]
    match_any<T: Pod>(value: T) -> Lanes;
    /// Tells whether all the lanes pass the same bits.
    #[doc(alias("__match_all_sync"))]
    match_all<T: Pod>(value: T) -> bool;
    /// Combines the values of the lanes up to and including this one.
    #[doc(alias("WarpScan"))]
    inclusive_scan<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T;
    /// Combines `first` and the values of the lanes before this one.
    exclusive_scan<T: DeviceType + Copy>(value: T, first: T, combine: impl Fn(T, T) -> T) -> T;
    /// Combines the values of this lane and those after it, in their order.
    #[doc(alias("suffix scan"))]
    reverse_inclusive_scan<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T;
    /// Combines the values of the lanes after this one, in their order, and then `last`.
    reverse_exclusive_scan<T: DeviceType + Copy>(value: T, last: T, combine: impl Fn(T, T) -> T) -> T;
}
