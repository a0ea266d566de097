//! Converts a buffer's elements between the host's layout and the device's.
//!
//! The host copies only a value's fields, and never its padding. On the way back it checks each
//! `bool`, `char` and tag, and has Rust build the value from its fields. So no bytes from the device
//! are ever taken for a value that they may not be.

use super::{Element, Encoding, HostType, Kind, Scalar, Shape, Supply, Type};
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::mem::MaybeUninit;
use std::sync::{LazyLock, PoisonError, RwLock};

/// How a buffer holds a type whose bytes cannot simply be copied.
pub struct Codec(Encoding);

/// Why some bytes are not a value.
pub struct Invalid {
    /// The way to the part that is at fault, as in `.flags[2]`.
    pub path: String,
    /// What that holds, as in "7, which is not a `bool`".
    pub problem: String,
}

impl Invalid {
    #[cold]
    fn new(problem: std::fmt::Arguments) -> Box<Self> {
        Box::new(Self {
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
        let layout = &encoding.layout;
        let is_plain =
            layout.lies_as_on_host() && !layout.has_padding() && !layout.has_invalid_bits();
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

    /// The value at the start of `bytes`.
    ///
    /// # Errors
    /// If they hold none.
    ///
    /// # Panics
    /// As for [`Self::encode`].
    pub fn decode<T>(&self, bytes: &[u8]) -> Result<T, Box<Invalid>> {
        let Encoding { host, layout, .. } = &self.0;
        assert!(
            host.ty.id == typeid::of::<T>(),
            "a buffer has the codec of its own type"
        );
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: `host` describes `T`, so `decode` has written one unless it fails.
        unsafe {
            decode(host, layout, bytes, value.as_mut_ptr().cast()).map(|()| value.assume_init())
        }
    }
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
            (0..*length).try_for_each(|index| {
                let bytes = &bytes[(index * layout.size()) as usize..];
                // SAFETY: the element is inside the array.
                unsafe {
                    decode(
                        element,
                        layout,
                        bytes,
                        to.add((index * element.ty.size) as usize),
                    )
                }
                .map_err(|invalid| invalid.inside(format_args!("[{index}]")))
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
