//! A fair lock among the threads of one GPU.

use warpsmith_core::HostOnly;
use warpsmith_device::atomic::{Acquire, Atomic, Relaxed, Release};
use warpsmith_device::resource::{Line, Owned};
use warpsmith_device::{clock, spin_until};
use warpsmith_macros::device;
use warpsmith_runtime::{AsStream, Launch, Result, Scratch};

/// Well under the time for which any thread holds the lock, so that one wakes before its turn.
const SLEEP_PER_WAITER: u32 = 200;
/// A failure or a timeout is only noticed every so many polls.
const LONGEST_SLEEP: u32 = 100_000;

#[device]
#[repr(C)]
struct Counters {
    next: Line<Atomic<u32>>,
    serving: Line<Atomic<u32>>,
}

#[device]
#[derive(Debug)]
pub struct TicketLock {
    counters: Owned<Counters>,
    memory: HostOnly<Scratch<u8>>,
}

impl TicketLock {
    pub fn new(on: &impl AsStream) -> Result<Self> {
        let memory = Scratch::new(on, size_of::<Counters>())?;
        Ok(Self {
            // SAFETY: the scratch is large and aligned enough, zeros are valid, and `attach` keeps
            // it alive.
            counters: unsafe { Owned::new(memory.as_device_ptr()) },
            memory: HostOnly(memory),
        })
    }

    pub fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        launch.use_scratch(&self.memory.0)
    }
}

#[device]
impl TicketLock {
    /// Only a running thread takes a ticket, so this needs no cooperative launch.
    pub fn with<R>(&self, work: impl FnOnce() -> R) -> R {
        let Counters { next, serving } = self.counters.get();
        let ticket = next.0.fetch_add(1, Relaxed);
        spin_until(|| {
            let ahead = ticket.wrapping_sub(serving.0.load(Acquire));
            if ahead > 1 {
                clock::sleep(
                    (ahead - 1)
                        .saturating_mul(SLEEP_PER_WAITER)
                        .min(LONGEST_SLEEP),
                );
            }
            ahead == 0
        });
        let result = work();
        serving.0.store(ticket.wrapping_add(1), Release);
        result
    }
}
