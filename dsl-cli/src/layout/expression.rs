//! Reads an expression, and works it out as it goes.

use super::functions::{self, Argument};
use super::value::Value;
use warpsmith::layout::{Cursor, ParseError};

const MAX_DEPTH: usize = 64;
/// How many values the lists that are being read may hold between them.
const MAX_VALUES: usize = 1 << 22;

type Parsed<T = Value> = Result<T, ParseError>;

pub fn evaluate(text: &str) -> Parsed {
    let mut cursor = Cursor::new(text);
    skip_declaration(&mut cursor);
    let value = expression(&mut cursor, Depth::default())?;
    _ = cursor.eat(";") || cursor.eat(",");
    cursor.finish(value)
}

/// Passes over `tile =`, `constexpr auto tile =` and the like.
fn skip_declaration(cursor: &mut Cursor) {
    let mut ahead = *cursor;
    while !ahead.name().is_empty() {
        if ahead.eat("=") {
            *cursor = ahead;
            return;
        }
    }
}

/// What the enclosing brackets have used up.
#[derive(Clone, Copy, Default)]
struct Depth {
    brackets: usize,
    values: usize,
}

impl Depth {
    fn inner(self) -> Self {
        Self {
            brackets: self.brackets + 1,
            ..self
        }
    }
}

fn items<'a>(cursor: &mut Cursor<'a>, close: &str, mut depth: Depth) -> Parsed<Vec<Argument<'a>>> {
    let mut items = Vec::new();
    if !cursor.eat(close) {
        cursor.list(close, |cursor| {
            let start = *cursor;
            let mut ahead = *cursor;
            let keyword = Some(ahead.name()).filter(|name| !name.is_empty() && ahead.eat("="));
            if keyword.is_some() {
                *cursor = ahead;
            }
            let value = expression(cursor, depth.inner())?;
            depth.values += value.count();
            if depth.values > MAX_VALUES {
                return Err(start.error(format_args!(
                    "an expression's lists can hold {MAX_VALUES} values"
                )));
            }
            items.push(Argument {
                start,
                keyword,
                value,
            });
            Ok(())
        })?;
    }
    Ok(items)
}

fn list(cursor: &mut Cursor, close: &str, depth: Depth) -> Parsed {
    let items = items(cursor, close, depth)?
        .into_iter()
        .map(|item| match item.keyword {
            Some(_) => Err(item
                .start
                .error("only a function's arguments can have names")),
            None => Ok(item.value),
        });
    items.collect::<Parsed<_>>().map(Value::List)
}

fn expression(cursor: &mut Cursor, depth: Depth) -> Parsed {
    let start = *cursor;
    let mut ahead = *cursor;
    let name = ahead.name();
    if depth.brackets > MAX_DEPTH {
        Err(start.error(format_args!("an expression can go {MAX_DEPTH} deep")))
    } else if let Some((_, close)) = [("[", "]"), ("<", ">")]
        .into_iter()
        .find(|(open, _)| cursor.eat(open))
    {
        list(cursor, close, depth)
    } else if let Some(quote) = ["\"", "'"].into_iter().find(|quote| cursor.eat(quote)) {
        expression(cursor, depth.inner()).and_then(|value| cursor.expect(quote).map(|()| value))
    } else if let Some(swizzle) = cursor.swizzle()? {
        if !cursor.eat_composition() {
            return Ok(Value::Swizzle(swizzle));
        }
        let inner = *cursor;
        let value = expression(cursor, depth.inner())?;
        value
            .plain_layout()
            .map(|layout| Value::Layout(Box::new(layout.swizzled(swizzle))))
            .map_err(|error| inner.error(error))
    } else if matches!(name, "make_tile" | "Tile") {
        let (open, close) = if name == "Tile" {
            ("<", ">")
        } else {
            ("(", ")")
        };
        *cursor = ahead;
        cursor
            .expect(open)
            .and_then(|()| list(cursor, close, depth))
    } else if let Some(function) = functions::named(name) {
        *cursor = ahead;
        cursor.expect("(")?;
        function.call(start, items(cursor, ")", depth)?)
    } else {
        literal(cursor, depth).map_err(|error| match name {
            _ if error.column > start.error("").column || name.is_empty() || name == "smem_ptr" => {
                error
            }
            _ => start.error(format_args!(
                "there is no function `{name:.40}`; `warpsmith layout --help` lists them"
            )),
        })
    }
}

/// A number, a tuple or a layout. A tuple of layouts is a list, as Python prints a tiler.
fn literal(cursor: &mut Cursor, depth: Depth) -> Parsed {
    let mut number = *cursor;
    let mut tiler = *cursor;
    if let Ok(negative @ ..0) = number.signed() {
        *cursor = number;
        return Ok(Value::Negative(negative));
    } else if cursor.is_at_tuple() {
        return cursor.tuple().map(Value::from);
    }
    let has_shape = { *cursor }.tuple().is_ok();
    cursor.layout().map(Value::from).or_else(|error| {
        let starts = !has_shape && tiler.eat("(") && !{ tiler }.eat(")");
        // If it starts with a number, a missing bracket is the likelier mistake.
        let is_list = !tiler.is_at_tuple();
        let items = if starts {
            list(&mut tiler, ")", depth)
        } else {
            Err(error.clone())
        };
        *cursor = tiler;
        items.map_err(|other| {
            if is_list && other.column > error.column {
                other
            } else {
                error
            }
        })
    })
}
