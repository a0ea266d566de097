//! Only ranks get into a job.

use super::{Job, join, options, pass};
use crate::environment::in_child;
use crate::fails;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use std::{fs, thread};
use warpsmith::collective::{JobId, Member};
use warpsmith::{ErrorKind, Result};

fn meets(member: &Member) -> Result<()> {
    let communicator = join(member, options())?;
    communicator
        .barrier()
        .and_then(|()| communicator.synchronize())
}

/// A rank of a job that other hosts can reach.
fn alone() -> Member {
    Member::new(JobId::random().at("0.0.0.0:1").unwrap(), 0, 2).unwrap()
}

#[test]
fn a_strangers_hello_changes_nothing() {
    let Some(job) = Job::new(meets) else { return };
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let job = Job(job.0.at(&address.to_string()).unwrap());
    let first = job.start(0, 2);
    let mut stranger = std::iter::repeat_with(|| {
        thread::sleep(Duration::from_millis(20));
        TcpStream::connect(address)
    });
    let mut stranger = stranger
        .by_ref()
        .take(3000)
        .find_map(std::io::Result::ok)
        .unwrap();
    let name = job.0.to_string();
    let hello = format!("{}\nanother version\n1\n2", name.split('@').next().unwrap());
    stranger
        .write_all(
            &[
                &b"Wsm\0"[..],
                &(hello.len() as u32).to_le_bytes(),
                hello.as_bytes(),
            ]
            .concat(),
        )
        .unwrap();
    _ = stranger.read_to_end(&mut Vec::new());
    pass([job.start(1, 2), first]);
}

#[test]
fn a_rank_with_another_secret_is_turned_away_and_the_job_goes_on() {
    let Some(job) = Job::new(|member| match std::env::var_os("IS_STRANGER") {
        Some(_) => Ok(_ = fails(meets(member), ErrorKind::Network, &["another secret"])),
        None => meets(member),
    }) else {
        return;
    };
    let job = job.over_tcp();
    let first = job.start(0, 2);
    pass([job.start_with(
        1,
        2,
        &[
            ("IS_STRANGER", "1"),
            ("WARPSMITH_SECRET", "a guess that is long enough"),
        ],
    )]);
    pass([job.start(1, 2), first]);
}

#[test]
fn on_one_host_the_user_needs_no_secret() {
    let Some(job) = Job::new(meets) else { return };
    let job = job.over_tcp();
    pass([0, 1].map(|rank| job.start_with(rank, 2, &[("WARPSMITH_SECRET", "")])));
}

#[test]
fn between_hosts_a_missing_or_short_secret_is_refused() {
    for secret in ["", "12345"] {
        in_child(&[("WARPSMITH_SECRET", secret)], || {
            fails(
                meets(&alone()),
                ErrorKind::InvalidArgument,
                &["secret", "openssl rand"],
            );
        });
    }
}

#[test]
fn a_file_that_others_can_read_is_no_secret() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("warpsmith/secret");
    fs::create_dir(home.path().join("warpsmith")).unwrap();
    fs::write(&file, "0123456789abcdef0123456789abcdef\n").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    in_child(
        &[("XDG_CONFIG_HOME", home.path().to_str().unwrap())],
        || {
            fails(
                meets(&alone()),
                ErrorKind::InvalidArgument,
                &["not private"],
            );
        },
    );
}
