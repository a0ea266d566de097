//! Where a thread is in its block and its grid.

use super::block;
use warpsmith_core::intrinsics::special_register;
use warpsmith_macros::device;

/// A position or a size in three dimensions.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The axis that varies fastest.
    pub x: u32,
    /// The second axis.
    pub y: u32,
    /// The third axis.
    pub z: u32,
}

macro_rules! registers {
    ($($(#[$doc:meta])* $name:ident = $x:literal $y:literal $z:literal;)*) => {$(
        $(#[$doc])*
        #[device]
        pub fn $name() -> Dim3 {
            Dim3 { x: special_register($x), y: special_register($y), z: special_register($z) }
        }
    )*};
}

registers! {
    /// This thread's position in its block: `%tid`.
    thread_idx = "tid.x" "tid.y" "tid.z";
    /// This block's position in the grid: `%ctaid`.
    block_idx = "ctaid.x" "ctaid.y" "ctaid.z";
    /// The size of a block, in threads: `%ntid`.
    block_dim = "ntid.x" "ntid.y" "ntid.z";
    /// The size of the grid, in blocks: `%nctaid`.
    grid_dim = "nctaid.x" "nctaid.y" "nctaid.z";
}

/// A number for this thread, unique in the grid and below [`global_thread_count`]. Neighbours in
/// `x` have consecutive numbers, and so do the threads of one block.
#[device]
pub fn global_thread_index() -> usize {
    block::index() * block::thread_count() + block::thread_rank()
}

/// How many threads the grid has.
#[device]
pub fn global_thread_count() -> usize {
    block::count() * block::thread_count()
}

/// This thread's share of `0..count`, whatever the size of the grid:
/// `for i in grid_stride(x.len()) { … }`.
#[device]
pub fn grid_stride(count: usize) -> GridStride {
    // No memory is this large, and a step from below it cannot wrap.
    GridStride {
        index: global_thread_index(),
        step: global_thread_count(),
        end: count.min(isize::MAX as usize),
    }
}

/// The iterator that [`grid_stride`] gives.
#[device]
#[derive(Clone, Debug)]
pub struct GridStride {
    index: usize,
    step: usize,
    end: usize,
}

#[device]
impl Iterator for GridStride {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let index = self.index;
        if index >= self.end {
            return None;
        }
        self.index += self.step;
        Some(index)
    }
}

impl std::fmt::Display for Dim3 {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "({}, {}, {})", self.x, self.y, self.z)
    }
}
