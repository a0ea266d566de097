//! GPU architectures.

use std::fmt;

/// A GPU architecture, such as `sm_90`. Code for one also runs on the later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch(u32);

/// Each architecture that we compile for, with the first PTX version that has it, times ten.
const KNOWN: [(u32, u32); 8] = [(80, 71), (86, 71), (87, 74), (89, 78), (90, 78), (100, 86), (103, 88), (120, 87)];

impl Arch {
    /// Ampere: A100.
    pub const SM_80: Self = Self(80);
    /// Ampere: A10, RTX 30.
    pub const SM_86: Self = Self(86);
    /// Ada: L4, L40, RTX 40.
    pub const SM_89: Self = Self(89);
    /// Hopper: H100, H200.
    pub const SM_90: Self = Self(90);
    /// Blackwell: B200.
    pub const SM_100: Self = Self(100);
    /// Blackwell: RTX 50.
    pub const SM_120: Self = Self(120);

    /// The newest architecture whose code a card of this compute capability runs, or `None` below 8.0.
    pub fn for_capability(major: u32, minor: u32) -> Option<Self> {
        let capability = major.saturating_mul(10).saturating_add(minor);
        KNOWN.iter().rfind(|(number, _)| *number <= capability).map(|(number, _)| Self(*number))
    }

    /// 90 for `sm_90`.
    pub fn number(self) -> u32 {
        self.0
    }

    /// How much a kernel's shared arrays of fixed size can total. Beyond 48 KiB, the code is for this architecture alone.
    pub const fn max_shared_array_bytes(self) -> usize {
        if self.0 == Self::SM_90.0 { 227 << 10 } else { 48 << 10 }
    }

    /// The first PTX version that has this architecture, or its `a` variant.
    pub(crate) fn first_ptx_version(self, specific: bool) -> u32 {
        let plain = KNOWN.iter().find(|(number, _)| *number == self.0).map_or(0, |(_, version)| *version);
        if specific { plain.max(80) } else { plain }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}
