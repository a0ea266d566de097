//! A layout as a table of cells, for the terminal or as SVG.

use super::value::Answer;
use std::fmt::Write;
use warpsmith::layout::{Layout, Swizzled, Tuple};

const MAX_CELLS: usize = 1 << 16;

#[derive(Clone, Default)]
struct Cell {
    lines: Vec<String>,
    /// What chooses its colour.
    thread: Option<usize>,
}

/// The first mode runs down, and all the others across. A single mode runs across.
pub struct Picture {
    rows: usize,
    /// Column by column.
    cells: Vec<Cell>,
}

impl Picture {
    fn blank(shape: Tuple) -> Answer<Self> {
        if !(1..=MAX_CELLS).contains(&shape.size()) {
            return Err(format!(
                "a picture has 1 to {MAX_CELLS} cells, and the shape {shape} has {}",
                shape.size()
            ));
        }
        Ok(Self {
            rows: if shape.rank() == 1 {
                1
            } else {
                shape.mode(0).size()
            },
            cells: vec![Cell::default(); shape.size()],
        })
    }

    /// Each cell has its offset, which is its thread if the layout arranges threads.
    pub fn of_offsets(layout: &Swizzled) -> Answer<Self> {
        let mut picture = Self::blank(layout.layout.shape())?;
        for (index, cell) in picture.cells.iter_mut().enumerate() {
            let offset = layout.offset(index);
            *cell = Cell {
                lines: vec![offset.to_string()],
                thread: Some(offset),
            };
        }
        Ok(picture)
    }

    /// Each cell has the first thread to hold it, and which of its values it is.
    pub fn of_threads(tile: Tuple, layout: Layout) -> Answer<Self> {
        let (mut picture, _) = (Self::blank(tile)?, Self::blank(layout.shape())?);
        if layout.rank() != 2 || layout.cosize() > tile.size() {
            return Err(format!(
                "a thread-value layout has two modes and stays inside its tile, and this is {layout} for {tile}"
            ));
        }
        let [threads, values] = [0, 1].map(|mode| layout.mode(mode).size());
        for (thread, value) in (0..threads)
            .flat_map(|thread| (0..values).map(move |value| (thread, value)))
            .rev()
        {
            let lines = vec![format!("T{thread}"), format!("V{value}")];
            picture.cells[layout.offset((thread, value))] = Cell {
                lines,
                thread: Some(thread),
            };
        }
        Ok(picture)
    }

    fn columns(&self) -> usize {
        self.cells.len() / self.rows
    }

    pub fn grid(&self) -> String {
        let labels: Vec<_> = self.cells.iter().map(|cell| cell.lines.concat()).collect();
        let digits = |count: usize| (count - 1).to_string().len();
        let width = labels
            .iter()
            .map(String::len)
            .fold(digits(self.columns()), usize::max);
        let margin = digits(self.rows);
        let line = |label: &dyn Fn(usize) -> String| -> String {
            (0..self.columns())
                .map(|column| format!(" {:>width$}", label(column)))
                .collect()
        };
        let mut grid = format!("{:margin$}  {}\n", "", line(&|column| column.to_string()));
        grid += &format!(
            "{:margin$} ┌{}\n",
            "",
            "─".repeat(self.columns() * (width + 1))
        );
        for row in 0..self.rows {
            grid += &format!(
                "{row:margin$} │{}\n",
                line(&|column| labels[column * self.rows + row].clone()).trim_end()
            );
        }
        grid
    }

    pub fn svg(&self, title: &str) -> String {
        const MARGIN: usize = 32;
        const LINE: usize = 12;
        let longest = self
            .cells
            .iter()
            .flat_map(|cell| &cell.lines)
            .map(String::len)
            .fold(3, usize::max);
        let across = 7 * longest + 9;
        let down = 30;
        let width = MARGIN + across * self.columns() + 8;
        let height = MARGIN + down * self.rows + 8;
        let title = title
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"monospace\" font-size=\"11\" text-anchor=\"middle\">\n\
             <title>{title}</title>\n<rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n"
        );
        let text = |x: usize, y: usize, label: &dyn std::fmt::Display| {
            format!("<text x=\"{x}\" y=\"{y}\">{label}</text>")
        };
        svg.extend(
            (0..self.columns())
                .map(|column| text(MARGIN + column * across + across / 2, MARGIN - 8, &column)),
        );
        svg.extend(
            (0..self.rows).map(|row| text(MARGIN / 2, MARGIN + row * down + down / 2 + 4, &row)),
        );
        for (index, Cell { lines, thread }) in self.cells.iter().enumerate() {
            let x = MARGIN + index / self.rows * across;
            let y = MARGIN + index % self.rows * down;
            let fill = thread.map_or("#fff", |thread| COLOURS[thread % COLOURS.len()]);
            _ = write!(
                svg,
                "\n<rect x=\"{x}\" y=\"{y}\" width=\"{across}\" height=\"{down}\" fill=\"{fill}\" stroke=\"#666\"/>"
            );
            let top = y + (down - LINE * lines.len()) / 2 + LINE - 2;
            svg.extend(
                lines
                    .iter()
                    .enumerate()
                    .map(|(line, label)| text(x + across / 2, top + LINE * line, label)),
            );
        }
        svg + "\n</svg>\n"
    }
}

/// Pale enough for black text. There are as many as a row of shared memory has 16-byte pieces.
const COLOURS: [&str; 8] = [
    "#a9d0f5", "#ffd9a0", "#b5e6b0", "#f7b8c4", "#d5c4f2", "#f5f0a0", "#a8e6e0", "#d9d9d9",
];
