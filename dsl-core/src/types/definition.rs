//! The declarations of structs and enums, as `#[device]` records them and as `core` has them.

use crate::name;
use crate::name::Ty;

/// The declaration of a struct or an enum, apart from its fields' types.
pub struct Definition {
    pub is_enum: bool,
    /// Whether its `repr` keeps the fields in order.
    pub is_ordered: bool,
    /// A struct has one.
    pub variants: &'static [Variant],
    /// The variant that a derived `Default` gives.
    pub default: usize,
    /// The standard derives that it has.
    pub derives: &'static [&'static str],
    /// Whether its derived `Clone` copies it, and so calls no other.
    pub clones_by_copy: bool,
    /// Whether its discriminants are ordered as unsigned numbers.
    pub is_unsigned: bool,
    /// Whether it has type or const parameters. Its name may not show them, if they have defaults.
    pub is_generic: bool,
    /// Whether it stands in for a type of `core`.
    pub is_library: bool,
    /// The module that declares it.
    pub module: &'static str,
    /// For a struct, where each field is visible: `pub`, or the path in its `pub(in …)`.
    pub visibilities: &'static [&'static str],
}

pub struct Variant {
    pub name: &'static str,
    pub fields: &'static [&'static str],
    /// For each field of a user's type, whether a derived `==` compares it before the rest.
    pub scalars: &'static [bool],
    pub discriminant: i128,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Core {
    Option,
    Result,
    Ordering,
    ControlFlow,
    Range,
    RangeInclusive,
    RangeFrom,
    RangeTo,
    RangeToInclusive,
    RangeFull,
    PhantomData,
    TryFromIntError,
    TryFromSliceError,
}

macro_rules! definition {
    ($is_enum:literal: $($name:ident($($field:tt),*) = $discriminant:literal),*) => {
        &Definition {
            is_enum: $is_enum,
            is_ordered: false,
            variants: &[$(Variant { name: stringify!($name), fields: &[$(stringify!($field)),*], scalars: &[], discriminant: $discriminant }),*],
            default: 0,
            derives: &["Clone", "Debug", "Default", "Ord", "PartialEq", "PartialOrd"],
            clones_by_copy: false,
            is_unsigned: false,
            is_generic: false,
            is_library: false,
            module: "core",
            visibilities: &[],
        }
    };
    ($name:ident($($field:tt),*)) => {
        definition!(false: $name($($field),*) = 0)
    };
}

impl Core {
    pub fn definition(self) -> &'static Definition {
        match self {
            Self::Option => definition!(true: None() = 0, Some(0) = 1),
            Self::Result => definition!(true: Ok(0) = 0, Err(0) = 1),
            Self::Ordering => definition!(true: Less() = -1, Equal() = 0, Greater() = 1),
            Self::ControlFlow => definition!(true: Continue(0) = 0, Break(0) = 1),
            Self::Range => definition!(Range(start, end)),
            Self::RangeInclusive => definition!(RangeInclusive(start, end, exhausted)),
            Self::RangeFrom => definition!(RangeFrom(start)),
            Self::RangeTo => definition!(RangeTo(end)),
            Self::RangeToInclusive => definition!(RangeToInclusive(end)),
            Self::RangeFull => definition!(RangeFull()),
            Self::PhantomData => definition!(PhantomData()),
            Self::TryFromIntError => definition!(TryFromIntError(0)),
            Self::TryFromSliceError => definition!(TryFromSliceError(0)),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Option => "Option",
            Self::Result => "Result",
            Self::Ordering => "Ordering",
            Self::ControlFlow => "ControlFlow",
            _ => self.definition().variants[0].name,
        }
    }

    /// If `ty` is this type, the type of the one field of each variant that has any. Of a range,
    /// that of its ends.
    pub fn parts(self, ty: Ty) -> Option<Vec<Ty>> {
        let module = match self {
            Self::Option => "option",
            Self::Result => "result",
            Self::Ordering => "cmp",
            Self::PhantomData => "marker",
            Self::TryFromIntError => "num",
            Self::TryFromSliceError => "array",
            _ => "ops",
        };
        let mut parts = ty.of_core(module, self.name())?.to_vec();
        if self == Self::ControlFlow {
            // `type_name` leaves out an argument that is the default.
            parts.resize(2, name::Term::of("()"));
            parts.reverse();
        }
        Some(parts)
    }
}
