//! Which instructions can follow a barrier or a shuffle, by the control flow of the kernel.

use crate::program::Op;

/// Where each op stands to one that threads wait at.
pub struct Sequel {
    /// It can come next, without going round a loop.
    pub(crate) follows: Vec<bool>,
    /// It can come later, and there is then no way back.
    pub(crate) is_beyond: Vec<bool>,
    pub(crate) is_in_loop: bool,
}

fn successors(ops: &[Op], op: usize) -> Vec<usize> {
    match &ops[op] {
        Op::Exit { .. } | Op::Return | Op::Trap => Vec::new(),
        Op::Jump(target) => vec![*target],
        Op::Branch { target, .. } => vec![*target, op + 1],
        Op::Switch { targets, .. } => targets.to_vec(),
        _ => vec![op + 1],
    }
}

/// Which ops can be reached from `from` in one step or more.
fn reachable(ops: usize, from: usize, steps: impl Fn(usize) -> Vec<usize>) -> Vec<bool> {
    let mut reached = vec![false; ops];
    let mut stack = vec![from];
    while let Some(op) = stack.pop() {
        stack.extend(
            steps(op)
                .into_iter()
                .filter(|&next| !std::mem::replace(&mut reached[next], true)),
        );
    }
    reached
}

pub fn sequel(ops: &[Op], from: usize) -> Sequel {
    // A depth-first search finishes an op after all that follow it, so an edge to a later finisher
    // closes a loop.
    let mut finished = vec![0; ops.len()];
    let mut count = 0;
    let mut visited = vec![false; ops.len()];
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
    let forward = |op| {
        successors(ops, op)
            .into_iter()
            .filter(|&next| finished[next] < finished[op])
            .collect()
    };
    let mut predecessors = vec![Vec::new(); ops.len()];
    for op in 0..ops.len() {
        successors(ops, op)
            .into_iter()
            .for_each(|next| predecessors[next].push(op));
    }
    let later = reachable(ops.len(), from, |op| successors(ops, op));
    let earlier = reachable(ops.len(), from, |op| predecessors[op].clone());
    Sequel {
        follows: reachable(ops.len(), from, forward),
        is_beyond: later
            .iter()
            .zip(earlier)
            .map(|(later, earlier)| *later && !earlier)
            .collect(),
        is_in_loop: later[from],
    }
}
