//! Shapes, swizzles and alignments that the tensor cores do not take.

use crate::fails;
use warpsmith::layout::{Swizzle, Swizzled};
use warpsmith::mma::{MmaAtom, Operand, TiledMma};
use warpsmith::prelude::*;
use warpsmith::tensor::CopyAtom;
use warpsmith::warpgroup;

#[kernel]
fn multiply<T: Operand>(#[comptime] layouts: [Swizzled; 2], #[comptime] columns: usize, #[comptime] offset: usize) {
    let (mma, [a, b]) = (TiledMma::new(MmaAtom::warpgroup(columns), (1, 1), (64, 32)), layouts);
    let b = match offset {
        0 => TensorMut::<T>::shared(b),
        _ => TensorMut::from_mut_slice(&mut shared_slice(4096)[offset..], b),
    };
    mma.multiply(&mut mma.zeros(), TensorMut::<T>::shared(a), b);
}

#[test]
fn an_operand_that_has_no_descriptor_is_shown_with_the_reason() {
    let (tile, rows) = (Swizzled::tile::<f16>, Layout::row_major((32, 64)));
    let refused = |b, columns, offset, parts: &[&str]| {
        fails(
            multiply::compile::<f16>(Arch::SM_90, [tile((64, 64), 1), b], columns, offset),
            ErrorKind::Compile,
            parts,
        );
    };
    refused(rows.into(), 32, 0, &["cannot describe", "(32,64):(64,1)", "Swizzled::tile", "refusals.rs"]);
    refused(rows.swizzled(Swizzle::new(2, 3, 3)), 32, 0, &["cannot describe Sw<2,3,3>", "32 elements apart"]);
    refused(rows.swizzled(Swizzle::new(3, 2, 4)), 32, 0, &["does not have the swizzle of Sw<3,2,4>"]);
    refused(tile((32, 64), 1), 32, 8, &["multiple of 1024 bytes", "only 16 is known"]);
    refused(tile((16, 64), 1), 32, 0, &["a tile of B has the known shape (32,K)", "(16,64)"]);
    refused(tile((32, 32), 1), 32, 0, &["A has 64 along K, and B is (32,32)"]);
    refused(tile((32, 64), 1), 12, 0, &["multiple of 8 columns", "this is 12"]);
    refused(tile((32, 64), 1), 24, 0, &["an atom of (64, 24) do not divide", "(64, 32)"]);

    let by_columns = [Swizzled::tile::<f32>((64, 8), 0), Swizzled::tile::<f32>((32, 8), 1)];
    fails(multiply::compile::<f32>(Arch::SM_90, by_columns, 32, 0), ErrorKind::Compile, &["contiguous along K"]);
    let layouts = [tile((64, 16), 1), tile((32, 16), 1)];
    fails(multiply::compile::<f16>(Arch::SM_80, layouts, 32, 0), ErrorKind::Compile, &["only on sm_90a"]);
}

#[kernel]
fn padded_matrices() {
    let (mma, tile) =
        (TiledMma::new(MmaAtom::WARP, (1, 1), (16, 16)), TensorMut::<f16>::shared(Layout::new((16, 16), (18, 1))));
    mma.tiled_copy().atom(CopyAtom::Matrix).load(tile);
}

#[kernel]
fn unbounded() {
    warpgroup::set_registers(40);
}

#[test]
fn misaligned_rows_and_an_unknown_register_count_are_refused() {
    fails(padded_matrices::compile(Arch::SM_80), ErrorKind::Compile, &["(16,16):(18,1)", "16 aligned bytes"]);
    fails(unbounded::compile(Arch::SM_90), ErrorKind::Compile, &["min_blocks"]);
}
