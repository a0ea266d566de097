//! What an aggregate is: a tuple, an array, a struct or an enum, or a closure.

use super::{ClosureType, TypeRef};
use crate::name::{self, Ty};
use std::sync::Arc;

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
    /// For a generic struct, where each field is visible: `pub`, or the path in its `pub(in …)`.
    pub visibilities: &'static [&'static str],
}

pub struct Variant {
    pub name: &'static str,
    pub fields: &'static [&'static str],
    /// For each field of a user's type, whether a derived `==` compares it before the rest.
    pub scalars: &'static [bool],
    pub discriminant: i128,
}

/// A `#[device]` struct or enum, with its generic arguments.
pub struct UserType {
    pub definition: &'static Definition,
    pub host: TypeRef,
    pub implements_deref: bool,
    pub implements_drop: bool,
    /// Whatever its arguments are.
    pub implements_copy: bool,
}

/// An enum's first field is the index of its variant, as a `u32`. A tuple of each variant's fields follows.
#[derive(Clone)]
pub enum Kind {
    Tuple,
    Array,
    Core(Core),
    User(Arc<UserType>),
    /// The fields are what it captures.
    Closure(Arc<ClosureType>),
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

    /// If `ty` is this type, the type of the one field of each variant that has any. Of a range, that of its ends.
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

impl Kind {
    pub fn definition(&self) -> Option<&'static Definition> {
        match self {
            Self::Core(core) => Some(core.definition()),
            Self::User(user) => Some(user.definition),
            _ => None,
        }
    }

    pub fn is_enum(&self) -> bool {
        self.definition().is_some_and(|definition| definition.is_enum)
    }

    /// The position of a field of a struct or a tuple.
    pub fn field_index(&self, name: &str) -> Option<usize> {
        match self.definition() {
            Some(definition) => definition.variants.first()?.fields.iter().position(|field| *field == name),
            None => name.parse().ok(),
        }
    }

    /// The name of the library's struct, if it is one.
    pub fn library(&self) -> Option<&'static str> {
        self.definition().filter(|definition| definition.is_library).map(|definition| definition.variants[0].name)
    }

    /// The type, if it is one of the program's own.
    pub fn user(&self) -> Option<&UserType> {
        match self {
            Self::User(user) if !user.definition.is_library => Some(user),
            _ => None,
        }
    }

    /// Whether it is a user's type with arguments, which may not meet the bounds of its derives.
    pub fn is_generic(&self) -> bool {
        self.user().is_some_and(|user| user.definition.is_generic)
    }

    /// Whether a derivable trait works field by field.
    pub fn derives(&self, name: &str) -> bool {
        self.definition().is_none_or(|definition| definition.derives.contains(&name))
    }

    /// For messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Tuple => "a tuple".into(),
            Self::Array => "an array".into(),
            Self::Core(core) => format!("`{}`", core.name()),
            Self::User(user) if user.definition.is_library => "one of `core`'s iterators".into(),
            Self::User(user) => format!("`{}`", name::short(user.host.name)),
            Self::Closure(..) => "a closure".into(),
        }
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tuple, Self::Tuple) | (Self::Array, Self::Array) => true,
            (Self::Core(a), Self::Core(b)) => a == b,
            (Self::User(a), Self::User(b)) => a.host == b.host || name::are_twins(a.host.name, b.host.name),
            (Self::Closure(a), Self::Closure(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Kind {}
