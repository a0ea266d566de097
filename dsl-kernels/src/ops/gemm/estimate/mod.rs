//! Chooses a configuration without timing any, from a model of the card.

mod candidates;
mod model;
mod shape;

use super::config::GemmConfig;
use model::Product;
pub use shape::{Card, Factor, Shape};
use std::cell::RefCell;
use std::collections::HashMap;
use warpsmith_runtime::Properties;

/// How many choices a thread remembers.
const REMEMBERED: usize = 4096;
/// How much faster an unusual configuration must look, so that a changing M needs fewer kernels.
const PER_ODDITY: f64 = 0.01;

/// The configuration that is likeliest to be fastest.
pub fn best(shape: Shape, properties: &Properties) -> GemmConfig {
    thread_local!(static CHOICES: RefCell<HashMap<(Shape, Card), GemmConfig>> = RefCell::default());
    let card = Card::of(properties);
    let choose = || {
        let cheapest = costs(shape, card).min_by(|(a, _), (b, _)| a.total_cmp(b));
        cheapest.expect("a tile of 64 × 64 suits any product").1
    };
    let remembered = CHOICES.try_with(|choices| {
        let mut choices = choices.borrow_mut();
        if choices.len() >= REMEMBERED {
            choices.clear();
        }
        *choices.entry((shape, card)).or_insert_with(choose)
    });
    remembered.unwrap_or_else(|_| choose())
}

/// The configurations that are worth trying, with the likeliest first.
pub fn ranked(shape: Shape, properties: &Properties) -> Vec<GemmConfig> {
    let mut costs = Vec::from_iter(costs(shape, Card::of(properties)));
    costs.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    costs.into_iter().map(|(_, config)| config).collect()
}

fn costs(shape: Shape, card: Card) -> impl Iterator<Item = (f64, GemmConfig)> {
    let shape = shape.evened();
    candidates::plain_configs(shape)
        .into_iter()
        .flat_map(move |config| {
            let product = Product::new(shape, config, card);
            let handicap = 1.0 + PER_ODDITY * oddities(config, shape) as f64;
            product
                .variants()
                .map(move |(cycles, config)| (handicap * cycles, config))
        })
}

/// In how many ways it is unusual: by the width of its tile, and by a large cluster.
fn oddities(config: GemmConfig, shape: Shape) -> usize {
    let (rows, columns) = config.tile;
    let side = if config.is_turned(shape.method) {
        rows
    } else {
        columns
    };
    let oddities = [
        side > 64 && !side.is_multiple_of(64),
        side > 64 && !side.is_multiple_of(32),
        config.cluster.0 * config.cluster.1 > 2,
    ];
    oddities.into_iter().filter(|is_odd| *is_odd).count()
}
