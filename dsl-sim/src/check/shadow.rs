//! For each 4-byte word, the accesses that a later one could race with.

use std::hint::black_box;
use std::ops::Range;

use smallvec::SmallVec;

use super::clock::Serial;
use crate::program::Scope;

pub const WORD: usize = 4;
const PAGE_WORDS: usize = 512;
/// How much of the host's memory a new page must leave free, for the allocations that abort if they
/// fail.
const HEADROOM: usize = 16 << 20;

/// Like accesses by some lanes of one warp, at one instruction, between the same two points of
/// synchronisation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub block: Serial,
    /// The block's time, which moves on whenever any of its threads passes its knowledge to others.
    /// For an access by TMA or the tensor cores, it is a [`Ticket`](super::Ticket) instead.
    pub time: u32,
    pub op: u32,
    pub lanes: u32,
    pub warp: u8,
    /// A bit for each byte of the word.
    pub bytes: u8,
    pub kind: Kind,
    /// That of an atomic access.
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    /// The target of an asynchronous copy, until its wait makes this a write.
    InFlight,
    AtomicRead,
    AtomicWrite,
    /// By TMA or the tensor cores, for the thread.
    AsyncRead,
    AsyncWrite,
    /// By TMA too. It races with anything but another.
    AsyncAdd,
}

impl Kind {
    #[inline]
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::AtomicRead | Self::AsyncRead)
    }

    #[inline]
    pub fn is_async(self) -> bool {
        matches!(self, Self::AsyncRead | Self::AsyncWrite | Self::AsyncAdd)
    }

    /// Whether it replaces what was there, and so stands for the accesses that it follows.
    #[inline]
    pub fn replaces(self) -> bool {
        matches!(self, Self::Write | Self::InFlight | Self::AsyncWrite)
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }
}

impl Stamp {
    /// Whether two accesses that overlap must be ordered: one writes, and they are not what PTX
    /// calls morally strong.
    #[inline]
    pub fn conflicts_with(&self, other: &Self, others_cluster: &Range<Serial>) -> bool {
        let in_scope = match self.scope.min(other.scope) {
            Scope::Block => self.block == other.block,
            Scope::Cluster => others_cluster.contains(&self.block),
            Scope::Device | Scope::System => true,
        };
        let morally_strong = self.kind.is_atomic()
            && other.kind.is_atomic()
            && self.bytes == other.bytes
            && in_scope;
        let both_add = self.kind == Kind::AsyncAdd && other.kind == Kind::AsyncAdd;
        (self.kind.writes() || other.kind.writes()) && !morally_strong && !both_add
    }
}

pub type Stamps = SmallVec<[Stamp; 2]>;

/// The stamps of one range of memory. Only the pages that are touched take room, 12 times their own
/// size.
#[derive(Default)]
pub struct Shadow(Vec<Vec<Stamps>>);

impl Shadow {
    /// `None` if the host is out of memory.
    #[inline]
    pub fn stamps(&mut self, word: usize) -> Option<&mut Stamps> {
        let page = word / PAGE_WORDS;
        let index = word % PAGE_WORDS;
        if self.0.get(page).is_none_or(|page| index >= page.len()) {
            self.grow(page, index)?;
        }
        Some(&mut self.0[page][index])
    }

    /// The first page starts small, since it may be all that a buffer has.
    #[cold]
    fn grow(&mut self, page: usize, index: usize) -> Option<()> {
        let words = if page == 0 {
            (index + 1).next_power_of_two()
        } else {
            PAGE_WORDS
        };
        if page > 0 {
            black_box(&mut Vec::<u8>::new())
                .try_reserve(HEADROOM)
                .ok()?;
        }
        if page >= self.0.len() {
            self.0.try_reserve(page + 1 - self.0.len()).ok()?;
            self.0.resize_with(page + 1, Vec::new);
        }
        let page = &mut self.0[page];
        page.try_reserve_exact(words - page.len()).ok()?;
        page.resize_with(words, Stamps::new);
        Some(())
    }
}
