//! Tokens, and a cursor over them.

use super::{Result, limits};
use crate::ParseError;

/// A cursor over the tokens of a module. Past the end, every token is empty.
pub struct Tokens<'a> {
    next: &'a str,
    line: u32,
    /// The text after `next`.
    rest: &'a str,
    /// How many have been declared so far.
    pub registers: usize,
    pub variables: usize,
}

impl<'a> Tokens<'a> {
    /// Goes through the text once first, so that what is too large is refused before any memory is
    /// spent on it.
    pub fn new(text: &'a str) -> Result<Self> {
        limits::TEXT.add(&mut 0, text.len(), 1)?;
        let mut tokens = Self {
            next: "",
            line: 1,
            rest: text,
            registers: 0,
            variables: 0,
        };
        tokens.step()?;
        let mut survey = Self { ..tokens };
        let mut statements = 0;
        let mut commas = 0;
        loop {
            match survey.next {
                "" => return Ok(tokens),
                ";" | ":" | "{" | ".loc" | ".file" => {
                    limits::STATEMENTS.add(&mut statements, 1, survey.line)?
                }
                "," => limits::COMMAS.add(&mut commas, 1, survey.line)?,
                token => limits::TOKEN.add(&mut 0, token.len(), survey.line)?,
            }
            survey.step()?;
        }
    }

    /// Moves to the next token. At the end of the text, the line stays that of the last.
    #[inline]
    fn step(&mut self) -> Result<()> {
        let mut line = self.line;
        self.next = "";
        while !self.rest.is_empty() {
            let (length, significant) =
                measure(self.rest).map_err(|message| ParseError::new(line, message))?;
            let text;
            (text, self.rest) = self.rest.split_at(length);
            if significant {
                (self.next, self.line) = (text, line);
                break;
            }
            line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        }
        Ok(())
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn advance(&mut self) -> &'a str {
        let text = self.next;
        self.step().expect("`new` has read every token");
        text
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.next == text;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    /// Consumes the next token if `read` accepts it, and otherwise fails for want of `what`.
    pub fn read<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let value = read(self.peek()).ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(value)
    }

    pub fn at_name(&self) -> bool {
        self.peek()
            .starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c))
    }

    pub fn name(&mut self) -> Result<&'a str> {
        if self.at_name() {
            Ok(self.advance())
        } else {
            Err(self.expected("a name"))
        }
    }

    /// One or more items, separated by commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError::new(self.line(), message)
    }

    pub fn expected(&self, what: &str) -> ParseError {
        match self.peek() {
            "" => self.error(format!("expected {what}, but the text ends")),
            found => self.error(format!("expected {what}, found `{found}`")),
        }
    }
}

/// The length of what starts `text`, and whether it is a token rather than space or a comment.
#[inline]
fn measure(text: &str) -> std::result::Result<(usize, bool), String> {
    let bytes = text.as_bytes();
    let run =
        |more: &dyn Fn(usize) -> bool| (1..bytes.len()).find(|&i| !more(i)).unwrap_or(bytes.len());
    let in_word = |i: usize| bytes[i].is_ascii_alphanumeric() || b"_$".contains(&bytes[i]);
    Ok(match bytes {
        [first, ..] if first.is_ascii_whitespace() => {
            (run(&|i| bytes[i].is_ascii_whitespace()), false)
        }
        // This one comment is an instruction for the simulator.
        [b'/', b'/', ..] if text.starts_with("//sums {") => (2, false),
        [b'/', b'/', ..] => (run(&|i| bytes[i] != b'\n'), false),
        [b'/', b'*', ..] => (
            text[2..].find("*/").ok_or("this comment never ends")? + 4,
            false,
        ),
        [b'"', ..] => (string_length(bytes).ok_or("this string never ends")?, true),
        [b'.', ..] => (run(&in_word), true),
        [b'0', b'x' | b'X' | b'f' | b'F' | b'd' | b'D', ..] => (run(&in_word), true),
        [b'0'..=b'9', ..] => {
            let exponent_sign = |i: usize| matches!(bytes[i - 1..=i], [b'e' | b'E', b'+' | b'-']);
            (
                run(&|i| in_word(i) || bytes[i] == b'.' || exponent_sign(i)),
                true,
            )
        }
        [first, ..] if in_word(0) || *first == b'%' => {
            let double_colon =
                |i: usize| bytes[i..].starts_with(b"::") || bytes[i - 1..].starts_with(b"::");
            (
                run(&|i| in_word(i) || bytes[i] == b'.' || double_colon(i)),
                true,
            )
        }
        [first, ..] if first.is_ascii_punctuation() => (1, true),
        _ => {
            return Err(format!(
                "unexpected character {:?}",
                text.chars().next().unwrap_or_default()
            ));
        }
    })
}

fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut length = 1;
    loop {
        match bytes.get(length)? {
            b'"' => return Some(length + 1),
            b'\n' => return None,
            b'\\' if bytes.get(length + 1) != Some(&b'\n') => length += 2,
            _ => length += 1,
        }
    }
}

/// The contents of a string token, with its escapes resolved.
pub fn unquote(token: &str) -> Option<String> {
    let mut rest = token.strip_prefix('"')?.strip_suffix('"')?.as_bytes();
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return Some(String::from_utf8_lossy(&bytes).into_owned()),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 3) << 6 | (b & 7) << 3 | c & 7, 4)
            }
            [b'\\', escaped, ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
