//! The work that may not have ended, in the order in which it was queued, with what each piece
//! depends on.

use super::reports::Reports;
use super::writers::{Writer, Writers};
use super::{Cause, StreamId, Streams, Taint, WorkId, is_settled};
use crate::Error;
use crate::backend::Fault;
use crate::thread::Thread;
use crate::touch::{Effect, Touch};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// With fewer entries than this, the log is not looked through for settled work.
const MIN_COMPACTED: usize = 4096;
/// Work that reads more runs of settled writers than this has them forgotten.
const MAX_SETTLED_RUNS: usize = 8;

/// Is told if a launch fails, for a [`Resource`](crate::Resource) that must pass that on.
///
/// It may be called more than once, from any thread, and with the device's record of failures
/// locked. So it must not use the device, or drop a buffer.
pub trait Observer: Send + Sync {
    /// The launch has failed or is spoiled. It may have yet to start.
    fn failed(&self) {}
    /// Its kernel, which has started, has panicked or is about to learn that it is spoiled.
    fn stopping(&self, _cause: &Error) {}
}

/// A piece of work is a `Work`, and the entries that follow it.
enum Entry {
    Work(Work),
    /// It reads what this wrote.
    Source(WorkId),
    /// It reads what these sharers write.
    SharedSource(u64),
    Target(Range<u64>),
    /// It is one of these sharers.
    Sharer(u64),
    Observer(Arc<dyn Observer>),
}

/// A launch, a copy or a fill, and what has become of it.
pub struct Work {
    id: WorkId,
    /// If it is a launch.
    ticket: Option<u32>,
    thread: Thread,
    talks_to_host: bool,
    cause: Option<Arc<Cause>>,
    /// Whether it has failed for a reason outside it, which its kernel can learn only from the
    /// host.
    is_spoiled: bool,
}

impl Work {
    pub fn new(id: WorkId, ticket: Option<u32>, thread: Thread) -> Self {
        Self {
            id,
            ticket,
            thread,
            talks_to_host: false,
            cause: None,
            is_spoiled: false,
        }
    }

    pub fn talking_to_host(self, talks_to_host: bool) -> Self {
        Self {
            talks_to_host,
            ..self
        }
    }
}

/// Failures that have just come to light.
#[derive(Default)]
pub struct Findings {
    /// By stream and ticket.
    pub errors: FxHashMap<(StreamId, u32), Error>,
    /// The simulator's. One counts unless its launch has panicked.
    pub faults: FxHashMap<(StreamId, u32), Fault>,
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty() && self.faults.is_empty()
    }

    /// The failure of this launch itself, if it has just had its first. `known` is the one that it
    /// had before.
    fn take(&mut self, stream: StreamId, ticket: u32, known: Option<&Cause>) -> Option<Error> {
        const TRAPPED: &str = "it then trapped, since other threads would have waited for ever: on a GPU the CUDA \
                               context is lost, and this process can no longer use the card";
        let fault = self.faults.remove(&(stream, ticket));
        let has_trapped = fault.as_ref().is_some_and(|fault| fault.is_trap);
        match (self.errors.remove(&(stream, ticket)), known) {
            (Some(panic), _) => Some(if has_trapped {
                panic.line(TRAPPED)
            } else {
                panic
            }),
            (None, Some(known)) => {
                if has_trapped {
                    let mut error = known.error.lock();
                    *error = error.clone().line(TRAPPED);
                }
                None
            }
            (None, None) => fault.map(|fault| fault.error),
        }
    }
}

#[derive(Default)]
pub struct Log {
    entries: Vec<Entry>,
    /// How many entries make it time to drop those of settled work.
    limit: usize,
    groups: u64,
    has_had_failure: bool,
}

/// The rest of the books.
type Others<'a> = (&'a Streams, &'a mut Writers, &'a mut Reports);

fn earlier(a: Option<Arc<Cause>>, b: &Arc<Cause>) -> Option<Arc<Cause>> {
    a.filter(|a| a.order <= b.order).or_else(|| Some(b.clone()))
}

fn is_same_work(_: &Entry, next: &Entry) -> bool {
    !matches!(next, Entry::Work(_))
}

impl Log {
    pub fn has_had_failure(&self) -> bool {
        self.has_had_failure
    }

    /// Drops the work that has settled.
    pub fn compact(&mut self, streams: &Streams) {
        let mut is_kept = false;
        self.entries.retain(|entry| {
            if let Entry::Work(work) = entry {
                is_kept = !is_settled(streams, work.id);
            }
            is_kept
        });
        self.limit = (2 * self.entries.len()).max(MIN_COMPACTED);
    }

    /// Gives the index of its first entry.
    #[inline(always)]
    fn begin(&mut self, work: Work, streams: &Streams) -> usize {
        if self.entries.len() >= self.limit {
            self.compact(streams);
        }
        self.entries.push(Entry::Work(work));
        self.entries.len() - 1
    }

    /// Lists the writers of some memory as sources, and gives the first cause if any of it is
    /// spoiled.
    #[inline(always)]
    fn read(
        &mut self,
        addresses: &Range<u64>,
        streams: &Streams,
        writers: &mut Writers,
    ) -> Option<Arc<Cause>> {
        let mut cause = None;
        let mut settled_runs = 0;
        for (_, writer) in writers.within(addresses.clone()) {
            match writer {
                Writer::Work(work) if is_settled(streams, *work) => settled_runs += 1,
                Writer::Work(work) => self.entries.push(Entry::Source(*work)),
                Writer::Sharers(group) => self.entries.push(Entry::SharedSource(*group)),
                Writer::Spoiled(taint) => cause = earlier(cause, &taint.cause),
            }
        }
        if settled_runs > MAX_SETTLED_RUNS {
            let is_over = |writer: &Writer| matches!(writer, Writer::Work(work) if is_settled(streams, *work));
            writers.update(addresses.clone(), |writer| is_over(writer).then_some(None));
        }
        cause
    }

    /// Notes that the work which starts at this entry depends on a known failure.
    fn spoil(&mut self, start: usize, cause: &Arc<Cause>, reports: &mut Reports) {
        let Entry::Work(work) = &mut self.entries[start] else {
            unreachable!("work starts there")
        };
        work.cause = Some(cause.clone());
        work.is_spoiled = true;
        reports.add(work.id, work.thread, cause, None);
    }

    /// Tells whether it is known to be spoiled.
    pub fn add<'a>(
        &mut self,
        work: Work,
        touches: impl Iterator<Item = &'a Touch> + Clone,
        observers: &[Arc<dyn Observer>],
        (streams, writers, reports): Others,
    ) -> bool {
        let id = work.id;
        let start = self.begin(work, streams);
        let mut cause = None;
        for touch in touches
            .clone()
            .filter(|touch| touch.effect != Effect::Overwrite)
        {
            if let Some(found) = self.read(&touch.addresses, streams, writers) {
                cause = earlier(cause, &found);
            }
        }
        let mut spoils_sharers = false;
        for Touch { addresses, effect } in touches.filter(|touch| touch.effect != Effect::Read) {
            let writer = match effect {
                Effect::Share => {
                    let group = self.group_of(addresses, writers);
                    self.entries
                        .extend([Entry::SharedSource(group), Entry::Sharer(group)]);
                    spoils_sharers |= cause.is_some();
                    Writer::Sharers(group)
                }
                _ => Writer::Work(id),
            };
            let spoiled = cause
                .clone()
                .map(|cause| Writer::Spoiled(Taint { cause, by: id }));
            writers.set(addresses.clone(), spoiled.or(Some(writer)));
            self.entries.push(Entry::Target(addresses.clone()));
        }
        self.entries
            .extend(observers.iter().cloned().map(Entry::Observer));
        let Some(cause) = cause else { return false };
        self.spoil(start, &cause, reports);
        observers.iter().for_each(|observer| observer.failed());
        if spoils_sharers {
            self.compact(streams);
            self.spread(Findings::default(), writers, reports);
        }
        true
    }

    /// The launches that share this memory already, or else a new group.
    fn group_of(&mut self, addresses: &Range<u64>, writers: &Writers) -> u64 {
        let known = writers
            .within(addresses.clone())
            .find_map(|(_, writer)| match writer {
                Writer::Sharers(group) => Some(*group),
                _ => None,
            });
        known.unwrap_or_else(|| {
            self.groups += 1;
            self.groups
        })
    }

    pub fn add_copy(
        &mut self,
        work: Work,
        to: u64,
        from: Range<u64>,
        (streams, writers, reports): Others,
    ) {
        let moved = |address: u64| address - from.start + to;
        let id = work.id;
        let start = self.begin(work, streams);
        if let Some(cause) = self.read(&from, streams, writers) {
            self.spoil(start, &cause, reports);
        }
        let runs = writers.within(from.clone()).filter_map(|(run, writer)| {
            let writer = match writer {
                Writer::Work(work) if is_settled(streams, *work) => return None,
                Writer::Work(work) => Writer::Work(*work),
                Writer::Sharers(_) => Writer::Work(id),
                Writer::Spoiled(taint) => Writer::Spoiled(Taint {
                    by: id,
                    ..taint.clone()
                }),
            };
            Some((moved(run.start)..moved(run.end), writer))
        });
        let runs: Vec<_> = runs.collect();
        writers.set(to..moved(from.end), None);
        for (run, writer) in runs {
            writers.set(run, Some(writer));
        }
        self.entries.push(Entry::Target(to..moved(from.end)));
    }

    /// Fails the launches that talk to the host and may not have ended.
    pub fn abandon(&mut self, cause: &Arc<Cause>, (streams, writers, reports): Others) {
        self.compact(streams);
        for index in 0..self.entries.len() {
            if let Entry::Work(work) = &self.entries[index]
                && work.talks_to_host
            {
                self.spoil(index, cause, reports);
            }
        }
        self.spread(Findings::default(), writers, reports);
    }

    /// Fails these launches, and spoils all that depends on them.
    pub fn spread(&mut self, mut found: Findings, writers: &mut Writers, reports: &mut Reports) {
        self.has_had_failure = true;
        let mut failed = FxHashMap::<WorkId, Arc<Cause>>::default();
        let mut groups = FxHashMap::<u64, Taint>::default();
        // A sharer can spoil those that were queued before it, so a pass that spoils a group is
        // followed by another.
        loop {
            let spoiled_groups = groups.len();
            for entries in self.entries.chunk_by_mut(is_same_work) {
                let [Entry::Work(work), rest @ ..] = entries else {
                    continue;
                };
                let comes_later = |by: WorkId| {
                    by.stream == work.id.stream
                        && (by.number, by.step) >= (work.id.number, work.id.step)
                };
                let sources = rest.iter().filter_map(|entry| match entry {
                    Entry::Source(source) => failed.get(source),
                    Entry::SharedSource(group) => groups
                        .get(group)
                        .filter(|taint| !comes_later(taint.by))
                        .map(|taint| &taint.cause),
                    _ => None,
                });
                let source = sources.fold(None, earlier);
                work.is_spoiled |= source.is_some();
                let inherited = source.iter().fold(work.cause.clone(), earlier);
                let was_inherited = inherited.is_some();
                let mut own = work
                    .ticket
                    .and_then(|ticket| found.take(work.id.stream, ticket, inherited.as_deref()));
                let Some(cause) = inherited.or_else(|| Some(Cause::new(own.take()?))) else {
                    continue;
                };
                let has_panicked = own.is_some() || !was_inherited;
                if work.cause.replace(cause.clone()).is_none() || own.is_some() {
                    reports.add(work.id, work.thread, &cause, own);
                }
                failed.insert(work.id, cause.clone());
                for entry in &*rest {
                    match entry {
                        Entry::Sharer(group) => {
                            _ = groups.entry(*group).or_insert(Taint {
                                cause: cause.clone(),
                                by: work.id,
                            })
                        }
                        Entry::Observer(observer) => {
                            observer.failed();
                            if has_panicked {
                                observer.stopping(&cause.error.lock());
                            }
                        }
                        _ => {}
                    }
                }
                for entry in &*rest {
                    let Entry::Target(addresses) = entry else {
                        continue;
                    };
                    writers.update(addresses.clone(), |writer| {
                        let cause = match writer {
                            Writer::Work(writer) => failed.get(writer)?,
                            Writer::Sharers(group) => &groups.get(group)?.cause,
                            Writer::Spoiled(_) => return None,
                        };
                        Some(Some(Writer::Spoiled(Taint {
                            cause: cause.clone(),
                            by: work.id,
                        })))
                    });
                }
            }
            if groups.len() == spoiled_groups {
                return;
            }
        }
    }

    /// Takes the tickets from a stream's last launches, which will never run.
    pub fn void_tickets(&mut self, stream: StreamId, launches: u32) {
        let tickets = self
            .entries
            .iter_mut()
            .rev()
            .filter_map(|entry| match entry {
                Entry::Work(Work {
                    id,
                    ticket: ticket @ Some(_),
                    ..
                }) if id.stream == stream => Some(ticket),
                _ => None,
            });
        tickets
            .take(launches as usize)
            .for_each(|ticket| *ticket = None);
    }

    /// For a running kernel: whether its launch is spoiled, and whether a later one on its stream
    /// is.
    ///
    /// The launch's own panic does not count. Its threads see that for themselves, and those that
    /// ask at their start must agree.
    pub fn verdict(&self, stream: StreamId, ticket: u32) -> (bool, bool) {
        let mut is_any_later = false;
        for entries in self.entries.chunk_by(is_same_work).rev() {
            let [Entry::Work(work), rest @ ..] = entries else {
                continue;
            };
            if work.id.stream != stream {
                continue;
            } else if work.ticket != Some(ticket) {
                is_any_later |= work.is_spoiled;
                continue;
            }
            let Some(cause) = work.cause.as_ref().filter(|_| work.is_spoiled) else {
                break;
            };
            for entry in rest {
                if let Entry::Observer(observer) = entry {
                    observer.stopping(&cause.error.lock());
                }
            }
            return (true, is_any_later);
        }
        (false, is_any_later)
    }

    /// The first cause of the launches that have failed and are not known to have ended.
    pub fn unsettled_cause(&self, streams: &Streams) -> Option<Arc<Cause>> {
        let causes = self.entries.iter().filter_map(|entry| match entry {
            Entry::Work(work) if !is_settled(streams, work.id) => work.cause.as_ref(),
            _ => None,
        });
        causes.fold(None, earlier)
    }
}
