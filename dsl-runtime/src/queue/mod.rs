//! A stream's state, and the order of work between streams.
//!
//! A launch's borrows end before its kernel does. So each allocation lists the queued work that
//! uses it, and a stream that is about to conflict with another's use first waits for that stream.
//! On a single stream nothing ever waits.

pub mod capture;
pub mod core;
pub mod exit;
pub mod node;
mod prints;

use crate::backend::end::End;
use crate::backend::{Backend, Lent, Location, RawEvent, RawStream};
use crate::failure::{Addresses, Ledger, Observer, StreamId, WorkId, no_room};
use crate::thread::Thread;
use crate::{PeerMemory, Result};
use capture::Capture;
use node::Node;
use parking_lot::{Mutex, MutexGuard};
use prints::Prints;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use warpsmith_device::launch::Status;

/// With more uses than this on one stream, an allocation keeps one that covers them all.
const MAX_USES: usize = 16;
/// The same while another stream uses it too. That one may have the gaps, and would be ordered for
/// no reason.
const MAX_USES_IF_SHARED: usize = 1024;
/// With more uses than this, a reader does not look through them all.
const MANY_USES: usize = 64;

/// How much work can be queued behind a kernel that may be waiting for a peer. When the driver's
/// own queue is full it blocks, and then holds up other threads too, which may have that peer to
/// launch.
const MAX_BACKLOG: u64 = 256;
/// A stream that nothing waits for finds out how far it has got after so much work, so that the
/// ledger can forget that.
const WORK_PER_MILESTONE: u64 = 512;

pub struct Queue {
    pub raw: Box<dyn RawStream>,
    pub state: Mutex<State>,
    pub id: StreamId,
    pub ledger: Arc<Ledger>,
    /// The address of its [`Status`].
    pub status: u64,
    pub pinned: Addresses,
    pub prints: Prints,
    /// The number of the last piece of work that was queued.
    submitted: AtomicU64,
    /// The number of the last that is known to have ended.
    completed: AtomicU64,
    /// Events on both sides of each launch that may wait for a peer, oldest first. Another stream
    /// that follows earlier work waits for one of these, since it may have that peer to run.
    fences: Mutex<VecDeque<Fence>>,
    /// The number of its last work that may wait for a peer, itself or by following another stream.
    last_waiting: AtomicU64,
    /// How many `Stream`s stand for it, not counting clones.
    pub leases: AtomicUsize,
    /// Whether it is another library's.
    pub is_foreign: bool,
}

#[derive(Default)]
pub struct State {
    /// For each stream that it has waited for, how much of that one's work.
    upstream: FxHashMap<StreamId, u64>,
    /// The number of its last launch, or wait for another stream's.
    pub last_kernel: u64,
    /// Present while work is recorded instead of queued.
    pub capture: Option<Box<Capture>>,
    /// Its launches that may wait for a peer, with their numbers, oldest first.
    pub waiting: VecDeque<(u64, Arc<End>)>,
    /// The peer memory that its work uses, each with the number of the last that does.
    reached: Vec<(PeerMemory, u64)>,
    milestone: Option<Milestone>,
    /// Its work since it last looked at that, with each of a graph's nodes.
    unchecked_work: u64,
    /// Kept between launches so that they need not allocate.
    pub parameters: Vec<u8>,
    pub addresses: Vec<usize>,
    pub lent: Vec<Lent>,
    pub observers: Vec<Arc<dyn Observer>>,
    pub scratch: Vec<Range<u64>>,
}

/// An event after the work with this number, which other streams can wait for.
#[derive(Clone)]
struct Fence {
    event: Arc<dyn RawEvent>,
    number: u64,
}

/// An event after the work with this number.
struct Milestone {
    event: Box<dyn RawEvent>,
    number: u64,
}

impl State {
    /// What this thread's work goes into, if it is not queued.
    pub fn capture(&mut self) -> Option<&mut Capture> {
        self.capture
            .as_deref_mut()
            .filter(|capture| capture.takes_this_threads_work())
    }
}

/// Queued work that uses some bytes of an allocation.
pub struct Use {
    pub queue: Arc<Queue>,
    number: u64,
    bytes: Range<usize>,
    pub writes: bool,
    /// Where the work ends in its stream, if that was marked.
    end: Option<Arc<dyn RawEvent>>,
    /// Whether the marked work comes after a kernel that may not have ended.
    pub after_kernel: bool,
}

impl Use {
    pub fn is_over(&self) -> bool {
        self.number <= self.queue.completed.load(SeqCst)
    }

    /// Lets [`Self::has_run`] tell while its stream is still busy with later work.
    pub fn mark_end(&mut self) {
        self.end = self
            .end
            .take()
            .or_else(|| self.queue.raw.record(false).ok().map(Arc::from));
    }

    pub fn has_run(&self) -> bool {
        self.end
            .as_ref()
            .is_some_and(|end| end.is_complete().unwrap_or(false))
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
    exclusive: Option<MutexGuard<'a, ()>>,
}

impl Queue {
    pub fn new(
        backend: &dyn Backend,
        ledger: &Arc<Ledger>,
        raw: Box<dyn RawStream>,
        is_foreign: bool,
    ) -> Result<Arc<Self>> {
        let status = raw
            .allocate(size_of::<Status>(), false)?
            .ok_or_else(no_room)?;
        let (id, pinned) = ledger
            .open(backend, raw.key())
            .inspect_err(|_| _ = raw.free(status))?;
        let queue = Self {
            raw,
            state: Mutex::default(),
            id,
            ledger: ledger.clone(),
            status,
            pinned,
            prints: Prints::default(),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            fences: Mutex::default(),
            last_waiting: AtomicU64::new(0),
            leases: AtomicUsize::new(0),
            is_foreign,
        };
        // SAFETY: each end holds a status, and lasts until the stream's work has ended.
        unsafe {
            queue.raw.copy(
                Location::Device(status),
                Location::Device(pinned.first_status),
                size_of::<Status>(),
            )
        }?;
        Ok(Arc::new(queue))
    }

    pub fn begin(self: &Arc<Self>) -> Submission<'_> {
        let state = self.state.lock();
        Submission {
            queue: self,
            state,
            number: self.submitted() + 1,
            exclusive: None,
        }
    }

    /// Like [`Self::begin`], for a launch or a copy. It first waits while the stream has a long
    /// backlog.
    pub fn begin_work(self: &Arc<Self>) -> Submission<'_> {
        loop {
            let mut state = self.state.lock();
            let number = self.submitted() + 1;
            let is_queued = state.capture().is_none();
            let Some((_, end)) = state
                .waiting
                .pop_front_if(|(first, _)| is_queued && number - *first > MAX_BACKLOG)
            else {
                return Submission {
                    queue: self,
                    state,
                    number,
                    exclusive: None,
                };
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

    /// Notes that its work has ended up to this number, and so finds that work's failures.
    pub fn note_completed(&self, number: u64) {
        self.ledger.current().settle(self.id, number);
        self.completed.fetch_max(number, SeqCst);
    }

    /// Whether nothing stands for it, its work has finished, and it has no failure to report. This
    /// shows what it printed.
    pub fn is_spare(&self) -> bool {
        let number = self.submitted();
        if self.leases.load(SeqCst) != 0 || !self.raw.is_idle().unwrap_or(false) {
            return false;
        }
        self.note_completed(number);
        let has_reports = self.ledger.lock().has_reports(self.id);
        !has_reports && self.show_prints().is_ok()
    }

    /// Waits for its work, and gives the number of the last.
    pub fn finish(&self) -> Result<u64> {
        let number = self.submitted();
        // The ledger catches up while the device works.
        drop(self.ledger.lock());
        self.raw.synchronize()?;
        self.note_completed(number);
        let unused: Vec<_> = self
            .state
            .lock()
            .reached
            .extract_if(.., |(_, last)| *last <= number)
            .collect();
        drop(unused);
        Ok(number)
    }

    /// Gives it a log, before its first launch of a kernel that prints. The caller holds its lock.
    pub fn open_log(&self) -> Result<()> {
        let Some(log) = self.prints.allocate(&*self.raw)? else {
            return Ok(());
        };
        self.ledger.stage_log(self.id, log);
        let [to, from] = [self.status, self.pinned.first_status]
            .map(|start| Location::Device(start + offset_of!(Status, log) as u64));
        // SAFETY: each end is that field of a status.
        unsafe { self.raw.copy(to, from, size_of::<u64>()) }
    }

    /// This waits for its work, if it has printed.
    pub fn show_prints(&self) -> Result<()> {
        if !self.prints.is_due() {
            return Ok(());
        }
        let _no_launches = self.state.lock();
        self.prints.show(&*self.raw, self.status)
    }

    /// Notes an event that comes right after the work with this number.
    pub fn add_fence(&self, number: u64, event: Arc<dyn RawEvent>) {
        let mut fences = self.fences.lock();
        while fences
            .pop_front_if(|fence| fence.number <= self.completed())
            .is_some()
        {}
        fences.push_back(Fence { event, number });
    }

    /// The first fence after the work with this number.
    fn fence_after(&self, number: u64) -> Option<Fence> {
        let fences = self.fences.lock();
        fences
            .get(fences.partition_point(|fence| fence.number < number))
            .cloned()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.prints.free(&*self.raw);
        // This fails only if the context is lost, which every later call reports.
        _ = self.raw.free(self.status);
        self.ledger.close(self.id);
    }
}

impl Submission<'_> {
    pub fn work(&self) -> WorkId {
        WorkId {
            stream: self.queue.id,
            number: self.number,
            step: 0,
        }
    }

    /// Keeps out the other submissions that call this, until this one is queued and booked. It is
    /// for memory that is written without being borrowed exclusively.
    pub fn exclude_others(&mut self) {
        if self.exclusive.is_none() && self.state.capture().is_none() {
            self.exclusive = Some(self.queue.ledger.exclusive.lock());
        }
    }

    /// Marks the end of the earlier work, before this, which may wait for a peer.
    pub fn fence(&self) -> Result<()> {
        self.queue.last_waiting.store(self.number, SeqCst);
        let before = self.number - 1;
        if before > self.queue.completed()
            && self
                .queue
                .fences
                .lock()
                .back()
                .is_none_or(|last| last.number < before)
        {
            self.queue
                .add_fence(before, self.queue.raw.record(false)?.into());
        }
        Ok(())
    }

    /// Notes that this work has so many steps. Now and then that finds out how far the stream has
    /// got.
    pub fn count_work(&mut self, steps: usize) -> Result<()> {
        let State {
            milestone,
            unchecked_work,
            ..
        } = &mut *self.state;
        let number = self.number - 1;
        *unchecked_work += steps as u64;
        match milestone {
            None => {
                *milestone = Some(Milestone {
                    event: self.queue.raw.record(false)?,
                    number,
                })
            }
            Some(_) if *unchecked_work < WORK_PER_MILESTONE => {}
            Some(milestone) => {
                *unchecked_work = 0;
                if milestone.event.is_complete()? {
                    self.queue
                        .note_completed(std::mem::replace(&mut milestone.number, number));
                    self.queue.raw.record_again(&mut milestone.event)?;
                }
            }
        }
        Ok(())
    }

    /// Orders this work after any on other streams that conflicts with it, and lists it among
    /// `uses`.
    pub fn access(
        &mut self,
        uses: &Mutex<Vec<Use>>,
        mut bytes: Range<usize>,
        mut writes: bool,
    ) -> Result<()> {
        let mut uses = uses.lock();
        let own = self.queue;
        let is_own = |other: &Use| Arc::ptr_eq(&other.queue, own);
        // Among many readers, one more looks only at the writers, which come first. The list is
        // tidied as it doubles.
        if !writes && uses.len() > MANY_USES && uses.len() < uses.capacity() {
            let mut writers = uses.iter().take_while(|other| other.writes);
            writers.try_for_each(|other| {
                if !is_own(other) && other.conflicts(&bytes, false) {
                    self.follow(other)
                } else {
                    Ok(())
                }
            })?;
            uses.push(Use {
                queue: own.clone(),
                number: self.number,
                bytes,
                writes,
                end: None,
                after_kernel: true,
            });
            return Ok(());
        }
        let are_many = uses.len() > MANY_USES;
        uses.retain(|other| !other.is_over() || !are_many && is_own(other) && other.bytes == bytes);
        if are_many {
            let left = uses.len();
            uses.reserve(left);
        }
        let mut own_uses = 0;
        for other in uses.iter() {
            if is_own(other) {
                own_uses += 1;
            } else if other.conflicts(&bytes, writes) {
                self.follow(other)?;
            }
        }
        // Whatever conflicts with a use that this one has followed and covers, conflicts with this
        // one.
        if writes && own_uses < uses.len() {
            let is_covered = |other: &Use| {
                other.conflicts(&bytes, true)
                    && bytes.start <= other.bytes.start
                    && other.bytes.end <= bytes.end
            };
            uses.retain(|other| is_own(other) || !is_covered(other));
        }
        if let Some(same) = uses
            .iter_mut()
            .find(|other| is_own(other) && other.bytes == bytes && other.writes == writes)
        {
            (same.number, same.end, same.after_kernel) = (self.number, None, true);
            return Ok(());
        } else if own_uses
            >= if own_uses == uses.len() {
                MAX_USES
            } else {
                MAX_USES_IF_SHARED
            }
        {
            for other in uses.extract_if(.., |other| is_own(other)) {
                (bytes, writes) = (
                    bytes.start.min(other.bytes.start)..bytes.end.max(other.bytes.end),
                    writes | other.writes,
                );
            }
        }
        let place = if writes {
            uses.partition_point(|other| other.writes)
        } else {
            uses.len()
        };
        uses.insert(
            place,
            Use {
                queue: own.clone(),
                number: self.number,
                bytes,
                writes,
                end: None,
                after_kernel: true,
            },
        );
        Ok(())
    }

    /// Keeps peer memory until this work has been waited for.
    pub fn reach(&mut self, memory: &PeerMemory) {
        let number = self.number;
        let reached = match self.state.capture() {
            Some(capture) => &mut capture.reached,
            None => &mut self.state.reached,
        };
        match reached
            .iter_mut()
            .find(|(known, _)| Arc::ptr_eq(&known.0, &memory.0))
        {
            Some((_, last)) => *last = number,
            None => reached.push((memory.clone(), number)),
        }
    }

    /// Queues a copy or a fill, and marks its end, or else records it.
    ///
    /// # Safety
    /// This has accessed all the memory that it uses, whose lists of uses these are.
    pub unsafe fn transfer(&mut self, node: Node, allocations: &[&Mutex<Vec<Use>>]) -> Result<()> {
        if let Some(capture) = self.state.capture() {
            capture.nodes.push(node);
            return Ok(());
        }
        self.count_work(1)?;
        // SAFETY: `access` keeps the memory alive, and orders every other use.
        unsafe { node.queue(&*self.queue.raw) }?;
        if let Some(step) = node.step() {
            self.queue
                .ledger
                .lock()
                .add_step(self.work(), Thread::current(), &step);
        }
        self.mark_end(allocations)
    }

    /// Whether following all of `uses` would make this stream wait for a kernel that it does not
    /// already.
    pub fn would_wait(&self, uses: &[Use]) -> bool {
        uses.iter().any(|other| {
            let is_brief = other.end.is_some() && !other.after_kernel;
            !(other.is_over()
                || Arc::ptr_eq(&other.queue, self.queue)
                || is_brief
                || self.has_followed(other))
        })
    }

    /// Marks where this work ends, once it is queued, so that other streams need not wait for what
    /// comes after it.
    ///
    /// That costs an event, which a launch cannot afford.
    pub fn mark_end(&self, allocations: &[&Mutex<Vec<Use>>]) -> Result<()> {
        let end: Arc<dyn RawEvent> = self.queue.raw.record(false)?.into();
        let after_kernel = self.state.last_kernel > self.queue.completed.load(SeqCst);
        for uses in allocations {
            let is_this = |work: &&mut Use| {
                work.number == self.number && Arc::ptr_eq(&work.queue, self.queue)
            };
            uses.lock()
                .iter_mut()
                .filter(is_this)
                .for_each(|work| (work.end, work.after_kernel) = (Some(end.clone()), after_kernel));
        }
        Ok(())
    }

    fn has_followed(&self, other: &Use) -> bool {
        self.state
            .upstream
            .get(&other.queue.id)
            .is_some_and(|reached| *reached >= other.number)
    }

    /// Waits for work on another stream. If its end is not marked, that means all that is queued
    /// there, up to the next launch that may wait for a peer.
    fn follow(&mut self, other: &Use) -> Result<()> {
        let Use {
            queue,
            number,
            end,
            after_kernel,
            ..
        } = other;
        let reached = queue.submitted();
        // This comes first, since the right one is dropped once the use is over.
        let fence = queue.fence_after(*number);
        match end {
            _ if self.has_followed(other) || other.is_over() => Ok(()),
            Some(end) if !after_kernel => self.queue.raw.wait(&**end),
            Some(end) => self.wait(queue, &**end, *number),
            None => match fence {
                Some(fence) => self.wait(queue, &*fence.event, fence.number),
                None => self.wait(queue, &*queue.raw.record(false)?, reached),
            },
        }
    }

    /// Waits for an event that another stream recorded after its work numbered `reached`.
    pub fn wait(&mut self, other: &Arc<Queue>, event: &dyn RawEvent, reached: u64) -> Result<()> {
        if other.last_waiting.load(SeqCst) > other.completed() {
            self.fence()?;
        }
        self.queue.raw.wait(event)?;
        if !Arc::ptr_eq(other, self.queue) {
            self.state.last_kernel = self.number;
            let followed = self.state.upstream.entry(other.id).or_default();
            *followed = reached.max(*followed);
        }
        Ok(())
    }
}

impl Drop for Submission<'_> {
    fn drop(&mut self) {
        self.queue.submitted.store(self.number, Ordering::Release);
    }
}
