//! Macros that take expressions and declare the names that their callers use, and `#[cfg]`.

use crate::scope::Generator;

/// What a macro does with its `$x` and `$y`.
const TRANSCRIBERS: &str = "
    $x * $y
    $x - $y ^ 5
    { let a = $x; let b = $y; a.rotate_left(b) }
    { let mut a: u32 = 1; for _ in 0..2 { a += $x; } a ^ $y }
    $x.count_ones() + !$y
    match $x { a if a > 7 => a, b => b + $y }";

/// What its caller passes, with the variables `a` and `b`.
const ARGUMENTS: &str =
    "a \n b \n a + b \n a ^ 3 \n b << 1 \n { b += 1; b } \n $m!(b, a | 1) \n a as u8 as u32";

impl Generator {
    pub(super) fn expansion(&mut self) -> String {
        let name = self.name("own");
        let transcriber = self.line_of(TRANSCRIBERS);
        let definition =
            format!("macro_rules! {name} {{ ($x:expr, $y:expr) => {{ {transcriber} }}; }}\n");
        let mut text = String::new();
        if self.rng.one_in(3) {
            text += &definition;
        } else {
            self.items += &format!("#[device]\n{definition}");
        }
        text += &format!(
            "let [mut a, mut b]: [u32; 2] = [{}, {}];\n",
            self.number(),
            self.number()
        );
        for _ in 0..2 {
            let condition = self
                .line_of("#[cfg(not(any()))] \n #[cfg(any())] \n #[cfg(unix)] \n #[allow(unused)]");
            let call = format!(
                "$m!({}, {})",
                self.line_of(ARGUMENTS),
                self.line_of(ARGUMENTS)
            );
            text += &format!(
                "{condition} let a: u32 = 3 * {};\n",
                call.replace("$m", &name)
            );
        }
        text + "a.feed(h); b.feed(h);"
    }
}
