//! The ops of the tensor cores.

use super::{Address, Reg};
use crate::memory::Space;
use crate::tensor_core::Element;

/// An instruction that every thread of one or four warps executes, at the same place.
pub struct Team {
    pub name: &'static str,
    pub warps: usize,
    pub work: Work,
}

pub enum Work {
    /// `ldmatrix` or `stmatrix`, with a register for each matrix.
    Move {
        row: Address,
        space: Space,
        words: Box<[Reg]>,
        is_transposed: bool,
        is_store: bool,
    },
    /// `mma.sync`.
    Multiply {
        /// Those of A and of B.
        elements: [Element; 2],
        to: Box<[Reg]>,
        a: Box<[Reg]>,
        b: Box<[Reg]>,
        accumulators: Box<[Reg]>,
    },
    Wgmma(Wgmma),
    /// `setmaxnreg`.
    SetRegisters {
        count: u32,
        grows: bool,
    },
}

pub struct Wgmma {
    pub accumulators: Box<[Reg]>,
    pub a: Factor,
    pub b: Factor,
    pub accumulates: Reg,
}

pub struct Factor {
    pub element: Element,
    /// A descriptor, or four words.
    pub regs: Box<[Reg]>,
    pub is_negated: bool,
    pub is_transposed: bool,
}

/// What one thread does about its `wgmma`.
pub enum Products {
    Fence,
    Commit,
    Wait {
        pending: u64,
    },
    /// The next op reads a register that may hold a sum.
    Use(Reg),
    /// The program takes these registers to hold whole sets of accumulators.
    Holds(Box<[Reg]>),
}
