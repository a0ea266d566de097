//! The ways to cut up a product.

use super::super::rows::invalid;
use std::fmt;
use std::str::FromStr;
use warpsmith_core::Arch;
use warpsmith_device::split::KSplit;
use warpsmith_device::warpgroup;
use warpsmith_macros::device;
use warpsmith_runtime::{Error, Result};

/// How far along K a stage of the Hopper kernel goes: one row of the widest swizzle.
const HOPPER_DEPTH: usize = 64;
const PORTABLE_DEPTH: usize = 32;
/// What is left of a block's shared memory beside the barriers and the padding.
const SHARED_BYTES: usize = Arch::SM_90.max_shared_array_bytes() - (2 << 10);
/// The same for each of two blocks on an SM.
const LEAN_SHARED_BYTES: usize = 110 << 10;
/// With fewer stages, a block waits for its loads.
const MIN_LEAN_STAGES: usize = 6;
/// So that two blocks of the `mma.sync` kernel fit on an SM of any card.
const PORTABLE_SHARED_BYTES: usize = 48 << 10;
const MAX_STAGES: usize = 16;
const MAX_PARTS: usize = 256;

/// How a [`Gemm`](super::Gemm) is computed.
///
/// On one model of card, a configuration gives the same bits in every run, and all those that do
/// not split K give the same as each other.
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

/// The part of a configuration that a kernel is compiled for. Its rows are those of the tensor
/// cores, so it may be turned round.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub tile: (usize, usize),
    /// How far along K a stage goes.
    pub depth: usize,
    pub cluster: (usize, usize),
    pub stages: usize,
    pub store_stages: usize,
    /// Whether two blocks' shared memory fits on an SM, so that the next kernel's block can wait
    /// beside this one's.
    pub is_lean: bool,
    pub is_split: bool,
}

#[device]
impl Tiling {
    /// How many warpgroups multiply.
    pub fn warpgroups(&self) -> usize {
        if self.tile.0 == 256 {
            2
        } else {
            self.tile.0 / 64
        }
    }

    /// How many threads a block of the Hopper kernel has. Its last warpgroup loads.
    pub fn threads(&self) -> usize {
        (self.warpgroups() + 1) * warpgroup::SIZE
    }

    /// What a warp of those finishes and stores at a time.
    pub fn piece(&self) -> (usize, usize) {
        (16, 1 << (self.tile.1 | 64).trailing_zeros())
    }

    /// Moves registers from the producer to the consumers, if those have so many accumulators that
    /// they need it.
    pub fn trade_registers(&self, is_producer: bool) {
        let warpgroups = self.warpgroups();
        let accumulators = self.tile.0 * self.tile.1 / (warpgroups * warpgroup::SIZE);
        if warpgroups > 1 && accumulators * warpgroups > 128 {
            // The total stays as it starts: 3 × 168 = 56 + 2 × 224, and 4 × 128 = 56 + 3 × 152.
            warpgroup::set_registers(match (is_producer, warpgroups) {
                (true, _) => 56,
                (false, 2) => 224,
                (false, _) => 152,
            });
        }
    }

    /// How many blocks a cluster has.
    pub fn cluster_size(&self) -> usize {
        self.cluster.0 * self.cluster.1
    }
}

impl Tiling {
    /// How many pieces each warp of the Hopper kernel has.
    pub fn pieces(&self) -> usize {
        let (rows, columns) = self.piece();
        self.tile.0 * self.tile.1 / (4 * self.warpgroups() * rows * columns)
    }

    /// Whether its pieces are worth storing with TMA.
    pub fn has_wide_pieces(&self) -> bool {
        self.tile.1 >= 32 && self.piece().1 >= 16
    }

    /// How many clusters' worth of tiles a product of this M, N, K and batch has.
    pub fn tile_count(&self, [m, n, _, batch]: [usize; 4]) -> usize {
        m.div_ceil(self.tile.0 * self.cluster.0)
            .saturating_mul(n.div_ceil(self.tile.1 * self.cluster.1))
            .saturating_mul(batch)
    }
}

impl GemmConfig {
    /// A configuration with TMA and `wgmma`, on `sm_90` only.
    ///
    /// A tile has 64, 128, 192 or 256 rows and a multiple of 8 columns. The largest are 64 × 256,
    /// 128 × 256, 192 × 192 and 256 × 160. Or it is such a tile turned round, and the kernel then
    /// computes the transpose. So a product of few rows can have tiles as low as 8.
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
    pub(super) fn lean(self) -> Option<Self> {
        let most = LEAN_SHARED_BYTES / ((self.tile.0 + self.tile.1) * HOPPER_DEPTH * 2);
        (MIN_LEAN_STAGES..=most)
            .rev()
            .map(|stages| self.stages(stages))
            .find(|config| config.tiling(2).is_ok_and(|tiling| tiling.is_lean))
    }

    /// Whether its kernel computes the transpose.
    pub(super) fn is_turned(&self) -> bool {
        self.is_hopper && !matches!(self.tile, (64 | 128 | 256, _) | (192, ..=192))
    }

    /// For an output whose elements have so many bytes.
    pub(super) fn tiling(&self, output_bytes: usize) -> Result<Tiling> {
        let turned = |(down, across)| {
            if self.is_turned() {
                (across, down)
            } else {
                (down, across)
            }
        };
        let tile @ (rows, columns) = turned(self.tile);
        let cluster = turned(self.cluster);
        let refuse = |problem: &str| Err(invalid(format!("`gemm` cannot use `{self}`: {problem}")));
        if !self.is_hopper && !matches!((tile, cluster), ((64 | 128, 64 | 128), (1, 1))) {
            return refuse("each side of a portable tile is 64 or 128, and it has no clusters");
        } else if !matches!(tile, (64 | 128, 8..=256) | (192, 8..=192) | (256, 8..=160))
            || !columns.is_multiple_of(8)
        {
            return refuse(
                "a tile has 64, 128, 192 or 256 rows and a multiple of 8 columns, and is at most 256 × 160, \
                 192 × 192 or 128 × 256; or it is such a tile turned round",
            );
        } else if !matches!(cluster, (1 | 2 | 4, 1 | 2 | 4)) || cluster == (4, 4) {
            return refuse("each side of a cluster is 1, 2 or 4, with at most 8 blocks in all");
        } else if matches!(self.split, Split::Parts(parts) if !(1..=MAX_PARTS).contains(&parts)) {
            return refuse("K can be split into 1 to 256 parts");
        }
        let (room, depth) = if self.is_hopper {
            (SHARED_BYTES, HOPPER_DEPTH)
        } else {
            (PORTABLE_SHARED_BYTES, PORTABLE_DEPTH)
        };
        let tiling = Tiling {
            tile,
            depth,
            cluster,
            stages: 0,
            store_stages: 0,
            is_lean: false,
            is_split: self.split != Split::None,
        };
        let piece = tiling.piece();
        let warps = 4 * tiling.warpgroups();
        let store = usize::from(self.is_hopper) * warps * piece.0 * piece.1 * output_bytes;
        let stage = (rows + columns) * depth * 2;
        let most = ((room - store) / stage).min(MAX_STAGES);
        let stages = self.stages.unwrap_or(most);
        if !(2..=most).contains(&stages) {
            return refuse(&format!("it can have from 2 to {most} stages"));
        }
        let store_stages = (room - stages * stage)
            .checked_div(store)
            .map_or(0, |fit| 1 << fit.min(tiling.pieces()).ilog2());
        Ok(Tiling {
            stages,
            store_stages,
            is_lean: self.is_hopper && stages * stage + store_stages * store <= LEAN_SHARED_BYTES,
            ..tiling
        })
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
