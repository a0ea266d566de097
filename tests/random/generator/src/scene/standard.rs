//! The parts of `core` that a program imports: operators' methods, wrappers, hashers and views.
//!
//! In each line `$a` and `$b` are integers of the type `$ty`, and `$n` is any `u32`.

use crate::scope::Generator;

const OPERATORS: &str = "Add Sub Mul BitAnd BitOr BitXor";

/// `$Op` is an operator's trait, and `$op` its method.
const BY_NAME: &str = "
    $a.$op($b).feed(h);
    (&$a).$op(&$b).feed(h);
    { let mut x = $a; x.$op_assign($b); x.feed(h); }
    { let mut x = [$a, $b]; $OpAssign::$op_assign(&mut x[$n as usize % 2], $b); x.feed(h); }
    Wrapping($a).$op(Wrapping($b)).0.feed(h);
    Saturating($a).$op(Saturating($b)).0.feed(h);";

const WRAPPED: &str = "
    (Wrapping($a) / Wrapping($b | 1) - (Wrapping($b) << $n as usize)).0.feed(h);
    [$a, $b, $a].map(Wrapping).iter().product::<Wrapping<$ty>>().0.feed(h);
    Saturating($a).pow($n % 5).0.feed(h);
    NonZero::new($a).map(|x| (x.trailing_zeros(), (x | $b).get())).feed(h);
    NonZero::new($a).and_then(|x| x.checked_pow($n % 4)).map(NonZero::get).feed(h);
    NonZero::new($n).map(|x| $n % x).feed(h);
    (Reverse($a).max(Reverse($b)).0, Reverse(($a, 1u8)) <= Reverse(($b, 0))).feed(h);
    { let x = Cell::new($a); let f = |y| x.set(x.get() ^ y); f($b); f($a); x.replace($b).feed(h); x.get().feed(h); }
    { let x = AtomicU32::new($n); x.fetch_max($n, SeqCst).feed(h); x.fetch_nand($n, SeqCst); x.into_inner().feed(h); }";

const SEQUENCES: &str = "
    { let mut x = [$a, $b, $a ^ $b, 3]; x[..$n as usize % 5].sort_unstable(); x.feed(h); }
    { let mut x = [$a, $b, 3]; x.sort_unstable_by_key(|y| Reverse(*y)); x.feed(h); }
    for x in [$a, $b, 0, $a].split(|y| y % 2 == 0) { (x.len(), x.first().copied()).feed(h); }
    for x in [$a, $b, 0, $a].chunk_by(|y, z| y <= z).rev() { x.len().feed(h); }
    AsRef::<[$ty]>::as_ref(&&[$a, $b]).get($n as usize % 3).copied().feed(h);
    Borrow::<$ty>::borrow(&&$a).feed(h);
    char::from_u32($n % 300).map(|c| (c.to_digit(36), c.to_ascii_uppercase() as u32)).feed(h);
    (($n as u8).is_ascii_alphanumeric(), f32::from_bits($n >> 2).next_down()).feed(h);";

/// What a hasher may override. Each logs that it was called.
const WRITES: &str = "
    fn write_u8(&mut self, i: u8) { (1u8, i).feed(self.0); }
    fn write_u32(&mut self, i: u32) { (2u8, i).feed(self.0); }
    fn write_i64(&mut self, i: i64) { (3u8, i).feed(self.0); }
    fn write_usize(&mut self, i: usize) { (4u8, i).feed(self.0); }
    fn write_isize(&mut self, i: isize) { (5u8, i).feed(self.0); }";

/// `$E` is an enum that derives `Hash`.
const HASHED: &str = "
    ($a, $b > $a, 'x')
    [$a, $b]
    [Some($a), None][..$n as usize % 3]
    (if $n % 2 == 0 { $E::Bare } else { $E::Full($a, $n) })
    ($a.cmp(&$b), \"name\", Wrapping($b))";

impl Generator {
    pub(super) fn standard(&mut self) -> String {
        let mut text = String::from(
            "use std::{borrow::Borrow, cell::Cell, cmp::Reverse, num::{NonZero, Saturating, Wrapping}};
             use std::sync::atomic::{AtomicU32, Ordering::SeqCst};\n",
        );
        let lines = match self.rng.below(4) {
            0 => self.by_name(),
            1 => self.hashing(),
            2 => self.line_of(WRAPPED) + &self.line_of(WRAPPED),
            _ => self.line_of(SEQUENCES) + &self.line_of(SEQUENCES),
        };
        let ty = self.rng.among("u8 i8 i16 u32 i32 u64 i64 i128");
        let [a, b, n] = [(); 3].map(|()| self.number());
        text += &format!("let numbers = ({a} as i32 as {ty}, {b} as {ty}, {n});\n");
        let names = [
            ("$ty", ty),
            ("$a", "numbers.0"),
            ("$b", "numbers.1"),
            ("$n", "numbers.2"),
        ];
        let fill = |lines: String, (name, value)| lines.replace(name, value);
        text + &names.into_iter().fold(lines, fill)
    }

    fn by_name(&mut self) -> String {
        let operator = self.rng.among(OPERATORS);
        let calls = self.line_of(BY_NAME) + &self.line_of(BY_NAME);
        format!("{{ use std::ops::{{$Op, $OpAssign}}; {calls} }}")
            .replace("$Op", operator)
            .replace("$op", &operator.to_lowercase())
    }

    fn hashing(&mut self) -> String {
        let hasher = self.name("H");
        let shape = self.name("E");
        let repr = self.line_of("#[repr(u8)] \n #[repr(i64)] \n #[repr(C)] \n #[allow(unused)]");
        let writes = WRITES.lines().filter(|_| self.rng.one_in(2));
        let writes = String::from_iter(writes);
        self.items += &format!(
            "#[device] #[derive(Hash)] {repr} enum {shape}<T> {{ Bare, Full(T, u32) }}
             #[device] struct {hasher}<'a>(&'a mut u64);
             #[device] impl std::hash::Hasher for {hasher}<'_> {{
             fn finish(&self) -> u64 {{ *self.0 }}
             fn write(&mut self, bytes: &[u8]) {{ bytes.len().feed(self.0); for b in bytes {{ b.feed(self.0); }} }}
             {writes} }}\n"
        );
        let value = self.line_of(HASHED).replace("$E", &shape);
        format!("{{ use std::hash::Hash; {value}.hash(&mut {hasher}(h)); }}")
    }
}
