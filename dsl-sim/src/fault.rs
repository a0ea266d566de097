//! How work fails while it runs.

/// A failure that ended one kernel, or one copy, fill or free.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// The class of failure.
    pub kind: FaultKind,
    /// The number of the stream that had the work.
    pub stream: u32,
    /// The [`tag`](crate::Launch::tag) of the launch, if it was one.
    pub tag: Option<u64>,
    /// The entry that was running; empty if the work was not a launch.
    pub kernel: String,
    /// What happened, in plain words.
    pub message: String,
    /// The threads involved.
    pub parties: Vec<Party>,
    /// The remedy, where one is likely.
    pub help: Option<&'static str>,
    /// The generic address of an illegal access.
    pub address: Option<u64>,
}

/// The class of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access outside every live allocation and variable, or a write to a read-only one.
    OutOfBounds,
    /// An access whose address is not a multiple of its size.
    Misaligned,
    /// Two accesses, one of which writes, that nothing orders.
    DataRace,
    /// A read of shared memory that no thread has written.
    Uninitialised,
    /// A barrier or a warp's collective that only some of its live threads reach.
    Divergence,
    /// No thread can ever make progress, whether they wait or keep running.
    Deadlock,
    /// A `trap` instruction, or an operand that makes an instruction illegal.
    Trap,
    /// The host has no room for the checks.
    OutOfMemory,
    /// A launch that the hardware would have refused, or a failure of the simulator itself.
    Internal,
}

/// A group of threads in the same situation, represented by the first of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    /// The [`tag`](crate::Launch::tag) of its launch, which in a race may be another than the one
    /// that failed.
    pub tag: u64,
    /// The index of that thread's block.
    pub block: [u32; 3],
    /// Its index in the block.
    pub thread: [u32; 3],
    /// How many threads are in this same situation.
    pub threads: usize,
    /// What each one does, such as "waits at a block barrier".
    pub doing: String,
    /// Where, if the PTX has line information.
    pub source: Option<Source>,
}

/// The last `.loc` with a non-zero line before an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The path, as its `.file` directive gives it.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, or 0 if it is unknown.
    pub column: u32,
}

impl Fault {
    /// A fault that the layers above have yet to attribute to a thread and a kernel.
    #[cold]
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Box<Self> {
        let kernel = String::new();
        let message = message.into();
        let parties = Vec::new();
        Box::new(Self {
            kind,
            stream: 0,
            tag: None,
            kernel,
            message,
            parties,
            help: None,
            address: None,
        })
    }

    pub(crate) fn with_help(mut self: Box<Self>, help: &'static str) -> Box<Self> {
        self.help = Some(help);
        self
    }

    #[cold]
    pub(crate) fn at(mut self: Box<Self>, address: u64) -> Box<Self> {
        self.address = Some(address);
        self
    }
}

/// The result of running something. The box keeps the interpreter's results small.
pub(crate) type Faulty<T> = Result<T, Box<Fault>>;
