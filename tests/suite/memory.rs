use crate::{device, fails};
use warpsmith::prelude::*;

#[device]
fn reversed(value: u32) -> u32 {
    let values = shared_array::<u32, 96>();
    let thread = thread_idx().x as usize;
    values[thread] = value;
    sync_threads();
    values[95 - thread]
}

#[kernel]
fn reverse_twice(out: &mut [[u32; 2]]) {
    let i = global_thread_index();
    out[i] = [reversed(i as u32), reversed(1000 + i as u32)];
}

#[test]
fn each_block_and_each_inlined_call_has_its_own_shared_array() {
    let device = device();
    let mut out = device.zeros(192).unwrap();
    reverse_twice::launch(&device, Grid::new(2, 96), &mut out).unwrap();
    assert!(
        out.to_vec().unwrap().into_iter().eq((0..192)
            .map(|i| i / 96 * 96 + 95 - i % 96)
            .map(|i| [i, 1000 + i]))
    );
    assert_eq!(
        reverse_twice::prepare(&device)
            .unwrap()
            .static_shared_bytes(),
        2 * 96 * 4
    );
}

#[kernel]
fn fill_dynamic(out: &mut [u64; 2]) {
    let values = dynamic_shared::<u64>();
    for i in grid_stride(values.len()) {
        values[i] = i as u64;
    }
    sync_threads();
    if thread_idx().x == 0 {
        *out = [values.len() as u64, values.iter().sum()];
    }
}

#[test]
fn dynamic_shared_memory_has_the_launchs_size_up_to_the_devices_limit() {
    let device = device();
    let mut out = device.zeros::<u64>(2).unwrap();
    for bytes in [0, 15, 4096, device.properties().max_shared_bytes] {
        fill_dynamic::launch(&device, Grid::new(1, 128).shared_bytes(bytes), &mut out).unwrap();
        let length = bytes as u64 / 8;
        assert_eq!(out.to_vec().unwrap(), [length, (0..length).sum()]);
    }
}

#[kernel]
fn copy_wide<T: Pod, const N: usize>(from: &[T], to: &mut [T]) {
    let (from, from_rest) = from.as_vectors::<N>();
    let (to, to_rest) = to.as_vectors_mut::<N>();
    let staged = shared_array::<[T; N], 32>();
    let thread = thread_idx().x as usize;
    if thread < to.len() {
        staged[thread] = from[thread];
    }
    sync_threads();
    if thread < to.len() {
        to[thread] = staged[thread];
    }
    if thread == 0 {
        to_rest.copy_from_slice(from_rest);
    }
}

#[device(pod)]
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Particle {
    position: [f32; 3],
    id: u32,
}

/// Whether a line has an access that starts with `opcode` and moves 16 bytes.
fn has_wide(ptx: &str, opcode: &str) -> bool {
    ptx.lines().any(|line| {
        line.trim().starts_with(opcode)
            && [
                ".v4.b32", ".v2.b64", ".v4.f32", ".v4.u32", ".v2.u64", ".v2.f64",
            ]
            .iter()
            .any(|wide| line.contains(wide))
    })
}

fn copies_wide<T: Pod + PartialEq + std::fmt::Debug, const N: usize>(make: impl Fn(u8) -> T) {
    let device = device();
    let values: Vec<T> = (0..31).map(make).collect();
    let mut to = device.zeros::<T>(31).unwrap();
    copy_wide::launch::<T, N>(
        &device,
        Grid::new(1, 32),
        &device.upload(&values).unwrap(),
        &mut to,
    )
    .unwrap();
    assert_eq!(to.to_vec().unwrap(), values);
    let compiled = copy_wide::compile::<T, N>(Arch::SM_80).unwrap();
    for opcode in ["ld.global.nc", "st.shared", "ld.shared", "st.global"] {
        assert!(
            has_wide(compiled.ptx(), opcode),
            "no 16-byte {opcode} in {}",
            compiled.ptx()
        );
    }
}

#[test]
fn vectors_of_any_plain_type_move_16_bytes_at_a_time() {
    copies_wide::<u8, 16>(|i| i);
    copies_wide::<bf16, 8>(bf16::from);
    copies_wide::<f32, 4>(f32::from);
    copies_wide::<f32, 8>(f32::from);
    copies_wide::<f64, 2>(f64::from);
    copies_wide::<Particle, 1>(|i| Particle {
        position: [1.0, 2.0, i.into()],
        id: i.into(),
    });
}

#[kernel]
fn sum_from_anywhere(values: &[u32], out: &mut [usize; 2]) {
    let (head, body) = values.split_at(values.vector_offset::<4>());
    let (vectors, tail) = body.as_vectors::<4>();
    let total = head.iter().chain(tail).sum::<u32>()
        + vectors
            .iter()
            .map(|vector| vector.iter().sum::<u32>())
            .sum::<u32>();
    *out = [head.len(), total as usize];
}

#[test]
fn a_misaligned_vector_is_a_panic_and_vector_offset_avoids_it() {
    let device = device();
    let values = device.upload(&[1u32; 20]).unwrap();
    let mut to = device.zeros::<u32>(19).unwrap();
    let mut out = device.zeros::<usize>(2).unwrap();
    copy_wide::launch::<u32, 4>(
        &device,
        Grid::new(1, 32),
        &values.slice(1..).unwrap(),
        &mut to,
    )
    .unwrap();
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["16-byte boundary", "4 bytes past", file!()],
    );
    for (range, head) in [(0..20, 0), (1..20, 3), (3..20, 1), (1..3, 2), (5..5, 0)] {
        sum_from_anywhere::launch(
            &device,
            Grid::new(1, 1),
            &values.slice(range.clone()).unwrap(),
            &mut out,
        )
        .unwrap();
        assert_eq!(out.to_vec().unwrap(), [head, range.len()]);
    }
}

#[device]
fn first(values: &[u32]) -> u32 {
    values[0]
}

#[kernel]
fn through_a_reborrow(values: &mut [u32]) {
    values[1 + thread_idx().x as usize] = first(values);
}

#[test]
fn a_reborrow_of_writable_memory_is_not_read_through_the_read_only_cache() {
    let compiled = through_a_reborrow::compile(Arch::SM_90).unwrap();
    assert!(
        compiled.ptx().contains("ld.global")
            && !compiled.ptx().contains(".nc")
            && !compiled.ir().contains("noalias")
    );
}
