//! The names by which reports call memory.

use super::{Layout, Space, owner, split};
use crate::fault::Faulty;
use crate::{Fault, FaultKind};

/// What reports call some of a launch's memory.
#[derive(Clone, Debug)]
pub struct Label {
    /// Which memory.
    pub region: Region,
    /// A phrase such as "the buffer `y`".
    pub name: String,
    /// The size of the elements that reports count in, or 0 to count in bytes.
    pub element_bytes: usize,
}

/// The memory that a [`Label`] is for.
#[derive(Clone, Debug)]
pub enum Region {
    /// These addresses of an allocation. With the checks on, a launch can touch an allocation that
    /// has labels only inside them.
    Lent(std::ops::Range<u64>),
    /// The shared variable of this name.
    Shared(String),
}

/// Memory that a report can call by name.
struct Named {
    /// Its generic addresses.
    range: std::ops::Range<u64>,
    name: String,
    /// 0 if that is not known.
    element_bytes: usize,
}

pub struct Labels {
    named: Vec<Named>,
    has_labels: bool,
}

impl Labels {
    pub fn new(labels: &[Label], shared: &Layout) -> Self {
        let lent = labels.iter().filter_map(|label| match &label.region {
            Region::Lent(range) => Some(Named {
                range: range.clone(),
                name: label.name.clone(),
                element_bytes: label.element_bytes,
            }),
            Region::Shared(_) => None,
        });
        let variables = shared.variables().map(|(variable, offsets)| {
            let label = labels
                .iter()
                .find(|label| matches!(&label.region, Region::Shared(name) if name == variable));
            let [start, end] = [offsets.start, offsets.end]
                .map(|offset| Space::Shared.generic_base() + offset as u64);
            match label {
                Some(label) => Named {
                    range: start..end,
                    name: label.name.clone(),
                    element_bytes: label.element_bytes,
                },
                None => Named {
                    range: start..end,
                    name: format!("the shared variable `{variable}`"),
                    element_bytes: 0,
                },
            }
        });
        Self {
            named: lent.chain(variables).collect(),
            has_labels: !labels.is_empty(),
        }
    }

    fn beside(&self, address: u64) -> impl Iterator<Item = &Named> {
        self.named
            .iter()
            .filter(move |Named { range, .. }| split(range.start).0 == split(address).0)
    }

    /// Whether an access is to memory that has a label, if any has. It refuses one that is inside
    /// its allocation, but outside the parts that the launch was lent.
    #[inline]
    pub fn covers(&self, address: u64, bytes: usize) -> Faulty<bool> {
        let is_inside = |range: &std::ops::Range<u64>| {
            range.start <= address && address + bytes as u64 <= range.end
        };
        if self
            .named
            .iter()
            .any(|Named { range, .. }| is_inside(range))
        {
            return Ok(true);
        } else if self.beside(address).next().is_none() {
            return Ok(!self.has_labels);
        }
        let message = "out-of-bounds access, inside an allocation but outside the part that the kernel was given";
        Err(Fault::new(FaultKind::OutOfBounds, message).at(address))
    }

    /// An address in terms of the nearest label, if one is in its allocation or space.
    pub fn name(&self, address: u64) -> Option<String> {
        let (rank, address) = owner(address);
        let block = rank
            .map(|rank| format!(" in rank {rank} of the cluster"))
            .unwrap_or_default();
        let distance = |range: &std::ops::Range<u64>| match address.checked_sub(range.end) {
            Some(past) => past + 1,
            None => range.start.saturating_sub(address),
        };
        let Named {
            range,
            name,
            element_bytes,
        } = self
            .beside(address)
            .min_by_key(|Named { range, .. }| distance(range))?;
        let size = (*element_bytes).max(1) as i64;
        let index = (address.wrapping_sub(range.start) as i64).div_euclid(size);
        let length = (range.end - range.start) / size as u64;
        let outside = if range.contains(&address) {
            String::new()
        } else {
            format!(", which has {length}")
        };
        Some(format!(
            "{} {index} of {name}{block}{outside}",
            if *element_bytes == 0 {
                "byte"
            } else {
                "element"
            }
        ))
    }

    pub fn describe(&self, address: u64) -> String {
        self.name(address)
            .unwrap_or_else(|| format!("byte {} of a global allocation", split(address).1))
    }
}
