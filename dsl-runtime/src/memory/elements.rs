//! Copies of elements to and from the host, through their codec if they have one.

use super::allocation::out_of_memory;
use super::{Span, check_lengths};
use crate::{Error, ErrorKind, Result};
use std::any::type_name;
use warpsmith_core::Invalid;

/// An empty vector with room for so many elements.
fn reserved<T>(length: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values
        .try_reserve_exact(length)
        .map_err(|_| out_of_memory::<T>(length, None, "on the host"))?;
    Ok(values)
}

/// In each of these, `T` is the type of the span's elements.
impl Span<'_> {
    pub fn upload<T: Copy>(&self, from: &[T]) -> Result<()> {
        check_lengths(self.length, from.len())?;
        let Some(codec) = self.codec.filter(|codec| !codec.is_verbatim()) else {
            // SAFETY: the lengths are equal, a `T` has no padding, and `from` is only read.
            return unsafe { self.exchange(from.as_ptr().cast_mut().cast(), true) };
        };
        let mut bytes = reserved(self.bytes().len())?;
        bytes.resize(self.bytes().len(), 0);
        codec.encode(from, &mut bytes);
        // SAFETY: there are as many bytes.
        unsafe { self.exchange(bytes.as_mut_ptr(), true) }
    }

    pub fn download<T: Copy>(&self, to: &mut [T]) -> Result<()> {
        check_lengths(to.len(), self.length)?;
        // SAFETY: the lengths are equal.
        unsafe { self.read_into(to.as_mut_ptr()) }
    }

    pub fn to_vec<T: Copy>(self) -> Result<Vec<T>> {
        let mut values = reserved::<T>(self.length)?;
        // SAFETY: the vector has room for the span, which then fills it.
        unsafe {
            self.read_into(values.as_mut_ptr())?;
            values.set_len(self.length);
        }
        Ok(values)
    }

    /// Writes its elements, and never an invalid one.
    ///
    /// # Safety
    /// `to` has room for them.
    unsafe fn read_into<T>(&self, to: *mut T) -> Result<()> {
        let Some(codec) = self.codec else {
            // SAFETY: any bits are a valid `T`.
            return unsafe { self.exchange(to.cast(), false) };
        };
        let bytes = self.cast::<u8>()?.to_vec::<u8>()?;
        // SAFETY: it is the codec of `T`.
        let result = unsafe { codec.decode(&bytes, to.cast(), self.length) };
        result.map_err(|invalid| invalid_value(type_name::<T>(), &invalid))
    }
}

fn invalid_value(
    name: &str,
    Invalid {
        index,
        path,
        problem,
    }: &Invalid,
) -> Error {
    let part = match path.as_str() {
        "" => "it".to_owned(),
        path => format!("its `{path}`"),
    };
    let message = format!("element {index} is not a valid `{name}`: {part} holds {problem}");
    Error::new(ErrorKind::InvalidValue, message)
        .help("look for a race, an element that nothing wrote, or a write through a cast")
}
