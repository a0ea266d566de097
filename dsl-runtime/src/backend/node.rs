//! Work that is kept, to be queued again and again.

use super::{Lent, Location, RawLaunch, RawStream};
use crate::Result;
use crate::cache::Loaded;
use std::ffi::c_void;

pub enum Node {
    Launch(OwnedLaunch),
    Copy { to: u64, from: u64, bytes: usize },
    Zero { address: u64, bytes: usize },
    External(External),
}

/// Has another library queue work on a `CUstream`.
pub type External = Box<dyn Fn(*mut c_void) -> Result<()> + Send + Sync>;

pub struct OwnedLaunch {
    kernel: &'static Loaded,
    /// All but what it borrows.
    shape: RawLaunch<'static>,
    parameters: Vec<u8>,
    lent: Vec<Lent>,
}

impl OwnedLaunch {
    pub fn new(kernel: &'static Loaded, launch: &RawLaunch) -> Self {
        let shape = RawLaunch { starts_early: false, parameters: &[], addresses: &[], lent: &[], ..*launch };
        Self { kernel, shape, parameters: launch.parameters.to_vec(), lent: launch.lent.to_vec() }
    }
}

impl Node {
    /// # Safety
    /// The memory that it uses stays valid, and nothing else uses it in a way that conflicts, until it has run.
    pub unsafe fn queue(&self, stream: &dyn RawStream) -> Result<()> {
        match *self {
            Self::Launch(OwnedLaunch { kernel, ref shape, ref parameters, ref lent }) => {
                let start = parameters.as_ptr().expose_provenance();
                let addresses: Vec<_> = kernel.family.offsets.iter().map(|offset| start + offset).collect();
                // SAFETY: the parameters are those of a launch of this kernel, and the caller vouches for the rest.
                unsafe { stream.launch(&*kernel.raw, &RawLaunch { parameters, addresses: &addresses, lent, ..*shape }) }
            }
            // SAFETY: the caller vouches for both ends.
            Self::Copy { to, from, bytes } => unsafe {
                stream.copy(Location::Device(to), Location::Device(from), bytes)
            },
            Self::Zero { address, bytes } => stream.zero(address, bytes),
            Self::External(ref work) => work(stream.handle()?),
        }
    }
}
