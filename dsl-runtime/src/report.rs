//! Brings a stream's panics and prints back to the host.

use crate::backend::{Backend, Location, RawPinned, RawStream};
use crate::queue::Queue;
use crate::{Error, ErrorKind, Result, cache};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use warpsmith_core::{MAX_MESSAGE_WORDS, Output};
use warpsmith_device::launch::{Context, LOG_WORDS, PanicRecord, Status, TIMEOUT_FUNCTION};

/// The memory through which the kernels on one stream report.
pub struct Channel {
    status: u64,
    record: Box<dyn RawPinned>,
    /// 0 until a kernel that prints is launched.
    log: AtomicU64,
    /// Whether such a kernel has been launched since the log was last read.
    printed: AtomicBool,
    /// How many failures have been reported.
    failures: AtomicU64,
    /// One that was taken from the backend and not yet reported.
    fault: Mutex<Option<Error>>,
}

/// The first of some errors, which mentions the others.
pub fn first_error(results: impl Iterator<Item = Result<()>>) -> Result<()> {
    let errors = results.filter_map(Result::err);
    errors.reduce(|first, other| first.line(format_args!("also, on another stream, {other}"))).map_or(Ok(()), Err)
}

fn no_room() -> Error {
    Error::new(ErrorKind::OutOfMemory, "there is no memory left for a stream's reports").help("drop some buffers")
}

impl Channel {
    pub fn new(backend: &dyn Backend, stream: &dyn RawStream) -> Result<Self> {
        let record = backend.pinned(size_of::<PanicRecord>())?.ok_or_else(no_room)?;
        let (status, (log, printed, failures, fault)) =
            (stream.allocate(size_of::<Status>(), true)?.ok_or_else(no_room)?, Default::default());
        Ok(Self { status, record, log, printed, failures, fault })
    }

    /// Only once the stream's kernels have finished, since they may write the record.
    pub fn free(&self, stream: &dyn RawStream) {
        // These fail only if the context is lost, which every later call reports.
        let _ = [self.status, self.log.load(SeqCst)]
            .map(|address| if address == 0 { Ok(()) } else { stream.free(address) });
    }

    pub fn failures(&self) -> u64 {
        self.failures.load(SeqCst)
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

    /// Whether there is nothing to report.
    pub fn is_quiet(&self, stream: &dyn RawStream) -> bool {
        let mut fault = self.fault.lock();
        *fault = fault.take().or_else(|| stream.take_fault());
        fault.is_none() && !self.printed.load(SeqCst) && !self.has_panicked()
    }

    fn has_panicked(&self) -> bool {
        // SAFETY: the record starts with this word, and a kernel writes it in one piece.
        unsafe { AtomicU64::from_ptr(self.record.host().as_ptr().cast()) }.load(SeqCst) != 0
    }

    /// Prints the log if the stream has `finished` or failed, and gives the failure. The next kernel starts afresh.
    pub fn collect(&self, queue: &Queue, finished: bool) -> Result<()> {
        let mut fault = self.fault.lock().take().or_else(|| queue.raw.take_fault());
        let has_output = self.printed.load(SeqCst) && (finished || queue.raw.is_idle()?);
        if fault.is_none() && !has_output && !self.has_panicked() {
            return Ok(());
        }
        let _no_launches = queue.state.lock();
        queue.raw.synchronize()?;
        queue.note_completed(queue.submitted());
        fault = fault.into_iter().chain(queue.raw.take_fault()).next();
        // SAFETY: no kernel is running that could write it.
        let record = unsafe { self.record.host().cast::<PanicRecord>().replace(bytemuck::Zeroable::zeroed()) };
        let output = if self.printed.swap(false, SeqCst) { self.print(&*queue.raw) } else { Ok(()) };
        queue.raw.zero(self.status, size_of::<Status>())?;

        let Some(error) = panic_error(&record).or(fault) else { return output };
        self.failures.fetch_add(1, SeqCst);
        Err(error)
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
                cache::artifact(log[at] >> 32).and_then(|artifact| artifact.messages.get(log[at] as u32 as usize))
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

fn panic_error(&PanicRecord { kernel, block, thread, words }: &PanicRecord) -> Option<Error> {
    let artifact = cache::artifact(kernel)?;
    let message = artifact.messages.get(words[0] as usize)?;
    let timed_out = message.trace.first().is_some_and(|frame| frame.function == TIMEOUT_FUNCTION);
    let text = format!(
        "kernel `{}` panicked in block {block}, thread {thread}: {}",
        artifact.name,
        message.render(&words[1..])
    );
    Some(
        Error::new(if timed_out { ErrorKind::Timeout } else { ErrorKind::Panic }, text)
            .at(&message.trace)
            .in_thread(block, thread),
    )
}
