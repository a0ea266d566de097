use warpsmith_sim::FaultKind;

use crate::run;
use crate::synchronisation::GRID_BARRIER;

/// How many threads do what, in a kernel that must deadlock.
#[track_caller]
fn parties(body: &str, blocks: u32, threads: u32) -> Vec<String> {
    let fault = run(body, blocks, threads).unwrap_err();
    assert!(
        fault.kind == FaultKind::Deadlock && fault.message.starts_with("deadlock: "),
        "{fault:?}"
    );
    fault
        .parties
        .iter()
        .map(|party| format!("{} {}", party.threads, party.doing))
        .collect()
}

#[test]
fn threads_at_different_barriers_are_a_deadlock() {
    let body = "setp.lt.u32 p0, t, 32; @p0 bar.sync 0; @!p0 bar.sync 1;";
    assert_eq!(
        parties(body, 1, 96),
        ["32 waits at a block barrier", "64 waits at a block barrier"]
    );
    let body = "setp.lt.u32 p0, t, 8; @p0 bar.warp.sync -1; bar.sync 0;";
    assert_eq!(
        parties(body, 1, 32),
        [
            "8 waits for its warp at `bar.warp.sync`",
            "24 waits at a block barrier"
        ]
    );
}

#[test]
fn endless_loops_are_a_deadlock() {
    assert_eq!(parties("L: bra L;", 3, 2), ["6 loops forever"]);
    assert_eq!(
        parties("L: bar.sync 0; st.b32 [own], 1; bra L;", 1, 64),
        ["64 waits at a block barrier"]
    );
    assert_eq!(
        parties(
            "L: atom.exch.b32 r1, [out], 1; nanosleep.u32 9; bra L;",
            1,
            2
        ),
        ["2 spins on an atomic"]
    );
}

#[test]
fn a_grid_barrier_with_more_blocks_than_fit_is_a_deadlock() {
    let fault = run(GRID_BARRIER, 265, 1024).unwrap_err();
    assert!(fault.message.contains("1 more"), "{fault}");
    let parties: Vec<_> = fault
        .parties
        .iter()
        .map(|it| (it.threads, &*it.doing, it.source.as_ref().unwrap().line))
        .collect();
    assert_eq!(
        parties,
        [
            (264, "spins on a load", 10),
            (264 * 1023, "waits at a block barrier", 20)
        ]
    );
}

#[test]
fn a_spin_that_counts_its_attempts_is_a_deadlock() {
    let body =
        "L: add.u64 d1, d1, 1; ld.relaxed.gpu.b32 r1, [out]; setp.eq.u32 p0, r1, 0; @p0 bra L;";
    assert_eq!(parties(body, 1, 32), ["32 spins on a load"]);
}

#[test]
fn waiting_for_a_slow_thread_is_not_a_deadlock() {
    let body = "setp.eq.u32 p0, b, 0; @p0 bra wait;
        mov.b32 r1, 0; work: add.u32 r1, r1, 1; setp.lt.u32 p1, r1, 3000000; @p1 bra work; st.release.gpu.b32 [out], r1;
        wait: ld.acquire.gpu.b32 r1, [out]; setp.eq.u32 p1, r1, 0; @p1 bra wait; st.b32 [own], r1;";
    assert_eq!(run(body, 2, 1).unwrap(), [3_000_000; 2]);
}

#[test]
fn a_deadline_passes_on_the_virtual_clock() {
    let body = "mov.u64 d1, %globaltimer; add.u64 d1, d1, 60000000000;
        L: ld.acquire.gpu.b32 r1, [out]; mov.u64 d2, %globaltimer; setp.lt.u64 p0, d2, d1; @p0 bra L; st.b32 [own], 1;";
    assert_eq!(run(body, 1, 2).unwrap(), [1, 1]);
}
