//! The files and variables whose change calls for a new build of the bitcode.

use super::{Result, failed};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The sources that cargo lists beside a `library`, their manifests, and the workspace's manifest
/// and lock file. Sources from a registry change only with that.
pub fn of(library: &Path, workspace: &Path, build_folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut inputs = BTreeSet::from([workspace.to_owned(), workspace.with_extension("lock")]);
    let list = library.with_extension("d");
    let rule = fs::read_to_string(&list).map_err(failed("read", &list))?;
    for source in prerequisites(&rule) {
        // What the build has generated is newer than the start of this script.
        if !source.starts_with(build_folder) {
            let mut manifests = source.ancestors().map(|folder| folder.join("Cargo.toml"));
            inputs.extend(manifests.find(|manifest| manifest.is_file()));
            inputs.insert(source);
        }
    }
    Ok(inputs)
}

/// The environment variables that the crates have read with `env!`, as rustc lists them.
pub fn variables(library: &Path) -> Result<BTreeSet<String>> {
    let folder = library.with_file_name("deps");
    let mut names = BTreeSet::new();
    for file in fs::read_dir(&folder).map_err(failed("list", &folder))? {
        let list = file.map_err(failed("list", &folder))?.path();
        if list.extension().is_some_and(|extension| extension == "d") {
            let text = fs::read_to_string(&list).map_err(failed("read", &list))?;
            let settings = text
                .lines()
                .filter_map(|line| line.strip_prefix("# env-dep:"));
            names.extend(settings.filter_map(|it| Some(it.split('=').next()?.to_owned())));
        }
    }
    Ok(names)
}

/// The paths after the colon of a Makefile's rule, in which a backslash keeps a space in a path.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let (_, paths) = rule.split_once(": ").unwrap_or_default();
    let paths = paths.replace("\\ ", "\0");
    paths
        .split_ascii_whitespace()
        .map(|path| path.replace('\0', " ").into())
        .collect()
}

#[test]
fn a_path_can_hold_a_space() {
    let paths = prerequisites("/my\\ app/lib.a: /my\\ app/lib.rs /b.rs\n");
    assert_eq!(paths, ["/my app/lib.rs", "/b.rs"].map(PathBuf::from));
}
