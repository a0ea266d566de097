//! How fast the simulator runs, with its checks off and on. It needs no GPU:
//! `cargo bench --bench simulator`.
//!
//! Each case is run in a process of its own, for its peak memory. Its result is checked, and
//! compiling is not timed.

use std::process::Command;
use std::time::Instant;
use warpsmith::Result;
use warpsmith::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_thread_index();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

const TILE: usize = 16;

#[kernel]
fn matmul(a: &[f32], b: &[f32], c: &mut [f32], side: usize) {
    let left = shared_array::<[f32; TILE], TILE>();
    let right = shared_array::<[f32; TILE], TILE>();
    let x = thread_idx().x as usize % TILE;
    let y = thread_idx().y as usize % TILE;
    let column = block_idx().x as usize * TILE + x;
    let row = block_idx().y as usize * TILE + y;
    let mut sum = 0.0;
    for start in (0..side).step_by(TILE) {
        (left[y][x], right[y][x]) = (a[row * side + start + x], b[(start + y) * side + column]);
        sync_threads();
        sum += (0..TILE).map(|k| left[y][k] * right[k][x]).sum::<f32>();
        sync_threads();
    }
    c[row * side + column] = sum;
}

#[kernel]
fn count(total: &Atomic<u32>) {
    total.fetch_add(1, AcqRel);
}

#[kernel]
fn rotate(barrier: &GlobalBarrier, values: &mut [u32], rounds: usize) {
    let me = global_thread_index();
    let threads = global_thread_count();
    for _ in 0..rounds {
        let next = values[(me + 1000) % threads];
        barrier.arrive_and_wait();
        values[me] = next + 1;
        barrier.arrive_and_wait();
    }
}

/// Prints the seconds that `work` takes, and its millions of thread-instructions a second.
fn time(device: &Device, work: impl FnOnce() -> Result<()>) -> Result<()> {
    device.synchronize()?;
    let start = Instant::now();
    work().and_then(|()| device.synchronize())?;
    let seconds = start.elapsed().as_secs_f64();
    let instructions = device.simulated_instructions().unwrap_or(0);
    print!("{seconds:9.2}{:12.0}", instructions as f64 / seconds / 1e6);
    Ok(())
}

fn run(device: &Device, case: &str, size: usize) -> Result<()> {
    match case {
        "saxpy" => {
            let x = device.upload(&vec![2.0; size])?;
            let mut y = device.upload(&vec![1.0; size])?;
            saxpy::prepare(device)?;
            time(device, || {
                saxpy::launch(device, Grid::cover(size), 3.0, &x, &mut y)
            })?;
            assert!(y.to_vec()?.iter().all(|y| *y == 7.0));
        }
        "matmul" => {
            let a = device.upload(&vec![2.0; size * size])?;
            let mut c = device.zeros(size * size)?;
            matmul::prepare(device)?;
            time(device, || {
                matmul::launch(
                    device,
                    Grid::new((size / TILE, size / TILE), (TILE, TILE)),
                    &a,
                    &a,
                    &mut c,
                    size,
                )
            })?;
            assert!(c.to_vec()?.iter().all(|c| *c == 4.0 * size as f32));
        }
        "release-chain" => {
            let mut total = device.zeros(1)?;
            count::prepare(device)?;
            time(device, || {
                count::launch(device, Grid::new(size / 250, 250), &mut total)
            })?;
            assert_eq!(total.to_vec()?, [size as u32]);
        }
        _ => {
            let barrier = GlobalBarrier::new(device)?;
            let mut values = device.zeros(132 * 256)?;
            rotate::prepare(device)?;
            time(device, || {
                rotate::launch(
                    device,
                    Grid::new(132, 256).cooperative(),
                    &barrier,
                    &mut values,
                    size,
                )
            })?;
            assert!(values.to_vec()?.iter().all(|value| *value == size as u32));
        }
    }
    Ok(())
}

fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(
        status
            .split("VmHWM:")
            .nth(1)?
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()?
            / 1024,
    )
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    if let [_, case, size, checks] = &std::env::args().collect::<Vec<_>>()[..] {
        print!("{case:15}{size:>9}{checks:>8}");
        run(
            &Simulator::new().checks(checks == "on").open()?,
            case,
            size.parse()?,
        )?;
        println!("{:9}", peak_megabytes().unwrap_or(0));
        return Ok(());
    }
    println!(
        "{:15}{:>9}{:>8}{:>9}{:>12}{:>9}",
        "case", "size", "checks", "seconds", "M instr/s", "peak MB"
    );
    let cases = [
        ("saxpy", [100_000, 1_000_000]),
        ("matmul", [96, 208]),
        ("release-chain", [100_000, 1_000_000]),
        ("132x256-grid", [3, 30]),
    ];
    for (case, sizes) in cases {
        for (size, checks) in [(sizes[1], "off"), (sizes[0], "on"), (sizes[1], "on")] {
            assert!(
                Command::new(std::env::current_exe()?)
                    .args([case, &size.to_string(), checks])
                    .status()?
                    .success()
            );
        }
    }
    Ok(())
}
