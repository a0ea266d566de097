//! A ring's pinned memory, as each side sees it.
//!
//! Entries are numbered by *tickets*, which wrap. Each 8-byte word of a slot holds 4 bytes of its
//! entry beside the ticket, so a reader knows word by word whether it has this lap's entry. No flag
//! has to follow the data across the bus, and nothing can tear. Two words make a *piece*, which is
//! one access. All slots' first pieces lie together, then their second, so that a warp's accesses
//! coalesce.
//!
//! Every word has writers on one side only, since the two sides' read-modify-writes are not atomic
//! together.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use warpsmith_core::Pod;
use warpsmith_device::atomic::{Atomic, System};
use warpsmith_device::resource::{LINE_WORDS, Line, Owned};
use warpsmith_device::words;
use warpsmith_macros::{device, ptx};
use warpsmith_runtime::{AsStream, Error, ErrorKind, PinnedBuffer, Result};

const MAX_CAPACITY: usize = 1 << 24;
const MAX_ENTRY_BYTES: usize = 256;
/// The first ticket. It wraps soon, so that every ring exercises that.
pub const FIRST_TICKET: u32 = 0u32.wrapping_sub(100);

/// A ticket in the high half of a word, and data or a state in the low.
#[device]
pub fn pack(ticket: u32, low: u32) -> u64 {
    u64::from(ticket) << 32 | u64::from(low)
}

#[device]
pub fn unpack(word: u64) -> (u32, u32) {
    ((word >> 32) as u32, word as u32)
}

#[device]
fn pieces<T>() -> usize {
    size_of::<T>().div_ceil(8)
}

/// What each side tells the other, at the start of the memory.
#[device]
#[repr(C)]
pub struct Notices {
    pub from_host: Line<Atomic<u64, System>>,
    pub from_device: Line<Atomic<u64, System>>,
}

const NOTICE_WORDS: usize = 2 * LINE_WORDS;

#[derive(Debug)]
pub struct HostSlots<T> {
    pub memory: Arc<PinnedBuffer<u64>>,
    /// All of that, whose address it would take a virtual call to ask for.
    words: *const [AtomicU64],
    /// One less than the number of slots, which is a power of two.
    mask: u32,
    entry: PhantomData<fn(T) -> T>,
}

// SAFETY: its pointer is to atomics that it keeps alive.
unsafe impl<T> Send for HostSlots<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for HostSlots<T> {}

#[device]
#[derive(Debug)]
pub struct DeviceSlots<T> {
    notices: Owned<Notices>,
    pieces: Owned<[u64; 2]>,
    receipts: Owned<Atomic<u64, System>>,
    mask: u32,
    entry: PhantomData<T>,
}

/// With `receipts`, each slot also has a word for the ticket that was last read from it.
pub fn allocate<T: Pod>(
    on: &impl AsStream,
    capacity: usize,
    receipts: bool,
) -> Result<(DeviceSlots<T>, HostSlots<T>)> {
    let refuse = |message| Err(Error::new(ErrorKind::InvalidArgument, message));
    if !(1..=MAX_CAPACITY).contains(&capacity) {
        return refuse(format!(
            "a ring holds 1 to {MAX_CAPACITY} entries, and this one asks for {capacity}"
        ));
    } else if !(1..=MAX_ENTRY_BYTES).contains(&size_of::<T>()) {
        let name = std::any::type_name::<T>();
        let bytes = size_of::<T>();
        return refuse(format!(
            "a ring's entry has 1 to {MAX_ENTRY_BYTES} bytes, and `{name}` has {bytes}"
        ));
    }
    let slots = capacity.next_power_of_two();
    let entry_words = 2 * pieces::<T>() * slots;
    let memory = on
        .as_stream()
        .device()
        .pinned::<u64>(NOTICE_WORDS + entry_words + usize::from(receipts) * slots)?;
    let start = memory.as_device_ptr();
    let mask = slots as u32 - 1;
    // SAFETY: these are the memory's three parts, and the resource attaches it.
    let (notices, first_piece, first_receipt) = unsafe {
        (
            Owned::new(start),
            Owned::new(start.wrapping_add(NOTICE_WORDS)),
            Owned::new(start.wrapping_add(NOTICE_WORDS + entry_words)),
        )
    };

    // As if a lap of entries had already gone through.
    let host = HostSlots {
        words: std::ptr::slice_from_raw_parts(memory.as_host_ptr().cast(), memory.len()),
        memory: Arc::new(memory),
        mask,
        entry: PhantomData,
    };
    for ticket in (1..=slots as u32).map(|back| FIRST_TICKET.wrapping_sub(back)) {
        host.write(ticket, &T::zeroed());
        if receipts {
            host.receipt(ticket).store(ticket.into(), Ordering::Relaxed);
        }
    }
    Ok((
        DeviceSlots {
            notices,
            pieces: first_piece,
            receipts: first_receipt,
            mask,
            entry: PhantomData,
        },
        host,
    ))
}

impl<T> HostSlots<T> {
    fn words(&self) -> &[AtomicU64] {
        // SAFETY: it is the whole buffer, which both sides only access atomically.
        unsafe { &*self.words }
    }

    pub fn own_notice(&self) -> &AtomicU64 {
        &self.words()[0]
    }

    pub fn device_notice(&self) -> &AtomicU64 {
        &self.words()[LINE_WORDS]
    }

    /// The word with an entry's 4 bytes number `index`.
    fn word(&self, ticket: u32, index: usize) -> &AtomicU64 {
        let piece = index / 2 * (self.mask as usize + 1) + (ticket & self.mask) as usize;
        &self.words()[NOTICE_WORDS + 2 * piece + index % 2]
    }

    pub fn receipt(&self, ticket: u32) -> &AtomicU64 {
        &self.words()[NOTICE_WORDS
            + 2 * pieces::<T>() * (self.mask as usize + 1)
            + (ticket & self.mask) as usize]
    }
}

impl<T: Pod> HostSlots<T> {
    pub fn write(&self, ticket: u32, entry: &T) {
        let mut chunks = bytemuck::bytes_of(entry).chunks(4);
        for index in 0..2 * pieces::<T>() {
            let mut data = [0; 4];
            let chunk = chunks.next().unwrap_or_default();
            data[..chunk.len()].copy_from_slice(chunk);
            self.word(ticket, index)
                .store(pack(ticket, u32::from_le_bytes(data)), Ordering::Release);
        }
    }

    /// The entry with this ticket, if all of it is there.
    #[inline(always)]
    pub fn read(&self, ticket: u32) -> Option<T> {
        let mut entry = T::zeroed();
        let mut chunks = bytemuck::bytes_of_mut(&mut entry).chunks_mut(4);
        for index in 0..2 * pieces::<T>() {
            let (found, data) = unpack(self.word(ticket, index).load(Ordering::Acquire));
            if found != ticket {
                return None;
            }
            let chunk = chunks.next().unwrap_or_default();
            chunk.copy_from_slice(&data.to_le_bytes()[..chunk.len()]);
        }
        Some(entry)
    }
}

#[device]
impl<T: Pod> DeviceSlots<T> {
    pub fn notices(&self) -> &Notices {
        self.notices.get()
    }

    fn piece(&self, ticket: u32, index: usize) -> *mut [u64; 2] {
        self.pieces
            .as_ptr()
            .wrapping_add(index * (self.mask as usize + 1) + (ticket & self.mask) as usize)
    }

    /// # Safety
    /// The memory was allocated with receipts.
    pub unsafe fn receipt(&self, ticket: u32) -> &Atomic<u64, System> {
        // SAFETY: there is one for each slot.
        unsafe { &*self.receipts.as_ptr().add((ticket & self.mask) as usize) }
    }

    /// Only the last piece is released, and it goes first, so that its fence has no other to wait
    /// for.
    pub fn write(&self, ticket: u32, entry: T) {
        let data = words::of(entry);
        #[unroll]
        for (index, pair) in data.chunks(2).enumerate().rev() {
            let piece = [
                pack(ticket, pair[0]),
                pack(ticket, pair.get(1).copied().unwrap_or(0)),
            ];
            // SAFETY: it is an aligned piece of the ring, whose words both sides only access
            // atomically.
            unsafe {
                ptx!(
                    "st{}.sys.global.v2.b64 [{}], {};",
                    const if index + 1 == pieces::<T>() { ".release" } else { ".relaxed" },
                    in(global) self.piece(ticket, index), in(reg) piece,
                    options(divergent),
                )
            };
        }
    }

    /// The entry with this ticket, if all of it is there. Only the last load acquires, so all cross
    /// the bus at once.
    pub fn read(&self, ticket: u32) -> Option<T> {
        let data = words::zeroed::<T>();
        let mut whole = true;
        #[unroll]
        for (index, pair) in data.chunks_mut(2).enumerate() {
            let piece: [u64; 2];
            // SAFETY: as for `write`.
            unsafe {
                ptx!(
                    "ld{}.sys.global.v2.b64 {}, [{}];",
                    const if index + 1 == pieces::<T>() { ".acquire" } else { ".relaxed" },
                    out(reg) piece, in(global) self.piece(ticket, index),
                    options(divergent),
                )
            };
            #[unroll]
            for (part, word) in pair.iter_mut().zip(piece) {
                let found;
                (found, *part) = unpack(word);
                whole &= found == ticket;
            }
        }
        whole.then_some(words::read(data))
    }
}
