//! Tiles of data: the layout algebra, tensors over it, and their products on the tensor cores.

pub mod disjoint;
pub mod layout;
pub mod mma;
pub mod tensor;
