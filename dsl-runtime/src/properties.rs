//! The description of a GPU or a simulator.

use warpsmith_core::Arch;

/// What a device is and has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Properties {
    /// Such as "NVIDIA H100 80GB HBM3".
    pub name: String,
    /// What tells it from every other GPU or simulator, in any process.
    pub uuid: [u8; 16],
    /// The GPU's number, as [`Device::gpu`](crate::Device::gpu) takes it. The simulator has none.
    pub ordinal: Option<usize>,
    /// Whether it is the simulator.
    pub is_simulator: bool,
    /// What kernels are compiled for.
    pub arch: Arch,
    /// How many SMs (streaming multiprocessors) it has.
    #[doc(alias("sm_count", "multiProcessorCount"))]
    pub multiprocessors: u32,
    /// How many threads each can hold at once.
    pub threads_per_multiprocessor: u32,
    /// How much global memory it has.
    pub memory_bytes: usize,
    /// The size of its L2 cache. The simulator has none.
    pub l2_bytes: usize,
    /// How many times as long its threads take for `f64` as for `f32`: 2 on an H100, and 64 on most
    /// cards that are not for data centres.
    pub double_slowdown: u32,
    /// The most shared memory that one block can have.
    pub max_shared_bytes: usize,
    /// Whether its read-modify-write atomics on pinned memory are atomic with the host's. Over PCIe
    /// they are not.
    pub has_host_atomics: bool,
    /// How many streams can be sure not to hold each other up. `CUDA_DEVICE_MAX_CONNECTIONS` sets
    /// it, from 1 to 32.
    pub hardware_queues: u32,
}
