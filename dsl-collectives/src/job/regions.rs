//! How the ranks of a host map each other's regions.

use super::address::{Address, Listener};
use super::connection::{Connection, Kind};
use super::member::random;
use super::rendezvous::Rendezvous;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use warpsmith_runtime::{Error, ErrorKind, PeerMemory, Result, Stream};

/// Each with the rank at its other end.
pub type Connections = Vec<(usize, Connection)>;

fn failed(action: &str, error: io::Error) -> Error {
    Error::new(ErrorKind::Network, format!("cannot {action}: {error}"))
        .help("the ranks of a host must be one user's, and those on different machines need different NCCL_HOSTIDs")
}

/// Makes this rank's region, and gives those of all of `peers`, which include it. Every rank of the
/// job calls this.
///
/// Each rank sends its handle straight to each peer. Rounds come between the steps, so that no step
/// has to wait.
pub fn share(
    rendezvous: &mut Rendezvous,
    stream: &Stream,
    (rank, peers): (usize, &[usize]),
    bytes: usize,
) -> Result<(Arc<[PeerMemory]>, Connections)> {
    let key = random();
    let others = || peers.iter().copied().filter(|&peer| peer != rank);
    let address = |key| Address::local(u128::from_le_bytes(key));
    let listener = address(key)
        .listen()
        .map_err(|error| failed("listen for the ranks of this host", error));
    let made =
        listener.and_then(|listener| Ok((key, (listener, PeerMemory::shareable(stream, bytes)?))));
    let (keys, (listener, (own, handle))) = rendezvous.gather(made)?;

    let send = |peer: usize| {
        let sent = address(keys[peer]).connect().and_then(|connection| {
            connection
                .socket
                .send_with(Kind::Handle, &keys[rank], &[handle.as_fd()])
                .map(|()| (peer, connection))
        });
        sent.map_err(|error| {
            failed(
                &format!("reach rank {peer}, which claims to be on this host"),
                error,
            )
        })
    };
    let mut connections: Connections = rendezvous.agree(others().map(send).collect())?;

    let mut regions: Vec<_> = peers
        .iter()
        .map(|&peer| (peer == rank).then(|| own.clone()))
        .collect();
    let mut receive = |listener: Listener| {
        while let Some(mut connection) = listener
            .accept()
            .map_err(|error| failed("accept a rank of this host", error))?
        {
            let Ok(Some(message)) = connection.receive() else {
                continue;
            };
            let place = peers
                .iter()
                .position(|&peer| keys[peer] == message.body[..]);
            let (Some(place), Some(handle)) = (place, message.handle) else {
                continue;
            };
            regions[place] = Some(PeerMemory::import(stream, handle, bytes)?);
            connections.push((peers[place], connection));
        }
        let lost = |peer| {
            failed(
                &format!("receive the handle of rank {peer}"),
                io::ErrorKind::NotFound.into(),
            )
        };
        peers
            .iter()
            .zip(&mut regions)
            .map(|(peer, region)| region.take().ok_or_else(|| lost(peer)))
            .collect()
    };
    Ok((rendezvous.agree(receive(listener))?, connections))
}
