//! From one CPU thread to many GPU threads.
//!
//! A receiver takes a ticket from a counter in device memory, polls that ticket's slot, and leaves
//! a *receipt*. Receivers finish in any order, so the host waits for the receipt of the very entry
//! whose room it needs.

use super::slots::{self, DeviceSlots, FIRST_TICKET, HostSlots, pack, unpack};
use crate::Disconnected;
use crate::link::{BROKEN, CLOSED, KernelLink, Link, OPEN, check_open, parting_state};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use warpsmith_core::{HostOnly, Pod};
use warpsmith_device::atomic::{Atomic, Relaxed};
use warpsmith_device::resource::Owned;
use warpsmith_device::{Spin, exit_if_failed, spin_until};
use warpsmith_macros::device;
use warpsmith_runtime::{AsStream, Buffer, ErrorKind, Launch, PinnedBuffer, Resource, Result};

/// Asking whether the ring is closed takes a trip across the bus, in which an entry would be
/// missed.
const POLLS_PER_QUESTION: u32 = 16;

/// The host's end of a ring to the device. Its thread spins while it waits.
#[derive(Debug)]
pub struct HostSender<T> {
    slots: HostSlots<T>,
    capacity: u32,
    /// The next ticket to write.
    tail: u32,
    link: Link,
}

/// The kernels' end of a ring from the host. They take it by `&`, and their launches may overlap.
#[device]
#[derive(Debug)]
pub struct DeviceReceiver<T> {
    slots: DeviceSlots<T>,
    /// The next ticket that no thread has taken.
    head: Owned<Atomic<u32>>,
    owner: HostOnly<(Buffer<u32>, Arc<PinnedBuffer<u64>>, KernelLink)>,
}

/// A ring from the host to GPU threads, with room for `capacity` entries: at most 2²⁴, of at most
/// 256 bytes.
///
/// It takes about twice their size in pinned memory. This waits for the stream.
pub fn to_device<T: Pod>(
    on: &impl AsStream,
    capacity: usize,
) -> Result<(HostSender<T>, DeviceReceiver<T>)> {
    let (slots, host_slots) = slots::allocate(on, capacity, true)?;
    let (kernel_link, link) = Link::new("ring");
    let memory = on.as_stream().upload(&[FIRST_TICKET])?;
    // SAFETY: the buffer holds the word, and `attach` keeps it alive.
    let head = unsafe { Owned::new(memory.as_device_ptr()) };
    let owner = HostOnly((memory, host_slots.memory.clone(), kernel_link));
    let sender = HostSender {
        slots: host_slots,
        capacity: capacity as u32,
        tail: FIRST_TICKET,
        link,
    };
    Ok((sender, DeviceReceiver { slots, head, owner }))
}

// SAFETY: its pointers are into the two buffers that it attaches.
unsafe impl<T: Pod> Resource for DeviceReceiver<T> {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        let (head, slots, link) = &self.owner.0;
        // Which entries a kernel gets depends on those that the others have taken.
        launch.share(head)?;
        launch.read(slots)?;
        link.attach(launch)
    }
}

#[device]
impl<T: Pod> DeviceReceiver<T> {
    /// Waits for the next entry, which no other thread gets. It ends or times out as `spin_until`
    /// does.
    ///
    /// Each waiting thread polls across the bus, so let few wait at a time: one to a block, say.
    ///
    /// # Errors
    /// If the ring is closed and has no more.
    pub fn recv(&self) -> std::result::Result<T, Disconnected> {
        let ticket = self.head.get().fetch_add(1, Relaxed);
        let mut spin = Spin::new();
        let mut polls = 0;
        loop {
            if let Some(entry) = self.slots.read(ticket) {
                self.leave_receipt(ticket);
                return Ok(entry);
            }
            polls = (polls + 1) % POLLS_PER_QUESTION;
            if polls == 0 {
                self.check_coming(ticket)?;
            }
            spin.again();
        }
    }

    /// Like [`Self::recv`], but gives `None` at once if there is no entry that no other thread is
    /// waiting for. Then it also does what `exit_if_failed` does.
    pub fn try_recv(&self) -> std::result::Result<Option<T>, Disconnected> {
        let head = self.head.get();
        let mut ticket = head.load(Relaxed);
        loop {
            let entry = self.slots.read(ticket);
            let next = ticket.wrapping_add(entry.is_some().into());
            match (head.compare_exchange(ticket, next, Relaxed, Relaxed), entry) {
                (Err(now), _) => ticket = now,
                (Ok(_), None) => {
                    exit_if_failed();
                    return self.check_coming(ticket).map(|()| None);
                }
                (Ok(_), Some(_)) => {
                    self.leave_receipt(ticket);
                    return Ok(entry);
                }
            }
        }
    }

    /// Makes the host's sends fail, and ends the waits of the other receivers.
    pub fn close(&self) {
        exit_if_failed();
        self.slots
            .notices()
            .from_device
            .0
            .store(CLOSED.into(), Relaxed);
    }

    /// Lets a GPU thread play the host's side, so that the simulator can check both. It has `sent`
    /// entries so far.
    #[doc(hidden)]
    pub fn send_as_host(&self, sent: u32, capacity: u32, entry: T) {
        let tail = FIRST_TICKET.wrapping_add(sent);
        let oldest = tail.wrapping_sub(capacity);
        // SAFETY: `to_device` asked for receipts.
        spin_until(|| unsafe { self.slots.receipt(oldest) }.load(Relaxed) == u64::from(oldest));
        self.slots.write(tail, entry);
    }

    /// It needs no release: the slot's words were seen to be this ticket's, so they were read
    /// before the next lap's.
    fn leave_receipt(&self, ticket: u32) {
        // SAFETY: `to_device` asked for receipts.
        unsafe { self.slots.receipt(ticket) }.store(ticket.into(), Relaxed);
    }

    /// Fails if the entry with this ticket will never be sent.
    fn check_coming(&self, ticket: u32) -> std::result::Result<(), Disconnected> {
        let notices = self.slots.notices();
        let (end, host_state) = unpack(notices.from_host.0.load(Relaxed));
        let own = notices.from_device.0.load(Relaxed);
        if ticket.wrapping_sub(end).cast_signed() >= 0 {
            check_open(host_state)?;
        }
        check_open(unpack(own).1)
    }
}

impl<T: Pod> HostSender<T> {
    fn room(&self) -> Result<Option<()>> {
        if self.slots.device_notice().load(Ordering::Relaxed) == u64::from(CLOSED) {
            return Err(self.link.closed_by_kernel());
        }
        let oldest = self.tail.wrapping_sub(self.capacity);
        Ok((self.slots.receipt(oldest).load(Ordering::Relaxed) == u64::from(oldest)).then_some(()))
    }

    /// Writes an entry if room was found. Otherwise tells the kernels that are left of a failure.
    fn put(&mut self, entry: &T, room: Result<()>) -> Result<()> {
        let outcome = room.and_then(|()| self.link.check());
        match &outcome {
            Ok(()) => {
                self.slots.write(self.tail, entry);
                self.tail = self.tail.wrapping_add(1);
            }
            Err(error) if error.kind() == ErrorKind::PeerFailed => self.end(BROKEN),
            Err(_) => {}
        }
        outcome
    }

    /// Sends an entry, once there is room.
    ///
    /// # Errors
    /// `ErrorKind::Closed` or `ErrorKind::PeerFailed`, if no kernel will receive any more.
    pub fn send(&mut self, entry: T) -> Result<()> {
        self.put(&entry, self.link.wait(None, || self.room()))
    }

    /// Like [`Self::send`], but gives an `ErrorKind::Timeout` after this long.
    pub fn send_timeout(&mut self, entry: T, timeout: Duration) -> Result<()> {
        self.put(&entry, self.link.wait(Some(timeout), || self.room()))
    }

    /// [`Self::send`] if there is room now. If not, the inner result gives the entry back.
    pub fn try_send(&mut self, entry: T) -> Result<Result<(), T>> {
        self.link
            .poll(|| self.room())
            .transpose()
            .map_or(Ok(Err(entry)), |room| self.put(&entry, room).map(Ok))
    }

    /// Closes the ring, as dropping this does. The entries that were sent are still delivered.
    pub fn close(self) {}
}

impl<T> HostSender<T> {
    /// Says that no more entries will come, and why, unless that has been said.
    fn end(&self, state: u32) {
        let notice = self.slots.own_notice();
        if unpack(notice.load(Ordering::Relaxed)).1 == OPEN {
            notice.store(pack(self.tail, state), Ordering::Release);
        }
    }
}

impl<T> Drop for HostSender<T> {
    fn drop(&mut self) {
        self.end(parting_state());
    }
}
