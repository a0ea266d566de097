//! A thread's call stack, and the local memory of its frames.

use super::{Intent, Layout, Span, Storage};
use crate::fault::Faulty;
use crate::hardware::MAX_LOCAL_BYTES;
use crate::program::GARBAGE;
use crate::{Fault, FaultKind};

/// The offset in local memory at which frames start, beyond the entry's own variables.
pub const FIRST_FRAME: i64 = 2 * MAX_LOCAL_BYTES as i64;
/// What a frame is charged for its return address and saved registers. On a GPU that is up to the
/// assembler.
const FRAME_OVERHEAD: usize = 32;
/// The unowned bytes between two frames.
const GUARD_BYTES: usize = 64;

pub struct Frame {
    /// The index of its function.
    pub function: usize,
    /// The op that called it.
    pub call: usize,
    /// The offsets in local memory of its first variable, and of the end of its last.
    start: usize,
    end: usize,
    /// How much of the stack is in use, with this frame.
    depth: usize,
    locals: Option<Storage>,
}

#[derive(Default)]
pub struct Stack {
    frames: Vec<Frame>,
    /// What each frame's registers held before it.
    pub saved: Vec<u64>,
}

impl Stack {
    /// What `stacksave` reads. It falls as the stack grows.
    pub fn pointer(&self) -> u64 {
        (MAX_LOCAL_BYTES - self.depth()) as u64
    }

    fn depth(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.depth)
    }

    /// Adds a frame with these variables, and gives the offset of its start in local memory.
    pub fn push(&mut self, function: usize, call: usize, layout: &Layout) -> Faulty<usize> {
        let depth = self.depth() + FRAME_OVERHEAD + layout.packed_bytes().next_multiple_of(16);
        if depth > MAX_LOCAL_BYTES {
            let message = format!("stack overflow: a thread can have {MAX_LOCAL_BYTES} bytes");
            return Err(Fault::new(FaultKind::OutOfBounds, message));
        }
        let mut locals = None;
        if layout.extent() > 0 {
            let storage = Storage::zeroed(layout.extent()).ok_or_else(|| {
                Fault::new(FaultKind::OutOfMemory, "the host has no room for a frame")
            })?;
            locals.insert(storage).bytes_mut().fill(GARBAGE as u8);
        }
        let free = self
            .frames
            .last()
            .map_or(FIRST_FRAME as usize, |frame| frame.end);
        let start = (free + GUARD_BYTES).next_multiple_of(layout.align().max(16));
        self.frames.push(Frame {
            function,
            call,
            start,
            end: start + layout.extent(),
            depth,
            locals,
        });
        Ok(start)
    }

    pub fn pop(&mut self) -> Option<Frame> {
        self.frames.pop()
    }

    /// The bytes at an offset in local memory. `layouts` has the variables of each function.
    pub fn span(&self, layouts: &[Layout], offset: i64, intent: Intent) -> Faulty<Span<'_>> {
        let below = self
            .frames
            .partition_point(|frame| frame.start as i64 <= offset);
        let nearest = self.frames[..below]
            .last()
            .filter(|frame| offset < (frame.end + GUARD_BYTES) as i64);
        let Some((frame, locals)) = nearest.and_then(|frame| Some((frame, frame.locals.as_ref()?)))
        else {
            let message = format!("out-of-bounds {intent} in the stack, outside every live frame");
            return Err(Fault::new(FaultKind::OutOfBounds, message));
        };
        let layout = &layouts[frame.function];
        let offset = offset - frame.start as i64;
        match locals.span(offset, intent.bytes) {
            Some(span) if layout.contains(offset, intent.bytes) => Ok(span),
            _ => Err(layout.refuse(offset, intent)),
        }
    }

    /// All that it holds, for a hash of the thread's state.
    pub fn words(&mut self) -> impl Iterator<Item = u64> {
        let frames = self.frames.iter_mut().flat_map(|frame| {
            let bytes = frame.locals.iter_mut().flat_map(Storage::bytes_mut);
            bytes
                .map(|byte| u64::from(*byte))
                .chain([frame.call as u64])
        });
        frames.chain(self.saved.iter().copied())
    }
}
