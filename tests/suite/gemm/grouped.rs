//! Grouped products, whose sizes only the device reads.

use super::epilogues::bias_and_gelu;
use super::matrices::{COLUMNS, Matrices, Order, ROWS, Sum, cut_short, random_order};
use super::quantised::{BLOCK, Grain, LINE, PROMOTED, RUN, Scaled, TENSOR};
use super::{ANY_SIZE, SMALL, in_parallel, in_random_config, random_sizes};
use crate::random::Rng;
use crate::{device, fails, poison_workspace};
use warpsmith::ops::{Gemm, GemmConfig};
use warpsmith::prelude::*;
use warpsmith::{DeviceFn, F8E4M3, Result};

#[derive(Debug)]
struct Case {
    group_sizes: Vec<u32>,
    /// M, N and K.
    sizes: [usize; 3],
    orders: [Order; 3],
}

impl Case {
    /// With three rows after the last group.
    fn new(group_sizes: &[u32], n: usize, k: usize) -> Self {
        Self {
            group_sizes: group_sizes.to_vec(),
            sizes: [group_sizes.iter().sum::<u32>() as usize + 3, n, k],
            orders: [ROWS, COLUMNS, ROWS],
        }
    }

    fn group_of(&self, row: usize) -> Option<usize> {
        let mut end = 0;
        self.group_sizes.iter().position(|size| {
            end += *size as usize;
            row < end
        })
    }

    /// The shapes of A, B and C.
    fn shapes(&self) -> [[usize; 3]; 3] {
        let [m, n, k] = self.sizes;
        [[1, m, k], [self.group_sizes.len(), k, n], [1, m, n]]
    }

    fn upload(&self, device: &Device) -> Result<DeviceTensor<u32>> {
        println!("{self:?}");
        poison_workspace(device)?;
        DeviceTensor::upload(device, self.group_sizes.len(), &self.group_sizes)
    }

    /// With a bias for each group, so large that GELU changes nothing.
    #[track_caller]
    fn check_bf16(&self, device: &Device, config: Option<GemmConfig>) -> Result<()> {
        let [a, b, c @ [.., n]] = self.shapes();
        let k = self.sizes[2];
        let a = Matrices::<bf16>::new(device, a, self.orders[0], Some(1))?;
        let b = Matrices::<bf16>::new(device, b, self.orders[1], Some(2))?;
        let mut c = Matrices::<bf16>::new(device, c, self.orders[2], None)?;
        let bias =
            Matrices::<f32>::from_fn(device, [b.shape[0], 1, n], ROWS, |(group, _, column)| {
                (4.0 + 3.0 * (k as f64).sqrt()) * (1.0 + (group + column) as f64 % 3.0 / 4.0)
            })?;
        let sizes = self.upload(device)?;
        let gemm = Gemm::new(a.view(), b.view())
            .epilogue_with(DeviceFn::new(bias_and_gelu), [bias.view()])
            .grouped(&sizes);
        config
            .map_or(gemm, |config| gemm.config(config))
            .launch(device, &mut c.view_mut())?;
        c.verify(k, |(_, row, column)| {
            let group = self.group_of(row)?;
            let sum = Sum::of(k, 1e-3 + cut_short(k), |at| {
                a.get((0, row, at)) * b.get((group, at, column))
            });
            Some(sum.plus(bias.get((group, 0, column))))
        })
    }

    #[track_caller]
    fn check_fp8(&self, grains: [Grain; 2], config: Option<GemmConfig>) -> Result<()> {
        let device = &device();
        let [a, b, c] = self.shapes();
        let [a_grain, (columns, depth)] = grains;
        let k = self.sizes[2];
        let a = Scaled::<F8E4M3>::new(device, a, self.orders[0], a_grain, 1)?;
        let b = Scaled::<F8E4M3>::new(device, b, self.orders[1], (depth, columns), 2)?;
        let mut c = Matrices::<bf16>::new(device, c, self.orders[2], None)?;
        let sizes = self.upload(device)?;
        let gemm = Gemm::new(a.elements.view(), b.elements.view())
            .dequantised(a.scales.view(), b.scales.view())
            .grouped(&sizes);
        config
            .map_or(gemm, |config| gemm.config(config))
            .launch(device, &mut c.view_mut())?;
        c.verify(k, |(_, row, column)| {
            let group = self.group_of(row)?;
            Some(Sum::of(k, PROMOTED, |at| {
                a.get((0, row, at)) * b.get((group, at, column))
            }))
        })
    }
}

fn check_seed(seed: u64, most: &[usize]) -> Result<()> {
    let random = &mut Rng(seed);
    let [m, n, k, _] = random_sizes(random, most);
    let groups = (1 + random.below(m)).min(1 + (1 << 24) / (n * k));
    let size = |_| [0, 1, random.below(4 * m / groups + 1)][random.below(5).min(2)] as u32;
    let case = Case::new(&Vec::from_iter((0..groups).map(size)), n, k);
    let case = Case {
        orders: [(); 3].map(|()| random_order(random)),
        ..case
    };
    let grains = random.pick(&[[RUN, BLOCK], [LINE, LINE], [TENSOR, TENSOR]]);
    in_random_config(random, |config| match seed % 2 {
        0 => case.check_bf16(&device(), config),
        _ => case.check_fp8(grains, config),
    })
}

#[test]
fn random_groups_are_right() -> Result<()> {
    (0..2).try_for_each(|seed| check_seed(seed, &SMALL[..1]))
}

#[test]
#[ignore = "it needs a GPU: the simulator would take hours"]
fn groups_of_any_size_are_right() -> Result<()> {
    in_parallel(10, |seed| check_seed(seed, ANY_SIZE))
}

#[test]
fn groups_can_be_empty_or_span_a_cluster() -> Result<()> {
    let case = Case::new(&[0, 1, 140, 0, 0, 17, 0], 40, 136);
    case.check_bf16(
        &device(),
        Some(GemmConfig::hopper((64, 32)).cluster((2, 1))),
    )?;
    case.check_fp8([RUN, BLOCK], Some(GemmConfig::hopper((48, 64))))?;
    Case::new(&[5, 0, 9], 24, 40).check_bf16(&Simulator::new().arch(Arch::SM_80).open()?, None)
}

#[test]
fn a_graph_takes_new_sizes_and_fails_on_too_many_rows() -> Result<()> {
    let device = device();
    let groups = 300;
    let a = DeviceTensor::upload(&device, (4, 8), &[bf16::ONE; 32])?;
    let weights = Vec::from_iter((0..groups * 64).map(|at| bf16::from_f32((at / 64 % 7) as f32)));
    let b = DeviceTensor::upload(&device, (groups, 8, 8), &weights)?;
    let mut c = DeviceTensor::<bf16>::zeros(&device, (4, 8))?;
    let mut sizes = DeviceTensor::zeros(&device, groups)?;
    let graph = device.capture(|| Gemm::new(&a, &b).grouped(&sizes).launch(&device, &mut c))?;
    let mut replay = |given: &[(usize, u32)]| {
        let mut all = vec![0; groups];
        given.iter().for_each(|(group, size)| all[*group] = *size);
        sizes.buffer_mut().copy_from_slice(&all)?;
        graph.launch()?;
        Ok(Vec::from_iter(
            c.to_vec()?.iter().step_by(8).map(|sum| sum.to_f32() / 8.0),
        ))
    };
    assert_eq!(replay(&[])?, [0.0; 4]);
    assert_eq!(replay(&[(1, 1), (299, 3)])?, [1.0, 5.0, 5.0, 5.0]);
    assert_eq!(replay(&[(3, 2)])?, [3.0, 3.0, 5.0, 5.0]);
    let too_many = replay(&[(0, u32::MAX), (1, 2)]);
    fails(
        too_many,
        ErrorKind::Panic,
        &["4294967297 rows together, and A has 4"],
    );

    let few = DeviceTensor::zeros(&device, 2)?;
    let mismatched = Gemm::new(&a, &b).grouped(&few).launch(&device, &mut c);
    fails(
        mismatched,
        ErrorKind::InvalidArgument,
        &["(2,k,n) and (m,n) for 2 groups"],
    );
    Ok(())
}
