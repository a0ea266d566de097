//! The inherent methods of `core`'s types that device code lacks.
//!
//! Rust calls one of these in place of a marked trait's method of the same name, and the probe cannot see that. Usually
//! the trait's method is then never compiled, and the call is refused for that. This list is for when it is.

use crate::name::{Outline, Ty};
use crate::types::Scalar;

/// Each line names a type or a family of types, and then stable methods of it, as of Rust 1.96.
const LACKED: &str = include_str!("inherent.txt");

pub fn lacks_inherent(ty: Ty, method: &str) -> bool {
    let family = match &ty.outline {
        Outline::Scalar(Scalar::Str) => "str",
        Outline::Scalar(scalar) if scalar.is_integer() => "integer",
        Outline::Scalar(scalar) if scalar.is_half() => "half",
        Outline::Scalar(scalar) if scalar.is_float() => "float",
        Outline::Scalar(scalar) => scalar.name(),
        Outline::Slice(_) => "slice",
        Outline::Pointer(_) => "pointer",
        Outline::Path(path) if path.standard_module().is_some() => path.name,
        _ => return false,
    };
    let lines = LACKED.lines().filter_map(|line| line.split_once(": "));
    let mut own = lines.filter(|(owner, _)| [family, ty.text].contains(owner));
    own.any(|(_, methods)| methods.split(' ').any(|name| name == method))
}
