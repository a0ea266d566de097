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
    /// The registers of the stack's address and of a frame's size, once either is needed.
    registers: Option<(Operand, Num)>,
    bytes: u64,
    /// How many bytes of a frame the slots take. Saved registers follow them.
    slots: u64,
    slot_align: u64,
    pub(super) calls: Vec<Call>,
    /// The blocks of each recursion.
    pub(super) bodies: Vec<Range<BlockId>>,
}

/// A block that only works out the address of the caller's frame.
#[derive(Clone, Copy)]
pub struct Landing {
    block: BlockId,
    frame: Operand,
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
    fn stack_registers(&mut self) -> (Operand, Num) {
        let registers = self.stack.registers.unwrap_or_else(|| {
            let size = Num {
                ty: Scalar::U32,
                operand: self.global_register(),
            };
            (self.global_register(), size)
        });
        *self.stack.registers.insert(registers)
    }

    /// Gives the stack a size, and says how many bytes of it each frame takes.
    pub fn reserve_stack(&mut self, bytes: u64) -> Num {
        self.stack.bytes = bytes;
        self.frame_size()
    }

    fn frame_size(&mut self) -> Num {
        self.stack_registers().1
    }

    fn frame_address(&mut self, frame: Num) -> Operand {
        let (stack, _) = self.stack_registers();
        self.define(format_args!("getelementptr i8, ptr {stack}, {frame}"))
    }

    /// Adds a slot to all frames, and gives its address in one.
    pub fn frame_slot(&mut self, frame: Num, size: u64, align: u64) -> Operand {
        let offset = self.stack.slots.next_multiple_of(align);
        self.stack.slots = offset + size;
        self.stack.slot_align = self.stack.slot_align.max(align);
        let frame = self.frame_address(frame);
        self.define(format_args!("getelementptr i8, ptr {frame}, i64 {offset}"))
    }

    /// Ends the current block, which is new, as a landing.
    fn land(&mut self, frame: Num) -> Landing {
        let landing = Landing {
            block: self.current,
            frame: self.frame_address(frame),
        };
        let next = self.block();
        self.goto(next);
        self.current = next;
        landing
    }

    /// Makes the block in which a caller with this frame saves its registers.
    pub fn start_call(&mut self, frame: Num) -> Landing {
        let block = self.block();
        self.goto(block);
        self.current = block;
        self.land(frame)
    }

    /// The number of the next call to be finished. They count from 1.
    pub fn next_caller(&self) -> Num {
        Num::new(Scalar::U32, self.stack.calls.len() as u128 + 1)
    }

    /// Makes the current block the one that a call returns to.
    pub fn finish_call(&mut self, recursion: usize, before: Landing, callee_frame: Num) {
        let size = self.frame_size();
        let frame = self.sub(callee_frame, size);
        let after = self.land(frame);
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
        let Some((stack, size)) = self.stack.registers else {
            return;
        };
        let calls = std::mem::take(&mut self.stack.calls);
        let jumps = calls
            .iter()
            .map(|call| (call.before.block, call.after.block));
        let is_recursive = |block| self.stack.bodies.iter().any(|body| body.contains(&block));
        let live = Flowchart::new(&self.blocks, jumps).live_on_return(is_recursive);

        let mut endings = vec![String::new(); self.blocks.len()];
        let mut bytes = self.stack.slots;
        for call in &calls {
            let registers = live.get(&call.after.block).into_iter().flatten();
            let mut offset = self.stack.slots;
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
            bytes = bytes.max(offset);
        }
        let saved: Saved = live.into_values().flatten().collect();
        self.use_variables(&saved, endings);

        let align = self.stack.slot_align.max(ALIGN);
        let entry = &mut self.blocks[ENTRY].text;
        let bytes = bytes.next_multiple_of(align).min(1 << 30);
        let _ = writeln!(entry, "  {} = add i32 0, {bytes}", size.operand);
        let _ = writeln!(
            entry,
            "  {stack} = alloca [{} x i8], align {align}",
            self.stack.bytes
        );
        for (register, ty) in saved {
            let _ = writeln!(entry, "  %saved{register} = alloca {ty}");
        }
    }

    fn frame_part(&mut self, endings: &mut [String], landing: Landing, offset: u64) -> String {
        let Landing { block, frame } = landing;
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
