//! Faults between the blocks of a cluster.

use warpsmith::atomic::Cluster;
use warpsmith::prelude::*;

findings! { "clusters.rs"
    peer_not_waited_for: Grid::new(2, 1).cluster(2) => DataRace "the shared array `word`" "cluster::sync";
    peer_not_started: Grid::new(2, 1).cluster(2) => DataRace "the start of a block";
    peer_not_kept: Grid::new(2, 1).cluster(2) => DataRace "the end of a block";
    peer_not_written: Grid::new(2, 1).cluster(2) => Uninitialized "`word`" "in rank 1 of the cluster";
    relaxed_arrival: Grid::new(2, 1).cluster(2) => DataRace "element 0 of the buffer `x`";
    cluster_scope_counter: Grid::new(4, 1).cluster(2) => DataRace "at cluster scope" "GPU scope";
    two_kinds_of_barrier: Grid::new(2, 64).cluster(2) => Deadlock "waits at the cluster barrier";
}

#[kernel]
fn peer_not_waited_for(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let word = shared_array::<u32, 1>();
    word[0] = 0;
    cluster::scope(|peers| {
        word[0] = 1; // fault
        if fixed {
            cluster::sync();
        }
        x[cluster::block_rank()] = peers.shared(word, cluster::block_rank() ^ 1)[0]; // fault
    });
}

#[kernel]
fn peer_not_started(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let word = shared_array::<u32, 1>();
    if fixed {
        cluster::sync();
    }
    // SAFETY: with `fixed`, it is between two barriers.
    unsafe { cluster::address_in(word.as_ptr(), cluster::block_rank() ^ 1).write(1) }; // fault
    cluster::sync();
}

#[kernel]
fn peer_not_kept(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    let word = shared_array::<u32, 1>();
    cluster::sync();
    if cluster::block_rank() == 0 {
        // SAFETY: with `fixed`, it is between two barriers.
        unsafe { cluster::address_in(word.as_ptr(), 1).write(1) }; // fault
        words[0].store(1, Relaxed);
    }
    spin_until(|| words[0].load(Relaxed) == 1);
    if fixed {
        cluster::sync();
    }
}

#[kernel]
fn peer_not_written(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let word = shared_array::<u32, 1>();
    if fixed || cluster::block_rank() == 0 {
        word[0] = 1;
    }
    x[cluster::block_rank()] =
        cluster::scope(|peers| peers.shared(word, cluster::block_rank() ^ 1)[0]); // fault
}

#[kernel]
fn relaxed_arrival(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if cluster::block_rank() == 0 {
        x[0] = 1; // fault
    }
    // SAFETY: the two are a pair.
    unsafe {
        if fixed {
            cluster::arrive()
        } else {
            cluster::arrive_relaxed()
        }
        cluster::wait();
    }
    x[1 + cluster::block_rank()] = x[0]; // fault
}

#[kernel]
fn cluster_scope_counter(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    words[if fixed { cluster::index() } else { 0 }]
        .scoped(Cluster)
        .red_add(1, Relaxed); // fault
}

#[kernel]
fn two_kinds_of_barrier(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if fixed || warp::index() == 0 {
        cluster::sync(); // fault
    }
    sync_threads(); // fault
}
