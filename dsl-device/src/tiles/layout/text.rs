//! Layouts as CuTe prints them, and as C++ and Python spell them.

use super::{Coord, Layout, LayoutError, Leaf, MAX_LEAVES, Swizzle, Swizzled, Tiler, Tuple};
use std::any::TypeId;
use std::fmt;
use std::fmt::{Display, Formatter};
use std::str::FromStr;
use warpsmith_core::Printer;

/// How deep brackets can go in text.
const MAX_DEPTH: usize = 32;

/// Text that is not what was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParseError {
    /// Where the mistake is, in characters from 1.
    pub column: usize,
    /// What it is.
    pub message: String,
}

impl Display for ParseError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "at column {}: {}", self.column, self.message)
    }
}

impl std::error::Error for ParseError {}

type Parsed<T> = Result<T, ParseError>;

/// A place in some text. The `warpsmith` command reads its expressions with it.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
}

#[allow(missing_docs)]
impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            rest: text.trim_start_matches('\u{feff}').trim_start(),
        }
    }

    pub fn error(&self, message: impl Display) -> ParseError {
        let column = self.text[..self.text.len() - self.rest.len()]
            .chars()
            .count()
            + 1;
        ParseError {
            column,
            message: message.to_string(),
        }
    }

    pub fn expected(&self, what: impl Display) -> ParseError {
        match self.rest.chars().next() {
            Some(found) => self.error(format_args!(
                "expected {what}, found `{}`",
                found.escape_debug()
            )),
            None => self.error(format_args!("expected {what}, but the text ends")),
        }
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest.trim_start())
            .is_some()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(format_args!("`{token}`")))
        }
    }

    pub fn finish<T>(&self, value: T) -> Parsed<T> {
        if self.rest.is_empty() {
            Ok(value)
        } else {
            Err(self.expected("the end"))
        }
    }

    fn run(&mut self, is_part: fn(char) -> bool) -> &'a str {
        let (run, rest) = self
            .rest
            .split_at(self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        run
    }

    /// Skips `cute::`, `cutlass.cute.` and the like.
    fn eat_namespace(&mut self) {
        while ["::", "cutlass::", "cutlass.", "cute::", "cute."]
            .into_iter()
            .any(|prefix| self.eat(prefix))
        {}
    }

    /// A name without its `cute::`, or nothing.
    pub fn name(&mut self) -> &'a str {
        self.eat_namespace();
        let is_name = self.rest.starts_with(|c: char| c.is_ascii_alphabetic());
        if is_name {
            self.run(|c| c.is_ascii_alphanumeric() || c == '_')
        } else {
            ""
        }
    }

    /// Takes one of these names and its opening bracket, and gives the closing one.
    fn call(&mut self, names: &[&str]) -> Option<&'static str> {
        let mut ahead = *self;
        let name = ahead.name();
        let close = [("(", ")"), ("<", ">")]
            .into_iter()
            .find(|(open, _)| ahead.eat(open))?
            .1;
        (names.contains(&name) && (close == ")" || !name.is_empty()))
            .then(|| *self = ahead)
            .map(|()| close)
    }

    /// Reads items up to a closing bracket, which a comma may come before.
    pub fn list(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        loop {
            item(self)?;
            let has_comma = self.eat(",");
            if self.eat(close) {
                self.eat("{}");
                return Ok(());
            } else if !has_comma {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
        }
    }

    /// A number, or a product of numbers.
    fn number(&mut self) -> Parsed<usize> {
        let start = *self;
        let mut product = self.factor()? as isize;
        while self.eat("*") {
            product = product
                .checked_mul(self.factor()? as isize)
                .ok_or_else(|| start.too_large())?;
        }
        Ok(product as usize)
    }

    fn too_large(self) -> ParseError {
        self.error(format_args!("a number can be at most {}", isize::MAX))
    }

    fn factor(&mut self) -> Parsed<usize> {
        let close = self.call(&["Int", "C", "Int32", "Int64"]);
        self.eat_namespace();
        let start = *self;
        self.eat("_");
        if self.rest.starts_with(['-', '−']) {
            return Err(start.error("extents and strides cannot be negative"));
        }
        let number = match self.run(|c| c.is_ascii_digit() || c == '_') {
            "" if self.rest.starts_with("smem_ptr") => {
                return Err(start.error(
                    "this swizzle counts bytes: leave out the pointer, and take log2 of an element's bytes from its base",
                ));
            }
            digits if !digits.starts_with(|c: char| c.is_ascii_digit()) => {
                return Err(start.expected("a number or `(`"));
            }
            digits => digits
                .replace('_', "")
                .parse::<isize>()
                .map_err(|_| start.too_large())?,
        };
        // A C++ compiler prints `C<4ul>`.
        _ = ["ull", "ULL", "ul", "UL", "ll", "LL", "u", "U", "l", "L"]
            .into_iter()
            .any(|suffix| self.eat(suffix));
        close.map_or(Ok(()), |close| self.expect(close))?;
        self.eat("{}");
        Ok(number as usize)
    }

    fn nested(&mut self, into: &mut Layout, depth: usize) -> Parsed<()> {
        let start = *self;
        let first = into.len;
        match self.call(&[
            "",
            "tuple",
            "Shape",
            "Stride",
            "Coord",
            "make_tuple",
            "make_shape",
            "make_stride",
            "make_coord",
        ]) {
            Some(_) if depth == MAX_DEPTH => {
                Err(start.error(format_args!("brackets can go {MAX_DEPTH} deep")))
            }
            Some(close) => self
                .list(close, |cursor| cursor.nested(into, depth + 1))
                .map(|()| {
                    into.leaves[first].opens += 1;
                    into.leaves[into.len - 1].closes += 1;
                }),
            None if first == MAX_LEAVES => Err(start.error(format_args!(
                "a tuple can have at most {MAX_LEAVES} numbers"
            ))),
            None => self.number().map(|number| into.push(Leaf::new(number, 0))),
        }
    }

    pub fn tuple(&mut self) -> Parsed<Tuple> {
        let mut tuple = Layout::EMPTY;
        self.nested(&mut tuple, 0).map(|()| Tuple(tuple))
    }

    /// Whether what comes next is a tuple with no stride.
    pub fn is_at_tuple(mut self) -> bool {
        self.tuple().is_ok() && !self.eat(":")
    }

    /// A shape with no stride is column-major.
    pub fn layout(&mut self) -> Parsed<Layout> {
        let start = *self;
        let close = self.call(&["Layout", "make_layout"]);
        _ = close.is_some() && self.eat("shape") && self.eat("=");
        let shape = self.tuple()?;
        let mut stride_at = start;
        let has_stride = match close {
            Some(close) => self.eat(",") && !self.rest.starts_with(close),
            None => self.eat(":"),
        };
        let mut ahead = *self;
        let order = Some(ahead.name()).filter(|name| {
            has_stride
                && matches!(
                    *name,
                    "LayoutLeft" | "LayoutRight" | "GenColMajor" | "GenRowMajor"
                )
        });
        let layout = if has_stride && order.is_none() {
            if close.is_some() && self.eat("stride") {
                self.expect("=")?;
            }
            stride_at = *self;
            Layout::try_new(shape, self.tuple()?)
        } else {
            if order.is_some() {
                *self = ahead;
                self.eat("{}");
            }
            shape
                .0
                .compact(matches!(order, Some("LayoutRight" | "GenRowMajor")))
                .or_error(super::Operation::Compact, &shape.0, &Tiler::NONE)
        };
        close.map_or(Ok(()), |close| self.list(close, |_| Ok(())))?;
        layout.map_err(|error| stride_at.error(error))
    }

    pub fn signed(&mut self) -> Parsed<isize> {
        let sign = if self.eat("-") || self.eat("_-") || self.eat("−") {
            -1
        } else {
            1
        };
        self.number().map(|number| sign * number as isize)
    }

    /// `Sw<3,3,3>` and the like, if that comes next.
    pub fn swizzle(&mut self) -> Parsed<Option<Swizzle>> {
        let start = *self;
        let Some(close) = self.call(&["S", "Sw", "Swizzle", "make_swizzle"]) else {
            return Ok(None);
        };
        let bits = self.number()?;
        let () = self.expect(",")?;
        let base = self.number()?;
        let () = self.expect(",")?;
        let swizzle = Swizzle::try_new(bits, base, self.signed()?);
        self.list(close, |_| Ok(()))?;
        swizzle.map(Some).ok_or_else(|| {
            start.error("this swizzle's two sets of bits overlap, or go past bit 62")
        })
    }

    /// The `o 0 o` between a swizzle and its layout, if that comes next.
    pub fn eat_composition(&mut self) -> bool {
        let eat_ring = |cursor: &mut Self| cursor.eat("o") || cursor.eat("∘");
        let is_composed = eat_ring(self);
        let mut ahead = *self;
        if is_composed && ahead.number() == Ok(0) && eat_ring(&mut ahead) {
            *self = ahead;
        }
        is_composed
    }

    fn swizzled(&mut self) -> Parsed<Swizzled> {
        match self.swizzle()? {
            Some(_) if !self.eat_composition() => Err(self.expected("`o` and a layout")),
            swizzle => Ok(self.layout()?.swizzled(swizzle.unwrap_or(Swizzle::NONE))),
        }
    }
}

macro_rules! from_str {
    ($($ty:ident: $read:ident),*) => {$(
        impl FromStr for $ty {
            type Err = ParseError;

            fn from_str(text: &str) -> Parsed<Self> {
                let mut cursor = Cursor::new(text);
                cursor.$read().and_then(|value| cursor.finish(value))
            }
        }
    )*};
}

from_str!(Tuple: tuple, Layout: layout, Swizzled: swizzled);

/// A number that a kernel's compiler does not know shows as `?`.
fn nested(layout: &Layout, keeps: fn(&Leaf) -> bool) -> String {
    let item = |leaf: &Leaf| {
        let number = match leaf.extent {
            _ if keeps(leaf) => "..".to_owned(),
            usize::MAX => "?".to_owned(),
            number => number.to_string(),
        };
        "(".repeat(leaf.opens) + &number + &")".repeat(leaf.closes)
    };
    layout
        .leaves()
        .iter()
        .map(item)
        .collect::<Vec<_>>()
        .join(",")
}

macro_rules! shown {
    ($($ty:ident: $(|$this:ident| $text:expr)?;)*) => {
        $(
            $(impl Display for $ty {
                fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                    let $this = self;
                    f.pad(&$text)
                }
            })?

            impl fmt::Debug for $ty {
                fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                    Display::fmt(self, f)
                }
            }
        )*

        /// How the host shows a kernel's layout, or one of its kin.
        pub fn printer(ty: TypeId) -> Option<Printer> {
            [$((TypeId::of::<$ty>(), print::<$ty> as Printer)),*].into_iter().find(|(id, _)| *id == ty).map(|found| found.1)
        }
    };
}

shown! {
    Tuple: |tuple| nested(&tuple.0, |_| false);
    Coord: |coord| nested(&coord.0, |leaf| leaf.stride == 1);
    Layout: |layout| format!("{}:{}", layout.shape(), layout.stride());
    Tiler: |tiler| match tiler.is_list {
        0 => tiler.layout.to_string(),
        _ => format!("[{}]", tiler.layout.modes().map(|mode| mode.to_string()).collect::<Vec<_>>().join(", ")),
    };
    Swizzle: |swizzle| format!("Sw<{},{},{}>", swizzle.bits, swizzle.base, swizzle.shift);
    Swizzled: |both| format!("{} o 0 o {}", both.swizzle, both.layout);
    LayoutError:;
}

fn print<T: Display + Copy>(numbers: &[usize]) -> String {
    assert_eq!(size_of_val(numbers), size_of::<T>());
    // SAFETY: each of these types is `repr(C)`, with only integers of this size in it.
    unsafe { numbers.as_ptr().cast::<T>().read() }.to_string()
}
