//! The ways to cut up a product.

use super::super::rows::invalid;
use super::tiling::{LEAN_SHARED_BYTES, Tiling};
use super::types::Method;
use std::fmt;
use std::str::FromStr;
use warpsmith_device::split::KSplit;
use warpsmith_runtime::{Error, Result};

/// With fewer stages, a block waits for its loads.
const MIN_LEAN_STAGES: usize = 6;
const MAX_PARTS: usize = 256;

/// How a [`Gemm`](super::Gemm) is computed.
///
/// On one model of card, a configuration gives the same bits in every run, and all those that do
/// not split K give the same as each other, if the factors are `f16`, `bf16`, `f64` or `i8`.
///
/// It prints and parses as `hopper 128x256 cluster 2x1 stages 4 band 16 split 2`, where all but the
/// first two words can be left out, and `split stream` stands for stream-K.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GemmConfig {
    pub(super) is_hopper: bool,
    pub(super) tile: (usize, usize),
    pub(super) cluster: (usize, usize),
    stages: Option<usize>,
    pub(super) band: usize,
    pub(super) split: Split,
}

/// What becomes of the tiles of a last wave that is not full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Split {
    None,
    Parts(usize),
    Stream,
}

impl Split {
    /// `wave` is how many clusters run at once.
    pub fn of(self, tiles: usize, steps: usize, wave: usize) -> KSplit {
        match self {
            Self::None => KSplit::none(tiles, steps),
            Self::Parts(parts) => KSplit::split_k(tiles, steps, wave, parts),
            Self::Stream => KSplit::stream_k(tiles, steps, wave),
        }
    }
}

impl GemmConfig {
    /// A configuration with TMA and `wgmma`, on `sm_90` only.
    ///
    /// A tile has 64, 128, 192 or 256 rows and a multiple of 8 columns. The largest are 64 × 256,
    /// 128 × 256, 192 × 192 and 256 × 160. Or it is such a tile turned round, and the kernel then
    /// computes the transpose. So a product of few rows can have tiles as low as 8. With weights of
    /// 4 bits it is always turned round. Types that take more registers have smaller tiles.
    pub const fn hopper(tile: (usize, usize)) -> Self {
        Self {
            is_hopper: true,
            tile,
            cluster: (1, 1),
            stages: None,
            band: 2048
                / match tile {
                    (rows @ (64 | 128 | 192 | 256), _) | (_, rows @ (64 | 128 | 192 | 256)) => rows,
                    _ => 64,
                },
            split: Split::None,
        }
    }

    /// A configuration with `cp.async` and `mma.sync`, on any card. Each side of a tile is 64 or
    /// 128, or it has 128 columns and 8, 16 or 32 rows.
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

    /// The same configuration with so many stages of operands in shared memory, from 2 to 16, in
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

    /// The same configuration with split-K: each tile of a last wave that is not full is cut along
    /// K into so many parts, from 1 to 256.
    pub const fn split_k(self, parts: usize) -> Self {
        Self {
            split: if parts == 1 {
                Split::None
            } else {
                Split::Parts(parts)
            },
            ..self
        }
    }

    /// The same configuration with stream-K: the steps of a last wave that is not full are dealt
    /// evenly to all the SMs.
    pub const fn stream_k(self) -> Self {
        Self {
            split: Split::Stream,
            ..self
        }
    }

    pub(super) fn with_split(self, split: Split) -> Self {
        Self { split, ..self }
    }

    /// The same configuration with few enough stages to be [lean](Tiling::is_lean), if its tile is
    /// small enough for that.
    pub(super) fn lean(self, method: Method, output_bytes: usize) -> Option<Self> {
        let tiling = |config: Self| config.tiling(method, output_bytes).ok();
        let most = LEAN_SHARED_BYTES / tiling(self)?.stage_bytes();
        (MIN_LEAN_STAGES..=most)
            .rev()
            .map(|stages| self.stages(stages))
            .find(|config| tiling(*config).is_some_and(|tiling| tiling.is_lean))
    }

    /// Whether its kernel computes the transpose.
    pub(super) fn is_turned(&self, method: Method) -> bool {
        method.packing.is_some() || !matches!(self.tile, (64 | 128 | 256, _) | (192, ..=192))
    }

    /// For an output whose elements have so many bytes.
    pub(super) fn tiling(&self, method: Method, output_bytes: usize) -> Result<Tiling> {
        let turned = |(down, across)| {
            if self.is_turned(method) {
                (across, down)
            } else {
                (down, across)
            }
        };
        let tiling = match self.split {
            Split::Parts(parts) if !(1..=MAX_PARTS).contains(&parts) => {
                Err("K can be split into 1 to 256 parts".to_owned())
            }
            split => Tiling::new(
                self.is_hopper,
                turned(self.tile),
                turned(self.cluster),
                method,
            )
            .and_then(|tiling| tiling.with_stages(self.stages, output_bytes))
            .map(|tiling| Tiling {
                is_split: split != Split::None,
                ..tiling
            }),
        };
        tiling.map_err(|problem| invalid(format!("`gemm` cannot use `{self}`: {problem}")))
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
            split,
        } = self;
        let kernel = if *is_hopper { "hopper" } else { "portable" };
        write!(
            f,
            "{kernel} {}x{} cluster {}x{}",
            tile.0, tile.1, cluster.0, cluster.1
        )?;
        stages
            .iter()
            .try_for_each(|stages| write!(f, " stages {stages}"))?;
        write!(f, " band {band}")?;
        match split {
            Split::None => Ok(()),
            Split::Parts(parts) => write!(f, " split {parts}"),
            Split::Stream => write!(f, " split stream"),
        }
    }
}

impl FromStr for GemmConfig {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |word: &str| word.parse().ok();
        let pair = |word: &str| {
            word.split_once('x')
                .and_then(|(a, b)| number(a).zip(number(b)))
        };
        let lower = text.to_lowercase();
        let words = Vec::from_iter(lower.split_whitespace());
        let parsed = words
            .chunks(2)
            .try_fold(None, |config: Option<Self>, words| {
                match (config, words) {
                    (None, ["hopper", tile]) => pair(tile).map(Self::hopper),
                    (None, ["portable", tile]) => pair(tile).map(Self::portable),
                    (Some(config), ["cluster", size]) => {
                        pair(size).map(|size| config.cluster(size))
                    }
                    (Some(config), ["stages", count]) => {
                        number(count).map(|count| config.stages(count))
                    }
                    (Some(config), ["band", rows]) => number(rows).map(|rows| config.band(rows)),
                    (Some(config), ["split", "stream"]) => Some(config.stream_k()),
                    (Some(config), ["split", parts]) => {
                        number(parts).map(|parts| config.split_k(parts))
                    }
                    _ => None,
                }
                .map(Some)
            });
        let example = "hopper 128x256 cluster 2x1 stages 4 band 16";
        parsed.flatten().ok_or_else(|| {
            invalid(format!(
                "{text:?} is not a configuration such as `{example}`"
            ))
        })
    }
}
