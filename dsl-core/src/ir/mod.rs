//! Writes LLVM IR, as text.
//!
//! Text can be taken back when a loop has to be evaluated again, needs no LLVM to be open, and
//! reads the same to every version of it.

mod arithmetic;
mod convert;
mod factor;
mod linear;
mod liveness;
mod module;
mod num;
mod site;
mod stack;

pub use module::Header;
pub use num::{Num, Operand};
use rustc_hash::FxHashMap;
pub use site::{Location, SiteId, Sites};
use stack::Stack;
pub use stack::StackFrame;
use std::collections::BTreeSet;
use std::fmt::{self, Write};

pub type BlockId = usize;

/// Holds what must dominate everything: stack slots and the addresses of tables. It is never taken
/// back.
pub const ENTRY: BlockId = 0;

#[derive(Default)]
struct Block {
    phis: Vec<Phi>,
    text: String,
}

struct Phi {
    result: Operand,
    ty: &'static str,
    /// A value for each block that leads to it.
    incoming: Vec<(String, BlockId)>,
}

pub struct Builder {
    blocks: Vec<Block>,
    pub current: BlockId,
    registers: u32,
    /// How many instructions and globals have been written, with those that were taken back.
    written: u64,
    /// By register. No number is used twice, even if its instruction is taken back.
    linear: FxHashMap<u32, linear::Linear>,
    zeros: FxHashMap<u32, u32>,
    globals: String,
    declarations: BTreeSet<String>,
    /// The names of the struct types, by their fields.
    struct_types: FxHashMap<Vec<&'static str>, String>,
    stack: Stack,
    pub sites: Sites,
    /// The source line that instructions are attributed to.
    pub here: Location,
    /// Whether floats may be fused, reordered and approximated.
    pub fast_math: bool,
}

pub struct Checkpoint {
    blocks: usize,
    current: BlockId,
    text: usize,
    calls: usize,
    recursions: usize,
}

impl Builder {
    pub fn new(here: Location, fast_math: bool) -> Self {
        let blocks = vec![Block::default(), Block::default()];
        let (linear, zeros, globals, declarations, sites) = Default::default();
        Self {
            blocks,
            current: ENTRY + 1,
            registers: 0,
            written: 0,
            linear,
            zeros,
            globals,
            declarations,
            struct_types: FxHashMap::default(),
            stack: Stack::default(),
            sites,
            here,
            fast_math,
        }
    }

    pub fn register(&mut self) -> Operand {
        self.registers += 1;
        Operand::Register(self.registers)
    }

    /// A register for an address that is defined later, in the entry. It counts as written.
    pub fn global_register(&mut self) -> Operand {
        self.written += 1;
        self.register()
    }

    /// A test for the registers that are made from now on.
    pub fn later_registers(&self) -> impl Fn(Operand) -> bool + use<> {
        let last = self.registers;
        move |operand| operand.register().is_some_and(|number| number > last)
    }

    /// Writes an instruction with no result.
    pub fn emit(&mut self, instruction: fmt::Arguments) {
        let site = self.sites.intern(self.here);
        self.written += 1;
        let _ = writeln!(
            self.blocks[self.current].text,
            "  {instruction}, !dbg !{}",
            module::location_node(site)
        );
    }

    /// Writes an instruction, and gives its result.
    pub fn define(&mut self, instruction: fmt::Arguments) -> Operand {
        let result = self.register();
        self.emit(format_args!("{result} = {instruction}"));
        result
    }

    /// Calls an intrinsic or an external function, and declares it.
    pub fn call(&mut self, result: &str, function: &str, arguments: &[Num]) -> Operand {
        let types: Vec<_> = arguments
            .iter()
            .map(|argument| argument.ty.llvm())
            .collect();
        self.declare(format!(
            "declare {result} @{function}({})",
            types.join(", ")
        ));
        let arguments: Vec<_> = arguments.iter().map(Num::to_string).collect();
        let flags = if matches!(result, "float" | "double") {
            self.float_flags()
        } else {
            ""
        };
        self.define(format_args!(
            "call {flags}{result} @{function}({})",
            arguments.join(", ")
        ))
    }

    pub fn declare(&mut self, declaration: String) {
        self.declarations.insert(declaration);
    }

    /// A name for a struct type. Each use of a field repeats the type, which written out would be
    /// half the IR of a matrix product.
    pub fn struct_type(&mut self, fields: &[&'static str]) -> String {
        let number = self.struct_types.len();
        let name = self.struct_types.entry(fields.to_vec()).or_insert_with(|| {
            let _ = writeln!(self.globals, "%s{number} = type {{{}}}", fields.join(", "));
            format!("%s{number}")
        });
        name.clone()
    }

    /// Not `nnan` or `ninf`: with those a NaN would be undefined behaviour, and could defeat a
    /// bounds check.
    fn float_flags(&self) -> &'static str {
        if self.fast_math {
            "reassoc contract afn arcp nsz "
        } else {
            ""
        }
    }

    pub fn global(&mut self, definition: fmt::Arguments) {
        self.written += 1;
        let _ = writeln!(self.globals, "{definition}");
    }

    /// Grows with everything that is written.
    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    pub fn next_block(&self) -> BlockId {
        self.blocks.len()
    }

    pub fn goto(&mut self, target: BlockId) {
        self.emit(format_args!("br label %b{target}"));
    }

    /// Ends the current block. Goes on where `condition` holds, and gives the block where it does
    /// not.
    pub fn fork(&mut self, condition: Num, expected: bool) -> BlockId {
        let yes = self.block();
        let no = self.block();
        let weights = if expected { module::EXPECTED } else { "" };
        self.emit(format_args!(
            "br {condition}, label %b{yes}, label %b{no}{weights}"
        ));
        self.current = yes;
        no
    }

    pub fn phi(&mut self, block: BlockId, ty: &'static str) -> Operand {
        let result = self.register();
        self.blocks[block].phis.push(Phi {
            result,
            ty,
            incoming: Vec::new(),
        });
        result
    }

    /// Ends the current block with a jump to `target`, giving a value to each of its φs.
    pub fn enter(&mut self, target: BlockId, values: impl IntoIterator<Item = String>) {
        for (phi, value) in self.blocks[target].phis.iter_mut().zip(values) {
            phi.incoming.push((value, self.current));
        }
        self.goto(target);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            blocks: self.blocks.len(),
            current: self.current,
            text: self.blocks[self.current].text.len(),
            calls: self.stack.calls.len(),
            recursions: self.stack.bodies.len(),
        }
    }

    pub fn restore(&mut self, checkpoint: &Checkpoint) {
        self.blocks.truncate(checkpoint.blocks);
        self.stack.calls.truncate(checkpoint.calls);
        self.stack.bodies.truncate(checkpoint.recursions);
        self.current = checkpoint.current;
        self.blocks[self.current].text.truncate(checkpoint.text);
    }
}

/// The inside of an LLVM string that holds these bytes.
pub fn escaped(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        if matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\') {
            text.push(byte.into());
        } else {
            let _ = write!(text, "\\{byte:02X}");
        }
    }
    text
}
