//! Parts of buffers with a layout, which kernels take as tensors.

use super::Span;
use crate::{Error, ErrorKind, Launch, Result};
use std::fmt;
use std::marker::PhantomData;
use warpsmith_core::probe::function_item;
use warpsmith_core::{DeviceType, Encoding, Parameter, Passing, Pod, TypeRef};
use warpsmith_device::layout::Layout;
use warpsmith_device::tensor::{
    MAX_AXES, Numbers, Tensor, TensorForm, TensorMut, assemble, assemble_mut,
};

/// Device memory with a layout, for a kernel's `Tensor`. A buffer's `view` gives it.
#[derive(Clone, Copy)]
pub struct TensorView<'a, T>(pub(super) Viewed<'a>, PhantomData<&'a [T]>);

/// Device memory with a layout, for a kernel's `TensorMut`. A buffer's `view_mut` gives it.
pub struct TensorViewMut<'a, T>(pub(super) Viewed<'a>, PhantomData<&'a mut [T]>);

#[derive(Clone, Copy)]
pub(crate) struct Viewed<'a> {
    pub span: Span<'a>,
    pub layout: Layout,
    pub form: TensorForm,
    numbers: Numbers,
}

impl<'a> Viewed<'a> {
    pub fn new(span: Span<'a>, layout: Layout) -> Result<Self> {
        let invalid = |message| Error::new(ErrorKind::InvalidArgument, message);
        let needed = layout.cosize();
        let length = span.length;
        let span = span
            .overwritten(span.is_overwritten && layout.size() == needed)
            .part(..needed)
            .map_err(|_| {
                invalid(format!(
                    "the layout {layout} needs {needed} elements, and the memory has {length}"
                ))
            })?;
        let (form, numbers) =
            TensorForm::at(&layout, span.element_bytes(), span.address() as usize).ok_or_else(
                || {
                    invalid(format!(
                        "a tensor's layout can have {MAX_AXES} extents, and this is {layout}"
                    ))
                },
            )?;
        Ok(Self {
            span,
            layout,
            form,
            numbers,
        })
    }

    pub fn bind(&self, launch: &mut Launch, writes: bool) -> Result<()> {
        launch
            .memory(self.span, writes, None)
            .and_then(|()| launch.value(&self.numbers))
    }
}

macro_rules! views {
    ($($name:ident $(, $mutable:tt)? -> $lent:lifetime: $tensor:ident, $assemble:ident, $writes:literal;)*) => {$(
        impl<'a, T> $name<'a, T> {
            pub(crate) fn new(viewed: Viewed<'a>) -> Self {
                Self(viewed, PhantomData)
            }

            /// Its layout.
            pub fn layout(&self) -> Layout {
                self.0.layout
            }

            /// The address of its first element, which only a kernel can follow.
            pub fn as_device_ptr(&self) -> *mut T {
                self.0.span.address() as *mut T
            }

            /// What a kernel that takes it is compiled for.
            pub fn form(&self) -> TensorForm {
                self.0.form
            }

            /// Its memory from the same start, with another layout that has no larger a cosize.
            pub fn with_layout(&$($mutable)? self, layout: Layout) -> Result<$name<$lent, T>> {
                Viewed::new(self.0.span, layout).map($name::new)
            }

            /// The same view with its modes in the opposite order, which transposes a matrix and
            /// moves nothing.
            pub fn transposed(self) -> Self {
                Self::new(Viewed::new(self.0.span, self.0.layout.transposed()).expect("it has the same leaves"))
            }
        }

        impl<T> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} of {} on {:?}", self.0.layout, std::any::type_name::<T>(), self.0.span.stream().device())
            }
        }

        impl<T: Pod> TensorParameter<$writes> for $tensor<'_, T> {
            type View<'a> = $name<'a, T>;
            type Element = T;
            type Form = TensorForm;

            fn describe() -> Vec<Parameter> {
                describe::<T, TensorForm>($writes, None, function_item($assemble::<T>, $assemble::<T> as *const ()))
            }

            fn bind<'a>(view: &'a $name<'_, T>, launch: &mut Launch<'a>) -> Result<()> {
                view.0.bind(launch, $writes)
            }
        }
    )*};
}

views! {
    TensorView -> 'a: Tensor, assemble, false;
    TensorViewMut, mut -> '_: TensorMut, assemble_mut, true;
}

impl<'a, T> TensorView<'a, T> {
    /// A view of no elements of any type, on the same device, for a parameter that a kernel does
    /// not use.
    pub fn empty<U: Pod>(&self) -> TensorView<'a, U> {
        let viewed = Viewed::new(self.0.span.empty::<U>(), Layout::new(0, 0));
        TensorView::new(viewed.expect("it needs no memory"))
    }
}

impl<T> TensorViewMut<'_, T> {
    /// The same view for a shorter time, so that this can be used again afterwards.
    pub fn reborrow(&mut self) -> TensorViewMut<'_, T> {
        TensorViewMut::new(self.0)
    }

    /// The same view, for a kernel that writes every element before it reads any. Unless the layout
    /// has gaps, its result is then sound even if a failure had spoiled what was there.
    pub fn overwritten(&mut self) -> TensorViewMut<'_, T> {
        let Viewed { span, layout, .. } = self.0;
        let strides = || {
            layout
                .extents_and_strides()
                .filter(|(extent, _)| *extent > 1)
        };
        let below = |stride| {
            strides()
                .filter(|(_, other)| *other < stride)
                .map(|(extent, _)| extent)
                .product::<usize>()
        };
        let is_dense =
            layout.size() == span.length && strides().all(|(_, stride)| stride == below(stride));
        TensorViewMut::new(Viewed {
            span: span.overwritten(is_dense),
            ..self.0
        })
    }

    /// The same view, for reading.
    pub fn as_view(&self) -> TensorView<'_, T> {
        TensorView::new(self.0)
    }
}

/// What a kernel or an op can read as a tensor: a view, or a [`DeviceTensor`](crate::DeviceTensor).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor",
    note = "pass a `DeviceTensor`, or give a buffer a layout with `view`"
)]
pub trait AsView {
    /// What it holds.
    type Element;

    /// A view of all of it.
    fn as_view(&self) -> TensorView<'_, Self::Element>;
}

/// What a kernel or an op can also write as a tensor.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor that can be written",
    note = "pass a `DeviceTensor`, or give a buffer a layout with `view_mut`"
)]
pub trait AsViewMut: AsView {
    /// A view of all of it, for writing.
    fn as_view_mut(&mut self) -> TensorViewMut<'_, Self::Element>;
}

impl<T> AsView for TensorView<'_, T> {
    type Element = T;

    fn as_view(&self) -> TensorView<'_, T> {
        TensorView::new(self.0)
    }
}

impl<T> AsView for TensorViewMut<'_, T> {
    type Element = T;

    fn as_view(&self) -> TensorView<'_, T> {
        TensorView::new(self.0)
    }
}

impl<T> AsViewMut for TensorViewMut<'_, T> {
    fn as_view_mut(&mut self) -> TensorViewMut<'_, T> {
        self.reborrow()
    }
}

macro_rules! forward {
    ($($handle:ty),*; $($exclusive:ty),*) => {
        $(impl<V: AsView + ?Sized> AsView for $handle {
            type Element = V::Element;

            fn as_view(&self) -> TensorView<'_, V::Element> {
                (**self).as_view()
            }
        })*
        $(impl<V: AsViewMut + ?Sized> AsViewMut for $exclusive {
            fn as_view_mut(&mut self) -> TensorViewMut<'_, V::Element> {
                (**self).as_view_mut()
            }
        })*
    };
}

forward!(&V, &mut V, Box<V>, std::rc::Rc<V>, std::sync::Arc<V>; &mut V, Box<V>);

impl<'a, T> From<&TensorView<'a, T>> for TensorView<'a, T> {
    fn from(view: &Self) -> Self {
        Self::new(view.0)
    }
}

/// A kernel's parameter for which the host lends a view or a tensor map.
#[diagnostic::on_unimplemented(
    message = "a kernel's parameter of a type with this name must be Warpsmith's, and this is `{Self}`",
    note = "import your own type under another name"
)]
pub trait TensorParameter<const MUTABLE: bool> {
    /// What the host lends.
    type View<'a>;
    /// What that holds.
    type Element;
    /// What the kernel is compiled for.
    type Form;

    /// The parameters that it is assembled from.
    fn describe() -> Vec<Parameter>;
    /// Passes those that are dynamic.
    fn bind<'a>(view: &'a Self::View<'_>, launch: &mut Launch<'a>) -> Result<()>;
}

/// The parameters that a kernel's arguments are assembled from, each with the name of its argument.
pub fn labelled<const N: usize>(
    arguments: [(&'static str, Vec<Parameter>); N],
) -> Vec<(&'static str, Parameter)> {
    arguments
        .into_iter()
        .flat_map(|(name, parts)| parts.into_iter().map(move |part| (name, part)))
        .collect()
}

/// A form, a view's memory and numbers, and perhaps one more, from which `assemble` makes the
/// argument.
pub(super) fn describe<T: Pod, Form: DeviceType>(
    mutable: bool,
    more: Option<Parameter>,
    assemble: TypeRef,
) -> Vec<Parameter> {
    let mut parts = vec![
        Parameter::new(Encoding::of::<Form>(), Passing::Known),
        Parameter::new(
            Encoding::of::<T>(),
            Passing::Reference {
                slice: true,
                mutable,
            },
        ),
        Parameter::new(Encoding::of::<Numbers>(), Passing::Value),
    ];
    parts.extend(more);
    let count = parts.len();
    parts[count - 1].assembly = Some((assemble, count));
    parts
}
