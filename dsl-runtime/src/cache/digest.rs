//! Names for contents, and for the builds of programs and libraries.

use serde::{Deserialize, Serialize};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs, slice};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// 128 bits that stand for something larger. They guard against accidents, and not against an
/// attacker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// It is the same in every version.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(xxh3_128(bytes).to_le_bytes())
    }

    /// It may change with the version of Rust.
    pub fn of(value: &impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        value.hash(&mut hasher);
        Self(hasher.digest128().to_le_bytes())
    }

    /// Of a file's path, size and time, or of its absence.
    pub fn of_file(path: &Path) -> Self {
        let stamp = fs::metadata(path)
            .ok()
            .map(|file| (file.len(), file.modified().ok()));
        Self::of(&(fs::canonicalize(path).as_deref().unwrap_or(path), stamp))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// A program or library that is loaded.
#[derive(Clone, Copy, Hash)]
pub struct Build {
    /// Of the linker's hash of its contents. Unlike the file, that cannot be replaced while it
    /// runs.
    pub id: Option<Digest>,
    pub file: Digest,
}

/// The GNU build ID among a segment's notes.
fn build_id(mut notes: &[u8], align: usize) -> Option<&[u8]> {
    const BUILD_ID: usize = 3;
    loop {
        let [name, body, kind] =
            bytemuck::pod_read_unaligned::<[u32; 3]>(notes.get(..12)?).map(|word| word as usize);
        let start = (12 + name).next_multiple_of(align);
        if kind == BUILD_ID && notes.get(12..12 + name)? == b"GNU\0" {
            return notes.get(start..start + body);
        }
        notes = notes.get((start + body).next_multiple_of(align)..)?;
    }
}

/// A program or library, as seen from one address in it.
struct Object {
    id: Option<Digest>,
    path: PathBuf,
    /// Whether only the loader can have written there.
    is_read_only: bool,
}

fn object_at(address: usize) -> Option<Object> {
    type Search = (u64, Option<Object>);

    unsafe extern "C" fn visit(
        object: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes an object that stays mapped meanwhile, and passes our
        // pointer on.
        unsafe {
            let object = &*object;
            let (address, found) = &mut *search.cast::<Search>();
            let segments = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            let of = |kind| {
                segments
                    .iter()
                    .filter(move |segment| segment.p_type == kind)
            };
            let start = |segment: &libc::Elf64_Phdr| object.dlpi_addr.wrapping_add(segment.p_vaddr);
            let holder = |kind| {
                of(kind).find(|segment| address.wrapping_sub(start(segment)) < segment.p_memsz)
            };
            let Some(segment) = holder(libc::PT_LOAD) else {
                return 0;
            };
            let id = of(libc::PT_NOTE).find_map(|segment| {
                let notes =
                    slice::from_raw_parts(start(segment) as *const u8, segment.p_memsz as usize);
                build_id(notes, segment.p_align.max(4) as usize)
            });
            let name = OsStr::from_bytes(CStr::from_ptr(object.dlpi_name).to_bytes());
            *found = Some(Object {
                id: id.map(Digest::of_bytes),
                path: if name.is_empty() {
                    "/proc/self/exe".into()
                } else {
                    name.into()
                },
                is_read_only: segment.p_flags & libc::PF_W == 0
                    || holder(libc::PT_GNU_RELRO).is_some(),
            });
        }
        1
    }

    let mut search: Search = (address as u64, None);
    // SAFETY: `visit` expects this pointer.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// The one that holds this address.
pub fn build_of(address: usize) -> Option<Build> {
    object_at(address).map(|Object { id, path, .. }| Build {
        id,
        file: Digest::of_file(&path),
    })
}

/// Whether these builds decide the value of a constant at this address. One that is in no object
/// was made on the stack.
pub fn is_decided_by(builds: &[Build], address: usize) -> bool {
    object_at(address).is_none_or(|object| {
        object.is_read_only && builds.iter().any(|build| build.id == object.id)
    })
}
