//! What the runtime needs to know of a kernel's linked code, in comments at the end of its PTX.
//!
//! Only LLVM can work it out, and there it follows the PTX into the disk cache and into bundles.

use crate::Frame;
use crate::linked::{Export, kept};
use rustc_hash::FxHashMap;
use std::fmt::Write;

const PREFIX: &str = "// linked ";
/// What each function is taken to need for its saved registers and spills, where the assembler has
/// not said.
const SPILL_BYTES: usize = 512;

/// A line of linked code.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    /// The column of the site that it is inlined at, or 0.
    pub caller: u32,
    pub line: u32,
    pub function: String,
    pub file: String,
}

/// The notes on a kernel's linked code. A kernel that has none has empty notes.
#[derive(Default)]
pub struct Notes {
    /// For a kernel whose calls the assembler cannot bound: how much its recursion may use, and an
    /// estimate of one frame of every function.
    stack: Option<(usize, usize)>,
    /// By column.
    sites: FxHashMap<u32, Site>,
}

/// One word of ASCII, whatever the name holds.
fn encoded(name: &str) -> String {
    let bytes = name.bytes().map(|byte| match byte {
        b'!'..=b'~' if byte != b'%' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    });
    bytes.collect()
}

fn decoded(word: &str) -> Option<String> {
    let mut parts = word.split('%');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

/// The size of the local array that a line of PTX declares.
fn local_bytes(line: &str) -> Option<usize> {
    let declaration = line.trim_start().strip_prefix(".local ")?;
    let (_, length) = declaration.strip_suffix("];")?.rsplit_once('[')?;
    length.parse().ok()
}

impl Notes {
    /// Appends the notes. `first` is the column of the first of the `sites`.
    pub(crate) fn write(ptx: &mut String, exports: &[&Export], sites: &[Site], first: u32) {
        let recurses = ptx.contains("stacksave.");
        if recurses || ptx.contains(".callprototype") {
            let stated = exports.iter().map(|export| export.stack_bytes);
            let recursion = stated.max().filter(|_| recurses).unwrap_or(0);
            let functions = ptx.lines().filter(|line| *line == "{").count();
            let arrays: usize = ptx.lines().filter_map(local_bytes).sum();
            let frames = arrays + functions * SPILL_BYTES;
            _ = writeln!(ptx, "{PREFIX}stack {recursion} {frames}");
        }
        for (column, site) in (first..).zip(sites) {
            let Site { caller, line, .. } = site;
            let function = encoded(&site.function);
            let file = encoded(&site.file);
            _ = writeln!(
                ptx,
                "{PREFIX}site {column} {caller} {line} {function} {file}"
            );
        }
    }

    /// Reads those of a kernel.
    pub fn of(ptx: &str) -> Self {
        let mut notes = Self::default();
        for line in ptx
            .lines()
            .rev()
            .map_while(|line| line.strip_prefix(PREFIX))
        {
            notes.read(line);
        }
        notes
    }

    fn read(&mut self, line: &str) -> Option<()> {
        match Vec::from_iter(line.split(' '))[..] {
            ["stack", recursion, frames] => {
                self.stack = Some((recursion.parse().ok()?, frames.parse().ok()?));
            }
            ["site", column, caller, line, function, file] => {
                let site = Site {
                    caller: caller.parse().ok()?,
                    line: line.parse().ok()?,
                    function: decoded(function)?,
                    file: decoded(file)?,
                };
                self.sites.insert(column.parse().ok()?, site);
            }
            _ => {}
        }
        Some(())
    }

    /// How much stack each thread needs, if the assembler cannot tell because of recursion or calls
    /// through pointers. `log` is its report, or empty.
    ///
    /// Only recursive functions check the stack. So beyond what the recursion may use there is room
    /// for one frame of every function, the kernel among them.
    pub fn stack_bytes(&self, log: &str) -> Option<usize> {
        let (recursion, estimate) = self.stack?;
        let reported = log.lines().filter_map(|line| {
            let (before, _) = line.split_once(" bytes stack frame")?;
            before.split_whitespace().next_back()?.parse::<usize>().ok()
        });
        Some(recursion + estimate.max(reported.sum()))
    }

    /// The part of a column's call chain that is in linked code, innermost first, and the column of
    /// the rest.
    pub fn trace(&self, mut column: u32) -> (Vec<Frame>, u32) {
        let mut frames = Vec::new();
        while let Some(site) = self.sites.get(&column).filter(|site| site.caller < column) {
            frames.push(Frame {
                function: kept(&site.function),
                file: kept(&site.file),
                line: site.line,
            });
            column = site.caller;
        }
        (frames, column)
    }
}

#[test]
fn a_name_stays_one_word_of_a_comment() {
    let site = Site {
        caller: 2,
        line: 7,
        function: "größe".to_owned(),
        file: "100% a\n.entry b.rs".to_owned(),
    };
    let mut ptx = String::new();
    Notes::write(&mut ptx, &[], std::slice::from_ref(&site), 5);
    assert!(ptx.is_ascii() && ptx.lines().count() == 1, "{ptx}");
    let (frames, rest) = Notes::of(&ptx).trace(5);
    assert_eq!(
        (frames[0].function, frames[0].file),
        (&*site.function, &*site.file)
    );
    assert_eq!((frames[0].line, rest), (7, 2));
}

#[test]
fn the_stack_has_room_for_the_frames_that_the_assembler_reports() {
    let notes = Notes::of("}\n// linked stack 4096 1000\n");
    let log = "ptxas info    : Function properties for f\n    640 bytes stack frame, 8 bytes spill stores\n";
    assert_eq!(notes.stack_bytes(log), Some(5096));
    assert_eq!(notes.stack_bytes(&log.repeat(2)), Some(5376));
    assert_eq!(Notes::of("// linked stack 1 1\n}\n").stack_bytes(log), None);
}
