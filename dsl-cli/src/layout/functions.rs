//! The functions, under CuTe's names.

use super::value::{Answer, Value};
use std::cell::Cell;
use std::collections::BTreeMap;
use warpsmith::layout::{Cursor, Layout, LayoutError, ParseError, Swizzle, Swizzled};
use warpsmith::tensor::Partition;

/// How many offsets `eval` lists.
const MAX_OFFSETS: usize = 1 << 20;

pub struct Function {
    name: &'static str,
    /// Those with a `?` can be left out.
    parameters: &'static [&'static str],
    body: fn(&Arguments) -> Answer,
}

pub struct Argument<'a> {
    pub start: Cursor<'a>,
    pub keyword: Option<&'a str>,
    pub value: Value,
}

/// CuTe DSL's names for parameters, each with ours.
const KEYWORDS: [(&str, &str); 16] = [
    ("target", "layout"),
    ("input", "layout"),
    ("a", "layout"),
    ("block", "layout"),
    ("atom", "layout"),
    ("lhs", "layout"),
    ("rhs", "tiler"),
    ("cotarget", "size"),
    ("trg_shape", "shape"),
    ("thr_layout", "threads"),
    ("val_layout", "values"),
    ("idx", "index"),
    ("coord", "coordinate"),
    ("b", "bits"),
    ("m", "base"),
    ("s", "shift"),
];

struct Arguments<'a> {
    values: &'a [Argument<'a>],
    /// The first that is of the wrong kind.
    wrong: Cell<Option<usize>>,
}

impl Arguments<'_> {
    fn get<T>(&self, index: usize, kind: fn(&Value) -> Answer<T>) -> Answer<T> {
        kind(&self.values[index].value).inspect_err(|_| self.wrong.set(Some(index)))
    }

    fn optional(&self, index: usize) -> Option<&Value> {
        self.values.get(index).map(|argument| &argument.value)
    }

    fn plain(&self, index: usize) -> Answer<Layout> {
        self.get(index, Value::plain_layout)
    }

    /// An operation on the first argument, which keeps its swizzle.
    fn under_swizzle(&self, operation: impl FnOnce(&Layout) -> Answer<Layout>) -> Answer {
        let Swizzled { swizzle, layout } = self.get(0, Value::layout)?;
        operation(&layout).map(|result| Value::Layout(Box::new(result.swizzled(swizzle))))
    }
}

fn text(result: Result<Layout, LayoutError>) -> Answer<Layout> {
    result.map_err(|error| error.to_string())
}

macro_rules! functions {
    ($($name:ident($($parameter:literal),*) = $body:expr;)* @tilers $($tiling:ident: $method:ident),*) => {
        const FUNCTIONS: &[Function] = &[
            $(Function { name: stringify!($name), parameters: &[$($parameter),*], body: $body },)*
            $(Function {
                name: stringify!($tiling),
                parameters: &["layout", "tiler"],
                body: |a| a.under_swizzle(|layout| text(layout.$method(a.get(1, Value::tiler)?))),
            },)*
        ];
    };
}

functions! {
    size("layout") = |a| Ok(Value::Number(a.get(0, Value::layout)?.layout.size()));
    cosize("layout") = |a| Ok(Value::Number(a.get(0, Value::layout)?.cosize()));
    rank("layout") = |a| Ok(Value::Number(a.get(0, Value::layout)?.layout.rank()));
    depth("layout") = |a| Ok(Value::Number(a.get(0, Value::layout)?.layout.depth()));
    shape("layout") = |a| Ok(a.get(0, Value::layout)?.layout.shape().into());
    stride("layout") = |a| Ok(a.plain(0)?.stride().into());
    eval("layout", "coordinate?") = eval;
    idx2crd("index", "shape") = |a| {
        let index = a.get(0, Value::number)?;
        let layout = a.get(1, Value::layout)?.layout;
        let outside = || format!("the index {index} is outside the shape {}", layout.shape());
        (index < layout.size()).then(|| layout.coordinate(index).into()).ok_or_else(outside)
    };
    flatten("layout") = |a| a.under_swizzle(|layout| Ok(layout.flatten()));
    coalesce("layout") = |a| a.under_swizzle(|layout| Ok(layout.coalesce()));
    complement("layout", "size?") = |a| {
        let size = if a.optional(1).is_some() { a.get(1, Value::number)? } else { a.plain(0)?.cosize() };
        text(a.plain(0)?.try_complement(size)).map(Value::from)
    };
    right_inverse("layout") = |a| Ok(a.plain(0)?.right_inverse().into());
    left_inverse("layout") = |a| text(a.plain(0)?.try_left_inverse()).map(Value::from);
    swizzle("bits", "base", "shift", "offsets or layout?") = swizzle;
    make_layout_tv("threads", "values") = |a| {
        let threads = a.plain(0)?;
        let values = a.plain(1)?;
        let tile = text(threads.try_raked_product(values))?;
        if [threads, values].iter().any(|layout| layout.right_inverse().size() != layout.size()) {
            return Err(format!("{threads} and {values} must each give every number below its size once"));
        }
        text(tile.right_inverse().try_compose(Layout::column_major((threads.size(), values.size()))))?;
        Ok(Value::Partition(Box::new(Partition::new(threads, values))))
    };
    tile_to_shape("layout", "shape") = |a| a.under_swizzle(|layout| text(layout.try_tile_to_shape(a.get(1, Value::tuple)?)));
    blocked_product("layout", "tiler") = |a| a.under_swizzle(|layout| text(layout.try_blocked_product(a.plain(1)?)));
    raked_product("layout", "tiler") = |a| a.under_swizzle(|layout| text(layout.try_raked_product(a.plain(1)?)));
    composition("layout or swizzle", "tiler") = |a| match a.optional(0) {
        Some(Value::Swizzle(swizzle)) => Ok(Value::Layout(Box::new(a.plain(1)?.swizzled(*swizzle)))),
        _ => a.under_swizzle(|layout| text(layout.try_compose(a.get(1, Value::tiler)?))),
    };
    @tilers
    logical_product: try_logical_product,
    logical_divide: try_logical_divide,
    zipped_divide: try_zipped_divide,
    tiled_divide: try_tiled_divide,
    flat_divide: try_flat_divide
}

fn eval(a: &Arguments) -> Answer {
    let both @ Swizzled { swizzle, layout } = a.get(0, Value::layout)?;
    if a.optional(1).is_some() {
        let coordinate = a.get(1, Value::tuple)?;
        let outside = || {
            format!(
                "{coordinate} is not a coordinate of the shape {}",
                layout.shape()
            )
        };
        return layout
            .try_offset(coordinate)
            .map(|offset| Value::Number(swizzle.apply(offset)))
            .ok_or_else(outside);
    } else if layout.size() > MAX_OFFSETS {
        return Err(format!(
            "`eval` lists at most {MAX_OFFSETS} offsets, and {layout} has {}; give it a coordinate",
            layout.size()
        ));
    }
    Ok(Value::List(
        (0..layout.size())
            .map(|index| Value::Number(both.offset(index)))
            .collect(),
    ))
}

fn swizzle(a: &Arguments) -> Answer {
    let swizzle = Swizzle::try_new(
        a.get(0, Value::number)?,
        a.get(1, Value::number)?,
        a.get(2, Value::signed)?,
    )
    .ok_or("this swizzle's two sets of bits overlap, or go past bit 62")?;
    let apply = |offset: &Value| {
        offset
            .number()
            .map(|offset| Value::Number(swizzle.apply(offset)))
    };
    match a.optional(3) {
        None => Ok(Value::Swizzle(swizzle)),
        Some(Value::List(offsets)) => offsets
            .iter()
            .map(apply)
            .collect::<Answer<_>>()
            .map(Value::List),
        Some(offset @ Value::Number(_)) => apply(offset),
        Some(_) => Ok(Value::Layout(Box::new(a.plain(3)?.swizzled(swizzle)))),
    }
}

pub fn named(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

pub fn help() -> String {
    let functions: String = FUNCTIONS
        .iter()
        .map(|function| format!("\n  {}", function.signature()))
        .collect();
    format!(
        "Functions:{functions}\n\nA tiler is a layout, or a list such as [4:1, 8:2] or a shape such as (4,8), which apply mode by mode."
    )
}

impl Function {
    fn signature(&self) -> String {
        format!("{}({})", self.name, self.parameters.join(", "))
    }

    /// Which parameter an argument is for, if it stands at this index.
    fn place(&self, index: usize, argument: &Argument) -> Result<usize, ParseError> {
        let Some(keyword) = argument.keyword else {
            return Ok(index);
        };
        let ours = KEYWORDS
            .iter()
            .find(|(theirs, _)| *theirs == keyword)
            .map_or(keyword, |(_, ours)| ours);
        let is_named = |parameter: &&str| {
            parameter
                .trim_end_matches('?')
                .split(" or ")
                .any(|name| name == ours)
        };
        let unknown = || {
            argument.start.error(format_args!(
                "{} has no parameter `{keyword:.40}`",
                self.signature()
            ))
        };
        self.parameters
            .iter()
            .position(is_named)
            .ok_or_else(unknown)
    }

    fn in_order<'a>(&self, arguments: Vec<Argument<'a>>) -> Result<Vec<Argument<'a>>, ParseError> {
        let mut placed = BTreeMap::new();
        for (index, argument) in arguments.into_iter().enumerate() {
            let start = argument.start;
            if placed
                .insert(self.place(index, &argument)?, argument)
                .is_some()
            {
                return Err(start.error(format_args!(
                    "this argument of {} is given twice",
                    self.signature()
                )));
            }
        }
        match placed
            .iter()
            .enumerate()
            .find(|(index, (place, _))| index != *place)
        {
            Some((missing, (_, next))) => Err(next.start.error(format_args!(
                "`{}` is missing",
                self.parameters.get(missing).unwrap_or(&"?")
            ))),
            None => Ok(placed.into_values().collect()),
        }
    }

    pub fn call(&self, start: Cursor, arguments: Vec<Argument>) -> Result<Value, ParseError> {
        let values = &self.in_order(arguments)?;
        let needed = self
            .parameters
            .iter()
            .filter(|parameter| !parameter.ends_with('?'))
            .count();
        if !(needed..=self.parameters.len()).contains(&values.len()) {
            return Err(start.error(format_args!(
                "expected {}, found {} arguments",
                self.signature(),
                values.len()
            )));
        }
        let arguments = Arguments {
            values,
            wrong: Cell::new(None),
        };
        (self.body)(&arguments).map_err(|error| {
            arguments
                .wrong
                .get()
                .map_or(start, |index| values[index].start)
                .error(error)
        })
    }
}
