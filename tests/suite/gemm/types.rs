//! Products of `f32`, `f64` and `i8`.

use super::matrices::{COLUMNS, Matrices, Number, Order, ROWS, Sum, random_order};
use super::{ANY_SIZE, SMALL, in_parallel, in_random_config, random_sizes};
use crate::random::Rng;
use crate::{device, fails, poison_workspace};
use warpsmith::ops::{self, Gemm, GemmConfig};
use warpsmith::prelude::*;
use warpsmith::{DeviceFn, Result};

/// The factors and a poisoned output.
struct Product<T, O> {
    device: Device,
    k: usize,
    a: Matrices<T>,
    b: Matrices<T>,
    c: Matrices<O>,
}

impl<T: Number, O: Number> Product<T, O> {
    fn new(device: Device, [m, n, k, batch]: [usize; 4], orders: [Order; 3]) -> Result<Self> {
        println!("{:?} in {orders:?}", [m, n, k, batch]);
        poison_workspace(&device)?;
        Ok(Self {
            k,
            a: Matrices::new(&device, [batch, m, k], orders[0], Some(1))?,
            b: Matrices::new(&device, [batch, k, n], orders[1], Some(2))?,
            c: Matrices::new(&device, [batch, m, n], orders[2], None)?,
            device,
        })
    }

    fn random(device: Device, random: &mut Rng, most: &[usize]) -> Result<Self> {
        let orders = [(); 3].map(|()| random_order(random));
        Self::new(device, random_sizes(random, most), orders)
    }

    fn sum(&self, (matrix, row, column): (usize, usize, usize), error: f64) -> Sum {
        Sum::of(self.k, error, |at| {
            self.a.get((matrix, row, at)) * self.b.get((matrix, at, column))
        })
    }

    #[track_caller]
    fn verify(&self, error: f64) -> Result<()> {
        self.c.verify(self.k, |place| Some(self.sum(place, error)))
    }
}

/// The error of `k` sums that are each rounded to nearest.
fn rounded<T: Number>(k: usize) -> f64 {
    8.0 * T::ROUNDING * (k as f64).sqrt()
}

fn check_f32(
    mut product: Product<f32, f32>,
    is_tf32: bool,
    config: Option<GemmConfig>,
) -> Result<()> {
    let gemm = Gemm::new(product.a.view(), product.b.view());
    let gemm = if is_tf32 { gemm.tf32() } else { gemm };
    config
        .map_or(gemm, |config| gemm.config(config))
        .launch(&product.device, &mut product.c.view_mut())?;
    product.verify(if is_tf32 {
        1e-2
    } else {
        rounded::<f32>(product.k)
    })
}

#[device]
fn add_bias(sum: f64, bias: f64) -> f64 {
    sum + bias
}

/// With a bias and an alpha, which `f32` would round.
fn check_f64(mut product: Product<f64, f64>, config: Option<GemmConfig>) -> Result<()> {
    const ALPHA: f64 = 1.0 + 1e-10;
    let bias = Matrices::<f64>::new(&product.device, [1, 1, product.c.shape[2]], ROWS, Some(3))?;
    let gemm = Gemm::new(product.a.view(), product.b.view())
        .epilogue_with(DeviceFn::new(add_bias), [bias.view()])
        .scaled(ALPHA, 0.0);
    config
        .map_or(gemm, |config| gemm.config(config))
        .launch(&product.device, &mut product.c.view_mut())?;
    product.c.verify(product.k, |place| {
        let sum = product.sum(place, 2.0 * rounded::<f64>(product.k));
        Some(
            sum.plus((ALPHA - 1.0) * sum.value)
                .plus(bias.get((0, 0, place.2))),
        )
    })
}

fn check_i8(mut product: Product<i8, i32>, config: Option<GemmConfig>) -> Result<()> {
    let gemm = Gemm::new(product.a.view(), product.b.view());
    config
        .map_or(gemm, |config| gemm.config(config))
        .launch(&product.device, &mut product.c.view_mut())?;
    product.verify(0.0)
}

fn check_seed(seed: u64, most: &[usize]) -> Result<()> {
    println!("seed {seed}");
    let shapes = Rng(!seed);
    in_random_config(&mut Rng(seed), |config| {
        let shapes = &mut shapes.clone();
        match seed % 4 {
            0 => check_f64(Product::random(device(), shapes, most)?, config),
            1 => check_i8(Product::random(device(), shapes, most)?, config),
            kind => check_f32(Product::random(device(), shapes, most)?, kind == 3, config),
        }
    })
}

#[test]
fn random_products_of_each_type_are_right() -> Result<()> {
    (0..4).try_for_each(|seed| check_seed(seed, SMALL))
}

#[test]
#[ignore = "it needs a GPU: the simulator would take hours"]
fn products_of_each_type_and_any_size_are_right() -> Result<()> {
    in_parallel(12, |seed| check_seed(seed, ANY_SIZE))
}

#[test]
fn tf32_that_is_not_contiguous_along_k_goes_through_registers() -> Result<()> {
    for (order, config) in [(COLUMNS, "hopper 128x48 split 2"), (ROWS, "hopper 80x64")] {
        let product = Product::new(device(), [132, 136, 100, 1], [order, order, ROWS])?;
        check_f32(product, true, Some(config.parse()?))?;
    }
    Ok(())
}

#[test]
fn other_cards_multiply_each_type() -> Result<()> {
    let device = Simulator::new().arch(Arch::SM_80).open()?;
    let sizes = [21, 38, 70, 1];
    check_f32(Product::new(device.clone(), sizes, [ROWS; 3])?, false, None)?;
    check_f64(Product::new(device.clone(), sizes, [COLUMNS; 3])?, None)?;
    check_i8(Product::new(device, sizes, [ROWS; 3])?, None)
}

#[test]
fn integers_wrap_and_take_whole_coefficients() -> Result<()> {
    let device = device();
    let a = DeviceTensor::upload(&device, (1, 2), &[-128i8, 127])?;
    let mut c = DeviceTensor::upload(&device, (1, 1), &[i32::MAX])?;
    let gemm = Gemm::new(&a, a.view().transposed());
    gemm.scaled(-3, 2).launch(&device, &mut c)?;
    assert_eq!(c.to_vec()?, [-3 * (128 * 128 + 127 * 127) - 2]);
    let halved = gemm.scaled(0.5, 0).launch(&device, &mut c);
    fails(halved, ErrorKind::InvalidArgument, &["these are 0.5 and 0"]);
    let one = DeviceTensor::upload(&device, 1, &[1.0])?;
    let scaled = gemm.dequantised(&one, &one).launch(&device, &mut c);
    fails(scaled, ErrorKind::InvalidArgument, &["`i8` with no scales"]);
    Ok(())
}

#[test]
fn a_tile_or_an_output_that_a_type_cannot_have_is_refused() -> Result<()> {
    let device = device();
    let x = DeviceTensor::<f32>::zeros(&device, (8, 8))?;
    let mut y = DeviceTensor::<f32>::zeros(&device, (8, 8))?;
    ops::gemm(&device, &x, &x, &mut y)?;
    let large = Gemm::new(&x, &x).config(GemmConfig::hopper((256, 160)));
    fails(
        large.launch(&device, &mut y),
        ErrorKind::InvalidArgument,
        &["more registers"],
    );
    let doubles = DeviceTensor::<f64>::zeros(&device, (8, 8))?;
    let narrowed = ops::gemm(&device, &doubles, &doubles, &mut y);
    fails(
        narrowed,
        ErrorKind::InvalidArgument,
        &["an output of `f64`"],
    );
    Ok(())
}
