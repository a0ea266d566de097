//! Where a process listens for others.
//!
//! On one host that is an abstract Unix socket, which is no file and goes with its process. Anyone
//! can connect to one, so both ends ask Linux who the other is, and speak only to their own user.

use super::connection::Connection;
use super::launcher::is_loopback;
use super::member::JobId;
use crate::device::failure::hash;
use rustix::net;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use rustix::process::geteuid;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;
use std::{fmt, io};

const BACKLOG: i32 = 4096;
/// For each of a host's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub enum Address {
    Local(String),
    /// A host and a port.
    Network(String),
}

pub struct Listener {
    descriptor: OwnedFd,
    pub is_local: bool,
}

fn local_socket() -> io::Result<OwnedFd> {
    Ok(net::socket_with(
        AddressFamily::UNIX,
        SocketType::STREAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )?)
}

fn is_own_user(socket: &OwnedFd) -> bool {
    sockopt::socket_peercred(socket).is_ok_and(|peer| peer.uid == geteuid())
}

impl Address {
    pub fn local(key: u128) -> Self {
        Self::Local(format!("warpsmith/{}/{key:x}", geteuid().as_raw()))
    }

    /// That of the job's rank 0.
    pub fn of(job: &JobId) -> Self {
        job.address.clone().map_or_else(
            || Self::local(hash(job.name.as_bytes()).into()),
            Self::Network,
        )
    }

    /// For a loopback address: one on this host that stands for it.
    pub fn side_door(&self) -> Option<Self> {
        let Self::Network(address) = self else {
            return None;
        };
        let (host, port) = address.rsplit_once(':')?;
        is_loopback(host)
            .then(|| Self::Local(format!("warpsmith/{}/port/{port}", geteuid().as_raw())))
    }

    pub fn listen(&self) -> io::Result<Listener> {
        let descriptor = match self {
            Self::Local(name) => {
                let socket = local_socket()?;
                net::bind(
                    &socket,
                    &SocketAddrUnix::new_abstract_name(name.as_bytes())?,
                )
                .map(|()| socket)?
            }
            Self::Network(address) => {
                let (host, port) = address.rsplit_once(':').unwrap_or_default();
                let port = port.parse().unwrap_or_default();
                // A host's own name often leads to an address that the others cannot reach.
                let is_ipv6 = || {
                    address
                        .to_socket_addrs()
                        .is_ok_and(|mut all| all.any(|one| one.is_ipv6()))
                };
                let listener = if is_loopback(host) {
                    TcpListener::bind(
                        address
                            .to_socket_addrs()?
                            .next()
                            .ok_or(ErrorKind::AddrNotAvailable)?,
                    )
                } else if is_ipv6() {
                    TcpListener::bind((Ipv6Addr::UNSPECIFIED, port))
                } else {
                    TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))
                }?;
                listener
                    .set_nonblocking(true)
                    .map(|()| OwnedFd::from(listener))?
            }
        };
        net::listen(&descriptor, BACKLOG)?;
        Ok(Listener {
            descriptor,
            is_local: matches!(self, Self::Local(_)),
        })
    }

    /// It fails with `PermissionDenied` if another user listens there.
    pub fn connect(&self) -> io::Result<Connection> {
        match self {
            Self::Local(name) => {
                let socket = local_socket()?;
                net::connect(
                    &socket,
                    &SocketAddrUnix::new_abstract_name(name.as_bytes())?,
                )?;
                let stranger = || {
                    io::Error::new(
                        ErrorKind::PermissionDenied,
                        "another user's process listens there",
                    )
                };
                if is_own_user(&socket) {
                    Connection::new(socket)
                } else {
                    Err(stranger())
                }
            }
            Self::Network(address) => {
                let attempt = |last: io::Result<_>, one| {
                    last.or_else(|_| TcpStream::connect_timeout(&one, CONNECT_TIMEOUT))
                };
                Connection::new(
                    address
                        .to_socket_addrs()?
                        .fold(Err(ErrorKind::AddrNotAvailable.into()), attempt)?,
                )
            }
        }
    }
}

impl Listener {
    /// The next connection that is waiting, if any.
    pub fn accept(&self) -> io::Result<Option<Connection>> {
        loop {
            match net::accept_with(&self.descriptor, SocketFlags::CLOEXEC).map_err(io::Error::from)
            {
                Ok(socket) if !self.is_local || is_own_user(&socket) => {
                    if let Ok(connection) = Connection::new(socket) {
                        return Ok(Some(connection));
                    }
                }
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Interrupted | ErrorKind::ConnectionAborted
                    ) => {}
                Err(error) => return Err(error),
            }
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(name) => write!(f, "@{name}"),
            Self::Network(address) => f.write_str(address),
        }
    }
}
