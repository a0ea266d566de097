//! The part of a configuration that a kernel is compiled for.

use super::int4;
use super::types::{Method, Unit};
use warpsmith_core::Arch;
use warpsmith_device::layout::{Layout, Swizzled};
use warpsmith_device::mma::{MmaAtom, TiledMma};
use warpsmith_device::warpgroup;
use warpsmith_macros::device;

/// How many bytes along K a stage of the Hopper kernel goes: one row of the widest swizzle.
const HOPPER_LINE: usize = 128;
const PORTABLE_LINE: usize = 64;
/// What is left of a block's shared memory beside the barriers and the padding.
const SHARED_BYTES: usize = Arch::SM_90.max_shared_array_bytes() - (2 << 10);
/// The same for each of two blocks on an SM.
pub const LEAN_SHARED_BYTES: usize = 110 << 10;
/// So that two blocks of the `mma.sync` kernel fit on an SM of any card.
const PORTABLE_SHARED_BYTES: usize = 48 << 10;
const MAX_STAGES: usize = 16;
/// With no more columns than this, weights of 4 bits take longer to dequantise than to multiply. So
/// warps multiply them as they are, and scale the sums.
const FEW_COLUMNS: usize = 16;

/// How a kernel cuts up a product. Its rows are those of the tensor cores, so it may be turned
/// round.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub is_hopper: bool,
    pub method: Method,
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
        if !self.is_hopper || self.tile.0 == 256 {
            2
        } else {
            self.tile.0 / 64
        }
    }

    /// How many warps those are.
    pub fn warps(&self) -> usize {
        4 * self.warpgroups()
    }

    /// How many threads a block has. In the Hopper kernel, its last warpgroup loads.
    pub fn threads(&self) -> usize {
        (self.warpgroups() + usize::from(self.is_hopper)) * warpgroup::SIZE
    }

    /// How many columns of a tile each warp has.
    pub fn team_columns(&self) -> usize {
        match (self.method.unit, self.tile.1) {
            (Unit::Warpgroup, all) => all,
            (_, all) if all.is_multiple_of(128) => all / 4,
            (_, all) if all.is_multiple_of(64) => all / 2,
            (_, all) => all,
        }
    }

    /// How many columns a `wgmma` has. One that is promoted needs registers of its own.
    fn atom_columns(&self) -> usize {
        let is_halved = self.method.is_promoted && self.tile.1 > 192;
        self.tile.1 >> usize::from(is_halved)
    }

    /// This thread's share in multiplying a tile.
    pub fn mma(&self) -> TiledMma {
        let across = self.tile.1 / self.team_columns();
        let warps = (self.warps() / across, across);
        let (atom, teams) = match self.method.unit {
            Unit::Warpgroup => (
                MmaAtom::warpgroup(self.atom_columns()),
                (self.warpgroups(), 1),
            ),
            Unit::Warp => (MmaAtom::WARP, warps),
            Unit::Thread => (MmaAtom::FMA, warps),
        };
        TiledMma::new(atom, teams, self.tile)
    }

    /// How a stage of A lies in shared memory, or for 1 of B, if it is contiguous along `major`.
    pub fn stage_layout<T>(&self, index: usize, major: usize) -> Swizzled {
        let rows = [self.tile.0, self.tile.1][index];
        match self.method.packing {
            Some(packing) if index == 0 => {
                Layout::row_major((rows / int4::STRIP, packing.words())).into()
            }
            // With 128 bytes to a row, the lanes that load two rows would meet in the banks.
            _ if size_of::<T>() == 8 && major == 1 => {
                let strips = (8, self.depth / 8);
                Layout::new((rows, strips), (8, (1, 8 * rows)))
                    .swizzled(Swizzled::tile::<T>((rows, 8), 1).swizzle)
            }
            _ => Swizzled::tile::<T>((rows, self.depth), major),
        }
    }

    /// What a warp finishes and stores at a time.
    pub fn piece(&self) -> (usize, usize) {
        (16, 1 << (self.team_columns() | 64).trailing_zeros())
    }

    /// How many registers a thread that multiplies needs for its accumulators and its operands.
    fn registers(&self) -> usize {
        let Method {
            unit,
            element_bytes,
            is_promoted,
            packing,
            ..
        } = self.method;
        let accumulators = self.tile.0 * self.tile.1 / (self.warpgroups() * warpgroup::SIZE);
        let others = match unit {
            Unit::Warpgroup if is_promoted => self.atom_columns() / 2,
            Unit::Warpgroup if packing.is_some() => self.tile.0 / self.warpgroups() / 2,
            Unit::Warpgroup => 0,
            Unit::Warp | Unit::Thread => 64,
        };
        accumulators * (element_bytes.div_ceil(4) + usize::from(self.method.is_widened)) + others
    }

    /// Whether a thread has room for a value for each of its columns too.
    pub fn has_spare_registers(&self) -> bool {
        self.registers() + self.team_columns() / 4 <= self.most_registers()
    }

    /// The limit of [`Self::registers`], which leaves some for addresses and counters.
    fn most_registers(&self) -> usize {
        if self.warpgroups() == 3 { 128 } else { 192 }
    }

    /// Moves registers from the producer to the consumers, if those need it.
    pub fn trade_registers(&self, is_producer: bool) {
        let warpgroups = self.warpgroups();
        if warpgroups > 1 && self.registers() * warpgroups > 128 {
            // The total stays as it starts: 3 × 168 = 56 + 2 × 224, and 4 × 128 = 56 + 3 × 152.
            let moved = if self.registers() > 160 { 8 } else { 0 };
            warpgroup::set_registers(match (is_producer, warpgroups) {
                (true, _) => 56 - 2 * moved,
                (false, 2) => 224 + moved,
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
    /// One with no stages yet, or else what is wrong with it.
    pub fn new(
        is_hopper: bool,
        tile: (usize, usize),
        cluster: (usize, usize),
        mut method: Method,
    ) -> Result<Self, String> {
        let is_packed = method.packing.is_some();
        let is_narrow = is_packed && tile.1 <= FEW_COLUMNS;
        if method.unit == Unit::Warpgroup && (!is_hopper || is_narrow) {
            method.unit = Unit::Warp;
        }
        method.is_promoted |= is_narrow;
        if method.is_widened && !is_hopper {
            method = Method {
                unit: Unit::Thread,
                is_widened: false,
                ..method
            };
        }
        let line = if is_hopper {
            HOPPER_LINE
        } else {
            PORTABLE_LINE
        };
        let tiling = Self {
            is_hopper,
            method,
            tile,
            depth: if is_packed {
                int4::DEPTH
            } else {
                line / method.element_bytes
            },
            cluster,
            stages: 0,
            store_stages: 0,
            is_lean: false,
            is_split: false,
        };
        tiling
            .flaw()
            .map_or(Ok(tiling), |flaw| Err(flaw.to_owned()))
    }

    fn flaw(&self) -> Option<&'static str> {
        let Self {
            method,
            tile,
            cluster,
            ..
        } = *self;
        let is_portable = matches!(tile, (64 | 128, 64 | 128) | (128, 8 | 16 | 32));
        Some(if !self.is_hopper && (!is_portable || cluster != (1, 1)) {
            "each side of a portable tile is 64 or 128, or it is 8, 16 or 32 by 128, and it has no clusters"
        } else if !matches!(tile, (64 | 128, 8..=256) | (192, 8..=192) | (256, 8..=160))
            || !tile.1.is_multiple_of(8)
        {
            if method.packing.is_some() {
                "with weights of 4 bits, a tile has a multiple of 8 rows and 64, 128, 192 or 256 columns, \
                 and is at most 256 × 128, 192 × 192 or 160 × 256"
            } else {
                "a tile has 64, 128, 192 or 256 rows and a multiple of 8 columns, and is at most 256 × 160, \
                 192 × 192 or 128 × 256; or it is such a tile turned round"
            }
        } else if !matches!(cluster, (1 | 2 | 4, 1 | 2 | 4)) || cluster == (4, 4) {
            "each side of a cluster is 1, 2 or 4, with at most 8 blocks in all"
        } else if method.packing.is_some() && cluster.1 > 1 {
            "with weights of 4 bits, a cluster has one row of tiles"
        } else if self.registers() > self.most_registers() {
            "with these types, its tile needs more registers than a thread has"
        } else if method.unit == Unit::Warpgroup
            && (method.is_integer && tile.1 > 32 || self.atom_columns() < tile.1)
            && !tile.1.is_multiple_of(16)
        {
            "with these types, each side of so large a tile is a multiple of 16"
        } else {
            return None;
        })
    }

    /// With so many stages, or else the most that fit, for an output whose elements have so many
    /// bytes.
    pub fn with_stages(self, stages: Option<usize>, output_bytes: usize) -> Result<Self, String> {
        let stage = self.stage_bytes();
        let room = match self.is_hopper {
            true => SHARED_BYTES,
            // A stage of weights of 4 bits goes further along K.
            false => PORTABLE_SHARED_BYTES.max(2 * stage),
        };
        let piece = self.piece();
        let store = usize::from(self.is_hopper) * self.warps() * piece.0 * piece.1 * output_bytes;
        let most = ((room - store) / stage).min(MAX_STAGES);
        let streams =
            self.method.packing.is_some() && self.tile.1 <= FEW_COLUMNS && self.tile.0 == 256;
        let stages = stages.unwrap_or(if streams {
            // It is slower if two blocks' stages do not fit on an SM.
            most.min((LEAN_SHARED_BYTES - self.pieces() * store) / stage)
        } else {
            most
        });
        if most < 2 {
            return Err(
                "with these types, two stages of its tile do not fit in shared memory".to_owned(),
            );
        } else if !(2..=most).contains(&stages) {
            return Err(format!("it can have from 2 to {most} stages"));
        }
        let store_stages = (room - stages * stage)
            .checked_div(store)
            .map_or(0, |fit| 1 << fit.min(self.pieces()).ilog2());
        Ok(Self {
            stages,
            store_stages,
            is_lean: self.is_hopper && stages * stage + store_stages * store <= LEAN_SHARED_BYTES,
            ..self
        })
    }

    /// How much shared memory a stage of both factors takes.
    pub fn stage_bytes(&self) -> usize {
        let line = self.depth * self.method.element_bytes;
        let a = self.method.packing.map_or(self.tile.0 * line, |packing| {
            (self.tile.0 / int4::STRIP * packing.words()).next_multiple_of(128)
                * size_of::<int4::Int4>()
        });
        a + self.tile.1 * line
    }

    /// How many `wgmma` a warpgroup has for each place along K.
    pub fn atoms(&self) -> usize {
        self.tile.0.div_ceil(64 * self.warpgroups()) * self.tile.1 / self.atom_columns()
    }

    /// How many pieces each warp has.
    pub fn pieces(&self) -> usize {
        let (rows, columns) = self.piece();
        self.tile.0 * self.tile.1 / (self.warps() * rows * columns)
    }

    /// Whether its pieces are worth storing with TMA.
    pub fn has_wide_pieces(&self) -> bool {
        self.tile.1 >= 32 && self.piece().1 >= 16
    }

    /// How many rows and columns a cluster's tiles have together.
    pub fn span(&self) -> [usize; 2] {
        [self.tile.0 * self.cluster.0, self.tile.1 * self.cluster.1]
    }

    /// How many clusters' worth of tiles a product of this M, N, K and batch has.
    pub fn tile_count(&self, [m, n, _, batch]: [usize; 4]) -> usize {
        let [rows, columns] = self.span();
        m.div_ceil(rows)
            .saturating_mul(n.div_ceil(columns))
            .saturating_mul(batch)
    }
}
