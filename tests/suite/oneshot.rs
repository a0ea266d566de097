//! One value between the host and a running kernel.

use crate::{device, fails, opcodes, waiting};
use std::time::Duration;
use warpsmith::Result;
use warpsmith::oneshot::{self, DeviceConsumer, DevicePublisher};
use warpsmith::prelude::*;

#[kernel]
fn answer(question: &DeviceConsumer<[u32; 100]>, answer: &DevicePublisher<u32>, publishers: usize) {
    let sum = block::reduce(question.consume().unwrap()[block::thread_rank()], |a, b| {
        a + b
    });
    if block::thread_rank() < publishers {
        answer.publish(sum);
    }
}

#[test]
fn a_value_crosses_each_way_while_the_kernel_runs() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let (question, asked) = oneshot::to_device(&device)?;
    let (answering, answered) = oneshot::to_host(&device)?;
    answer::launch(&device, Grid::new(1, 100), &asked, &answering, 1)?;
    assert_eq!(answered.try_consume()?, None);
    fails(
        answered.consume_timeout(Duration::from_millis(1)),
        ErrorKind::Timeout,
        &["the one-shot"],
    );
    question.publish(std::array::from_fn(|i| i as u32));
    assert_eq!(answered.consume()?, 4950);

    let found = opcodes(answer::compile(Arch::SM_80));
    assert!(
        ["ld.acquire.sys.global.b32", "st.release.sys.global.b32"]
            .iter()
            .all(|opcode| found.iter().any(|found| found == opcode))
    );
    device.synchronize()
}

#[test]
fn a_side_that_goes_without_publishing_gives_the_other_an_error() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let (question, asked) = oneshot::to_device(&device)?;
    let (answering, answered) = oneshot::to_host(&device)?;
    answer::launch(&device, Grid::new(1, 100), &asked, &answering, 1)?;
    drop(question);
    fails(answered.consume(), ErrorKind::PeerFailed, &["`answer`"]);
    fails(device.synchronize(), ErrorKind::Panic, &["Closed"]);

    let (question, asked) = oneshot::to_device(&device)?;
    let (answering, answered) = oneshot::to_host(&device)?;
    question.publish([0; 100]);
    answer::launch(&device, Grid::new(1, 100), &asked, &answering, 0)?;
    drop(answering);
    fails(
        answered.consume(),
        ErrorKind::Closed,
        &["the one-shot is closed"],
    );

    answer::launch(
        &device,
        Grid::new(1, 100),
        &asked,
        &oneshot::to_host(&device)?.0,
        2,
    )?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["already been published"],
    );
    Ok(())
}
