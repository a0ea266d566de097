//! The tensor cores.
//!
//! Start with a [`TiledMma`], which multiplies tiles and works out the rest from their layouts:
//!
//! ```
//! use warpsmith::{layout::Swizzled, mma::{MmaAtom, TiledMma}, prelude::*};
//!
//! /// `c = a bᵀ` for matrices of up to 64 × 64, by one warpgroup.
//! #[kernel]
//! fn product(a: Tensor<f16>, b: Tensor<f16>, c: TensorMut<f32>) {
//!     let tile = (64, 64);
//!     let mma = TiledMma::new(MmaAtom::warpgroup(64), (1, 1), (64, 64));
//!     let copy = TiledCopy::new(Partition::new(Layout::row_major((16, 8)), Layout::row_major((1, 8))));
//!     let tiles = TensorMut::shared(Swizzled::tile::<f16>(tile, 1).stacked(2));
//!     let a_tile = tiles.slice((.., .., 0));
//!     let b_tile = tiles.slice((.., .., 1));
//!     copy.copy(a_tile, a.tile(tile, 0));
//!     copy.copy(b_tile, b.tile(tile, 0));
//!     warpsmith::tma::fence();
//!     sync_threads();
//!
//!     let mut accumulators = mma.zeros();
//!     mma.multiply(&mut accumulators, a_tile, b_tile);
//!     mma.tiled_copy().store(c.tile(tile, 0), &accumulators);
//! }
//!
//! # fn main() -> warpsmith::Result<()> {
//! # let device = Device::simulator()?;
//! let layout = Layout::row_major((40, 40));
//! let ones = device.upload(&[f16::ONE; 1600])?;
//! let mut c = device.zeros(1600)?;
//! product::launch(&device, Grid::new(1, 128), &ones.view(layout)?, &ones.view(layout)?, &mut c.view_mut(layout)?)?;
//! assert_eq!(c.to_vec()?, [40.0; 1600]);
//! # Ok(())
//! # }
//! ```
//!
//! As in CuTe, both operands have K as their last mode: A is (M, K) and B is (N, K). Either mode
//! can be the contiguous one. The instructions themselves are [`mma_sync`], [`matrix`] and
//! [`wgmma`].
//!
//! `wgmma` waits for every warp of its warpgroup. So if a whole warp panics and its block does not
//! end, the kernel traps: the message still arrives, but on a GPU the CUDA context is lost.

mod descriptor;
pub mod matrix;
mod operand;
mod products;
mod tiled;
pub mod wgmma;

use crate::numbers::packed::cast_pair;
use crate::sealed::Sealed;
use crate::{F8E4M3, F8E5M2};
pub use descriptor::Descriptor;
use half::{bf16, f16};
pub use products::{Pending, Products};
pub use tiled::{MmaAtom, TiledMma};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// What the tensor cores multiply: `f16`, `bf16`, `f32`, or with `wgmma` [`F8E4M3`] and [`F8E5M2`].
///
/// An `f32` is taken as TF32, which ignores the lowest 13 bits of its fraction. The accumulators
/// are always `f32`.
#[device(__unconfirmed)]
pub trait Operand: Pod + Sealed {
    /// Its name in PTX.
    #[doc(hidden)]
    const NAME: &'static str;

    #[doc(hidden)]
    fn round_pair(pair: [f32; 2]) -> [Self; 2];
    #[doc(hidden)]
    fn widen_pair(pair: [Self; 2]) -> [f32; 2];
}

macro_rules! operands {
    ($($ty:ty = $name:literal, $round:path, $widen:path;)*) => {$(
        #[device]
        impl Operand for $ty {
            const NAME: &'static str = $name;

            fn round_pair(pair: [f32; 2]) -> [Self; 2] {
                $round(pair)
            }

            fn widen_pair(pair: [Self; 2]) -> [f32; 2] {
                $widen(pair)
            }
        }
    )*};
}

operands! {
    f16 = "f16", cast_pair, cast_pair;
    bf16 = "bf16", cast_pair, cast_pair;
    f32 = "tf32", cast_pair, cast_pair;
    F8E4M3 = "e4m3", F8E4M3::from_f32_pair, F8E4M3::to_f32_pair;
    F8E5M2 = "e5m2", F8E5M2::from_f32_pair, F8E5M2::to_f32_pair;
}

impl Sealed for F8E4M3 {}
impl Sealed for F8E5M2 {}

/// The K of one MMA instruction, which is always 32 bytes of elements.
#[device]
pub fn depth<T: Operand>() -> usize {
    32 / size_of::<T>()
}

/// Adds the product of a 16 × K and an 8 × K matrix to 16 × 8 accumulators: `mma.sync`, from
/// `sm_80` on. K is [`depth`].
///
/// The warp's lanes hold them as the partitions of [`MmaAtom::WARP`] say, with the operands packed
/// into words.
#[doc(alias("mma.sync", "wmma"))]
#[device]
pub fn mma_sync<T: Operand>(accumulators: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
    intrinsics::require(
        size_of::<T>() > 1,
        "a warp multiplies `f16`, `bf16` or `f32`\n  help: use `MmaAtom::warpgroup`",
    );
    // SAFETY: it only computes registers from others.
    unsafe {
        ptx!(
            "mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 {2}, {3}, {4}, {2};",
            const depth::<T>(), const T::NAME, inout(reg) *accumulators, in(reg) a, in(reg) b,
            options(nomem, arch = "sm_80"),
        )
    };
}
