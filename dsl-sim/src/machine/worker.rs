//! The thread that interleaves a machine's streams.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::stream::Stream;
use super::{Board, StreamId, Work};
use crate::exec::{Monitor, Verdict, Watchdog};
use crate::memory::Heap;

/// How long to sleep when what the streams wait for, the host or another machine's signal, sends no message.
const NAP: Duration = Duration::from_micros(100);

pub enum Message {
    Submit(StreamId, Work),
    Stop,
}

pub struct Worker {
    inbox: Receiver<Message>,
    board: Arc<Board>,
    heap: Heap,
    /// The streams that have work.
    streams: Vec<Stream>,
    monitor: Monitor,
    watchdog: Watchdog,
}

impl Worker {
    pub(super) fn new(inbox: Receiver<Message>, board: Arc<Board>, heap: Heap) -> Self {
        Self { inbox, board, heap, streams: Vec::new(), monitor: Monitor::default(), watchdog: Watchdog::default() }
    }

    pub fn run(mut self) {
        let mut busy = false;
        loop {
            let mut message = match (busy, self.streams.is_empty()) {
                (_, true) => self.inbox.recv().ok(),
                (true, false) => self.inbox.try_recv().ok(),
                (false, false) => self.inbox.recv_timeout(NAP).ok(),
            };
            while let Some(received) = message {
                let Message::Submit(id, work) = received else { return };
                self.enqueue(id, work);
                message = self.inbox.try_recv().ok();
            }
            busy = self.round();
        }
    }

    fn enqueue(&mut self, id: StreamId, work: Work) {
        let index = self.streams.iter().position(|stream| stream.id == id).unwrap_or_else(|| {
            self.streams.push(Stream::new(id));
            self.streams.len() - 1
        });
        self.streams[index].queue.push_back(work);
    }

    /// Steps each stream that can, and returns whether another round should follow at once.
    fn round(&mut self) -> bool {
        let mut stepped = false;
        for stream in self.streams.iter_mut().filter(|stream| stream.can_step()) {
            stream.step(&mut self.heap, &mut self.monitor, &self.board);
            stepped = true;
        }
        self.streams.retain(|stream| !stream.is_empty());
        stepped && (!self.watchdog.tick(&mut self.monitor) || self.review())
    }

    /// Ends deadlocked kernels, and returns whether another round should follow at once.
    fn review(&mut self) -> bool {
        let mut grids: Vec<_> = self.streams.iter_mut().filter_map(|stream| stream.grid.as_mut()).collect();
        let peers = self.board.streams.load(Relaxed) > 1;
        let verdict = self.watchdog.review(&mut grids, &mut self.monitor, peers);
        if let Verdict::Deadlock(reason) = verdict {
            for stream in &mut self.streams {
                if let Some(grid) = &stream.grid {
                    stream.fail(*grid.deadlock(reason), &mut self.monitor, &self.board);
                }
            }
        }
        !matches!(verdict, Verdict::WaitingForHost)
    }
}
