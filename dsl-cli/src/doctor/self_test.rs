//! A few kernels that show whether everything works together.

use super::software::Problem;
use serde::Serialize;
use std::time::{Duration, Instant};
use warpsmith::collective::{MAX_RANKS, Options, ReduceOp};
use warpsmith::prelude::*;
use warpsmith::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(10);
const BLOCKS: usize = 8;

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub seconds: f64,
    pub problem: Option<Problem>,
}

#[derive(Serialize)]
pub struct SelfTest {
    /// `None` if no device could be opened.
    pub on_simulator: Option<bool>,
    pub device_count: usize,
    /// They end at the first that fails.
    pub checks: Vec<Check>,
}

#[kernel]
fn square(values: &mut [u32]) {
    grid_stride(values.len()).for_each(|i| values[i] *= values[i]);
}

/// Each block reads what the next wrote.
#[kernel]
fn rotate(written: &mut [u32], read: &mut [u32], barrier: &GlobalBarrier) {
    let own = block::index();
    let is_first = block::thread_rank() == 0;
    if is_first {
        written[own] = own as u32 + 1;
    }
    barrier.arrive_and_wait();
    if is_first {
        read[own] = written[(own + 1) % BLOCKS];
    }
}

fn expect(device: &Device, got: &Buffer<u32>, wanted: impl Fn(u32) -> u32) -> Result<()> {
    let Some((index, got)) = (0..)
        .zip(got.to_vec()?)
        .find(|&(index, got)| got != wanted(index))
    else {
        return Ok(());
    };
    let message = format!(
        "element {index} is {got} on {}, and should be {}",
        device.properties().name,
        wanted(index)
    );
    Err(Error::new(ErrorKind::Internal, message)
        .help("look for a hardware fault with `nvidia-smi -q`"))
}

fn compile(devices: &[Device]) -> Result<()> {
    devices
        .iter()
        .try_for_each(|device| square::prepare(device).map(drop))
}

fn launch(devices: &[Device]) -> Result<()> {
    devices.iter().try_for_each(|device| {
        let mut values = device.upload(&Vec::from_iter(0..1000))?;
        square::launch(device, Grid::cover(1000), &mut values)?;
        expect(device, &values, |index| index * index)
    })
}

fn barrier(devices: &[Device]) -> Result<()> {
    devices.iter().try_for_each(|device| {
        let mut written = device.zeros(BLOCKS)?;
        let mut read = device.zeros(BLOCKS)?;
        let barrier = GlobalBarrier::new(device)?;
        rotate::launch(
            device,
            Grid::new(BLOCKS, 32).cooperative().timeout(TIMEOUT),
            &mut written,
            &mut read,
            &barrier,
        )?;
        expect(device, &read, |index| (index + 1) % BLOCKS as u32 + 1)
    })
}

/// Over all the devices, or between two ranks on the only one.
fn all_reduce(devices: &[Device]) -> Result<()> {
    let count = devices.len().clamp(2, MAX_RANKS);
    let streams = devices
        .iter()
        .cycle()
        .take(count)
        .map(Device::stream)
        .collect::<Result<Vec<_>>>()?;
    let ranks = Options::new().timeout(TIMEOUT).connect(&streams)?;
    let input = |(rank, stream): (u32, &Stream)| stream.upload(&Vec::from_iter(rank..rank + 1000));
    let mut buffers = (0..).zip(&streams).map(input).collect::<Result<Vec<_>>>()?;
    ranks
        .iter()
        .zip(&mut buffers)
        .try_for_each(|(rank, buffer)| rank.all_reduce_in_place(buffer, ReduceOp::Sum))?;
    let sum = |index| (0..count as u32).map(|rank| rank + index).sum();
    let mut results = ranks.iter().zip(&buffers);
    results.try_for_each(|(rank, buffer)| expect(&rank.device(), buffer, sum))
}

/// Every GPU, or the simulator.
fn open() -> Result<Vec<Device>> {
    let first = Device::open()?;
    let count = if first.properties().is_simulator {
        1
    } else {
        Device::gpu_count()
    };
    // A GPU that is too old is in the report already.
    let others = (1..count).map(Device::gpu).filter(|gpu| {
        !gpu.as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::NoGpu)
    });
    [Ok(first)].into_iter().chain(others).collect()
}

impl SelfTest {
    pub fn run() -> Self {
        let mut checks = Vec::new();
        let mut devices = Vec::new();
        let mut check = |name, work: &mut dyn FnMut() -> Result<()>| {
            let start = Instant::now();
            let problem = work().err().map(Problem::of);
            let has_passed = problem.is_none();
            checks.push(Check {
                name,
                seconds: start.elapsed().as_secs_f64(),
                problem,
            });
            has_passed
        };
        let _ = check("open", &mut || open().map(|opened| devices = opened))
            && check("compile", &mut || compile(&devices))
            && check("launch", &mut || launch(&devices))
            && check("barrier", &mut || barrier(&devices))
            && check("all-reduce", &mut || all_reduce(&devices));
        let on_simulator = devices
            .first()
            .map(|device| device.properties().is_simulator);
        Self {
            on_simulator,
            device_count: devices.len(),
            checks,
        }
    }

    pub fn failure(&self) -> Option<&Check> {
        self.checks.iter().find(|check| check.problem.is_some())
    }
}
