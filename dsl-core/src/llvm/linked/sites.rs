//! Numbers the call chains of linked code, as the evaluator has those of the kernel.
//!
//! The column of a `.loc` is such a number. Linked code arrives with real columns, and its chains
//! are known only once LLVM has inlined it.

use super::notes::Site;
use inkwell::llvm_sys::core::{
    LLVMGetFirstFunction, LLVMGetMDString, LLVMGetModuleContext, LLVMGetNumOperands,
    LLVMGetOperand, LLVMMetadataAsValue, LLVMValueAsMetadata,
};
use inkwell::llvm_sys::debuginfo::{
    LLVMDIBuilderCreateDebugLocation, LLVMDIFileGetFilename, LLVMDILocationGetColumn,
    LLVMDILocationGetInlinedAt, LLVMDILocationGetLine, LLVMDILocationGetScope, LLVMDIScopeGetFile,
    LLVMGetSubprogram, LLVMInstructionGetDebugLoc, LLVMInstructionSetDebugLoc,
};
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMMetadataRef};
use inkwell::module::Module;
use inkwell::values::{AsValueRef, InstructionValue};
use rustc_hash::FxHashMap;
use std::ffi::c_char;

/// The function that `#[export]` puts between the kernel and the user's.
const ENTRY: &str = "__warpsmith_entry";

struct Numbering {
    context: LLVMContextRef,
    /// The kernel's subprogram.
    kernel: LLVMMetadataRef,
    /// The column of the first site.
    first: u32,
    sites: Vec<Site>,
    columns: FxHashMap<Site, u32>,
    by_location: FxHashMap<LLVMMetadataRef, u32>,
}

/// Gives the sites of linked code in order, and makes their numbers its columns from `first` on.
pub fn number_sites<'a>(
    module: &Module<'a>,
    instructions: impl Iterator<Item = InstructionValue<'a>>,
    first: u32,
) -> Vec<Site> {
    // SAFETY: the kernel is the module's first function, and an instruction's location is null or a
    // `DILocation`.
    unsafe {
        let mut numbering = Numbering {
            context: LLVMGetModuleContext(module.as_mut_ptr()),
            kernel: LLVMGetSubprogram(LLVMGetFirstFunction(module.as_mut_ptr())),
            first,
            sites: Vec::new(),
            columns: FxHashMap::default(),
            by_location: FxHashMap::default(),
        };
        for instruction in instructions.map(|instruction| instruction.as_value_ref()) {
            let location = LLVMInstructionGetDebugLoc(instruction);
            if !location.is_null() {
                let numbered = LLVMDIBuilderCreateDebugLocation(
                    numbering.context,
                    LLVMDILocationGetLine(location),
                    numbering.column(location),
                    LLVMDILocationGetScope(location),
                    LLVMDILocationGetInlinedAt(location),
                );
                LLVMInstructionSetDebugLoc(instruction, numbered);
            }
        }
        numbering.sites
    }
}

/// # Safety
/// `get` gives null, or the address of as many bytes as it has set the length to.
unsafe fn string(get: impl FnOnce(*mut u32) -> *const c_char) -> String {
    let mut length = 0;
    let start = get(&raw mut length);
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for it.
    let bytes = unsafe { std::slice::from_raw_parts(start.cast(), length as usize) };
    String::from_utf8_lossy(bytes).into_owned()
}

impl Numbering {
    /// The number of a location's chain. It is 0 for none, and LLVM makes one that is too large 0.
    ///
    /// # Safety
    /// `location` is null or a `DILocation`.
    unsafe fn column(&mut self, location: LLVMMetadataRef) -> u32 {
        if location.is_null() {
            return 0;
        } else if let Some(&column) = self.by_location.get(&location) {
            return column;
        }
        // SAFETY: a location has a local scope, and may have been inlined at another location.
        let site = unsafe {
            let scope = LLVMDILocationGetScope(location);
            let subprogram = self.subprogram(scope);
            if subprogram == self.kernel {
                return LLVMDILocationGetColumn(location);
            }
            let file = LLVMDIScopeGetFile(scope);
            Site {
                caller: self.column(LLVMDILocationGetInlinedAt(location)),
                line: LLVMDILocationGetLine(location),
                function: self.name(subprogram),
                file: match file.is_null() {
                    true => String::new(),
                    false => string(|length| LLVMDIFileGetFilename(file, length)),
                },
            }
        };
        let column = if site.line == 0 || site.function == ENTRY {
            site.caller
        } else {
            *self.columns.entry(site).or_insert_with_key(|site| {
                self.sites.push(site.clone());
                self.first + self.sites.len() as u32 - 1
            })
        };
        self.by_location.insert(location, column);
        column
    }

    /// # Safety
    /// `scope` is a subprogram or a lexical block.
    unsafe fn subprogram(&self, scope: LLVMMetadataRef) -> LLVMMetadataRef {
        // SAFETY: only a block has just two operands: its file, and the scope around it.
        unsafe {
            let mut node = LLVMMetadataAsValue(self.context, scope);
            while LLVMGetNumOperands(node) == 2 {
                node = LLVMGetOperand(node, 1);
            }
            LLVMValueAsMetadata(node)
        }
    }

    /// A function's name, without its type arguments.
    ///
    /// # Safety
    /// It is a subprogram.
    unsafe fn name(&self, subprogram: LLVMMetadataRef) -> String {
        // SAFETY: the third operand of one is its name, or null.
        let name = unsafe {
            let name = LLVMGetOperand(LLVMMetadataAsValue(self.context, subprogram), 2);
            if name.is_null() {
                return String::new();
            }
            string(|length| LLVMGetMDString(name, length))
        };
        name.split('<').next().unwrap_or_default().to_owned()
    }
}
