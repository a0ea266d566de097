//! Reads the names that `type_name` gives.
//!
//! They are all that generic code can learn about a type that has no bounds, and they show its
//! outline: references, tuples, arrays and primitives. Rust does not promise their form, so
//! [`check`] tries it before any kernel relies on it.

use crate::types::Scalar;
use rustc_hash::FxHashMap;
use std::any::{type_name, type_name_of_val};
use std::cell::Cell;
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock};

pub type Name = &'static str;

/// A type or a function, as its name shows it. Each name is read once and kept.
pub struct Term {
    pub text: Name,
    pub outline: Outline,
}

pub type Ty = &'static Term;

/// The outermost layer of a type.
pub enum Outline {
    Scalar(Scalar),
    Reference {
        mutable: bool,
        pointee: Ty,
    },
    Pointer(Ty),
    Tuple(Vec<Ty>),
    Array(Ty, u64),
    Slice(Ty),
    Path(Path),
    /// `!`, a function pointer, a `dyn` or a const argument.
    Other,
}

/// The name of a struct, an enum, a closure, a trait or a function item.
pub struct Path {
    /// The last segment, without its arguments.
    pub name: Name,
    /// Those of the last segment, other than lifetimes.
    pub arguments: Vec<Ty>,
    /// All before that: a module, a type, or `<Type as Trait>`.
    prefix: Name,
    parent: OnceLock<(Ty, Option<Ty>)>,
    /// Whether it builds a tuple struct or a variant called `name`.
    pub is_constructor: bool,
}

/// Splits at each `separator` that is outside all brackets and quotes.
fn split(text: Name, separator: &str) -> Vec<Name> {
    let bytes = text.as_bytes();
    let mut pieces = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (at, byte) in bytes.iter().enumerate() {
        let before = at.checked_sub(1).map(|at| bytes[at]);
        match byte {
            // A `char` that is a const argument. A lifetime is never followed by a quote.
            _ if before == Some(b'\'') && bytes.get(at + 1) == Some(&b'\'') => {}
            b'<' | b'(' | b'[' => depth += 1,
            b'>' if before == Some(b'-') => {}
            b'>' | b')' | b']' => depth -= 1,
            _ if depth == 0 && at >= start && bytes[at..].starts_with(separator.as_bytes()) => {
                pieces.push(text[start..at].trim());
                start = at + separator.len();
            }
            _ => {}
        }
    }
    pieces.extend(Some(text[start..].trim()).filter(|last| !last.is_empty()));
    pieces
}

impl Term {
    pub fn of(text: Name) -> Ty {
        const RECENT_TERMS: usize = 1021;
        thread_local! {
            /// Nearly every expression asks, so most are answered without a lock.
            static RECENT: [Cell<Option<Ty>>; RECENT_TERMS] =
                const { [const { Cell::new(None) }; RECENT_TERMS] };
        }
        RECENT.with(|recent| {
            let entry = &recent[text.as_ptr().addr() % RECENT_TERMS];
            let term = entry.get().filter(|term| std::ptr::eq(term.text, text));
            let term = term.unwrap_or_else(|| Self::interned(text));
            entry.set(Some(term));
            term
        })
    }

    fn interned(text: Name) -> Ty {
        static TERMS: LazyLock<RwLock<FxHashMap<(usize, usize), Ty>>> =
            LazyLock::new(RwLock::default);
        let key = (text.as_ptr().addr(), text.len());
        if let Some(term) = TERMS
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&key)
        {
            return term;
        }
        let term = Box::leak(Box::new(Self {
            text,
            outline: Self::parse(text),
        }));
        TERMS
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_insert(term)
    }

    fn parse(text: Name) -> Outline {
        let inside = |open, close| {
            text.strip_prefix(open)
                .and_then(|rest: Name| rest.strip_suffix(close))
        };
        if let Some(scalar) = Scalar::named(text) {
            Outline::Scalar(scalar)
        } else if let Some(pointee) = text.strip_prefix("&mut ") {
            Outline::Reference {
                mutable: true,
                pointee: Self::of(pointee),
            }
        } else if let Some(pointee) = text.strip_prefix('&') {
            Outline::Reference {
                mutable: false,
                pointee: Self::of(pointee),
            }
        } else if let Some(pointee) = text
            .strip_prefix("*const ")
            .or_else(|| text.strip_prefix("*mut "))
        {
            Outline::Pointer(Self::of(pointee))
        } else if let Some(items) = inside('(', ')') {
            Outline::Tuple(split(items, ",").into_iter().map(Self::of).collect())
        } else if let Some(inner) = inside('[', ']') {
            match split(inner, ";")[..] {
                [element, length] => length.parse().map_or(Outline::Other, |length| {
                    Outline::Array(Self::of(element), length)
                }),
                _ => Outline::Slice(Self::of(inner)),
            }
        } else if text.starts_with("fn(") || split(text, " ").len() > 1 {
            Outline::Other
        } else {
            Path::parse(text).map_or(Outline::Other, Outline::Path)
        }
    }

    pub fn path(&self) -> Option<&Path> {
        if let Outline::Path(path) = &self.outline {
            Some(path)
        } else {
            None
        }
    }

    pub fn scalar(&self) -> Option<Scalar> {
        if let Outline::Scalar(scalar) = self.outline {
            Some(scalar)
        } else {
            None
        }
    }

    /// How many references it starts with, and what they lead to. A `&str` counts as a scalar.
    pub fn references(&'static self) -> (usize, Ty) {
        match self.outline {
            Outline::Reference { pointee, .. } => {
                let (depth, base) = pointee.references();
                (depth + 1, base)
            }
            _ => (0, self),
        }
    }

    pub fn is_mutable_reference(&self) -> bool {
        matches!(self.outline, Outline::Reference { mutable: true, .. })
    }

    /// The arguments of the type of `core` that has this name in this module.
    pub fn of_core(&self, module: &str, name: &str) -> Option<&[Ty]> {
        self.path()
            .filter(|path| path.name == name && path.standard_module() == Some(module))
            .map(|path| &*path.arguments)
    }
}

impl Path {
    fn parse(text: Name) -> Option<Self> {
        let constructed = text.strip_suffix("::{{constructor}}");
        let text = constructed.unwrap_or(text);
        let last = split(text, "::").pop()?;
        let prefix = text[..text.len() - last.len()].strip_suffix("::")?;
        let (name, arguments) = last
            .strip_suffix('>')
            .and_then(|last| last.split_once('<'))
            .unwrap_or((last, ""));
        let is_lifetime = |argument: &Name| argument.starts_with('\'') && !argument.ends_with('\'');
        let arguments = split(arguments, ",")
            .into_iter()
            .filter(|argument| !is_lifetime(argument))
            .map(Term::of);
        let is_constructor = constructed.is_some();
        Some(Self {
            name,
            arguments: arguments.collect(),
            prefix,
            parent: OnceLock::new(),
            is_constructor,
        })
    }

    /// The type or module that it belongs to, and the trait that declares it.
    pub fn parent(&self) -> (Ty, Option<Ty>) {
        *self.parent.get_or_init(|| {
            let qualified = split(self.prefix, "::")
                .pop()
                .and_then(|last| last.strip_prefix('<')?.strip_suffix('>'));
            match qualified.map(|inside| split(inside, " as ")).as_deref() {
                Some(&[ty, implemented]) => (Term::of(ty), Some(Term::of(implemented))),
                Some(&[inherent]) => (Term::of(inherent.trim_start_matches("impl ")), None),
                _ => (Term::of(self.prefix), None),
            }
        })
    }

    /// If it is in `core`, `std` or `half`: the top module there, such as `iter`.
    pub fn standard_module(&self) -> Option<Name> {
        let (root, rest) = self.prefix.split_once("::")?;
        matches!(root, "core" | "std" | "half")
            .then(|| rest.split_once("::").map_or(rest, |(module, _)| module))
    }

    /// The name of the trait that declares it, if that is one of `core`'s.
    pub fn core_trait(&self) -> Option<Name> {
        self.parent()
            .1?
            .path()
            .filter(|implemented| implemented.standard_module().is_some())
            .map(|path| path.name)
    }

    pub fn is_in(&self, module: &str) -> bool {
        self.prefix == module
    }
}

const CLOSURE: &str = "::{{closure}}";

/// A name in which each closure is directly inside its function.
pub fn unnested(name: &str) -> String {
    name.split(CLOSURE)
        .filter(|piece| !piece.is_empty())
        .collect::<Vec<_>>()
        .join(CLOSURE)
        + if name.ends_with(CLOSURE) { CLOSURE } else { "" }
}

pub fn has_closure(name: &str) -> bool {
    name.contains(CLOSURE)
}

/// Whether a function has no generic arguments, so that its types are the ones that rustc checked
/// it with.
pub fn is_plain(function: &str) -> bool {
    !function.trim_start_matches('<').contains('<')
}

/// Whether one type may be the other with a probe's copies of its closures, which are types of
/// their own.
pub fn are_twins(a: &str, b: &str) -> bool {
    has_closure(a) && unnested(a) == unnested(b)
}

/// Whether two names may stand for one type of the program as it was written.
pub fn agree(a: &str, b: &str) -> bool {
    std::ptr::eq(a, b) || a == b || are_twins(a, b)
}

/// A name without its modules, for messages: `Pair<f32>` for `app::maths::Pair<f32>`.
pub fn short(name: &str) -> String {
    let mut short = String::new();
    for piece in unnested(name).split_inclusive("::") {
        let kept = piece
            .strip_suffix("::")
            .map(|path| path.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_'));
        match kept {
            Some(kept) if piece[kept.len()..].starts_with(char::is_lowercase) => short += kept,
            _ => short += piece,
        }
    }
    short
}

/// Writes out all that was read of a name, in a form that does not depend on rustc.
fn reading(term: Ty) -> String {
    let list = |items: &[Ty]| {
        items
            .iter()
            .map(|item| reading(item))
            .collect::<Vec<_>>()
            .join(" ")
    };
    match &term.outline {
        Outline::Scalar(scalar) => format!("{scalar:?}"),
        Outline::Reference { mutable, pointee } => {
            format!(
                "{}({})",
                if *mutable { "mut" } else { "ref" },
                reading(pointee)
            )
        }
        Outline::Pointer(pointee) => format!("raw({})", reading(pointee)),
        Outline::Tuple(items) => format!("tuple({})", list(items)),
        Outline::Array(element, length) => format!("array({} {length})", reading(element)),
        Outline::Slice(element) => format!("slice({})", reading(element)),
        Outline::Other => "other".into(),
        Outline::Path(path) => {
            let (parent, _) = path.parent();
            let owner = match (path.core_trait(), parent.path()) {
                (Some(implemented), _) => format!("{}@{implemented}", reading(parent)),
                (_, Some(outer)) if outer.name.starts_with(char::is_lowercase) => {
                    path.standard_module().unwrap_or("own").into()
                }
                _ => reading(parent),
            };
            format!(
                "{owner}.{}{}({})",
                path.name,
                if path.is_constructor { "!" } else { "" },
                list(&path.arguments)
            )
        }
    }
}

/// Reads a name of each form that the compiler relies on. Gives one that this rustc prints in
/// another way.
pub fn check() -> Result<(), Name> {
    struct Marked<'a, const C: char, T>(std::marker::PhantomData<&'a T>);
    let samples = [
        (
            type_name::<(&mut [[u8; 2]; 3], &&str, (*const [f32],), ())>(),
            "tuple(mut(array(array(U8 2) 3)) ref(Str) tuple(raw(slice(F32))) tuple())",
        ),
        (
            type_name::<(fn(u8, u8) -> u8, *mut half::bf16, half::f16)>(),
            "tuple(other raw(Bf16) F16)",
        ),
        (
            type_name::<[Marked<'_, '(', Marked<'_, ',', char>>; 5]>(),
            "array(own.Marked(other own.Marked(other Char)) 5)",
        ),
        (
            type_name::<Result<usize, Option<i8>>>(),
            "result.Result(Usize option.Option(I8))",
        ),
        (type_name_of_val(&Some::<u8>), "option.Option(U8).Some!()"),
        (type_name_of_val(&f32::sqrt), "F32.sqrt()"),
        (type_name_of_val(&half::bf16::from_f64), "Bf16.from_f64()"),
        (
            type_name_of_val(&<[u8]>::first_chunk::<4>),
            "slice(U8).first_chunk(other)",
        ),
        (
            type_name_of_val(&<u32 as From<u8>>::from),
            "U32@From.from()",
        ),
        (type_name_of_val(&std::mem::swap::<u8>), "mem.swap(U8)"),
        (type_name_of_val(&std::iter::once::<u8>), "iter.once(U8)"),
        (type_name_of_val(&|| ()), "own.{{closure}}()"),
    ];
    samples.into_iter().try_for_each(|(name, expected)| {
        (reading(Term::of(name)) == expected)
            .then_some(())
            .ok_or(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_rustc_prints_names_as_they_are_read() {
        assert_eq!(
            check().map_err(|name| (name, reading(Term::of(name)))),
            Ok(())
        );
    }

    #[test]
    fn messages_leave_out_modules() {
        assert_eq!(
            short(type_name::<Option<std::ops::Range<u8>>>()),
            "Option<Range<u8>>"
        );
    }
}
