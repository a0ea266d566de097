//! The tiles and clusters that are worth a look.

use super::super::config::GemmConfig;
use super::super::scales::{BLOCK, Grain, Span};
use super::shape::Shape;

/// The rows of a Hopper tile, and the most columns that go with them.
const LARGEST: [(usize, usize); 4] = [(64, 256), (128, 256), (192, 192), (256, 160)];
const CLUSTERS: [(usize, usize); 8] = [
    (1, 1),
    (2, 1),
    (1, 2),
    (2, 2),
    (4, 1),
    (1, 4),
    (4, 2),
    (2, 4),
];
/// The most copies of a piece, to or from global memory, that an epilogue may be unrolled into.
/// Each takes some 30 ms to compile.
const MAX_PIECE_COPIES: usize = 36;
/// Below so many multiplications, padding a factor takes longer than the whole product.
const TINY: f64 = (1 << 21) as f64;
/// With more columns than this, a tile's scales for each take too many registers at every step.
const MAX_STEPPED_COLUMNS: usize = 64;

/// Each is without a split, and with all the stages that fit.
pub fn plain_configs(shape: Shape) -> Vec<GemmConfig> {
    let mut extents = [shape.sizes[0], shape.sizes[1]];
    if let Some(axis) = shape.grouped_axis {
        // Many groups are larger than the mean.
        extents[axis] *= 2;
    }
    let extents = extents.into();
    let is_tiny = shape.sizes.iter().map(|size| *size as f64).product::<f64>() < TINY;
    if !shape.suits_hopper || is_tiny && shape.factors.iter().any(|factor| !factor.is_aligned) {
        let low = [(8, 128), (16, 128), (32, 128)]
            .into_iter()
            .filter(|tile| suits(*tile, extents));
        let tiles = [(128, 128), (64, 128), (128, 64), (64, 64)]
            .into_iter()
            .chain(low);
        let is_valid =
            |config: &GemmConfig| config.tiling(shape.method, shape.output_bytes).is_ok();
        return tiles.map(GemmConfig::portable).filter(is_valid).collect();
    }
    let in_clusters = |tile| {
        let clusters = CLUSTERS
            .into_iter()
            .filter(move |cluster| shares_well(tile, *cluster, extents))
            .filter(move |cluster| suits_groups(tile, *cluster, shape));
        clusters.map(move |cluster| GemmConfig::hopper(tile).cluster(cluster))
    };
    tiles()
        .filter(|tile| suits(*tile, extents))
        .flat_map(in_clusters)
        .filter(|config| is_light(*config, shape))
        .collect()
}

fn tiles() -> impl Iterator<Item = (usize, usize)> {
    let upright = LARGEST.into_iter().flat_map(|(rows, most)| {
        let widths = (8..64).step_by(8).chain((64..=most).step_by(16));
        widths.map(move |columns| (rows, columns))
    });
    let turned = upright.clone().map(|(rows, columns)| (columns, rows));
    let all = Vec::from_iter(upright.clone());
    upright.chain(turned.filter(move |tile| !all.contains(tile)))
}

/// Whether a tile is neither larger than a matrix of this shape needs, nor narrow for no reason.
fn suits((rows, columns): (usize, usize), (m, n): (usize, usize)) -> bool {
    let is_snug = |side: usize, extent: usize| {
        let step = match side {
            ..64 => 8,
            _ if side.is_multiple_of(64) => 64,
            _ => 16,
        };
        side == 64 || side - step < extent
    };
    // With few rows, only narrow tiles may be enough to fill the card.
    let is_wide_enough = match columns {
        8 | 24 | 40 | 56 => n <= columns,
        16 => n <= 64 || m <= 64,
        _ => true,
    };
    is_snug(rows, m) && is_snug(columns, n) && is_wide_enough && (rows >= 64 || m <= rows)
}

/// Whether a cluster is small enough that the ends of groups leave few of its blocks idle.
fn suits_groups(tile: (usize, usize), (down, across): (usize, usize), shape: Shape) -> bool {
    shape.grouped_axis.is_none_or(|axis| {
        let (side, blocks) = [(tile.0, down), (tile.1, across)][axis];
        let least = if side <= 128 { 3 * side / 2 } else { 8 * side };
        down * across <= 2 && (blocks == 1 || shape.sizes[axis] >= least)
    })
}

/// Whether a configuration suits the types, with a short epilogue and few scales.
fn is_light(config: GemmConfig, shape: Shape) -> bool {
    let grain = shape.grains[usize::from(!config.is_turned(shape.method))];
    let has_few_scales = |columns: usize| match grain.filter(|grain| grain.is_stepped) {
        _ if columns <= MAX_STEPPED_COLUMNS => true,
        Some(Grain {
            rows: Span::One, ..
        }) => false,
        // Otherwise a block can end anywhere in a tile, and each few columns need a scale.
        Some(Grain {
            rows: Span::Block, ..
        }) => columns.is_multiple_of(BLOCK / 2),
        _ => true,
    };
    config
        .tiling(shape.method, shape.output_bytes)
        .is_ok_and(|tiling| {
            tiling.pieces() * (1 + shape.epilogue_loads) <= MAX_PIECE_COPIES
                && has_few_scales(tiling.tile.1)
        })
}

/// Whether a matrix of this shape has work for each block of a cluster, and the loads divide among
/// them.
fn shares_well(
    tile: (usize, usize),
    (down, across): (usize, usize),
    (m, n): (usize, usize),
) -> bool {
    let (rows, columns) = tile;
    let is_filled = m > (down - 1) * rows && n > (across - 1) * columns;
    let is_even = columns.is_multiple_of(8 * down) && rows.is_multiple_of(8 * across);
    down * across == 1 || rows.min(columns) >= 48 && is_filled && is_even
}
