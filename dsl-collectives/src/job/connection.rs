//! Small messages between the processes of a job. No collective's data goes this way.

use super::secret::{Seal, TAG_BYTES};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

/// A message is this, its kind, the length of its body as four little-endian bytes, the body, and
/// on a sealed connection a tag.
const MAGIC: &[u8; 3] = b"Wsm";
const HEAD_BYTES: usize = 8;
pub const MAX_BODY_BYTES: usize = 1 << 18;
/// How long a peer that does not read can hold a sender up.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Hello,
    /// What a rank has to tell all the others.
    Offer,
    /// All those, end to end.
    Answer,
    /// A rank has waited long enough.
    GiveUp,
    Refusal,
    Handle,
    Notice,
    Goodbye,
    /// Another's goodbye.
    Departure,
    Progress,
    Stuck,
    Nonce,
}

const KINDS: [Kind; 12] = {
    use Kind::*;
    [
        Hello, Offer, Answer, GiveUp, Refusal, Handle, Notice, Goodbye, Departure, Progress, Stuck,
        Nonce,
    ]
};

pub struct Message {
    pub kind: Kind,
    pub body: Vec<u8>,
    pub handle: Option<OwnedFd>,
}

impl Message {
    /// Its body, if it is just that long.
    pub fn read<T: bytemuck::Pod>(&self) -> Option<T> {
        bytemuck::try_pod_read_unaligned(&self.body).ok()
    }
}

/// The side of a connection that any thread can send on.
pub struct Socket {
    descriptor: OwnedFd,
    /// It is locked while a message is sent.
    sending: Mutex<Option<Seal>>,
}

impl Socket {
    pub fn send(&self, kind: Kind, body: &[u8]) -> io::Result<()> {
        self.send_with(kind, body, &[])
    }

    pub fn send_with(&self, kind: Kind, body: &[u8], handles: &[BorrowedFd]) -> io::Result<()> {
        let mut bytes = [
            &MAGIC[..],
            &[kind as u8],
            &(body.len() as u32).to_le_bytes(),
            body,
        ]
        .concat();
        let mut seal = self.sending.lock();
        if let Some(seal) = &mut *seal {
            bytes.extend(seal.tag(&bytes));
        }
        let mut sent = 0;
        while sent < bytes.len() {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut beside = SendAncillaryBuffer::new(&mut space);
            if sent == 0 && !handles.is_empty() {
                beside.push(SendAncillaryMessage::ScmRights(handles));
            }
            match net::sendmsg(
                &self.descriptor,
                &[IoSlice::new(&bytes[sent..])],
                &mut beside,
                SendFlags::NOSIGNAL,
            ) {
                Ok(more) => sent += more,
                Err(Errno::INTR) => {}
                Err(error) => {
                    // Nothing may follow half a message.
                    _ = net::shutdown(&self.descriptor, net::Shutdown::Write);
                    return Err(error.into());
                }
            }
        }
        Ok(())
    }
}

pub struct Connection {
    pub socket: Arc<Socket>,
    /// What has come of the next message.
    partial: Vec<u8>,
    handle: Option<OwnedFd>,
    /// That of the messages which it receives.
    seal: Option<Seal>,
}

impl Connection {
    pub fn new(descriptor: impl Into<OwnedFd>) -> io::Result<Self> {
        let descriptor = descriptor.into();
        rustix::io::ioctl_fionbio(&descriptor, false)?;
        sockopt::set_socket_timeout(&descriptor, Timeout::Send, Some(SEND_TIMEOUT))?;
        // A Unix socket has no such delay.
        _ = sockopt::set_tcp_nodelay(&descriptor, true);
        Ok(Self {
            socket: Arc::new(Socket {
                descriptor,
                sending: Mutex::new(None),
            }),
            partial: Vec::new(),
            handle: None,
            seal: None,
        })
    }

    /// From now on each message has a tag.
    pub fn seal(&mut self, sent: Seal, received: Seal) {
        *self.socket.sending.lock() = Some(sent);
        self.seal = Some(received);
    }

    /// Ends it with something that is no message, which shows that it was refused and gives nothing
    /// away.
    pub fn turn_away(self) {
        _ = net::send(
            &self.socket.descriptor,
            &[0; HEAD_BYTES],
            SendFlags::NOSIGNAL | SendFlags::DONTWAIT,
        );
    }

    /// The next message, if all of it has come. It fails at the end, and with `InvalidData` at what
    /// is no message.
    pub fn receive(&mut self) -> io::Result<Option<Message>> {
        loop {
            let known = self.partial.len();
            let mut wanted = HEAD_BYTES;
            if let Some(&[m0, m1, m2, kind, ref length @ ..]) =
                self.partial.first_chunk::<HEAD_BYTES>()
            {
                let length = u32::from_le_bytes(*length) as usize;
                let kind = KINDS
                    .get(usize::from(kind))
                    .filter(|_| [m0, m1, m2] == *MAGIC && length <= MAX_BODY_BYTES);
                let kind = *kind.ok_or(io::ErrorKind::InvalidData)?;
                wanted += length + if self.seal.is_some() { TAG_BYTES } else { 0 };
                if known == wanted {
                    let mut message = std::mem::take(&mut self.partial);
                    let tag = message.split_off(HEAD_BYTES + length);
                    if self
                        .seal
                        .as_mut()
                        .is_some_and(|seal| !seal.verify(&message, &tag))
                    {
                        return Err(io::ErrorKind::InvalidData.into());
                    }
                    let body = message.split_off(HEAD_BYTES);
                    return Ok(Some(Message {
                        kind,
                        body,
                        handle: self.handle.take(),
                    }));
                }
            }
            let mut bytes = [0; 4096];
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let room = bytes.len().min(wanted - known);
            let mut beside = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
            match net::recvmsg(
                &self.socket.descriptor,
                &mut [IoSliceMut::new(&mut bytes[..room])],
                &mut beside,
                flags,
            ) {
                Ok(read) if read.bytes == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(read) => self.partial.extend(&bytes[..read.bytes]),
                Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
            if let Some(RecvAncillaryMessage::ScmRights(mut handles)) = beside.drain().next() {
                self.handle = handles.next();
            }
        }
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.descriptor.as_fd()
    }
}

/// Waits until any of them has something to read, for at most so long. It may return for no reason.
pub fn wait<'a>(sources: impl Iterator<Item = BorrowedFd<'a>>, limit: Duration) {
    let mut sources: Vec<_> = sources
        .map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN))
        .collect();
    _ = rustix::event::poll(&mut sources, Timespec::try_from(limit).ok().as_ref());
}
