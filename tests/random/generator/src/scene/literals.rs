//! A literal with no suffix gets its type from afar.

use crate::scope::Generator;

/// A result type, a body that gives it, and what makes a number of it. `$shift` overflows some
/// types and not others.
const HIDDEN: [[&str; 3]; 4] = [
    [
        "impl Iterator<Item = $ty>",
        "(0..2u32).map(move |i| $shift)",
        ".last()",
    ],
    [
        "Option<impl Iterator<Item = $ty>>",
        "Some((0..2u32).map(move |i| $shift))",
        ".unwrap().last()",
    ],
    [
        "Result<impl Fn(u32) -> $ty, u8>",
        "if n == 64 { Err(1) } else { Ok(move |i: u32| $shift) }",
        ".ok().map(|f| f(1))",
    ],
    [
        "(u8, impl Fn(u32) -> $ty)",
        "(0, move |i: u32| $shift)",
        ".1(1)",
    ],
];

impl Generator {
    pub(super) fn literals(&mut self) -> String {
        let ty = self.rng.among("u8 i16 u32 i64 u64 u128");
        if self.rng.one_in(2) {
            let literal = if ty.len() > 2 && !matches!(ty, "i16" | "u32") {
                "10_000_000_000"
            } else {
                "100"
            };
            let around =
                self.line_of("const { $ } \n ($) \n { $ } \n !const { $ } \n const { !$ }");
            return format!("({} as {ty}).feed(h);", around.replace('$', literal));
        }
        let [result, body, reading] = self.rng.pick(&HIDDEN).unwrap();
        let name = self.name("hidden");
        let function = format!("#[device] fn {name}(n: u32) -> {result} {{ {body} }}\n");
        self.items += &function
            .replace("$ty", ty)
            .replace("$shift", "1 << (n + i) % 64");
        format!("{name}({}){reading}.feed(h);", self.number())
    }
}
