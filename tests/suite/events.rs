//! A `tracing` subscriber, for tests of what is compiled and when.

use std::fmt::{Debug, Write};
use std::sync::Mutex;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

static EVENTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == "warpsmith"
    }

    fn event(&self, event: &Event) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if matches!(field.name(), "message" | "stage" | "done" | "total") {
                write!(line, " {value:?}").unwrap();
            }
        });
        EVENTS.lock().unwrap().push(line.trim().replace('"', ""));
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// The events of `work`, each as its message and its stage or its count. A process can call this
/// once.
pub fn events_of(work: impl FnOnce()) -> Vec<String> {
    tracing::subscriber::set_global_default(Recorder).unwrap();
    work();
    EVENTS.lock().unwrap().clone()
}

pub fn has_opened_llvm() -> bool {
    std::fs::read_to_string("/proc/self/maps")
        .unwrap()
        .contains("libLLVM")
}
