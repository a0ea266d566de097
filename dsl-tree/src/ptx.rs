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
    /// The oldest architecture that has the instruction, as in `sm_90`; 0 for any.
    pub arch: u32,
    /// Whether it is `sm_90a` and not `sm_90`: that architecture and no later one.
    pub arch_specific: bool,
    /// The oldest PTX version that has it, times ten; 0 for any.
    pub version: u32,
}
