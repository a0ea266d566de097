//! What tells pieces of work apart, and the failures that they inherit.

use crate::Error;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Tells a device's streams apart. None is used twice.
pub type StreamId = u32;

/// A launch, a copy or a fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorkId {
    pub stream: StreamId,
    /// Its place in the stream.
    pub number: u64,
    /// Its place in its graph.
    pub step: u32,
}

/// The failure of a launch that depended on no other.
pub struct Cause {
    /// How many came to light before it.
    pub(super) order: u64,
    pub(super) error: Mutex<Error>,
    /// Whether any call has returned it.
    pub(super) is_told: AtomicBool,
}

impl Cause {
    pub(super) fn new(error: Error) -> Arc<Self> {
        static FOUND: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            order: FOUND.fetch_add(1, SeqCst),
            error: Mutex::new(error),
            is_told: AtomicBool::new(false),
        })
    }
}

/// The one that came to light first.
pub fn earlier(a: Option<Arc<Cause>>, b: &Arc<Cause>) -> Option<Arc<Cause>> {
    a.filter(|a| a.order <= b.order).or_else(|| Some(b.clone()))
}
