//! Panics and prints.

use super::{Evaluator, Flow, Goal, Place, Site, Stop, Value, flatten};
use crate::ir::{BlockId, Num, Operand};
use crate::message::Aggregate;
use crate::message::{MAX_MESSAGE_WORDS, Message, Shown, Text};
use crate::probe::Fact;
use crate::types::{Core, Kind, PointerKind, Scalar};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use warpsmith_tree::{self as tree, FactIndex, Operator, Output};

#[derive(Default)]
pub struct Reports {
    pub messages: Vec<Message>,
    /// The unfinished block of each panic, with its message's number and words.
    pub panics: Vec<(BlockId, Vec<Num>)>,
    pub strings: Vec<String>,
    /// Whether the kernel reads the bytes of a string that it chooses at run time.
    pub reads_strings: bool,
    /// The constants read so far. Their strings are in `strings`.
    pub constants: FxHashMap<(usize, FactIndex), Value>,
    /// Where the host has them, and all that they refer to.
    pub constant_addresses: BTreeSet<usize>,
}

fn aggregate(kind: &Kind) -> Aggregate {
    match kind {
        Kind::Array => Aggregate::Array,
        Kind::Core(core) => Aggregate::Core(*core),
        Kind::User(user) => Aggregate::User(user.definition),
        Kind::Tuple | Kind::Closure(_) => Aggregate::Tuple,
    }
}

impl Evaluator<'_> {
    pub fn string(&mut self, text: &str) -> Num {
        let strings = &mut self.reports.strings;
        let index = strings
            .iter()
            .position(|known| known == text)
            .unwrap_or_else(|| {
                strings.push(text.to_owned());
                strings.len() - 1
            });
        Num::new(Scalar::Str, index as u128)
    }

    /// A string that must be known when the kernel is compiled.
    pub fn known_string(&mut self, value: &Value) -> Flow<String> {
        let index = self.known(value, "this string")?;
        self.reports
            .strings
            .get(index as usize)
            .cloned()
            .map_or_else(|| self.bug("expected a string"), Ok)
    }

    pub(super) fn report(
        &mut self,
        message: &'static tree::Message,
        output: Option<Output>,
    ) -> Flow<Value> {
        let (text, values) = match message {
            tree::Message::Text(text) => (Text::Plain(text.clone()), Vec::new()),
            tree::Message::Format(fact, arguments) => {
                let Fact::Format(format) = self.fact(*fact) else {
                    return self.bug("a fact is not a format");
                };
                let values = arguments
                    .iter()
                    .map(|(argument, debug)| Ok((self.comparand(argument, Goal::FREE)?, *debug)));
                (Text::Format(format), values.collect::<Flow<_>>()?)
            }
        };
        let words = self.message(text, &values, output)?;
        if output.is_none() {
            return self.raise(words);
        }
        self.send("print", words)
    }

    /// Registers a message. Gives its number, followed by its words.
    pub(super) fn message(
        &mut self,
        text: Text,
        values: &[(Value, bool)],
        output: Option<Output>,
    ) -> Flow<Vec<Num>> {
        let mut words = vec![Num::new(Scalar::U64, self.reports.messages.len() as u128)];
        let values = values
            .iter()
            .map(|(value, debug)| self.shown(value, *debug, &mut words))
            .collect::<Flow<_>>()?;
        let count = words.len() - 1;
        if count > MAX_MESSAGE_WORDS {
            return self.refuse(format!(
                "one message can show {MAX_MESSAGE_WORDS} dynamic numbers, and this one has {count}"
            ));
        }
        let trace = self.ir.sites.trace(self.ir.here);
        self.reports.messages.push(Message {
            trace,
            words: count,
            output,
            text,
            values,
            strings: [].into(),
        });
        Ok(words)
    }

    fn shown(&mut self, value: &Value, debug: bool, words: &mut Vec<Num>) -> Flow<Shown> {
        Ok(match value {
            Value::Absent(_) => Shown::Absent,
            Value::Num(Num {
                ty,
                operand: Operand::Known(bits),
            }) => Shown::Scalar(*ty, *bits),
            Value::Num(num) => {
                let bits = if num.ty == Scalar::Bool {
                    *num
                } else {
                    self.ir.bitcast(*num, num.ty.unsigned())
                };
                words.push(self.ir.cast(bits, Scalar::U64));
                if num.ty.bits() == 128 {
                    let high = self.ir.binary(Operator::Shr, bits, bits.like(64));
                    words.push(self.ir.cast(high, Scalar::U64));
                }
                Shown::Pending(num.ty)
            }
            Value::Pointer(pointer) if pointer.kind != PointerKind::Raw => {
                let place = match &pointer.place {
                    Place::Slice(slice) if slice.length.known().is_none() => {
                        return Ok(Shown::Elided(Box::new(self.shown(
                            &slice.length.into(),
                            debug,
                            words,
                        )?)));
                    }
                    Place::Slice(_) => self.as_array(&pointer.place, true)?,
                    place => place.clone(),
                };
                let value = self.read(&place)?;
                self.shown(&value, debug, words)?
            }
            Value::Record(record)
                if let Kind::User(user) = &record.kind
                    && let Some(printer) = (self.request.library.printer)(user.host.id) =>
            {
                let mut numbers = Vec::new();
                flatten(value, &mut numbers);
                let numbers = numbers
                    .into_iter()
                    .map(|number| self.shown(&number.into(), true, words));
                Shown::Printed(printer, numbers.collect::<Flow<_>>()?)
            }
            Value::Record(record) if matches!(record.kind, Kind::Core(core) if core.prints_as_number()) => {
                self.shown(&record.fields[0], debug, words)?
            }
            Value::Record(record)
                if debug
                    && record.kind.derives("Debug")
                    && record.kind != Kind::Core(Core::MaybeUninit) =>
            {
                let fields = record
                    .fields
                    .iter()
                    .map(|field| self.shown(field, true, words));
                Shown::Record(aggregate(&record.kind), fields.collect::<Flow<_>>()?)
            }
            _ => {
                let help = "help: device code prints numbers and strings, and with `{:?}` \
                     aggregates whose `Debug` is derived below `#[device]`";
                return self.refuse(format!("cannot print {}\n  {help}", value.describe()));
            }
        })
    }

    /// Calls a function of the device library with a message's number and words.
    fn send(&mut self, function: &str, words: Vec<Num>) -> Flow<Value> {
        let words = self.lend(Value::record(
            Kind::Array,
            words.into_iter().map(Value::Num).collect(),
        ))?;
        self.call_library(function, vec![Value::pointer(words, PointerKind::Shared)])
    }

    pub(super) fn call_library(&mut self, function: &str, arguments: Vec<Value>) -> Flow<Value> {
        match (self.request.library.function)(function) {
            Some(item) => self.call_item(item, arguments, Site::UNKNOWN),
            None => self.bug(&format!("the device library has no `{function}`")),
        }
    }

    /// Panics with a message's number and words.
    pub fn raise<T>(&mut self, mut words: Vec<Num>) -> Flow<T> {
        // If this block were empty, LLVM would copy the words before the check, on the path that
        // does not panic.
        let number = words[0];
        words[0] = self.ir.num(
            Scalar::U64,
            format_args!("call i64 asm sideeffect \"mov.b64 $0, $1;\", \"=l,l\"({number})"),
        );
        self.reports.panics.push((self.ir.current, words));
        Err(Stop::Diverged)
    }

    pub fn panic<T>(&mut self, text: &str) -> Flow<T> {
        self.message(Text::Plain(text.to_owned()), &[], None)
            .and_then(|words| self.raise(words))
    }

    /// Panics with values, which are shown with `Debug` if they can be shown at all.
    pub fn panic_with<T>(&mut self, format: fn(&[Shown]) -> String, values: &[Value]) -> Flow<T> {
        let values: Vec<_> = values.iter().map(|value| (value.clone(), true)).collect();
        self.message(Text::Format(format), &values, None)
            .and_then(|words| self.raise(words))
    }

    fn unless(&mut self, condition: Num, panic: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        if let Some(holds) = condition.known() {
            return if holds == 0 { panic(self) } else { Ok(()) };
        }
        let failed = self.ir.fork(condition, true);
        let passed = std::mem::replace(&mut self.ir.current, failed);
        let result = panic(self);
        self.ir.current = passed;
        if let Err(Stop::Diverged) = result {
            Ok(())
        } else {
            result
        }
    }

    /// Calls a closure, and refuses the kernel if that can only panic.
    pub fn check_early(&mut self, check: Value) -> Flow<Value> {
        let check = self.temporary(check)?;
        let before = self.reports.messages.len();
        match (
            self.apply(&check, Vec::new()),
            self.reports.messages[before..].last(),
        ) {
            (Err(Stop::Diverged), Some(message)) => {
                let message = Message {
                    strings: self.reports.strings.clone().into(),
                    ..message.clone()
                };
                self.refuse(message.render(&[]))
            }
            (result, _) => result,
        }
    }

    pub fn ensure(&mut self, condition: Num, text: &str) -> Flow<()> {
        self.unless(condition, |this| this.panic(text))
    }

    pub fn check(
        &mut self,
        condition: Num,
        format: fn(&[Shown]) -> String,
        values: &[Num],
    ) -> Flow<()> {
        self.unless(condition, |this| {
            this.panic_with(
                format,
                &values.iter().copied().map(Value::Num).collect::<Vec<_>>(),
            )
        })
    }

    /// Writes the one block in which every panic is recorded, and the thread ends.
    pub(super) fn handle_panics(&mut self) -> Flow<()> {
        let panics = std::mem::take(&mut self.reports.panics);
        let Some(width) = panics.iter().map(|(_, words)| words.len()).max() else {
            return Ok(());
        };
        let handler = self.ir.block();
        let words = (0..width)
            .map(|_| Num {
                ty: Scalar::U64,
                operand: self.ir.phi(handler, "i64"),
            })
            .collect();
        for (block, words) in panics {
            let values = words
                .iter()
                .map(|word| word.bare().to_string())
                .chain(std::iter::repeat("undef".to_owned()));
            self.ir.current = block;
            self.ir.enter(handler, values.take(width));
        }
        self.ir.current = handler;
        self.send("report_panic", words)?;
        self.end(true);
        Ok(())
    }
}
