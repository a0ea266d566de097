//! A reference to a reference `r` is coerced to a plain one. If `r` can then be pointed elsewhere,
//! it is.

use crate::scope::Generator;

/// Expressions that coerce `$from` to `$to`. `$other` has that type already.
const SITES: &str = "
    ({ let y: $to = $from; y })
    ({ let mut y: $to = $other; y = $from; y })
    ({ let mut y: $to = $other; std::mem::replace(&mut y, $from); y })
    ({ let mut y: Option<$to> = None; y.replace($from); y.unwrap() })
    ({ let y: [$to; 1] = [$from]; let [y] = y; y })
    ({ let y: $to = loop { break $from }; y })
    ({ let y: $to = 'site: { if $test { break 'site $from; } $other }; y })
    (if $test { $other } else { $from })
    (match $test { true => $other, false => $from })
    choose::<$to>($test, $from, $other)
    Some::<$to>($from).unwrap()
    None::<$to>.unwrap_or($from)
    $test.then_some($other).unwrap_or($from)
    (Both::<$to, u8> { left: $from, right: 0 }).left
    ($from as $to)";

/// Statements that pass `$from` for a `&$ty`.
const READS: &str = "
    <$ty as Clone>::clone($from).feed(h);
    <$ty>::clone($from).feed(h);
    <$ty as PartialEq>::eq($from, &b).feed(h);
    b.clone_from($from);
    [b, c].contains($from).feed(h);";

/// Statements that pass `$from` for a `&mut $ty`.
const WRITES: &str = "
    std::mem::swap(&mut b, $from);
    std::mem::swap::<$ty>($from, &mut b);
    std::mem::replace::<$ty>($from, b).feed(h);
    <$ty as Clone>::clone_from($from, &b);";

impl Generator {
    pub(super) fn coercions(&mut self) -> String {
        let ty = self.any_type();
        let mut text = String::new();
        for name in ["a", "b", "c"] {
            text += &format!("let mut {name} = {};\n", self.expr(&ty, 0));
        }
        let is_exclusive = self.rng.one_in(2);
        let borrow = if is_exclusive { "&mut " } else { "&" };
        text += &format!("let mut r = {borrow}a;\n");

        let writes = is_exclusive && self.rng.one_in(2);
        let from = match writes {
            true => self.line_of("&mut r \n &mut *r \n &mut *&mut r"),
            false => self.line_of("&r \n &mut r \n &*r"),
        };
        let statement = if self.rng.one_in(3) {
            self.line_of(if writes { WRITES } else { READS })
        } else {
            let repointing = if is_exclusive { "" } else { "r = &c;" };
            let usage = if writes {
                "std::mem::swap(y, &mut c);"
            } else {
                "(*y).feed(h);"
            };
            format!("let y = {};\n{repointing} {usage}", self.line_of(SITES))
        };
        let borrow = if writes { "&mut " } else { "&" };
        let test = if self.rng.one_in(2) {
            self.test(0)
        } else {
            self.rng.among("true false").to_owned()
        };
        text += &statement
            .replace("$from", &from)
            .replace("$to", &format!("{borrow}{ty}"))
            .replace("$ty", &ty.to_string())
            .replace("$other", &format!("{borrow}b"))
            .replace("$test", &test);
        text + "\n(*r).feed(h); a.feed(h); b.feed(h); c.feed(h);"
    }
}
