//! Every release, acquire, fence and barrier in the library is needed: the simulator catches the
//! loss of any one.

use crate::async_copy::reverse_tiles;
use std::time::Duration;
use warpsmith::host_ring::{self, DeviceReceiver, DeviceSender};
use warpsmith::prelude::*;
use warpsmith::{Result, Weakening};

/// Checks that exactly these weakenings go unnoticed, each given as its function and what it makes
/// of the opcode.
#[track_caller]
pub fn survivors_are(weakenings: Result<Vec<Weakening>>, at_least: usize, expected: &[&str]) {
    let weakenings = weakenings.unwrap();
    assert!(
        weakenings.len() >= at_least,
        "only {} weakenings",
        weakenings.len()
    );
    let survivors: Vec<_> = weakenings
        .iter()
        .filter(|weakening| weakening.caught.is_none())
        .collect();
    let mut found: Vec<_> = survivors
        .iter()
        .map(
            |Weakening {
                 original,
                 replacement,
                 trace,
                 ..
             }| {
                let function = trace
                    .iter()
                    .find(|frame| !frame.file.contains("/atomic/"))
                    .unwrap()
                    .function;
                format!(
                    "{function}: {original} as {}",
                    replacement.as_deref().unwrap_or("nothing")
                )
            },
        )
        .collect();
    found.sort();
    assert_eq!(
        found,
        expected,
        "{}",
        survivors
            .iter()
            .map(|survivor| format!("\n{survivor}"))
            .collect::<String>()
    );
}

/// Every thread writes, and after the barrier reads what a thread of another block wrote.
#[kernel]
fn exchange(barrier: &GlobalBarrier, values: &mut [usize], rounds: usize) {
    let me = global_thread_index();
    let count = global_thread_count();
    for round in 0..rounds {
        values[round * count + me] = me;
        barrier.arrive_and_wait();
        let other = (me + block::thread_count()) % count;
        assert_eq!(values[round * count + other], other);
    }
}

#[test]
fn the_grid_barrier_needs_all_its_ordering() {
    let weakenings = Simulator::new().weaken(0..2, |device| {
        let barrier = GlobalBarrier::new(device)?;
        [3, 1025].into_iter().try_for_each(|blocks| {
            exchange::launch(
                device,
                Grid::new(blocks, 2).cooperative(),
                &barrier,
                &mut device.zeros(4 * blocks)?,
                2,
            )?;
            device.synchronize()
        })
    });
    survivors_are(weakenings, 13, &[]);
}

#[kernel]
fn count_on_device(mutex: &DeviceMutex<u32>) {
    mutex.with(|count| *count += 1);
}

#[test]
fn the_device_mutex_needs_all_its_ordering() {
    let test = |device: &Device| {
        count_on_device::launch(device, Grid::new(3, 3), &DeviceMutex::new(device, 0)?)
    };
    survivors_are(Simulator::new().weaken(0..4, test), 4, &[]);
}

/// Without the timeout, a thread that polls pinned memory in vain would be taken to wait for the
/// real host.
fn trio() -> Grid {
    Grid::new(3, 1)
        .cooperative()
        .timeout(Duration::from_millis(50))
}

/// Block 0 plays the host.
#[kernel]
fn count_in_system(mutex: &SystemMutex<u32>, rounds: u32) {
    for _ in 0..rounds {
        if block::index() == 0 {
            // SAFETY: only this thread does.
            unsafe { mutex.with_as_host(|count| *count += 1) };
        } else {
            mutex.with(|count| *count += 1);
        }
    }
}

#[test]
fn the_system_mutex_needs_all_its_ordering() {
    let test = |device: &Device| {
        count_in_system::launch(device, trio(), &SystemMutex::new(device, 0)?, 30)
    };
    // Dekker's fence goes on to acquire the data. But only this acquire puts a thread's store to
    // its side's flag after that of the thread before it, and the simulator never reorders two
    // stores to one word.
    let unseen = ["with: ld.acquire.gpu.global.b32 as ld.relaxed.gpu.global.b32"];
    survivors_are(Simulator::new().weaken(0..8, test), 18, &unseen);
}

const ENTRIES: usize = 24;

/// Each entry is the index of a note that its sender wrote first. Block 0 plays the host.
#[kernel]
fn notes_to_the_host(ring: &DeviceSender<[u32; 3]>, notes: &mut [u32], capacity: u32) {
    if block::index() == 0 {
        for received in 0..2 * ENTRIES as u32 {
            let [index, ..] = ring.recv_as_host(received, capacity);
            assert_eq!(notes[index as usize], 7);
        }
    } else {
        for index in (block::index() - 1..2 * ENTRIES).step_by(2) {
            notes[index] = 7;
            ring.send([index as u32; 3]).unwrap();
        }
    }
}

#[test]
fn the_ring_to_the_host_needs_all_its_ordering() {
    let test = |device: &Device| {
        let (sender, _receiver) = host_ring::to_host(device, 2)?;
        let mut notes = device.zeros(2 * ENTRIES)?;
        notes_to_the_host::launch(device, trio(), &sender, &mut notes, 2)?;
        device.synchronize()
    };
    // This pair puts a sender's store to a slot after that of the lap before, by another sender.
    // The simulator never reorders two stores to one word.
    let unseen = [
        "recv_as_host: st.release.sys.global.b64 as st.relaxed.sys.global.b64",
        "send: ld.acquire.sys.global.b64 as ld.relaxed.sys.global.b64",
    ];
    survivors_are(Simulator::new().weaken(0..4, test), 12, &unseen);
}

#[kernel]
fn notes_to_the_device(ring: &DeviceReceiver<[u32; 3]>, notes: &mut [u32], capacity: u32) {
    if block::index() == 0 {
        for (sent, note) in notes[..2 * ENTRIES].iter_mut().enumerate() {
            *note = 7;
            ring.send_as_host(sent as u32, capacity, [sent as u32; 3]);
        }
    } else {
        for _ in 0..ENTRIES {
            let mut entry = None;
            if block::index() == 1 {
                entry = ring.recv().ok();
            }
            while entry.is_none() {
                entry = ring.try_recv().unwrap();
            }
            assert_eq!(notes[entry.unwrap()[0] as usize], 7);
        }
    }
}

#[test]
fn the_ring_to_the_device_needs_all_its_ordering() {
    let test = |device: &Device| {
        let (_sender, receiver) = host_ring::to_device(device, 2)?;
        let mut notes = device.zeros(2 * ENTRIES)?;
        notes_to_the_device::launch(device, trio(), &receiver, &mut notes, 2)?;
        device.synchronize()
    };
    survivors_are(Simulator::new().weaken(0..4, test), 6, &[]);
}

/// The memory is in other use just before and just after.
#[kernel]
fn tiles_in_used_memory(x: &[u32], sums: &mut [u32]) {
    let memory = shared_array::<u32, { 3 * 64 }>();
    let thread = block::thread_rank();
    memory[thread ^ 32] = 0;
    Pipeline::in_memory(memory, 3, 64).run(
        x.len() / 64,
        |tile, stage| stage.copy(thread, &x[64 * tile + thread]),
        |_, values| sums[thread] += values[63 - thread],
    );
    (0..3).for_each(|stage| memory[64 * stage + thread] = 0);
}

#[test]
fn the_pipeline_needs_all_its_barriers_commits_and_waits() {
    let test = |device: &Device| {
        tiles_in_used_memory::launch(
            device,
            Grid::new(1, 64),
            &device.zeros(7 * 64)?,
            &mut device.zeros(64)?,
        )
    };
    survivors_are(Simulator::new().weaken(0..2, test), 6, &[]);
}

#[test]
fn a_barrier_that_a_test_does_not_need_goes_unnoticed() -> Result<()> {
    let test = |device: &Device| {
        reverse_tiles::launch(
            device,
            Grid::new(1, 1),
            &device.zeros(1)?,
            &mut device.zeros(100)?,
            2,
            false,
        )
    };
    let weakenings = Simulator::new().weaken(0..1, test)?;
    let barriers: Vec<_> = weakenings
        .iter()
        .filter(|weakening| weakening.original == "bar.sync")
        .collect();
    assert!(barriers.len() == 3 && barriers.iter().all(|barrier| barrier.caught.is_none()));
    assert!(
        barriers[0]
            .to_string()
            .starts_with("without `bar.sync` goes unnoticed\n  at ")
    );
    Ok(())
}
