//! The disk cache. Each test runs itself again, as the runs of a program. `.ci/outside` covers a
//! program that is edited.

use crate::environment::in_child;
use crate::events::{events_of, has_opened_llvm};
use crate::isolation::isolated;
use crate::{device, fails};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, SystemTime};
use tempfile::TempDir;
use warpsmith::prelude::*;

#[kernel]
fn scale(values: &mut [u32], index: usize, #[comptime] factor: u32) {
    values[index] *= factor;
}

/// Launches `scale` with each of FACTORS, and prints what that took.
fn program() {
    let device = device();
    let factors = std::env::var("FACTORS").unwrap();
    let mut values = device.zeros(1).unwrap();
    let events = events_of(|| {
        for factor in factors.split(' ').map(|factor| factor.parse().unwrap()) {
            values.copy_from_slice(&[7]).unwrap();
            scale::launch(&device, Grid::new(1, 1), &mut values, 0, factor).unwrap();
            assert_eq!(values.to_vec().unwrap(), [7 * factor]);
        }
    });
    let last = factors.rsplit(' ').next().unwrap().parse().unwrap();
    scale::launch(&device, Grid::new(1, 1), &mut values, 5, last).unwrap();
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["the len is 1 but the index is 5", "cache.rs:"],
    );
    let has = |event: &str| events.iter().any(|other| other == event);
    assert!(
        device.properties().is_simulator || has("assembled") || has("cache hit cubin"),
        "{events:?}"
    );
    let steps = ["evaluated", "compiled", "assembled"]
        .into_iter()
        .filter(|step| has(step));
    println!(
        "took [{}]",
        Vec::from_iter(steps.chain(has_opened_llvm().then_some("llvm"))).join(" ")
    );
}

struct Cache(TempDir);

impl Cache {
    /// In a run this is the program, and gives `None`.
    fn new() -> Option<Self> {
        if std::env::var_os("FACTORS").is_some() {
            program();
            return None;
        }
        Some(Self(TempDir::new().unwrap()))
    }

    fn folder(&self) -> PathBuf {
        self.0.path().join("a cache")
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.folder())
            .unwrap()
            .map(|file| file.unwrap().path())
            .collect()
    }

    /// `setup` is for the shell, whose `$1` is the program.
    fn start(&self, factors: &str, setup: &str) -> Child {
        let mut command = isolated("sh");
        command
            .args(["-c", &format!("{setup}\nexec \"$@\""), "sh"])
            .arg(std::env::current_exe().unwrap());
        command.args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
        ]);
        command
            .env("FACTORS", factors)
            .env("WARPSMITH_CACHE", self.folder())
            .current_dir(self.0.path());
        // A limit on the size of files would apply to an inherited log too.
        command.stderr(Stdio::piped());
        command.stdout(Stdio::piped()).spawn().unwrap()
    }

    #[track_caller]
    fn run(&self, factors: &str, setup: &str) -> String {
        finish(self.start(factors, setup))
    }
}

/// The steps that it took. Only a GPU assembles, and so that is checked here and left out.
#[track_caller]
fn finish(run: Child) -> String {
    let output = run.wait_with_output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success(),
        "{text}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let steps = text
        .split_once("took [")
        .and_then(|(_, rest)| rest.split_once(']'))
        .unwrap()
        .0;
    steps.replace("compiled assembled", "compiled")
}

const EVERYTHING: &str = "evaluated compiled llvm";

#[test]
fn a_second_run_compiles_nothing_and_still_explains_a_panic() {
    let Some(cache) = Cache::new() else { return };
    assert_eq!(cache.run("2 3", ""), EVERYTHING);
    assert_eq!(cache.run("3 2", ""), "");
    assert_eq!(cache.run("4", ""), EVERYTHING);
    assert_eq!(cache.run("2", "export WARPSMITH_CACHE=off"), EVERYTHING);
    assert_eq!(
        cache.run("2", "unset WARPSMITH_CACHE; export XDG_CACHE_HOME=$PWD"),
        EVERYTHING
    );
    assert!(cache.0.path().join("warpsmith").is_dir());
    assert_eq!(
        cache.run("2", "export HOME=$PWD WARPSMITH_CACHE=' ~/warpsmith'"),
        ""
    );

    // Another build may have other code, but this one's comes out the same.
    let moved = "program=$1; shift; ln \"$program\" other 2>/dev/null || cp \"$program\" other; set -- ./other \"$@\"";
    assert_eq!(cache.run("2", moved), "evaluated");
}

#[test]
fn another_llvm_compiles_again() {
    let Some(cache) = Cache::new() else { return };
    let llvm = &warpsmith::__survey::locate_llvm().unwrap().0;
    let by_name = "export LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH WARPSMITH_LLVM=libLLVM.so";
    std::os::unix::fs::symlink(llvm, cache.0.path().join("libLLVM.so")).unwrap();
    assert_eq!(cache.run("2", ""), EVERYTHING);
    assert_eq!(cache.run("2", by_name), "compiled llvm");
    assert_eq!(cache.run("2", by_name), "");
    fs::write(cache.0.path().join("libLLVM.so.99"), "").unwrap();
    assert_eq!(cache.run("2", by_name), "compiled llvm");
}

#[test]
fn damaged_entries_are_made_again() {
    let Some(cache) = Cache::new() else { return };
    cache.run("2", "");
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| *bytes.last_mut().unwrap() ^= 1,
        Vec::clear,
    ];
    for damage in damages {
        for file in cache.files() {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        assert_eq!(cache.run("2", ""), EVERYTHING);
    }
    assert_eq!(cache.run("2", ""), "");

    // Each is whole, but under the other's name.
    cache.run("3", "");
    let ptx = Vec::from_iter(
        cache
            .files()
            .into_iter()
            .filter(|file| has_extension(file, "ptx1")),
    );
    let contents = [1, 0].map(|index| fs::read(&ptx[index]).unwrap());
    ptx.iter()
        .zip(contents)
        .for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    assert_eq!(cache.run("2 3", ""), "compiled llvm");
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|found| found == extension)
}

#[test]
fn a_kill_in_a_write_and_a_full_or_unwritable_disk_do_no_harm() {
    let Some(cache) = Cache::new() else { return };
    // Beyond this size a write kills the process, or with the signal ignored fails.
    assert!(
        !cache
            .start("2", "ulimit -c 0; ulimit -f 1")
            .wait()
            .unwrap()
            .success()
    );
    assert!(
        cache
            .files()
            .iter()
            .any(|file| has_extension(file, "partial"))
    );
    assert_eq!(cache.run("2", "trap '' XFSZ; ulimit -f 1"), "compiled llvm");
    assert!(
        !cache
            .files()
            .iter()
            .any(|file| has_extension(file, "partial"))
    );
    assert_eq!(
        cache.run("2", "export WARPSMITH_CACHE=/proc/none"),
        EVERYTHING
    );

    let ledger = fs::File::open(cache.folder().join("warpsmith.size")).unwrap();
    ledger.lock().unwrap();
    assert_eq!(cache.run("2", ""), "compiled llvm");
    ledger.unlock().unwrap();
    assert_eq!(
        [cache.run("2", ""), cache.run("2", "")],
        ["compiled llvm", ""]
    );
}

#[test]
fn processes_that_share_it_keep_it_within_its_size_and_lose_only_old_entries() {
    let Some(cache) = Cache::new() else { return };
    let limit = "export WARPSMITH_CACHE_SIZE=96K";
    let old = cache.folder().join(format!("{:032}.ptx1", 0));
    let foreign = cache.folder().join("notes.ptx1");
    fs::create_dir(cache.folder()).unwrap();
    for file in [&old, &foreign] {
        fs::write(file, [0; 4000]).unwrap();
        fs::File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(3600))
            .unwrap();
    }
    let runs = [
        "1 2 3 4 5 6",
        "6 5 4 3 2 1",
        "1 2 3 7 8 9",
        "10 11 12 13 14 15",
    ]
    .map(|factors| cache.start(factors, limit));
    runs.into_iter().for_each(|run| drop(finish(run)));
    let ours = cache.files().into_iter().filter(|file| *file != foreign);
    let bytes: u64 = ours
        .map(|file| file.metadata().unwrap().len().next_multiple_of(4096))
        .sum();
    assert!(
        (48 << 10..=96 << 10).contains(&bytes) && foreign.exists() && !old.exists(),
        "{bytes}"
    );
    assert_eq!(
        [cache.run("16", limit), cache.run("16", limit)],
        [EVERYTHING, ""]
    );
}

#[test]
fn a_setting_that_makes_no_sense_is_an_error() {
    for setting in [
        ("WARPSMITH_CACHE_SIZE", "1.5G"),
        ("WARPSMITH_CACHE_SIZE", "99999999999T"),
        ("WARPSMITH_CACHE", "0"),
    ] {
        in_child(&[setting], || {
            fails(
                scale::compile(Arch::SM_80, 1),
                ErrorKind::InvalidArgument,
                &["WARPSMITH_CACHE", "help: set it to"],
            );
        });
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_warned_of_once() {
    let compile = || (1..3).for_each(|factor| _ = scale::compile(Arch::SM_80, factor).unwrap());
    let Some((_, stderr)) = in_child(&[("WARPSMITH_CACHE", "/proc/none")], compile) else {
        return;
    };
    assert_eq!(
        stderr
            .matches("warpsmith: cannot write to the cache in /proc/none")
            .count(),
        1,
        "{stderr}"
    );
}

unsafe extern "C" {
    /// The loader's, and another in each run.
    safe static __libc_stack_end: usize;
}

#[kernel]
fn copy_foreign_static(value: &mut usize) {
    *value = __libc_stack_end;
}

#[test]
fn a_static_that_the_build_does_not_decide_is_read_in_each_run() {
    let folder = TempDir::new().unwrap();
    for _ in 0..2 {
        let run = || {
            let device = device();
            let mut value = device.zeros(1).unwrap();
            let events = events_of(|| {
                copy_foreign_static::launch(&device, Grid::new(1, 1), &mut value).unwrap()
            });
            assert_eq!(
                (&*events[0], value.to_vec().unwrap()),
                ("evaluated", vec![__libc_stack_end])
            );
        };
        let Some(_) = in_child(&[("WARPSMITH_CACHE", folder.path().to_str().unwrap())], run) else {
            return;
        };
    }
}
