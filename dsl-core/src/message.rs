//! The messages of `panic!` and `println!`. A kernel sends a message's number and its dynamic
//! values, as 64-bit words.

use crate::Frame;
use crate::linked::Panic;
use crate::types::{Core, Definition, Scalar};
use std::fmt;
use std::fmt::{Debug, Formatter};
use std::sync::Arc;
use warpsmith_tree::Output;

/// How many words one message can carry.
pub const MAX_MESSAGE_WORDS: usize = 64;

/// Shows a value from all its numbers, in the order of its fields. One that is not known is
/// `usize::MAX`.
pub type Printer = fn(&[usize]) -> String;

/// A place in a kernel that panics or prints.
#[derive(Clone)]
pub struct Message {
    /// Where it is, innermost first.
    pub trace: Vec<Frame>,
    /// How many words follow its number.
    pub words: usize,
    /// Where it prints to, or `None` for a panic.
    pub output: Option<Output>,
    pub(crate) text: Text,
    pub(crate) values: Vec<Shown>,
    pub(crate) strings: Arc<[String]>,
}

#[derive(Clone)]
pub(crate) enum Text {
    Plain(String),
    Format(fn(&[Shown]) -> String),
    /// Any panic inside the exported function of this name. Its words say which.
    Linked(&'static str),
}

impl Message {
    /// Its `trace`, after the line of linked code that the words name, if they do.
    pub fn whole_trace(&self, words: &[u64]) -> Vec<Frame> {
        let linked = match self.text {
            Text::Linked(function) => Panic::read(function, words).map(|panic| panic.at),
            _ => None,
        };
        linked.iter().chain(&self.trace).copied().collect()
    }

    /// The text, given the words that the kernel sent. Any that are missing show as `?`.
    pub fn render(&self, words: &[u64]) -> String {
        match &self.text {
            Text::Plain(text) => text.clone(),
            Text::Linked(function) => Panic::read(function, words)
                .map(|panic| panic.text)
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| Panic::UNFORMATTED.to_owned()),
            Text::Format(format) => {
                let mut words = words.iter().copied();
                format(
                    &self
                        .values
                        .iter()
                        .map(|value| value.filled(&mut words, &self.strings))
                        .collect::<Vec<_>>(),
                )
            }
        }
    }
}

/// A device value, which formats as the Rust value would.
#[derive(Clone)]
pub enum Shown {
    /// It is in the next word, or two.
    Pending(Scalar),
    /// With its bits.
    Scalar(Scalar, u128),
    /// A string.
    Text(String),
    /// An aggregate.
    Record(Aggregate, Vec<Shown>),
    /// A slice whose length, which this holds, is dynamic.
    Elided(Box<Shown>),
    /// A value that the device library shows, from these numbers.
    Printed(Printer, Vec<Shown>),
    /// A variant that the value cannot be.
    Absent,
}

/// What an aggregate is, as far as its `Debug` shows.
#[derive(Clone, Copy)]
pub enum Aggregate {
    /// An array or a slice.
    Array,
    /// A tuple.
    Tuple,
    /// One of `core`'s types.
    Core(Core),
    /// A marked struct or enum.
    User(&'static Definition),
}

impl Aggregate {
    fn definition(self) -> Option<&'static Definition> {
        match self {
            Self::Array | Self::Tuple => None,
            Self::Core(core) => Some(core.definition()),
            Self::User(definition) => Some(definition),
        }
    }
}

impl Shown {
    fn filled(&self, words: &mut impl Iterator<Item = u64>, strings: &[String]) -> Self {
        match self {
            Self::Pending(ty) if let Some(low) = words.next() => {
                let high = if ty.bits() == 128 {
                    words.next().unwrap_or(0)
                } else {
                    0
                };
                let bits = u128::from(high) << 64 | u128::from(low);
                Self::Scalar(*ty, ty.wrap(bits)).filled(words, strings)
            }
            Self::Scalar(Scalar::Str, index) => {
                Self::Text(strings.get(*index as usize).cloned().unwrap_or_default())
            }
            Self::Record(kind, fields) => Self::Record(
                *kind,
                fields
                    .iter()
                    .map(|field| field.filled(words, strings))
                    .collect(),
            ),
            Self::Printed(printer, numbers) => Self::Printed(
                *printer,
                numbers
                    .iter()
                    .map(|number| number.filled(words, strings))
                    .collect(),
            ),
            Self::Elided(length) => Self::Elided(Box::new(length.filled(words, strings))),
            other => other.clone(),
        }
    }

    /// As a width or a precision, which `format!` limits.
    pub fn count(&self) -> usize {
        if let Self::Scalar(_, bits) = self {
            (*bits).min(u16::MAX.into()) as usize
        } else {
            0
        }
    }

    fn debug_record(kind: &Aggregate, fields: &[Self], f: &mut Formatter) -> fmt::Result {
        let tuple = |name, fields: &[Self], f: &mut Formatter| {
            fields
                .iter()
                .fold(&mut f.debug_tuple(name), |tuple, field| tuple.field(field))
                .finish()
        };
        let (variant, fields) = match (kind, kind.definition(), fields) {
            (Aggregate::Array, ..) => return f.debug_list().entries(fields).finish(),
            (_, None, []) => return f.pad("()"),
            (_, None, _) => return tuple("", fields, f),
            (Aggregate::Core(core), Some(definition), _) if core.name().starts_with("Range") => {
                let bound = |name, f: &mut Formatter| {
                    let at = definition.variants[0]
                        .fields
                        .iter()
                        .position(|field| *field == name);
                    at.map_or(Ok(()), |at| fields[at].fmt(f))
                };
                bound("start", f)?;
                f.write_str(if core.name().ends_with("Inclusive") {
                    "..="
                } else {
                    ".."
                })?;
                bound("end", f)?;
                let is_exhausted = matches!(fields, [_, _, Self::Scalar(_, 1)]);
                return f.write_str(if is_exhausted { " (exhausted)" } else { "" });
            }
            (_, Some(definition), [Self::Scalar(_, tag), variants @ ..]) if definition.is_enum => {
                match variants.get(*tag as usize) {
                    Some(Self::Record(_, fields)) => {
                        (&definition.variants[*tag as usize], &fields[..])
                    }
                    _ => return Ok(()),
                }
            }
            (_, Some(definition), _) => (&definition.variants[0], fields),
        };
        if variant.fields.first() == Some(&"0") {
            return tuple(variant.name, fields, f);
        }
        let named = variant.fields.iter().zip(fields);
        named
            .fold(
                &mut f.debug_struct(variant.name),
                |record, (name, field)| record.field(name, field),
            )
            .finish()
    }
}

/// Implements formatting traits by handing the formatter to the Rust value. rustc has checked that
/// it has the trait.
macro_rules! delegate {
    ($name:ident, $shown:expr, $f:expr $(, $case:pat => $value:expr)*) => {{
        use Scalar::*;
        match *$shown {
            Shown::Scalar(I8, bits) => fmt::$name::fmt(&(bits as i8), $f),
            Shown::Scalar(I16, bits) => fmt::$name::fmt(&(bits as i16), $f),
            Shown::Scalar(I32, bits) => fmt::$name::fmt(&(bits as i32), $f),
            Shown::Scalar(I64 | Isize, bits) => fmt::$name::fmt(&(bits as i64), $f),
            Shown::Scalar(I128, bits) => fmt::$name::fmt(&(bits as i128), $f),
            Shown::Scalar(F16, bits) => fmt::$name::fmt(&half::f16::from_bits(bits as u16), $f),
            Shown::Scalar(Bf16, bits) => fmt::$name::fmt(&half::bf16::from_bits(bits as u16), $f),
            $($case => fmt::$name::fmt(&$value, $f),)*
            Shown::Scalar(_, bits) => fmt::$name::fmt(&bits, $f),
            _ => Ok(()),
        }
    }};
}

macro_rules! implement {
    (integers: $($name:ident)*) => {$(
        impl fmt::$name for Shown {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                delegate!($name, self, f)
            }
        }
    )*};
    (numbers: $($name:ident)*) => {$(
        impl fmt::$name for Shown {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                delegate!($name, self, f,
                    Shown::Scalar(Scalar::F32, bits) => f32::from_bits(bits as u32),
                    Shown::Scalar(Scalar::F64, bits) => f64::from_bits(bits as u64))
            }
        }
    )*};
    (everything: $($name:ident)*) => {$(
        impl fmt::$name for Shown {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                match self {
                    Self::Record(kind, fields) => return Self::debug_record(kind, fields, f),
                    Self::Elided(length) => return write!(f, "[_; {length}]"),
                    Self::Printed(printer, numbers) => {
                        let bits = |number: &Self| if let Self::Scalar(_, bits) = number { *bits as usize } else { usize::MAX };
                        return f.pad(&printer(&numbers.iter().map(bits).collect::<Vec<_>>()));
                    }
                    Self::Pending(_) => return f.pad("?"),
                    _ => {}
                }
                delegate!($name, self, f,
                    Shown::Scalar(Scalar::F32, bits) => f32::from_bits(bits as u32),
                    Shown::Scalar(Scalar::F64, bits) => f64::from_bits(bits as u64),
                    Shown::Scalar(Scalar::Bool, bits) => bits != 0,
                    Shown::Scalar(Scalar::Char, bits) => char::from_u32(bits as u32).unwrap_or_default(),
                    Shown::Text(ref text) => text)
            }
        }
    )*};
}

implement!(integers: Binary Octal LowerHex UpperHex);
implement!(numbers: LowerExp UpperExp);
implement!(everything: Display Debug);
