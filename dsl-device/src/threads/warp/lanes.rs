//! Groups of lanes.

use super::{SIZE, lane};
use crate::memory::words;
use warpsmith_core::{DeviceType, Pod};
use warpsmith_macros::{device, ptx};

/// Some lanes of a warp, this thread among them.
///
/// Each of them that has not ended must make the same call, on the same group. A lane is always
/// named by its place in the warp. A value is any plain data, and takes one instruction for each 4
/// bytes.
#[doc(alias("coalesced_group", "tiled_partition", "membermask"))]
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    mask: u32,
}

#[device]
impl Lanes {
    /// The whole warp.
    pub const WARP: Self = Self { mask: u32::MAX };

    /// The lanes whose bits are set.
    ///
    /// # Panics
    /// If this thread is not among them.
    pub fn from_mask(mask: u32) -> Self {
        let lane = lane();
        assert!(
            mask >> lane & 1 == 1,
            "lane {lane} is not among its own group, {mask:#010x}"
        );
        Self { mask }
    }

    /// The first `count` lanes, from 1 to 32, which include this thread.
    pub(crate) fn first(count: usize) -> Self {
        Self {
            mask: u32::MAX >> (SIZE - count),
        }
    }

    /// A bit for each lane.
    pub fn mask(self) -> u32 {
        self.mask
    }

    /// How many lanes it has.
    pub fn size(self) -> usize {
        self.mask.count_ones() as usize
    }

    /// How many of its lanes come before this thread.
    pub fn rank(self) -> usize {
        lower(self.mask).count_ones() as usize
    }

    /// The first of its lanes.
    pub fn leader(self) -> usize {
        self.mask.trailing_zeros() as usize
    }

    /// Waits for its other lanes. What they wrote before it, all can read after it:
    /// `bar.warp.sync`.
    pub fn sync(self) {
        // SAFETY: the mask includes this lane.
        unsafe { ptx!("bar.warp.sync {};", in(reg) self.mask) };
    }

    fn exchange<T: Pod>(self, mode: &'static str, value: T, operand: usize, limit: u32) -> T {
        words::read(self.exchange_words(mode, words::of(value), operand, limit))
    }

    /// Like [`Self::shuffle`], for any value.
    ///
    /// # Safety
    /// That lane takes part.
    pub(crate) unsafe fn take_from<T: DeviceType>(self, value: T, lane: usize) -> T {
        // SAFETY: they are the words of that lane's value.
        unsafe { words::read_any(self.exchange_words("idx", words::of_any(value), lane, 31)) }
    }

    fn exchange_words<'a>(
        self,
        mode: &'static str,
        words: &'a mut [u32],
        operand: usize,
        limit: u32,
    ) -> &'a [u32] {
        #[unroll]
        for word in words.iter_mut() {
            // SAFETY: the mask includes this lane.
            unsafe {
                ptx!(
                    "shfl.sync.{}.b32 {}, {}, {}, {}, {};",
                    const mode, out(reg) *word, in(reg) *word, in(reg) operand as u32, const limit, in(reg) self.mask,
                    options(nomem),
                )
            };
        }
        words
    }

    /// The value that `lane`, modulo 32, passes: `shfl.sync.idx`. If that lane takes no part, it is
    /// unspecified.
    pub fn shuffle<T: Pod>(self, value: T, lane: usize) -> T {
        self.exchange("idx", value, lane, 31)
    }

    /// The value of the lane that is `distance`, modulo 32, before this one, or its own if there is
    /// none: `shfl.sync.up`.
    pub fn shuffle_up<T: Pod>(self, value: T, distance: usize) -> T {
        self.exchange("up", value, distance, 0)
    }

    /// The value of the lane that is `distance`, modulo 32, after this one, or its own past lane
    /// 31: `shfl.sync.down`.
    pub fn shuffle_down<T: Pod>(self, value: T, distance: usize) -> T {
        self.exchange("down", value, distance, 31)
    }

    /// The value of the lane whose number differs from this one's in `bits`, modulo 32:
    /// `shfl.sync.bfly`.
    pub fn shuffle_xor<T: Pod>(self, value: T, bits: usize) -> T {
        self.exchange("bfly", value, bits, 31)
    }

    fn vote(self, mode: &'static str, condition: bool) -> bool {
        let result: bool;
        // SAFETY: the mask includes this lane.
        unsafe {
            ptx!(
                "vote.sync.{}.pred {}, {}, {};",
                const mode, out(reg) result, in(reg) condition, in(reg) self.mask,
                options(nomem),
            )
        };
        result
    }

    /// Whether every lane passes `true`: `vote.sync.all`.
    pub fn all(self, condition: bool) -> bool {
        self.vote("all", condition)
    }

    /// Whether any lane passes `true`: `vote.sync.any`.
    pub fn any(self, condition: bool) -> bool {
        self.vote("any", condition)
    }

    /// A bit for each lane that passes `true`: `vote.sync.ballot`.
    pub fn ballot(self, condition: bool) -> u32 {
        let mask: u32;
        // SAFETY: the mask includes this lane.
        unsafe {
            ptx!("vote.sync.ballot.b32 {}, {}, {};", out(reg) mask, in(reg) condition, in(reg) self.mask, options(nomem))
        };
        mask
    }

    /// The lanes that pass the same condition as this one. Call it before a branch, to work
    /// together inside.
    pub fn partition(self, condition: bool) -> Self {
        let ayes = self.ballot(condition);
        let noes = self.ballot(!condition);
        Self {
            mask: if condition { ayes } else { noes },
        }
    }

    /// The mask that `match` gives for each word, intersected.
    fn matches<T: Pod>(self, mode: &'static str, value: T) -> u32 {
        let mut common = self.mask;
        #[unroll]
        for word in words::of(value).iter() {
            let mask: u32;
            // SAFETY: the mask includes this lane.
            unsafe {
                ptx!(
                    "match.{}.sync.b32 {}, {}, {};",
                    const mode, out(reg) mask, in(reg) *word, in(reg) self.mask,
                    options(nomem),
                )
            };
            common &= mask;
        }
        common
    }

    /// The lanes that pass the same bits as this one: `match.any.sync`.
    pub fn match_any<T: Pod>(self, value: T) -> Self {
        Self {
            mask: self.matches("any", value),
        }
    }

    /// Whether all lanes pass the same bits: `match.all.sync`.
    pub fn match_all<T: Pod>(self, value: T) -> bool {
        self.matches("all", value) != 0
    }

    /// Combines the values of all the lanes, in their order, and gives each the same result.
    ///
    /// `combine` must be associative, but need not commute. Lanes that have ended, or that the
    /// block does not have, are left out. It takes 6 shuffles if the rest are the warp's first, and
    /// otherwise one for each lane.
    ///
    /// A value can be a tuple or a struct, such as a maximum with its index.
    pub fn reduce<T: DeviceType + Copy>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let present = self.ballot(true);
        // SAFETY: the last lane that is present takes part.
        unsafe { self.take_from(self.scan(present, value, combine), last(present)) }
    }

    /// A reverse inclusive scan, where the first `count` lanes are all that take part.
    pub(crate) fn reverse_scan_without_gaps<T: DeviceType + Copy>(
        self,
        count: usize,
        mut value: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        #[unroll]
        for distance in [1, 2, 4, 8, 16] {
            if distance >= count {
                break;
            }
            // SAFETY: it is one of the first `count`.
            let after = unsafe { self.take_from(value, (lane() + distance).min(count - 1)) };
            if lane() + distance < count {
                value = combine(value, after);
            }
        }
        value
    }

    /// Like [`Self::reduce`], of the lanes up to and including this one.
    pub fn inclusive_scan<T: DeviceType + Copy>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.scan(self.ballot(true), value, combine)
    }

    /// Like [`Self::reduce`], of `first` and then the lanes before this one.
    pub fn exclusive_scan<T: DeviceType + Copy>(
        self,
        value: T,
        first: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        let present = self.ballot(true);
        let earlier = lower(present);
        let own = self.scan(present, value, &combine);
        // SAFETY: either lane is present.
        let before =
            unsafe { self.take_from(own, if earlier == 0 { lane() } else { last(earlier) }) };
        if earlier == 0 {
            first
        } else {
            combine(first, before)
        }
    }

    /// Combines the values of this lane and those after it, in their order.
    pub fn reverse_inclusive_scan<T: DeviceType + Copy>(
        self,
        value: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        self.reverse_scan(self.ballot(true), value, combine)
    }

    /// Combines the values of the lanes after this one, in their order, and then `last`.
    pub fn reverse_exclusive_scan<T: DeviceType + Copy>(
        self,
        value: T,
        last: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        let present = self.ballot(true);
        let later = present & (u32::MAX << 1 << lane());
        let own = self.reverse_scan(present, value, &combine);
        let next = if later == 0 {
            lane()
        } else {
            later.trailing_zeros() as usize
        };
        // SAFETY: it is present.
        let after = unsafe { self.take_from(own, next) };
        if later == 0 {
            last
        } else {
            combine(after, last)
        }
    }

    fn reverse_scan<T: DeviceType + Copy>(
        self,
        present: u32,
        value: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        if present & present.wrapping_add(1) == 0 {
            return self.reverse_scan_without_gaps(present.count_ones() as usize, value, combine);
        }
        let mut total = value;
        let mut rest = present & (present - 1);
        while rest != 0 {
            let source = rest.trailing_zeros() as usize;
            // SAFETY: it is present.
            let next = unsafe { self.take_from(value, source) };
            if source > lane() {
                total = combine(total, next);
            }
            rest &= rest - 1;
        }
        total
    }

    fn scan<T: DeviceType + Copy>(self, present: u32, value: T, combine: impl Fn(T, T) -> T) -> T {
        if present & present.wrapping_add(1) == 0 {
            return self.scan_without_gaps(value, combine);
        }
        // SAFETY: it is present.
        let mut total = unsafe { self.take_from(value, present.trailing_zeros() as usize) };
        let mut rest = present & (present - 1);
        while rest != 0 {
            let source = rest.trailing_zeros() as usize;
            // SAFETY: it is present.
            let next = unsafe { self.take_from(value, source) };
            if source <= lane() {
                total = combine(total, next);
            }
            rest &= rest - 1;
        }
        total
    }

    /// An inclusive scan, where every lane before one that takes part does too.
    pub(crate) fn scan_without_gaps<T: DeviceType + Copy>(
        self,
        mut value: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        #[unroll]
        for distance in [1, 2, 4, 8, 16] {
            let words = self.exchange_words("up", words::of_any(value), distance, 0);
            // SAFETY: they are from this lane or one before it.
            let before = unsafe { words::read_any(words) };
            if lane() >= distance {
                value = combine(before, value);
            }
        }
        value
    }
}

/// The bits of the lanes before this one.
#[device]
fn lower(mask: u32) -> u32 {
    mask & !(u32::MAX << lane())
}

/// The last lane of a mask that has one.
#[device]
fn last(mask: u32) -> usize {
    31 - mask.leading_zeros() as usize
}
