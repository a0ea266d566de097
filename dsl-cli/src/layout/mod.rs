//! `warpsmith layout`: a calculator for layouts.

mod banks;
mod expression;
mod functions;
mod lines;
mod picture;
mod value;

use crate::Outcome;
use clap::{ArgGroup, Args};
use lines::{Comments, MAX_LINE, lines};
use picture::Picture;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use value::Value;
use warpsmith::layout::{ParseError, Tuple};

/// How much of an expression is shown on each side of a mistake.
const CONTEXT: usize = 60;

#[derive(Args)]
#[command(after_help = functions::help(), group = ArgGroup::new("picture").multiple(true))]
pub struct Arguments {
    /// Such as 'composition((6,2):(8,2), (4,3):(3,1))', or - to read one from each line of standard
    /// input
    expression: String,
    /// Draw the result as a grid
    #[arg(long, group = "picture")]
    grid: bool,
    /// Draw it in an SVG file, coloured by thread
    #[arg(long, value_name = "FILE", group = "picture")]
    svg: Option<PathBuf>,
    /// Draw it as a thread-value layout over a tile of this shape
    #[arg(long, value_name = "SHAPE", requires = "picture")]
    tile: Option<Tuple>,
    /// Count its bank conflicts, as a layout of shared memory
    #[arg(long)]
    banks: bool,
    /// The size of an element, for --banks
    #[arg(long, value_name = "N", default_value = "4", value_parser = banks::width, requires = "banks")]
    element_bytes: usize,
    /// How much a thread moves at a time, for --banks [default: one element]
    #[arg(long, value_name = "N", value_parser = banks::width, requires = "banks")]
    access_bytes: Option<usize>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut out = io::stdout().lock();
    let mut comments = Comments::default();
    let mut code = ExitCode::SUCCESS;
    if arguments.expression != "-" {
        let lines: Vec<_> = arguments
            .expression
            .split(['\r', '\n'])
            .map(|line| comments.blank(line))
            .collect();
        write!(out, "{}", arguments.answer(&lines.join(" "))?)?;
    } else if arguments.svg.is_some() {
        return Err("--svg takes one expression, and not -".into());
    } else {
        for (number, line) in (1..).zip(lines(io::stdin().lock())) {
            let line = line?;
            let text =
                comments.blank(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}'));
            let answer = match text.as_str() {
                _ if line.len() > MAX_LINE => {
                    Err(format!("a line can have {MAX_LINE} bytes").into())
                }
                "" => continue,
                text => arguments.answer(text),
            };
            // The later results keep their lines.
            write!(out, "{}", answer.as_deref().unwrap_or("error\n"))?;
            if let Err(error) = answer {
                eprintln!("error: in line {number}: {error}");
                code = ExitCode::FAILURE;
            }
        }
    }
    if comments.is_open {
        Err("a `/*` has no `*/`".into())
    } else {
        Ok(code)
    }
}

impl Arguments {
    fn answer(&self, text: &str) -> Outcome<String> {
        let value = expression::evaluate(text).map_err(|error| pointing(text, &error))?;
        let mut answer = format!("{value}\n");
        if self.grid || self.svg.is_some() {
            let picture = match (self.tile, &value) {
                (Some(tile), _) => Picture::of_threads(tile, value.plain_layout()?),
                (None, Value::Partition(partition)) => {
                    Picture::of_threads(partition.tile_shape(), partition.layout())
                }
                (None, _) => Picture::of_offsets(&value.layout()?),
            }?;
            answer += &if self.grid {
                picture.grid()
            } else {
                String::new()
            };
            if let Some(path) = &self.svg {
                let written = std::fs::write(path, picture.svg(&value.to_string()));
                written.map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
            }
        }
        if self.banks {
            answer += &banks::report(
                &value.layout()?,
                self.element_bytes,
                self.access_bytes.unwrap_or(self.element_bytes),
            )?;
        }
        Ok(answer)
    }
}

/// The error, the text around it, and a mark under its column.
fn pointing(text: &str, error: &ParseError) -> String {
    let skipped = error.column.saturating_sub(CONTEXT);
    let shown = text
        .chars()
        .skip(skipped)
        .take(2 * CONTEXT)
        .map(|c| if c.is_control() { ' ' } else { c });
    format!(
        "{error}\n  {}\n  {:>2$}",
        String::from_iter(shown),
        "^",
        error.column - skipped
    )
}
