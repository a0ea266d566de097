//! Types as the host has them: enough to read a constant or an argument.

use super::identity::TypeRef;
use super::{Core, Definition, Kind, Reflect, Scalar, UserType};
use crate::name::{Name, Outline, Ty};
use crate::probe::{ZeroSized, address, registry};
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// Receives the index of a value's variant and the address of each field.
pub type Visitor<'a> = &'a mut dyn FnMut(usize, &[*const ()]);

/// The structure of a host type.
#[derive(Clone)]
pub struct HostType {
    pub(crate) ty: TypeRef,
    pub(crate) shape: Shape,
}

#[derive(Clone)]
pub(crate) enum Shape {
    /// Generic code did not know. A [`TypeTable`] may.
    Opaque,
    Scalar(Scalar),
    Array(Arc<HostType>, u64),
    Reference(Arc<HostType>),
    /// With the function that reads its start and length.
    Slice(Arc<HostType>, unsafe fn(*const ()) -> (*const (), usize)),
    Pointer(Arc<HostType>),
    Record {
        kind: Kind,
        variants: Arc<[Vec<HostType>]>,
        visit: unsafe fn(*const (), Visitor),
        build: Option<Builder>,
    },
}

/// Builds a struct, a tuple or a variant of an enum from its fields, and lends out its address.
pub type Builder = fn(usize, &mut Supply, &mut dyn FnMut(*const ()));

/// Gives what builds a struct or a variant the value of each field in turn.
pub struct Supply<'a>(&'a mut dyn FnMut(TypeId, *mut ()) -> bool);

impl<'a> Supply<'a> {
    /// # Safety
    /// `fill` gets a type, and the address of as many zeros as that has bytes. If it gives `true`,
    /// it has made them a valid value.
    pub(crate) unsafe fn new(fill: &'a mut dyn FnMut(TypeId, *mut ()) -> bool) -> Self {
        Self(fill)
    }

    /// The value of the next field, if there is one.
    pub fn take<T>(&mut self) -> Option<T> {
        let mut value = MaybeUninit::<T>::zeroed();
        if !(self.0)(typeid::of::<T>(), value.as_mut_ptr().cast()) {
            return None;
        }
        // SAFETY: `fill` has made it valid.
        Some(unsafe { value.assume_init() })
    }
}

type Fields<'a> = &'a [&'a [fn() -> HostType]];

impl Shape {
    fn record(kind: Kind, variants: Fields, visit: unsafe fn(*const (), Visitor)) -> Self {
        let variants = variants
            .iter()
            .map(|fields| fields.iter().map(|field| field()).collect())
            .collect();
        Self::Record {
            kind,
            variants,
            visit,
            build: None,
        }
    }
}

impl HostType {
    pub(crate) fn new<T>(shape: Shape) -> Self {
        Self {
            ty: TypeRef::of::<T>(),
            shape,
        }
    }

    pub(crate) fn part<T: Reflect<D>, D>() -> Arc<Self> {
        Arc::new(T::reflect())
    }

    pub(crate) fn record<T, V: Fn(&T, Visitor)>(kind: Kind, variants: Fields, _visit: V) -> Self {
        unsafe fn visit<T, V: Fn(&T, Visitor)>(value: *const (), visitor: Visitor) {
            // SAFETY: the caller passes the address of a `T`.
            V::CONJURED(unsafe { &*value.cast::<T>() }, visitor);
        }
        Self::new::<T>(Shape::record(kind, variants, visit::<T, V>))
    }

    #[doc(hidden)]
    pub fn with_variants<T, B: Fn(usize, &mut Supply) -> Option<T>>(mut self, _build: B) -> Self {
        if let Shape::Record { build, .. } = &mut self.shape {
            *build = Some(|variant, fields, lend| {
                if let Some(value) = B::CONJURED(variant, fields) {
                    lend(address(&value));
                }
            });
        }
        self
    }

    pub(crate) fn core<T, V: Fn(&T, Visitor)>(core: Core, variants: Fields, visit: V) -> Self {
        Self::record(Kind::Core(core), variants, visit)
    }

    #[doc(hidden)]
    pub fn of_user<T, V: Fn(&T, Visitor)>(
        definition: &'static Definition,
        [implements_deref, implements_drop, implements_copy]: [bool; 3],
        variants: Fields,
        visit: V,
    ) -> Self {
        let host = TypeRef::of::<T>();
        let user = UserType {
            definition,
            host,
            implements_deref,
            implements_drop,
            implements_copy,
        };
        Self::record(Kind::User(user.interned()), variants, visit)
    }

    fn parts(&self) -> Vec<&HostType> {
        match &self.shape {
            Shape::Opaque | Shape::Scalar(_) => Vec::new(),
            Shape::Array(part, _)
            | Shape::Reference(part)
            | Shape::Slice(part, _)
            | Shape::Pointer(part) => vec![part],
            Shape::Record { variants, .. } => variants.iter().flatten().collect(),
        }
    }

    /// Its shape, or that of its elements.
    pub(crate) fn innermost(&self) -> &Shape {
        match &self.shape {
            Shape::Array(element, _) => element.innermost(),
            shape => shape,
        }
    }

    fn is_complete(&self) -> bool {
        !matches!(self.shape, Shape::Opaque) && self.parts().into_iter().all(Self::is_complete)
    }
}

/// The types that a kernel has met so far, to fill in those that generic code could not describe.
#[derive(Default)]
pub struct TypeTable {
    known: FxHashMap<TypeId, HostType>,
    /// The types being laid out, outermost first.
    open: RefCell<Vec<Name>>,
}

/// Marks a type as being laid out, until it is dropped.
pub struct Open<'a>(&'a TypeTable);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.open.borrow_mut().pop();
    }
}

impl TypeTable {
    /// Gives `None` for a type that is reached from inside itself.
    pub fn enter(&self, name: Name) -> Option<Open<'_>> {
        let mut open = self.open.borrow_mut();
        (!open.contains(&name))
            .then(|| open.push(name))
            .map(|()| Open(self))
    }

    pub fn learn(&mut self, host: &HostType) {
        if !matches!(host.shape, Shape::Opaque | Shape::Scalar(_))
            && self
                .known
                .get(&host.ty.id)
                .is_none_or(|known| !known.is_complete())
        {
            self.known.insert(host.ty.id, host.clone());
            host.parts().into_iter().for_each(|part| self.learn(part));
        }
    }

    /// The same type, with its outermost layer filled in if that is possible.
    pub fn resolve(&self, host: &HostType) -> HostType {
        if let Shape::Opaque = host.shape {
            self.identified(host.ty)
        } else {
            host.clone()
        }
    }

    /// As much of a type as is known.
    pub fn identified(&self, ty: TypeRef) -> HostType {
        let known = || {
            registry()
                .described(ty.id)
                .or_else(|| self.known.get(&ty.id).cloned())
        };
        let shape = match ty.term().scalar() {
            Some(scalar) => Some(Shape::Scalar(scalar)),
            None => known()
                .map(|known| known.shape)
                .or_else(|| self.array(ty.term())),
        };
        HostType {
            ty,
            shape: shape.unwrap_or(Shape::Opaque),
        }
    }

    /// The part of a type whose `Drop` may be the user's.
    pub fn dropped_part(&self, host: &HostType) -> Option<Name> {
        let host = Some(host)
            .filter(|host| host.ty.needs_drop)
            .map(|host| self.resolve(host))?;
        match &host.shape {
            Shape::Record {
                kind: Kind::User(user),
                ..
            } if user.implements_drop => Some(host.ty.name),
            Shape::Opaque => {
                Some(host.ty.name).filter(|name| !name.contains("core::array::iter::IntoIter"))
            }
            _ => host
                .parts()
                .into_iter()
                .find_map(|part| self.dropped_part(part)),
        }
    }

    fn array(&self, ty: Ty) -> Option<Shape> {
        let Outline::Array(element, length) = ty.outline else {
            return None;
        };
        Some(Shape::Array(Arc::new(self.named(element)?), length))
    }

    /// Finds a type by its name alone, unless several have that name.
    pub fn named(&self, ty: Ty) -> Option<HostType> {
        let name = ty.text;
        let unidentified = |size, align, shape| HostType {
            ty: TypeRef {
                name,
                size,
                align,
                ..TypeRef::of::<()>()
            },
            shape,
        };
        if let Some(scalar) = ty.scalar().filter(|scalar| *scalar != Scalar::Str) {
            return Some(unidentified(
                scalar.size(),
                scalar.size(),
                Shape::Scalar(scalar),
            ));
        }
        if let Some(Shape::Array(element, length)) = self.array(ty) {
            return Some(unidentified(
                element.ty.size * length,
                element.ty.align,
                Shape::Array(element, length),
            ));
        }
        let mut found = self
            .known
            .values()
            .filter(|host| host.ty.name == name)
            .chain(registry().named(name));
        let first = found.next()?;
        found
            .all(|other| other.ty == first.ty)
            .then(|| first.clone())
    }
}
