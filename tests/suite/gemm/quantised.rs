//! Products of floats of 8 bits with their scales, and the quantising that makes those.

use super::matrices::{
    COLUMNS, Matrices, Number, Order, PACKED, Place, ROWS, Sum, places, random_order,
};
use super::{ANY_SIZE, SMALL, in_parallel, in_random_config, random_sizes};
use crate::random::Rng;
use crate::{device, fails, poison_workspace};
use warpsmith::ops::{self, Float8, Gemm, GemmConfig, Quantised};
use warpsmith::prelude::*;
use warpsmith::{F8E4M3, F8E5M2, Result};

/// How many rows and how many of K share a scale.
pub type Grain = (usize, usize);

const ALL: usize = 1 << 40;
pub const TENSOR: Grain = (ALL, ALL);
pub const LINE: Grain = (1, ALL);
pub const RUN: Grain = (1, 128);
pub const BLOCK: Grain = (128, 128);
const GRAINS: [Grain; 5] = [TENSOR, LINE, RUN, BLOCK, (128, ALL)];

/// The error of the tensor cores' sums of 128, which have 13 bits of fraction.
pub const PROMOTED: f64 = 3e-3;

/// Matrices with a scale for each so many (rows, columns), from 1/4 to 4.
pub struct Scaled<T> {
    pub elements: Matrices<T>,
    pub scales: Matrices<f32>,
    span: (usize, usize),
}

impl<T: Number> Scaled<T> {
    pub fn new(
        device: &Device,
        shape: [usize; 3],
        order: Order,
        span: (usize, usize),
        seed: u64,
    ) -> Result<Self> {
        let [batch, rows, columns] = shape;
        let counts = [batch, rows.div_ceil(span.0), columns.div_ceil(span.1)];
        let mut random = Rng(seed);
        let scales_order = random_order(&mut random);
        let scale = |_| (random.below(1000) as f64 / 250.0 - 2.0).exp2();
        Ok(Self {
            elements: Matrices::new(device, shape, order, Some(seed))?,
            scales: Matrices::from_fn(device, counts, scales_order, scale)?,
            span,
        })
    }

    fn scale(&self, (matrix, row, column): Place) -> f64 {
        self.scales
            .get((matrix, row / self.span.0, column / self.span.1))
    }

    pub fn get(&self, place: Place) -> f64 {
        self.elements.get(place) * self.scale(place)
    }
}

#[derive(Clone, Copy, Debug)]
struct Case {
    sizes: [usize; 4],
    orders: [Order; 3],
    grains: [Grain; 2],
    is_fast: bool,
}

impl Case {
    fn new(sizes: [usize; 4], grains: [Grain; 2]) -> Self {
        Self {
            sizes,
            orders: [ROWS, COLUMNS, ROWS],
            grains,
            is_fast: false,
        }
    }

    #[track_caller]
    fn check<T: Float8 + Number, U: Float8 + Number>(
        self,
        device: &Device,
        config: Option<GemmConfig>,
    ) -> Result<()> {
        println!("{self:?}");
        let [m, n, k, batch] = self.sizes;
        let [a_grain, (columns, depth)] = self.grains;
        let a = Scaled::<T>::new(device, [batch, m, k], self.orders[0], a_grain, 1)?;
        let b = Scaled::<U>::new(device, [batch, k, n], self.orders[1], (depth, columns), 2)?;
        let mut c = Matrices::<bf16>::new(device, [batch, m, n], self.orders[2], None)?;
        poison_workspace(device)?;
        let gemm = Gemm::mixed(a.elements.view(), b.elements.view())
            .dequantised(a.scales.view(), b.scales.view());
        let gemm = if self.is_fast {
            gemm.fast_accumulation()
        } else {
            gemm
        };
        config
            .map_or(gemm, |config| gemm.config(config))
            .launch(device, &mut c.view_mut())?;
        let error = PROMOTED + if self.is_fast { 2e-5 * k as f64 } else { 0.0 };
        c.verify(k, |(matrix, row, column)| {
            Some(Sum::of(k, error, |at| {
                a.get((matrix, row, at)) * b.get((matrix, at, column))
            }))
        })
    }
}

fn check_seed(seed: u64, most: &[usize]) -> Result<()> {
    let random = &mut Rng(seed);
    let case = Case {
        sizes: random_sizes(random, most),
        orders: [(); 3].map(|()| random_order(random)),
        grains: [(); 2].map(|()| random.pick(&GRAINS)),
        is_fast: random.below(4) == 0,
    };
    in_random_config(random, |config| match seed % 3 {
        0 => case.check::<F8E5M2, F8E4M3>(&device(), config),
        _ => case.check::<F8E4M3, F8E4M3>(&device(), config),
    })
}

#[test]
fn random_products_of_floats_of_8_bits_are_right() -> Result<()> {
    (0..2).try_for_each(|seed| check_seed(seed, SMALL))
}

#[test]
#[ignore = "it needs a GPU: the simulator would take hours"]
fn products_of_floats_of_8_bits_and_any_size_are_right() -> Result<()> {
    in_parallel(12, |seed| check_seed(seed, ANY_SIZE))
}

#[test]
fn a_tile_spans_several_blocks_of_scales() -> Result<()> {
    let check = |sizes, tile| {
        Case::new(sizes, [RUN, BLOCK])
            .check::<F8E4M3, F8E4M3>(&device(), Some(GemmConfig::hopper(tile)))
    };
    check([9, 300, 140, 1], (64, 224))?;
    check([9, 300, 140, 1], (16, 256))
}

#[test]
fn cards_from_sm_89_on_multiply_floats_of_8_bits() -> Result<()> {
    let case = Case::new([20, 140, 200, 1], [RUN, BLOCK]);
    let on = |arch| case.check::<F8E5M2, F8E4M3>(&Simulator::new().arch(arch).open()?, None);
    on(Arch::SM_89)?;
    fails(
        on(Arch::SM_80),
        ErrorKind::Unsupported,
        &["needs sm_89", "this card multiplies `f16`"],
    );
    Ok(())
}

#[test]
fn promotion_keeps_the_small_terms_that_fast_accumulation_drops() -> Result<()> {
    let device = Device::simulator()?;
    let k = 512;
    let values =
        Vec::from_iter((0..k).map(|at| F8E4M3::from_f32(if at < 128 { 16.0 } else { 1.0 })));
    let row = DeviceTensor::upload(&device, (1, k), &values)?;
    let mut c = DeviceTensor::<bf16>::uninit(&device, (1, 1))?;
    let gemm = Gemm::new(&row, row.view().transposed()).config(GemmConfig::hopper((64, 8)));
    gemm.launch(&device, &mut c)?;
    assert_eq!(c.to_vec()?, [bf16::from_f32(32768.0 + 384.0)]);
    gemm.fast_accumulation().launch(&device, &mut c)?;
    assert_eq!(c.to_vec()?, [bf16::from_f32(32768.0)]);
    Ok(())
}

#[test]
fn scales_that_fit_no_grain_are_refused() -> Result<()> {
    let device = device();
    let zeros = |shape: (usize, usize)| DeviceTensor::<f32>::zeros(&device, shape);
    let (a, b, mut c) = (zeros((4, 300))?, zeros((300, 200))?, zeros((4, 200))?);
    let mut refused = |a_scales, b_scales, part| {
        let (a_scales, b_scales) = (zeros(a_scales).unwrap(), zeros(b_scales).unwrap());
        let gemm = Gemm::new(&a, &b).dequantised(&a_scales, &b_scales);
        fails(
            gemm.launch(&device, &mut c),
            ErrorKind::InvalidArgument,
            &[part],
        );
    };
    refused((4, 2), (1, 1), "of shape (4,300) by scales of shape (4,2)");
    refused(
        (4, 1),
        (200, 1),
        "(1,200) for one along all of K, (3,200) for one to each 128 of K, or (3,2)",
    );
    refused((4, 3), (3, 2), "only for floats of 8 bits");
    Ok(())
}

/// Checks each scale against the largest magnitude that it serves, and each element's rounding.
#[track_caller]
fn check_quantising<Q: Quantised + Number>(
    [m, k]: [usize; 2],
    order: Order,
    grain: Grain,
) -> Result<()> {
    println!("{m} × {k} in {order:?}, by {grain:?}");
    let device = device();
    let mut random = Rng(5);
    let value = |(_, row, column): Place| {
        (random.below(2001) as f64 - 1000.0) * (1 + row + column / 100) as f64
    };
    let x = Matrices::<bf16>::from_fn(&device, [1, m, k], order, value)?;
    let mut q = Scaled::<Q>::new(&device, [1, m, k], ROWS, grain, 1)?;
    let matrix = |layout: Layout| Layout::from_modes(&[layout.mode(1), layout.mode(2)]);
    ops::quantise(
        &device,
        &x.buffer.view(matrix(x.layout))?,
        &mut q.elements.buffer.view_mut(matrix(q.elements.layout))?,
        &mut q.scales.buffer.view_mut(matrix(q.scales.layout))?,
    )?;
    q.scales.verify(0, |(_, down, along)| {
        let rows = down * grain.0..m.min((down + 1) * grain.0);
        let columns = along * grain.1..k.min((along + 1) * grain.1);
        let served = rows.flat_map(|row| columns.clone().map(move |column| (0, row, column)));
        let largest = served.map(|place| x.get(place).abs()).fold(0.0, f64::max);
        let value = (largest / f64::from(Q::LARGEST)).max(f32::MIN_POSITIVE.into());
        Some(Sum { value, error: 0.0 })
    })?;
    q.scales.values = q.scales.buffer.to_vec()?;
    // Half the gap between integers, or between the subnormals of E4M3.
    let error = if Q::ROUNDING == 0.0 { 0.5001 } else { 1e-3 };
    q.elements.verify(0, |place| {
        Some(Sum {
            value: x.get(place) / q.scale(place),
            error,
        })
    })
}

#[test]
fn quantising_gives_each_kind_of_scale() -> Result<()> {
    check_quantising::<F8E4M3>([40, 260], ROWS, TENSOR)?;
    check_quantising::<i8>([3, 2100], PACKED, LINE)?;
    check_quantising::<F8E4M3>([35, 130], ROWS, RUN)?;
    check_quantising::<F8E4M3>([130, 131], COLUMNS, BLOCK)
}

#[test]
#[ignore = "it needs a GPU: the simulator would take hours"]
fn matrices_of_any_size_are_quantised() -> Result<()> {
    in_parallel(5, |seed| {
        let random = &mut Rng(seed);
        let [m, _, k, _] = random_sizes(random, &[1, 300, 1000]);
        let check = [check_quantising::<F8E4M3>, check_quantising::<i8>][seed as usize % 2];
        check([m, k], random_order(random), random.pick(&GRAINS))
    })
}

#[test]
fn zeros_and_values_that_are_not_finite_keep_their_meaning() -> Result<()> {
    let device = device();
    let values = [0.0, 0.0, 1.0, f32::NAN, f32::INFINITY, 1.0].map(bf16::from_f32);
    let x = DeviceTensor::upload(&device, (3, 2), &values)?;
    let mut q = DeviceTensor::<i8>::uninit(&device, (3, 2))?;
    let mut scales = DeviceTensor::uninit(&device, 3)?;
    ops::quantise(&device, &x, &mut q, &mut scales)?;
    let mut c = DeviceTensor::<f32>::uninit(&device, (3, 3))?;
    Gemm::new(&q, q.view().transposed())
        .dequantised(&scales, &scales)
        .launch(&device, &mut c)?;
    let found = c.to_vec()?;
    for (_, row, column) in places([1, 3, 3]) {
        let value = found[3 * row + column];
        assert!(
            if row + column == 0 {
                value == 0.0
            } else {
                value.is_nan()
            },
            "{found:?}"
        );
    }
    Ok(())
}
