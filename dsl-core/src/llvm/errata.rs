//! Rewrites PTX that NVIDIA's assembler gets wrong.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

/// A loop that ends at a constant nearer to zero than this would need billions of rounds to cross
/// the sign bit.
const SMALL_BOUND: u64 = 1 << 20;

pub fn avoid(ptx: &str) -> String {
    keep_wrapping_loops_rolled(&widen_negations(ptx))
}

/// ptxas 13.0 unrolls a loop that counts until `i == end` as if the test were a signed `i < end`.
/// LLVM gives unsigned loops that form too, and then one that passes 2³¹ or 2⁶³ runs on. So each
/// such loop is marked `nounroll`. LLVM has already unrolled those that it thought worth it.
fn keep_wrapping_loops_rolled(ptx: &str) -> String {
    let mut labels = HashMap::new();
    let mut sums = HashMap::new();
    let mut last_test = None;
    let mut rolled = HashSet::new();
    let mut starts = Vec::new();
    for (number, line) in ptx.lines().enumerate() {
        let words: Vec<_> = line
            .split([' ', '\t', ',', ';'])
            .filter(|word| !word.is_empty())
            .collect();
        match words[..] {
            [label, ..]
                if let Some(label) = label
                    .strip_suffix(':')
                    .filter(|label| label.starts_with("$L__BB")) =>
            {
                labels.insert(label, number);
                starts.push(number);
            }
            [opcode, sum, ..] if opcode.starts_with("add.s") => _ = sums.insert(sum, number),
            [opcode, _, a, b]
                if opcode.starts_with("setp.ne.") || opcode.starts_with("setp.eq.") =>
            {
                let is_small = b
                    .parse::<i64>()
                    .is_ok_and(|bound| bound.unsigned_abs() < SMALL_BOUND);
                last_test =
                    last_test.max(sums.get(a).max(sums.get(b)).copied().filter(|_| !is_small));
            }
            // Its header need not be its first block.
            [.., "bra" | "bra.uni", target]
                if let Some(&start) =
                    labels.get(target).filter(|&&start| Some(start) < last_test) =>
            {
                rolled.extend(starts.drain(starts.partition_point(|&label| label < start)..));
            }
            _ => {}
        }
    }
    let lines = ptx.lines().enumerate();
    lines
        .flat_map(|(number, line)| {
            [
                line,
                if rolled.contains(&number) {
                    "\n\t.pragma \"nounroll\";\n"
                } else {
                    "\n"
                },
            ]
        })
        .collect()
}

/// With driver 580, `abs.s16` of -32768 can give +32768 to what follows, where it should wrap. So
/// it is done in 32 bits and truncated, as is `neg.s16`, which wraps at the same value. The text of
/// a `ptx!` is left as it was written.
fn widen_negations(ptx: &str) -> String {
    let mut output = String::with_capacity(ptx.len());
    let mut inline = false;
    for line in ptx.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["//", edge, "inline", "asm"] => inline = edge == "begin",
            [opcode @ ("abs.s16" | "neg.s16"), to, from] if !inline => {
                let operation = &opcode[..3];
                let _ = writeln!(
                    output,
                    "\t{{ .reg .b32 wide; cvt.s32.s16 wide, {from} {operation}.s32 wide, wide; \
                     and.b32 wide, wide, 65535; cvt.u16.u32 {to} wide; }}"
                );
                continue;
            }
            _ => {}
        }
        output.extend([line, "\n"]);
    }
    output
}
