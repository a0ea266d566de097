//! Puts the simulator's reports in Rust's terms.

use crate::backend::Lent;
use crate::cache::{self, Artifact};
use crate::{Error, ErrorKind};
use warpsmith_core::SharedArray;
use warpsmith_device::Dim3;
use warpsmith_sim::{Fault, FaultKind, Label, Region};

/// What a launch's memory is called.
pub fn labels(artifact: &Artifact, lent: &[Lent]) -> Vec<Label> {
    let buffers = lent.iter().map(
        |Lent {
             parameter,
             touch,
             element_bytes,
         }| Label {
            region: Region::Lent(touch.addresses.clone()),
            name: format!(
                "the {} `{parameter}`",
                if element_bytes.is_some() {
                    "buffer"
                } else {
                    "memory of"
                }
            ),
            element_bytes: element_bytes.unwrap_or(0),
        },
    );
    let arrays = artifact.shared_arrays().iter().map(
        |SharedArray {
             symbol,
             name,
             at,
             element_bytes,
         }| Label {
            region: Region::Shared(symbol.clone()),
            name: match name {
                Some(name) => format!("the shared array `{name}` ({}:{})", at.file, at.line),
                None => format!("the shared array made at {}:{}", at.file, at.line),
            },
            element_bytes: *element_bytes as usize,
        },
    );
    buffers.chain(arrays).collect()
}

/// Each launch is tagged with its kernel's number, above its ticket.
pub fn error(fault: &Fault) -> Error {
    let kind = match fault.kind {
        FaultKind::DataRace => ErrorKind::DataRace,
        FaultKind::Uninitialised => ErrorKind::Uninitialized,
        FaultKind::Divergence => ErrorKind::Divergence,
        FaultKind::Deadlock => ErrorKind::Deadlock,
        FaultKind::OutOfMemory => ErrorKind::OutOfMemory,
        FaultKind::Internal => ErrorKind::Internal,
        FaultKind::OutOfBounds | FaultKind::Misaligned | FaultKind::Trap => ErrorKind::Fault,
    };
    let Some((own, kernel)) = fault
        .parties
        .first()
        .and_then(|party| Some((party.tag >> 32, cache::artifact(party.tag >> 32)?.name)))
    else {
        return Error::new(kind, &fault.message);
    };
    let mut error = Error::new(kind, format!("kernel `{kernel}` failed: {}", fault.message));
    for (party, artifact) in fault
        .parties
        .iter()
        .filter_map(|party| Some((party, cache::artifact(party.tag >> 32)?)))
    {
        let [block, thread] = [party.block, party.thread].map(|[x, y, z]| Dim3 { x, y, z });
        let launch = if party.tag >> 32 == own {
            String::new()
        } else {
            format!(" of `{}`", artifact.name)
        };
        let others = if party.threads > 1 {
            format!(", like {} more,", party.threads - 1)
        } else {
            String::new()
        };
        let trace = party
            .source
            .as_ref()
            .map(|source| artifact.trace(source.column))
            .unwrap_or_default();
        error = error
            .line(format_args!(
                "block {block}, thread {thread}{launch}{others} {}",
                party.doing
            ))
            .in_thread(block, thread, &trace);
    }
    fault.help.into_iter().fold(error, Error::help)
}
