//! GPU architectures.

use std::fmt;
pub use warpsmith_tree::Features;

/// A GPU architecture, such as `sm_90`. Code for one also runs on the later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch(u32);

struct Known {
    number: u32,
    /// The first PTX version that has it, times ten.
    ptx_version: u32,
    /// The most shared memory that a block can have, in KiB.
    shared: usize,
}

/// Each architecture that we compile for.
const KNOWN: [Known; 11] = [
    Known {
        number: 80,
        ptx_version: 71,
        shared: 163,
    },
    Known {
        number: 86,
        ptx_version: 71,
        shared: 99,
    },
    Known {
        number: 87,
        ptx_version: 74,
        shared: 163,
    },
    Known {
        number: 89,
        ptx_version: 78,
        shared: 99,
    },
    Known {
        number: 90,
        ptx_version: 78,
        shared: 227,
    },
    Known {
        number: 100,
        ptx_version: 86,
        shared: 227,
    },
    // CUDA 13 calls it sm_110.
    Known {
        number: 101,
        ptx_version: 86,
        shared: 227,
    },
    Known {
        number: 103,
        ptx_version: 88,
        shared: 227,
    },
    Known {
        number: 110,
        ptx_version: 90,
        shared: 227,
    },
    Known {
        number: 120,
        ptx_version: 87,
        shared: 99,
    },
    Known {
        number: 121,
        ptx_version: 88,
        shared: 99,
    },
];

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
    /// Blackwell: B300.
    pub const SM_103: Self = Self(103);
    /// Blackwell: Jetson Thor.
    pub const SM_110: Self = Self(110);
    /// Blackwell: RTX 50.
    pub const SM_120: Self = Self(120);
    /// Blackwell: DGX Spark.
    pub const SM_121: Self = Self(121);

    /// The newest architecture whose code a card of this compute capability runs, or `None` below
    /// 8.0.
    pub fn for_capability(major: u32, minor: u32) -> Option<Self> {
        let capability = major.saturating_mul(10).saturating_add(minor);
        KNOWN
            .iter()
            .rfind(|known| known.number <= capability)
            .map(|known| Self(known.number))
    }

    /// 90 for `sm_90`.
    pub fn number(self) -> u32 {
        self.0
    }

    const fn known(self) -> &'static Known {
        let mut index = 0;
        while KNOWN[index].number != self.0 {
            index += 1;
        }
        &KNOWN[index]
    }

    /// How much a kernel's shared arrays of fixed size can total, which is all the shared memory
    /// that a block can have.
    pub const fn max_shared_array_bytes(self) -> usize {
        self.known().shared << 10
    }

    /// Whether it runs code for the architecture `number` with these features.
    #[doc(hidden)]
    pub fn runs(self, number: u32, features: Features) -> bool {
        let family = |number| if number == 101 { 11 } else { number / 10 };
        let own = if self.0 == 101 && number == 110 {
            number
        } else {
            self.0
        };
        match features {
            Features::Portable => self.0 >= number,
            Features::Family => family(own) == family(number) && own >= number,
            Features::Specific => own == number,
        }
    }

    /// The first PTX version that has this architecture with these features.
    pub(crate) fn first_ptx_version(self, features: Features) -> u32 {
        self.known().ptx_version.max(match features {
            Features::Portable => 0,
            Features::Family => 88,
            Features::Specific => 80,
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}
