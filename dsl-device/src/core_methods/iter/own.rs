//! A user's iterator, and a `&mut` to any iterator.

use super::*;

/// Hides a value from a user's generic method, which may have been compiled for another type in its
/// place.
#[library]
pub struct Hidden(pub Any);

#[library]
impl Steps for Any {
    fn step(&mut self, end: End) -> Option<Any> {
        if end == FRONT {
            self.next()
        } else {
            self.next_back()
        }
    }

    fn traits(&self) -> Traits {
        Traits {
            fused: is_fused(self),
            ..NO_TRAITS
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        if asks && overrides(self, "size_hint") {
            Iterator::size_hint(self)
        } else {
            UNBOUNDED
        }
    }

    fn length(&self) -> usize {
        if overrides(self, "len") {
            return ExactSizeIterator::len(self);
        }
        let (least, most) = self.hint(ASKING);
        assert_eq!(most, Some(least));
        least
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        match end {
            false if overrides(self, "nth") => self.nth(count),
            true if overrides(self, "nth_back") => self.nth_back(count),
            _ if self.advance(end, count) > 0 => None,
            _ => self.step(end),
        }
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        if extent == PARTLY || !overrides(self, if end == FRONT { "fold" } else { "rfold" }) {
            return step_through(self, end, visit);
        }
        let step = |nothing: Hidden, item| {
            visit(item);
            nothing
        };
        let nothing = Hidden(retype(()));
        let iterator = copy::<Any>(self);
        if end == FRONT {
            iterator.fold(nothing, step)
        } else {
            iterator.rfold(nothing, step)
        };
        Some(())
    }

    fn seek(&mut self, end: End, test: &mut dyn FnMut(&Any) -> bool) -> Option<Any> {
        // The library's own closure passes for one of any type.
        let mut hidden = |item: &Any| test(item);
        match end {
            false if overrides(self, "find") => self.find(hidden),
            true if overrides(self, "rfind") => self.rfind(hidden),
            _ => first_found(self, end, &mut |item| hidden(&item).then_some(item)),
        }
    }

    fn tally(&mut self) -> usize {
        if overrides(self, "count") {
            copy::<Any>(self).count()
        } else {
            count_by_walking(self)
        }
    }

    fn final_item(&mut self) -> Option<Any> {
        if overrides(self, "last") {
            copy::<Any>(self).last()
        } else {
            last_by_walking(self)
        }
    }
}

/// Stands for a `&mut` to an iterator.
struct Borrowed;

#[library]
impl Borrowed {
    fn target(&self) -> &'static mut Any {
        retype(copy(self))
    }
}

#[library]
impl Steps for Borrowed {
    fn step(&mut self, end: End) -> Option<Any> {
        self.target().step(end)
    }

    fn traits(&self) -> Traits {
        Traits {
            private: false,
            ..self.target().traits().sequential()
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        self.target().hint(asks)
    }

    fn length(&self) -> usize {
        self.target().length()
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        self.target().advance(end, count)
    }

    fn jump(&mut self, end: End, count: usize) -> Option<Any> {
        self.target().jump(end, count)
    }

    fn walk(&mut self, end: End, _extent: Extent, visit: Visit) -> Option<()> {
        self.target().walk(end, PARTLY, visit)
    }
}
