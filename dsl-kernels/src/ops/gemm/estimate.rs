//! Chooses a configuration without timing any, from a model of the card.
//!
//! The model counts the cycles of the busiest SM. In each step along K that waits for the slowest
//! of the tensor cores, its shared memory, its loads and L2. A wave of tiles also waits for main
//! memory. Where two limits are close they hold each other up, so a maximum is softened to a norm.
//! The constants were fitted to the times of many configurations on shapes from
//! `benches/families/shapes.py`, on an H200.

use super::config::{GemmConfig, Split, Tiling};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use warpsmith_runtime::Properties;

/// The long sides of a Hopper tile, for each number of rows that the tensor cores take.
const TILES: [(usize, &[usize]); 3] = [
    (64, &[8, 16, 32, 48, 64, 96, 128, 192, 256]),
    (
        128,
        &[
            8, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 256,
        ],
    ),
    (256, &[64, 96, 128, 144, 160]),
];
const CLUSTERS: [(usize, usize); 6] = [(1, 1), (2, 1), (1, 2), (2, 2), (4, 1), (1, 4)];
/// A cluster is inside one GPC, so clusters of four leave some SMs of each idle. About so many of
/// all are used.
const FOURS_FILL: f64 = 0.92;
/// Below so many multiplications, padding a factor takes longer than the whole product.
const TINY: f64 = (1 << 21) as f64;
/// How many choices a thread remembers.
const REMEMBERED: usize = 4096;

// What follows is in cycles, and a *line* is a row of one stage of an operand.
const MULTIPLICATIONS_PER_CYCLE: f64 = 2048.0;
/// How much slower the tensor cores are: with every SM drawing power, with one warpgroup, in a
/// cluster, and with `mma.sync`.
const POWER: f64 = 0.056;
const ONE_WARPGROUP: f64 = 0.055;
const IN_CLUSTER: f64 = 0.055;
const PORTABLE: f64 = 2.0;
const PER_STEP: f64 = 91.0;
/// For a line that is read from or written to shared memory, that an SM loads, and that any SM
/// loads from L2.
const PER_SHARED_LINE: f64 = 0.39;
const PER_LOADED_LINE: f64 = 0.48;
const PER_L2_LINE: f64 = 0.015;
/// For the power that loading a line takes from the tensor cores.
const PER_LINE_OF_POWER: f64 = 0.033;
/// For a line that TMA fills with zeros, by the operand's contiguous mode. Less of it shows if only
/// the last tile has any.
const PER_ABSENT_LINE: [f64; 2] = [4.8, 4.2];
const ONLY_LAST_TILE: f64 = 0.14;
/// How much more a line counts if it is in narrow strips, and if it straddles two of the cache's.
const NARROW: f64 = 0.89;
const STRADDLING: f64 = 0.89;
/// For each block that reads a factor whose M or N is contiguous, and shorter than a line. All of
/// them queue at one slice of L2.
const PER_CROWDED_READ: f64 = 0.17;
const PER_MEMORY_BYTE: f64 = 0.00043;
const PER_TILE: f64 = 390.0;
/// For each element of a tile: stored by TMA, more if that is turned or the threads do it, or put
/// in a slot.
const PER_STORED: f64 = 0.024;
const PER_TURNED: f64 = 0.015;
const PER_DIRECT: f64 = 0.2;
const PER_PARTIAL: f64 = 0.18;
const CLUSTER_START: f64 = 23.0;
/// For the second kernel of a split: its start, each element that it reads, and each slot of a
/// tile.
const REDUCTION: f64 = 1800.0;
const PER_REDUCED: f64 = 0.002;
const PER_SLOT: f64 = 15.0;
/// How much slower stream-K's steps are, since its blocks are at different places along K.
const STAGGERED: f64 = 0.054;

/// What the choice depends on, of a product whose output is row-major.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// M, N, K and the batch.
    pub sizes: [usize; 4],
    pub factors: [Factor; 2],
    pub is_output_aligned: bool,
    pub suits_hopper: bool,
}

/// How A or B lies in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Factor {
    /// The mode along which it is nearest to contiguous: 1 for K.
    pub major: usize,
    /// Whether TMA can address it where it is.
    pub is_aligned: bool,
    /// Whether TMA then finds its rows starting inside lines of the cache.
    pub straddles: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Card {
    sms: usize,
    shared_bytes: usize,
    l2_bytes: usize,
}

impl Card {
    fn of(properties: &Properties) -> Self {
        Self {
            sms: properties.multiprocessors as usize,
            shared_bytes: properties.max_shared_bytes,
            l2_bytes: properties.l2_bytes,
        }
    }
}

/// The configuration that is likeliest to be fastest.
pub fn best(shape: Shape, properties: &Properties) -> GemmConfig {
    thread_local!(static CHOICES: RefCell<HashMap<(Shape, Card), GemmConfig>> = RefCell::default());
    let choose = || ranked(shape, properties)[0];
    let remembered = CHOICES.try_with(|choices| {
        let mut choices = choices.borrow_mut();
        if choices.len() >= REMEMBERED {
            choices.clear();
        }
        *choices
            .entry((shape, Card::of(properties)))
            .or_insert_with(choose)
    });
    remembered.unwrap_or_else(|_| choose())
}

/// The configurations that are worth trying, with the likeliest first.
pub fn ranked(shape: Shape, properties: &Properties) -> Vec<GemmConfig> {
    let card = Card::of(properties);
    let mut costs = Vec::new();
    for config in unsplit_candidates(shape) {
        let product = Product::new(shape, config, card);
        costs.extend(
            product
                .splits()
                .map(|split| (product.cycles(split), config.with_split(split))),
        );
    }
    costs.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    costs.into_iter().map(|(_, config)| config).collect()
}

fn unsplit_candidates(shape: Shape) -> Vec<GemmConfig> {
    let [m, n, ..] = shape.sizes;
    let is_tiny = shape.sizes.iter().map(|size| *size as f64).product::<f64>() < TINY;
    if !shape.suits_hopper || is_tiny && shape.factors.iter().any(|factor| !factor.is_aligned) {
        return [(128, 128), (64, 128), (128, 64), (64, 64)]
            .map(GemmConfig::portable)
            .into();
    }
    let upright = TILES
        .iter()
        .flat_map(|(rows, widths)| widths.iter().map(|columns| (*rows, *columns)));
    let turned = upright
        .clone()
        .map(|(rows, columns)| (columns, rows))
        .filter(|tile| GemmConfig::hopper(*tile).is_turned());
    let mut all = Vec::new();
    // A narrow tile is only for a narrow product, or for one with too few rows to fill the card
    // otherwise.
    for (rows, columns) in upright.chain(turned).filter(|&(rows, columns)| {
        (rows >= 64 || m <= 2 * rows) && (columns >= 32 || n <= 4 * columns || m <= 64)
    }) {
        let is_worth = |&(down, across): &(usize, usize)| {
            let is_filled = m > (down - 1) * rows && n > (across - 1) * columns;
            let is_even = columns.is_multiple_of(8 * down) && rows.is_multiple_of(8 * across);
            down * across == 1 || rows.min(columns) >= 64 && is_filled && is_even
        };
        all.extend(
            CLUSTERS
                .into_iter()
                .filter(is_worth)
                .map(|cluster| GemmConfig::hopper((rows, columns)).cluster(cluster)),
        );
    }
    all
}

/// A maximum that is softer the lower `power` is.
fn norm<const N: usize>(power: i32, terms: [f64; N]) -> f64 {
    terms
        .iter()
        .map(|term| term.powi(power))
        .sum::<f64>()
        .powf(1.0 / f64::from(power))
}

/// A product as one configuration's kernel sees it.
struct Product {
    shape: Shape,
    config: GemmConfig,
    tiling: Tiling,
    card: Card,
    /// These two count clusters.
    tiles: usize,
    wave: usize,
    steps: usize,
}

impl Product {
    fn new(mut shape: Shape, config: GemmConfig, card: Card) -> Self {
        if config.is_turned() {
            shape.sizes.swap(0, 1);
            shape.factors.swap(0, 1);
        }
        let tiling = config.tiling(2).expect("each candidate is valid");
        let [m, n, k, _] = shape.sizes;
        let Tiling {
            tile,
            cluster,
            depth,
            stages,
            ..
        } = tiling;
        // Registers allow the `mma.sync` kernel two blocks on an SM.
        let blocks_per_sm = if config.is_hopper {
            1
        } else {
            (card.shared_bytes / (stages * (tile.0 + tile.1) * depth * 2)).clamp(1, 2)
        };
        let usable = if tiling.cluster_size() == 4 {
            (card.sms as f64 * FOURS_FILL) as usize
        } else {
            card.sms
        };
        Self {
            shape,
            config,
            tiling,
            card,
            tiles: m
                .div_ceil(tile.0 * cluster.0)
                .saturating_mul(n.div_ceil(tile.1 * cluster.1))
                .saturating_mul(shape.sizes[3])
                .clamp(1, 1 << 31),
            wave: (usable * blocks_per_sm / tiling.cluster_size()).max(1),
            steps: k.div_ceil(depth).min(1 << 31),
        }
    }

    /// The splits that are worth trying. Each block should be left some steps to fill its pipeline
    /// with.
    fn splits(&self) -> impl Iterator<Item = Split> {
        let shared = self.tiles % self.wave;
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
        let elements = (self.tiling.tile.0 * self.tiling.tile.1) as f64;
        let is_direct = !self.shape.is_output_aligned || self.tiling.tile.1 < 32;
        let per_element =
            PER_STORED + when(is_direct, PER_DIRECT) + when(self.config.is_turned(), PER_TURNED);
        let ending = PER_TILE + per_element * elements;
        let start = when(self.tiling.cluster_size() > 1, CLUSTER_START);
        let steps = self.steps as f64;
        let split = split.of(self.tiles, self.steps, self.wave);
        let Range { start: whole, end } = split.shared_tiles();
        let shared = end - whole;
        if shared == 0 {
            let rounds = self.tiles.div_ceil(self.wave) as f64;
            let each = self.tiles as f64 / rounds;
            return start + rounds * self.wave_cycles(each, steps, each, ending);
        }
        let takers = split.jobs() - whole;
        let is_staggered = !takers.is_multiple_of(shared);
        let parts = (takers + usize::from(is_staggered) * shared) as f64;
        let own_steps =
            (shared * self.steps).div_ceil(takers) as f64 * (1.0 + when(is_staggered, STAGGERED));
        let own_endings = (1.0 + when(is_staggered, 1.0)) * (PER_TILE + PER_PARTIAL * elements);
        let wave = self.wave as f64;
        start
            + (whole / self.wave) as f64 * self.wave_cycles(wave, steps, wave, ending)
            + self.wave_cycles(takers as f64, own_steps, shared as f64, own_endings)
            + REDUCTION
            + PER_REDUCED * parts * self.tiling.cluster_size() as f64 * elements
            + PER_SLOT * parts / shared as f64
    }

    /// For so many clusters that each take so many steps and then an `ending`, and that get through
    /// so many tiles between them.
    fn wave_cycles(&self, clusters: f64, steps: f64, tiles: f64, ending: f64) -> f64 {
        let blocks = clusters * self.tiling.cluster_size() as f64;
        norm(
            4,
            [
                steps * self.step_cycles(blocks) + ending,
                PER_MEMORY_BYTE * self.memory_bytes(tiles),
            ],
        )
    }

    /// For one step of a block, while so many run.
    fn step_cycles(&self, blocks: f64) -> f64 {
        let Tiling {
            tile,
            cluster,
            depth,
            ..
        } = self.tiling;
        let busy = (blocks / self.card.sms as f64).min(1.0);
        let mut loads = PER_STEP;
        let mut fetched = 0.0;
        let mut crowding = 0.0;
        for (index, rows, sharers) in [(0, tile.0, cluster.1), (1, tile.1, cluster.0)] {
            let factor = self.shape.factors[index];
            let extent = self.shape.sizes[index];
            let strips = 64 >> (rows | 64).trailing_zeros();
            let weight = 1.0
                + when(factor.straddles, STRADDLING)
                + when(factor.major == 0, NARROW * f64::from(strips - 1));
            let absent = (extent.next_multiple_of(rows) - extent) as f64
                * if extent < rows { 1.0 } else { ONLY_LAST_TILE };
            loads += PER_LOADED_LINE * rows as f64 * weight
                + when(
                    self.config.is_hopper,
                    PER_ABSENT_LINE[factor.major] * absent,
                );
            let asked = if factor.major == 0 {
                extent.next_multiple_of(64 / strips as usize)
            } else {
                extent
            };
            fetched += rows.min(asked) as f64 * weight / sharers as f64;
            crowding += when(
                factor.major == 0,
                (64.0 / extent.clamp(8, 64) as f64 - 1.0) / sharers as f64,
            );
        }
        let [rows, columns] = [tile.0, tile.1].map(|side| side as f64);
        let slowness = match self.config.is_hopper {
            true => 1.0 + when(tile.0 == 64, ONE_WARPGROUP) + when(cluster != (1, 1), IN_CLUSTER),
            false => PORTABLE,
        };
        let products =
            rows * columns * 64.0 / MULTIPLICATIONS_PER_CYCLE * slowness * (1.0 + POWER * busy);
        let shared = PER_SHARED_LINE * (rows / 64.0 * (64.0 + columns) + rows + columns);
        // Blocks that share an SM take turns at it.
        let turns = (blocks / self.card.sms as f64).ceil();
        let own = [products, shared, loads].map(|cycles| cycles * turns);
        let all = norm(
            3,
            [
                own[0],
                own[1],
                own[2],
                blocks * (PER_L2_LINE * fetched + PER_CROWDED_READ * crowding),
            ],
        ) + PER_LINE_OF_POWER * busy * fetched;
        all * depth as f64 / 64.0
    }

    /// What so many tiles that run together move to and from main memory. Factors that outgrow L2
    /// are read again by each wave.
    fn memory_bytes(&self, tiles: f64) -> f64 {
        let [m, n, k, batch] = self.shape.sizes.map(|size| size as f64);
        let once = 2.0 * batch * ((m + n) * k + m * n) * tiles / self.tiles as f64;
        if 2.0 * (m + n) * k <= self.card.l2_bytes as f64 {
            return once;
        }
        let area = (m * n * batch * tiles / self.tiles as f64).min(m * n);
        let rows = m.min(area.sqrt().max(area / n));
        once.max(2.0 * k * (rows + area / rows))
    }
}

/// `cycles` if the condition holds, and otherwise none.
fn when(condition: bool, cycles: f64) -> f64 {
    if condition { cycles } else { 0.0 }
}
