//! Compiles each kernel once for each specialisation and architecture, and loads it once on each GPU.
//!
//! What is compiled stays for the life of the process, as the host's own code does.

mod artifact;
mod digest;
mod disk;

use crate::backend::{Backend, RawKernel, Usage};
use crate::{Error, ErrorKind, Result};
pub use artifact::{Artifact, Recipe, to_bytes};
pub use digest::{Digest, build_of};
pub use disk::{Disk, Kind};
use once_cell::sync::{Lazy, OnceCell};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::borrow::Borrow;
use std::cell::Cell;
use std::hash::Hash;
use warpsmith_core::{Arch, DeviceType, Encoding, Passing, Signature, TypeRef};
use warpsmith_device::LIBRARY;

/// The newest PTX that a `ptx!` can ask for, times ten, if the driver takes it.
pub const NEWEST_PTX_VERSION: u32 = 99;
/// What any driver takes.
const MAX_PARAMETER_BYTES: usize = 4096;

/// Names a monomorphised kernel, at no cost.
#[derive(Clone, Copy)]
pub struct Entry {
    id: TypeId,
    signature: fn() -> Signature,
}

impl Entry {
    /// `signature` is only called the first time.
    #[inline]
    pub fn new<Item>(_: &Item, signature: fn() -> Signature) -> Self {
        Self { id: TypeRef::of::<Item>().id(), signature }
    }
}

/// The value of a `#[comptime]` parameter.
pub trait Known {
    fn encode(&self, encoding: &Encoding, bytes: &mut [u8]) -> bool;
}

impl<T: DeviceType> Known for T {
    fn encode(&self, encoding: &Encoding, bytes: &mut [u8]) -> bool {
        encoding.encode(self, bytes)
    }
}

/// A table whose entries are each made once, by the first thread to ask, while others can use the rest.
struct Table<K, V: 'static>(RwLock<FxHashMap<K, &'static OnceCell<V>>>);

impl<K: Hash + Eq, V> Table<K, V> {
    fn new() -> Self {
        Self(RwLock::default())
    }

    /// A failure is not kept.
    fn get<Q: ToOwned<Owned = K> + Hash + Eq + ?Sized>(
        &self,
        key: &Q,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<&'static V>
    where
        K: Borrow<Q>,
    {
        let found = self.0.read().get(key).copied();
        found
            .unwrap_or_else(|| *self.0.write().entry(key.to_owned()).or_insert_with(|| Box::leak(Box::default())))
            .get_or_try_init(make)
    }
}

/// A monomorphised kernel, with all its specialisations. Each key is the known values, and then a number.
pub struct Family {
    pub signature: Signature,
    /// Of some code in the program or library that has it.
    address: usize,
    /// Where each of the PTX's parameters goes. The launch context is the last.
    pub offsets: Vec<usize>,
    pub parameter_bytes: usize,
    /// Whether a parameter is aligned to over 16 bytes. The driver then places them otherwise than `offsets` says.
    pub is_over_aligned: bool,
    /// By architecture, and whether it is checked.
    compiled: Table<Vec<u8>, Artifact>,
    /// By the backend's family.
    loaded: Table<Vec<u8>, &'static Loaded>,
}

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

static CONTEXT: Lazy<Encoding> = Lazy::new(LIBRARY.launch_context);
static NUMBERED: RwLock<Vec<&'static Loaded>> = RwLock::new(Vec::new());

/// The kernel with this [`Loaded::number`].
pub fn artifact(number: u64) -> Option<&'static Artifact> {
    Some(NUMBERED.read().get((number as usize).checked_sub(1)?)?.artifact)
}

/// All that the backend can run, in the order in which they were loaded.
pub fn all_loaded(backend: &dyn Backend) -> Vec<&'static Loaded> {
    NUMBERED.read().iter().copied().filter(|loaded| loaded.kind_of_device == backend.family()).collect()
}

impl Family {
    fn of(entry: Entry) -> Result<&'static Self> {
        static FAMILIES: Lazy<Table<TypeId, Family>> = Lazy::new(Table::new);
        FAMILIES.get(&entry.id, || Self::new((entry.signature)(), entry.signature as usize))
    }

    fn new(signature: Signature, address: usize) -> Result<Self> {
        let (mut offsets, mut end) = (Vec::new(), 0usize);
        let mut place = |size, align| {
            offsets.push(end.next_multiple_of(align));
            end = end.next_multiple_of(align) + size;
        };
        for (name, parameter) in &signature.parameters {
            let encoding = &parameter.encoding;
            match parameter.passing {
                Passing::Reference { slice, .. } => (0..=usize::from(slice)).for_each(|_| place(8, 8)),
                _ if encoding.borrows() => {
                    return Err(Error::new(
                        ErrorKind::Compile,
                        format!("parameter `{name}` holds a reference into host memory"),
                    ));
                }
                Passing::Value | Passing::LentValue | Passing::InPlace if encoding.size() > 0 => {
                    place(encoding.size(), encoding.align())
                }
                _ => {}
            }
        }
        place(CONTEXT.size(), CONTEXT.align());
        if end > MAX_PARAMETER_BYTES {
            let (name, own) = (signature.name(), CONTEXT.size());
            let message = format!(
                "the parameters of `{name}` take {} bytes, and a kernel can have {}",
                end - own,
                MAX_PARAMETER_BYTES - own
            );
            return Err(Error::new(ErrorKind::Compile, message).help("pass large arrays in a buffer"));
        }
        let is_over_aligned = signature.parameters.iter().any(|(_, parameter)| parameter.encoding.align() > 16);
        Ok(Self {
            signature,
            address,
            offsets,
            parameter_bytes: end,
            is_over_aligned,
            compiled: Table::new(),
            loaded: Table::new(),
        })
    }

    /// Calls `find` with the known values, encoded. It allocates only the first time on a thread.
    fn with_key<T>(&self, known: &[&dyn Known], find: impl FnOnce(&mut Vec<u8>) -> Result<T>) -> Result<T> {
        thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let mut key = SPARE.try_with(Cell::take).unwrap_or_default();
        key.clear();
        let parameters = self.signature.parameters.iter().filter(|(_, parameter)| parameter.passing == Passing::Known);
        for ((_, parameter), value) in parameters.zip(known) {
            let start = key.len();
            key.resize(start + parameter.encoding.size(), 0);
            assert!(
                value.encode(&parameter.encoding, &mut key[start..]),
                "a launcher passes the types that its kernel declares"
            );
        }
        let found = find(&mut key);
        let _ = SPARE.try_with(|spare| spare.set(key));
        found
    }
}

impl Recipe {
    pub fn artifact(self) -> Result<&'static Artifact> {
        let key = [&self.known[..], &self.arch.number().to_le_bytes(), &[self.checked.into()]].concat();
        self.family.compiled.get(&key[..], || self.compile())
    }
}

pub fn compile(entry: Entry, known: &[&dyn Known], arch: Arch) -> Result<&'static Artifact> {
    let (family, max_ptx_version) = (Family::of(entry)?, NEWEST_PTX_VERSION);
    family
        .with_key(known, |key| Recipe { family, known: key.clone(), arch, max_ptx_version, checked: false }.artifact())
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
        family.loaded.get(&key[..], || load_new(family, &key[..known], backend)).copied()
    })
}

fn load_new(family: &'static Family, known: &[u8], backend: &dyn Backend) -> Result<&'static Loaded> {
    let (arch, max_ptx_version) = (backend.properties().arch, backend.max_ptx_version());
    let recipe = Recipe { family, known: known.to_vec(), arch, max_ptx_version, checked: backend.is_checked() };
    let artifact = recipe.find_in_bundles().map_or_else(|| recipe.artifact(), |found| Ok(Box::leak(found.into())))?;
    let (raw, mut numbered) = (backend.load(artifact)?, NUMBERED.write());
    let (usage, number) = (raw.usage(), numbered.len() as u32 + 1);
    let loaded =
        &*Box::leak(Box::new(Loaded { family, artifact, raw, usage, number, kind_of_device: backend.family() }));
    numbered.push(loaded);
    drop(numbered);
    loaded.warn();
    Ok(loaded)
}
