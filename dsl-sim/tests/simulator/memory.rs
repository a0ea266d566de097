use warpsmith_sim::{FaultKind, MEMORY_BYTES, Source, Work};

use crate::{Rig, launch, run};

#[test]
fn narrow_loads_extend_by_their_sign() {
    let body = "st.u8 [out], 0x180; ld.s8 r1, [out]; ld.u8 r2, [out]; st.v2.b32 [out], {r1, r2};";
    let rig = Rig::new(2);
    assert_eq!(
        rig.run(launch("", body, 1, 1, rig.out)).unwrap(),
        [0xffff_ff80, 0x80]
    );
}

#[test]
fn generic_addresses_reach_every_space() {
    let declarations = ".const .align 4 .b8 table[8] = {7, 1}; .global .u64 pointer = generic(table); .shared .b32 cell;";
    let body = ".local .align 8 .b8 depot[8];
        ld.global.u64 d1, [pointer]; ld.b32 r1, [d1]; ld.const.b32 r2, [table+4]; add.u32 r1, r1, r2;
        cvta.local.u64 d2, depot; st.b32 [d2+4], r1; ld.local.b32 r3, [depot+4];
        cvta.shared.u64 d3, cell; st.b32 [d3], r3; mov.u32 r4, cell; ld.shared.b32 r5, [r4];
        mov.b64 d4, parameter; cvta.param.u64 d4, d4; ld.b64 d5, [d4]; st.b32 [d5], r5;";
    let rig = Rig::new(1);
    assert_eq!(
        rig.run(launch(declarations, body, 1, 1, rig.out)).unwrap(),
        [0x107]
    );
}

#[test]
fn atomics_lose_no_update() {
    let body = "atom.add.u32 r1, [out], 1; red.global.max.s32 [out+4], r1;
        atom.inc.u32 r1, [out+8], 6; red.add.f32 [out+12], 0.5;";
    assert_eq!(
        run(body, 10, 100).unwrap()[..4],
        [1000, 999, 1000 % 7, 500f32.to_bits()]
    );
}

#[test]
fn an_overrun_names_the_offset_the_thread_and_the_line() {
    let fault = run(".loc 1 12 5\n.loc 1 0 5\nst.global.b32 [own+4], 1;", 4, 256).unwrap_err();
    assert_eq!(
        fault.message,
        "out-of-bounds write of 4 bytes at offset 4096 of a global allocation of 4096 bytes"
    );
    assert_eq!(
        (fault.kind, &*fault.kernel),
        (FaultKind::OutOfBounds, "test")
    );
    let party = &fault.parties[0];
    assert_eq!((party.block, party.thread), ([3, 0, 0], [255, 0, 0]));
    assert_eq!(
        party.source,
        Some(Source {
            file: "kernel.rs".to_owned(),
            line: 12,
            column: 5
        })
    );
}

#[test]
fn bad_accesses_are_refused_by_cause() {
    for (body, kind, words) in [
        (
            "ld.b32 r1, [out+-4];",
            FaultKind::OutOfBounds,
            "at offset -4 of a global allocation",
        ),
        (
            "mov.b64 d1, 0; ld.b32 r1, [d1];",
            FaultKind::OutOfBounds,
            "in no allocation",
        ),
        (
            "ld.v2.b32 {r1, r2}, [out+4];",
            FaultKind::Misaligned,
            "misaligned read of 8 bytes at offset 4",
        ),
        (
            ".shared .b32 x[2], y[2]; st.shared.b32 [x+8], 0;",
            FaultKind::OutOfBounds,
            "offset 8 of the shared variable `x`",
        ),
        (
            ".local .b32 x[2]; ld.local.b32 r1, [x+8];",
            FaultKind::OutOfBounds,
            "the local variable `x`",
        ),
        (
            ".shared .b32 x; cvta.shared.u64 d1, x; ld.global.b32 r1, [d1];",
            FaultKind::OutOfBounds,
            "not a global address",
        ),
        ("trap;", FaultKind::Trap, "trap"),
    ] {
        let fault = run(body, 1, 4).unwrap_err();
        assert!(
            fault.kind == kind && fault.message.contains(words),
            "`{body}`: {fault:?}"
        );
    }
}

#[test]
fn dynamic_shared_memory_has_the_size_of_its_launch() {
    let rig = Rig::new(1);
    let body = ".shared .b32 fixed; st.shared.b32 [fixed], 1; st.shared.b32 [rest+60], 2;
        ld.shared.b32 r1, [rest]; st.b32 [out], r1;";
    let mut launch = launch(".extern .shared .align 16 .b8 rest[];", body, 1, 1, rig.out);
    launch.dynamic_shared_bytes = 64;
    assert_eq!(rig.run(launch.clone()).unwrap(), [0xcdcd_cdcd]);
    launch.dynamic_shared_bytes = 60;
    assert!(
        rig.run(launch)
            .unwrap_err()
            .message
            .contains("`rest` of 60 bytes")
    );
}

#[test]
fn freeing_returns_the_quota_and_retires_the_address() {
    let rig = Rig::new(0);
    let buffer = rig.machine.allocate(1 << 30).unwrap();
    assert_eq!(
        (buffer % 256, rig.machine.free_bytes()),
        (0, MEMORY_BYTES - (1 << 30))
    );
    assert_eq!(rig.machine.allocate(MEMORY_BYTES), None);
    rig.submit(Work::Free(buffer));
    let fault = rig
        .run(launch("", "ld.b32 r1, [out];", 1, 1, buffer))
        .unwrap_err();
    assert!(fault.message.starts_with("use after free"), "{fault}");
    assert_eq!(rig.machine.free_bytes(), MEMORY_BYTES);
}
