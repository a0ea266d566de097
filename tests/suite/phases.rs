//! Shared memory that one phase of a kernel gives to the next.

use crate::{device, fails};
use warpsmith::prelude::*;
use warpsmith::{Result, shared};

/// Gives each thread its neighbour's value, through the end of an array of so many.
#[device]
fn exchange(value: u32, len: usize) -> u32 {
    let words = shared_slice(len);
    words[len - 1 - block::thread_rank()] = value;
    sync_threads();
    words[len - 1 - (block::thread_rank() ^ 1)]
}

#[test]
fn phases_take_the_room_of_the_largest_and_leave_other_arrays_alone() -> Result<()> {
    #[kernel]
    fn phased(x: &mut [u32], rounds: u32) {
        let own = block::thread_rank();
        let kept = shared_array::<u32, 64>();
        kept[own] = x[own];
        let mut value = shared::phase(|| exchange(x[own], 20_000));
        for _ in 0..rounds {
            value = shared::phase(|| {
                let outer = shared_array::<u32, 64>();
                outer[own] = value;
                let first = shared::phase(|| exchange(1, 15_000));
                first + shared::phase(|| exchange(10, 15_000)) + outer[own]
            });
        }
        x[own] = 1000 * kept[own] + value;
    }
    let device = device();
    let mut x = device.upload(&Vec::from_iter(0..64))?;
    phased::launch(&device, Grid::new(1, 64), &mut x, 2)?;
    assert_eq!(
        x.to_vec()?,
        Vec::from_iter((0..64).map(|at| 1000 * at + (at ^ 1) + 22))
    );
    assert!((80_256..=80_384).contains(&phased::prepare(&device)?.static_shared_bytes()));
    Ok(())
}

#[test]
fn an_array_cannot_outlive_its_phase() {
    #[kernel]
    fn keep(x: &mut u32, #[comptime] is_returned: bool) {
        let mut kept: &[u32] = &[0];
        match is_returned {
            true => kept = shared::phase(|| shared_slice(4)),
            false => shared::phase(|| kept = shared_slice(4)),
        }
        *x = kept[0];
    }
    for is_returned in [false, true] {
        fails(
            keep::compile(Arch::SM_80, is_returned),
            ErrorKind::Compile,
            &["outlives the phase"],
        );
    }
}

#[test]
fn a_phases_own_arrays_are_apart_from_those_of_a_phase_inside_it() -> Result<()> {
    #[kernel]
    fn rounds(x: &mut [u32], count: u32) {
        let own = &mut x[block::thread_rank()];
        shared::phase(|| {
            for _ in 0..count {
                *own = block::reduce(shared::phase(|| exchange(*own, 64)), |a, b| a + b);
            }
        });
    }
    let device = device();
    let mut x = device.upload(&[1; 64])?;
    rounds::launch(&device, Grid::new(1, 64), &mut x, 2)?;
    assert_eq!(x.to_vec()?, [64 * 64; 64]);
    Ok(())
}
