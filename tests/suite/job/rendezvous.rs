//! How a job forms, or fails to.

use super::{Job, options, pass};
use crate::fails;
use crate::random::mix;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::thread;
use std::time::Duration;
use warpsmith::collective::{Communicator, JobId, Member, Options};
use warpsmith::{Device, ErrorKind, Result};

const SHORT: Duration = Duration::from_millis(300);

/// On the simulator, since a GPU can take longer to open than these tests leave between their
/// ranks.
fn join(member: &Member, options: Options) -> Result<Communicator> {
    options.join(&Device::simulator()?, member)
}

/// The error for a missing rank 0 says where it should be.
fn socket(job: &JobId) -> SocketAddr {
    let error = join(
        &Member::new(job.clone(), 1, 2).unwrap(),
        options().timeout(Duration::ZERO),
    )
    .unwrap_err()
    .to_string();
    SocketAddr::from_abstract_name(
        error
            .split('@')
            .nth(1)
            .and_then(|rest| rest.split(' ').next())
            .unwrap(),
    )
    .unwrap()
}

fn once_it_listens<T>(connect: impl Fn() -> std::io::Result<T>) -> T {
    (0..6000)
        .find_map(|_| {
            connect()
                .inspect_err(|_| thread::sleep(Duration::from_millis(10)))
                .ok()
        })
        .unwrap()
}

fn message(kind: u8, body: &str) -> Vec<u8> {
    [
        b"Wsm",
        &[kind][..],
        &(body.len() as u32).to_le_bytes(),
        body.as_bytes(),
    ]
    .concat()
}

fn garbage() -> Vec<Vec<u8>> {
    let noise = (0..5000).map(|index| mix(index) as u8).collect();
    let endless = b"Wsm\0\xff\xff\xff\xff".to_vec();
    let half = message(0, "a hello that stops")[..12].to_vec();
    vec![
        vec![],
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        noise,
        endless,
        half,
        message(0, "a\nb\n9\n2"),
        message(200, ""),
        message(6, "x"),
    ]
}

fn forms(member: &Member) -> Result<()> {
    let communicator = join(member, options())?;
    assert_eq!(
        (
            communicator.rank(),
            communicator.rank_count(),
            communicator.host_count()
        ),
        (member.rank(), 2, 1)
    );
    Ok(())
}

#[test]
fn garbage_and_a_late_rank_do_not_stop_a_job() {
    let Some(job) = Job::new(forms) else { return };
    let address = socket(&job.0);
    let first = job.start(0, 2);
    let strangers = (0..10).flat_map(|_| garbage()).map(|bytes| {
        let mut stranger = once_it_listens(|| UnixStream::connect_addr(&address));
        _ = stranger.write_all(&bytes);
        stranger
    });
    let _still_open: Vec<_> = strangers.collect();
    pass([job.start(1, 2), first]);
    assert!(UnixStream::connect_addr(&address).is_err());
}

#[test]
fn over_tcp_garbage_and_another_job_are_turned_away() {
    let Some(job) = Job::new(forms).map(Job::over_tcp) else {
        return;
    };
    let address = job.0.to_string().split_once('@').unwrap().1.to_owned();
    let first = job.start(0, 2);
    for bytes in garbage() {
        _ = once_it_listens(|| TcpStream::connect(&address)).write_all(&bytes);
    }
    for rank in [0, 1] {
        let other = Member::new(JobId::random().at(&address).unwrap(), rank, 2).unwrap();
        fails(
            join(&other, options()),
            ErrorKind::Network,
            &["another job listens"],
        );
    }
    pass([job.start(1, 2), first]);
}

#[test]
fn a_port_that_something_else_has_is_an_error() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let member = Member::new(
        JobId::random()
            .at(&listener.local_addr().unwrap().to_string())
            .unwrap(),
        0,
        2,
    )
    .unwrap();
    fails(
        join(&member, options().timeout(SHORT)),
        ErrorKind::Network,
        &["cannot listen at 127.0.0.1:", "in use"],
    );
}

#[test]
fn rank_0_can_be_the_late_one() {
    let Some(job) = Job::new(|member| {
        println!("joining");
        forms(member)
    }) else {
        return;
    };
    let mut second = job.start(1, 2);
    second.wait_until_it_says("joining");
    thread::sleep(SHORT);
    pass([job.start(0, 2), second]);
}

#[test]
fn missing_ranks_are_named() {
    let Some(job) = Job::new(|member| {
        // Rank 0 would wait on, but hears that the other has given up.
        let options = if member.rank() == 0 {
            options()
        } else {
            options().timeout(SHORT)
        };
        fails(
            join(member, options),
            ErrorKind::Timeout,
            &["rank 1 and rank 3 did not join the job within 300ms"],
        );
        Ok(())
    }) else {
        return;
    };
    let address = socket(&job.0);
    let first = job.start(0, 4);
    once_it_listens(|| UnixStream::connect_addr(&address));
    pass([job.start(2, 4), first]);

    let alone = |rank, size| {
        join(
            &Member::new(JobId::random(), rank, size).unwrap(),
            options().timeout(SHORT),
        )
    };
    fails(
        alone(1, 2),
        ErrorKind::Timeout,
        &["rank 0, which is not at @warpsmith/", "within 300ms"],
    );
    fails(
        alone(0, 100),
        ErrorKind::Timeout,
        &["rank 1, rank 2,", "rank 7 and 92 more did not join"],
    );
}

#[test]
fn a_rank_that_two_processes_claim_is_named() {
    let Some(job) = Job::new(|member| {
        let claimed = format!(
            "two processes claim to be rank {}",
            std::env::var("TWICE").unwrap()
        );
        fails(
            join(member, options()),
            ErrorKind::RankMismatch,
            &[&claimed],
        );
        Ok(())
    }) else {
        return;
    };
    pass([0, 1, 1].map(|rank| job.start_with(rank, 3, &[("TWICE", "1")])));
    pass([0, 0].map(|rank| job.start_with(rank, 2, &[("TWICE", "0")])));
}

#[test]
fn a_rank_with_another_size_is_named() {
    let Some(job) = Job::new(|member| {
        fails(
            join(member, options()),
            ErrorKind::RankMismatch,
            &["rank 3 has a job of 4 ranks, and rank 0 one of 2"],
        );
        Ok(())
    }) else {
        return;
    };
    let first = job.start(0, 2);
    let wrong = job.start(3, 4);
    pass([wrong]);
    // One that comes afterwards is told too.
    pass([job.start(1, 2), first]);
}

#[test]
fn a_rank_that_is_killed_while_the_job_forms_is_named() {
    let Some(job) = Job::new(|member| {
        let killed = format!("the process of rank {} ended", 1 - member.rank());
        fails(join(member, options()), ErrorKind::PeerFailed, &[&killed]);
        Ok(())
    }) else {
        return;
    };
    let address = socket(&job.0);
    for victim in [0, 1] {
        let first = job.start(0, 3);
        once_it_listens(|| UnixStream::connect_addr(&address));
        let mut ranks = vec![first, job.start(1, 3)];
        // It says hello as soon as it has a socket.
        let has_socket = |file: std::fs::DirEntry| {
            file.path()
                .read_link()
                .is_ok_and(|to| to.to_string_lossy().starts_with("socket:"))
        };
        let files = format!("/proc/{}/fd", ranks[1].0.id());
        once_it_listens(|| {
            std::fs::read_dir(&files)?
                .flatten()
                .skip(3)
                .any(has_socket)
                .then_some(())
                .ok_or(std::io::ErrorKind::NotFound.into())
        });
        thread::sleep(2 * SHORT);
        drop(ranks.remove(victim));
        pass(ranks);
        assert!(UnixStream::connect_addr(&address).is_err());
    }
}

#[test]
fn all_learn_why_one_cannot_join() {
    let Some(job) = Job::new(|member| {
        let device = member.open_device()?;
        if member.rank() == 1 {
            device.capture(|| {
                Ok(_ = fails(
                    options().join(&device, member),
                    ErrorKind::InvalidArgument,
                    &["capture"],
                ))
            })?;
        } else {
            fails(
                options().join(&device, member),
                ErrorKind::PeerFailed,
                &["rank 1 could not join the job", "capture"],
            );
        }
        fails(
            options()
                .channels(2 + member.rank() / 2)
                .join(&device, member),
            ErrorKind::RankMismatch,
            &["rank 2 and rank 0", "channels"],
        );
        Ok(())
    }) else {
        return;
    };
    pass(job.start_on("aaa"));
}

#[test]
#[ignore = "needs root, to be another user"]
fn another_user_can_neither_join_nor_pose_as_rank_0() {
    fn as_nobody<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        let work = || {
            rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).map(|()| work())
        };
        thread::scope(|scope| scope.spawn(work).join())
            .unwrap()
            .unwrap()
    }
    let Some(job) = Job::new(forms) else { return };
    let address = socket(&job.0);
    let impostor = as_nobody(|| UnixListener::bind_addr(&address).unwrap());
    let member = Member::new(job.0.clone(), 1, 2).unwrap();
    fails(
        options().join(&Device::simulator().unwrap(), &member),
        ErrorKind::Network,
        &["another user's process"],
    );
    assert_eq!(impostor.accept().unwrap().0.read(&mut [0]).unwrap(), 0);
    drop(impostor);

    // From the same user, this hello would end the job.
    let first = job.start(0, 2);
    let mut stranger = as_nobody(|| once_it_listens(|| UnixStream::connect_addr(&address)));
    _ = stranger.write_all(&message(0, &format!("{}\nanother version\n1\n2", job.0)));
    assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0);
    pass([job.start(1, 2), first]);
}
