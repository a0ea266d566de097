//! Three ways for the CPU to talk to a kernel while it runs: a one-shot, a mutex and a ring.
//!
//! `cargo run --release --example host_ring`

use warpsmith::host_ring::{self, DeviceReceiver, DeviceSender};
use warpsmith::oneshot::{self, DeviceConsumer, DevicePublisher};
use warpsmith::prelude::*;

#[kernel]
fn sum_of_powers(exponent: &DeviceConsumer<u32>, sum: &DevicePublisher<u64>) {
    let power = (block::thread_rank() as u64).pow(*exponent.consume().unwrap());
    let total = block::reduce(power, |a, b| a + b);
    if block::thread_rank() == 0 {
        sum.publish(total);
    }
}

fn publish(device: &Device) -> warpsmith::Result<()> {
    let (exponent, kernels_exponent) = oneshot::to_device(device)?;
    let (kernels_sum, sum) = oneshot::to_host(device)?;
    sum_of_powers::launch(device, Grid::new(1, 101), &kernels_exponent, &kernels_sum)?;
    exponent.publish(3);
    let sum = sum.consume()?;
    assert_eq!(sum, 5050 * 5050);
    println!("publish: the running kernel says that the cubes up to 100 add up to {sum}");
    device.synchronize()
}

#[kernel]
fn deposit(balance: &SystemMutex<u64>) {
    balance.with(|balance| *balance += 1);
}

fn mutex(device: &Device) -> warpsmith::Result<()> {
    let balance = SystemMutex::new(device, 0)?;
    deposit::launch(device, Grid::new(4, 64), &balance)?;
    std::thread::scope(|scope| {
        let threads = [(); 2].map(|()| {
            scope.spawn(|| (0..100).try_for_each(|_| balance.with_on_host(|balance| *balance += 1)))
        });
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("it does not panic"))
    })?;
    device.synchronize()?;
    let total = balance.with_on_host(|balance| *balance)?;
    assert_eq!(total, 256 + 200);
    println!("mutex: 256 deposits from GPU threads and 200 from CPU threads make {total}");
    Ok(())
}

#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
struct Report {
    start: u64,
    steps: u32,
    block: u32,
}

/// Each block serves requests until the host closes their ring.
#[kernel]
fn collatz(requests: &DeviceReceiver<u64>, reports: &DeviceSender<Report>) {
    while let Ok(start) = requests.recv() {
        let mut n = start;
        let mut steps = 0;
        while n > 1 {
            (n, steps) = (
                if n.is_multiple_of(2) {
                    n / 2
                } else {
                    3 * n + 1
                },
                steps + 1,
            );
        }
        reports
            .send(Report {
                start,
                steps,
                block: block_idx().x,
            })
            .unwrap();
    }
}

fn ring(device: &Device) -> warpsmith::Result<()> {
    let (mut requests, kernels_requests) = host_ring::to_device(device, 32)?;
    let (kernels_reports, mut reports) = host_ring::to_host(device, 32)?;
    collatz::launch(device, Grid::new(8, 1), &kernels_requests, &kernels_reports)?;
    // With no more launches to come, the reports close when this kernel ends.
    drop(kernels_reports);

    // Both rings are far shorter than the work, so sending must not hold up receiving.
    let sender = std::thread::spawn(move || (1..=1000).try_for_each(|start| requests.send(start)));
    let reports = reports.iter().collect::<warpsmith::Result<Vec<_>>>()?;
    sender.join().expect("it does not panic")?;

    let Report {
        start,
        steps,
        block,
    } = *reports
        .iter()
        .max_by_key(|report| report.steps)
        .expect("there are some");
    assert_eq!((reports.len(), start, steps), (1000, 871, 178));
    println!(
        "ring: of 1000 Collatz chains the longest starts at {start}, and took block {block} {steps} steps"
    );
    device.synchronize()
}

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?;
    publish(&device)?;
    mutex(&device)?;
    ring(&device)
}
