//! A thread for each element of the output.
//!
//! It makes two loads for each multiplication, and no two lanes' loads of B are in one line.

use warpsmith::prelude::*;
use warpsmith::{Result, TensorView, TensorViewMut};

#[kernel]
fn naive(a: Tensor<bf16>, b: Tensor<bf16>, c: DisjointTensor<bf16>) {
    let Some(([row, column], c)) = c.element() else {
        return;
    };
    let mut sum = 0.0;
    for k in 0..a.extent(1) {
        if let (Some(a), Some(b)) = (a.get((row, k)), b.get((column, k))) {
            sum = a.to_f32().mul_add(b.to_f32(), sum);
        }
    }
    *c = bf16::from_f32(sum);
}

pub fn launch(
    device: &Device,
    a: TensorView<bf16>,
    b: TensorView<bf16>,
    mut c: TensorViewMut<bf16>,
) -> Result<()> {
    let (rows, blocks) = crate::tiles(&c, (1, 256));
    naive::launch(device, Grid::new((blocks, rows), 256), &a, &b, &mut c)
}
