//! A sum at the speed of memory, with a block reduction.
//!
//! One launch fills the device once. Each thread adds up its share, several 16-byte loads at a
//! time, and each block combines its threads' totals. A second launch, of one block, adds up the
//! blocks' totals. The order is fixed, so the result is the same in every run on one model of card.
//!
//! `cargo run --release --example sum`

use warpsmith::prelude::*;

const THREADS: usize = 512;
/// How many loads each thread has in flight.
const LOADS: usize = 4;

#[kernel(max_threads = THREADS, min_blocks = 4)]
fn block_totals(x: &[f32], totals: &mut [f32]) {
    let (vectors, rest) = x.as_vectors::<4>();
    let block = block_idx().x as usize;
    let thread = thread_idx().x as usize;
    let tiles = vectors.chunks_exact(THREADS * LOADS);
    let ragged = tiles.remainder();

    let mut total = 0.0;
    for tile in tiles.skip(block).step_by(grid_dim().x as usize) {
        let loaded: [[f32; 4]; LOADS] = std::array::from_fn(|load| tile[load * THREADS + thread]);
        total += loaded
            .iter()
            .map(|vector| vector.iter().sum::<f32>())
            .sum::<f32>();
    }
    total += grid_stride(ragged.len())
        .map(|i| ragged[i].iter().sum::<f32>())
        .sum::<f32>();
    total += rest.get(global_thread_index()).unwrap_or(&0.0);

    let total = block::reduce(total, |a, b| a + b);
    if thread == 0 {
        totals[block] = total;
    }
}

/// The memory that a sum needs, which can be used again.
pub struct Sum {
    partial: Buffer<f32>,
    /// Its one element is the result.
    pub total: Buffer<f32>,
}

impl Sum {
    /// For sums of up to `length` elements.
    pub fn new(device: &Device, length: usize) -> warpsmith::Result<Self> {
        let fit = block_totals::max_resident_blocks(device, THREADS)? as usize;
        Ok(Self {
            partial: device.zeros(length.div_ceil(THREADS * LOADS * 4).clamp(1, fit))?,
            total: device.zeros(1)?,
        })
    }

    /// Queues the sum of `x`.
    pub fn run(&mut self, device: &Device, x: &Buffer<f32>) -> warpsmith::Result<()> {
        block_totals::launch(
            device,
            Grid::new(self.partial.len(), THREADS),
            x,
            &mut self.partial,
        )?;
        block_totals::launch(
            device,
            Grid::new(1, THREADS),
            &self.partial,
            &mut self.total,
        )
    }
}

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let values: Vec<f32> = (0..100_003).map(|i| (i % 7) as f32).collect();
    let mut sum = Sum::new(&device, values.len())?;
    sum.run(&device, &device.upload(&values)?)?;
    assert_eq!(sum.total.to_vec()?, [values.iter().sum::<f32>()]);
    println!(
        "{} elements add up to {}",
        values.len(),
        sum.total.to_vec()?[0]
    );
    Ok(())
}
