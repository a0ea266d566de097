//! CUDA graphs.
//!
//! One is built from finished nodes, on a stream that nothing else knows of. So none of the
//! driver's rules for what may be done during a capture reach the user.

use super::status::{ask, check};
use super::stream::Stream;
use super::{Gpu, Handle, sys};
use crate::Result;
use crate::backend::{END_OF_GRAPH, RawGraph, RawStream, own};
use std::ffi::CString;
use std::ptr;

pub struct Graph {
    gpu: &'static Gpu,
    handle: Handle,
}

/// The kernel [`END_OF_GRAPH`], which is loaded at the first call.
pub fn end_of_graph(gpu: &Gpu) -> Result<sys::Handle> {
    const ACTION: &str = "load the kernel that ends a graph";
    let load = || {
        let _entered = gpu.enter()?;
        let ptx = CString::new(END_OF_GRAPH).expect("it has no NUL");
        // SAFETY: the context is current, and both texts end in NUL.
        unsafe {
            let module = ask(ACTION, |module| {
                sys::cuModuleLoadData(module, ptx.as_ptr().cast())
            })?;
            let function = ask(ACTION, |function| {
                sys::cuModuleGetFunction(function, module, c"end_of_graph".as_ptr())
            })?;
            // This makes a driver that loads lazily load the code now.
            check(
                ACTION,
                sys::cuFuncSetAttribute(
                    function,
                    sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    0,
                ),
            )?;
            Ok(Handle(function))
        }
    };
    gpu.end_of_graph
        .get_or_try_init(load)
        .map(|function| function.0)
}

impl Graph {
    /// Records what `queue` puts on a stream.
    pub fn new(gpu: &'static Gpu, queue: &dyn Fn(&dyn RawStream) -> Result<()>) -> Result<Self> {
        const ACTION: &str = "build a graph";
        end_of_graph(gpu)?;
        let mut drafts = gpu.drafts.lock();
        let stream = match &mut *drafts {
            Some(stream) => stream,
            none => none.insert(Stream::new(gpu)?),
        };
        let raw = stream.enter()?;
        let mut draft = ptr::null_mut();
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current, the stream is ours alone, and nothing that it captures
        // runs now. The draft is destroyed only if there is one, and the executable graph does not
        // need it.
        unsafe {
            check(
                ACTION,
                sys::cuStreamBeginCapture_v2(*raw, sys::CU_STREAM_CAPTURE_MODE_RELAXED),
            )?;
            let queued = queue(stream);
            let built = queued
                .and(check(ACTION, sys::cuStreamEndCapture(*raw, &raw mut draft)))
                .and_then(|()| {
                    check(
                        ACTION,
                        sys::cuGraphInstantiateWithFlags(&raw mut handle, draft, 0),
                    )
                });
            if !draft.is_null() {
                sys::cuGraphDestroy(draft);
            }
            built.map(|()| Self {
                gpu,
                handle: Handle(handle),
            })
        }
    }
}

impl RawGraph for Graph {
    fn launch(&self, stream: &dyn RawStream) -> Result<()> {
        let stream = own::<Stream>(stream).enter()?;
        // SAFETY: the context is current, and whoever queued the work vouched for the memory.
        check("launch a graph", unsafe {
            sys::cuGraphLaunch(self.handle.0, *stream)
        })
    }
}

/// The driver lets queued launches finish. This fails only if the context is lost, which every
/// later call reports.
impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the context is current, and the handle is ours.
        let _ = self
            .gpu
            .enter()
            .map(|_entered| unsafe { sys::cuGraphExecDestroy(self.handle.0) });
    }
}
