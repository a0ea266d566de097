//! `core`'s atomics. In a thread's own memory they are plain accesses. Anywhere else they are the
//! library's instructions, at the scope of the whole system, as Rust's have no narrower one.

use super::{Builtin, Found, library_function, operator_named};
use crate::eval::{Evaluator, Flow, Place, Value};
use crate::ir::Num;
use crate::name::Name;
use crate::types::{Core, Kind, PointerKind, Scalar, Space};
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

/// In the order of [`Core::MemoryOrdering`].
const ORDERINGS: [Ordering; 5] = [Relaxed, Release, Acquire, AcqRel, SeqCst];

/// One atomic access.
#[derive(Clone, Copy)]
struct Access<'a> {
    /// `load`, `store`, `exch`, `cas`, or the name of what it computes, as PTX has it.
    operation: Name,
    operands: &'a [Num],
    /// An exchange has two, of which the instruction takes the stronger.
    orderings: &'a [Ordering],
}

impl Access<'_> {
    fn has(&self, wanted: &[Ordering]) -> bool {
        self.orderings.iter().any(|own| wanted.contains(own))
    }

    /// A sequentially consistent access follows a `fence.sc`, which also releases.
    fn semantics(&self) -> &'static str {
        let acquires = self.has(&[Acquire, AcqRel, SeqCst]) && self.operation != "store";
        let releases = self.has(&[Release, AcqRel]) && !self.has(&[SeqCst]);
        match (acquires, releases) {
            (false, false) => ".relaxed",
            (true, false) => ".acquire",
            (false, true) => ".release",
            (true, true) => ".acq_rel",
        }
    }

    /// The message of `core`'s panic, if it cannot have its orderings.
    fn flaw(&self) -> Option<&'static str> {
        Some(match (self.operation, self.orderings) {
            ("load", [Release]) => "there is no such thing as a release load",
            ("load", [AcqRel]) => "there is no such thing as an acquire-release load",
            ("store", [Acquire]) => "there is no such thing as an acquire store",
            ("store", [AcqRel]) => "there is no such thing as an acquire-release store",
            ("cas", [_, Release]) => "there is no such thing as a release failure ordering",
            ("cas", [_, AcqRel]) => "there is no such thing as an acquire-release failure ordering",
            _ => return None,
        })
    }
}

impl Evaluator<'_> {
    fn memory_ordering(&mut self, ordering: &Value) -> Flow<Ordering> {
        let tag = self.fields(ordering)?.fields[0].clone();
        let index = self.known(&tag, "an atomic's `Ordering`")?;
        ORDERINGS
            .get(index as usize)
            .map_or_else(|| self.bug("this is no `Ordering`"), |found| Ok(*found))
    }

    /// `fence` and `compiler_fence`. The second needs no more than the first gives.
    pub(super) fn fence_function(&mut self, call: &Builtin, arguments: &[Value]) -> Found {
        let ("fence" | "compiler_fence", [ordering]) = (call.name, arguments) else {
            return Ok(None);
        };
        match self.memory_ordering(ordering)? {
            Relaxed => self.panic("there is no such thing as a relaxed fence"),
            ordering => self.fence(ordering == SeqCst).map(Some),
        }
    }

    fn fence(&mut self, is_sequential: bool) -> Flow<Value> {
        let arguments = vec![Num::bool(is_sequential).into()];
        self.library("atomic", "fence", arguments, None)
    }

    pub(super) fn atomic_function(&mut self, call: &Builtin, arguments: &[Value]) -> Found {
        if let Some(function) = library_function("Atomic", call.name) {
            return self.invoke(function, arguments.to_vec(), None).map(Some);
        }
        let operation = match call.name {
            "load" | "store" => call.name,
            "swap" => "exch",
            "compare_exchange" | "compare_exchange_weak" => "cas",
            name if let Some(operation) = name.strip_prefix("fetch_") => operation,
            _ => return self.cell_function(Core::Atomic, call, arguments),
        };
        let mut operands = Vec::new();
        let mut orderings = Vec::new();
        for argument in &arguments[1..] {
            match argument {
                Value::Num(operand) => operands.push(*operand),
                Value::Record(_) => orderings.push(self.memory_ordering(argument)?),
                _ => return Ok(None),
            }
        }
        let access = Access {
            operation,
            operands: &operands,
            orderings: &orderings,
        };
        if let Some(message) = access.flaw() {
            return self.panic(message);
        }
        let number = self.field(&self.referent_place(&arguments[0])?, 0)?;
        let old = self.atomic_access(&number, access)?;
        let ("cas", &Value::Num(old)) = (operation, &old) else {
            return Ok(Some(old));
        };
        let succeeded = self.ir.equal(old, operands[0]);
        let variant = self.ir.select(succeeded, Num::tag(0), Num::tag(1));
        let payloads = [Value::tuple([old.into()]), Value::tuple([old.into()])];
        Ok(Some(Value::variants(
            Kind::Core(Core::Result),
            variant,
            payloads,
        )))
    }

    /// Gives the old value, unless it is a store.
    fn atomic_access(&mut self, number: &Place, access: Access) -> Flow<Value> {
        let pointer = Value::pointer(number.clone(), PointerKind::Raw);
        let is_local = match number {
            Place::Memory(address) if address.space == Space::Generic => {
                let is_local = self.library("atomic", "is_local", vec![pointer.clone()], None)?;
                self.num(&is_local)?
            }
            Place::Memory(address) => Num::bool(address.space == Space::Local),
            _ => Num::TRUE,
        };
        self.branch(
            is_local,
            |this| this.private_access(number, access),
            |this| this.shared_access(pointer, access),
        )
    }

    fn private_access(&mut self, number: &Place, access: Access) -> Flow<Value> {
        let old = self.read(number).and_then(|old| self.num(&old))?;
        let new = match (access.operation, access.operands) {
            ("load", []) => return Ok(old.into()),
            ("store", &[new]) => return self.write(number, new.into()).map(|()| Value::unit()),
            ("exch", &[new]) => new,
            ("cas", &[expected, new]) => {
                let succeeds = self.ir.equal(old, expected);
                self.ir.select(succeeds, new, old)
            }
            ("min", &[x]) => self.ir.min(old, x),
            ("max", &[x]) => self.ir.max(old, x),
            (name, &[x])
                if let Some(operator) =
                    operator_named(name).or_else(|| operator_named(&format!("bit{name}"))) =>
            {
                self.ir.binary(operator, old, x)
            }
            (name, _) => return self.unsupported(name),
        };
        self.write(number, new.into()).map(|()| old.into())
    }

    fn shared_access(&mut self, pointer: Value, access: Access) -> Flow<Value> {
        let ty = self.pointed_at(&pointer)?.ty.lane().unwrap_or(Scalar::Bool);
        let owner = match ty.bits() {
            32 => "Word32",
            64 => "Word64",
            _ => {
                return self.refuse(
                    "an atomic that threads may share must be an integer of 32 or 64 bits\n  help: use an `AtomicU32`",
                );
            }
        };
        let mut operands = access.operands.to_vec();
        let (operation, class) = match access.operation {
            "sub" => {
                operands[0] = self.ir.negate(operands[0]);
                ("add", 'u')
            }
            "min" | "max" if ty.is_signed() => (access.operation, 's'),
            "add" | "min" | "max" => (access.operation, 'u'),
            operation => (operation, 'b'),
        };
        if access.has(&[SeqCst]) {
            self.fence(true)?;
        }
        let word = if ty.bits() == 32 {
            Scalar::U32
        } else {
            Scalar::U64
        };
        let mut arguments = vec![pointer, self.string(access.semantics()).into()];
        arguments.extend(operands.iter().map(|x| Value::Num(x.retyped(word))));
        let function = match operation {
            "load" | "store" | "cas" => operation,
            _ => {
                let suffix = self.string(&format!(".{operation}.{class}{}", ty.bits()));
                arguments.push(suffix.into());
                "modify"
            }
        };
        Ok(match self.library(owner, function, arguments, None)? {
            Value::Num(old) => old.retyped(ty).into(),
            nothing => nothing,
        })
    }
}
