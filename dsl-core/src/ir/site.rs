//! Source lines, each with the chain of calls that led to it.

use crate::Frame;
use rustc_hash::FxHashMap;

pub type SiteId = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location {
    pub frame: Frame,
    pub caller: Option<SiteId>,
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
