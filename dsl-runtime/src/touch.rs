//! What a piece of work does to memory, which decides what it depends on and what its failure
//! spoils.

use std::ops::Range;

/// What work does to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    /// It may read and write any of it.
    Update,
    /// It writes all of it.
    Overwrite,
    /// Like [`Self::Update`], while other launches may do the same.
    Share,
}

#[derive(Clone, Debug)]
pub struct Touch {
    pub addresses: Range<u64>,
    pub effect: Effect,
}
