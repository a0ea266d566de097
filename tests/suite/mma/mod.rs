//! The tensor cores. On a GPU, each product must also have the very bits that the simulator gives.

mod chains;
mod fp8;
mod matrices;
mod other_sums;
mod refusals;

use crate::device;
use crate::random::Rng;
use warpsmith::bytemuck::bytes_of;
use warpsmith::layout::{Swizzle, Swizzled};
use warpsmith::mma::{MmaAtom, Operand, TiledMma};
use warpsmith::prelude::*;
use warpsmith::{F8E4M3, F8E5M2, Result, tma};

trait Number: Operand<Sum = f32> {
    fn near(value: f32) -> Self;
    /// As the tensor cores take it.
    fn exact(self) -> f64;
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl Number for $ty {
            fn near(value: f32) -> Self {
                Self::from_f32(value)
            }

            fn exact(self) -> f64 {
                self.to_f32().into()
            }
        }
    )*};
}

numbers!(f16 bf16 F8E4M3 F8E5M2);

impl Number for f32 {
    fn near(value: f32) -> Self {
        value
    }

    fn exact(self) -> f64 {
        f32::from_bits(self.to_bits() >> 13 << 13).into()
    }
}

#[device]
#[derive(Clone, Copy, Debug)]
struct Case {
    atom: MmaAtom,
    teams: (usize, usize),
    /// Of A and B in shared memory.
    layouts: [Swizzled; 2],
    is_a_in_registers: bool,
}

impl Case {
    /// `majors` are the contiguous modes.
    fn new<T>(
        atom: MmaAtom,
        teams: (usize, usize),
        [m, n, k]: [usize; 3],
        majors: [usize; 2],
    ) -> Self {
        let layouts = [
            Swizzled::tile::<T>((m, k), majors[0]),
            Swizzled::tile::<T>((n, k), majors[1]),
        ];
        Self {
            atom,
            teams,
            layouts,
            is_a_in_registers: false,
        }
    }

    fn in_registers(self) -> Self {
        Self {
            is_a_in_registers: true,
            ..self
        }
    }
}

#[device]
fn staged<'a, T: Pod>(values: &[T], layout: Swizzled) -> TensorMut<'a, T> {
    let tile = TensorMut::shared(layout);
    let k = layout.layout.mode(1).size();
    for index in (block::thread_rank()..values.len()).step_by(block::thread_count()) {
        tile.set((index / k, index % k), values[index]);
    }
    tile
}

#[kernel]
fn product<T: Operand, U: Operand>(a: &[T], b: &[U], c: TensorMut<T::Sum>, #[comptime] case: Case) {
    let a = staged(a, case.layouts[0]);
    let b = staged(b, case.layouts[1]);
    if case.atom.thread_count() > warp::SIZE {
        tma::fence();
    }
    sync_threads();
    let mma = TiledMma::new(case.atom, case.teams, (a.extent(0), b.extent(0)));
    let mut accumulators = mma.zeros_of();
    let c = c.tile(mma.tile_shape(), 0);
    match case.is_a_in_registers {
        true => mma.multiply_fragment(&mut accumulators, &mma.load_a(a), b),
        false => mma.multiply(&mut accumulators, a, b),
    }
    mma.tiled_copy().store(c, &accumulators);
}

/// The accumulators, in rows.
fn run_on<T: Operand, U: Operand>(
    device: &Device,
    case: Case,
    a: &[T],
    b: &[U],
) -> Result<Vec<T::Sum>> {
    let [m, n] = case.layouts.map(|tile| tile.layout.mode(0).size());
    let mut c = device.upload(&vec![<T::Sum>::MAX; m * n])?;
    let threads = case.teams.0 * case.teams.1 * case.atom.thread_count();
    let a = device.upload(a)?;
    let b = device.upload(b)?;
    let view = &mut c.view_mut(Layout::row_major((m, n)))?;
    product::launch(device, Grid::new(1, threads), &a, &b, view, case)?;
    c.to_vec()
}

/// On a GPU, it also compares them with the simulator's.
fn run<T: Operand, U: Operand>(case: Case, a: &[T], b: &[U]) -> Result<Vec<T::Sum>> {
    let device = device();
    let accumulators = run_on(&device, case, a, b)?;
    if !device.properties().is_simulator {
        let simulated = run_on(&Device::simulator()?, case, a, b)?;
        let pairs = accumulators.iter().zip(&simulated).enumerate();
        let differ =
            Vec::from_iter(pairs.filter(|(_, (card, model))| bytes_of(*card) != bytes_of(*model)));
        assert!(
            differ.is_empty(),
            "the card and the simulator differ in {} accumulators of {}: {:?}",
            differ.len(),
            std::any::type_name::<(T, U)>(),
            &differ[..differ.len().min(6)]
        );
    }
    Ok(accumulators)
}

fn values<T: Number>(layout: Swizzled, mut value: impl FnMut() -> f32) -> Vec<T> {
    (0..layout.layout.size())
        .map(|_| T::near(value()))
        .collect()
}

#[track_caller]
fn check<T: Number, U: Number>(case: Case) -> Result<()> {
    let mut random = Rng(case.layouts[1].cosize() as u64);
    let mut value = || random.below(1 << 20) as f32 / (1 << 18) as f32 - 2.0;
    let a = values::<T>(case.layouts[0], &mut value);
    let b = values::<U>(case.layouts[1], &mut value);
    let accumulators = run(case, &a, &b)?;
    let k = case.layouts[0].layout.mode(1).size();
    let pairs = a
        .chunks(k)
        .flat_map(|row| b.chunks(k).map(move |column| (row, column)));
    for (at, (row, column)) in pairs.enumerate() {
        let products = || row.iter().zip(column).map(|(a, b)| a.exact() * b.exact());
        let error =
            products().map(f64::abs).sum::<f64>() * if size_of::<T>() == 1 { 1e-3 } else { 1e-6 };
        assert!(
            (f64::from(accumulators[at]) - products().sum::<f64>()).abs() <= error,
            "sum {at} is {} in {case:?}",
            accumulators[at]
        );
    }
    Ok(())
}

#[test]
fn warps_multiply_every_type_with_either_mode_contiguous() -> Result<()> {
    check::<f16, f16>(Case::new::<f16>(
        MmaAtom::WARP,
        (2, 3),
        [64, 48, 32],
        [1, 0],
    ))?;
    check::<bf16, bf16>(
        Case::new::<bf16>(MmaAtom::WARP, (1, 1), [16, 8, 16], [0, 1]).in_registers(),
    )?;
    check::<f32, f32>(Case::new::<f32>(
        MmaAtom::WARP,
        (2, 1),
        [32, 16, 24],
        [1, 0],
    ))
}

#[test]
fn a_warpgroup_takes_every_swizzle_with_either_mode_contiguous() -> Result<()> {
    let atom = MmaAtom::warpgroup;
    check::<f16, f16>(Case::new::<f16>(atom(24), (1, 1), [64, 24, 16], [1, 0]))?;
    check::<f16, f16>(Case::new::<f16>(atom(48), (1, 1), [64, 48, 32], [1, 0]))?;
    check::<bf16, bf16>(Case::new::<bf16>(atom(96), (1, 1), [64, 96, 128], [1, 0]))?;
    check::<bf16, bf16>(Case::new::<bf16>(atom(256), (1, 1), [64, 256, 16], [0, 0]))?;
    // Blocks of 8 rows of 16 bytes, with no swizzle.
    let plain = |rows: usize| {
        Layout::new(((8, rows / 8), (8, 4)), ((8, 256), (1, 64))).swizzled(Swizzle::NONE)
    };
    check::<f16, f16>(Case {
        layouts: [plain(64), plain(8)],
        ..Case::new::<f16>(atom(8), (1, 1), [64, 8, 32], [1, 1])
    })
}

#[test]
fn warpgroups_share_a_tile_and_repeat_their_atom() -> Result<()> {
    check::<bf16, bf16>(Case::new::<bf16>(
        MmaAtom::warpgroup(16),
        (2, 2),
        [256, 64, 32],
        [0, 0],
    ))?;
    check::<f16, f16>(
        Case::new::<f16>(MmaAtom::warpgroup(40), (1, 2), [128, 160, 32], [0, 1]).in_registers(),
    )
}

#[test]
fn a_warpgroup_multiplies_tf32_and_floats_of_8_bits() -> Result<()> {
    let wide = Case::new::<f32>(MmaAtom::warpgroup(8), (1, 1), [64, 8, 32], [1, 1]);
    let narrow = Case::new::<u8>;
    check::<f32, f32>(wide.in_registers())?;
    check::<F8E4M3, F8E5M2>(narrow(
        MmaAtom::warpgroup(136),
        (1, 1),
        [64, 136, 64],
        [1, 1],
    ))?;
    check::<F8E5M2, F8E4M3>(
        narrow(MmaAtom::warpgroup(16), (1, 1), [64, 16, 128], [1, 1]).in_registers(),
    )
}

/// A digest of the accumulators of values that go from subnormal to infinite. The expected ones are
/// an H100's.
fn digest<T: Number>(atom: MmaAtom, exponents: [i32; 2]) -> Result<u32> {
    let case = Case::new::<T>(atom, (1, 1), [64, 32, 64 / size_of::<T>()], [1, 1]);
    let mut random = Rng(7);
    let mut digest = 0u32;
    for round in 0..12 {
        let [low, high] = exponents;
        let spread = [4, 12, 40][round % 3];
        let centre = low + (high - low) * (round as i32 / 3) / 3;
        let zeros = round % 2;
        let mut value = || match random.below(400) {
            0 if round >= 10 => [f32::INFINITY, f32::NEG_INFINITY, f32::NAN][random.below(3)],
            few if few < 300 * zeros => [0.0, -0.0][few % 2],
            _ => {
                (random.below(1 << 24) as f32 / (1 << 23) as f32 - 1.0)
                    * 2f32.powi(centre - random.below(spread) as i32)
            }
        };
        let a = values::<T>(case.layouts[0], &mut value);
        let b = values::<T>(case.layouts[1], &mut value);
        digest = run(case, &a, &b)?.iter().fold(digest, |digest, sum| {
            (digest.rotate_left(5) ^ sum.to_bits()).wrapping_mul(0x9e37_79b9)
        });
    }
    Ok(digest)
}

macro_rules! digests {
    ($($name:ident: $ty:ty, $atom:expr, $exponents:expr => $digest:literal;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            assert_eq!(digest::<$ty>($atom, $exponents)?, $digest);
            Ok(())
        }
    )*};
}

digests! {
    a_warp_rounds_f16_as_the_card_does: f16, MmaAtom::WARP, [-14, 15] => 0xf272_a86e;
    a_warp_rounds_tf32_as_the_card_does: f32, MmaAtom::WARP, [-64, 65] => 0x3b9a_3877;
    a_warpgroup_rounds_bf16_as_the_card_does: bf16, MmaAtom::warpgroup(32), [-64, 65] => 0x10a5_f43a;
    a_warpgroup_rounds_tf32_as_the_card_does: f32, MmaAtom::warpgroup(32), [-64, 65] => 0x3b9a_3877;
    a_warpgroup_rounds_e4m3_as_the_card_does: F8E4M3, MmaAtom::warpgroup(32), [-6, 9] => 0x8054_8ae5;
    a_warpgroup_rounds_e5m2_as_the_card_does: F8E5M2, MmaAtom::warpgroup(32), [-14, 16] => 0x1d28_a524;
}

fn every_width<T: Number, U: Number>() -> Result<()> {
    (8..=256).step_by(8).try_for_each(|n| {
        let case = Case::new::<T>(
            MmaAtom::warpgroup(n),
            (1, 1),
            [64, n, 128 / size_of::<T>()],
            [1, 1],
        );
        check::<T, U>(case).and_then(|()| check::<T, U>(case.in_registers()))
    })
}

#[test]
#[ignore = "it compiles 320 kernels, and is for comparing the simulator with a GPU"]
fn a_warpgroup_multiplies_every_type_at_every_width() -> Result<()> {
    let sweeps = [
        every_width::<f16, f16>,
        every_width::<bf16, bf16>,
        every_width::<f32, f32>,
        every_width::<F8E4M3, F8E4M3>,
        every_width::<F8E5M2, F8E5M2>,
    ];
    std::thread::scope(|scope| {
        sweeps
            .map(|sweep| scope.spawn(sweep))
            .into_iter()
            .try_for_each(|sweep| sweep.join().unwrap())
    })
}

/// `(a aᵀ) a`, where the first product never leaves the registers, in a loop as attention's is.
#[kernel]
fn chained(a: &[f16], c: TensorMut<f32>, rounds: u32) {
    let a = staged(a, Swizzled::tile::<f16>((64, 64), 1));
    let mma = TiledMma::new(MmaAtom::warpgroup(64), (1, 1), (64, 64));
    tma::fence();
    sync_threads();
    let mut accumulators = mma.zeros();
    for round in 0..rounds {
        let mut first = mma.zeros();
        mma.multiply(&mut first, a, a);
        mma.multiply_fragment(
            &mut accumulators,
            &first.map(|sum| sum + round as f32).cast::<f16>(),
            a.transposed(),
        );
    }
    mma.tiled_copy().store(c.tile((64, 64), 0), &accumulators);
}

#[test]
fn one_product_is_the_next_ones_operand() -> Result<()> {
    let device = device();
    let mut random = Rng(3);
    let a = Vec::from_iter((0..4096).map(|_| random.below(5) as f32 - 2.0));
    let operand = device.upload(&Vec::from_iter(a.iter().map(|a| f16::from_f32(*a))))?;
    let mut c = device.zeros(4096)?;
    chained::launch(
        &device,
        Grid::new(1, 128),
        &operand,
        &mut c.view_mut(Layout::row_major((64, 64)))?,
        3,
    )?;
    let first = Vec::from_iter((0..4096).map(|at| {
        (0..64)
            .map(|k| a[at / 64 * 64 + k] * a[at % 64 * 64 + k])
            .sum::<f32>()
    }));
    let second = |at: usize| {
        (0..64)
            .map(|k| (3.0 * first[at / 64 * 64 + k] + 3.0) * a[k * 64 + at % 64])
            .sum::<f32>()
    };
    assert_eq!(c.to_vec()?, Vec::from_iter((0..4096).map(second)));
    Ok(())
}
