//! The order in which a block's threads take their turns.

use super::cycle::fingerprint;
use crate::hardware::WARP;

/// The ranks of a block's threads, with the warps shuffled and the lanes shuffled within each.
pub fn order(threads: usize, seed: u64) -> Vec<usize> {
    let mut ranks: Vec<_> = (0..threads).collect();
    ranks.sort_by_cached_key(|&rank| (fingerprint([seed, (rank / WARP) as u64]), fingerprint([!seed, rank as u64])));
    ranks
}
