//! What an expression gives.

use std::fmt;
use warpsmith::layout::{
    IntoTiler, IntoTuple, Layout, MAX_LEAVES, Swizzle, Swizzled, Tiler, Tuple,
};
use warpsmith::tensor::Partition;

#[derive(Clone)]
pub enum Value {
    Number(usize),
    /// Only a swizzle's shift can be.
    Negative(isize),
    Tuple(Box<Tuple>),
    Layout(Box<Swizzled>),
    Swizzle(Swizzle),
    Partition(Box<Partition>),
    List(Vec<Value>),
}

pub type Answer<T = Value> = Result<T, String>;

impl From<Layout> for Value {
    fn from(layout: Layout) -> Self {
        Self::Layout(Box::new(layout.into()))
    }
}

impl From<Tuple> for Value {
    fn from(tuple: Tuple) -> Self {
        tuple
            .number()
            .map_or_else(|| Self::Tuple(Box::new(tuple)), Self::Number)
    }
}

impl Value {
    fn instead_of<T>(&self, wanted: &str) -> Answer<T> {
        let shown: String = self.to_string().chars().take(100).collect();
        Err(format!("expected {wanted}, found {shown}"))
    }

    /// How many values it is made of.
    pub fn count(&self) -> usize {
        if let Self::List(items) = self {
            1 + items.iter().map(Self::count).sum::<usize>()
        } else {
            1
        }
    }

    pub fn number(&self) -> Answer<usize> {
        if let Self::Number(number) = self {
            Ok(*number)
        } else {
            self.instead_of("a number from 0 up")
        }
    }

    pub fn signed(&self) -> Answer<isize> {
        if let Self::Negative(number) = self {
            Ok(*number)
        } else {
            self.number().map(|number| number as isize)
        }
    }

    pub fn tuple(&self) -> Answer<Tuple> {
        match self {
            Self::Number(number) => Ok(number.into_tuple()),
            Self::Tuple(tuple) => Ok(**tuple),
            _ => self.instead_of("a number or a tuple"),
        }
    }

    /// A shape stands for its column-major layout.
    pub fn layout(&self) -> Answer<Swizzled> {
        match self {
            Self::Layout(layout) => Ok(**layout),
            Self::Partition(partition) => Ok(partition.layout().into()),
            Self::Number(_) | Self::Tuple(_) => self
                .to_string()
                .parse::<Swizzled>()
                .map_err(|error| error.message),
            _ => self.instead_of("a layout"),
        }
    }

    pub fn plain_layout(&self) -> Answer<Layout> {
        let Swizzled { swizzle, layout } = self.layout()?;
        if swizzle == Swizzle::NONE {
            Ok(layout)
        } else {
            self.instead_of("a layout without a swizzle")
        }
    }

    pub fn tiler(&self) -> Answer<Tiler> {
        match self {
            Self::Tuple(shape) => self.layout().map(|_| shape.into_tiler()),
            Self::List(items)
                if items
                    .iter()
                    .any(|item| matches!(item, Self::Tuple(_) | Self::List(_))) =>
            {
                self.instead_of("a list of layouts and numbers, since lists cannot be nested")
            }
            Self::List(items) if (1..=MAX_LEAVES).contains(&items.len()) => {
                let modes = items
                    .iter()
                    .map(Self::plain_layout)
                    .collect::<Answer<Vec<_>>>()?;
                Layout::try_from_modes(&modes)
                    .map(Tiler::from_modes_of)
                    .map_err(|error| error.to_string())
            }
            Self::List(_) => self.instead_of(&format!("a list of 1 to {MAX_LEAVES} layouts")),
            _ => self.plain_layout().map(Layout::into_tiler),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Negative(number) => number.fmt(f),
            Self::Tuple(tuple) => tuple.fmt(f),
            Self::Layout(both) if both.swizzle == Swizzle::NONE => both.layout.fmt(f),
            Self::Layout(both) => both.fmt(f),
            Self::Swizzle(swizzle) => swizzle.fmt(f),
            Self::Partition(partition) => {
                write!(f, "{} over {}", partition.layout(), partition.tile_shape())
            }
            Self::List(items) => write!(
                f,
                "[{}]",
                items
                    .iter()
                    .map(Self::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        }
    }
}
