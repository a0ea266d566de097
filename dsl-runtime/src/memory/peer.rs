//! Memory that several GPUs use at once.

use crate::backend::RawPeer;
use crate::{AsStream, Error, ErrorKind, Result, Stream};
use parking_lot::RwLock;
use std::fmt;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

/// Bytes of one GPU's global memory that kernels on other GPUs can use too, as part of a
/// [`Resource`](crate::Resource).
///
/// Nothing orders the launches that use it, so they need a protocol of their own, at system scope.
/// A clone is the same memory, which lasts until the last clone is dropped and the last launch has
/// been waited for.
#[derive(Clone)]
pub struct PeerMemory(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    raw: Box<dyn RawPeer>,
    bytes: usize,
    owner: String,
    /// The identities of the devices that can use it, starting with its owner's.
    users: RwLock<Vec<usize>>,
}

impl PeerMemory {
    /// `bytes` zeros, aligned to 256. This waits for the stream.
    pub fn new(on: &impl AsStream, bytes: usize) -> Result<Self> {
        let stream = on.as_stream();
        let bytes = bytes.max(1);
        stream.finish()?;
        Self::zeroed(stream, stream.core().backend.peer_memory(bytes)?, bytes)
    }

    /// Like [`Self::new`], for other processes in place of other devices, with the handle that they
    /// [`import`](Self::import).
    ///
    /// Send that over a Unix socket. The memory lasts until the last process has finished with it.
    #[doc(alias("cudaIpcGetMemHandle"))]
    pub fn shareable(on: &impl AsStream, bytes: usize) -> Result<(Self, OwnedFd)> {
        let stream = on.as_stream();
        let bytes = bytes.max(1);
        stream.finish()?;
        let (raw, handle) = stream.core().backend.shareable_memory(bytes)?.unzip();
        Ok((
            Self::zeroed(stream, raw, bytes)?,
            handle.expect("there is memory"),
        ))
    }

    /// Memory that was made [`shareable`](Self::shareable) with this size, on a GPU that this one
    /// has peer access to. A simulator takes that of any other simulator.
    pub fn import(on: &impl AsStream, handle: impl AsFd, bytes: usize) -> Result<Self> {
        let stream = on.as_stream();
        let bytes = bytes.max(1);
        Ok(Self::of(
            stream,
            stream.core().backend.import_memory(handle.as_fd(), bytes)?,
            bytes,
        ))
    }

    fn zeroed(stream: &Stream, raw: Option<Box<dyn RawPeer>>, bytes: usize) -> Result<Self> {
        let raw = raw.ok_or_else(|| {
            let owner = &stream.core().backend.properties().name;
            Error::new(
                ErrorKind::OutOfMemory,
                format!("cannot allocate {bytes} bytes of peer memory on {owner}"),
            )
            .help("drop buffers that are no longer needed")
        })?;
        stream
            .zero_new(raw.address(), bytes)
            .map(|()| Self::of(stream, raw, bytes))
    }

    fn of(stream: &Stream, raw: Box<dyn RawPeer>, bytes: usize) -> Self {
        let backend = &stream.core().backend;
        let owner = backend.properties().name.clone();
        let users = vec![backend.identity()].into();
        Self(Arc::new(Shared {
            raw,
            bytes,
            owner,
            users,
        }))
    }

    /// Lets the kernels of another device use it.
    ///
    /// # Errors
    /// `ErrorKind::Unsupported`, if the two have no peer access.
    #[doc(alias("cudaDeviceEnablePeerAccess"))]
    pub fn grant(&self, to: &impl AsStream) -> Result<()> {
        let backend = &to.as_stream().core().backend;
        let mut users = self.0.users.write();
        if users.contains(&backend.identity()) {
            return Ok(());
        } else if self.0.raw.is_mapped_once() {
            let message = "memory that is shared between processes is mapped for one device only";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("`import` its handle on the other device too"));
        } else if !backend.enable_peer(users[0])? {
            let user = &backend.properties().name;
            let owner = &self.0.owner;
            let help = match backend.properties().is_simulator {
                true => "each simulator is a machine of its own: use streams of one",
                false => "`nvidia-smi topo -p2p r` shows which GPUs have peer access",
            };
            let message =
                format!("one device ({user}) has no access to the memory of another ({owner})");
            return Err(Error::new(ErrorKind::Unsupported, message).help(help));
        }
        users.push(backend.identity());
        Ok(())
    }

    /// Its address, which only a kernel can follow.
    pub fn as_device_ptr(&self) -> *mut u8 {
        self.0.raw.address() as *mut u8
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    pub(crate) fn is_granted(&self, identity: usize) -> bool {
        self.0.users.read().contains(&identity)
    }
}

impl fmt::Debug for PeerMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} bytes of peer memory on {}",
            self.0.bytes, self.0.owner
        )
    }
}
