//! From IR to PTX, through an LLVM that is opened at run time.

mod errata;
mod libdevice;
mod open;
mod symbols;

use crate::{Arch, CompileError};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{self, CodeModel, FileType, RelocMode, TargetTriple};
pub use libdevice::locate_libdevice;
pub use open::locate_llvm;
use std::fmt::Display;

/// What a module is compiled for.
pub struct Target {
    pub arch: Arch,
    /// Whether it needs `sm_90a` and not only `sm_90`.
    pub arch_specific: bool,
    /// The PTX version, times ten.
    pub version: u32,
    pub uses_libdevice: bool,
}

fn failed<E: Display>(step: &'static str) -> impl Fn(E) -> CompileError {
    move |error| CompileError::Internal(format!("LLVM could not {step}: {error}"))
}

pub fn to_ptx(ir: &str, target: &Target) -> Result<String, CompileError> {
    locate_llvm()?;
    let context = Context::create();
    let terminated = [ir.as_bytes(), &[0]].concat();
    let buffer = MemoryBuffer::create_from_memory_range(&terminated[..ir.len()], "kernel");
    let module = context.create_module_from_ir(buffer).map_err(failed("read the IR"))?;

    let triple = TargetTriple::create("nvptx64-nvidia-cuda");
    let cpu = format!("{}{}", target.arch, if target.arch_specific { "a" } else { "" });
    let (features, level) = (format!("+ptx{}", target.version), OptimizationLevel::Aggressive);
    let machine = targets::Target::from_triple(&triple)
        .map_err(failed("find its NVPTX back end"))?
        .create_target_machine(&triple, &cpu, &features, level, RelocMode::Default, CodeModel::Default)
        .ok_or_else(|| failed("target this architecture")(&cpu))?;
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    // LLVM aborts the process on a module that is not valid.
    module.verify().map_err(failed("verify the IR"))?;

    if target.uses_libdevice {
        libdevice::link(&context, &module)?;
    }
    module.run_passes("default<O3>", &machine, PassBuilderOptions::create()).map_err(failed("optimise the IR"))?;
    let ptx = machine.write_to_memory_buffer(&module, FileType::Assembly).map_err(failed("write PTX"))?;
    Ok(errata::avoid(String::from_utf8_lossy(ptx.as_slice()).trim_end_matches('\0')))
}
