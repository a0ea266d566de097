//! Where a kernel's variables are in their state spaces.

use super::{Bytes, CONSTANT_WINDOW, Intent, STATIC_WINDOW, Space, Storage, origin};
use crate::hardware::RESERVED_SHARED_BYTES;
use crate::{Fault, FaultKind};

/// The unowned bytes between neighbours, so that running off the end of one does not land in the
/// next.
const GUARD_BYTES: usize = 64;

#[derive(Clone)]
struct Variable {
    name: String,
    start: usize,
    bytes: usize,
}

/// The variables of one state space, in order of address.
#[derive(Clone)]
pub struct Layout {
    space: Space,
    variables: Vec<Variable>,
    end: usize,
    packed_bytes: usize,
    align: usize,
}

impl Layout {
    pub fn new(space: Space) -> Self {
        let end = if space == Space::Shared {
            RESERVED_SHARED_BYTES
        } else {
            0
        };
        Self {
            space,
            variables: Vec::new(),
            end,
            packed_bytes: 0,
            align: 1,
        }
    }

    /// The offset that the next variable would get. Parameters are laid out by the ABI, without
    /// guards.
    pub fn next_offset(&self, align: usize) -> usize {
        let guard = if self.space == Space::Parameter || self.variables.is_empty() {
            0
        } else {
            GUARD_BYTES
        };
        (self.end + guard).next_multiple_of(align)
    }

    /// Adds a variable, and returns its offset.
    pub fn place(&mut self, name: &str, bytes: usize, align: usize) -> usize {
        let start = self.next_offset(align);
        self.variables.push(Variable {
            name: name.to_owned(),
            start,
            bytes,
        });
        self.end = start + bytes;
        self.align = self.align.max(align);
        self.packed_bytes = self.packed_bytes.next_multiple_of(align) + bytes;
        start
    }

    /// The name and offsets of each.
    pub fn variables(&self) -> impl Iterator<Item = (&str, std::ops::Range<usize>)> {
        self.variables.iter().map(|variable| {
            (
                &*variable.name,
                variable.start..variable.start + variable.bytes,
            )
        })
    }

    /// The address, in this space, of an offset.
    pub fn address(&self, offset: usize) -> u64 {
        offset as u64
            + match self.space {
                Space::Global => origin(STATIC_WINDOW),
                Space::Constant => origin(CONSTANT_WINDOW),
                _ => 0,
            }
    }

    /// The storage that the variables take here, guards included.
    pub fn extent(&self) -> usize {
        self.end
    }

    /// The strictest alignment among them.
    pub fn align(&self) -> usize {
        self.align
    }

    /// The storage that they would take on the hardware.
    pub fn packed_bytes(&self) -> usize {
        self.packed_bytes
    }

    /// Whether the bytes are all inside one variable.
    #[inline(always)]
    pub(super) fn contains(&self, offset: i64, bytes: usize) -> bool {
        let Ok(offset) = usize::try_from(offset) else {
            return false;
        };
        let holds = |variable: &Variable| {
            variable.start <= offset && offset + bytes <= variable.start + variable.bytes
        };
        // A scan has branches that can be predicted, and a search has a chain of loads that cannot.
        match &self.variables[..] {
            few if few.len() <= 4 => few.iter().any(holds),
            many => many[..many.partition_point(|variable| variable.start <= offset)]
                .last()
                .is_some_and(holds),
        }
    }

    /// The fault for an access that no variable contains, in terms of the nearest.
    #[cold]
    pub(super) fn refuse(&self, offset: i64, intent: Intent) -> Box<Fault> {
        let space = self.space;
        let distance = |variable: &&Variable| {
            offset.abs_diff(offset.clamp(
                variable.start as i64,
                (variable.start + variable.bytes) as i64,
            ))
        };
        let place = match self.variables.iter().min_by_key(distance) {
            Some(Variable { name, start, bytes }) => {
                format!(
                    "{} of the {space} variable `{name}` of {}",
                    offset - *start as i64,
                    Bytes(*bytes)
                )
            }
            None => format!("{offset} of {space} memory, of which the kernel has none"),
        };
        Fault::new(
            FaultKind::OutOfBounds,
            format!("out-of-bounds {intent} at offset {place}"),
        )
    }
}

/// All the variables of a kernel.
pub struct Variables {
    pub parameters: Layout,
    pub local: Layout,
    /// The local variables of each function.
    pub frames: Vec<Layout>,
    pub shared: Layout,
    /// The name and alignment of the array that follows the other shared variables, with the size
    /// that a launch gives.
    pub dynamic_shared: Option<(String, usize)>,
    pub constants: (Layout, Storage),
    pub statics: (Layout, Storage),
}
