//! Words that the host and running kernels use at once.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use warpsmith_core::HostOnly;
use warpsmith_device::atomic::{Atomic, AtomicNumber, System};
use warpsmith_device::exit_if_failed;
use warpsmith_device::resource::Owned;
use warpsmith_macros::device;
use warpsmith_runtime::{AsStream, Error, ErrorKind, Launch, PinnedBuffer, Resource, Result};

/// Atomics in pinned memory, which host threads can load and store while kernels run. Kernels take
/// it by `&`.
///
/// Over PCIe a GPU's read-modify-write is atomic among GPU threads, but can overwrite what the host
/// did meanwhile. So the host has a read-modify-write only where the device supports it. Elsewhere,
/// let one side write each word, or use a [`SystemMutex`](crate::SystemMutex). A word has 4
/// bytes or more, so two neighbouring `f16` or `bf16` count as one.
///
/// If a launch that has these fails, it spoils them, and so the other launches that may overlap it
/// or that follow.
#[device]
#[derive(Debug)]
pub struct PinnedAtomics<T: AtomicNumber> {
    first: Owned<Atomic<T, System>>,
    length: usize,
    has_host_atomics: bool,
    memory: HostOnly<PinnedBuffer<T>>,
}

// SAFETY: its pointer is to the buffer that it attaches.
unsafe impl<T: AtomicNumber> Resource for PinnedAtomics<T> {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        launch.watch();
        launch.share(&self.memory.0)
    }
}

#[device]
impl<T: AtomicNumber> PinnedAtomics<T> {
    /// In a kernel: the atomics. If the launch has failed, the thread ends instead, so the host
    /// sees nothing that comes of that.
    pub fn as_slice(&self) -> &[Atomic<T, System>] {
        exit_if_failed();
        // SAFETY: it is the whole buffer.
        unsafe { std::slice::from_raw_parts(self.first.as_ptr(), self.length) }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }
}

/// Evaluates `$body` with `$word` bound to the host's atomic integer at an index.
macro_rules! with_word {
    ($this:ident[$index:ident], |$word:ident| $body:expr) => {{
        assert!(
            $index < $this.length,
            "index out of bounds: the len is {} but the index is {}",
            $this.length,
            $index
        );
        let address = $this.memory.0.as_host_ptr().wrapping_add($index);
        if size_of::<T>() == 2 {
            // SAFETY: it is an aligned element of that size, which both sides only access
            // atomically.
            let $word = unsafe { AtomicU16::from_ptr(address.cast()) };
            $body
        } else if size_of::<T>() == 4 {
            // SAFETY: as above.
            let $word = unsafe { AtomicU32::from_ptr(address.cast()) };
            $body
        } else {
            // SAFETY: as above.
            let $word = unsafe { AtomicU64::from_ptr(address.cast()) };
            $body
        }
    }};
}

#[device]
impl<T: AtomicNumber> std::ops::Index<usize> for PinnedAtomics<T> {
    type Output = Atomic<T, System>;

    fn index(&self, index: usize) -> &Atomic<T, System> {
        &self.as_slice()[index]
    }
}

/// On the host. Each access is sequentially consistent, and panics if its index is out of bounds.
impl<T: AtomicNumber> PinnedAtomics<T> {
    /// `length` zeros.
    pub fn new(on: &impl AsStream, length: usize) -> Result<Self> {
        let device = on.as_stream().device();
        let memory = device.pinned::<T>(length)?;
        let has_host_atomics = device.properties().has_host_atomics;
        // SAFETY: `attach` keeps the buffer alive, and only `as_slice` follows the address.
        let first = unsafe { Owned::new(memory.as_device_ptr()) };
        Ok(Self {
            first,
            length,
            has_host_atomics,
            memory: HostOnly(memory),
        })
    }

    /// Waits for the launches that use them, and gives their values, unless they are spoiled.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.memory.0.synchronize()?;
        let values = (0..self.length).map(|index| self.load(index)).collect();
        // Another thread may have launched a kernel meanwhile.
        self.memory.0.synchronize().map(|()| values)
    }

    /// Waits for the launches that use them, and takes them to be sound. It gives the failure that
    /// had spoiled them, if any.
    pub fn accept_spoiled(&self) -> Result<Option<Error>> {
        self.memory.0.accept_spoiled()
    }

    /// Reads one as it is now, which may be halfway through a kernel that then fails.
    pub fn load(&self, index: usize) -> T {
        with_word!(self[index], |word| bytemuck::cast(word.load(SeqCst)))
    }

    /// Writes one.
    pub fn store(&self, index: usize, value: T) {
        with_word!(self[index], |word| word
            .store(bytemuck::cast(value), SeqCst));
    }

    /// Replaces one by what `update` makes of it, atomically, and gives the old value.
    ///
    /// # Errors
    /// `ErrorKind::Unsupported` unless the device `has_host_atomics`.
    pub fn update(&self, index: usize, mut update: impl FnMut(T) -> T) -> Result<T> {
        if !self.has_host_atomics {
            let message = "on this device, a read-modify-write from the host is not atomic with those from kernels";
            return Err(Error::new(ErrorKind::Unsupported, message).help(
                "let one side write each word, with `store` on the host, or use a `SystemMutex`",
            ));
        }
        Ok(with_word!(self[index], |word| {
            bytemuck::cast(word.update(SeqCst, SeqCst, |old| {
                bytemuck::cast(update(bytemuck::cast(old)))
            }))
        }))
    }
}
