//! Each form of each instruction that computes, on edge and random operands.

use cudarc::driver::CudaContext;

use super::batch::{Batch, Column};
use super::digests::Digests;
use super::latitude::Latitude;
use super::operand::CASES;

/// Adds a column to the digest of its opcode.
fn digest(digests: &mut Digests, column: &Column, results: &[u64]) {
    let latitude = Latitude::of(column.form);
    let specified = results
        .iter()
        .enumerate()
        .map(|(case, &result)| latitude.specified(column, case, result));
    digests.add(column.form.opcode(), specified);
}

#[test]
fn instructions_give_what_a_gpu_gave() {
    let mut digests = Digests::default();
    for batch in Batch::all() {
        let simulated = batch.job().on_simulator();
        batch
            .columns()
            .for_each(|column| digest(&mut digests, &column, column.of(&simulated)));
    }
    digests.assert_recorded_in(include_str!("instructions.digests"));
}

#[test]
#[ignore = "needs a GPU"]
fn instructions_agree_with_the_gpu() {
    let gpu = CudaContext::new(0).unwrap();
    let mut digests = Digests::default();
    let mut differences = Vec::new();
    for batch in Batch::all() {
        let simulated = batch.job().on_simulator();
        let real = batch.job().on_gpu(&gpu).unwrap();
        for column in batch.columns() {
            let simulated = column.of(&simulated);
            let real = column.of(&real);
            let latitude = Latitude::of(column.form);
            // No digest can say "close", so an approximation that is close enough is recorded as
            // the simulator's.
            let allowed = |case| latitude.allows(&column, case, simulated[case], real[case]);
            let accepted: Vec<_> = (0..CASES)
                .map(|case| {
                    if allowed(case) {
                        simulated[case]
                    } else {
                        real[case]
                    }
                })
                .collect();
            digest(&mut digests, &column, &accepted);
            differences.extend(difference(&column, simulated, &accepted));
        }
    }
    digests.record("instructions.digests");
    assert!(
        differences.is_empty(),
        "{} outputs differ:\n{}",
        differences.len(),
        differences.join("\n")
    );
}

/// Describes the first and the last case in which the devices differ.
fn difference(column: &Column, simulated: &[u64], real: &[u64]) -> Option<String> {
    let wrong: Vec<_> = (0..CASES)
        .filter(|&case| simulated[case] != real[case])
        .collect();
    let [first, last] = [*wrong.first()?, *wrong.last()?].map(|case| {
        let inputs: Vec<_> = (0..column.form.inputs.len())
            .map(|operand| column.input(operand, case))
            .collect();
        format!(
            "{inputs:x?} simulator {:x}, GPU {:x}",
            simulated[case], real[case]
        )
    });
    Some(format!(
        "`{}`, output {}, {} cases: {first}; {last}",
        column.form.text,
        column.index,
        wrong.len()
    ))
}
