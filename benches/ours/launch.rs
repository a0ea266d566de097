//! The cost of a launch, beside a bare `cuLaunchKernel`.

use crate::{Times, driver, median};
use cudarc::driver::{result, sys};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use warpsmith::prelude::*;

const LAUNCHES: u32 = 10_000;
const ROUNDS: u32 = 15;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it only counts, and leaves the rest to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[kernel]
fn nothing(_unused: i32) {}

#[kernel]
fn accumulate(step: &[u32], total: &mut [u32]) {
    total[0] += step[0];
}

/// Times the two in turn, from the first launch until the last has run.
fn beside_driver(
    device: &Device,
    function: sys::CUfunction,
    parameters: &mut [*mut c_void],
    mut launch: impl FnMut() -> warpsmith::Result<()>,
) -> Times {
    let stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
    let mut ours = Vec::new();
    let mut bare = Vec::new();
    let mut allocations = 0;
    launch()?;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let before = ALLOCATIONS.load(Relaxed);
        (0..LAUNCHES).try_for_each(|_| launch())?;
        allocations += ALLOCATIONS.load(Relaxed) - before;
        device.synchronize()?;
        ours.push((start.elapsed() / LAUNCHES).as_secs_f64());

        let start = Instant::now();
        // SAFETY: the callers pass the parameters that `function` declares.
        unsafe {
            (0..LAUNCHES).try_for_each(|_| {
                sys::cuLaunchKernel(
                    function,
                    1,
                    1,
                    1,
                    1,
                    1,
                    1,
                    0,
                    stream,
                    parameters.as_mut_ptr(),
                    std::ptr::null_mut(),
                )
                .result()
            })?;
            result::stream::synchronize(stream)?;
        }
        bare.push((start.elapsed() / LAUNCHES).as_secs_f64());
    }
    // The ledger's log doubles until it holds the work that the host is ahead by.
    assert!(allocations < 32, "launches allocate");
    Ok(vec![median(ours), median(bare)])
}

pub fn empty(device: &Device) -> Times {
    let mut argument = 0i32;
    let function = driver::load(driver::EMPTY, "empty")?;
    beside_driver(device, function, &mut [(&raw mut argument).cast()], || {
        nothing::launch(device, Grid::new(1, 1), 0)
    })
}

/// Two buffers, whose uses the runtime has to track.
pub fn buffers(device: &Device) -> Times {
    const PTX: &str = ".version 7.8\n.target sm_80\n.address_size 64
        .visible .entry accumulate(.param .u64 step, .param .u64 total) {
            .reg .b64 %from, %to; .reg .b32 %a, %b;
            ld.param.u64 %from, [step]; ld.param.u64 %to, [total];
            ld.global.nc.u32 %a, [%from]; ld.global.u32 %b, [%to]; add.u32 %b, %b, %a; st.global.u32 [%to], %b;
        }";
    let step = device.upload(&[1u32])?;
    let mut total = device.zeros::<u32>(1)?;
    // SAFETY: the peer's kernel adds whatever is there, and nothing reads the result.
    let mut addresses = unsafe { [result::malloc_sync(4)?, result::malloc_sync(4)?] };
    let mut parameters = addresses
        .each_mut()
        .map(|address| std::ptr::from_mut(address).cast());
    let times = beside_driver(
        device,
        driver::load(PTX, "accumulate")?,
        &mut parameters,
        || accumulate::launch(device, Grid::new(1, 1), &step, &mut total),
    )?;
    assert_eq!(total.to_vec()?, [1 + ROUNDS * LAUNCHES]);
    Ok(times)
}
