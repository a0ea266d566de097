//! `wgmma`, with which a warpgroup multiplies while it goes on with other work. It exists on
//! `sm_90a` only.
//!
//! The warpgroup calls [`fence`], starts some products, [`commit`]s them as a group, and later
//! [`wait`]s for its older groups. Each of its threads makes each call.
//! [`TiledMma::overlap`](super::TiledMma::overlap) does all that safely.
//!
//! Operands that threads wrote to shared memory need a [`tma::fence`](crate::tma::fence) and a
//! barrier first.

use super::elements::require_types;
use super::{Accumulator, Descriptor, Operand, depth};
use warpsmith_core::intrinsics;
use warpsmith_macros::{device, ptx};

/// Keeps the compiler from moving any use of the accumulators across this point.
#[device]
fn pin<S: Accumulator>(accumulators: &mut [S]) {
    // SAFETY: it is empty.
    unsafe { ptx!("// {}", inout(reg) * accumulators) };
}

/// Gives the accumulators unspecified values, with no instruction, for a product that replaces
/// them.
#[device]
pub(super) fn discard<S: Accumulator>(accumulators: &mut [S]) {
    #[unroll]
    for four in accumulators.chunks_exact_mut(4) {
        let anything: [S; 4];
        // SAFETY: it is empty, and any bits are a number.
        unsafe { ptx!("// {}", out(reg) anything) };
        [four[0], four[1], four[2], four[3]] = anything;
    }
}

/// Hands the accumulators to the tensor cores, before a group's first product: `wgmma.fence`.
#[doc(alias("wgmma.fence", "warpgroup_arrive"))]
#[device]
pub fn fence(accumulators: &mut [impl Accumulator]) {
    pin(accumulators);
    // SAFETY: it only orders.
    unsafe {
        ptx!(
            "wgmma.fence.sync.aligned;",
            options(counts_warps, arch = "sm_90a")
        )
    };
}

/// Makes a group of the products since the last commit, even if there are none:
/// `wgmma.commit_group`.
#[doc(alias("wgmma.commit_group", "warpgroup_commit_batch"))]
#[device]
pub fn commit() {
    // SAFETY: it only groups.
    unsafe {
        ptx!(
            "wgmma.commit_group.sync.aligned;",
            options(counts_warps, arch = "sm_90a")
        )
    };
}

/// Waits for all the groups but the newest `pending`, which must be known: `wgmma.wait_group`. Pass
/// the accumulators that are used next, so that no use of them comes before it.
#[doc(alias("wgmma.wait_group", "warpgroup_wait"))]
#[device]
pub fn wait(pending: usize, accumulators: &mut [impl Accumulator]) {
    // SAFETY: it only waits. The comment tells the simulator which registers should hold the
    // accumulators.
    unsafe {
        match accumulators.is_empty() {
            true => {
                ptx!("wgmma.wait_group.sync.aligned {};", const pending, options(counts_warps, arch = "sm_90a"))
            }
            false => ptx!(
                "//sums {};", "wgmma.wait_group.sync.aligned {};", inout(reg) *accumulators, const pending,
                options(counts_warps, arch = "sm_90a"),
            ),
        }
    }
}

/// Checks a product's operands, and gives the text of its scales, which integers do not have.
#[device]
fn check<A: Operand, B: Operand, S: Accumulator>(
    accumulators: &[S],
    b: &Descriptor<B>,
) -> &'static str {
    require_types::<A, B, S>(accumulators);
    intrinsics::require(
        size_of::<A>() < 8,
        "`wgmma` cannot multiply `f64`\n  help: use `MmaAtom::WARP`",
    );
    let is_integer = S::NAME == "s32";
    let given = accumulators.len();
    intrinsics::check_early(|| {
        assert!(
            !is_integer || b.rows <= 32 || b.rows.is_multiple_of(16),
            "a `wgmma` of integers has 8, 24 or a multiple of 16 columns, and this has {}",
            b.rows
        );
        assert!(
            2 * given == b.rows,
            "a product with {} columns has {} accumulators in each thread, not {given}",
            b.rows,
            b.rows / 2
        );
    });
    if is_integer { "" } else { ", 1, 1" }
}

/// The text that says whether an operand is transposed, if its type can be.
#[device]
fn transposition<T>(operand: &Descriptor<T>) -> &'static str {
    match (size_of::<T>(), operand.is_transposed) {
        (2, true) => ", 1",
        (2, false) => ", 0",
        _ => "",
    }
}

/// Starts to add the product of 64 rows of A and N of B to the accumulators, or unless it
/// `accumulates`, to replace them with it: `wgmma.mma_async`. The threads hold the accumulators as
/// [`MmaAtom::warpgroup`](super::MmaAtom::warpgroup) says, N/2 each.
///
/// # Safety
/// A [`fence`] has come since anything else touched the accumulators. Until its group has been
/// waited for, nothing touches them but more products of the same shape. The simulator reports
/// both, unless the accumulators are only copied or all replaced.
#[doc(alias("wgmma.mma_async", "GMMA"))]
#[device]
pub unsafe fn start<A: Operand, B: Operand>(
    accumulators: &mut [A::Sum],
    a: &Descriptor<A>,
    b: &Descriptor<B>,
    accumulates: bool,
) {
    // SAFETY: the caller vouches for it.
    unsafe { start_any(accumulators, a, b, accumulates) };
}

/// [`start`] for accumulators whose type is checked when the kernel is compiled.
#[device]
pub(super) unsafe fn start_any<A: Operand, B: Operand>(
    accumulators: &mut [impl Accumulator],
    a: &Descriptor<A>,
    b: &Descriptor<B>,
    accumulates: bool,
) {
    intrinsics::check_early(|| {
        assert!(
            a.rows == 64,
            "`wgmma` takes 64 rows of A, and this has {}",
            a.rows
        )
    });
    let scales = check::<A, B, _>(accumulators, b);
    // SAFETY: the descriptors are of whole tiles, and the caller vouches for the registers.
    unsafe {
        ptx!(
            "wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, {}, {}, {}{}{}{};",
            const b.rows, const depth::<A>(), const <A::Sum>::NAME, const A::NAME, const B::NAME,
            inout(reg) *accumulators, in(reg) a.bits(), in(reg) b.bits(), in(reg) accumulates,
            const scales, const transposition(a), const transposition(b),
            options(counts_warps, arch = "sm_90a"),
        )
    };
}

/// Like [`start`], with A in registers: packed into words, as
/// [`TiledMma::partition_a`](super::TiledMma::partition_a) says.
///
/// # Safety
/// As for [`start`]. The words count as accumulators do: they are computed before the fence, and a
/// loop does not come round to compute them again before the wait. [`pin_words`] sees to the first.
#[device]
pub unsafe fn start_from_registers<A: Operand, B: Operand>(
    accumulators: &mut [A::Sum],
    a: [u32; 4],
    b: &Descriptor<B>,
    accumulates: bool,
) {
    // SAFETY: the caller vouches for it.
    unsafe { start_any_from_registers::<A, B>(accumulators, a, b, accumulates) };
}

/// [`start_from_registers`] for accumulators whose type is checked when the kernel is compiled.
#[device]
pub(super) unsafe fn start_any_from_registers<A: Operand, B: Operand>(
    accumulators: &mut [impl Accumulator],
    a: [u32; 4],
    b: &Descriptor<B>,
    accumulates: bool,
) {
    let scales = check::<A, B, _>(accumulators, b);
    // SAFETY: the descriptor is of a whole tile, and the caller vouches for the registers.
    unsafe {
        ptx!(
            "wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, {}, {}, {}{}{};",
            const b.rows, const depth::<A>(), const <A::Sum>::NAME, const A::NAME, const B::NAME,
            inout(reg) *accumulators, in(reg) a, in(reg) b.bits(), in(reg) accumulates,
            const scales, const transposition(b),
            options(counts_warps, arch = "sm_90a"),
        )
    };
}

/// Has the words of an operand computed by this point, which the compiler could otherwise put off
/// until after a [`fence`].
#[device]
pub fn pin_words(words: &mut [u32]) {
    // SAFETY: it is empty.
    unsafe { ptx!("// {}", inout(reg) * words) };
}
