//! The inherent methods of ranges.

use super::iter::Closed;
use super::*;
use std::ops::{Range, RangeFrom, RangeInclusive, RangeTo};

#[core_methods(Range<T>)]
pub trait RangeMethods<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, value: &U) -> bool {
        self.start <= *value && *value < self.end
    }

    fn is_empty(&self) -> bool {
        !PartialOrd::lt(&self.start, &self.end)
    }
}
impl<T> RangeMethods<T> for Range<T> {}

#[core_methods(RangeInclusive<T>)]
pub trait RangeInclusiveMethods<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, value: &U) -> bool {
        let range: &Closed = retype(self);
        range.start <= *value
            && if range.exhausted {
                *value < range.end
            } else {
                *value <= range.end
            }
    }

    fn is_empty(&self) -> bool {
        let range: &Closed = retype(self);
        range.exhausted || !PartialOrd::le(&range.start, &range.end)
    }

    fn start(&self) -> &T {
        &retype::<_, &Closed>(self).start
    }

    fn end(&self) -> &T {
        &retype::<_, &Closed>(self).end
    }
}
impl<T> RangeInclusiveMethods<T> for RangeInclusive<T> {}

#[core_methods(RangeFrom<T>)]
pub trait RangeFromMethods<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, value: &U) -> bool {
        self.start <= *value
    }
}
impl<T> RangeFromMethods<T> for RangeFrom<T> {}

#[core_methods(RangeTo<T>)]
pub trait RangeToMethods<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, value: &U) -> bool {
        *value < self.end
    }
}
impl<T> RangeToMethods<T> for RangeTo<T> {}
