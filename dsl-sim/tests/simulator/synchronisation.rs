use crate::{Rig, launch, run};

#[test]
fn a_barrier_orders_shared_memory() {
    let body = ".shared .b32 s[100]; mov.u32 r1, s; mad.lo.u32 r2, t, 4, r1; st.shared.b32 [r2], t; bar.sync 0;
        mad.lo.s32 r2, t, -4, r1; ld.shared.b32 r3, [r2+396]; add.u32 r3, r3, b; st.b32 [own], r3;";
    let expected: Vec<_> = (0..5)
        .flat_map(|block| (block..block + 100).rev())
        .collect();
    assert_eq!(run(body, 5, 100).unwrap(), expected);
}

#[test]
fn a_barrier_releases_when_the_other_threads_exit() {
    let body = "setp.lt.u32 p0, t, 40; @p0 bra wait; ld.volatile.b32 r1, [own]; ld.volatile.b32 r1, [own]; exit;
        wait: bar.red.popc.u32 r1, 0, p0; st.b32 [own], r1;";
    assert_eq!(
        run(body, 1, 128).unwrap(),
        [[40; 40].as_slice(), &[0; 88]].concat()
    );
}

#[test]
fn a_counted_barrier_joins_a_producer_and_a_consumer() {
    let body = ".shared .b32 s; shr.u32 r1, t, 5; roles: .branchtargets consume, produce, idle; brx.idx r1, roles;
        produce: ld.volatile.b32 r1, [own]; st.shared.b32 [s], 7; bar.arrive 1, 64; idle: ret;
        consume: barrier.sync.aligned 1, 64; ld.shared.b32 r1, [s]; st.b32 [own], r1;";
    assert_eq!(run(body, 1, 96).unwrap()[..32], [7; 32]);
}

#[test]
fn lanes_exchange_values() {
    type Expected = fn(u32) -> u32;
    let cases: [(&str, Expected); 8] = [
        ("shfl.sync.bfly.b32 r1, t, 1, 31, -1", |t| t ^ 1),
        (
            "shfl.sync.up.b32 r1|p0, t, 2, 0, -1; @!p0 mov.b32 r1, 99",
            |t| if t % 32 < 2 { 99 } else { t - 2 },
        ),
        ("shfl.sync.down.b32 r1, t, 1, 0x181f, -1", |t| {
            if t % 8 == 7 { t } else { t + 1 }
        }),
        ("shfl.sync.idx.b32 r1, t, 3, 0x101f, -1", |t| {
            t / 16 * 16 + 3
        }),
        (
            "setp.lt.u32 p0, t, 36; vote.sync.ballot.b32 r1, p0, -1",
            |t| if t < 32 { !0 } else { 0xf },
        ),
        ("redux.sync.add.u32 r1, t, -1", |t| 496 + t / 32 * 1024),
        ("shr.u32 r1, t, 2; match.any.sync.b32 r1, r1, -1", |t| {
            0xf << (t & 28)
        }),
        (
            "setp.lt.u32 p0, t, 4; @p0 activemask.b32 r1; @!p0 mov.b32 r1, 0",
            |t| if t < 4 { 0xf } else { 0 },
        ),
    ];
    for (code, expected) in cases {
        let words = run(
            &format!("{code}; bar.warp.sync -1; st.b32 [own], r1;"),
            1,
            64,
        )
        .unwrap();
        assert_eq!(words, (0..64).map(expected).collect::<Vec<_>>(), "{code}");
    }
}

/// Every block adds one to the first word, and waits until all have.
pub const GRID_BARRIER: &str = "setp.ne.u32 p0, t, 0; @p0 bra join;
    mov.u32 r2, %nctaid.x; red.release.gpu.add.u32 [out], 1;
    .loc 1 10 1
    spin: ld.acquire.gpu.b32 r1, [out]; setp.lt.u32 p1, r1, r2; @p1 bra spin;
    .loc 1 20 1
    join: bar.sync 0;";

#[test]
fn a_cooperative_grid_passes_its_barrier() {
    let rig = Rig::new(1);
    let mut launch = launch("", GRID_BARRIER, 132, 256, rig.out);
    launch.cooperative = true;
    assert_eq!(rig.run(launch).unwrap(), [132]);
}

#[test]
fn a_plain_launch_admits_the_blocks_that_its_residents_wait_for() {
    assert_eq!(run(GRID_BARRIER, 200, 32).unwrap()[0], 200);
}

#[test]
fn every_thread_of_a_three_dimensional_grid_has_its_own_index() {
    let body = "mov.u32 r1, 0; mov.u32 r2, %ctaid.z; mov.u32 r3, %ctaid.y; mov.u32 r4, %tid.z; mov.u32 r5, %tid.y;
        mad.lo.u32 r1, r2, 3, r3; mad.lo.u32 r1, r1, 2, b; mad.lo.u32 r1, r1, 2, r4; mad.lo.u32 r1, r1, 3, r5;
        mad.lo.u32 r1, r1, 5, t; mad.wide.u32 d1, r1, 4, out; red.add.u32 [d1], 1;";
    let rig = Rig::new(24 * 30);
    let mut launch = launch("", body, 1, 1, rig.out);
    (launch.blocks, launch.threads) = ([2, 3, 4], [5, 3, 2]);
    assert_eq!(rig.run(launch).unwrap(), [1; 24 * 30]);
}
