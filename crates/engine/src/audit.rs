//! Records what a report was made from.

use std::fs::File;
use std::io;
use std::path::Path;

use hotdiff_change::FileDiff;
use hotdiff_delta::Normalization;
use hotdiff_schema::{Direction, InputRecord, Provenance};
use sha2::{Digest, Sha256};

use crate::load::Run;
use crate::{Comparison, Reading, Reviewing, Triage};

/// Flags without their dashes, each with a value as it would be typed.
pub(crate) type Settings = Vec<(&'static str, String)>;

impl Reading {
    pub(crate) fn settings(&self) -> Settings {
        let mut all = Settings::new();
        let narrowing = &self.narrowing;
        all.extend(
            self.symbols
                .folders
                .iter()
                .map(|it| ("symbols", it.display().to_string())),
        );
        all.extend(self.metric.iter().map(|it| ("metric", it.clone())));
        all.extend(
            self.time
                .iter()
                .map(|it| ("time", format!("{}..{}", it.from, it.to))),
        );
        all.extend(narrowing.threads.iter().map(|it| ("thread", it.clone())));
        all.extend(narrowing.processes.iter().map(|it| ("process", it.clone())));
        all.extend(narrowing.focus.iter().map(|it| ("focus", it.to_string())));
        all.extend(narrowing.ignore.iter().map(|it| ("ignore", it.to_string())));
        all.extend(
            self.source_map
                .iter()
                .map(|(old, new)| ("source-map", format!("{old}={new}"))),
        );
        all
    }
}

impl Comparison {
    pub(crate) fn settings(&self) -> Settings {
        let mode = match self.mode {
            Normalization::PerOperation(counts) => {
                ("operations", format!("{},{}", counts.before, counts.after))
            }
            mode => ("mode", mode.mode().name().to_owned()),
        };
        [
            self.reading.settings(),
            vec![mode, ("threshold", percentage(self.threshold))],
        ]
        .concat()
    }
}

impl Reviewing {
    pub(crate) fn settings(&self) -> Settings {
        let flag = |better| {
            if better == Direction::Higher {
                "higher-is-better"
            } else {
                "lower-is-better"
            }
        };
        let mut all = self.comparison.settings();
        all.extend(
            self.objectives
                .iter()
                .map(|it| ("slo", it.text().to_owned())),
        );
        all.extend(
            self.directions
                .iter()
                .map(|(name, better)| (flag(*better), name.clone())),
        );
        all
    }
}

pub(crate) fn percentage(share: f64) -> String {
    format!("{}%", (share * 1e6).round() / 1e4)
}

/// One record for each of the run's files.
pub(crate) fn of_run(role: &str, run: &Run) -> Vec<InputRecord> {
    let tree = &run.profile.tree;
    let mut is_used = vec![false; tree.modules().len()];
    tree.frames()
        .filter_map(|(_, frame)| frame.module)
        .for_each(|it| is_used[it.index()] = true);
    let mut record = InputRecord::new(role, run.path.display().to_string(), run.sha256.clone());
    record.revision.clone_from(&run.profile.capture.revision);
    record.builds = (tree.modules().filter(|(id, _)| is_used[id.index()]))
        .filter_map(|(_, it)| {
            Some((
                it.name().to_owned(),
                it.build_id.clone().or(it.debug_id.clone())?,
            ))
        })
        .collect();

    let others = run
        .other_files
        .iter()
        .map(|(path, sha256)| InputRecord::new(role, path.display().to_string(), sha256.clone()));
    std::iter::once(record).chain(others).collect()
}

pub(crate) fn add_triage(provenance: &mut Provenance, triage: &Triage, diff: InputRecord) {
    provenance.inputs.push(diff);
    provenance.ranker_sha256 = serde_json::to_vec(&triage.parameters)
        .ok()
        .map(|it| sha256(&it));
    provenance.set("suspects", triage.most_suspects.to_string());
    for (id, verified) in &triage.trials {
        let recovered = verified
            .recovered
            .map(|share| format!("{id}={}", percentage(share)));
        recovered
            .into_iter()
            .for_each(|value| provenance.set("tried", value));
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn sha256_of_file(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    io::copy(
        &mut io::BufReader::with_capacity(256 << 10, File::open(path)?),
        &mut hash,
    )?;
    Ok(hex::encode(hash.finalize()))
}

/// A work tree has no hash of its own.
pub(crate) fn sha256_of_changed(files: &[FileDiff]) -> String {
    let mut hash = Sha256::new();
    for source in files.iter().flat_map(|file| [&file.old, &file.new]) {
        hash.update(format!("{}\0{}\0", source.path, source.lines.len()));
        source
            .lines
            .iter()
            .for_each(|line| [&line.text, "\n"].iter().for_each(|it| hash.update(it)));
    }
    hex::encode(hash.finalize())
}
