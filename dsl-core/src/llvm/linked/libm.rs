//! Replaces functions of the `libm` crate by the GPU's instructions.
//!
//! `core` has no square root, so `no_std` crates take that crate's, which is done in integers.

use super::text::Application;

/// Another definition of a function that the GPU has an instruction for.
pub fn as_instruction(head: &Application, ty: &str) -> Option<String> {
    let (intrinsic, arity) = intrinsic(head.name)?;
    let suffix = match ty {
        "float" => "f32",
        "double" => "f64",
        _ => return None,
    };
    if head.arguments.matches('%').count() != arity {
        return None;
    }
    let name = head.name;
    let operands = Vec::from_iter((0..arity).map(|index| format!("{ty} %x{index}"))).join(", ");
    Some(format!(
        "define internal {ty} {name}(ptr %state, {operands}) alwaysinline nounwind {{
  %y = call {ty} @llvm.{intrinsic}.{suffix}({operands})
  ret {ty} %y
}}"
    ))
}

/// The intrinsic that does what one of the `libm` crate's functions does, and how many operands it
/// has. Each is exact or correctly rounded both ways, so the bits are the same.
fn intrinsic(symbol: &str) -> Option<(&'static str, usize)> {
    let (_, path) = symbol.split_once("4libm4math")?;
    // One way of mangling ends in a hash.
    let path = path.split("17h").next()?;
    let functions = [
        ("sqrt", 1),
        ("floor", 1),
        ("ceil", 1),
        ("trunc", 1),
        ("rint", 1),
        ("fma", 3),
    ];
    functions.into_iter().find(|(name, _)| {
        let ending = |suffix: &str| format!("{}{name}{suffix}", name.len() + suffix.len());
        let module = ["", "f"]
            .iter()
            .find_map(|it| path.strip_suffix(&ending(it)));
        // The public functions are in a module of their own name, and not in `generic`.
        module.is_some_and(|module| ["", "f"].iter().any(|it| module == ending(it)))
    })
}

#[test]
fn only_the_public_functions_are_replaced_under_either_mangling() {
    let sqrt = Some(("sqrt", 1));
    assert_eq!(intrinsic("@_ZN4libm4math4sqrt5sqrtf17h0123E"), sqrt);
    assert_eq!(intrinsic("@_RNvNtNtCs1a_4libm4math4sqrt4sqrt"), sqrt);
    assert_eq!(intrinsic("@_ZN4libm4math7generic4sqrt4sqrt17h0123E"), None);
    assert_eq!(intrinsic("@_ZN4mine4math4sqrt5sqrtf17h0123E"), None);
}
