//! Dekker's lock for two parties, which needs no read-modify-write. The host and kernels both run
//! this code.

use std::sync::atomic::{self, AtomicU32, Ordering};
use warpsmith_device::atomic::{Acquire, Atomic, Relaxed, Release, SeqCst, System, fence};
use warpsmith_macros::device;

/// A word at system scope, as one side accesses it.
#[device(__unconfirmed)]
pub trait Word {
    fn get(&self) -> u32;
    fn acquire(&self) -> u32;
    fn set(&self, value: u32);
    fn release(&self, value: u32);
    /// A sequentially consistent one.
    fn fence();
}

#[device]
impl Word for Atomic<u32, System> {
    fn get(&self) -> u32 {
        self.load(Relaxed)
    }

    fn acquire(&self) -> u32 {
        self.load(Acquire)
    }

    fn set(&self, value: u32) {
        self.store(value, Relaxed);
    }

    fn release(&self, value: u32) {
        self.store(value, Release);
    }

    fn fence() {
        fence(SeqCst, System);
    }
}

impl Word for AtomicU32 {
    fn get(&self) -> u32 {
        self.load(Ordering::Relaxed)
    }

    fn acquire(&self) -> u32 {
        self.load(Ordering::Acquire)
    }

    fn set(&self, value: u32) {
        self.store(value, Ordering::Relaxed);
    }

    fn release(&self, value: u32) {
        self.store(value, Ordering::Release);
    }

    fn fence() {
        atomic::fence(Ordering::SeqCst);
    }
}

/// The parties, which index the flags.
pub const HOST: usize = 0;
pub const DEVICE: usize = 1;

/// What the holder's flag stays as, if it leaves the data halfway.
pub const POISONED: u32 = 2;

/// All zeros is unlocked.
#[device]
#[repr(C)]
pub struct Dekker<W> {
    /// Whether each party wants or holds the lock. Only that party writes it.
    pub wants: [W; 2],
    /// Which party need not give way when both want it. Only the holder writes it, and it only
    /// makes the lock fair.
    turn: W,
}

#[device]
impl<W: Word> Dekker<W> {
    /// `keep_waiting` is called after each poll that fails. Once it gives `false` it must stay so,
    /// and this then gives `false`, without the lock. So it does if the other party has poisoned
    /// it.
    pub fn lock(&self, party: usize, mut keep_waiting: impl FnMut() -> bool) -> bool {
        let mine = &self.wants[party];
        let theirs = &self.wants[1 - party];
        let has_priority = || self.turn.get() == party as u32;
        loop {
            mine.set(1);
            // Of two parties that get here at once, at least one now sees the other's flag.
            W::fence();
            loop {
                let state = theirs.acquire();
                if state == 0 {
                    return true;
                } else if state == POISONED {
                    mine.set(0);
                    return false;
                } else if !has_priority() || !keep_waiting() {
                    break;
                }
            }
            mine.set(0);
            loop {
                if !keep_waiting() {
                    return false;
                } else if has_priority() || theirs.get() != 1 {
                    break;
                }
            }
        }
    }

    pub fn unlock(&self, party: usize) {
        self.turn.set(1 - party as u32);
        self.wants[party].release(0);
    }
}
