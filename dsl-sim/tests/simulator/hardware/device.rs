//! Runs a kernel on either device.

use std::ffi::CString;

use cudarc::driver::{CudaContext, DriverError, result};
use warpsmith_sim::{HostPointer, Kernel, Location, Work};

use crate::{Rig, launch_of};

/// A launch of a kernel whose parameters are the addresses of its input and of its zeroed output.
pub struct Job<'a> {
    pub ptx: &'a str,
    pub entry: &'a str,
    pub blocks: u32,
    pub threads: u32,
    pub input: &'a [u64],
    pub output_words: usize,
}

impl Job<'_> {
    pub fn on_simulator(&self) -> Vec<u64> {
        let kernel = Kernel::parse(self.ptx, self.entry)
            .unwrap_or_else(|error| panic!("{}: {error}", self.entry));
        let rig = Rig::on(warpsmith_sim::Machine::new(), 2 * self.output_words);
        let bytes = size_of_val(self.input);
        let input = rig.machine.allocate(bytes).unwrap();
        // SAFETY: the copy only reads the input, which stays borrowed until `run` has waited for
        // the stream.
        let from =
            Location::Host(unsafe { HostPointer::new(self.input.as_ptr().cast_mut().cast()) });
        rig.submit(Work::Copy {
            to: Location::Device(input),
            from,
            bytes,
        });
        let output = rig.run(launch_of(
            kernel,
            self.blocks,
            self.threads,
            &[input, rig.out],
        ));
        let output = output.unwrap_or_else(|fault| panic!("{}: {fault}", self.entry));
        output
            .as_chunks()
            .0
            .iter()
            .map(|&[low, high]| u64::from(high) << 32 | u64::from(low))
            .collect()
    }

    pub fn on_gpu(&self, gpu: &CudaContext) -> Result<Vec<u64>, DriverError> {
        gpu.bind_to_thread()?;
        let [ptx, entry] =
            [self.ptx, self.entry].map(|text| CString::new(text).expect("PTX has no NUL"));
        let mut output = vec![0; self.output_words];
        // SAFETY: the PTX ends in NUL, each buffer is as large as the slice that it is copied from
        // and to, the kernel takes the two buffers and stays inside them, and the copy back waits
        // for it before anything is freed.
        unsafe {
            let module = result::module::load_data(ptx.as_ptr().cast())?;
            let upload = |words: &[u64]| {
                let buffer = result::malloc_sync(size_of_val(words))?;
                result::memcpy_htod_sync(buffer, words).map(|()| buffer)
            };
            let mut buffers = [upload(self.input)?, upload(&output)?];
            result::launch_kernel(
                result::module::get_function(module, entry)?,
                (self.blocks, 1, 1),
                (self.threads, 1, 1),
                0,
                result::stream::null(),
                &mut buffers
                    .each_mut()
                    .map(|buffer| std::ptr::from_mut(buffer).cast()),
            )?;
            result::memcpy_dtoh_sync(&mut output, buffers[1])?;
            buffers
                .into_iter()
                .try_for_each(|buffer| result::free_sync(buffer))?;
            result::module::unload(module)?;
        }
        Ok(output)
    }
}
