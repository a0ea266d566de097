use crate::{device, fails};
use warpsmith::prelude::*;

#[kernel]
fn positions(out: &mut [[Dim3; 4]]) {
    out[global_thread_index()] = [thread_idx(), block_idx(), block_dim(), grid_dim()];
}

fn points([x, y, z]: [u32; 3]) -> impl Iterator<Item = Dim3> {
    (0..x * y * z).map(move |i| Dim3 {
        x: i % x,
        y: i / x % y,
        z: i / x / y,
    })
}

#[test]
fn every_thread_of_six_axes_has_its_own_index() {
    let device = device();
    for (grid, blocks, threads) in [
        (
            Grid::new((2, 3u32, 4usize), (5, 2, 3)),
            [2, 3, 4],
            [5, 2, 3],
        ),
        (Grid::new(3usize, (1, 7u32)), [3, 1, 1], [1, 7, 1]),
        (Grid::cover(257), [2, 1, 1], [256, 1, 1]),
        (Grid::cover((17, 16)), [2, 1, 1], [16, 16, 1]),
        (Grid::cover((8, 9, 5)), [1, 2, 2], [8, 8, 4]),
    ] {
        let [size, grid_size] = [threads, blocks].map(|[x, y, z]| Dim3 { x, y, z });
        let expected: Vec<_> = points(blocks)
            .flat_map(|block| points(threads).map(move |thread| [thread, block, size, grid_size]))
            .collect();
        let mut out = device.zeros(expected.len()).unwrap();
        positions::launch(&device, grid, &mut out).unwrap();
        assert_eq!(out.to_vec().unwrap(), expected);
    }
}

#[kernel]
fn count(total: &mut u32) {
    if global_thread_index() == 0 {
        *total += 1;
    }
}

#[kernel(max_threads = 64, min_blocks = 2)]
fn bounded() {}

#[kernel]
fn hoard(out: &mut u8, #[comptime] bytes: usize) {
    let memory = shared_slice::<u8>(bytes);
    memory[thread_idx().x as usize] = 1;
    sync_threads();
    if thread_idx().x == 0 {
        *out = memory[0];
    }
}

#[test]
fn a_launch_past_a_limit_names_it_and_leaves_the_device_usable() {
    use ErrorKind::*;
    let device = device();
    let mut total = device.zeros(1).unwrap();
    let mut byte = device.zeros(1).unwrap();
    let shared = device.properties().max_shared_bytes;
    for (grid, kind, part) in [
        (
            Grid::new(1, 1025),
            BlockTooLarge,
            "1025 threads, but a block can have at most 1024",
        ),
        (Grid::new(1, (32, 32, 2)), BlockTooLarge, "2048 threads"),
        (
            Grid::new(1, (usize::MAX, usize::MAX, usize::MAX)),
            BlockTooLarge,
            "at most 1024",
        ),
        (
            Grid::new(1, (1, 1, 65)),
            BlockTooLarge,
            "65 threads along z, but a block can have at most 64",
        ),
        (
            Grid::new(1usize << 31, 1),
            GridTooLarge,
            "2147483648 blocks along x, but a grid can have at most 2147483647",
        ),
        (
            Grid::new((1, 65_536), 1),
            GridTooLarge,
            "along y, but a grid can have at most 65535",
        ),
        (Grid::new((1usize << 32) + 1, 1), GridTooLarge, "4294967297"),
        (Grid::cover(usize::MAX), GridTooLarge, "grid_stride"),
        (Grid::cover(-5), InvalidArgument, "negative extent, -5"),
        (
            Grid::new(1, 0),
            InvalidArgument,
            "each axis needs at least one",
        ),
        (
            Grid::new(1, 1).shared_bytes(shared + 1),
            TooMuchSharedMemory,
            &format!("at most {shared}"),
        ),
        (
            Grid::new(1, 1).shared_bytes(usize::MAX),
            TooMuchSharedMemory,
            "help:",
        ),
        (
            Grid::new(10_000, 1024).cooperative(),
            CooperativeGridTooLarge,
            "10000 blocks of 1024 threads",
        ),
    ] {
        fails(
            count::launch(&device, grid, &mut total),
            kind,
            &["`count`", part],
        );
    }
    fails(
        bounded::launch(&device, Grid::new(1, 65)),
        BlockTooLarge,
        &["`max_threads` allow at most 64"],
    );
    fails(
        bounded::max_resident_blocks(&device, 65),
        BlockTooLarge,
        &["at most 64"],
    );
    for bytes in [(99 << 10) + 1, usize::MAX] {
        fails(
            hoard::compile(Arch::SM_120, bytes),
            TooMuchSharedMemory,
            &["on sm_120", "at most 101376"],
        );
    }
    assert!(
        hoard::compile(Arch::SM_80, (48 << 10) + 1)
            .unwrap()
            .ptx()
            .contains(".extern .shared")
    );
    fails(
        hoard::compile(Arch::SM_90, (227 << 10) + 1),
        TooMuchSharedMemory,
        &["on sm_90", "at most 232448"],
    );
    let most = device.properties().arch.max_shared_array_bytes();
    hoard::launch(&device, Grid::new(1, 2), &mut byte, most).unwrap();
    fails(
        hoard::launch(
            &device,
            Grid::new(1, 2).shared_bytes(shared),
            &mut byte,
            48 << 10,
        ),
        TooMuchSharedMemory,
        &["beside the 49152"],
    );

    hoard::launch(
        &device,
        Grid::new(1, 2).shared_bytes(shared - (48 << 10)),
        &mut byte,
        48 << 10,
    )
    .unwrap();
    count::launch(&device, Grid::new(1, 1024), &mut total).unwrap();
    assert_eq!(
        (total.to_vec().unwrap(), byte.to_vec().unwrap()),
        (vec![1], vec![1])
    );
}

#[test]
fn occupancy_falls_with_block_size_and_shared_memory() {
    let device = device();
    let kernel = count::prepare(&device).unwrap();
    let properties = device.properties();
    assert!(
        kernel.max_resident_blocks(1024, 0).unwrap()
            < kernel.max_resident_blocks((16, 8), 0).unwrap()
    );
    assert_eq!(
        kernel
            .max_resident_blocks(32, properties.max_shared_bytes)
            .unwrap(),
        properties.multiprocessors
    );
}

#[test]
fn kernels_compile_for_each_architecture_with_the_oldest_ptx_that_has_it() {
    for (arch, version) in [
        (Arch::SM_80, "7.1"),
        (Arch::SM_86, "7.1"),
        (Arch::SM_89, "7.8"),
        (Arch::SM_90, "7.8"),
        (Arch::SM_100, "8.6"),
        (Arch::SM_120, "8.7"),
    ] {
        let compiled = positions::compile(arch).unwrap();
        assert!(
            compiled
                .ptx()
                .contains(&format!(".version {version}\n.target {arch}\n")),
            "{}",
            compiled.ptx()
        );
    }
    let compiled = bounded::compile(Arch::SM_80).unwrap();
    assert!(compiled.ptx().contains(".maxntid 64") && compiled.ptx().contains(".minnctapersm 2"));
}

#[test]
fn a_kernel_can_limit_its_threads_by_a_parameter() -> warpsmith::Result<()> {
    #[kernel(max_threads = 256)]
    fn in_warps(#[comptime] warps: usize) {
        block::limit_threads(warps * warp::SIZE);
    }
    let device = device();
    in_warps::launch(&device, Grid::new(1, 96), 3)?;
    let too_many = in_warps::launch(&device, Grid::new(1, 97), 3);
    fails(too_many, ErrorKind::BlockTooLarge, &["at most 96"]);
    assert_eq!(in_warps::prepare(&device, 32)?.max_threads(), 256);
    fails(
        in_warps::prepare(&device, 0),
        ErrorKind::Compile,
        &["1 to 1024 threads"],
    );
    Ok(())
}
