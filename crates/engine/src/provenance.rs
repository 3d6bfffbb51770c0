//! Records what a report was made from, so that an auditor can make it again.

use std::fs::File;
use std::io;
use std::path::Path;

use hotdiff_change::FileDiff;
use hotdiff_delta::Normalization;
use hotdiff_schema::{Direction, InputRecord, Pair, Provenance, Side, Trials};
use sha2::{Digest, Sha256};

use crate::{CompareSettings, RankSettings, ReadSettings, ReviewSettings, Run};

/// A file is hashed in pieces of this many bytes, which makes system calls a small part of the cost.
const READ_BUFFER: usize = 256 << 10;

/// The names of flags without their dashes, each with a value as it would be typed.
pub(crate) type Flags = Vec<(&'static str, String)>;

impl ReadSettings {
    /// Returns the flags that give these settings.
    pub(crate) fn flags(&self) -> Flags {
        let narrowing = &self.narrowing;
        let mut flags = Flags::new();
        flags.extend(
            self.symbols
                .folders
                .iter()
                .map(|path| ("symbols", path.display().to_string())),
        );
        flags.extend(self.metric.iter().map(|name| ("metric", name.clone())));
        flags.extend(
            self.time
                .iter()
                .map(|range| ("time", format!("{}..{}", range.from, range.to))),
        );
        flags.extend(
            narrowing
                .threads
                .iter()
                .map(|name| ("thread", name.clone())),
        );
        flags.extend(
            narrowing
                .processes
                .iter()
                .map(|name| ("process", name.clone())),
        );
        flags.extend(
            narrowing
                .focus
                .iter()
                .map(|pattern| ("focus", pattern.to_string())),
        );
        flags.extend(
            narrowing
                .ignore
                .iter()
                .map(|pattern| ("ignore", pattern.to_string())),
        );
        flags.extend(
            self.source_map
                .iter()
                .map(|(old, new)| ("source-map", format!("{old}={new}"))),
        );
        flags
    }
}

impl CompareSettings {
    /// Returns the flags that give these settings. The mode and the threshold are always among them.
    pub(crate) fn flags(&self) -> Flags {
        let mut flags = self.reading.flags();
        flags.push(match self.normalization.unwrap_or_default() {
            Normalization::PerOperation(Pair { before, after }) => {
                ("operations", format!("{before},{after}"))
            }
            other => ("mode", other.mode().name().to_owned()),
        });
        flags.push(("threshold", percentage(self.threshold)));
        flags
    }
}

impl ReviewSettings {
    /// Returns the flags that give these settings.
    pub(crate) fn flags(&self) -> Flags {
        let mut flags = self.comparison.flags();
        flags.extend(
            self.objectives
                .iter()
                .map(|objective| ("slo", objective.text().to_owned())),
        );
        flags.extend(self.directions.iter().map(|(name, better)| match better {
            Direction::Higher => ("higher-is-better", name.clone()),
            Direction::Lower => ("lower-is-better", name.clone()),
        }));
        flags
    }
}

/// Makes a record of every file of both sides' runs.
pub(crate) fn of_sides(runs: &Pair<Vec<Run>>) -> Vec<InputRecord> {
    let mut records = Vec::new();
    for side in Side::BOTH {
        records.extend(runs[side].iter().flat_map(|run| of_run(side.name(), run)));
    }
    records
}

/// Makes a record of each of a run's files. The first also says which builds it has samples of.
pub(crate) fn of_run(role: &str, run: &Run) -> Vec<InputRecord> {
    let tree = &run.profile.tree;
    let mut is_sampled = vec![false; tree.modules().len()];
    for module in tree.frames().filter_map(|(_, frame)| frame.module) {
        is_sampled[module.index()] = true;
    }
    let builds = tree
        .modules()
        .filter(|(id, _)| is_sampled[id.index()])
        .filter_map(|(_, module)| {
            Some((
                module.name().to_owned(),
                module.build_id.clone().or(module.debug_id.clone())?,
            ))
        });

    let mut records = vec![InputRecord {
        revision: run.profile.capture.revision.clone(),
        builds: builds.collect(),
        ..InputRecord::new(role, run.path.display().to_string(), run.sha256.clone())
    }];
    for (path, sha256) in &run.other_files {
        records.push(InputRecord::new(
            role,
            path.display().to_string(),
            sha256.clone(),
        ));
    }
    records
}

/// Adds what the suspects depend on: the ranker, the model, and the user's own reverts.
pub(crate) fn add_ranking(
    provenance: &mut Provenance,
    settings: &RankSettings,
    trials: &Trials,
    model_origin: Option<String>,
) {
    provenance.model = model_origin;
    provenance.ranker_sha256 = serde_json::to_vec(&settings.parameters)
        .ok()
        .map(|json| sha256(&json));
    provenance.set("suspects", settings.most_suspects.to_string());
    for (id, verified) in trials {
        if let Some(share) = verified.recovered {
            provenance.set("tried", format!("{id}={}", percentage(share)));
        }
    }
}

/// Returns the SHA-256 of some bytes, in hexadecimal.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns the SHA-256 of a file, without holding all of it in memory.
pub(crate) fn sha256_of_file(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    io::copy(
        &mut io::BufReader::with_capacity(READ_BUFFER, File::open(path)?),
        &mut hash,
    )?;
    Ok(hex::encode(hash.finalize()))
}

/// Hashes the paths and lines of both sides of a diff's files, since a work tree has no hash of its
/// own.
pub(crate) fn sha256_of_changed(files: &[FileDiff]) -> String {
    let mut hash = Sha256::new();
    for source in files.iter().flat_map(|file| [&file.old, &file.new]) {
        hash.update(format!("{}\0{}\0", source.path, source.lines.len()));
        for line in &source.lines {
            hash.update(&line.text);
            hash.update("\n");
        }
    }
    hex::encode(hash.finalize())
}

/// Writes a share as a flag takes it. Rounding keeps 0.07 from becoming 7.000000000000001%.
fn percentage(share: f64) -> String {
    format!("{}%", (share * 1e6).round() / 1e4)
}
