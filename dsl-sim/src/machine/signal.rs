//! Events.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::Board;
use super::worker::Message;
use crate::check::{Clock, HostClock};

/// Fires once, when a stream reaches a [`Work::Record`](super::Work::Record) of it or of a clone.
///
/// Once the host has seen that, whatever it queues comes after the work before the signal.
#[derive(Clone, Default)]
pub struct Signal(
    Arc<OnceLock<Firing>>,
    Arc<OnceLock<(Arc<Board>, Sender<Message>)>>,
);

struct Firing {
    time: Instant,
    /// With the checks on: what it comes after, and the clock of its machine's host.
    order: Option<(Clock, HostClock)>,
}

impl Firing {
    fn seen_by_host(&self) -> Instant {
        if let Some((clock, host)) = &self.order {
            host.lock().join(clock);
        }
        self.time
    }
}

impl Signal {
    /// A signal that has not fired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Blocks until the signal fires, and returns when it did.
    pub fn wait(&self) -> Instant {
        if let Some((_, worker)) = self.1.get().filter(|_| !self.has_fired()) {
            // A machine that has stopped has fired all its signals.
            _ = worker.send(Message::Waiting);
        }
        self.0.wait().seen_by_host()
    }

    /// When the signal fired, if it has.
    pub fn reached(&self) -> Option<Instant> {
        if let Some((board, _)) = self.1.get() {
            board.is_watched.store(true, Relaxed);
        }
        self.0.get().map(Firing::seen_by_host)
    }

    /// Notes which machine to hurry when the host asks after it.
    pub(super) fn belongs_to(&self, board: Arc<Board>, worker: Sender<Message>) {
        self.1.get_or_init(|| (board, worker));
    }

    /// The same for all its clones, and for no other signal while one of them lives.
    pub(super) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Whether it has been queued on the machine with this board.
    pub(super) fn is_of(&self, board: &Arc<Board>) -> bool {
        self.1.get().is_some_and(|(own, _)| Arc::ptr_eq(own, board))
    }

    pub(super) fn has_fired(&self) -> bool {
        self.0.get().is_some()
    }

    /// What it comes after, if it was fired by the machine with this host.
    pub(super) fn clock(&self, host: &HostClock) -> Option<&Clock> {
        self.0
            .get()?
            .order
            .as_ref()
            .filter(|(_, own)| own.is(host))
            .map(|(clock, _)| clock)
    }

    pub(super) fn fire(&self, order: Option<(Clock, HostClock)>) {
        self.0.get_or_init(|| Firing {
            time: Instant::now(),
            order,
        });
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signal")
            .field("has_fired", &self.has_fired())
            .finish()
    }
}
