//! Brings a stream's panics and prints back to the host.

use crate::backend::{Backend, Location, RawPinned, RawStream};
use crate::queue::Queue;
use crate::{Error, ErrorKind, Result, cache, kernel_error};
use parking_lot::Mutex;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use warpsmith_core::{MAX_MESSAGE_WORDS, Output};
use warpsmith_device::launch::{Context, LOG_WORDS, PanicRecord, REPORTED, Status, TIMEOUT_FUNCTION};

/// The memory through which the kernels on one stream report.
pub struct Channel {
    status: u64,
    record: Box<dyn RawPinned>,
    /// 0 until a kernel that prints is launched.
    log: AtomicU64,
    /// Whether such a kernel has been launched since the log was last read.
    printed: AtomicBool,
    /// The number of the last work that is known to have ended well, or that a failure was reported for.
    accounted: AtomicU64,
    /// For each failure that has been reported, the numbers of the work that it may have been in.
    failures: Mutex<Vec<RangeInclusive<u64>>>,
    /// One that was taken from the backend and not yet reported.
    fault: Mutex<Option<Error>>,
}

/// The first of some errors, which mentions the others.
pub fn first_error(results: impl Iterator<Item = Result<()>>) -> Result<()> {
    let errors = results.filter_map(Result::err);
    let mention = |first: Error, other: Error| match first.to_string().contains(&other.to_string()) {
        true => first,
        false => first.line(format_args!("also, on another stream, {other}")),
    };
    errors.reduce(mention).map_or(Ok(()), Err)
}

fn no_room() -> Error {
    Error::new(ErrorKind::OutOfMemory, "there is no memory left for a stream's reports").help("drop some buffers")
}

impl Channel {
    pub fn new(backend: &dyn Backend, stream: &dyn RawStream) -> Result<Self> {
        let record = backend.pinned(size_of::<PanicRecord>())?.ok_or_else(no_room)?;
        let (status, (log, printed, accounted, failures, fault)) =
            (stream.allocate(size_of::<Status>(), true)?.ok_or_else(no_room)?, Default::default());
        Ok(Self { status, record, log, printed, accounted, failures, fault })
    }

    /// Only once the stream's kernels have finished, since they may write the record.
    pub fn free(&self, stream: &dyn RawStream) {
        // These fail only if the context is lost, which every later call reports.
        let _ = [self.status, self.log.load(SeqCst)]
            .map(|address| if address == 0 { Ok(()) } else { stream.free(address) });
    }

    pub fn failures(&self) -> u64 {
        self.failures.lock().len() as u64
    }

    /// Whether the work with this number may have been cut short by a failure.
    pub fn is_spoiled(&self, stream: &dyn RawStream, number: u64) -> bool {
        (number > self.accounted.load(SeqCst) && self.has_failed(stream))
            || self.failures.lock().iter().any(|numbers| numbers.contains(&number))
    }

    /// Gives the panic behind the driver's error, if a kernel trapped after one.
    pub fn explain(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Fault {
            return error;
        }
        // SAFETY: the context is lost, so no kernel is running that could write it.
        let record = unsafe { self.record.host().cast::<PanicRecord>().read() };
        match panic_error(&record) {
            Some(panic) if record.traps != 0 => panic,
            Some(panic) => panic.line(format_args!("then, {error}")),
            None => error,
        }
    }

    /// The hidden parameter for a launch. The caller holds the queue's lock.
    pub fn context(&self, stream: &dyn RawStream, kernel: u32, prints: bool, timeout: u64) -> Result<Context> {
        if prints {
            if self.log.load(SeqCst) == 0 {
                self.log.store(
                    stream.allocate((LOG_WORDS + MAX_MESSAGE_WORDS) * size_of::<u64>(), false)?.ok_or_else(no_room)?,
                    SeqCst,
                );
            }
            self.printed.store(true, SeqCst);
        }
        let [status, record, log] =
            [self.status, self.record.address(), self.log.load(SeqCst)].map(|address| address as *mut u8);
        Ok(Context { status: status.cast(), record: record.cast(), log: log.cast(), timeout, kernel: kernel.into() })
    }

    /// Notes that a launch which prints, and has had its context, is queued again.
    pub fn note_printing(&self) {
        self.printed.store(true, SeqCst);
    }

    /// Whether there is a failure to report.
    pub fn has_failed(&self, stream: &dyn RawStream) -> bool {
        let mut fault = self.fault.lock();
        *fault = fault.take().or_else(|| stream.take_fault());
        fault.is_some() || self.has_panicked()
    }

    fn has_panicked(&self) -> bool {
        // SAFETY: the record starts with this word, and a kernel writes it in one piece.
        unsafe { AtomicU64::from_ptr(self.record.host().as_ptr().cast()) }.load(SeqCst) != 0
    }

    /// Prints the log if the stream has `finished` or failed, and gives the failure. The next kernel starts afresh.
    pub fn collect(&self, queue: &Queue, finished: bool) -> Result<()> {
        let completed = queue.completed();
        if !self.has_failed(&*queue.raw) {
            self.accounted.fetch_max(completed, SeqCst);
            if !(self.printed.load(SeqCst) && (finished || queue.raw.is_idle()?)) {
                return Ok(());
            }
        }
        let _no_launches = queue.state.lock();
        let submitted = queue.submitted();
        queue.raw.synchronize().map_err(|error| self.explain(error))?;
        queue.note_completed(submitted);
        if self.has_failed(&*queue.raw) {
            self.failures.lock().push(self.accounted.load(SeqCst) + 1..=submitted);
        }
        self.accounted.fetch_max(submitted, SeqCst);
        // The backend holds a second fault only if work went on after the first.
        let fault = self.fault.lock().take().into_iter().chain(queue.raw.take_fault()).reduce(|first, _| first);
        // SAFETY: no kernel is running that could write it.
        let record = unsafe { self.record.host().cast::<PanicRecord>().replace(bytemuck::Zeroable::zeroed()) };
        let output = if self.printed.swap(false, SeqCst) { self.print(&*queue.raw) } else { Ok(()) };
        queue.raw.zero(self.status, size_of::<Status>())?;

        panic_error(&record).or(fault).map_or(output, Err)
    }

    fn print(&self, stream: &dyn RawStream) -> Result<()> {
        let mut status = [Status::default()];
        download(stream, self.status, &mut status)?;
        let [Status { logged_words, dropped_messages, .. }] = status;
        let mut log = vec![0u64; (logged_words as usize).min(LOG_WORDS + MAX_MESSAGE_WORDS)];
        download(stream, self.log.load(SeqCst), &mut log)?;

        let mut at = 0;
        while at < log.len().min(LOG_WORDS) {
            let Some(message) =
                cache::artifact(log[at] >> 32).and_then(|artifact| artifact.message(log[at] as u32 as usize))
            else {
                break;
            };
            let text = message.render(&log[at + 1..]);
            if message.output == Some(Output::Stderr) {
                eprint!("{text}")
            } else {
                print!("{text}")
            }
            at += 1 + message.words;
        }
        if dropped_messages > 0 {
            let megabytes = (LOG_WORDS * size_of::<u64>()) >> 20;
            eprintln!(
                "warpsmith: {dropped_messages} more messages did not fit in the stream's {megabytes} MiB log; print less between waits"
            );
        }
        Ok(())
    }
}

fn download<T: bytemuck::Pod>(stream: &dyn RawStream, address: u64, into: &mut [T]) -> Result<()> {
    if !into.is_empty() {
        // SAFETY: the channel's memory is at least this long, and the wait below keeps `into` borrowed.
        unsafe { stream.copy(Location::Host(into.as_mut_ptr().cast()), Location::Device(address), size_of_val(into)) }?;
    }
    stream.synchronize()
}

fn panic_error(&PanicRecord { kernel, block, thread, traps, words }: &PanicRecord) -> Option<Error> {
    let artifact = cache::artifact(kernel)?;
    let error = if words[0] & REPORTED != 0 {
        kernel_error::read(words[0] & !REPORTED, &words[1..])?
    } else {
        let Some(message) = artifact.message(words[0] as usize) else {
            let message = format!("kernel `{}` panicked in block {block}, thread {thread}", artifact.name);
            return Some(Error::new(ErrorKind::Panic, message).in_thread(block, thread, &[]));
        };
        let timed_out = message.trace.first().is_some_and(|frame| frame.function == TIMEOUT_FUNCTION);
        let (name, text) = (artifact.name, message.render(&words[1..]));
        let kind = if timed_out { ErrorKind::Timeout } else { ErrorKind::Panic };
        let error = Error::new(kind, format!("kernel `{name}` panicked in block {block}, thread {thread}: {text}"));
        error.in_thread(block, thread, &message.trace)
    };
    Some(match traps {
        0 => error,
        _ => error.line(
            "it has barriers that count their threads, so it then trapped: on a GPU the CUDA context is lost, and this \
             process can no longer use the card",
        ),
    })
}
