//! Shuffles, votes, matches, and a warp's reductions and scans.

use crate::{device, fails, opcodes};
use warpsmith::Result;
use warpsmith::prelude::*;
use warpsmith::warp::Lanes;

/// `x ↦ scale · x + shift`. Composing these is associative and does not commute.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    scale: u32,
    shift: u32,
}

#[device]
impl Affine {
    pub fn of(seed: usize) -> Self {
        Self {
            scale: 2 * seed as u32 + 3,
            shift: (seed * seed + 1) as u32,
        }
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            scale: self.scale * next.scale,
            shift: self.shift * next.scale + next.shift,
        }
    }
}

pub const FIRST: Affine = Affine { scale: 5, shift: 9 };

/// For each of a group's members in turn: the total, its inclusive and exclusive scans, and those
/// in reverse.
pub fn scans(members: impl Iterator<Item = usize>) -> Vec<[Affine; 5]> {
    let values: Vec<_> = members.map(Affine::of).collect();
    let of = |values: &[Affine]| values.iter().copied().reduce(Affine::then).unwrap();
    (0..values.len())
        .map(|i| {
            [
                of(&values),
                of(&values[..=i]),
                values[..i].iter().copied().fold(FIRST, Affine::then),
                of(&values[i..]),
                of(&[&values[i + 1..], &[FIRST]].concat()),
            ]
        })
        .collect()
}

#[kernel]
fn shuffles<T: Pod>(values: &[T], out: &mut [[T; 4]]) {
    let i = global_thread_index();
    let lane = warp::lane();
    assert_eq!(i, warp::index() * warp::SIZE + lane);
    let value = values[i];
    out[i] = [
        warp::shuffle(value, 3 * lane),
        warp::shuffle_up(value, 5),
        warp::shuffle_down(value, 2),
        warp::shuffle_xor(value, 9),
    ];
}

fn shuffled<T: Pod + PartialEq + std::fmt::Debug>(make: impl Fn(u8) -> T) -> Result<()> {
    let device = device();
    let values = (0..64).map(make).collect::<Vec<_>>();
    let mut out = device.zeros(64)?;
    shuffles::launch(
        &device,
        Grid::new(1, (4, 8, 2)),
        &device.upload(&values)?,
        &mut out,
    )?;
    for (i, found) in out.to_vec()?.into_iter().enumerate() {
        let lane = i % 32;
        let sources = [
            3 * lane % 32,
            if lane < 5 { lane } else { lane - 5 },
            if lane < 30 { lane + 2 } else { lane },
            lane ^ 9,
        ];
        assert_eq!(found, sources.map(|source| values[i - lane + source]));
    }
    Ok(())
}

#[test]
fn any_plain_data_can_be_shuffled() -> Result<()> {
    shuffled(|i| i)?;
    shuffled(f64::from)?;
    shuffled(|i| [i, !i, 3, i / 2, 5, i ^ 7, 7])?;
    shuffled(|i| [Affine::of(i.into()); 3])
}

#[kernel]
fn votes(out: &mut [[u32; 9]]) {
    let lane = warp::lane();
    let thirds = warp::partition(lane.is_multiple_of(3));
    let key = [7, lane as u32 % 4];
    out[lane] = [
        u32::from(warp::all(lane < 20)) + 2 * u32::from(warp::all(lane < 19)),
        u32::from(warp::any(lane == 19)) + 2 * u32::from(warp::any(lane == 20)),
        warp::ballot(lane % 2 == 1),
        u32::from(warp::match_all(key[0])) + 2 * u32::from(warp::match_all(key)),
        warp::match_any(key).mask(),
        thirds.mask(),
        thirds.size() as u32,
        thirds.rank() as u32,
        thirds.shuffle(lane as u32 * 10, thirds.leader()),
    ];
}

#[test]
fn votes_and_matches_count_the_lanes_that_exist() -> Result<()> {
    let device = device();
    let mut out = device.zeros(20)?;
    votes::launch(&device, Grid::new(1, 20), &mut out)?;
    for (lane, found) in (0u32..).zip(out.to_vec()?) {
        let (mask, size, rank, leader) = if lane % 3 == 0 {
            (0x49249, 7, lane / 3, 0)
        } else {
            (0xb6db6, 13, lane - lane / 3 - 1, 10)
        };
        assert_eq!(
            found,
            [
                1,
                1,
                0xaaaaa,
                1,
                0x11111 << (lane % 4),
                mask,
                size,
                rank,
                leader
            ]
        );
    }
    Ok(())
}

/// The lanes that are not in `mask` either end, or form a group of their own.
#[kernel]
fn scan_lanes(mask: u32, others_end: bool, out: &mut [[Affine; 5]]) {
    let (lane, value) = (warp::lane(), Affine::of(warp::lane()));
    if others_end && mask >> lane & 1 == 0 {
        return;
    }
    let lanes = if others_end {
        Lanes::WARP
    } else {
        warp::partition(mask >> lane & 1 == 1)
    };
    out[lane] = [
        lanes.reduce(value, Affine::then),
        lanes.inclusive_scan(value, Affine::then),
        lanes.exclusive_scan(value, FIRST, Affine::then),
        lanes.reverse_inclusive_scan(value, Affine::then),
        lanes.reverse_exclusive_scan(value, FIRST, Affine::then),
    ];
}

#[test]
fn any_lanes_reduce_and_scan_in_order() -> Result<()> {
    let device = device();
    for (threads, mask) in [
        (32, u32::MAX),
        (21, u32::MAX),
        (1, 1),
        (32, 0x7ff),
        (32, 0x8000_0000),
        (30, 0xa5c3_1e06),
    ] {
        for others_end in [false, true] {
            let mut out = device.zeros(threads)?;
            scan_lanes::launch(&device, Grid::new(1, threads), mask, others_end, &mut out)?;
            let out = out.to_vec()?;
            for inside in [true, others_end] {
                let members = (0..threads).filter(|lane| (mask >> lane & 1 == 1) == inside);
                assert_eq!(
                    members.clone().map(|lane| out[lane]).collect::<Vec<_>>(),
                    scans(members)
                );
            }
        }
    }
    Ok(())
}

#[kernel]
fn neighbours(mask: u32, out: &mut [usize]) {
    let tile = shared_array::<usize, 32>();
    let lane = warp::lane();
    tile[lane] = lane;
    Lanes::from_mask(mask).sync();
    out[lane] = tile[lane ^ 1];
}

#[test]
fn a_warp_barrier_orders_memory_and_a_mask_must_include_its_lane() -> Result<()> {
    let device = device();
    let mut out = device.zeros(32)?;
    neighbours::launch(&device, Grid::new(1, 32), u32::MAX, &mut out)?;
    assert!(out.to_vec()?.into_iter().eq((0..32).map(|lane| lane ^ 1)));
    neighbours::launch(&device, Grid::new(1, 1), 2, &mut out)?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["lane 0 is not among its own group, 0x00000002"],
    );
    Ok(())
}

#[kernel]
fn instructions(x: u32, wide: u64) {
    _ = (
        warp::shuffle(wide, 1),
        warp::shuffle_up(x, 1),
        warp::shuffle_down(x, 1),
        warp::shuffle_xor(x, 1),
    );
    _ = (
        warp::all(x > 0),
        warp::any(x > 0),
        warp::ballot(x > 0),
        warp::match_any(x),
        warp::match_all(x),
        warp::sync(),
    );
}

#[test]
fn each_is_one_instruction_for_each_word() {
    let expected = "shfl.sync.idx.b32 shfl.sync.idx.b32 shfl.sync.up.b32 shfl.sync.down.b32 shfl.sync.bfly.b32 \
        vote.sync.all.pred vote.sync.any.pred vote.sync.ballot.b32 match.any.sync.b32 match.all.sync.b32 bar.warp.sync";
    assert_eq!(
        opcodes(instructions::compile(Arch::SM_80)).join(" "),
        expected
    );
    assert!(
        !shuffles::compile::<[u8; 7]>(Arch::SM_80)
            .unwrap()
            .ptx()
            .contains(".local")
    );
}
