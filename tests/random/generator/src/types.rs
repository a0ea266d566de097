//! The types of a program's values. All are `Copy`, so nothing has to track moves.

use crate::Rng;
use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub struct Int(pub &'static str);

impl Int {
    pub fn random(rng: &mut Rng) -> Self {
        Self(rng.among("u8 i8 u16 i16 u32 u32 i32 i32 u64 i64 usize isize u128 i128"))
    }

    pub fn is_signed(self) -> bool {
        self.0.starts_with('i')
    }

    pub fn bits(self) -> usize {
        self.0[1..].parse().unwrap_or(64)
    }
}

#[derive(Clone, PartialEq)]
pub enum Ty {
    Bool,
    Int(Int),
    Float(&'static str),
    Tuple(Box<[Ty; 2]>),
    Array(Box<Ty>, usize),
    Option(Box<Ty>),
    /// `Result<T, u8>`.
    Result(Box<Ty>),
    /// `Record<T>`, a struct.
    Record(Box<Ty>),
    /// `Shape<T>`, an enum.
    Shape(Box<Ty>),
}

pub const U8: Ty = Ty::Int(Int("u8"));
pub const I16: Ty = Ty::Int(Int("i16"));
pub const U32: Ty = Ty::Int(Int("u32"));
pub const I64: Ty = Ty::Int(Int("i64"));
pub const USIZE: Ty = Ty::Int(Int("usize"));
pub const F32: Ty = Ty::Float("f32");

impl Ty {
    pub fn scalar(rng: &mut Rng) -> Self {
        match rng.below(10) {
            0 => Self::Bool,
            1 | 2 => Self::Float(rng.among("f32 f64")),
            _ => Self::Int(Int::random(rng)),
        }
    }

    pub fn aggregate(rng: &mut Rng) -> Self {
        let inner = if rng.one_in(3) {
            Self::around(Self::scalar(rng), rng)
        } else {
            Self::scalar(rng)
        };
        Self::around(inner, rng)
    }

    fn around(inner: Self, rng: &mut Rng) -> Self {
        match rng.below(10) {
            0 => Self::tuple(inner, Self::scalar(rng)),
            1 => Self::Record(inner.into()),
            2 | 3 => Self::Option(inner.into()),
            4 => Self::Result(inner.into()),
            5 => Self::Shape(inner.into()),
            _ => {
                let length = 2 + rng.below(if inner.is_scalar() { 4 } else { 2 });
                Self::Array(inner.into(), length)
            }
        }
    }

    pub fn tuple(first: Self, second: Self) -> Self {
        Self::Tuple([first, second].into())
    }

    pub fn option(&self) -> Self {
        Self::Option(self.clone().into())
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Bool | Self::Int(_) | Self::Float(_))
    }

    /// The suffixes that reach into a value. `[#3]` stands for any index below 3.
    pub fn parts(&self) -> Vec<(String, Self)> {
        match self {
            Self::Tuple(fields) => vec![
                (".0".into(), fields[0].clone()),
                (".1".into(), fields[1].clone()),
            ],
            Self::Array(element, length) => vec![(format!("[#{length}]"), (**element).clone())],
            Self::Record(value) => {
                vec![
                    (".tag".into(), U8),
                    (".value".into(), (**value).clone()),
                    (".count".into(), I64),
                ]
            }
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int(Int(name)) | Self::Float(name) => f.write_str(name),
            Self::Tuple(fields) => write!(f, "({}, {})", fields[0], fields[1]),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Option(value) => write!(f, "Option<{value}>"),
            Self::Result(value) => write!(f, "Result<{value}, u8>"),
            Self::Record(value) => write!(f, "Record<{value}>"),
            Self::Shape(value) => write!(f, "Shape<{value}>"),
        }
    }
}
