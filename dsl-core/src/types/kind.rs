//! What an aggregate is: a tuple, an array, a struct or an enum, an iterator or a closure.

use super::TypeRef;
use crate::name;
use crate::probe::Instance;
use std::sync::Arc;
use warpsmith_tree::Closure;

/// The declaration of a struct or an enum, apart from its fields' types.
pub struct Definition {
    pub is_enum: bool,
    /// Whether its `repr` keeps the fields in order.
    pub is_ordered: bool,
    /// A struct has one.
    pub variants: &'static [Variant],
    /// The variant that a derived `Default` gives.
    pub default: usize,
    pub derives: &'static [&'static str],
}

pub struct Variant {
    pub name: &'static str,
    pub fields: &'static [&'static str],
    pub discriminant: i128,
}

/// A `#[device]` struct or enum, with its generic arguments.
pub struct UserType {
    pub definition: &'static Definition,
    pub host: TypeRef,
    pub implements_deref: bool,
    pub implements_drop: bool,
}

/// An enum's first field is the index of its variant, as a `u32`. A tuple of each variant's fields follows.
#[derive(Clone)]
pub enum Kind {
    Tuple,
    Array,
    Core(Core),
    User(Arc<UserType>),
    Iterator(Adapter),
    /// The fields are what it captures.
    Closure(&'static Instance, &'static Closure),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Core {
    Option,
    Result,
    Ordering,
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

/// The iterators of `core`. `builtin::iterator` gives their fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adapter {
    Slice,
    Array,
    Chunks,
    Windows,
    Offsets,
    Option,
    Chain,
    Cloned,
    Enumerate,
    Filter,
    FilterMap,
    Flatten,
    FromFn,
    Map,
    Repeat,
    Rev,
    Skip,
    SkipWhile,
    StepBy,
    Successors,
    Take,
    TakeWhile,
    Zip,
}

impl Adapter {
    /// Whether it may stand for the type at `path`.
    pub fn answers_to(self, path: &str) -> bool {
        let Some((_, name)) = path.rsplit_once("::").filter(|_| path.starts_with("core::")) else { return false };
        match self {
            // These skip at once, and stay what they are.
            Self::Slice | Self::Array | Self::Chunks | Self::Windows if name == "Skip" => true,
            Self::Slice => matches!(name, "Iter" | "IterMut"),
            Self::Array => name == "IntoIter",
            Self::Chunks => name.starts_with("Chunks"),
            Self::Option => matches!(name, "Iter" | "IterMut" | "IntoIter" | "Once" | "Empty"),
            Self::Cloned => matches!(name, "Cloned" | "Copied"),
            Self::Flatten => matches!(name, "Flatten" | "FlatMap"),
            _ => name == format!("{self:?}"),
        }
    }
}

macro_rules! definition {
    ($is_enum:literal: $($name:ident($($field:tt),*) = $discriminant:literal),*) => {
        &Definition {
            is_enum: $is_enum,
            is_ordered: false,
            variants: &[$(Variant { name: stringify!($name), fields: &[$(stringify!($field)),*], discriminant: $discriminant }),*],
            default: 0,
            derives: &["Clone", "Debug", "Default", "Ord", "PartialEq", "PartialOrd"],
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
            _ => self.definition().variants[0].name,
        }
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
            Self::User(user) => format!("`{}`", name::short(user.host.name)),
            Self::Iterator(adapter) => format!("a `{adapter:?}` iterator"),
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
            (Self::Iterator(a), Self::Iterator(b)) => a == b,
            (Self::Closure(a, first), Self::Closure(b, second)) => {
                std::ptr::eq(*a, *b) && std::ptr::eq(*first, *second)
            }
            _ => false,
        }
    }
}

impl Eq for Kind {}
