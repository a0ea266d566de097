//! A stream's state, and the order of work between streams.
//!
//! A launch's borrows end before its kernel does. So each allocation lists the queued work that uses it, and a stream
//! that is about to conflict with another's use first waits for that stream. On a single stream nothing ever waits.

use crate::backend::{Backend, Lent, Node, RawEvent, RawStream};
use crate::graph::Capture;
use crate::report::Channel;
use crate::watch::End;
use crate::{PeerMemory, Result};
use parking_lot::{Mutex, MutexGuard};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering, Ordering::SeqCst};
use std::sync::{Arc, Weak};

/// With more uses than this on one stream, an allocation keeps one that covers them all.
const MAX_USES: usize = 16;
/// The same while another stream uses it too. That one may have the gaps, and would be ordered for no reason.
const MAX_USES_IF_SHARED: usize = 1024;

/// How much work can be queued behind a kernel that may be waiting for a peer. When the driver's own queue is full it
/// blocks, and then holds up other threads too, which may have that peer to launch.
const MAX_BACKLOG: u64 = 256;

pub struct Queue {
    pub raw: Box<dyn RawStream>,
    pub state: Mutex<State>,
    pub channel: Channel,
    /// The number of the last piece of work that was queued.
    submitted: AtomicU64,
    /// The number of the last that has been waited for, and so has had its failure reported.
    completed: AtomicU64,
    /// How many `Stream`s stand for it, not counting clones.
    pub leases: AtomicUsize,
    /// Whether it is another library's.
    pub is_foreign: bool,
}

#[derive(Default)]
pub struct State {
    upstream: Vec<Upstream>,
    /// The number of its last launch.
    pub last_kernel: u64,
    /// Present while work is recorded instead of queued.
    pub capture: Option<Box<Capture>>,
    /// Its launches that may wait for a peer, with their numbers, oldest first.
    pub waiting: VecDeque<(u64, Arc<End>)>,
    /// The peer memory that its work uses, each with the number of the last that does.
    reached: Vec<(PeerMemory, u64)>,
    /// Kept between launches so that they need not allocate.
    pub parameters: Vec<u8>,
    pub addresses: Vec<usize>,
    pub lent: Vec<Lent>,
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
    /// Where the work ends in its stream, if that was marked.
    end: Option<Arc<dyn RawEvent>>,
    /// Whether the marked work comes after a kernel whose outcome is not yet known.
    pub after_kernel: bool,
}

impl Use {
    pub fn is_over(&self) -> bool {
        self.number <= self.queue.completed.load(SeqCst)
    }

    /// Lets [`Self::has_run`] tell while its stream is still busy with later work.
    pub fn mark_end(&mut self) {
        self.end = self.end.take().or_else(|| self.queue.raw.record(false).ok().map(Arc::from));
    }

    pub fn has_run(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.is_complete().unwrap_or(false))
    }

    pub fn conflicts(&self, bytes: &Range<usize>, writes: bool) -> bool {
        (writes || self.writes) && self.bytes.start < bytes.end && bytes.start < self.bytes.end
    }
}

/// One piece of work that is being queued.
pub struct Submission<'a> {
    pub queue: &'a Arc<Queue>,
    pub state: MutexGuard<'a, State>,
    pub number: u64,
}

impl Queue {
    pub fn new(backend: &dyn Backend, raw: Box<dyn RawStream>, is_foreign: bool) -> Result<Arc<Self>> {
        let (channel, (state, submitted, completed, leases)) = (Channel::new(backend, &*raw)?, Default::default());
        Ok(Arc::new(Self { raw, state, channel, submitted, completed, leases, is_foreign }))
    }

    pub fn begin(self: &Arc<Self>) -> Submission<'_> {
        let state = self.state.lock();
        Submission { queue: self, state, number: self.submitted() + 1 }
    }

    /// [`Self::begin`], for a launch or a copy. It first waits while the stream has a long backlog.
    pub fn begin_work(self: &Arc<Self>) -> Submission<'_> {
        loop {
            let (mut state, number) = (self.state.lock(), self.submitted() + 1);
            let is_queued = state.capture.is_none();
            let Some((_, end)) = state.waiting.pop_front_if(|(first, _)| is_queued && number - *first > MAX_BACKLOG)
            else {
                return Submission { queue: self, state, number };
            };
            drop(state);
            end.wait();
        }
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.load(SeqCst)
    }

    pub fn completed(&self) -> u64 {
        self.completed.load(SeqCst)
    }

    pub fn note_completed(&self, number: u64) {
        self.completed.fetch_max(number, SeqCst);
    }

    /// Whether nothing stands for it, its work has finished, and it has no failure to report. This shows what it printed.
    pub fn is_spare(&self) -> bool {
        let number = self.submitted();
        let is_spare = self.leases.load(SeqCst) == 0
            && self.raw.is_idle().unwrap_or(false)
            && !self.channel.has_failed(&*self.raw);
        if is_spare {
            self.note_completed(number);
        }
        is_spare && self.channel.collect(self, true).is_ok()
    }

    /// Waits for its work, and reports what that printed and whether it failed.
    pub fn synchronize(self: &Arc<Self>) -> Result<()> {
        let number = self.submitted();
        self.raw.synchronize().map_err(|error| self.channel.explain(error))?;
        self.note_completed(number);
        let unused: Vec<_> = self.state.lock().reached.extract_if(.., |(_, last)| *last <= number).collect();
        drop(unused);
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
        let (is_own, mut own_uses) = (|other: &Use| Arc::ptr_eq(&other.queue, own), 0);
        for other in uses.iter() {
            if is_own(other) {
                own_uses += 1;
            } else if other.conflicts(&bytes, writes) {
                self.follow(other)?;
            }
        }
        if let Some(same) =
            uses.iter_mut().find(|other| is_own(other) && other.bytes == bytes && other.writes == writes)
        {
            (same.number, same.end, same.after_kernel) = (self.number, None, true);
            return Ok(());
        } else if own_uses >= if own_uses == uses.len() { MAX_USES } else { MAX_USES_IF_SHARED } {
            for other in uses.extract_if(.., |other| is_own(other)) {
                (bytes, writes) =
                    (bytes.start.min(other.bytes.start)..bytes.end.max(other.bytes.end), writes | other.writes);
            }
        }
        uses.push(Use { queue: own.clone(), number: self.number, bytes, writes, end: None, after_kernel: true });
        Ok(())
    }

    /// Keeps peer memory until this work has been waited for.
    pub fn reach(&mut self, memory: &PeerMemory) {
        let State { capture, reached, .. } = &mut *self.state;
        let reached = capture.as_mut().map_or(reached, |capture| &mut capture.reached);
        match reached.iter_mut().find(|(known, _)| Arc::ptr_eq(&known.0, &memory.0)) {
            Some((_, last)) => *last = self.number,
            None => reached.push((memory.clone(), self.number)),
        }
    }

    /// Queues a copy or a fill, and marks its end, or else records it.
    ///
    /// # Safety
    /// This has accessed all the memory that it uses, whose lists of uses these are.
    pub unsafe fn transfer(&mut self, node: Node, allocations: &[&Mutex<Vec<Use>>]) -> Result<()> {
        if let Some(capture) = &mut self.state.capture {
            capture.nodes.push(node);
            return Ok(());
        }
        // SAFETY: `access` keeps the memory alive, and orders every other use.
        unsafe { node.queue(&*self.queue.raw) }.and_then(|()| self.mark_end(allocations))
    }

    /// Whether following all of `uses` would make this stream wait for a kernel that it does not already.
    pub fn would_wait(&self, uses: &[Use]) -> bool {
        uses.iter().any(|other| {
            let is_followed = |upstream: &Upstream| {
                upstream.queue.as_ptr() == Arc::as_ptr(&other.queue) && upstream.reached >= other.number
            };
            let is_brief = other.end.is_some() && !other.after_kernel;
            !(other.is_over()
                || Arc::ptr_eq(&other.queue, self.queue)
                || is_brief
                || self.state.upstream.iter().any(is_followed))
        })
    }

    /// Marks where this work ends, once it is queued, so that other streams need not wait for what comes after it.
    ///
    /// That costs an event, which a launch cannot afford.
    pub fn mark_end(&self, allocations: &[&Mutex<Vec<Use>>]) -> Result<()> {
        let end: Arc<dyn RawEvent> = self.queue.raw.record(false)?.into();
        let after_kernel = self.state.last_kernel > self.queue.completed.load(SeqCst)
            || self.state.upstream.iter().any(|upstream| upstream.unchecked);
        for uses in allocations {
            let is_this = |work: &&mut Use| work.number == self.number && Arc::ptr_eq(&work.queue, self.queue);
            uses.lock()
                .iter_mut()
                .filter(is_this)
                .for_each(|work| (work.end, work.after_kernel) = (Some(end.clone()), after_kernel));
        }
        Ok(())
    }

    /// Waits for work on another stream. If its end is not marked, that means all that is queued there.
    fn follow(&mut self, Use { queue, number, end, after_kernel, .. }: &Use) -> Result<()> {
        let reached = queue.submitted();
        match end {
            _ if self.upstream(queue).reached >= *number => Ok(()),
            // Nothing before it can have failed, so there is no failure to look for.
            Some(end) if !after_kernel => self.queue.raw.wait(&**end),
            Some(end) => self.wait(queue, &**end, *number),
            None => self.wait(queue, &*queue.raw.record(false)?, reached),
        }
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
        self.queue.submitted.store(self.number, Ordering::Release);
    }
}
