//! Makes a failure in linked code return to the kernel, which reports it as it does its own.
//!
//! Every function gets the thread's [state](super::state) as a first parameter. A panic sets the
//! outcome there, and so does a recursive function that finds the stack too deep. After each call
//! that may do either, the caller looks and returns too. Once LLVM has inlined a call, its look
//! folds away.

use super::graph::Calls;
use super::state::{FLOOR, OUTCOME, OVERFLOWED};
use super::support::{self, FORMAT};
use super::text::{self, Application, Function};
use super::{Entry, arithmetic, libm};
use rustc_hash::{FxHashMap, FxHashSet};

/// The outcome is loaded and stored straight through the state's address.
const _: () = assert!(OUTCOME == 0);

/// It is the same throughout a function, so it need not count as having an effect.
const STACK_POINTER: &str =
    r#"call i64 asm "stacksave.u64 $0;", "=l"() nounwind willreturn memory(none)"#;

struct Rewriter<'a> {
    calls: Calls<'a>,
    /// The functions that take the state.
    stateful: FxHashSet<&'a str>,
    entries: &'a [Entry],
}

/// The error completes "the crate …".
pub fn rewrite(module: &str, entries: &[Entry], checked: bool) -> Result<String, String> {
    let (functions, others) = text::split(module);
    let variables = Vec::from_iter(others.iter().copied().filter(|line| line.starts_with('@')));
    let names = functions.iter().map(|function| function.name);
    let rewriter = Rewriter {
        calls: Calls::of(&functions, &variables),
        stateful: names.chain(support::PROVIDED).collect(),
        entries,
    };
    let mut lines = Vec::new();
    for line in others {
        lines.push(outside_functions(line, checked)?);
    }
    for function in &functions {
        lines.extend(rewriter.function(function)?);
    }
    lines.push(arithmetic::definitions());
    Ok(lines.join("\n"))
}

fn outside_functions(line: &str, checked: bool) -> Result<String, String> {
    let name = text::globals(line).next().unwrap_or_default();
    let is_elsewhere = |word: &&str| matches!(*word, "external" | "extern_weak" | "alias");
    let is_declaration = line.starts_with("declare ")
        || line.starts_with('@') && text::words(line).iter().any(is_elsewhere);
    let is_intrinsic = name.starts_with("@llvm.") && !support::is_unsupported_intrinsic(name);
    if is_declaration && !is_intrinsic {
        support::definition(name, checked).ok_or_else(|| {
            format!(
                "needs `{}`, which the device does not have\n  help: use only code that is \
                 written in Rust, such as the `libm` crate in place of C's",
                &name[1..]
            )
        })
    } else if let Some((group, attributes)) = line
        .strip_prefix("attributes ")
        .and_then(|rest| rest.split_once(" = "))
    {
        let attributes = kept_attributes(attributes, checked);
        Ok(format!("attributes {group} = {{ {attributes} }}"))
    } else if line.starts_with('!') && line.contains(" = distinct !DICompileUnit(") {
        // Any other kind makes the assembler give up optimising.
        Ok(line.replace(
            "emissionKind: LineTablesOnly",
            "emissionKind: DebugDirectivesOnly",
        ))
    } else {
        Ok(line.to_owned())
    }
}

/// Only hints are kept. The rest name rustc's target, or say what is no longer true of a function
/// that uses the state. LLVM infers those again, and knows an intrinsic's.
fn kept_attributes(attributes: &str, checked: bool) -> String {
    let has = |name: &&str| attributes.split(' ').any(|word| word == *name);
    // Once a panic is inlined, LLVM sees that its arguments and their formatting are not used.
    if has(&"noreturn") && !checked {
        return "alwaysinline cold nounwind".to_owned();
    }
    let hints = ["alwaysinline", "cold", "inlinehint", "noinline"];
    Vec::from_iter(hints.into_iter().filter(has).chain(["nounwind"])).join(" ")
}

/// The same `define` or `call` with the state, and with no promise about a result that a failure
/// leaves undefined.
fn with_state(application: &Application) -> String {
    let Application {
        before,
        name,
        arguments,
        after,
    } = application;
    let is_promise = |word: &&str| *word == "noundef" || word.starts_with("dereferenceable");
    let before = Vec::from_iter(before.iter().copied().filter(|word| !is_promise(word)));
    let comma = if arguments.starts_with(')') { "" } else { ", " };
    format!(
        "{} {name}(ptr %linked.state{comma}{arguments} {}",
        before.join(" "),
        after.join(" ")
    )
}

/// A φ, with each block that has been split replaced by its last part.
fn with_last_parts(phi: &str, last_parts: &FxHashMap<&str, String>) -> String {
    let pairs = phi.split(" ]").map(|pair| {
        let renamed = pair
            .rsplit_once(", %")
            .and_then(|(value, block)| Some(format!("{value}, %{}", last_parts.get(block)?)));
        renamed.unwrap_or_else(|| pair.to_owned())
    });
    Vec::from_iter(pairs).join(" ]")
}

impl Rewriter<'_> {
    fn function(&self, function: &Function) -> Result<Vec<String>, String> {
        let unreadable = || format!("has a function that cannot be read: {}", function.head);
        let mut head = Application::of(function.head).ok_or_else(unreadable)?;
        let result = *head.before.last().ok_or_else(unreadable)?;
        if let Some(definition) = libm::as_instruction(&head, result) {
            return Ok(vec![definition]);
        }
        let mut entries = self.entries.iter();
        let entry = entries.find(|entry| entry.name == function.name[1..]);
        if entry.is_some() {
            // It is dropped once it is inlined.
            head.before.insert(1, "linkonce_odr");
            let groups = head.after.iter_mut().filter(|word| word.starts_with('#'));
            groups.for_each(|group| *group = "alwaysinline nounwind");
        }

        // The first block's slots must stay in it, whatever splits it.
        let (&first_label, body) = function.body.split_first().ok_or_else(unreadable)?;
        let first_end = body.iter().position(|line| text::label(line).is_some());
        let (first, later) = body.split_at(first_end.unwrap_or(body.len()));
        let (slots, first): (Vec<&str>, Vec<&str>) =
            first.iter().partition(|line| line.contains(" = alloca "));
        let mut lines = vec![with_state(&head), first_label.to_owned()];
        lines.extend(slots.into_iter().map(str::to_owned));

        let mut block = text::label(first_label).ok_or_else(unreadable)?;
        let mut last_parts = FxHashMap::default();
        lines.extend(self.floor(function, entry));
        if self.calls.recursive.contains(function.name) {
            lines.push(guard());
            last_parts.insert(block, "linked.fits".to_owned());
        }
        for (number, &line) in first.iter().chain(later).enumerate() {
            block = text::label(line).unwrap_or(block);
            let call = Application::of(line)
                .filter(|call| call.name.starts_with('%') || self.stateful.contains(call.name));
            let Some(call) = call else {
                let replacement = arithmetic::replacement(line, number);
                lines.push(replacement.unwrap_or_else(|| line.to_owned()));
                continue;
            };
            lines.push(with_state(&call));
            if self.calls.may_fail(call.name) {
                lines.push(look(number));
                last_parts.insert(block, format!("linked.on.{number}"));
            }
        }
        for phi in lines.iter_mut().filter(|line| line.contains(" = phi ")) {
            *phi = with_last_parts(phi, &last_parts);
        }
        let value = if result == "void" { "" } else { " poison" };
        lines.push(format!("linked.leave:\n  ret {result}{value}\n}}"));
        Ok(lines)
    }

    /// Sets the floor of the stack, if it is for this function to do so.
    fn floor(&self, function: &Function, entry: Option<&Entry>) -> Option<String> {
        if function.name == FORMAT {
            return Some(set_floor(&i64::MIN.to_string()));
        }
        let entry = entry.filter(|_| self.calls.lead_to_recursion.contains(function.name))?;
        let bytes = entry.export.stack_bytes;
        Some(format!(
            "  %linked.top = {STACK_POINTER}\n  %linked.lowest = sub i64 %linked.top, {bytes}\n{}",
            set_floor("%linked.lowest")
        ))
    }
}

fn set_floor(value: &str) -> String {
    format!(
        "  %linked.lowest.at = getelementptr i8, ptr %linked.state, i64 {FLOOR}
  store i64 {value}, ptr %linked.lowest.at"
    )
}

/// Fails if this function's frame is below the floor.
fn guard() -> String {
    format!(
        "  %linked.pointer = {STACK_POINTER}
  %linked.floor.at = getelementptr i8, ptr %linked.state, i64 {FLOOR}
  %linked.floor = load i64, ptr %linked.floor.at
  %linked.is.deep = icmp slt i64 %linked.pointer, %linked.floor
  br i1 %linked.is.deep, label %linked.overflow, label %linked.fits
linked.overflow:
  store i64 {OVERFLOWED}, ptr %linked.state
  br label %linked.leave
linked.fits:"
    )
}

/// Returns if the call before it has failed.
fn look(number: usize) -> String {
    format!(
        "  %linked.outcome.{number} = load i64, ptr %linked.state
  %linked.is.sound.{number} = icmp eq i64 %linked.outcome.{number}, 0
  br i1 %linked.is.sound.{number}, label %linked.on.{number}, label %linked.leave
linked.on.{number}:"
    )
}
