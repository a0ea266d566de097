//! Bank conflicts.
//!
//! Shared memory has 32 banks of 4-byte words. A warp is served in groups of lanes that ask for up
//! to 128 bytes between them, and a group takes as many passes as the most different words that it
//! wants from one bank.

use super::value::Answer;
use std::collections::BTreeSet;
use warpsmith::layout::{Layout, Swizzled};

const BANKS: usize = 32;
const WORD: usize = 4;
const MAX_ELEMENTS: usize = 1 << 18;

pub fn width(text: &str) -> Answer<usize> {
    text.parse()
        .ok()
        .filter(|bytes| [1, 2, 4, 8, 16].contains(bytes))
        .ok_or_else(|| "expected 1, 2, 4, 8 or 16".to_owned())
}

/// A line for threads that lie along the first mode, and one for threads that lie along the others.
pub fn report(layout: &Swizzled, element_bytes: usize, access_bytes: usize) -> Answer<String> {
    let size = layout.layout.size();
    let rows = layout.layout.mode(0).size();
    if !(1..=MAX_ELEMENTS).contains(&size) {
        return Err(format!(
            "--banks takes 1 to {MAX_ELEMENTS} elements, and this layout has {size}"
        ));
    } else if access_bytes < element_bytes {
        return Err(format!(
            "an access of {access_bytes} bytes is less than an element of {element_bytes}"
        ));
    }
    let by_rows = Layout::column_major((rows, size / rows));
    let offsets = |order: Layout| {
        (0..size)
            .map(|index| layout.offset(order.offset(index)))
            .collect::<Vec<_>>()
    };
    let down = offsets(by_rows);
    let across = offsets(by_rows.transposed());
    let len = access_bytes / element_bytes;

    // A thread's elements are neighbours in a row if they can be, and otherwise in a column.
    let (starts, shape) = match (
        vectors(&across, size / rows, len),
        vectors(&down, rows, len),
    ) {
        (Some(starts), _) => (starts, Layout::row_major((rows, size / rows / len))),
        (None, Some(starts)) => (starts, Layout::column_major((rows / len, size / rows))),
        (None, None) => {
            return Err(format!(
                "neither its rows nor its columns are made of aligned runs of {access_bytes} bytes"
            ));
        }
    };
    let line = |name: &str, shape: Layout| {
        let addresses: Vec<_> = (0..shape.size())
            .map(|index| starts[shape.offset(index)] as u128 * element_bytes as u128)
            .collect();
        let groups = addresses
            .chunks(shape.mode(0).size())
            .flat_map(|line| line.chunks(BANKS * WORD / access_bytes.max(WORD)));
        let passes: Vec<_> = groups.map(|group| passes(group, access_bytes)).collect();
        match (passes.iter().max(), passes.iter().sum::<usize>()) {
            (Some(worst @ 2..), total) => {
                format!(
                    "{name}: {worst}-way conflicts, {total} passes in place of {}\n",
                    passes.len()
                )
            }
            _ => format!("{name}: no conflicts\n"),
        }
    };
    Ok(line("threads down a column", shape) + &line("threads along a row", shape.transposed()))
}

/// The first offset of each `len` in a row, if every line is made of such aligned runs.
fn vectors(offsets: &[usize], line: usize, len: usize) -> Option<Vec<usize>> {
    let start = |run: &[usize]| {
        (run[0].is_multiple_of(len) && run.iter().copied().eq(run[0]..run[0] + len))
            .then_some(run[0])
    };
    line.is_multiple_of(len)
        .then(|| offsets.chunks(len).map(start).collect())?
}

fn passes(addresses: &[u128], bytes: usize) -> usize {
    let words = addresses.iter().flat_map(|address| {
        (0..bytes.div_ceil(WORD) as u128).map(move |word| address / WORD as u128 + word)
    });
    let mut wanted = [0; BANKS];
    BTreeSet::from_iter(words)
        .into_iter()
        .for_each(|word| wanted[word as usize % BANKS] += 1);
    wanted.into_iter().fold(0, usize::max)
}
