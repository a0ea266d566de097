//! When `zip` notices that its second iterator has run out.
//!
//! In general it takes an item from the first, and only then finds that the second has none. `core` goes by their
//! lengths instead, and so leaves that item, if both can be indexed, or if both know their lengths and are folded.

use super::iterator::adapter;
use crate::eval::{Evaluator, Flow, JoinId, Place, Value};
use crate::ir::Num;
use crate::types::{Adapter, Core, Kind};

/// The field that says whether a `Zip` goes by lengths.
const MEASURED: usize = 2;

/// How much `core` trusts an iterator with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    Nothing,
    Length,
    RandomAccess,
}

impl Evaluator<'_> {
    pub(super) fn zip(&mut self, first: Value, second: Value) -> Flow<Value> {
        let zip = self.temporary(adapter(Adapter::Zip, [first, second, Num::FALSE.into()]))?;
        self.measure(&zip, Trust::RandomAccess)?;
        self.read(&zip)
    }

    /// For a method that takes an iterator by value, all of which fold it.
    pub(super) fn prepare_to_fold(&mut self, iterator: &Place) -> Flow<()> {
        use Adapter::*;
        match self.kind_at(iterator) {
            Some(Kind::Iterator(Zip)) => self.measure(iterator, Trust::Length),
            Some(Kind::Iterator(Cloned | Enumerate | Filter | FilterMap | Flatten | Map | Skip | SkipWhile)) => {
                self.field(iterator, 0).and_then(|inner| self.prepare_to_fold(&inner))
            }
            _ => Ok(()),
        }
    }

    fn measure(&mut self, zip: &Place, needed: Trust) -> Flow<()> {
        let first = self.field(zip, 0)?;
        if self.steps_visibly(&first)? && self.trust(zip)? >= needed {
            self.write_field(zip, MEASURED, Num::TRUE)?;
        }
        Ok(())
    }

    /// Jumps to `done` if a `Zip` goes by lengths and its second iterator is empty.
    pub(super) fn check_zip(&mut self, zip: &Place, done: JoinId) -> Flow<()> {
        let (second, measured) = (self.field(zip, 1)?, self.number(zip, MEASURED)?);
        if measured != Num::FALSE
            && let Some(length) = self.length(&second, false)?
        {
            let (any, blind) = (self.ir.differ(length, length.like(0)), self.ir.not(measured));
            let going = self.ir.or(any, blind);
            self.require(going, done)?;
        }
        Ok(())
    }

    /// Whether the program could tell that one more item was taken.
    fn steps_visibly(&mut self, iterator: &Place) -> Flow<bool> {
        Ok(match self.kind_at(iterator) {
            Some(Kind::Iterator(Adapter::Enumerate | Adapter::Rev)) => {
                self.field(iterator, 0).and_then(|inner| self.steps_visibly(&inner))?
            }
            Some(Kind::Iterator(Adapter::Zip)) => {
                let (first, second) = (self.field(iterator, 0)?, self.field(iterator, 1)?);
                self.steps_visibly(&first)? || self.steps_visibly(&second)?
            }
            Some(Kind::Core(_)) => false,
            _ => self.index_fields(iterator).is_none(),
        })
    }

    fn trust(&mut self, iterator: &Place) -> Flow<Trust> {
        use Adapter::*;
        if let Some(pointer) = self.reference_at(iterator)? {
            return Ok(self.trust(&pointer.place)?.min(Trust::Length));
        }
        let side = |this: &mut Self, index| this.field(iterator, index).and_then(|inner| this.trust(&inner));
        Ok(match self.kind_at(iterator) {
            Some(Kind::Core(Core::Range) | Kind::Iterator(Slice | Chunks | Windows | Offsets)) => Trust::RandomAccess,
            Some(Kind::Core(_) | Kind::Iterator(Array | Option | Repeat)) => Trust::Length,
            Some(Kind::Iterator(Cloned | Enumerate | Map)) => side(self, 0)?,
            Some(Kind::Iterator(Rev | Take)) => side(self, 0)?.min(Trust::Length),
            Some(Kind::Iterator(Skip)) if side(self, 0)? == Trust::RandomAccess => Trust::RandomAccess,
            Some(Kind::Iterator(Zip)) => side(self, 0)?.min(side(self, 1)?),
            Some(Kind::Iterator(Chain)) => side(self, 0)?.min(side(self, 1)?).min(Trust::Length),
            _ => Trust::Nothing,
        })
    }
}
