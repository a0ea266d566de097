//! A value is reached through wrappers that count the calls of their `deref_mut`.

use crate::scope::Generator;

/// Uses of the `Both<u32, [u32; 3]>` that `w` leads to. `$all` is `w` with each `*`.
const USES: &str = "
    w.left += $n;
    w.right[$n as usize % 3] ^= w.left;
    w.left.feed(h);
    w.right.reverse();
    w.right.iter().sum::<u32>().feed(h);
    $all.left = $n;
    { let y: &Both<u32, [u32; 3]> = &w; y.left.feed(h); }
    { let y: &mut Both<u32, [u32; 3]> = &mut w; y.left += 1; }
    { let Both { left, .. } = $all; left.feed(h); }
    { let Both { ref mut left, .. } = $all; *left += 2; }
    { let mut f = || w.left += 1; f(); f(); }
    { let f = || w.right[1]; f().feed(h); }
    { let mut f = || { let y = &mut w.right; y[0] += 1; }; f(); }
    std::mem::swap(&mut w.left, &mut $n.clone());
    for y in &mut w.right { *y += 1; }
    match w.right { [0, y, _] => y.feed(h), _ => w.left = 9 }";

impl Generator {
    pub(super) fn derefs(&mut self) -> String {
        let mut value = format!("Both {{ left: {}, right: [1u32, 2, 3] }}", self.number());
        let layers = 1 + self.rng.below(3);
        for _ in 0..layers {
            value = format!("Counted({value}, 0)");
        }
        let all = format!("({}w)", "*".repeat(layers));
        let mut text = format!("let mut w = {value};\n");
        for _ in 0..3 {
            let number = format!("({})", self.number());
            text += &self
                .line_of(USES)
                .replace("$all", &all)
                .replace("$n", &number);
            text += "\n";
        }
        text + "w.1.feed(h); w.left.feed(h); w.right.feed(h);"
    }
}
