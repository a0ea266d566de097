//! Long runs, in which a leak would show.

use crate::Times;
use warpsmith::Result;
use warpsmith::prelude::*;

#[kernel]
fn count(values: &mut [u32]) {
    values[0] += 1;
}

fn resident_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let line = status.lines().find_map(|line| {
        line.strip_prefix("RssAnon:")?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    });
    1024.0 * line.unwrap_or(f64::NAN)
}

fn launches(device: &Device, launches: u32) -> Result<()> {
    let mut total = device.zeros(1)?;
    (0..launches).try_for_each(|_| count::launch(device, Grid::new(1, 1), &mut total))?;
    assert_eq!(total.to_vec()?, [launches]);
    Ok(())
}

/// Each has a new stream and new buffers, which are dropped with their work in flight.
fn cycles(device: &Device, cycles: u32) -> Result<()> {
    for _ in 0..cycles {
        let stream = device.stream()?;
        let mut values = device.zeros(1 << 18)?;
        let mut copy = device.pinned(1024)?;
        count::launch(&stream, Grid::new(1, 1), &mut values)?;
        stream.copy(&mut copy, &values.slice(..1024)?)?;
    }
    device.synchronize()
}

/// How many bytes of host and of device memory a million launches keep, and then 10,000 cycles.
/// Each follows a tenth as many, which fill the pools.
pub fn growth(device: &Device) -> Times {
    let mut growth = Vec::new();
    for (work, times) in [
        (launches as fn(&Device, u32) -> Result<()>, 1_000_000),
        (cycles, 10_000),
    ] {
        let used = |times| {
            work(device, times)
                .and_then(|()| Ok([resident_bytes(), -(device.free_bytes()? as f64)]))
        };
        let before = used(times / 10)?;
        let after = used(times)?;
        growth.extend([0, 1].map(|side| after[side] - before[side]));
    }
    Ok(growth)
}
