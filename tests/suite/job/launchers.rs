//! What is read from each launcher's variables.

use crate::environment::in_child;
use crate::fails;
use warpsmith::collective::{JobId, Member};
use warpsmith::{ErrorKind, Result};

const OPEN_MPI: &str =
    "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 PMIX_NAMESPACE=77";
const SRUN: &str =
    "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=0 SLURM_JOB_ID=9 SLURM_STEP_ID=1";
const TORCHRUN: &str = "RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 MASTER_PORT=29500";

fn member(assignments: &str) -> Result<Member> {
    let assignments = || {
        assignments
            .split(' ')
            .filter_map(|assignment| assignment.split_once('='))
    };
    // SAFETY: this is the only test of its process.
    unsafe {
        assignments().for_each(|(name, value)| std::env::set_var(name, value));
        let member = Member::from_env();
        assignments().for_each(|(name, _)| std::env::remove_var(name));
        member
    }
}

/// Its rank, size and local rank, and the host of rank 0 if there are several.
fn summary(assignments: &str) -> String {
    let member = member(assignments).unwrap();
    let job = member.job().to_string();
    let host = job
        .split_once('@')
        .and_then(|(_, address)| address.rsplit_once(':'))
        .map_or("here", |(host, _)| host);
    format!(
        "{} {} {} {host}",
        member.rank(),
        member.rank_count(),
        member.local_rank()
    )
}

#[test]
fn each_launcher_gives_the_rank_and_where_to_meet() {
    in_child(&[], || {
        let nodes = |list| format!("{SRUN} SLURM_STEP_NUM_NODES=2 SLURM_STEP_NODELIST={list}");
        for (assignments, expected) in [
            (String::new(), "0 1 0 here"),
            (
                "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=9".to_owned(),
                "0 1 0 here",
            ),
            (
                format!("{TORCHRUN} LOCAL_WORLD_SIZE=4 MASTER_ADDR=node0"),
                "3 4 1 here",
            ),
            (
                format!(
                    "{TORCHRUN} LOCAL_WORLD_SIZE=2 MASTER_ADDR=node0 {}",
                    nodes("other")
                ),
                "3 4 1 node0",
            ),
            (
                format!("{TORCHRUN} RANK=0 LOCAL_WORLD_SIZE=2 MASTER_ADDR=localhost"),
                "0 4 1 0.0.0.0",
            ),
            (
                format!("RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID=none {SRUN}"),
                "0 1 0 here",
            ),
            (format!("{TORCHRUN} MASTER_ADDR=127.0.0.1"), "3 4 1 here"),
            (format!("{TORCHRUN} MASTER_ADDR=fd00::1"), "3 4 1 [fd00::1]"),
            (
                format!("{OPEN_MPI} OMPI_COMM_WORLD_LOCAL_SIZE=8 {SRUN}"),
                "5 8 1 here",
            ),
            (
                format!("{OPEN_MPI} OMPI_COMM_WORLD_LOCAL_SIZE=4 MASTER_ADDR=10.0.0.1"),
                "5 8 1 10.0.0.1",
            ),
            (
                format!("{OPEN_MPI} OMPI_COMM_WORLD_LOCAL_SIZE=4 SLURM_JOB_NODELIST=n[3,5]"),
                "5 8 1 n3",
            ),
            (
                "PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2".to_owned(),
                "1 2 1 here",
            ),
            (
                format!("{SRUN} SLURM_STEP_NUM_NODES=1 PMI_RANK=2 PMI_SIZE=4"),
                "2 4 0 here",
            ),
            (nodes("gpu[007-012,020],spare"), "2 4 0 gpu007"),
            (nodes("a,b[1-2]"), "2 4 0 a"),
            (nodes("r[1-2]n[03,05].ib"), "2 4 0 r1n03.ib"),
            (
                format!("{} WARPSMITH_JOB=mine@first:1234", nodes("n")),
                "2 4 0 first",
            ),
        ] {
            assert_eq!(summary(&assignments), expected, "{assignments}");
        }

        let job = |assignments: String| member(&assignments).unwrap().job().clone();
        assert_eq!(
            job(nodes("n")),
            job(format!("{} SLURM_PROCID=0", nodes("n")))
        );
        assert_ne!(
            job(nodes("n")),
            job(format!("{} SLURM_STEP_ID=2", nodes("n")))
        );
        assert_ne!(
            job(TORCHRUN.to_owned()),
            job(format!("{TORCHRUN} MASTER_PORT=29501"))
        );

        let named = |host| {
            job(format!("{TORCHRUN} LOCAL_WORLD_SIZE=2 MASTER_ADDR={host}"))
                .to_string()
                .replace(host, "")
        };
        assert_eq!(named("node0"), named("10.0.0.1"));

        for (assignments, part) in [
            (
                &*format!("RANK=0 WORLD_SIZE=1 {OPEN_MPI}"),
                "WORLD_SIZE is 1, but OMPI_COMM_WORLD_SIZE is not",
            ),
            ("RANK=1", "RANK is set, but WORLD_SIZE is not"),
            (
                "RANK=one WORLD_SIZE=2",
                "RANK is \"one\", which is no whole number",
            ),
            (
                "RANK=2 WORLD_SIZE=2",
                "this would be rank 2, but the job's ranks are 0 to 1",
            ),
            ("RANK=0 WORLD_SIZE=5000", "1 to 1024 ranks"),
            ("RANK=0 WORLD_SIZE=2", "nothing tells this job from others"),
            (
                "RANK=0 WORLD_SIZE=2 WARPSMITH_JOB=a@b",
                "WARPSMITH_JOB is wrong",
            ),
            (
                &format!("{OPEN_MPI} OMPI_COMM_WORLD_LOCAL_SIZE=4"),
                "set MASTER_ADDR",
            ),
        ] {
            fails(member(assignments), ErrorKind::InvalidArgument, &[part]);
        }
    });
}

#[test]
fn an_identifier_survives_being_text() {
    for job in [
        JobId::random(),
        JobId::random().at("[::1]:29400").unwrap(),
        "épreuve@node0:1".parse().unwrap(),
    ] {
        assert_eq!(format!(" {job}\r\n").parse::<JobId>().unwrap(), job);
    }
    assert_ne!(JobId::random(), JobId::random());
    for (text, part) in [
        ("", "no name"),
        ("a b", "a space"),
        ("a@b:0", "a port"),
        ("a@::1:5", "a port"),
        (&"x".repeat(500), "500 bytes"),
    ] {
        fails(text.parse::<JobId>(), ErrorKind::InvalidArgument, &[part]);
    }
}
