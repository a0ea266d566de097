//! Ranges of integers and of `char`.

use super::*;

type Range = std::ops::Range<Any>;
type RangeFrom = std::ops::RangeFrom<Any>;

/// The fields that the compiler gives `a..=b`, which are private in `core`'s.
pub struct RangeInclusive {
    pub start: Any,
    pub end: Any,
    pub exhausted: bool,
}

/// Moves one bound of a range towards the other.
#[library]
fn narrow(start: &mut Any, end: &mut Any, from: End, count: usize) {
    let bound = if from == FRONT { start } else { end };
    *bound = stepped(bound, from, count);
}

/// Moves one bound of a range to the other.
#[library]
fn collapse(start: &mut Any, end: &mut Any, from: End) {
    if from == FRONT {
        *start = copy(end)
    } else {
        *end = copy(start)
    }
}

#[library]
impl Steps for Range {
    fn step(&mut self, end: End) -> Option<Any> {
        if self.start >= self.end {
            return None;
        }
        let first = copy(&self.start);
        narrow(&mut self.start, &mut self.end, end, 1);
        Some(if end == FRONT { first } else { copy(&self.end) })
    }

    fn traits(&self) -> Traits {
        let is_narrow = is_narrow(&self.start);
        Traits {
            indexable: is_narrow,
            random_access: is_narrow,
            plain: is_narrow,
            ..COUNTED
        }
    }

    fn hint(&self, _asks: Asks) -> Hint {
        distance(&self.start, &self.end)
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        let moved = distance(&self.start, &self.end).0.min(count);
        narrow(&mut self.start, &mut self.end, end, moved);
        count - moved
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        self.advance(end, count);
        let Some(item) = self.step(end) else {
            collapse(&mut self.start, &mut self.end, end);
            return None;
        };
        Some(item)
    }

    fn tally(&mut self) -> usize {
        self.hint(SILENTLY).1.expect("count overflowed usize")
    }

    fn final_item(&mut self) -> Option<Any> {
        self.step(BACK)
    }

    fn at(&mut self, index: usize) -> Any {
        stepped(&self.start, FRONT, index)
    }

    fn leap(&mut self, stride: usize) -> Option<Any> {
        if self.start >= self.end {
            return None;
        }
        let item = copy(&self.start);
        self.advance(FRONT, stride);
        Some(item)
    }
}

#[library]
impl Steps for RangeInclusive {
    fn step(&mut self, end: End) -> Option<Any> {
        if self.exhausted | (self.start > self.end) {
            return None;
        }
        let item = copy(if end == FRONT { &self.start } else { &self.end });
        let has_more = self.start < self.end;
        narrow(&mut self.start, &mut self.end, end, has_more as usize);
        self.exhausted = !has_more;
        Some(item)
    }

    fn traits(&self) -> Traits {
        COUNTED
    }

    fn hint(&self, _asks: Asks) -> Hint {
        if self.exhausted | (self.start > self.end) {
            exactly(0)
        } else {
            summed(distance(&self.start, &self.end), exactly(1))
        }
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        if self.exhausted | (self.start > self.end) {
            return count;
        }
        let (before_last, _) = distance(&self.start, &self.end);
        narrow(&mut self.start, &mut self.end, end, before_last.min(count));
        self.exhausted = count > before_last;
        count.saturating_sub(before_last).saturating_sub(1)
    }

    fn tally(&mut self) -> usize {
        self.hint(SILENTLY).1.expect("count overflowed usize")
    }

    fn final_item(&mut self) -> Option<Any> {
        self.step(BACK)
    }
}

#[library]
impl Steps for RangeFrom {
    fn step(&mut self, _end: End) -> Option<Any> {
        let item = copy(&self.start);
        self.start = stepped(&item, FRONT, 1);
        Some(item)
    }

    fn traits(&self) -> Traits {
        COUNTED
    }

    fn hint(&self, _asks: Asks) -> Hint {
        ENDLESS
    }

    fn advance(&mut self, _end: End, count: usize) -> usize {
        self.start = stepped(&self.start, FRONT, count);
        0
    }
}
