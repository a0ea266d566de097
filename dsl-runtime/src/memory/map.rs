//! Views whose tiles TMA moves, which kernels take as tensor maps.

use super::view::{TensorParameter, TensorView, TensorViewMut, Viewed, describe};
use crate::backend::RawTensorMap;
use crate::{Error, ErrorKind, Launch, Result};
use half::{bf16, f16};
use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use warpsmith_core::probe::function_item;
use warpsmith_core::{Encoding, Parameter, Passing, Pod};
use warpsmith_device::layout::Swizzled;
use warpsmith_device::tensor::{Readable, Writable};
use warpsmith_device::tma::{
    Boxes, Encoded, MAX_RANK, TensorMap, TensorMapForm, TensorMapMut, assemble_map,
};
use warpsmith_sim::Arithmetic;

/// So that a tile that sticks out still has coordinates of 32 bits.
const MAX_EXTENT: usize = 1 << 30;
const MAX_STRIDE_BYTES: usize = 1 << 40;

/// A view with the layout of its tiles in shared memory, for a kernel's `TensorMap`. A view's
/// `tensor_map` gives it.
#[derive(Clone, Copy)]
pub struct TensorMapView<'a, T>(Mapped<'a>, PhantomData<&'a [T]>);

/// A view with the layout of its tiles in shared memory, for a kernel's `TensorMapMut`.
pub struct TensorMapViewMut<'a, T>(Mapped<'a>, PhantomData<&'a mut [T]>);

#[derive(Clone, Copy)]
struct Mapped<'a> {
    view: Viewed<'a>,
    tile: Swizzled,
    boxes: Boxes,
}

/// What is wrong, and the remedy.
type Problem = (String, &'static str);

const TILE: &str =
    "lay the tile out with `Swizzled::tile`, contiguous along the same mode as the tensor";
const TENSOR: &str = "take it as a `Tensor` and use a `TiledCopy`, which can move anything";

impl Viewed<'_> {
    /// Whether TMA can address it, with any tile that is contiguous along this mode.
    fn check_mappable(&self, contiguous: usize, writes: bool) -> Result<(), Problem> {
        let size = self.span.element_bytes();
        let excess = self.span.address() % 16;
        let modes = self.layout.extents_and_strides();
        if !matches!(size, 1 | 2 | 4 | 8) {
            return Err((
                format!("an element has 1, 2, 4 or 8 bytes, and these have {size}"),
                TENSOR,
            ));
        } else if modes.len() > MAX_RANK || self.layout.depth() > 1 || contiguous >= modes.len() {
            return Err((
                format!("a tensor map has up to {MAX_RANK} modes, each with one stride"),
                TENSOR,
            ));
        } else if excess != 0 {
            return Err((
                format!("the tensor starts {excess} bytes past a multiple of 16"),
                TENSOR,
            ));
        }
        modes.enumerate().try_for_each(|(mode, (extent, stride))| match (extent, stride.saturating_mul(size)) {
            // TMA would write the whole of a row's last 16 bytes.
            _ if writes && mode == contiguous && !extent.wrapping_mul(size).is_multiple_of(16) => Err((
                format!(
                    "it writes rows whose length is a multiple of 16 bytes, and these have {}",
                    extent.wrapping_mul(size)
                ),
                "widen the view over the rows' padding, or take it as a `TensorMut`",
            )),
            (1, _) => Ok(()),
            _ if !(1..=MAX_EXTENT).contains(&extent) => {
                Err((format!("an extent is from 1 to {MAX_EXTENT}, and mode {mode} has {extent}"), TENSOR))
            }
            _ if (mode == contiguous) != (stride == 1) => Err((
                format!("the tile is contiguous along mode {contiguous}, and the tensor is not, or not only"),
                TILE,
            )),
            (_, bytes) if mode != contiguous && (!bytes.is_multiple_of(16) || bytes >= MAX_STRIDE_BYTES) => Err((
                format!("mode {mode} has a stride of {bytes} bytes, which is not a multiple of 16 below 2^40"),
                "pad the rows to a multiple of 16 bytes, or take it as a `Tensor`",
            )),
            _ => Ok(()),
        })
    }
}

impl<'a> Mapped<'a> {
    fn new(view: Viewed<'a>, tile: Swizzled, writes: bool) -> Result<Self> {
        let rank = view.layout.extents_and_strides().len();
        let element_bytes = view.span.element_bytes();
        let boxes = Boxes::new(&tile, rank, element_bytes).map_err(|problem| (problem, TILE));
        let boxes = match boxes {
            Ok(boxes) => view
                .check_mappable(boxes.axes[0].mode.into(), writes)
                .map(|()| boxes),
            Err(_) if !matches!(element_bytes, 1 | 2 | 4 | 8) || rank > MAX_RANK => {
                view.check_mappable(0, writes).and(boxes)
            }
            Err(_) => boxes,
        };
        boxes
            .map(|boxes| Self { view, tile, boxes })
            .map_err(|problem| refusal(&view, &tile, problem))
    }

    fn raw(&self, arithmetic: Arithmetic) -> RawTensorMap {
        let Self { view, boxes, .. } = self;
        let address = view.span.address();
        let element_bytes = view.span.element_bytes();
        let rank = boxes.rank.into();
        let swizzle_bytes = boxes.row_bytes.into();
        let mut raw = RawTensorMap {
            address,
            element_bytes,
            arithmetic,
            rank,
            swizzle_bytes,
            ..RawTensorMap::default()
        };
        for (index, axis) in boxes.axes[..rank].iter().enumerate() {
            let (extent, stride) = view
                .layout
                .extents_and_strides()
                .nth(axis.mode.into())
                .unwrap_or_default();
            raw.extents[index] = extent as u64;
            raw.strides[index] = if extent > 1 {
                (stride * element_bytes) as u64
            } else {
                0
            };
            raw.box_extents[index] = axis.extent.into();
        }
        if let Some(axis) = boxes.narrowed_axis() {
            // See `TensorMap::origin`. 2³⁰ times 2³⁴ wraps round to 0.
            let far = MAX_EXTENT as u64;
            let rows = std::mem::replace(&mut raw.extents[axis], far);
            let stride = raw.strides[axis];
            raw.rank += 2;
            raw.extents[rank..raw.rank].copy_from_slice(&[rows + 1, far + 1]);
            raw.strides[rank..raw.rank]
                .copy_from_slice(&[stride, stride.wrapping_neg() % (1 << 34)]);
            raw.box_extents[rank..raw.rank].fill(1);
        }
        raw.box_extents[boxes.last()] /= u32::from(boxes.parts);
        raw
    }
}

fn arithmetic<T: 'static>() -> Arithmetic {
    match TypeId::of::<T>() {
        id if id == TypeId::of::<bf16>() => Arithmetic::Bfloat,
        id if [
            TypeId::of::<f16>(),
            TypeId::of::<f32>(),
            TypeId::of::<f64>(),
        ]
        .contains(&id) =>
        {
            Arithmetic::Float
        }
        _ => Arithmetic::Integer,
    }
}

fn refusal(view: &Viewed, tile: &Swizzled, (problem, remedy): Problem) -> Error {
    let message = format!(
        "TMA cannot move tiles of {tile} in the tensor {}: {problem}",
        view.layout
    );
    Error::new(ErrorKind::InvalidArgument, message).help(remedy)
}

macro_rules! maps {
    ($($name:ident, $view:ident: $map:ident, $access:ident, $writes:literal;)*) => {$(
        impl<'a, T> $view<'a, T> {
            /// Makes a tensor map of this view, with which TMA moves its tiles to or from this
            /// layout in shared memory.
            ///
            /// `Swizzled::tile` gives the best layout. The tile's modes are the tensor's first, and
            /// it is one long in any others. Both must be contiguous along the same one.
            ///
            /// # Errors
            /// Unless the tensor has 1 to 5 modes of one stride each, with extents from 1 to 2³⁰,
            /// and its start and other strides are multiples of 16 bytes; or if TMA cannot write
            /// that layout. For a view that is written, a row's length must be a multiple of 16
            /// bytes too.
            #[doc(alias("cuTensorMapEncodeTiled", "make_tma_copy", "make_tma_atom", "get_tma_tensor", "boxDim", "make_tiled_tma_atom"))]
            pub fn tensor_map(self, tile: impl Into<Swizzled>) -> Result<$name<'a, T>> {
                Mapped::new(self.0, tile.into(), $writes).map(|mapped| $name(mapped, PhantomData))
            }

            /// Whether [`Self::tensor_map`] takes it, with tiles that are contiguous along the mode
            /// `contiguous`.
            pub fn suits_tensor_map(&self, contiguous: usize) -> bool {
                self.0.check_mappable(contiguous, $writes).is_ok()
            }
        }

        impl<T> $name<'_, T> {
            /// The same map, with each tile split among so many blocks, for `load_multicast`.
            pub fn multicast(mut self, blocks: usize) -> Result<Self> {
                let Mapped { view, tile, boxes } = &mut self.0;
                boxes.split(blocks, size_of::<T>()).map_err(|problem| refusal(view, tile, (problem, "use 1 to 16 blocks, and a tile whose rows they divide evenly")))?;
                Ok(self)
            }

            /// The same map, which a kernel can `narrow` to a range of its first mode, as it would
            /// to one of many sequences that lie end to end.
            ///
            /// # Errors
            /// If the tensor has over three modes, or is contiguous along the first.
            pub fn narrowable(mut self) -> Result<Self> {
                let Mapped { view, tile, boxes } = &mut self.0;
                boxes.allow_narrowing().map_err(|problem| refusal(view, tile, (problem, "reorder or merge the modes, or use `Tensor::narrow`")))?;
                Ok(self)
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

        impl<T: Pod> TensorParameter<$writes> for $map<'_, T> {
            type View<'a> = $name<'a, T>;
            type Element = T;
            type Form = TensorMapForm;

            fn describe() -> Vec<Parameter> {
                let assemble = function_item(assemble_map::<T, $access>, assemble_map::<T, $access> as *const ());
                let encoded = Parameter::new(Encoding::of::<Encoded>(), Passing::InPlace);
                describe::<T, TensorMapForm>($writes, Some(encoded), assemble)
            }

            fn bind<'a>(map: &'a $name<'_, T>, launch: &mut Launch<'a>) -> Result<()> {
                map.0.view.bind(launch, $writes)?;
                let encoded = launch.stream().core().backend.encode_tensor_map(&map.0.raw(arithmetic::<T>()))?;
                launch.value(&encoded)
            }
        }
    )*};
}

maps! {
    TensorMapView, TensorView: TensorMap, Readable, false;
    TensorMapViewMut, TensorViewMut: TensorMapMut, Writable, true;
}
