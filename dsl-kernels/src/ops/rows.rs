//! Views as matrices of rows.

use warpsmith_device::layout::Layout;
use warpsmith_runtime::{Error, ErrorKind, Result, TensorView, TensorViewMut};

pub fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

/// Refuses an output whose elements may overlap.
pub fn check_output(name: &str, layout: Layout) -> Result<()> {
    let Some(stride) = layout.overlapping_stride() else {
        return Ok(());
    };
    Err(invalid(format!(
        "`{name}` needs an output with a place for each element, and {layout} has a stride of {stride}, which is too small"
    )))
}

/// Of a mode with one extent.
pub fn stride(mode: Layout) -> usize {
    mode.stride().number().unwrap_or_default()
}

pub fn sizes(layout: Layout) -> Vec<usize> {
    layout.modes().map(|mode| mode.size()).collect()
}

/// A mode as one extent and stride, which a kernel can tile whatever they are.
pub fn plain(name: &str, mode: Layout) -> Result<Layout> {
    let plain = if mode.depth() == 0 {
        mode
    } else {
        mode.coalesce()
    };
    if plain.depth() == 0 {
        Ok(plain)
    } else {
        Err(invalid(format!(
            "`{name}` needs one stride for the mode {mode}"
        )))
    }
}

/// (Which row, where in it). `others` are the modes that choose a row, fastest first.
pub fn matrix(others: &[Layout], row: Layout) -> Layout {
    let rows = if others.is_empty() {
        Layout::new(1, 0)
    } else {
        Layout::from_modes(others).coalesce()
    };
    Layout::from_modes(&[rows, row])
}

/// The input and output of an operation that keeps the shape.
pub struct Rows<'a, T> {
    pub x: TensorView<'a, T>,
    pub y: TensorViewMut<'a, T>,
    pub count: usize,
    pub len: usize,
}

impl<'a, T> Rows<'a, T> {
    pub fn new(name: &str, x: &'a TensorView<T>, y: &'a mut TensorViewMut<T>) -> Result<Self> {
        let from = x.layout();
        let to = y.layout();
        if sizes(from) != sizes(to) {
            let from = from.shape();
            let to = to.shape();
            return Err(invalid(format!(
                "`{name}` needs an input and an output of one shape, but they have {from} and {to}"
            )));
        }
        check_output(name, to)?;
        let by_rows = |layout: Layout| {
            let modes = Vec::from_iter(layout.transposed().modes());
            plain(name, modes[0]).map(|row| matrix(&modes[1..], row))
        };
        let x = x.with_layout(by_rows(from)?)?;
        let y = y.with_layout(by_rows(to)?)?;
        Ok(Self {
            count: x.layout().mode(0).size(),
            len: x.layout().mode(1).size(),
            x,
            y,
        })
    }

    /// How many neighbours in a row one access can move on both sides.
    pub fn vector_len(&self) -> usize {
        vector_len(&self.x).min(vector_len(&self.y.as_view()))
    }
}

/// The same for one matrix.
pub fn vector_len<T>(view: &TensorView<T>) -> usize {
    if stride(view.layout().mode(1)) == 1 {
        view.form().vector_len()
    } else {
        1
    }
}
