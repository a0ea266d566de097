//! Threads that go past a barrier or a collective which others wait at.
//!
//! A thread that has ended is not waited for, so such a kernel does not hang, and returning early is allowed. What
//! gives the fault away is that the thread, before it ended, accessed memory in the code that *follows* the barrier.

use super::{BlockChecks, LaunchChecks};
use crate::program::Op;

/// A thread that went past, and the op that shows it.
pub struct Skipped {
    pub rank: usize,
    pub op: usize,
}

impl BlockChecks {
    /// Looks for one among the `threads` that should meet at the op `at`, each with whether it has ended.
    ///
    /// Only their first meeting there is judged. Later, a thread may have been in what follows for an earlier round of
    /// a loop.
    pub fn skipped(
        &mut self,
        launch: &mut LaunchChecks,
        ops: &[Op],
        (at, warp): (usize, usize),
        threads: impl Iterator<Item = (usize, bool)>,
    ) -> Option<Skipped> {
        if !self.met_at.insert((at, warp)) {
            return None;
        }
        let accesses = threads.filter_map(|(rank, ended)| Some((rank, self.last_accesses[rank]? as usize, ended)));
        let (ended, waiting): (Vec<_>, Vec<_>) = accesses.partition(|(.., ended)| *ended);
        if ended.is_empty() {
            return None;
        }
        let follows = launch.sequels.entry(at).or_insert_with(|| sequel(ops, at));
        let &(rank, op, _) = ended.iter().find(|(_, op, _)| follows[*op])?;
        waiting.iter().all(|(_, op, _)| !follows[*op]).then_some(Skipped { rank, op })
    }
}

fn successors(ops: &[Op], op: usize) -> Vec<usize> {
    match &ops[op] {
        Op::Exit | Op::Trap => Vec::new(),
        Op::Jump(target) => vec![*target],
        Op::Branch { target, .. } => vec![*target, op + 1],
        Op::Switch { targets, .. } => targets.to_vec(),
        _ => vec![op + 1],
    }
}

/// Which ops can be reached from `from` without going round a loop.
fn sequel(ops: &[Op], from: usize) -> Vec<bool> {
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
    let (mut follows, mut stack) = (vec![false; ops.len()], vec![from]);
    while let Some(op) = stack.pop() {
        let forward = successors(ops, op).into_iter().filter(|&next| finished[next] < finished[op]);
        stack.extend(forward.filter(|&next| !std::mem::replace(&mut follows[next], true)));
    }
    follows
}
