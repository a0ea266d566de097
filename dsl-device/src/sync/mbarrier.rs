//! Barriers in shared memory that count arrivals and the bytes of copies.

use crate::host::failure;
use crate::host::launch::{Context, context};
use crate::threads::cluster;
use warpsmith_macros::{device, ptx};

/// The most that a phase can count, of arrivals and of bytes.
const MAX_COUNT: usize = (1 << 20) - 1;

/// A barrier in shared memory that counts arrivals and TMA's bytes: PTX's `mbarrier`, from `sm_90`
/// on. It lives in shared memory, and a [`TmaPipeline`](crate::tma::TmaPipeline) manages some for
/// you.
///
/// It goes through *phases*, numbered from 0. One ends when all its arrivals have been made and all
/// the bytes that were expected have come. A thread that has waited for that can read what the
/// copies wrote, and what the threads wrote before they arrived. Before an arrival that lets TMA
/// overwrite what a thread has read, that thread needs a [`tma::fence`](crate::tma::fence).
///
/// ```
/// # use warpsmith::{Mbarrier, prelude::*, tma};
/// #[kernel]
/// fn reverse(x: &[u32; 64], y: &mut [u32]) {
///     let tile = shared_array::<u32, 64>();
///     let barrier = &shared_array::<Mbarrier, 1>()[0];
///     if block::thread_rank() == 0 {
///         barrier.init(1);
///         barrier.arrive_expecting(size_of::<[u32; 64]>());
///         tma::load(tile, x, barrier);
///     }
///     sync_threads();
///     barrier.wait(0);
///     y[block::thread_rank()] = tile[63 - block::thread_rank()];
/// }
/// ```
///
/// A wait ends its thread once the launch has failed. A GPU may fault on a barrier that was never
/// initialised, or that gets too many arrivals. The simulator reports both.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Mbarrier(u64);

#[device]
fn counted(bytes: usize) -> u32 {
    assert!(
        bytes <= MAX_COUNT,
        "an mbarrier can expect at most 1048575 bytes, and this is {bytes}"
    );
    bytes as u32
}

#[device]
impl Mbarrier {
    /// Starts phase 0. One thread calls it, with a barrier before any other uses this:
    /// `mbarrier.init`.
    ///
    /// # Panics
    /// Unless each phase has from 1 to 2²⁰ − 1 arrivals.
    #[doc(alias("mbarrier.init", "fence.mbarrier_init"))]
    pub fn init(&self, arrivals: usize) {
        assert!(
            (1..=MAX_COUNT).contains(&arrivals),
            "an mbarrier counts 1 to 1048575 arrivals, and this is {arrivals}"
        );
        // SAFETY: it writes only itself. The fence shows that to TMA and, after a barrier, to the
        // cluster.
        unsafe {
            ptx!(
                "mbarrier.init.shared.b64 [{}], {};", in(shared) self, in(reg) arrivals as u32,
                options(divergent, arch = "sm_90"),
            );
            ptx!(
                "fence.mbarrier_init.release.cluster;",
                options(divergent, arch = "sm_90", ptx = "8.0")
            );
        }
    }

    /// Makes one arrival: `mbarrier.arrive`.
    #[doc(alias("mbarrier.arrive"))]
    pub fn arrive(&self) {
        self.arrive_if(true);
    }

    pub(crate) fn arrive_if(&self, wanted: bool) {
        // SAFETY: it writes only itself.
        unsafe {
            ptx!(
                "{} mbarrier.arrive.shared.b64 _, [{}];", in(guard) wanted, in(shared) self,
                options(divergent, arch = "sm_90"),
            )
        };
    }

    /// Makes this phase wait for so many more bytes: `mbarrier.expect_tx`.
    ///
    /// # Panics
    /// If they are 2²⁰ or more.
    #[doc(alias("mbarrier.expect_tx", "expect_tx"))]
    pub fn expect_bytes(&self, bytes: usize) {
        // SAFETY: it writes only itself.
        unsafe {
            ptx!(
                "mbarrier.expect_tx.relaxed.cta.shared.b64 [{}], {};", in(shared) self, in(reg) counted(bytes),
                options(divergent, arch = "sm_90", ptx = "8.0"),
            )
        };
    }

    /// Makes this phase wait for so many more bytes, and arrives, in one instruction. The copies
    /// may start before it or after.
    #[doc(alias(
        "mbarrier.arrive.expect_tx",
        "mbarrier_arrive_expect_tx",
        "expect_tx",
        "arrive_and_expect_tx",
        "barrier_arrive_tx"
    ))]
    pub fn arrive_expecting(&self, bytes: usize) {
        // SAFETY: it writes only itself.
        unsafe {
            ptx!(
                "mbarrier.arrive.expect_tx.shared.b64 _, [{}], {};", in(shared) self, in(reg) counted(bytes),
                options(divergent, arch = "sm_90", ptx = "8.0"),
            )
        };
    }

    /// Arrives at its twin in the cluster's block with this rank. After a
    /// [`tma::fence`](crate::tma::fence), that says that this thread has done reading. To pass on
    /// what it wrote as well takes a fence of cluster scope on either side.
    ///
    /// # Safety
    /// The cluster has that block, which has initialised the barrier before a [`cluster::sync`],
    /// and which does not end before it has waited for this arrival.
    pub unsafe fn arrive_in(&self, rank: usize) {
        // SAFETY: the caller vouches for it.
        unsafe { self.arrive_in_if(rank, true) };
    }

    pub(crate) unsafe fn arrive_in_if(&self, rank: usize, wanted: bool) {
        // SAFETY: the caller vouches for it.
        unsafe {
            ptx!(
                "{} mbarrier.arrive.shared::cluster.b64 _, [{}];",
                in(guard) wanted, in(reg) cluster::short_address_in(self, rank),
                options(divergent, counts_threads, arch = "sm_90", ptx = "8.0"),
            )
        };
    }

    /// Whether a phase has ended, after waiting a little for that: `mbarrier.try_wait.parity`.
    ///
    /// Only the lowest bit of its number counts, so it must be the current phase or the one before.
    /// Before phase 0 has ended, an odd one counts as over. If it has not ended and the launch has
    /// panicked, the thread ends.
    #[doc(alias(
        "mbarrier.try_wait",
        "mbarrier.try_wait.parity",
        "mbarrier_try_wait_parity"
    ))]
    pub fn try_wait(&self, phase: usize) -> bool {
        let has_ended: bool;
        // SAFETY: it only reads itself.
        unsafe {
            ptx!(
                "mbarrier.try_wait.parity.shared.b64 {}, [{}], {};",
                out(reg) has_ended, in(shared) self, in(reg) phase as u32 & 1,
                options(divergent, arch = "sm_90"),
            )
        };
        if !has_ended && failure::has_aborted() {
            failure::give_up();
        }
        has_ended
    }

    /// Repeats [`Self::try_wait`] until the phase has ended. If the launch panics meanwhile, the
    /// thread ends.
    ///
    /// # Panics
    /// If the launch has a `Grid::timeout`, and this wait lasts longer.
    #[doc(alias("wait_parity", "mbarrier_wait"))]
    pub fn wait(&self, phase: usize) {
        // As one piece of PTX, the loop leaves what follows in uniform registers. Only a wait of so
        // many tries looks at the launch's status and the time, which would delay a short one.
        const TRIES_PER_CHECK: u32 = 64;
        let Context {
            status,
            timeout,
            launch,
            ..
        } = context();
        let is_late: bool;
        // SAFETY: it only reads itself, the first word of the status and the time.
        unsafe {
            ptx!(
                "{{ .reg .pred over, is_due; .reg .u32 tries; .reg .u64 start, word;",
                "setp.ne.u32 {late}, 0, 0;",
                "mbarrier.try_wait.parity.shared.b64 over, [{barrier}], {parity};",
                "@over bra done;",
                "mov.u64 start, 0;",
                "round: mov.u32 tries, {tries};",
                "again: mbarrier.try_wait.parity.shared.b64 over, [{barrier}], {parity};",
                "@over bra done;",
                "sub.u32 tries, tries, 1;",
                "setp.eq.u32 is_due, tries, 0;",
                "@!is_due bra again;",
                "ld.relaxed.gpu.global.u64 word, [{status}];",
                "setp.eq.u64 {late}, word, {launch};",
                "@{late} bra done;",
                "setp.ne.u64 is_due, {timeout}, 0;",
                "@!is_due bra round;",
                "mov.u64 word, %globaltimer;",
                "setp.eq.u64 is_due, start, 0;",
                "@is_due mov.u64 start, word;",
                "sub.u64 word, word, start;",
                "setp.gt.u64 {late}, word, {timeout};",
                "@!{late} bra round;",
                "done: }}",
                late = out(reg) is_late, barrier = in(shared) self, parity = in(reg) phase as u32 & 1,
                tries = const TRIES_PER_CHECK, status = in(global) status, launch = in(reg) launch, timeout = in(reg) timeout,
                options(divergent, arch = "sm_90"),
            )
        };
        if warpsmith_core::intrinsics::has_products_in_flight() && is_late {
            // The assembler would otherwise add this wait itself, and may then serialise every
            // product.
            // SAFETY: it only waits.
            unsafe {
                ptx!(
                    "wgmma.wait_group.sync.aligned 0;",
                    options(counts_warps, arch = "sm_90a")
                )
            };
        }
        // After a panic this is a second one, which is not reported.
        failure::time_out_if(is_late);
    }
}
