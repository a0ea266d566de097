//! The folder that keeps compiled kernels between runs.
//!
//! An entry is a file that is named by its key, and starts with that key and a digest of the rest.
//! It is written under another name and then renamed. Whatever goes wrong, the outcome is a miss.

use super::Digest;
use crate::{Error, ErrorKind, Result, notice};
use once_cell::sync::Lazy;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

const DEFAULT_LIMIT: u64 = 1 << 30;
/// What a file takes is rounded up to this.
const BLOCK: u64 = 4096;
/// Writers lock this file. It holds at least the size of the entries, so that they need only be
/// listed when it is too large.
const LEDGER: &str = "warpsmith.size";
/// The extension of a file that is being written.
const PARTIAL: &str = "partial";
/// How long a writer waits for another, which may have been stopped.
const PATIENCE: Duration = Duration::from_secs(1);
/// An entry's time is that of its last use, to within this.
const FRESH: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub enum Kind {
    /// What evaluating a kernel gave, in one build of a program.
    Summary,
    Ptx,
    Cubin,
    /// What a library has stored for a device.
    Record,
}

/// By kind. The format of an entry goes with its extension.
const EXTENSIONS: [&str; 4] = ["summary1", "ptx1", "cubin1", "record1"];

/// The disk cache.
pub struct Disk {
    /// It may not exist yet.
    pub folder: PathBuf,
    /// In bytes.
    pub limit: u64,
    has_waited_in_vain: AtomicBool,
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Such as `500M` or `2 GiB`.
fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_uppercase();
    let (number, unit) = text.split_at(
        text.find(|letter: char| !letter.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let unit = unit.trim_start();
    let unit = unit
        .strip_suffix("IB")
        .filter(|unit| !unit.is_empty())
        .or(unit.strip_suffix('B'))
        .unwrap_or(unit);
    number.parse::<u64>().ok()?.checked_mul(
        1 << (10
            * ["", "K", "M", "G", "T"]
                .iter()
                .position(|known| *known == unit)?),
    )
}

impl Disk {
    /// As the environment says, once. `None` if it is off, or there is no home folder.
    pub fn get() -> Result<Option<&'static Self>> {
        static DISK: Lazy<Result<Option<Disk>>> = Lazy::new(Disk::from_env);
        DISK.as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    fn from_env() -> Result<Option<Self>> {
        let invalid = |name, text: &OsString, help| {
            Error::new(
                ErrorKind::InvalidArgument,
                format!("{name} is `{}`", text.display()),
            )
            .help(help)
        };
        let trimmed = |text: OsString| {
            text.to_str()
                .map_or(text.clone(), |text| text.trim().into())
        };
        let folder = match variable("WARPSMITH_CACHE").map(trimmed) {
            Some(text) if text.eq_ignore_ascii_case("off") => return Ok(None),
            // No shell expands this in a Dockerfile or a `.env` file.
            Some(ref text) if let Ok(rest) = Path::new(text).strip_prefix("~") => {
                env::home_dir().map(|home| home.join(rest))
            }
            Some(text) if text.to_string_lossy().contains('/') => std::path::absolute(text).ok(),
            Some(text) => {
                return Err(invalid(
                    "WARPSMITH_CACHE",
                    &text,
                    "set it to `off`, or to a path such as `./cache`",
                ));
            }
            None => {
                let caches = variable("XDG_CACHE_HOME")
                    .map(PathBuf::from)
                    .filter(|folder| folder.is_absolute());
                caches
                    .or_else(|| Some(env::home_dir()?.join(".cache")))
                    .map(|caches| caches.join("warpsmith"))
            }
        };
        let limit = variable("WARPSMITH_CACHE_SIZE").map_or(Ok(DEFAULT_LIMIT), |text| {
            let wrong = || {
                invalid(
                    "WARPSMITH_CACHE_SIZE",
                    &text,
                    "set it to a whole size, such as `500M` or `2G`",
                )
            };
            parse_size(&text.to_string_lossy()).ok_or_else(wrong)
        })?;
        Ok(folder.filter(|_| limit > 0).map(|folder| Self {
            folder,
            limit,
            has_waited_in_vain: false.into(),
        }))
    }

    fn path(&self, key: Digest, extension: &str) -> PathBuf {
        self.folder.join(format!("{key}.{extension}"))
    }

    pub(crate) fn read(&self, kind: Kind, key: Digest) -> Option<Vec<u8>> {
        let path = self.path(key, EXTENSIONS[kind as usize]);
        let mut head = [0; 32];
        let mut body = Vec::new();
        let mut file = File::open(&path).ok()?;
        if file
            .read_exact(&mut head)
            .and_then(|()| file.read_to_end(&mut body))
            .is_err()
            || head != [key.0, Digest::of_bytes(&body).0].as_flattened()
        {
            tracing::warn!(target: "warpsmith", path = %path.display(), "cache entry is damaged");
            return None;
        }
        if file
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| time + FRESH < SystemTime::now())
        {
            _ = file.set_modified(SystemTime::now());
        }
        Some(body)
    }

    pub(crate) fn write(&self, kind: Kind, key: Digest, body: &[u8]) {
        let partial = self.path(key, PARTIAL);
        let entry = [&key.0, &Digest::of_bytes(body).0, body].concat();
        let written = self.with_room(entry.len() as u64, || {
            fs::write(&partial, &entry)
                .and_then(|()| fs::rename(&partial, self.path(key, EXTENSIONS[kind as usize])))
                .inspect_err(|_| _ = fs::remove_file(&partial))
        });
        if let Err(error) = written {
            static WARNING: Once = Once::new();
            let folder = self.folder.display();
            let help = "WARPSMITH_CACHE moves it, or turns it off";
            WARNING.call_once(|| {
                notice::warn(format_args!(
                    "cannot write to the cache in {folder}: {error}; {help}"
                ))
            });
        }
    }

    /// Calls `write` with the lock, once so many bytes fit and have been counted.
    fn with_room(&self, bytes: u64, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let bytes = bytes.next_multiple_of(BLOCK);
        let limit = self.limit.saturating_sub(BLOCK);
        if bytes > limit {
            return Err(io::Error::other(
                "the entry is larger than WARPSMITH_CACHE_SIZE",
            ));
        }
        let ledger = self.lock()?;
        let mut known = [0u64; 2];
        let counted = ledger
            .read_exact_at(bytemuck::bytes_of_mut(&mut known), 0)
            .is_ok()
            && known[0] == !known[1];
        let total = if counted && known[0] <= limit - bytes {
            Ok(known[0])
        } else {
            self.trim((limit - bytes) / 4 * 3)
        };
        let outcome = total.and_then(|total| {
            ledger
                .write_all_at(bytemuck::bytes_of(&[total + bytes, !(total + bytes)]), 0)
                .and_then(|()| write())
        });
        // A child that is being forked may have a copy of the file, so closing it is not enough.
        _ = ledger.unlock();
        outcome
    }

    fn lock(&self) -> io::Result<File> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        let ledger = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join(LEDGER))?;
        let start = Instant::now();
        // Where the file system has no locks, the limit is only roughly kept.
        while let Err(TryLockError::WouldBlock) = ledger.try_lock() {
            if self
                .has_waited_in_vain
                .fetch_or(start.elapsed() > PATIENCE, Relaxed)
            {
                return Err(io::Error::other("another process keeps it locked"));
            }
            thread::sleep(Duration::from_micros(200));
        }
        self.has_waited_in_vain.store(false, Relaxed);
        Ok(ledger)
    }

    /// Each of our files, with its time and size. Any others in the folder are left alone.
    fn entries(&self) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
        let ours = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let (key, extension) = name.split_once('.')?;
            let is_key = key.len() == 32 && key.bytes().all(|digit| digit.is_ascii_hexdigit());
            let metadata = file
                .metadata()
                .ok()
                .filter(|_| is_key && (EXTENSIONS.contains(&extension) || extension == PARTIAL))?;
            Some((
                metadata.modified().ok()?,
                metadata.len().next_multiple_of(BLOCK),
                file.path(),
            ))
        };
        Ok(fs::read_dir(&self.folder)?
            .flatten()
            .filter_map(ours)
            .collect())
    }

    /// Removes the entries that were used longest ago, until they take at most so much, and gives
    /// what they do take.
    fn trim(&self, most: u64) -> io::Result<u64> {
        let mut entries = self.entries()?;
        entries.sort();
        let mut total = entries.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in entries {
            if (total > most || path.extension() == Some(PARTIAL.as_ref()))
                && fs::remove_file(path).is_ok()
            {
                total -= bytes;
            }
        }
        Ok(total)
    }

    /// How much its entries take, unless it cannot be written to. This makes its folder.
    pub fn examine(&self) -> io::Result<u64> {
        self.lock()
            .and_then(|_| self.entries())
            .map(|entries| entries.iter().map(|(_, bytes, _)| bytes).sum())
    }
}
