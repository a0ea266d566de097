//! Data that carries its own flags, and so needs no fence.
//!
//! Each 64-bit word has 32 bits of data and the collective's flag, and a vector is atomic word by
//! word. A collective writes each word at most once, and successive ones use the two halves of the
//! area in turn. No rank ends a collective before all have started it, so none can write a half
//! that a peer is still reading.
//!
//! Flags repeat, and a word that only large collectives reach can be very old. So each half is
//! wiped twice in the time that the flags take to come round.

use super::span::Quad;
use warpsmith_macros::{device, ptx};

/// Two words, which one instruction moves.
#[device(pod)]
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Pair([u64; 2]);

/// # Safety
/// It is in a rank's region.
#[device]
pub unsafe fn store(target: *mut Pair, data: [u32; 2], flag: u32) {
    let words = data.map(|data| u64::from(flag) << 32 | u64::from(data));
    // SAFETY: the caller vouches for it.
    unsafe {
        ptx!("st.relaxed.sys.global.v2.b64 [{}], {};", in(global) target, in(reg) words, options(divergent))
    };
}

/// Gives the data, and whether both words have the flag.
///
/// # Safety
/// As for [`store`].
#[device]
pub unsafe fn load(source: *const Pair, flag: u32, acquires: bool) -> ([u32; 2], bool) {
    let words: [u64; 2];
    // SAFETY: the caller vouches for it.
    unsafe {
        ptx!(
            "ld{}.sys.global.v2.b64 {}, [{}];",
            const if acquires { ".acquire" } else { ".relaxed" }, out(reg) words, in(global) source,
            options(divergent),
        )
    };
    (
        words.map(|word| word as u32),
        ((words[0] >> 32) as u32 == flag) & ((words[1] >> 32) as u32 == flag),
    )
}

/// Room for some units. Their first pairs lie side by side, and then their second, so that a warp
/// fills whole lines.
#[device]
#[derive(Clone, Copy)]
pub struct Parcel {
    pub start: *mut Pair,
    pub units: u32,
    pub flag: u32,
}

/// How many pairs a parcel takes.
#[device]
pub fn pairs(units: usize, quads: usize) -> usize {
    2 * quads * units
}

#[device]
impl Parcel {
    fn pair(self, unit: u32, index: usize) -> *mut Pair {
        self.start
            .wrapping_add((index as u32 * self.units + unit) as usize)
    }

    /// # Safety
    /// The parcel is in an LL buffer, and has room for this unit and as many quads.
    pub unsafe fn send(self, unit: u32, quads: &[Quad]) {
        #[unroll]
        for (index, &Quad([a, b, c, d])) in quads.iter().enumerate() {
            // SAFETY: the caller vouches for it.
            unsafe {
                store(self.pair(unit, 2 * index), [a, b], self.flag);
                store(self.pair(unit, 2 * index + 1), [c, d], self.flag);
            }
        }
    }

    /// Reads a unit, and tells whether all of it had arrived.
    ///
    /// # Safety
    /// As for [`Self::send`].
    pub unsafe fn try_receive(self, unit: u32, quads: &mut [Quad]) -> bool {
        let mut is_whole = true;
        #[unroll]
        for (index, quad) in quads.iter_mut().enumerate() {
            // SAFETY: the caller vouches for it.
            let [([a, b], low), ([c, d], high)] = [0, 1]
                .map(|half| unsafe { load(self.pair(unit, 2 * index + half), self.flag, false) });
            (*quad, is_whole) = (Quad([a, b, c, d]), is_whole & low & high);
        }
        is_whole
    }
}
