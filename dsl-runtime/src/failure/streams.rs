//! How far each stream is known to have got, and which of the others' work its own follows.

use super::cause::{StreamId, WorkId};
use super::mailbox::Mailbox;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

pub struct Stream {
    pub mailbox: Mailbox,
    /// What its backend calls it in a fault.
    pub key: u32,
    /// How many launches it has had, outside graphs and in them.
    pub launches: [u32; 2],
    /// The number of the last work that is known to have ended, with all its failures found.
    settled: u64,
    /// Those that come after that work, oldest first.
    waits: VecDeque<Wait>,
}

/// A stream's work from `number` on follows that of `other`, up to `reached`.
#[derive(Clone, Copy)]
pub struct Wait {
    pub number: u64,
    pub other: StreamId,
    pub reached: u64,
}

impl Stream {
    pub fn new(mailbox: Mailbox, key: u32) -> Self {
        Self {
            mailbox,
            key,
            launches: [0; 2],
            settled: 0,
            waits: VecDeque::new(),
        }
    }

    pub fn add_wait(&mut self, wait: Wait) {
        self.waits.push_back(wait);
    }
}

pub type Streams = FxHashMap<StreamId, Stream>;

pub fn is_settled(streams: &Streams, work: WorkId) -> bool {
    streams
        .get(&work.stream)
        .is_none_or(|stream| work.number <= stream.settled)
}

/// Notes that a stream's work has ended up to this number, and so has all that it follows.
pub fn settle(streams: &mut Streams, id: StreamId, number: u64) {
    let mut followed = Vec::new();
    let mut next = Some((id, number));
    while let Some((id, number)) = next {
        if let Some(stream) = streams.get_mut(&id) {
            stream.settled = stream.settled.max(number);
            while let Some(wait) = stream.waits.pop_front_if(|wait| wait.number <= number) {
                followed.push((wait.other, wait.reached));
            }
        }
        next = followed.pop();
    }
}

/// The work that ends before some piece of work starts.
pub struct Past {
    of: WorkId,
    /// For each stream that it follows, the number of the last there.
    reached: FxHashMap<StreamId, u64>,
}

impl Past {
    pub fn of(streams: &Streams, work: WorkId) -> Self {
        let mut reached = FxHashMap::default();
        let mut followed = vec![(work.stream, work.number)];
        while let Some((id, number)) = followed.pop() {
            let known = reached.entry(id).or_insert(0);
            let Some(Stream { waits, .. }) = streams.get(&id).filter(|_| *known < number) else {
                continue;
            };
            let [from, to] =
                [*known, number].map(|last| waits.partition_point(|wait| wait.number <= last));
            followed.extend(waits.range(from..to).map(|wait| (wait.other, wait.reached)));
            *known = number;
        }
        Self { of: work, reached }
    }

    /// That piece itself counts too.
    pub fn has(&self, work: WorkId) -> bool {
        if work.stream == self.of.stream {
            (work.number, work.step) <= (self.of.number, self.of.step)
        } else {
            (self.reached.get(&work.stream)).is_some_and(|reached| work.number <= *reached)
        }
    }
}
