//! A kernel and its type arguments, before its `#[comptime]` values and its architecture are
//! chosen.

use super::artifact::Artifact;
use super::loaded::Loaded;
use crate::{Error, ErrorKind, Result};
use once_cell::sync::{Lazy, OnceCell};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::borrow::Borrow;
use std::cell::Cell;
use std::hash::Hash;
use warpsmith_core::{DeviceType, Encoding, Passing, Signature, TypeRef};
use warpsmith_device::LIBRARY;

/// The newest PTX that a `ptx!` can ask for, times ten, if the driver takes it.
pub const NEWEST_PTX_VERSION: u32 = 99;

/// What any driver takes.
const PORTABLE_PARAMETER_BYTES: usize = 4096;
/// What PTX 8.1 takes, which came with CUDA 12.1.
const MAX_PARAMETER_BYTES: usize = 32_764;

/// Names a monomorphised kernel, at no cost.
#[derive(Clone, Copy)]
pub struct Entry {
    pub(crate) id: TypeId,
    signature: fn() -> Signature,
}

impl Entry {
    /// `signature` is only called the first time.
    #[inline]
    pub fn new<Item>(_: &Item, signature: fn() -> Signature) -> Self {
        Self {
            id: TypeRef::of::<Item>().id(),
            signature,
        }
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

/// A table whose entries are each made once, by the first thread to ask, while others can use the
/// rest.
pub struct Table<K, V: 'static>(RwLock<FxHashMap<K, &'static OnceCell<V>>>);

impl<K: Hash + Eq, V> Table<K, V> {
    fn new() -> Self {
        Self(RwLock::default())
    }

    /// A failure is not kept.
    pub fn get<Q: ToOwned<Owned = K> + Hash + Eq + ?Sized>(
        &self,
        key: &Q,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<&'static V>
    where
        K: Borrow<Q>,
    {
        let found = self.0.read().get(key).copied();
        found
            .unwrap_or_else(|| {
                *self
                    .0
                    .write()
                    .entry(key.to_owned())
                    .or_insert_with(|| Box::leak(Box::default()))
            })
            .get_or_try_init(make)
    }
}

/// A monomorphised kernel, with all its specialisations. Each key is the known values, and then a
/// number.
pub struct Family {
    pub signature: Signature,
    /// Of some code in the program or library that has it.
    pub(crate) address: usize,
    /// Where each of the PTX's parameters goes. The launch context is the last.
    pub offsets: Vec<usize>,
    pub parameter_bytes: usize,
    /// Whether a parameter is aligned to over 16 bytes. The driver then places them otherwise than
    /// `offsets` says.
    pub is_over_aligned: bool,
    /// By architecture, and whether it is checked.
    pub(crate) compiled: Table<Vec<u8>, Artifact>,
    /// By the backend's family.
    pub(crate) loaded: Table<Vec<u8>, &'static Loaded>,
}

static CONTEXT: Lazy<Encoding> = Lazy::new(LIBRARY.launch_context);

impl Family {
    pub fn of(entry: Entry) -> Result<&'static Self> {
        static FAMILIES: Lazy<Table<TypeId, Family>> = Lazy::new(Table::new);
        FAMILIES.get(&entry.id, || {
            Self::new((entry.signature)(), entry.signature as usize)
        })
    }

    fn new(signature: Signature, address: usize) -> Result<Self> {
        let mut offsets = Vec::new();
        let mut end = 0usize;
        let mut place = |size, align| {
            offsets.push(end.next_multiple_of(align));
            end = end.next_multiple_of(align) + size;
        };
        for (name, parameter) in &signature.parameters {
            let encoding = &parameter.encoding;
            match parameter.passing {
                Passing::Reference { slice, .. } => {
                    (0..=usize::from(slice)).for_each(|_| place(8, 8))
                }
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
            let name = signature.name();
            let own = CONTEXT.size();
            let message = format!(
                "the parameters of `{name}` take {} bytes, and a kernel can have {}",
                end - own,
                (MAX_PARAMETER_BYTES - own) / CONTEXT.align() * CONTEXT.align()
            );
            return Err(
                Error::new(ErrorKind::Compile, message).help("pass large arrays in a buffer")
            );
        }
        let is_over_aligned = signature
            .parameters
            .iter()
            .any(|(_, parameter)| parameter.encoding.align() > 16);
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

    /// The oldest PTX version that takes its parameters, times ten.
    ///
    /// # Errors
    /// If that is newer than `newest`.
    pub(crate) fn first_ptx_version(&self, newest: u32) -> Result<u32> {
        if self.parameter_bytes <= PORTABLE_PARAMETER_BYTES {
            return Ok(0);
        } else if newest >= 81 {
            return Ok(81);
        }
        let message = format!(
            "the parameters of `{}` take {} bytes, and a driver before CUDA 12.1 allows {}",
            self.signature.name(),
            self.parameter_bytes - CONTEXT.size(),
            PORTABLE_PARAMETER_BYTES - CONTEXT.size()
        );
        Err(Error::new(ErrorKind::Compile, message)
            .help("update the NVIDIA driver, or pass large arrays in a buffer"))
    }

    /// Calls `find` with the known values, encoded. It allocates only the first time on a thread.
    pub fn with_key<T>(
        &self,
        known: &[&dyn Known],
        find: impl FnOnce(&mut Vec<u8>) -> Result<T>,
    ) -> Result<T> {
        thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let mut key = SPARE.try_with(Cell::take).unwrap_or_default();
        key.clear();
        let parameters = self
            .signature
            .parameters
            .iter()
            .filter(|(_, parameter)| parameter.passing == Passing::Known);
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
