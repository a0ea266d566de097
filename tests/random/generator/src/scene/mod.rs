//! *Scenes*: blocks whose meaning depends on something that rustc decides.
//!
//! A scene takes numbers from the program around it, declares its own variables and items, and
//! hashes what it sees. It tracks its own moves and borrows, which the rest of the generator has no
//! need to.

mod captures;
mod coercions;
mod derefs;
mod drops;
mod expansion;
mod impls;
mod literals;
mod namesakes;
mod recursion;
mod standard;
mod stepping;

use crate::scope::Generator;
use crate::types::U32;

impl Generator {
    pub fn scene(&mut self) -> String {
        let body = self.scoped(|this| match this.rng.below(27) {
            0..4 => this.captures(),
            4..6 => this.coercions(),
            6..9 => this.impls(),
            9..12 => this.namesakes(),
            12..15 => this.stepping(),
            15..18 => this.drops(),
            18..20 => this.derefs(),
            20 => this.recursion(),
            21 => this.expansion(),
            22..26 => this.standard(),
            _ => this.literals(),
        });
        format!("{{\n{body}\n}}")
    }

    /// A `u32` that keeps nothing borrowed.
    fn number(&mut self) -> String {
        self.expr(&U32, 0)
    }

    /// One of the alternatives in `choices`, which has one on each line.
    fn line_of(&mut self, choices: &str) -> String {
        self.rng
            .pick(&Vec::from_iter(
                choices
                    .lines()
                    .map(str::trim)
                    .filter(|line| !line.is_empty()),
            ))
            .unwrap()
            .to_owned()
    }
}
