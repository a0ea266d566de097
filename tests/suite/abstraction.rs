//! Iterators, closures and structs cost nothing.

use crate::device;
use std::process::Command;
use warpsmith::Compiled;
use warpsmith::prelude::*;

const WIDTH: usize = 8;

#[kernel]
fn with_loops(rows: &[f32], weights: [f32; WIDTH], out: &mut [f32]) {
    let row = global_thread_index();
    let values = &rows[row * WIDTH..][..WIDTH];
    let (mut sum, mut squares) = (0.0, 0.0);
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
        Self { sum: self.sum + value, squares: self.squares + value * value }
    }
}

#[kernel]
fn with_iterators(rows: &[f32], weights: [f32; WIDTH], out: &mut [f32]) {
    let row = global_thread_index();
    let weighted = rows[row * WIDTH..][..WIDTH].iter().zip(weights).map(|(value, weight)| value * weight);
    let Moments { sum, squares } = weighted.filter(|value| *value > 0.0).fold(Moments::default(), |total, x| total + x);
    out[row] = squares - sum * sum;
}

#[test]
fn the_twins_agree() -> warpsmith::Result<()> {
    let device = device();
    let rows = device.upload(&std::array::from_fn::<_, 32, _>(|i| (i * i % 7) as f32 - 2.0))?;
    let (weights, mut plain, mut abstracted) =
        ([1.0, -2.0, 3.0, 0.5, 1.0, 1.0, -1.0, 2.0], device.zeros(4)?, device.zeros(4)?);
    with_loops::launch(&device, Grid::new(1, 4), &rows, weights, &mut plain)?;
    with_iterators::launch(&device, Grid::new(1, 4), &rows, weights, &mut abstracted)?;
    assert_eq!(plain.to_vec()?, abstracted.to_vec()?);
    Ok(())
}

#[test]
fn the_iterators_leave_no_local_memory_in_the_ptx() -> warpsmith::Result<()> {
    assert!(!with_iterators::compile(Arch::SM_90)?.ptx().contains(".local"));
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
    let number =
        |at: usize, bytes: usize| elf[at..at + bytes].iter().rfold(0, |number, byte| number << 8 | usize::from(*byte));
    let mut sections = (0..number(0x3C, 2)).map(|index| number(0x28, 8) + 64 * index);
    let code = sections.find(|header| number(header + 8, 8) & EXECUTABLE != 0).unwrap();
    elf[number(code + 24, 8)..][..number(code + 32, 8)].chunks(16).filter(|instruction| instruction[..2] != NOP).count()
}

#[test]
#[ignore = "needs `ptxas` on PATH"]
fn the_twins_assemble_to_no_local_memory_and_within_five_percent() {
    let [plain, abstracted] = [with_loops::compile(Arch::SM_90), with_iterators::compile(Arch::SM_90)]
        .map(|kernel| instructions(kernel.unwrap()));
    println!("{plain} instructions with loops, {abstracted} with iterators");
    assert!(plain > 8 * WIDTH && abstracted * 100 <= plain * 105, "{abstracted} instructions against {plain}");
}
