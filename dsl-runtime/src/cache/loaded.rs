//! The kernels that are loaded on devices, by their recipe and by their number.

use super::artifact::{Artifact, Recipe};
use super::family::{Entry, Family, Known, NEWEST_PTX_VERSION};
use crate::Result;
use crate::backend::{Backend, RawKernel, Usage};
use parking_lot::RwLock;
use std::any::TypeId;
use std::cell::Cell;
use warpsmith_core::Arch;

pub struct Loaded {
    pub family: &'static Family,
    pub artifact: &'static Artifact,
    pub raw: Box<dyn RawKernel>,
    pub usage: Usage,
    /// What its reports identify it by. Never 0.
    pub number: u32,
    /// That of the backend.
    kind_of_device: u32,
}

static NUMBERED: RwLock<Vec<&'static Loaded>> = RwLock::new(Vec::new());

/// The kernel with this [`Loaded::number`].
pub fn artifact(number: u64) -> Option<&'static Artifact> {
    Some(
        NUMBERED
            .read()
            .get((number as usize).checked_sub(1)?)?
            .artifact,
    )
}

/// All that the backend can run, in the order in which they were loaded.
pub fn all_loaded(backend: &dyn Backend) -> Vec<&'static Loaded> {
    NUMBERED
        .read()
        .iter()
        .copied()
        .filter(|loaded| loaded.kind_of_device == backend.family())
        .collect()
}

impl Recipe {
    pub fn artifact(self) -> Result<&'static Artifact> {
        let key = [
            &self.known[..],
            &self.arch.number().to_le_bytes(),
            &[self.checked.into()],
        ]
        .concat();
        self.family.compiled.get(&key[..], || self.compile())
    }
}

pub fn compile(entry: Entry, known: &[&dyn Known], arch: Arch) -> Result<&'static Artifact> {
    let family = Family::of(entry)?;
    let max_ptx_version = NEWEST_PTX_VERSION;
    family.with_key(known, |key| {
        Recipe {
            family,
            known: key.clone(),
            arch,
            max_ptx_version,
            checked: false,
        }
        .artifact()
    })
}

pub fn load(entry: Entry, known: &[&dyn Known], backend: &dyn Backend) -> Result<&'static Loaded> {
    // A thread that launches one kernel again and again takes no lock.
    thread_local!(static LAST: Cell<Option<((TypeId, u32), &'static Loaded)>> = const { Cell::new(None) });
    let key = (entry.id, backend.family());
    match LAST.get() {
        Some((last, loaded)) if last == key && known.is_empty() => Ok(loaded),
        _ => look_up(entry, known, backend).inspect(|loaded| LAST.set(Some((key, loaded)))),
    }
}

fn look_up(entry: Entry, known: &[&dyn Known], backend: &dyn Backend) -> Result<&'static Loaded> {
    let family = Family::of(entry)?;
    family.with_key(known, |key| {
        let known = key.len();
        key.extend(backend.family().to_le_bytes());
        family
            .loaded
            .get(&key[..], || load_new(family, &key[..known], backend))
            .copied()
    })
}

fn load_new(
    family: &'static Family,
    known: &[u8],
    backend: &dyn Backend,
) -> Result<&'static Loaded> {
    let arch = backend.properties().arch;
    let max_ptx_version = backend.max_ptx_version();
    let recipe = Recipe {
        family,
        known: known.to_vec(),
        arch,
        max_ptx_version,
        checked: backend.is_checked(),
    };
    let artifact = recipe
        .find_in_bundles()
        .map_or_else(|| recipe.artifact(), |found| Ok(Box::leak(found.into())))?;
    let raw = backend.load(artifact)?;
    let mut numbered = NUMBERED.write();
    let usage = raw.usage();
    let number = numbered.len() as u32 + 1;
    let loaded = &*Box::leak(Box::new(Loaded {
        family,
        artifact,
        raw,
        usage,
        number,
        kind_of_device: backend.family(),
    }));
    numbered.push(loaded);
    drop(numbered);
    loaded.warn();
    Ok(loaded)
}
