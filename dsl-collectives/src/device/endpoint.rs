//! The half of a communicator that its kernels use: where its peers' regions are, and its mailbox.

use super::call::Call;
use super::failure::Failure;
use super::mailbox::Mailbox;
use super::region::{Geometry, Header};
use crate::MAX_RANKS;
use warpsmith_device::Reporter;
use warpsmith_device::atomic::{Acquire, Atomic, Relaxed, Release, System};
use warpsmith_device::resource::Owned;
use warpsmith_macros::device;

/// One rank of a communicator, as its kernels see it.
#[device]
pub struct Endpoint {
    /// Among the ranks of its host, which are all that its kernels know. They call this its rank.
    pub place: u32,
    pub rank: u32,
    pub rank_count: u32,
    /// The rank at each place.
    pub names: [u16; MAX_RANKS],
    pub geometry: Geometry,
    /// In nanoseconds.
    pub timeout: u64,
    pub own: Owned<Header>,
    pub regions: [Owned<Header>; MAX_RANKS],
    pub mailbox: Owned<Mailbox>,
    pub reporter: Reporter<Failure>,
}

#[device]
impl Endpoint {
    pub fn place(&self) -> usize {
        self.place as usize
    }

    pub fn places(&self) -> usize {
        self.geometry.ranks as usize
    }

    pub fn channel_count(&self) -> usize {
        self.geometry.channels as usize
    }

    /// The rank so many places before this one, for at most a whole turn.
    pub fn behind(&self, hops: u32) -> u32 {
        if hops <= self.place {
            self.place - hops
        } else {
            self.place + self.geometry.ranks - hops
        }
    }

    pub fn region(&self) -> *mut Header {
        self.own.as_ptr()
    }

    pub fn header(&self) -> &Header {
        self.own.get()
    }

    pub fn peer(&self, rank: u32) -> *mut Header {
        self.regions[rank as usize % MAX_RANKS].as_ptr()
    }

    /// A failure of this rank's, with no cause yet.
    pub fn failure(&self, call: Call) -> Failure {
        Failure::new(self.place(), self.names, call, self.timeout)
    }

    pub fn has_notice(&self) -> bool {
        // SAFETY: the host only touches it atomically.
        Atomic::from_mut(unsafe { &mut (*self.mailbox.as_ptr()).has_notice })
            .scoped(System)
            .load(Acquire)
            != 0
    }

    fn has_told_host(&self) -> bool {
        // SAFETY: the host only touches it atomically.
        Atomic::from_mut(unsafe { &mut (*self.mailbox.as_ptr()).has_failed })
            .scoped(System)
            .load(Acquire)
            != 0
    }

    /// Why it is broken, if an earlier kernel has found that or a host has said it.
    pub fn told(&self) -> Option<Failure> {
        let mailbox = self.mailbox.as_ptr();
        let is_own = self.has_told_host();
        // SAFETY: neither changes once its flag is set.
        (is_own || self.has_notice()).then(|| unsafe {
            *if is_own {
                &raw const (*mailbox).failure
            } else {
                &raw const (*mailbox).notice
            }
        })
    }

    /// # Safety
    /// One thread of a kernel calls it.
    pub unsafe fn tell_host(&self, failure: Failure) {
        if !self.has_told_host() {
            // SAFETY: the host reads the failure only after the flag.
            unsafe {
                (*self.mailbox.as_ptr()).failure = failure;
                Atomic::from_mut(&mut (*self.mailbox.as_ptr()).has_failed)
                    .scoped(System)
                    .store(1, Release);
            }
        }
    }

    /// Shows the host that it has entered or left a stage between hosts.
    ///
    /// # Safety
    /// One thread of a kernel calls it.
    pub unsafe fn count_crossing(&self) {
        // SAFETY: no other kernel uses the count, and the host only reads its copy atomically.
        unsafe {
            let count = self.header().crossings.fetch_add(1, Relaxed) + 1;
            Atomic::from_mut(&mut (*self.mailbox.as_ptr()).crossings)
                .scoped(System)
                .store(count, Relaxed);
        }
    }
}
