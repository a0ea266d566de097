//! Shapes, swizzles and alignments that the tensor cores do not take.

use crate::fails;
use warpsmith::layout::{Swizzle, Swizzled};
use warpsmith::mma::{MmaAtom, Operand, TiledMma};
use warpsmith::prelude::*;
use warpsmith::tensor::CopyAtom;
use warpsmith::{F8E4M3, Scalar, warpgroup};

#[kernel]
fn multiply<T: Operand>(
    #[comptime] layouts: [Swizzled; 2],
    #[comptime] columns: usize,
    #[comptime] offset: usize,
) {
    let mma = TiledMma::new(MmaAtom::warpgroup(columns), (1, 1), (64, 32));
    let [a, b] = layouts;
    let b = match offset {
        0 => TensorMut::<T>::shared(b),
        _ => TensorMut::from_mut_slice(&mut shared_slice(4096)[offset..], b),
    };
    mma.multiply(&mut mma.zeros(), TensorMut::<T>::shared(a), b);
}

#[test]
fn an_operand_that_has_no_descriptor_is_shown_with_the_reason() {
    let tile = Swizzled::tile::<f16>;
    let rows = Layout::row_major((32, 64));
    let refused = |b, columns, offset, parts: &[&str]| {
        fails(
            multiply::compile::<f16>(Arch::SM_90, [tile((64, 64), 1), b], columns, offset),
            ErrorKind::Compile,
            parts,
        );
    };
    refused(
        rows.into(),
        32,
        0,
        &[
            "cannot describe",
            "(32,64):(64,1)",
            "Swizzled::tile",
            "refusals.rs",
        ],
    );
    refused(
        rows.swizzled(Swizzle::new(2, 3, 3)),
        32,
        0,
        &["cannot describe Sw<2,3,3>", "32 elements apart"],
    );
    refused(
        rows.swizzled(Swizzle::new(3, 2, 4)),
        32,
        0,
        &["does not have the swizzle of Sw<3,2,4>"],
    );
    refused(
        tile((32, 64), 1),
        32,
        8,
        &["multiple of 1024 bytes", "only 16 is known"],
    );
    refused(
        tile((16, 64), 1),
        32,
        0,
        &["a tile of B has the known shape (32,K)", "(16,64)"],
    );
    refused(
        tile((32, 32), 1),
        32,
        0,
        &["A has 64 along K, and B is (32,32)"],
    );
    refused(
        tile((32, 64), 1),
        12,
        0,
        &["multiple of 8 columns", "this is 12"],
    );
    refused(
        tile((32, 64), 1),
        24,
        0,
        &["an atom of (64, 24) do not divide", "(64, 32)"],
    );

    let by_columns = [
        Swizzled::tile::<f32>((64, 8), 0),
        Swizzled::tile::<f32>((32, 8), 1),
    ];
    fails(
        multiply::compile::<f32>(Arch::SM_90, by_columns, 32, 0),
        ErrorKind::Compile,
        &["contiguous along K"],
    );
    let layouts = [tile((64, 16), 1), tile((32, 16), 1)];
    fails(
        multiply::compile::<f16>(Arch::SM_80, layouts, 32, 0),
        ErrorKind::Compile,
        &["only on sm_90a"],
    );
}

#[kernel]
fn padded_matrices() {
    let mma = TiledMma::new(MmaAtom::WARP, (1, 1), (16, 16));
    let tile = TensorMut::<f16>::shared(Layout::new((16, 16), (18, 1)));
    mma.tiled_copy().atom(CopyAtom::Matrix).load(tile);
}

#[kernel]
fn unbounded() {
    warpgroup::set_registers(40);
}

#[test]
fn misaligned_rows_and_an_unknown_register_count_are_refused() {
    fails(
        padded_matrices::compile(Arch::SM_80),
        ErrorKind::Compile,
        &["(16,16):(18,1)", "16 aligned bytes"],
    );
    fails(
        unbounded::compile(Arch::SM_90),
        ErrorKind::Compile,
        &["min_blocks"],
    );
}

/// Passes the accumulators of a product with so many `teams` as the A of another.
#[kernel]
fn chained<T: Operand + Scalar>(#[comptime] teams: (usize, usize)) {
    let first = TiledMma::new(MmaAtom::warpgroup(32), teams, (64 * teams.0, 32 * teams.1));
    let second = TiledMma::new(
        MmaAtom::warpgroup(32),
        (1, teams.0 * teams.1),
        (64, 32 * teams.0 * teams.1),
    );
    let b = TensorMut::<T>::shared(Swizzled::tile::<T>((second.tile_shape().1, 32), 1));
    second.multiply_fragment(&mut second.zeros(), &first.zeros().cast::<T>(), b);
}

#[kernel]
fn narrowed() {
    let mma = TiledMma::new(MmaAtom::warpgroup(64), (1, 1), (64, 64));
    let b = TensorMut::<F8E4M3>::shared(Swizzled::tile::<F8E4M3>((64, 64), 1));
    mma.multiply_fragment(&mut mma.zeros(), &mma.zeros().map(F8E4M3::from_f32), b);
}

#[kernel]
fn widened() {
    let mma = TiledMma::new(MmaAtom::WARP, (1, 1), (16, 8));
    let a = mma.load_a(TensorMut::<f16>::shared(Layout::row_major((16, 16))));
    mma.multiply_fragment(
        &mut mma.zeros(),
        &a.cast::<f32>(),
        TensorMut::<f32>::shared(Layout::row_major((8, 16))),
    );
}

#[kernel]
fn with_foreign_accumulators() {
    let wide = TiledMma::new(MmaAtom::WARP, (1, 1), (16, 32));
    let tall = TiledMma::new(MmaAtom::WARP, (1, 1), (32, 16));
    tall.overlap(&mut wide.zeros(), |_| {});
}

#[test]
fn a_fragment_of_another_partition_is_refused() {
    let misplaced = |result, bits| {
        fails(
            result,
            ErrorKind::Compile,
            &["not where the tensor cores", bits, "load_a"],
        )
    };
    assert!(chained::compile::<bf16>(Arch::SM_90, (1, 1)).is_ok());
    misplaced(chained::compile::<f32>(Arch::SM_90, (1, 1)), "32-bit");
    misplaced(chained::compile::<f16>(Arch::SM_90, (1, 2)), "16-bit");
    misplaced(chained::compile::<f16>(Arch::SM_90, (2, 1)), "16-bit");
    misplaced(narrowed::compile(Arch::SM_90), "8-bit");
    misplaced(widened::compile(Arch::SM_80), "32-bit");
    fails(
        with_foreign_accumulators::compile(Arch::SM_80),
        ErrorKind::Compile,
        &["shared among the threads in another way"],
    );
}
