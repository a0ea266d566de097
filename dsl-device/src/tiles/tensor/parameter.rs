//! Tensors as kernel parameters.

use super::{Access, MAX_AXES, NARROW, Tensor, TensorMut};
use crate::tiles::layout::{Layout, Leaf, Swizzle};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

/// Each extent and stride, as its low and high halves.
pub type Numbers = [[[u32; 2]; 2]; MAX_AXES];

/// What a kernel is compiled for, of a tensor that it takes: the nesting, which strides are 1, what
/// is aligned for up to 16 bytes, and whether 32 bits hold its offsets. Extents and the other
/// strides are dynamic.
///
/// A kernel's `prepare` and `compile` take it in the tensor's place. A view's `form` gives it.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorForm {
    len: u8,
    brackets: [[u8; 2]; MAX_AXES],
    /// A bit for each stride that is 1.
    units: u8,
    /// How many elements its start and its other strides are multiples of.
    factor: u8,
    /// Whether the extents with a stride of 1 are too.
    is_even: bool,
    is_narrow: bool,
}

impl TensorForm {
    /// That of a view of a whole buffer of `T`. The layout can have at most 8 extents, in brackets
    /// up to 255 deep.
    pub fn of<T: Pod>(layout: &Layout) -> Option<Self> {
        Self::at(layout, size_of::<T>(), 0).map(|(form, _)| form)
    }

    /// How many neighbours one access can move, at most.
    pub fn vector_len(&self) -> usize {
        if self.units == 0 {
            1
        } else {
            self.factor.into()
        }
    }

    #[doc(hidden)]
    pub fn at(layout: &Layout, element_bytes: usize, address: usize) -> Option<(Self, Numbers)> {
        let leaves = Some(layout.leaves())
            .filter(|leaves| leaves.len() <= MAX_AXES && layout.depth() < 256)?;
        let bytes = if element_bytes.is_power_of_two() {
            element_bytes.min(16)
        } else {
            16
        };
        let mut numbers = Numbers::default();
        let mut brackets = [[0; 2]; MAX_AXES];
        let mut units = 0;
        let mut strides = (address | 16) / bytes;
        let mut extents = 0;
        for (index, leaf) in leaves.iter().enumerate() {
            // An only coordinate's stride does not matter, and must not spoil the alignment.
            let stride = if leaf.extent == 1 && (leaf.stride != 1 || index + 1 < leaves.len()) {
                0
            } else {
                leaf.stride
            };
            numbers[index] =
                [leaf.extent, stride].map(|number| [number as u32, (number >> 32) as u32]);
            brackets[index] = [leaf.opens as u8, leaf.closes as u8];
            units |= u8::from(stride == 1) << index;
            *if stride == 1 {
                &mut extents
            } else {
                &mut strides
            } |= if stride == 1 { leaf.extent } else { stride };
        }
        let factor = 1 << strides.trailing_zeros();
        let is_narrow = layout.cosize() <= NARROW
            && leaves.iter().all(|leaf| leaf.extent <= NARROW)
            && layout.size() <= NARROW;
        let len = leaves.len() as u8;
        let is_even = extents.is_multiple_of(factor.into());
        Some((
            Self {
                len,
                brackets,
                units,
                factor,
                is_even,
                is_narrow,
            },
            numbers,
        ))
    }
}

#[device]
pub(crate) fn assembled<'a, T: Pod, A: Access>(
    form: TensorForm,
    start: *mut T,
    numbers: &Numbers,
) -> Tensor<'a, T, A> {
    let mut layout = Layout::EMPTY;
    let factor = usize::from(form.factor);
    let number = |[low, high]: [u32; 2], factor| {
        intrinsics::assume_multiple(
            if form.is_narrow {
                low as usize
            } else {
                (high as usize) << 32 | low as usize
            },
            factor,
        )
    };
    #[unroll]
    for (index, &[opens, closes]) in form.brackets[..form.len.into()].iter().enumerate() {
        let [extent, stride] = numbers[index];
        let leaf = match form.units >> index & 1 {
            1 => Leaf::new(number(extent, if form.is_even { factor } else { 1 }), 1),
            _ => Leaf::new(number(extent, 1), number(stride, factor)),
        };
        layout.push(Leaf {
            opens: opens.into(),
            closes: closes.into(),
            ..leaf
        });
    }
    let start = intrinsics::assume_aligned(
        start,
        if factor > 1 {
            factor * size_of::<T>()
        } else {
            1
        },
    );
    Tensor::at(start, layout.swizzled(Swizzle::NONE), form.is_narrow)
}

/// # Safety
/// The form and numbers are those of a view of the memory.
#[device]
pub unsafe fn assemble<T: Pod>(form: TensorForm, memory: &[T], numbers: Numbers) -> Tensor<'_, T> {
    assembled(form, memory.as_ptr().cast_mut(), &numbers)
}

/// # Safety
/// As for `assemble`.
#[device]
pub unsafe fn assemble_mut<T: Pod>(
    form: TensorForm,
    memory: &mut [T],
    numbers: Numbers,
) -> TensorMut<'_, T> {
    assembled(form, memory.as_mut_ptr(), &numbers)
}
