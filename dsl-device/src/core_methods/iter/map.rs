//! The adapters that give one item for each of their source's.

use super::*;

/// `map`, `cloned`, `copied` and `inspect`.
#[library]
pub struct Mapped {
    source: Any,
    function: fn(Any) -> Any,
    /// Whether an item that is skipped need not be made.
    pub is_pure: bool,
    /// Whether `core` credits it with its source's length.
    pub is_trusted: bool,
}

#[library]
pub fn mapped(source: Any, function: fn(Any) -> Any) -> Mapped {
    Mapped {
        source,
        function,
        is_pure: false,
        is_trusted: true,
    }
}

#[library]
impl Steps for Mapped {
    fn step(&mut self, end: End) -> Option<Any> {
        let item = self.source.step(end)?;
        Some((self.function)(item))
    }

    fn traits(&self) -> Traits {
        let traits = self.source.traits();
        if self.is_trusted {
            Traits {
                effects: traits.effects | !self.is_pure,
                ..traits.adapted()
            }
        } else {
            traits.uncounted()
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        self.source.hint(asks)
    }

    fn length(&self) -> usize {
        self.source.length()
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        if self.is_pure {
            self.source.advance(end, count)
        } else {
            drop_singly(retype(self), end, count)
        }
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        if self.is_pure && end == FRONT {
            let item = self.source.jump(end, count)?;
            return Some((self.function)(item));
        }
        if self.advance(end, count) > 0 {
            None
        } else {
            self.step(end)
        }
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        self.source
            .walk(end, extent, &mut |item| visit((self.function)(item)))
    }

    fn tally(&mut self) -> usize {
        if self.is_pure {
            self.source.tally()
        } else {
            count_by_walking(retype(self))
        }
    }

    fn final_item(&mut self) -> Option<Any> {
        if self.is_pure {
            self.source.final_item().map(self.function)
        } else {
            last_by_walking(retype(self))
        }
    }

    fn at(&mut self, index: usize) -> Any {
        (self.function)(self.source.at(index))
    }
}

#[library]
pub struct Enumerated {
    pub source: Any,
    pub count: usize,
}

#[library]
impl Enumerated {
    /// Numbers the item that has just been taken from one end, after `skipped` others.
    fn numbered(&mut self, item: Any, end: End, skipped: usize) -> Any {
        if end == BACK {
            return retype((self.count + self.source.length(), item));
        }
        let index = self.count + skipped;
        self.count = index + 1;
        retype((index, item))
    }
}

#[library]
impl Steps for Enumerated {
    fn step(&mut self, end: End) -> Option<Any> {
        let item = self.source.step(end)?;
        Some(self.numbered(item, end, 0))
    }

    fn traits(&self) -> Traits {
        self.source.traits().adapted()
    }

    fn hint(&self, asks: Asks) -> Hint {
        self.source.hint(asks)
    }

    fn length(&self) -> usize {
        self.source.length()
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        let lacking = self.source.advance(end, count);
        if end == FRONT {
            self.count += count - lacking;
        }
        lacking
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        let item = self.source.jump(end, count)?;
        Some(self.numbered(item, end, count))
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        if end == FRONT {
            return self.source.walk(end, extent, &mut |item| {
                let index = self.count;
                self.count += 1;
                visit(retype((index, item)))
            });
        }
        let mut index = self.count + self.source.length();
        self.source.walk(end, extent, &mut |item| {
            index -= 1;
            visit(retype((index, item)))
        })
    }

    fn tally(&mut self) -> usize {
        self.source.tally()
    }

    fn at(&mut self, index: usize) -> Any {
        retype((self.count + index, self.source.at(index)))
    }
}

#[library]
pub struct Reversed(pub Any);

#[library]
impl Steps for Reversed {
    fn step(&mut self, end: End) -> Option<Any> {
        self.0.step(!end)
    }

    fn traits(&self) -> Traits {
        self.0.traits().sequential()
    }

    fn hint(&self, asks: Asks) -> Hint {
        self.0.hint(asks)
    }

    fn length(&self) -> usize {
        self.0.length()
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        self.0.advance(!end, count)
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        self.0.jump(!end, count)
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        self.0.walk(!end, extent, visit)
    }

    fn seek(&mut self, end: End, test: &mut dyn FnMut(&Any) -> bool) -> Option<Any> {
        self.0.seek(!end, test)
    }
}
