//! `ldmatrix` and `stmatrix`, with which a warp moves 1, 2 or 4 matrices between shared memory and
//! registers.
//!
//! A matrix has 8 rows of 16 bytes, each of which can be anywhere. Lane `8m + r` names row `r` of
//! matrix `m`, and lane `4r + w` holds word `w` of row `r` of each. Transposing swaps rows and
//! columns of 16-bit elements. [`CopyAtom::Matrix`](crate::tensor::CopyAtom::Matrix) works all that
//! out from layouts.

use crate::memory::access::require_aligned;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

#[device]
fn require_row<R: Pod>(row: *const R, count: usize) {
    intrinsics::require(
        size_of::<R>() == 16,
        "a matrix's row has 16 bytes\n  help: take it from `as_vectors`",
    );
    intrinsics::require(
        matches!(count, 1 | 2 | 4),
        "one instruction moves 1, 2 or 4 matrices",
    );
    require_aligned(row);
}

/// This lane's word of each of `N` matrices: `ldmatrix`. `transposed` must be known at compile
/// time.
#[doc(alias("ldmatrix", "LDSM"))]
#[device]
pub fn load<const N: usize, R: Pod>(row: &R, transposed: bool) -> [u32; N] {
    require_row(row, N);
    // SAFETY: the row is a reference to 16 aligned bytes.
    unsafe { read(row, transposed) }
}

/// Writes this lane's word of each of `N` matrices: `stmatrix`, from `sm_90` on.
#[doc(alias("stmatrix", "STSM"))]
#[device]
pub fn store<const N: usize, R: Pod>(row: &mut R, words: [u32; N], transposed: bool) {
    require_row(row, N);
    // SAFETY: the row is a reference to 16 aligned bytes.
    unsafe { store_at(row, &words, transposed) };
}

#[device]
pub(crate) unsafe fn load_at<T>(words: &mut [u32], row: *const T, transposed: bool) {
    // SAFETY: the caller vouches for the row.
    unsafe {
        match words.len() {
            1 => words[0] = read::<1, T>(row, transposed)[0],
            2 => [words[0], words[1]] = read(row, transposed),
            _ => [words[0], words[1], words[2], words[3]] = read(row, transposed),
        }
    }
}

#[device]
unsafe fn read<const N: usize, T>(row: *const T, transposed: bool) -> [u32; N] {
    let words: [u32; N];
    // SAFETY: the caller vouches for the row.
    unsafe {
        ptx!(
            "ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, [{}];",
            const N, const if transposed { ".trans" } else { "" }, out(reg) words, in(shared) row,
            options(readonly, arch = "sm_80"),
        )
    };
    words
}

#[device]
pub(crate) unsafe fn store_at<T>(row: *mut T, words: &[u32], transposed: bool) {
    // SAFETY: the caller vouches for the row.
    unsafe {
        ptx!(
            "stmatrix.sync.aligned.m8n8.x{}{}.shared.b16 [{}], {};",
            const words.len(), const if transposed { ".trans" } else { "" }, in(shared) row, in(reg) *words,
            options(arch = "sm_90"),
        )
    };
}
