//! How a kernel reports to the host. The runtime reads what this writes.

use crate::atomic::{Atomic, Relaxed, Release, System};
use crate::{Dim3, block_idx, clock, exit_if_failed, exit_thread, register_slice, thread_idx, words};
use std::marker::PhantomData;
use std::ptr;
use warpsmith_core::probe::function_item;
use warpsmith_core::{MAX_MESSAGE_WORDS, Pod, TypeRef, intrinsics};
use warpsmith_macros::{device, ptx};

/// How many words of printed messages may start in a stream's log between two waits.
pub const LOG_WORDS: usize = 1 << 20;
/// The function that records a panic.
pub const PANIC_FUNCTION: &str = "report_panic";
/// The function whose panic means that a wait timed out.
pub const TIMEOUT_FUNCTION: &str = "time_out_if";

/// Set in a message's number if it is that of a [`Reporter`] instead.
pub const REPORTED: u64 = 1 << 63;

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
    /// Whether the kernel went on to trap.
    pub traps: u64,
    /// The message's number, and its words.
    pub words: [u64; MAX_MESSAGE_WORDS + 1],
}

pub(crate) fn function(name: &str) -> Option<TypeRef> {
    match name {
        PANIC_FUNCTION => Some(function_item(report_panic, report_panic as *const ())),
        "enter_counting_kernel" => Some(function_item(enter_counting_kernel, enter_counting_kernel as *const ())),
        "print" => Some(function_item(print, print as *const ())),
        _ => None,
    }
}

#[device]
fn context() -> Context {
    intrinsics::launch_context(ptr::null())
}

/// # Safety
/// `word` is in the status or the record.
#[device]
unsafe fn atomic(word: *mut u64) -> &'static Atomic<u64> {
    // SAFETY: the runtime keeps both alive.
    Atomic::from_mut(unsafe { &mut *word })
}

/// The thread ends after this. If it can, it does not trap, since that destroys the context for the whole process.
#[device]
fn report_panic(message: &[u64]) {
    let Context { status, record, kernel, .. } = context();
    // SAFETY: the runtime keeps both alive, and only the first thread to fail writes the record.
    unsafe {
        if atomic(&raw mut (*status).aborted).fetch_add(1, Relaxed) == 0 {
            ((*record).block, (*record).thread) = (block_idx(), thread_idx());
            #[unroll]
            for (index, word) in message.iter().enumerate() {
                (*record).words[index] = *word;
            }
            if intrinsics::counts_threads() {
                (*record).traps = 1;
            }
            // A host that sees the failure also sees what this thread sent it before.
            atomic(&raw mut (*record).kernel).scoped(System).store(kernel, Release);
        }
    }
    trap_if_others_would_hang();
}

/// Lets a kernel fail with an error of your own, which the host turns into an `Error`. `KernelError::reporter` gives it.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Reporter<E>(u64, PhantomData<E>);

impl<E> Reporter<E> {
    #[doc(hidden)]
    pub fn numbered(number: usize) -> Self {
        const { assert!(size_of::<E>() <= 8 * MAX_MESSAGE_WORDS, "a kernel's error can take 512 bytes") };
        Self(REPORTED | number as u64, PhantomData)
    }
}

#[device]
impl<E: Pod> Reporter<E> {
    /// Ends this thread and fails the launch, as a panic does.
    pub fn fail(self, error: E) -> ! {
        let (halves, message) = (words::of(error), register_slice(0, 1 + size_of::<E>().div_ceil(8)));
        message[0] = self.0;
        #[unroll]
        for (index, half) in halves.iter().enumerate() {
            message[1 + index / 2] |= u64::from(*half) << (index % 2 * 32);
        }
        report_panic(message);
        exit_thread()
    }
}

/// A kernel that would have to trap in order to give up does not start after another's failure.
#[device]
pub(crate) fn enter_counting_kernel() {
    if has_failed() {
        exit_thread();
    }
}

#[device]
fn trap_if_others_would_hang() {
    if intrinsics::counts_threads() {
        // SAFETY: it is in the record.
        let recorded = unsafe { atomic(&raw mut (*context().record).kernel) }.scoped(System);
        // A trap stops the thread that is writing the record too.
        while recorded.load(Relaxed) == 0 {}
        // SAFETY: it ends the kernel.
        unsafe { ptx!("trap;", options(divergent)) };
    }
}

/// Ends this thread because another has failed.
#[device]
pub(crate) fn give_up() -> ! {
    trap_if_others_would_hang();
    exit_thread()
}

#[device]
fn print(message: &[u64]) {
    let Context { status, log, kernel, .. } = context();
    // SAFETY: the runtime keeps both alive, and the counter gives each message a part of the log to itself.
    unsafe {
        let start = atomic(&raw mut (*status).logged_words).fetch_add(message.len() as u64, Relaxed) as usize;
        if start >= LOG_WORDS {
            atomic(&raw mut (*status).dropped_messages).red_add(1, Relaxed);
            return;
        }
        *log.add(start) = kernel << 32 | message[0];
        #[unroll]
        for (index, word) in message.iter().enumerate().skip(1) {
            *log.add(start + index) = *word;
        }
    }
}

/// Whether a kernel on this stream has panicked since the host last waited for it. It costs a load from global memory.
#[device]
pub fn has_failed() -> bool {
    // SAFETY: it is in the status.
    unsafe { atomic(&raw mut (*context().status).aborted) }.load(Relaxed) != 0
}

/// The slow path of a wait. `deadline` starts as 0.
#[device]
pub(crate) fn check_waiting(deadline: &mut u64) {
    let timeout = timeout();
    exit_if_failed();
    if timeout != 0 {
        let now = clock::nanoseconds();
        if *deadline == 0 {
            *deadline = now.saturating_add(timeout);
        }
        time_out_if(now > *deadline);
    }
}

/// In nanoseconds; 0 for none.
#[device]
pub(crate) fn timeout() -> u64 {
    context().timeout
}

#[device]
pub(crate) fn time_out_if(is_late: bool) {
    assert!(!is_late, "a wait lasted longer than the launch's timeout");
}
