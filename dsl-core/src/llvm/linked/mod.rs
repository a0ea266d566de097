//! Links the exported functions that a kernel calls, from rustc's bitcode.
//!
//! Each crate is cut down to what those functions need, and printed. [`unwind`] rewrites that text
//! so that a panic or too deep a recursion returns to the kernel, and the result is linked.

mod arithmetic;
mod graph;
mod libm;
mod notes;
mod sites;
pub mod state;
mod support;
mod text;
mod unwind;

use super::{Target, failed, locate_llvm};
use crate::CompileError;
use crate::linked::{Bitcode, Export};
use inkwell::context::Context;
use inkwell::llvm_sys::core::{
    LLVMConstInt, LLVMConstIntGetZExtValue, LLVMGetBasicBlockTerminator, LLVMGetFirstBasicBlock,
    LLVMGetNamedFunction, LLVMGetNamedGlobal, LLVMGetOperand, LLVMGlobalGetValueType,
    LLVMSetGlobalConstant, LLVMSetInitializer, LLVMSetValueName2,
};
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::TargetMachine;
pub use notes::Notes;
pub use sites::number_sites;
use std::ffi::CString;

/// After these only the entries and what they reach are left, with their lines, and every value and
/// block has a name.
const PRUNING_PASSES: &str = "globaldce,strip-nonlinetable-debuginfo,\
    function(instsimplify,simplifycfg),globaldce,strip-dead-prototypes,function(instnamer)";

/// An exported function, with the name by which the kernel calls it.
struct Entry {
    name: String,
    export: &'static Export,
}

fn refused(message: String) -> CompileError {
    CompileError::Refused {
        message,
        trace: Vec::new(),
    }
}

/// Defines each `@linked.N` that `module` declares.
pub fn link<'c>(
    context: &'c Context,
    module: &Module<'c>,
    machine: &TargetMachine,
    target: &Target,
) -> Result<(), CompileError> {
    let entries = target.linked.iter().enumerate();
    let mut entries = Vec::from_iter(entries.map(|(index, export)| Entry {
        name: format!("linked.{index}"),
        export,
    }));
    entries.sort_by_key(|entry| entry.export.bitcode.digest);
    for entries in entries.chunk_by(|a, b| a.export.bitcode.digest == b.export.bitcode.digest) {
        let export = entries[0].export;
        check_version(export)?;
        let whole = read(context, export.bitcode.bytes)?;
        whole.set_data_layout(&module.get_data_layout());
        let pruned = prune(&whole, entries, machine, target.checked)?;
        let rewritten = unwind::rewrite(&pruned, entries, target.checked)
            .map_err(|cause| refused(format!("the crate of `{}` {cause}", export.path)))?;
        let library = read(context, rewritten.as_bytes())?;
        library.verify().map_err(failed("verify linked code"))?;
        module
            .link_in_module(library)
            .map_err(failed("link an exported function"))?;
    }
    Ok(())
}

/// LLVM reads the bitcode of its own and earlier versions. It may misread any other.
fn check_version(export: &Export) -> Result<(), CompileError> {
    let (file, version) = locate_llvm()?;
    let Bitcode { llvm, .. } = export.bitcode;
    if llvm <= *version {
        return Ok(());
    }
    Err(refused(format!(
        "`{}` was compiled with LLVM {llvm}, whose bitcode LLVM {version} (`{}`) cannot read\n  \
         help: set WARPSMITH_LLVM to a libLLVM.so of version {llvm} or later, such as the one in \
         the `lib` folder of the Rust that built this program",
        export.path,
        file.display()
    )))
}

/// Bitcode or text.
fn read<'c>(context: &'c Context, code: &[u8]) -> Result<Module<'c>, CompileError> {
    let terminated = [code, &[0]].concat();
    let buffer = MemoryBuffer::create_from_memory_range(&terminated[..code.len()], "linked");
    context
        .create_module_from_ir(buffer)
        .map_err(failed("read linked code"))
}

/// The text of the entries, and of all that they need.
fn prune(
    library: &Module,
    entries: &[Entry],
    machine: &TargetMachine,
    checked: bool,
) -> Result<String, CompileError> {
    entries.iter().try_for_each(|entry| claim(library, entry))?;
    // SAFETY: the name ends in NUL, and `warpsmith-link` declares the global as a `bool`.
    unsafe {
        let formats = LLVMGetNamedGlobal(library.as_mut_ptr(), c"__warpsmith_formats".as_ptr());
        if !formats.is_null() {
            let ty = LLVMGlobalGetValueType(formats);
            LLVMSetInitializer(formats, LLVMConstInt(ty, checked.into(), 0));
            LLVMSetGlobalConstant(formats, 1);
        }
    }
    let kept = entries
        .iter()
        .map(|entry| format!("preserve-gv={}", entry.name));
    let passes = format!(
        "internalize<{}>,{PRUNING_PASSES}",
        Vec::from_iter(kept).join(";")
    );
    library
        .run_passes(&passes, machine, PassBuilderOptions::create())
        .map_err(failed("prune linked code"))?;
    Ok(library.print_to_string().to_string())
}

/// Gives an entry the kernel's name for it, if the device's build agrees with the host's about its
/// types.
fn claim(library: &Module, Entry { name, export }: &Entry) -> Result<(), CompileError> {
    let path = export.path;
    let symbol = |kind| CString::new(format!("warpsmith_{kind}:{path}")).unwrap_or_default();
    // SAFETY: the names end in NUL, and a signature is a function that only returns a constant.
    let signature = unsafe {
        let [entry, signature] = ["entry", "signature"]
            .map(|kind| LLVMGetNamedFunction(library.as_mut_ptr(), symbol(kind).as_ptr()));
        (!entry.is_null() && !signature.is_null()).then(|| {
            LLVMSetValueName2(entry, name.as_ptr().cast(), name.len());
            let end = LLVMGetBasicBlockTerminator(LLVMGetFirstBasicBlock(signature));
            LLVMConstIntGetZExtValue(LLVMGetOperand(end, 0))
        })
    };
    let cause = match signature {
        Some(signature) if signature == export.signature => return Ok(()),
        Some(_) => "takes or returns other types on the device than on the host",
        None => "is in the host's build of its crate, but not in the device's",
    };
    Err(refused(format!(
        "`{path}` {cause}\n  help: keep it and its types free of any `#[cfg]` that differs between \
         the two, such as `target_arch`, `debug_assertions` or `test`"
    )))
}
