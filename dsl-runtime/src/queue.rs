//! A stream's state, and the order of work between streams.
//!
//! A launch's borrows end before its kernel does. So each allocation lists the queued work that uses it, and a stream
//! that is about to conflict with another's use first waits for that stream. On a single stream nothing ever waits.

use crate::Result;
use crate::backend::{Backend, RawEvent, RawStream};
use crate::report::Channel;
use parking_lot::{Mutex, MutexGuard};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

/// With more uses than this on one stream, an allocation keeps one that covers them all.
const MAX_USES: usize = 16;

pub struct Queue {
    pub raw: Box<dyn RawStream>,
    pub state: Mutex<State>,
    pub channel: Channel,
    /// The number of the last piece of work that was queued.
    submitted: AtomicU64,
    /// The number of the last that is known to have finished.
    completed: AtomicU64,
    /// Whether a `Stream` stands for it. Otherwise a new one may.
    pub taken: AtomicBool,
}

#[derive(Default)]
pub struct State {
    upstream: Vec<Upstream>,
    /// Kept between launches so that they need not allocate.
    pub parameters: Vec<u8>,
    pub addresses: Vec<usize>,
}

/// A stream that this one has waited for.
struct Upstream {
    queue: Weak<Queue>,
    /// How much of its work was waited for.
    reached: u64,
    /// Whether its failures have yet to be looked for.
    unchecked: bool,
}

/// Queued work that uses some bytes of an allocation.
pub struct Use {
    pub queue: Arc<Queue>,
    number: u64,
    bytes: Range<usize>,
    pub writes: bool,
}

impl Use {
    pub fn is_over(&self) -> bool {
        self.number <= self.queue.completed.load(SeqCst)
    }
}

/// One piece of work that is being queued.
pub struct Submission<'a> {
    pub queue: &'a Arc<Queue>,
    pub state: MutexGuard<'a, State>,
    number: u64,
}

impl Queue {
    pub fn new(backend: &dyn Backend) -> Result<Arc<Self>> {
        let raw = backend.stream()?;
        let (channel, (state, submitted, completed)) = (Channel::new(backend, &*raw)?, Default::default());
        Ok(Arc::new(Self { raw, state, channel, submitted, completed, taken: AtomicBool::new(true) }))
    }

    pub fn begin(self: &Arc<Self>) -> Submission<'_> {
        let state = self.state.lock();
        Submission { queue: self, state, number: self.submitted() + 1 }
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.load(SeqCst)
    }

    pub fn note_completed(&self, number: u64) {
        self.completed.fetch_max(number, SeqCst);
    }

    /// Whether all its work has finished.
    pub fn poll(&self) -> Result<bool> {
        let number = self.submitted();
        self.raw.is_idle().inspect(|idle| self.note_completed(if *idle { number } else { 0 }))
    }

    /// Whether all its work has finished, and there is nothing to report.
    pub fn is_settled(&self) -> bool {
        self.poll().unwrap_or(false) && self.channel.is_quiet(&*self.raw)
    }

    /// Waits for its work, and reports what that printed and whether it failed.
    pub fn synchronize(self: &Arc<Self>) -> Result<()> {
        let number = self.submitted();
        self.raw.synchronize()?;
        self.note_completed(number);
        self.report(true)
    }

    /// Reports on this stream and on those that it has waited for, since a failure there comes before any here.
    pub fn report(self: &Arc<Self>, finished: bool) -> Result<()> {
        let (mut queues, mut next) = (vec![self.clone()], 0);
        while let Some(queue) = queues.get(next).cloned() {
            let mut state = queue.state.lock();
            // While a stream has work left, what that work waits for may yet fail.
            let busy = queue.completed.load(SeqCst) < queue.submitted();
            for upstream in state.upstream.iter_mut().filter(|upstream| upstream.unchecked) {
                upstream.unchecked = busy;
                queues.extend(
                    upstream.queue.upgrade().filter(|other| !queues.iter().any(|known| Arc::ptr_eq(known, other))),
                );
            }
            next += 1;
        }
        crate::report::first_error(
            queues.iter().rev().map(|queue| queue.channel.collect(queue, finished && Arc::ptr_eq(queue, self))),
        )
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.channel.free(&*self.raw);
    }
}

impl Submission<'_> {
    /// Orders this work after any on other streams that conflicts with it, and lists it among `uses`.
    pub fn access(&mut self, uses: &Mutex<Vec<Use>>, mut bytes: Range<usize>, mut writes: bool) -> Result<()> {
        let (mut uses, own) = (uses.lock(), self.queue);
        uses.retain(|other| !other.is_over());
        for other in uses.iter().filter(|other| !Arc::ptr_eq(&other.queue, own)) {
            if (writes || other.writes) && other.bytes.start < bytes.end && bytes.start < other.bytes.end {
                self.follow(&other.queue, other.number)?;
            }
        }
        let is_own = |other: &Use| Arc::ptr_eq(&other.queue, own);
        if let Some(same) =
            uses.iter_mut().find(|other| is_own(other) && other.bytes == bytes && other.writes == writes)
        {
            same.number = self.number;
            return Ok(());
        } else if uses.iter().filter(|other| is_own(other)).count() >= MAX_USES {
            for other in uses.extract_if(.., |other| is_own(other)) {
                (bytes, writes) =
                    (bytes.start.min(other.bytes.start)..bytes.end.max(other.bytes.end), writes | other.writes);
            }
        }
        uses.push(Use { queue: own.clone(), number: self.number, bytes, writes });
        Ok(())
    }

    /// Waits for the work numbered `number` on another stream, and for whatever is queued there after it.
    fn follow(&mut self, other: &Arc<Queue>, number: u64) -> Result<()> {
        if self.upstream(other).reached >= number {
            return Ok(());
        }
        let reached = other.submitted();
        self.wait(other, &*other.raw.record(false)?, reached)
    }

    /// Waits for an event that another stream recorded after its work numbered `reached`.
    pub fn wait(&mut self, other: &Arc<Queue>, event: &dyn RawEvent, reached: u64) -> Result<()> {
        self.queue.raw.wait(event)?;
        if !Arc::ptr_eq(other, self.queue) {
            let upstream = self.upstream(other);
            (upstream.reached, upstream.unchecked) = (upstream.reached.max(reached), true);
        }
        Ok(())
    }

    fn upstream(&mut self, other: &Arc<Queue>) -> &mut Upstream {
        let list = &mut self.state.upstream;
        let at = list.iter().position(|upstream| upstream.queue.as_ptr() == Arc::as_ptr(other)).unwrap_or_else(|| {
            list.push(Upstream { queue: Arc::downgrade(other), reached: 0, unchecked: false });
            list.len() - 1
        });
        &mut list[at]
    }
}

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        self.queue.submitted.store(self.number, SeqCst);
    }
}
