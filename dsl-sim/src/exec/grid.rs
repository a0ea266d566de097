//! A running launch, and which of its blocks are resident.

use super::block::Block;
use super::watchdog::Activity;
use super::{Monitor, report, schedule};
use crate::fault::Faulty;
use crate::memory::{Heap, Layout, Storage};
use crate::{Fault, FaultKind, Launch};

/// How many blocks a plain launch starts with. Few stay in the host's caches.
const FIRST_RESIDENTS: usize = 2;
/// How many rounds may pass with no block finishing before more are admitted, in case the residents wait for them.
const PATIENCE: u32 = 4096;

/// What all the blocks of a launch have in common.
pub struct Plan {
    pub launch: Launch,
    pub parameters: Storage,
    pub shared: Layout,
    /// The index of the thread of each rank.
    pub thread_indices: Vec<[u32; 3]>,
    /// The ranks, in the order of their first turns.
    pub order: Vec<usize>,
}

pub struct Grid {
    plan: Plan,
    residents: Vec<Block>,
    /// The linear indices of the blocks that have yet to start.
    pending: std::ops::Range<u64>,
    max_residents: usize,
    rounds_without_finish: u32,
}

impl Grid {
    pub fn new(launch: Launch, seed: u64) -> Faulty<Self> {
        let refuse = |problem: String| Fault::new(FaultKind::Internal, format!("invalid launch: {problem}"));
        let (variables, dynamic_bytes) = (&launch.kernel.variables, launch.dynamic_shared_bytes);
        let threads = launch.threads.into_iter().fold(1, u32::saturating_mul);
        let blocks = launch.blocks.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let max_residents = launch.kernel.max_resident_blocks(threads, dynamic_bytes) as usize;
        if max_residents == 0 {
            return Err(refuse(format!("no block of {threads} threads and {dynamic_bytes} dynamic shared bytes fits")));
        }
        if launch.cooperative && blocks > max_residents as u64 {
            return Err(refuse(format!("{blocks} cooperative blocks, but at most {max_residents} fit at once")));
        }

        let (given, needed) = (launch.parameters.len(), variables.parameters.extent());
        let arguments = launch.parameters.get(..needed);
        let arguments =
            arguments.ok_or_else(|| refuse(format!("{given} bytes of parameters, but {needed} are needed")))?;
        let mut parameters = Storage::zeroed(needed).ok_or_else(|| refuse("the host is out of memory".to_owned()))?;
        parameters.bytes_mut().copy_from_slice(arguments);

        let mut shared = variables.shared.clone();
        if let Some((name, align)) = &variables.dynamic_shared {
            shared.place(name, dynamic_bytes, *align);
        }
        let thread_indices = (0..threads).map(|rank| coordinates(rank.into(), launch.threads)).collect();
        let first_residents = if launch.cooperative { max_residents } else { FIRST_RESIDENTS };
        let plan = Plan { launch, parameters, shared, thread_indices, order: schedule::order(threads as usize, seed) };
        let mut grid =
            Self { plan, residents: Vec::new(), pending: 0..blocks, max_residents, rounds_without_finish: 0 };
        grid.admit(first_residents)?;
        Ok(grid)
    }

    pub fn finished(&self) -> bool {
        self.residents.is_empty()
    }

    pub fn round(&mut self, heap: &mut Heap, monitor: &mut Monitor) -> Faulty<()> {
        self.rounds_without_finish += 1;
        for block in &mut self.residents {
            block.round(&self.plan, heap, monitor)?;
            if block.stuck() {
                let message = "deadlock: every thread left in a block waits at a barrier that cannot complete";
                return Err(report::deadlock(message.to_owned(), &self.plan, std::slice::from_ref(block)));
            }
            if block.finished() {
                self.rounds_without_finish = 0;
                if let Some(next) = self.pending.next() {
                    block.start(&self.plan, next);
                }
            }
        }
        match self.rounds_without_finish {
            0 => self.residents.retain(|block| !block.finished()),
            PATIENCE.. => monitor.events.progress |= self.grow()?,
            _ => {}
        }
        Ok(())
    }

    /// Whether there are blocks yet to start, and room for them.
    pub(super) fn can_grow(&self) -> bool {
        !self.pending.is_empty() && self.residents.len() < self.max_residents
    }

    /// Has the next round admit more blocks.
    pub(super) fn lose_patience(&mut self) {
        self.rounds_without_finish = PATIENCE;
    }

    fn grow(&mut self) -> Faulty<bool> {
        let grows = self.can_grow();
        self.rounds_without_finish = 0;
        self.admit(self.residents.len())?;
        Ok(grows)
    }

    fn admit(&mut self, blocks: usize) -> Faulty<()> {
        for linear in self.pending.by_ref().take(blocks.min(self.max_residents - self.residents.len())) {
            let mut block = Block::new(&self.plan)?;
            block.start(&self.plan, linear);
            self.residents.push(block);
        }
        Ok(())
    }

    /// The activity of the liveliest block.
    pub(super) fn inspect(&mut self) -> Activity {
        self.residents.iter_mut().map(Block::inspect).min().unwrap_or(Activity::Working)
    }

    pub(super) fn forget(&mut self) {
        self.residents.iter_mut().for_each(Block::forget);
    }

    /// The fault for a grid that can never finish, for `reason`.
    pub fn deadlock(&self, reason: &str) -> Box<Fault> {
        let mut message = format!("deadlock: {reason}");
        if !self.pending.is_empty() {
            let (waiting, resident) = (self.pending.end - self.pending.start, self.residents.len());
            message +=
                &format!("; {waiting} more blocks cannot start until one of the {resident} that fit has finished");
        }
        report::deadlock(message, &self.plan, &self.residents)
    }
}

/// The three-dimensional index that is `linear`th in `extent`, with x varying fastest.
pub fn coordinates(linear: u64, extent: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extent.map(u64::from);
    [linear % x, linear / x % y, linear / x / y].map(|index| index as u32)
}
