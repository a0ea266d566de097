//! A view's layout as a batch of matrices.

use super::super::rows::{invalid, plain};
use warpsmith_device::layout::Layout;
use warpsmith_runtime::Result;

/// The (extent, stride) of a batch of matrices' rows, columns and batch.
#[derive(Clone, Copy)]
pub struct Matrices(pub [(usize, usize); 3]);

impl Matrices {
    pub fn of(name: &str, layout: &Layout) -> Result<Self> {
        if layout.depth() > 1 {
            let modes: Result<Vec<_>> = layout.modes().map(|mode| plain("gemm", mode)).collect();
            return Self::of(name, &Layout::from_modes(&modes?));
        }
        let numbers = layout.extents_and_strides();
        let mut modes = [(1, 0); 3];
        let rank @ 2..=3 = numbers.len() else {
            let shape = layout.shape();
            return Err(invalid(format!(
                "`gemm` needs {name} to be (rows,columns) or (batch,rows,columns), and it is {shape}"
            )));
        };
        numbers
            .enumerate()
            .for_each(|(index, mode)| modes[(index + 5 - rank) % 3] = mode);
        Ok(Self(modes))
    }

    /// Like [`Self::of`], where a vector stands for one row, or if it `is_column` for one column.
    pub fn or_vector(name: &str, layout: &Layout, is_column: bool) -> Result<Self> {
        if layout.rank() != 1 {
            return Self::of(name, layout);
        }
        let row = Self::of(
            name,
            &Layout::from_modes(&[Layout::new(1, 0), layout.mode(0)]),
        )?;
        Ok(if is_column { row.transposed() } else { row })
    }

    /// With the shape `wanted`. A mode that `repeats` may have only one coordinate, which then
    /// stands for all.
    pub fn broadcast(mut self, wanted: [usize; 3], repeats: [bool; 3]) -> Option<Self> {
        for ((mode, wanted), repeats) in self.0.iter_mut().zip(wanted).zip(repeats) {
            *mode = if repeats && mode.0 == 1 {
                (wanted, 0)
            } else {
                Some(*mode).filter(|mode| mode.0 == wanted)?
            };
        }
        Some(self)
    }

    pub fn shape(&self) -> [usize; 3] {
        self.0.map(|mode| mode.0)
    }

    pub fn transposed(self) -> Self {
        Self([self.0[1], self.0[0], self.0[2]])
    }

    /// The mode along which it is nearest to contiguous.
    pub fn major(&self) -> usize {
        let [down, across] =
            [self.0[0], self.0[1]].map(|(extent, stride)| (extent == 1 || stride == 0, stride));
        usize::from(across <= down)
    }

    pub fn layout(&self) -> Result<Layout> {
        let layout = Layout::try_new(self.0.map(|mode| mode.0), self.0.map(|mode| mode.1));
        layout.map_err(|error| invalid(error.to_string()))
    }
}
