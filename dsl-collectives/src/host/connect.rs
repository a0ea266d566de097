//! Making the ranks of one process.

use super::communicator::{Communicator, Seat};
use super::kernels::{signalling, transferring};
use super::notice::Notices;
use super::plan::Planner;
use crate::device::failure::is_of_a_communicator;
use crate::device::region::Geometry;
use crate::device::span::QUAD_BYTES;
use crate::options::{Options, Tuning, invalid};
use crate::{MAX_CHANNELS, MAX_RANKS};
use std::sync::Arc;
use std::time::Duration;
use warpsmith_runtime::{AsStream, Error, ErrorKind, PeerMemory, Result, Stream};

/// How long ranks that are idle get to meet.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

impl Options {
    /// A rank for each stream, in order. They can be on several GPUs with peer access, or share a
    /// GPU or a simulator.
    ///
    /// This waits for the streams, passing over the failure of an earlier communicator, and checks
    /// that ranks which share a GPU can run at once.
    ///
    /// # Errors
    /// If there are not 1 to 16 different streams, two GPUs have no peer access, or a GPU has more
    /// ranks than hardware queues, or more blocks than SMs.
    pub fn connect(self, streams: &[impl AsStream]) -> Result<Vec<Communicator>> {
        let streams: Vec<_> = streams
            .iter()
            .map(|stream| stream.as_stream().clone())
            .collect();
        let planner = self.planner(streams.len(), self.fit(&streams)?);
        let all = Vec::from_iter(0..streams.len());
        streams.iter().try_for_each(make_ready)?;
        let regions = streams
            .iter()
            .map(|stream| PeerMemory::new(stream, planner.geometry.bytes()));
        let regions = regions.collect::<Result<Arc<_>>>()?;
        let notices = Notices::new(&streams)?;
        for stream in &streams {
            regions.iter().try_for_each(|region| region.grant(stream))?;
        }
        let rank = |(rank, stream)| {
            let seat = Seat {
                rank,
                rank_count: all.len(),
                peers: &all,
                regions: regions.clone(),
                notices: notices.clone(),
                mailbox: rank,
            };
            Communicator::new(stream, seat, planner)
        };
        let mut ranks: Vec<_> = streams.into_iter().enumerate().map(rank).collect();
        probe(&mut ranks)?;
        ranks
            .iter_mut()
            .for_each(|rank| rank.set_timeout(self.timeout));
        Ok(ranks)
    }

    pub(super) fn planner(&self, ranks: usize, channels: usize) -> Planner {
        let Tuning {
            slot_bytes,
            ll_bytes,
            wipe_period,
            ..
        } = self.tuning;
        let [ranks, channels, slot_quads, ll_pairs] = [
            ranks,
            channels,
            slot_bytes / QUAD_BYTES,
            ll_bytes / QUAD_BYTES,
        ]
        .map(|size| size as u32);
        let geometry = Geometry {
            ranks,
            channels,
            slot_quads,
            ll_pairs,
            wipe_period,
        };
        Planner {
            geometry,
            tuning: self.tuning,
            algorithm: self.algorithm,
        }
    }

    /// Checks that the ranks can all run at once, and gives the number of channels.
    fn fit(&self, streams: &[Stream]) -> Result<usize> {
        if !(1..=MAX_RANKS).contains(&streams.len()) {
            let message = format!(
                "a communicator has 1 to {MAX_RANKS} ranks, and this one would have {}",
                streams.len()
            );
            return Err(invalid(message, "pass one stream for each rank"));
        }
        let mut chosen = MAX_CHANNELS;
        for (rank, stream) in streams.iter().enumerate() {
            if let Some(other) = streams[..rank].iter().position(|other| other == stream) {
                let message = format!(
                    "ranks {other} and {rank} have the same stream, on which one would wait for the other"
                );
                return Err(invalid(message, "give each a `device.stream()` of its own"));
            }
            let device = stream.device();
            let sharing = streams
                .iter()
                .filter(|other| other.device().shares_hardware_with(&device))
                .count();
            let name = &device.properties().name;
            let queues = device.properties().hardware_queues as usize;
            if sharing > queues {
                let message =
                    format!("{sharing} ranks share {name}, which has {queues} hardware queues");
                return Err(Error::new(ErrorKind::Unsupported, message).help(MORE_QUEUES));
            }
            chosen = chosen.min(self.channels_on(
                name,
                device.properties().multiprocessors as usize,
                sharing,
            )?);
        }
        Ok(chosen)
    }
}

/// Waits for a stream, and loads the kernels that all ranks need. If nothing has waited for the
/// failure of an earlier communicator there, that goes to stderr.
pub fn make_ready(stream: &Stream) -> Result<()> {
    stream.dismiss_failures(|error| {
        let is_earlier = is_of_a_communicator(error);
        if is_earlier {
            eprintln!("warpsmith: a new communicator takes the place of one that failed: {error}");
        }
        is_earlier
    })?;
    // Only some ranks make a transfer, so there is no time at which all could safely load its
    // kernel.
    signalling::prepare(stream)
        .and_then(|_| transferring::prepare(stream))
        .map(drop)
}

const MORE_QUEUES: &str =
    "start the program with CUDA_DEVICE_MAX_CONNECTIONS=32 in its environment";

/// Queues two calls on each rank in turn. If two streams share a hardware queue, the second call of
/// one then holds up the first of the other, which the driver has no other way to tell.
fn probe(ranks: &mut [Communicator]) -> Result<()> {
    let starts = ranks
        .iter()
        .map(|rank| rank.stream().record())
        .collect::<Result<Vec<_>>>()?;
    for rank in &mut *ranks {
        rank.set_timeout(PROBE_TIMEOUT);
        rank.barrier().and_then(|()| rank.barrier())?;
    }
    let outcomes: Vec<_> = ranks
        .iter()
        .zip(&starts)
        .map(|(rank, start)| rank.stream().synchronize_since(start))
        .collect();
    outcomes.into_iter().collect::<Result<()>>().map_err(|error| match error.kind() {
        ErrorKind::Timeout => {
            let message = "the ranks cannot run at once: two of their streams share a hardware queue, or other kernels fill the GPU";
            Error::new(ErrorKind::Unsupported, message).help(format_args!("make the streams one after another, and {MORE_QUEUES}"))
        }
        _ => error,
    })
}

impl Communicator {
    /// Like [`Options::connect`], with the defaults.
    #[doc(alias("ncclCommInitAll"))]
    pub fn connect(streams: &[impl AsStream]) -> Result<Vec<Self>> {
        Options::new().connect(streams)
    }
}
