//! How a kernel reports to the host. The runtime reads what this writes.

use crate::{Dim3, block_idx, exit_thread, thread_idx};
use std::ptr;
use warpsmith_core::probe::function_item;
use warpsmith_core::{MAX_MESSAGE_WORDS, TypeRef, intrinsics};
use warpsmith_macros::{device, ptx};

/// How many words of printed messages may start in a stream's log between two waits.
pub const LOG_WORDS: usize = 1 << 20;
/// The function whose panic means that a wait timed out.
pub const TIMEOUT_FUNCTION: &str = "check_waiting";

/// The hidden last parameter of every kernel.
#[device]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Context {
    pub status: *mut Status,
    /// In pinned memory, so that the host can see that all is well without a copy.
    pub record: *mut PanicRecord,
    /// It has room for one whole message after `LOG_WORDS`. Null unless the kernel prints.
    pub log: *mut u64,
    /// In nanoseconds; 0 for none.
    pub timeout: u64,
    /// Tells the host whose messages these are.
    pub kernel: u64,
}

// SAFETY: it is five 8-byte fields, with no padding.
unsafe impl bytemuck::NoUninit for Context {}

/// A stream's state, in device memory.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Status {
    pub aborted: u64,
    pub logged_words: u64,
    pub dropped_messages: u64,
}

/// The first panic on a stream.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PanicRecord {
    /// Never 0 once it is written.
    pub kernel: u64,
    pub block: Dim3,
    pub thread: Dim3,
    /// The message's number, and its words.
    pub words: [u64; MAX_MESSAGE_WORDS + 1],
}

pub(crate) fn function(name: &str) -> Option<TypeRef> {
    match name {
        "report_panic" => Some(function_item(report_panic, report_panic as *const ())),
        "print" => Some(function_item(print, print as *const ())),
        _ => None,
    }
}

#[device]
fn context() -> Context {
    intrinsics::launch_context(ptr::null())
}

/// # Safety
/// `counter` is in global memory.
#[device]
unsafe fn count(counter: *mut u64, amount: u64) -> u64 {
    let before: u64;
    // SAFETY: the caller vouches for the address.
    unsafe {
        ptx!("atom.relaxed.gpu.global.add.u64 {}, [{}], {};", out(reg) before, in(global) counter, in(reg) amount, options(divergent))
    };
    before
}

/// The thread ends after this. It does not trap, since that would destroy the context for the whole process.
#[device]
fn report_panic(message: &[u64]) {
    let Context { status, record, kernel, .. } = context();
    // SAFETY: the runtime keeps both alive, and only the first thread to fail writes the record.
    unsafe {
        if count(&raw mut (*status).aborted, 1) == 0 {
            ((*record).kernel, (*record).block, (*record).thread) = (kernel, block_idx(), thread_idx());
            #[unroll]
            for (index, word) in message.iter().enumerate() {
                (*record).words[index] = *word;
            }
        }
    }
}

#[device]
fn print(message: &[u64]) {
    let Context { status, log, kernel, .. } = context();
    // SAFETY: the runtime keeps both alive, and the counter gives each message a part of the log to itself.
    unsafe {
        let start = count(&raw mut (*status).logged_words, message.len() as u64) as usize;
        if start >= LOG_WORDS {
            count(&raw mut (*status).dropped_messages, 1);
            return;
        }
        *log.add(start) = kernel << 32 | message[0];
        #[unroll]
        for (index, word) in message.iter().enumerate().skip(1) {
            *log.add(start + index) = *word;
        }
    }
}

/// Whether a kernel on this stream has panicked.
#[device]
pub(crate) fn has_failed() -> bool {
    let status = context().status;
    let aborted: u64;
    // SAFETY: the runtime keeps the status alive.
    unsafe {
        ptx!("ld.relaxed.gpu.global.u64 {}, [{}];", out(reg) aborted, in(global) &raw const (*status).aborted, options(divergent))
    };
    aborted != 0
}

/// The slow path of a wait. `deadline` starts as 0.
#[device]
pub(crate) fn check_waiting(deadline: &mut u64) {
    let timeout = context().timeout;
    if has_failed() {
        exit_thread();
    } else if timeout != 0 {
        let now: u64;
        // SAFETY: this reads a register.
        unsafe { ptx!("mov.u64 {}, %globaltimer;", out(reg) now, options(nomem, divergent)) };
        if *deadline == 0 {
            *deadline = now.saturating_add(timeout);
        }
        assert!(now <= *deadline, "a wait lasted longer than the launch's timeout");
    }
}
