//! Says what a thread was doing at an instruction, for the report of a fault.

use crate::program::{Action, Bulk, Op, Order, Products, Scope};
use crate::{Kernel, Party};

/// A thread, and what it does at an op.
pub fn party(kernel: &Kernel, tag: u64, block: [u32; 3], thread: [u32; 3], op: usize) -> Party {
    let program = &kernel.program;
    Party {
        tag,
        block,
        thread,
        threads: 1,
        doing: doing(&program.ops[op]),
        source: program.source(op),
    }
}

pub fn doing(op: &Op) -> String {
    let (verb, access) = match op {
        Op::Load { access, .. } => ("reads", access),
        Op::Store { access, .. } => ("writes", access),
        Op::Atomic(atomic) => ("updates", &atomic.access),
        Op::Barrier(_) => return "reaches a block barrier".to_owned(),
        Op::Collective(collective) => return format!("executes `{}`", collective.mnemonic),
        Op::ArriveInCluster { .. } | Op::WaitForCluster => {
            return "reaches the cluster barrier".to_owned();
        }
        Op::AsyncCopy(_) => return "starts an asynchronous copy".to_owned(),
        Op::Bulk(Bulk::Copy(copy)) => {
            return format!(
                "starts a bulk {}",
                if copy.load.is_some() { "load" } else { "store" }
            );
        }
        Op::Mbarrier(at) if matches!(at.action, Action::Init { .. }) => {
            return "initialises an mbarrier".to_owned();
        }
        Op::Mbarrier(at) if matches!(at.action, Action::Test { .. }) => {
            return "waits at an mbarrier".to_owned();
        }
        Op::Mbarrier(_) => return "counts on an mbarrier".to_owned(),
        Op::Team(team) => return format!("executes `{}`", team.name),
        Op::Products(Products::Use(_)) => return "reads it".to_owned(),
        Op::Products(_) => return "waits for its products".to_owned(),
        Op::Switch { .. } => return "branches".to_owned(),
        Op::Call(_) => return "calls a function".to_owned(),
        _ => return "traps".to_owned(),
    };
    let Some((order, scope)) = access.strength else {
        return verb.to_owned();
    };
    let order = match order {
        Order::Relaxed => "relaxed",
        Order::Acquire => "acquire",
        Order::Release => "release",
        Order::AcquireRelease => "acquire and release",
    };
    format!(
        "{verb} atomically ({order}{})",
        match scope {
            Scope::Block => ", at block scope",
            Scope::Cluster => ", at cluster scope",
            _ => "",
        }
    )
}
