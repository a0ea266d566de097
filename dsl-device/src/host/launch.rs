//! What a kernel shares with the runtime: its hidden parameter, its stream's status, and the log of
//! what it prints.

use super::failure;
use crate::Dim3;
use crate::sync::atomic::{Atomic, Relaxed};
use std::ptr;
use warpsmith_core::probe::function_item;
use warpsmith_core::{MAX_MESSAGE_WORDS, TypeRef, intrinsics};
use warpsmith_macros::device;

/// How many words of printed messages may start in a stream's log between two waits.
pub const LOG_WORDS: usize = 1 << 20;
/// The function that records a panic.
pub const PANIC_FUNCTION: &str = "record_panic";
/// The function whose panic means that a wait timed out.
pub const TIMEOUT_FUNCTION: &str = "time_out_if";

/// Set in a message's number if it is that of a `Reporter` instead.
pub const REPORTED: u64 = 1 << 63;

/// A launch's *ticket* tells it from the others on its stream. Those in graphs are counted apart,
/// and have this bit.
pub const IN_GRAPH: u32 = 1 << 31;

/// The hidden last parameter of every kernel. Callers of exported kernels make one too, so its form
/// is fixed.
#[device]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Context {
    pub status: *mut Status,
    /// The ring of a [`Mailbox`], or without the runtime just room for one panic.
    pub panics: *mut u64,
    /// How many launches have failed on the device. Null without the runtime.
    pub failures: *mut u32,
    /// In nanoseconds; 0 for none.
    pub timeout: u64,
    /// The kernel's number, which is never 0, above the ticket. In a graph the ticket counts from
    /// `Status::replayed`.
    pub launch: u64,
}

// SAFETY: it is five 8-byte fields, with no padding.
unsafe impl bytemuck::NoUninit for Context {}

/// A stream's state, in device memory.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Status {
    /// The `Context::launch` that has last failed.
    pub failed: u64,
    /// How many launches its graphs have made, before the one that is running.
    pub replayed: u32,
    /// One more than a count of failures that the host has found to spoil none of the stream's
    /// launches.
    pub cleared: u32,
    /// The `Context::launch` whose failure the host can last be sure to know of.
    pub recorded: u64,
    /// The address of its log, once a kernel that prints is launched. It has room for one whole
    /// message after `LOG_WORDS`.
    pub log: u64,
    /// `Context::failures` leads to that of the device's own stream.
    pub failures: u32,
    pub unused: u32,
    pub logged_words: u64,
    pub dropped_messages: u64,
}

/// How many words of panics may wait in a [`Mailbox`]. An index out of bounds takes eight.
pub const RING_WORDS: usize = 8000;
/// The most words that one panic takes.
pub const MAX_PANIC_WORDS: usize = PANIC_HEADER_WORDS + 1 + MAX_MESSAGE_WORDS;
pub const PANIC_HEADER_WORDS: usize = size_of::<PanicHeader>() / 8;

/// Where a stream's kernels talk to the host, in pinned memory. Each field is written by one side.
#[device]
#[repr(C)]
pub struct Mailbox {
    /// The address of a word of the device's, in pinned memory, which a kernel sets once it has
    /// written here.
    pub bell: u64,
    /// How many words kernels have put in the ring.
    pub written: u64,
    /// How many of those the host has read.
    pub read: u64,
    /// A kernel asks whether its launch is spoiled: the count of failures from bit 34 up, and its
    /// ticket.
    pub question: u64,
    /// The same, with one of the `ANSWER`s.
    pub answer: u64,
    /// Each panic starts at `written % RING_WORDS`, and does not wrap.
    pub ring: [u64; RING_WORDS + MAX_PANIC_WORDS],
}

/// How many words of a mailbox come before its ring.
pub const RING_START: usize = std::mem::offset_of!(Mailbox, ring) / 8;

/// The launch has failed, or depends on one that has.
pub const ANSWER_SPOILED: u64 = 1 << 32;
/// It does not, but a later launch on its stream does.
pub const ANSWER_SOUND: u64 = 2 << 32;
/// Neither does.
pub const ANSWER_ALL_SOUND: u64 = 3 << 32;

/// What comes before a panic's message in the ring.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PanicHeader {
    pub ticket: u32,
    pub kernel: u32,
    pub block: Dim3,
    pub thread: Dim3,
    /// Of the message, with its number.
    pub words: u64,
}

pub(crate) fn function(name: &str) -> Option<TypeRef> {
    macro_rules! among {
        ($($name:pat => $function:path,)*) => {
            match name {
                $($name => Some(function_item($function, $function as *const ())),)*
                _ => None,
            }
        };
    }
    among! {
        "report_panic" => failure::report_panic,
        "report_linked_panic" => super::linked::report_linked_panic,
        "enter_kernel" => failure::enter_kernel,
        "exit_if_spoiled" => failure::exit_if_spoiled,
        "leave_kernel" => failure::leave_kernel,
        "print" => print,
    }
}

#[device]
pub(crate) fn context() -> Context {
    intrinsics::launch_context(ptr::null())
}

#[device]
fn print(message: &[u64]) {
    let Context { status, launch, .. } = context();
    // SAFETY: the runtime keeps both alive, and the counter gives each message a part of the log to
    // itself.
    unsafe {
        let start = Atomic::from_mut(&mut (*status).logged_words)
            .fetch_add(message.len() as u64, Relaxed) as usize;
        if start >= LOG_WORDS {
            Atomic::from_mut(&mut (*status).dropped_messages).red_add(1, Relaxed);
            return;
        }
        let log = (*status).log as usize as *mut u64;
        *log.add(start) = launch >> 32 << 32 | message[0];
        #[unroll]
        for (index, word) in message.iter().enumerate().skip(1) {
            *log.add(start + index) = *word;
        }
    }
}
