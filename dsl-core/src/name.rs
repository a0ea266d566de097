//! Reads the names that `type_name` gives.
//!
//! They are all that generic code can learn about an unbounded type, and they show its outline: references, tuples,
//! arrays and primitives.

use crate::types::Scalar;

pub type Name = &'static str;

/// The outermost layer of a type.
pub enum Outline {
    Scalar(Scalar),
    Reference { mutable: bool, pointee: Name },
    Pointer(Name),
    Tuple(Vec<Name>),
    Array(Name, u64),
    Slice(Name),
    Named,
}

/// Splits at each `separator` that is outside all brackets.
fn split(text: Name, separator: &str) -> Vec<Name> {
    let (mut pieces, mut depth, mut start, bytes) = (Vec::new(), 0, 0, text.as_bytes());
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'<' | b'(' | b'[' => depth += 1,
            b'>' if at > 0 && bytes[at - 1] == b'-' => {}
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

pub fn outline(name: Name) -> Outline {
    let inside = |open, close| name.strip_prefix(open).and_then(|rest: Name| rest.strip_suffix(close));
    if let Some(scalar) = Scalar::named(name) {
        Outline::Scalar(scalar)
    } else if let Some(rest) = name.strip_prefix('&') {
        Outline::Reference { mutable: rest.starts_with("mut "), pointee: rest.trim_start_matches("mut ") }
    } else if let Some(pointee) = name.strip_prefix("*const ").or_else(|| name.strip_prefix("*mut ")) {
        Outline::Pointer(pointee)
    } else if let Some(items) = inside('(', ')') {
        Outline::Tuple(split(items, ","))
    } else if let Some(inner) = inside('[', ']') {
        match split(inner, ";")[..] {
            [element, length] => length.parse().map_or(Outline::Named, |length| Outline::Array(element, length)),
            _ => Outline::Slice(inner),
        }
    } else {
        Outline::Named
    }
}

/// The path of `a::B<C, D>`, and its arguments other than lifetimes.
pub fn arguments(name: Name) -> (Name, Vec<Name>) {
    let last = split(name, "::").pop().unwrap_or(name);
    match last.strip_suffix('>').and_then(|last| last.split_once('<')).filter(|(bare, _)| !bare.is_empty()) {
        Some((_, list)) => {
            let arguments = split(list, ",").into_iter().filter(|argument| !argument.starts_with('\''));
            (&name[..name.len() - list.len() - 2], arguments.collect())
        }
        None => (name, Vec::new()),
    }
}

const CLOSURE: &str = "::{{closure}}";

/// A name in which each closure is directly inside its function.
pub fn unnested(name: &str) -> String {
    name.split(CLOSURE).filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(CLOSURE)
        + if name.ends_with(CLOSURE) { CLOSURE } else { "" }
}

pub fn has_closure(name: &str) -> bool {
    name.contains(CLOSURE)
}

/// Whether one type may be the other with a probe's copies of its closures, which are types of their own.
pub fn are_twins(a: &str, b: &str) -> bool {
    has_closure(a) && unnested(a) == unnested(b)
}

/// Whether two names may stand for one type of the program as it was written.
pub fn agree(a: &str, b: &str) -> bool {
    a == b || are_twins(a, b)
}

/// A name without its modules, for messages: `Pair<f32>` for `app::maths::Pair<f32>`.
pub fn short(name: &str) -> String {
    let mut short = String::new();
    for piece in unnested(name).split_inclusive("::") {
        let kept =
            piece.strip_suffix("::").map(|path| path.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_'));
        match kept {
            Some(kept) if piece[kept.len()..].starts_with(char::is_lowercase) => short += kept,
            _ => short += piece,
        }
    }
    short
}

/// The parts of a function item's name.
#[derive(Clone, Copy)]
pub struct FunctionName {
    /// The type that it belongs to, or else its module.
    pub owner: Name,
    /// The trait that declares it, without arguments.
    pub declared_in: Option<Name>,
    pub name: Name,
    /// Whether it belongs to `core`, `std` or `half`.
    pub is_standard: bool,
    /// Whether it builds a tuple struct or a variant called `name`.
    pub is_constructor: bool,
}

impl FunctionName {
    pub fn of(full: Name) -> Self {
        let constructed = full.strip_suffix("::{{constructor}}");
        let (path, _) = arguments(constructed.unwrap_or(full));
        let segments = split(path, "::");
        let name = segments.last().copied().unwrap_or(path);
        let prefix = path[..path.len() - name.len()].trim_end_matches("::");
        let parent = segments.iter().rev().nth(1).and_then(|parent| parent.strip_prefix('<')?.strip_suffix('>'));
        let (owner, declared_in) = match parent.map(|parent| split(parent, " as ")).as_deref() {
            Some(&[owner, declared_in]) => (owner, Some(arguments(declared_in).0)),
            Some(&[inherent]) => (inherent.trim_start_matches("impl "), None),
            _ => (prefix, None),
        };
        let is_standard =
            ["core::", "std::", "half::"].iter().any(|root| declared_in.unwrap_or(path).starts_with(root));
        Self { owner, declared_in, name, is_standard, is_constructor: constructed.is_some() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::any::{type_name, type_name_of_val};

    #[test]
    fn outlines_match_what_this_rustc_prints() {
        let Outline::Tuple(items) = outline(type_name::<(&mut [[u8; 2]; 3], fn(u8, u8) -> u8, &str)>()) else {
            panic!()
        };
        assert_eq!(items.len(), 3);
        let Outline::Reference { mutable: true, pointee } = outline(items[0]) else { panic!() };
        assert!(matches!(outline(pointee), Outline::Array("[u8; 2]", 3)));
        assert!(matches!(outline(items[2]), Outline::Scalar(Scalar::Str)));
        assert!(matches!(outline(type_name::<half::bf16>()), Outline::Scalar(Scalar::Bf16)));
        assert_eq!(arguments(type_name::<Result<(u8, u8), &u8>>()), ("core::result::Result", vec!["(u8, u8)", "&u8"]));
        assert_eq!(short(type_name::<Option<std::ops::Range<u8>>>()), "Option<Range<u8>>");
    }

    #[test]
    fn function_names_match_what_this_rustc_prints() {
        let parts = |full| {
            let name = FunctionName::of(full);
            (name.owner, name.declared_in, name.name, name.is_standard, name.is_constructor)
        };
        assert_eq!(parts(type_name_of_val(&f32::sqrt)), ("f32", None, "sqrt", true, false));
        assert_eq!(
            parts(type_name_of_val(&<u32 as From<u8>>::from)),
            ("u32", Some("core::convert::From"), "from", true, false)
        );
        assert_eq!(parts(type_name_of_val(&std::mem::swap::<u8>)), ("core::mem", None, "swap", true, false));
        assert_eq!(parts(type_name_of_val(&Some::<u8>)), ("core::option::Option<u8>", None, "Some", true, true));
        assert!(!parts(type_name_of_val(&outline)).3);
    }
}
