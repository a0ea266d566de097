//! Types as device memory holds them.
//!
//! Every aggregate is laid out as in C, so a `#[repr(C)]` struct is as on the host. An enum's variants lie side by side.

use super::{Core, HostType, Kind, Scalar, Shape, TypeRef, TypeTable};
use crate::name::{self, Name, Outline};
use std::sync::Arc;

#[derive(Clone, PartialEq, Eq)]
pub enum Type {
    /// Nothing has shown what it is. It takes no room, and nothing can be stored in it.
    Unknown,
    Scalar(Scalar),
    Array(Arc<Type>, u64),
    Record(Arc<RecordType>),
    Pointer(Arc<PointerType>),
    Function(Arc<TypeRef>),
}

#[derive(PartialEq, Eq)]
pub struct RecordType {
    pub kind: Kind,
    /// With their offsets.
    pub fields: Vec<(u64, Type)>,
    size: u64,
    align: u64,
}

#[derive(PartialEq, Eq)]
pub struct PointerType {
    /// For a slice, its element.
    pub pointee: Type,
    pub is_slice: bool,
    pub kind: PointerKind,
    pub space: Space,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PointerKind {
    Raw,
    Shared,
    Mutable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// It may be any of the others.
    Generic,
    Global,
    Shared,
    Local,
}

impl Space {
    pub fn llvm(self) -> &'static str {
        match self {
            Self::Generic | Self::Local => "ptr",
            Self::Global => "ptr addrspace(1)",
            Self::Shared => "ptr addrspace(3)",
        }
    }
}

impl PointerKind {
    pub fn reference(mutable: bool) -> Self {
        if mutable { Self::Mutable } else { Self::Shared }
    }
}

impl Type {
    pub fn record(kind: Kind, types: impl IntoIterator<Item = Type>) -> Self {
        let declared = match &kind {
            Kind::User(user) => user.host.align,
            _ => 1,
        };
        let (mut fields, mut end, mut align) = (Vec::new(), 0u64, declared);
        for ty in types {
            let offset = end.next_multiple_of(ty.align());
            (end, align) = (offset + ty.size(), align.max(ty.align()));
            fields.push((offset, ty));
        }
        Self::Record(Arc::new(RecordType { kind, fields, size: end.next_multiple_of(align), align }))
    }

    pub fn tuple(types: impl IntoIterator<Item = Type>) -> Self {
        Self::record(Kind::Tuple, types)
    }

    fn variants(kind: Kind, variants: impl IntoIterator<Item = Type>) -> Self {
        Self::record(kind, [Self::Scalar(Scalar::U32)].into_iter().chain(variants))
    }

    pub fn pointer(pointee: Type, is_slice: bool, kind: PointerKind, space: Space) -> Self {
        Self::Pointer(Arc::new(PointerType { pointee, is_slice, kind, space }))
    }

    pub fn of(host: &HostType, table: &TypeTable) -> Self {
        // A type can hold a pointer to itself.
        let Some(_nested) = table.enter(host.ty.name) else { return Self::Unknown };
        let reference = |pointee, is_slice| {
            let kind = PointerKind::reference(host.ty.name.starts_with("&mut "));
            Self::pointer(Self::of(pointee, table), is_slice, kind, Space::Generic)
        };
        match &table.resolve(host).shape {
            Shape::Opaque => Self::named(host.ty.name, table),
            Shape::Scalar(scalar) => Self::Scalar(*scalar),
            Shape::Array(element, length) => Self::Array(Arc::new(Self::of(element, table)), *length),
            Shape::Reference(pointee) => reference(pointee, false),
            Shape::Slice(element, _) => reference(element, true),
            Shape::Pointer(pointee) => Self::pointer(Self::of(pointee, table), false, PointerKind::Raw, Space::Generic),
            Shape::Record { kind, variants, .. } => {
                let mut variants = variants.iter().map(|fields| fields.iter().map(|field| Self::of(field, table)));
                if kind.is_enum() {
                    Self::variants(kind.clone(), variants.map(Self::tuple))
                } else {
                    Self::record(kind.clone(), variants.next().into_iter().flatten())
                }
            }
        }
    }

    /// As much of a type as its name shows.
    pub fn named(name: Name, table: &TypeTable) -> Self {
        let named = |name| Self::named(name, table);
        let pointer = |pointee, kind| match name::outline(pointee) {
            Outline::Slice(element) => Self::pointer(named(element), true, kind, Space::Generic),
            _ => Self::pointer(named(pointee), false, kind, Space::Generic),
        };
        match name::outline(name) {
            Outline::Scalar(scalar) => Self::Scalar(scalar),
            Outline::Reference { mutable, pointee } => pointer(pointee, PointerKind::reference(mutable)),
            Outline::Pointer(pointee) => pointer(pointee, PointerKind::Raw),
            Outline::Tuple(items) => Self::tuple(items.into_iter().map(named)),
            Outline::Array(element, length) => Self::Array(Arc::new(named(element)), length),
            Outline::Slice(_) | Outline::Named => {
                let (path, arguments) = name::arguments(name);
                let payloads = arguments.into_iter().map(|argument| Self::tuple([named(argument)]));
                match path {
                    "core::option::Option" => {
                        Self::variants(Kind::Core(Core::Option), [Self::tuple([])].into_iter().chain(payloads))
                    }
                    "core::result::Result" => Self::variants(Kind::Core(Core::Result), payloads),
                    _ => table.named(name).map_or(Self::Unknown, |host| Self::of(&host, table)),
                }
            }
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Unknown | Self::Function(_) => 0,
            Self::Scalar(scalar) => scalar.size(),
            Self::Array(element, length) => element.size().saturating_mul(*length),
            Self::Record(record) => record.size,
            Self::Pointer(pointer) => {
                if pointer.is_slice {
                    16
                } else {
                    8
                }
            }
        }
    }

    pub fn align(&self) -> u64 {
        match self {
            Self::Unknown | Self::Function(_) => 1,
            Self::Scalar(scalar) => scalar.size(),
            Self::Array(element, _) => element.align(),
            Self::Record(record) => record.align,
            Self::Pointer(_) => 8,
        }
    }

    /// Whether this type or any that it holds in place passes `test`.
    pub fn any(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element, _) => element.any(test),
                Self::Record(record) => record.fields.iter().any(|(_, field)| field.any(test)),
                _ => false,
            }
    }

    pub fn is_complete(&self) -> bool {
        !self.any(&|ty| *ty == Self::Unknown)
    }

    /// Whether it is complete, and so is all that it points at.
    pub fn is_described(&self) -> bool {
        !self.any(&|ty| *ty == Self::Unknown || matches!(ty, Self::Pointer(pointer) if !pointer.pointee.is_described()))
    }

    /// Whether it holds a function or a closure, or a reference to one.
    pub fn holds_function(&self) -> bool {
        self.any(&|ty| match ty {
            Self::Record(record) => matches!(record.kind, Kind::Closure(..)),
            Self::Pointer(pointer) => pointer.pointee.holds_function(),
            _ => matches!(ty, Self::Function(_)),
        })
    }

    /// Whether it is a struct with no fields.
    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Record(record) if record.fields.is_empty()) || matches!(self, Self::Function(_))
    }

    /// Whether its bytes are those that the host would have. rustc does not reorder fields that are all alike.
    pub fn lies_as_on_host(&self) -> bool {
        !self.any(&|ty| match ty {
            Self::Scalar(scalar) => *scalar == Scalar::Str,
            Self::Pointer(pointer) => pointer.is_slice,
            Self::Record(record) => {
                let mut sized = record.fields.iter().map(|(_, field)| field).filter(|field| field.size() > 0);
                let alike = sized.next().is_none_or(|first| sized.all(|field| field == first));
                match &record.kind {
                    Kind::Iterator(_) | Kind::Closure(..) => true,
                    kind if kind.is_enum() => true,
                    Kind::User(user) => user.host.size != record.size || !(alike || user.definition.is_ordered),
                    _ => !alike,
                }
            }
            _ => false,
        })
    }

    /// The same type, or for an array the innermost element.
    pub fn innermost(&self) -> &Self {
        if let Self::Array(element, _) = self { element.innermost() } else { self }
    }

    /// Whether memory that was written as one can be read as the other, which shows more or less of the same type.
    /// Arrays may differ in length, as the bases of slices do.
    pub fn lies_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            (Self::Array(own, _), Self::Array(other, _)) => own.lies_like(other),
            (Self::Record(own), Self::Record(other)) => {
                own.size == other.size
                    && own
                        .fields
                        .iter()
                        .zip(&other.fields)
                        .all(|(own, other)| own.0 == other.0 && own.1.lies_like(&other.1))
            }
            _ => self.size() == other.size(),
        }
    }

    /// What two values of one type show of it between them.
    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Unknown, _) => other.clone(),
            (Self::Array(element, length), Self::Array(other, _)) => Self::Array(Arc::new(element.or(other)), *length),
            (Self::Pointer(own), Self::Pointer(other)) => {
                Self::pointer(own.pointee.or(&other.pointee), own.is_slice, own.kind, own.space)
            }
            (Self::Record(own), Self::Record(other)) if own.fields.len() == other.fields.len() => Self::record(
                own.kind.clone(),
                own.fields.iter().zip(&other.fields).map(|((_, own), (_, other))| own.or(other)),
            ),
            _ => self.clone(),
        }
    }

    /// The one number type that fills it without gaps, if there is one.
    pub fn lane(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar).filter(|scalar| *scalar != Scalar::Bool),
            Self::Array(element, _) => element.lane(),
            Self::Record(record) if record.size == record.fields.iter().map(|(_, field)| field.size()).sum() => {
                let lane = record.fields.first()?.1.lane()?;
                record.fields.iter().all(|(_, field)| field.lane() == Some(lane)).then_some(lane)
            }
            _ => None,
        }
    }

    /// The same type, for a value that comes from the host, whose pointers can only be into global memory.
    pub fn with_global_pointers(&self) -> Self {
        match self {
            Self::Pointer(pointer) => {
                Self::pointer(pointer.pointee.clone(), pointer.is_slice, pointer.kind, Space::Global)
            }
            Self::Array(element, length) => Self::Array(Arc::new(element.with_global_pointers()), *length),
            Self::Record(record) => {
                Self::record(record.kind.clone(), record.fields.iter().map(|(_, field)| field.with_global_pointers()))
            }
            other => other.clone(),
        }
    }

    /// Whether rustc could have called this type `name`.
    pub fn answers_to(&self, name: Name) -> bool {
        let points = |pointer: &PointerType, pointee| match (name::outline(pointee), &pointer.pointee) {
            (Outline::Slice(element), ty) if pointer.is_slice => ty.answers_to(element),
            (_, ty) => !pointer.is_slice && ty.answers_to(pointee),
        };
        match (self, name::outline(name)) {
            (Self::Unknown, _) => true,
            (Self::Scalar(own), Outline::Scalar(other)) => *own == other,
            (Self::Array(element, own), Outline::Array(other, length)) => *own == length && element.answers_to(other),
            (Self::Pointer(pointer), Outline::Reference { pointee, .. }) => {
                pointer.kind != PointerKind::Raw && points(pointer, pointee)
            }
            (Self::Pointer(pointer), Outline::Pointer(pointee)) => {
                pointer.kind == PointerKind::Raw && points(pointer, pointee)
            }
            (Self::Function(function), _) => name::agree(function.name, name),
            (Self::Record(record), Outline::Tuple(items)) => {
                let fields = record.fields.iter().map(|(_, field)| field);
                record.kind == Kind::Tuple
                    && fields.len() == items.len()
                    && fields.zip(items).all(|(field, item)| field.answers_to(item))
            }
            (Self::Record(record), Outline::Named) => match &record.kind {
                Kind::User(user) => name::agree(user.host.name, name),
                Kind::Core(core) => {
                    let (path, arguments) = name::arguments(name);
                    let parts = record.fields.iter().map(|(_, field)| field).skip(usize::from(record.kind.is_enum()));
                    let parts = parts.filter_map(|part| match part {
                        Self::Record(variant) if record.kind.is_enum() => {
                            variant.fields.first().map(|(_, payload)| payload)
                        }
                        part => Some(part),
                    });
                    path.starts_with("core::")
                        && path.ends_with(core.name())
                        && parts.zip(arguments).all(|(part, name)| part.answers_to(name))
                }
                Kind::Iterator(adapter) => adapter.answers_to(name::arguments(name).0),
                Kind::Closure(..) => name.ends_with("{{closure}}"),
                Kind::Tuple | Kind::Array => false,
            },
            _ => false,
        }
    }
}
