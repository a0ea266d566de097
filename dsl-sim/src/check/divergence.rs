//! Threads that go past a barrier or a collective which others wait at.
//!
//! A thread that has ended is not waited for, so such a kernel does not hang, and returning early is allowed. What
//! gives the fault away is that the thread, before it ended, accessed memory in the code that *follows* the barrier.
//!
//! In a loop, an early return and the loop's own end look alike. There a thread that ends with `exit` is taken to have
//! left on purpose, and one that ends with `ret` to have run on.

use super::{BlockChecks, LaunchChecks};
use crate::program::Op;

/// A thread that went past, and the op that shows it.
pub struct Skipped {
    pub rank: usize,
    pub op: usize,
}

/// Where each op stands to one that threads wait at.
pub struct Sequel {
    /// It can come next, without going round a loop.
    follows: Vec<bool>,
    /// It can come later, and there is then no way back.
    is_beyond: Vec<bool>,
    is_in_loop: bool,
}

impl BlockChecks {
    /// Looks for one among the `threads` that should meet at the op `at`, each with the op that it stopped at.
    ///
    /// An access inside the barrier's loop counts only at their first meeting there. Later, it may be from an earlier
    /// round.
    pub fn skipped(
        &mut self,
        launch: &mut LaunchChecks,
        ops: &[Op],
        (at, warp): (usize, usize),
        threads: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Option<Skipped> {
        let is_first = self.met_at.insert((at, warp));
        let accesses = threads.filter_map(|(rank, stop)| {
            let early = if let Op::Exit { early } = ops[stop] { Some(early) } else { None };
            Some((rank, self.last_accesses[rank]? as usize, early))
        });
        let mut ended = accesses.clone().filter_map(|(rank, op, early)| Some((rank, op, early?))).peekable();
        ended.peek()?;
        let Sequel { follows, is_beyond, is_in_loop } = launch.sequels.entry(at).or_insert_with(|| sequel(ops, at));
        let is_fresh = is_first && accesses.filter(|(.., early)| early.is_none()).all(|(_, op, _)| !follows[op]);
        let went_past = |op: usize| is_beyond[op] || (is_fresh && follows[op]);
        ended.find(|&(_, op, early)| !(early && *is_in_loop) && went_past(op)).map(|(rank, op, _)| Skipped { rank, op })
    }
}

fn successors(ops: &[Op], op: usize) -> Vec<usize> {
    match &ops[op] {
        Op::Exit { .. } | Op::Trap => Vec::new(),
        Op::Jump(target) => vec![*target],
        Op::Branch { target, .. } => vec![*target, op + 1],
        Op::Switch { targets, .. } => targets.to_vec(),
        _ => vec![op + 1],
    }
}

/// Which ops can be reached from `from` in one step or more.
fn reachable(ops: usize, from: usize, steps: impl Fn(usize) -> Vec<usize>) -> Vec<bool> {
    let (mut reached, mut stack) = (vec![false; ops], vec![from]);
    while let Some(op) = stack.pop() {
        stack.extend(steps(op).into_iter().filter(|&next| !std::mem::replace(&mut reached[next], true)));
    }
    reached
}

fn sequel(ops: &[Op], from: usize) -> Sequel {
    // A depth-first search finishes an op after all that follow it, so an edge to a later finisher closes a loop.
    let (mut finished, mut count, mut visited) = (vec![0; ops.len()], 0, vec![false; ops.len()]);
    let mut stack = vec![(0, successors(ops, 0))];
    visited[0] = true;
    while let Some((op, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if std::mem::replace(&mut visited[next], true) => {}
            Some(next) => stack.push((next, successors(ops, next))),
            None => {
                count += 1;
                finished[*op] = count;
                stack.pop();
            }
        }
    }
    let forward = |op| successors(ops, op).into_iter().filter(|&next| finished[next] < finished[op]).collect();
    let mut predecessors = vec![Vec::new(); ops.len()];
    for op in 0..ops.len() {
        successors(ops, op).into_iter().for_each(|next| predecessors[next].push(op));
    }
    let later = reachable(ops.len(), from, |op| successors(ops, op));
    let earlier = reachable(ops.len(), from, |op| predecessors[op].clone());
    Sequel {
        follows: reachable(ops.len(), from, forward),
        is_beyond: later.iter().zip(earlier).map(|(later, earlier)| *later && !earlier).collect(),
        is_in_loop: later[from],
    }
}
