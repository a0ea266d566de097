//! The stack of a kernel's recursions, which is an array in local memory.
//!
//! A recursive call is a jump, and so is its return. The callee runs the same instructions as its
//! caller, so a register that is needed after a call has to be saved. Only the finished function
//! shows which those are. Each of them then gets a variable, which a call copies to its frame and
//! back, and which LLVM turns into registers again.

use super::liveness::{Flowchart, Mention, definition, mentions};
use super::{Block, BlockId, Builder, ENTRY, Num, Operand};
use crate::types::Scalar;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

/// The least alignment of a frame, which does for any register.
const ALIGN: u64 = 16;

#[derive(Default)]
pub struct Stack {
    /// The register of its address, and its size, once it is needed.
    memory: Option<(Operand, u64)>,
    /// By function, in the order in which they were met.
    layouts: Vec<Layout>,
    pub(super) calls: Vec<Call>,
    /// The blocks of each recursion.
    pub(super) bodies: Vec<Range<BlockId>>,
}

/// What is known of the frames of one function.
struct Layout {
    function: usize,
    /// A register that is defined last.
    size: Num,
    /// How many bytes its slots take. Saved registers follow them.
    slots: u64,
    align: u64,
}

/// The frame of one call.
#[derive(Clone, Copy)]
pub struct StackFrame {
    layout: usize,
    /// Its offset in the stack.
    pub start: Num,
    /// How many bytes of slots have been handed out.
    slots: u64,
}

impl StackFrame {
    /// A frame of the same function, somewhere else.
    pub fn at(self, start: Num) -> Self {
        Self { start, ..self }
    }

    pub fn has_slots(self) -> bool {
        self.slots > 0
    }
}

/// A block that only works out the address of the caller's frame.
#[derive(Clone, Copy)]
pub struct Landing {
    block: BlockId,
    frame: Operand,
    layout: usize,
}

/// A recursive call.
pub(super) struct Call {
    /// Tells its recursion from the others.
    recursion: usize,
    before: Landing,
    after: Landing,
}

/// The types of the registers that have a variable.
type Saved = BTreeMap<u32, String>;

fn size_of_register(ty: &str) -> u64 {
    match ty {
        "i128" => 16,
        _ if ty == "i64" || ty == "double" || ty.starts_with("ptr") => 8,
        _ => 4,
    }
}

impl Builder {
    /// A frame for `function` at `start`, in a stack of so many bytes.
    pub fn frame(&mut self, function: usize, start: Num, stack_bytes: u64) -> StackFrame {
        if self.stack.memory.is_none() {
            self.stack.memory = Some((self.global_register(), stack_bytes));
        }
        let mut layouts = self.stack.layouts.iter();
        let known = layouts.position(|layout| layout.function == function);
        let layout = known.unwrap_or_else(|| {
            let size = Num {
                ty: Scalar::U32,
                operand: self.global_register(),
            };
            self.stack.layouts.push(Layout {
                function,
                size,
                slots: 0,
                align: ALIGN,
            });
            self.stack.layouts.len() - 1
        });
        StackFrame {
            layout,
            start,
            slots: 0,
        }
    }

    /// Where the next frame starts.
    pub fn frame_end(&mut self, frame: StackFrame) -> Num {
        self.add(frame.start, self.stack.layouts[frame.layout].size)
    }

    fn frame_address(&mut self, start: Num) -> Operand {
        let (stack, _) = self.stack.memory.expect("there is a frame");
        self.define(format_args!("getelementptr i8, ptr {stack}, {start}"))
    }

    /// Adds a slot to a frame, and gives its address.
    pub fn frame_slot(&mut self, frame: &mut StackFrame, size: u64, align: u64) -> Operand {
        let offset = frame.slots.next_multiple_of(align);
        frame.slots = offset + size.max(1);
        let layout = &mut self.stack.layouts[frame.layout];
        layout.slots = layout.slots.max(frame.slots);
        layout.align = layout.align.max(align);
        let start = self.frame_address(frame.start);
        self.define(format_args!("getelementptr i8, ptr {start}, i64 {offset}"))
    }

    /// Ends the current block, which is new, as a landing.
    fn land(&mut self, layout: usize, start: Num) -> Landing {
        let landing = Landing {
            block: self.current,
            frame: self.frame_address(start),
            layout,
        };
        let next = self.block();
        self.goto(next);
        self.current = next;
        landing
    }

    /// Makes the block in which a caller with this frame saves its registers.
    pub fn start_call(&mut self, frame: StackFrame) -> Landing {
        let block = self.block();
        self.goto(block);
        self.current = block;
        self.land(frame.layout, frame.start)
    }

    /// The number of the next call to be finished. They count from 1.
    pub fn next_caller(&self) -> Num {
        Num::new(Scalar::U32, self.stack.calls.len() as u128 + 1)
    }

    /// Makes the current block the one that a call returns to.
    pub fn finish_call(&mut self, recursion: usize, before: Landing, callee_start: Num) {
        let start = self.sub(callee_start, self.stack.layouts[before.layout].size);
        let after = self.land(before.layout, start);
        self.stack.calls.push(Call {
            recursion,
            before,
            after,
        });
    }

    /// The number of each call of a recursion, with the block that it returns to.
    pub fn sequels(&self, recursion: usize) -> Vec<(Num, BlockId)> {
        let numbered = (1..).zip(&self.stack.calls);
        numbered
            .filter(|(_, call)| call.recursion == recursion)
            .map(|(number, call)| (Num::new(Scalar::U32, number), call.after.block))
            .collect()
    }

    /// Notes that the blocks from `first` on are those of a recursion.
    pub fn note_recursion(&mut self, first: BlockId) {
        self.stack.bodies.push(first..self.blocks.len());
    }

    /// Has each call save what it must, and allocates the stack.
    pub(super) fn lay_out_stack(&mut self) {
        let Some((stack, bytes)) = self.stack.memory else {
            return;
        };
        let calls = std::mem::take(&mut self.stack.calls);
        let jumps = calls
            .iter()
            .map(|call| (call.before.block, call.after.block));
        let is_recursive = |block| self.stack.bodies.iter().any(|body| body.contains(&block));
        let live = Flowchart::new(&self.blocks, jumps).live_on_return(is_recursive);

        let mut endings = vec![String::new(); self.blocks.len()];
        let mut sizes = Vec::from_iter(self.stack.layouts.iter().map(|layout| layout.slots));
        for call in &calls {
            let registers = live.get(&call.after.block).into_iter().flatten();
            let layout = call.before.layout;
            let mut offset = self.stack.layouts[layout].slots;
            for (register, ty) in registers {
                let size = size_of_register(ty);
                offset = offset.next_multiple_of(size);
                let variable = format!("%saved{register}");
                let before = self.frame_part(&mut endings, call.before, offset);
                self.copy(&mut endings[call.before.block], ty, &variable, &before);
                let after = self.frame_part(&mut endings, call.after, offset);
                self.copy(&mut endings[call.after.block], ty, &after, &variable);
                offset += size;
            }
            sizes[layout] = sizes[layout].max(offset);
        }
        let saved: Saved = live.into_values().flatten().collect();
        self.use_variables(&saved, endings);

        let layouts = &self.stack.layouts;
        let align = layouts
            .iter()
            .fold(ALIGN, |align, layout| align.max(layout.align));
        let entry = &mut self.blocks[ENTRY].text;
        for (layout, size) in layouts.iter().zip(sizes) {
            // Even a call that never returns takes room, so that it overflows in the end.
            let size = size.clamp(1, 1 << 30).next_multiple_of(align);
            let _ = writeln!(entry, "  {} = add i32 0, {size}", layout.size.operand);
        }
        let _ = writeln!(entry, "  {stack} = alloca [{bytes} x i8], align {align}");
        for (register, ty) in saved {
            let _ = writeln!(entry, "  %saved{register} = alloca {ty}");
        }
    }

    fn frame_part(&mut self, endings: &mut [String], landing: Landing, offset: u64) -> String {
        let Landing { block, frame, .. } = landing;
        let part = self.register();
        let _ = writeln!(
            endings[block],
            "  {part} = getelementptr i8, ptr {frame}, i64 {offset}"
        );
        part.to_string()
    }

    fn load(&mut self, text: &mut String, ty: &str, from: &str) -> Operand {
        let value = self.register();
        let _ = writeln!(text, "  {value} = load {ty}, ptr {from}");
        value
    }

    fn copy(&mut self, text: &mut String, ty: &str, from: &str, to: &str) {
        let value = self.load(text, ty, from);
        let _ = writeln!(text, "  store {ty} {value}, ptr {to}");
    }

    /// `code` with a new register for each saved one that it mentions. `loads` gets their loads.
    fn with_loads(&mut self, code: &str, saved: &Saved, loads: &mut String) -> String {
        let mut changed = code.to_owned();
        for Mention { register, span, .. } in mentions(code).into_iter().rev() {
            if let Some(ty) = saved.get(&register) {
                let value = self.load(loads, ty, &format!("%saved{register}"));
                changed.replace_range(span, &value.to_string());
            }
        }
        changed
    }

    /// Sends each saved register through its variable, and puts each block's ending before its
    /// terminator.
    fn use_variables(&mut self, saved: &Saved, mut endings: Vec<String>) {
        let mut blocks = std::mem::take(&mut self.blocks);
        for phi in blocks.iter_mut().flat_map(|block| &mut block.phis) {
            for (value, from) in &mut phi.incoming {
                *value = self.with_loads(value, saved, &mut endings[*from]);
            }
        }
        let store = |text: &mut String, register: Option<u32>| {
            if let Some((register, ty)) = register.and_then(|defined| saved.get_key_value(&defined))
            {
                let _ = writeln!(text, "  store {ty} %v{register}, ptr %saved{register}");
            }
        };
        for (Block { phis, text }, ending) in blocks.iter_mut().zip(endings) {
            let old = std::mem::take(text);
            phis.iter()
                .for_each(|phi| store(text, phi.result.register()));
            let mut lines = old.lines().peekable();
            while let Some(line) = lines.next() {
                if lines.peek().is_none() {
                    text.push_str(&ending);
                }
                let line = self.with_loads(line, saved, text);
                let _ = writeln!(text, "{line}");
                store(text, definition(&line));
            }
        }
        self.blocks = blocks;
    }
}
