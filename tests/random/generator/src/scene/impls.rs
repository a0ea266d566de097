//! A type `$K` derives some of `core`'s traits and implements others, and `core`'s generic code
//! calls them.
//!
//! The `impl`s disagree with each other on purpose, so that a result shows which one was called.

use crate::scope::Generator;

/// An `impl` with the methods that it may override, one on each line.
struct Impl {
    /// The derive that can take its place.
    derive: Option<&'static str>,
    opening: &'static str,
    overrides: &'static str,
}

const fn derivable(derive: &'static str, opening: &'static str, overrides: &'static str) -> Impl {
    Impl {
        derive: Some(derive),
        opening,
        overrides,
    }
}

const fn plain(opening: &'static str) -> Impl {
    Impl {
        derive: None,
        opening,
        overrides: "",
    }
}

const COMPARING: [Impl; 3] = [
    derivable(
        "PartialEq",
        "PartialEq for $K { fn eq(&self, o: &Self) -> bool { self.0 % 3 == o.0 % 3 }",
        "fn ne(&self, o: &Self) -> bool { self.0 % 2 != o.0 % 2 }",
    ),
    derivable(
        "PartialOrd",
        "PartialOrd for $K { fn partial_cmp(&self, o: &Self) -> Option<Ordering> { (o.0 % 7 != 0).then(|| o.0.cmp(&self.0)) }",
        "fn lt(&self, o: &Self) -> bool { self.0 % 4 < o.0 % 4 }
         fn ge(&self, o: &Self) -> bool { self.0 % 6 >= o.0 % 6 }",
    ),
    derivable(
        "Ord",
        "Ord for $K { fn cmp(&self, o: &Self) -> Ordering { (self.0 % 5).cmp(&(o.0 % 5)) }",
        "fn max(self, o: Self) -> Self { $K(self.0 | o.0) }",
    ),
];

const COMPARISONS: &str = "
    ($x $compare $y).feed(h);
    (&$x $compare &$y).feed(h);
    (($x, 1u8) $compare ($y, 2)).feed(h);
    ([$x, $y] $compare [$z, $y]).feed(h);
    ([$x, $y][..] $compare [$z][..]).feed(h);
    (Some($x) $compare Some($y)).feed(h);
    (Shape::One($x) $compare Shape::One($y)).feed(h);
    (Record { tag: 0, value: $x, count: 1 } $compare Record { tag: 0, value: $y, count: 2 }).feed(h);
    (($x, $y).cmp(&($z, $y)) as i8).feed(h);
    Ord::$extreme($x, $y).0.feed(h);
    $x.$extreme($y).0.feed(h);
    std::cmp::$extreme(Some($x), Some($y)).map(|k| k.0).feed(h);
    [$x, $y, $z].into_iter().$extreme().map(|k| k.0).feed(h);
    [$x, $y, $z].iter().$extreme().map(|k| k.0).feed(h);
    [$x.0, $y.0, $z.0].into_iter().$extreme_by_key(|n| $K(*n)).feed(h);
    [$x, $y].contains(&$z).feed(h);
    [$x, $y, $z].is_sorted().feed(h);
    [$x, $y].starts_with(&[$z]).feed(h);
    ($x..$y).contains(&$z).feed(h);";

const MAKING: [Impl; 2] = [
    derivable(
        "Clone",
        "Clone for $K { fn clone(&self) -> Self { $K(self.0 + 10) }",
        "fn clone_from(&mut self, o: &Self) { self.0 ^= o.0; }",
    ),
    derivable(
        "Default",
        "Default for $K { fn default() -> Self { $K(77) }",
        "",
    ),
];

const COPIES: &str = "
    ($x, [$y]).clone().1[0].0.feed(h);
    Some(&$x).cloned().map(|k| k.0).feed(h);
    [$x, $y].iter().cloned().map(|k| k.0).sum::<u32>().feed(h);
    std::iter::repeat($x).take(2).last().map(|k| k.0).feed(h);
    { let mut s = [$x, $y]; s.fill($z); (s[0].0, s[1].0).feed(h); }
    { let mut s = [$x]; s.clone_from_slice(&[$y]); s[0].0.feed(h); }
    { let mut s = Some($x); s.clone_from(&Some($y)); s.map(|k| k.0).feed(h); }
    { let mut s = [$x]; s.clone_from(&[$y]); s[0].0.feed(h); }
    { let mut s = ($x, 1u8); std::mem::take(&mut s).0.0.feed(h); s.0.0.feed(h); }
    { let k = $x; (0..2u32).map(|n| n + k.0).clone().sum::<u32>().feed(h); }
    { let k = $x; (0..2u32).map(move |n| { touch(&k); n + k.0 }).clone().sum::<u32>().feed(h); }
    ($x.0 > 5).then(|| $y).unwrap_or_default().0.feed(h);
    <[$K; 2]>::default()[1].0.feed(h);";

const BORROWING: [Impl; 4] = [
    plain(
        "IntoIterator for &$K { type Item = u32; type IntoIter = Range<u32>; fn into_iter(self) -> Range<u32> { 0..self.0 % 3 }",
    ),
    plain(
        "IntoIterator for &mut $K { type Item = u32; type IntoIter = Range<u32>; fn into_iter(self) -> Range<u32> { self.0 += 1; 4..6 }",
    ),
    plain("Index<u8> for $K { type Output = u32; fn index(&self, _: u8) -> &u32 { &self.0 }"),
    plain("Index<u8> for &$K { type Output = u32; fn index(&self, _: u8) -> &u32 { &55 }"),
];

const BORROWS: &str = "
    { let mut k = $x; for n in $borrowk { n.feed(h); } k.0.feed(h); }
    { let mut k = $x; let $ref r = k; for n in r { n.feed(h); } k.0.feed(h); }
    { let mut k = ($x, 0u8); let (r, _) = $borrowk; for n in r { n.feed(h); } k.0.0.feed(h); }
    { let mut k = [$x]; for r in $borrowk { for n in r { n.feed(h); } } k[0].0.feed(h); }
    { let mut k = $x; (0..9u8).zip($borrowk).last().feed(h); k.0.feed(h); }
    { let mut k = [$x, $y]; k.$iter().flatten().sum::<u32>().feed(h); }
    { let mut k = $x; let r = $borrowk; (r[0], (*r)[0]).feed(h); }
    { let mut k = $x; let r: &$K = &mut k; (&r)[0].feed(h); }";

const CONVERTING: [Impl; 4] = [
    plain("From<$K> for Option<u32> { fn from(k: $K) -> Self { k.0.checked_sub(4) }"),
    plain("From<&$K> for u32 { fn from(k: &$K) -> Self { k.0 + 1 }"),
    plain("Add<&$K> for $K { type Output = u32; fn add(self, o: &$K) -> u32 { self.0 - o.0 }"),
    plain("Add<$K> for &$K { type Output = u32; fn add(self, o: $K) -> u32 { self.0 * o.0 }"),
];

const CONVERSIONS: &str = "
    Option::<u32>::from($x).feed(h);
    Option::<$K>::from($x).map(|k| k.0).feed(h);
    { let o: Option<u32> = $x.into(); o.feed(h); }
    { let o = ($x.0 > 5).then(|| $y); let r: Option<&$K> = (&o).into(); r.map(u32::from).feed(h); }
    { let o: Option<Option<u32>> = ($x.0 > 5).then_some(1u32).into(); o.feed(h); }
    [$x, $y].iter().map(u32::from).sum::<u32>().feed(h);
    ($x + &$y, &$x + $y).feed(h);
    Add::add(&$x, $y).feed(h);";

impl Generator {
    pub(super) fn impls(&mut self) -> String {
        let (impls, statements): (&[Impl], _) = match self.rng.below(8) {
            0..4 => (&COMPARING, COMPARISONS),
            4 | 5 => (&MAKING, COPIES),
            6 => (&BORROWING, BORROWS),
            _ => (&CONVERTING, CONVERSIONS),
        };
        let name = self.name("K");
        let mut derives = Vec::from_iter((statements == COMPARISONS).then_some("Eq"));
        let mut items = String::new();
        for item in impls {
            if let Some(derive) = item.derive.filter(|_| self.rng.one_in(2)) {
                derives.push(derive);
                continue;
            }
            let mark = if self.rng.one_in(20) {
                ""
            } else {
                "#[device] "
            };
            let overrides: String = item
                .overrides
                .lines()
                .filter(|_| self.rng.one_in(2))
                .collect();
            items += &format!("{mark}impl {} {overrides} }}\n", item.opening);
        }
        self.items += &format!(
            "#[device] #[derive({})] struct $K(u32);\n{items}",
            derives.join(", ")
        )
        .replace("$K", &name);

        let mut text = format!(
            "let n = [{}, {}, {}];\n",
            self.number(),
            self.number(),
            self.number()
        );
        for _ in 0..2 + self.rng.below(2) {
            let ways = [["&", "ref", "iter"], ["&mut ", "ref mut", "iter_mut"]];
            let [borrow, binding, iter] = self.rng.pick(&ways).unwrap();
            text += &self
                .line_of(statements)
                .replace("$compare", self.rng.among("== != < <= > >="))
                .replace("$extreme", self.rng.among("min max"))
                .replace("$borrow", borrow)
                .replace("$ref", binding)
                .replace("$iter", iter)
                .replace("$x", "$K(n[0] % 12)")
                .replace("$y", "$K(n[1] % 12)")
                .replace("$z", "$K(n[2] % 12)")
                .replace("$K", &name);
            text += "\n";
        }
        text
    }
}
