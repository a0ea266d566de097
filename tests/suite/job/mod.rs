//! Jobs with a process for each rank. Each test runs itself again as its ranks.

mod hosts;
mod launchers;
mod processes;
mod rendezvous;
mod secrets;

use crate::isolation::isolated;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;
use warpsmith::Result;
use warpsmith::collective::{Communicator, JobId, Member, Options};

/// Far longer than any rank should wait.
const LONG: Duration = Duration::from_secs(120);

fn options() -> Options {
    Options::new().channels(2).timeout(LONG)
}

fn join(member: &Member, options: Options) -> Result<Communicator> {
    options.join(&member.open_device()?, member)
}

struct Job(JobId);

struct Rank(Child, BufReader<ChildStdout>);

impl Job {
    /// In a rank this runs `body` and gives `None`.
    fn new(body: impl FnOnce(&Member) -> Result<()>) -> Option<Self> {
        if std::env::var_os("SUITE_RANK").is_none() {
            return Some(Self(JobId::random()));
        }
        body(&Member::from_env().unwrap()).unwrap();
        None
    }

    /// Has rank 0 listen on a port that is free.
    fn over_tcp(self) -> Self {
        let address = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        Self(self.0.at(&address.to_string()).unwrap())
    }

    fn start_with(&self, rank: usize, size: usize, variables: &[(&str, &str)]) -> Rank {
        let mut command = isolated(std::env::current_exe().unwrap());
        // A rank does the same whatever these are, and its kernels are to be dumped too.
        command.envs(
            std::env::vars_os()
                .filter(|(name, _)| name == "WARPSMITH_DUMP" || name == "WARPSMITH_CHECKS"),
        );
        command.args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
            "--include-ignored",
        ]);
        command.envs([
            ("RANK", rank.to_string()),
            ("WORLD_SIZE", size.to_string()),
            ("WARPSMITH_JOB", self.0.to_string()),
        ]);
        command.env("WARPSMITH_SECRET", "what only this job's ranks know");
        command.envs([
            ("SUITE_RANK", "1"),
            ("NCCL_SOCKET_IFNAME", "lo"),
            ("NCCL_IB_DISABLE", "1"),
        ]);
        let mut child = command
            .envs(variables.iter().copied())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Rank(child, output)
    }

    fn start(&self, rank: usize, size: usize) -> Rank {
        self.start_with(rank, size, &[])
    }

    /// A rank for each letter, which names its host.
    fn start_on(&self, hosts: &str) -> Vec<Rank> {
        (0..hosts.len())
            .map(|rank| self.start_with(rank, hosts.len(), &[("NCCL_HOSTID", &hosts[rank..=rank])]))
            .collect()
    }
}

impl Rank {
    fn wait_until_it_says(&mut self, word: &str) {
        assert!(
            (&mut self.1)
                .lines()
                .any(|line| line.unwrap().contains(word)),
            "it ended without saying `{word}`"
        );
    }
}

/// It is killed, unless it has ended.
impl Drop for Rank {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[track_caller]
fn pass(ranks: impl IntoIterator<Item = Rank>) {
    for mut rank in ranks {
        let mut output = String::new();
        rank.1.read_to_string(&mut output).unwrap();
        assert!(
            rank.0.wait().unwrap().success() && output.contains("1 passed"),
            "{output}"
        );
    }
}
