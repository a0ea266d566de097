//! Reads an expression, and works it out as it goes.

use super::functions;
use super::value::Value;
use warpsmith::layout::{Cursor, ParseError};

const MAX_DEPTH: usize = 64;

type Parsed<T = Value> = Result<T, ParseError>;

pub fn evaluate(text: &str) -> Parsed {
    let mut cursor = Cursor::new(text);
    let value = expression(&mut cursor, 0)?;
    _ = cursor.eat(";") || cursor.eat(",");
    cursor.finish(value)
}

/// Each with where it starts.
fn items<'a>(cursor: &mut Cursor<'a>, close: &str, depth: usize) -> Parsed<Vec<(Cursor<'a>, Value)>> {
    let mut items = Vec::new();
    if !cursor.eat(close) {
        cursor.list(close, |cursor| {
            let start = *cursor;
            expression(cursor, depth + 1).map(|item| items.push((start, item)))
        })?;
    }
    Ok(items)
}

fn list(cursor: &mut Cursor, close: &str, depth: usize) -> Parsed {
    items(cursor, close, depth).map(|items| Value::List(items.into_iter().map(|(_, item)| item).collect()))
}

fn expression(cursor: &mut Cursor, depth: usize) -> Parsed {
    let (start, mut ahead) = (*cursor, *cursor);
    let name = ahead.name();
    if depth > MAX_DEPTH {
        Err(start.error(format_args!("an expression can go {MAX_DEPTH} deep")))
    } else if let Some((_, close)) = [("[", "]"), ("<", ">")].into_iter().find(|(open, _)| cursor.eat(open)) {
        list(cursor, close, depth)
    } else if let Some(quote) = ["\"", "'"].into_iter().find(|quote| cursor.eat(quote)) {
        expression(cursor, depth + 1).and_then(|value| cursor.expect(quote).map(|()| value))
    } else if let Some(swizzle) = cursor.swizzle()? {
        if !cursor.eat_composition() {
            return Ok(Value::Swizzle(swizzle));
        }
        let (inner, value) = (*cursor, expression(cursor, depth + 1)?);
        value
            .plain_layout()
            .map(|layout| Value::Layout(Box::new(layout.swizzled(swizzle))))
            .map_err(|error| inner.error(error))
    } else if name == "make_tile" {
        *cursor = ahead;
        cursor.expect("(").and_then(|()| list(cursor, ")", depth))
    } else if let Some(function) = functions::named(name) {
        *cursor = ahead;
        cursor.expect("(")?;
        function.call(start, &items(cursor, ")", depth)?)
    } else {
        literal(cursor, depth).map_err(|error| match name {
            _ if error.column > start.error("").column || name.is_empty() || name == "smem_ptr" => error,
            _ => start.error(format_args!("there is no function `{name:.40}`; `warpsmith layout --help` lists them")),
        })
    }
}

/// A number, a tuple or a layout. A tuple of layouts is a list, as Python prints a tiler.
fn literal(cursor: &mut Cursor, depth: usize) -> Parsed {
    let (mut number, mut tiler) = (*cursor, *cursor);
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
        let items = if starts { list(&mut tiler, ")", depth) } else { Err(error.clone()) };
        *cursor = tiler;
        items.map_err(|other| if is_list && other.column > error.column { other } else { error })
    })
}
