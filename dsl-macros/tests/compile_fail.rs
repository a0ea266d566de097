//! What rustc says about programs that must not compile. Each file of `ui` has its messages beside
//! it.
//!
//! To accept a changed message: `SNAPSHOTS=overwrite cargo test --workspace --test compile_fail`.
//!
//! rustc is run on the library that cargo has built for this test. `trybuild` would first spend a
//! minute on a second copy.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

/// The newest build of `warpsmith` in this folder, which is of the current source.
fn library_in(folder: &Path) -> PathBuf {
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libwarpsmith-") && name.ends_with(".rlib")
    };
    let builds = files_in(folder).filter(is_library);
    let newest = builds.max_by_key(|path| path.metadata().unwrap().modified().unwrap());
    newest.expect("`warpsmith` is a dependency of this test")
}

/// A line of a message without what moves when the library is edited: the numbers in its margin,
/// and places in the library's files.
fn steady(line: &str) -> String {
    let line = line.trim_start();
    let unnumbered = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
    let is_place = line.starts_with("--> ") || line.starts_with("::: ");
    match line.split_once(".rs:") {
        Some((file, _)) if is_place && !file.contains("tests/ui/") => format!("{file}.rs"),
        _ if unnumbered.starts_with(['|', '+', '~', '-']) => unnumbered.to_owned(),
        _ => line.to_owned(),
    }
}

fn messages_about(program: &Path) -> String {
    let this_test = env::current_exe().unwrap();
    let dependencies = this_test.parent().unwrap();
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        // The library names its files from there.
        .current_dir("..")
        .arg(Path::new("dsl-macros").join(program))
        .args([
            "--edition=2024",
            "--emit=metadata",
            "--verbose",
            "-Adead_code",
        ])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR")])
        .arg(format!("-Ldependency={}", dependencies.display()))
        .arg(format!(
            "--extern=warpsmith={}",
            library_in(dependencies).display()
        ))
        .output()
        .unwrap();
    assert!(!output.status.success(), "{} compiles", program.display());
    let text = String::from_utf8(output.stderr).unwrap();
    let lines = text
        .lines()
        .take_while(|line| !line.starts_with("error: aborting"));
    lines.map(|line| steady(line) + "\n").collect()
}

#[test]
fn mistakes_are_reported_where_they_are_made() {
    let programs: Vec<_> = files_in(Path::new("tests/ui"))
        .filter(|path| path.extension().is_some_and(|end| end == "rs"))
        .collect();
    assert!(!programs.is_empty());
    for program in programs {
        let snapshot = program.with_extension("stderr");
        let messages = messages_about(&program);
        if env::var("SNAPSHOTS").is_ok_and(|setting| setting == "overwrite") {
            fs::write(&snapshot, &messages).unwrap();
        }
        assert!(
            messages == fs::read_to_string(&snapshot).unwrap_or_default(),
            "{} does not hold what rustc says:\n{messages}",
            snapshot.display()
        );
    }
}
