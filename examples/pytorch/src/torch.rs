//! PyTorch's streams and tensors, as Warpsmith's. Any extension can use this as it is.

use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};
use warpsmith::interop::{DlElement, DlPack, ImportedTensor};
use warpsmith::layout::Layout;
use warpsmith::{Buffer, Device, ErrorKind, Stream};

/// A capsule's name before and after its tensor has been taken.
const FRESH: &CStr = c"dltensor_versioned";
const USED: &CStr = c"used_dltensor_versioned";

/// Lets `?` take both Python's errors and Warpsmith's.
pub struct Error(PyErr);

pub type Result<T> = std::result::Result<T, Error>;

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<warpsmith::Error> for Error {
    fn from(error: warpsmith::Error) -> Self {
        Self(match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::WrongDevice => {
                PyValueError::new_err(error.to_string())
            }
            _ => PyRuntimeError::new_err(error.to_string()),
        })
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

/// The ordinal of this tensor's GPU.
fn gpu_of(tensor: &Bound<PyAny>) -> PyResult<usize> {
    if !tensor.is_instance(&tensor.py().import("torch")?.getattr("Tensor")?)? {
        Err(PyTypeError::new_err(format!(
            "expected a tensor, and got {}",
            tensor.get_type()
        )))
    } else if !tensor.getattr("is_cuda")?.is_truthy()? {
        Err(PyValueError::new_err(format!(
            "expected a tensor on a GPU, not {}",
            tensor.getattr("device")?
        )))
    } else {
        tensor.call_method0("get_device")?.extract()
    }
}

/// PyTorch's current stream on this tensor's GPU.
pub fn current_stream(tensor: &Bound<PyAny>) -> Result<Stream> {
    static DEVICES: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());
    let torch = tensor.py().import("torch")?;
    let ordinal = gpu_of(tensor)?;
    let handle: usize = torch
        .getattr("cuda")?
        .call_method1("current_stream", (ordinal,))?
        .getattr("cuda_stream")?
        .extract()?;
    let device = match DEVICES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(ordinal)
    {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(place) => place.insert(Device::gpu(ordinal)?).clone(),
    };
    // SAFETY: PyTorch never destroys a stream of its own. Whoever makes an `ExternalStream` current
    // has to keep it likewise.
    Ok(unsafe { device.wrap_stream(handle as *mut _, ()) }?)
}

/// The tensor's own memory, ready in the order of `stream`.
pub fn import<T: DlElement>(stream: &Stream, tensor: &Bound<PyAny>) -> Result<ImportedTensor<T>> {
    gpu_of(tensor)?;
    let options = PyDict::new(tensor.py());
    options.set_item("stream", stream.cuda_stream()?.addr())?;
    options.set_item("max_version", (1, 0))?;
    let capsule = tensor.call_method("__dlpack__", (), Some(&options))?;
    // SAFETY: a capsule of this name holds such a tensor, which is ours once it has been renamed.
    let taken = unsafe {
        let raw = NonNull::new(ffi::PyCapsule_GetPointer(capsule.as_ptr(), FRESH.as_ptr()));
        let raw = raw.ok_or_else(|| PyErr::fetch(tensor.py()))?;
        ffi::PyCapsule_SetName(capsule.as_ptr(), USED.as_ptr());
        DlPack::from_raw(raw)?
    };
    match taken.is::<T>() {
        true => Ok(taken.import(stream)?),
        false => Err(PyTypeError::new_err(format!(
            "expected `{}`, and got {taken:?}",
            std::any::type_name::<T>()
        ))
        .into()),
    }
}

/// The same, and autograd is told that it changes.
pub fn import_to_write<T: DlElement>(
    stream: &Stream,
    tensor: &Bound<PyAny>,
) -> Result<ImportedTensor<T>> {
    let imported = import(stream, tensor)?;
    tensor
        .py()
        .import("torch.autograd.graph")?
        .call_method1("increment_version", (tensor,))?;
    Ok(imported)
}

/// The buffer as a tensor of one dimension, which PyTorch will use on `stream`.
pub fn export<'py, T: DlElement>(
    py: Python<'py>,
    stream: &Stream,
    buffer: Buffer<T>,
) -> Result<Bound<'py, PyAny>> {
    unsafe extern "C" fn delete_unless_taken(capsule: *mut ffi::PyObject) {
        // SAFETY: while it has this name, the tensor in it is still ours.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, FRESH.as_ptr()) != 0 {
                _ = NonNull::new(ffi::PyCapsule_GetPointer(capsule, FRESH.as_ptr()))
                    .map(|raw| DlPack::from_raw(raw));
            }
        }
    }
    let layout = Layout::row_major(buffer.len());
    // It waits for the kernels that write the buffer, while other Python threads go on.
    let tensor = py.detach(|| DlPack::export(stream, buffer, 0, layout))?;
    let raw = tensor.into_raw();
    // SAFETY: it gives a new reference, or null with an exception set.
    let capsule = unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(raw.as_ptr(), FRESH.as_ptr(), Some(delete_unless_taken)),
        )
    };
    Ok(py
        .import("torch")?
        .call_method1("from_dlpack", (capsule?,))?)
}
