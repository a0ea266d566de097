//! The ops of TMA, and of the barriers that count its bytes.

use super::{Address, Reg};
use crate::memory::Space;

pub struct Mbarrier {
    pub address: Address,
    pub space: Space,
    /// Whether it releases or acquires.
    pub orders: bool,
    pub action: Action,
}

pub enum Action {
    Init {
        arrivals: Reg,
    },
    Invalidate,
    /// Expects bytes, counts others, and then arrives. `state` gets the phase in which it did.
    Count {
        expected: Reg,
        completed: Reg,
        arrivals: Option<Reg>,
        state: Option<Reg>,
    },
    /// Whether the last phase with the parity of `phase` has ended.
    Test {
        to: Reg,
        phase: Reg,
    },
}

pub enum Bulk {
    Copy(Box<BulkCopy>),
    Commit,
    /// Waits for all but the newest `pending` groups of stores, or only until they have read their
    /// source.
    Wait {
        pending: u64,
        only_reads: bool,
    },
}

pub struct BulkCopy {
    pub shared: Address,
    pub global: Global,
    /// `None` for a store.
    pub load: Option<Delivery>,
    /// Whether a store adds to what is there: `cp.reduce`.
    pub adds: bool,
}

/// What a bulk copy reads or writes in global memory.
pub enum Global {
    Run { address: Address, bytes: Reg },
    Tile { map: Reg, coordinates: Box<[Reg]> },
}

pub struct Delivery {
    pub barrier: Address,
    /// The mask of the blocks that get a multicast.
    pub blocks: Option<Reg>,
}
