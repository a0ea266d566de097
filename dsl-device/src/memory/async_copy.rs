//! Copies from global to shared memory that go on while the thread does other work: `cp.async`,
//! from `sm_80` on.
//!
//! A thread starts copies, [`commit`]s them as a group, and later [`wait`]s for its older groups.
//! Until then the targets hold unspecified values, and using them is a data race. Other threads
//! also need a `sync_threads` after the wait. A [`Pipeline`](crate::Pipeline) does all that for
//! you.
//!
//! Each copy moves one value of 4, 8 or 16 bytes, or with `CacheGlobal` of 16. Both addresses must
//! be known to be multiples of that size. Anything else is refused when the kernel is compiled.
//!
//! | Function | `None` as the source | `None` as the target |
//! | --- | --- | --- |
//! | [`copy`] | | |
//! | [`copy_if`] | Skips the copy | |
//! | [`copy_or_zero`] | Fills the target with zeros | |
//! | [`copy_or_zero_if`] | Fills the target with zeros | Skips the copy, whatever the source is |

use super::access::{require_aligned, split, split_mut};
use super::cache::CopyPolicy;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// The most groups that [`wait_tail`] leaves pending.
const MAX_TAIL: usize = 7;

/// # Safety
/// If `wanted`, the target can be written, and the source read unless `source_bytes` is `Some(0)`.
#[device]
unsafe fn start<T: Pod, P: CopyPolicy>(
    wanted: bool,
    target: *mut T,
    source: *const T,
    source_bytes: Option<u32>,
    policy: P,
) {
    intrinsics::require(
        matches!(size_of::<T>(), 4 | 8 | 16),
        "an asynchronous copy moves 4, 8 or 16 bytes, and this type has another size\n  \
         help: group or split the values with `as_vectors`",
    );
    intrinsics::require(
        size_of::<T>() == 16 || P::QUALIFIER != ".cg",
        "an asynchronous copy with `CacheGlobal` moves 16 bytes, and this type has fewer\n  help: use `CacheAll`",
    );
    require_aligned(target);
    require_aligned(source);
    let hints = policy.hints();
    // SAFETY: the caller vouches for the addresses. Both kinds of memory outlast the copy.
    unsafe {
        ptx!(
            "{guard} cp.async{policy}.shared.global{eviction}{prefetch} [{target}], [{source}], {bytes}{read}{hint};",
            guard = in(guard) wanted,
            policy = const P::QUALIFIER,
            eviction = const hints.eviction_qualifier(),
            prefetch = const hints.prefetch_qualifier(),
            target = in(shared) target,
            source = in(global) source,
            bytes = const size_of::<T>(),
            read = in(optional) source_bytes,
            hint = in(optional) hints.operand(),
            options(divergent, arch = "sm_80", ptx = "7.4"),
        )
    };
}

/// Starts to copy a value from global to shared memory.
#[doc(alias("cp.async", "__pipeline_memcpy_async", "memcpy_async"))]
#[device]
pub fn copy<T: Pod, P: CopyPolicy>(target: &mut T, source: &T, policy: P) {
    copy_if(target, Some(source), policy);
}

/// Like [`copy`], except that `None` leaves the target as it is.
#[device]
pub fn copy_if<T: Pod, P: CopyPolicy>(target: &mut T, source: Option<&T>, policy: P) {
    let (wanted, source) = split(source);
    // SAFETY: when it is wanted, both are references.
    unsafe { start(wanted, target, source, None, policy) };
}

/// Like [`copy`], except that `None` reads nothing and fills the target with zeros.
#[device]
pub fn copy_or_zero<T: Pod, P: CopyPolicy>(target: &mut T, source: Option<&T>, policy: P) {
    copy_or_zero_if(Some(target), source, policy);
}

/// Like [`copy_or_zero`], except that with no target it does nothing.
#[device]
pub fn copy_or_zero_if<T: Pod, P: CopyPolicy>(
    target: Option<&mut T>,
    source: Option<&T>,
    policy: P,
) {
    let (wanted, target) = split_mut(target);
    let (present, source) = split(source);
    // SAFETY: each address is used only if it is a reference.
    unsafe {
        start(
            wanted,
            target,
            source,
            Some(if present { size_of::<T>() as u32 } else { 0 }),
            policy,
        )
    };
}

/// Makes a group of this thread's copies since the last commit, even if there are none:
/// `cp.async.commit_group`.
#[doc(alias("cp.async.commit_group", "cp_async_fence", "__pipeline_commit"))]
#[device]
pub fn commit() {
    // SAFETY: it only groups copies.
    unsafe { ptx!("cp.async.commit_group;", options(divergent, arch = "sm_80")) };
}

/// Waits for all of this thread's groups but the newest `pending`, which must be known:
/// `cp.async.wait_group`.
#[doc(alias("cp.async.wait_group", "cp_async_wait", "__pipeline_wait_prior"))]
#[device]
pub fn wait(pending: usize) {
    // SAFETY: it only waits.
    unsafe { ptx!("cp.async.wait_group {};", const pending, options(divergent, arch = "sm_80")) };
}

/// Waits as [`wait`] does, for a count that is not known, as when a pipeline drains. A count above
/// 7 waits as 7 does, for more.
#[device]
pub fn wait_tail(pending: usize) {
    #[unroll]
    for known in 0..MAX_TAIL {
        if pending == known {
            return wait(known);
        }
    }
    wait(MAX_TAIL);
}

/// Commits, and waits for all of this thread's copies: `cp.async.wait_all`.
#[doc(alias("cp.async.wait_all"))]
#[device]
pub fn wait_all() {
    // SAFETY: it only waits.
    unsafe { ptx!("cp.async.wait_all;", options(divergent, arch = "sm_80")) };
}

/// An index that goes round the stages of a pipeline, without a division.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct StageIndex {
    index: u32,
    stages: u32,
}

#[device]
impl StageIndex {
    /// An index at the first of `stages`.
    ///
    /// # Panics
    /// If there are none, or over `u32::MAX`.
    pub fn new(stages: usize) -> Self {
        assert!(
            (1..=u32::MAX as usize).contains(&stages),
            "a pipeline cannot have {stages} stages"
        );
        Self {
            index: 0,
            stages: stages as u32,
        }
    }

    /// The current stage.
    pub fn get(&self) -> usize {
        self.index as usize
    }

    /// Gives the current stage, and moves on to the next, which after the last is the first.
    pub fn advance(&mut self) -> usize {
        let current = self.get();
        self.index = if self.index + 1 == self.stages {
            0
        } else {
            self.index + 1
        };
        current
    }
}
