//! Source lines, each with the chain of calls that led to it.

use crate::Frame;
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};

pub type SiteId = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub caller: Option<SiteId>,
    pub frame: Frame,
}

/// The names are long, and seldom tell two apart.
impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.caller, self.frame.line).hash(state);
    }
}

#[derive(Default)]
pub struct Sites {
    pub(super) list: Vec<Location>,
    ids: FxHashMap<Location, SiteId>,
    last: SiteId,
}

impl Sites {
    pub fn intern(&mut self, location: Location) -> SiteId {
        if self.list.get(self.last as usize) != Some(&location) {
            self.last = *self.ids.entry(location).or_insert_with(|| {
                self.list.push(location);
                self.list.len() as SiteId - 1
            });
        }
        self.last
    }

    pub fn get(&self, site: SiteId) -> Option<Location> {
        self.list.get(site as usize).copied()
    }

    /// Innermost first.
    pub fn trace(&self, location: Location) -> Vec<Frame> {
        std::iter::successors(Some(location), |location| self.get(location.caller?))
            .map(|location| location.frame)
            .collect()
    }
}
