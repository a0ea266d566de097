//! What each launcher puts in the environment.

use super::member::{JobId, Member};
use crate::device::failure::hash;
use std::net::IpAddr;
use std::ops::Range;
use warpsmith_runtime::{Error, ErrorKind, Result};

/// A job on several hosts takes one of these, by its name. Linux hands out only higher ones.
const PORTS: Range<u64> = 20_000..29_000;

/// The names of a launcher's variables.
struct Launcher {
    name: &'static str,
    rank: &'static str,
    rank_count: &'static str,
    local_rank: &'static str,
    local_count: Option<&'static str>,
    /// Those that tell its jobs apart, where they are set.
    identity: &'static [&'static str],
}

/// Each can be started by a later one, whose variables it then passes on.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        name: "torchrun",
        rank: "RANK",
        rank_count: "WORLD_SIZE",
        local_rank: "LOCAL_RANK",
        local_count: Some("LOCAL_WORLD_SIZE"),
        identity: &["MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"],
    },
    Launcher {
        name: "open-mpi",
        rank: "OMPI_COMM_WORLD_RANK",
        rank_count: "OMPI_COMM_WORLD_SIZE",
        local_rank: "OMPI_COMM_WORLD_LOCAL_RANK",
        local_count: Some("OMPI_COMM_WORLD_LOCAL_SIZE"),
        identity: &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"],
    },
    Launcher {
        name: "hydra",
        rank: "PMI_RANK",
        rank_count: "PMI_SIZE",
        local_rank: "MPI_LOCALRANKID",
        local_count: Some("MPI_LOCALNRANKS"),
        identity: &[],
    },
    Launcher {
        name: "srun",
        rank: "SLURM_PROCID",
        rank_count: "SLURM_STEP_NUM_TASKS",
        local_rank: "SLURM_LOCALID",
        local_count: None,
        identity: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
];

fn text(variable: &str) -> Option<String> {
    Some(
        std::env::var_os(variable)?
            .to_string_lossy()
            .trim()
            .to_owned(),
    )
    .filter(|text| !text.is_empty())
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

fn number(variable: &str) -> Result<Option<usize>> {
    let parse = |text: String| {
        text.parse()
            .map_err(|_| invalid(format!("{variable} is {text:?}, which is no whole number")))
    };
    text(variable).map(parse).transpose()
}

/// The first of a list such as `gpu[07-12,20],spare`.
fn first_node(list: &str) -> String {
    let mut node = String::new();
    let mut rest = list;
    while let Some((before, after)) = rest
        .split_once('[')
        .filter(|(before, _)| !before.contains(','))
    {
        let (ranges, after) = after.split_once(']').unwrap_or((after, ""));
        node.extend([before, ranges.split([',', '-']).next().unwrap_or_default()]);
        rest = after;
    }
    node + rest.split(',').next().unwrap_or_default()
}

/// The nearest ancestor of this process that does not have `variable`, and so is the one that set
/// it.
fn process_that_set(variable: &str) -> Option<String> {
    let parent = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(
            status
                .lines()
                .find_map(|line| line.strip_prefix("PPid:"))?
                .trim()
                .to_owned(),
        )
    };
    let assignment = format!("{variable}=");
    std::iter::successors(parent(&"self".to_owned()), parent).find(|process| {
        let environment = std::fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        !environment
            .split(|byte| *byte == 0)
            .any(|entry| entry.starts_with(assignment.as_bytes()))
    })
}

impl Launcher {
    fn is_in_charge(&self) -> bool {
        // `srun` can set Hydra's rank and size, but not the rest.
        let marker = if self.identity.is_empty() {
            self.local_rank
        } else {
            self.rank
        };
        [self.rank, self.rank_count, marker]
            .into_iter()
            .all(|variable| text(variable).is_some())
    }

    fn member(&self) -> Result<Member> {
        let [rank, rank_count] =
            [number(self.rank)?, number(self.rank_count)?].map(Option::unwrap_or_default);
        let mut member = Member::new(JobId::random(), rank, rank_count).map_err(|error| {
            error.help(format_args!("{} and {} say so", self.rank, self.rank_count))
        })?;
        if let Some(job) = text("WARPSMITH_JOB") {
            let job = job
                .parse()
                .map_err(|error| invalid(format!("WARPSMITH_JOB is wrong, since {error}")))?;
            member = Member::new(job, rank, rank_count)?;
        } else if rank_count > 1 {
            member = Member::new(self.job(rank, rank_count)?, rank, rank_count)?;
        }
        Ok(member.with_local_rank(number(self.local_rank)?.unwrap_or(rank)))
    }

    fn job(&self, rank: usize, rank_count: usize) -> Result<JobId> {
        let first = match self.local_count {
            Some(_) => text("MASTER_ADDR")
                .or_else(|| text("SLURM_JOB_NODELIST").map(|list| first_node(&list))),
            None => text("SLURM_STEP_NODELIST").map(|list| first_node(&list)),
        };
        let is_one_host = match (
            self.local_count,
            self.local_count.map(number).transpose()?.flatten(),
        ) {
            (_, Some(here)) => here == rank_count,
            (None, _) => number("SLURM_STEP_NUM_NODES")? == Some(1),
            _ => first.as_deref().is_none_or(is_loopback),
        };
        // Each host may have its own name for the first.
        let variables = self
            .identity
            .iter()
            .filter(|variable| is_one_host || **variable != "MASTER_ADDR");
        let mut identity: Vec<_> = variables.filter_map(|variable| text(variable)).collect();
        if self.identity.is_empty() && is_one_host {
            identity.extend(process_that_set(self.rank));
        }
        let form = if is_one_host {
            "a name"
        } else {
            "`name@host:port`, with the host of rank 0,"
        };
        if identity.is_empty() {
            return Err(invalid(format!(
                "{} and {} are set, but nothing tells this job from others",
                self.rank, self.rank_count
            ))
            .help(format_args!("set WARPSMITH_JOB to {form} on every rank")));
        }
        let key = hash(identity.join("\n").as_bytes());
        let job = JobId {
            name: format!("{}-{key:016x}", self.name),
            address: None,
        };
        let port = PORTS.start + key % (PORTS.end - PORTS.start);
        match first {
            _ if is_one_host => Ok(job),
            Some(host) if rank == 0 && is_loopback(&host) && !host.contains(':') => {
                job.at(&format!("0.0.0.0:{port}"))
            }
            Some(host) if host.contains(':') && !host.starts_with('[') => {
                job.at(&format!("[{host}]:{port}"))
            }
            Some(host) => job.at(&format!("{host}:{port}")),
            None => Err(invalid(
                "this job has several hosts, and nothing says which has rank 0".to_owned(),
            )
            .help(
                "set MASTER_ADDR to that host on every rank, as with `mpirun -x MASTER_ADDR=node0`",
            )),
        }
    }
}

/// Whether only this host can have that name.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

impl Member {
    /// This process, as `torchrun`, `mpirun` or `srun` started it. With no launcher it is the only
    /// rank of its job.
    ///
    /// Any other launcher can set `RANK`, `WORLD_SIZE`, `LOCAL_RANK`, and `WARPSMITH_JOB` to a
    /// [`JobId`].
    ///
    /// # Errors
    /// `ErrorKind::InvalidArgument`, if a variable is missing or makes no sense.
    pub fn from_env() -> Result<Self> {
        let mut launchers = LAUNCHERS.iter().filter(|launcher| launcher.is_in_charge());
        if let Some(launcher) = launchers.next() {
            // A container often comes with these set, and every rank would then make a job of its
            // own.
            let is_preset = launcher.rank == "RANK" && text("TORCHELASTIC_RUN_ID").is_none();
            let is_alone =
                |launcher: &Launcher| text(launcher.rank_count).is_some_and(|count| count == "1");
            return match launchers.find(|outer| is_preset && is_alone(launcher) && !is_alone(outer))
            {
                Some(outer) => Err(invalid(format!(
                    "WORLD_SIZE is 1, but {} is not",
                    outer.rank_count
                ))
                .help("unset RANK and WORLD_SIZE; for jobs of one rank each, use `Member::new`")),
                None => launcher.member(),
            };
        }
        let halves = [
            ("RANK", "WORLD_SIZE"),
            ("WORLD_SIZE", "RANK"),
            ("WARPSMITH_JOB", "RANK"),
            ("PMI_SIZE", "RANK"),
            ("PMIX_RANK", "RANK"),
        ];
        match halves.into_iter().find(|(set, _)| text(set).is_some()) {
            Some((set, missing)) => Err(invalid(format!("{set} is set, but {missing} is not"))
                .help("start it with `torchrun`, `mpirun` or `srun`, or set RANK, WORLD_SIZE and WARPSMITH_JOB")),
            None => Self::new(JobId::random(), 0, 1),
        }
    }
}
