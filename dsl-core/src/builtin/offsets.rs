//! Ranges such as `start..start + 4`, whose ends are dynamic but whose length is known.

use super::iterator::adapter;
use crate::eval::{Evaluator, Flow, JoinId, MAX_UNROLL, Value};
use crate::ir::Num;
use crate::types::{Adapter, Core, Kind};

impl Evaluator<'_> {
    /// The same iterator, counting through such ranges from zero. If the end of one has wrapped around there are no
    /// items, and it jumps to `empty`.
    pub fn with_known_counts(&mut self, iterator: Value, empty: JoinId) -> Flow<Value> {
        use Adapter::*;
        let Value::Record(record) = &iterator else { return Ok(iterator) };
        let sources = match (&record.kind, &record.fields[..]) {
            (Kind::Core(Core::Range), &[Value::Num(start), Value::Num(end)]) => {
                return Ok(self.offsets(start, end, false, empty)?.unwrap_or(iterator));
            }
            (Kind::Core(Core::RangeInclusive), &[Value::Num(start), Value::Num(end), Value::Num(Num::FALSE)]) => {
                return Ok(self.offsets(start, end, true, empty)?.unwrap_or(iterator));
            }
            (Kind::Iterator(Enumerate | Map | Rev | Skip | StepBy | Take), _) => 1,
            (Kind::Iterator(Zip), _) => 2,
            _ => return Ok(iterator),
        };
        let mut fields = record.fields.clone();
        for source in &mut fields[..sources] {
            *source = self.with_known_counts(source.clone(), empty)?;
        }
        Ok(Value::record(record.kind.clone(), fields))
    }

    fn offsets(&mut self, start: Num, end: Num, inclusive: bool, empty: JoinId) -> Flow<Option<Value>> {
        let Some(gap) = self.ir.difference(end, start).filter(|gap| *gap <= MAX_UNROLL as u128) else {
            return Ok(None);
        };
        let ordered = self.ir.at_most(start, end);
        self.require(ordered, empty)?;
        let count = Num::usize(gap as u64 + u64::from(inclusive));
        Ok(Some(adapter(Adapter::Offsets, [start, Num::usize(0), count].map(Value::Num))))
    }
}
