//! The driver's result codes, as errors.

use super::sys::{self, *};
use crate::failure::monitor::first_cause;
use crate::{Error, ErrorKind, Result};
use std::ffi::{CStr, c_char};

fn describe(
    ask: unsafe fn(CUresult, *mut *const c_char) -> CUresult,
    code: CUresult,
) -> Option<String> {
    let mut text = std::ptr::null();
    // SAFETY: if it knows the code, it gives static text.
    unsafe {
        (ask(code, &raw mut text) == CUDA_SUCCESS)
            .then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    }
}

/// `action` completes "could not …".
pub fn failure(action: &str, code: CUresult) -> Error {
    let text = describe(sys::cuGetErrorString, code).unwrap_or_else(|| "unknown error".into());
    let name = describe(sys::cuGetErrorName, code).unwrap_or_else(|| format!("code {code}"));
    let error = |kind| Error::new(kind, format!("could not {action}: {text} ({name})"));
    let lost = |kind, help: Option<&str>| {
        let error =
            error(kind).line("the CUDA context is lost, so this process can no longer use the GPU");
        first_cause(help.into_iter().fold(error, Error::help))
    };
    match code {
        CUDA_ERROR_OUT_OF_MEMORY => error(ErrorKind::OutOfMemory),
        CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE => error(ErrorKind::CooperativeGridTooLarge),
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_HARDWARE_STACK_ERROR => lost(
            ErrorKind::Fault,
            Some("run with WARPSMITH_DEVICE=sim to find the line"),
        ),
        CUDA_ERROR_ASSERT | CUDA_ERROR_TENSOR_MEMORY_LEAK => lost(ErrorKind::Fault, None),
        CUDA_ERROR_LAUNCH_TIMEOUT => lost(
            ErrorKind::Fault,
            Some("a GPU that drives a display ends kernels that run long"),
        ),
        CUDA_ERROR_CONTAINED
        | CUDA_ERROR_ECC_UNCORRECTABLE
        | CUDA_ERROR_EXTERNAL_DEVICE
        | CUDA_ERROR_MPS_CLIENT_TERMINATED => lost(ErrorKind::Driver, None),
        _ => error(ErrorKind::Driver),
    }
}

pub fn check(action: &str, code: CUresult) -> Result<()> {
    if code == CUDA_SUCCESS {
        Ok(())
    } else {
        Err(failure(action, code))
    }
}

/// Like [`check`], where `expected` is not an error but `false`.
pub fn succeeded(action: &str, code: CUresult, expected: CUresult) -> Result<bool> {
    if code == expected {
        Ok(false)
    } else {
        check(action, code).map(|()| true)
    }
}

/// What a call writes through the pointer that it is given.
pub fn ask<T: Default>(action: &str, call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    let mut answer = T::default();
    check(action, call(&raw mut answer)).map(|()| answer)
}
