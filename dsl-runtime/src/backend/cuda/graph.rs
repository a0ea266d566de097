//! CUDA graphs.
//!
//! One is built from finished nodes, on a stream that nothing else knows of. So none of the
//! driver's rules for what may be done during a capture reach the user.

use super::chores::Chores;
use super::status::check;
use super::stream::Stream;
use super::{Gpu, Handle, sys};
use crate::Result;
use crate::backend::{RawGraph, RawStream, own};
use std::ptr;

pub struct Graph {
    gpu: &'static Gpu,
    handle: Handle,
}

impl Graph {
    /// Records what `queue` puts on a stream.
    pub fn new(gpu: &'static Gpu, queue: &dyn Fn(&dyn RawStream) -> Result<()>) -> Result<Self> {
        const ACTION: &str = "build a graph";
        Chores::of(gpu)?;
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
