//! The iterators that cut a slice where a closure says.

use super::*;

/// The part of a slice that has not been given out.
#[library]
struct Rest {
    /// A reference to the whole slice.
    source: Any,
    start: usize,
    end: usize,
}

#[library]
impl Rest {
    fn of(slice: &[Any]) -> Self {
        Self {
            source: retype(slice),
            start: 0,
            end: slice.len(),
        }
    }

    fn length(&self) -> usize {
        self.end - self.start
    }

    /// The element that has `offset` others between it and one end.
    fn at(&self, end: End, offset: usize) -> &Any {
        let index = if end == FRONT {
            self.start + offset
        } else {
            self.end - 1 - offset
        };
        let found: &Any = retype(element(copy(&self.source), index));
        &*found
    }

    /// Gives `count` elements from one end, and drops the `gap` that come next.
    fn cut(&mut self, end: End, count: usize, gap: usize) -> Any {
        if end == FRONT {
            let start = self.start;
            self.start += count + gap;
            part(copy(&self.source), start, count)
        } else {
            let start = self.end - count;
            self.end = start - gap;
            part(copy(&self.source), start, count)
        }
    }
}

/// `split` and its kin.
#[library]
pub struct Separated {
    rest: Rest,
    is_separator: fn(&Any) -> bool,
    is_finished: bool,
    /// How many pieces it may still give, if that is limited.
    pub limit: Option<usize>,
    /// Whether it starts at the back.
    pub is_mirrored: bool,
    /// Whether each piece ends with its separator.
    is_inclusive: bool,
}

#[library]
pub fn separated(slice: &[Any], is_separator: fn(&Any) -> bool, is_inclusive: bool) -> Separated {
    Separated {
        rest: Rest::of(slice),
        is_separator,
        is_finished: is_inclusive && slice.is_empty(),
        limit: None,
        is_mirrored: false,
        is_inclusive,
    }
}

#[library]
impl Steps for Separated {
    fn step(&mut self, end: End) -> Option<Any> {
        let end = end != self.is_mirrored;
        let mut is_last = false;
        if let Some(limit) = self.limit {
            self.limit = Some(limit.checked_sub(1)?);
            is_last = limit == 1;
        }
        if self.is_finished {
            return None;
        }
        let length = self.rest.length();
        let mut count = if is_last {
            length
        } else {
            // The separator at the back of what is left belongs to this piece.
            (self.is_inclusive && end == BACK) as usize
        };
        while count < length && !(self.is_separator)(self.rest.at(end, count)) {
            count += 1;
        }
        let found = (count < length) as usize;
        if self.is_inclusive {
            count += if end == FRONT { found } else { 0 };
        }
        self.is_finished = count == length;
        let gap = if self.is_inclusive { 0 } else { found };
        Some(self.rest.cut(end, count, gap))
    }

    fn traits(&self) -> Traits {
        COUNTED.uncounted()
    }

    fn hint(&self, _asks: Asks) -> Hint {
        let limit = if self.is_finished {
            0
        } else {
            self.limit.unwrap_or(usize::MAX)
        };
        let most = self.rest.length() + !self.is_inclusive as usize;
        (limit.min(1), Some(limit.min(most)))
    }
}

/// `chunk_by`.
#[library]
pub struct Runs {
    rest: Rest,
    belong_together: fn(&Any, &Any) -> bool,
}

#[library]
pub fn runs(slice: &[Any], belong_together: fn(&Any, &Any) -> bool) -> Runs {
    Runs {
        rest: Rest::of(slice),
        belong_together,
    }
}

#[library]
impl Steps for Runs {
    fn step(&mut self, end: End) -> Option<Any> {
        let length = self.rest.length();
        if length == 0 {
            return None;
        }
        let mut count = 1;
        while count < length {
            let first = if end == FRONT { count - 1 } else { count };
            let second = if end == FRONT { count } else { count - 1 };
            if !(self.belong_together)(self.rest.at(end, first), self.rest.at(end, second)) {
                break;
            }
            count += 1;
        }
        Some(self.rest.cut(end, count, 0))
    }

    fn traits(&self) -> Traits {
        COUNTED.uncounted()
    }

    fn hint(&self, _asks: Asks) -> Hint {
        let length = self.rest.length();
        (length.min(1), Some(length))
    }

    fn final_item(&mut self) -> Option<Any> {
        self.step(BACK)
    }
}
