//! What an aggregate is: a tuple, an array, a struct or an enum, or a closure.

use super::definition::{Core, Definition};
use super::{ClosureType, TypeRef};
use crate::name;
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

/// A `#[device]` struct or enum, with its generic arguments.
pub struct UserType {
    pub definition: &'static Definition,
    pub host: TypeRef,
    pub implements_deref: bool,
    pub implements_drop: bool,
    /// Whatever its arguments are.
    pub implements_copy: bool,
}

impl UserType {
    /// Each is kept, so that a [`Kind`] is cheap to copy.
    pub fn interned(self) -> &'static Self {
        static TYPES: LazyLock<Mutex<FxHashMap<TypeId, &UserType>>> = LazyLock::new(Mutex::default);
        let mut types = TYPES.lock().unwrap_or_else(PoisonError::into_inner);
        types
            .entry(self.host.id)
            .or_insert_with(|| Box::leak(Box::new(self)))
    }
}

/// An enum's first field is the index of its variant, as a `u32`. A tuple of each variant's fields
/// follows.
#[derive(Clone)]
pub enum Kind {
    Tuple,
    Array,
    Core(Core),
    User(&'static UserType),
    /// The fields are what it captures.
    Closure(Arc<ClosureType>),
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
        self.definition()
            .is_some_and(|definition| definition.is_enum)
    }

    /// Whether a value of it can change behind a shared reference.
    pub fn is_mutable_inside(&self) -> bool {
        matches!(self, Self::Core(core) if core.is_mutable_inside())
    }

    /// The position of a field of a struct or a tuple.
    pub fn field_index(&self, name: &str) -> Option<usize> {
        match self.definition() {
            Some(definition) => definition
                .variants
                .first()?
                .fields
                .iter()
                .position(|field| *field == name),
            None => name.parse().ok(),
        }
    }

    /// The name of the library's struct, if it is one.
    pub fn library(&self) -> Option<&'static str> {
        self.definition()
            .filter(|definition| definition.is_library)
            .map(|definition| definition.variants[0].name)
    }

    /// The type, if it is one of the program's own.
    pub fn user(&self) -> Option<&UserType> {
        match self {
            Self::User(user) if !user.definition.is_library => Some(user),
            _ => None,
        }
    }

    pub fn drops_fields(&self) -> bool {
        !matches!(self, Self::Core(Core::MaybeUninit))
    }

    pub fn implements_drop(&self) -> bool {
        self.user().is_some_and(|user| user.implements_drop)
    }

    /// Whether it is a user's type with arguments, which may not meet the bounds of its derives.
    pub fn is_generic(&self) -> bool {
        self.user().is_some_and(|user| user.definition.is_generic)
    }

    /// Whether it is one of Warpsmith's own structs, whose private fields may not hold every value.
    pub fn guards_fields(&self) -> bool {
        self.definition().is_some_and(|definition| {
            definition.hides_fields && definition.module.starts_with("warpsmith_device::")
        })
    }

    /// Whether a derivable trait works field by field.
    pub fn derives(&self, name: &str) -> bool {
        self.definition()
            .is_none_or(|definition| definition.derives.contains(&name))
    }

    /// For messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Tuple => "a tuple".into(),
            Self::Array => "an array".into(),
            Self::Core(core) => format!("`{}`", core.name()),
            _ if self.library() == Some("Encoded") => "the string that `encode_utf8` gives".into(),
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
            (Self::User(a), Self::User(b)) => {
                a.host == b.host || name::are_twins(a.host.name, b.host.name)
            }
            (Self::Closure(a), Self::Closure(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Kind {}
