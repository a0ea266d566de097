use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::{sleep, yield_now};
use std::time::Duration;

use warpsmith_sim::{FaultKind, Signal, Work};

use crate::{Rig, launch};

const AWAIT_FLAG: &str = "L: ld.acquire.sys.b32 r1, [out]; setp.eq.u32 p0, r1, 0; @p0 bra L;
    add.u32 r1, r1, 1; st.release.sys.b32 [out], r1;";
/// Far longer than it takes to prove that a small kernel cycles.
const A_WHILE: Duration = Duration::from_millis(50);

#[test]
fn a_kernel_waits_for_a_peer_that_is_launched_later() {
    let rig = Rig::new(1);
    let other = rig.machine.stream();
    rig.submit(Work::Launch(launch("", AWAIT_FLAG, 1, 1, rig.out)));
    sleep(A_WHILE);
    rig.machine.submit(
        other,
        Work::Launch(launch("", "st.release.gpu.b32 [out], 41;", 1, 1, rig.out)),
    );
    assert_eq!(rig.read().unwrap(), [42]);
}

#[test]
fn a_peer_that_never_comes_is_a_deadlock() {
    let rig = Rig::new(1);
    rig.machine.stream();
    assert_eq!(
        rig.run(launch("", AWAIT_FLAG, 1, 1, rig.out))
            .unwrap_err()
            .kind,
        FaultKind::Deadlock
    );
}

#[test]
fn the_host_talks_to_a_running_kernel_through_pinned_memory() {
    let rig = Rig::new(0);
    let (address, pointer) = rig.machine.allocate_pinned(4).unwrap();
    // SAFETY: the allocation is aligned and lives as long as the machine, which accesses it
    // atomically.
    let flag = unsafe { AtomicU32::from_ptr(pointer.as_ptr().cast()) };
    rig.submit(Work::Launch(launch("", AWAIT_FLAG, 1, 1, address)));
    sleep(A_WHILE);
    flag.store(6, Release);
    while flag.load(Acquire) == 6 {
        assert_eq!(rig.machine.take_faults(), []);
        yield_now();
    }
    assert_eq!(flag.load(Acquire), 7);
}

#[test]
fn a_stream_waits_for_another_streams_signal() {
    let rig = Rig::new(1);
    let other = rig.machine.stream();
    let filled = Signal::new();
    rig.submit(Work::Wait(filled.clone()));
    rig.submit(Work::Launch(launch(
        "",
        "red.add.u32 [out], 1;",
        1,
        1,
        rig.out,
    )));
    sleep(A_WHILE);
    rig.machine.submit(
        other,
        Work::Fill {
            address: rig.out,
            byte: 2,
            bytes: 4,
        },
    );
    rig.machine.submit(other, Work::Record(filled));
    assert_eq!(rig.read().unwrap(), [0x0202_0203]);
}

#[test]
fn the_first_fault_is_kept_and_later_work_still_runs() {
    let rig = Rig::new(1);
    rig.submit(Work::Launch(launch("", "trap;", 1, 1, rig.out)));
    rig.submit(Work::Fill {
        address: rig.out,
        byte: 1,
        bytes: 5,
    });
    assert_eq!(
        rig.run(launch("", "st.b32 [out], 9;", 1, 1, rig.out))
            .unwrap_err()
            .kind,
        FaultKind::Trap
    );
    assert_eq!(rig.read().unwrap(), [9]);
}

#[test]
fn dropping_the_machine_stops_a_kernel_and_fires_its_signals() {
    let rig = Rig::new(1);
    let done = Signal::new();
    rig.submit(Work::Launch(launch(
        "",
        "L: red.add.u32 [out], 1; bra L;",
        1,
        1,
        rig.out,
    )));
    rig.submit(Work::Record(done.clone()));
    sleep(A_WHILE);
    assert_eq!(done.reached(), None);
    drop(rig);
    assert!(done.reached().is_some());
}
