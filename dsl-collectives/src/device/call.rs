//! What a rank has been asked to do, in a form that ranks can compare.

use crate::MAX_RANKS;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::fmt;
use warpsmith_macros::device;

#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    Barrier,
    AllReduce,
    ReduceScatter,
    AllGather,
    Broadcast,
    Reduce,
    AllToAll,
    /// A send, or the receive that matches it.
    Transfer,
    /// The steps of a user's kernel.
    Custom,
}

const NAMES: [&str; 9] = [
    "barrier",
    "all_reduce",
    "reduce_scatter",
    "all_gather",
    "broadcast",
    "reduce",
    "all_to_all",
    "transfer",
    "custom",
];

impl Collective {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// In elements, as NCCL counts them.
    pub count: u64,
    /// The [`tag`] of the type's name.
    pub element: u32,
    /// The [`tag`] of the operator's name, or 0.
    pub operator: u32,
    /// Its low bits.
    pub element_bytes: u16,
    pub root: u16,
    pub collective: u8,
    pub method: u8,
    pub blocks: u8,
    pub padding: u8,
}

/// A rank's calls to those that it sends to, and to those that it receives from. A collective is
/// both, to all.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Meeting {
    pub outgoing: Call,
    pub incoming: Call,
    /// A bit for each entry that takes part: one for each rank that it sends to, and above those
    /// for each that it receives from.
    pub entries: u32,
}

#[device]
impl Meeting {
    pub fn of_all(call: Call, ranks: u32) -> Self {
        Self {
            outgoing: call,
            incoming: call,
            entries: ((1 << ranks) - 1) * (1 | 1 << MAX_RANKS),
        }
    }
}

static TAGGED: RwLock<BTreeMap<u32, String>> = RwLock::new(BTreeMap::new());

/// A hash of a name that is the same in every process. It is remembered, so that messages can show
/// the name.
pub fn tag(name: &str) -> u32 {
    let tag = name.bytes().fold(0x811c_9dc5u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    }) | 1;
    if !TAGGED.read().contains_key(&tag) {
        TAGGED.write().insert(tag, name.to_owned());
    }
    tag
}

/// Lets messages name the usual types and operators in the call of a peer, which this process may
/// never have used.
pub fn learn_usual_tags() {
    let numbers = "i8 u8 i16 u16 i32 u32 i64 u64 isize usize f32 f64".split(' ');
    let halves = [
        std::any::type_name::<half::f16>(),
        std::any::type_name::<half::bf16>(),
    ];
    numbers
        .chain(halves)
        .chain(super::reduction::NAMES.into_iter().flatten())
        .for_each(|name| _ = tag(name));
}

impl Call {
    pub fn new<T>(collective: Collective, count: usize) -> Self {
        let element = tag(std::any::type_name::<T>());
        let element_bytes = size_of::<T>() as u16;
        Self {
            count: count as u64,
            element,
            element_bytes,
            collective: collective as u8,
            ..Self::default()
        }
    }

    pub fn is(&self, collective: Collective) -> bool {
        self.collective == collective as u8
    }

    /// Such as "10 `f32`".
    pub fn elements(&self) -> String {
        match TAGGED.read().get(&self.element) {
            Some(name) if name.starts_with("half::") => {
                format!(
                    "{} `{}`",
                    self.count,
                    name.rsplit(':').next().unwrap_or(name)
                )
            }
            Some(name) => format!("{} `{name}`", self.count),
            None => format!("{} elements of {} bytes", self.count, self.element_bytes),
        }
    }

    /// Such as "a ring of 4 blocks".
    pub fn route(&self) -> String {
        format!(
            "{} on {} blocks",
            Method::NAMES.get(usize::from(self.method)).unwrap_or(&"?"),
            self.blocks
        )
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is(Collective::Custom) {
            return write!(f, "`with_channel` with the tag {}", self.count);
        }
        write!(
            f,
            "`{}`",
            NAMES.get(usize::from(self.collective)).unwrap_or(&"?")
        )?;
        if !self.is(Collective::Barrier) {
            write!(f, " of {}", self.elements())?;
        }
        if self.operator != 0 {
            write!(
                f,
                " with {}",
                TAGGED
                    .read()
                    .get(&self.operator)
                    .map_or("an operator of its own", String::as_str)
            )?;
        }
        if self.is(Collective::Broadcast) || self.is(Collective::Reduce) {
            write!(f, ", root {}", self.root)?;
        }
        Ok(())
    }
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Fifo,
    Ll,
    OneShot,
    /// An all-reduce as a one-shot reduce-scatter and a one-shot all-gather.
    TwoShot,
    Alone,
}

impl Method {
    pub const NAMES: [&str; 5] = ["the ring", "the LL ring", "one shot", "two shots", "itself"];
}
