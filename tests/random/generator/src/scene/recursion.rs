//! A function calls itself, with values of any types alive across the calls.

use crate::scope::Generator;

/// Statements with a call in them. `own` and `kept` are the caller's, and `$next` is its depth.
const CALLS: &str = "
    $f($next, kept, &mut own, h).feed(h);
    $f($next, kept, above, h).feed(h);
    kept = $f($next, kept, above, h);
    for _ in 0..depth % 3 { kept = $f($next, kept, &mut own, h); }
    if depth & 1 == 0 { return $f($next, kept, above, h); }
    (depth as u64 * 3, $f($next, kept, above, h)).feed(h);
    Some(depth).filter(|d| d & 2 == 0).map(|d| $f(d / 2, kept, above, h)).feed(h);
    own[depth as usize % 2] += above[own[0] as usize % 2];
    above[1] ^= own[1] + depth;";

impl Generator {
    pub(super) fn recursion(&mut self) -> String {
        let name = self.name("recurs");
        let ty = self.any_type();
        let mut body = String::new();
        for _ in 0..1 + self.rng.below(3) {
            let next = self.line_of("depth - 1 \n depth / 2");
            body += &self.line_of(CALLS).replace("$next", &next);
            body += "\n";
        }
        let end = self.line_of("own.feed(h); kept \n $f(depth / 3, kept, above, h)");
        let function = format!(
            "#[device]\nfn $f(depth: u32, mut kept: {ty}, above: &mut [u32; 2], h: &mut u64) -> {ty} {{\n\
             if depth == 0 {{ return kept; }}\nlet mut own = [depth, above[0]];\n{body}{end}\n}}\n"
        );
        self.items += &function.replace("$f", &name);
        let depth = self.number();
        let kept = self.expr(&ty, 0);
        format!(
            "let mut top = [1, 2];\n{name}(({depth}) % 5, {kept}, &mut top, h).feed(h); top.feed(h);"
        )
    }
}
