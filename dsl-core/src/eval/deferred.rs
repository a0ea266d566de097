//! The code at a kernel's start and at each thread's end, which depends on the instructions in all
//! the rest of it.

use super::{Evaluator, Flow, Stop};
use crate::ir::{BlockId, Location};

/// What a thread that ends early could leave waiting for ever.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counting {
    #[default]
    Nothing,
    Warps,
    Threads,
}

/// A block that is written last.
#[derive(Clone, Copy)]
pub struct Deferred {
    block: BlockId,
    at: Location,
    code: Code,
}

#[derive(Clone, Copy)]
enum Code {
    /// If the kernel can trap, a call of the device library. It then goes on to this block.
    Guard(&'static str, BlockId),
    End {
        is_early: bool,
    },
}

impl Evaluator<'_> {
    /// Calls a function of the device library here, if the kernel turns out to be one that can
    /// trap.
    pub fn guard(&mut self, function: &'static str) {
        let block = self.ir.block();
        let next = self.ir.block();
        self.ir.goto(block);
        self.deferred.push(Deferred {
            block,
            at: self.ir.here,
            code: Code::Guard(function, next),
        });
        self.ir.current = next;
    }

    /// Ends the thread.
    pub fn end(&mut self, is_early: bool) {
        self.deferred.push(Deferred {
            block: self.ir.current,
            at: self.ir.here,
            code: Code::End { is_early },
        });
    }

    pub(super) fn write_deferred(&mut self) -> Flow<()> {
        while let Some(Deferred { block, at, code }) = self.deferred.pop() {
            self.ir.current = block;
            self.ir.here = at;
            let function = match code {
                Code::Guard(function, _) => function,
                Code::End { .. } => "leave_kernel",
            };
            if self.counting != Counting::Nothing {
                match self.call_library(function, Vec::new()) {
                    Err(Stop::Diverged) => return self.bug("a guard does not return"),
                    result => result?,
                };
            }
            match code {
                Code::Guard(_, next) => self.ir.goto(next),
                Code::End { is_early } => {
                    // This lets the simulator tell a thread that leaves on purpose from one that
                    // runs past a barrier.
                    if is_early && self.request.checked {
                        self.ir
                            .emit(format_args!("call void asm sideeffect \"exit;\", \"\"()"));
                    }
                    self.ir.emit(format_args!("ret void"));
                }
            }
        }
        Ok(())
    }
}
