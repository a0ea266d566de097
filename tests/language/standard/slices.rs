//! Sorting slices, and cutting them up.

use super::{digest, digest_of};
use std::slice::GetDisjointMutError;
use warpsmith::prelude::*;

#[device]
fn quarters(word: u64) -> [u8; 8] {
    word.to_le_bytes().map(|byte| byte % 4)
}

agree! {
    fn sorting(a: u64, count: u8) {
        let mut long: [u8; 24] = std::array::from_fn(|index| (a >> index) as u8);
        let long = &mut long[..usize::from(count) % 25];
        long.sort_unstable_by(|a, b| b.cmp(a));
        let mut short = (a as u32).to_le_bytes();
        let median = *{ short }.select_nth_unstable(usize::from(count % 5)).1;
        short.sort_unstable_by_key(|byte| byte % 3);
        (digest_of(long), median, short)
    }

    fn separators(a: u64, limit: u8) {
        let mut bytes = quarters(a);
        let part = &mut bytes[usize::from(limit) % 9..];
        let mut split = part.split(|byte| *byte == 0);
        let ends = (split.next_back().map(<[u8]>::len), split.size_hint(), split.count());
        let pieces = [
            digest(part.rsplitn(usize::from(limit % 4), |byte| *byte == 1).map(digest_of)),
            digest(part.split_inclusive(|byte| *byte == 2).rev().map(digest_of)),
        ];
        part.chunk_by_mut(|a, b| a < b).for_each(<[u8]>::reverse);
        (ends, pieces, digest_of(part))
    }

    fn chunks_and_affixes(a: u64, count: u8) {
        let bytes = quarters(a);
        let mut part = &bytes[..usize::from(count % 9)];
        let (odd, triples) = part.as_rchunks::<3>();
        (
            (odd.len(), triples.first().copied(), part.as_array::<2>().copied()),
            part.split_first_chunk::<2>().map(|(first, rest)| (*first, rest.len())),
            part.split_last_chunk::<3>().map(|(rest, last)| (*last, rest.len())),
            part.array_windows().map(|&[a, b]| a * b).last(),
            (part.strip_prefix(&[1]).map(<[u8]>::len), part.strip_suffix(&bytes[6..]).map(<[u8]>::len)),
            (part.split_off_last().copied(), part.len()),
        )
    }

    fn disjoint_parts(a: u8, b: u8) {
        let [a, b] = [a, b].map(|index| usize::from(index % 5));
        let mut values = [1u8, 2, 3, 4];
        let swapped = values.get_disjoint_mut([a, b]).map(|[a, b]| std::mem::swap(a, b));
        let filled = values.get_disjoint_mut([0..a, b..4]).map(|[low, _]| low.fill(9));
        let errors = [swapped, filled].map(|result| result.map_err(|error| error == GetDisjointMutError::IndexOutOfBounds));
        let mut items = values.into_iter();
        items.next();
        items.as_mut_slice()[0] += 10;
        let mut ahead = items.peekable();
        (errors, ahead.next_if_map(|n| if n < 13 { Ok(n * 2) } else { Err(n + 1) }), ahead.next())
    }
}

#[test]
fn a_short_array_is_sorted_in_registers() {
    #[kernel]
    fn median(values: &[u32; 5], out: &mut u32) {
        let mut values = *values;
        values.sort_unstable();
        *out = values[2];
    }

    assert!(
        !median::compile(Arch::SM_80)
            .unwrap()
            .ptx()
            .contains(".local")
    );
}
