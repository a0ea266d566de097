//! A thread's asynchronous copies.
//!
//! Each lands as late as it may, at the wait for its group, and until then its target holds
//! garbage. So a kernel that waits too little, or starts a copy over data that is still in use,
//! gives wrong results here.

use super::access::Surroundings;
use crate::check::Kind;
use crate::fault::Faulty;
use crate::memory::{Intent, Place, Space, Verb};
use crate::program::{AsyncCopy, GARBAGE, Registers};
use crate::{Fault, FaultKind};
use std::collections::VecDeque;

#[derive(Clone, Default)]
pub struct Copies {
    /// Oldest first.
    in_flight: VecDeque<InFlight>,
    /// How many groups have been committed.
    committed: u64,
}

#[derive(Clone, Copy)]
struct InFlight {
    group: u64,
    to: u64,
    bytes: usize,
    data: [u8; 16],
}

impl Copies {
    #[inline(never)]
    pub fn start(
        &mut self,
        op: usize,
        copy: &AsyncCopy,
        r: &Registers,
        around: &mut Surroundings,
    ) -> Faulty<()> {
        let Surroundings { view, witness, .. } = around;
        let bytes = copy.bytes;
        let mut check = |place: &Place, kind| {
            witness
                .as_mut()
                .map_or(Ok(()), |witness| witness.access(place, op, kind, || false))
        };
        let to = copy.to.resolve(r);
        let from = copy.from.resolve(r);
        let read = r[copy.source_bytes] as u32 as usize;
        if read > bytes {
            return Err(Fault::new(
                FaultKind::Trap,
                format!("a copy of {bytes} bytes is told to read {read}"),
            ));
        }
        let mut data = [0; 16];
        if read > 0 {
            let source = view.locate_aligned(
                Space::Global,
                from,
                Intent {
                    verb: Verb::Read,
                    bytes: read,
                },
                bytes,
            )?;
            check(&source, Kind::Read)?;
            (0..read).for_each(|index| data[index] = source.span.load(index, 1) as u8);
        }
        let target = view.locate(
            Space::Shared,
            to,
            Intent {
                verb: Verb::Write,
                bytes,
            },
        )?;
        check(&target, Kind::InFlight)?;
        (0..bytes / 4).for_each(|index| _ = target.span.store(index, 4, GARBAGE));
        self.in_flight.push_back(InFlight {
            group: self.committed,
            to,
            bytes,
            data,
        });
        Ok(())
    }

    pub fn commit(&mut self) {
        self.committed += 1;
    }

    /// Lands all but the newest `pending` groups.
    #[inline(never)]
    pub fn wait(&mut self, pending: usize, around: &mut Surroundings) -> Faulty<()> {
        let end = self.committed.saturating_sub(pending as u64);
        while let Some(InFlight {
            to, bytes, data, ..
        }) = self.in_flight.pop_front_if(|copy| copy.group < end)
        {
            let target = around.view.locate(
                Space::Shared,
                to,
                Intent {
                    verb: Verb::Write,
                    bytes,
                },
            )?;
            for (index, word) in data[..bytes].as_chunks().0.iter().enumerate() {
                target
                    .span
                    .store(index, 4, u32::from_le_bytes(*word).into());
            }
            around.monitor.events.progress = true;
            if let Some(witness) = &mut around.witness {
                witness.land(&target);
            }
        }
        Ok(())
    }
}
