//! Keeps a choice between two floats from becoming a minimum or a maximum.
//!
//! LLVM's instruction selection reads `if x < y { x } else { y }` as `min`, which takes -0 to be
//! below +0 where the comparison finds them equal. It does not look through a `freeze`.

use inkwell::llvm_sys::LLVMOpcode;
use inkwell::llvm_sys::core::{
    LLVMBuildFreeze, LLVMGetInstructionOpcode, LLVMGetOperand, LLVMIsAFCmpInst, LLVMSetOperand,
};
use inkwell::module::Module;
use inkwell::values::{AsValueRef, InstructionValue};

/// Freezes the condition of each `select` that a comparison of floats decides.
pub fn keep_signs_of_zeros<'a>(
    module: &Module<'a>,
    instructions: impl Iterator<Item = InstructionValue<'a>>,
) {
    let builder = module.get_context().create_builder();
    for instruction in instructions {
        let select = instruction.as_value_ref();
        // SAFETY: a `select` has its condition first, and the builder is placed before it builds.
        unsafe {
            if LLVMGetInstructionOpcode(select) != LLVMOpcode::LLVMSelect {
                continue;
            }
            let condition = LLVMGetOperand(select, 0);
            if !LLVMIsAFCmpInst(condition).is_null() {
                builder.position_before(&instruction);
                let frozen = LLVMBuildFreeze(builder.as_mut_ptr(), condition, c"".as_ptr());
                LLVMSetOperand(select, 0, frozen);
            }
        }
    }
}
