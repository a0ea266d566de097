//! Brings what a stream's kernels print back to the host.

use crate::backend::{Location, RawStream};
use crate::failure::no_room;
use crate::{Result, cache};
use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use warpsmith_core::{MAX_MESSAGE_WORDS, Output};
use warpsmith_device::launch::{LOG_WORDS, Status};

#[derive(Default)]
pub struct Prints {
    /// 0 until a kernel that prints is launched.
    log: AtomicU64,
    /// Whether such a kernel has been launched since the log was last read.
    is_due: AtomicBool,
}

impl Prints {
    /// Gives the address of a new log, unless there is one.
    pub fn allocate(&self, stream: &dyn RawStream) -> Result<Option<u64>> {
        if self.log.load(SeqCst) != 0 {
            return Ok(None);
        }
        let bytes = (LOG_WORDS + MAX_MESSAGE_WORDS) * size_of::<u64>();
        let log = stream.allocate(bytes, false)?.ok_or_else(no_room)?;
        self.log.store(log, SeqCst);
        Ok(Some(log))
    }

    /// Notes that a kernel which prints is queued, and tells whether it is the first since the log
    /// was read.
    pub fn expect(&self) -> bool {
        !self.is_due.swap(true, SeqCst)
    }

    pub fn is_due(&self) -> bool {
        self.is_due.load(SeqCst)
    }

    pub fn free(&self, stream: &dyn RawStream) {
        if let address @ 1.. = self.log.load(SeqCst) {
            // This fails only if the context is lost, which every later call reports.
            _ = stream.free(address);
        }
    }

    /// Prints the log and empties it. The caller holds the queue's lock, and `status` is the
    /// address of the stream's.
    pub fn show(&self, stream: &dyn RawStream, status: u64) -> Result<()> {
        if !self.is_due.swap(false, SeqCst) {
            return Ok(());
        }
        let counters = status + offset_of!(Status, logged_words) as u64;
        let mut counts = [0u64; 2];
        download(stream, counters, &mut counts)?;
        stream.zero(counters, size_of_val(&counts))?;
        let [logged_words, dropped_messages] = counts;
        let mut log = vec![0u64; (logged_words as usize).min(LOG_WORDS + MAX_MESSAGE_WORDS)];
        download(stream, self.log.load(SeqCst), &mut log)?;

        let mut at = 0;
        while at < log.len().min(LOG_WORDS) {
            let Some(message) = cache::artifact(log[at] >> 32)
                .and_then(|artifact| artifact.message(log[at] as u32 as usize))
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

fn download(stream: &dyn RawStream, address: u64, into: &mut [u64]) -> Result<()> {
    if !into.is_empty() {
        // SAFETY: the stream's memory is at least this long, and the wait below keeps `into`
        // borrowed.
        unsafe {
            stream.copy(
                Location::Host(into.as_mut_ptr().cast()),
                Location::Device(address),
                size_of_val(into),
            )
        }?;
    }
    stream.synchronize()
}
