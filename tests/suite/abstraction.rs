//! Iterators, closures, structs and tensors cost nothing.

use crate::device;
use std::process::Command;
use warpsmith::cache::{ReadOnly, WriteBack};
use warpsmith::prelude::*;
use warpsmith::tensor::TensorForm;
use warpsmith::{Compiled, global};

const WIDTH: usize = 8;

#[kernel]
fn with_loops(rows: &[f32], weights: [f32; WIDTH], out: &mut [f32]) {
    let row = global_thread_index();
    let values = &rows[row * WIDTH..][..WIDTH];
    let mut sum = 0.0;
    let mut squares = 0.0;
    for i in 0..WIDTH {
        let weighted = values[i] * weights[i];
        if weighted > 0.0 {
            sum += weighted;
            squares += weighted * weighted;
        }
    }
    out[row] = squares - sum * sum;
}

#[device]
#[derive(Clone, Copy, Default)]
struct Moments {
    sum: f32,
    squares: f32,
}

#[device]
impl std::ops::Add<f32> for Moments {
    type Output = Self;

    fn add(self, value: f32) -> Self {
        Self {
            sum: self.sum + value,
            squares: self.squares + value * value,
        }
    }
}

#[kernel]
fn with_iterators(rows: &[f32], weights: [f32; WIDTH], out: &mut [f32]) {
    let row = global_thread_index();
    let weighted = rows[row * WIDTH..][..WIDTH]
        .iter()
        .zip(weights)
        .map(|(value, weight)| value * weight);
    let Moments { sum, squares } = weighted
        .filter(|value| *value > 0.0)
        .fold(Moments::default(), |total, x| total + x);
    out[row] = squares - sum * sum;
}

#[test]
fn the_twins_agree() -> warpsmith::Result<()> {
    let device = device();
    let rows = device.upload(&std::array::from_fn::<_, 32, _>(|i| {
        (i * i % 7) as f32 - 2.0
    }))?;
    let weights = [1.0, -2.0, 3.0, 0.5, 1.0, 1.0, -1.0, 2.0];
    let mut plain = device.zeros(4)?;
    let mut abstracted = device.zeros(4)?;
    with_loops::launch(&device, Grid::new(1, 4), &rows, weights, &mut plain)?;
    with_iterators::launch(&device, Grid::new(1, 4), &rows, weights, &mut abstracted)?;
    assert_eq!(plain.to_vec()?, abstracted.to_vec()?);
    Ok(())
}

#[test]
fn the_iterators_leave_no_local_memory_in_the_ptx() -> warpsmith::Result<()> {
    assert!(
        !with_iterators::compile(Arch::SM_90)?
            .ptx()
            .contains(".local")
    );
    Ok(())
}

/// How many machine instructions a kernel assembles to, apart from padding.
fn instructions(kernel: Compiled) -> usize {
    const EXECUTABLE: usize = 4;
    const NOP: [u8; 2] = [0x18, 0x79];
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.ptx"), kernel.ptx()).unwrap();
    let output = Command::new("ptxas")
        .args(["-v", "-arch=sm_90", "k.ptx", "-o", "k.cubin"])
        .current_dir(&folder)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(report.contains(" 0 bytes stack frame"), "{report}");

    let elf = std::fs::read(folder.path().join("k.cubin")).unwrap();
    let number = |at: usize, bytes: usize| {
        elf[at..at + bytes]
            .iter()
            .rfold(0, |number, byte| number << 8 | usize::from(*byte))
    };
    let mut sections = (0..number(0x3C, 2)).map(|index| number(0x28, 8) + 64 * index);
    let code = sections
        .find(|header| number(header + 8, 8) & EXECUTABLE != 0)
        .unwrap();
    elf[number(code + 24, 8)..][..number(code + 32, 8)]
        .chunks(16)
        .filter(|instruction| instruction[..2] != NOP)
        .count()
}

#[test]
#[ignore = "needs `ptxas` on PATH"]
fn the_twins_assemble_to_no_local_memory_and_within_five_percent() {
    let [plain, abstracted] = [
        with_loops::compile(Arch::SM_90),
        with_iterators::compile(Arch::SM_90),
    ]
    .map(|kernel| instructions(kernel.unwrap()));
    println!("{plain} instructions with loops, {abstracted} with iterators");
    assert!(
        plain > 8 * WIDTH && abstracted * 100 <= plain * 105,
        "{abstracted} instructions against {plain}"
    );
}

#[kernel(max_threads = 256)]
fn copy_by_tensors(x: Tensor<f32>, y: TensorMut<f32>) {
    let partition = Partition::new(Layout::row_major((16, 16)), Layout::row_major((1, 4)));
    let tile = (128, 64);
    let at = (block_idx().y as usize, block_idx().x as usize);
    TiledCopy::new(partition)
        .for_thread(thread_idx().x as usize)
        .copy(y.tile(tile, at), x.tile(tile, at));
}

/// It has 32-bit indices and no bounds checks. Each matrix is given by its rows, columns and
/// stride.
#[kernel(max_threads = 256)]
unsafe fn copy_by_hand(x: &[[f32; 4]], y: &mut [[f32; 4]], from: [u32; 3], to: [u32; 3]) {
    let first = block_idx().y * 128 + thread_idx().x / 16;
    let column = block_idx().x * 16 + thread_idx().x % 16;
    let index = |turn: usize, [rows, columns, stride]: [u32; 3]| {
        let row = first + 16 * turn as u32;
        (
            (row < rows) & (column < columns),
            (row * stride + column) as usize,
        )
    };
    let values: [[f32; 4]; 8] = std::array::from_fn(|turn| {
        let (is_inside, index) = index(turn, from);
        // SAFETY: the caller vouches for the sizes.
        global::load_or_zero(
            is_inside.then_some(unsafe { &*x.as_ptr().wrapping_add(index) }),
            ReadOnly,
        )
    });
    #[unroll]
    for (turn, vector) in values.into_iter().enumerate() {
        let (is_inside, index) = index(turn, to);
        // SAFETY: as above.
        global::store_if(
            is_inside.then_some(unsafe { &mut *y.as_mut_ptr().wrapping_add(index) }),
            vector,
            WriteBack,
        );
    }
}

#[test]
fn the_copies_agree() -> warpsmith::Result<()> {
    let device = device();
    let grid = Grid::new((2, 2), 256);
    let layout = Layout::new((130, 68), (72, 1));
    let x = device.upload(&Vec::from_iter((0..130 * 72).map(|i| i as f32)))?;
    let vectors = device.upload(x.to_vec()?.as_chunks::<4>().0)?;
    let mut tensors = device.zeros(x.len())?;
    let mut by_hand = device.zeros(vectors.len())?;
    copy_by_tensors::launch(
        &device,
        grid,
        &x.view(layout)?,
        &mut tensors.view_mut(layout)?,
    )?;
    // SAFETY: both buffers have these rows.
    unsafe {
        copy_by_hand::launch(
            &device,
            grid,
            &vectors,
            &mut by_hand,
            [130, 17, 18],
            [130, 17, 18],
        )
    }?;
    assert_eq!(tensors.to_vec()?, by_hand.to_vec()?.concat());
    Ok(())
}

#[test]
#[ignore = "needs `ptxas` on PATH"]
fn a_copy_by_tensors_assembles_to_within_five_percent_of_one_by_hand() {
    let form = TensorForm::of::<f32>(&Layout::row_major((64, 64))).unwrap();
    let [by_hand, by_tensors] = [
        copy_by_hand::compile(Arch::SM_90),
        copy_by_tensors::compile(Arch::SM_90, form, form),
    ]
    .map(|kernel| instructions(kernel.unwrap()));
    println!("{by_hand} instructions by hand, {by_tensors} by tensors");
    assert!(
        by_hand > 16 && by_tensors * 100 <= by_hand * 105,
        "{by_tensors} instructions against {by_hand}"
    );
}
