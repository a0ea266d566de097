//! The adapters that ask a closure which items to give.

use super::own::Hidden;
use super::*;

#[library]
pub struct Filtered {
    pub source: Any,
    pub test: fn(&Any) -> bool,
}

#[library]
impl Steps for Filtered {
    fn step(&mut self, end: End) -> Option<Any> {
        self.source.seek(end, &mut self.test)
    }

    fn traits(&self) -> Traits {
        self.source.traits().uncounted()
    }

    fn hint(&self, asks: Asks) -> Hint {
        at_most(self.source.hint(asks))
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        self.source.walk(end, extent, &mut |item| {
            if (self.test)(&item) {
                visit(item)
            } else {
                Some(())
            }
        })
    }

    fn tally(&mut self) -> usize {
        self.source.hint(ASKING);
        count_by_walking(retype(self))
    }
}

#[library]
pub struct FilterMapped {
    pub source: Any,
    pub function: fn(Any) -> Option<Any>,
}

#[library]
impl Steps for FilterMapped {
    fn step(&mut self, end: End) -> Option<Any> {
        if end == BACK {
            return first_found(&mut self.source, end, &mut self.function);
        }
        Some(
            self.source
                .find_map(|item| Some(Hidden((self.function)(item)?)))?
                .0,
        )
    }

    fn traits(&self) -> Traits {
        self.source.traits().uncounted()
    }

    fn hint(&self, asks: Asks) -> Hint {
        at_most(self.source.hint(asks))
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        self.source.walk(end, extent, &mut |item| {
            if let Some(item) = (self.function)(item) {
                visit(item)
            } else {
                Some(())
            }
        })
    }
}

#[library]
pub struct SkippedWhile {
    pub source: Any,
    pub test: fn(&Any) -> bool,
    pub has_started: bool,
}

#[library]
impl Steps for SkippedWhile {
    fn step(&mut self, _end: End) -> Option<Any> {
        self.source.seek(FRONT, &mut |item| {
            self.has_started = self.has_started || !(self.test)(item);
            self.has_started
        })
    }

    fn traits(&self) -> Traits {
        self.source.traits().uncounted()
    }

    fn hint(&self, asks: Asks) -> Hint {
        at_most(self.source.hint(asks))
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        if !self.has_started {
            let Some(first) = self.step(end) else {
                return Some(());
            };
            visit(first)?;
        }
        self.source.walk(end, extent, visit)
    }
}

/// `take_while`, `map_while` and `scan`.
#[library]
pub struct Bounded {
    source: Any,
    function: fn(Any) -> Option<Any>,
    /// Whether it stays ended, once the function has given `None`.
    latches: bool,
    has_ended: bool,
}

#[library]
pub fn bounded(source: Any, function: fn(Any) -> Option<Any>, latches: bool) -> Bounded {
    Bounded {
        source,
        function,
        latches,
        has_ended: false,
    }
}

#[library]
impl Steps for Bounded {
    fn step(&mut self, _end: End) -> Option<Any> {
        if self.has_ended {
            return None;
        }
        let item = self.source.step(FRONT)?;
        let Some(item) = (self.function)(item) else {
            self.has_ended = self.latches;
            return None;
        };
        Some(item)
    }

    fn traits(&self) -> Traits {
        let traits = self.source.traits().uncounted();
        Traits {
            fused: traits.fused & self.latches,
            private: traits.private & self.latches,
            ..traits
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        if self.has_ended {
            exactly(0)
        } else {
            at_most(self.source.hint(asks))
        }
    }

    fn walk(&mut self, end: End, _extent: Extent, visit: Visit) -> Option<()> {
        let mut outcome = Some(());
        if !self.has_ended {
            self.source.walk(end, PARTLY, &mut |item| {
                let Some(item) = (self.function)(item) else {
                    self.has_ended = self.latches;
                    return None;
                };
                outcome = visit(item);
                outcome
            });
        }
        outcome
    }
}
