//! The failures that waits have yet to return.
//!
//! Each thread that waits for failed work is told once. The report is kept until the thread that
//! queued the work has been told, or has ended and some other has.

use super::{Cause, StreamId, WorkId};
use crate::thread::Thread;
use crate::{Error, Result};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// How many other failures an error spells out.
const MAX_MENTIONS: usize = 8;

/// Work that one thread has queued on one stream, and that has failed for one cause.
struct Report {
    numbers: RangeInclusive<u64>,
    owner: Thread,
    cause: Arc<Cause>,
    /// The failure of its own that spoiled work has had.
    consequence: Option<Error>,
    told: Vec<Thread>,
}

#[derive(Default)]
pub struct Reports(FxHashMap<StreamId, Vec<Report>>);

/// What one call is to return.
#[derive(Default)]
pub struct Told {
    causes: Vec<Arc<Cause>>,
    consequences: Vec<Error>,
}

impl Reports {
    pub fn add(
        &mut self,
        work: WorkId,
        owner: Thread,
        cause: &Arc<Cause>,
        consequence: Option<Error>,
    ) {
        let reports = self.0.entry(work.stream).or_default();
        match reports.last_mut() {
            Some(last)
                if Arc::ptr_eq(&last.cause, cause)
                    && last.owner == owner
                    && last.told.is_empty()
                    && consequence.is_none() =>
            {
                last.numbers =
                    work.number.min(*last.numbers.start())..=work.number.max(*last.numbers.end());
            }
            _ => {
                let numbers = work.number..=work.number;
                reports.push(Report {
                    numbers,
                    owner,
                    cause: cause.clone(),
                    consequence,
                    told: Vec::new(),
                });
            }
        }
    }

    /// Adds a fault that was not a launch's, for the stream's next wait.
    pub fn add_stray(&mut self, stream: StreamId, cause: &Arc<Cause>) {
        self.add(
            WorkId {
                stream,
                number: 0,
                step: 0,
            },
            Thread::NONE,
            cause,
            None,
        );
    }

    pub fn has_any(&self, stream: StreamId) -> bool {
        self.0.contains_key(&stream)
    }

    /// Tells this thread of a stream's work with these numbers, or only of that which has failed
    /// for one cause.
    pub fn tell(
        &mut self,
        stream: StreamId,
        numbers: RangeInclusive<u64>,
        only: Option<&Arc<Cause>>,
    ) -> Told {
        let (first, number) = numbers.into_inner();
        let mut told = Told::default();
        let Some(reports) = self.0.get_mut(&stream) else {
            return told;
        };
        let thread = Thread::current();
        reports.retain_mut(|report| {
            if !report.told.is_empty() && !report.owner.is_running() {
                return false;
            } else if *report.numbers.start() > number
                || *report.numbers.end() < first
                || report.told.contains(&thread)
                || only.is_some_and(|cause| !Arc::ptr_eq(cause, &report.cause))
            {
                return true;
            }
            told.causes.push(report.cause.clone());
            told.consequences.extend(report.consequence.clone());
            if *report.numbers.end() > number {
                if report.owner == thread {
                    report.numbers = number + 1..=*report.numbers.end();
                }
                return true;
            }
            report.told.push(thread);
            report.owner != thread
        });
        if reports.is_empty() {
            self.0.remove(&stream);
        }
        told
    }

    /// Counts this thread as told of the failures that `is_handled`.
    pub fn dismiss(&mut self, stream: StreamId, is_handled: &dyn Fn(&Error) -> bool) {
        let causes = self
            .0
            .get(&stream)
            .into_iter()
            .flatten()
            .map(|report| report.cause.clone());
        let handled: Vec<_> = causes
            .filter(|cause| is_handled(&cause.error.lock()))
            .collect();
        for cause in handled {
            _ = self.tell(stream, 0..=u64::MAX, Some(&cause)).into_result();
        }
    }

    /// Whether a thread has yet to be told of this cause, in work that it has queued on this
    /// stream.
    pub fn owes(&self, stream: StreamId, cause: &Arc<Cause>) -> bool {
        let mut reports = self.0.get(&stream).into_iter().flatten();
        reports.any(|report| {
            Arc::ptr_eq(&report.cause, cause)
                && (report.told.is_empty() || report.owner.is_running())
        })
    }

    pub fn untold(&mut self) -> Told {
        let reports = self
            .0
            .values()
            .flatten()
            .filter(|report| !report.cause.is_told.load(SeqCst));
        Told {
            causes: reports.map(|report| report.cause.clone()).collect(),
            consequences: Vec::new(),
        }
    }
}

impl Told {
    pub fn and(mut self, other: Self) -> Self {
        self.causes.extend(other.causes);
        self.consequences.extend(other.consequences);
        self
    }

    /// The first cause, which mentions the rest.
    pub fn into_result(mut self) -> Result<()> {
        self.causes.sort_by_key(|cause| cause.order);
        self.causes.dedup_by_key(|cause| cause.order);
        self.causes
            .iter()
            .for_each(|cause| cause.is_told.store(true, SeqCst));
        let mut errors = self
            .causes
            .iter()
            .map(|cause| cause.error.lock().clone())
            .chain(self.consequences);
        let Some(mut first) = errors.next() else {
            return Ok(());
        };
        for other in errors.by_ref().take(MAX_MENTIONS) {
            if !first.to_string().contains(&other.to_string()) {
                first = first.line(format_args!("also, {other}"));
            }
        }
        Err(match errors.count() {
            0 => first,
            rest => first.line(format_args!("and {rest} more launches failed")),
        })
    }
}
