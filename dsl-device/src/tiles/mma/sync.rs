//! `mma.sync`, with which a warp multiplies operands that are in its registers.

use super::elements::require_types;
use super::{Accumulator, Operand, depth};
use crate::memory::words;
use warpsmith_core::intrinsics;
use warpsmith_macros::{device, ptx};

/// Adds the product of a 16 × K and an 8 × K matrix to 16 × 8 accumulators: `mma.sync`, from
/// `sm_80` on, and for floats of 8 bits from `sm_89`. K is [`depth`].
///
/// The warp's lanes hold them as the partitions of [`MmaAtom::WARP`](super::MmaAtom::WARP) say,
/// with the operands packed into words.
#[doc(alias("mma.sync", "wmma", "DMMA", "IMMA"))]
#[device]
pub fn mma_sync<T: Operand>(accumulators: &mut [T::Sum; 4], a: [u32; 4], b: [u32; 2]) {
    add::<T, T, _>(accumulators, a, b);
}

/// [`mma_sync`] for any types that go together. The floats of 8 bits can be mixed, and `f32` is
/// widened for accumulators of `f64`.
#[device]
pub(super) fn add<A: Operand, B: Operand, S: Accumulator>(
    accumulators: &mut [S; 4],
    a: [u32; 4],
    b: [u32; 2],
) {
    if A::NAME == "tf32" && B::NAME == "tf32" && S::NAME == "f64" {
        let widened = |word: u32| f64::from(f32::from_bits(word));
        return add_two_steps(accumulators, a.map(widened), b.map(widened));
    }
    require_types::<A, B, S>(accumulators);
    // SAFETY: each only computes registers from others.
    unsafe {
        match (size_of::<A>(), S::NAME) {
            (8, _) => add_doubles(accumulators, words::read(&a), words::read(&b)),
            (1, "f32") => ptx!(
                "mma.sync.aligned.m16n8k32.row.col.f32.{0}.{1}.f32 {2}, {3}, {4}, {2};",
                const A::NAME, const B::NAME, inout(reg) *accumulators, in(reg) a, in(reg) b,
                options(nomem, arch = "sm_89", ptx = "8.4"),
            ),
            _ => ptx!(
                "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, {4}, {5}, {3};",
                const depth::<A>(), const S::NAME, const A::NAME,
                inout(reg) *accumulators, in(reg) a, in(reg) b,
                options(nomem, arch = "sm_80"),
            ),
        }
    }
}

/// Two steps of `f64`, each with its part of `a` and of `b`. One instruction for both draws less power.
#[device]
pub(super) fn add_two_steps<S: Accumulator>(accumulators: &mut [S; 4], a: [f64; 4], b: [f64; 2]) {
    if intrinsics::architecture() < 90 {
        add_doubles(accumulators, [a[0], a[1]], [b[0]]);
        return add_doubles(accumulators, [a[2], a[3]], [b[1]]);
    }
    // SAFETY: it only computes registers from others.
    unsafe {
        ptx!(
            "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {0}, {1}, {2}, {0};",
            inout(reg) *accumulators, in(reg) a, in(reg) b,
            options(nomem, arch = "sm_90"),
        )
    };
}

/// Before `sm_90`, an instruction has only 8 rows.
#[device]
fn add_doubles<S: Accumulator>(accumulators: &mut [S; 4], a: [f64; 2], b: [f64; 1]) {
    if intrinsics::architecture() >= 90 {
        // SAFETY: it only computes registers from others.
        return unsafe {
            ptx!(
                "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {0}, {1}, {2}, {0};",
                inout(reg) *accumulators, in(reg) a, in(reg) b,
                options(nomem, arch = "sm_90"),
            )
        };
    }
    #[unroll]
    for (half, a) in accumulators.chunks_exact_mut(2).zip(a) {
        // SAFETY: as above.
        unsafe {
            ptx!(
                "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {0}, {1}, {2}, {0};",
                inout(reg) *half, in(reg) [a], in(reg) b,
                options(nomem, arch = "sm_80"),
            )
        };
    }
}
