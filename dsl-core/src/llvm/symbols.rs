//! Defines the C functions that inkwell calls as jumps into the library that was opened, so that
//! nothing links to LLVM.

use std::sync::atomic::{AtomicUsize, Ordering};

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp qword ptr [rip + {target}]"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "adrp x16, {target}\nldr x16, [x16, :lo12:{target}]\nbr x16"
    };
}

/// A function that is missing from the list is a link error. `new | old` falls back on an older
/// name.
macro_rules! forward {
    ($($name:ident $(| $older:ident)?)*) => {
        $(
            #[allow(non_upper_case_globals)]
            static $name: AtomicUsize = AtomicUsize::new(0);
            std::arch::global_asm!(
                concat!(".pushsection .text.", stringify!($name), ",\"ax\"\n.balign 4"),
                concat!(".globl ", stringify!($name), "\n.hidden ", stringify!($name), "\n", stringify!($name), ":"),
                jump!(),
                ".popsection",
                target = sym $name,
            );
        )*

        /// Points every jump into `library`, which stays loaded for good. On failure, gives the
        /// missing symbol.
        pub fn bind(library: libloading::Library) -> Result<(), &'static str> {
            // SAFETY: a symbol is only read as an address.
            let find = |name: &str| unsafe { library.get::<usize>(name) }.ok().map(|symbol| *symbol);
            $(
                let address = find(stringify!($name))$(.or_else(|| find(stringify!($older))))?;
                $name.store(address.ok_or(stringify!($name))?, Ordering::Release);
            )*
            std::mem::forget(library);
            Ok(())
        }
    };
}

forward! {
    LLVMContextCreate LLVMContextDispose LLVMCopyStringRepOfTargetData
    LLVMCreateMessage LLVMCreatePassBuilderOptions LLVMCreateTargetDataLayout
    LLVMCreateTargetMachine LLVMDisposeExecutionEngine LLVMDisposeMemoryBuffer
    LLVMDisposeMessage LLVMDisposeModule LLVMDisposePassBuilderOptions LLVMDisposeTargetData
    LLVMDisposeTargetMachine LLVMGetBufferSize LLVMGetBufferStart
    LLVMGetDataLayoutStr LLVMGetErrorMessage
    LLVMGetTargetFromTriple LLVMInitializeNVPTXAsmPrinter LLVMInitializeNVPTXTarget
    LLVMInitializeNVPTXTargetInfo LLVMInitializeNVPTXTargetMC
    LLVMRunPasses LLVMSetDataLayout LLVMSetLinkage LLVMSetTarget
    LLVMCreateMemoryBufferWithMemoryRange LLVMVerifyModule
    LLVMTargetMachineEmitToMemoryBuffer LLVMParseIRInContext2 | LLVMParseIRInContext
    // To measure a module.
    LLVMGetFirstBasicBlock LLVMGetNextBasicBlock LLVMGetFirstInstruction LLVMGetNextInstruction
    LLVMBasicBlockAsValue LLVMGetBasicBlockParent LLVMIsABasicBlock LLVMIsAInstruction
    // For `selects`.
    LLVMBuildFreeze LLVMCreateBuilderInContext LLVMDisposeBuilder LLVMGetInstructionOpcode LLVMGetOperand
    LLVMIsAFCmpInst LLVMPositionBuilderBefore LLVMSetOperand
    // For `linked`.
    LLVMConstInt LLVMConstIntGetZExtValue LLVMGetBasicBlockTerminator LLVMGetNamedFunction LLVMGetNamedGlobal
    LLVMGlobalGetValueType LLVMSetGlobalConstant LLVMSetInitializer LLVMSetValueName2 LLVMPrintModuleToString
    LLVMGetMDString LLVMGetNumOperands LLVMMetadataAsValue LLVMValueAsMetadata LLVMGetSubprogram
    LLVMDIBuilderCreateDebugLocation LLVMDIFileGetFilename LLVMDILocationGetColumn LLVMDILocationGetInlinedAt
    LLVMDILocationGetLine LLVMDILocationGetScope LLVMDIScopeGetFile LLVMInstructionGetDebugLoc LLVMInstructionSetDebugLoc
    LLVMAddAttributeAtIndex LLVMContextSetDiagnosticHandler LLVMCountBasicBlocks LLVMCreateEnumAttribute
    LLVMGetDiagInfoDescription LLVMGetDiagInfoSeverity
    LLVMGetEnumAttributeKindForName LLVMGetFirstFunction LLVMGetModuleContext LLVMGetNextFunction LLVMGetTarget
    LLVMIsAFunction LLVMLinkModules2 LLVMRemoveEnumAttributeAtIndex
}
