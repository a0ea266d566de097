//! `flatten` and `flat_map`.

use super::lookahead::{Fused, fused};
use super::*;

#[library]
struct Flattened {
    batches: Fused,
    /// The batches that it is in the middle of.
    front: Option<Any>,
    back: Option<Any>,
    /// That of each batch, if they are arrays.
    length: Option<usize>,
    /// Whether `core` knows that no batch has two items.
    is_one_shot: bool,
}

#[library(iter)]
fn flattened(batches: Any, length: Option<usize>, is_one_shot: bool) -> Flattened {
    Flattened {
        batches: fused(batches),
        front: None,
        back: None,
        length,
        is_one_shot,
    }
}

#[library]
fn step_or_clear(batch: &mut Option<Any>, end: End) -> Option<Any> {
    let Some(item) = batch.as_mut()?.step(end) else {
        *batch = None;
        return None;
    };
    Some(item)
}

#[library]
impl Flattened {
    /// Visits what is left of each batch. The one at which `visit` stops is kept.
    fn walk_batches(
        &mut self,
        end: End,
        extent: Extent,
        visit: &mut dyn FnMut(&mut Any) -> Option<()>,
    ) -> Option<()> {
        let (near, far) = if end == FRONT {
            (&mut self.front, &mut self.back)
        } else {
            (&mut self.back, &mut self.front)
        };
        if let Some(batch) = near {
            visit(batch)?;
        }
        *near = None;
        self.batches.walk(end, extent, &mut |items| {
            let mut batch = items.into_iter();
            let Some(()) = visit(&mut batch) else {
                *near = Some(batch);
                return None;
            };
            Some(())
        })?;
        if let Some(batch) = far {
            visit(batch)?;
        }
        *far = None;
        Some(())
    }
}

#[library]
impl Steps for Flattened {
    fn step(&mut self, end: End) -> Option<Any> {
        let (near, far) = if end == FRONT {
            (&mut self.front, &mut self.back)
        } else {
            (&mut self.back, &mut self.front)
        };
        for () in rounds(UNBOUNDED) {
            if let Some(item) = step_or_clear(near, end) {
                return Some(item);
            }
            let Some(items) = self.batches.step(end) else {
                break;
            };
            *near = Some(items.into_iter());
        }
        step_or_clear(far, end)
    }

    fn traits(&self) -> Traits {
        let traits = self.batches.source.traits();
        Traits {
            exact: traits.exact & self.length.is_some(),
            fused: traits.fused,
            ..NO_TRAITS
        }
    }

    fn hint(&self, asks: Asks) -> Hint {
        let started =
            |batch: &Option<Any>| batch.as_ref().map_or(exactly(0), |batch| batch.hint(asks));
        let started = summed(started(&self.front), started(&self.back));
        let (least, most) = self.batches.hint(asks);
        match self.length {
            Some(0) if self.is_one_shot => exactly(0),
            Some(length) => summed(
                started,
                (
                    least.saturating_mul(length),
                    most.and_then(|most| most.checked_mul(length)),
                ),
            ),
            None if self.is_one_shot => (0, most),
            None if least == 0 && most == Some(0) => started,
            None => (started.0, None),
        }
    }

    fn advance(&mut self, end: End, count: usize) -> usize {
        let mut lacking = count;
        if self.is_one_shot && count == 0 {
            return 0;
        }
        self.walk_batches(end, PARTLY, &mut |batch| {
            lacking = batch.advance(end, lacking);
            (lacking > 0).then_some(())
        });
        lacking
    }

    fn walk(&mut self, end: End, extent: Extent, visit: Visit) -> Option<()> {
        self.walk_batches(end, extent, &mut |batch| batch.walk(end, extent, visit))
    }

    fn tally(&mut self) -> usize {
        let mut count = 0;
        self.walk_batches(FRONT, WHOLE, &mut |batch| {
            count += batch.tally();
            Some(())
        });
        count
    }

    fn final_item(&mut self) -> Option<Any> {
        let mut last = None;
        self.walk_batches(FRONT, WHOLE, &mut |batch| {
            last = batch.final_item().or(last.take());
            Some(())
        });
        last
    }
}
