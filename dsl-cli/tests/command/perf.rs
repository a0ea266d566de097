//! `warpsmith perf`.

use crate::{command, fails, succeeds};

/// The columns that do not hold times: size, count, type, redop, root, and both of #wrong.
fn rows(arguments: &str) -> Vec<String> {
    let output = succeeds(&mut command(&format!("perf {arguments} -n 1 -w 0")));
    assert!(
        output.contains("# Out of bounds values : 0 OK") && output.contains("Rank  1 Pid"),
        "{output}"
    );
    assert_eq!(
        output.contains("the times mean nothing"),
        output.contains("simulator")
    );
    let row = |line: &str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        assert_eq!(columns.len(), 13, "{line}");
        [0, 1, 2, 3, 4, 8, 12]
            .map(|column| columns[column])
            .join(" ")
    };
    output
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(row)
        .collect()
}

#[test]
fn sizes_grow_by_a_factor_or_a_step() {
    assert_eq!(
        rows("all-reduce -g 2 -b 8 -e 1K -f 16 -G 2"),
        ["8 2 float sum -1 0 0", "128 32 float sum -1 0 0"]
    );
    assert_eq!(
        rows("all_gather -g 3 -b 0 -e 0.5k -i 500 -d int8"),
        ["0 0 int8 none -1 0 0", "480 160 int8 none -1 0 0"]
    );
}

#[test]
fn each_collective_is_checked() {
    assert_eq!(
        rows("reduce-scatter -g 3 -e 600 -d half -o avg"),
        ["576 96 half avg -1 0 0"]
    );
    assert_eq!(
        rows("reduce -g 2 -e 80 -d uint64 -o prod -r all"),
        ["80 10 uint64 prod 0 0 0", "80 10 uint64 prod 1 0 0"]
    );
    assert_eq!(
        rows("broadcast -g 3 -e 80 -r 2 --algorithm ring"),
        ["80 20 float none 2 0 0"]
    );
    assert_eq!(
        rows("alltoall -g 2 -e 80 -c 0"),
        ["64 8 float none -1 N/A N/A"]
    );
    assert_eq!(
        rows("sendrecv -g 2 -g 3 -e 80 -t 1 -z 0 -T 0"),
        ["80 20 float none -1 0 N/A"]
    );
}

#[test]
fn names_can_be_in_any_case() {
    assert_eq!(
        rows("ReduceScatter -g 2 -e 32 -d FLOAT -o Max --algorithm RING"),
        ["32 4 float max -1 0 0"]
    );
    assert_eq!(
        rows("BROADCAST -g 2 -e 8 -r All"),
        ["8 2 float none 0 0 0", "8 2 float none 1 0 0"]
    );
}

#[test]
fn flags_that_make_no_sense_are_refused() {
    fails(&mut command("perf all-reduce -b 1X"), "`X` is not a unit");
    fails(
        &mut command("perf all-reduce -b 2K -e 1K"),
        "2048, is over the last, 1024",
    );
    fails(
        &mut command("perf all-reduce -b 1 -e 2 -i 0"),
        "would never grow",
    );
    fails(&mut command("perf all-reduce -g 17"), "1..=16");
    fails(
        &mut command("perf broadcast -g 2 -r 2"),
        "the root is rank 2",
    );
    fails(&mut command("perf all-reduce -b 1000G"), "cannot allocate");
}

#[test]
fn under_a_launcher_rank_0_prints_for_every_process() {
    let start = |rank: usize| {
        let mut command = command("perf all-reduce -e 80 -n 1 -w 0 -d int32 --channels 2");
        let job = format!("test-{}", std::process::id());
        command.envs([
            ("RANK", rank.to_string()),
            ("WORLD_SIZE", "2".to_owned()),
            ("WARPSMITH_JOB", job),
        ]);
        std::thread::spawn(move || succeeds(&mut command))
    };
    let [first, second] = [0, 1].map(start).map(|process| process.join().unwrap());
    let processes: Vec<_> = first
        .lines()
        .filter_map(|line| line.split("Pid").nth(1)?.split_whitespace().next())
        .collect();
    assert!(
        processes.len() == 2 && processes[0] != processes[1],
        "{first}"
    );
    assert!(
        first.contains("# Out of bounds values : 0 OK") && first.contains("the times mean nothing"),
        "{first}"
    );
    assert_eq!(second, "");

    let alone = [
        ("RANK", "1"),
        ("WORLD_SIZE", "2"),
        ("WARPSMITH_JOB", "a-job-with-no-rank-0"),
    ];
    fails(
        command("perf all-reduce -T 1").envs(alone),
        "in process 1: rank 0, which is not at",
    );
}
