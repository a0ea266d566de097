//! The runtime's own kernels, on a GPU.

use super::{Gpu, Handle, ask, check, sys};
use crate::Result;
use crate::backend::CHORES;
use std::ffi::{CStr, CString};

/// The kernels of [`CHORES`].
pub struct Chores {
    pub end_of_graph: Handle,
    pub raise_doubt: Handle,
}

impl Chores {
    /// Loads them at the first call.
    pub fn of(gpu: &Gpu) -> Result<&Self> {
        gpu.chores.get_or_try_init(|| Self::load(gpu))
    }

    fn load(gpu: &Gpu) -> Result<Self> {
        const ACTION: &str = "load the runtime's own kernels";
        let _entered = gpu.enter()?;
        let ptx = CString::new(CHORES).expect("it has no NUL");
        // SAFETY: the context is current, and the text ends in NUL.
        let module = ask(ACTION, |module| unsafe {
            sys::cuModuleLoadData(module, ptx.as_ptr().cast())
        })?;
        // SAFETY: the context is current, and the module is loaded.
        let kernel = |name: &CStr| unsafe {
            let function = ask(ACTION, |function| {
                sys::cuModuleGetFunction(function, module, name.as_ptr())
            })?;
            // This makes a driver that loads lazily load the code now.
            let code = sys::cuFuncSetAttribute(
                function,
                sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                0,
            );
            check(ACTION, code).map(|()| Handle(function))
        };
        Ok(Self {
            end_of_graph: kernel(c"end_of_graph")?,
            raise_doubt: kernel(c"raise_doubt")?,
        })
    }
}
