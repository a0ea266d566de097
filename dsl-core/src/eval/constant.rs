//! Known values: literals, the host's constants, and `#[comptime]` arguments.

use super::{Address, Evaluator, Flow, Place, Value};
use crate::ir::{Num, Operand};
use crate::name::{self, Outline};
use crate::probe::{Fact, Instance};
use crate::types::{Core, HostType, Kind, PointerKind, Scalar, Shape, Space, Type};
use std::sync::Arc;
use warpsmith_tree::{FactIndex, Literal, LiteralType};

/// How many references deep a constant can be. One that leads back to itself has no end.
const MAX_REFERENCES: usize = 64;

/// The numbers in a constant, and behind its references.
fn numbers(value: &Value) -> Vec<Num> {
    match value {
        Value::Num(num) => vec![*num],
        Value::Record(record) => record.fields.iter().flat_map(numbers).collect(),
        Value::Pointer(pointer) => match pointer.place.base() {
            Place::Constant(whole, _) => numbers(whole),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Whether a constant has any number or pointer, apart from the tags of enums.
fn holds_data(value: &Value) -> bool {
    match value {
        Value::Record(record) => record
            .fields
            .iter()
            .skip(record.kind.is_enum().into())
            .any(holds_data),
        _ => matches!(value, Value::Num(_) | Value::Pointer(_)),
    }
}

impl Evaluator<'_> {
    pub(super) fn literal(&mut self, literal: &Literal, ty: &LiteralType) -> Flow<Value> {
        let named = |index| &self.instance().ty(index).term().outline;
        let ty = match (ty, literal) {
            (LiteralType::Evident, _) => None,
            (LiteralType::Suffix(suffix), _) => Scalar::named(suffix),
            (LiteralType::Inferred(index), _) => self.instance().ty(*index).term().scalar(),
            (LiteralType::CastTo(index), Literal::Float(_)) => {
                Some(if matches!(named(*index), Outline::Scalar(Scalar::F32)) {
                    Scalar::F32
                } else {
                    Scalar::F64
                })
            }
            (LiteralType::CastTo(index), _) => Some(match named(*index) {
                Outline::Scalar(ty) if ty.is_integer() => *ty,
                Outline::Scalar(Scalar::Char) => Scalar::U8,
                Outline::Pointer(_) => Scalar::Usize,
                _ => Scalar::I32,
            }),
        };
        self.literal_of(literal, ty)
    }

    pub(super) fn literal_of(&mut self, literal: &Literal, ty: Option<Scalar>) -> Flow<Value> {
        let num = match (literal, ty) {
            (Literal::Bool(value), _) => Some(Num::bool(*value)),
            (Literal::Char(value), _) => Some(Num::new(Scalar::Char, u32::from(*value).into())),
            (Literal::Str(text), _) => Some(self.string(text)),
            (Literal::Bytes(bytes), _) => {
                let bytes = bytes
                    .iter()
                    .map(|byte| Num::new(Scalar::U8, (*byte).into()).into())
                    .collect();
                return Ok(Value::pointer(
                    Place::constant(Value::record(Kind::Array, bytes)),
                    PointerKind::Shared,
                ));
            }
            (Literal::Integer(bits), Some(ty)) => Some(Num::new(ty, *bits)),
            (Literal::Float(digits), Some(Scalar::F32)) => digits
                .parse::<f32>()
                .ok()
                .map(|value| Num::float(Scalar::F32, value.into())),
            (Literal::Float(digits), Some(ty)) => {
                digits.parse().ok().map(|value| Num::float(ty, value))
            }
            _ => None,
        };
        num.map_or_else(|| self.bug("a literal has no type"), |num| Ok(num.into()))
    }

    pub(super) fn constant(&mut self, index: FactIndex) -> Flow<Value> {
        let instance = self.instance();
        let key = (std::ptr::from_ref(instance).addr(), index);
        if let Some(value) = self.reports.constants.get(&key) {
            return Ok(value.clone());
        }
        let value = self.read_constant(instance, index)?;
        // A constant may be made from the size of a closure, which is not the same for a probe's
        // copy.
        if name::has_closure(instance.item.name) {
            for twin in instance.twins() {
                if numbers(&self.read_constant(twin, index)?) != numbers(&value) {
                    return self.closure_size();
                }
            }
        } else if let Fact::Constant(describe, _) = instance.fact(index)
            && name::has_closure(describe().ty.name)
            && holds_data(&value)
        {
            return self.closure_size();
        }
        self.reports.constants.insert(key, value.clone());
        Ok(value)
    }

    /// Whether a constant has the same numbers in two instances of one function.
    pub(super) fn is_same_constant(&mut self, instances: [&Instance; 2], index: FactIndex) -> bool {
        let [a, b] = instances.map(|instance| {
            self.read_constant(instance, index)
                .ok()
                .map(|value| numbers(&value))
        });
        a == b
    }

    fn read_constant(&mut self, instance: &Instance, index: FactIndex) -> Flow<Value> {
        let Fact::Constant(describe, lend) = instance.fact(index) else {
            return self.bug("a fact is not a constant");
        };
        let host = self.learn(&describe());
        // The host would run it after lending the value. An enum may be a variant that has none.
        let dropped = self.lessons.types.dropped_part(&host);
        let is_choice = match host.innermost() {
            Shape::Record { kind, .. } => kind.is_enum() && !kind.implements_drop(),
            _ => false,
        };
        if let Some(part) = dropped.filter(|_| !is_choice) {
            return self.has_drop(part);
        }
        let mut result = None;
        lend(&mut |address| {
            // SAFETY: the probe lends the address of a value of the type that it describes.
            let value = unsafe { self.read_host(&host, address, 0) };
            value
                .iter()
                .for_each(|value| self.note_constant(value, address, host.ty.size));
            result = Some(value);
        });
        let value = result.unwrap_or_else(|| self.bug("a constant has no value"))?;
        match dropped {
            Some(part) if value.has_drop() => self.has_drop(part),
            _ => Ok(value),
        }
    }

    /// # Safety
    /// `address` is that of a value of the type `host`, which is behind `depth` references.
    unsafe fn read_host(
        &mut self,
        host: &HostType,
        address: *const (),
        depth: usize,
    ) -> Flow<Value> {
        if depth > MAX_REFERENCES {
            return self.refuse(format!(
                "this constant refers to itself, or is over {MAX_REFERENCES} references deep\n  \
                 help: put its parts in an array, and link them by index"
            ));
        }
        let host = self.lessons.types.resolve(host);
        let reference = |place| Value::pointer(place, PointerKind::Shared);
        // SAFETY: each arm reads what `host` says is at `address`, and passes on the addresses of
        // its parts.
        unsafe {
            Ok(match &host.shape {
                // A function item, or a marker.
                Shape::Opaque if host.ty.size == 0 => Value::Function(Arc::new(host.ty)),
                Shape::Opaque => {
                    return self.undescribed(&format!(
                        "a constant of type `{}`",
                        name::short(host.ty.name)
                    ));
                }
                Shape::Scalar(Scalar::Str) => self.string(*address.cast::<&str>()).into(),
                Shape::Scalar(ty) => decode_scalar(
                    *ty,
                    std::slice::from_raw_parts(address.cast(), ty.size() as usize),
                )
                .into(),
                Shape::Array(element, length) => {
                    self.read_host_array(element, address, *length as usize, depth)?
                }
                Shape::Reference(pointee) => {
                    let address = *address.cast::<*const ()>();
                    self.spend(1)?;
                    let value = self.read_host(pointee, address, depth + 1)?;
                    self.note_constant(&value, address, pointee.ty.size);
                    reference(Place::constant(value))
                }
                Shape::Slice(element, parts) => {
                    let (start, length) = parts(address);
                    let array = self.read_host_array(element, start, length, depth + 1)?;
                    self.note_constant(&array, start, element.ty.size * length as u64);
                    let slice = reference(Place::slice(
                        Place::constant(array),
                        Num::usize(0),
                        Num::usize(length as u64),
                    ));
                    slice.completed(&Type::of(&host, &self.lessons.types))
                }
                Shape::Pointer(_) if (*address.cast::<*const ()>()).is_null() => {
                    self.null(&host)?
                }
                Shape::Pointer(_) => {
                    return self.refuse("a constant cannot hold a pointer into host memory");
                }
                Shape::Record {
                    kind: Kind::Core(core @ (Core::Cell | Core::Atomic | Core::MaybeUninit)),
                    ..
                } => {
                    return self.refuse(format!(
                        "device code cannot read a constant or a static that holds this `{}`\n  \
                         help: make it in the function, with `array::from_fn` for many, or take a buffer",
                        core.name()
                    ));
                }
                Shape::Record {
                    variants, visit, ..
                } => {
                    let mut result = None;
                    visit(address, &mut |variant, addresses| {
                        let fields = variants[variant]
                            .iter()
                            .zip(addresses)
                            .map(|(field, address)| self.read_host(field, *address, depth));
                        result = Some((variant, fields.collect::<Flow<Vec<_>>>()));
                    });
                    let Some((variant, fields)) = result else {
                        return self.bug("a constant has no variant");
                    };
                    self.construct(&host, variant, fields?)?
                }
            })
        }
    }

    /// # Safety
    /// `start` is the address of `length` values of the type `element`.
    unsafe fn read_host_array(
        &mut self,
        element: &HostType,
        start: *const (),
        length: usize,
        depth: usize,
    ) -> Flow<Value> {
        self.spend(length as u64)?;
        // SAFETY: each index is inside the array.
        let elements = (0..length).map(|index| unsafe {
            self.read_host(
                element,
                start.byte_add(index * element.ty.size as usize),
                depth,
            )
        });
        Ok(Value::record(Kind::Array, elements.collect::<Flow<_>>()?))
    }

    pub fn null(&mut self, pointer: &HostType) -> Flow<Value> {
        let ty = self.pointee(pointer)?;
        let address = Address::new(Operand::Known(0), Space::Generic, ty.align(), ty);
        Ok(Value::pointer(Place::Memory(address), PointerKind::Raw))
    }

    /// What a raw pointer of this type points at.
    pub fn pointee(&self, pointer: &HostType) -> Flow<Type> {
        match Type::of(pointer, &self.lessons.types) {
            Type::Pointer(pointer) if !pointer.is_slice && pointer.pointee.is_complete() => {
                Ok(pointer.pointee.clone())
            }
            _ => self.undescribed(&format!(
                "what `{}` points at",
                name::short(pointer.ty.name)
            )),
        }
    }

    /// A struct, or one variant of an enum.
    pub fn construct(
        &mut self,
        host: &HostType,
        variant: usize,
        fields: Vec<Value>,
    ) -> Flow<Value> {
        let Shape::Record { kind, variants, .. } = &host.shape else {
            return self.undescribed(&format!("`{}`", name::short(host.ty.name)));
        };
        if kind.implements_drop() {
            self.expect_drops()?;
        }
        if !kind.is_enum() {
            return Ok(Value::record(kind.clone(), fields));
        }
        let absent = |fields: &[HostType]| {
            let ty = |field| {
                if self.in_library() {
                    Type::Unknown
                } else {
                    Type::of(field, &self.lessons.types)
                }
            };
            Value::Absent(Type::tuple(fields.iter().map(ty)))
        };
        let mut payloads: Vec<_> = variants
            .iter()
            .map(|fields| {
                if fields.is_empty() {
                    Value::unit()
                } else {
                    absent(fields)
                }
            })
            .collect();
        payloads[variant] = Value::tuple(fields);
        Ok(Value::variants(kind.clone(), Num::tag(variant), payloads))
    }

    /// Refuses to make a value from bits if it has a `Drop`.
    pub fn check_type(&self, kind: &Kind) -> Flow<()> {
        match kind {
            Kind::User(user) if user.implements_drop => self.has_drop(user.host.name),
            _ => Ok(()),
        }
    }

    fn has_drop<T>(&self, ty: &str) -> Flow<T> {
        self.refuse(format!(
            "`{}` has a `Drop`, so device code can only make one from its fields\n  \
             help: build it in the kernel; write `{{}}` after the name of a unit struct or variant",
            name::short(ty)
        ))
    }

    /// The value that an [`crate::Encoding`] wrote.
    pub(super) fn decode(&mut self, ty: &Type, bytes: &[u8]) -> Flow<Value> {
        Ok(match ty {
            Type::Scalar(ty) => decode_scalar(*ty, bytes).into(),
            Type::Array(element, length) => {
                let elements = (0..*length)
                    .map(|index| self.decode(element, &bytes[(index * element.size()) as usize..]));
                Value::record(Kind::Array, elements.collect::<Flow<_>>()?)
            }
            Type::Record(record) => {
                let fields = record
                    .fields
                    .iter()
                    .map(|(offset, field)| self.decode(field, &bytes[*offset as usize..]));
                Value::record(record.kind.clone(), fields.collect::<Flow<_>>()?)
            }
            _ => return self.refuse("a `#[comptime]` parameter cannot hold a pointer"),
        })
    }
}

fn decode_scalar(ty: Scalar, bytes: &[u8]) -> Num {
    let mut wide = [0; 16];
    let size = ty.size() as usize;
    wide[..size].copy_from_slice(&bytes[..size]);
    Num::new(ty, u128::from_le_bytes(wide))
}
