//! A compiled kernel, as a user sees it.

use super::Artifact;
use std::fmt;
use warpsmith_core::Arch;

/// A kernel's code for one architecture. A kernel's `compile` gives it.
#[derive(Clone)]
pub struct Compiled(pub(crate) &'static Artifact);

impl Compiled {
    /// The kernel's name in Rust.
    pub fn name(&self) -> &str {
        self.0.name
    }

    /// What it was compiled for.
    pub fn arch(&self) -> Arch {
        self.0.recipe.arch
    }

    /// The PTX.
    pub fn ptx(&self) -> &str {
        &self.0.ptx
    }

    /// The LLVM IR, before optimisation.
    pub fn ir(&self) -> &str {
        self.0.ir()
    }

    /// The name of its `.entry` in the PTX, which is what profilers show.
    pub fn symbol(&self) -> &str {
        &self.0.summary.symbol
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Compiled").field(&self.0.name).finish()
    }
}
