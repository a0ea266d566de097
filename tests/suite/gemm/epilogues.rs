//! What a product does with its sums before it rounds them.

use super::{COLUMNS, Matrices, PACKED, Product, ROWS};
use crate::device;
use warpsmith::ops::{Epilogue, Gemm, GemmConfig, gelu_tanh};
use warpsmith::prelude::*;
use warpsmith::{DeviceFn, Result};

fn exact_gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

#[device]
pub fn bias_and_gelu(sum: f32, bias: f32) -> f32 {
    gelu_tanh(sum + bias)
}

#[test]
fn a_bias_and_one_matrix_of_weights_serve_the_whole_batch() -> Result<()> {
    let mut product = Product::<bf16, bf16>::new([20, 72, 24, 2], [ROWS, COLUMNS, ROWS])?;
    let bias = Matrices::<f32>::new(&product.device, [1, 1, 72], ROWS, Some(3))?;
    let a = product.a.buffer.view(product.a.layout)?;
    let weights = product.b.buffer.view(Layout::column_major((24, 72)))?;
    Gemm::new(a, weights)
        .epilogue_with(
            DeviceFn::new(bias_and_gelu),
            [bias.buffer.view(Layout::new(72, 1))?],
        )
        .launch(
            &product.device,
            &mut product.c.buffer.view_mut(product.c.layout)?,
        )?;
    product.b.strides[0] = 0;
    product
        .verify(2e-3, |sum, (.., column)| {
            exact_gelu(sum + bias.get((0, 0, column)))
        })
        .map(drop)
}

#[device]
#[derive(Clone, Copy)]
struct Gate {
    floor: f32,
}

#[device]
impl Epilogue<2> for Gate {
    fn apply(&self, sum: f32, [scale, residual]: [f32; 2]) -> f32 {
        (sum * scale).max(self.floor) + residual
    }
}

#[test]
fn an_epilogue_has_parameters_and_two_inputs_and_follows_the_scaling() -> Result<()> {
    check_gate(&[
        GemmConfig::hopper((64, 32)),
        GemmConfig::hopper((16, 64)).split_k(2),
        GemmConfig::portable((64, 64)).stream_k(),
    ])
}

#[test]
#[ignore = "these kernels take many seconds to compile"]
fn the_largest_tiles_take_the_heaviest_epilogue() -> Result<()> {
    check_gate(&[
        GemmConfig::hopper((256, 160)),
        GemmConfig::hopper((128, 224)),
        GemmConfig::hopper((192, 192)),
        GemmConfig::portable((128, 128)),
    ])
}

fn check_gate(configs: &[GemmConfig]) -> Result<()> {
    for &config in configs {
        let mut product = Product::<f16, f32>::new([37, 21, 72, 2], [ROWS, COLUMNS, COLUMNS])?;
        let new =
            |shape, order, seed| Matrices::<f32>::new(&product.device, shape, order, Some(seed));
        let scales = new([1, 37, 1], PACKED, 3)?;
        let residual = new([2, 37, 21], ROWS, 4)?;
        product.c = new([2, 37, 21], COLUMNS, 5)?;
        Gemm::new(
            product.a.buffer.view(product.a.layout)?,
            product.b.buffer.view(product.b.layout)?,
        )
        .epilogue_with(
            Gate { floor: -0.25 },
            [
                scales.buffer.view(scales.layout)?,
                residual.buffer.view(residual.layout)?,
            ],
        )
        .scaled(0.5, -2.0)
        .config(config)
        .launch(
            &product.device,
            &mut product.c.buffer.view_mut(product.c.layout)?,
        )?;
        let scaled = |sum, place: (_, _, _)| {
            (0.5 * sum - 2.0 * product.c.get(place)) * scales.get((0, place.1, 0))
        };
        product.verify(1e-6, |sum, place| {
            scaled(sum, place).max(-0.25) + residual.get(place)
        })?;
    }
    Ok(())
}

#[test]
fn a_function_of_the_sum_alone_is_an_epilogue() -> Result<()> {
    let mut product = Product::<bf16, f32>::new([8, 8, 8, 1], [ROWS, COLUMNS, ROWS])?;
    Gemm::new(
        product.a.buffer.view(product.a.layout)?,
        product.b.buffer.view(product.b.layout)?,
    )
    .epilogue(DeviceFn::new(gelu_tanh))
    .launch(
        &product.device,
        &mut product.c.buffer.view_mut(product.c.layout)?,
    )?;
    product.verify(2e-3, |sum, _| exact_gelu(sum)).map(drop)
}

#[test]
fn the_heaviest_epilogue_gets_a_tile_that_compiles() -> Result<()> {
    let device = device();
    let [m, n, k] = [257, 50257, 768];
    let x = device.zeros::<f16>(n * k)?;
    let inputs = device.zeros::<f32>(m * n)?;
    let mut y = device.zeros::<f32>(m * n)?;
    let output = Layout::row_major((m, n));
    let gemm = Gemm::new(
        x.view(Layout::row_major((m, k)))?,
        x.view(Layout::column_major((k, n)))?,
    )
    .epilogue_with(Gate { floor: 0.0 }, [inputs.view(output)?; 2])
    .scaled(1.0, 1.0);
    device
        .as_stream()
        .rehearse(|| gemm.launch(&device, &mut y.view_mut(output)?))
}
