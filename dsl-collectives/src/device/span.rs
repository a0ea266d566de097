//! A rank's own data, in *units*: as many elements as fill 16 bytes, or one if its size does not
//! divide that.
//!
//! A thread holds a unit in registers as whole quads, and only an operator looks at the elements in
//! them.

use super::reduction::Reduction;
use crate::MAX_ELEMENT_BYTES;
use warpsmith_core::Pod;
use warpsmith_device::cache::Streaming;
use warpsmith_device::{global, register_slice, state_space};
use warpsmith_macros::device;

pub const QUAD_BYTES: usize = 16;

#[device(pod)]
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Quad(pub [u32; 4]);

/// How many elements a unit has.
#[device]
pub fn unit_len<T>() -> usize {
    assert!(
        (1..=MAX_ELEMENT_BYTES).contains(&size_of::<T>()),
        "a ring's elements take 1 to 256 bytes"
    );
    if QUAD_BYTES.is_multiple_of(size_of::<T>()) {
        QUAD_BYTES / size_of::<T>()
    } else {
        1
    }
}

/// How many quads a unit of `T` takes with each element as a `Wire`.
#[device]
pub fn quads<T, Wire>() -> usize {
    (unit_len::<T>() * size_of::<Wire>()).div_ceil(QUAD_BYTES)
}

#[device]
pub fn registers(quads: usize) -> &'static mut [Quad] {
    register_slice(Quad([0; 4]), quads)
}

/// Elements in global or shared memory. It is not a slice, since in place an input is also an
/// output.
#[device]
#[derive(Clone, Copy)]
pub struct Span<T> {
    start: *mut T,
    pub len: usize,
}

#[device]
impl<T: Pod> Span<T> {
    /// # Safety
    /// The elements outlive it, and may be written if it is stored to.
    pub unsafe fn new(start: *const T, len: usize) -> Self {
        Self {
            start: start.cast_mut(),
            len,
        }
    }

    /// As much as it has of `len` elements from `start`.
    pub fn part(self, start: usize, len: usize) -> Self {
        let start = start.min(self.len);
        Self {
            // SAFETY: it is inside, or at the end.
            start: unsafe { self.start.add(start) },
            len: len.min(self.len - start),
        }
    }

    pub fn units(self) -> usize {
        self.len.div_ceil(unit_len::<T>())
    }

    /// How many elements one of its units has.
    pub fn len_of(self, unit: usize) -> usize {
        self.part(unit * unit_len::<T>(), unit_len::<T>()).len
    }

    /// How many units at its start are whole, aligned quads.
    pub fn aligned_units(self) -> usize {
        let is_quads = (unit_len::<T>() * size_of::<T>()).is_multiple_of(QUAD_BYTES);
        if is_quads && self.start.addr().is_multiple_of(QUAD_BYTES) {
            self.len / unit_len::<T>()
        } else {
            0
        }
    }

    /// The address of one quad of a unit, and how many of its bytes are inside.
    fn locate(self, unit: usize, quad: usize) -> (*mut u8, usize) {
        let unit = self.part(unit * unit_len::<T>(), unit_len::<T>());
        let bytes = (unit.len * size_of::<T>())
            .saturating_sub(quad * QUAD_BYTES)
            .min(QUAD_BYTES);
        (
            unit.start.cast::<u8>().wrapping_add(quad * QUAD_BYTES),
            bytes,
        )
    }

    /// Reads any unit. What is past the end is zero.
    pub fn load(self, unit: usize, into: &mut [Quad]) {
        #[unroll]
        for (index, quad) in into.iter_mut().enumerate() {
            let (start, bytes) = self.locate(unit, index);
            // SAFETY: those bytes are inside, and each arm has checked their alignment.
            *quad = unsafe {
                match granule(start, bytes) {
                    QUAD_BYTES => *start.cast::<Quad>(),
                    4 => gather(start.cast::<u32>(), bytes / 4),
                    _ => gather(start, bytes),
                }
            };
        }
    }

    /// Writes as much of any unit as is inside.
    pub fn store(self, unit: usize, from: &[Quad]) {
        #[unroll]
        for (index, quad) in from.iter().enumerate() {
            let (start, bytes) = self.locate(unit, index);
            // SAFETY: as for `load`.
            unsafe {
                match granule(start, bytes) {
                    QUAD_BYTES => *start.cast::<Quad>() = *quad,
                    4 => scatter(*quad, bytes / 4, 32, |index, bits| {
                        *start.cast::<u32>().add(index) = bits
                    }),
                    _ => scatter(*quad, bytes, 8, |index, bits| {
                        *start.add(index) = bits as u8
                    }),
                }
            }
        }
    }

    /// Reads a unit past the caches, which the FIFOs need more.
    ///
    /// # Safety
    /// It is one of the [`Self::aligned_units`].
    pub unsafe fn load_aligned(self, unit: usize, into: &mut [Quad]) {
        #[unroll]
        for (index, quad) in into.iter_mut().enumerate() {
            // SAFETY: the caller vouches for it.
            let source = unsafe {
                &*self
                    .start
                    .cast::<Quad>()
                    .add(unit * quads::<T, T>() + index)
            };
            *quad = if state_space(source) == ".global" {
                global::load(source, Streaming)
            } else {
                *source
            };
        }
    }

    /// # Safety
    /// It is one of the [`Self::aligned_units`].
    pub unsafe fn store_aligned(self, unit: usize, from: &[Quad]) {
        #[unroll]
        for (index, quad) in from.iter().enumerate() {
            // SAFETY: the caller vouches for it.
            let target = unsafe {
                &mut *self
                    .start
                    .cast::<Quad>()
                    .add(unit * quads::<T, T>() + index)
            };
            if state_space(target) == ".global" {
                global::store(target, *quad, Streaming)
            } else {
                *target = *quad
            }
        }
    }
}

/// The widest access that can move these bytes.
#[device]
fn granule(start: *const u8, bytes: usize) -> usize {
    if bytes == QUAD_BYTES && start.addr().is_multiple_of(QUAD_BYTES) {
        QUAD_BYTES
    } else if (start.addr() | bytes).is_multiple_of(4) {
        4
    } else {
        1
    }
}

/// # Safety
/// There are `count` pieces at `start`.
#[device]
unsafe fn gather<Piece: Pod + Into<u32>>(start: *const Piece, count: usize) -> Quad {
    let mut bits = 0u128;
    for index in (0..count as u32).rev() {
        // SAFETY: the caller vouches for it.
        let piece: u32 = unsafe { *start.add(index as usize) }.into();
        bits = bits << (8 * size_of::<Piece>()) | u128::from(piece);
    }
    Quad(std::array::from_fn(|word| (bits >> (32 * word)) as u32))
}

#[device]
fn scatter(quad: Quad, count: usize, width: u32, store: impl Fn(usize, u32)) {
    let mut bits = quad
        .0
        .iter()
        .rev()
        .fold(0u128, |bits, word| bits << 32 | u128::from(*word));
    for index in 0..count as u32 {
        store(index as usize, bits as u32);
        bits >>= width;
    }
}

/// # Safety
/// The quads hold that many elements.
#[device]
unsafe fn element<T: Pod>(quads: &[Quad], index: usize) -> T {
    // SAFETY: any bits are a valid `T`, and no access is wider than a quad's alignment.
    unsafe { quads.as_ptr().cast::<T>().add(index).read() }
}

/// # Safety
/// As for [`element`].
#[device]
unsafe fn set_element<T: Pod>(quads: &mut [Quad], index: usize, value: T) {
    // SAFETY: as there.
    unsafe { quads.as_mut_ptr().cast::<T>().add(index).write(value) }
}

/// Brings one rank's unit into a reduction. Only its first `len` elements are real, and only those
/// reach the operator.
///
/// `earlier` is the partial result so far. The result is partial too, unless `is_last`.
#[device]
pub fn fold<T: Pod, R: Reduction<T>>(
    (reduction, ranks): (&R, u32),
    (earlier, own, len): (Option<&[Quad]>, &[Quad], usize),
    is_last: bool,
) -> &'static [Quad] {
    let result = registers(if is_last {
        quads::<T, T>()
    } else {
        quads::<T, R::Partial>()
    });
    assert!(
        own.len() == quads::<T, T>()
            && earlier.is_none_or(|earlier| earlier.len() == quads::<T, R::Partial>())
    );
    #[unroll]
    for index in 0..unit_len::<T>() {
        if index < len {
            // SAFETY: each has the quads for a unit of its type.
            unsafe {
                let mut partial = reduction.lift(element(own, index), ranks);
                if let Some(earlier) = earlier {
                    partial = reduction.combine(element(earlier, index), partial);
                }
                match is_last {
                    true => set_element(result, index, reduction.finish(partial, ranks)),
                    false => set_element(result, index, partial),
                }
            }
        }
    }
    result
}

/// Turns a partial result of all the ranks into the final one.
#[device]
pub fn finish<T: Pod, R: Reduction<T>>(
    (reduction, ranks): (&R, u32),
    all: &[Quad],
    len: usize,
) -> &'static [Quad] {
    let result = registers(quads::<T, T>());
    assert!(all.len() == quads::<T, R::Partial>());
    #[unroll]
    for index in 0..unit_len::<T>() {
        if index < len {
            // SAFETY: each has the quads for a unit of its type.
            unsafe { set_element(result, index, reduction.finish(element(all, index), ranks)) };
        }
    }
    result
}

#[device]
pub fn assign(to: &mut [Quad], from: &[Quad]) {
    #[unroll]
    for (index, quad) in to.iter_mut().enumerate() {
        *quad = from[index];
    }
}
