//! Weakens a kernel's synchronisation one instruction at a time, in its PTX.

use crate::Error;
use crate::cache::Artifact;
use std::fmt;
use warpsmith_core::Frame;
use warpsmith_device::launch::PANIC_FUNCTION;

/// One instruction made weaker, and whether a test noticed.
/// [`Simulator::weaken`](crate::Simulator::weaken) gives these.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Weakening {
    /// Its opcode, such as `st.release.gpu.global.b32`.
    pub original: &'static str,
    /// The opcode that took its place, or `None` if it was removed.
    pub replacement: Option<String>,
    /// Its line, followed by the calls that led to it.
    pub trace: Vec<Frame>,
    /// How the test failed, or `None` if it passed under every seed.
    pub caught: Option<Error>,
}

impl fmt::Display for Weakening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.replacement {
            Some(replacement) => write!(f, "`{}` as `{replacement}`", self.original)?,
            None => write!(f, "without `{}`", self.original)?,
        }
        write!(
            f,
            " {}",
            if self.caught.is_some() {
                "is caught"
            } else {
                "goes unnoticed"
            }
        )?;
        self.trace
            .iter()
            .try_for_each(|frame| write!(f, "\n  at {frame}"))
    }
}

/// A change to every copy of one instruction of the source.
#[derive(Clone)]
pub(crate) struct Mutation {
    pub artifact: &'static Artifact,
    site: u32,
    opcode: &'static str,
    replacement: Option<String>,
}

/// Each line, with the column of the `.loc` before it and its opcode.
fn instructions(ptx: &'static str) -> impl Iterator<Item = (&'static str, u32, &'static str)> {
    ptx.lines().scan(0, |site, line| {
        let mut words = line
            .split_whitespace()
            .skip_while(|word| word.starts_with('@'));
        let opcode = words.next().unwrap_or_default().trim_end_matches(';');
        if opcode == ".loc" {
            *site = words
                .nth(2)
                .and_then(|column| column.parse().ok())
                .unwrap_or(0);
        }
        Some((line, *site, opcode))
    })
}

/// The opcodes that are one step weaker. `None` removes the instruction.
fn weaker(opcode: &str) -> Vec<Option<String>> {
    let swap = |from: &str, to: &str| {
        opcode
            .contains(from)
            .then(|| Some(opcode.replacen(from, to, 1)))
    };
    let narrowed = || [swap(".gpu", ".cta"), swap(".sys", ".cta")];
    let halved = || [swap(".acq_rel", ".acquire"), swap(".acq_rel", ".release")];
    let steps = match opcode.split('.').next().unwrap_or_default() {
        "ld" | "st" | "atom" | "red"
            if [".acquire", ".release", ".acq_rel"]
                .iter()
                .any(|order| opcode.contains(order)) =>
        {
            [
                [swap(".acquire", ".relaxed"), swap(".release", ".relaxed")],
                halved(),
                narrowed(),
            ]
            .concat()
        }
        "fence" => [[Some(None), swap(".sc", ".acq_rel")], halved(), narrowed()].concat(),
        "membar" => vec![Some(None)],
        "barrier" if opcode.contains(".cluster") => vec![swap(".release", ".relaxed")],
        "bar" | "barrier" => vec![Some(None)],
        "cp" if opcode.contains(".wait_") || opcode.contains(".commit_") => vec![Some(None)],
        _ => Vec::new(),
    };
    steps.into_iter().flatten().collect()
}

impl Mutation {
    /// All that a kernel has, but for the reporting of panics.
    pub fn all_of(artifact: &'static Artifact) -> Vec<Self> {
        let mut seen = std::collections::HashSet::new();
        let mut mutations = Vec::new();
        for (_, site, opcode) in instructions(&artifact.ptx) {
            let is_own = || {
                artifact
                    .trace(site)
                    .iter()
                    .all(|frame| frame.function != PANIC_FUNCTION)
            };
            let replacements = weaker(opcode);
            if !replacements.is_empty() && seen.insert((site, opcode)) && is_own() {
                mutations.extend(replacements.into_iter().map(|replacement| Self {
                    artifact,
                    site,
                    opcode,
                    replacement,
                }));
            }
        }
        mutations
    }

    pub fn ptx(&self) -> String {
        let mutated = instructions(&self.artifact.ptx).map(|(line, site, opcode)| match &self.replacement {
            _ if (site, opcode) != (self.site, self.opcode) => line.to_owned(),
            Some(replacement) => line.replacen(opcode, replacement, 1),
            // A barrier that also votes is left to say yes.
            None if opcode.contains(".red.") => {
                let result = line.split(opcode).nth(1).and_then(|operands| operands.split(',').next());
                match (result.unwrap_or_default(), opcode.ends_with(".pred")) {
                    (result, true) => format!("mov.pred {result}, 1;"),
                    (result, false) => {
                        format!("mul.lo.u32 {result}, %ntid.x, %ntid.y; mul.lo.u32 {result}, {result}, %ntid.z;")
                    }
                }
            }
            None => String::new(),
        });
        mutated.collect::<Vec<_>>().join("\n")
    }

    pub fn trace(&self) -> Vec<Frame> {
        self.artifact.trace(self.site)
    }

    pub fn outcome(self, caught: Option<Error>) -> Weakening {
        Weakening {
            trace: self.trace(),
            original: self.opcode,
            replacement: self.replacement,
            caught,
        }
    }
}
