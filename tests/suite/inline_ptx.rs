use crate::{device, fails};
use warpsmith::prelude::*;

/// One template for a family of instructions.
#[device]
fn combine(opcode: &'static str, value: u32, immediate: u32) -> u32 {
    let result: u32;
    // SAFETY: it only computes.
    unsafe {
        ptx!("{}.u32 {}, {}, {};", const opcode, out(reg) result, in(reg) value, const immediate, options(pure, nomem, divergent))
    };
    result
}

#[kernel]
fn operands(input: &[u32], out: &mut [u32; 8]) {
    let staged = shared_array::<u32, 2>();
    let mut guarded = 50;
    let mut skipped = 60;
    let (loaded, byte, is_less, sum): ([u32; 4], i8, bool, f32);
    // SAFETY: the buffer has four aligned words, and the other addresses are references.
    unsafe {
        ptx!("ld.global.v4.u32 {}, [{}];", out(reg) loaded, in(global) input, options(readonly));
        ptx!("st.shared.v2.u32 [{}], {};", in(shared) &*staged, in(reg) [loaded[3], loaded[2]]);
        ptx!("@{on} add.u32 {x}, {x}, 1;", "@!{on} add.u32 {y}, {y}, 1;", on = in(reg) input[0] == 1, x = inout(reg) guarded, y = inout(reg) skipped);
        ptx!("{{ .reg .b16 t; mov.b16 t, {2}; add.s16 {0}, t, 1; setp.lt.s16 {1}, t, 0; }}", out(reg) byte, out(reg) is_less, in(reg) -(input[1] as i8));
        ptx!("add.rn.f32 {}, {}, {};", out(reg) sum, in(reg) input[2] as f32, const 0.5f32);
    }
    *out = [
        staged[0],
        staged[1],
        guarded,
        skipped,
        byte as u32,
        is_less.into(),
        (2.0 * sum) as u32,
        combine("max", combine("add", input[3], 10), 12),
    ];
}

#[test]
fn every_kind_of_operand_works() {
    let device = device();
    let mut out = device.zeros::<u32>(8).unwrap();
    operands::launch(
        &device,
        Grid::new(1, 1),
        &device.upload(&[1, 2, 3, 4]).unwrap(),
        &mut out,
    )
    .unwrap();
    assert_eq!(out.to_vec().unwrap(), [4, 3, 51, 60, u32::MAX, 1, 7, 14]);
}

#[kernel]
fn misused(value: &mut u32, #[comptime] case: u8) {
    // SAFETY: only the last case compiles, and it does nothing.
    unsafe {
        match case {
            0 => ptx!("st.shared.u32 [{}], 0;", in(shared) value),
            1 => *value = combine("add", 1, *value),
            2 => ptx!("// future", options(ptx = "9.0")),
            _ => ptx!("// costs $1", options(arch = "sm_90a")),
        }
    }
}

#[test]
fn an_instruction_is_checked_against_its_operands_and_the_target() {
    fails(
        misused::compile(Arch::SM_90, 0),
        ErrorKind::Compile,
        &[
            "needs an address in shared memory, and this one is in global memory",
            file!(),
        ],
    );
    fails(
        misused::compile(Arch::SM_90, 1),
        ErrorKind::Compile,
        &[
            "`const` operand must be known",
            "in `combine`",
            "in `misused`",
        ],
    );
    assert!(
        misused::compile(Arch::SM_90, 2)
            .unwrap()
            .ptx()
            .contains(".version 9.0\n")
    );
    fails(
        misused::compile(Arch::SM_80, 3),
        ErrorKind::Compile,
        &["only on sm_90a", "compiled for sm_80"],
    );
    let compiled = misused::compile(Arch::SM_90, 3).unwrap();
    assert!(
        compiled.ptx().contains(".version 8.0\n.target sm_90a")
            && compiled.ptx().contains("costs $1")
    );
}

#[kernel]
fn rejected_by_the_assembler() {
    // SAFETY: it never runs.
    unsafe { ptx!("frobnicate.b32;") }
}

#[test]
fn an_unknown_instruction_is_an_error_that_names_it() {
    fails(
        rejected_by_the_assembler::launch(&device(), Grid::new(1, 1)),
        ErrorKind::Compile,
        &["frobnicate", "WARPSMITH_DUMP"],
    );
}
