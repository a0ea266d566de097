//! Sums and extremes, for some of which a type has no instruction.

use super::{Atomic, AtomicNumber, Ordering, RedOrdering, Relaxed, Scope};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

#[device]
impl<T: AtomicNumber, S: Scope> Atomic<T, S> {
    /// Adds to it, and gives the old value.
    ///
    /// Integers wrap. In global memory an `f32` flushes subnormal operands and results to zero.
    /// Before `sm_90`, a `bf16` takes a loop of `atom.cas`.
    #[doc(alias("atom.add", "atom.add.noftz"))]
    pub fn fetch_add<O: Ordering>(&self, value: T, order: O) -> T {
        if intrinsics::architecture() >= T::ADDS_FROM {
            self.atom::<O, T>(".add", T::SUMMAND, value)
        } else {
            self.update(order, Relaxed, |old| old + value)
        }
    }

    /// Adds to it with a `red`, which gives nothing, and so need not wait.
    ///
    /// It adds as [`Self::fetch_add`] does. It is not a read: an acquire fence after it acquires
    /// nothing.
    #[doc(alias("red.add"))]
    pub fn red_add<O: RedOrdering>(&self, value: T, order: O) {
        if intrinsics::architecture() >= T::ADDS_FROM {
            self.red::<O>(".add", T::SUMMAND, value);
        } else {
            self.fetch_add(value, order);
        }
    }

    /// Adds the negation of a value to it, and gives the old value.
    #[doc(alias("atomicSub"))]
    pub fn fetch_sub<O: Ordering>(&self, value: T, order: O) -> T {
        self.fetch_add(value.negated(), order)
    }

    /// Adds the negation of a value to it, as [`Self::red_add`] does.
    pub fn red_sub<O: RedOrdering>(&self, value: T, order: O) {
        self.red_add(value.negated(), order);
    }

    /// Keeps the lesser of it and a value, and gives the old value.
    ///
    /// Among floats -0 is below +0, and a NaN loses to any number, as in [`f32::min`]. An `f32` or
    /// an `f64` takes one `atom` on its bits, unless it meets a NaN. An `f16` or a `bf16` takes a
    /// loop of `atom.cas`.
    #[doc(alias("atom.min"))]
    pub fn fetch_min<O: Ordering>(&self, value: T, order: O) -> T {
        self.fetch_extreme(false, value, order)
    }

    /// Keeps the greater of it and a value, and gives the old value.
    ///
    /// Floats compare, and cost, as for [`Self::fetch_min`].
    #[doc(alias("atom.max"))]
    pub fn fetch_max<O: Ordering>(&self, value: T, order: O) -> T {
        self.fetch_extreme(true, value, order)
    }

    /// Keeps the lesser of it and a value, and gives nothing.
    ///
    /// For an integer it is a `red`, which is not a read. For a float it is [`Self::fetch_min`],
    /// since only the old value shows a NaN.
    #[doc(alias("red.min"))]
    pub fn red_min<O: RedOrdering>(&self, value: T, order: O) {
        if T::IS_FLOAT {
            self.fetch_min(value, order);
        } else {
            self.red::<O>(".min", T::ORDERED, value);
        }
    }

    /// Keeps the greater of it and a value, and gives nothing. It costs what [`Self::red_min`]
    /// does.
    #[doc(alias("red.max"))]
    pub fn red_max<O: RedOrdering>(&self, value: T, order: O) {
        if T::IS_FLOAT {
            self.fetch_max(value, order);
        } else {
            self.red::<O>(".max", T::ORDERED, value);
        }
    }

    fn fetch_extreme<O: Ordering>(&self, greatest: bool, value: T, order: O) -> T {
        if !T::IS_FLOAT {
            return self.atom::<O, T>(extreme(greatest), T::ORDERED, value);
        }
        if size_of::<T>() > 2 && !value.is_unordered() {
            // Floats are in the order of their bits, which runs backwards among negative ones.
            let bits = value.signed_bits();
            let old = if bits < 0 {
                self.atom_on_bits::<O>(extreme(!greatest), [".u32", ".u64"], bits)
            } else {
                self.atom_on_bits::<O>(extreme(greatest), [".s32", ".s64"], bits)
            };
            // That order has a NaN at each end. The one that has won is still to be replaced.
            let has_nan_won = T::from_signed_bits(old).is_unordered() && (old >= 0) == greatest;
            if !has_nan_won {
                return T::from_signed_bits(old);
            }
        }
        self.update(order, Relaxed, |old| {
            let is_better = old.is_unordered() || (rank(value) > rank(old)) == greatest;
            if is_better && !value.is_unordered() {
                value
            } else {
                old
            }
        })
    }

    /// An `atom` that takes a float for an integer. `types` has PTX's for 32 bits and for 64.
    fn atom_on_bits<O: Ordering>(
        &self,
        operation: &'static str,
        types: [&'static str; 2],
        bits: i64,
    ) -> i64 {
        if size_of::<T>() == 4 {
            i64::from(self.atom::<O, i32>(operation, types[0], bits as i32))
        } else {
            self.atom::<O, i64>(operation, types[1], bits)
        }
    }
}

#[device]
fn extreme(greatest: bool) -> &'static str {
    if greatest { ".max" } else { ".min" }
}

/// An integer that sorts as the float does, with -0 below +0.
#[device]
fn rank<T: AtomicNumber>(float: T) -> i64 {
    let bits = float.signed_bits();
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
