//! Which linked functions can recurse, and which can fail.

use super::support::{FORMAT, PANIC};
use super::text::{Application, Function, globals};
use rustc_hash::{FxHashMap, FxHashSet};

/// Stands for the callee of an indirect call, which is any function whose address is taken.
const ANY: &str = "%";

#[derive(Default)]
struct Graph<'a>(FxHashMap<&'a str, Vec<&'a str>>);

impl<'a> Graph<'a> {
    fn add(&mut self, from: &'a str, to: impl IntoIterator<Item = &'a str>) {
        self.0.entry(from).or_default().extend(to);
    }

    /// What can be reached in one step or more.
    fn reached(&self, from: &'a str) -> FxHashSet<&'a str> {
        let mut reached = FxHashSet::default();
        let mut unvisited = vec![from];
        while let Some(node) = unvisited.pop() {
            let next = self.0.get(node).into_iter().flatten();
            unvisited.extend(next.filter(|next| reached.insert(**next)));
        }
        reached
    }
}

/// Functions, by name.
#[derive(Default)]
pub struct Calls<'a> {
    /// Those that may call themselves, by any route.
    pub recursive: FxHashSet<&'a str>,
    /// Those that are or may call one of them.
    pub lead_to_recursion: FxHashSet<&'a str>,
    /// Those that may panic or overflow the stack.
    fallible: FxHashSet<&'a str>,
}

impl<'a> Calls<'a> {
    /// `variables` are the lines that define the global ones.
    pub fn of(functions: &[Function<'a>], variables: &[&'a str]) -> Self {
        let mut graph = Graph::default();
        graph.add(ANY, variables.iter().flat_map(|line| globals(line)));
        // Formatting calls through pointers, so by way of it every panic would seem to recurse.
        graph.add(FORMAT, [PANIC]);
        for Function { name, body, .. } in functions {
            for line in body {
                let callee = Application::of(line).map(|call| node(call.name));
                let is_direct = callee.is_some_and(|callee| callee != ANY);
                graph.add(ANY, globals(line).skip(is_direct.into()));
                graph.add(name, callee.filter(|_| *name != FORMAT));
            }
        }
        let reached = graph.0.keys().map(|&name| (name, graph.reached(name)));
        let reached = Vec::from_iter(reached);
        let mut calls = Self::default();
        calls.fallible.insert(PANIC);
        for (name, reached) in &reached {
            if reached.contains(name) {
                calls.recursive.insert(name);
            }
        }
        for (name, reached) in &reached {
            if !reached.is_disjoint(&calls.recursive) {
                calls.lead_to_recursion.insert(name);
                calls.fallible.insert(name);
            } else if reached.contains(PANIC) {
                calls.fallible.insert(name);
            }
        }
        calls
    }

    /// Whether a call of this function or pointer may fail.
    pub fn may_fail(&self, callee: &str) -> bool {
        self.fallible.contains(node(callee))
    }
}

fn node(callee: &str) -> &str {
    if callee.starts_with('%') { ANY } else { callee }
}
