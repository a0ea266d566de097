//! What the host lends when a kernel takes a reference to one value.
//!
//! A type says which kind it is, since an `impl` for every resource and one for every element of a
//! buffer would overlap.

/// A type that a kernel's parameter may be a reference to. `#[device]` implements it.
pub trait Pointee: Sized {
    type Form;
}

/// It is the one element of a buffer.
pub struct AsElement;
/// It is an array, whose elements are a buffer's.
pub struct AsElements;
/// It is lent from the host, if it is a resource.
pub struct AsResource;

impl<T, const N: usize> Pointee for [T; N] {
    type Form = AsElements;
}

macro_rules! elements {
    ($(<$($parameter:ident),*> $ty:ty;)*) => {$(
        impl<$($parameter),*> Pointee for $ty {
            type Form = AsElement;
        }
    )*};
    ($($ty:ty),*) => {
        elements!($(<> $ty;)*);
    };
}
pub(super) use elements;

elements! {
    <> std::cmp::Ordering;
    <T> Option<T>;
    <T, E> Result<T, E>;
}
