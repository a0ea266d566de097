//! NVIDIA's library of float functions, which comes as LLVM bitcode with the CUDA toolkit.

use super::failed;
use crate::{CompileError, Frame};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use std::env;
use std::path::PathBuf;

/// `WARPSMITH_LIBDEVICE`, or else the file in the CUDA toolkit.
pub fn locate_libdevice() -> Option<PathBuf> {
    if let Some(path) = env::var_os("WARPSMITH_LIBDEVICE").filter(|path| !path.is_empty()) {
        return Some(PathBuf::from(path)).filter(|path| path.is_file());
    }
    let named = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    let toolkits =
        named.chain(["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"].map(PathBuf::from));
    toolkits
        .map(|toolkit| toolkit.join("nvvm/libdevice/libdevice.10.bc"))
        .find(|path| path.is_file())
}

/// Links the functions that `module` calls, in a form that is inlined like the rest of a kernel.
pub fn link<'c>(
    context: &'c Context,
    module: &Module<'c>,
    (function, trace): &(String, Vec<Frame>),
) -> Result<(), CompileError> {
    let path = locate_libdevice().ok_or_else(|| CompileError::Refused {
        message: format!(
            "`{function}` needs NVIDIA's libdevice, which was not found\n  help: install the CUDA toolkit, or run \
             `pip install nvidia-nvvm` and set WARPSMITH_LIBDEVICE to its `libdevice.10.bc`"
        ),
        trace: trace.clone(),
    })?;
    let bitcode = MemoryBuffer::create_from_file(&path).map_err(failed("open libdevice"))?;
    let library = context
        .create_module_from_ir(bitcode)
        .map_err(failed("read libdevice"))?;
    library.set_triple(&module.get_triple());
    library.set_data_layout(&module.get_data_layout());

    let [never, always] = ["noinline", "alwaysinline"].map(Attribute::get_named_enum_kind_id);
    for function in library
        .get_functions()
        .filter(|function| function.count_basic_blocks() > 0)
    {
        // Only what is called is then linked, and it is dropped once it is inlined.
        function.set_linkage(Linkage::LinkOnceODR);
        function.remove_enum_attribute(AttributeLoc::Function, never);
        function.add_attribute(
            AttributeLoc::Function,
            context.create_enum_attribute(always, 0),
        );
    }
    module
        .link_in_module(library)
        .map_err(failed("link libdevice"))
}
