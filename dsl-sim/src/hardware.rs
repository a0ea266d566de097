//! The dimensions of the modelled device, an H100.

/// The number of streaming SMs.
pub const SM_COUNT: u32 = 132;
/// How many threads each can hold at once.
pub const THREADS_PER_SM: u32 = 2048;
/// The most shared memory that one block can have, static and dynamic together.
pub const MAX_SHARED_BYTES: usize = 227 << 10;
/// The size of global memory.
pub const MEMORY_BYTES: usize = 16 << 30;

pub const WARP: usize = 32;
pub const WARPGROUP: usize = 128;
pub const BARRIERS: usize = 16;
pub const MAX_THREADS: u32 = 1024;
pub const MAX_CLUSTER_BLOCKS: u32 = 16;
pub const MAX_LOCAL_BYTES: usize = 512 << 10;
pub const MAX_PARAMETER_BYTES: usize = 32_764;
/// The shared memory that the system keeps at the start of each block's.
pub const RESERVED_SHARED_BYTES: usize = 1 << 10;

const REGISTERS_PER_SM: u32 = 1 << 16;
const BLOCKS_PER_SM: u32 = 32;
const SHARED_BYTES_PER_SM: usize = 228 << 10;

/// How many blocks of this size fit on the whole device at once.
pub fn resident_blocks(threads: u32, shared_bytes: usize) -> u32 {
    if !(1..=MAX_THREADS).contains(&threads) || shared_bytes > MAX_SHARED_BYTES {
        return 0;
    }
    let by_threads = THREADS_PER_SM / threads.next_multiple_of(WARP as u32);
    let by_shared = (SHARED_BYTES_PER_SM / (shared_bytes + RESERVED_SHARED_BYTES)) as u32;
    SM_COUNT * BLOCKS_PER_SM.min(by_threads).min(by_shared)
}

/// How many registers each thread can have under these launch bounds.
pub fn registers_per_thread(max_threads: u32, min_blocks: u32) -> u32 {
    let threads = max_threads
        .next_multiple_of(WARPGROUP as u32)
        .saturating_mul(min_blocks);
    (REGISTERS_PER_SM / threads.max(1)).min(255) / 8 * 8
}
