//! What the host passes for an output that a kernel's threads divide among them.

use super::view::{TensorParameter, TensorViewMut, describe};
use crate::{Error, ErrorKind, Launch, Result};
use warpsmith_core::probe::function_item;
use warpsmith_core::{Element, Encoding, Parameter, Passing, Pod};
use warpsmith_device::disjoint::{DisjointSlice, DisjointTensor, assemble_slice, assemble_tensor};
use warpsmith_device::tensor::TensorForm;

/// A kernel's parameter whose type is written as `DisjointSlice`.
#[diagnostic::on_unimplemented(
    message = "a kernel's parameter of a type with this name must be Warpsmith's, and this is `{Self}`",
    note = "import your own type under another name"
)]
pub trait SliceParameter {
    /// What it holds.
    type Element;

    /// The parameter that it is assembled from.
    fn describe() -> Parameter;
}

impl<T: Element> SliceParameter for DisjointSlice<'_, T> {
    type Element = T;

    fn describe() -> Parameter {
        let passing = Passing::Reference {
            slice: true,
            mutable: true,
        };
        let mut parameter = Parameter::new(Encoding::of::<T>(), passing);
        let assemble = function_item(assemble_slice::<T>, assemble_slice::<T> as *const ());
        parameter.assembly = Some((assemble, 1));
        parameter
    }
}

impl<T: Pod> TensorParameter<true> for DisjointTensor<'_, T> {
    type View<'a> = TensorViewMut<'a, T>;
    type Element = T;
    type Form = TensorForm;

    fn describe() -> Vec<Parameter> {
        let assemble = function_item(assemble_tensor::<T>, assemble_tensor::<T> as *const ());
        describe::<T, TensorForm>(true, None, assemble)
    }

    fn bind<'a>(view: &'a TensorViewMut<'_, T>, launch: &mut Launch<'a>) -> Result<()> {
        let layout = view.layout();
        if let Some(stride) = layout.overlapping_stride() {
            let message = format!(
                "a `DisjointTensor` needs a place for each element, and {layout} has a stride of {stride}, which is too small"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        view.0.bind(launch, true)
    }
}
