//! Says which threads a fault involves, and what they were doing.

use std::collections::BTreeMap;

use super::block::Block;
use super::grid::Plan;
use crate::program::Op;
use crate::{Fault, FaultKind, Party};

/// A deadlock, with one party for each instruction that threads are held at.
pub fn deadlock(message: String, plan: &Plan, blocks: &[Block]) -> Box<Fault> {
    let mut parties = BTreeMap::new();
    for block in blocks {
        for (rank, thread) in block.threads.iter().enumerate().filter(|(_, thread)| !thread.exited) {
            let first = || Party { threads: 0, ..block.party(plan, rank, waiting) };
            parties.entry(thread.at).or_insert_with(first).threads += 1;
        }
    }
    let mut fault = Fault::new(FaultKind::Deadlock, message);
    fault.parties = parties.into_values().collect();
    fault
}

impl Block {
    /// The party of a thread whose last instruction faulted.
    #[cold]
    pub(super) fn culprit(&self, plan: &Plan, rank: usize) -> Party {
        self.party(plan, rank, faulting)
    }

    fn party(&self, plan: &Plan, rank: usize, describe: fn(&Op) -> String) -> Party {
        let (program, at) = (&plan.launch.kernel.program, self.threads[rank].at);
        let (thread, doing) = (plan.thread_indices[rank], describe(&program.ops[at]));
        Party { block: self.index, thread, threads: 1, doing, source: program.source(at) }
    }
}

fn waiting(op: &Op) -> String {
    match op {
        Op::Barrier(_) => "waits at a block barrier".to_owned(),
        Op::Collective(collective) => format!("waits for its warp at `{}`", collective.mnemonic),
        Op::Load { .. } => "spins on a load".to_owned(),
        Op::Atomic(_) => "spins on an atomic".to_owned(),
        _ => "loops forever".to_owned(),
    }
}

fn faulting(op: &Op) -> String {
    match op {
        Op::Barrier(_) => "reaches a block barrier".to_owned(),
        Op::Collective(collective) => format!("executes `{}`", collective.mnemonic),
        Op::Load { .. } => "reads".to_owned(),
        Op::Store { .. } => "writes".to_owned(),
        Op::Atomic(_) => "updates atomically".to_owned(),
        Op::AsyncCopy(_) => "starts an asynchronous copy".to_owned(),
        Op::Switch { .. } => "branches".to_owned(),
        _ => "traps".to_owned(),
    }
}
