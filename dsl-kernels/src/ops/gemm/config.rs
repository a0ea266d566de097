//! The ways to cut up a product, and the choice among them.

use super::super::rows::invalid;
use std::fmt;
use std::str::FromStr;
use warpsmith_core::Arch;
use warpsmith_macros::device;
use warpsmith_runtime::{Error, Result};

/// How far along K a stage of the Hopper kernel goes: one row of the widest swizzle.
pub const DEPTH: usize = 64;
/// What is left of a block's shared memory beside the barriers and the padding.
const SHARED_BYTES: usize = Arch::SM_90.max_shared_array_bytes() - (2 << 10);
/// So that two blocks of the `mma.sync` kernel fit on an SM of any card.
const PORTABLE_SHARED_BYTES: usize = 48 << 10;
const MAX_STAGES: usize = 8;

/// How a [`Gemm`](super::Gemm) is computed. Every choice gives the same bits on one card, at
/// different speeds.
///
/// It prints and parses as `hopper 128x256 cluster 2x1 stages 4 band 16`, where all but the first
/// two words can be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GemmConfig {
    pub(super) is_hopper: bool,
    pub(super) tile: (usize, usize),
    pub(super) cluster: (usize, usize),
    stages: Option<usize>,
    pub(super) band: usize,
}

/// The part of that which a kernel is compiled for.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub tile: (usize, usize),
    pub cluster: (usize, usize),
    pub stages: usize,
    pub store_stages: usize,
    /// Whether A and B are each read only once, and so need no place in L2.
    pub are_streamed: [bool; 2],
}

#[device]
impl Tiling {
    /// How many multiply.
    pub fn warpgroups(&self) -> usize {
        (self.tile.0 / 64).min(2)
    }

    /// What a warp of those finishes and stores at a time.
    pub fn piece(&self) -> (usize, usize) {
        (
            16,
            if self.tile.1.is_multiple_of(64) {
                64
            } else {
                32
            },
        )
    }
}

impl GemmConfig {
    /// A configuration with TMA and `wgmma`, on `sm_90` only. A tile has 64, 128 or 256 rows, a
    /// multiple of 32 columns up to 256, and at most 256 × 160 accumulators.
    pub const fn hopper(tile: (usize, usize)) -> Self {
        Self {
            is_hopper: true,
            tile,
            cluster: (1, 1),
            stages: None,
            band: 2048 / if tile.0 < 64 { 64 } else { tile.0 },
        }
    }

    /// A configuration with `cp.async` and `mma.sync`, on any card. Each side of a tile is 64 or
    /// 128.
    pub const fn portable(tile: (usize, usize)) -> Self {
        Self {
            is_hopper: false,
            ..Self::hopper(tile)
        }
    }

    /// For Hopper: in clusters of so many tiles down and across, which share their loads. Each is
    /// 1, 2 or 4, with 8 in all at most.
    pub const fn cluster(self, cluster: (usize, usize)) -> Self {
        Self { cluster, ..self }
    }

    /// The same configuration with so many stages of operands in shared memory, from 2 to 8, in
    /// place of the most that fit.
    pub const fn stages(self, stages: usize) -> Self {
        Self {
            stages: Some(stages),
            ..self
        }
    }

    /// The same configuration with the tiles taken in bands of so many rows of them, as a
    /// `TileScheduler` does.
    pub const fn band(self, rows: usize) -> Self {
        Self { band: rows, ..self }
    }

    /// For an output whose elements have so many bytes.
    pub(super) fn tiling(&self, output_bytes: usize) -> Result<Tiling> {
        let Self {
            is_hopper,
            tile: tile @ (rows, columns),
            cluster,
            ..
        } = *self;
        let refuse = |problem: &str| Err(invalid(format!("`gemm` cannot use `{self}`: {problem}")));
        if !is_hopper && !matches!((tile, cluster), ((64 | 128, 64 | 128), (1, 1))) {
            return refuse("each side of a portable tile is 64 or 128, and it has no clusters");
        } else if !matches!(tile, (64 | 128 | 256, 32..=256))
            || !columns.is_multiple_of(32)
            || rows * columns > 256 * 160
        {
            return refuse(
                "a tile has 64, 128 or 256 rows, a multiple of 32 columns up to 256, and at most 256 × 160 accumulators",
            );
        } else if !matches!(cluster, (1 | 2 | 4, 1 | 2 | 4)) || cluster == (4, 4) {
            return refuse("each side of a cluster is 1, 2 or 4, with at most 8 blocks in all");
        }
        let tiling = Tiling {
            tile,
            cluster,
            stages: 0,
            store_stages: 0,
            are_streamed: [false; 2],
        };
        let piece = tiling.piece();
        let warps = 4 * tiling.warpgroups();
        let (room, depth, store) = match is_hopper {
            true => (
                SHARED_BYTES,
                DEPTH,
                warps * piece.0 * piece.1 * output_bytes,
            ),
            false => (PORTABLE_SHARED_BYTES, super::portable::DEPTH, 0),
        };
        let stage = (rows + columns) * depth * 2;
        let most = ((room - store) / stage).min(MAX_STAGES);
        let stages = self.stages.unwrap_or(most);
        if !(2..=most).contains(&stages) {
            return refuse(&format!("it can have from 2 to {most} stages"));
        }
        let pieces = rows * columns / (warps * piece.0 * piece.1);
        Ok(Tiling {
            stages,
            store_stages: (room - stages * stage)
                .checked_div(store)
                .map_or(0, |fit| 1 << fit.min(pieces).ilog2()),
            ..tiling
        })
    }

    /// Those worth trying, with the likeliest first.
    pub(super) fn candidates(
        is_hopper: bool,
        sizes: [usize; 4],
        multiprocessors: usize,
    ) -> Vec<Self> {
        let mut all = match is_hopper {
            true => HOPPER.to_vec(),
            false => vec![Self::portable((128, 128)), Self::portable((64, 64))],
        };
        all.sort_by_cached_key(|config| config.cycles(sizes, multiprocessors) as u64);
        all
    }

    /// A rough estimate, for (M, N, K, batch): the busiest SM waits for its products or for its
    /// loads.
    fn cycles(&self, [m, n, k, batch]: [usize; 4], multiprocessors: usize) -> f64 {
        const PRODUCTS_PER_CYCLE: f64 = 4096.0;
        const ELEMENTS_PER_CYCLE: f64 = 16.0;
        const CYCLES_PER_TILE: f64 = 1000.0;
        let Self {
            tile: (rows, columns),
            cluster: (down, across),
            ..
        } = *self;
        let clusters =
            m.div_ceil(rows * down) as f64 * n.div_ceil(columns * across) as f64 * batch as f64;
        let waves = (clusters / (multiprocessors / (down * across)).max(1) as f64).ceil();
        let products = (rows * columns) as f64 / PRODUCTS_PER_CYCLE;
        let loads = (rows / across + columns / down) as f64 / ELEMENTS_PER_CYCLE;
        waves * (k as f64 * (products.max(loads) + 0.1 * loads) + CYCLES_PER_TILE)
    }
}

impl fmt::Display for GemmConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            is_hopper,
            tile,
            cluster,
            stages,
            band,
        } = self;
        write!(
            f,
            "{} {}x{} cluster {}x{}",
            if *is_hopper { "hopper" } else { "portable" },
            tile.0,
            tile.1,
            cluster.0,
            cluster.1
        )?;
        stages
            .iter()
            .try_for_each(|stages| write!(f, " stages {stages}"))?;
        write!(f, " band {band}")
    }
}

impl FromStr for GemmConfig {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let pair = |word: &str| {
            word.split_once('x')
                .and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()))
        };
        let words = Vec::from_iter(text.split_whitespace());
        let parsed = words
            .chunks(2)
            .try_fold(None, |config: Option<Self>, words| match (config, words) {
                (None, ["hopper", tile]) => pair(tile).map(|tile| Some(Self::hopper(tile))),
                (None, ["portable", tile]) => pair(tile).map(|tile| Some(Self::portable(tile))),
                (Some(config), ["cluster", size]) => {
                    pair(size).map(|size| Some(config.cluster(size)))
                }
                (Some(config), ["stages", count]) => {
                    count.parse().ok().map(|count| Some(config.stages(count)))
                }
                (Some(config), ["band", rows]) => {
                    rows.parse().ok().map(|rows| Some(config.band(rows)))
                }
                _ => None,
            });
        let refusal = || {
            invalid(format!(
                "{text:?} is not a configuration such as `hopper 128x256 cluster 2x1 stages 4 band 16`"
            ))
        };
        parsed.flatten().ok_or_else(refusal)
    }
}

const HOPPER: [GemmConfig; 10] = [
    GemmConfig::hopper((128, 256)).cluster((2, 1)),
    GemmConfig::hopper((256, 128)).cluster((1, 2)),
    GemmConfig::hopper((128, 256)),
    GemmConfig::hopper((128, 192)).cluster((2, 1)),
    GemmConfig::hopper((128, 128)).cluster((2, 1)),
    GemmConfig::hopper((128, 128)),
    GemmConfig::hopper((128, 64)).cluster((1, 2)),
    GemmConfig::hopper((64, 128)).cluster((2, 1)),
    GemmConfig::hopper((64, 128)),
    GemmConfig::hopper((64, 64)),
];
