//! Converts a buffer's elements between the host's layout and the device's.
//!
//! The host copies only a value's fields, and never its padding. On the way back it checks each
//! `bool`, `char` and tag, and has Rust build the value from its fields. So no bytes from the device
//! are ever taken for a value that they may not be.

use super::{Element, Encoding, HostType, Kind, Scalar, Shape, Supply, Type};
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::sync::{LazyLock, PoisonError, RwLock};

/// How a buffer holds a type whose bytes cannot simply be copied.
pub struct Codec(Encoding);

/// Why some bytes are not a value.
pub struct Invalid {
    /// The number of the element.
    pub index: usize,
    /// The way to the part that is at fault, as in `.flags[2]`.
    pub path: String,
    /// What that holds, as in "7, which is not a `bool`".
    pub problem: String,
}

impl Invalid {
    #[cold]
    fn new(problem: std::fmt::Arguments) -> Box<Self> {
        Box::new(Self {
            index: 0,
            path: String::new(),
            problem: problem.to_string(),
        })
    }

    #[cold]
    fn inside(mut self: Box<Self>, step: std::fmt::Arguments) -> Box<Self> {
        self.path = format!("{step}{}", self.path);
        self
    }
}

impl Codec {
    /// The codec of `T`, or `None` if it needs none: it lies as on the host, with no padding, and
    /// any bytes are a value.
    ///
    /// # Errors
    /// What it holds that a buffer cannot.
    pub fn of<T: Element>() -> Result<Option<&'static Self>, String> {
        Self::find(TypeId::of::<T>(), Encoding::of::<T>)
    }

    fn find(id: TypeId, encoding: fn() -> Encoding) -> Result<Option<&'static Self>, String> {
        type Codecs = FxHashMap<TypeId, Option<&'static Codec>>;
        static CODECS: LazyLock<RwLock<Codecs>> = LazyLock::new(RwLock::default);
        if let Some(codec) = (CODECS.read().unwrap_or_else(PoisonError::into_inner)).get(&id) {
            return Ok(*codec);
        }
        let encoding = encoding();
        let is_plain = is_verbatim(&encoding.layout) && !encoding.layout.has_invalid_bits();
        if let Some(obstacle) = obstacle(&encoding.host, is_plain) {
            return Err(obstacle);
        }
        let mut codecs = CODECS.write().unwrap_or_else(PoisonError::into_inner);
        let codec = || (!is_plain).then(|| &*Box::leak(Box::new(Self(encoding))));
        Ok(*codecs.entry(id).or_insert_with(codec))
    }

    /// How many bytes an element takes on the device.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// Whether the host's bytes are the device's, so that only the way back needs the codec.
    pub fn is_verbatim(&self) -> bool {
        is_verbatim(&self.0.layout)
    }

    /// Writes `values` over `bytes`, and leaves what belongs to no field as it is.
    ///
    /// # Panics
    /// If this is not the codec of `T`, or there are too few bytes.
    pub fn encode<T>(&self, values: &[T], bytes: &mut [u8]) {
        for (index, value) in values.iter().enumerate() {
            let is_ours = self.0.encode(value, &mut bytes[index * self.size()..]);
            assert!(is_ours, "a buffer has the codec of its own type");
        }
    }

    /// Writes the first `length` values of `bytes` in the host's layout.
    ///
    /// # Errors
    /// At the first that is not valid. What has been written by then is valid.
    ///
    /// # Safety
    /// `to` has room for so many values of this codec's type.
    pub unsafe fn decode(
        &self,
        bytes: &[u8],
        to: *mut u8,
        length: usize,
    ) -> Result<(), Box<Invalid>> {
        // SAFETY: the caller vouches for it.
        unsafe { decode_each(&self.0.host, &self.0.layout, bytes, to, length) }
    }
}

fn is_verbatim(layout: &Type) -> bool {
    layout.lies_as_on_host() && !layout.has_padding()
}

/// The first part of a type that a buffer cannot hold, with the reason.
fn obstacle(host: &HostType, is_plain: bool) -> Option<String> {
    let reason = match &host.shape {
        Shape::Scalar(_) => return None,
        Shape::Array(element, _) => return obstacle(element, is_plain),
        Shape::Record { variants, .. } if variants.is_empty() => "has no values",
        // Zeros or a race could give a mask of lanes, say, that its `unsafe` code has ruled out.
        Shape::Record { kind, .. } if kind.guards_fields() => "only its own functions may make",
        Shape::Record { build: None, .. } if !is_plain => "cannot be built from its fields",
        Shape::Record { variants, .. } => {
            let mut fields = variants.iter().flatten();
            return fields.find_map(|field| obstacle(field, is_plain));
        }
        _ => "is a pointer",
    };
    let name = crate::name::short(host.ty.name);
    Some(format!("`{name}`, which {reason}"))
}

/// Reads a value in the device's `layout`, and writes it in the host's.
///
/// # Safety
/// `to` has room for a value of the type `host`.
unsafe fn decode(
    host: &HostType,
    layout: &Type,
    bytes: &[u8],
    to: *mut u8,
) -> Result<(), Box<Invalid>> {
    let word = || u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    match (&host.shape, layout) {
        (Shape::Scalar(Scalar::Bool), _) if bytes[0] > 1 => Err(Invalid::new(format_args!(
            "{}, which is not a `bool`",
            bytes[0]
        ))),
        (Shape::Scalar(Scalar::Char), _) if char::from_u32(word()).is_none() => Err(Invalid::new(
            format_args!("{:#x}, which is not a `char`", word()),
        )),
        (Shape::Scalar(scalar), _) => {
            let bytes = &bytes[..scalar.size() as usize];
            // SAFETY: they are a valid scalar, which has the same size on the host.
            unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            Ok(())
        }
        (Shape::Array(element, length), Type::Array(layout, _)) => {
            // SAFETY: an array is its elements.
            let result = unsafe { decode_each(element, layout, bytes, to, *length as usize) };
            result.map_err(|invalid| {
                let index = invalid.index;
                invalid.inside(format_args!("[{index}]"))
            })
        }
        (Shape::Record { kind, .. }, Type::Record(record)) if kind.is_enum() => {
            let variant = word() as usize;
            let Some((offset, payload)) = record.fields.get(variant + 1) else {
                let name = kind.describe();
                let count = record.fields.len() - 1;
                return Err(Invalid::new(format_args!(
                    "the tag {variant}, and {name} has {count} variants"
                )));
            };
            // SAFETY: the caller vouches for it.
            unsafe { build(host, variant, payload, &bytes[*offset as usize..], to) }
        }
        // SAFETY: the caller vouches for it.
        _ => unsafe { build(host, 0, layout, bytes, to) },
    }
}

/// Like [`decode`], for `length` values in a row.
///
/// # Safety
/// `to` has room for them.
unsafe fn decode_each(
    host: &HostType,
    layout: &Type,
    bytes: &[u8],
    to: *mut u8,
    length: usize,
) -> Result<(), Box<Invalid>> {
    let size = layout.size() as usize;
    let bytes = &bytes[..length * size];
    let are_valid_scalars = match layout.innermost() {
        Type::Scalar(Scalar::Bool) => bytes.iter().fold(0, |all, byte| all | byte) <= 1,
        Type::Scalar(scalar) => *scalar != Scalar::Char,
        _ => false,
    };
    if are_valid_scalars {
        // SAFETY: scalars lie as on the host.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        return Ok(());
    }
    for index in 0..length {
        let to = to.wrapping_add(index * host.ty.size as usize);
        // SAFETY: it is one of the values.
        if let Err(mut invalid) = unsafe { decode(host, layout, &bytes[index * size..], to) } {
            invalid.index = index;
            return Err(invalid);
        }
    }
    Ok(())
}

/// Like [`decode`], for the fields of a struct, a tuple or one variant.
///
/// # Safety
/// As there.
unsafe fn build(
    host: &HostType,
    variant: usize,
    layout: &Type,
    bytes: &[u8],
    to: *mut u8,
) -> Result<(), Box<Invalid>> {
    let (
        Shape::Record {
            kind,
            variants,
            build: Some(builder),
            ..
        },
        Type::Record(record),
    ) = (&host.shape, layout)
    else {
        unreachable!("a type with an obstacle has no codec");
    };
    let mut fields = variants[variant].iter().zip(&record.fields).enumerate();
    let mut invalid = None;
    let mut fill = |id, at: *mut ()| {
        let Some((index, (field, (offset, layout)))) = fields.next() else {
            return false;
        };
        if field.ty.id != id {
            return false;
        }
        // SAFETY: `at` has room for a value of this type.
        let result = unsafe { decode(field, layout, &bytes[*offset as usize..], at.cast()) };
        let step = |invalid: Box<Invalid>| {
            invalid.inside(format_args!(".{}", field_name(kind, variant, index)))
        };
        invalid = result.err().map(step);
        invalid.is_none()
    };
    let mut is_built = false;
    // SAFETY: `fill` gives `true` only once it has written a value of the type that is asked for.
    builder(
        variant,
        &mut unsafe { Supply::new(&mut fill) },
        &mut |value| {
            // SAFETY: it is a value of the type `host`, which is `Copy`.
            unsafe { to.copy_from_nonoverlapping(value.cast(), host.ty.size as usize) };
            is_built = true;
        },
    );
    if is_built {
        return Ok(());
    }
    let name = kind.describe();
    Err(invalid.unwrap_or_else(|| Invalid::new(format_args!("what {name} cannot"))))
}

/// A field's name or number, after that of its variant if it has one.
fn field_name(kind: &Kind, variant: usize, index: usize) -> String {
    let Some(definition) = kind.definition() else {
        return index.to_string();
    };
    let variant = &definition.variants[variant];
    if definition.is_enum {
        format!("{}.{}", variant.name, variant.fields[index])
    } else {
        variant.fields[index].to_owned()
    }
}
