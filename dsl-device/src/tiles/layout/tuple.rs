//! Nested numbers, and the Rust values that stand for them.

use super::{Flaw, Layout, Leaf};
use std::ops::RangeFull;
use warpsmith_macros::device;

/// A number, or a tuple of these: a shape, a stride or a coordinate. It parses and prints as
/// `(4,(2,3))`.
#[doc(alias("IntTuple", "make_shape", "make_stride"))]
#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tuple(pub(crate) Layout);

/// A coordinate in which `..` keeps a mode whole.
#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Coord(
    /// Each extent is a number. A stride of 1 stands for `..` instead.
    pub(crate) Layout,
);

/// A layout that applies to the whole of another, or a list of them that applies mode by mode.
/// Modes past the end of the list stay as they are.
#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tiler {
    pub(crate) layout: Layout,
    /// 1 if the layout's modes are such a list.
    pub(crate) is_list: usize,
}

/// A `usize`, a [`Tuple`], or a Rust tuple or array of these.
#[device(__unconfirmed)]
pub trait IntoTuple {
    /// Converts it.
    fn into_tuple(self) -> Tuple;
}

/// A coordinate as it is written: an [`IntoTuple`], with `..` allowed in place of a number.
#[device(__unconfirmed)]
pub trait IntoCoord {
    /// Converts it.
    fn into_coord(self) -> Coord;
}

/// One of the things that a [`Tiler`] lists: a [`Layout`], or a `usize` `n` that stands for `n:1`.
#[device(__unconfirmed)]
pub trait TilerMode {
    /// Converts it.
    fn into_layout(self) -> Layout;
}

/// A [`TilerMode`] for the whole, or for the modes a Rust tuple or array of them, or a flat
/// [`Tuple`] of their sizes.
#[device(__unconfirmed)]
pub trait IntoTiler {
    /// Converts it.
    fn into_tiler(self) -> Tiler;
}

#[device]
impl Tuple {
    /// The product of its numbers.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// How many items it has. A number has one, which is itself.
    pub fn rank(&self) -> usize {
        self.0.rank()
    }

    /// One of its items.
    ///
    /// # Panics
    /// If it has no such item.
    pub fn mode(&self, index: usize) -> Self {
        Self(self.0.mode(index))
    }

    /// The number that it is, unless it is a tuple.
    pub fn number(&self) -> Option<usize> {
        (!self.0.is_tuple()).then_some(self.0.leaves[0].extent)
    }

    /// The size of each item.
    pub(crate) fn sizes(&self) -> Self {
        let mut sizes = self.0.emptied();
        #[unroll]
        for mode in self.0.modes() {
            sizes.push(Leaf::new(mode.size(), 0));
        }
        Self(if self.0.is_tuple() {
            sizes.enclosed()
        } else {
            sizes
        })
    }

    pub(crate) fn with_strides(&self, stride: &Self) -> Layout {
        let mut layout = self.0;
        layout.flag(stride.0.flaw);
        #[unroll]
        for (index, (leaf, other)) in self.0.leaves().iter().zip(stride.0.leaves()).enumerate() {
            layout.require(
                (leaf.opens, leaf.closes) == (other.opens, other.closes),
                Flaw::Nesting,
            );
            layout.leaves[index].stride = other.extent;
        }
        layout
    }

    /// What an error shows.
    pub(crate) fn as_operand(&self) -> Tiler {
        Tiler {
            layout: self.0,
            is_list: 0,
        }
    }
}

impl Tiler {
    pub(crate) const NONE: Self = Self {
        layout: Layout::EMPTY,
        is_list: 0,
    };

    /// The list of a layout's modes.
    pub fn from_modes_of(layout: Layout) -> Self {
        Self { layout, is_list: 1 }
    }
}

macro_rules! conversions {
    ($($name:ident::$method:ident: $($from:ty => $to:ty = |$value:pat_param| $body:expr),*;)*) => {$($(
        #[device]
        impl $name for $from {
            fn $method(self) -> $to {
                let $value = self;
                $body
            }
        }
    )*)*};
}

conversions! {
    IntoTuple::into_tuple:
        usize => Tuple = |number| Tuple(Layout::single(number, 0)),
        Tuple => Tuple = |tuple| tuple;
    IntoCoord::into_coord:
        usize => Coord = |number| Coord(Layout::single(number, 0)),
        RangeFull => Coord = |_| Coord(Layout::single(0, 1)),
        Tuple => Coord = |tuple| Coord(tuple.0),
        Coord => Coord = |coord| coord;
    TilerMode::into_layout:
        usize => Layout = |size| Layout::single(size, 1),
        Layout => Layout = |layout| layout;
    IntoTiler::into_tiler:
        usize => Tiler = |size| Tiler { layout: size.into_layout(), is_list: 0 },
        Layout => Tiler = |layout| Tiler { layout, is_list: 0 },
        Tiler => Tiler = |tiler| tiler;
}

#[device]
impl IntoTiler for Tuple {
    fn into_tiler(self) -> Tiler {
        let mut layout = self.sizes().0.map(|leaf| Leaf { stride: 1, ..leaf });
        layout.require(self.0.depth() <= 1, Flaw::NestedTiler);
        Tiler {
            layout,
            is_list: usize::from(self.0.is_tuple()),
        }
    }
}

/// Each entry has the trait, that of an item, and how an item becomes a layout and the whole
/// becomes the result.
macro_rules! lists {
    ($($name:ident::$method:ident -> $to:ident, $bound:ident: |$item:ident| $layout:expr, |$all:ident| $result:expr;)*) => {$(
        #[device]
        impl<A: $bound + Copy, const N: usize> $name for [A; N] {
            fn $method(self) -> $to {
                let mut $all = Layout::EMPTY;
                #[unroll]
                for $item in self {
                    $all.append(&$layout);
                }
                $all.require(N > 0, Flaw::Nesting);
                $result
            }
        }

        lists! {
            @tuples $name $method $to $bound $item ($layout) $all ($result)
            (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
        }
    )*};
    (
        @tuples $name:ident $method:ident $to:ident $bound:ident $item:ident ($layout:expr) $all:ident ($result:expr)
        $(($($part:ident $index:tt)*))*
    ) => {$(
        #[device]
        impl<$($part: $bound),*> $name for ($($part,)*) {
            fn $method(self) -> $to {
                let mut $all = Layout::EMPTY;
                $(
                    let $item = self.$index;
                    $all.append(&$layout);
                )*
                $result
            }
        }
    )*};
}

lists! {
    IntoTuple::into_tuple -> Tuple, IntoTuple: |item| item.into_tuple().0, |all| Tuple(all.enclosed());
    IntoCoord::into_coord -> Coord, IntoCoord: |item| item.into_coord().0, |all| Coord(all.enclosed());
    IntoTiler::into_tiler -> Tiler, TilerMode: |item| item.into_layout(), |all| Tiler { layout: all.enclosed(), is_list: 1 };
}
