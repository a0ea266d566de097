//! Host memory that backs simulated memory.
//!
//! A host thread may use pinned memory while a kernel does, so a kernel's every load is an acquire
//! and its every store a release. On x86-64 both are plain moves.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

const ALIGN: usize = 256;

/// Zeroed bytes, aligned to 256, which the operating system backs only once they are touched.
pub struct Storage {
    owner: Owner,
    start: NonNull<u8>,
    len: usize,
}

enum Owner {
    Allocator(NonNull<u8>, Layout),
    Lender { _keeper: Box<dyn Send> },
}

// SAFETY: the storage owns its allocation, which belongs to no thread.
unsafe impl Send for Storage {}
// SAFETY: the safe methods that take `&self` reach the bytes only through atomics.
unsafe impl Sync for Storage {}

impl Storage {
    pub fn zeroed(len: usize) -> Option<Self> {
        // Asking the allocator for the alignment would trade `calloc` for a `memset` of every page.
        let layout = Layout::array::<u8>(len.checked_add(ALIGN)?).ok()?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        // SAFETY: the padding is less than the `ALIGN` spare bytes.
        let start = unsafe { allocation.add(allocation.addr().get().wrapping_neg() % ALIGN) };
        Some(Self {
            owner: Owner::Allocator(allocation, layout),
            start,
            len,
        })
    }

    /// # Safety
    /// As for [`Machine::map`](crate::Machine::map).
    pub unsafe fn lent(start: NonNull<u8>, len: usize, keeper: Box<dyn Send>) -> Self {
        Self {
            owner: Owner::Lender { _keeper: keeper },
            start,
            len,
        }
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are allocated and initialised, and borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }

    /// The `len` bytes at `offset`, if they are all inside.
    #[inline]
    pub fn span(&self, offset: i64, len: usize) -> Option<Span<'_>> {
        let offset = usize::try_from(offset)
            .ok()
            .filter(|&offset| offset <= self.len && len <= self.len - offset)?;
        Some(Span {
            // SAFETY: the offset is within the allocation, or just past it.
            start: unsafe { self.start.add(offset) },
            len,
            storage: PhantomData,
        })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Owner::Allocator(allocation, layout) = self.owner {
            // SAFETY: `zeroed` allocated this pointer with this layout.
            unsafe { alloc::dealloc(allocation.as_ptr(), layout) }
        }
    }
}

/// A range of bytes inside a [`Storage`], accessed as an array of elements of 1, 2, 4 or 8 bytes.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    start: NonNull<u8>,
    len: usize,
    storage: PhantomData<&'a Storage>,
}

/// Evaluates `$body` with `$cell` bound to the atomic integer that is one element of a span.
macro_rules! with_element {
    ($span:ident[$index:ident; $size:ident], |$cell:ident| $body:expr) => {
        with_element!($span, $index, $size, $cell, $body; 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($span:ident, $index:ident, $size:ident, $cell:ident, $body:expr; $($bytes:literal $atomic:ident),*) => {
        match $size {
            $($bytes => {
                let pointer = $span.start.as_ptr().cast::<$atomic>().wrapping_add($index);
                assert!($index < $span.len / $bytes && pointer.is_aligned());
                // SAFETY: the element is aligned and inside a live storage, whose shared accesses
                // are all atomic.
                let $cell = unsafe { &*pointer };
                $body
            })*
            _ => unreachable!("no element has {} bytes", $size),
        }
    };
}

impl Span<'_> {
    pub fn len(self) -> usize {
        self.len
    }

    pub fn as_ptr(self) -> *mut u8 {
        self.start.as_ptr()
    }

    #[inline(always)]
    pub fn load(self, index: usize, size: usize) -> u64 {
        with_element!(self[index; size], |cell| cell.load(Acquire) as _)
    }

    /// Returns whether the value changed.
    #[inline(always)]
    pub fn store(self, index: usize, size: usize, value: u64) -> bool {
        with_element!(self[index; size], |cell| {
            let old = cell.load(Relaxed) as _;
            cell.store(value as _, Release);
            differ(old, value, size)
        })
    }

    /// Returns the old value, and whether the new one differs.
    pub fn update(self, index: usize, size: usize, update: impl Fn(u64) -> u64) -> (u64, bool) {
        let mut new = 0;
        let old: u64 = with_element!(self[index; size], |cell| {
            cell.update(SeqCst, SeqCst, |old| {
                new = update(old as _);
                new as _
            }) as _
        });
        (old, differ(old, new, size))
    }
}

/// Whether two words differ in their low `size` bytes.
#[inline]
fn differ(a: u64, b: u64, size: usize) -> bool {
    (a ^ b) << (64 - 8 * size) != 0
}
