//! From IR to PTX, through an LLVM that is opened at run time.

mod errata;
pub mod linked;
mod open;
mod selects;
mod symbols;

use crate::linked::Export;
use crate::{Arch, CompileError, Features};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{self, CodeModel, FileType, RelocMode, TargetMachine, TargetTriple};
use inkwell::values::InstructionValue;
pub use open::{llvm_files, locate_llvm};
use std::borrow::Cow;
use std::fmt::Display;

/// Several of LLVM's passes take quadratic time or worse: minutes for 10,000 checked accesses. So a
/// kernel that has more instructions than this after [`LINEAR_PASSES`] gets no others, and the rest
/// is left to NVIDIA's assembler.
const MAX_FULLY_OPTIMISED: usize = 10_000;
/// `O0` inlines linked code, and gives the thread indices their ranges. `licm` can leave a φ of
/// nothing but `undef`, which `infer-address-spaces` breaks unless `instsimplify` has removed it.
const LINEAR_PASSES: &str = "default<O0>,globaldce,\
    function(sroa,early-cse,sccp,instsimplify,simplifycfg,sroa,loop-mssa(licm),bdce,instsimplify,adce,\
    infer-address-spaces)";

/// Changes with the code in this folder, which is all of ours that lies between IR and PTX.
pub const BACK_END: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("WARPSMITH_BACK_END"));

/// What a module is compiled for.
pub struct Target {
    /// Its architecture.
    pub arch: Arch,
    /// Which of that one's features it uses.
    pub features: Features,
    /// The PTX version, times ten.
    pub version: u32,
    /// The exported functions that it calls.
    pub linked: Vec<&'static Export>,
    /// Whether it is for the simulator's checks.
    pub checked: bool,
}

/// The newest PTX that every supported LLVM writes, times ten.
const NEWEST_IN_LLVM: u32 = 88;

impl Target {
    /// Not every LLVM knows of every target and version. Its code for the nearest serves, under the
    /// real one's name.
    fn with_header(&self, ptx: &str) -> String {
        let mut lines = ptx.split_inclusive('\n');
        let mut text = String::with_capacity(ptx.len());
        if self.checked {
            text += "// Compiled for the simulator's checks. A GPU gets other PTX, which the kernel's `compile` gives.\n";
        }
        text.extend(
            lines
                .by_ref()
                .take_while(|line| !line.starts_with(".version")),
        );
        text += &format!(".version {}.{}\n", self.version / 10, self.version % 10);
        let modifiers = lines
            .next()
            .and_then(|target| target.find(',').map(|comma| &target[comma..]));
        text += &format!(
            ".target {}{}{}",
            self.arch,
            self.features.suffix(),
            modifiers.unwrap_or("\n")
        );
        text.extend(lines);
        text
    }

    fn machine(&self, level: OptimizationLevel) -> Result<TargetMachine, CompileError> {
        let triple = TargetTriple::create("nvptx64-nvidia-cuda");
        let arch = if matches!(self.arch.number(), 101 | 110) {
            Arch::SM_100
        } else {
            self.arch
        };
        let cpu = format!("{arch}{}", self.features.suffix());
        let features = format!("+ptx{}", self.version.min(NEWEST_IN_LLVM));
        targets::Target::from_triple(&triple)
            .map_err(failed("find its NVPTX back end"))?
            .create_target_machine(
                &triple,
                &cpu,
                &features,
                level,
                RelocMode::Default,
                CodeModel::Default,
            )
            .ok_or_else(|| failed("target this architecture")(&cpu))
    }
}

fn failed<E: Display>(step: &'static str) -> impl Fn(E) -> CompileError {
    move |error| CompileError::Internal(format!("LLVM could not {step}: {error}"))
}

/// In `checked` IR every access that another thread could see is volatile. That is only to keep
/// LLVM's hands off it, so it is dropped from the PTX. The full optimiser would still merge the
/// accesses and barriers of different lines.
pub fn to_ptx(ir: &str, target: &Target) -> Result<String, CompileError> {
    locate_llvm()?;
    let context = Context::create();
    let checked = target.checked;
    // Each load that is frozen comes with an address and a use.
    let is_long = ir.lines().filter_map(frozen).count() > MAX_FULLY_OPTIMISED / 4;
    let is_linear = checked || is_long;
    let ir = if is_linear {
        Cow::Owned(without_freezes(ir))
    } else {
        Cow::Borrowed(ir)
    };
    let terminated = [ir.as_bytes(), &[0]].concat();
    let buffer = MemoryBuffer::create_from_memory_range(&terminated[..ir.len()], "kernel");
    let module = context
        .create_module_from_ir(buffer)
        .map_err(failed("read the IR"))?;

    let mut machine = target.machine(OptimizationLevel::Aggressive)?;
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    // LLVM aborts the process on a module that is not valid.
    module.verify().map_err(failed("verify the IR"))?;

    linked::link(&context, &module, &machine, target)?;
    let run = |passes| module.run_passes(passes, &machine, PassBuilderOptions::create());
    let mut size = ir.lines().count();
    if is_linear || size > MAX_FULLY_OPTIMISED {
        run(LINEAR_PASSES).map_err(failed("simplify the IR"))?;
        module
            .verify()
            .map_err(failed("verify the simplified IR"))?;
        size = instructions(&module).count();
    }
    if is_linear || size > MAX_FULLY_OPTIMISED {
        machine = target.machine(OptimizationLevel::None)?;
    } else {
        run("default<O3>").map_err(failed("optimise the IR"))?;
    }
    selects::keep_signs_of_zeros(&module, instructions(&module));
    let first_site = ir.matches(" = !DILocation(").count() as u32 + 1;
    let sites = (!target.linked.is_empty())
        .then(|| linked::number_sites(&module, instructions(&module), first_site));
    let ptx = machine
        .write_to_memory_buffer(&module, FileType::Assembly)
        .map_err(failed("write PTX"))?;
    let mut ptx = target.with_header(&errata::avoid(
        String::from_utf8_lossy(ptx.as_slice()).trim_end_matches('\0'),
    ));
    if let Some(sites) = sites {
        linked::Notes::write(&mut ptx, &target.linked, &sites, first_site);
    }
    Ok(if checked { without_volatile(&ptx) } else { ptx })
}

/// For a line like `%2 = freeze i32 %1, !dbg !9`: its result, its operand and its end.
fn frozen(line: &str) -> Option<[&str; 3]> {
    let (result, rest) = line.split_once(" = ").filter(|_| line.starts_with("  %"))?;
    let (operand, end) = rest.strip_prefix("freeze ")?.split_once(',')?;
    Some([result, operand, end])
}

/// LLVM looks at every branch before a `freeze`, which takes quadratic time. Only the full
/// optimiser needs them.
fn without_freezes(ir: &str) -> String {
    let lines = ir.split_inclusive('\n').map(|line| match frozen(line) {
        Some([result, operand, end]) => Cow::Owned(format!(
            "{result} = select i1 true, {operand}, {operand},{end}"
        )),
        None => Cow::Borrowed(line),
    });
    lines.collect()
}

/// The text of a `ptx!` is left as it was written.
fn without_volatile(ptx: &str) -> String {
    let mut inline = false;
    let lines = ptx.split_inclusive('\n').map(|line| {
        inline = line.ends_with("// begin inline asm\n")
            || (inline && !line.ends_with("// end inline asm\n"));
        if inline {
            line.to_owned()
        } else {
            line.replacen("\tld.volatile", "\tld", 1)
                .replacen("\tst.volatile", "\tst", 1)
        }
    });
    lines.collect()
}

fn instructions<'a>(module: &Module<'a>) -> impl Iterator<Item = InstructionValue<'a>> {
    let blocks = module
        .get_functions()
        .flat_map(|function| function.get_basic_block_iter());
    blocks.flat_map(|block| block.get_instructions())
}
