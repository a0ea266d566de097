//! The iterators that the functions of `std::iter` make from nothing.

use super::*;

/// An iterator of at most one item.
#[library]
struct Single(Option<Any>);

#[library]
pub fn single(item: Option<Any>) -> Any {
    retype(Single(item))
}

#[library(iter)]
fn empty() -> Any {
    single(None)
}

#[library(iter)]
fn once(item: Any) -> Any {
    single(Some(item))
}

#[library(iter)]
fn once_with(make: Any) -> map::Mapped {
    map::mapped(once(make), retype(|make: fn() -> Any| make()))
}

#[library]
impl Steps for Single {
    fn step(&mut self, _end: End) -> Option<Any> {
        self.0.take()
    }

    fn traits(&self) -> Traits {
        COUNTED
    }

    fn hint(&self, _asks: Asks) -> Hint {
        exactly(self.0.is_some() as usize)
    }
}

#[library]
struct Generated {
    next: fn() -> Option<Any>,
    is_endless: bool,
}

#[library(iter)]
fn from_fn(next: fn() -> Option<Any>) -> Generated {
    Generated {
        next,
        is_endless: false,
    }
}

#[library(iter)]
fn repeat_with(make: fn() -> Any) -> Generated {
    Generated {
        next: retype(move || Some(make())),
        is_endless: true,
    }
}

#[library]
impl Steps for Generated {
    fn step(&mut self, _end: End) -> Option<Any> {
        (self.next)()
    }

    fn traits(&self) -> Traits {
        Traits {
            exact: self.is_endless,
            fused: self.is_endless,
            private: self.is_endless,
            ..NO_TRAITS
        }
    }

    fn hint(&self, _asks: Asks) -> Hint {
        if self.is_endless { ENDLESS } else { UNBOUNDED }
    }
}

#[library]
struct Repeated(Any);

#[library(iter)]
fn repeat(item: Any) -> Repeated {
    Repeated(item)
}

#[library]
impl Steps for Repeated {
    fn step(&mut self, _end: End) -> Option<Any> {
        Some(self.0.clone())
    }

    fn traits(&self) -> Traits {
        Traits {
            repeats: true,
            ..COUNTED
        }
    }

    fn hint(&self, _asks: Asks) -> Hint {
        ENDLESS
    }

    fn advance(&mut self, _end: End, _count: usize) -> usize {
        0
    }

    fn tally(&mut self) -> usize {
        panic!("iterator is infinite")
    }

    fn final_item(&mut self) -> Option<Any> {
        panic!("iterator is infinite")
    }
}

/// Gives clones, and last the item itself.
#[library]
struct Counted {
    item: Any,
    left: usize,
}

#[library(iter)]
fn repeat_n(item: Any, count: usize) -> Counted {
    Counted { item, left: count }
}

#[library]
impl Counted {
    fn duplicate(&self) -> Self {
        Self {
            item: if self.left == 0 {
                copy(&self.item)
            } else {
                self.item.clone()
            },
            left: self.left,
        }
    }
}

#[library]
impl Steps for Counted {
    fn step(&mut self, _end: End) -> Option<Any> {
        self.left = self.left.checked_sub(1)?;
        Some(if self.left == 0 {
            copy(&self.item)
        } else {
            self.item.clone()
        })
    }

    fn traits(&self) -> Traits {
        COUNTED
    }

    fn hint(&self, _asks: Asks) -> Hint {
        exactly(self.left)
    }

    fn advance(&mut self, _end: End, count: usize) -> usize {
        let dropped = count.min(self.left);
        self.left -= dropped;
        count - dropped
    }

    fn tally(&mut self) -> usize {
        self.left
    }

    fn final_item(&mut self) -> Option<Any> {
        (self.left > 0).then_some(copy(&self.item))
    }
}

#[library]
struct Successors {
    next: Option<Any>,
    successor: fn(&Any) -> Option<Any>,
}

#[library(iter)]
fn successors(first: Option<Any>, successor: fn(&Any) -> Option<Any>) -> Successors {
    Successors {
        next: first,
        successor,
    }
}

#[library]
impl Steps for Successors {
    fn step(&mut self, _end: End) -> Option<Any> {
        let item = copy(&self.next)?;
        self.next = (self.successor)(&item);
        Some(item)
    }

    fn traits(&self) -> Traits {
        COUNTED.uncounted()
    }

    fn hint(&self, _asks: Asks) -> Hint {
        if self.next.is_some() {
            (1, None)
        } else {
            exactly(0)
        }
    }
}
