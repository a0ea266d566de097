//! Products with weights of 4 bits, from checkpoints in each format.

use super::matrices::{Matrices, Number, Order, ROWS, Sum, cut_short, random_order};
use super::{ANY_SIZE, SMALL, in_parallel, in_random_config, random_sizes};
use crate::random::{Rng, mix};
use crate::{device, fails, poison_workspace};
use warpsmith::Result;
use warpsmith::ops::{Gemm, GemmConfig, GemmElement, Int4Checkpoint};
use warpsmith::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Gptq,
    GptqV2,
    Awq,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    sizes: [usize; 4],
    /// Of A and C.
    orders: [Order; 2],
    format: Format,
    group_size: usize,
    has_zeros: bool,
    is_shuffled: bool,
}

/// A matrix of words, each with eight numbers from its lowest bits up.
fn packed(
    device: &Device,
    shape: (usize, usize),
    nibble: impl Fn(usize, usize, usize) -> u32,
) -> Result<DeviceTensor<i32>> {
    let word = |at: usize| {
        (0..8)
            .map(|place| nibble(at / shape.1, at % shape.1, place) << (4 * place))
            .sum::<u32>()
    };
    let words = Vec::from_iter((0..shape.0 * shape.1).map(|at| word(at) as i32));
    DeviceTensor::upload(device, shape, &words)
}

fn noise(kind: u64, row: usize, column: usize) -> u32 {
    (mix(kind << 60 | (row as u64) << 30 | column as u64) % 16) as u32
}

impl Case {
    fn new(sizes: [usize; 4], format: Format, group_size: usize) -> Self {
        Self {
            sizes,
            orders: [ROWS; 2],
            format,
            group_size,
            has_zeros: true,
            is_shuffled: false,
        }
    }

    #[track_caller]
    fn check<T: GemmElement + Number>(
        self,
        device: &Device,
        config: Option<GemmConfig>,
    ) -> Result<()> {
        println!("{self:?}");
        let [m, n, k, batch] = self.sizes;
        let groups = k.div_ceil(self.group_size);
        let mut g_idx = Vec::from_iter((0..k).map(|row| (row / self.group_size) as i32));
        let mut random = Rng(4);
        for row in (1..k).filter(|_| self.is_shuffled) {
            g_idx.swap(row, random.below(row + 1));
        }
        let weight = |row, column| noise(0, row, column);
        let zero = |group, column| {
            if self.has_zeros {
                noise(1, group, column)
            } else {
                8
            }
        };
        let scale = |group, column| f16::from_f32((3 + noise(2, group, column)) as f32 / 77.0);

        let column_at = |word: usize, place: usize| {
            8 * word
                + if self.format == Format::Awq {
                    [0, 2, 4, 6, 1, 3, 5, 7][place]
                } else {
                    place
                }
        };
        let qweight = match self.format {
            Format::Awq => packed(device, (k, n / 8), |row, word, place| {
                weight(row, column_at(word, place))
            })?,
            _ => packed(device, (k / 8, n), |word, column, place| {
                weight(8 * word + place, column)
            })?,
        };
        let qzeros = packed(device, (groups, n.div_ceil(8)), |group, word, place| {
            zero(group, column_at(word, place)).wrapping_sub((self.format == Format::Gptq).into())
                % 16
        })?;
        let scales = Vec::from_iter((0..groups * n).map(|at| scale(at / n, at % n)));
        let scales = DeviceTensor::upload(device, (groups, n), &scales)?;
        let checkpoint = match self.format {
            Format::Gptq => Int4Checkpoint::gptq(&qweight, &scales, self.group_size),
            Format::GptqV2 => Int4Checkpoint::gptq_v2(&qweight, &scales, self.group_size),
            Format::Awq => Int4Checkpoint::awq(&qweight, &scales, self.group_size),
        };
        let checkpoint = if self.has_zeros {
            checkpoint.qzeros(&qzeros)
        } else {
            checkpoint
        };
        let weights = checkpoint.g_idx(&g_idx).repack::<T>(device)?;
        assert_eq!(weights.shape(), (k, n));

        let a = Matrices::<T>::new(device, [batch, m, k], self.orders[0], Some(1))?;
        let mut c = Matrices::<f32>::new(device, [batch, m, n], self.orders[1], None)?;
        poison_workspace(device)?;
        let gemm = Gemm::int4(a.view(), &weights);
        config
            .map_or(gemm, |config| gemm.config(config))
            .launch(device, &mut c.view_mut())?;
        let rounded = |value: f64| T::near(value).exact();
        c.verify(4 * k, |(matrix, row, column)| {
            Some(Sum::of(k, cut_short(k) + 3.0 * T::ROUNDING, |at| {
                let group = g_idx[at] as usize;
                let steps = f64::from(weight(at, column)) - f64::from(zero(group, column));
                a.get((matrix, row, at)) * steps * rounded(scale(group, column).exact())
            }))
        })
    }
}

fn check_seed(seed: u64, most: &[usize]) -> Result<()> {
    let random = &mut Rng(seed);
    let format = random.pick(&[Format::Gptq, Format::GptqV2, Format::Awq]);
    let mut sizes = random_sizes(random, most);
    let packed_axis = if format == Format::Awq { 1 } else { 2 };
    sizes[packed_axis] = sizes[packed_axis].next_multiple_of(8);
    let case = Case {
        sizes,
        orders: [(); 2].map(|()| random_order(random)),
        format,
        group_size: random.pick(&[32, 64, 128, 128, 384, sizes[2]]),
        has_zeros: random.below(3) > 0,
        is_shuffled: random.below(4) == 0,
    };
    in_random_config(random, |config| match seed % 2 {
        0 => case.check::<f16>(&device(), config),
        _ => case.check::<bf16>(&device(), config),
    })
}

#[test]
fn random_checkpoints_give_the_right_products() -> Result<()> {
    (0..2).try_for_each(|seed| check_seed(seed, SMALL))
}

#[test]
#[ignore = "it needs a GPU: the simulator would take hours"]
fn checkpoints_of_any_size_give_the_right_products() -> Result<()> {
    in_parallel(10, |seed| check_seed(seed, ANY_SIZE))
}

#[test]
fn warps_and_warpgroups_unpack_each_format() -> Result<()> {
    let shuffled = Case {
        is_shuffled: true,
        ..Case::new([3, 70, 296, 1], Format::Gptq, 128)
    };
    shuffled.check::<f16>(&device(), Some(GemmConfig::hopper((8, 64)).split_k(2)))?;
    Case::new([35, 72, 140, 1], Format::Awq, 32)
        .check::<bf16>(&device(), Some(GemmConfig::hopper((48, 64))))?;
    let symmetric = Case {
        has_zeros: false,
        ..Case::new([9, 30, 200, 1], Format::GptqV2, 64)
    };
    symmetric.check::<bf16>(&Simulator::new().arch(Arch::SM_80).open()?, None)
}

#[test]
fn checkpoints_that_do_not_fit_are_refused() -> Result<()> {
    let device = device();
    let qweight = DeviceTensor::<i32>::zeros(&device, (16, 24))?;
    let scales = DeviceTensor::<f16>::zeros(&device, (2, 24))?;
    let refused = |checkpoint: Int4Checkpoint<f16>, part| {
        fails(
            checkpoint.repack::<f16>(&device),
            ErrorKind::InvalidArgument,
            &[part],
        );
    };
    let gptq = |group_size| Int4Checkpoint::gptq(&qweight, &scales, group_size);
    refused(gptq(0), "`group_size` is 0");
    refused(gptq(48), "32, 64, a multiple of 128 or all 128 of K");
    refused(gptq(32), "`scales` of (4,24), and these are (2,24)");
    refused(
        gptq(64).qzeros(&qweight),
        "`qzeros` of (2,3), and these are (16,24)",
    );
    refused(
        gptq(64).g_idx(&[0; 5]),
        "each of the 128 of K, and this has 5",
    );
    refused(gptq(64).g_idx(&[1; 128]), "group 0 has 0");
    refused(
        Int4Checkpoint::awq(&qweight, &scales, 64),
        "AWQ's weights of (16,192)",
    );

    let weights = gptq(64).repack(&device)?;
    let a = DeviceTensor::<f16>::zeros(&device, (2, 120))?;
    let mut c = DeviceTensor::<f32>::zeros(&device, (2, 24))?;
    let short = Gemm::int4(&a, &weights).launch(&device, &mut c);
    fails(
        short,
        ErrorKind::InvalidArgument,
        &["(2,120), (128,24) and (2,24)"],
    );
    Ok(())
}
