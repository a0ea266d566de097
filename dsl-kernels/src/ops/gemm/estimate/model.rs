//! How many cycles a configuration takes.
//!
//! The model follows the busiest SM. Each step along K waits for the slowest of the tensor cores,
//! its shared memory, its loads and L2. A wave of tiles also waits for main memory. Where two
//! limits are close they hold each other up, so a maximum is softened to a norm.
//!
//! The constants were fitted by least squares to the logarithms of 10,000 times on an H200, of 700
//! shapes from `benches/families/shapes.py` and from language models. On those, the configuration
//! that it favours is 2% slower than the fastest on average, and 10% slower one time in thirty.
//! Those for other types than `bf16` were read off a few dozen times.

use super::super::config::{GemmConfig, Split};
use super::super::tiling::Tiling;
use super::super::types::Unit;
use super::shape::{Card, Factor, Shape};
use std::ops::Range;

/// A cluster is inside one GPC, so clusters of four or more leave some SMs of each idle. About so
/// many of all are used.
const LARGE_CLUSTERS_FILL: f64 = 0.92;

// What follows is in cycles, and a *line* is 128 bytes of a row of an operand.
/// Of elements of 16 bits. A line of any other type takes `wgmma` as long.
const MULTIPLICATIONS_PER_CYCLE: f64 = 2048.0;
/// How much slower the tensor cores are: with every SM drawing power, in a cluster, with one
/// warpgroup and an N-major B that others load, and with `mma.sync`.
const POWER: f64 = 0.14;
const IN_CLUSTER: f64 = 0.022;
const ALONE_WITH_SHARED_B: f64 = 0.15;
const PORTABLE: f64 = 2.0;
/// The same with an A of TF32 that goes through registers.
const LOADING_A: f64 = 0.05;
/// The same for a line of `f64`, and for one by fused multiply-adds. Both are slower yet for each
/// operand that a warp loads, by the products that it serves.
const DOUBLES: f64 = 3.2;
const BY_THREADS: f64 = 8.2;
const PER_OPERAND: f64 = 5.0;
/// For promoting the sums of each of a warpgroup's atoms, and how much slower the tensor cores then
/// are in a kernel that splits K.
const PER_PROMOTION: f64 = 130.0;
const PROMOTING_WITH_SPLIT: f64 = 0.02;
/// How much slower a block's only warpgroup is: if it waits for each `wgmma`, and otherwise.
const UNRELIEVED: [f64; 2] = [0.5, 0.4];
/// For unpacking a weight of 4 bits, and how much slower that is if a warp has only one record.
const PER_UNPACKED: f64 = 0.028;
const ONE_RECORD: f64 = 0.2;
const PER_STEP: f64 = 140.0;
/// From the start of a stage's load until it is full.
const LATENCY: f64 = 1500.0;
/// For a line that is read from or written to shared memory, that an SM loads, and that any SM
/// loads from L2.
const PER_SHARED_LINE: f64 = 0.55;
const PER_LOADED_LINE: f64 = 0.51;
const PER_L2_LINE: f64 = 0.014;
/// How much more a line counts for TMA and for L2: for each further strip that it is cut into, and
/// if it straddles two of the cache's.
const PER_STRIP: [f64; 2] = [1.1, 0.84];
const STRADDLING: [f64; 2] = [1.1, 1.2];
/// For a line that TMA fills with zeros: along K, in a strip that is all absent or partly so, and
/// in a tile that is all absent. Less of it shows if other tiles have none.
const PER_ABSENT_LINE: f64 = 4.3;
const PER_ABSENT_IN_STRIP: [f64; 2] = [2.3, 0.82];
const PER_ABSENT_IN_TILE: f64 = 3.9;
const ONLY_LAST_TILE: f64 = 0.11;
/// How much slower the whole product is with absent strips, for each halving of their width. It is
/// mostly nothing and sometimes a third, so this errs high.
const RAGGED: f64 = 0.08;
/// For each block that reads a factor whose M or N is contiguous, and shorter than a line. All of
/// them queue at one slice of L2.
const PER_CROWDED_READ: f64 = 0.24;
/// For a byte of main memory, and more if several clusters read it. Lines from L2 hold it up too.
const PER_MEMORY_BYTE: f64 = 0.00038;
const PER_REREAD_BYTE: f64 = 0.00029;
const PER_L2_LINE_OF_MEMORY: f64 = 0.004;
/// How many times as much it costs to read a group's matrix again, since its readers drift apart.
const REREADING_GROUPS: f64 = 3.0;
/// How much slower main memory is with no SM busy than with all.
const IDLE: f64 = 0.11;
const PER_TILE: f64 = 100.0;
/// For each element of a tile: stored by TMA, more for each further strip of a line, and more if
/// the threads store it.
const PER_STORED: f64 = 0.064;
const PER_STORED_STRIP: f64 = 0.012;
const PER_DIRECT: f64 = 0.34;
/// For a kernel's start: if all its blocks are ready when the one before ends, if some are, and if
/// none is.
const START: [f64; 3] = [3730.0, 4000.0, 5600.0];
/// More for each doubling of a cluster that starts late, as it waits for all its SMs.
const CLUSTER_START: f64 = 300.0;
/// For the second kernel of a split: its start, each element that it reads, and each that it
/// writes.
const REDUCTION: f64 = 3200.0;
const PER_PARTIAL: f64 = 0.0031;
const PER_REDUCED: f64 = 0.0018;
/// For the start of a kernel that transposes a factor.
const TRANSPOSITION: f64 = 5000.0;
/// How much slower stream-K's steps are, since its blocks are at different places along K.
const STAGGERED: f64 = 0.16;

/// A product as one configuration's kernel sees it.
#[derive(Clone, Copy)]
pub struct Product {
    shape: Shape,
    config: GemmConfig,
    tiling: Tiling,
    card: Card,
    /// These two count clusters.
    tiles: usize,
    wave: usize,
    steps: usize,
    loads: Loads,
    /// For the copy that only the kernel's B needs, if it is TF32 and not contiguous along K.
    transposing: f64,
}

/// What it takes a block to load one step of both factors.
#[derive(Clone, Copy, Default)]
struct Loads {
    /// Of its TMA unit.
    cycles: f64,
    /// From L2, without those that the cluster's other blocks fetch for it.
    lines: f64,
    crowded_reads: f64,
    /// For [`RAGGED`].
    raggedness: f64,
}

impl Loads {
    fn of(shape: Shape, tiling: Tiling, has_tma: bool) -> Self {
        let Tiling { tile, cluster, .. } = tiling;
        let mut loads = Self::default();
        // The blocks along a side of the cluster take different tiles, and those across it share
        // one.
        for (index, rows, along, sharers) in [
            (0, tile.0, cluster.0, cluster.1 as f64),
            (1, tile.1, cluster.1, cluster.0 as f64),
        ] {
            let factor = shape.factors[index];
            let extent = shape.sizes[index];
            let is_across_k = factor.major == 0;
            let full = 128 / tiling.method.element_bytes;
            let width = if is_across_k {
                1 << (rows | full).trailing_zeros()
            } else {
                full
            };
            let strips = (full / width) as f64;
            let packed = tiling.method.stored_bytes(index) / tiling.method.element_bytes as f64;
            let weight = |unit: usize| {
                let straddles = factor.straddles && packed == 1.0;
                packed + when(straddles, STRADDLING[unit]) + PER_STRIP[unit] * (strips - 1.0)
            };
            let absent = extent.next_multiple_of(rows) - extent;
            let partly = if is_across_k {
                let [whole, part] = PER_ABSENT_IN_STRIP;
                64.0 * (whole * (absent / width) as f64 + when(!absent.is_multiple_of(width), part))
            } else {
                PER_ABSENT_LINE * absent as f64
            };
            let has_absent_tile = !extent.div_ceil(rows).is_multiple_of(along);
            let filling = partly.max(when(
                has_absent_tile,
                PER_ABSENT_IN_TILE * rows as f64 * strips,
            ));
            let showing = if extent < rows { 1.0 } else { ONLY_LAST_TILE };
            let present = rows.min(if is_across_k {
                extent.next_multiple_of(width)
            } else {
                extent
            });
            loads.cycles +=
                PER_LOADED_LINE * rows as f64 * weight(0) + when(has_tma, filling * showing);
            loads.lines += present as f64 * weight(1) / sharers;
            loads.crowded_reads += when(
                is_across_k,
                (64.0 / extent.clamp(8, 64) as f64 - 1.0) / sharers,
            );
            loads.raggedness += when(absent >= width, (full / width).ilog2().into());
        }
        loads
    }
}

/// How many clusters' worth of tiles a product has, if its groups' sizes are spread about their
/// mean as those of a random assignment are.
fn expected_tiles(shape: Shape, tiling: Tiling) -> usize {
    let Some(axis) = shape.grouped_axis else {
        return tiling.tile_count(shape.sizes);
    };
    let mean = shape.sizes[axis] as f64;
    let spread = mean.sqrt().max(mean / 8.0);
    let deviations = [-1.5, -0.9, -0.5, -0.15, 0.15, 0.5, 0.9, 1.5];
    let counts = deviations.map(|deviation| {
        let mut sizes = shape.sizes;
        sizes[axis] = (mean + deviation * spread).round().max(1.0) as usize;
        tiling.tile_count(sizes)
    });
    counts.into_iter().fold(0, usize::saturating_add) / deviations.len()
}

impl Product {
    /// The configuration has no split.
    pub fn new(mut shape: Shape, config: GemmConfig, card: Card) -> Self {
        if config.is_turned(shape.method) {
            shape = shape.turned();
        }
        let mut transposing = 0.0;
        if config.is_hopper && shape.method.needs_k_major(1) && shape.factors[1].major == 0 {
            let [_, n, k, batch] = shape.sizes.map(|size| size as f64);
            let bytes = n * k * batch * shape.method.stored_bytes(1);
            transposing = TRANSPOSITION + 2.0 * bytes * PER_MEMORY_BYTE;
            shape.factors[1] = Factor {
                major: 1,
                is_aligned: false,
                straddles: false,
            };
        }
        let tiling = config
            .tiling(shape.method, shape.output_bytes)
            .expect("each candidate is valid");
        let Tiling { depth, stages, .. } = tiling;
        // Registers allow the `mma.sync` kernel two blocks on an SM.
        let blocks_per_sm = if config.is_hopper {
            1
        } else {
            (card.shared_bytes / (stages * tiling.stage_bytes())).clamp(1, 2)
        };
        let usable = if tiling.cluster_size() >= 4 {
            (card.sms as f64 * LARGE_CLUSTERS_FILL) as usize
        } else {
            card.sms
        };
        Self {
            shape,
            config,
            tiling,
            card,
            tiles: expected_tiles(shape, tiling).clamp(1, 1 << 31),
            wave: (usable * blocks_per_sm / tiling.cluster_size()).max(1),
            steps: shape.sizes[2].div_ceil(depth).min(1 << 31),
            loads: Loads::of(shape, tiling, config.is_hopper),
            transposing,
        }
    }

    /// Its configuration with each split and number of stages that is worth trying, and the cycles.
    pub fn variants(self) -> impl Iterator<Item = (f64, GemmConfig)> {
        let Shape {
            method,
            output_bytes,
            ..
        } = self.shape;
        let is_plausible = self.tiling.cluster_size() <= 2 || self.tiles <= 2 * self.wave;
        let splits = is_plausible.then(|| self.splits()).into_iter().flatten();
        let lean = (self.tiles <= self.wave)
            .then(|| self.config.lean(method, output_bytes))
            .flatten();
        let lean = lean.map(|config| {
            let tiling = config
                .tiling(method, output_bytes)
                .expect("it has fewer stages than fit");
            (Self { tiling, ..self }.cycles(Split::None), config)
        });
        splits
            .map(move |split| {
                let tiling = Tiling {
                    is_split: split != Split::None,
                    ..self.tiling
                };
                (
                    Self { tiling, ..self }.cycles(split),
                    self.config.with_split(split),
                )
            })
            .chain(lean)
            .map(move |(cycles, config)| (cycles + self.transposing, config))
    }

    /// Each block should be left some steps to fill its pipeline with.
    fn splits(&self) -> impl Iterator<Item = Split> + use<> {
        let shared = if self.shape.grouped_axis.is_some() {
            0
        } else {
            self.tiles % self.wave
        };
        let most = self
            .wave
            .checked_div(shared)
            .unwrap_or(0)
            .min(self.steps / 2)
            .min(256);
        let mut parts = vec![most, most * 3 / 4, most / 2];
        parts.dedup();
        let streams =
            shared > 0 && !self.wave.is_multiple_of(shared) && shared * self.steps >= 4 * self.wave;
        let parts = parts
            .into_iter()
            .filter(|parts| *parts > 1)
            .map(Split::Parts);
        [Split::None]
            .into_iter()
            .chain(parts)
            .chain(streams.then_some(Split::Stream))
    }

    fn cycles(&self, split: Split) -> f64 {
        let steps = self.steps as f64;
        let size = self.tiling.cluster_size();
        let ragged = 1.0 + RAGGED * self.loads.raggedness;
        let split = split.of(self.tiles, self.steps, self.wave);
        let Range { start: whole, end } = split.shared_tiles();
        let shared = end - whole;
        if shared == 0 {
            let rounds = self.tiles.div_ceil(self.wave);
            let each = self.tiles as f64 / rounds as f64;
            let work = rounds as f64 * self.wave_cycles(each, steps, each, self.ending());
            return self.start(self.tiles.div_ceil(rounds) * size) + ragged * work;
        }
        let takers = split.jobs() - whole;
        let is_staggered = !takers.is_multiple_of(shared);
        let parts = (takers + usize::from(is_staggered) * shared) as f64;
        // Each block streams its own packed weights anyway.
        let shares_less = is_staggered && self.shape.method.packing.is_none();
        let own_steps =
            (shared * self.steps).div_ceil(takers) as f64 * (1.0 + when(shares_less, STAGGERED));
        let own_endings = PER_TILE + when(is_staggered, PER_TILE);
        let wave = self.wave as f64;
        let elements = (size * self.tiling.tile.0 * self.tiling.tile.1) as f64;
        let words = self.shape.output_bytes.div_ceil(4) as f64;
        let work = (whole / self.wave) as f64 * self.wave_cycles(wave, steps, wave, self.ending())
            + self.wave_cycles(takers as f64, own_steps, shared as f64, own_endings)
            + REDUCTION
            + (PER_PARTIAL * parts + PER_REDUCED * shared as f64) * elements * words;
        START[1] + ragged * work
    }

    /// For a kernel of so many blocks, with no split, after one like it.
    fn start(&self, blocks: usize) -> f64 {
        let [all_ready, some_ready, none_ready] = START;
        let gathering = CLUSTER_START * f64::from(self.tiling.cluster_size().ilog2());
        if !self.config.is_hopper
            || !self
                .card
                .favours_early_start(self.shape.sizes, self.tiling, blocks)
        {
            none_ready + gathering
        } else if self.tiling.is_lean || 2 * blocks <= self.card.sms {
            all_ready
        } else {
            some_ready + gathering
        }
    }

    /// For finishing and storing a tile.
    fn ending(&self) -> f64 {
        let (rows, columns) = self.tiling.tile;
        let run = if self.config.is_turned(self.shape.method) {
            16
        } else {
            self.tiling.piece().1
        };
        // TMA can stop at the end of a group only if that is among the kernel's rows.
        let suits_tma = self.shape.is_output_aligned && self.shape.grouped_axis != Some(1);
        let further = if suits_tma && self.tiling.has_wide_pieces() {
            PER_STORED_STRIP * (64 / run - 1) as f64
        } else {
            PER_DIRECT
        };
        PER_TILE + (PER_STORED + further) * (rows * columns * self.shape.output_bytes / 2) as f64
    }

    /// For so many clusters that each take so many steps and then an `ending`, and that get through
    /// so many tiles between them.
    fn wave_cycles(&self, clusters: f64, steps: f64, tiles: f64, ending: f64) -> f64 {
        let blocks = clusters * self.tiling.cluster_size() as f64;
        let idle = (1.0 - blocks / self.card.sms as f64).max(0.0);
        let steps = steps * (self.tiling.depth * self.tiling.method.element_bytes) as f64 / 128.0;
        let memory = PER_MEMORY_BYTE * self.memory_bytes(tiles) * (1.0 + IDLE * idle)
            + PER_REREAD_BYTE * self.reread_bytes() * tiles / self.tiles as f64
            + PER_L2_LINE_OF_MEMORY * blocks * steps * self.loads.lines;
        soft_max([steps * self.step_cycles(blocks) + ending, memory])
    }

    /// For a block to go one line along K, while so many run.
    fn step_cycles(&self, blocks: f64) -> f64 {
        let Tiling { tile, stages, .. } = self.tiling;
        let load = blocks / self.card.sms as f64;
        let [rows, columns] = [tile.0, tile.1].map(|side| side as f64);
        let products = self.product_cycles() * (1.0 + POWER * load.min(1.0));
        let shared = PER_SHARED_LINE * (rows / 64.0 * (64.0 + columns) + rows + columns);
        // Blocks that share an SM take turns at it.
        let turns = load.ceil();
        soft_max([
            turns * products,
            turns * self.unpacking_cycles(),
            turns * shared,
            turns * (PER_STEP + self.loads.cycles),
            blocks * (PER_L2_LINE * self.loads.lines + PER_CROWDED_READ * self.loads.crowded_reads),
            LATENCY / stages as f64,
        ])
    }

    /// For a block to multiply one line along K, with the card to itself.
    fn product_cycles(&self) -> f64 {
        let Tiling {
            method,
            tile,
            cluster,
            is_split,
            ..
        } = self.tiling;
        let area = (tile.0 * tile.1) as f64;
        let warp_columns = self.tiling.team_columns() as f64;
        let warp_rows = area / warp_columns / self.tiling.warps() as f64;
        let is_alone = self.tiling.warpgroups() == 1;
        let loading = (1.0 + PER_OPERAND * (warp_rows.recip() + warp_columns.recip()))
            * (1.0 + when(is_alone, UNRELIEVED[1]));
        let slowness = match method.unit {
            Unit::Warpgroup => {
                let shares_b = is_alone && cluster.0 > 1 && self.shape.factors[1].major == 0;
                let loads_a = method.is_tf32_by_warpgroups() && self.shape.factors[0].major == 0;
                1.0 + when(cluster != (1, 1), IN_CLUSTER)
                    + when(shares_b, ALONE_WITH_SHARED_B)
                    + when(loads_a, LOADING_A)
            }
            Unit::Warp if method.element_bytes == 8 => DOUBLES * loading,
            Unit::Warp if method.is_widened => 2.0 * DOUBLES * loading,
            Unit::Warp => PORTABLE,
            Unit::Thread => BY_THREADS * loading,
        };
        let cycles = area * 64.0 / MULTIPLICATIONS_PER_CYCLE * slowness;
        if !method.is_promoted || method.packing.is_some() {
            return cycles;
        }
        let waiting = when(is_alone, UNRELIEVED[0]) + when(is_split, PROMOTING_WITH_SPLIT);
        cycles * (1.0 + waiting) + PER_PROMOTION * self.tiling.atoms() as f64
    }

    /// For a block to unpack as many weights of 4 bits as meet one line.
    fn unpacking_cycles(&self) -> f64 {
        let Tiling { method, tile, .. } = self.tiling;
        let slowness = 1.0 + when(tile.0 < 256, ONE_RECORD) + when(tile.0 == 64, UNRELIEVED[0]);
        when(
            method.packing.is_some(),
            PER_UNPACKED * tile.0 as f64 * 64.0 * slowness,
        )
    }

    /// What so many tiles that run together move to and from main memory. Factors that outgrow L2
    /// are read again by each wave.
    fn memory_bytes(&self, tiles: f64) -> f64 {
        let [m, n, k, batch] = self.shape.sizes.map(|size| size as f64);
        let [a, b] = [0, 1].map(|index| k * self.tiling.method.stored_bytes(index));
        let output = m * n * self.shape.output_bytes as f64;
        let once = batch * (m * a + n * b + output) * tiles / self.tiles as f64;
        if m * a + n * b <= self.card.l2_bytes as f64 {
            return once;
        }
        let area = (m * n * batch * tiles / self.tiles as f64).min(m * n);
        let rows = m.min(area.sqrt().max(area / n));
        once.max(rows * a + area / rows * b)
    }

    /// The bytes of each factor, times the share of its readers that are not the first.
    fn reread_bytes(&self) -> f64 {
        let Tiling { tile, cluster, .. } = self.tiling;
        let [m, n, k, batch] = self.shape.sizes.map(|size| size as f64);
        let later = |extent: f64, span: usize| 1.0 - 1.0 / (extent / span as f64).ceil().max(1.0);
        let [a, b] = [0, 1].map(|index| self.tiling.method.stored_bytes(index));
        let mut bytes = [
            a * m * later(n, tile.1 * cluster.1),
            b * n * later(m, tile.0 * cluster.0),
        ];
        if let Some(axis) = self.shape.grouped_axis {
            bytes[1 - axis] *= REREADING_GROUPS;
        }
        batch * k * (bytes[0] + bytes[1])
    }
}

/// The 4-norm, which is a little over the maximum.
fn soft_max<const N: usize>(terms: [f64; N]) -> f64 {
    terms
        .iter()
        .map(|term| term.powi(4))
        .sum::<f64>()
        .sqrt()
        .sqrt()
}

/// `cycles` if the condition holds, and otherwise none.
fn when(condition: bool, cycles: f64) -> f64 {
    if condition { cycles } else { 0.0 }
}
