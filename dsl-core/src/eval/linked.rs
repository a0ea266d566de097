//! Calls of exported functions, whose code is linked in as bitcode.
//!
//! The entry of one takes the thread's state, the address for its result, and an address and a
//! length for each argument. It is inlined, so none of that need stay in memory.

use super::{Address, Evaluator, Flow, Place, Value};
use crate::ir::Num;
use crate::linked::{Export, MAX_TEXT_BYTES};
use crate::llvm::linked::state;
use crate::message::Text;
use crate::types::{PointerKind, Scalar, Space, Type};
use std::sync::Arc;

/// The first version of PTX that has `stacksave`, times ten.
const FIRST_PTX: u32 = 73;
const WORD: Type = Type::Scalar(Scalar::U64);

impl Evaluator<'_> {
    /// `intrinsics::call_linked`, for a result of the type `result`.
    pub fn call_linked(&mut self, linked: &Value, arguments: &Value, result: Type) -> Flow<Value> {
        let handle = self.fields(linked)?.fields[0].clone();
        let number = self.fields(&handle)?.fields[0].clone();
        let number = self.known(&number, "an exported function")? as usize;
        // SAFETY: a `Handle` shows itself to the evaluator as the address of its static.
        let export: &'static Export = unsafe { &*std::ptr::with_exposed_provenance(number) };
        self.reports.constant_addresses.insert(number);

        // The call is in the function that `#[export]` writes, which reports leave out.
        let inner = self.ir.here;
        let caller = inner.caller.and_then(|site| self.ir.sites.get(site));
        self.ir.here = caller.unwrap_or(inner);
        let value = self.call_export(export, arguments, result);
        self.ir.here = inner;
        value
    }

    fn call_export(
        &mut self,
        export: &'static Export,
        arguments: &Value,
        result: Type,
    ) -> Flow<Value> {
        let state = self.linked_state();
        let result = self.stack_slot(result);
        let mut operands = vec![
            format!("ptr {}", state.pointer),
            format!("ptr {}", result.pointer),
        ];
        let arguments = self.fields(arguments)?;
        for argument in &arguments.fields {
            let (address, length) = self.linked_argument(export, argument)?;
            let pointer = self.pointer_in(&address, Space::Generic);
            operands.extend([format!("ptr {pointer}"), length.to_string()]);
        }
        let entry = self.declare_export(export, arguments.fields.len());
        self.set_state(&state, state::OUTCOME, Num::new(Scalar::U64, 0))?;
        self.ir
            .emit(format_args!("call void {entry}({})", operands.join(", ")));
        self.check_outcome(export, &state)?;
        self.load(&result)
    }

    /// The address and the length that stand for an argument.
    fn linked_argument(&mut self, export: &Export, argument: &Value) -> Flow<(Address, Num)> {
        let mut length = Num::usize(0);
        let address = if let Value::Pointer(pointer) = argument {
            if let Place::Slice(slice) = &pointer.place {
                length = slice.length;
            }
            self.address(&pointer.place)?
        } else {
            let slot = self.stack_slot(self.type_of(argument));
            self.store(&slot, argument)?;
            slot
        };
        if !address.ty.lies_as_on_host() {
            return self.undescribed(&format!("an argument of `{}`", export.name()));
        }
        Ok((address, length))
    }

    /// Gives the name of its entry.
    fn declare_export(&mut self, export: &'static Export, arguments: usize) -> String {
        let exports = &mut self.target.linked;
        let known = exports.iter().position(|it| std::ptr::eq(*it, export));
        let index = known.unwrap_or_else(|| {
            exports.push(export);
            exports.len() - 1
        });
        self.target.version = self.target.version.max(FIRST_PTX);
        // The comment has all else that decides the code, since the IR keys caches and bundles.
        self.ir.declare(format!(
            "declare void @linked.{index}(ptr, ptr{}) ; {} {:x} {:x} {}",
            ", ptr, i64".repeat(arguments),
            export.path.escape_default(),
            export.bitcode.digest,
            export.signature,
            export.stack_bytes
        ));
        format!("@linked.{index}")
    }

    fn linked_state(&mut self) -> Address {
        if let Some(state) = &self.memory.linked_state {
            return state.clone();
        }
        let buffer = if self.request.checked {
            MAX_TEXT_BYTES as u64
        } else {
            0
        };
        let state = self.stack_slot(Type::Array(Arc::new(WORD), (state::BUFFER + buffer) / 8));
        self.memory.linked_state.insert(state).clone()
    }

    fn set_state(&mut self, state: &Address, field: u64, word: Num) -> Flow<()> {
        let field = self.offset(state, field, WORD);
        self.store(&field, &word.into())
    }

    /// Goes on where the call has returned a result.
    fn check_outcome(&mut self, export: &Export, state: &Address) -> Flow<()> {
        let outcome = self.offset(state, state::OUTCOME, WORD);
        let outcome = self.load(&outcome)?;
        let outcome = self.num(&outcome)?;
        let has_returned = self.ir.equal(outcome, outcome.like(0));
        let failed = self.ir.fork(has_returned, true);
        let returned = std::mem::replace(&mut self.ir.current, failed);

        let panicked = Num::new(Scalar::U64, state::PANICKED.into());
        let has_panicked = self.ir.equal(outcome, panicked);
        let overflow = format!(
            "stack overflow: the recursion in `{}` needs more than its {} bytes\n  \
             help: give it more, as with `#[export(stack = {})]`",
            export.name(),
            export.stack_bytes,
            (2 * export.stack_bytes).max(1024)
        );
        self.ensure(has_panicked, &overflow)?;
        let number = self.message(Text::Linked(export.name()), &[], None)?[0];
        self.set_state(state, state::MESSAGE, number)?;
        self.reports.panics.push((self.ir.current, Vec::new()));
        self.ir.current = returned;
        Ok(())
    }

    /// Writes the one block that reports the panics in linked code. Those have no words, since the
    /// state holds all that they say.
    pub(super) fn handle_linked_panics(&mut self) -> Flow<()> {
        let panics = &mut self.reports.panics;
        let panics = Vec::from_iter(panics.extract_if(.., |(_, words)| words.is_empty()));
        if panics.is_empty() {
            return Ok(());
        }
        let handler = self.ir.block();
        for (block, _) in panics {
            self.ir.current = block;
            self.ir.goto(handler);
        }
        self.ir.current = handler;
        let state = self.linked_state();
        let bytes = Type::pointer(
            Type::Scalar(Scalar::U8),
            true,
            PointerKind::Shared,
            Space::Generic,
        );
        let fields = [
            (state::MESSAGE, WORD),
            (state::LINE, WORD),
            (state::FILE, bytes.clone()),
            (state::TEXT, bytes),
        ];
        let arguments = fields.into_iter().map(|(field, ty)| {
            let field = self.offset(&state, field, ty);
            self.load(&field)
        });
        let arguments = arguments.collect::<Flow<_>>()?;
        self.call_library("report_linked_panic", arguments)?;
        self.end(true);
        Ok(())
    }
}
