//! A Python extension whose kernels run on PyTorch's tensors, on its current stream, with no
//! copies.
//!
//! ```sh
//! pip install ./examples/pytorch
//! python3 examples/pytorch/test_extension.py
//! ```

mod torch;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use torch::Result;
use warpsmith::prelude::*;

/// One index counts through a tensor of any shape and strides, with its first mode varying fastest.
#[kernel]
fn add_scaled(a: f32, x: Tensor<f32>, y: TensorMut<f32>) {
    for i in grid_stride(y.size()) {
        y.set(i, y.get(i).unwrap() + a * x.get(i).unwrap());
    }
}

#[kernel]
fn squares(x: Tensor<f32>, y: &mut [f32]) {
    for i in grid_stride(y.len()) {
        y[i] = x.get(i).map_or(0.0, |x| x * x);
    }
}

/// `y += a * x`, for float32 tensors of one shape that do not overlap.
#[pyfunction]
fn saxpy(a: f32, x: &Bound<PyAny>, y: &Bound<PyAny>) -> Result<()> {
    let stream = torch::current_stream(y)?;
    let x = torch::import(&stream, x)?;
    let mut y = torch::import_to_write(&stream, y)?;
    let from = x.layout().shape();
    let to = y.layout().shape();
    if from != to {
        return Err(
            PyValueError::new_err(format!("x has the shape {from}, and y has {to}")).into(),
        );
    }
    // Transposed, neighbouring threads are neighbours along the last dimension.
    let grid = Grid::cover(y.layout().size());
    Ok(add_scaled::launch(
        &stream,
        grid,
        a,
        &x.view()?.transposed(),
        &mut y.view_mut()?.transposed(),
    )?)
}

/// A new tensor, in Warpsmith's memory, of the squares of a float32 tensor.
#[pyfunction]
fn square<'py>(x: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let stream = torch::current_stream(x)?;
    let input = torch::import(&stream, x)?;
    let mut output = stream.zeros(input.layout().size())?;
    squares::launch(
        &stream,
        Grid::cover(output.len()),
        &input.view()?.transposed(),
        &mut output,
    )?;
    Ok(torch::export(x.py(), &stream, output)?.call_method1("view", (x.getattr("shape")?,))?)
}

/// Waits for the kernels on this tensor's GPU, raises the first panic among them, and lets go of
/// their tensors.
#[pyfunction]
fn synchronize(tensor: &Bound<PyAny>) -> Result<()> {
    let device = torch::current_stream(tensor)?.device();
    Ok(tensor.py().detach(|| device.synchronize())?)
}

#[pymodule]
mod warpsmith_pytorch {
    #[pymodule_export]
    use super::{saxpy, square, synchronize};
}
