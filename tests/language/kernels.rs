//! What only a kernel has: parameters, buffers, known values, shared memory and barriers.

use warpsmith::Result;
use warpsmith::prelude::*;

#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Sample {
    time: f64,
    position: [f32; 3],
    half: f16,
    flags: [u8; 2],
}

#[device]
#[derive(Clone, Copy)]
enum Operation {
    Keep,
    Scale(f32),
    Lookup { table: [i16; 3], wrap: bool },
}

#[device]
#[derive(Clone, Copy)]
struct Settings<T> {
    small: u8,
    wide: u128,
    operation: Operation,
    extra: Option<(bool, T)>,
}

#[device]
fn configured<T: Scalar>(
    mut settings: Settings<T>,
    (a, mut grid): (i8, [[u16; 2]; 2]),
    i: usize,
) -> f64 {
    grid[i % 2][1] += 1;
    settings.small += 1;
    let value = match settings.operation {
        Operation::Keep => 0.0,
        Operation::Scale(factor) => f64::from(factor),
        Operation::Lookup { table, wrap } => table[if wrap { i % 3 } else { 0 }].into(),
    };
    let extra = if let Some((true, extra)) = settings.extra {
        extra.cast()
    } else {
        0.5
    };
    value
        + extra
        + f64::from(settings.small)
        + (settings.wide >> 100) as f64
        + f64::from(a)
        + f64::from(grid[1][i % 2])
}

#[kernel]
fn by_value<T: Scalar>(
    settings: Settings<T>,
    (a, grid): (i8, [[u16; 2]; 2]),
    mut flag: bool,
    _: (),
    out: &mut [f64],
) {
    let i = global_thread_index();
    flag ^= i == 1;
    out[i] = if flag {
        configured(settings, (a, grid), i)
    } else {
        -1.0
    };
}

#[kernel]
fn compiled_in<T: Scalar>(
    #[comptime] settings: Settings<T>,
    #[comptime] mut rest: (i8, [[u16; 2]; 2]),
    out: &mut [f64],
) {
    let i = global_thread_index();
    rest.0 += 0;
    out[i] = if i != 1 {
        configured(settings, rest, i)
    } else {
        -1.0
    };
}

#[test]
fn aggregates_are_kernel_parameters() -> Result<()> {
    let device = Device::open()?;
    let mut out = device.zeros(4)?;
    for operation in [
        Operation::Keep,
        Operation::Scale(2.5),
        Operation::Lookup {
            table: [-1, 20, 300],
            wrap: true,
        },
    ] {
        let (settings, rest) = (
            Settings {
                small: 255,
                wide: 9 << 100,
                operation,
                extra: Some((true, -7i64)),
            },
            (-3, [[1, 2], [3, 4]]),
        );
        let expected = [0, 1, 2, 3].map(|i| {
            if i == 1 {
                -1.0
            } else {
                configured(settings, rest, i)
            }
        });
        by_value::launch(&device, Grid::new(1, 4), settings, rest, true, (), &mut out)?;
        assert_eq!(out.to_vec()?, expected);
        compiled_in::launch(&device, Grid::new(1, 4), settings, rest, &mut out)?;
        assert_eq!(out.to_vec()?, expected);
    }
    Ok(())
}

#[device]
fn aged(sample: &Sample, i: usize) -> Sample {
    let mut next = Sample {
        time: sample.time + 1.0,
        half: -sample.half,
        ..*sample
    };
    next.position[i % 3] *= 2.0;
    next.flags.swap(0, 1);
    next
}

#[kernel]
fn age(from: &[Sample], to: &mut [Sample]) {
    for i in grid_stride(from.len()) {
        to[i] = aged(&from[i], i);
        to[i].flags[1] += 1;
    }
}

#[test]
fn plain_structs_in_buffers_are_laid_out_as_on_the_host() -> Result<()> {
    let device = Device::open()?;
    let samples = [1u8, 2, 3, 4, 5].map(|n| Sample {
        time: n.into(),
        position: [1.0, 2.0, n.into()],
        half: n.into(),
        flags: [n, 9],
    });
    let mut aged_samples = device.zeros(samples.len())?;
    age::launch(
        &device,
        Grid::new(1, 2),
        &device.upload(&samples)?,
        &mut aged_samples,
    )?;
    for (i, mut sample) in aged_samples.to_vec()?.into_iter().enumerate() {
        sample.flags[1] -= 1;
        assert_eq!(sample, aged(&samples[i], i));
    }
    Ok(())
}

#[kernel]
fn every_space(input: &[u32], out: &mut [u32]) {
    static TABLE: [u32; 2] = [40, 41];
    let (thread, shared, mut local) = (thread_idx().x as usize, shared_array::<u32, 4>(), [30, 31]);
    shared[thread] = 20 + thread as u32;
    sync_threads();
    let source = match thread {
        0 => input,
        1 => &shared[2..],
        2 => &local,
        _ => &TABLE,
    };
    let value = source[1];
    *if thread % 2 == 0 {
        &mut out[thread]
    } else {
        &mut local[0]
    } = value;
    out[thread] += local[0];
}

#[test]
fn a_reference_may_point_into_any_address_space() -> Result<()> {
    let device = Device::open()?;
    let mut out = device.zeros(4)?;
    every_space::launch(
        &device,
        Grid::new(1, 4),
        &device.upload(&[10, 11])?,
        &mut out,
    )?;
    assert_eq!(out.to_vec()?, [41, 23, 61, 41]);
    Ok(())
}

#[kernel(max_threads = 32, min_blocks = 2)]
fn tiled<const FACTOR: u32>(
    #[comptime] tile: usize,
    #[comptime] reversed: bool,
    items: &mut [u32],
) {
    let (thread, threads) = (thread_idx().x as usize, 4);
    let (shared, own) = (shared_slice::<u32>(tile * threads), register_slice(0, tile));
    #[unroll]
    for (i, item) in own.iter_mut().enumerate() {
        *item = items[thread * tile + i] * FACTOR;
    }
    shared[thread * tile..][..tile].copy_from_slice(own);
    sync_threads();
    #[unroll]
    for i in 0..tile {
        let at = thread * tile + i;
        items[at] = shared[if reversed { shared.len() - 1 - at } else { at }];
    }
}

#[kernel]
fn look_up(#[comptime] length: usize, items: &mut [u32]) {
    items[0] = register_slice(7, length)
        .get(items[0] as usize)
        .copied()
        .unwrap_or(1);
    items[1] = register_slice(7, length)[items[1] as usize];
}

#[test]
fn a_register_slice_may_be_empty() -> Result<()> {
    let device = Device::open()?;
    look_up::launch(&device, Grid::new(1, 1), 0, &mut device.zeros(2)?)?;
    assert_eq!(device.synchronize().unwrap_err().kind(), ErrorKind::Panic);
    Ok(())
}

#[test]
fn comptime_parameters_size_shared_and_register_slices() -> Result<()> {
    let device = Device::open()?;
    for tile in [1, 3, 20] {
        let mut items = device.upload(&Vec::from_iter(0..4 * tile as u32))?;
        tiled::launch::<2>(&device, Grid::new(1, 4), tile, true, &mut items)?;
        assert_eq!(
            items.to_vec()?,
            Vec::from_iter((0..4 * tile as u32).rev().map(|item| item * 2))
        );
        assert_eq!(
            tiled::prepare::<2>(&device, tile, true)?.static_shared_bytes(),
            16 * tile
        );
    }
    let compiled = tiled::compile::<2>(Arch::SM_90, 20, false)?;
    assert!(!compiled.ptx().contains(".local"));
    assert!(compiled.ptx().contains(".maxntid 32") && compiled.ptx().contains(".minnctapersm 2"));
    Ok(())
}

macro_rules! multiply_add {
    ($name:ident $(, $option:ident)?) => {
        #[kernel($($option)?)]
        fn $name(a: f32, b: f32, out: &mut [f32]) {
            out[0] = a * b + out[0] / a;
        }
    };
}

multiply_add!(exact);
multiply_add!(fast, fast_math);

#[test]
fn floats_fuse_only_under_fast_math() -> Result<()> {
    let (exact, fast) = (exact::compile(Arch::SM_90)?, fast::compile(Arch::SM_90)?);
    assert!(
        !exact.ptx().contains("fma")
            && exact.ptx().contains("div.rn.f32")
            && exact.ptx().contains("mul.rn.f32")
    );
    assert!(fast.ptx().contains("fma") && !fast.ptx().contains("div.rn.f32"));
    Ok(())
}

#[kernel]
fn mark(row: u32, stride: u32, bytes: &mut [u8]) {
    let column = thread_idx().x as usize;
    bytes[row as usize * stride as usize + column] = 1;
    if let Some(line) = bytes.chunks_exact_mut(stride as usize).nth(row as usize) {
        line[column] += column as u8;
    }
}

#[test]
fn an_index_past_32_bits_reaches_its_element() -> Result<()> {
    let device = Device::open()?;
    let (row, stride) = (65_537, 65_536);
    let start = row as usize * stride as usize;
    let mut bytes = device.zeros::<u8>(start + stride as usize)?;
    mark::launch(&device, Grid::new(1, 3), row, stride, &mut bytes)?;
    assert_eq!(
        bytes.slice(start - 1..start + 4)?.to_vec()?,
        [0, 1, 2, 3, 0]
    );
    assert_eq!(
        bytes
            .slice(start % (1 << 32)..start % (1 << 32) + 3)?
            .to_vec()?,
        [0; 3]
    );
    Ok(())
}

/// Each round, every thread takes what its neighbour wrote on one of two paths.
#[kernel]
fn pass_around(rounds: u32, out: &mut [u32]) {
    let (thread, shared) = (thread_idx().x as usize, shared_array::<[u32; 64], 2>());
    let (mut value, mut round) = (thread as u32, 0);
    while round != rounds {
        round += 1;
        let (slots, odd) = (
            &mut shared[round as usize % 2],
            (thread as u32 + round) % 2 == 1,
        );
        if odd {
            slots[thread] = value + 1;
        } else {
            slots[thread] = value * 2;
        }
        sync_threads();
        value = slots[(thread + 33) % 64];
        if odd {
            continue;
        }
        value += 3;
    }
    out[thread] = value;
}

#[test]
fn a_barrier_between_divergent_branches_stays_one_barrier() -> Result<()> {
    let device = Device::open()?;
    let mut out = device.zeros(64)?;
    pass_around::launch(&device, Grid::new(1, 64), 5, &mut out)?;
    let expected = (1..=5).fold(
        std::array::from_fn(|thread| thread as u32),
        |values: [u32; 64], round| {
            let odd = |thread: usize| (thread + round) % 2 == 1;
            let written = |thread: usize| {
                if odd(thread) {
                    values[thread] + 1
                } else {
                    values[thread] * 2
                }
            };
            std::array::from_fn(|thread| {
                written((thread + 33) % 64) + if odd(thread) { 0 } else { 3 }
            })
        },
    );
    assert_eq!(out.to_vec()?, expected);
    let compiled = pass_around::compile(Arch::SM_90)?;
    assert_eq!(
        compiled.ptx().matches("bar.sync").count() + compiled.ptx().matches("barrier.sync").count(),
        1
    );
    Ok(())
}

#[kernel]
fn widen(x: &[f32], y: &mut [f32]) {
    let (from, to) = (x.as_vectors::<4>().0, y.as_vectors_mut::<4>().0);
    for i in grid_stride(from.len()) {
        to[i] = from[i].map(|x| Scalar::abs(x) + 1.0);
    }
}

#[test]
fn device_code_comes_from_another_crate() -> Result<()> {
    let device = Device::open()?;
    let mut y = device.zeros(12)?;
    widen::launch(
        &device,
        Grid::new(1, 2),
        &device.upload(&[-2.0; 12])?,
        &mut y,
    )?;
    assert_eq!(y.to_vec()?, [3.0; 12]);
    Ok(())
}

#[device]
fn long_chain(table: &[f32]) -> f32 {
    let mut value = table[0];
    #[unroll]
    for step in 0..4_000u16 {
        value = (value * 0.75 + f32::from(step)).sqrt() - 0.5;
    }
    value + table[1]
}

#[kernel]
fn too_long_to_optimise(table: &[f32], result: &mut f32) {
    *result = long_chain(table);
}

#[test]
fn a_kernel_too_long_for_the_full_optimiser_means_the_same() -> Result<()> {
    let device = Device::open()?;
    let (table, mut result) = (device.upload(&[3.0, 0.1])?, device.zeros(1)?);
    too_long_to_optimise::launch(&device, Grid::new(1, 1), &table, &mut result)?;
    assert_eq!(result.to_vec()?, [long_chain(&[3.0, 0.1])]);
    too_long_to_optimise::launch(&device, Grid::new(1, 1), &table.slice(..1)?, &mut result)?;
    assert_eq!(device.synchronize().unwrap_err().kind(), ErrorKind::Panic);
    Ok(())
}
