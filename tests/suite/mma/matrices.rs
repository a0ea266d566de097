//! `ldmatrix` and `stmatrix`, by themselves and as a copy's atom.

use crate::{device, opcodes};
use warpsmith::Result;
use warpsmith::layout::Swizzled;
use warpsmith::mma::{MmaAtom, TiledMma, matrix};
use warpsmith::prelude::*;
use warpsmith::tensor::CopyAtom;

/// Loads `N` matrices and stores them again, of which either can transpose.
#[kernel]
fn reload<const N: usize>(
    x: &mut [u16; 256],
    held: &mut [[u32; N]; 32],
    #[comptime] transposes: [bool; 2],
) {
    let rows = shared_array::<u16, 256>().as_vectors_mut::<8>().0;
    let lane = warp::lane();
    rows[lane] = std::array::from_fn(|column| x[lane * 8 + column]);
    warp::sync();
    held[lane] = matrix::load(&rows[lane], transposes[0]);
    warp::sync();
    matrix::store(&mut rows[lane], held[lane], transposes[1]);
    warp::sync();
    x[lane * 8..][..8].copy_from_slice(&rows[lane]);
}

fn check<const N: usize>(transposes: [bool; 2]) -> Result<()> {
    let device = device();
    let flipped = |at: usize, flips: bool| {
        if flips {
            at / 64 * 64 + at % 8 * 8 + at / 8 % 8
        } else {
            at
        }
    };
    let mut x = device.upload(&Vec::from_iter(0..256))?;
    let mut held = device.zeros(32)?;
    reload::launch::<N>(&device, Grid::new(1, 32), &mut x, &mut held, transposes)?;
    let word = |at| (flipped(at + 1, transposes[0]) << 16 | flipped(at, transposes[0])) as u32;
    assert_eq!(
        held.to_vec()?,
        Vec::from_iter(
            (0..32).map(|lane| std::array::from_fn(|matrix| word(matrix * 64 + lane * 2)))
        )
    );
    assert_eq!(
        x.to_vec()?,
        Vec::from_iter(
            (0..256).map(|at| flipped(at, at < N * 64 && transposes[0] != transposes[1]) as u16)
        )
    );
    Ok(())
}

#[test]
fn lanes_hold_the_words_of_rows_or_of_columns() -> Result<()> {
    check::<1>([false, true])?;
    check::<2>([true, true])?;
    check::<4>([true, false])
}

/// Through shared memory twice, with the atom writing it the first time and reading it the second.
#[kernel]
fn through_matrices(x: Tensor<u16>, y: TensorMut<u16>, #[comptime] major: usize) {
    let shape = (64, 48);
    let mma = TiledMma::new(MmaAtom::WARP, (4, 1), (64, 48));
    let vectors = mma.tiled_copy();
    let matrices = mma.tiled_copy().atom(CopyAtom::Matrix);
    let first = TensorMut::shared(Swizzled::tile::<u16>(shape, major));
    let second = TensorMut::shared(Swizzled::tile::<u16>(shape, major));
    matrices.copy(first, x.tile(shape, 0));
    sync_threads();
    vectors.copy(second, first);
    sync_threads();
    matrices.copy(y.tile(shape, 0), second);
}

#[test]
fn a_copy_of_matrices_agrees_with_one_of_vectors() -> Result<()> {
    let device = device();
    let layout = Layout::row_major((60, 40));
    let values = Vec::from_iter(1..=2400);
    for (major, ending) in [(0, "x4.trans.shared.b16"), (1, "x4.shared.b16")] {
        let x = device.upload(&values)?;
        let mut y = device.zeros(2400)?;
        let x = x.view(layout)?;
        through_matrices::launch(
            &device,
            Grid::new(1, 128),
            &x,
            &mut y.view_mut(layout)?,
            major,
        )?;
        assert_eq!(y.to_vec()?, values);
        let used = opcodes(through_matrices::compile(
            Arch::SM_90,
            x.form(),
            x.form(),
            major,
        ));
        assert_eq!(
            used.iter()
                .filter(|opcode| opcode.contains("matrix") && opcode.ends_with(ending))
                .count(),
            6
        );
    }
    Ok(())
}
