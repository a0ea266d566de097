//! The inherent methods of ranges and of `Bound`.

use super::iter::Closed;
use super::*;
use std::ops::{Bound, Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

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
pub trait RangeInclusiveMethods<T>: Sized {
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

    fn into_inner(self) -> (T, T) {
        (copy(self.start()), copy(self.end()))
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

#[core_methods(RangeToInclusive<T>)]
pub trait RangeToInclusiveMethods<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, value: &U) -> bool {
        *value <= self.end
    }
}
impl<T> RangeToInclusiveMethods<T> for RangeToInclusive<T> {}

#[core_methods(Bound<T>)]
pub trait BoundMethods<T>: Sized {
    fn as_ref(&self) -> Bound<&T> {
        match self {
            Bound::Included(end) => Bound::Included(end),
            Bound::Excluded(end) => Bound::Excluded(end),
            Bound::Unbounded => Bound::Unbounded,
        }
    }

    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Bound<U> {
        match self {
            Bound::Included(end) => Bound::Included(function(end)),
            Bound::Excluded(end) => Bound::Excluded(function(end)),
            Bound::Unbounded => Bound::Unbounded,
        }
    }
}
impl<T> BoundMethods<T> for Bound<T> {}

#[core_methods(Bound<&T>)]
pub trait BoundOfReferenceMethods<T>: Sized {
    fn cloned(self) -> Bound<T> {
        self.map(|end| end.clone())
    }
}
impl<T> BoundOfReferenceMethods<T> for Bound<&T> {}
