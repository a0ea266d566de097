//! Finds the registers that are needed after a recursive call, by reading the IR's text.

use super::{Block, BlockId};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

/// A use of a register.
pub struct Mention<'a> {
    pub register: u32,
    pub ty: &'a str,
    /// Where it is in its line.
    pub span: Range<usize>,
}

fn register(word: &str) -> Option<u32> {
    word.strip_prefix("%v")?.parse().ok()
}

/// The register that an instruction defines.
pub fn definition(line: &str) -> Option<u32> {
    register(line.trim_start().split_once(" = ")?.0)
}

/// The registers that an instruction reads. One that holds a number or a pointer has the type that
/// is written last before it.
pub fn mentions(line: &str) -> Vec<Mention<'_>> {
    const SEPARATORS: [char; 5] = [' ', ',', '(', ')', '"'];
    const SCALARS: [&str; 10] = [
        "i1", "i8", "i16", "i32", "i64", "i128", "half", "bfloat", "float", "double",
    ];
    let mut found = Vec::new();
    let mut ty = "";
    let mut is_quoted = false;
    let mut rest = line;
    for piece in line.split_inclusive(SEPARATORS) {
        let word = piece.trim_end_matches(SEPARATORS);
        let start = line.len() - rest.len();
        match register(word) {
            _ if is_quoted => {}
            Some(register) if !rest[word.len()..].starts_with(" = ") => found.push(Mention {
                register,
                ty,
                span: start..start + word.len(),
            }),
            _ if rest.starts_with("ptr addrspace(") => {
                ty = rest.split_inclusive(')').next().unwrap_or(rest);
            }
            _ if word == "ptr" || SCALARS.contains(&word) => ty = word,
            _ => {}
        }
        is_quoted ^= piece.ends_with('"');
        rest = &rest[piece.len()..];
    }
    found
}

/// The blocks as one call of a recursive function sees them, where a call comes straight back.
pub struct Flowchart<'a> {
    blocks: &'a [Block],
    predecessors: Vec<Vec<BlockId>>,
    returns: HashSet<BlockId>,
}

impl<'a> Flowchart<'a> {
    /// Each of `calls` is the block before one, and the block that it returns to.
    pub fn new(blocks: &'a [Block], calls: impl Iterator<Item = (BlockId, BlockId)>) -> Self {
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (id, block) in blocks.iter().enumerate() {
            let terminator = block.text.lines().last().unwrap_or_default();
            let targets = terminator.split("label %b").skip(1);
            for target in targets.filter_map(|rest| rest.split(',').next()?.parse::<usize>().ok()) {
                predecessors[target].push(id);
            }
        }
        let mut returns = HashSet::new();
        for (before, after) in calls {
            predecessors[after] = vec![before];
            returns.insert(after);
        }
        Self {
            blocks,
            predecessors,
            returns,
        }
    }

    /// For each block that a call returns to, the registers that are live there, with their types.
    /// Only those count that are defined in a block that `is_recursive`.
    pub fn live_on_return(
        &self,
        is_recursive: impl Fn(BlockId) -> bool,
    ) -> HashMap<BlockId, BTreeMap<u32, String>> {
        let mut homes = HashMap::new();
        let mut needed = Vec::new();
        for (id, Block { phis, text }) in self.blocks.iter().enumerate() {
            if is_recursive(id) {
                let merged = phis.iter().filter_map(|phi| phi.result.register());
                let defined = merged.chain(text.lines().filter_map(definition));
                homes.extend(defined.map(|register| (register, id)));
            }
            let read = text.lines().flat_map(mentions);
            needed.extend(read.map(|mention| (mention.register, mention.ty, id)));
            for phi in phis {
                let incoming = phi.incoming.iter();
                needed.extend(
                    incoming.filter_map(|(value, from)| Some((register(value)?, phi.ty, *from))),
                );
            }
        }

        let mut live = HashMap::<_, BTreeMap<_, _>>::new();
        let mut seen = HashSet::new();
        while let Some((register, ty, block)) = needed.pop() {
            let is_from_before = homes.get(&register).is_some_and(|home| *home != block);
            if is_from_before && seen.insert((register, block)) {
                if self.returns.contains(&block) {
                    live.entry(block)
                        .or_default()
                        .insert(register, ty.to_owned());
                }
                let earlier = self.predecessors[block].iter();
                needed.extend(earlier.map(|earlier| (register, ty, *earlier)));
            }
        }
        live
    }
}
