//! A block's sixteen barriers.
//!
//! As on the hardware, it is warps that arrive: a warp does once all its live threads have reached
//! the barrier, and counts as 32 threads however many it has.

use super::{Block, Stage};
use crate::fault::Faulty;
use crate::hardware::{BARRIERS, WARP};
use crate::program::{Barrier, Op, Role, set_bits};
use crate::types::holds;
use crate::{Fault, FaultKind};

/// The current phase of one barrier.
#[derive(Default)]
pub struct Meeting {
    /// How many warps have arrived.
    pub arrived: u32,
    /// How many must; `None` for all that are live.
    expected: Option<u32>,
    /// The mask of the warps that have arrived and wait.
    waiting: u32,
    /// A thread that has arrived at an aligned barrier for the whole block.
    first: Option<usize>,
    voters: u32,
    ayes: u32,
}

impl Block {
    pub(super) fn reach_barrier(
        &mut self,
        stage: &mut Stage,
        rank: usize,
        barrier: &Barrier,
    ) -> Faulty<()> {
        let (id, count) = self.barrier_operands(rank, barrier);
        if id >= BARRIERS {
            return Err(Fault::new(
                FaultKind::Trap,
                format!("there is no barrier {id}: a block has {BARRIERS}"),
            ));
        }
        if let Some(count) = count.filter(|&count| count == 0 || !count.is_multiple_of(WARP as u32))
        {
            let message = format!(
                "a barrier's thread count is {count}, which is not a positive multiple of {WARP}"
            );
            return Err(Fault::new(FaultKind::Trap, message));
        }
        self.warps[rank / WARP].at_barrier |= 1 << (rank % WARP);
        self.try_arrive(stage, rank / WARP)
    }

    /// Counts a warp in, if all its live threads have reached the same barrier.
    pub(super) fn try_arrive(&mut self, stage: &mut Stage, warp: usize) -> Faulty<()> {
        let lanes = self.warps[warp].at_barrier;
        if lanes != self.warps[warp].live {
            return Ok(());
        }
        let mut operands = None;
        let mut sleepers = 0;
        let mut ayes = 0;
        let mut aligned = false;
        for lane in set_bits(lanes) {
            let rank = warp * WARP + lane;
            let Op::Barrier(barrier) = self.op_of(stage.ops, rank) else {
                return Ok(());
            };
            let own = self.barrier_operands(rank, barrier);
            if operands.get_or_insert(own).0 != own.0 {
                return Ok(());
            }
            sleepers |= u32::from(!matches!(barrier.role, Role::Arrive)) << lane;
            aligned |= barrier.aligned;
            if let Role::Reduce { vote, .. } = barrier.role {
                ayes += u32::from(holds(self.files.of(rank)[vote]));
            }
        }
        let Some((id, count)) = operands else {
            return Ok(());
        };
        if self.checks.is_some() && aligned {
            let own = warp * WARP + lanes.trailing_zeros() as usize;
            let first = if count.is_none() {
                *self.barriers[id].first.get_or_insert(own)
            } else {
                own
            };
            self.require_same_op(stage, first, set_bits(lanes).map(|lane| warp * WARP + lane))?;
        }
        if let Some(checks) = self.checks.as_mut().filter(|_| count.is_some()) {
            checks.arrive(id, warp);
        }

        let meeting = &mut self.barriers[id];
        meeting.arrived += 1;
        meeting.expected = count.map(|count| count / WARP as u32);
        meeting.waiting |= u32::from(sleepers != 0) << warp;
        meeting.voters += lanes.count_ones();
        meeting.ayes += ayes;
        self.warps[warp].at_barrier = 0;
        self.warps[warp].counted_in = sleepers;
        self.wake(warp, lanes & !sleepers);
        self.try_release(stage, id)
    }

    /// Ends the barrier's phase, if enough warps have arrived.
    #[inline]
    pub(super) fn try_release(&mut self, stage: &mut Stage, id: usize) -> Faulty<()> {
        let meeting = &mut self.barriers[id];
        if meeting.arrived == 0 || meeting.arrived < meeting.expected.unwrap_or(self.live_warps) {
            return Ok(());
        }
        let Meeting {
            expected,
            waiting,
            first,
            voters,
            ayes,
            ..
        } = std::mem::take(meeting);
        if let Some(first) = first {
            self.require_none_skipped(stage, first, 0..self.threads.len())?;
        }
        match &mut self.checks {
            Some(checks) if expected.is_none() => checks.synchronise(),
            Some(checks) => checks.open(
                id,
                set_bits(waiting).map(|warp| (warp, self.warps[warp].counted_in)),
            ),
            None => {}
        }
        for warp in set_bits(waiting) {
            let lanes = std::mem::take(&mut self.warps[warp].counted_in);
            for rank in set_bits(lanes).map(|lane| warp * WARP + lane) {
                if let &Op::Barrier(Barrier {
                    role: Role::Reduce { to, tally, .. },
                    ..
                }) = self.op_of(stage.ops, rank)
                {
                    self.files.of(rank)[to] = tally(ayes, voters);
                }
            }
            self.wake(warp, lanes);
        }
        Ok(())
    }

    fn barrier_operands(&mut self, rank: usize, barrier: &Barrier) -> (usize, Option<u32>) {
        let r = self.files.of(rank);
        (
            r[barrier.id] as u32 as usize,
            barrier.count.map(|count| r[count] as u32),
        )
    }
}
