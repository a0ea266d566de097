//! The adapters that remember something of their source: `fuse`, `peekable` and `cycle`.

use super::*;

#[library]
pub struct Fused {
    pub source: Any,
    pub is_spent: bool,
    /// Whether it gives the source up when that runs out. `core` trusts a `FusedIterator` to stay
    /// ended by itself.
    pub latches: bool,
}

#[library]
pub fn fused(source: Any) -> Fused {
    let latches = !source.traits().fused;
    Fused {
        source,
        is_spent: false,
        latches,
    }
}

#[library]
impl Fused {
    fn duplicate(&self) -> Self {
        let source = if self.is_spent {
            copy(&self.source)
        } else {
            self.source.clone()
        };
        Self {
            source,
            is_spent: self.is_spent,
            latches: self.latches,
        }
    }

    fn unless_spent(&mut self, request: &mut dyn FnMut(&mut Any) -> Option<Any>) -> Option<Any> {
        if self.is_spent {
            return None;
        }
        let Some(item) = request(&mut self.source) else {
            self.is_spent = self.latches;
            return None;
        };
        Some(item)
    }
}

#[library]
impl Steps for Fused {
    fn step(&mut self, end: End) -> Option<Any> {
        self.unless_spent(&mut |source| source.step(end))
    }

    fn traits(&self) -> Traits {
        Traits {
            fused: true,
            ..self.source.traits().adapted()
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        if self.is_spent {
            exactly(0)
        } else {
            self.source.hint(asks)
        }
    }

    fn length(&self) -> usize {
        if self.is_spent {
            0
        } else {
            self.source.length()
        }
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        self.unless_spent(&mut |source| source.jump(end, count))
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        if !self.is_spent {
            self.source.walk(end, extent, visit)?;
            self.is_spent = self.latches;
        }
        Some(())
    }

    fn seek(&mut self, end: End, test: &mut dyn FnMut(&Any) -> bool) -> Option<Any> {
        self.unless_spent(&mut |source| source.seek(end, test))
    }

    fn tally(&mut self) -> usize {
        if self.is_spent {
            0
        } else {
            self.source.tally()
        }
    }

    fn final_item(&mut self) -> Option<Any> {
        if self.is_spent {
            None
        } else {
            self.source.final_item()
        }
    }

    fn at(&mut self, index: usize) -> Any {
        self.source.at(index)
    }
}

#[library]
pub struct Peeked {
    pub source: Any,
    /// What the source gave when it was asked ahead of time.
    pub ahead: Option<Option<Any>>,
}

#[library]
impl Peeked {
    pub fn look_ahead(&mut self) -> &mut Option<Any> {
        self.ahead.get_or_insert_with(|| self.source.step(FRONT))
    }
}

#[library]
impl Steps for Peeked {
    fn step(&mut self, end: End) -> Option<Any> {
        if end == FRONT {
            return if let Some(ahead) = self.ahead.take() {
                ahead
            } else {
                self.source.step(end)
            };
        } else if let Some(None) = self.ahead {
            return None;
        }
        if let Some(item) = self.source.step(end) {
            Some(item)
        } else {
            self.ahead.as_mut()?.take()
        }
    }

    fn traits(&self) -> Traits {
        self.source.traits().sequential()
    }

    fn hint(&self, asks: Asks) -> Hint {
        match self.ahead {
            Some(None) => exactly(0),
            _ => summed(
                self.source.hint(asks),
                exactly(self.ahead.is_some() as usize),
            ),
        }
    }

    fn jump(&mut self, end: End, mut count: usize) -> Option<Any> {
        if end == BACK {
            return if self.advance(end, count) > 0 {
                None
            } else {
                self.step(end)
            };
        } else if let Some(ahead) = self.ahead.take() {
            let item = ahead?;
            let Some(rest) = count.checked_sub(1) else {
                return Some(item);
            };
            count = rest;
        }
        self.source.jump(end, count)
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        if let Some(None) = self.ahead {
            self.ahead = None;
            return Some(());
        } else if end == BACK {
            self.source.walk(end, extent, visit)?;
        }
        if let Some(Some(item)) = self.ahead.take() {
            visit(item)?;
        }
        if end == FRONT {
            self.source.walk(end, extent, visit)
        } else {
            Some(())
        }
    }

    fn tally(&mut self) -> usize {
        if let Some(None) = self.ahead {
            0
        } else {
            self.ahead.is_some() as usize + self.source.tally()
        }
    }

    fn final_item(&mut self) -> Option<Any> {
        if let Some(None) = self.ahead {
            None
        } else {
            self.source.final_item().or(self.ahead.take().flatten())
        }
    }
}

#[library]
pub struct Cycled {
    pub original: Any,
    pub current: Any,
}

#[library]
impl Steps for Cycled {
    fn step(&mut self, _end: End) -> Option<Any> {
        if let Some(item) = self.current.step(FRONT) {
            return Some(item);
        }
        self.current = self.original.clone();
        self.current.step(FRONT)
    }

    fn traits(&self) -> Traits {
        Traits {
            fused: true,
            ..NO_TRAITS
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        match self.original.hint(asks) {
            (0, Some(0)) => exactly(0),
            (0, _) => UNBOUNDED,
            _ => ENDLESS,
        }
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        let mut lacking = self.current.advance(end, count);
        for () in rounds(UNBOUNDED) {
            let before = lacking;
            if before > 0 {
                self.current = self.original.clone();
                lacking = self.current.advance(end, before);
            }
            if lacking == before {
                break;
            }
        }
        lacking
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        if extent == WHOLE {
            return step_through(retype(self), end, visit);
        }
        // It only looks for an empty original in the first whole pass.
        let mut passes = 0;
        for () in rounds(UNBOUNDED) {
            let mut is_empty = true;
            self.current.walk(end, PARTLY, &mut |item| {
                is_empty = false;
                visit(item)
            })?;
            if is_empty && passes == 1 {
                break;
            }
            passes = (passes + 1).min(2);
            self.current = self.original.clone();
        }
        Some(())
    }
}
