use warpsmith::atomic::{Gpu, fence};
use warpsmith::cache::{CacheAll, Streaming, WriteBack};
use warpsmith::prelude::*;
use warpsmith::{async_copy, global};

fn orderings(word: &Atomic<u32>) {
    word.load(Release);
    word.store(1, Acquire);
    word.red_add(1, AcqRel);
    fence(Relaxed, Gpu);
    word.swap(1, std::sync::atomic::Ordering::Relaxed);
}

fn widths(byte: &mut u8, float: &Atomic<f32>) {
    Atomic::from_mut(byte);
    float.fetch_or(1.0, Relaxed);
}

fn policies(x: &u32, y: &mut u32) {
    global::load(x, WriteBack);
    global::store(y, 1, CacheAll);
    async_copy::copy(y, x, Streaming);
}

#[kernel]
fn count(_counts: &[Atomic<u32>]) {}

fn atomics_are_lent_exclusively(device: &Device, counts: &Buffer<u32>) {
    count::launch(device, Grid::cover(1), counts);
}

fn main() {}
