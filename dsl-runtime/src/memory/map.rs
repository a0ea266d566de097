//! Views whose tiles the copy engine moves, which kernels take as tensor maps.

use super::view::{TensorParameter, TensorView, TensorViewMut, Viewed, describe};
use crate::backend::RawTensorMap;
use crate::{Error, ErrorKind, Launch, Result};
use std::fmt;
use std::marker::PhantomData;
use warpsmith_core::probe::function_item;
use warpsmith_core::{Encoding, Parameter, Passing, Pod};
use warpsmith_device::layout::Swizzled;
use warpsmith_device::tensor::{Readable, Writable};
use warpsmith_device::tma::{Boxes, Encoded, MAX_RANK, TensorMap, TensorMapForm, TensorMapMut, assemble_map};

/// So that a tile that sticks out still has coordinates of 32 bits.
const MAX_EXTENT: usize = 1 << 30;
const MAX_STRIDE_BYTES: usize = 1 << 40;

/// A view with the layout of its tiles in shared memory, for a kernel's `TensorMap`. A view's `tensor_map` gives it.
#[derive(Clone, Copy)]
pub struct TensorMapView<'a, T>(Mapped<'a>, PhantomData<&'a [T]>);

/// The same for a kernel's `TensorMapMut`.
pub struct TensorMapViewMut<'a, T>(Mapped<'a>, PhantomData<&'a mut [T]>);

#[derive(Clone, Copy)]
struct Mapped<'a> {
    view: Viewed<'a>,
    tile: Swizzled,
    boxes: Boxes,
    raw: RawTensorMap,
}

impl<'a> Mapped<'a> {
    fn new(view: Viewed<'a>, tile: Swizzled, parts: usize) -> Result<Self> {
        let (boxes, raw) = Self::plan(&view, &tile, parts).map_err(|(problem, remedy)| {
            let message =
                format!("the copy engine cannot move tiles of {tile} in the tensor {}: {problem}", view.layout);
            Error::new(ErrorKind::InvalidArgument, message).help(remedy)
        })?;
        Ok(Self { view, tile, boxes, raw })
    }

    fn plan(view: &Viewed, tile: &Swizzled, parts: usize) -> Result<(Boxes, RawTensorMap), (String, &'static str)> {
        const TILE: &str = "lay the tile out with `Swizzled::tile`, contiguous along the same mode as the tensor";
        const TENSOR: &str = "take it as a `Tensor` and use a `TiledCopy`, which can move anything";
        let (element_bytes, address, rank) = (view.span.element_bytes(), view.span.address(), view.layout.rank());
        if !matches!(element_bytes, 1 | 2 | 4 | 8) {
            return Err((format!("an element has 1, 2, 4 or 8 bytes, and these have {element_bytes}"), TENSOR));
        } else if rank > MAX_RANK || view.layout.depth() > 1 {
            return Err((format!("a tensor map has up to {MAX_RANK} modes, each with one stride"), TENSOR));
        } else if !address.is_multiple_of(16) {
            return Err((format!("the tensor starts {} bytes past a multiple of 16", address % 16), TENSOR));
        }
        let boxes = Boxes::new(tile, rank, element_bytes, parts).map_err(|problem| (problem, TILE))?;
        let swizzle_bytes = boxes.row_bytes.into();
        let mut raw = RawTensorMap { address, element_bytes, rank, swizzle_bytes, ..RawTensorMap::default() };
        for (index, axis) in boxes.axes[..rank].iter().enumerate() {
            let (mode, [extent, stride]) = (axis.mode, view.numbers_of(axis.mode.into()));
            let bytes = stride.saturating_mul(element_bytes);
            if !(1..=MAX_EXTENT).contains(&extent) {
                return Err((format!("an extent is from 1 to {MAX_EXTENT}, and mode {mode} has {extent}"), TENSOR));
            } else if index == 0 && extent > 1 && stride != 1 {
                return Err((format!("the tile is contiguous along mode {mode}, and the tensor is not"), TILE));
            } else if index > 0 && extent > 1 && (!bytes.is_multiple_of(16) || bytes >= MAX_STRIDE_BYTES) {
                let problem = format!("mode {mode} has a stride of {bytes} bytes, not a multiple of 16 below 2^40");
                return Err((problem, "pad the rows to a multiple of 16 bytes, or take it as a `Tensor`"));
            }
            (raw.extents[index], raw.strides[index]) = (extent as u64, if extent > 1 { bytes as u64 } else { 0 });
            raw.box_extents[index] = axis.extent.into();
        }
        raw.box_extents[boxes.last()] /= parts as u32;
        Ok((boxes, raw))
    }
}

macro_rules! maps {
    ($($name:ident, $view:ident: $map:ident, $access:ident, $writes:literal;)*) => {$(
        impl<'a, T> $view<'a, T> {
            /// The same for the copy engine, which moves its tiles to or from this layout in shared memory.
            ///
            /// `Swizzled::tile` gives the best layout. The tile's modes are the tensor's first, and it is one long in any
            /// others. Both must be contiguous along the same one.
            ///
            /// # Errors
            /// Unless the tensor has 1 to 5 modes of one stride each, with extents from 1 to 2³⁰, and its start and other
            /// strides are multiples of 16 bytes; or if the engine cannot write that layout.
            pub fn tensor_map(self, tile: impl Into<Swizzled>) -> Result<$name<'a, T>> {
                Mapped::new(self.0, tile.into(), 1).map(|mapped| $name(mapped, PhantomData))
            }
        }

        impl<T> $name<'_, T> {
            /// With each tile split among so many blocks, for `load_multicast`.
            pub fn multicast(self, blocks: usize) -> Result<Self> {
                Mapped::new(self.0.view, self.0.tile, blocks).map(|mapped| Self(mapped, PhantomData))
            }

            /// What a kernel that takes it is compiled for.
            pub fn form(&self) -> TensorMapForm {
                TensorMapForm { tensor: self.0.view.form, boxes: self.0.boxes }
            }
        }

        impl<T> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "tiles of {} in {:?}", self.0.tile, TensorView::<T>::new(self.0.view))
            }
        }

        impl<T: Pod> TensorParameter for $map<'_, T> {
            type View<'a> = $name<'a, T>;
            type Form = TensorMapForm;

            fn describe() -> Vec<Parameter> {
                let assemble = function_item(assemble_map::<T, $access>, assemble_map::<T, $access> as *const ());
                let encoded = Parameter::new(Encoding::of::<Encoded>(), Passing::InPlace);
                describe::<T, TensorMapForm>($writes, Some(encoded), assemble)
            }

            fn bind<'a>(map: &'a $name<'_, T>, launch: &mut Launch<'a>) -> Result<()> {
                map.0.view.bind(launch, $writes)?;
                let encoded = launch.stream().core().backend.encode_tensor_map(&map.0.raw)?;
                launch.value(&encoded)
            }
        }
    )*};
}

maps! {
    TensorMapView, TensorView: TensorMap, Readable, false;
    TensorMapViewMut, TensorViewMut: TensorMapMut, Writable, true;
}
