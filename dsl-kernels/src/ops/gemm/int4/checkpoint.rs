//! Weights of 4 bits on the host: as checkpoints store them, and repacked.

use super::super::types::GemmElement;
use super::record::{DEPTH, Int4, Packing, STRIP};
use super::repack::{Format, Sizes, repack_int4};
use crate::ops::Element;
use crate::ops::rows::{invalid, sizes};
use std::marker::PhantomData;
use warpsmith_device::layout::Layout;
use warpsmith_runtime::{AsStream, Buffer, Grid, Result, TensorView};

/// Of `qweight`.
const MAX_EXTENT: usize = 1 << 26;

/// One layer's weights of 4 bits, in the tensors of a GPTQ or an AWQ checkpoint.
///
/// They are a matrix of (K, N), whose elements are `(weight - zero) * scale`. Each `group_size` of
/// K share a scale and a zero point, so there are G = ⌈K / `group_size`⌉ of those for each column.
///
/// ```
/// use warpsmith::{ops::{Gemm, Int4Checkpoint}, prelude::*};
///
/// # fn main() -> warpsmith::Result<()> {
/// # let device = Device::open()?;
/// // Each weight is 11, and the zero point is 8.
/// let qweight = DeviceTensor::upload(&device, (128 / 8, 24), &[0xbbbb_bbbb_u32 as i32; 16 * 24])?;
/// let scales = DeviceTensor::upload(&device, (1, 24), &[f16::from_f32(0.5); 24])?;
/// let weights = Int4Checkpoint::gptq(&qweight, &scales, 128).repack(&device)?;
///
/// let x = DeviceTensor::upload(&device, (2, 128), &[f16::ONE; 2 * 128])?;
/// let mut y = DeviceTensor::<f32>::uninit(&device, (2, 24))?;
/// Gemm::int4(&x, &weights).launch(&device, &mut y)?;
/// assert_eq!(y.to_vec()?, [128.0 * 1.5; 2 * 24]);
/// # Ok(())
/// # }
/// ```
#[doc(alias("GPTQ", "AWQ", "gptq_marlin_repack"))]
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Int4Checkpoint<'a, S> {
    format: Format,
    qweight: TensorView<'a, i32>,
    scales: TensorView<'a, S>,
    group_size: usize,
    qzeros: Option<TensorView<'a, i32>>,
    g_idx: Option<&'a [i32]>,
}

/// Weights of 4 bits in the order that [`Gemm::int4`](crate::ops::Gemm::int4) reads them, for
/// activations of `T`. [`Int4Checkpoint::repack`] makes them.
#[doc(alias("W4A16", "Marlin"))]
#[derive(Debug)]
pub struct Int4Weights<T> {
    records: Buffer<Int4>,
    /// For each place along K, the activations' column, unless they are in order.
    order: Option<Buffer<u32>>,
    sizes: Sizes,
    pub(in super::super) packing: Packing,
    activations: PhantomData<T>,
}

impl<'a, S: Element> Int4Checkpoint<'a, S> {
    /// GPTQ's `qweight` of (K / 8, N) and `scales` of (G, N).
    ///
    /// `group_size` is 32, 64 or a multiple of 128. For one scale to each column, which a
    /// configuration gives as -1, it is K.
    pub fn gptq(
        qweight: impl Into<TensorView<'a, i32>>,
        scales: impl Into<TensorView<'a, S>>,
        group_size: usize,
    ) -> Self {
        Self {
            format: Format::Gptq,
            qweight: qweight.into(),
            scales: scales.into(),
            group_size,
            qzeros: None,
            g_idx: None,
        }
    }

    /// Like [`Self::gptq`], for the `checkpoint_format` `gptq_v2`. That stores its zero points as
    /// they are, and the first version stores each less 1.
    pub fn gptq_v2(
        qweight: impl Into<TensorView<'a, i32>>,
        scales: impl Into<TensorView<'a, S>>,
        group_size: usize,
    ) -> Self {
        Self {
            format: Format::GptqV2,
            ..Self::gptq(qweight, scales, group_size)
        }
    }

    /// Like [`Self::gptq`], for AWQ's `qweight` of (K, N / 8), in the version `gemm`.
    pub fn awq(
        qweight: impl Into<TensorView<'a, i32>>,
        scales: impl Into<TensorView<'a, S>>,
        group_size: usize,
    ) -> Self {
        Self {
            format: Format::Awq,
            ..Self::gptq(qweight, scales, group_size)
        }
    }

    /// Adds the zero points, of (G, N / 8). Without them each is 8, as in a symmetric checkpoint.
    pub fn qzeros(self, qzeros: impl Into<TensorView<'a, i32>>) -> Self {
        Self {
            qzeros: Some(qzeros.into()),
            ..self
        }
    }

    /// Adds GPTQ's group for each of K, which `desc_act` leaves out of order. Each product then
    /// first reorders the activations. Each group but the last must have all its rows, which a
    /// shard along K may not.
    #[doc(alias("act_order", "desc_act"))]
    pub fn g_idx(self, g_idx: &'a [i32]) -> Self {
        Self {
            g_idx: Some(g_idx),
            ..self
        }
    }

    /// Queues the repacking, for activations of `f16` or `bf16`. The scales are rounded to that
    /// type.
    ///
    /// # Errors
    /// An `ErrorKind::InvalidArgument` if the shapes, the group size or `g_idx` do not fit.
    pub fn repack<T: GemmElement>(&self, on: &impl AsStream) -> Result<Int4Weights<T>> {
        let on = on.as_stream();
        let sizes = self.sizes()?;
        let packing = Packing {
            groups: if sizes.group >= sizes.k {
                1
            } else {
                DEPTH.div_ceil(sizes.group)
            },
            has_zeros: self.qzeros.is_some(),
        };
        let len = sizes.n.div_ceil(STRIP) * sizes.k.div_ceil(DEPTH) * packing.words();
        let order = self
            .order(sizes)?
            .map(|order| on.upload(&order))
            .transpose()?;
        let mut records = on.uninit(len)?;
        repack_int4::launch::<T, S>(
            on,
            Grid::cover(len),
            &self.qweight,
            &self.scales,
            &self.qzeros.unwrap_or(self.qweight.empty()),
            &order.as_ref().map_or(Ok(self.qweight.empty()), whole)?,
            &mut records,
            sizes,
            (self.format, packing),
        )?;
        Ok(Int4Weights {
            records,
            order,
            sizes,
            packing,
            activations: PhantomData,
        })
    }

    /// Checks the shapes.
    fn sizes(&self) -> Result<Sizes> {
        let is_awq = self.format == Format::Awq;
        let (k, n) = match sizes(self.qweight.layout())[..] {
            [k @ 1..=MAX_EXTENT, words @ 1..=MAX_EXTENT] if is_awq => (k, 8 * words),
            [words @ 1..=MAX_EXTENT, n @ 1..=MAX_EXTENT] => (8 * words, n),
            _ => {
                let shape = self.qweight.layout().shape();
                return Err(invalid(format!(
                    "`qweight` is a matrix with extents from 1 to {MAX_EXTENT}, and this has the shape {shape}"
                )));
            }
        };
        let group = self.group_size;
        if !(matches!(group, 32 | 64) || group >= k || group > 0 && group.is_multiple_of(DEPTH)) {
            return Err(invalid(format!(
                "a group of weights has 32, 64, a multiple of {DEPTH} or all {k} of K, and `group_size` is {group}"
            )));
        }
        let check = |name: &str, layout: Layout, columns: usize| {
            let rows = k.div_ceil(group);
            if sizes(layout) == [rows, columns] {
                return Ok(());
            }
            let format = if is_awq { "AWQ" } else { "GPTQ" };
            let shape = layout.shape();
            Err(invalid(format!(
                "{format}'s weights of ({k},{n}) in groups of {group} have `{name}` of ({rows},{columns}), and these are {shape}"
            )))
        };
        check("scales", self.scales.layout(), n)?;
        if let Some(qzeros) = self.qzeros {
            check("qzeros", qzeros.layout(), n.div_ceil(8))?;
        }
        Ok(Sizes { k, n, group })
    }

    /// The rows sorted by their groups, unless they are so already.
    fn order(&self, Sizes { k, group, .. }: Sizes) -> Result<Option<Vec<u32>>> {
        let Some(g_idx) = self.g_idx else {
            return Ok(None);
        };
        if g_idx.len() != k {
            return Err(invalid(format!(
                "`g_idx` has a group for each of the {k} of K, and this has {}",
                g_idx.len()
            )));
        }
        let mut order = Vec::from_iter(0..k as u32);
        order.sort_by_key(|row| g_idx[*row as usize]);
        let found = |place: usize| i64::from(g_idx[order[place] as usize]);
        if let Some(place) = (0..k).find(|place| found(*place) != (place / group) as i64) {
            let odd = found(place).min((place / group) as i64);
            let count = g_idx.iter().filter(|own| i64::from(**own) == odd).count();
            return Err(invalid(format!(
                "`g_idx` must deal K to the groups 0 to {}, {group} to each but the last, and group {odd} has {count}",
                (k - 1) / group
            )));
        }
        Ok((!order.is_sorted()).then_some(order))
    }
}

fn whole(order: &Buffer<u32>) -> Result<TensorView<'_, u32>> {
    order.view(Layout::new(order.len(), 1))
}

impl<T> Int4Weights<T> {
    /// Its (K, N).
    pub fn shape(&self) -> (usize, usize) {
        (self.sizes.k, self.sizes.n)
    }

    /// As (strip, word of its records).
    pub(in super::super) fn records(&self) -> TensorView<'_, Int4> {
        let strips = self.sizes.n.div_ceil(STRIP);
        let layout = Layout::row_major((strips, self.records.len() / strips));
        self.records.view(layout).expect("it is the whole buffer")
    }

    pub(in super::super) fn order(&self) -> Option<TensorView<'_, u32>> {
        let order = self.order.as_ref()?;
        Some(whole(order).expect("it is the whole buffer"))
    }
}
