//! What the ledger keeps of a graph, so that it can add the graph's work later and a launch need
//! not wait for that.

use super::cause::StreamId;
use super::work::Observer;
use crate::thread::Thread;
use crate::touch::Touch;
use std::ops::Range;
use std::sync::Arc;

/// What one node of a graph does to memory.
pub enum Step {
    Launch {
        touches: Vec<Touch>,
        observers: Vec<Arc<dyn Observer>>,
    },
    Copy {
        to: u64,
        from: Range<u64>,
    },
    Fill(Range<u64>),
    /// Work that cannot fail by itself.
    Other(Vec<Touch>),
}

/// One launch of a graph.
pub struct Replay {
    pub steps: Arc<[Step]>,
    pub stream: StreamId,
    /// Its place in the stream.
    pub number: u64,
    /// The thread that has launched it.
    pub owner: Thread,
}
