//! Work that is kept, to be queued again and again.

use super::{Lent, Location, RawLaunch, RawStream};
use crate::Result;
use crate::cache::Loaded;
use crate::failure::{Books, Effect, Observer, Touch, WorkId};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

/// The last node of a graph that has launches. It moves `Status::replayed` past them, and clears `failed` and `recorded`,
/// so that each replay's launches have tickets of their own.
pub const END_OF_GRAPH: &str = "\
.version 7.1
.target sm_80
.address_size 64
.visible .entry end_of_graph(.param .u64 status, .param .u32 launches) {
    .reg .b64 %status;
    .reg .b32 %launches, %replayed;
    ld.param.u64 %status, [status];
    ld.param.u32 %launches, [launches];
    ld.global.u32 %replayed, [%status+8];
    add.u32 %replayed, %replayed, %launches;
    st.global.u32 [%status+8], %replayed;
    st.global.u64 [%status], 0;
    st.global.u64 [%status+16], 0;
    ret;
}
";

const _: () = {
    use std::mem::offset_of;
    use warpsmith_device::launch::Status;
    assert!(offset_of!(Status, replayed) == 8 && offset_of!(Status, recorded) == 16);
};

pub enum Node {
    Launch(OwnedLaunch),
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    Zero {
        address: u64,
        bytes: usize,
    },
    /// With the memory that it reads and writes.
    External(External, Range<u64>),
    /// It queues nothing, and only tells the ledger how data flows.
    Flow(Vec<Touch>),
    EndOfGraph {
        status: u64,
        launches: u32,
    },
}

/// Has another library queue work on a `CUstream`.
pub type External = Box<dyn Fn(*mut c_void) -> Result<()> + Send + Sync>;

pub struct OwnedLaunch {
    kernel: &'static Loaded,
    /// All but what it borrows.
    shape: RawLaunch<'static>,
    parameters: Vec<u8>,
    lent: Vec<Lent>,
    observers: Vec<Arc<dyn Observer>>,
}

impl OwnedLaunch {
    pub fn new(kernel: &'static Loaded, launch: &RawLaunch, observers: Vec<Arc<dyn Observer>>) -> Self {
        let shape = RawLaunch { starts_early: false, parameters: &[], addresses: &[], lent: &[], ..*launch };
        Self { kernel, shape, parameters: launch.parameters.to_vec(), lent: launch.lent.to_vec(), observers }
    }
}

impl Node {
    /// # Safety
    /// The memory that it uses stays valid, and nothing else uses it in a way that conflicts, until it has run.
    pub unsafe fn queue(&self, stream: &dyn RawStream) -> Result<()> {
        match *self {
            Self::Launch(OwnedLaunch { kernel, ref shape, ref parameters, ref lent, .. }) => {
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
            Self::External(ref work, _) => stream.in_context(&mut |handle| work(handle)),
            Self::Flow(_) => Ok(()),
            Self::EndOfGraph { status, launches } => stream.end_graph(status, launches),
        }
    }

    /// Adds it to the ledger, and tells whether it is a launch that is known to be spoiled.
    pub fn book(&self, books: &mut Books, id: WorkId) -> bool {
        match self {
            Self::Launch(launch) => {
                return books.launch(id, true, Lent::touches(&launch.lent), &launch.observers).is_spoiled;
            }
            Self::Copy { to, from, bytes } => books.copy(id, *to, *from..from + *bytes as u64),
            Self::Zero { address, bytes } => books.forget(*address..address + *bytes as u64),
            Self::External(_, addresses) => {
                books.other_work(id, &[Touch { addresses: addresses.clone(), effect: Effect::Update }])
            }
            Self::Flow(touches) => books.other_work(id, touches),
            Self::EndOfGraph { .. } => {}
        }
        false
    }
}
