//! One stream's queue, on the worker.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::work::{copy, fill};
use super::{Board, StreamId, Work};
use crate::exec::{Grid, Monitor};
use crate::fault::Faulty;
use crate::memory::Heap;
use crate::{Fault, FaultKind, Kernel};

/// Chooses the order of threads. It is fixed, so that runs repeat.
const SEED: u64 = 0x5741_5250;

pub struct Stream {
    pub id: StreamId,
    pub queue: VecDeque<Work>,
    pub grid: Option<Grid>,
    /// The kernel of the work in hand, if that is a launch.
    kernel: Option<Arc<Kernel>>,
}

impl Stream {
    pub fn new(id: StreamId) -> Self {
        Self { id, queue: VecDeque::new(), grid: None, kernel: None }
    }

    pub fn is_empty(&self) -> bool {
        self.grid.is_none() && self.queue.is_empty()
    }

    pub fn can_step(&self) -> bool {
        match self.queue.front() {
            _ if self.grid.is_some() => true,
            Some(Work::Wait(signal)) => signal.reached().is_some(),
            next => next.is_some(),
        }
    }

    /// Runs one round of the current kernel, or else the next item.
    pub fn step(&mut self, heap: &mut Heap, monitor: &mut Monitor, board: &Board) {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.advance(heap, monitor))).unwrap_or_else(|panic| {
            let reason = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Fault::new(FaultKind::Internal, format!("the simulator panicked: {}", reason.unwrap_or("no message"))))
        });
        if let Err(fault) = outcome {
            self.fail(*fault, monitor, board);
        }
    }

    /// Ends the work in hand.
    pub fn fail(&mut self, mut fault: Fault, monitor: &mut Monitor, board: &Board) {
        self.grid = None;
        monitor.events.progress = true;
        fault.kernel = self.kernel.take().map(|kernel| kernel.name.clone()).unwrap_or_default();
        board.faults().entry(self.id).or_insert(fault);
    }

    fn advance(&mut self, heap: &mut Heap, monitor: &mut Monitor) -> Faulty<()> {
        if let Some(grid) = &mut self.grid {
            grid.round(heap, monitor)?;
            if grid.finished() {
                (self.grid, self.kernel) = (None, None);
            }
            return Ok(());
        }
        monitor.events.progress = true;
        match self.queue.pop_front() {
            Some(Work::Launch(launch)) => {
                self.kernel = Some(launch.kernel.clone());
                self.grid = Some(Grid::new(launch, SEED)?);
            }
            Some(Work::Copy { to, from, bytes }) => copy(heap, &to, &from, bytes)?,
            Some(Work::Fill { address, byte, bytes }) => fill(heap, address, byte, bytes)?,
            Some(Work::Free(address)) => heap.free(address)?,
            Some(Work::Record(signal)) => signal.fire(),
            Some(Work::Wait(_)) | None => {}
        }
        Ok(())
    }
}

impl Drop for Stream {
    /// Nobody is left waiting for abandoned work.
    fn drop(&mut self) {
        for work in &self.queue {
            if let Work::Record(signal) = work {
                signal.fire();
            }
        }
    }
}
