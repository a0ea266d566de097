//! What the ranks of a job on several hosts know, and nobody else does.

use super::member::JobId;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{env, fs};
use warpsmith_runtime::{Error, ErrorKind, Result};

/// Ours, and then the random keys that Open MPI's `mpirun` gives each job. A job's number or name
/// is no secret.
const VARIABLES: [&str; 3] = [
    "WARPSMITH_SECRET",
    "OMPI_MCA_orte_precondition_transports",
    "OMPI_MCA_opa_precondition_transports",
];
const MIN_BYTES: usize = 16;
const MAX_BYTES: u64 = 4096;
const MAKE_ONE: &str = "give every rank the same secret: set WARPSMITH_SECRET to the output of `openssl rand -hex 32`, or \
                        in a shared home run `mkdir -p ~/.config/warpsmith && (umask 077; openssl rand -hex 32 > \
                        ~/.config/warpsmith/secret)`";

pub type Nonce = [u8; 16];
pub const TAG_BYTES: usize = 32;

#[derive(Clone)]
pub struct Secret(Hmac<Sha256>);

fn keyed(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("an HMAC takes a key of any length")
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message).help(MAKE_ONE)
}

pub fn missing(job: &JobId) -> Error {
    invalid(format!(
        "the job `{job}` can be reached from other hosts, and there is no secret for its ranks to prove"
    ))
}

fn file() -> Option<PathBuf> {
    let configured = env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    Some(
        configured
            .or_else(|| Some(env::home_dir()?.join(".config")))?
            .join("warpsmith/secret"),
    )
}

/// The secret's file and contents, if there is one.
fn read_file() -> Result<Option<(String, Vec<u8>)>> {
    let Some(path) = file() else { return Ok(None) };
    let unreadable =
        |error: io::Error| invalid(format!("cannot read `{}`: {error}", path.display()));
    let file = match fs::File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(unreadable)?,
    };
    let metadata = file.metadata().map_err(unreadable)?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o077 != 0 {
        return Err(invalid(format!(
            "`{}` is not private to this user, so it is no secret",
            path.display()
        )));
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    Ok(Some((format!("`{}`", path.display()), bytes)))
}

impl Secret {
    pub fn find(job: &JobId) -> Result<Option<Self>> {
        let set = |name: &&str| Some((name.to_string(), env::var_os(name)?.into_encoded_bytes()));
        let variable = VARIABLES
            .iter()
            .filter_map(set)
            .find(|(_, bytes)| !bytes.trim_ascii().is_empty());
        let Some((source, bytes)) = variable.map_or_else(read_file, |found| Ok(Some(found)))?
        else {
            return Ok(None);
        };
        let bytes = bytes.trim_ascii();
        if bytes.len() < MIN_BYTES {
            Err(invalid(format!(
                "{source} has {} bytes, and a secret of under {MIN_BYTES} can be guessed",
                bytes.len()
            )))
        } else if job
            .to_string()
            .as_bytes()
            .windows(bytes.len())
            .any(|part| part == bytes)
        {
            Err(invalid(format!(
                "{source} is in the job's identifier, which is no secret"
            )))
        } else {
            Ok(Some(Self(keyed(bytes))))
        }
    }

    /// For the messages that go one way on a connection, whose two ends have chosen these nonces.
    pub fn seal(&self, [of_rank, of_first]: [Nonce; 2], is_to_first: bool) -> Seal {
        let key = self
            .0
            .clone()
            .chain_update(of_rank)
            .chain_update(of_first)
            .chain_update([is_to_first.into()]);
        Seal {
            key: keyed(&key.finalize().into_bytes()),
            messages: 0,
        }
    }
}

/// Gives each message a tag that is right only for it, at its place in its connection.
pub struct Seal {
    key: Hmac<Sha256>,
    messages: u64,
}

impl Seal {
    fn next(&mut self, message: &[u8]) -> Hmac<Sha256> {
        self.messages += 1;
        self.key
            .clone()
            .chain_update(self.messages.to_le_bytes())
            .chain_update(message)
    }

    pub fn tag(&mut self, message: &[u8]) -> [u8; TAG_BYTES] {
        self.next(message).finalize().into_bytes().into()
    }

    pub fn verify(&mut self, message: &[u8], tag: &[u8]) -> bool {
        self.next(message).verify_slice(tag).is_ok()
    }
}
