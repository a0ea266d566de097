//! Digests of results, and the files that record them.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use crate::random::mix;

#[derive(Default)]
pub struct Digests(BTreeMap<String, u64>);

impl Digests {
    pub fn add(&mut self, name: &str, words: impl IntoIterator<Item = u64>) {
        let digest = self.0.entry(name.to_owned()).or_default();
        *digest = words
            .into_iter()
            .fold(*digest, |digest, word| mix(digest ^ word).wrapping_add(1));
    }

    fn lines(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|(name, digest)| format!("{digest:016x} {name}"))
            .collect()
    }

    #[track_caller]
    pub fn assert_recorded_in(&self, recording: &str) {
        let (ours, recorded) = (
            self.lines(),
            Vec::from_iter(recording.lines().filter(|line| !line.starts_with('#'))),
        );
        let changed = self
            .0
            .keys()
            .zip(&ours)
            .filter(|(_, line)| !recorded.contains(&line.as_str()));
        let changed: Vec<_> = changed.map(|(name, _)| name).collect();
        assert!(
            changed.is_empty(),
            "{changed:?} differ from the GPU's recording; the ignored tests show how"
        );
        assert_eq!(
            ours.len(),
            recorded.len(),
            "something that was recorded no longer runs"
        );
    }

    /// Writes `file` into the folder that `WARPSMITH_RECORD` names, if it names one.
    pub fn record(&self, file: &str) {
        let Some(folder) = std::env::var_os("WARPSMITH_RECORD") else {
            return;
        };
        let query = [
            "--id=0",
            "--query-gpu=name,driver_version",
            "--format=csv,noheader",
        ];
        let gpu = String::from_utf8(
            Command::new("nvidia-smi")
                .args(query)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap();
        let (card, driver) = gpu
            .trim()
            .split_once(", ")
            .expect("nvidia-smi names the card and its driver");
        let heading =
            format!("# Recorded on an {card} with driver {driver}. mod.rs has the command.");
        std::fs::write(
            Path::new(&folder).join(file),
            format!("{heading}\n{}\n", self.lines().join("\n")),
        )
        .unwrap();
    }
}
