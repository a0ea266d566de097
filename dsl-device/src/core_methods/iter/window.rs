//! The adapters that choose items by their positions: `skip`, `take` and `step_by`.

use super::*;
use std::mem::take;

/// Walks over at most `left` items, counting that down.
#[library]
fn walk_some(source: &mut Any, end: End, left: &mut usize, visit: Visit) -> Option<()> {
    let mut outcome = Some(());
    if *left > 0 {
        source.walk(end, PARTLY, &mut |item| {
            *left -= 1;
            outcome = visit(item);
            if *left == 0 { None } else { outcome }
        });
    }
    outcome
}

#[library]
pub struct Skipped {
    source: Any,
    pending: usize,
}

#[library]
pub fn skipped(mut source: Any, count: usize) -> Skipped {
    // Where nothing can tell, skip now, outside the loop. A clone would tell, if the items have a
    // `clone` of their own.
    if !(source.traits().plain && source.traits().indexable) {
        return Skipped {
            source,
            pending: count,
        };
    }
    source.advance(FRONT, count);
    Skipped { source, pending: 0 }
}

#[library]
impl Skipped {
    /// Drops the items that are pending. Gives `None` if they ran out.
    fn catch_up(&mut self) -> Option<()> {
        if self.pending > 0 {
            self.source.jump(FRONT, take(&mut self.pending) - 1)?;
        }
        Some(())
    }
}

#[library]
impl Steps for Skipped {
    fn step(&mut self, end: End) -> Option<Any> {
        match end {
            true if self.length() == 0 => None,
            false if self.pending > 0 => self.source.jump(end, take(&mut self.pending)),
            _ => self.source.step(end),
        }
    }

    fn traits(&self) -> Traits {
        let traits = self.source.traits();
        Traits {
            exact: traits.random_access,
            ..traits.adapted()
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        let (least, most) = self.source.hint(asks);
        (
            least.saturating_sub(self.pending),
            most.map(|most| most.saturating_sub(self.pending)),
        )
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        if end == BACK {
            let available = self.length().min(count);
            let lacking = self.source.advance(end, available);
            if !self.source.traits().private {
                assert!(
                    lacking == 0,
                    "an `ExactSizeIterator` has another length than it says"
                );
            }
            return count - available;
        }
        let wanted = self.pending.saturating_add(count);
        let lacking = self.source.advance(end, wanted);
        let dropped = wanted - lacking;
        let left = count - dropped.saturating_sub(self.pending);
        self.pending = self.pending.saturating_sub(dropped);
        // Only if the sum overflowed.
        if lacking == 0 && left > 0 {
            self.source.advance(end, left)
        } else {
            left
        }
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        if end == BACK {
            let length = self.length();
            let item = self.source.jump(end, count.min(length.checked_sub(1)?))?;
            return (count < length).then_some(item);
        }
        if self.pending.checked_add(count).is_none() {
            self.catch_up()?;
        }
        self.source.jump(end, take(&mut self.pending) + count)
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        if end == BACK {
            let mut left = self.length();
            return walk_some(&mut self.source, end, &mut left, visit);
        }
        if let Some(()) = self.catch_up() {
            self.source.walk(end, extent, visit)
        } else {
            Some(())
        }
    }

    fn tally(&mut self) -> usize {
        if let Some(()) = self.catch_up() {
            self.source.tally()
        } else {
            0
        }
    }

    fn final_item(&mut self) -> Option<Any> {
        self.catch_up()?;
        self.source.final_item()
    }

    fn at(&mut self, index: usize) -> Any {
        if self.source.traits().effects && self.pending > 0 && index == 0 {
            for skipped in 0..self.pending {
                self.source.at(skipped);
            }
        }
        self.source.at(index + self.pending)
    }
}

#[library]
pub struct Taken {
    pub source: Any,
    pub left: usize,
}

#[library]
impl Taken {
    /// Whether to take from the back of the source, where the items beyond those that it gives are.
    fn is_from_back(&self, end: End) -> bool {
        end == BACK && !self.source.traits().repeats
    }
}

#[library]
impl Steps for Taken {
    fn step(&mut self, end: End) -> Option<Any> {
        let left = self.left;
        if left == 0 {
            return None;
        }
        self.left -= 1;
        if self.is_from_back(end) {
            self.source
                .jump(end, self.source.length().saturating_sub(left))
        } else {
            self.source.step(FRONT)
        }
    }

    fn traits(&self) -> Traits {
        self.source.traits().sequential()
    }

    fn hint(&self, asks: Asks) -> Hint {
        if asks && self.left == 0 {
            return exactly(0);
        }
        let (least, most) = self.source.hint(asks);
        (
            least.min(self.left),
            Some(most.map_or(self.left, |most| most.min(self.left))),
        )
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        let dropped = if self.is_from_back(end) {
            let beyond = self.source.length().saturating_sub(self.left);
            let wanted = beyond.saturating_add(count);
            wanted - self.source.advance(end, wanted) - beyond
        } else {
            let wanted = self.left.min(count);
            wanted - self.source.advance(FRONT, wanted)
        };
        self.left -= dropped;
        count - dropped
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        let left = self.left;
        let exists = count < left;
        let item = if self.is_from_back(end) {
            let length = self.source.length();
            self.left -= if exists { count + 1 } else { 0 };
            self.source.jump(
                end,
                if exists {
                    length.saturating_sub(left) + count
                } else {
                    length.checked_sub(1)?
                },
            )
        } else {
            let reached = count.min(left.checked_sub(1)?);
            self.left -= reached + 1;
            self.source.jump(FRONT, reached)
        };
        exists.then_some(item?)
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        let traits = self.source.traits();
        if self.is_from_back(end) {
            if self.left == 0 {
                return Some(());
            }
            let beyond = self.source.length().saturating_sub(self.left);
            if beyond > 0 && self.source.jump(end, beyond - 1).is_none() {
                return Some(());
            }
            self.source.walk(end, extent, visit)
        } else if extent == WHOLE && traits.random_access {
            for index in 0..self.hint(SILENTLY).0 {
                visit(self.source.at(index))?;
            }
            Some(())
        } else if extent == WHOLE && traits.private {
            // Unlike a walk, a step that finds no item still counts, which only later calls show.
            step_through(retype(self), FRONT, visit)
        } else {
            walk_some(&mut self.source, FRONT, &mut self.left, visit)
        }
    }
}

#[library]
pub struct Stepped {
    source: Any,
    stride: usize,
    /// Whether the source's next item is its own next.
    is_aligned: bool,
    /// Whether it moves on as soon as it has given an item, and so stays aligned. Then the first
    /// needs no special case.
    is_eager: bool,
}

#[library]
pub fn stepped_by(source: Any, stride: usize) -> Stepped {
    assert!(stride != 0, "assertion failed: step != 0");
    let is_eager = source.traits().plain;
    Stepped {
        source,
        stride,
        is_aligned: true,
        is_eager,
    }
}

#[library]
impl Stepped {
    /// How many items the source has after the last that a step lands on.
    fn excess(&self) -> usize {
        let excess = self.source.length() % self.stride;
        if self.is_aligned {
            excess.checked_sub(1).unwrap_or(self.stride - 1)
        } else {
            excess
        }
    }
}

#[library]
impl Steps for Stepped {
    fn step(&mut self, end: End) -> Option<Any> {
        if end == BACK {
            return self.source.jump(end, self.excess());
        } else if self.is_eager {
            return self.source.leap(self.stride);
        }
        let gap = if take(&mut self.is_aligned) {
            0
        } else {
            self.stride - 1
        };
        self.source.jump(end, gap)
    }

    fn traits(&self) -> Traits {
        let traits = self.source.traits();
        Traits {
            exact: traits.random_access,
            private: traits.private,
            ..NO_TRAITS
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        let landings = |count: usize| {
            if self.is_aligned {
                count.div_ceil(self.stride)
            } else {
                count / self.stride
            }
        };
        let (least, most) = self.source.hint(asks);
        (landings(least), most.map(landings))
    }

    fn jump(&mut self, end: End, mut count: usize) -> Option<Any> {
        if end == BACK {
            return self.source.jump(
                end,
                count
                    .saturating_mul(self.stride)
                    .saturating_add(self.excess()),
            );
        } else if self.is_eager {
            self.source.advance(end, count.saturating_mul(self.stride));
            return self.step(end);
        }
        if take(&mut self.is_aligned) {
            let first = self.source.step(end);
            let Some(rest) = count.checked_sub(1) else {
                return first;
            };
            count = rest;
        }
        // One jump, unless it would be too long to count.
        let longest = usize::MAX / self.stride;
        for _ in 0..count / longest {
            self.source.jump(end, longest * self.stride - 1);
        }
        self.source
            .jump(end, (count % longest + 1) * self.stride - 1)
    }

    fn walk(&mut self, end: End, _extent: Extent, visit: Visit) -> Option<()> {
        if end == FRONT && !self.source.traits().private && take(&mut self.is_aligned) {
            let Some(first) = self.source.step(end) else {
                return Some(());
            };
            visit(first)?;
        }
        step_through(retype(self), end, visit)
    }
}
