//! The functions of `char`, and the ASCII methods of `u8`.

use super::Found;
use crate::eval::{Evaluator, Flow, Place, Value};
use crate::ir::Num;
use crate::types::{Kind, Scalar};
use std::sync::OnceLock;
use warpsmith_tree::Operator;

/// The code points that no `char` has.
pub(super) const SURROGATES: std::ops::Range<u128> = 0xD800..0xE000;
/// A class with more edges than this is searched for in a table.
const MAX_COMPARED_EDGES: usize = 24;
/// What a lower-case ASCII letter has, and its capital lacks.
const CASE_BIT: i32 = 0x20;

/// The characters that a method such as `is_alphabetic` holds for.
struct Class {
    method: &'static str,
    holds: fn(char) -> bool,
    /// The code points at which it starts or stops holding.
    edges: OnceLock<Vec<u32>>,
}

macro_rules! classes {
    ($($method:ident)*) => {
        [$(Class { method: stringify!($method), holds: |c| c.$method(), edges: OnceLock::new() }),*]
    };
}

static CLASSES: [Class; 18] = classes! {
    is_ascii is_ascii_alphabetic is_ascii_uppercase is_ascii_lowercase is_ascii_alphanumeric is_ascii_digit
    is_ascii_hexdigit is_ascii_punctuation is_ascii_graphic is_ascii_whitespace is_ascii_control
    is_alphabetic is_lowercase is_uppercase is_whitespace is_alphanumeric is_control is_numeric
};

impl Class {
    /// The host is asked about each character, so the device has the same version of Unicode.
    fn edges(&self) -> &[u32] {
        self.edges.get_or_init(|| {
            let last = match self.method.starts_with("is_ascii") {
                true => '\x7f',
                false => char::MAX,
            };
            let mut edges = Vec::new();
            for code in 0..=u32::from(last) + 1 {
                if char::from_u32(code).is_some_and(self.holds) != (edges.len() % 2 == 1) {
                    edges.push(code);
                }
            }
            edges
        })
    }
}

impl Evaluator<'_> {
    pub(super) fn character_function(&mut self, name: &str, arguments: &[Value]) -> Found {
        let numbers = arguments.iter().map(|argument| self.num(argument));
        let numbers = numbers.collect::<Flow<Vec<_>>>()?;
        let Some((&first, rest)) = numbers.split_first() else {
            return Ok(None);
        };
        let code = first.retyped(first.ty.unsigned());
        Ok(Some(match (name, rest) {
            ("from_u32", []) => {
                let exists = self.is_character(code);
                self.some_if(exists, code.retyped(Scalar::Char).into())
            }
            ("from_u32_unchecked", []) => code.retyped(Scalar::Char).into(),
            ("from_digit", &[radix]) => self.character_of_digit(code, radix)?,
            ("to_digit", &[radix]) => {
                let (is_digit, digit) = self.digit(code, radix)?;
                self.some_if(is_digit, digit.into())
            }
            ("is_digit", &[radix]) => self.digit(code, radix)?.0.into(),
            ("len_utf8", []) => self.units(code, &[0x80, 0x800, 0x1_0000]).into(),
            ("len_utf16", []) => self.units(code, &[0x1_0000]).into(),
            ("to_ascii_uppercase", []) => self.change_case(first, b'a').into(),
            ("to_ascii_lowercase", []) => self.change_case(first, b'A').into(),
            ("make_ascii_uppercase" | "make_ascii_lowercase", []) => {
                let from = if name.contains("upper") { b'a' } else { b'A' };
                let changed = self.change_case(first, from);
                self.write(&self.referent_place(&arguments[0])?, changed.into())?;
                Value::unit()
            }
            ("eq_ignore_ascii_case", &[other]) => {
                let [a, b] = [first, other].map(|letter| self.change_case(letter, b'A'));
                self.ir.equal(a, b).into()
            }
            _ => match CLASSES.iter().find(|class| class.method == name) {
                Some(class) => self.is_in_class(code, class.edges())?.into(),
                None => return Ok(None),
            },
        }))
    }

    /// Whether an unsigned number is one of the `count` that start at `first`.
    fn is_among(&mut self, code: Num, first: u128, count: u128) -> Num {
        let offset = self.ir.sub(code, Num::new(code.ty, first));
        self.ir.less(offset, Num::new(code.ty, count))
    }

    /// Whether a `u32` is the code of a `char`.
    pub fn is_character(&mut self, code: Num) -> Num {
        let count = SURROGATES.end - SURROGATES.start;
        let is_surrogate = self.is_among(code, SURROGATES.start, count);
        let is_proper = self.ir.not(is_surrogate);
        let is_inside = self.ir.at_most(code, code.like(char::MAX as i32));
        self.ir.and(is_inside, is_proper)
    }

    fn is_in_class(&mut self, code: Num, edges: &[u32]) -> Flow<Num> {
        if let Some(code) = code.known() {
            let passed = edges.partition_point(|edge| u128::from(*edge) <= code);
            return Ok(Num::bool(passed % 2 == 1));
        } else if edges.len() <= MAX_COMPARED_EDGES {
            return Ok(edges.chunks(2).fold(Num::FALSE, |found, run| {
                let is_in_run = self.is_among(code, run[0].into(), (run[1] - run[0]).into());
                self.ir.or(found, is_in_run)
            }));
        }
        let edges = edges.iter().map(|edge| code.like(*edge as i32).into());
        let table = Place::constant(Value::record(Kind::Array, edges.collect()));
        let passed = self.partition_point(&*self.as_slice(&table)?, |this, edge| {
            this.num(&edge).map(|edge| this.ir.at_most(edge, code))
        })?;
        let parity = self.ir.and(passed, passed.like(1));
        Ok(self.ir.differ(parity, parity.like(0)))
    }

    /// Gives a letter the other case, if it has that of the letter `from`.
    fn change_case(&mut self, letter: Num, from: u8) -> Num {
        let code = letter.retyped(letter.ty.unsigned());
        let changes = self.is_among(code, from.into(), 26);
        let changed = self.ir.binary(Operator::BitXor, code, code.like(CASE_BIT));
        self.ir.select(changes, changed, code).retyped(letter.ty)
    }

    /// How many units encode a character, given the codes at which it takes one more.
    fn units(&mut self, code: Num, steps: &[i32]) -> Num {
        steps.iter().fold(Num::usize(1), |count, step| {
            let is_longer = self.ir.at_most(code.like(*step), code);
            let more = self.ir.cast(is_longer, Scalar::Usize);
            self.ir.add(count, more)
        })
    }

    /// Whether a character is a digit, and which.
    fn digit(&mut self, code: Num, radix: Num) -> Flow<(Num, Num)> {
        let is_proper = self.is_among(radix, 2, 35);
        self.ensure(
            is_proper,
            "to_digit: invalid radix -- radix must be in the range 2 to 36 inclusive",
        )?;
        let lower = self.ir.or(code, code.like(CASE_BIT));
        let is_letter = self.is_among(lower, b'a'.into(), 26);
        let is_decimal = self.is_among(code, b'0'.into(), 10);
        let of_letter = self.ir.sub(lower, code.like(i32::from(b'a') - 10));
        let of_decimal = self.ir.sub(code, code.like(b'0'.into()));
        let other = self.ir.select(is_letter, of_letter, radix);
        let digit = self.ir.select(is_decimal, of_decimal, other);
        Ok((self.ir.less(digit, radix), digit))
    }

    fn character_of_digit(&mut self, digit: Num, radix: Num) -> Flow<Value> {
        let is_proper = self.ir.at_most(radix, radix.like(36));
        self.ensure(is_proper, "from_digit: radix is too high (maximum 36)")?;
        let is_decimal = self.ir.less(digit, digit.like(10));
        let zero = digit.like(b'0'.into());
        let base = self
            .ir
            .select(is_decimal, zero, digit.like(i32::from(b'a') - 10));
        let code = self.ir.add(base, digit);
        let exists = self.ir.less(digit, radix);
        Ok(self.some_if(exists, code.retyped(Scalar::Char).into()))
    }
}
