//! Kernels that are compiled ahead of time.

use super::family::NEWEST_PTX_VERSION;
use super::{Digest, Recipe, to_bytes};
use crate::{Compiled, Error, ErrorKind, Result};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use warpsmith_core::Arch;

/// A bundle is this, the format's number as a byte, a digest of the rest, and its map of kernels in
/// postcard's format.
const MAGIC: &[u8] = b"Warpsmith bundle";
const FORMAT: u8 = 1;

/// The PTX of some kernels, for a program that is to run where there is only the driver.
///
/// ```
/// use warpsmith::{Bundle, prelude::*};
///
/// #[kernel]
/// fn clear(x: &mut [f32]) {
///     grid_stride(x.len()).for_each(|i| x[i] = 0.0);
/// }
///
/// # fn main() -> warpsmith::Result<()> {
/// // When the program is built, with no GPU:
/// let mut bundle = Bundle::new();
/// bundle.add(&clear::compile(Arch::SM_80)?)?;
/// let bytes = bundle.to_bytes();
///
/// // When it starts, usually from `include_bytes!`:
/// Bundle::from_bytes(&bytes)?.install();
/// # Ok(())
/// # }
/// ```
///
/// A kernel is found by its code. So one that has been edited since is compiled as if there were no
/// bundle.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Bundle(BTreeMap<Digest, Packed>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Packed {
    name: String,
    /// Such as 90.
    arch: u32,
    ptx: String,
}

static INSTALLED: RwLock<Bundle> = RwLock::new(Bundle::new());

impl Bundle {
    /// An empty bundle.
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Adds one specialisation of a kernel, for one architecture. If that was compiled for the
    /// simulator's checks, this compiles it as a GPU would get it.
    pub fn add(&mut self, kernel: &Compiled) -> Result<()> {
        let recipe = Recipe {
            checked: false,
            max_ptx_version: NEWEST_PTX_VERSION,
            ..kernel.0.recipe.clone()
        };
        let name = recipe.family.signature.name().to_owned();
        let arch = recipe.arch.number();
        let artifact = if kernel.0.recipe.checked {
            recipe.artifact()?
        } else {
            kernel.0
        };
        self.0.insert(
            artifact.summary.code,
            Packed {
                name,
                arch,
                ptx: artifact.ptx.clone(),
            },
        );
        Ok(())
    }

    /// How many kernels it has, counting each specialisation and architecture.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn kernels(&self) -> impl Iterator<Item = (&str, Arch)> {
        self.0.values().filter_map(|kernel| {
            Some((
                &*kernel.name,
                Arch::for_capability(kernel.arch / 10, kernel.arch % 10)?,
            ))
        })
    }

    /// The bundle as a file's contents. The same kernels give the same bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = to_bytes(&self.0);
        [MAGIC, &[FORMAT], &Digest::of_bytes(&body).0, &body].concat()
    }

    /// Reads what [`Self::to_bytes`] gave. The kernels in it will be run, so trust it as you would
    /// the program.
    ///
    /// # Errors
    /// `ErrorKind::InvalidArgument`, if it is something else, is damaged, or is from a later
    /// Warpsmith.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let read = |rest: &[u8]| {
            let (_, body) = rest
                .split_first_chunk()
                .filter(|(digest, body)| **digest == Digest::of_bytes(body).0)?;
            postcard::from_bytes(body).ok()
        };
        let problem = match bytes.strip_prefix(MAGIC) {
            None => "it does not start as one does".to_owned(),
            Some([FORMAT, rest @ ..]) if let Some(kernels) = read(rest) => {
                return Ok(Self(kernels));
            }
            Some([format, ..]) if *format > FORMAT => {
                format!("it has format {format}, and this Warpsmith reads {FORMAT}")
            }
            Some(_) => "it is damaged or cut short".to_owned(),
        };
        Err(Error::new(
            ErrorKind::InvalidArgument,
            format!("cannot read this bundle of kernels: {problem}"),
        )
        .help("write it again, with `Bundle::to_bytes`"))
    }

    /// From now on its kernels are loaded without LLVM, on every device of the process. Several
    /// bundles can be installed.
    ///
    /// A GPU takes the kernel for its own architecture, or else for the latest before that. One
    /// that needs `sm_90a`, as for `wgmma`, serves only `sm_90`.
    pub fn install(self) {
        INSTALLED.write().0.extend(self.0);
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(
                self.kernels()
                    .map(|(name, arch)| format!("{name} for {arch}")),
            )
            .finish()
    }
}

/// Those for which a kernel of this name is installed, latest first.
pub(crate) fn architectures(name: &str) -> Vec<Arch> {
    let mut all = Vec::from_iter(
        INSTALLED
            .read()
            .kernels()
            .filter(|(known, _)| *known == name)
            .map(|(_, arch)| arch),
    );
    all.sort_by(|a, b| b.cmp(a));
    all.dedup();
    all
}

pub(crate) fn find(code: Digest) -> Option<String> {
    INSTALLED
        .read()
        .0
        .get(&code)
        .map(|kernel| kernel.ptx.clone())
}

/// Says why LLVM was needed although there is a bundle.
pub(crate) fn explain(
    error: Error,
    Recipe {
        family,
        arch,
        checked,
        ..
    }: &Recipe,
) -> Error {
    let name = family.signature.name();
    let bundled = architectures(family.signature.name());
    if error.kind() != ErrorKind::NoLlvm || INSTALLED.read().0.is_empty() {
        return error;
    }
    let cause = if *checked {
        "the simulator takes kernels from a bundle only with WARPSMITH_CHECKS=off".to_owned()
    } else if bundled.iter().all(|other| other > arch) {
        format!("no bundle has `{name}` for {arch} or earlier")
    } else {
        let count = INSTALLED
            .read()
            .kernels()
            .filter(|(known, _)| *known == name)
            .count();
        let archs = Vec::from_iter(bundled.iter().rev().map(Arch::to_string)).join(", ");
        format!(
            "no bundle has this form of `{name}` for {arch}, only {count} more for {archs}\n  help: bundle it with \
             the same types, `#[comptime]` values and tensor shapes, from a crate with the same code and Cargo features"
        )
    };
    Error::new(ErrorKind::NoLlvm, cause).line(format_args!("nor can it be compiled: {error}"))
}
