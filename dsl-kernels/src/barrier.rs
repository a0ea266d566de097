//! A barrier for a whole grid.

use warpsmith_core::HostOnly;
use warpsmith_device::{block_idx, grid_dim, spin_until, sync_threads, sync_threads_any, thread_idx};
use warpsmith_macros::{device, ptx};
use warpsmith_runtime::{AsStream, Launch, Resource, Result, Scratch};

/// The bit of the barrier's word that flips when the last block arrives.
const PHASE: u32 = 1 << 31;

/// Makes every thread of a grid wait for all the others. What any wrote before arriving, all can read after waiting.
///
/// A kernel takes it as `&GlobalBarrier`, and must then be launched with `Grid::cooperative`. One barrier serves any
/// number of phases, launches and grid shapes; launches that share it run one after another.
///
/// All the threads of a block must arrive together, and wait before they arrive again. If a thread panics, the waits
/// end and the launch fails; the barrier is then reset. If a block returns without arriving, the others wait until
/// the `Grid::timeout`, or for ever. If none waits, the phase stays unfinished and the barrier is of no further use.
///
/// One leader in each block adds to a word with `atom.release.gpu`, and polls it with `ld.acquire.gpu`, between block
/// barriers. The blocks' additions total 2³¹, so the top bit flips at the last arrival and the rest return to zero.
#[device]
#[derive(Debug)]
pub struct GlobalBarrier {
    word: *mut u32,
    memory: HostOnly<Scratch<u32>>,
}

// SAFETY: the host never follows the pointer, and the memory behind it is `Send`.
unsafe impl Send for GlobalBarrier {}
// SAFETY: the host never follows the pointer, and `Scratch` orders the launches that do.
unsafe impl Sync for GlobalBarrier {}

/// Shows that a thread has arrived at a [`GlobalBarrier`] and has yet to wait.
#[device]
#[derive(Debug)]
#[must_use = "a thread that arrives must wait before it arrives again"]
pub struct Arrival {
    /// For a leader, the word as its arrival found it. The phase comes from memory, so launches need not agree on it.
    before: u32,
}

impl GlobalBarrier {
    /// A barrier for kernels on this device.
    pub fn new(on: &impl AsStream) -> Result<Self> {
        let memory = Scratch::new(on, 1)?;
        Ok(Self { word: memory.as_device_ptr(), memory: HostOnly(memory) })
    }
}

// SAFETY: its one pointer is into the scratch memory that it attaches.
unsafe impl Resource for GlobalBarrier {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        launch.require_cooperative("a `GlobalBarrier`")?;
        launch.use_scratch(&self.memory.0)
    }
}

#[device]
fn is_leader() -> bool {
    let thread = thread_idx();
    thread.x | thread.y | thread.z == 0
}

#[device]
impl GlobalBarrier {
    /// Announces that this block has got here, and goes on without waiting for the others.
    pub fn arrive(&self) -> Arrival {
        sync_threads();
        let mut before = 0;
        if is_leader() {
            let (block, grid) = (block_idx(), grid_dim());
            let share = if block.x | block.y | block.z == 0 { PHASE - (grid.x * grid.y * grid.z - 1) } else { 1 };
            // SAFETY: the launch keeps the word alive, and only atomics touch it.
            unsafe {
                ptx!("atom.release.gpu.global.add.u32 {}, [{}], {};", out(reg) before, in(global) self.word, in(reg) share, options(divergent))
            };
        }
        Arrival { before }
    }

    /// Waits until every block has arrived.
    pub fn wait(&self, arrival: Arrival) {
        if is_leader() {
            spin_until(|| {
                let now: u32;
                // SAFETY: the launch keeps the word alive, and only atomics touch it.
                unsafe {
                    ptx!("ld.acquire.gpu.global.u32 {}, [{}];", out(reg) now, in(global) self.word, options(divergent))
                };
                (now ^ arrival.before) & PHASE != 0
            });
        }
        // If the leader ended because of a panic, that came first and is the one reported.
        assert!(
            sync_threads_any(is_leader()),
            "thread (0, 0, 0), which waits on this block's behalf, ended before the barrier"
        );
    }

    /// [`Self::arrive`], and then [`Self::wait`].
    pub fn arrive_and_wait(&self) {
        self.wait(self.arrive());
    }
}
