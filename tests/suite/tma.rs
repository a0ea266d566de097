//! TMA, and the barriers and pipelines around it.

use crate::{device, fails};
use std::time::Duration;
use warpsmith::cache::Eviction;
use warpsmith::cluster::Group;
use warpsmith::layout::{Swizzle, Swizzled};
use warpsmith::prelude::*;
use warpsmith::tma::{self, TensorMap, TensorMapMut, TmaPipeline};
use warpsmith::{Mbarrier, Result};

/// One that expects an arrival in each phase, and that every thread can use.
#[device]
pub fn new_barrier() -> &'static Mbarrier {
    let barrier = &shared_array::<Mbarrier, 1>()[0];
    if block::thread_rank() == 0 {
        barrier.init(1);
    }
    sync_threads();
    barrier
}

#[kernel]
fn double_slices(x: &mut [u32], len: usize) {
    let tile = &mut shared_array::<u32, 64>()[..len];
    let barrier = new_barrier();
    for (phase, part) in x.chunks_mut(len).enumerate() {
        if warp::elect() {
            tma::wait_read(0);
            barrier.expect_bytes(4 * len);
            tma::load(tile, part, barrier);
            barrier.arrive();
        }
        barrier.wait(phase);
        (warp::lane()..len).step_by(32).for_each(|i| tile[i] *= 2);
        tma::fence();
        warp::sync();
        if warp::elect() {
            tma::store(part, tile);
            tma::commit();
        }
    }
    tma::wait(0);
}

#[test]
fn slices_go_in_and_out_through_the_phases_of_one_barrier() -> Result<()> {
    let device = device();
    let mut x = device.upload(&Vec::from_iter(0..180))?;
    double_slices::launch(&device, Grid::new(1, 32), &mut x, 36)?;
    assert_eq!(x.to_vec()?, Vec::from_iter((0..180).map(|i| 2 * i)));

    // The panic would cost a GPU its context.
    let simulator = Device::simulator()?;
    double_slices::launch(&simulator, Grid::new(1, 32), &mut simulator.zeros(6)?, 6)?;
    fails(
        simulator.synchronize(),
        ErrorKind::Panic,
        &["multiple of 16 bytes", "has 24"],
    );
    Ok(())
}

/// Loads a tile, shows it as the threads see it, and stores it.
#[kernel]
fn move_tile<T: Scalar, const N: usize>(
    x: TensorMap<T>,
    seen: &mut [T],
    y: TensorMapMut<T>,
    index: [usize; N],
) {
    let tile = TensorMut::shared(x.tile_layout());
    let barrier = new_barrier();
    if warp::elect() {
        x.prefetch();
        barrier.arrive_expecting(x.tile_bytes());
        x.evict(Eviction::First).load(tile, index, barrier);
    }
    barrier.wait(0);
    grid_stride(seen.len()).for_each(|i| seen[i] = tile.get(i).unwrap_or(T::MAX));
    if warp::elect() {
        y.evict(Eviction::Last).store(index, tile);
        tma::commit();
        tma::wait_read(0);
    }
}

#[track_caller]
fn check_tile<T: Scalar, const N: usize>(
    layout: Layout,
    tile: impl Into<Swizzled>,
    index: [usize; N],
) -> Result<()> {
    let device = device();
    let tile = tile.into();
    let values = Vec::from_iter((0..layout.cosize() + 16).map(|i| T::from_u64(i as u64 % 251 + 1)));
    let x = device.upload(&values)?;
    let mut seen = device.zeros(tile.layout.size())?;
    let mut y = device.upload(&vec![T::MAX; values.len()])?;
    let from = x.view(layout)?.tensor_map(tile)?;
    let to = &mut y.view_mut(layout)?.tensor_map(tile)?;
    move_tile::launch(&device, Grid::new(1, 32), &from, &mut seen, to, index)?;

    let extents: [usize; N] =
        std::array::from_fn(|mode| tile.layout.modes().nth(mode).map_or(1, |mode| mode.size()));
    let mut expected = Vec::new();
    let mut stored = vec![T::MAX; values.len()];
    for mut rest in 0..tile.layout.size() {
        let offset = layout.try_offset(std::array::from_fn::<_, N, _>(|mode| {
            let digit = rest % extents[mode];
            rest /= extents[mode];
            index[mode]
                .saturating_mul(extents[mode])
                .saturating_add(digit)
        }));
        expected.push(offset.map_or(T::ZERO, |offset| values[offset]));
        offset.inspect(|offset| stored[*offset] = values[*offset]);
    }
    assert_eq!(
        (seen.to_vec()?, y.to_vec()?),
        (expected, stored),
        "{tile} at {index:?} of {layout}"
    );
    Ok(())
}

#[test]
fn a_tile_arrives_in_its_layout_with_zeros_past_the_edges() -> Result<()> {
    let rows = Layout::new((21, 144), (160, 1));
    for index in [[0, 0], [1, 1], [2, 0], [usize::MAX, 1 << 40]] {
        check_tile::<u16, 2>(rows, Swizzled::tile::<u16>((16, 128), 1), index)?;
    }
    check_tile::<u8, 2>(rows, Swizzled::tile::<u8>((8, 96), 1), [2, 1])?;
    check_tile::<f32, 2>(
        rows.transposed(),
        Swizzled::tile::<f32>((80, 12), 0),
        [1, 1],
    )?;
    check_tile::<u64, 2>(rows, Layout::row_major((5, 10)), [4, 14])
}

#[test]
fn tensors_have_one_to_five_modes_and_tiles_any_length() -> Result<()> {
    check_tile::<f32, 1>(Layout::new([900], [1]), Layout::new([512], [1]), [1])?;
    check_tile::<u16, 3>(
        Layout::new((600, 16, 3), (16, 1, 0)),
        Swizzled::tile::<u16>((512, 16), 1),
        [1, 0, 2],
    )?;
    check_tile::<u32, 5>(
        Layout::row_major((3, 2, 3, 5, 8)),
        Layout::row_major((2, 1, 2, 3, 4)),
        [1, 1, 0, 1, 1],
    )
}

#[kernel]
fn halo(x: TensorMap<u32>, seen: &mut [u32; 32]) {
    let tile = TensorMut::shared(x.tile_layout());
    let barrier = new_barrier();
    if warp::elect() {
        barrier.arrive_expecting(x.tile_bytes());
        x.load_at(tile, [-1, -4], barrier);
    }
    while !barrier.try_wait(0) {}
    seen[warp::lane()] = tile.transposed().get(warp::lane()).unwrap_or(9);
}

#[test]
fn a_tile_can_start_before_its_tensor_also_in_a_graph() -> Result<()> {
    let device = device();
    let x = device.upload(&Vec::from_iter(1..=8))?;
    let mut seen = device.zeros(32)?;
    let map = x
        .view(Layout::new((2, 3), (4, 1)))?
        .tensor_map(Layout::row_major((4, 8)))?;
    device
        .capture(|| halo::launch(&device, Grid::new(1, 32), &map, &mut seen))?
        .launch()?;
    assert_eq!(
        seen.to_vec()?,
        [
            [0; 8],
            [0, 0, 0, 0, 1, 2, 3, 0],
            [0, 0, 0, 0, 5, 6, 7, 0],
            [0; 8]
        ]
        .concat()
    );
    Ok(())
}

/// Each block of a cluster of four adds up a strip of tiles, which it shares with the block two
/// ranks away.
#[kernel]
fn shared_sums(x: TensorMap<u32>, sums: &mut [u32]) {
    // SAFETY: every block goes through every tile.
    let (tiles, pipeline) = (TensorMut::shared(x.tile_layout().stacked(2)), unsafe {
        TmaPipeline::in_cluster(2, 2, 4)
    });
    if warp::index() == 2 {
        return pipeline.produce(|producer| {
            for row in 0..x.tiles_along(0) {
                let index = (row, cluster::block_rank() % 2);
                let group = Group::new(2, 2);
                producer.fill(|stage| {
                    stage.load_multicast(&x, tiles.slice((.., .., stage.index())), index, group)
                });
            }
        });
    }
    let mut consumer = pipeline.consumer();
    for _ in 0..x.tiles_along(0) {
        sums[block::index() * 64 + block::thread_rank()] += tiles
            .get((warp::index(), warp::lane(), consumer.wait()))
            .unwrap_or(0);
        consumer.release();
    }
}

#[test]
fn blocks_share_their_loads_through_a_pipeline() -> Result<()> {
    let run = |device: &Device| {
        let x = device.upload(&Vec::from_iter(0..14 * 64))?;
        let mut sums = device.zeros(256)?;
        let map = x
            .view(Layout::row_major((14, 64)))?
            .tensor_map(Layout::row_major((2, 32)))?
            .multicast(2)?;
        shared_sums::launch(device, Grid::new(4, 96).cluster(4), &map, &mut sums)?;
        let sum = |at: u32| {
            (0..7)
                .map(|tile| (2 * tile + at / 32 % 2) * 64 + at / 64 % 2 * 32 + at % 32)
                .sum::<u32>()
        };
        assert_eq!(sums.to_vec()?, Vec::from_iter((0..256).map(sum)));
        Ok(())
    };
    run(&device()).and_then(|()| Simulator::new().explore(0..8, run))
}

#[kernel]
fn wait_in_vain() {
    new_barrier().wait(0);
}

#[test]
fn a_wait_keeps_the_launchs_timeout() -> Result<()> {
    // The panic would cost a GPU its context.
    let device = Device::simulator()?;
    wait_in_vain::launch(&device, Grid::new(1, 1).timeout(Duration::from_millis(1)))?;
    fails(device.synchronize(), ErrorKind::Timeout, &["tma.rs"]);
    Ok(())
}

#[test]
fn a_tensor_or_a_tile_that_tma_cannot_take_is_refused() -> Result<()> {
    let mut x = device().zeros::<f32>(1 << 14)?;
    let rows = Layout::row_major((64, 64));
    let tile = Swizzled::tile::<f32>((8, 32), 1);
    let refused = |layout, tile: Swizzled, part| {
        fails(
            x.view(layout).and_then(|view| view.tensor_map(tile)),
            ErrorKind::InvalidArgument,
            &[&layout.to_string(), part],
        );
    };
    refused(Layout::row_major((64, 63)), tile, "stride of 252 bytes");
    refused(
        rows.transposed(),
        tile,
        "contiguous along mode 1, and the tensor is not",
    );
    refused(Layout::row_major((0, 64)), tile, "mode 0 has 0");
    refused(
        Layout::row_major(((2, 2), 64)),
        tile,
        "each with one stride",
    );
    refused(Layout::row_major([2, 2, 2, 2, 2, 4]), tile, "up to 5 modes");
    refused(Layout::new(64, 1), tile, "more modes than the tensor");
    refused(rows, Layout::new((8, 32), (36, 1)).into(), "not packed");
    refused(rows, Layout::row_major((8, 6)).into(), "24 bytes");
    refused(rows, Layout::row_major((8, 512)).into(), "512 in a row");
    refused(
        rows,
        Layout::row_major((8, 16)).swizzled(tile.swizzle),
        "64 bytes, and that swizzle is for 128",
    );
    refused(
        rows,
        tile.layout.swizzled(Swizzle::new(3, 3, 3)),
        "does not have that swizzle",
    );
    fails(
        x.slice(1..)?.view(rows)?.tensor_map(tile),
        ErrorKind::InvalidArgument,
        &["4 bytes past"],
    );
    fails(
        x.view(rows)?.tensor_map(tile)?.multicast(3),
        ErrorKind::InvalidArgument,
        &["among 3 blocks"],
    );
    let ragged = x.view_mut(Layout::new((64, 63), (64, 1)))?.tensor_map(tile);
    fails(
        ragged,
        ErrorKind::InvalidArgument,
        &["writes rows", "these have 252"],
    );
    Ok(())
}

#[kernel]
fn load_into(x: TensorMap<f32>, #[comptime] layout: Swizzled, #[comptime] blocks: usize) {
    // SAFETY: it is never launched.
    unsafe {
        x.load_multicast(
            TensorMut::shared(layout),
            (0, 0),
            new_barrier(),
            Group::new(blocks, 1),
        )
    };
}

#[test]
fn a_target_must_have_the_maps_layout() -> Result<()> {
    let x = device().zeros::<f32>(4096)?;
    let tile = Swizzled::tile::<f32>((8, 32), 1);
    let form = x
        .view(Layout::row_major((64, 64)))?
        .tensor_map(tile)?
        .form();
    let refused = |arch, layout, blocks, part| {
        fails(
            load_into::compile(arch, form, layout, blocks),
            ErrorKind::Compile,
            &[part],
        )
    };
    refused(
        Arch::SM_90,
        tile.layout.into(),
        1,
        "have the layout Sw<3,2,3> o 0 o (8,32):(32,1)",
    );
    refused(
        Arch::SM_90,
        Swizzled::tile::<f32>((16, 32), 1),
        1,
        "shared memory has Sw<3,2,3> o 0 o (16,32):(32,1)",
    );
    refused(Arch::SM_90, tile, 2, ".multicast(2)");
    refused(Arch::SM_80, tile, 1, "needs sm_90");
    Ok(())
}
