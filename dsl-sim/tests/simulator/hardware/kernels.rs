//! Whole kernels that `nvcc` compiled from `kernels.cu`.

use cudarc::driver::CudaContext;

use super::NVCC_PTX;
use super::device::Job;
use super::digests::Digests;
use crate::random::Random;

/// The size of each buffer, in 64-bit words.
const WORDS: usize = 2048;

fn for_each_kernel(mut run: impl FnMut(Job)) {
    let mut random = Random(1);
    for entry in NVCC_PTX
        .lines()
        .filter_map(|line| line.strip_prefix(".visible .entry ")?.strip_suffix('('))
    {
        let input: [_; WORDS] = std::array::from_fn(|_| random.word());
        run(Job {
            ptx: NVCC_PTX,
            entry,
            blocks: 4,
            threads: 256,
            input: &input,
            output_words: WORDS,
        });
    }
}

#[test]
fn cuda_kernels_give_what_a_gpu_gave() {
    let mut digests = Digests::default();
    for_each_kernel(|job| digests.add(job.entry, job.on_simulator()));
    digests.assert_recorded_in(include_str!("kernels.digests"));
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_kernels_agree_with_the_gpu() {
    let gpu = CudaContext::new(0).unwrap();
    let mut digests = Digests::default();
    let mut differences = Vec::new();
    for_each_kernel(|job| {
        let simulated = job.on_simulator();
        let real = job.on_gpu(&gpu).unwrap();
        assert!(
            real.iter().any(|&word| word != 0),
            "{} wrote nothing",
            job.entry
        );
        let wrong: Vec<_> = (0..WORDS).filter(|&at| simulated[at] != real[at]).collect();
        if let Some(&at) = wrong.first() {
            let entry = job.entry;
            let count = wrong.len();
            let input = job.input[at];
            let simulated = simulated[at];
            let real = real[at];
            differences.push(format!(
                "{entry}: {count} words differ; word {at}: input {input:#x}, simulator {simulated:#x}, GPU {real:#x}"
            ));
        }
        digests.add(job.entry, real);
    });
    digests.record("kernels.digests");
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
