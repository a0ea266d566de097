//! Inline PTX.

use crate::{Expr, FactIndex};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ptx {
    pub template: Vec<Piece>,
    pub operands: Vec<PtxOperand>,
    pub options: PtxOptions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    Operand(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PtxOperand {
    In(OperandClass, Expr),
    /// With the description of the place's type.
    Out(Expr, FactIndex),
    InOut(Expr),
    /// A known value, spliced into the text.
    Const(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperandClass {
    /// A value, or a generic address.
    Register,
    /// An address in global memory.
    Global,
    /// A 32-bit address in shared memory.
    Shared,
    /// An address in whichever space it is known to be in, or else a generic one.
    Address,
    /// `@p`, or nothing if the condition is known to hold.
    Guard,
    /// A comma and a register, or nothing, for an `Option` whose variant is known.
    Optional,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PtxOptions {
    pub pure: bool,
    pub nomem: bool,
    pub readonly: bool,
    pub divergent: bool,
    /// Whether it would wait for ever for a thread that has ended.
    pub counts_threads: bool,
    /// Whether it would do so only for a warp whose threads have all ended.
    pub counts_warps: bool,
    /// The architectures that have the instruction, as in `sm_90a`. Empty for any.
    pub targets: Vec<(u32, Features)>,
    /// The oldest PTX version that has it, times ten; 0 for any.
    pub version: u32,
}

/// Which of an architecture's features some code uses, and so where else it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Features {
    /// As in `sm_100`: every later architecture has them.
    Portable,
    /// As in `sm_100f`: the later ones of its family do.
    Family,
    /// As in `sm_100a`: no other does.
    Specific,
}

impl Features {
    /// What follows the number in a target's name.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Portable => "",
            Self::Family => "f",
            Self::Specific => "a",
        }
    }
}
