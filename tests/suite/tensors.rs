//! Tensors, fragments and tiled copies.

use crate::random::Rng;
use crate::{device, fails, opcodes};
use warpsmith::layout::Swizzle;
use warpsmith::prelude::*;
use warpsmith::tensor::TensorForm;
use warpsmith::{Result, async_copy};

const TILE: (usize, usize) = (12, 16);

/// Its tile is 8 × 16, and so sticks out of `TILE` too.
#[device]
fn by_rows() -> Partition {
    Partition::new(Layout::row_major((8, 4)), Layout::row_major((1, 4)))
}

#[device]
#[derive(Clone, Copy, Debug)]
enum Route {
    Direct,
    Swizzled,
    Asynchronous,
    Elements,
}

#[kernel]
fn copy_tiles<T: Scalar>(
    x: Tensor<T>,
    y: TensorMut<T>,
    #[comptime] route: Route,
    #[comptime] width: Option<usize>,
) {
    let from = x.tile(TILE, block::index());
    let to = y.tile(TILE, block::index());
    let mut copy = TiledCopy::new(by_rows());
    if let Some(bytes) = width {
        copy = copy.access_bytes(bytes);
    }
    let staged = TensorMut::shared(Layout::row_major(TILE).swizzled(Swizzle::new(2, 2, 3)));
    match route {
        Route::Direct => return copy.copy(to, from),
        Route::Swizzled => copy.copy(staged, from),
        Route::Asynchronous => {
            copy.copy_async(staged, from);
            async_copy::wait_all();
        }
        Route::Elements => {
            (block::thread_rank()..200)
                .step_by(40)
                .for_each(|i| staged.set(i, from.get(i).unwrap_or(T::ZERO)));
        }
    }
    sync_threads();
    let by_columns = TiledCopy::new(Partition::new(
        Layout::column_major((4, 8)),
        Layout::column_major((2, 1)),
    ));
    by_columns.copy(to, staged);
}

/// A matrix with either mode fastest, with or without gaps, and where it starts in its buffer.
fn matrix(rng: &mut Rng, (rows, columns): (usize, usize)) -> (Layout, usize) {
    let padded = |len: usize| len.next_multiple_of(8);
    let strides = [
        (columns, 1),
        (padded(columns), 1),
        (padded(columns), 1),
        (1, padded(rows)),
        (3 * columns + 1, 3),
    ];
    (
        Layout::new((rows, columns), rng.pick(&strides)),
        rng.pick(&[0, 0, 0, 8, 1]),
    )
}

fn check_copies<T: Scalar>(seed: u64) -> Result<()> {
    let device = device();
    let mut rng = Rng(seed);
    for route in [
        Route::Direct,
        Route::Swizzled,
        Route::Asynchronous,
        Route::Asynchronous,
        Route::Elements,
    ]
    .repeat(2)
    {
        let shapes = [0, 1].map(|_| (rng.pick(&[13, 24]), rng.pick(&[17, 22, 32])));
        let [(from, skipped), (to, start)] = shapes.map(|shape| matrix(&mut rng, shape));
        let values: Vec<T> = (0..skipped + from.cosize())
            .map(|index| T::from_u64(2 + index as u64 % 100))
            .collect();
        let mut expected = vec![T::ONE; start + to.cosize() + 9];
        let x = device.upload(&values)?;
        let mut y = device.upload(&expected)?;
        // There is a block more than there are tiles, and there are more threads than the partition
        // has.
        let x = x.slice(skipped..)?.view(from)?;
        let grid = Grid::new(5, 40);
        copy_tiles::launch(
            &device,
            grid,
            &x,
            &mut y.slice_mut(start..)?.view_mut(to)?,
            route,
            None,
        )?;
        for at in (0..to.size()).map(|index| (index % shapes[1].0, index / shapes[1].0)) {
            let is_present = at.0 < shapes[0].0 && at.1 < shapes[0].1;
            expected[start + to.offset(at)] = if is_present {
                values[skipped + from.offset(at)]
            } else {
                T::ZERO
            };
        }
        assert!(
            y.to_vec()? == expected,
            "{route:?} from {from} at {skipped} to {to} at {start}"
        );
    }
    Ok(())
}

#[test]
fn a_tiled_copy_is_right_for_any_strides_alignment_and_ragged_edges() -> Result<()> {
    check_copies::<f32>(1)
        .and_then(|()| check_copies::<f16>(2))
        .and_then(|()| check_copies::<u8>(3))
}

fn form(layout: &str) -> TensorForm {
    TensorForm::of::<f32>(&layout.parse().unwrap()).unwrap()
}

#[test]
fn a_copy_takes_the_widest_access_that_is_allowed() {
    let first = |layout, route, width| {
        let kernel = copy_tiles::compile::<f32>(
            Arch::SM_90,
            form(layout),
            form("(8,8):(8,1)"),
            route,
            width,
        );
        opcodes(kernel)
            .into_iter()
            .find(|opcode| opcode.starts_with('@'))
            .unwrap()
    };
    assert_eq!(
        first("(9,9):(12,1)", Route::Direct, None),
        "@ld.global.nc.v4.b32"
    );
    assert_eq!(
        first("(9,9):(10,1)", Route::Direct, None),
        "@ld.global.nc.v2.b32"
    );
    assert_eq!(
        first("(9,9):(9,1)", Route::Direct, None),
        "@ld.global.nc.b32"
    );
    assert_eq!(
        first("(8,8):(1,8)", Route::Direct, None),
        "@ld.global.nc.b32"
    );
    assert_eq!(
        first("(8,8):(8,1)", Route::Direct, Some(8)),
        "@ld.global.nc.v2.b32"
    );
    assert_eq!(
        first("(9,9):(12,1)", Route::Asynchronous, Some(16)),
        "@cp.async.cg.shared.global"
    );
    assert_eq!(
        first("(9,9):(10,1)", Route::Asynchronous, None),
        "@cp.async.ca.shared.global"
    );
}

#[test]
fn a_width_that_cannot_be_had_is_an_error_that_says_why() {
    let demand = |layout, route| {
        copy_tiles::compile::<f32>(Arch::SM_90, form(layout), form(layout), route, Some(16))
    };
    fails(
        demand("(9,9):(10,1)", Route::Direct),
        ErrorKind::Compile,
        &["16 bytes are demanded", "only 8", "a stride", "tensors.rs"],
    );
    fails(
        demand("(8,8):(1,8)", Route::Asynchronous),
        ErrorKind::Compile,
        &["only 4", "so many neighbours"],
    );
}

/// Divides, so that it would panic on the zeros of absent elements.
#[kernel]
fn quotients(x: Tensor<i32>, y: Tensor<i32>, out: TensorMut<f16>, least: &mut [i32; 32]) {
    let thread = block::thread_rank();
    let mut lowest = Fragment::filled(4, i32::MAX);
    let tiles = [x, y].map(|whole| whole.tile((8, 16), (0, ..)));
    for turn in 0..tiles[0].extent(2) {
        let [a, b] = tiles.map(|tiles| {
            tiles
                .slice((.., .., turn))
                .partition(&by_rows(), thread)
                .load()
        });
        let quotients = a.zip_with(&b, |a, b| a / b);
        out.tile((8, 16), (0, turn))
            .partition(&by_rows(), thread)
            .store(&quotients.cast::<f32>().cast());
        lowest.accumulate(&quotients, i32::min);
        assert_eq!(
            quotients.get(3).is_some(),
            thread < 20 && 16 * turn + by_rows().coordinate(thread, 3).mode(1).size() < 38
        );
    }
    least[thread] = warp::reduce(lowest.fold(i32::MAX, i32::min), i32::min);
}

#[test]
fn a_fragment_keeps_its_absent_values_from_closures() -> Result<()> {
    let device = device();
    let layout = Layout::row_major((5, 38));
    let x = device.upload(&Vec::from_iter(100..290))?;
    let y = device.upload(&[3; 190])?;
    let mut out = device.zeros(190)?;
    let mut least = device.zeros(32)?;
    quotients::launch(
        &device,
        Grid::new(1, 32),
        &x.view(layout)?,
        &y.view(layout)?,
        &mut out.view_mut(layout)?,
        &mut least,
    )?;
    assert!(
        out.to_vec()?
            .into_iter()
            .eq((100..290).map(|x| f16::from_f32((x / 3) as f32)))
    );
    assert_eq!(least.to_vec()?, [33; 32]);
    Ok(())
}

/// Goes through a slice, registers and a reshaping, with elements that no one access moves.
#[kernel]
fn reshape(x: &[[u16; 3]], y: &mut [[u16; 3]], rows: usize) {
    let own = TensorMut::from_mut_slice(register_slice([0; 3], 6), Layout::row_major((2, 3)));
    own.store(
        &Tensor::from_slice(x, Layout::column_major((rows, 3)))
            .tile((2, 3), 0)
            .load_or([9; 3]),
    );
    let flat = TensorMut::from_mut_slice(y, Layout::new(6, 1));
    flat.compose(Layout::column_major((3, 2)))
        .store(&own.as_readable().transposed().load());
}

#[test]
fn tensors_are_made_from_slices_and_registers() -> Result<()> {
    let device = device();
    let x = device.upload(&[[1; 3], [2; 3], [3; 3]])?;
    let mut y = device.zeros(6)?;
    reshape::launch(&device, Grid::new(1, 1), &x, &mut y, 1)?;
    assert_eq!(y.to_vec()?, [1, 2, 3, 9, 9, 9].map(|value| [value; 3]));
    reshape::launch(&device, Grid::new(1, 1), &x, &mut y, 2)?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["the layout (2,3):(1,2) needs 6 elements, and the slice has 3"],
    );
    Ok(())
}

#[kernel]
fn probe(x: Tensor<u8>, places: &[[usize; 2]], found: &mut [u8]) {
    let [tile, inner] = places[block::index()];
    found[block::index()] = x.tile(64, tile).get(inner).unwrap_or(255);
}

#[test]
fn no_coordinate_reaches_outside_a_view() -> Result<()> {
    let device = device();
    let x = device.upload(&Vec::from_iter(0..200))?;
    let mut found = device.zeros(6)?;
    let places = device.upload(&[
        [1, 5],
        [1, 6],
        [0, 64],
        [1 << 26, 0],
        [usize::MAX, 63],
        [0, 1 << 32],
    ])?;
    probe::launch(
        &device,
        Grid::new(6, 1),
        &x.view(Layout::new(70, 2))?,
        &places,
        &mut found,
    )?;
    assert_eq!(found.to_vec()?, [138, 255, 255, 255, 255, 255]);

    let places = device.upload(&[[1 << 27, 3], [1 << 28, 0]])?;
    probe::launch(
        &device,
        Grid::new(2, 1),
        &x.slice(7..)?.view(Layout::new(1 << 34, 0))?,
        &places,
        &mut found,
    )?;
    assert_eq!(found.to_vec()?[..2], [7, 255]);
    fails(
        x.view(Layout::row_major((3, 67))),
        ErrorKind::InvalidArgument,
        &["(3,67):(67,1) needs 201", "has 200"],
    );
    fails(
        x.view(Layout::row_major([1; 9])),
        ErrorKind::InvalidArgument,
        &["can have 8 extents"],
    );
    Ok(())
}

#[kernel]
fn edges(x: Tensor<u32>, y: TensorMut<u32>) {
    let copy = TiledCopy::new(Partition::new(Layout::new(2, 1), Layout::new(2, 1)));
    let mut values = copy.load(x.tile(4, 0));
    values[1] += 10;
    copy.store(y.tile(4, 0), &values);
    let far = x
        .compose(Layout::new(65_537, 128))
        .compose(Layout::new(2, 65_536))
        .compose(513);
    assert_eq!(
        (far.get(0), far.get(512), values.get(2)),
        (Some(1), None, None)
    );
}

#[test]
fn what_is_absent_stays_so_and_a_copy_needs_all_its_threads() -> Result<()> {
    let device = device();
    let x = device.upload(&[1, 2, 3])?;
    let mut y = device.upload(&[9; 4])?;
    let mut launch = |threads| {
        y.accept_spoiled()?;
        let x = x.view(Layout::new(3, 1))?;
        let y = &mut y.view_mut(Layout::new(4, 1))?;
        edges::launch(&device, Grid::new(1, threads), &x, y).and_then(|()| device.synchronize())
    };
    fails(
        launch(1),
        ErrorKind::Panic,
        &["this copy is for 2 threads, and the block has 1"],
    );
    launch(2)?;
    assert_eq!(y.to_vec()?, [1, 12, 3, 0]);
    Ok(())
}

#[kernel]
fn swap_tiles(x: TensorMut<f32>) {
    let copy = TiledCopy::new(by_rows());
    let own = x.tile((8, 16), cluster::block_rank());
    let staged = TensorMut::shared(Layout::row_major((8, 16)));
    copy.copy(staged, own);
    cluster::scope(|peers| {
        copy.access_bytes(16)
            .copy(own, staged.in_block(peers, cluster::block_rank() ^ 1))
    });
}

#[test]
fn a_tensor_is_reached_in_another_block() -> Result<()> {
    let device = device();
    let mut x = device.upload(&Vec::from_iter((0..256).map(|i| i as f32)))?;
    swap_tiles::launch(
        &device,
        Grid::new(2, 32).cluster(2),
        &mut x.view_mut(Layout::row_major((16, 16)))?,
    )?;
    assert!(
        x.to_vec()?
            .into_iter()
            .eq((0..256).map(|i| (i ^ 128) as f32))
    );
    Ok(())
}

#[kernel]
fn misuse(x: Tensor<f32>, y: TensorMut<f32>, #[comptime] case: u32) {
    let copy = TiledCopy::new(by_rows());
    match case {
        0 => _ = x.load(),
        1 => copy.copy(y.tile((8, 16), 0), x.tile((16, 8), 0)),
        2 => _ = x.tile((2, 2, 2), 0),
        3 => _ = x.tile((8, 24), (0, ..)).partition(&by_rows(), 0),
        4 => copy.copy_async(y.tile(TILE, 0), x.tile(TILE, 0)),
        5 => _ = Partition::new(Layout::new((4, 8), (1, 8)), Layout::new(1, 1)),
        6 => {
            _ = Fragment::filled(4, 0.0).zip_with(&copy.load(x.tile((8, 16), 0)), |a: f32, b| a + b)
        }
        7 => _ = copy.access_bytes(2).load(x.tile((8, 16), 0)),
        _ => _ = x.get((0, 0, 0)),
    }
}

#[test]
fn a_wrong_shape_is_an_error_of_compilation() {
    let messages = [
        "a fragment has a known shape of at most 256 values, and this one would have (?,?)",
        "a tile of shape (16,8) to one of shape (8,16)",
        "zipped_divide((?,?):(?,1), [2:1, 2:1, 2:1])",
        "may stick out",
        "from global to shared memory",
        "the threads (4,8):(1,8)",
        "use `accumulate`",
        "not a whole number of elements",
        "the coordinate (0,0,0) is not nested as the shape (?,?)",
    ];
    for (case, message) in (0..).zip(messages) {
        let matrix = form("(8,8):(8,1)");
        fails(
            misuse::compile(Arch::SM_90, matrix, matrix, case),
            ErrorKind::Compile,
            &[message, "tensors.rs"],
        );
    }
}

#[test]
fn a_choice_between_tensors_of_different_forms_is_refused_for_that_reason() -> Result<()> {
    #[kernel]
    fn first(matrix: Tensor<f32>, vector: Tensor<f32>, takes_row: bool, out: &mut f32) {
        let chosen = if takes_row {
            matrix.slice((0, ..))
        } else {
            vector
        };
        *out = chosen.get(0).unwrap_or(0.0);
    }
    let device = device();
    let values = device.zeros::<f32>(4)?;
    let [matrix, vector] = [
        values.view(Layout::row_major((2, 2)))?,
        values.view(Layout::new(2, 1))?,
    ];
    let outcome = first::launch(
        &device,
        Grid::new(1, 1),
        &matrix,
        &vector,
        false,
        &mut device.zeros(1)?,
    );
    fails(
        outcome,
        ErrorKind::Compile,
        &["chooses between values of different shapes", file!()],
    );
    assert!(Layout::try_row_major((1usize << 40, 1usize << 40)).is_err());
    Ok(())
}
