//! Compiles each kernel once for each specialisation and architecture, and loads it once on each GPU.
//!
//! What is compiled stays for the life of the process, as the host's own code does.

use crate::backend::{Backend, RawKernel, Usage};
use crate::{Error, ErrorKind, Result};
use once_cell::sync::{Lazy, OnceCell};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::borrow::Borrow;
use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use warpsmith_core::{Arch, Artifact, DeviceType, Encoding, Passing, Request, Signature, TypeRef};
use warpsmith_device::LIBRARY;

/// The newest PTX that every supported LLVM writes, times ten.
pub const NEWEST_PTX_VERSION: u32 = 88;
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
    /// Where each of the PTX's parameters goes. The launch context is the last.
    pub offsets: Vec<usize>,
    pub parameter_bytes: usize,
    /// Whether a parameter is aligned to over 16 bytes. The driver then places them otherwise than `offsets` says.
    pub is_over_aligned: bool,
    /// By architecture, and whether it is checked.
    compiled: Table<Vec<u8>, Artifact>,
    /// By the backend's family.
    loaded: Table<Vec<u8>, Loaded>,
}

pub struct Loaded {
    pub family: &'static Family,
    pub artifact: &'static Artifact,
    pub raw: Box<dyn RawKernel>,
    pub usage: Usage,
    /// What its reports identify it by. Never 0.
    pub number: u32,
    pub prints: bool,
}

static CONTEXT: Lazy<Encoding> = Lazy::new(LIBRARY.launch_context);
static NUMBERED: RwLock<Vec<&'static Artifact>> = RwLock::new(Vec::new());

/// The kernel with this [`Loaded::number`].
pub fn artifact(number: u64) -> Option<&'static Artifact> {
    NUMBERED.read().get((number as usize).checked_sub(1)?).copied()
}

impl Family {
    fn of(entry: Entry) -> Result<&'static Self> {
        static FAMILIES: Lazy<Table<TypeId, Family>> = Lazy::new(Table::new);
        FAMILIES.get(&entry.id, || Self::new((entry.signature)()))
    }

    fn new(signature: Signature) -> Result<Self> {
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

    fn artifact(&self, known: &[u8], arch: Arch, max_ptx_version: u32, checked: bool) -> Result<&'static Artifact> {
        self.compiled.get(&[known, &arch.number().to_le_bytes(), &[checked.into()]].concat()[..], || {
            let request = Request { signature: &self.signature, known, arch, max_ptx_version, checked, library: &LIBRARY };
            let artifact = warpsmith_core::compile(&request).map_err(|error| Error::compiling(self.signature.name(), error))?;
            let Artifact { name, shared_bytes, .. } = artifact;
            let most = arch.max_shared_array_bytes();
            if shared_bytes > most {
                let message = format!("the shared arrays of `{name}` take {shared_bytes} bytes, but on {arch} they can take at most {most}");
                let remedy = if arch == Arch::SM_90 { "use smaller tiles, or fewer stages" } else { "for more, use `dynamic_shared` with `Grid::shared_bytes`" };
                return Err(Error::new(ErrorKind::TooMuchSharedMemory, message).help(remedy));
            }
            if let Some(folder) = std::env::var_os("WARPSMITH_DUMP").filter(|folder| !folder.is_empty()) {
                dump(&artifact, Path::new(&folder)).unwrap_or_else(|error| eprintln!("warpsmith: cannot write to WARPSMITH_DUMP, `{}`: {error}", folder.display()));
            }
            Ok(artifact)
        })
    }
}

/// The hash keeps a kernel's specialisations apart.
fn dump(artifact: &Artifact, folder: &Path) -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    artifact.ptx.hash(&mut hasher);
    let path = folder.join(format!("{}-{:08x}", artifact.symbol, hasher.finish() as u32));
    std::fs::create_dir_all(folder)?;
    std::fs::write(path.with_extension("ll"), &artifact.ir)?;
    std::fs::write(path.with_extension("ptx"), &artifact.ptx)
}

pub fn compile(entry: Entry, known: &[&dyn Known], arch: Arch) -> Result<&'static Artifact> {
    let family = Family::of(entry)?;
    family.with_key(known, |key| family.artifact(key, arch, NEWEST_PTX_VERSION, false))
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
        family.loaded.get(&key[..], || {
            let (arch, version) = (backend.properties().arch, backend.max_ptx_version());
            let artifact = family.artifact(&key[..known], arch, version, backend.is_checked())?;
            let (raw, mut numbered) = (backend.load(artifact)?, NUMBERED.write());
            numbered.push(artifact);
            let prints = artifact.messages.iter().any(|message| message.output.is_some());
            Ok(Loaded { family, artifact, usage: raw.usage(), raw, number: numbered.len() as u32, prints })
        })
    })
}
