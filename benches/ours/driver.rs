//! The bare driver, in the context that a `Device` has made current.

use cudarc::driver::{DriverError, result, sys};
use std::ffi::CString;

/// A kernel that takes an `int` and does nothing.
pub const EMPTY: &str = ".version 7.8\n.target sm_80\n.address_size 64\n.visible .entry empty(.param .u32 unused) { ret; }";

pub fn load(ptx: &str, name: &str) -> Result<sys::CUfunction, DriverError> {
    let [ptx, name] = [ptx, name].map(|text| CString::new(text).expect("PTX has no NUL"));
    // SAFETY: the PTX ends in NUL, and the module is never unloaded.
    unsafe { result::module::get_function(result::module::load_data(ptx.as_ptr().cast())?, name) }
}
