//! Outputs of which each thread gets only its own part.

use crate::{device, fails};
use warpsmith::Result;
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;

fn grids() -> [Grid; 3] {
    [
        Grid::new(1, 32),
        Grid::new((2, 1, 3), (4, 2, 4)),
        Grid::new((5, 9), (8, 5)),
    ]
}

#[test]
fn each_element_and_chunk_goes_to_one_thread_on_any_grid() -> Result<()> {
    #[kernel]
    fn count(
        one: DisjointSlice<usize>,
        elements: DisjointSlice<usize>,
        chunks: DisjointSlice<usize>,
    ) {
        if let Some((index, element)) = one.element() {
            *element += index + 1;
        }
        elements
            .elements()
            .for_each(|(index, element)| *element += index + 1);
        for (first, chunk) in chunks.chunks(3) {
            (first..)
                .zip(chunk)
                .for_each(|(index, element)| *element += index + 1);
        }
    }
    let device = device();
    for (grid, threads) in grids().into_iter().zip([32, 192, 1800]) {
        let [mut one, mut elements, mut chunks] =
            [device.zeros(500)?, device.zeros(500)?, device.zeros(500)?];
        count::launch(&device, grid, &mut one, &mut elements, &mut chunks)?;
        let up_to =
            |end| Vec::from_iter((1..=500).map(|number| if number <= end { number } else { 0 }));
        assert_eq!(
            [one.to_vec()?, elements.to_vec()?, chunks.to_vec()?],
            [threads, 500, 500].map(up_to)
        );
    }
    Ok(())
}

#[test]
fn a_thread_gets_the_element_at_its_place_and_no_other_does() -> Result<()> {
    #[kernel]
    fn number(y: DisjointTensor<usize>) {
        if let Some(([row, column], element)) = y.element() {
            *element += 100 * row + column;
        }
    }
    let device = device();
    let mut y = DeviceTensor::zeros(&device, (5, 7))?;
    number::launch(&device, Grid::new((2, 3, 2), (4, 2, 2)), &mut y)?;
    assert_eq!(
        y.to_vec()?,
        Vec::from_iter((0..35).map(|at| at / 7 * 100 + at % 7))
    );
    let mut y = y.into_buffer();
    let overlapping = &mut y.view_mut(Layout::new((5, 7), (3, 1)))?;
    fails(
        number::launch(&device, Grid::new(1, 1), overlapping),
        ErrorKind::InvalidArgument,
        &["a stride of 3"],
    );
    Ok(())
}

#[test]
fn each_tile_goes_to_one_block_however_many_there_are() -> Result<()> {
    #[kernel]
    fn number(y: DisjointTensor<u32>) {
        let partition = Partition::new(Layout::row_major((4, 8)), Layout::row_major((1, 2)));
        for tile in y.tiles((8, 16), partition) {
            let place = |(row, column), old| {
                old + ((8 * tile.position(0) + row) * 50 + 16 * tile.position(1) + column) as u32
            };
            tile.store(&tile.load().map_indexed(place));
        }
    }
    let device = device();
    for grid in grids() {
        let mut y = DeviceTensor::zeros(&device, (30, 50))?;
        number::launch(&device, grid, &mut y)?;
        assert_eq!(y.to_vec()?, Vec::from_iter(0..1500));
    }
    Ok(())
}

#[test]
fn a_kernel_whose_threads_could_disagree_is_refused() {
    #[kernel]
    fn slices(y: DisjointSlice<u32>, #[comptime] is_known: bool) {
        let size = if is_known {
            2
        } else {
            block::thread_rank() + 1
        };
        match block::thread_rank() {
            0 => y.elements().for_each(|(_, element)| *element = 1),
            _ => y.chunks(size).for_each(|(_, chunk)| chunk[0] = 2),
        }
    }
    #[kernel]
    fn tiles(y: DisjointTensor<f32>, #[comptime] how: usize) {
        let mma = TiledMma::new(MmaAtom::WARP, (1, 2), (16, 16));
        let partition = Partition::new(Layout::row_major((8, 8)), Layout::row_major((2, 2)));
        match how {
            0 if block::index() == 0 => y.tiles((16, 32), partition).for_each(|_| {}),
            0 | 1 => y
                .tiles((16, 16), partition)
                .for_each(|tile| tile.store(&if how == 0 { tile.load() } else { mma.zeros() })),
            _ => y
                .tiles((16, 16), mma.partition_a::<f16>(16))
                .for_each(|_| {}),
        }
    }
    fails(
        slices::compile(Arch::SM_80, true),
        ErrorKind::Compile,
        &["in two ways"],
    );
    fails(
        slices::compile(Arch::SM_80, false),
        ErrorKind::Compile,
        &["a known size"],
    );
    let form = warpsmith::tensor::TensorForm::of::<f32>(&Layout::row_major((64, 64))).unwrap();
    for (how, part) in ["in two ways", "another partition", "to only one thread"]
        .into_iter()
        .enumerate()
    {
        fails(
            tiles::compile(Arch::SM_80, form, how),
            ErrorKind::Compile,
            &[part],
        );
    }
}

#[test]
fn it_costs_nothing() -> Result<()> {
    #[kernel]
    fn shared(y: &mut [f32]) {
        grid_stride(y.len()).for_each(|index| y[index] *= 2.0);
    }
    #[kernel]
    fn divided(y: DisjointSlice<f32>) {
        y.elements().for_each(|(_, element)| *element *= 2.0);
    }
    let instructions = |ptx: &str| ptx.matches(";\n").count();
    assert!(
        instructions(divided::compile(Arch::SM_90)?.ptx())
            <= instructions(shared::compile(Arch::SM_90)?.ptx())
    );
    Ok(())
}

#[test]
fn a_tile_knows_its_position_along_a_nested_mode() -> Result<()> {
    #[kernel]
    fn positions(y: DisjointTensor<u32>) {
        let partition = Partition::new(Layout::row_major((4, 8)), Layout::row_major((1, 1)));
        for tile in y.tiles((4, 8), partition) {
            tile.store(&tile.load().map(|_| tile.position(2) as u32));
        }
    }
    let device = device();
    let mut y = device.zeros(6 * 32)?;
    positions::launch(
        &device,
        Grid::new(4, 32),
        &mut y.view_mut(Layout::column_major((4, 8, (2, 3))))?,
    )?;
    assert_eq!(y.to_vec()?, Vec::from_iter((0..6 * 32).map(|at| at / 32)));
    Ok(())
}
